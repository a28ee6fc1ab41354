/* Folders of Python files that the build embeds in the library. */
#ifndef BASE_EMBEDDED_H
#define BASE_EMBEDDED_H

#include <stddef.h>

/* A folder is an array of these, sorted by path and ended by a NULL path. */
struct embedded_file {
    const char *path; /* from the folder, such as "os.py" */
    const char *text; /* NUL-terminated */
    size_t size;
};

#endif

/* The Python files below codegen/python/library/, which the build embeds. Each is the standard
 * module that its path names. */
#ifndef CODEGEN_PYTHON_LIBRARY_H
#define CODEGEN_PYTHON_LIBRARY_H

#include <stddef.h>

struct py_library_file {
    const char *path;
    const char *text; /* NUL-terminated */
    size_t size;
};

/* A NULL path ends the list. */
extern const struct py_library_file py_library_files[];

#endif

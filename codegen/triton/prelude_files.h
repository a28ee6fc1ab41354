/* The Python files below codegen/triton/prelude/, which the build embeds in the library. */
#ifndef CODEGEN_TRITON_PRELUDE_FILES_H
#define CODEGEN_TRITON_PRELUDE_FILES_H

#include <stddef.h>

struct prelude_file {
    const char *path; /* from the prelude's folder, such as "standard.py" */
    const char *text; /* NUL-terminated */
    size_t size;
};

/* Sorted by path. A NULL path ends the list. */
extern const struct prelude_file prelude_files[];

#endif

/* Python source text, and messages that point into it.
 *
 * Whatever the file held, a source is valid UTF-8 with no NUL, no byte order mark, and "\n" at the
 * end of every line. Lines and columns count from 1; a column counts bytes, and is turned into
 * characters only in a message. */
#ifndef CODEGEN_PYTHON_SOURCE_H
#define CODEGEN_PYTHON_SOURCE_H

#include "base/shelf.h"
#include "base/text.h"

enum {
    PY_MAX_SOURCE_BYTES = 16 << 20
};

struct py_source {
    const char *path; /* as messages show it */
    const char *text; /* NUL-terminated */
    size_t length;
};

/* Decodes `bytes` as Python would, into a copy. Fails with KILN_ERROR_SYNTAX if it cannot. */
const struct py_source *py_source_decode(struct arena *arena, const char *path, const void *bytes,
                                         size_t size);
/* The same for a file. A missing one fails with KILN_ERROR_NOT_FOUND. */
const struct py_source *py_source_read(struct arena *arena, struct shelf *shelf, const char *path);

/* Appends "path:line:column: message", then the source line and a caret on two more lines, with no
 * final newline. */
void py_source_describe(struct text *out, const struct py_source *source, int line, int column,
                        const char *message);

/* Fails with such a message. */
_Noreturn void py_source_fail(kiln_status status, const struct py_source *source, int line,
                              int column, const char *format, ...) PRINTF_LIKE(5);

#endif

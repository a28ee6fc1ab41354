/* Users' text as pieces of C. Whatever it holds, it stays a name, a string or a comment. */
#ifndef CLI_WRAP_SYNTAX_H
#define CLI_WRAP_SYNTAX_H

#include "cli/options.h"
#include "cli/output.h"

/* Memory that lasts until release_kept. Each function here that returns text keeps it. */
void *keep(void *memory);
void release_kept(void);
#define KEPT(...) ((const char *)keep(format_text(__VA_ARGS__)))

/* The names in use at one level of a C file. */
struct scope {
    const struct scope *outer;
    const struct name *names;
};

/* An identifier like `wanted` that means nothing yet in the scope, in C or in C++. */
const char *claim_name(struct scope *scope, const char *wanted);

/* Literals, with their quotes. */
const char *c_string(const char *text);
const char *c_integer(int64_t value);
const char *c_double(double value);

/* Writes a comment, filled to the line's width. A newline starts a new line. */
void write_comment(FILE *out, const char *indent, const char *text);
/* Text that is safe between the marks of a comment, on one line. */
const char *comment_text(const char *text);
/* Writes "head(item, item...)" and then `tail`, broken to the line's width. */
void write_list(FILE *out, const char *head, const struct words *items, const char *tail);
/* Writes the initializer of a char array: for text, one string for each of its lines. */
void write_text(FILE *out, const char *text);
void write_bytes(FILE *out, const char *bytes, size_t size);

#endif

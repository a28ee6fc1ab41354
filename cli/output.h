/* What the command prints, and how it gives up. Unlike the library, the command exits when memory
 * runs out. Names and messages come from users' files, so they are never printed raw. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum {
    EXIT_USAGE = 2
};

/* Prints "kiln: message" on standard error. */
void complain(const char *format, ...) PRINTF_LIKE(1);
_Noreturn void quit(int status, const char *format, ...) PRINTF_LIKE(2);

/* Memory for free(). That from `allocate` is zeroed. */
void *allocate(size_t count, size_t size);
void *reallocate(void *memory, size_t count, size_t size);
char *format_text(const char *format, ...) PRINTF_LIKE(1);

/* Notes why the task in hand failed, and returns false. The arguments may include problem(). */
bool failure(const char *format, ...) PRINTF_LIKE(1);
const char *problem(void);

/* A copy for free() in which control characters and bytes that are not UTF-8 are spelled \xNN. */
char *printable(const char *text, bool keep_newlines);
/* As printf to standard output, on one line whatever the arguments hold. */
void print_line(const char *format, ...) PRINTF_LIKE(1);

/* A kiln_writer, to the file at `path` or with NULL to standard output. It exits on failure. */
void write_output(void *path, const void *bytes, uint64_t size);

/* A JSON string from any bytes, or null from NULL. */
json_t *json_text(const char *text);
/* A file's name, less its folder and its extension. */
json_t *json_stem(const char *path);
/* A JSON number, or null for one that is negative or not finite, which stands for "unknown". */
json_t *json_measure(double value);
void print_json(const json_t *value);

/* A line on standard error that the next one overwrites. It shows only on a terminal. */
void progress_show(size_t done, size_t total, const char *label);
void progress_clear(void);

#endif

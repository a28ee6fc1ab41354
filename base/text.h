/* Growing strings, and numbers as text whatever the host's locale. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/arena.h"

#include <stdbool.h>

/* Start from {.arena = a} to grow in an arena, where running out of memory fails; or from {0} to
 * grow on the heap, where it sets `failed` and later appends do nothing. */
struct text {
    struct arena *arena;
    char *bytes; /* NUL-terminated; NULL until the first append */
    size_t length, capacity;
    bool failed;
};

void text_append(struct text *text, const void *bytes, size_t length);
void text_add(struct text *text, const char *string);
void text_format(struct text *text, const char *format, ...) PRINTF_LIKE(2);
void text_format_list(struct text *text, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
/* The shortest digits that read back as `value`, as Python's repr writes them. */
void text_add_double(struct text *text, double value);
/* Never NULL. */
const char *text_string(const struct text *text);
void text_free(struct text *text);

/* strtod and snprintf in the C locale. Floats must not meet the plain ones. */
double parse_double(const char *string, char **end);
int format_in_c_locale(char *buffer, size_t size, const char *format, ...) PRINTF_LIKE(3);

bool starts_with(const char *string, const char *prefix);
bool ends_with(const char *string, const char *suffix);
/* Whether `word` is one of `words`, which have spaces between them. */
bool has_word(const char *words, const char *word);
/* Takes the next word from a list, which may be NULL; NULL at its end. */
const char *next_word(struct arena *arena, const char **list, const char *separators);

#endif

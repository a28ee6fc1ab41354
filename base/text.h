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
/* An empty text that grows on the heap, and is freed with the arena. */
struct text *text_on_heap(struct arena *arena);

/* strtod and snprintf in the C locale. Floats must not meet the plain ones. */
double parse_double(const char *string, char **end);
int format_in_c_locale(char *buffer, size_t size, const char *format, ...) PRINTF_LIKE(3);

/* Characters are ASCII's, whatever the locale. */
#define DIGITS "0123456789"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define UPPER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define NAME_CHARACTERS LOWER_CASE UPPER_CASE DIGITS "_"

static inline bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* In any base up to 36; or 36 for what is no digit. */
static inline int digit_value(char c) {
    if (is_digit(c))
        return c - '0';
    c |= 'a' ^ 'A';
    return c >= 'a' && c <= 'z' ? c - 'a' + 10 : 36;
}

bool starts_with(const char *string, const char *prefix);
bool ends_with(const char *string, const char *suffix);
/* Whether `word` is one of `words`, which have spaces between them. */
bool has_word(const char *words, const char *word);
/* Takes the next word from a list, which may be NULL; NULL at its end. */
const char *next_word(struct arena *arena, const char **list, const char *separators);

#endif

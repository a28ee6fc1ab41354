#include "base/text.h"

#include "base/floats.h"
#include "base/heap.h"

#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    DOUBLE_DIGITS_SIZE = 32
};

static bool reserve(struct text *text, size_t extra) {
    if (text->failed)
        return false;
    if (text->length + extra < text->capacity)
        return true;
    size_t capacity = 2 * (text->length + extra) + 64;
    char *bytes = NULL;
    if (text->arena) {
        bytes = arena_alloc(text->arena, capacity, 1);
        if (text->length)
            memcpy(bytes, text->bytes, text->length);
    } else {
        bytes = heap_resize(text->bytes, capacity, 1);
    }
    if (!bytes) {
        text->failed = true;
        return false;
    }
    text->bytes = bytes;
    text->capacity = capacity;
    return true;
}

void text_append(struct text *text, const void *bytes, size_t length) {
    if (!reserve(text, length))
        return;
    if (length)
        memcpy(text->bytes + text->length, bytes, length);
    text->length += length;
    text->bytes[text->length] = '\0';
}

void text_add(struct text *text, const char *string) {
    text_append(text, string, strlen(string));
}

/* For "C", the C library hands out one static object: this allocates nothing and cannot fail. */
static locale_t enter_c_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_c_locale(locale_t host_locale) {
    freelocale(uselocale(host_locale));
}

__attribute__((format(printf, 3, 0))) static int format_list(char *buffer, size_t size,
                                                             const char *format, va_list list) {
    locale_t host_locale = enter_c_locale();
    int length = vsnprintf(buffer, size, format, list);
    leave_c_locale(host_locale);
    return length;
}

int format_in_c_locale(char *buffer, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = format_list(buffer, size, format, arguments);
    va_end(arguments);
    return length;
}

double parse_double(const char *string, char **end) {
    locale_t host_locale = enter_c_locale();
    struct float_mode mode;
    floats_enter(&mode);
    double value = strtod(string, end);
    floats_leave(&mode);
    leave_c_locale(host_locale);
    return value;
}

void text_format_list(struct text *text, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    size_t length = (size_t)format_list(NULL, 0, format, again);
    va_end(again);
    if (!reserve(text, length))
        return;
    format_list(text->bytes + text->length, length + 1, format, arguments);
    text->length += length;
}

void text_format(struct text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_format_list(text, format, arguments);
    va_end(arguments);
}

/* Whether there is a number with that many decimals that reads back as `value`. It is the nearest,
 * except that above a power of two the doubles are twice as far apart, so the next may do too. */
static bool find_digits(char digits[DOUBLE_DIGITS_SIZE], int decimals, double value) {
    format_in_c_locale(digits, DOUBLE_DIGITS_SIZE, "%.*e", decimals, value);
    char *last = strchr(digits, 'e') - 1;
    if (fabs(parse_double(digits, NULL)) < fabs(value) && *last != '9')
        ++*last;
    return parse_double(digits, NULL) == value;
}

static void add_double(struct text *text, double value) {
    if (!isfinite(value)) {
        text_add(text, isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
        return;
    }
    char digits[DOUBLE_DIGITS_SIZE];
    int decimals = 0;
    while (!find_digits(digits, decimals, value))
        decimals++;
    int exponent = (int)strtol(strchr(digits, 'e') + 1, NULL, 10);
    if (exponent < -4 || exponent >= 16)
        text_add(text, digits);
    else
        text_format(text, "%.*f", decimals > exponent ? decimals - exponent : 1, value);
}

void text_add_double(struct text *text, double value) {
    volatile double pinned = value;
    struct float_mode mode;
    floats_enter(&mode);
    add_double(text, pinned);
    floats_leave(&mode);
}

const char *text_string(const struct text *text) {
    return text->bytes ? text->bytes : "";
}

void text_free(struct text *text) {
    if (!text->arena)
        heap_free(text->bytes);
    *text = (struct text){.arena = text->arena};
}

static void release_text(void *text) {
    text_free(text);
}

struct text *text_on_heap(struct arena *arena) {
    struct text *text = NEW(arena, struct text);
    arena_defer(arena, release_text, text);
    return text;
}

bool starts_with(const char *string, const char *prefix) {
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *string, const char *suffix) {
    size_t length = strlen(string);
    size_t tail = strlen(suffix);
    return length >= tail && strcmp(string + length - tail, suffix) == 0;
}

bool has_word(const char *words, const char *word) {
    size_t length = strlen(word);
    for (const char *at = words; length && (at = strstr(at, word)); at += length)
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || at[length] == '\0'))
            return true;
    return false;
}

const char *next_word(struct arena *arena, const char **list, const char *separators) {
    if (!*list)
        return NULL;
    const char *start = *list + strspn(*list, separators);
    size_t length = strcspn(start, separators);
    *list = start + length;
    return length ? arena_substring(arena, start, length) : NULL;
}

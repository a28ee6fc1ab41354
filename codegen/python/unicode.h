/* UTF-8, and Python's rules for names that are not ASCII. */
#ifndef CODEGEN_PYTHON_UNICODE_H
#define CODEGEN_PYTHON_UNICODE_H

#include "base/text.h"

#include <stdint.h>

enum {
    UNICODE_LAST = 0x10ffff
};

static inline bool utf8_is_continuation(char byte) {
    return ((unsigned char)byte & 0xc0) == 0x80;
}

/* Reads one character of a NUL-terminated string and returns its length, or 0 if it is invalid. */
int utf8_decode(const char *bytes, uint32_t *character);
void utf8_append(struct text *text, uint32_t character);

/* For characters past ASCII. */
bool unicode_starts_name(uint32_t character);
bool unicode_continues_name(uint32_t character);

/* The name in normal form KC, so that "µ" is "μ" and "ﬁ" is "fi". This covers the alphabetic
 * scripts, kana, Hangul, and the full-width and mathematical letters. It leaves compatibility
 * ideographs and Arabic presentation forms alone, and does not reorder combining marks. */
const char *unicode_normal_name(struct arena *arena, const char *name, size_t length);

#endif

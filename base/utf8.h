/* Characters, to and from UTF-8. */
#ifndef BASE_UTF8_H
#define BASE_UTF8_H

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

/* The bytes of the byte order mark that some editors put first: 3, or 0 if there is none. */
size_t utf8_mark_length(const char *bytes, size_t size);

#endif

#include "base/utf8.h"

#include <string.h>

int utf8_decode(const char *bytes, uint32_t *character) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char lead = (unsigned char)bytes[0];
    *character = lead;
    if (lead < 0x80)
        return 1;
    if (lead < 0xc0 || lead >= 0xf8)
        return 0;
    int length = 2 + (lead >= 0xe0) + (lead >= 0xf0);
    uint32_t value = lead & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if (!utf8_is_continuation(bytes[i]))
            return 0;
        value = value << 6 | ((unsigned char)bytes[i] & 0x3f);
    }
    bool is_surrogate = value >= 0xd800 && value <= 0xdfff;
    if (value < smallest[length] || value > UNICODE_LAST || is_surrogate)
        return 0;
    *character = value;
    return length;
}

void utf8_append(struct text *text, uint32_t character) {
    static const unsigned char leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    int length = 1 + (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    unsigned char bytes[4];
    for (int i = length - 1; i > 0; i--) {
        bytes[i] = 0x80 | (character & 0x3f);
        character >>= 6;
    }
    bytes[0] = (unsigned char)(leads[length] | character);
    text_append(text, bytes, (size_t)length);
}

size_t utf8_mark_length(const char *bytes, size_t size) {
    static const char mark[] = "\xef\xbb\xbf";
    return size >= strlen(mark) && memcmp(bytes, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
}

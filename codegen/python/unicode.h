/* Python's rules for names that are not ASCII. */
#ifndef CODEGEN_PYTHON_UNICODE_H
#define CODEGEN_PYTHON_UNICODE_H

#include "base/utf8.h"

/* For characters past ASCII. */
bool unicode_starts_name(uint32_t character);
bool unicode_continues_name(uint32_t character);

/* The name in normal form KC, so that "µ" is "μ" and "ﬁ" is "fi". This covers the alphabetic
 * scripts, kana, Hangul, and the full-width and mathematical letters. It leaves compatibility
 * ideographs and Arabic presentation forms alone, and does not reorder combining marks. */
const char *unicode_normal_name(struct arena *arena, const char *name, size_t length);

#endif

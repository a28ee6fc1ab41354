/* Element types: their kinds, and floats as bits. */
#ifndef BASE_DTYPE_H
#define BASE_DTYPE_H

#include "base/minifloat.h"
#include "kiln.h"

#include <string.h>

static inline bool dtype_is_signed(kiln_dtype dtype) {
    return dtype >= KILN_I8 && dtype <= KILN_I64;
}

/* KILN_BOOL is neither signed nor unsigned. */
static inline bool dtype_is_unsigned(kiln_dtype dtype) {
    return dtype >= KILN_U8 && dtype <= KILN_U64;
}

static inline bool dtype_is_float(kiln_dtype dtype) {
    return dtype >= KILN_F8E4M3;
}

/* For a float that is narrower than C's. */
const struct minifloat *dtype_format(kiln_dtype dtype);

/* In line, for launches. */
static inline uint32_t dtype_single_bits(double value) {
    float single = (float)value;
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    return bits;
}

/* The bits of `value` in a float type, rounded to nearest even, and the way back. */
uint64_t dtype_float_bits(kiln_dtype dtype, double value);
double dtype_float_value(kiln_dtype dtype, uint64_t bits);

#endif

/* Floats narrower than C's, to and from double. */
#ifndef BASE_MINIFLOAT_H
#define BASE_MINIFLOAT_H

#include <stdbool.h>
#include <stdint.h>

struct minifloat {
    int exponent_bits, mantissa_bits, bias;
    bool has_infinity; /* if not, only the pattern of all ones is NaN */
    bool saturates;    /* overflow, infinity included, gives the largest finite value */
};

/* Rounds to nearest, ties to even. */
uint32_t minifloat_encode(const struct minifloat *format, double value);
double minifloat_decode(const struct minifloat *format, uint32_t bits);

#endif

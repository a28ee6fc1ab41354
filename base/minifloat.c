#include "base/minifloat.h"

#include <math.h>

static uint32_t sign_bit(const struct minifloat *format) {
    return 1U << (format->exponent_bits + format->mantissa_bits);
}

static uint32_t largest_finite(const struct minifloat *format) {
    return sign_bit(format) - 1 - (format->has_infinity ? 1U << format->mantissa_bits : 1);
}

/* Does not depend on the rounding mode that the host has set. */
static uint32_t round_to_even(double x) {
    uint32_t whole = (uint32_t)x;
    double rest = x - whole;
    return whole + (rest > 0.5 || (rest == 0.5 && whole % 2));
}

static uint32_t encode_magnitude(const struct minifloat *format, double value) {
    uint32_t largest = largest_finite(format);
    uint32_t overflow = format->saturates ? largest : largest + 1;
    if (isinf(value))
        return overflow;
    int lowest = 1 - format->bias;
    int exponent = value == 0 || ilogb(value) < lowest ? lowest : ilogb(value);
    /* The leading one, and any carry from rounding, spill into the exponent's field. */
    uint32_t bits = ((uint32_t)(exponent - lowest) << format->mantissa_bits) +
                    round_to_even(ldexp(value, format->mantissa_bits - exponent));
    return bits > largest ? overflow : bits;
}

uint32_t minifloat_encode(const struct minifloat *format, double value) {
    if (isnan(value))
        return sign_bit(format) - 1;
    return (signbit(value) ? sign_bit(format) : 0) | encode_magnitude(format, fabs(value));
}

double minifloat_decode(const struct minifloat *format, uint32_t bits) {
    double sign = bits & sign_bit(format) ? -1 : 1;
    uint32_t magnitude = bits & (sign_bit(format) - 1);
    if (magnitude > largest_finite(format))
        return format->has_infinity && magnitude == largest_finite(format) + 1 ? sign * HUGE_VAL
                                                                               : (double)NAN;
    uint32_t one = 1U << format->mantissa_bits;
    int field = (int)(magnitude >> format->mantissa_bits);
    uint32_t mantissa = (magnitude & (one - 1)) | (field ? one : 0);
    return sign * ldexp(mantissa, (field ? field : 1) - format->bias - format->mantissa_bits);
}

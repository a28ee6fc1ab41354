#include "test/sim/ptx/type.h"

#include <math.h>

const struct type_info type_info[TYPE_COUNT] = {
#define AS_INFO(id, name, bits, class, element, exponent, fraction) \
    {name, bits, CLASS_##class, TYPE_##element, exponent, fraction},
    TYPES(AS_INFO)
#undef AS_INFO
};

enum {
    DOUBLE_FRACTION = 52,
    DOUBLE_BIAS = 1023,
};

static int bias_of(const struct type_info *info) {
    return (1 << (info->exponent_bits - 1)) - 1;
}

/* The unused bits below the fraction. */
static int padding_of(const struct type_info *info) {
    return (int)info->bits - 1 - info->exponent_bits - info->fraction_bits;
}

/* The first magnitude that is not finite. e4m3 has no infinity, and only one NaN. */
static uint64_t first_special(enum type type) {
    const struct type_info *info = &type_info[type];
    return type == TYPE_E4M3 ? 0x7f : low_bits(info->exponent_bits) << info->fraction_bits;
}

static double power_of_two(int exponent) {
    return double_from_bits((uint64_t)(exponent + DOUBLE_BIAS) << DOUBLE_FRACTION);
}

double float_decode(uint64_t bits, enum type type) {
    if (type == TYPE_F64)
        return double_from_bits(bits);
    const struct type_info *info = &type_info[type];
    uint64_t sign = bits >> (info->bits - 1) << 63;
    uint64_t magnitude = (bits & low_bits(info->bits - 1)) >> padding_of(info);
    double value;
    if (magnitude >= first_special(type)) {
        value = magnitude == first_special(type) && type != TYPE_E4M3 ? INFINITY : NAN;
    } else if (magnitude >> info->fraction_bits) {
        uint64_t rebias = (uint64_t)(DOUBLE_BIAS - bias_of(info)) << DOUBLE_FRACTION;
        value = double_from_bits((magnitude << (DOUBLE_FRACTION - info->fraction_bits)) + rebias);
    } else {
        value = (int)magnitude * power_of_two(1 - bias_of(info) - info->fraction_bits);
    }
    return double_from_bits(bits_from_double(value) | sign);
}

/* What to add to a magnitude so that dropping its low `dropped` bits rounds it. */
static uint64_t rounding_increment(uint64_t magnitude, int dropped, bool negative,
                                   enum rounding rounding) {
    uint64_t half = UINT64_C(1) << (dropped - 1);
    if (rounding == ROUND_EVEN)
        return half - 1 + (magnitude >> dropped & 1);
    if (rounding == ROUND_AWAY)
        return half;
    return rounding == (negative ? ROUND_DOWN : ROUND_UP) ? 2 * half - 1 : 0;
}

uint64_t float_encode(double value, enum type type, enum rounding rounding) {
    uint64_t bits = bits_from_double(value);
    if (type == TYPE_F64)
        return bits;
    const struct type_info *info = &type_info[type];
    if (isnan(value))
        return low_bits(info->bits - 1);

    bool negative = bits >> 63;
    int biased = (int)(bits >> DOUBLE_FRACTION & 0x7ff);
    int exponent = biased - DOUBLE_BIAS + bias_of(info);
    uint64_t significand = bits & low_bits(DOUBLE_FRACTION);
    significand |= (uint64_t)(biased != 0) << DOUBLE_FRACTION;
    int dropped = MIN(DOUBLE_FRACTION - info->fraction_bits + MAX(1 - exponent, 0), 60);
    uint64_t increment = rounding_increment(significand, dropped, negative, rounding);

    /* The leading bit, and any carry out of the fraction, add to the exponent. */
    uint64_t magnitude = (significand + increment) >> dropped;
    magnitude += (uint64_t)MAX(exponent - 1, 0) << info->fraction_bits;
    if (magnitude >= first_special(type))
        magnitude = first_special(type) - (increment == 0 && !isinf(value));
    return (uint64_t)negative << (info->bits - 1) | magnitude << padding_of(info);
}

double float_largest(enum type type) {
    return float_decode((first_special(type) - 1) << padding_of(&type_info[type]), type);
}

double float_smallest_normal(enum type type) {
    return power_of_two(1 - bias_of(&type_info[type]));
}

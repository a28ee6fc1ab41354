#include "base/dtype.h"

const struct minifloat *dtype_format(kiln_dtype dtype) {
    static const struct minifloat formats[] = {
        [KILN_F8E4M3] = {4, 3, 7, .saturates = true},
        [KILN_F8E5M2] = {5, 2, 15, .has_infinity = true, .saturates = true},
        [KILN_F8E4B15] = {4, 3, 15, .saturates = true},
        [KILN_F16] = {5, 10, 15, .has_infinity = true},
        [KILN_BF16] = {8, 7, 127, .has_infinity = true},
    };
    return &formats[dtype];
}

union single {
    float value;
    uint32_t bits;
};

union twice {
    double value;
    uint64_t bits;
};

uint64_t dtype_float_bits(kiln_dtype dtype, double value) {
    if (dtype == KILN_F64)
        return (union twice){.value = value}.bits;
    if (dtype == KILN_F32)
        return dtype_single_bits(value);
    return minifloat_encode(dtype_format(dtype), value);
}

double dtype_float_value(kiln_dtype dtype, uint64_t bits) {
    if (dtype == KILN_F64)
        return (union twice){.bits = bits}.value;
    if (dtype == KILN_F32)
        return (double)(union single){.bits = (uint32_t)bits}.value;
    return minifloat_decode(dtype_format(dtype), (uint32_t)bits);
}

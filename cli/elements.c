#include "cli/elements.h"

#include "cli/output.h"

#include <math.h>
#include <string.h>

static const struct element_type types[] = {
    {"i1", KILN_BOOL, 1, ELEMENT_BOOL, 0, false},
    {"u1", KILN_BOOL, 1, ELEMENT_BOOL, 0, false},
    {"i8", KILN_I8, 1, ELEMENT_SIGNED, 0, false},
    {"i16", KILN_I16, 2, ELEMENT_SIGNED, 0, false},
    {"i32", KILN_I32, 4, ELEMENT_SIGNED, 0, false},
    {"i64", KILN_I64, 8, ELEMENT_SIGNED, 0, false},
    {"u8", KILN_U8, 1, ELEMENT_UNSIGNED, 0, false},
    {"u16", KILN_U16, 2, ELEMENT_UNSIGNED, 0, false},
    {"u32", KILN_U32, 4, ELEMENT_UNSIGNED, 0, false},
    {"u64", KILN_U64, 8, ELEMENT_UNSIGNED, 0, false},
    {"fp8e4nv", KILN_F8E4M3, 1, ELEMENT_FLOAT, 3, true},
    {"fp8e5", KILN_F8E5M2, 1, ELEMENT_FLOAT, 2, false},
    {"fp8e4b15", KILN_F8E4B15, 1, ELEMENT_UNSIGNED, 0, false}, /* a case gives its bits */
    {"fp16", KILN_F16, 2, ELEMENT_FLOAT, 10, false},
    {"bf16", KILN_BF16, 2, ELEMENT_FLOAT, 7, false},
    {"fp32", KILN_F32, 4, ELEMENT_FLOAT, 0, false},
    {"fp64", KILN_F64, 8, ELEMENT_FLOAT, 0, false},
};

const struct element_type *element_type_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcmp(types[i].name, name) == 0)
            return &types[i];
    return NULL;
}

const struct element_type *element_type_spelled(const char *name) {
    static const char *const long_names[] = {
        [KILN_BOOL] = "int1",         [KILN_I8] = "int8",         [KILN_I16] = "int16",
        [KILN_I32] = "int32",         [KILN_I64] = "int64",       [KILN_U8] = "uint8",
        [KILN_U16] = "uint16",        [KILN_U32] = "uint32",      [KILN_U64] = "uint64",
        [KILN_F8E4M3] = "float8e4nv", [KILN_F8E5M2] = "float8e5", [KILN_F8E4B15] = "float8e4b15",
        [KILN_F16] = "float16",       [KILN_BF16] = "bfloat16",   [KILN_F32] = "float32",
        [KILN_F64] = "float64"};
    for (size_t i = 0; i < COUNT_OF(long_names); i++)
        if (long_names[i] && strcmp(long_names[i], name) == 0)
            return element_type_of((kiln_dtype)i);
    return element_type_named(name);
}

const struct element_type *element_type_of(kiln_dtype dtype) {
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].dtype == dtype)
            return &types[i];
    return NULL;
}

/* A narrow float is converted through a double that is scaled until the two formats' exponent
 * fields agree. Then the narrow magnitude is the top of the double's, subnormals included. */
struct narrow_format {
    int dropped_bits;
    uint64_t sign, nan, overflow; /* the smallest magnitude that is not finite */
    double scale;                 /* from a value to its scaled double */
    double smallest_normal, subnormal_unit;
};

union double_bits {
    double real;
    uint64_t bits;
};

static struct narrow_format narrow_format_of(const struct element_type *type) {
    int mantissa = type->mantissa_bits, exponent = 8 * type->size - 1 - mantissa;
    int bias = (1 << (exponent - 1)) - 1;
    uint64_t sign = UINT64_C(1) << (exponent + mantissa);
    return (struct narrow_format){
        .dropped_bits = 52 - mantissa,
        .sign = sign,
        .nan = sign - 1,
        .overflow = type->lacks_infinity ? sign - 1 : sign - (UINT64_C(1) << mantissa),
        .scale = ldexp(1, bias - 1023),
        .smallest_normal = ldexp(1, 1 - bias),
        .subnormal_unit = ldexp(1, 1 - bias - mantissa),
    };
}

static uint64_t narrow_encode(const struct narrow_format *format, double value) {
    uint64_t sign = signbit(value) ? format->sign : 0;
    if (isnan(value))
        return sign | format->nan;
    if (fabs(value) < format->smallest_normal)
        return sign | (uint64_t)rint(fabs(value) / format->subnormal_unit);
    uint64_t bits = (union double_bits){fabs(value) * format->scale}.bits;
    uint64_t half = UINT64_C(1) << (format->dropped_bits - 1);
    uint64_t rounded =
        (bits + half - 1 + (bits >> format->dropped_bits & 1)) >> format->dropped_bits;
    return sign | (rounded < format->overflow ? rounded : format->overflow);
}

static double narrow_decode(const struct narrow_format *format, uint64_t bits) {
    uint64_t magnitude = bits & (format->sign - 1);
    double value;
    if (magnitude >= format->overflow)
        value = magnitude == format->overflow && magnitude != format->nan ? INFINITY : NAN;
    else if (magnitude >> (52 - format->dropped_bits) == 0)
        value = (double)magnitude * format->subnormal_unit;
    else
        value = (union double_bits){.bits = magnitude << format->dropped_bits}.real / format->scale;
    return bits & format->sign ? -value : value;
}

static void store_bits(void *elements, int size, size_t index, uint64_t bits) {
    if (size == 1)
        ((uint8_t *)elements)[index] = (uint8_t)bits;
    else if (size == 2)
        ((uint16_t *)elements)[index] = (uint16_t)bits;
    else if (size == 4)
        ((uint32_t *)elements)[index] = (uint32_t)bits;
    else
        ((uint64_t *)elements)[index] = bits;
}

static uint64_t load_bits(const void *elements, int size, size_t index) {
    if (size == 1)
        return ((const uint8_t *)elements)[index];
    if (size == 2)
        return ((const uint16_t *)elements)[index];
    return size == 4 ? ((const uint32_t *)elements)[index] : ((const uint64_t *)elements)[index];
}

void elements_store(const struct element_type *type, void *elements, const union number *values,
                    size_t count) {
    if (type->mantissa_bits) {
        struct narrow_format format = narrow_format_of(type);
        for (size_t i = 0; i < count; i++)
            store_bits(elements, type->size, i, narrow_encode(&format, (float)values[i].real));
    } else if (type->dtype == KILN_F32) {
        for (size_t i = 0; i < count; i++)
            ((float *)elements)[i] = (float)values[i].real;
    } else if (type->kind == ELEMENT_BOOL) {
        for (size_t i = 0; i < count; i++)
            store_bits(elements, 1, i, values[i].integer != 0);
    } else { /* an fp64's bits are its union's integer */
        for (size_t i = 0; i < count; i++)
            store_bits(elements, type->size, i, (uint64_t)values[i].integer);
    }
}

void elements_load(const struct element_type *type, const void *elements, union number *values,
                   size_t count) {
    if (type->mantissa_bits) {
        struct narrow_format format = narrow_format_of(type);
        for (size_t i = 0; i < count; i++)
            values[i].real = narrow_decode(&format, load_bits(elements, type->size, i));
    } else if (type->dtype == KILN_F32) {
        for (size_t i = 0; i < count; i++)
            values[i].real = ((const float *)elements)[i];
    } else {
        int spare = type->kind == ELEMENT_SIGNED ? 64 - 8 * type->size : 0;
        for (size_t i = 0; i < count; i++)
            values[i].integer = (int64_t)(load_bits(elements, type->size, i) << spare) >> spare;
    }
}

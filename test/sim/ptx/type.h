/* PTX's types, and conversions between its floating-point formats and double. */
#ifndef SIM_PTX_TYPE_H
#define SIM_PTX_TYPE_H

#include "test/sim/support.h"

enum type_class {
    CLASS_BITS,
    CLASS_UNSIGNED,
    CLASS_SIGNED,
    CLASS_FLOAT,
};

#define TYPES(X) /* id, spelling, bits, class, element, bits of its exponent and fraction */ \
    X(NONE, "", 0, BITS, NONE, 0, 0)                                                         \
    X(PRED, "pred", 1, BITS, PRED, 0, 0)                                                     \
    X(B8, "b8", 8, BITS, B8, 0, 0)                                                           \
    X(B16, "b16", 16, BITS, B16, 0, 0)                                                       \
    X(B32, "b32", 32, BITS, B32, 0, 0)                                                       \
    X(B64, "b64", 64, BITS, B64, 0, 0)                                                       \
    X(U8, "u8", 8, UNSIGNED, U8, 0, 0)                                                       \
    X(U16, "u16", 16, UNSIGNED, U16, 0, 0)                                                   \
    X(U32, "u32", 32, UNSIGNED, U32, 0, 0)                                                   \
    X(U64, "u64", 64, UNSIGNED, U64, 0, 0)                                                   \
    X(S8, "s8", 8, SIGNED, S8, 0, 0)                                                         \
    X(S16, "s16", 16, SIGNED, S16, 0, 0)                                                     \
    X(S32, "s32", 32, SIGNED, S32, 0, 0)                                                     \
    X(S64, "s64", 64, SIGNED, S64, 0, 0)                                                     \
    X(U16X2, "u16x2", 32, UNSIGNED, U16, 0, 0)                                               \
    X(S16X2, "s16x2", 32, SIGNED, S16, 0, 0)                                                 \
    X(E4M3, "e4m3", 8, FLOAT, E4M3, 4, 3)                                                    \
    X(E5M2, "e5m2", 8, FLOAT, E5M2, 5, 2)                                                    \
    X(F16, "f16", 16, FLOAT, F16, 5, 10)                                                     \
    X(BF16, "bf16", 16, FLOAT, BF16, 8, 7)                                                   \
    X(TF32, "tf32", 32, FLOAT, TF32, 8, 10)                                                  \
    X(F32, "f32", 32, FLOAT, F32, 8, 23)                                                     \
    X(F64, "f64", 64, FLOAT, F64, 11, 52)                                                    \
    X(E4M3X2, "e4m3x2", 16, FLOAT, E4M3, 0, 0)                                               \
    X(E5M2X2, "e5m2x2", 16, FLOAT, E5M2, 0, 0)                                               \
    X(F16X2, "f16x2", 32, FLOAT, F16, 0, 0)                                                  \
    X(BF16X2, "bf16x2", 32, FLOAT, BF16, 0, 0)                                               \
    X(F32X2, "f32x2", 64, FLOAT, F32, 0, 0)

enum type {
#define AS_ENUM(id, ...) TYPE_##id,
    TYPES(AS_ENUM)
#undef AS_ENUM
    TYPE_COUNT
};

struct type_info {
    const char *name;
    unsigned bits;
    enum type_class class;
    enum type element; /* the type itself, unless it is a packed pair */
    int exponent_bits, fraction_bits;
};
extern const struct type_info type_info[TYPE_COUNT];

static inline unsigned bits_of(enum type type) {
    return type_info[type].bits;
}

static inline unsigned bytes_of(enum type type) {
    return type_info[type].bits / 8;
}

static inline enum type element_of(enum type type) {
    return type_info[type].element;
}

static inline bool is_float(enum type type) {
    return type_info[type].class == CLASS_FLOAT;
}

static inline bool is_signed(enum type type) {
    return type_info[type].class == CLASS_SIGNED;
}

/* The low bits of `value` as an integer of the type, extended to 64 bits. */
static inline uint64_t extend(uint64_t value, enum type type) {
    uint64_t mask = low_bits(bits_of(type)), sign = is_signed(type) ? mask / 2 + 1 : 0;
    return ((value & mask) ^ sign) - sign;
}

enum rounding {
    ROUND_EVEN,
    ROUND_ZERO,
    ROUND_DOWN,
    ROUND_UP,
    ROUND_AWAY, /* to nearest, ties away from zero */
};

/* These take a float type that is not packed, and ignore the bits above it. tf32 lies in the high
 * bits of a word. A NaN is encoded as the hardware's canonical one, except in f64. */
double float_decode(uint64_t bits, enum type type);
uint64_t float_encode(double value, enum type type, enum rounding rounding);
double float_largest(enum type type);
double float_smallest_normal(enum type type);

static inline float float_from_bits(uint64_t bits) {
    union {
        uint32_t bits;
        float value;
    } pun = {(uint32_t)bits};
    return pun.value;
}

static inline uint32_t bits_from_float(float value) {
    union {
        float value;
        uint32_t bits;
    } pun = {value};
    return pun.bits;
}

static inline double double_from_bits(uint64_t bits) {
    union {
        uint64_t bits;
        double value;
    } pun = {bits};
    return pun.value;
}

static inline uint64_t bits_from_double(double value) {
    union {
        double value;
        uint64_t bits;
    } pun = {value};
    return pun.bits;
}

#endif

/* The inner step of specialisation, in line for specialize.c and shortcut.c. */
#ifndef LIB_SPECIALIZE_COMMON_H
#define LIB_SPECIALIZE_COMMON_H

#include "lib/specialize.h"

#include <string.h>

/* One value, specialised. A code of 0 is a refusal, with the thread's message set. */
struct value {
    unsigned code;
    uint64_t word;
};

static inline struct value integer_value(kiln_dtype dtype, uint64_t bits, struct rule rule) {
    bool aligned = rule.on_alignment & (bits % 16 == 0);
    return (struct value){FORM_SCALAR + aligned * (FORM_SCALAR_16 - FORM_SCALAR) + dtype, bits};
}

static inline struct value pointer_value(kiln_dtype dtype, uint64_t address, struct rule rule) {
    bool aligned = rule.on_alignment & (address % 16 == 0);
    return (struct value){FORM_POINTER + aligned * (FORM_POINTER_16 - FORM_POINTER) + dtype,
                          address};
}

static inline struct value single_value(double real) {
    float single = (float)real;
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    return (struct value){FORM_SCALAR | KILN_F32, bits};
}

/* Where the next of each thing goes. */
struct cursor {
    uint64_t *key, *word;
    uint64_t codes; /* those not yet in the key. None is 0, so the word shows how many it has. */
};

static inline void add_code(struct cursor *at, unsigned code) {
    if (at->codes >> 56) {
        *at->key++ = at->codes;
        at->codes = 0;
    }
    at->codes = at->codes << 8 | code;
}

/* Adds one of the arguments that nearly every launch is made of, just as the general rules would.
 * For any other, it adds nothing and returns false. */
__attribute__((always_inline)) static inline bool add_common(struct cursor *at, const kiln_arg *arg,
                                                             const struct rule *rule) {
    uint64_t bits = arg->as.u;
    struct value value;
    if (rule->kind == RULE_CONSTEXPR || arg->kind == KILN_ARG_NONE) {
        if (arg->kind != KILN_ARG_INT && arg->kind != KILN_ARG_FLOAT &&
            (arg->kind != KILN_ARG_BOOL || bits > 1) && (arg->kind != KILN_ARG_NONE || bits))
            return false;
        add_code(at, FORM_CONSTANT | arg->kind);
        *at->key++ = bits;
        return true;
    }
    if (arg->kind == KILN_ARG_BUFFER) {
        if (!bits || (rule->dtype && (rule->kind != RULE_POINTER || rule->dtype != arg->dtype)))
            return false;
        value = pointer_value(arg->dtype, bits, *rule);
    } else if (arg->kind == KILN_ARG_INT && !arg->dtype) {
        if (bits == 1 && rule->on_one) {
            add_code(at, FORM_ONE | KILN_I32);
            return true;
        }
        kiln_dtype dtype =
            arg->as.i == (int32_t)bits && rule->dtype != KILN_I64 ? KILN_I32 : KILN_I64;
        if (rule->dtype && (rule->kind != RULE_SCALAR || rule->dtype != dtype))
            return false;
        value = integer_value(dtype, bits, *rule);
    } else if (arg->kind == KILN_ARG_FLOAT && !arg->dtype &&
               (!rule->dtype || (rule->kind == RULE_SCALAR && rule->dtype == KILN_F32))) {
        value = single_value(arg->as.f);
    } else if (arg->kind == KILN_ARG_BOOL && !arg->dtype && !rule->dtype) {
        value = (struct value){FORM_SCALAR | KILN_BOOL, bits != 0};
    } else {
        return false;
    }
    add_code(at, value.code);
    *at->word++ = value.word;
    return true;
}

#endif

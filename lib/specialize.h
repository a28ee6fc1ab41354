/* Specialisation: what a binary may assume of a call's arguments, by Triton's rules.
 *
 * One pass over a call gives both the parameters to launch with and a key of a few words, equal for
 * two calls just when one binary serves both. Each value has a code of one byte, and codes are
 * packed eight to a word. A constant's value goes in ahead of the word that holds its code, and a
 * tuple follows its items; so a key can be read back from its end, and no two specialisations share
 * one. */
#ifndef LIB_SPECIALIZE_H
#define LIB_SPECIALIZE_H

#include "lib/call.h"

/* Which of a call's variants is meant. */
enum {
    VARIANT_GENERAL = 1, /* serves any grid and buffers that overlap, and needs no tensor map */
    VARIANT_GENERIC = 3  /* that, and for any values of the same types */
};

/* The high three bits of a code. The low five are a kiln_dtype, or a constant's kiln_arg_kind. */
enum form {
    FORM_CONSTANT = 0 << 5,
    FORM_SCALAR = 1 << 5,
    FORM_SCALAR_16 = 2 << 5, /* an integer that 16 divides */
    FORM_ONE = 3 << 5,       /* an integer that has become the constant 1 */
    FORM_POINTER = 4 << 5,
    FORM_POINTER_16 = 5 << 5,
    FORM_TUPLE = 6 << 5,
    FORM_DESCRIPTOR = 7 << 5,
    FORM_MASK = 7 << 5
};

enum {
    HIDDEN_PARAMETERS = 2 + MAX_TENSOR_MAPS
};

struct specialization {
    int width; /* the values that it has room for, with tuples and descriptors spread out */
    uint64_t *key;
    int key_length;
    /* Each parameter's bits. An integer is extended to 64 by its own signedness. */
    uint64_t *words;
    void **params; /* the address of each word, with room after them for the hidden parameters */
    int param_count;
    int null_slot; /* one whose memory has a length but no address, or -1 */
};

/* How many values an argument counts as. */
int64_t specialize_width(const kiln_arg *arg);

/* The stack that a specialisation of that many values needs. */
static inline size_t specialize_room(int width) {
    /* Each has a word, its address, and in the key at most two words and a code. */
    return (size_t)(4 * width + width / 8 + 2 + HIDDEN_PARAMETERS) * sizeof(uint64_t);
}

/* Refuses an argument that its parameter cannot take. If the call needs more room than the result's
 * width says that it has, this raises the width and gives no key. */
kiln_status specialize(struct specialization *result, void *room, const struct call *call,
                       const kiln_config *config, unsigned which);

/* Does that in the caller's frame, and returns from the caller if it fails. */
#define SPECIALIZE(result, call, config, which)                    \
    do {                                                           \
        (result)->width = (call)->kernel->parameter_count;         \
        do {                                                       \
            void *room = alloca(specialize_room((result)->width)); \
            TRY(specialize(result, room, call, config, which));    \
        } while (!(result)->key);                                  \
    } while (0)

/* Each parameter's rule in one of the variants. */
static inline const struct rule *specialize_rules(const kiln_kernel *kernel, unsigned which) {
    return which == VARIANT_GENERIC ? kernel->generic_rules : kernel->rules;
}

/* Whether it is a struct for a native kernel. Only its size is specialised, and it has no word. */
static inline bool specialize_is_record(const kiln_arg *arg, struct rule rule) {
    return rule.kind == RULE_NATIVE && arg->kind == KILN_ARG_BYTES && !arg->dtype;
}

/* The code of one value of a call that has been specialised. A tuple's items take its rule. */
unsigned specialize_code(const kiln_arg *arg, struct rule rule);

#endif

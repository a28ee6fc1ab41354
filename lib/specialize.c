#include "lib/specialize.h"

#include "base/bits.h"
#include "base/dtype.h"
#include "base/hint.h"
#include "codegen/triton/signature.h"
#include "lib/arg.h"

#include <inttypes.h>
#include <string.h>

/* One value, specialised. A code of 0 is a refusal, with the thread's message set. */
struct value {
    unsigned code;
    uint64_t word;
};

static const struct value refused;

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
    return (struct value){FORM_SCALAR | KILN_F32, dtype_single_bits(real)};
}

static bool is_native_kind(const kiln_arg *arg) {
    return (arg->kind >= KILN_ARG_NONE && arg->kind <= KILN_ARG_FLOAT) ||
           (arg->kind >= KILN_ARG_BYTES && arg->kind <= KILN_ARG_TENSOR);
}

__attribute__((cold)) static struct value refuse_kind(const kiln_arg *arg, struct rule rule) {
    if (arg->kind == KILN_ARG_DEFAULT)
        error_set(KILN_ERROR_ARGUMENT, "it is missing");
    else if (rule.kind == RULE_ANY && !arg->dtype)
        error_set(KILN_ERROR_ARGUMENT, "%s need a type, and the parameter declares none",
                  arg_kind_name(arg));
    else if (rule.kind == RULE_NATIVE && !is_native_kind(arg))
        error_set(KILN_ERROR_ARGUMENT, "CUDA C++ and PTX cannot take %s", arg_kind_name(arg));
    else if (rule.kind == RULE_CONSTEXPR)
        error_set(KILN_ERROR_ARGUMENT, "it is a constexpr, and cannot be %s", arg_kind_name(arg));
    else
        error_set(KILN_ERROR_ARGUMENT, "it must be %s%s, and is %s%s%s",
                  rule.kind == RULE_POINTER ? "*" : "",
                  kiln_dtype_name(rule.dtype ? rule.dtype : arg->dtype), arg_kind_name(arg),
                  arg_is_memory(arg) ? " of " : "",
                  arg_is_memory(arg) ? kiln_dtype_name(arg->dtype) : "");
    return refused;
}

static struct value float_value(kiln_dtype dtype, double real) {
    return (struct value){FORM_SCALAR | dtype, dtype_float_bits(dtype, real)};
}

static struct value typed_integer(const kiln_arg *arg, kiln_dtype dtype, struct rule rule) {
    uint64_t bits = arg->kind == KILN_ARG_BOOL ? arg->as.i != 0 : arg->as.u;
    bool negative = arg->kind == KILN_ARG_INT && arg->as.i < 0;
    if (dtype_is_float(dtype))
        return float_value(dtype, negative ? (double)arg->as.i : (double)bits);
    if (dtype == KILN_BOOL)
        return (struct value){FORM_SCALAR | KILN_BOOL, bits != 0};
    uint64_t largest = low_bits(8 * (int)kiln_dtype_size(dtype) - !dtype_is_unsigned(dtype));
    if (negative ? !dtype_is_unsigned(dtype) && ~bits <= largest : bits <= largest)
        return integer_value(dtype, bits, rule);
    error_set(KILN_ERROR_ARGUMENT, "%s%" PRIu64 " does not fit %s", negative ? "-" : "",
              negative ? -bits : bits, kiln_dtype_name(dtype));
    return refused;
}

static struct value raw_value(const kiln_arg *arg, kiln_dtype dtype, struct rule rule) {
    int size = rule.kind == RULE_POINTER ? 8 : (int)kiln_dtype_size(dtype);
    if (arg->count != size) {
        error_set(KILN_ERROR_ARGUMENT, "it takes %d bytes, not %" PRId64, size, arg->count);
        return refused;
    }
    uint64_t bits = 0;
    memcpy(&bits, arg->as.bytes, (size_t)size);
    if (rule.kind == RULE_POINTER)
        return pointer_value(dtype, bits, rule);
    if (dtype_is_float(dtype) || dtype == KILN_BOOL)
        return (struct value){FORM_SCALAR | dtype, dtype == KILN_BOOL ? bits != 0 : bits};
    return integer_value(
        dtype, dtype_is_unsigned(dtype) ? bits : (uint64_t)sign_extend(bits, 8 * size), rule);
}

/* A number or raw bytes, where the parameter or else the argument names the type. */
static struct value typed_value(const kiln_arg *arg, struct rule rule) {
    kiln_dtype dtype = rule.dtype ? rule.dtype : arg->dtype;
    if (arg->kind == KILN_ARG_BYTES && dtype)
        return raw_value(arg, dtype, rule);
    if (rule.kind == RULE_POINTER || arg->kind == KILN_ARG_BYTES)
        return refuse_kind(arg, rule);
    if (arg->kind != KILN_ARG_FLOAT)
        return typed_integer(arg, dtype, rule);
    return dtype_is_float(dtype) ? float_value(dtype, arg->as.f) : refuse_kind(arg, rule);
}

static struct value untyped_integer(const kiln_arg *arg, struct rule rule) {
    if (arg->as.i == 1 && rule.on_one)
        return (struct value){FORM_ONE | KILN_I32, 0};
    if (arg->kind == KILN_ARG_UINT && arg->as.u > INT64_MAX)
        return integer_value(KILN_U64, arg->as.u, rule);
    return integer_value(arg->as.i == (int32_t)arg->as.i ? KILN_I32 : KILN_I64, arg->as.u, rule);
}

static struct value constant_value(const kiln_arg *arg, uint64_t word) {
    return (struct value){FORM_CONSTANT | arg->kind, word};
}

/* All that a descriptor's type says, but for its dtype. */
static struct value descriptor_value(const kiln_arg *arg) {
    uint64_t word = arg->flags & KILN_PAD_NAN;
    for (int axis = 0; axis < arg->rank; axis++)
        word = word << 8 | (uint64_t)trailing_zeros((uint64_t)arg->block_shape[axis]);
    return (struct value){FORM_DESCRIPTOR | arg->dtype, word << 8 | arg->rank};
}

/* Every rule, for any argument. */
static struct value classify(const kiln_arg *arg, struct rule rule) {
    bool constant = rule.kind == RULE_CONSTEXPR;
    if (specialize_is_record(arg, rule))
        return constant_value(arg, (uint64_t)arg->count);
    if (rule.kind == RULE_NATIVE && !is_native_kind(arg))
        return refuse_kind(arg, rule);
    bool typed = rule.dtype || arg->dtype;
    switch (arg->kind) {
    case KILN_ARG_NONE:
        return constant_value(arg, 0);
    case KILN_ARG_BOOL:
        if (constant)
            return constant_value(arg, arg->as.i != 0);
        return typed ? typed_value(arg, rule) : typed_integer(arg, KILN_BOOL, rule);
    case KILN_ARG_INT:
    case KILN_ARG_UINT:
        if (constant)
            return constant_value(arg, arg->as.u);
        return typed ? typed_value(arg, rule) : untyped_integer(arg, rule);
    case KILN_ARG_FLOAT:
        if (constant)
            return constant_value(arg, arg->as.u);
        return typed ? typed_value(arg, rule) : single_value(arg->as.f);
    case KILN_ARG_BYTES:
        return constant ? refuse_kind(arg, rule) : typed_value(arg, rule);
    case KILN_ARG_BUFFER:
    case KILN_ARG_TENSOR:
        if (rule.kind == RULE_ANY || rule.kind == RULE_NATIVE ||
            (rule.kind == RULE_POINTER && rule.dtype == arg->dtype))
            return pointer_value(arg->dtype, arg->as.u, rule);
        return refuse_kind(arg, rule);
    case KILN_ARG_DESCRIPTOR:
        return rule.kind == RULE_ANY ? descriptor_value(arg) : refuse_kind(arg, rule);
    case KILN_ARG_TUPLE:
        return rule.dtype ? refuse_kind(arg, rule)
                          : (struct value){FORM_TUPLE, (uint64_t)arg->count};
    case KILN_ARG_DTYPE:
        return rule.dtype ? refuse_kind(arg, rule) : constant_value(arg, arg->dtype);
    case KILN_ARG_STRING:
    case KILN_ARG_FUNCTION:
    case KILN_ARG_OBJECT:
        return rule.dtype ? refuse_kind(arg, rule) : constant_value(arg, 0);
    default:
        return refuse_kind(arg, rule);
    }
}

unsigned specialize_code(const kiln_arg *arg, struct rule rule) {
    return classify(arg, rule).code;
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
static IN_LINE bool add_common(struct cursor *at, const kiln_arg *arg, const struct rule *rule) {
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

/* ---- The pass ---- */

static void add_descriptor_parts(struct cursor *at, const kiln_arg *arg) {
    *at->word++ = arg->as.u;
    for (int axis = 0; axis < arg->rank; axis++)
        *at->word++ = (uint64_t)arg->shape[axis];
    for (int axis = 0; axis < arg->rank - 1; axis++)
        *at->word++ = (uint64_t)arg_stride(arg, axis);
}

/* Text goes in as its digest, so that a warm launch compares no strings. */
static void add_constant(struct cursor *at, const kiln_arg *arg, uint64_t word) {
    if (arg->kind == KILN_ARG_STRING || arg->kind == KILN_ARG_FUNCTION ||
        arg->kind == KILN_ARG_OBJECT) {
        struct digest digest = digest_of(arg->as.string, strlen(arg->as.string));
        *at->key++ = digest.low;
        word = arg->kind == KILN_ARG_OBJECT ? (uint64_t)arg->count : digest.high;
    }
    *at->key++ = word;
}

/* Returns false to refuse the argument. */
static bool add_any(struct cursor *at, const kiln_arg *arg, struct rule rule, bool *is_null) {
    struct value value = classify(arg, rule);
    if (!value.code)
        return false;
    if (arg_is_memory(arg) && !arg->as.data && arg_extent(arg))
        *is_null = true;
    for (int i = 0; arg->kind == KILN_ARG_TUPLE && i < arg->count; i++)
        if (!add_any(at, &arg->as.items[i], rule, is_null))
            return false;

    add_code(at, value.code);
    switch (value.code & FORM_MASK) {
    case FORM_CONSTANT:
        add_constant(at, arg, value.word);
        break;
    case FORM_ONE:
        break;
    case FORM_DESCRIPTOR:
        add_descriptor_parts(at, arg);
        /* fall through */
    case FORM_TUPLE:
        *at->key++ = value.word;
        break;
    default:
        *at->word++ = value.word;
    }
    return true;
}

/* It calls nothing, so that all stays in registers, and stops at the first uncommon slot. */
static IN_LINE int add_common_run(struct cursor *cursor, const kiln_arg *const *slots,
                                  const struct rule *rules, int slot, int end) {
    struct cursor at = *cursor;
    while (slot < end && add_common(&at, slots[slot], &rules[slot]))
        slot++;
    *cursor = at;
    return slot;
}

int64_t specialize_width(const kiln_arg *arg) {
    int64_t width = arg->kind == KILN_ARG_DESCRIPTOR ? 2 * arg->rank : 1;
    for (int i = 0; arg->kind == KILN_ARG_TUPLE && i < arg->count; i++)
        width += specialize_width(&arg->as.items[i]);
    return width;
}

/* Goes on from the first uncommon argument; or only raises the width, if the room is too small. */
static OUT_OF_LINE kiln_status add_rest(struct specialization *result, struct cursor *at,
                                        const struct call *call, const struct rule *rules,
                                        int slot) {
    int end = call->kernel->parameter_count;
    int64_t width = slot;
    for (int i = slot; i < end; i++)
        width += specialize_width(call->slots[i]);
    if (width > KERNEL_MAX_PARAMETERS)
        return error_set(KILN_ERROR_LIMIT, "%s: the call is past the limit on parameters (%d)",
                         call->kernel->info.name, KERNEL_MAX_PARAMETERS);
    if (width > result->width) {
        result->width = (int)width;
        return KILN_OK;
    }
    while (slot < end) {
        bool is_null = false;
        if (!add_any(at, call->slots[slot], rules[slot], &is_null))
            return call_blame(call, slot, KILN_ERROR_ARGUMENT);
        if (is_null)
            result->null_slot = slot;
        slot = add_common_run(at, call->slots, rules, slot + 1, end);
    }
    return KILN_OK;
}

kiln_status specialize(struct specialization *result, void *room, const struct call *call,
                       const kiln_config *config, unsigned which) {
    int width = result->width;
    uint64_t *words = room;
    void **params = (void **)(words + width);
    uint64_t *key = (uint64_t *)(params + width + HIDDEN_PARAMETERS);
    const struct rule *rules = specialize_rules(call->kernel, which);
    result->key = NULL;
    result->null_slot = -1;

    struct cursor at = {key, words, 0};
    int end = call->kernel->parameter_count;
    int slot = add_common_run(&at, call->slots, rules, 0, end);
    if (slot < end) {
        struct cursor escaped = at;
        TRY(add_rest(result, &escaped, call, rules, slot));
        if (result->width > width)
            return KILN_OK;
        at = escaped;
    }
    *at.key++ = at.codes;
    *at.key++ = (uintptr_t)config | which;

    result->key = key;
    result->key_length = (int)(at.key - key);
    result->words = words;
    result->params = params;
    result->param_count = (int)(at.word - words);
    for (uint64_t *word = words; word < at.word; word++)
        *params++ = word;
    return KILN_OK;
}

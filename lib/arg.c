#include "lib/arg.h"

#include "base/api.h"
#include "base/bits.h"
#include "codegen/triton/signature.h"

#include <inttypes.h>

#define REFUSE(...) error_set(KILN_ERROR_ARGUMENT, __VA_ARGS__)

static const char *const kind_names[] = {
    [KILN_ARG_DEFAULT] = "nothing",
    [KILN_ARG_NONE] = "None",
    [KILN_ARG_BOOL] = "a bool",
    [KILN_ARG_INT] = "an integer",
    [KILN_ARG_UINT] = "an integer",
    [KILN_ARG_FLOAT] = "a float",
    [KILN_ARG_STRING] = "a string",
    [KILN_ARG_DTYPE] = "a dtype",
    [KILN_ARG_FUNCTION] = "a function",
    [KILN_ARG_TUPLE] = "a tuple",
    [KILN_ARG_BYTES] = "raw bytes",
    [KILN_ARG_BUFFER] = "a buffer",
    [KILN_ARG_TENSOR] = "a tensor",
    [KILN_ARG_DESCRIPTOR] = "a tensor descriptor",
    [KILN_ARG_OBJECT] = "a Python object",
};

const char *arg_kind_name(const kiln_arg *arg) {
    return kind_names[arg->kind];
}

static kiln_status check_tensor(const kiln_arg *arg) {
    if (arg->rank && !arg->shape)
        return REFUSE("the tensor has rank %d and no shape", arg->rank);
    int64_t elements = 1;
    int64_t extent = 1;
    bool overflow = false;
    for (int axis = 0; axis < arg->rank; axis++) {
        int64_t size = arg->shape[axis];
        int64_t stride = arg->strides ? arg->strides[axis] : 0;
        if (size < 0 || stride < 0)
            return REFUSE("axis %d of the tensor has a negative size or stride", axis);
        int64_t span;
        overflow |= __builtin_mul_overflow(elements, MAX(size, 1), &elements);
        overflow |= __builtin_mul_overflow(MAX(size, 1) - 1, stride, &span);
        overflow |= __builtin_add_overflow(extent, span, &extent);
    }
    if (overflow || MAX(elements, extent) > ARG_MAX_ELEMENTS)
        return REFUSE("the tensor is larger than any memory");
    return KILN_OK;
}

static kiln_status check_descriptor(const kiln_arg *arg) {
    if (arg->rank < 1 || arg->rank > TL_MAX_DESCRIPTOR_RANK)
        return REFUSE("a descriptor has 1 to %d axes, not %d", TL_MAX_DESCRIPTOR_RANK, arg->rank);
    TRY(check_tensor(arg));
    if (!arg->block_shape)
        return REFUSE("the descriptor has no block shape");
    if (arg->as.u % 16)
        return REFUSE("a descriptor's memory must be aligned to 16 bytes");
    if (arg_stride(arg, arg->rank - 1) != 1)
        return REFUSE("a descriptor's last stride must be 1");
    for (int axis = 0; axis < arg->rank; axis++) {
        int64_t block = arg->block_shape[axis];
        if (block < 1 || block > INT32_MAX || !is_power_of_two((uint64_t)block))
            return REFUSE("axis %d of the descriptor's block is %" PRId64 ", not a power of two",
                          axis, block);
        if (arg->shape[axis] > INT32_MAX)
            return REFUSE("axis %d of the descriptor does not fit 32 bits", axis);
        if (axis < arg->rank - 1 &&
            (uint64_t)arg_stride(arg, axis) * kiln_dtype_size(arg->dtype) % 16)
            return REFUSE("stride %d of the descriptor is no multiple of 16 bytes", axis);
    }
    return KILN_OK;
}

static kiln_status check_single(const kiln_arg *arg) {
    if (arg->kind >= COUNT_OF(kind_names))
        return REFUSE("%d is no kind of argument", arg->kind);
    TRY(sized_check_flags(arg->flags, KILN_SHARED | KILN_PAD_NAN, "it"));
    if (arg->device < KILN_ON_HOST)
        return REFUSE("%d is no place for a tensor", arg->device);
    bool needs_dtype = arg_is_memory(arg) || arg->kind == KILN_ARG_DTYPE;
    if ((needs_dtype || arg->dtype) && !kiln_dtype_size(arg->dtype))
        return REFUSE("%d is no element type", arg->dtype);
    switch (arg->kind) {
    case KILN_ARG_STRING:
    case KILN_ARG_FUNCTION:
    case KILN_ARG_OBJECT:
        return arg->as.string ? KILN_OK : REFUSE("the string is NULL");
    case KILN_ARG_TUPLE:
    case KILN_ARG_BYTES:
    case KILN_ARG_BUFFER:
        if (arg->count < 0 || arg->count > ARG_MAX_ELEMENTS)
            return REFUSE("%s cannot have a length of %" PRId64, arg_kind_name(arg), arg->count);
        if (arg->kind != KILN_ARG_BUFFER && arg->count && !arg->as.bytes)
            return REFUSE("the address of %s is NULL", arg_kind_name(arg));
        return KILN_OK;
    case KILN_ARG_TENSOR:
        return check_tensor(arg);
    case KILN_ARG_DESCRIPTOR:
        return check_descriptor(arg);
    default:
        return KILN_OK;
    }
}

static kiln_status check_nested(const kiln_arg *arg, int depth, int64_t *items) {
    TRY(check_single(arg));
    if (depth && arg->kind == KILN_ARG_DEFAULT)
        return REFUSE("an item of the tuple has no value");
    if (arg->kind != KILN_ARG_TUPLE)
        return KILN_OK;
    *items += arg->count;
    if (depth >= ARG_MAX_DEPTH || *items > ARG_MAX_ITEMS)
        return error_set(KILN_ERROR_LIMIT,
                         "the tuple is past the limit on an argument (%d items, %d deep)",
                         ARG_MAX_ITEMS, ARG_MAX_DEPTH);
    for (int i = 0; i < arg->count; i++)
        TRY(check_nested(&arg->as.items[i], depth + 1, items));
    return KILN_OK;
}

kiln_status arg_check(const kiln_arg *arg) {
    int64_t items = 0;
    return check_nested(arg, 0, &items);
}

kiln_named *named_copy(struct arena *arena, const kiln_named *values, uint64_t count) {
    kiln_named *copy = count ? NEW_ARRAY(arena, kiln_named, count) : NULL;
    for (uint64_t i = 0; i < count; i++)
        copy[i] =
            (kiln_named){arena_string(arena, values[i].name), arg_copy(arena, &values[i].value)};
    return copy;
}

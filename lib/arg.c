#include "lib/arg.h"

#include "base/api.h"
#include "base/bits.h"
#include "codegen/triton/language.h"
#include "codegen/triton/signature.h"
#include "lib/module.h"

#include <inttypes.h>
#include <string.h>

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

/* Checking. */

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

/* To Python. */

static struct py_value *function_named(kiln_module *module, const char *name) {
    struct py *py = module->py;
    size_t length = strcspn(name, ".");
    struct py_value *value =
        py_global(py, module->file, arena_substring(py_arena(py), name, length));
    for (const char *rest = name + length; value && *rest; rest += length) {
        length = strcspn(++rest, ".");
        value = py_find_attr(py, value, arena_substring(py_arena(py), rest, length));
    }
    if (!value)
        fail(KILN_ERROR_NOT_FOUND, "%s has no function named '%s'", module->path, name);
    return value;
}

static struct py_value *object_of(kiln_module *module, const kiln_arg *arg) {
    if (arg->count < 0 || arg->count >= module->objects.count ||
        strcmp(module->objects.items[arg->count].text, arg->as.string) != 0)
        fail(KILN_ERROR_ARGUMENT, "the object %s is not from %s", arg->as.string, module->path);
    return module->objects.items[arg->count].value;
}

struct py_value *arg_to_python(kiln_module *module, const kiln_arg *arg) {
    struct py *py = module->py;
    switch (arg->kind) {
    case KILN_ARG_NONE:
        return py_none();
    case KILN_ARG_BOOL:
        return py_bool(arg->as.i != 0);
    case KILN_ARG_INT:
        return py_int(py, arg->as.i);
    case KILN_ARG_UINT:
        return py_int(py, arg->as.u);
    case KILN_ARG_FLOAT:
        return py_float(py, arg->as.f);
    case KILN_ARG_STRING:
        return py_str(py, arg->as.string);
    case KILN_ARG_DTYPE:
        return tl_dtype_value(arg->dtype);
    case KILN_ARG_FUNCTION:
        return function_named(module, arg->as.string);
    case KILN_ARG_OBJECT:
        return object_of(module, arg);
    case KILN_ARG_TUPLE: {
        struct py_value **items = NEW_ARRAY(py_arena(py), struct py_value *, arg->count);
        for (int i = 0; i < arg->count; i++)
            items[i] = arg_to_python(module, &arg->as.items[i]);
        return py_tuple(py, items, (int)arg->count);
    }
    default:
        py_raise(py, "TypeError", "%s cannot be a constant", arg_kind_name(arg));
    }
}

/* From Python. */

static kiln_arg object_from(kiln_module *module, struct py_value *value) {
    struct py *py = module->py;
    if (value->epoch && value->kind == PY_INT)
        py_raise(py, "OverflowError", "%s does not fit 64 bits", py_repr(py, value));
    if (value->epoch)
        py_raise(py, "TypeError", "a %s that was made for this call cannot be an argument",
                 py_type_name(value));
    int index = 0;
    while (index < module->objects.count && module->objects.items[index].value != value)
        index++;
    if (index == module->objects.count) {
        const char *text = arena_string(&module->arena, py_repr(py, value));
        PUSH(&module->arena, module->objects, (struct module_object){value, text});
    }
    kiln_arg arg = kiln_arg_of(KILN_ARG_OBJECT, 0, index);
    arg.as.string = module->objects.items[index].text;
    return arg;
}

static kiln_arg nested_from_python(kiln_module *module, struct arena *arena,
                                   struct py_value *wrapped, int depth) {
    /* What only Python could know stays an object, so that only a use of it is an error. */
    struct py_value *value = wrapped->kind == PY_UNKNOWN ? wrapped : py_unwrap(module->py, wrapped);
    if (value->kind == PY_NONE)
        return kiln_none();
    if (value->kind == PY_BOOL)
        return kiln_bool(value->integer != 0);
    if (value->kind == PY_INT && value->integer >= INT64_MIN && value->integer <= UINT64_MAX)
        return value->integer > INT64_MAX ? kiln_uint((uint64_t)value->integer)
                                          : kiln_int((int64_t)value->integer);
    if (value->kind == PY_FLOAT)
        return kiln_float(value->real);
    if (value->kind == PY_STR && strlen(value->string) < value->length)
        py_raise(module->py, "ValueError", "a string that holds a NUL cannot be an argument");
    if (value->kind == PY_STR)
        return kiln_string(arena_string(arena, value->string));
    if (tl_as_dtype(value))
        return kiln_type(tl_as_dtype(value));
    if (!py_is_sequence(value) || value->cls || depth >= ARG_MAX_DEPTH)
        return object_from(module, value);
    kiln_arg *items = NEW_ARRAY(arena, kiln_arg, value->count);
    for (int i = 0; i < value->count; i++) {
        py_charge(module->py, 1);
        items[i] = nested_from_python(module, arena, value->items[i], depth + 1);
    }
    return kiln_tuple(items, value->count);
}

kiln_arg arg_from_python(kiln_module *module, struct arena *arena, struct py_value *value) {
    return nested_from_python(module, arena, value, 0);
}

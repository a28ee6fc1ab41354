#include "autotune/mirror.h"

#include "autotune/argument.h"
#include "base/bits.h"
#include "base/dtype.h"

#include <limits.h>
#include <string.h>

enum {
    NO_OPERAND = INT_MIN /* memory inside a tuple, which a script cannot name */
};

struct mirror {
    struct looking_glass *glass;
    kiln_arg arg;
    int operand;
};

static const struct py_foreign_class tensor_class, descriptor_class;

static const char *const torch_dtypes[] = {
    [KILN_BOOL] = "torch.bool",          [KILN_I8] = "torch.int8",
    [KILN_I16] = "torch.int16",          [KILN_I32] = "torch.int32",
    [KILN_I64] = "torch.int64",          [KILN_U8] = "torch.uint8",
    [KILN_U16] = "torch.uint16",         [KILN_U32] = "torch.uint32",
    [KILN_U64] = "torch.uint64",         [KILN_F8E4M3] = "torch.float8_e4m3fn",
    [KILN_F8E5M2] = "torch.float8_e5m2", [KILN_F16] = "torch.float16",
    [KILN_BF16] = "torch.bfloat16",      [KILN_F32] = "torch.float32",
    [KILN_F64] = "torch.float64",
};

kiln_dtype mirror_as_dtype(struct py *py, struct py_value *value) {
    if (value->kind != PY_FOREIGN && value->kind != PY_INSTANCE)
        return 0;
    const char *name = py_repr(py, value);
    for (int i = 0; i < COUNT_OF(torch_dtypes); i++) {
        if (torch_dtypes[i] && !strcmp(name, torch_dtypes[i]))
            return (kiln_dtype)i;
    }
    return 0;
}

static struct py_value *reflect(struct py *py, struct mirror mirror) {
    return py_foreign(py,
                      mirror.arg.kind == KILN_ARG_DESCRIPTOR ? &descriptor_class : &tensor_class,
                      arena_copy(py_arena(py), &mirror, 1, sizeof mirror));
}

static struct mirror *as_tensor(struct py *py, struct py_value *value) {
    struct mirror *mirror = py_foreign_data(value, &tensor_class);
    if (!mirror)
        py_raise(py, "TypeError", "expected a tensor, not %s", py_type_name(value));
    return mirror;
}

static int64_t block_size(const kiln_arg *descriptor, int axis) {
    return descriptor->block_shape[axis];
}

static struct py_value *each_axis(struct py *py, const kiln_arg *arg,
                                  int64_t (*measure)(const kiln_arg *arg, int axis)) {
    struct py_value *tuple = py_tuple(py, NULL, arg_rank(arg));
    for (int i = 0; i < tuple->count; i++)
        tuple->items[i] = py_int(py, measure(arg, i));
    return tuple;
}

/* ---- Reading ---- */

static struct py_value *one_or_all(struct py *py, struct py_value **args,
                                   int64_t (*measure)(const kiln_arg *arg, int axis)) {
    struct py_value *all = each_axis(py, &as_tensor(py, args[0])->arg, measure);
    return py_is_absent(args[1]) ? all : py_getitem(py, all, args[1]);
}

static struct py_value *tensor_size(struct py *py, struct py_value **args) {
    return one_or_all(py, args, arg_size);
}

static struct py_value *tensor_stride(struct py *py, struct py_value **args) {
    return one_or_all(py, args, arg_stride);
}

static struct py_value *tensor_numel(struct py *py, struct py_value **args) {
    return py_int(py, arg_elements(&as_tensor(py, args[0])->arg));
}

static struct py_value *tensor_dim(struct py *py, struct py_value **args) {
    return py_int(py, arg_rank(&as_tensor(py, args[0])->arg));
}

static struct py_value *tensor_element_size(struct py *py, struct py_value **args) {
    return py_int(py, kiln_dtype_size(as_tensor(py, args[0])->arg.dtype));
}

static struct py_value *tensor_is_contiguous(struct py *py, struct py_value **args) {
    return py_bool(arg_is_contiguous(&as_tensor(py, args[0])->arg));
}

static struct py_value *tensor_is_floating_point(struct py *py, struct py_value **args) {
    return py_bool(dtype_is_float(as_tensor(py, args[0])->arg.dtype));
}

static struct py_value *tensor_data_ptr(struct py *py, struct py_value **args) {
    struct mirror *tensor = as_tensor(py, args[0]);
    tensor->glass->saw_address = true;
    return py_int(py, tensor->arg.as.u);
}

static struct py_value *tensor_detach(struct py *py, struct py_value **args) {
    (void)py;
    return args[0];
}

static _Noreturn void refuse_contents(struct py *py) {
    py_fail(
        py, KILN_ERROR_UNSUPPORTED,
        "a tensor's elements are on the device, where a heuristic or a hook in the source cannot "
        "read or index them; use a callback in C");
}

static struct py_value *tensor_item(struct py *py, struct py_value **args) {
    (void)args;
    refuse_contents(py);
}

static struct py_value *tensor_subscript(struct py *py, struct py_value *self,
                                         struct py_value *index) {
    (void)self;
    (void)index;
    refuse_contents(py);
}

static bool tensor_truth(struct py *py, struct py_value *self) {
    (void)self;
    refuse_contents(py);
}

/* Enough for len(). */
static struct py_value *tensor_iterate(struct py *py, struct py_value *self) {
    struct py_value *length =
        py_getitem(py, each_axis(py, &as_tensor(py, self)->arg, arg_size), py_int(py, 0));
    struct py_value *element = py_unknown(py, "an element of a tensor", "it is on the device");
    return py_binary(py, PY_OP_MUL, py_tuple(py, &element, 1), length);
}

static struct py_value *tensor_getattr(struct py *py, struct py_value *self, const char *name) {
    const kiln_arg *arg = &as_tensor(py, self)->arg;
    if (!strcmp(name, "shape"))
        return each_axis(py, arg, arg_size);
    if (!strcmp(name, "ndim"))
        return py_int(py, arg_rank(arg));
    if (!strcmp(name, "itemsize"))
        return py_int(py, kiln_dtype_size(arg->dtype));
    if (!strcmp(name, "dtype") && torch_dtypes[arg->dtype])
        return py_import_member(py, torch_dtypes[arg->dtype]);
    if (!strcmp(name, "device"))
        return py_call_with(py, py_import_member(py, "torch.device"),
                            (struct py_value *[]){py_str(py, "cuda:0")}, 1);
    if (!strcmp(name, "is_cuda"))
        return py_bool(true);
    return !strcmp(name, "data") ? self : NULL;
}

/* ---- Writing, in hooks ---- */

static void note(struct py *py, const struct mirror *mirror, struct action action) {
    struct looking_glass *glass = mirror->glass;
    if (!glass->records)
        py_fail(py, KILN_ERROR_UNSUPPORTED, "only a hook may change or copy an argument");
    if (action.target == NO_OPERAND || action.source == NO_OPERAND)
        py_fail(py, KILN_ERROR_UNSUPPORTED, "a hook cannot change or copy a tensor in a tuple");
    if (glass->actions.count == SCRIPT_MAX_ACTIONS)
        py_fail(py, KILN_ERROR_LIMIT, "hooks do more than SCRIPT_MAX_ACTIONS (%d) things",
                SCRIPT_MAX_ACTIONS);
    action.part = glass->part;
    PUSH(py_arena(py), glass->actions, action);
}

static struct py_value *fill(struct py *py, struct py_value *self, kiln_arg number) {
    struct mirror *tensor = as_tensor(py, self);
    struct action action = {ACTION_FILL, .target = tensor->operand};
    arg_encode(&number, tensor->arg.dtype, action.pattern);
    note(py, tensor, action);
    return self;
}

static struct py_value *tensor_zero(struct py *py, struct py_value **args) {
    return fill(py, args[0], kiln_int(0));
}

static struct py_value *tensor_fill(struct py *py, struct py_value **args) {
    struct py_value *value = py_unwrap(py, args[1]);
    if (!py_is_int(value))
        return fill(py, args[0], kiln_float(py_as_double(py, value)));
    return fill(py, args[0],
                value->integer > 0 ? kiln_uint((uint64_t)value->integer)
                                   : kiln_int(py_as_int64(py, value)));
}

static struct py_value *tensor_copy(struct py *py, struct py_value **args) {
    struct mirror *target = as_tensor(py, args[0]);
    struct mirror *source = as_tensor(py, args[1]);
    if (target->arg.dtype != source->arg.dtype ||
        !py_equal(py, each_axis(py, &target->arg, arg_size), each_axis(py, &source->arg, arg_size)))
        py_fail(py, KILN_ERROR_UNSUPPORTED, "copy_ needs two tensors of the same type and shape");
    note(py, target,
         (struct action){ACTION_COPY, .target = target->operand, .source = source->operand});
    return args[0];
}

static struct py_value *tensor_clone(struct py *py, struct py_value **args) {
    struct mirror *original = as_tensor(py, args[0]);
    if (original->glass->clones == SCRIPT_MAX_CLONES)
        py_fail(py, KILN_ERROR_LIMIT, "hooks make more than SCRIPT_MAX_CLONES (%d) clones",
                SCRIPT_MAX_CLONES);
    struct mirror clone = {original->glass, original->arg, -++original->glass->clones};
    note(py, original,
         (struct action){ACTION_CLONE, .target = clone.operand, .source = original->operand});
    return reflect(py, clone);
}

static const struct py_native tensor_methods[] = {
    {"size", "self, dim?", tensor_size, NULL},
    {"stride", "self, dim?", tensor_stride, NULL},
    {"numel", "self", tensor_numel, NULL},
    {"nelement", "self", tensor_numel, NULL},
    {"dim", "self", tensor_dim, NULL},
    {"element_size", "self", tensor_element_size, NULL},
    {"is_contiguous", "self", tensor_is_contiguous, NULL},
    {"is_floating_point", "self", tensor_is_floating_point, NULL},
    {"data_ptr", "self", tensor_data_ptr, NULL},
    {"detach", "self", tensor_detach, NULL},
    {"item", "self", tensor_item, NULL},
    {"tolist", "self", tensor_item, NULL},
    {"zero_", "self", tensor_zero, NULL},
    {"fill_", "self, value", tensor_fill, NULL},
    {"copy_", "self, src, non_blocking?", tensor_copy, NULL},
    {"clone", "self", tensor_clone, NULL},
    {0},
};

static const struct py_foreign_class tensor_class = {
    .name = "Tensor",
    .methods = tensor_methods,
    .attributes = "shape ndim itemsize dtype device is_cuda data",
    .getattr = tensor_getattr,
    .subscript = tensor_subscript,
    .truth = tensor_truth,
    .iterate = tensor_iterate,
};

/* ---- Descriptors ---- */

static struct py_value *descriptor_getattr(struct py *py, struct py_value *self, const char *name) {
    struct mirror mirror = *(struct mirror *)self->foreign.data;
    if (!strcmp(name, "base")) {
        mirror.arg.kind = KILN_ARG_TENSOR;
        return reflect(py, mirror);
    }
    if (!strcmp(name, "block_shape")) {
        struct py_value *sizes = each_axis(py, &mirror.arg, block_size);
        return py_list(py, sizes->items, sizes->count);
    }
    if (!strcmp(name, "shape"))
        return each_axis(py, &mirror.arg, arg_size);
    return !strcmp(name, "strides") ? each_axis(py, &mirror.arg, arg_stride) : NULL;
}

static bool descriptor_setattr(struct py *py, struct py_value *self, const char *name,
                               struct py_value *value) {
    struct mirror *mirror = self->foreign.data;
    if (strcmp(name, "block_shape") != 0)
        return false;
    struct py_value *sizes = py_items(py, value);
    if (sizes->count != mirror->arg.rank || sizes->count > SCRIPT_MAX_BLOCK_RANK)
        py_raise(py, "ValueError", "block_shape has %d axes, but the descriptor has %d",
                 sizes->count, mirror->arg.rank);
    if (mirror->glass->blocks++ == SCRIPT_MAX_BLOCKS)
        py_fail(py, KILN_ERROR_LIMIT, "hooks set more than SCRIPT_MAX_BLOCKS (%d) block shapes",
                SCRIPT_MAX_BLOCKS);
    struct action action = {ACTION_SET_BLOCK, .target = mirror->operand};
    for (int i = 0; i < sizes->count; i++) {
        int64_t size = py_as_int64(py, sizes->items[i]);
        if (size > INT32_MAX || size < 1 || !is_power_of_two((uint64_t)size))
            py_raise(py, "ValueError", "each axis of block_shape must be a power of two");
        action.block_shape[i] = size;
    }
    mirror->arg.block_shape =
        arena_copy(py_arena(py), action.block_shape, 1, sizeof action.block_shape);
    note(py, mirror, action);
    return true;
}

static const struct py_foreign_class descriptor_class = {
    .name = "TensorDescriptor",
    .attributes = "base shape strides block_shape",
    .getattr = descriptor_getattr,
    .setattr = descriptor_setattr,
};

/* ---- Calls ---- */

static struct py_value *mirror_of(struct py *py, struct looking_glass *glass, const kiln_arg *arg,
                                  int operand) {
    if (arg_is_memory(arg))
        return reflect(py, (struct mirror){glass, *arg, operand});
    if (arg->kind == KILN_ARG_BYTES)
        return py_unknown(py, "an argument", "it was passed as raw bytes");
    if (arg->kind != KILN_ARG_TUPLE)
        return glass->scope->to_python(glass->scope->owner, arg);
    struct py_value *tuple = py_tuple(py, NULL, (int)arg->count);
    for (int i = 0; i < tuple->count; i++)
        tuple->items[i] = mirror_of(py, glass, &arg->as.items[i], NO_OPERAND);
    return tuple;
}

struct py_value *mirror_arguments(struct py *py, struct looking_glass *glass, struct known known) {
    struct py_value *dict = py_dict(py);
    for (int i = 0; i < glass->scope->count; i++) {
        if (glass->slots[i]->kind != KILN_ARG_DEFAULT)
            py_dict_set_string(py, dict, glass->scope->names[i],
                               mirror_of(py, glass, glass->slots[i], i));
    }
    for (const kiln_named *named = known.values; named < known.values + known.count; named++)
        py_dict_set_string(py, dict, named->name, mirror_of(py, glass, &named->value, NO_OPERAND));
    return dict;
}

const kiln_arg *mirror_original(const struct py_value *value) {
    const struct mirror *mirror = py_foreign_data(value, &tensor_class);
    if (!mirror)
        mirror = py_foreign_data(value, &descriptor_class);
    return mirror && mirror->operand >= 0 ? mirror->glass->slots[mirror->operand] : NULL;
}

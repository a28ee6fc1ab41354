/* Block pointers and tensor descriptors. Each is a bundle of scalars, which becomes one op when it
 * is loaded or stored. */
#include "codegen/triton/memory.h"

#include <string.h>

enum {
    DESCRIPTOR_ALIGNMENT = 16 /* bytes */
};

static const struct py_foreign_class block_pointer_class, descriptor_class;

struct tl_box *tl_as_box(const struct py_value *value) {
    struct tl_box *box = py_foreign_data(value, &block_pointer_class);
    return box ? box : py_foreign_data(value, &descriptor_class);
}

struct py_value *tl_wrap_box(struct py *py, const struct tl_box *box) {
    return py_foreign(py, tl_is_descriptor(box) ? &descriptor_class : &block_pointer_class,
                      arena_copy(py_arena(py), box, 1, sizeof *box));
}

int tl_box_parts(struct tl_box *box, struct ir_value **parts[TL_MAX_BOX_PARTS]) {
    int count = 0;
    parts[count++] = &box->ir.base;
    for (int axis = 0; axis < box->ir.type.rank; axis++) {
        parts[count++] = &box->ir.sizes[axis];
        parts[count++] = &box->ir.strides[axis];
        if (!tl_is_descriptor(box))
            parts[count++] = &box->ir.offsets[axis];
    }
    return count;
}

static struct tl_type base_type(const struct tl_box *box) {
    return tl_pointer_to(tl_scalar_type(box->ir.type.elem), box->is_const);
}

/* ---- Making them ---- */

/* Reads one integer scalar for each axis, as `elem`. None is narrowed. */
static void read_axes(struct tl_compiler *c, struct py_value *value, const char *what, int rank,
                      enum ir_elem elem, struct ir_value **out) {
    struct py_value *items = tl_sequence(c->py, value);
    if (items->count != rank)
        TL_FAIL(c, "%s must have an item for each of the block's %d axes, not %d", what, rank,
                items->count);
    for (int axis = 0; axis < rank; axis++) {
        struct ir_value *x = tl_scalar(c, items->items[axis], what).value;
        if (!ir_is_integer(x->type.elem) || ir_width(x->type.elem) > ir_width(elem))
            TL_FAIL(c, "%s must be integers of at most %d bits, not %s; convert with .to()", what,
                    ir_width(elem), tl_elem_text(x->type.elem));
        out[axis] = tl_cast(c, x, elem);
    }
}

/* The part that `base, shape, strides` and a block's shape give. */
static struct tl_box read_array(struct tl_compiler *c, struct py_value **args,
                                struct py_value *block_shape) {
    struct tl_tensor base = tl_scalar(c, args[0], "the base");
    if (base.to.depth != 1)
        TL_FAIL(c, "the base must be a pointer to numbers, not %s", tl_tensor_text(c, base));
    struct tl_box box = {.ir.base = base.value, .is_const = base.to.is_const};
    box.ir.type = tl_shape_argument(c, block_shape, base.to.elem == IR_I1 ? IR_I8 : base.to.elem);
    int rank = box.ir.type.rank;
    if (rank == 0)
        TL_FAIL(c, "block_shape must have at least one axis");
    if (rank > IR_MAX_BOX_RANK)
        py_fail(c->py, KILN_ERROR_LIMIT, "a block_shape of %d axes is past IR_MAX_BOX_RANK (%d)",
                rank, IR_MAX_BOX_RANK);
    read_axes(c, args[1], "shape", rank, IR_I64, box.ir.sizes);
    read_axes(c, args[2], "strides", rank, IR_I64, box.ir.strides);
    return box;
}

/* A bit for each axis that is named. */
static unsigned read_axis_set(struct tl_compiler *c, struct py_value *value, int rank) {
    struct py_value *axes = tl_sequence(c->py, value);
    unsigned set = 0;
    for (int i = 0; i < axes->count; i++)
        set |= 1u << tl_axis_argument(c, axes->items[i], rank);
    return set;
}

static unsigned padding_flags(struct tl_compiler *c, struct py_value *option, enum ir_elem elem) {
    static const char *const paddings[] = {"zero", "nan", NULL};
    if (tl_choice_argument(c, option, "padding_option", paddings) == 0)
        return 0;
    if (!ir_is_float(elem))
        TL_FAIL(c, "a block of %s cannot be padded with NaN", tl_elem_text(elem));
    return IR_PAD_NAN;
}

static struct py_value *make_block_ptr(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct tl_box box = read_array(c, args, args[4]);
    int rank = box.ir.type.rank;
    read_axes(c, args[3], "offsets", rank, IR_I32, box.ir.offsets);
    if (tl_sequence(py, args[5])->count != rank ||
        read_axis_set(c, args[5], rank) != low_bits(rank))
        TL_FAIL(c, "order must be a permutation of the block's %d axes, not %s", rank,
                py_repr(py, args[5]));
    return tl_wrap_box(py, &box);
}

static struct py_value *advance(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    const struct tl_box *from = py_foreign_data(args[0], &block_pointer_class);
    if (!from)
        TL_FAIL(c, "tl.advance needs a block pointer, not %s", tl_describe(py, args[0]));
    struct tl_box box = *from;
    struct ir_value *steps[IR_MAX_BOX_RANK];
    read_axes(c, args[1], "offsets", box.ir.type.rank, IR_I32, steps);
    for (int axis = 0; axis < box.ir.type.rank; axis++)
        if (!ir_is_constant(steps[axis], 0))
            box.ir.offsets[axis] = ir_binary(&c->b, IR_ADD, box.ir.offsets[axis], steps[axis]);
    return tl_wrap_box(py, &box);
}

void tl_make_descriptor(struct tl_compiler *c, struct tl_box *box) {
    struct ir_type tile = box->ir.type;
    if (tile.rank > TL_MAX_DESCRIPTOR_RANK)
        TL_FAIL(c, "a descriptor has at most %d axes, not %d", TL_MAX_DESCRIPTOR_RANK, tile.rank);
    int row_bytes = ir_size(tile, tile.rank - 1) * ir_bytes(tile.elem);
    if (row_bytes < DESCRIPTOR_ALIGNMENT)
        TL_FAIL(c, "the last axis of a descriptor's block must span at least %d bytes, not %d",
                DESCRIPTOR_ALIGNMENT, row_bytes);
    box->ir.strides[tile.rank - 1] = ir_const(&c->b, ir_scalar(IR_I64), 1);
    box->ir.checked_axes = (unsigned)low_bits(tile.rank);
    box->ir.flags |= IR_DESCRIPTOR;
}

static bool is_one(const struct ir_value *value) {
    while (ir_defined_by(value, IR_CAST))
        value = value->op->operands[0];
    return ir_is_constant(value, 1);
}

static struct py_value *make_tensor_descriptor(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct tl_box box = read_array(c, args, args[3]);
    if (!is_one(box.ir.strides[box.ir.type.rank - 1]))
        TL_FAIL(c, "the last stride of a descriptor must be the constant 1");
    box.ir.flags = padding_flags(c, args[4], box.ir.type.elem);
    tl_make_descriptor(c, &box);
    return tl_wrap_box(py, &box);
}

/* ---- Accesses ---- */

static struct ir_value *tile_for(struct tl_compiler *c, const struct tl_box *box,
                                 struct py_value *value) {
    if (box->is_const)
        TL_FAIL(c, "cannot write through a pointer that is annotated tl.const");
    struct tl_tensor x = tl_convert(c, tl_tensor(c, value), tl_scalar_type(box->ir.type.elem));
    return tl_stretch(c, x.value, box->ir.type, "the value");
}

static struct ir_box checked(struct tl_compiler *c, const struct tl_box *box,
                             struct py_value *boundary_check) {
    struct ir_box access = box->ir;
    if (!py_is_absent(boundary_check))
        access.checked_axes = read_axis_set(c, boundary_check, access.type.rank);
    return access;
}

struct ir_op *tl_load_block(struct tl_compiler *c, const struct tl_box *box,
                            struct py_value *boundary_check, struct py_value *padding_option) {
    struct ir_box access = checked(c, box, boundary_check);
    access.flags |= padding_flags(c, padding_option, access.type.elem);
    return ir_box_load(&c->b, &access)->op;
}

struct ir_op *tl_store_block(struct tl_compiler *c, const struct tl_box *box,
                             struct py_value *value, struct py_value *boundary_check) {
    struct ir_box access = checked(c, box, boundary_check);
    return ir_box_store(&c->b, &access, tile_for(c, box, value));
}

/* A descriptor, placed at the offsets that follow it. */
static struct tl_box placed(struct tl_compiler *c, struct py_value **args) {
    const struct tl_box *descriptor = py_foreign_data(args[0], &descriptor_class);
    if (!descriptor)
        TL_FAIL(c, "expected a tensor descriptor, not %s", tl_describe(c->py, args[0]));
    struct tl_box box = *descriptor;
    read_axes(c, args[1], "offsets", box.ir.type.rank, IR_I32, box.ir.offsets);
    return box;
}

static struct py_value *descriptor_load(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct tl_box box = placed(c, args);
    return tl_wrap_numbers(py, ir_box_load(&c->b, &box.ir));
}

static struct py_value *descriptor_store(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct tl_box box = placed(c, args);
    ir_box_store(&c->b, &box.ir, tile_for(c, &box, args[2]));
    return NULL;
}

static struct py_value *descriptor_atomic(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct tl_box box = placed(c, args);
    struct tl_atomic atomic = {
        .kind = *(const enum ir_atomic *)py_native_data(py),
        .ordering = IR_RELAXED,
        .values = tile_for(c, &box, args[2]),
    };
    atomic.pointers = ir_box_pointers(&c->b, &box.ir, &atomic.mask);
    bool is_extreme = atomic.kind == IR_ATOMIC_MIN || atomic.kind == IR_ATOMIC_MAX;
    if (is_extreme && ir_width(box.ir.type.elem) == 16 && ir_is_float(box.ir.type.elem)) {
        struct py_value *operands[] = {
            tl_wrap(py, (struct tl_tensor){atomic.pointers, base_type(&box).to}),
            tl_wrap_numbers(py, atomic.values),
            tl_wrap_numbers(py, atomic.mask),
            py_getattr(py, c->language, atomic.kind == IR_ATOMIC_MIN ? "minimum" : "maximum"),
        };
        tl_call_named(c, "_update_by_retrying", operands, COUNT_OF(operands));
    } else {
        tl_emit_atomic(c, &atomic);
    }
    return NULL;
}

/* ---- The Python objects ---- */

static struct py_value *scalars(struct py *py, struct ir_value *const *values, int count,
                                enum ir_elem elem) {
    struct py_value *tuple = py_tuple(py, NULL, count);
    for (int i = 0; i < count; i++)
        tuple->items[i] = tl_wrap_numbers(py, tl_cast(tl_compiler(py), values[i], elem));
    return tuple;
}

static struct py_value *block_pointer_getattr(struct py *py, struct py_value *self,
                                              const char *name) {
    const struct tl_box *box = tl_as_box(self);
    struct tl_type type = {ir_with_elem(box->ir.type, IR_PTR), base_type(box).to};
    type.to.is_block = true;
    if (strcmp(name, "dtype") == 0 || strcmp(name, "type") == 0)
        return tl_type_value(py, type);
    if (strcmp(name, "shape") == 0)
        return py_tuple(py, NULL, 0);
    if (strcmp(name, "advance") == 0 || strcmp(name, "store") == 0)
        return tl_method(py, self, name);
    return NULL;
}

static struct py_value *descriptor_getattr(struct py *py, struct py_value *self, const char *name) {
    const struct tl_box *box = tl_as_box(self);
    struct ir_type tile = box->ir.type;
    if (strcmp(name, "dtype") == 0)
        return tl_dtype_value(tile.elem);
    if (strcmp(name, "type") == 0) /* all that is asked of it is its block_type */
        return self;
    if (strcmp(name, "block_shape") == 0)
        return tl_shape_value(py, tile);
    if (strcmp(name, "block_type") == 0)
        return tl_type_value(py, (struct tl_type){.ir = tile});
    if (strcmp(name, "shape") == 0)
        return scalars(py, box->ir.sizes, tile.rank, IR_I32);
    if (strcmp(name, "strides") == 0)
        return scalars(py, box->ir.strides, tile.rank, IR_I64);
    if (strcmp(name, "gather") == 0)
        return tl_method(py, self, "_descriptor_gather");
    if (strcmp(name, "scatter") == 0)
        return tl_method(py, self, "_descriptor_scatter");
    if (strcmp(name, "_base") == 0)
        return tl_wrap(py, (struct tl_tensor){box->ir.base, base_type(box).to});
    if (strcmp(name, "_padding") == 0)
        return py_float(py, box->ir.flags & IR_PAD_NAN ? __builtin_nan("") : 0);
    return NULL;
}

static void box_repr(struct py *py, struct py_value *self, struct text *out) {
    struct tl_type tile = {.ir = tl_as_box(self)->ir.type};
    text_format(out, "%s<%s>", self->foreign.cls->name, tl_type_text(py, tile));
}

#define UPDATE(name, id)                                                           \
    {                                                                              \
        name, "self, offsets, value", descriptor_atomic, &(const enum ir_atomic) { \
            IR_ATOMIC_##id                                                         \
        }                                                                          \
    }

static const struct py_native descriptor_methods[] = {
    {"load", "self, offsets", descriptor_load, NULL},
    {"store", "self, offsets, value", descriptor_store, NULL},
    UPDATE("atomic_add", ADD),
    UPDATE("atomic_min", MIN),
    UPDATE("atomic_max", MAX),
    UPDATE("atomic_and", AND),
    UPDATE("atomic_or", OR),
    UPDATE("atomic_xor", XOR),
    {0},
};

static const struct py_foreign_class block_pointer_class = {
    .name = "block_pointer",
    .attributes = "dtype type advance store",
    .getattr = block_pointer_getattr,
    .repr = box_repr,
};

static const struct py_foreign_class descriptor_class = {
    .name = "tensor_descriptor",
    .methods = descriptor_methods,
    .attributes = "dtype block_shape block_type shape strides gather scatter",
    .getattr = descriptor_getattr,
    .repr = box_repr,
};

const struct py_native tl_box_functions[] = {
    {"make_block_ptr", "base, shape, strides, offsets, block_shape, order", make_block_ptr, NULL},
    {"advance", "base, offsets", advance, NULL},
    {"make_tensor_descriptor", "base, shape, strides, block_shape, padding_option?",
     make_tensor_descriptor, NULL},
    {"load_tensor_descriptor", "desc, offsets", descriptor_load, NULL},
    {"store_tensor_descriptor", "desc, offsets, value", descriptor_store, NULL},
    {0},
};

/* Making blocks, and rearranging their elements. */
#include "codegen/triton/compiler.h"

static struct py_value *arange(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    int start = tl_int_argument(c, args[0], "the start of tl.arange");
    int end = tl_int_argument(c, args[1], "the end of tl.arange");
    int64_t size = (int64_t)end - start;
    if (size <= 0 || !is_power_of_two((uint64_t)size))
        TL_FAIL(c, "the length of tl.arange must be a power of two, but from %d to %d it is %lld",
                start, end, (long long)size);
    tl_check_size(c, 1, floor_log2((uint64_t)size));
    struct ir_value *iota = ir_iota(&c->b, (int)size);
    return tl_wrap_numbers(py, start ? ir_binary_int(&c->b, IR_ADD, iota, start) : iota);
}

static struct py_value *full(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct tl_type element = tl_element_argument(py, args[2]);
    struct ir_type shape = tl_shape_argument(c, args[0], element.ir.elem);
    struct py_value *value = py_unwrap(py, args[1]);
    struct tl_tensor x = {.to = element.to};
    if (py_is_number(value))
        x.value = tl_number(c, value, element.ir.elem);
    else
        x = tl_convert(c, tl_scalar(c, value, "the value of tl.full"), element);
    return tl_wrap_like(py, x, ir_broadcast(&c->b, x.value, shape));
}

static struct py_value *broadcast(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct tl_tensor x = tl_tensor(c, args[0]), y = tl_tensor(c, args[1]);
    struct ir_value *xy[2] = {x.value, y.value};
    tl_broadcast_all(c, xy, 2);
    return py_pair(py, tl_wrap_like(py, x, xy[0]), tl_wrap_like(py, y, xy[1]));
}

static struct py_value *broadcast_to(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct tl_tensor x = tl_tensor(c, args[0]);
    struct ir_type shape = tl_shape_argument(c, args[2] ? args[2] : tl_spread(py, args[1]), IR_I1);
    return tl_wrap_like(py, x, tl_stretch(c, x.value, shape, "the block"));
}

static struct py_value *reshape(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct tl_tensor x = tl_tensor(c, args[0]);
    struct ir_type shape = tl_shape_argument(c, args[2] ? args[2] : tl_spread(py, args[1]), IR_I1);
    if (ir_element_count(shape) != ir_element_count(x.value->type))
        TL_FAIL(c, "cannot reshape %s, of %d elements, to %s, of %d", tl_tensor_text(c, x),
                ir_element_count(x.value->type), tl_shape_text(py, shape), ir_element_count(shape));
    return tl_wrap_like(py, x, ir_reshape(&c->b, x.value, shape));
}

static struct py_value *item(struct py *py, struct py_value **args) {
    return tl_wrap(py, tl_scalar(tl_compiler(py), args[0], "the operand of item()"));
}

static struct py_value *expand_dims(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct tl_tensor x = tl_tensor(c, args[0]);
    struct py_value *axes = tl_sequence(py, args[1]);
    struct ir_type shape = x.value->type;
    int rank = shape.rank + axes->count;
    tl_check_size(c, rank, 0);
    uint32_t added = 0;
    for (int i = 0; i < axes->count; i++) {
        int axis = tl_axis_argument(c, axes->items[i], rank);
        if (added >> axis & 1)
            TL_FAIL(c, "axis %d is named twice", axis);
        added |= 1u << axis;
    }
    for (int axis = 0; axis < rank; axis++)
        if (added >> axis & 1)
            shape = ir_with_axis(shape, axis, 1);
    return tl_wrap_like(py, x, ir_reshape(&c->b, x.value, shape));
}

static bool is_whole_slice(const struct py_value *index) {
    return index->kind == PY_SLICE && index->slice.start->kind == PY_NONE &&
           index->slice.stop->kind == PY_NONE && index->slice.step->kind == PY_NONE;
}

struct py_value *tl_subscript(struct tl_compiler *c, struct tl_tensor x, struct py_value *index) {
    struct py_value *indices = tl_sequence(c->py, index);
    struct ir_type shape = x.value->type;
    for (int axis = 0; axis < indices->count; axis++) {
        struct py_value *part = py_unwrap(c->py, indices->items[axis]);
        if (part->kind == PY_NONE) {
            /* As in Triton, a spare ':' is harmless unless a new axis has to follow it,
             * and even then on a scalar. */
            if (shape.rank && axis > shape.rank)
                TL_FAIL(c, "too many ':' for %s", tl_tensor_text(c, x));
            tl_check_size(c, shape.rank + 1, 0);
            shape = ir_with_axis(shape, shape.rank ? axis : 0, 1);
        } else if (!is_whole_slice(part)) {
            TL_FAIL(c, "a block takes only None and ':' as subscripts; to pick elements, use "
                       "tl.gather, tl.split or a masked tl.sum");
        }
    }
    return tl_wrap_like(c->py, x, ir_reshape(&c->b, x.value, shape));
}

static struct py_value *permute(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct tl_tensor x = tl_tensor(c, args[0]);
    struct py_value *axes = args[2] ? tl_sequence(py, args[2]) : tl_spread(py, args[1]);
    int rank = x.value->type.rank, order[IR_MAX_RANK];
    if (axes->count == 0 && rank < 2)
        TL_FAIL(c, "cannot transpose %s, which has fewer than two axes", tl_tensor_text(c, x));
    uint32_t seen = 0;
    for (int i = 0; i < rank; i++) {
        if (axes->count == rank)
            order[i] = tl_axis_argument(c, axes->items[i], rank);
        else
            order[i] = i < rank - 2 ? i : MAX(2 * rank - 3 - i, 0);
        seen |= 1u << order[i];
    }
    if (axes->count && (axes->count != rank || seen != low_bits(rank)))
        TL_FAIL(c, "%s is not a permutation of the axes of %s", py_repr(py, axes),
                tl_tensor_text(c, x));
    return tl_wrap_like(py, x, ir_permute(&c->b, x.value, order));
}

static struct py_value *join(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct tl_tensor x = tl_tensor(c, args[0]), y = tl_tensor(c, args[1]);
    if (!tl_same_type(tl_element_type(tl_type_of(x)), tl_element_type(tl_type_of(y))))
        TL_FAIL(c, "cannot join %s and %s, whose element types differ", tl_tensor_text(c, x),
                tl_tensor_text(c, y));
    struct ir_value *xy[2] = {x.value, y.value};
    tl_broadcast_all(c, xy, 2);
    struct ir_type half = xy[0]->type;
    tl_check_size(c, half.rank + 1, ir_index_bits(half) + 1);
    struct ir_type type = ir_with_axis(half, half.rank, 2);
    return tl_wrap_like(py, x, ir_emit_value(&c->b, IR_JOIN, type, 2, xy));
}

static struct py_value *split(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct tl_tensor x = tl_tensor(c, args[0]);
    struct ir_type type = x.value->type;
    if (type.rank == 0 || ir_size(type, type.rank - 1) != 2)
        TL_FAIL(c, "tl.split needs a last axis of size 2, not %s", tl_tensor_text(c, x));
    struct py_value *halves[2];
    for (int i = 0; i < 2; i++) {
        struct ir_value *half =
            ir_emit_value(&c->b, IR_PICK, ir_without_axis(type, type.rank - 1), 1, &x.value);
        half->op->attr.number = (uint64_t)i;
        halves[i] = tl_wrap_like(py, x, half);
    }
    return py_tuple(py, halves, 2);
}

static struct py_value *gather(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct tl_tensor source = tl_tensor(c, args[0]), index = tl_tensor(c, args[1]);
    struct ir_type from = source.value->type, shape = index.value->type;
    int axis = tl_axis_argument(c, args[2], from.rank);
    if (!ir_is_integer(shape.elem))
        TL_FAIL(c, "the indices of tl.gather must be integers, not %s", tl_tensor_text(c, index));
    if (shape.rank != from.rank ||
        !ir_same_shape(ir_without_axis(from, axis), ir_without_axis(shape, axis)))
        TL_FAIL(c,
                "the shapes of tl.gather's source, %s, and indices, %s, may differ only on axis %d",
                tl_shape_text(py, from), tl_shape_text(py, shape), axis);
    struct ir_value *result = ir_emit_value(&c->b, IR_GATHER, ir_with_elem(shape, from.elem),
                                            IR_LIST(source.value, tl_cast(c, index.value, IR_I32)));
    result->op->attr.axis = axis;
    return tl_wrap_like(py, source, result);
}

const struct py_native tl_shape_functions[] = {
    {"arange", "start, end", arange, NULL},
    {"full", "shape, value, dtype", full, NULL},
    {"broadcast", "input, other", broadcast, NULL},
    {"broadcast_to", "input, *sizes, shape?", broadcast_to, NULL},
    {"reshape", "input, *sizes, shape?, can_reorder?", reshape, NULL},
    {"view", "input, *sizes, shape?", reshape, NULL},
    {"item", "input", item, NULL},
    {"expand_dims", "input, axis", expand_dims, NULL},
    {"permute", "input, *axes, dims?", permute, NULL},
    {"trans", "input, *axes, dims?", permute, NULL},
    {"join", "a, b", join, NULL},
    {"split", "a", split, NULL},
    {"gather", "src, index, axis", gather, NULL},
    {0},
};

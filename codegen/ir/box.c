#include "codegen/ir/box.h"

#include <math.h>

static struct ir_op *emit_box(struct ir_builder *b, enum ir_opcode opcode, const struct ir_box *box,
                              struct ir_value *tile) {
    int rank = box->type.rank;
    struct ir_value *operands[2 + 3 * IR_MAX_BOX_RANK] = {box->base};
    for (int axis = 0; axis < rank; axis++) {
        operands[1 + axis] = box->sizes[axis];
        operands[1 + rank + axis] = box->strides[axis];
        operands[1 + 2 * rank + axis] = box->offsets[axis];
    }
    operands[1 + 3 * rank] = tile;
    struct ir_op *op = ir_emit(b, opcode, 1 + 3 * rank + (tile != NULL), operands);
    op->attr.flags = box->flags;
    op->attr.memory.checked_axes = (uint8_t)box->checked_axes;
    return op;
}

struct ir_value *ir_box_load(struct ir_builder *b, const struct ir_box *box) {
    return ir_add_result(b->function, emit_box(b, IR_BOX_LOAD, box, NULL), box->type);
}

struct ir_op *ir_box_store(struct ir_builder *b, const struct ir_box *box, struct ir_value *tile) {
    return emit_box(b, IR_BOX_STORE, box, tile);
}

struct ir_box ir_box_of(const struct ir_op *op) {
    struct ir_value *tile =
        op->opcode == IR_BOX_LOAD ? op->results[0] : op->operands[op->operand_count - 1];
    struct ir_box box = {.type = tile->type,
                         .base = op->operands[0],
                         .checked_axes = op->attr.memory.checked_axes,
                         .flags = op->attr.flags};
    int rank = box.type.rank;
    for (int axis = 0; axis < rank; axis++) {
        box.sizes[axis] = op->operands[1 + axis];
        box.strides[axis] = op->operands[1 + rank + axis];
        box.offsets[axis] = op->operands[1 + 2 * rank + axis];
    }
    return box;
}

/* A descriptor's alignment is the user's promise; a hint hands it to the analysis. */
static struct ir_value *promise_multiple(struct ir_builder *b, struct ir_value *x, int log2) {
    if (x->op && x->op->opcode == IR_CONST)
        return x;
    struct ir_value *value = ir_emit_value(b, IR_HINT, x->type, IR_LIST(x));
    value->op->attr.hint.kind = IR_MULTIPLE_OF;
    value->op->attr.hint.axis_bits[0] = (uint8_t)log2;
    return value;
}

static struct ir_box with_promises(struct ir_builder *b, struct ir_box box) {
    if (!(box.flags & IR_DESCRIPTOR))
        return box;
    int elements_log2 = 4 - __builtin_ctz((unsigned)ir_bytes(box.type.elem));
    int last = box.type.rank - 1;
    box.base = promise_multiple(b, box.base, 4);
    box.offsets[last] = promise_multiple(b, box.offsets[last], elements_log2);
    for (int axis = 0; axis < last; axis++)
        box.strides[axis] = promise_multiple(b, box.strides[axis], elements_log2);
    return box;
}

/* offset + i for one axis, in a shape whose other axes have size 1. */
static struct ir_value *axis_indices(struct ir_builder *b, const struct ir_box *box, int axis) {
    struct ir_type shape = {.rank = box->type.rank};
    shape.axis_bits[axis] = box->type.axis_bits[axis];
    struct ir_value *steps = ir_cast(b, ir_iota(b, ir_size(box->type, axis)), IR_I64);
    struct ir_value *offset = ir_broadcast(b, ir_cast(b, box->offsets[axis], IR_I64), shape);
    return ir_binary(b, IR_ADD, offset, ir_reshape(b, steps, shape));
}

static struct ir_value *within(struct ir_builder *b, struct ir_value *indices,
                               struct ir_value *size) {
    struct ir_value *above = ir_binary(b, IR_LE, ir_const(b, indices->type, 0), indices);
    struct ir_value *below = ir_binary(b, IR_LT, indices, ir_broadcast(b, size, indices->type));
    return ir_binary(b, IR_AND, above, below);
}

struct ir_value *ir_box_pointers(struct ir_builder *b, const struct ir_box *plain,
                                 struct ir_value **mask) {
    struct ir_box box = with_promises(b, *plain);
    struct ir_value *pointers = ir_broadcast(b, box.base, box.type);
    *mask = ir_const(b, ir_with_elem(box.type, IR_I1), 1);
    for (int axis = 0; axis < box.type.rank; axis++) {
        struct ir_value *indices = axis_indices(b, &box, axis);
        struct ir_value *stride = ir_broadcast(b, box.strides[axis], indices->type);
        struct ir_value *count = ir_broadcast(b, ir_binary(b, IR_MUL, indices, stride), box.type);
        pointers = ir_offset(b, pointers, count, ir_bytes(box.type.elem));
        if (box.checked_axes >> axis & 1)
            *mask = ir_binary(b, IR_AND, *mask,
                              ir_broadcast(b, within(b, indices, box.sizes[axis]), box.type));
    }
    return pointers;
}

void ir_expand_box(struct ir_function *function, struct ir_op *op) {
    struct ir_builder b = ir_before(function, op);
    struct ir_box box = ir_box_of(op);
    struct ir_value *mask = NULL;
    struct ir_value *pointers = ir_box_pointers(&b, &box, &mask);
    struct ir_op *access = NULL;
    if (op->opcode == IR_BOX_LOAD) {
        struct ir_value *padding = box.flags & IR_PAD_NAN
                                       ? ir_const_float(&b, box.type, (double)NAN)
                                       : ir_const(&b, box.type, 0);
        access = ir_emit(&b, IR_LOAD, IR_LIST(pointers, mask, padding));
        op->results[0]->replacement = ir_add_result(function, access, box.type);
    } else {
        access =
            ir_emit(&b, IR_STORE, IR_LIST(pointers, mask, op->operands[op->operand_count - 1]));
    }
    access->attr.flags = box.flags & IR_VOLATILE;
    access->attr.memory.caching = op->attr.memory.caching;
    access->attr.memory.eviction = op->attr.memory.eviction;
    ir_unlink(op);
}

static void expand_if_box(struct ir_op *op, void *function) {
    if (op->opcode == IR_BOX_LOAD || op->opcode == IR_BOX_STORE)
        ir_expand_box(function, op);
}

void ir_expand_boxes(struct ir_function *function) {
    ir_walk(function->body, expand_if_box, function);
    ir_apply_replacements(function->body);
}

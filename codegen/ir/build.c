#include "codegen/ir/build.h"

#include "base/bits.h"

struct ir_builder ir_before(struct ir_function *function, struct ir_op *op) {
    return (struct ir_builder){function, op->block, op, op->location};
}

struct ir_builder ir_after(struct ir_function *function, struct ir_op *op) {
    return (struct ir_builder){function, op->block, op->next, op->location};
}

struct ir_builder ir_inside(const struct ir_builder *b, struct ir_block *block) {
    return (struct ir_builder){b->function, block, NULL, b->location};
}

struct ir_op *ir_emit(struct ir_builder *b, enum ir_opcode opcode, int count,
                      struct ir_value *const *operands) {
    struct arena *arena = b->function->arena;
    struct ir_op *op = NEW(arena, struct ir_op);
    op->opcode = opcode;
    op->operand_count = count;
    op->operands = arena_copy(arena, operands, (size_t)count, sizeof(struct ir_value *));
    op->location = b->location;
    if (++b->function->ops_made > IR_MAX_OPS_MADE)
        ir_fail(op, KILN_ERROR_LIMIT,
                "past the limit on a kernel's unrolled length (%d operations)", IR_MAX_OPS_MADE);
    ir_link(op, b->block, b->before);
    return op;
}

struct ir_value *ir_emit_value(struct ir_builder *b, enum ir_opcode opcode, struct ir_type type,
                               int count, struct ir_value *const *operands) {
    return ir_add_result(b->function, ir_emit(b, opcode, count, operands), type);
}

struct ir_value *ir_const(struct ir_builder *b, struct ir_type type, uint64_t bits) {
    struct ir_value *value = ir_emit_value(b, IR_CONST, type, 0, NULL);
    value->op->attr.number = bits & low_bits(ir_width(type.elem));
    return value;
}

struct ir_value *ir_const_float(struct ir_builder *b, struct ir_type type, double value) {
    return ir_const(b, type, ir_float_bits(type.elem, value));
}

struct ir_value *ir_iota(struct ir_builder *b, int size) {
    return ir_emit_value(b, IR_IOTA, ir_tile(IR_I32, 1, &size), 0, NULL);
}

struct ir_value *ir_binary(struct ir_builder *b, enum ir_opcode opcode, struct ir_value *x,
                           struct ir_value *y) {
    bool compares = opcode == IR_EQ || opcode == IR_NE || opcode == IR_LT || opcode == IR_LE;
    struct ir_type type = compares ? ir_with_elem(x->type, IR_I1) : x->type;
    return ir_emit_value(b, opcode, type, IR_LIST(x, y));
}

struct ir_value *ir_binary_int(struct ir_builder *b, enum ir_opcode opcode, struct ir_value *x,
                               int64_t y) {
    return ir_binary(b, opcode, x, ir_const(b, x->type, (uint64_t)y));
}

struct ir_value *ir_select(struct ir_builder *b, struct ir_value *condition, struct ir_value *x,
                           struct ir_value *y) {
    return ir_emit_value(b, IR_SELECT, x->type, IR_LIST(condition, x, y));
}

struct ir_value *ir_offset(struct ir_builder *b, struct ir_value *pointer, struct ir_value *count,
                           int element_bytes) {
    struct ir_value *value = ir_emit_value(b, IR_OFFSET, pointer->type, IR_LIST(pointer, count));
    value->op->attr.number = (uint64_t)element_bytes;
    return value;
}

static struct ir_value *retype(struct ir_builder *b, enum ir_opcode opcode, struct ir_value *x,
                               struct ir_type type) {
    return ir_same_type(x->type, type) ? x : ir_emit_value(b, opcode, type, IR_LIST(x));
}

struct ir_value *ir_cast(struct ir_builder *b, struct ir_value *x, enum ir_elem elem) {
    return retype(b, IR_CAST, x, ir_with_elem(x->type, elem));
}

struct ir_value *ir_bitcast(struct ir_builder *b, struct ir_value *x, enum ir_elem elem) {
    return retype(b, IR_BITCAST, x, ir_with_elem(x->type, elem));
}

struct ir_value *ir_broadcast(struct ir_builder *b, struct ir_value *x, struct ir_type shape) {
    return retype(b, IR_BROADCAST, x, ir_with_elem(shape, x->type.elem));
}

struct ir_value *ir_reshape(struct ir_builder *b, struct ir_value *x, struct ir_type shape) {
    return retype(b, IR_RESHAPE, x, ir_with_elem(shape, x->type.elem));
}

struct ir_value *ir_permute(struct ir_builder *b, struct ir_value *x, const int *order) {
    struct ir_value *value = ir_emit_value(b, IR_PERMUTE, x->type, IR_LIST(x));
    for (int axis = 0; axis < x->type.rank; axis++) {
        value->op->attr.order[axis] = (uint8_t)order[axis];
        value->type.axis_bits[axis] = x->type.axis_bits[order[axis]];
    }
    return value;
}

static struct ir_op *add_empty_body(struct ir_builder *b, struct ir_op *loop) {
    ir_add_region(loop, ir_block_new(b->function));
    struct ir_builder inside = ir_inside(b, loop->regions[0]);
    ir_emit(&inside, IR_YIELD, 0, NULL);
    return loop;
}

struct ir_op *ir_for(struct ir_builder *b, struct ir_value *start, struct ir_value *stop,
                     struct ir_value *step) {
    struct ir_op *loop = add_empty_body(b, ir_emit(b, IR_FOR, IR_LIST(start, stop, step)));
    ir_add_argument(b->function, loop->regions[0], start->type);
    return loop;
}

struct ir_op *ir_while(struct ir_builder *b) {
    return add_empty_body(b, ir_emit(b, IR_WHILE, 0, NULL));
}

static void insert_operand(struct ir_function *function, struct ir_op *op, int place,
                           struct ir_value *value) {
    struct ir_value **operands =
        NEW_ARRAY(function->arena, struct ir_value *, op->operand_count + 1);
    for (int i = 0; i < op->operand_count; i++)
        operands[i + (i >= place)] = op->operands[i];
    operands[place] = value;
    op->operands = operands;
    op->operand_count++;
}

struct ir_value *ir_carry(struct ir_function *function, struct ir_op *loop,
                          struct ir_value *first) {
    struct ir_block *body = loop->regions[0];
    int place = loop->result_count;
    struct ir_value *argument = ir_add_argument(function, body, first->type);
    if (loop->opcode == IR_FOR) {
        struct ir_value *counter = body->arguments.items[place];
        body->arguments.items[++counter->index] = counter;
        body->arguments.items[--argument->index] = argument;
    }
    insert_operand(function, loop, place, first);
    insert_operand(function, body->last, place, argument);
    ir_add_result(function, loop, first->type);
    return argument;
}

void ir_map(struct ir_function *function, struct ir_mapping *mapping, const struct ir_value *from,
            struct ir_value *to) {
    while (from->id >= mapping->count)
        mapping->values = arena_grow(function->arena, mapping->values, &mapping->count,
                                     sizeof(struct ir_value *));
    mapping->values[from->id] = to;
}

struct ir_value *ir_mapped(const struct ir_mapping *mapping, struct ir_value *value) {
    bool present = value->id < mapping->count && mapping->values[value->id];
    return present ? mapping->values[value->id] : value;
}

static struct ir_block *clone_block(const struct ir_builder *b, const struct ir_block *block,
                                    struct ir_mapping *mapping) {
    struct ir_builder inside = ir_inside(b, ir_block_new(b->function));
    for (int i = 0; i < block->arguments.count; i++) {
        struct ir_value *argument = block->arguments.items[i];
        ir_map(b->function, mapping, argument,
               ir_add_argument(b->function, inside.block, argument->type));
    }
    EACH_OP (op, block)
        ir_clone(&inside, op, mapping);
    return inside.block;
}

struct ir_op *ir_clone(struct ir_builder *b, const struct ir_op *op, struct ir_mapping *mapping) {
    struct ir_op *copy = ir_emit(b, op->opcode, op->operand_count, op->operands);
    copy->attr = op->attr;
    copy->location = op->location;
    for (int i = 0; i < op->operand_count; i++)
        copy->operands[i] = ir_mapped(mapping, op->operands[i]);
    for (int i = 0; i < op->region_count; i++)
        ir_add_region(copy, clone_block(b, op->regions[i], mapping));
    for (int i = 0; i < op->result_count; i++)
        ir_map(b->function, mapping, op->results[i],
               ir_add_result(b->function, copy, op->results[i]->type));
    return copy;
}

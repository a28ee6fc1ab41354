/* `pointers += step` in a loop carries a whole tile only to move it as one. Carrying the distance
 * moved instead frees its registers, and makes the tile something that any layout can compute. */
#include "codegen/ir/passes.h"

#include "codegen/ir/fold.h"

static bool is_splat(const struct ir_value *value) {
    const struct ir_op *op = ir_defined_by(value, IR_BROADCAST);
    return ir_defined_by(value, IR_CONST) || (op && !op->operands[0]->type.rank);
}

/* Which operand of an addition is the scalar that it adds, or -1. */
static int scalar_addend(const struct ir_op *op) {
    if (!op || ir_is_float(op->results[0]->type.elem))
        return -1;
    if (op->opcode != IR_ADD && op->opcode != IR_SUB && op->opcode != IR_OFFSET)
        return -1;
    if (is_splat(op->operands[1]))
        return 1;
    return op->opcode == IR_ADD && is_splat(op->operands[0]) ? 0 : -1;
}

static bool only_moves(const struct ir_value *next, const struct ir_value *carried) {
    while (next != carried) {
        if (!next->op || !next->op->result_count || scalar_addend(next->op) < 0)
            return false;
        next = next->op->operands[1 - scalar_addend(next->op)];
    }
    return true;
}

static struct ir_value *add_moves(struct ir_builder *b, struct ir_value *distance,
                                  const struct ir_value *next, const struct ir_value *carried) {
    while (next != carried) {
        const struct ir_op *op = next->op;
        int addend = scalar_addend(op);
        struct ir_value *step = ir_splat_source(b, op->operands[addend]);
        if (op->opcode == IR_OFFSET)
            step = ir_binary_int(b, IR_MUL, ir_cast(b, step, IR_I64), (int64_t)op->attr.number);
        distance = ir_binary(b, op->opcode == IR_SUB ? IR_SUB : IR_ADD, distance, step);
        next = op->operands[1 - addend];
    }
    return distance;
}

static struct ir_value *moved(struct ir_builder b, struct ir_value *tile,
                              struct ir_value *distance) {
    distance = ir_broadcast(&b, distance, tile->type);
    return tile->type.elem == IR_PTR ? ir_offset(&b, tile, distance, 1)
                                     : ir_binary(&b, IR_ADD, tile, distance);
}

static void carry_distance(struct ir_function *function, struct ir_op *loop, int i) {
    struct ir_block *body = loop->regions[0];
    struct ir_value *carried = body->arguments.items[i];
    struct ir_value *first = loop->operands[i];
    enum ir_elem elem = first->type.elem == IR_PTR ? IR_I64 : first->type.elem;
    struct ir_builder b = ir_before(function, loop);
    struct ir_value *distance = ir_carry(function, loop, ir_const(&b, ir_scalar(elem), 0));
    b = ir_before(function, body->last);
    struct ir_value *next = add_moves(&b, distance, body->last->operands[i], carried);
    body->last->operands[distance->index] = next;
    carried->replacement = moved(ir_before(function, body->first), first, distance);
    loop->results[i]->replacement =
        moved(ir_after(function, loop), first, loop->results[distance->index]);
}

static void visit(struct ir_op *op, void *function) {
    for (int i = 0; ir_is_loop(op) && i < op->result_count; i++) {
        struct ir_block *body = op->regions[0];
        struct ir_value *carried = body->arguments.items[i];
        if (carried->type.rank && !ir_is_float(carried->type.elem) &&
            only_moves(body->last->operands[i], carried))
            carry_distance(function, op, i);
    }
}

void ir_carry_scalars(struct ir_function *function) {
    ir_walk(function->body, visit, function);
    ir_apply_replacements(function->body);
}

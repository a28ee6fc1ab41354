/* Rewrites that rest on ranges, and the order of the shared passes. */
#include "codegen/ir/passes.h"

#include "base/bits.h"
#include "codegen/ir/build.h"
#include "codegen/ir/facts.h"

/* A count of programs along z that leaves room for a full y axis and a block of 1024. */
enum {
    FOLDED_AXIS_LIMIT = 32
};

static void limit_by_product(struct ir_op *op, void *data) {
    uint32_t *limit = data;
    if (op->opcode != IR_MUL || !ir_defined_by(op->operands[0], IR_PROGRAM_ID))
        return;
    int axis = op->operands[0]->op->attr.axis;
    uint64_t factor = 0;
    if (ir_constant_bits(op->operands[1], &factor) && factor > 1 && factor <= INT32_MAX)
        limit[axis] = MIN(limit[axis], (uint32_t)((UINT64_C(1) << 31) / factor));
    /* A y axis too long for the device is commonly folded into z. */
    const struct ir_op *count = ir_defined_by(op->operands[1], IR_PROGRAM_COUNT);
    if (count && count->attr.axis == 1 && axis == 2)
        limit[axis] = MIN(limit[axis], FOLDED_AXIS_LIMIT);
}

void ir_natural_grid_limit(struct ir_function *function, const uint32_t device_limit[3],
                           uint32_t limit[3]) {
    for (int axis = 0; axis < 3; axis++)
        limit[axis] = device_limit[axis];
    ir_simplify(function);
    ir_walk(function->body, limit_by_product, limit);
}

struct ranger {
    struct ir_function *function;
    struct facts_table facts;
};

static struct ir_value *cheaper_division(struct ir_builder *b, const struct ir_op *op,
                                         const struct facts *x, const struct facts *y) {
    enum ir_elem elem = op->results[0]->type.elem;
    if (x->least < 0 || y->least < 0)
        return NULL;
    if (op->opcode == IR_REM && x->most < y->least)
        return op->operands[0];
    bool fits_32 = ir_width(elem) == 64 && x->most <= UINT32_MAX && y->most <= UINT32_MAX;
    enum ir_elem natural = fits_32 ? IR_U32 : ir_integer(ir_width(elem), false);
    if (natural == elem)
        return NULL;
    struct ir_value *dividend = ir_cast(b, op->operands[0], natural);
    struct ir_value *divisor = ir_cast(b, op->operands[1], natural);
    return ir_cast(b, ir_binary(b, op->opcode, dividend, divisor), elem);
}

static bool fits_i32(const struct facts *facts) {
    return facts->least >= INT32_MIN && facts->most <= INT32_MAX;
}

static struct ir_value *narrower_comparison(struct ir_builder *b, const struct ir_op *op,
                                            const struct facts *x, const struct facts *y) {
    if (ir_width(op->operands[0]->type.elem) < 64 || !fits_i32(x) || !fits_i32(y))
        return NULL;
    struct ir_value *left = ir_cast(b, op->operands[0], IR_I32);
    return ir_binary(b, op->opcode, left, ir_cast(b, op->operands[1], IR_I32));
}

static struct ir_value *better(const struct ranger *r, struct ir_op *op) {
    struct ir_builder b = ir_before(r->function, op);
    const struct facts *result = facts_of(&r->facts, op->results[0]);
    if (result->least == result->most)
        return ir_const(&b, op->results[0]->type, (uint64_t)result->least);
    if (op->operand_count != 2 || !ir_is_integer(op->operands[0]->type.elem))
        return NULL;
    const struct facts *x = facts_of(&r->facts, op->operands[0]);
    const struct facts *y = facts_of(&r->facts, op->operands[1]);
    switch (op->opcode) {
    case IR_DIV:
    case IR_REM:
        return cheaper_division(&b, op, x, y);
    case IR_EQ:
    case IR_NE:
    case IR_LT:
    case IR_LE:
        return narrower_comparison(&b, op, x, y);
    case IR_MIN:
    case IR_MAX:
        if (x->most > y->least && y->most > x->least)
            return NULL;
        return op->operands[(x->most <= y->least) == (op->opcode == IR_MAX)];
    default:
        return NULL;
    }
}

static void improve(struct ir_op *op, void *data) {
    if (ir_has_trait(op, IR_ELEMENTWISE) && op->opcode != IR_CONST &&
        ir_is_integer(op->results[0]->type.elem))
        op->results[0]->replacement = better(data, op);
}

static void use_ranges(struct ir_function *function, const uint32_t grid_limit[3]) {
    struct ranger r = {function, facts_analyse(function, grid_limit)};
    ir_walk(function->body, improve, &r);
    ir_apply_replacements(function->body);
}

void ir_optimise(struct ir_function *function, const uint32_t grid_limit[3]) {
    ir_simplify(function);
    ir_carry_scalars(function);
    use_ranges(function, grid_limit);
    ir_simplify(function);
}

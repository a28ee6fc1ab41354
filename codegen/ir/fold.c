#include "codegen/ir/fold.h"

#include "base/bits.h"

struct ir_value *ir_splat_source(struct ir_builder *b, struct ir_value *value) {
    uint64_t bits = 0;
    if (!value->type.rank)
        return value;
    if (ir_constant_bits(value, &bits))
        return ir_const(b, ir_scalar(value->type.elem), bits);
    const struct ir_op *op = ir_defined_by(value, IR_BROADCAST);
    return op && !op->operands[0]->type.rank ? op->operands[0] : NULL;
}

uint64_t ir_extend(enum ir_elem elem, uint64_t bits) {
    return ir_is_signed(elem) ? (uint64_t)sign_extend(bits, ir_width(elem)) : bits;
}

uint64_t ir_compute(enum ir_opcode opcode, enum ir_elem elem, uint64_t x, uint64_t y) {
    bool less = ir_is_signed(elem) ? (int64_t)x < (int64_t)y : x < y;
    switch (opcode) {
    case IR_ADD:
        return x + y;
    case IR_SUB:
        return x - y;
    case IR_MUL:
        return x * y;
    case IR_AND:
        return x & y;
    case IR_OR:
        return x | y;
    case IR_XOR:
        return x ^ y;
    case IR_MIN:
        return less ? x : y;
    case IR_MAX:
        return less ? y : x;
    case IR_EQ:
        return x == y;
    case IR_NE:
        return x != y;
    case IR_LT:
        return less;
    default:
        return less || x == y;
    }
}

/* Divisions and shifts of constants are left to the ranges. */
static struct ir_value *fold_constants(struct ir_builder *b, const struct ir_op *op, uint64_t x,
                                       uint64_t y) {
    enum ir_elem elem = op->operands[1]->type.elem;
    bool is_simple = ir_has_trait(op, IR_COMMUTES)
                         ? op->opcode != IR_MULHI
                         : op->opcode == IR_SUB || op->opcode == IR_LT || op->opcode == IR_LE;
    if (!is_simple)
        return NULL;
    x = ir_extend(elem, x);
    y = ir_extend(elem, y);
    return ir_const(b, op->results[0]->type, ir_compute(op->opcode, elem, x, y));
}

/* An integer op whose right operand is the constant `y`. */
static struct ir_value *fold_identity(const struct ir_op *op, uint64_t y) {
    struct ir_value *left = op->operands[0];
    struct ir_value *right = op->operands[1];
    bool is_all_ones = y == low_bits(ir_width(right->type.elem));
    switch (op->opcode) {
    case IR_ADD:
    case IR_SUB:
    case IR_XOR:
    case IR_SHL:
    case IR_SHR:
    case IR_OFFSET:
        return y == 0 ? left : NULL;
    case IR_MUL:
        return y == 1 ? left : y == 0 ? right : NULL;
    case IR_DIV:
        return y == 1 ? left : NULL;
    case IR_AND:
        return is_all_ones ? left : y == 0 ? right : NULL;
    case IR_OR:
        return y == 0 ? left : is_all_ones ? right : NULL;
    default:
        return NULL;
    }
}

static struct ir_value *fold_binary(struct ir_builder *b, struct ir_op *op) {
    uint64_t x = 0;
    uint64_t y = 0;
    if (ir_has_trait(op, IR_COMMUTES) && ir_defined_by(op->operands[0], IR_CONST)) {
        struct ir_value *constant = op->operands[0];
        op->operands[0] = op->operands[1];
        op->operands[1] = constant;
    }
    enum ir_elem elem = op->operands[1]->type.elem;
    if (!ir_is_integer(elem))
        return NULL;
    if (op->operands[0] == op->operands[1] && (op->opcode == IR_AND || op->opcode == IR_OR))
        return op->operands[0];
    if (!ir_constant_bits(op->operands[1], &y))
        return NULL;
    struct ir_value *constant =
        ir_constant_bits(op->operands[0], &x) ? fold_constants(b, op, x, y) : NULL;
    return constant ? constant : fold_identity(op, y);
}

static struct ir_value *fold_constant_cast(struct ir_builder *b, const struct ir_op *op,
                                           uint64_t bits) {
    enum ir_elem from = op->operands[0]->type.elem;
    struct ir_type to = op->results[0]->type;
    if (op->opcode == IR_BITCAST || bits == 0)
        return ir_const(b, to, bits);
    if (ir_is_integer(from) && ir_is_integer(to.elem))
        return ir_const(b, to, ir_extend(from, bits));
    if (!ir_is_float(from) || !ir_is_float(to.elem) || from == IR_F8E4B15 || to.elem == IR_F8E4B15)
        return NULL;
    /* Only what needs no rounding, so that no rule of rounding is written twice. */
    double value = ir_float_value(from, bits);
    uint64_t converted = ir_float_bits(to.elem, value);
    return ir_float_value(to.elem, converted) == value ? ir_const(b, to, converted) : NULL;
}

static bool keeps_every_value(enum ir_elem from, enum ir_elem to) {
    if (ir_is_float(from) || ir_is_float(to))
        return (from == IR_F16 || from == IR_BF16) && to == IR_F32;
    return ir_width(to) > ir_width(from) && (ir_is_signed(to) || !ir_is_signed(from));
}

static struct ir_value *fold_cast(struct ir_builder *b, const struct ir_op *op) {
    struct ir_value *x = op->operands[0];
    enum ir_elem to = op->results[0]->type.elem;
    uint64_t bits = 0;
    if (x->type.elem == to)
        return x;
    if (ir_constant_bits(x, &bits))
        return fold_constant_cast(b, op, bits);
    if (!ir_defined_by(x, op->opcode))
        return NULL;
    struct ir_value *origin = x->op->operands[0];
    if (op->opcode == IR_BITCAST)
        return ir_bitcast(b, origin, to);
    bool is_direct = origin->type.elem == to || (ir_is_integer(to) && ir_is_integer(x->type.elem));
    return is_direct && keeps_every_value(origin->type.elem, x->type.elem) ? ir_cast(b, origin, to)
                                                                           : NULL;
}

static struct ir_value *fold_select(const struct ir_op *op) {
    uint64_t condition = 0;
    if (ir_constant_bits(op->operands[0], &condition))
        return op->operands[condition ? 1 : 2];
    return op->operands[1] == op->operands[2] ? op->operands[1] : NULL;
}

/* The smallest shape from which all of the operands are broadcast. */
static struct ir_type shape_before_broadcast(const struct ir_op *op) {
    struct ir_type shape = {0};
    for (int i = 0; i < op->operand_count; i++) {
        const struct ir_value *operand = op->operands[i];
        if (ir_defined_by(operand, IR_CONST))
            continue;
        struct ir_type from =
            ir_defined_by(operand, IR_BROADCAST) ? operand->op->operands[0]->type : operand->type;
        shape.rank = MAX(shape.rank, from.rank);
        for (int axis = 0; axis < from.rank; axis++)
            shape.axis_bits[axis] = MAX(shape.axis_bits[axis], from.axis_bits[axis]);
    }
    return shape;
}

static struct ir_value *compute_before_broadcast(struct ir_builder *b, const struct ir_op *op) {
    struct ir_type type = op->results[0]->type;
    struct ir_type shape = shape_before_broadcast(op);
    if (!op->operand_count || op->opcode == IR_HINT || ir_same_shape(shape, type))
        return NULL;
    struct ir_value **operands =
        NEW_ARRAY(b->function->arena, struct ir_value *, op->operand_count);
    for (int i = 0; i < op->operand_count; i++) {
        const struct ir_op *source = op->operands[i]->op;
        operands[i] =
            source->opcode == IR_CONST
                ? ir_const(b, ir_with_elem(shape, op->operands[i]->type.elem), source->attr.number)
                : ir_broadcast(b, source->operands[0], shape);
    }
    struct ir_value *small =
        ir_emit_value(b, op->opcode, ir_with_elem(shape, type.elem), op->operand_count, operands);
    small->op->attr = op->attr;
    return ir_broadcast(b, small, type);
}

static struct ir_value *fold_elementwise(struct ir_builder *b, struct ir_op *op) {
    struct ir_value *folded = NULL;
    if (op->opcode == IR_CAST || op->opcode == IR_BITCAST)
        folded = fold_cast(b, op);
    else if (op->opcode == IR_SELECT)
        folded = fold_select(op);
    else if (op->opcode == IR_HINT && ir_defined_by(op->operands[0], IR_CONST))
        folded = op->operands[0];
    else if (op->operand_count == 2 && op->opcode != IR_MATH)
        folded = fold_binary(b, op);
    return folded ? folded : compute_before_broadcast(b, op);
}

static bool is_identity(const struct ir_op *op) {
    if (!ir_same_type(op->operands[0]->type, op->results[0]->type))
        return false;
    int8_t source[IR_MAX_INDEX_BITS];
    ir_source_bits(op, source);
    EACH_BIT (bit, ir_index_mask(op->results[0]->type)) {
        if (source[bit] != bit)
            return false;
    }
    return true;
}

static struct ir_value *fold_permutations(struct ir_builder *b, const struct ir_op *outer,
                                          const struct ir_op *inner) {
    int order[IR_MAX_RANK] = {0};
    for (int axis = 0; axis < outer->results[0]->type.rank; axis++)
        order[axis] = inner->attr.order[outer->attr.order[axis]];
    return ir_permute(b, inner->operands[0], order);
}

static struct ir_value *fold_rearrangement(struct ir_builder *b, const struct ir_op *op) {
    struct ir_value *x = op->operands[0];
    struct ir_type type = op->results[0]->type;
    uint64_t bits = 0;
    if (op->opcode == IR_JOIN)
        return NULL;
    if (is_identity(op))
        return x;
    if (ir_constant_bits(x, &bits))
        return ir_const(b, type, bits);
    if (!x->type.rank)
        return op->opcode == IR_BROADCAST ? NULL : ir_broadcast(b, x, type);
    struct ir_value *scalar = ir_splat_source(b, x);
    if (scalar)
        return ir_broadcast(b, scalar, type);
    if (op->opcode == IR_PICK)
        return ir_defined_by(x, IR_JOIN) ? x->op->operands[op->attr.number] : NULL;
    if (!ir_defined_by(x, op->opcode))
        return NULL;
    if (op->opcode == IR_PERMUTE)
        return fold_permutations(b, op, x->op);
    return ir_emit_value(b, op->opcode, type, 1, x->op->operands);
}

struct ir_value *ir_fold(struct ir_builder *b, struct ir_op *op) {
    if (ir_has_trait(op, IR_ELEMENTWISE))
        return fold_elementwise(b, op);
    if (ir_has_trait(op, IR_REARRANGES))
        return fold_rearrangement(b, op);
    if (op->opcode == IR_IOTA && ir_element_count(op->results[0]->type) == 1)
        return ir_const(b, op->results[0]->type, 0);
    if (op->opcode == IR_LOAD && ir_is_constant(op->operands[1], 0))
        return op->operands[2];
    return NULL;
}

/* The verifier: every rule that ir.h states and that a pass or a back end counts on. */
#include "codegen/ir/ir.h"

#include "codegen/ir/box.h"
#include "codegen/ir/math.h"

struct verifier {
    const struct ir_function *function;
    const struct ir_op *op;
    bool *visible; /* by value id */
};

static void require(const struct verifier *v, bool holds, const char *rule) {
    if (holds)
        return;
    struct text listing = {.arena = v->function->arena};
    ir_print_op(&listing, v->op);
    for (int i = 0; i < v->op->operand_count; i++) {
        text_add(&listing, i ? ", " : "; its operands are ");
        ir_print_type(&listing, v->op->operands[i]->type);
    }
    ir_fail(v->op, KILN_ERROR_INTERNAL, "internal error: the rule `%s` is broken by %s", rule,
            text_string(&listing));
}

#define REQUIRE(condition) require(v, condition, #condition)

static struct ir_type operand(const struct verifier *v, int i) {
    REQUIRE(i < v->op->operand_count);
    return v->op->operands[i]->type;
}

static struct ir_type result(const struct verifier *v, int i) {
    REQUIRE(i < v->op->result_count);
    return v->op->results[i]->type;
}

static void verify_one_shape(const struct verifier *v, struct ir_type shape) {
    for (int i = 0; i < v->op->operand_count; i++)
        REQUIRE(ir_same_shape(operand(v, i), shape));
    for (int i = 0; i < v->op->result_count; i++)
        REQUIRE(ir_same_shape(result(v, i), shape));
}

static void verify_elementwise(const struct verifier *v) {
    const struct ir_op *op = v->op;
    enum ir_elem to = result(v, 0).elem;
    enum ir_elem from = op->operand_count ? operand(v, 0).elem : to;
    verify_one_shape(v, result(v, 0));
    switch (op->opcode) {
    case IR_CAST:
        REQUIRE(from != IR_PTR && to != IR_PTR && to != IR_I1);
        REQUIRE(!(ir_is_fp8(from) || ir_is_fp8(to)) || (ir_is_float(from) && ir_is_float(to)));
        return;
    case IR_BITCAST:
        REQUIRE(ir_width(from) == ir_width(to));
        return;
    case IR_OFFSET:
        REQUIRE(from == IR_PTR && to == IR_PTR && ir_is_integer(operand(v, 1).elem));
        return;
    case IR_SELECT:
        REQUIRE(from == IR_I1 && operand(v, 1).elem == to && operand(v, 2).elem == to);
        return;
    case IR_MATH:
        REQUIRE(op->attr.math != NULL);
        return;
    case IR_EQ:
    case IR_NE:
    case IR_LT:
    case IR_LE:
        REQUIRE(to == IR_I1 && operand(v, 1).elem == from && !ir_is_fp8(from));
        return;
    case IR_CONST:
    case IR_HINT:
        REQUIRE(from == to);
        return;
    default:
        REQUIRE(to != IR_PTR && !ir_is_fp8(to));
        for (int i = 0; i < op->operand_count; i++)
            REQUIRE(operand(v, i).elem == to);
    }
}

static void verify_rearrangement(const struct verifier *v) {
    struct ir_type from = operand(v, 0);
    struct ir_type to = result(v, 0);
    REQUIRE(from.elem == to.elem);
    switch (v->op->opcode) {
    case IR_BROADCAST:
        REQUIRE(from.rank == 0 || from.rank == to.rank);
        for (int axis = 0; axis < from.rank; axis++)
            REQUIRE(from.axis_bits[axis] == 0 || from.axis_bits[axis] == to.axis_bits[axis]);
        break;
    case IR_PERMUTE:
        REQUIRE(from.rank == to.rank);
        for (int axis = 0; axis < to.rank; axis++)
            REQUIRE(to.axis_bits[axis] == from.axis_bits[v->op->attr.order[axis]]);
        break;
    case IR_JOIN:
        REQUIRE(ir_same_type(from, operand(v, 1)));
        REQUIRE(ir_same_type(to, ir_with_axis(from, from.rank, 2)));
        break;
    case IR_PICK:
        REQUIRE(ir_same_type(from, ir_with_axis(to, to.rank, 2)) && v->op->attr.number < 2);
        break;
    default:
        REQUIRE(ir_index_bits(from) == ir_index_bits(to));
    }
}

static void verify_combiner(const struct verifier *v) {
    const struct ir_op *op = v->op;
    int n = op->operand_count;
    struct ir_type shape = operand(v, 0);
    REQUIRE(op->region_count == 1 && op->result_count == n);
    REQUIRE(op->attr.axis >= 0 && op->attr.axis < shape.rank);
    const struct ir_block *block = op->regions[0];
    REQUIRE(block->arguments.count == 2 * n && block->last->operand_count == n);
    for (int i = 0; i < n; i++) {
        struct ir_type tile = operand(v, i);
        struct ir_type scalar = ir_scalar(tile.elem);
        REQUIRE(ir_same_shape(tile, shape));
        REQUIRE(ir_same_type(result(v, i),
                             op->opcode == IR_SCAN ? tile : ir_without_axis(tile, op->attr.axis)));
        REQUIRE(ir_same_type(block->arguments.items[i]->type, scalar));
        REQUIRE(ir_same_type(block->arguments.items[n + i]->type, scalar));
        REQUIRE(ir_same_type(block->last->operands[i]->type, scalar));
    }
}

static void verify_dot(const struct verifier *v) {
    struct ir_type a = operand(v, 0);
    struct ir_type b = operand(v, 1);
    struct ir_type c = operand(v, 2);
    int m = c.rank - 2;
    int n = c.rank - 1;
    REQUIRE(c.rank >= 2 && a.rank == c.rank && b.rank == c.rank && ir_same_type(c, result(v, 0)));
    REQUIRE(a.elem == b.elem || (ir_is_fp8(a.elem) && ir_is_fp8(b.elem)));
    REQUIRE(a.axis_bits[n] == b.axis_bits[m]);
    REQUIRE(ir_same_shape(ir_without_axis(a, n), ir_without_axis(c, n)));
    REQUIRE(ir_same_shape(ir_without_axis(b, m), ir_without_axis(c, m)));
}

static void verify_access(const struct verifier *v) {
    struct ir_type values = operand(v, 2);
    verify_one_shape(v, values);
    REQUIRE(operand(v, 0).elem == IR_PTR && operand(v, 1).elem == IR_I1 && values.elem != IR_I1);
    REQUIRE(v->op->opcode == IR_STORE || result(v, 0).elem == values.elem);
    if (v->op->opcode == IR_ATOMIC)
        REQUIRE(v->op->operand_count == 3 + (v->op->attr.memory.atomic == IR_ATOMIC_COMPARE));
}

static void verify_box(const struct verifier *v) {
    struct ir_box box = ir_box_of(v->op);
    REQUIRE(ir_same_type(box.base->type, ir_scalar(IR_PTR)) && box.type.elem != IR_I1);
    for (int axis = 0; axis < box.type.rank; axis++) {
        REQUIRE(ir_same_type(box.sizes[axis]->type, ir_scalar(IR_I64)));
        REQUIRE(ir_same_type(box.strides[axis]->type, ir_scalar(IR_I64)));
        REQUIRE(ir_same_type(box.offsets[axis]->type, ir_scalar(IR_I32)));
    }
}

static void verify_control(const struct verifier *v) {
    const struct ir_op *op = v->op;
    REQUIRE(op->region_count == (op->opcode == IR_IF ? 2 : 1));
    for (int r = 0; r < op->region_count; r++) {
        const struct ir_op *yield = op->regions[r]->last;
        REQUIRE(yield->operand_count == op->result_count);
        for (int i = 0; i < op->result_count; i++)
            REQUIRE(ir_same_type(yield->operands[i]->type, result(v, i)));
    }
    if (op->opcode == IR_IF)
        return;
    const struct ir_block *body = op->regions[0];
    bool counts = op->opcode == IR_FOR;
    REQUIRE(op->operand_count == op->result_count + 3 * counts);
    REQUIRE(body->arguments.count == op->result_count + counts);
    for (int i = 0; i < op->operand_count; i++) {
        int argument = i < op->result_count ? i : op->result_count;
        REQUIRE(ir_same_type(operand(v, i), body->arguments.items[argument]->type));
        REQUIRE(i < op->result_count ? ir_same_type(operand(v, i), result(v, i))
                                     : operand(v, i).rank == 0);
    }
}

static void verify_types(const struct verifier *v) {
    const struct ir_op *op = v->op;
    if (ir_has_trait(op, IR_ELEMENTWISE))
        verify_elementwise(v);
    if (ir_has_trait(op, IR_REARRANGES))
        verify_rearrangement(v);
    if (ir_has_trait(op, IR_CONTROL))
        verify_control(v);
    switch (op->opcode) {
    case IR_ASM:
    case IR_MAP:
        verify_one_shape(v, result(v, 0));
        break;
    case IR_GATHER:
        REQUIRE(ir_same_type(result(v, 0), ir_with_elem(operand(v, 1), operand(v, 0).elem)));
        REQUIRE(ir_same_shape(ir_without_axis(operand(v, 0), op->attr.axis),
                              ir_without_axis(operand(v, 1), op->attr.axis)));
        break;
    case IR_REDUCE:
    case IR_SCAN:
        verify_combiner(v);
        break;
    case IR_DOT:
        verify_dot(v);
        break;
    case IR_LOAD:
    case IR_STORE:
    case IR_ATOMIC:
        verify_access(v);
        break;
    case IR_BOX_LOAD:
    case IR_BOX_STORE:
        verify_box(v);
        break;
    case IR_ASSERT:
        REQUIRE(operand(v, 0).elem == IR_I1);
        REQUIRE(op->attr.number < (uint64_t)v->function->sites.count);
        break;
    case IR_IF:
    case IR_TEST:
    case IR_ASSUME:
        REQUIRE(ir_same_type(operand(v, 0), ir_scalar(IR_I1)));
        break;
    default:
        break;
    }
}

static void set_visible(struct verifier *v, struct ir_value *const *values, int count, bool to) {
    for (int i = 0; i < count; i++)
        v->visible[values[i]->id] = to;
}

static void verify_block(struct verifier *v, const struct ir_block *block) {
    INVARIANT(block->last && block->last->opcode == IR_YIELD);
    set_visible(v, block->arguments.items, block->arguments.count, true);
    EACH_OP (op, block) {
        int wanted = ir_ops[op->opcode].operand_count;
        for (int i = 0; i < op->region_count; i++)
            verify_block(v, op->regions[i]);
        v->op = op;
        REQUIRE(op->block == block && (op->opcode == IR_YIELD) == (op == block->last));
        REQUIRE(wanted == IR_ANY || wanted == op->operand_count);
        for (int i = 0; i < op->operand_count; i++)
            REQUIRE(v->visible[op->operands[i]->id]);
        for (int i = 0; i < op->result_count; i++)
            REQUIRE(ir_index_bits(result(v, i)) <= IR_MAX_INDEX_BITS);
        verify_types(v);
        set_visible(v, op->results, op->result_count, true);
    }
    EACH_OP (op, block)
        set_visible(v, op->results, op->result_count, false);
    set_visible(v, block->arguments.items, block->arguments.count, false);
}

void ir_verify(const struct ir_function *function) {
    struct verifier v = {.function = function};
    v.visible = NEW_ARRAY(function->arena, bool, function->value_count);
    verify_block(&v, function->body);
}

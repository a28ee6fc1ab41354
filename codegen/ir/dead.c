/* Dead code: mark from the ops that have effects, then sweep. A loop's carried value lives only if
 * something other than its own update needs it. */
#include "codegen/ir/passes.h"

struct marker {
    struct ir_function *function;
    bool *live; /* by value id */
    VECTOR(struct ir_value *) pending;
};

static void need(struct marker *m, struct ir_value *value) {
    if (m->live[value->id])
        return;
    m->live[value->id] = true;
    PUSH(m->function->arena, m->pending, value);
}

static void need_all(struct marker *m, struct ir_value *const *values, int count) {
    for (int i = 0; i < count; i++)
        need(m, values[i]);
}

/* What `op` needs in order to run at all. */
static void need_op(struct marker *m, const struct ir_op *op) {
    int first = ir_is_loop(op) ? op->result_count : 0;
    need_all(m, op->operands + first, op->operand_count - first);
    if (op->opcode == IR_WHILE) {
        EACH_OP (inner, op->regions[0]) {
            if (inner->opcode == IR_TEST)
                need(m, inner->operands[0]);
        }
    } else if (op->region_count && !ir_has_trait(op, IR_CONTROL)) {
        const struct ir_op *yield = op->regions[0]->last;
        need_all(m, yield->operands, yield->operand_count);
    }
}

static void follow(struct marker *m, const struct ir_value *value) {
    const struct ir_op *op = value->op ? value->op : value->block->parent;
    if (!op)
        return;
    need_op(m, op);
    if (!ir_has_trait(op, IR_CONTROL) || value->index >= op->result_count)
        return;
    need(m, op->results[value->index]);
    for (int i = 0; i < op->region_count; i++)
        need(m, op->regions[i]->last->operands[value->index]);
    if (ir_is_loop(op))
        need(m, op->operands[value->index]);
}

static bool is_structure(const struct ir_op *op) {
    return op->opcode == IR_YIELD || op->opcode == IR_TEST;
}

static bool has_own_effect(const struct ir_op *op) {
    return !is_structure(op) && (ir_has_trait(op, IR_EFFECT) || op->attr.flags & IR_VOLATILE);
}

/* Returns whether the block has an effect. */
static bool mark_effects(struct marker *m, const struct ir_block *block) {
    bool any = false;
    EACH_OP (op, block) {
        bool has_effect = has_own_effect(op);
        for (int i = 0; i < op->region_count; i++)
            has_effect |= mark_effects(m, op->regions[i]);
        if (has_effect)
            need_op(m, op);
        any |= has_effect;
    }
    return any;
}

/* Drops those of the first `results` entries of a list whose results are dead. */
static void compact(const struct marker *m, const struct ir_op *op, int results,
                    struct ir_value **list, int *count) {
    int kept = 0;
    for (int i = 0; i < *count; i++)
        if (i >= results || m->live[op->results[i]->id])
            list[kept++] = list[i];
    *count = kept;
}

static void renumber(struct ir_value **values, int count) {
    for (int i = 0; i < count; i++)
        values[i]->index = i;
}

static void drop_dead_results(const struct marker *m, struct ir_op *op) {
    int results = op->result_count;
    for (int i = 0; i < op->region_count; i++) {
        struct ir_op *yield = op->regions[i]->last;
        compact(m, op, results, yield->operands, &yield->operand_count);
    }
    if (ir_is_loop(op)) {
        struct ir_block *body = op->regions[0];
        compact(m, op, results, op->operands, &op->operand_count);
        compact(m, op, results, body->arguments.items, &body->arguments.count);
        renumber(body->arguments.items, body->arguments.count);
    }
    compact(m, op, results, op->results, &op->result_count);
    renumber(op->results, op->result_count);
}

static bool has_live_result(const struct marker *m, const struct ir_op *op) {
    for (int i = 0; i < op->result_count; i++)
        if (m->live[op->results[i]->id])
            return true;
    return false;
}

/* Returns whether the block has an effect. */
static bool sweep(const struct marker *m, struct ir_block *block) {
    bool any = false;
    EACH_OP (op, block) {
        bool has_effect = has_own_effect(op);
        for (int i = 0; i < op->region_count; i++)
            has_effect |= sweep(m, op->regions[i]);
        if (!has_effect && !is_structure(op) && !has_live_result(m, op))
            ir_unlink(op);
        else if (ir_has_trait(op, IR_CONTROL))
            drop_dead_results(m, op);
        any |= has_effect;
    }
    return any;
}

void ir_drop_dead_code(struct ir_function *function) {
    struct marker m = {.function = function};
    m.live = NEW_ARRAY(function->arena, bool, function->value_count);
    mark_effects(&m, function->body);
    while (m.pending.count)
        follow(&m, m.pending.items[--m.pending.count]);
    sweep(&m, function->body);
}

/* Simplification, in one walk forward. Each op is folded, moved out of the loops that it does not
 * depend on, and merged with an equal op that is still in view. Whatever a step adds before the op
 * is visited next, so rewrites feed each other without a second walk. */
#include "codegen/ir/passes.h"

#include "base/bits.h"
#include "base/map.h"
#include "codegen/ir/fold.h"

#include <string.h>

enum {
    MOST_KEY_OPERANDS = 4
};

struct simplifier {
    struct ir_function *function;
    struct map seen;
    int epoch; /* changes wherever memory may: two loads are equal only within one */
};

struct key {
    struct ir_attributes attr;
    struct ir_type type;
    int opcode, epoch;
    int operands[MOST_KEY_OPERANDS];
};

static void simplify_block(struct simplifier *s, struct ir_block *block);

static bool is_pure(const struct ir_op *op) {
    return !op->region_count && op->result_count == 1 && op->opcode != IR_ASM &&
           !ir_contains_trait(op, IR_READS | IR_EFFECT);
}

static bool depends_on(const struct ir_op *op, const struct ir_block *block) {
    for (int i = 0; i < op->operand_count; i++)
        if (ir_home(op->operands[i]) == block)
            return true;
    return false;
}

static void hoist(struct ir_op *op) {
    while (op->block->parent && ir_is_loop(op->block->parent) && !depends_on(op, op->block)) {
        struct ir_op *loop = op->block->parent;
        ir_unlink(op);
        ir_link(op, loop->block, loop);
    }
}

static bool is_in_view(const struct ir_op *earlier, const struct ir_op *op) {
    for (; op; op = op->block->parent)
        if (op->block == earlier->block)
            return true;
    return false;
}

static void replace(struct ir_op *op, struct ir_value *const *values) {
    for (int i = 0; i < op->result_count; i++)
        op->results[i]->replacement = values[i];
    ir_unlink(op);
}

static void merge_with_equal(struct simplifier *s, struct ir_op *op) {
    if (op->operand_count > MOST_KEY_OPERANDS)
        return;
    struct key key;
    memset(&key, 0, sizeof key);
    if (op->opcode == IR_LOAD)
        key.epoch = s->epoch;
    else
        memcpy(&key.attr, &op->attr, sizeof key.attr);
    key.type = op->results[0]->type;
    key.opcode = (int)op->opcode;
    for (int i = 0; i < op->operand_count; i++)
        key.operands[i] = op->operands[i]->id;
    void **slot = map_slot(s->function->arena, &s->seen, &key, sizeof key);
    struct ir_op *earlier = *slot;
    if (earlier && earlier != op && is_in_view(earlier, op))
        replace(op, earlier->results);
    else
        *slot = op;
}

/* Puts the ops of one of its regions in the place of `op`. */
static void dissolve(struct ir_op *op, struct ir_block *region) {
    EACH_OP (inner, region) {
        if (inner == region->last)
            break;
        ir_unlink(inner);
        ir_link(inner, op->block, op);
    }
    replace(op, region->last->operands);
}

/* Removes a `for` that runs once or not at all. */
static bool dissolve_short_loop(struct ir_op *loop) {
    uint64_t bounds[3] = {0};
    enum ir_elem elem = ir_loop_counter(loop)->type.elem;
    for (int i = IR_START; i <= IR_STEP; i++)
        if (!ir_constant_bits(ir_loop_bound(loop, i), &bounds[i]) ||
            bounds[i] >> (ir_width(elem) - 1))
            return false;
    if (bounds[IR_START] >= bounds[IR_STOP]) {
        replace(loop, loop->operands);
        return true;
    }
    if (bounds[IR_STOP] - bounds[IR_START] > bounds[IR_STEP])
        return false;
    struct ir_block *body = loop->regions[0];
    for (int i = 0; i < body->arguments.count; i++)
        body->arguments.items[i]->replacement = loop->operands[i];
    dissolve(loop, body);
    return true;
}

static bool does_nothing(const struct ir_op *op) {
    if (op->opcode == IR_ASSERT || op->opcode == IR_ASSUME)
        return ir_is_constant(op->operands[0], 1);
    return op->opcode == IR_STORE && ir_is_constant(op->operands[1], 0);
}

/* Returns whether `op` is gone, having perhaps left new ops before its place. */
static bool rewrite(struct simplifier *s, struct ir_op *op) {
    uint64_t condition = 0;
    if (op->opcode == IR_IF && ir_constant_bits(op->operands[0], &condition)) {
        dissolve(op, op->regions[!condition]);
        return true;
    }
    if (op->opcode == IR_FOR)
        return dissolve_short_loop(op);
    struct ir_builder b = ir_before(s->function, op);
    struct ir_value *folded = ir_fold(&b, op);
    if (folded)
        op->results[0]->replacement = folded;
    else if (!does_nothing(op))
        return false;
    ir_unlink(op);
    return true;
}

static void forward_unchanged(struct ir_op *loop) {
    struct ir_block *body = loop->regions[0];
    for (int i = 0; i < loop->result_count; i++) {
        struct ir_value *next = ir_resolve(body->last->operands[i]);
        if (next == body->arguments.items[i] || next == loop->operands[i]) {
            body->arguments.items[i]->replacement = loop->operands[i];
            loop->results[i]->replacement = loop->operands[i];
        }
    }
}

static bool may_change_memory(const struct ir_op *op) {
    bool is_harmless = op->opcode == IR_ASSERT || op->opcode == IR_ASSUME || op->opcode == IR_YIELD;
    return !is_harmless && (ir_has_trait(op, IR_EFFECT) || op->attr.flags & IR_VOLATILE);
}

static void settle(struct simplifier *s, struct ir_op *op) {
    if (ir_is_loop(op))
        forward_unchanged(op);
    if (ir_is_loop(op) || may_change_memory(op))
        s->epoch++;
    for (int i = 0; i < op->region_count; i++)
        simplify_block(s, op->regions[i]);
    if (is_pure(op))
        hoist(op);
    if (is_pure(op) || (op->opcode == IR_LOAD && !may_change_memory(op)))
        merge_with_equal(s, op);
}

static void simplify_block(struct simplifier *s, struct ir_block *block) {
    for (struct ir_op *op = block->first; op;) {
        struct ir_op *previous = op->previous;
        struct ir_op *next = op->next;
        for (int i = 0; i < op->operand_count; i++)
            op->operands[i] = ir_resolve(op->operands[i]);
        if (rewrite(s, op))
            next = previous ? previous->next : block->first;
        else
            settle(s, op);
        op = next;
    }
}

static void count_op(struct ir_op *op, void *count) {
    if (++*(int *)count > IR_MAX_OPS)
        ir_fail(op, KILN_ERROR_LIMIT,
                "the kernel unrolls to more than %d operations (IR_MAX_OPS); use range, not "
                "static_range, for a long loop",
                IR_MAX_OPS);
}

void ir_simplify(struct ir_function *function) {
    struct simplifier s = {.function = function};
    simplify_block(&s, function->body);
    ir_drop_dead_code(function);
    ir_walk(function->body, count_op, &(int){0});
}

/* Run-time `if`, conditional expressions and early returns.
 *
 * Each arm is run into a block of its own, and the two paths are then joined: whatever differs
 * between them becomes a result of the IR's `if`.
 *
 * The IR has no jump, so when one arm returns, the rest of the function is built inside the other.
 * The join is put off, as a "fork", until the function or the enclosing arm ends. Where both arms
 * of an `if` may go on although one may have returned, their join also yields whether it did, and a
 * new fork tests that. */
#include "codegen/triton/compiler.h"

/* How control reaches the end of a block. It may both return and go on, at different times. */
struct path {
    struct ir_block *block;
    bool goes_on;
    struct py_snapshot locals; /* if it goes on */
    struct py_value *result;   /* NULL if it never returns */
    struct ir_value *returned; /* if it may do either, which it did */
};

/* An `if` of which one arm has returned, while the other is still being built. */
struct tl_fork {
    const struct py_node *node;
    struct ir_builder outside;
    struct ir_value *condition;
    int returned_arm;
    struct path returned;
    struct tl_fork *outer;
};

/* An `if` that is gaining its results. */
struct join {
    struct tl_compiler *c;
    struct ir_op *op;
    tl_parts yields[2];
};

static struct join begin_join(struct tl_compiler *c, struct ir_builder outside,
                              struct ir_value *condition, struct ir_block *then_block,
                              struct ir_block *else_block) {
    c->b.block = outside.block;
    c->b.before = outside.before;
    struct ir_op *op = ir_emit(&outside, IR_IF, 1, &condition);
    ir_add_region(op, then_block);
    ir_add_region(op, else_block);
    return (struct join){.c = c, .op = op};
}

static struct ir_value *constant_in_arm(struct join *join, int arm, struct ir_type type,
                                        uint64_t bits) {
    struct ir_builder inside = ir_inside(&join->c->b, join->op->regions[arm]);
    return ir_const(&inside, type, bits);
}

/* One of the two may be NULL, if nothing will look at it after that arm. */
static struct ir_value *join_parts(struct join *join, struct ir_value *parts[2]) {
    if (parts[0] == parts[1])
        return parts[0];
    for (int arm = 0; arm < 2; arm++) {
        struct ir_value *other = parts[1 - arm];
        if (!parts[arm] && ir_home(other) != join->op->regions[1 - arm])
            return other;
        if (!parts[arm])
            parts[arm] = constant_in_arm(join, arm, other->type, 0);
    }
    for (int arm = 0; arm < 2; arm++)
        PUSH(py_arena(join->c->py), join->yields[arm], parts[arm]);
    return ir_add_result(join->c->b.function, join->op, parts[0]->type);
}

/* The two have the same structure, or one is NULL. */
static struct py_value *join_values(struct join *join, struct py_value *a, struct py_value *b) {
    struct py *py = join->c->py;
    if (a == b)
        return a;
    tl_parts of_a = {0}, of_b = {0};
    if (a)
        tl_take_apart(py, a, &of_a);
    if (b)
        tl_take_apart(py, b, &of_b);
    tl_parts joined = a ? of_a : of_b;
    for (int i = 0; i < joined.count; i++) {
        struct ir_value *parts[2] = {a ? of_a.items[i] : NULL, b ? of_b.items[i] : NULL};
        joined.items[i] = join_parts(join, parts);
    }
    return tl_put_together(py, a ? a : b, joined);
}

static void end_join(struct join *join) {
    for (int arm = 0; arm < 2; arm++) {
        struct ir_builder inside = ir_inside(&join->c->b, join->op->regions[arm]);
        ir_emit(&inside, IR_YIELD, join->yields[arm].count, join->yields[arm].items);
    }
}

/* ---- Joining paths ---- */

static struct py_value *materialise_in_arm(struct join *join, int arm, struct py_value *value) {
    struct tl_compiler *c = join->c;
    struct ir_builder outside = c->b;
    c->b = ir_inside(&outside, join->op->regions[arm]);
    value = tl_materialise(c, value);
    c->b = outside;
    return value;
}

/* A name that both arms go on with. A clash is an error only if the name is then used. */
static struct py_value *join_name(struct join *join, const struct py_node *node, struct py_value *a,
                                  struct py_value *b) {
    struct py *py = join->c->py;
    if (a == b)
        return a;
    if (!a || !b || tl_unbound_reason(a) || tl_unbound_reason(b)) {
        return tl_unbound(py, "only one arm of the run-time 'if' on line %d gives it a value",
                          node->line);
    }
    if (!tl_same_structure(py, a, b)) {
        a = materialise_in_arm(join, 0, a);
        b = materialise_in_arm(join, 1, b);
    }
    if (tl_same_structure(py, a, b))
        return join_values(join, a, b);
    return tl_unbound(py,
                      "the run-time 'if' on line %d leaves it as %s if the "
                      "condition holds, and as %s if not",
                      node->line, tl_describe(py, a), tl_describe(py, b));
}

static struct py_value *local_of(const struct path *path, int slot) {
    return path->goes_on && slot < path->locals.count ? path->locals.values[slot] : NULL;
}

static struct py_snapshot join_locals(struct join *join, const struct py_node *node,
                                      const struct path arms[2]) {
    struct py_snapshot locals = {.count = MAX(arms[0].locals.count, arms[1].locals.count)};
    locals.values = NEW_ARRAY(py_arena(join->c->py), struct py_value *, locals.count);
    bool both_go_on = arms[0].goes_on && arms[1].goes_on;
    for (int slot = 0; slot < locals.count; slot++) {
        struct py_value *a = local_of(&arms[0], slot), *b = local_of(&arms[1], slot);
        locals.values[slot] = both_go_on ? join_name(join, node, a, b) : join_values(join, a, b);
    }
    return locals;
}

static struct ir_value *join_returned(struct join *join, const struct path arms[2]) {
    struct ir_value *flags[2];
    for (int arm = 0; arm < 2; arm++) {
        flags[arm] = arms[arm].returned;
        if (!flags[arm])
            flags[arm] = constant_in_arm(join, arm, ir_scalar(IR_I1), !arms[arm].goes_on);
    }
    return join_parts(join, flags);
}

/* Leaves the builder after the `if`. */
static struct path join_paths(struct py_frame *frame, const struct py_node *node,
                              struct ir_builder outside, struct ir_value *condition,
                              const struct path arms[2]) {
    struct tl_compiler *c = tl_compiler(frame->py);
    struct py_value *a = arms[0].result, *b = arms[1].result;
    if (a && b && !tl_same_structure(c->py, a, b)) {
        frame->node = node;
        TL_FAIL(c, "the function returns %s if this condition holds, and %s if not",
                tl_describe(c->py, a), tl_describe(c->py, b));
    }
    struct join join = begin_join(c, outside, condition, arms[0].block, arms[1].block);
    struct path path = {
        .block = outside.block,
        .goes_on = arms[0].goes_on || arms[1].goes_on,
        .result = join_values(&join, a, b),
    };
    if (path.goes_on)
        path.locals = join_locals(&join, node, arms);
    if (path.goes_on && path.result)
        path.returned = join_returned(&join, arms);
    end_join(&join);
    return path;
}

/* ---- Forks ---- */

static struct tl_fork *new_fork(struct tl_compiler *c, struct tl_fork fork) {
    if (++c->open_forks > TL_MAX_EARLY_RETURNS)
        py_fail(c->py, KILN_ERROR_LIMIT,
                "the run-time returns before this one are past TL_MAX_EARLY_RETURNS (%d)",
                TL_MAX_EARLY_RETURNS);
    return arena_copy(py_arena(c->py), &fork, 1, sizeof fork);
}

static struct path close_forks(struct py_frame *frame, struct path path, struct tl_fork *fork) {
    struct tl_call *call = frame->dialect_data;
    for (; fork; fork = fork->outer) {
        struct path arms[2];
        arms[fork->returned_arm] = fork->returned;
        arms[1 - fork->returned_arm] = path;
        path = join_paths(frame, fork->node, fork->outside, fork->condition, arms);
        call->compiler->open_forks--;
    }
    return path;
}

struct py_value *tl_finish_call(struct py_frame *frame) {
    struct tl_call *call = frame->dialect_data;
    struct path end = {.block = call->compiler->b.block, .result = frame->result};
    struct py_value *result = close_forks(frame, end, call->forks).result;
    return result ? result : py_none();
}

/* ---- The statement ---- */

/* Runs an arm. If it goes on, its forks are left open in `*forks`. */
static struct path run_arm(struct py_frame *frame, const struct py_node *block,
                           struct py_snapshot locals, struct tl_fork **forks) {
    struct tl_call *call = frame->dialect_data;
    struct tl_compiler *c = call->compiler;
    py_scope_restore(&frame->locals, locals);
    c->b = ir_inside(&c->b, ir_block_new(c->b.function));
    call->forks = NULL;
    bool returns = py_exec_block(frame, block) == PY_FLOW_RETURN;
    struct path path = {.block = c->b.block, .goes_on = !returns, .result = frame->result};
    frame->result = NULL;
    *forks = returns ? NULL : call->forks;
    if (returns)
        return close_forks(frame, path, call->forks);
    path.locals = py_scope_save(c->py, &frame->locals);
    return path;
}

/* Goes on building at the end of `path`, which lies within `inner_forks` and then `fork`. */
static void go_on(struct py_frame *frame, struct path path, struct tl_fork *inner_forks,
                  struct tl_fork fork) {
    struct tl_call *call = frame->dialect_data;
    struct tl_compiler *c = call->compiler;
    struct tl_fork **last = &inner_forks;
    while (*last)
        last = &(*last)->outer;
    *last = new_fork(c, fork);
    call->forks = inner_forks;
    c->b = ir_inside(&c->b, path.block);
    py_scope_restore(&frame->locals, path.locals);
}

enum py_flow tl_exec_if(struct py_frame *frame, const struct py_node *node) {
    struct tl_call *call = frame->dialect_data;
    struct py_value *test = py_eval(frame, node->test);
    if (!tl_as_tensor(test))
        return py_exec_block(frame, py_truth(frame->py, test) ? node->body : node->orelse);

    struct tl_compiler *c = tl_compiler_at(frame, node->test);
    struct tl_fork fork = {.node = node, .outer = call->forks};
    fork.condition = tl_condition(c, test);
    fork.outside = c->b;
    struct py_snapshot locals = py_scope_save(c->py, &frame->locals);
    struct tl_fork *forks[2];
    struct path arms[2];
    for (int arm = 0; arm < 2; arm++)
        arms[arm] = run_arm(frame, arm == 0 ? node->body : node->orelse, locals, &forks[arm]);
    frame->node = node;

    if (arms[0].goes_on != arms[1].goes_on) {
        int open = arms[0].goes_on ? 0 : 1;
        fork.returned_arm = 1 - open;
        fork.returned = arms[1 - open];
        go_on(frame, arms[open], forks[open], fork);
        return PY_FLOW_NEXT;
    }
    for (int arm = 0; arm < 2; arm++)
        arms[arm] = close_forks(frame, arms[arm], forks[arm]);
    struct path path = join_paths(frame, node, fork.outside, fork.condition, arms);
    call->forks = fork.outer;
    if (!path.goes_on) {
        frame->result = path.result;
        return PY_FLOW_RETURN;
    }
    if (!path.result) {
        py_scope_restore(&frame->locals, path.locals);
        return PY_FLOW_NEXT;
    }
    fork.condition = path.returned;
    fork.returned = (struct path){.block = ir_block_new(c->b.function), .result = path.result};
    path.block = ir_block_new(c->b.function);
    go_on(frame, path, NULL, fork);
    return PY_FLOW_NEXT;
}

struct py_value *tl_eval_conditional(struct py_frame *frame, const struct py_node *node) {
    struct py_value *test = py_eval(frame, node->test);
    if (!tl_as_tensor(test))
        return py_eval(frame, py_truth(frame->py, test) ? node->body : node->orelse);

    struct tl_compiler *c = tl_compiler_at(frame, node->test);
    struct ir_value *condition = tl_condition(c, test);
    struct ir_builder outside = c->b;
    struct ir_block *blocks[2];
    struct py_value *values[2];
    for (int arm = 0; arm < 2; arm++) {
        c->b = ir_inside(&outside, ir_block_new(outside.function));
        blocks[arm] = c->b.block;
        values[arm] =
            tl_materialise(c, tl_eval_in_region(frame, arm == 0 ? node->body : node->orelse));
    }
    frame->node = node;
    if (!tl_same_structure(c->py, values[0], values[1]))
        TL_FAIL(c, "both sides of a run-time conditional must have one type, not %s and %s",
                tl_describe(c->py, values[0]), tl_describe(c->py, values[1]));
    struct join join = begin_join(c, outside, condition, blocks[0], blocks[1]);
    struct py_value *value = join_values(&join, values[0], values[1]);
    end_join(&join);
    return value;
}

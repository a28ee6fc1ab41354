/* Loops.
 *
 * A run-time loop's body is run once. Each run-time name that it might assign is carried: the body
 * sees an argument of the loop's block in its place, and what the name holds at the end of the body
 * is yielded. A part that comes back unchanged is replaced by its first value. */
#include "codegen/triton/compiler.h"

/* ---- Carried names ---- */

enum assignment {
    NOT_ASSIGNED,
    AS_LOOP_VARIABLE, /* only by a `for` */
    ASSIGNED
};

struct loop {
    struct py_frame *frame;
    struct tl_compiler *c;
    const struct py_node *node;
    struct ir_op *op;
    struct ir_builder outside;
    struct py_snapshot before, inside;
    enum assignment *assignments; /* for each slot of `before` */
};

static void note_target(struct loop *loop, const struct py_node *target, enum assignment how) {
    if (target->kind == NODE_NAME) {
        int slot = py_scope_find(&loop->frame->locals, target->text);
        if (slot >= 0)
            loop->assignments[slot] = MAX(loop->assignments[slot], how);
    } else if (target->kind == NODE_STARRED) {
        note_target(loop, target->value, how);
    } else {
        for (int i = 0; i < target->count; i++)
            note_target(loop, target->items[i], how);
    }
}

static void note_assignments(struct loop *loop, const struct py_node *node) {
    if (node->kind == NODE_ASSIGN)
        for (int i = 0; i < node->count; i++)
            note_target(loop, node->items[i], ASSIGNED);
    else if (node->kind == NODE_FOR)
        note_target(loop, node->target, AS_LOOP_VARIABLE);
    else if (node->kind == NODE_AUG_ASSIGN || node->kind == NODE_ANN_ASSIGN ||
             node->kind == NODE_NAMED)
        note_target(loop, node->target, ASSIGNED);
    for (int i = 0; i < py_child_count(node); i++)
        if (py_child(node, i))
            note_assignments(loop, py_child(node, i));
}

static struct py_value *carry(struct loop *loop, struct py_value *first) {
    tl_parts parts = {0};
    tl_take_apart(loop->c->py, first, &parts);
    for (int i = 0; i < parts.count; i++)
        parts.items[i] = ir_carry(loop->c->b.function, loop->op, parts.items[i]);
    return tl_put_together(loop->c->py, first, parts);
}

static struct loop enter_loop(struct py_frame *frame, const struct py_node *node,
                              struct ir_op *op) {
    struct tl_call *call = frame->dialect_data;
    struct tl_compiler *c = call->compiler;
    struct loop loop = {.frame = frame, .c = c, .node = node, .op = op, .outside = c->b};
    loop.before = py_scope_save(c->py, &frame->locals);
    loop.inside = py_scope_save(c->py, &frame->locals);
    loop.assignments = NEW_ARRAY(py_arena(c->py), enum assignment, loop.before.count);
    note_assignments(&loop, node);
    for (int slot = 0; slot < loop.before.count; slot++) {
        struct py_value *first = tl_bound_value(loop.before, slot);
        if (first && loop.assignments[slot] && tl_is_run_time(c->py, first))
            loop.inside.values[slot] = carry(&loop, first);
    }
    py_scope_restore(&frame->locals, loop.inside);
    c->b.block = op->regions[0];
    c->b.before = op->regions[0]->last;
    call->loop_depth++;
    return loop;
}

/* Yields `last` for the arguments in `inside`, and gives the value after the loop. */
static struct py_value *yield(struct loop *loop, struct py_value *inside, struct py_value *last) {
    struct ir_op *op = loop->op;
    tl_parts arguments = {0}, parts = {0};
    tl_take_apart(loop->c->py, inside, &arguments);
    tl_take_apart(loop->c->py, last, &parts);
    for (int i = 0; i < parts.count; i++) {
        struct ir_value *argument = arguments.items[i];
        int index = argument->index;
        if (parts.items[i] == argument) {
            argument->replacement = op->operands[index];
            parts.items[i] = op->operands[index];
        } else {
            op->regions[0]->last->operands[index] = parts.items[i];
            parts.items[i] = op->results[index];
        }
    }
    return tl_put_together(loop->c->py, last, parts);
}

struct use_search {
    const struct ir_op *yield;
    tl_parts arguments;
    bool found;
};

static void look_for_use(struct ir_op *op, void *data) {
    struct use_search *search = data;
    for (int i = 0; i < op->operand_count; i++)
        for (int j = 0; j < search->arguments.count; j++) {
            const struct ir_value *argument = search->arguments.items[j];
            bool only_passes_on = op == search->yield && i == argument->index;
            search->found |= op->operands[i] == argument && !only_passes_on;
        }
}

/* Whether the body may have looked at what a name held when the trip began. Reading a constant
 * leaves no trace, so it is assumed, unless the name is merely reused as a loop's variable. */
static bool was_read(struct loop *loop, int slot) {
    struct use_search search = {.yield = loop->op->regions[0]->last};
    tl_take_apart(loop->c->py, loop->inside.values[slot], &search.arguments);
    if (search.arguments.count == 0)
        return loop->assignments[slot] != AS_LOOP_VARIABLE;
    ir_walk(loop->op->regions[0], look_for_use, &search);
    return search.found;
}

static struct py_value *changed_in_type(struct loop *loop, int slot, struct py_value *last) {
    struct py *py = loop->c->py;
    struct py_value *first = loop->before.values[slot];
    const char *name = loop->frame->locals.slots[slot].name, *why = tl_unbound_reason(last);
    if (!why)
        why =
            arena_format(py_arena(py), "it enters the loop on line %d as %s and ends a trip as %s",
                         loop->node->line, tl_describe(py, first), tl_describe(py, last));
    if (was_read(loop, slot))
        TL_FAIL(loop->c, "a run-time loop cannot change the %s of '%s': %s",
                tl_is_run_time(py, first) ? "type or shape" : "constant value", name, why);
    return tl_unbound(py, "%s", why);
}

/* NULL if the name has changed in type. */
static struct py_value *value_after(struct loop *loop, int slot, struct py_value *last) {
    struct py *py = loop->c->py;
    struct py_value *first = tl_bound_value(loop->before, slot);
    if (slot < loop->before.count && last == loop->before.values[slot])
        return last;
    if (!first)
        return tl_unbound(py, "it is first assigned in the run-time loop on line %d",
                          loop->node->line);
    return tl_same_structure(py, first, last) ? yield(loop, loop->inside.values[slot], last) : NULL;
}

static void leave_loop(struct loop *loop) {
    struct py_frame *frame = loop->frame;
    struct tl_call *call = frame->dialect_data;
    frame->node = loop->node;
    struct py_snapshot last = py_scope_save(frame->py, &frame->locals);
    struct py_snapshot after = py_scope_save(frame->py, &frame->locals);
    for (int slot = 0; slot < last.count; slot++)
        if (last.values[slot])
            after.values[slot] = value_after(loop, slot, last.values[slot]);
    /* Only now that the yield is complete can it be seen what the body read. */
    for (int slot = 0; slot < last.count; slot++)
        if (last.values[slot] && !after.values[slot])
            after.values[slot] = changed_in_type(loop, slot, last.values[slot]);
    py_scope_restore(&frame->locals, after);
    loop->c->b = loop->outside;
    call->loop_depth--;
}

void tl_exec_while(struct py_frame *frame, const struct py_node *node) {
    struct tl_compiler *c = tl_compiler(frame->py);
    struct loop loop = enter_loop(frame, node, ir_while(&c->b));
    struct py_value *test = tl_eval_in_region(frame, node->test);
    tl_compiler_at(frame, node->test);
    bool is_constant = !tl_as_tensor(test);
    if (is_constant && py_truth(c->py, test))
        TL_FAIL(c, "this loop would never end: its condition is constant, and there is no 'break'");
    ir_emit(&c->b, IR_TEST, IR_LIST(tl_condition(c, is_constant ? py_bool(false) : test)));
    if (!is_constant)
        py_exec_block(frame, node->body);
    leave_loop(&loop);
}

/* ---- Ranges ---- */

struct range {
    struct py_value *bounds[3]; /* indexed by enum ir_bound */
    int stages, unroll;
    bool flatten;
};

static const struct py_foreign_class range_class = {.name = "tl.range"};

static void read_bounds(struct py *py, struct py_value **args, struct py_value *bounds[3]) {
    bool has_start = !py_is_absent(args[1]);
    bounds[IR_START] = has_start ? py_unwrap(py, args[0]) : py_int(py, 0);
    bounds[IR_STOP] = py_unwrap(py, args[has_start ? 1 : 0]);
    bounds[IR_STEP] = py_is_absent(args[2]) ? py_int(py, 1) : py_unwrap(py, args[2]);
}

static int optional_count(struct tl_compiler *c, struct py_value *value, const char *what) {
    return py_is_absent(value) ? 0 : MAX(tl_int_argument(c, value, what), 1);
}

static struct py_value *new_range(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct range *range = NEW(py_arena(py), struct range);
    read_bounds(py, args, range->bounds);
    range->stages = optional_count(c, args[3], "num_stages");
    range->unroll = optional_count(c, args[4], "loop_unroll_factor");
    range->flatten = tl_flag_argument(c, args[6], "flatten");
    return py_foreign(py, &range_class, range);
}

static struct py_value *static_range(struct py *py, struct py_value **args) {
    struct py_value *bounds[3];
    read_bounds(py, args, bounds);
    for (int i = 0; i < 3; i++)
        tl_constant(tl_compiler(py), bounds[i], "each argument of tl.static_range");
    struct py_value *range = py_call_with(py, py_builtin(py, "range"), bounds, 3);
    if (py_as_int64(py, py_call_with(py, py_builtin(py, "len"), &range, 1)) > IR_MAX_OPS_MADE)
        py_fail(py, KILN_ERROR_LIMIT, "past the limit on a kernel's unrolled length (%d trips)",
                IR_MAX_OPS_MADE);
    return range;
}

const struct py_native tl_loop_functions[] = {
    {"range",
     "arg1, arg2?, step?, num_stages?, loop_unroll_factor?, disallow_acc_multi_buffer?, flatten?, "
     "warp_specialize?, disable_licm?",
     new_range, NULL},
    {"static_range", "arg1, arg2?, step?", static_range, NULL},
    {0},
};

/* ---- `for` ---- */

static void typed_bounds(struct tl_compiler *c, const struct range *range,
                         struct ir_value *bounds[3]) {
    enum ir_elem elem = IR_I8;
    for (int i = 0; i < 3; i++) {
        struct tl_tensor x = tl_scalar(c, range->bounds[i], "a loop's bound");
        if (!ir_is_integer(tl_elem_of(x)))
            TL_FAIL(c, "a loop's bound must be an integer, not %s", tl_tensor_text(c, x));
        bounds[i] = x.value;
        elem = tl_promote(c, elem, tl_elem_of(x));
    }
    for (int i = 0; i < 3; i++)
        bounds[i] = tl_cast(c, bounds[i], elem);
}

/* Knows the steps of grid-stride loops, looking at most `depth` ops back. */
static bool is_positive(const struct ir_value *value, int depth) {
    const struct ir_op *op = value->op;
    uint64_t bits;
    if (!op || depth == 0)
        return false;
    if (ir_constant_bits(value, &bits))
        return sign_extend(bits, ir_width(value->type.elem)) > 0;
    if (op->opcode == IR_CAST && ir_is_integer(op->operands[0]->type.elem))
        return ir_width(op->operands[0]->type.elem) <= ir_width(value->type.elem) &&
               is_positive(op->operands[0], depth - 1);
    if (op->opcode == IR_MUL)
        return is_positive(op->operands[0], depth - 1) && is_positive(op->operands[1], depth - 1);
    return op->opcode == IR_PROGRAM_COUNT;
}

/* The length of Python's range, unsigned so that it cannot overflow. A step of 0 gives 0. */
static struct ir_value *trip_count(struct ir_builder *b, struct ir_value *const bounds[3],
                                   struct ir_value *descends) {
    enum ir_elem elem = ir_integer(ir_width(bounds[0]->type.elem), false);
    struct ir_value *low = ir_select(b, descends, bounds[IR_STOP], bounds[IR_START]);
    struct ir_value *high = ir_select(b, descends, bounds[IR_START], bounds[IR_STOP]);
    struct ir_value *zero = ir_const(b, ir_scalar(elem), 0);
    struct ir_value *step = ir_cast(b, bounds[IR_STEP], elem);
    struct ir_value *stride = ir_select(b, descends, ir_binary(b, IR_SUB, zero, step), step);
    struct ir_value *span = ir_cast(b, ir_binary(b, IR_SUB, high, low), elem);
    struct ir_value *later = ir_binary(b, IR_DIV, ir_binary_int(b, IR_SUB, span, 1), stride);
    struct ir_value *runs = ir_binary(b, IR_LT, low, high);
    runs = ir_binary(b, IR_AND, runs, ir_binary(b, IR_NE, step, zero));
    return ir_select(b, runs, ir_binary_int(b, IR_ADD, later, 1), zero);
}

/* The IR only counts up, so a step that may be negative makes it count trips. */
static struct ir_op *emit_counted_loop(struct tl_compiler *c, struct py_value *step,
                                       struct ir_value *const bounds[3]) {
    struct ir_value *descends =
        tl_tensor(c, py_compare(c->py, PY_OP_LT, step, py_int(c->py, 0))).value;
    descends = ir_reshape(&c->b, descends, ir_scalar(IR_I1));
    struct ir_value *trips = trip_count(&c->b, bounds, descends);
    struct ir_value *zero = ir_const(&c->b, trips->type, 0);
    return ir_for(&c->b, zero, trips, ir_const(&c->b, trips->type, 1));
}

static struct ir_value *variable_of_trip(struct ir_builder *b, struct ir_value *trip,
                                         struct ir_value *const bounds[3]) {
    trip = ir_cast(b, trip, bounds[IR_START]->type.elem);
    return ir_binary(b, IR_ADD, bounds[IR_START], ir_binary(b, IR_MUL, trip, bounds[IR_STEP]));
}

static void run_range(struct py_frame *frame, const struct py_node *node,
                      const struct range *range) {
    struct tl_compiler *c = tl_compiler_at(frame, node->iterable);
    if (node->target->kind != NODE_NAME)
        TL_FAIL(c, "the variable of a loop over a range must be one name");
    struct ir_value *bounds[3];
    typed_bounds(c, range, bounds);
    struct py_value *step = range->bounds[IR_STEP];
    if (py_is_int(step) && step->integer == 0)
        TL_FAIL(c, "a loop's step must not be zero");
    bool counts_up = py_is_int(step) ? step->integer > 0 : is_positive(bounds[IR_STEP], 6);
    struct ir_op *op = counts_up ? ir_for(&c->b, bounds[0], bounds[1], bounds[2])
                                 : emit_counted_loop(c, step, bounds);
    op->attr.loop.stages = range->stages;
    op->attr.loop.unroll = range->unroll;
    op->attr.loop.flatten = range->flatten;

    /* As in Python, the variable keeps its last value; with no trip, it has the start. */
    py_assign(frame, node->target, tl_wrap_numbers(c->py, bounds[IR_START]));
    struct loop loop = enter_loop(frame, node, op);
    struct ir_value *counter = ir_loop_counter(op);
    struct ir_value *variable = counts_up ? counter : variable_of_trip(&c->b, counter, bounds);
    py_assign(frame, node->target, tl_wrap_numbers(c->py, variable));
    py_exec_block(frame, node->body);
    leave_loop(&loop);
}

static enum py_flow unroll(struct py_frame *frame, const struct py_node *node,
                           struct py_value *items) {
    for (int i = 0; i < items->count; i++) {
        py_assign(frame, node->target, items->items[i]);
        if (py_exec_block(frame, node->body) == PY_FLOW_RETURN)
            return PY_FLOW_RETURN;
    }
    return PY_FLOW_NEXT;
}

/* Here, Python's `range` means tl.range. */
static struct py_value *eval_iterable(struct py_frame *frame, const struct py_node *node) {
    struct py *py = frame->py;
    if (node->kind != NODE_CALL || node->callee->kind != NODE_NAME ||
        py_eval(frame, node->callee) != py_builtin(py, "range"))
        return py_eval(frame, node);
    struct py_args args = py_eval_args(frame, node);
    return py_call(py, py_getattr(py, tl_compiler_at(frame, node)->language, "range"), &args);
}

enum py_flow tl_exec_for(struct py_frame *frame, const struct py_node *node) {
    struct py_value *iterable = eval_iterable(frame, node->iterable);
    const struct range *range = py_foreign_data(iterable, &range_class);
    if (range) {
        run_range(frame, node, range);
        return PY_FLOW_NEXT;
    }
    struct tl_compiler *c = tl_compiler_at(frame, node->iterable);
    if (iterable->kind == PY_FOREIGN)
        TL_FAIL(c, "a loop runs over range, tl.range, tl.static_range or a tuple, not %s",
                tl_describe(c->py, iterable));
    return unroll(frame, node, py_items(c->py, iterable));
}

/* The analysis: one walk forward, repeated over a loop until what it carries stops changing. */
#include "codegen/ir/facts.h"

#include "base/bits.h"
#include "codegen/ir/rules.h"

#include <string.h>

enum trust {
    PROVED,
    PROMISED,
    LIKELY
};

struct analysis {
    struct arena *arena;
    struct facts_table table;
    const uint32_t *grid_limit;
    bool believes_hints;
};

static void analyse_block(struct analysis *a, struct ir_block *block);

static const struct facts *get(const struct analysis *a, const struct ir_value *value) {
    return facts_of(&a->table, value);
}

static void set(struct analysis *a, const struct ir_value *value, struct facts facts) {
    struct facts **slot = &a->table.of[value->id];
    if (!*slot)
        *slot = NEW(a->arena, struct facts);
    **slot = facts_settle(facts, value->type);
}

static struct facts between(wide_int least, wide_int most) {
    return (struct facts){.least = least, .most = most};
}

static struct facts of_iota(struct ir_type type) {
    struct facts facts = between(0, ir_element_count(type) - 1);
    facts.known = ir_index_mask(type);
    facts.low_bits = ir_width(type.elem);
    EACH_BIT (bit, facts.known)
        facts.strides[bit] = INT64_C(1) << bit;
    return facts;
}

static struct facts of_rearrangement(const struct analysis *a, const struct ir_op *op) {
    struct facts from = *get(a, op->operands[0]);
    if (op->opcode == IR_JOIN)
        from = facts_either(&from, get(a, op->operands[1]));
    if (op->opcode == IR_PICK)
        from = facts_keep(from, ~1U);
    int8_t source[IR_MAX_INDEX_BITS];
    ir_source_bits(op, source);
    struct facts to = from;
    to.known = 0;
    memset(to.strides, 0, sizeof to.strides);
    EACH_BIT (bit, ir_index_mask(op->results[0]->type)) {
        if (source[bit] < 0 ? op->opcode == IR_BROADCAST : from.known >> source[bit] & 1)
            to.known |= 1U << bit;
        if (source[bit] >= 0)
            to.strides[bit] = from.strides[source[bit]];
    }
    return to;
}

/* What one step along a contiguous run adds: for a pointer, the size of what it points to. */
static int64_t unit_of(const struct ir_value *value) {
    if (value->type.elem != IR_PTR)
        return 1;
    while (value->op && value->op->opcode != IR_OFFSET &&
           (value->op->opcode == IR_HINT || ir_has_trait(value->op, IR_REARRANGES)))
        value = value->op->operands[0];
    return ir_defined_by(value, IR_OFFSET) ? (int64_t)value->op->attr.number : 0;
}

/* Whether a user would think of `value` as counting up, whatever the analysis can prove. */
static bool seems_to_count(const struct ir_value *value, int depth) {
    const struct ir_op *op = value->op;
    if (!value->type.rank)
        return false;
    if (!op || !depth || op->opcode == IR_IOTA || ir_has_trait(op, IR_CONTROL))
        return true;
    if (op->opcode == IR_MUL || op->opcode == IR_SHL ||
        !ir_has_trait(op, IR_ELEMENTWISE | IR_REARRANGES))
        return false;
    for (int i = 0; i < op->operand_count; i++)
        if (op->operands[i]->type.elem != IR_I1 && seems_to_count(op->operands[i], depth - 1))
            return true;
    return false;
}

/* On a tile, multiple_of speaks of the first element of each contiguous run. Where the runs are
 * not known, it would be taken for a promise about every element, so it is passed over. */
static void believe_multiple(struct facts *facts, const struct ir_op *hint) {
    const struct ir_value *value = hint->operands[0];
    int8_t run[IR_MAX_INDEX_BITS];
    int64_t unit = unit_of(value);
    int length = unit ? facts_run(facts, unit, run) : 0;
    if (!length && seems_to_count(value, 8))
        return;
    int log2 = value->type.rank ? 64 : hint->attr.hint.axis_bits[0];
    for (int axis = 0; axis < value->type.rank; axis++)
        if (!length || ir_axis_mask(value->type, axis) >> run[0] & 1)
            log2 = MIN(log2, hint->attr.hint.axis_bits[axis]);
    if (length && length < log2 - trailing_zeros((uint64_t)unit) &&
        length < ir_index_bits(value->type) && !(facts->known >> (run[length - 1] + 1) & 1))
        log2 = length + trailing_zeros((uint64_t)unit);
    if (log2 > facts->low_bits) {
        facts->low_bits = log2;
        facts->residue = 0;
    }
}

static void believe_strides(struct facts *facts, const struct ir_op *hint, int64_t unit) {
    struct ir_type type = hint->results[0]->type;
    for (int axis = 0; axis < type.rank; axis++) {
        int shift = ir_axis_shift(type, axis);
        for (int i = 0; i < MIN(hint->attr.hint.axis_bits[axis], type.axis_bits[axis]); i++) {
            if (!(facts->known >> (shift + i) & 1))
                facts->strides[shift + i] = unit << i;
            facts->known |= 1U << (shift + i);
        }
    }
}

static struct facts of_hint(const struct analysis *a, const struct ir_op *op) {
    struct facts facts = *get(a, op->operands[0]);
    if (op->attr.hint.kind == IR_NOT_NEGATIVE) {
        facts.least = MAX(facts.least, 0);
        return facts;
    }
    if (!a->believes_hints)
        return facts;
    if (op->attr.hint.kind == IR_MAX_CONSTANCY)
        believe_strides(&facts, op, 0);
    if (op->attr.hint.kind == IR_MAX_CONTIGUOUS && unit_of(op->operands[0]))
        believe_strides(&facts, op, unit_of(op->operands[0]));
    /* Nested hints are one promise, so an inner multiple_of counts the runs just declared. */
    for (const struct ir_op *hint = op; hint; hint = ir_defined_by(hint->operands[0], IR_HINT))
        if (hint->attr.hint.kind == IR_MULTIPLE_OF)
            believe_multiple(&facts, hint);
    return facts;
}

/* Whether an assumption in `block` holds for the whole life of `value`. A loop's last carried
 * values never meet it, nor does what comes before the test that ends a `while`. */
static bool covers(const struct ir_block *block, const struct ir_value *value) {
    const struct ir_op *parent = block->parent;
    if (ir_home(value) != block)
        return false;
    if (!parent || !ir_is_loop(parent))
        return true;
    return parent->opcode == IR_FOR && (value->op || value == ir_loop_counter(parent));
}

/* Narrows the sides of an assumed comparison. */
static void believe_condition(struct analysis *a, const struct ir_block *block,
                              const struct ir_op *condition) {
    if (!condition || condition->operand_count != 2)
        return;
    struct ir_value *left = condition->operands[0];
    struct ir_value *right = condition->operands[1];
    if (condition->opcode == IR_AND) {
        believe_condition(a, block, left->op);
        believe_condition(a, block, right->op);
    }
    if ((condition->opcode != IR_LT && condition->opcode != IR_LE) ||
        !ir_is_integer(left->type.elem))
        return;
    struct facts x = *get(a, left);
    struct facts y = *get(a, right);
    int gap = condition->opcode == IR_LT;
    x.most = MIN(x.most, y.most - gap);
    y.least = MAX(y.least, x.least + gap);
    if (covers(block, left) && x.least < x.most)
        set(a, left, x);
    if (covers(block, right) && y.least < y.most)
        set(a, right, y);
}

static void analyse_if(struct analysis *a, const struct ir_op *op) {
    analyse_block(a, op->regions[0]);
    analyse_block(a, op->regions[1]);
    for (int i = 0; i < op->result_count; i++)
        set(a, op->results[i],
            facts_either(get(a, op->regions[0]->last->operands[i]),
                         get(a, op->regions[1]->last->operands[i])));
}

static struct facts of_counter(const struct analysis *a, const struct ir_op *loop) {
    struct facts facts = *get(a, ir_loop_bound(loop, IR_START));
    const struct facts *step = get(a, ir_loop_bound(loop, IR_STEP));
    facts.low_bits = MIN(facts.low_bits, facts_alignment(step, 0));
    facts.most = MAX(get(a, ir_loop_bound(loop, IR_STOP))->most - 1, facts.least);
    return facts;
}

/* Makes a carried value's facts cover `incoming` too, and says whether that changed them. A bound
 * that moves goes straight to the type's own, so that few rounds are needed. */
static bool admit(struct analysis *a, const struct ir_value *carried,
                  const struct facts *incoming) {
    struct facts old = *get(a, carried);
    struct facts both = facts_either(&old, incoming);
    struct facts widest = facts_unknown(carried->type);
    if (both.least < old.least)
        both.least = widest.least;
    if (both.most > old.most)
        both.most = widest.most;
    set(a, carried, both);
    const struct facts *now = get(a, carried);
    return now->known != old.known || now->low_bits != old.low_bits || now->least != old.least ||
           now->most != old.most;
}

/* An inner loop resumes from its last round, which keeps a deep nest from taking 2^depth. */
static void analyse_loop(struct analysis *a, const struct ir_op *op) {
    struct ir_block *body = op->regions[0];
    struct ir_value **carried = body->arguments.items;
    for (int i = 0; i < op->result_count; i++) {
        if (get(a, op->results[i]))
            admit(a, carried[i], get(a, op->operands[i]));
        else
            set(a, carried[i], *get(a, op->operands[i]));
    }
    for (bool changed = true; changed;) {
        if (op->opcode == IR_FOR)
            set(a, ir_loop_counter(op), of_counter(a, op));
        analyse_block(a, body);
        changed = false;
        for (int i = 0; i < op->result_count; i++)
            changed |= admit(a, carried[i], get(a, body->last->operands[i]));
    }
    for (int i = 0; i < op->result_count; i++)
        set(a, op->results[i], *get(a, carried[i]));
}

static void analyse_opaque(struct analysis *a, const struct ir_op *op) {
    for (int r = 0; r < op->region_count; r++) {
        struct ir_block *block = op->regions[r];
        for (int i = 0; i < block->arguments.count; i++)
            set(a, block->arguments.items[i], facts_unknown(block->arguments.items[i]->type));
        analyse_block(a, block);
    }
    for (int i = 0; i < op->result_count; i++)
        set(a, op->results[i], facts_unknown(op->results[i]->type));
}

static void analyse_op(struct analysis *a, const struct ir_op *op) {
    struct ir_value *result = op->result_count ? op->results[0] : NULL;
    if (op->opcode == IR_IF)
        analyse_if(a, op);
    else if (ir_is_loop(op))
        analyse_loop(a, op);
    else if (op->opcode == IR_ASSUME)
        believe_condition(a, op->block, op->operands[0]->op);
    else if (!result)
        return;
    else if (op->opcode == IR_CONST)
        set(a, result, facts_constant(result->type, op->attr.number));
    else if (op->opcode == IR_IOTA)
        set(a, result, of_iota(result->type));
    else if (op->opcode == IR_PROGRAM_ID)
        set(a, result, between(0, a->grid_limit[op->attr.axis] - 1));
    else if (op->opcode == IR_PROGRAM_COUNT)
        set(a, result, between(1, a->grid_limit[op->attr.axis]));
    else if (op->opcode == IR_HINT)
        set(a, result, of_hint(a, op));
    else if (ir_has_trait(op, IR_ELEMENTWISE) || op->opcode == IR_LOAD)
        set(a, result, facts_of_elementwise(&a->table, op));
    else if (ir_has_trait(op, IR_REARRANGES))
        set(a, result, of_rearrangement(a, op));
    else
        analyse_opaque(a, op);
}

static void analyse_block(struct analysis *a, struct ir_block *block) {
    EACH_OP (op, block)
        analyse_op(a, op);
}

static struct facts_table analyse(struct ir_function *function, const uint32_t grid_limit[3],
                                  enum trust trust) {
    struct analysis a = {function->arena, {0}, grid_limit, trust >= PROMISED};
    a.table.guesses = trust == LIKELY;
    a.table.count = function->value_count;
    a.table.of = NEW_ARRAY(a.arena, struct facts *, a.table.count);
    for (int i = 0; i < function->params.count; i++) {
        struct ir_value *param = function->body->arguments.items[i];
        struct facts facts = facts_unknown(param->type);
        facts.low_bits = ceil_log2((uint64_t)function->params.items[i].divisor);
        set(&a, param, facts);
    }
    analyse_block(&a, function->body);
    return a.table;
}

struct facts_table facts_analyse(struct ir_function *function, const uint32_t grid_limit[3]) {
    return analyse(function, grid_limit, PROVED);
}

static void find_hint(struct ir_op *op, void *found) {
    *(bool *)found |= op->opcode == IR_HINT && op->attr.hint.kind != IR_NOT_NEGATIVE;
}

struct facts_table facts_promised(struct ir_function *function, const uint32_t grid_limit[3],
                                  struct facts_table proved) {
    bool found = false;
    ir_walk(function->body, find_hint, &found);
    return found ? analyse(function, grid_limit, PROMISED) : proved;
}

struct loss {
    const struct facts_table *table;
    bool found;
};

/* With one axis, the order of the elements is the best guess already. */
static void find_lost_stride(struct ir_op *op, void *data) {
    struct loss *loss = data;
    bool may_guess = op->opcode == IR_OFFSET || op->opcode == IR_CAST || op->opcode == IR_DIV ||
                     op->opcode == IR_REM;
    if (!may_guess || op->results[0]->type.rank < 2 || ir_is_float(op->results[0]->type.elem))
        return;
    uint32_t known = ~facts_of(loss->table, op->results[0])->known;
    for (int i = 0; i < op->operand_count; i++)
        known &= facts_of(loss->table, op->operands[i])->known;
    loss->found |= known != 0;
}

struct facts_table facts_likely(struct ir_function *function, const uint32_t grid_limit[3],
                                struct facts_table promised) {
    struct loss loss = {&promised, false};
    ir_walk(function->body, find_lost_stride, &loss);
    return loss.found ? analyse(function, grid_limit, LIKELY) : promised;
}

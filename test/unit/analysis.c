/* The analysis and the shared passes against brute force. Random integer functions are interpreted:
 * every fact must hold for every element, and optimising must not change what they print. Their
 * hints are lies, which must mislead nothing. ANALYSIS_COUNT sets how many functions. */
#include "codegen/ir/build.h"
#include "codegen/ir/passes.h"
#include "test/unit/interpreter.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>
#undef fail /* cmocka's, which hides the library's */

enum {
    DEFAULT_COUNT = 4000,
    RUNS = 8,
    PROGRAMS = 1000,
    PARAMS = 10,
    MOST_NESTING = 2
};

static const uint32_t grid_limit[3] = {PROGRAMS, 1, 1};
static const enum ir_elem param_elems[PARAMS] = {IR_I8, IR_I16, IR_I32, IR_I32, IR_I64,
                                                 IR_U8, IR_U16, IR_U32, IR_U64, IR_PTR};

struct writer {
    uint64_t seed;
    struct ir_builder b;
    VECTOR(struct ir_value *) visible;
    enum ir_elem favourite;
    int nesting;
};

static uint64_t any_bits(uint64_t *seed) {
    return mix(*seed += UINT64_C(0x9e3779b97f4a7c15));
}

static int below(struct writer *w, int limit) {
    return (int)(any_bits(&w->seed) % (uint64_t)limit);
}

#define ONE_OF(w, ...) ((int[]){__VA_ARGS__})[below(w, COUNT_OF(((int[]){__VA_ARGS__})))]

/* Mostly small, or near a power of two, or near where the type wraps. */
static uint64_t edgy_bits(uint64_t *seed, enum ir_elem elem) {
    uint64_t dice = any_bits(seed);
    uint64_t small = dice / 64 % 9;
    uint64_t power = UINT64_C(1) << dice / 1024 % (dice & 8 ? 6 : (uint64_t)ir_width(elem));
    uint64_t half = UINT64_C(1) << (ir_width(elem) - 1);
    uint64_t choices[] = {small,         power,        power,        power - 1,
                          small * power, half - power, half - small, any_bits(seed)};
    return dice & 48 ? choices[dice % 8] : -choices[dice % 8];
}

static enum ir_elem any_integer(struct writer *w) {
    return below(w, 3) ? w->favourite : param_elems[below(w, PARAMS - 1)];
}

static struct ir_type shape_of_bits(struct writer *w, enum ir_elem elem, int bits) {
    struct ir_type type = {.elem = (uint8_t)elem, .rank = (uint8_t)(below(w, 3) + (bits > 0))};
    while (bits--)
        type.axis_bits[below(w, type.rank)]++;
    return type;
}

static struct ir_type any_type(struct writer *w) {
    enum ir_elem elem = below(w, 4) ? any_integer(w) : (enum ir_elem)ONE_OF(w, IR_I1, IR_PTR);
    return below(w, 6) ? shape_of_bits(w, elem, below(w, MOST_TILE_BITS + 1)) : ir_scalar(elem);
}

static struct ir_value *expression(struct writer *w, struct ir_type type, int depth);

static struct ir_value *constant(struct writer *w, struct ir_type type) {
    return ir_const(&w->b, type, edgy_bits(&w->seed, type.elem));
}

static struct ir_value *leaf(struct writer *w, struct ir_type type) {
    if (ir_is_integer(type.elem) && type.elem != IR_I1 && below(w, 2)) {
        struct ir_value *x = type.rank
                                 ? ir_iota(&w->b, ir_element_count(type))
                                 : ir_emit_value(&w->b, IR_PROGRAM_ID, ir_scalar(IR_I32), 0, NULL);
        return ir_cast(&w->b, ir_reshape(&w->b, x, type), type.elem);
    }
    for (int tries = 0; tries < 12; tries++) {
        int newest = MIN(w->visible.count, 2 + 3 * tries);
        struct ir_value *x = w->visible.items[w->visible.count - 1 - below(w, newest)];
        if (x->type.elem == type.elem && !x->type.rank)
            return ir_broadcast(&w->b, x, type);
        if (x->type.elem == type.elem && ir_index_bits(x->type) == ir_index_bits(type))
            return ir_reshape(&w->b, x, type);
    }
    return constant(w, type);
}

static struct ir_value *rearranged(struct writer *w, struct ir_type type, int depth) {
    struct ir_type from = type;
    int kind = below(w, 5);
    if (kind == 0 && type.rank >= 2) {
        int order[IR_MAX_RANK] = {0};
        int turn = 1 + below(w, type.rank - 1);
        for (int axis = 0; axis < type.rank; axis++) {
            order[axis] = (axis + turn) % type.rank;
            from.axis_bits[order[axis]] = type.axis_bits[axis];
        }
        return ir_permute(&w->b, expression(w, from, depth), order);
    }
    if (kind == 1 && type.rank && ir_size(type, type.rank - 1) == 2) {
        from = ir_without_axis(type, type.rank - 1);
        struct ir_value *even = expression(w, from, depth);
        return ir_emit_value(&w->b, IR_JOIN, type, IR_LIST(even, expression(w, from, depth)));
    }
    if (kind == 2 && ir_index_bits(type) < MOST_TILE_BITS) {
        struct ir_value *pairs = expression(w, ir_with_axis(type, type.rank, 2), depth);
        struct ir_value *x = ir_emit_value(&w->b, IR_PICK, type, IR_LIST(pairs));
        x->op->attr.number = (uint64_t)below(w, 2);
        return x;
    }
    if (kind == 3 || !type.rank) {
        from = shape_of_bits(w, type.elem, ir_index_bits(type));
        return ir_reshape(&w->b, expression(w, from, depth), type);
    }
    from.axis_bits[below(w, type.rank)] = 0;
    return ir_broadcast(&w->b, expression(w, below(w, 3) ? from : ir_scalar(type.elem), depth),
                        type);
}

static struct ir_value *arithmetic(struct writer *w, struct ir_type type, int depth) {
    enum ir_opcode opcode =
        ONE_OF(w, IR_ADD, IR_ADD, IR_ADD, IR_SUB, IR_MUL, IR_MUL, IR_DIV, IR_REM, IR_AND, IR_OR,
               IR_XOR, IR_SHL, IR_SHR, IR_MIN, IR_MAX, IR_ABS);
    struct ir_value *x = expression(w, type, depth);
    if (opcode == IR_ABS)
        return ir_emit_value(&w->b, IR_ABS, type, IR_LIST(x));
    struct ir_value *y = below(w, 2) ? constant(w, type) : expression(w, type, depth);
    if (opcode == IR_SHL || opcode == IR_SHR)
        y = ir_binary_int(&w->b, IR_AND, y, ir_width(type.elem) - 1);
    else if ((opcode == IR_DIV || opcode == IR_REM) && below(w, 4))
        y = ir_select(&w->b, ir_binary_int(&w->b, IR_EQ, y, 0), ir_const(&w->b, type, 16), y);
    else if (!below(w, 4))
        return ir_binary(&w->b, opcode == IR_DIV || opcode == IR_REM ? IR_SUB : opcode, y, x);
    return ir_binary(&w->b, opcode, x, y);
}

static struct ir_value *condition(struct writer *w, struct ir_type type, int depth) {
    bool combines = !below(w, 4);
    enum ir_opcode opcode = combines ? ONE_OF(w, IR_AND, IR_OR, IR_XOR, IR_EQ)
                                     : ONE_OF(w, IR_LT, IR_LT, IR_LE, IR_LE, IR_EQ, IR_NE);
    if (!combines)
        type.elem = (uint8_t)(below(w, 12) ? any_integer(w) : IR_PTR);
    struct ir_value *x = expression(w, type, depth);
    return ir_binary(&w->b, opcode, x, expression(w, type, below(w, depth + 1)));
}

static struct ir_value *retyped(struct writer *w, struct ir_type type, int depth) {
    if (type.elem == IR_PTR || !below(w, 4)) {
        enum ir_elem from = ir_integer(ir_width(type.elem), below(w, 2));
        from = ir_width(from) == 64 && below(w, 2) ? IR_PTR : from;
        return ir_bitcast(&w->b, expression(w, ir_with_elem(type, from), depth), type.elem);
    }
    enum ir_elem from = below(w, 8) ? param_elems[below(w, PARAMS - 1)] : IR_I1;
    return ir_cast(&w->b, expression(w, ir_with_elem(type, from), depth), type.elem);
}

static struct ir_value *false_hint(struct writer *w, struct ir_value *x) {
    x = ir_emit_value(&w->b, IR_HINT, x->type, IR_LIST(x));
    x->op->attr.hint.kind = (uint8_t)ONE_OF(w, IR_MULTIPLE_OF, IR_MAX_CONTIGUOUS, IR_MAX_CONSTANCY);
    for (int axis = 0; axis < MAX(x->type.rank, 1); axis++)
        x->op->attr.hint.axis_bits[axis] = (uint8_t)below(w, 5);
    return x;
}

static struct ir_value *moved(struct writer *w, struct ir_value *x, bool as_one, int depth) {
    enum ir_elem elem = x->type.elem == IR_PTR ? any_integer(w) : x->type.elem;
    struct ir_value *step =
        expression(w, as_one ? ir_scalar(elem) : ir_with_elem(x->type, elem), depth);
    step = ir_broadcast(&w->b, step, x->type);
    return x->type.elem == IR_PTR ? ir_offset(&w->b, x, step, 1 << below(w, 4))
                                  : ir_binary(&w->b, ONE_OF(w, IR_ADD, IR_SUB), x, step);
}

static struct ir_value *expression(struct writer *w, struct ir_type type, int depth) {
    int kind = below(w, 20);
    if (!depth--)
        return leaf(w, type);
    if (kind < 4)
        return rearranged(w, type, depth);
    if (kind == 4) {
        struct ir_value *test = expression(w, ir_with_elem(type, IR_I1), depth);
        struct ir_value *yes = expression(w, type, depth);
        return ir_select(&w->b, test, yes, expression(w, type, depth));
    }
    if (type.elem == IR_I1)
        return condition(w, type, depth);
    if (kind == 5)
        return false_hint(w, expression(w, type, depth));
    if (kind < 9)
        return retyped(w, type, depth);
    return type.elem == IR_PTR ? moved(w, expression(w, type, depth), false, depth)
                               : arithmetic(w, type, depth);
}

static void show(struct writer *w, struct ir_value *value) {
    ir_emit(&w->b, IR_PRINT, IR_LIST(value))->attr.text = "";
    PUSH(w->b.function->arena, w->visible, value);
}

static void statements(struct writer *w, int count);

/* One load on each side of some statements, and perhaps of a store. */
static void write_accesses(struct writer *w) {
    struct ir_type type = shape_of_bits(w, any_integer(w), below(w, 3));
    struct ir_value *pointers = expression(w, ir_with_elem(type, IR_PTR), 1);
    struct ir_value *mask = expression(w, ir_with_elem(type, IR_I1), 1);
    struct ir_value *other = leaf(w, type);
    show(w, ir_emit_value(&w->b, IR_LOAD, type, IR_LIST(pointers, mask, other)));
    statements(w, 1);
    show(w, ir_emit_value(&w->b, IR_LOAD, type, IR_LIST(pointers, mask, other)));
    if (below(w, 2))
        ir_emit(&w->b, IR_STORE, IR_LIST(pointers, mask, other));
}

static void write_assumption(struct writer *w) {
    struct ir_value *x = w->visible.items[w->visible.count - 1 - below(w, 3)];
    if (x->type.rank)
        return;
    struct ir_value *bound = constant(w, x->type);
    struct ir_value *test =
        below(w, 2) ? ir_binary(&w->b, IR_LT, x, bound) : ir_binary(&w->b, IR_LE, bound, x);
    ir_emit(&w->b, IR_ASSUME, IR_LIST(test));
}

static void write_branch(struct writer *w) {
    struct ir_type type = any_type(w);
    struct ir_value *test = expression(w, ir_scalar(IR_I1), 2);
    struct ir_value *result = ir_emit_value(&w->b, IR_IF, type, IR_LIST(test));
    struct ir_builder outside = w->b;
    for (int i = 0, visible = w->visible.count; i < 2; i++, w->visible.count = visible) {
        w->b = ir_inside(&outside, ir_block_new(outside.function));
        ir_add_region(result->op, w->b.block);
        statements(w, below(w, 2));
        ir_emit(&w->b, IR_YIELD, IR_LIST(expression(w, type, 2)));
    }
    w->b = outside;
    show(w, result);
}

static struct ir_op *start_for(struct writer *w, struct ir_type type) {
    struct ir_value *start = below(w, 2) ? constant(w, type) : expression(w, type, 1);
    int step = ONE_OF(w, 1, 2, 3, 8, 24);
    struct ir_value *stop = ir_binary_int(&w->b, IR_ADD, start, below(w, 4 * step));
    return ir_for(&w->b, start, stop, ir_const(&w->b, type, (uint64_t)step));
}

/* Its first carried value counts the trips. */
static struct ir_op *start_while(struct writer *w, struct ir_type type) {
    struct ir_value *zero = ir_const(&w->b, type, 0);
    struct ir_op *loop = ir_while(&w->b);
    struct ir_op *yield = loop->regions[0]->last;
    struct ir_value *trip = ir_carry(w->b.function, loop, zero);
    struct ir_builder inside = ir_before(w->b.function, yield);
    ir_emit(&inside, IR_TEST, IR_LIST(ir_binary_int(&inside, IR_LT, trip, below(w, 5))));
    yield->operands[0] = ir_binary_int(&inside, IR_ADD, trip, 1);
    return loop;
}

static void write_loop(struct writer *w) {
    struct ir_function *function = w->b.function;
    struct ir_value *firsts[3];
    int count = 1 + below(w, COUNT_OF(firsts));
    for (int i = 0; i < count; i++)
        firsts[i] = expression(w, any_type(w), 2);
    struct ir_type counter = ir_scalar(any_integer(w));
    struct ir_op *loop = below(w, 3) ? start_for(w, counter) : start_while(w, counter);
    struct ir_block *body = loop->regions[0];
    for (int i = 0; i < count; i++)
        ir_carry(function, loop, firsts[i]);
    struct ir_builder outside = w->b;
    int visible = w->visible.count;
    w->b = ir_before(function, body->last);
    for (int i = 0; i < body->arguments.count; i++)
        PUSH(function->arena, w->visible, body->arguments.items[i]);
    statements(w, below(w, 3));
    for (int i = loop->result_count - count; i < loop->result_count; i++) {
        struct ir_value *x = body->arguments.items[i];
        bool moves = x->type.elem != IR_I1 && below(w, 3);
        body->last->operands[i] =
            moves ? moved(w, x, below(w, 3), 1) : expression(w, x->type, below(w, 3));
    }
    w->b = outside;
    w->visible.count = visible;
    for (int i = 0; i < loop->result_count; i++)
        if (below(w, 4))
            show(w, loop->results[i]);
}

static void statements(struct writer *w, int count) {
    static void (*const nested[])(struct writer * w) = {write_accesses, write_branch, write_loop,
                                                        write_loop};
    while (count--) {
        int kind = below(w, 10);
        w->nesting++;
        if (kind < COUNT_OF(nested) && w->nesting <= MOST_NESTING)
            nested[kind](w);
        else if (kind == COUNT_OF(nested))
            write_assumption(w);
        else
            show(w, expression(w, any_type(w), 1 + below(w, 4)));
        w->nesting--;
    }
}

static struct ir_function *random_function(struct arena *arena, uint64_t seed) {
    struct ir_function *function = ir_function_new(arena, "random");
    struct writer w = {.seed = mix(seed), .b = {.function = function, .block = function->body}};
    w.favourite = param_elems[below(&w, PARAMS - 1)];
    for (int i = 0; i < PARAMS; i++)
        PUSH(arena, w.visible, ir_add_param(function, "p", param_elems[i], ONE_OF(&w, 1, 4, 16)));
    statements(&w, 1 + below(&w, 4));
    ir_emit(&w.b, IR_YIELD, 0, NULL);
    return function;
}

struct trial {
    struct arena arena;
    uint64_t seed;
    struct facts_table facts;
    const struct ir_value *belied; /* the first whose facts did not hold */
    int sound_runs;
};

static bool facts_hold(const struct machine *m, const struct ir_value *value,
                       const struct facts *facts) {
    uint64_t width = low_bits(ir_width(value->type.elem));
    for (int i = 0; i < ir_element_count(value->type); i++) {
        wide_int x = element(m, value, i);
        uint64_t base = (uint64_t)element(m, value, i & (int)~facts->known);
        uint64_t distance = (uint64_t)facts_distance(facts, (uint32_t)i & facts->known);
        if (x < facts->least || x > facts->most || ((base + distance) ^ (uint64_t)x) & width ||
            (base & low_bits(facts->low_bits)) != facts->residue)
            return false;
    }
    return !(facts->known & ~ir_index_mask(value->type));
}

static void check_facts(struct machine *m, const struct ir_value *value) {
    struct trial *t = m->data;
    if (!t->belied && !facts_hold(m, value, facts_of(&t->facts, value)))
        t->belied = value;
}

static void fail_on(const struct ir_function *function, const char *complaint) {
    struct text listing = {.arena = function->arena};
    ir_print(&listing, function);
    fail(KILN_ERROR_INTERNAL, "%s in\n%s", complaint, text_string(&listing));
}

/* Runs the function on the arguments of run `n`, checking its facts. */
static struct machine run(struct trial *t, struct ir_function *function, uint64_t n) {
    uint64_t seed = t->seed * RUNS + n;
    uint64_t arguments[PARAMS];
    for (int i = 0; i < PARAMS; i++)
        arguments[i] =
            edgy_bits(&seed, param_elems[i]) & -(uint64_t)function->params.items[i].divisor;
    struct machine m = {.values = NEW_ARRAY(&t->arena, tile, function->value_count),
                        .program = n ? (uint32_t)(any_bits(&seed) % PROGRAMS) : PROGRAMS - 1,
                        .watch = check_facts,
                        .data = t};
    t->belied = NULL;
    interpret(&m, function, arguments);
    if (t->belied && !m.is_void)
        fail_on(function, arena_format(&t->arena, "the facts of %%%d are false", t->belied->id));
    return m;
}

static void try_function(void *data) {
    struct trial *t = data;
    struct ir_function *function = random_function(&t->arena, t->seed);
    struct machine plain[RUNS];
    ir_verify(function);
    t->facts = facts_analyse(function, grid_limit);
    for (uint64_t n = 0; n < RUNS; n++)
        plain[n] = run(t, function, n);

    ir_optimise(function, grid_limit);
    ir_verify(function);
    t->facts = facts_analyse(function, grid_limit);
    for (uint64_t n = 0; n < RUNS; n++) {
        if (plain[n].is_void)
            continue;
        /* Hoisting may bring a division by zero to where it runs, with a result that is unused. */
        struct machine optimised = run(t, function, n);
        t->sound_runs += !optimised.is_void;
        if (!optimised.is_void && optimised.printed != plain[n].printed)
            fail_on(random_function(&t->arena, t->seed), "optimising changes a value");
    }
}

static void facts_hold_and_passes_keep_every_value(void **state) {
    (void)state;
    const char *wanted = getenv("ANALYSIS_COUNT");
    int count = wanted ? atoi(wanted) : DEFAULT_COUNT;
    struct trial t = {0};
    for (; t.seed < (uint64_t)count; t.seed++) {
        kiln_status status = protect(try_function, &t);
        arena_release(&t.arena);
        if (status != KILN_OK)
            print_error("seed %d: %s\n", (int)t.seed, error_message());
        assert_int_equal(status, KILN_OK);
    }
    assert_true(t.sound_runs > count * RUNS / 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(facts_hold_and_passes_keep_every_value)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

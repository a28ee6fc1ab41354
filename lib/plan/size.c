#include "lib/plan/size.h"

#include "autotune/argument.h"
#include "base/bits.h"

#include <string.h>

static const struct size *keep(struct arena *arena, struct size size) {
    return arena_copy(arena, &size, 1, sizeof size);
}

const struct size *size_constant(struct arena *arena, struct expr_value value) {
    kiln_arg arg;
    struct text text = {.arena = arena};
    expr_value_store(value, &arg);
    arg_describe(&text, &arg);
    return keep(arena, (struct size){.code = {.op = EXPR_CONSTANT, .constant = value},
                                     .text = text.bytes,
                                     .needs_brackets = text.bytes[0] == '-'});
}

const struct size *size_integer(struct arena *arena, int64_t integer) {
    return size_constant(arena, (struct expr_value){KILN_ARG_INT, .i = integer});
}

const struct size *size_of_slot(struct arena *arena, int slot, const char *text) {
    return keep(arena, (struct size){.code = {.op = EXPR_SLOT, .slot = slot},
                                     .text = arena_string(arena, text)});
}

const struct size *size_of_axis(struct arena *arena, enum expr_op fact, int slot, int axis,
                                const char *text) {
    struct expr code = {.op = fact,
                        .a = &size_of_slot(arena, slot, "")->code,
                        .b = &size_integer(arena, axis)->code};
    return keep(arena, (struct size){.code = code, .text = arena_string(arena, text)});
}

static const char *bracketed(struct arena *arena, const struct size *size) {
    return size->needs_brackets ? arena_format(arena, "(%s)", size->text) : size->text;
}

/* Gives `size` its operands, of which the last ones may be NULL, and folds it if they are fixed. */
static const struct size *combine(struct arena *arena, struct size size, const struct size *a,
                                  const struct size *b, const struct size *c) {
    const struct size *operands[] = {a, b, c};
    const struct expr **places[] = {&size.code.a, &size.code.b, &size.code.c};
    bool is_fixed = true;
    size.operations = 1;
    for (int i = 0; i < COUNT_OF(operands) && operands[i]; i++) {
        *places[i] = &operands[i]->code;
        size.operations += operands[i]->operations;
        size.depth = MAX(size.depth, operands[i]->depth + 1);
        is_fixed &= size_is_fixed(operands[i]);
    }
    if (size.operations > SIZE_MAX_OPERATIONS || size.depth > SIZE_MAX_DEPTH)
        fail(KILN_ERROR_LIMIT,
             "a size is past the limit on one expression (%d operations, %d deep)",
             SIZE_MAX_OPERATIONS, SIZE_MAX_DEPTH);
    return is_fixed ? size_constant(arena, size_value(&size, NULL)) : keep(arena, size);
}

const struct size *size_unary(struct arena *arena, enum py_operator op, const struct size *a) {
    const char *text = arena_format(arena, "%s%s%s", py_operator_spelling(op),
                                    op == PY_OP_NOT ? " " : "", bracketed(arena, a));
    struct size size = {.code = {.op = EXPR_UNARY, .sign = op}, text, .needs_brackets = true};
    return combine(arena, size, a, NULL, NULL);
}

static enum expr_op kind_of(enum py_operator op) {
    if (op == PY_OP_AND || op == PY_OP_OR)
        return op == PY_OP_AND ? EXPR_AND : EXPR_OR;
    return op >= PY_OP_EQ && op <= PY_OP_GE ? EXPR_COMPARISON : EXPR_BINARY;
}

const struct size *size_binary(struct arena *arena, enum py_operator op, const struct size *a,
                               const struct size *b) {
    int neutral = op == PY_OP_MUL;
    if ((op == PY_OP_ADD || op == PY_OP_MUL) && (size_is(a, neutral) || size_is(b, neutral)))
        return size_is(a, neutral) ? b : a;
    const char *text = arena_format(arena, "%s %s %s", bracketed(arena, a),
                                    py_operator_spelling(op), bracketed(arena, b));
    struct size size = {.code = {.op = kind_of(op), .sign = op}, text, .needs_brackets = true};
    return combine(arena, size, a, b, NULL);
}

const struct size *size_function(struct arena *arena, enum expr_op op, const char *name,
                                 const struct size *a, const struct size *b) {
    const char *text =
        arena_format(arena, "%s(%s%s%s)", name, a->text, b ? ", " : "", b ? b->text : "");
    return combine(arena, (struct size){.code = {.op = op}, .text = text}, a, b, NULL);
}

const struct size *size_math(struct arena *arena, double (*math)(double), const char *name,
                             const struct size *a) {
    const char *text = arena_format(arena, "%s(%s)", name, a->text);
    return combine(arena, (struct size){.code = {.op = EXPR_MATH, .math = math}, .text = text}, a,
                   NULL, NULL);
}

const struct size *size_select(struct arena *arena, const struct size *test, const struct size *yes,
                               const struct size *no) {
    const char *text = arena_format(arena, "%s if %s else %s", bracketed(arena, yes),
                                    bracketed(arena, test), bracketed(arena, no));
    struct size size = {.code = {.op = EXPR_SELECT}, text, .needs_brackets = true};
    return combine(arena, size, test, yes, no);
}

bool size_same(const struct size *a, const struct size *b) {
    return a == b || strcmp(a->text, b->text) == 0;
}

struct expr_value size_value(const struct size *size, const kiln_arg *const *slots) {
    struct expr_value value = expr_run(&size->code, slots);
    if (value.kind == EXPR_UNKNOWN)
        fail(KILN_ERROR_ARGUMENT, "%s has no value: it overflows, or is undefined", size->text);
    return value;
}

int64_t size_integer_value(const struct size *size, const kiln_arg *const *slots) {
    struct expr_value value = size_value(size, slots);
    if (value.kind == KILN_ARG_FLOAT)
        fail(KILN_ERROR_ARGUMENT, "%s is a float, where an integer is needed", size->text);
    return value.i;
}

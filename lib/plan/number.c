/* Sizes as Python's values. */
#include "base/bits.h"
#include "lib/plan/tracer.h"

#include <math.h>
#include <string.h>

static const struct py_foreign_class size_class;

struct py_value *number_value(struct py *py, const struct size *size) {
    struct expr_value value = size->code.constant;
    if (!size_is_fixed(size))
        return py_foreign(py, &size_class, (void *)size);
    if (value.kind == KILN_ARG_FLOAT)
        return py_float(py, value.f);
    return value.kind == KILN_ARG_BOOL ? py_bool(value.i) : py_int(py, value.i);
}

static const struct size *find_unfixed(struct py *py, struct py_value *value) {
    const struct size *size = py_foreign_data(value, &size_class);
    return size ? size : tensor_as_number(py, value);
}

const struct size *number_find(struct py *py, struct py_value *value) {
    if (!py_is_number(value))
        return find_unfixed(py, value);
    if (value->kind == PY_FLOAT)
        return size_constant(plan_arena(py), (struct expr_value){KILN_ARG_FLOAT, .f = value->real});
    kiln_arg_kind kind = value->kind == PY_BOOL ? KILN_ARG_BOOL : KILN_ARG_INT;
    return size_constant(plan_arena(py), (struct expr_value){kind, .i = py_as_int64(py, value)});
}

const struct size *number_size(struct py *py, struct py_value *value) {
    const struct size *size = number_find(py, value);
    if (!size)
        py_raise(py, "TypeError", "a number is needed, not %s", py_type_name(py_unwrap(py, value)));
    return size;
}

struct py_value *number_binary(struct py *py, enum py_operator op, struct py_value *left,
                               struct py_value *right) {
    const struct size *a = number_find(py, left);
    const struct size *b = a ? number_find(py, right) : NULL;
    return b ? number_value(py, size_binary(plan_arena(py), op, a, b)) : NULL;
}

static struct py_value *unary(struct py *py, enum py_operator op, struct py_value *self) {
    return number_value(py, size_unary(plan_arena(py), op, self->foreign.data));
}

static bool truth(struct py *py, struct py_value *self) {
    const struct size *size = self->foreign.data;
    py_fail(py, KILN_ERROR_UNSUPPORTED, "a plan cannot branch on %s, which its inputs decide",
            size->text);
}

static void repr(struct py *py, struct py_value *self, struct text *out) {
    (void)py;
    text_add(out, ((const struct size *)self->foreign.data)->text);
}

static const struct py_foreign_class size_class = {
    .name = "SymInt",
    .binary = number_binary,
    .compare = number_binary,
    .unary = unary,
    .truth = truth,
    .repr = repr,
};

/* ---- Functions ---- */

static const struct function {
    const char *name;
    enum expr_op op;
    int fewest, most; /* arguments */
} functions[] = {
    {"min", EXPR_MIN, 2, INT32_MAX}, {"max", EXPR_MAX, 2, INT32_MAX},
    {"cdiv", EXPR_CDIV, 2, 2},       {"abs", EXPR_ABS, 1, 1},
    {"int", EXPR_INT, 1, 1},         {"trunc", EXPR_INT, 1, 1},
    {"bool", EXPR_BOOL, 1, 1},       {"ceil", EXPR_CEIL, 1, 1},
    {"floor", EXPR_FLOOR, 1, 1},     {"next_power_of_2", EXPR_NEXT_POWER, 1, 1},
    {"round", EXPR_ROUND, 1, 1},
};

static const struct real_function {
    const char *name;
    double (*math)(double);
} real_functions[] = {
    {"sqrt", sqrt}, {"log2", log2}, {"sin", sin},   {"cos", cos},   {"tan", tan},   {"asin", asin},
    {"acos", acos}, {"atan", atan}, {"sinh", sinh}, {"cosh", cosh}, {"tanh", tanh},
};

static struct py_value *apply(struct py *py, const struct function *function,
                              const struct py_args *args) {
    struct arena *arena = plan_arena(py);
    const struct size *size = number_size(py, args->values[0]);
    if (args->count == 1)
        size = size_function(arena, function->op, function->name, size, NULL);
    for (int i = 1; i < args->count; i++)
        size = size_function(arena, function->op, function->name, size,
                             number_size(py, args->values[i]));
    return number_value(py, size);
}

struct py_value *number_call(struct py *py, const char *name, const struct py_args *args) {
    bool has_size = false;
    for (int i = 0; i < args->count; i++)
        has_size |= py_foreign_data(args->values[i], &size_class) != NULL;
    /* An expression may turn out fixed, and PyTorch's function is not there for it either. */
    if ((!has_size && strcmp(name, "sym_float") != 0) || args->keyword_count)
        return NULL;
    if (args->count == 1 && has_word("float sym_float", name))
        return number_binary(py, PY_OP_MUL, args->values[0], py_float(py, 1));
    for (const struct function *f = functions; f < functions + COUNT_OF(functions); f++)
        if (strcmp(f->name, name) == 0 && args->count >= f->fewest && args->count <= f->most)
            return apply(py, f, args);
    for (int i = 0; args->count == 1 && i < COUNT_OF(real_functions); i++)
        if (strcmp(real_functions[i].name, name) == 0)
            return number_value(py, size_math(plan_arena(py), real_functions[i].math, name,
                                              number_size(py, args->values[0])));
    return NULL;
}

/* Expressions that would otherwise ask for a size's truth. */

static struct py_value *choose(struct py_frame *frame, const struct py_node *node) {
    struct py *py = frame->py;
    struct py_value *value = py_eval(frame, node->test);
    const struct size *test = find_unfixed(py, value);
    if (!test)
        return py_eval(frame, py_truth(py, value) ? node->body : node->orelse);
    const struct size *yes = number_size(py, py_eval(frame, node->body));
    const struct size *no = number_size(py, py_eval(frame, node->orelse));
    return number_value(py, size_select(plan_arena(py), test, yes, no));
}

static struct py_value *connect(struct py_frame *frame, const struct py_node *node) {
    struct py *py = frame->py;
    struct py_value *value = py_eval(frame, node->items[0]);
    for (int i = 1; i < node->count; i++) {
        const struct size *size = find_unfixed(py, value);
        if (!size && py_truth(py, value) == (node->op == PY_OP_OR))
            break;
        value = py_eval(frame, node->items[i]);
        if (size)
            value = number_value(
                py, size_binary(plan_arena(py), node->op, size, number_size(py, value)));
    }
    return value;
}

struct py_value *number_expression(struct py_frame *frame, const struct py_node *node) {
    if (node->kind == NODE_IF_EXP)
        return choose(frame, node);
    return node->kind == NODE_BOOL_OP ? connect(frame, node) : NULL;
}

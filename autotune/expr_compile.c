/* From a syntax tree to expression code. Anything that the code cannot say ends the attempt. */
#include "autotune/expr.h"

#include "autotune/argument.h"
#include "autotune/mirror.h"
#include "base/bits.h"
#include "codegen/triton/language.h"

#include <string.h>

enum {
    MAX_OPERANDS = 16 /* of one `and`, `in` or call: each makes the code one level deeper */
};

struct compiler {
    struct arena *arena;
    struct scope *scope;
    struct known known;
    struct py_frame *frame;
    const char *dictionary;
    const struct py_node *root;
    const struct expr *result;
};

static const struct function {
    const char *module, *name;
    enum expr_op op;
    int least, most; /* arguments */
} functions[] = {
    {NULL, "min", EXPR_MIN, 2, MAX_OPERANDS},
    {NULL, "max", EXPR_MAX, 2, MAX_OPERANDS},
    {NULL, "abs", EXPR_ABS, 1, 1},
    {NULL, "int", EXPR_INT, 1, 1},
    {NULL, "bool", EXPR_BOOL, 1, 1},
    {"triton", "cdiv", EXPR_CDIV, 2, 2},
    {"triton", "next_power_of_2", EXPR_NEXT_POWER, 1, 1},
    {"math", "ceil", EXPR_CEIL, 1, 1},
    {"math", "floor", EXPR_FLOOR, 1, 1},
};

static const struct method {
    const char *name;
    enum expr_op op;
    int count; /* of arguments; -1 for an attribute */
} methods[] = {
    {"size", EXPR_SIZE, 1},          {"stride", EXPR_STRIDE, 1},
    {"numel", EXPR_ELEMENTS, 0},     {"dim", EXPR_RANK, 0},
    {"element_size", EXPR_WIDTH, 0}, {"is_contiguous", EXPR_CONTIGUOUS, 0},
    {"data_ptr", EXPR_ADDRESS, 0},   {"ndim", EXPR_RANK, -1},
    {"dtype", EXPR_DTYPE, -1},
};

static const struct expr *compile(struct compiler *c, const struct py_node *node);

static _Noreturn void give_up(void) {
    fail(KILN_ERROR_UNSUPPORTED, "expression code cannot say this");
}

static const struct expr *emit(struct compiler *c, struct expr expr) {
    return arena_copy(c->arena, &expr, 1, sizeof expr);
}

static const struct expr *constant(struct compiler *c, struct expr_value value) {
    return emit(c, (struct expr){EXPR_CONSTANT, .constant = value});
}

static bool is_constant(const struct expr *expr) {
    return !expr || expr->op == EXPR_CONSTANT;
}

static bool is_constant_of(const struct expr *expr, kiln_arg_kind kind) {
    return expr->op == EXPR_CONSTANT && expr->constant.kind == kind;
}

static bool is_constant_power(const struct expr *expr) {
    return is_constant_of(expr, KILN_ARG_INT) && expr->constant.i > 0 &&
           is_power_of_two((uint64_t)expr->constant.i);
}

/* The short cuts that expr_run takes in line. */
static struct expr shorten(struct expr e) {
    if (e.op == EXPR_CDIV && e.a->op == EXPR_SLOT && is_constant_power(e.b))
        return (struct expr){EXPR_BLOCKS, .slot = e.a->slot,
                             .constant.i = floor_log2((uint64_t)e.b->constant.i)};
    if (e.op != EXPR_COMPARISON)
        return e;
    if ((e.sign == PY_OP_IS || e.sign == PY_OP_IS_NOT) && e.a->op == EXPR_SLOT &&
        is_constant_of(e.b, KILN_ARG_NONE))
        return (struct expr){EXPR_IS_NONE, .slot = e.a->slot, .constant.i = e.sign == PY_OP_IS};
    if (e.sign == PY_OP_EQ && is_constant_of(e.b, KILN_ARG_INT) && e.b->constant.i == 0 &&
        e.a->op == EXPR_BINARY && e.a->sign == PY_OP_MOD && e.a->a->op == EXPR_SLOT &&
        is_constant_power(e.a->b))
        return (struct expr){EXPR_DIVISIBLE, .slot = e.a->a->slot,
                             .constant.i = e.a->b->constant.i - 1};
    return e;
}

static const struct expr *fold(struct compiler *c, struct expr expr) {
    if (is_constant(expr.a) && is_constant(expr.b) && is_constant(expr.c))
        return constant(c, expr_run_tree(&expr, NULL));
    return emit(c, shorten(expr));
}

static const struct expr *apply(struct compiler *c, enum expr_op op, const struct expr *a,
                                const struct expr *b) {
    return fold(c, (struct expr){op, .a = a, .b = b});
}

static const struct expr *operate(struct compiler *c, enum expr_op op, enum py_operator sign,
                                  const struct expr *a, const struct expr *b) {
    return fold(c, (struct expr){op, sign, .a = a, .b = b});
}

static const struct expr *join(struct compiler *c, enum expr_op op, const struct expr *so_far,
                               const struct expr *next) {
    return so_far ? apply(c, op, so_far, next) : next;
}

static const struct expr *python_constant(struct compiler *c, struct py_value *value) {
    struct py *py = c->frame->py;
    value = py_unwrap(py, value);
    kiln_dtype tensor_type = mirror_as_dtype(py, value);
    if (tensor_type)
        return constant(c,
                        (struct expr_value){KILN_ARG_DTYPE, .i = EXPR_TORCH_DTYPE + tensor_type});
    if (!py_is_number(value) && value->kind != PY_NONE && value->kind != PY_STR &&
        !tl_as_dtype(value))
        give_up();
    kiln_arg arg = c->scope->from_python(c->scope->owner, c->arena, value);
    const kiln_arg *kept = value->kind == PY_STR ? arena_copy(c->arena, &arg, 1, sizeof arg) : &arg;
    return constant(c, expr_value_of(kept));
}

static bool is_variable(const struct compiler *c, const char *name) {
    if (c->dictionary)
        return !strcmp(name, c->dictionary);
    return known_find(c->known, name) || scope_find(c->scope, name) >= 0;
}

static bool depends_on_call(const struct compiler *c, const struct py_node *node) {
    if (node->kind == NODE_NAMED || (node->kind == NODE_NAME && is_variable(c, node->text)))
        return true;
    for (int i = 0; i < py_child_count(node); i++) {
        if (py_child(node, i) && depends_on_call(c, py_child(node, i)))
            return true;
    }
    return false;
}

static struct py_value *evaluate(struct compiler *c, const struct py_node *node) {
    if (depends_on_call(c, node))
        give_up();
    return py_eval(c->frame, node);
}

static const struct expr *variable(struct compiler *c, const char *name) {
    const kiln_arg *value = known_find(c->known, name);
    int slot = scope_find(c->scope, name);
    if (!value && slot < 0)
        give_up();
    if (!value)
        value = c->scope->fixed[slot];
    return value ? constant(c, expr_value_of(value))
                 : emit(c, (struct expr){EXPR_SLOT, .slot = slot});
}

static bool is_dictionary(const struct compiler *c, const struct py_node *node) {
    return c->dictionary && node->kind == NODE_NAME && !strcmp(node->text, c->dictionary);
}

static bool is_attribute(const struct py_node *node, const char *name) {
    return node->kind == NODE_ATTRIBUTE && !strcmp(node->text, name);
}

static const struct expr *item(struct compiler *c, const struct py_node *key) {
    return variable(c, py_as_string(c->frame->py, evaluate(c, key)));
}

static const struct expr *subscript(struct compiler *c, const struct py_node *node) {
    const struct py_node *whole = node->value;
    if (is_dictionary(c, whole))
        return item(c, node->index);
    if (is_attribute(whole, "shape"))
        return apply(c, EXPR_SIZE, compile(c, whole->value), compile(c, node->index));
    if (whole->kind != NODE_CALL || whole->count ||
        !(is_attribute(whole->callee, "size") || is_attribute(whole->callee, "stride")))
        give_up();
    return apply(c, is_attribute(whole->callee, "size") ? EXPR_SIZE : EXPR_STRIDE,
                 compile(c, whole->callee->value), compile(c, node->index));
}

static const struct expr *member(struct compiler *c, const struct py_node *attribute,
                                 const struct py_node *const *arguments, int count) {
    if (count == 1 && is_dictionary(c, attribute->value) && is_attribute(attribute, "get"))
        return item(c, arguments[0]);
    for (int i = 0; i < COUNT_OF(methods); i++) {
        if (methods[i].count == count && is_attribute(attribute, methods[i].name))
            return apply(c, methods[i].op, compile(c, attribute->value),
                         count == 1 ? compile(c, arguments[0]) : NULL);
    }
    give_up();
}

static const struct function *find_function(struct py *py, const struct py_value *callee) {
    for (const struct function *f = functions; f < functions + COUNT_OF(functions); f++) {
        const struct py_value *value =
            f->module ? py_getattr(py, py_import(py, f->module), f->name) : py_builtin(py, f->name);
        if (value == callee || (value->kind == PY_NATIVE && callee->kind == PY_NATIVE &&
                                value->native == callee->native))
            return f;
    }
    give_up();
}

static const struct expr *call(struct compiler *c, const struct py_node *node) {
    if (node->callee->kind == NODE_ATTRIBUTE && depends_on_call(c, node->callee))
        return member(c, node->callee, node->items, node->count);
    const struct function *function = find_function(c->frame->py, evaluate(c, node->callee));
    if (node->count < function->least || node->count > function->most)
        give_up();
    const struct expr *result = compile(c, node->items[0]);
    for (int i = 1; i < node->count; i++)
        result = apply(c, function->op, result, compile(c, node->items[i]));
    return node->count == 1 ? apply(c, function->op, result, NULL) : result;
}

static const struct expr *membership(struct compiler *c, const struct expr *left,
                                     const struct py_node *comparison) {
    struct py_value *choices = py_unwrap(c->frame->py, evaluate(c, comparison->right));
    if (!py_is_sequence(choices) || choices->count < 1 || choices->count > MAX_OPERANDS)
        give_up();
    const struct expr *any = NULL;
    for (int i = 0; i < choices->count; i++) {
        const struct expr *choice = python_constant(c, choices->items[i]);
        any = join(c, EXPR_OR, any, operate(c, EXPR_COMPARISON, PY_OP_EQ, left, choice));
    }
    return comparison->op == PY_OP_IN ? any : operate(c, EXPR_UNARY, PY_OP_NOT, any, NULL);
}

static const struct expr *comparisons(struct compiler *c, const struct py_node *node) {
    const struct expr *left = compile(c, node->left);
    const struct expr *all = NULL;
    for (int i = 0; i < node->count; i++) {
        const struct py_node *comparison = node->items[i];
        if (comparison->op == PY_OP_IN || comparison->op == PY_OP_NOT_IN) {
            /* The code repeats an operand for each use, so it must be a cheap one. */
            if (node->count > 1 || (left->a && left->a->a))
                give_up();
            return membership(c, left, comparison);
        }
        const struct expr *right = compile(c, comparison->right);
        if (i + 1 < node->count && right->a && right->a->a)
            give_up();
        all = join(c, EXPR_AND, all, operate(c, EXPR_COMPARISON, comparison->op, left, right));
        left = right;
    }
    return all;
}

static const struct expr *logic(struct compiler *c, const struct py_node *node) {
    const struct expr *result = NULL;
    for (int i = 0; i < node->count; i++)
        result =
            join(c, node->op == PY_OP_AND ? EXPR_AND : EXPR_OR, result, compile(c, node->items[i]));
    return result;
}

static const struct expr *compile(struct compiler *c, const struct py_node *node) {
    if (!depends_on_call(c, node))
        return python_constant(c, py_eval(c->frame, node));
    if (node->count > MAX_OPERANDS)
        give_up();
    switch (node->kind) {
    case NODE_NAME:
        if (c->dictionary)
            give_up();
        return variable(c, node->text);
    case NODE_UNARY:
        return operate(c, EXPR_UNARY, node->op, compile(c, node->value), NULL);
    case NODE_BINARY:
        return operate(c, EXPR_BINARY, node->op, compile(c, node->left), compile(c, node->right));
    case NODE_BOOL_OP:
        return logic(c, node);
    case NODE_COMPARE:
        return comparisons(c, node);
    case NODE_IF_EXP:
        return fold(c, (struct expr){EXPR_SELECT, .a = compile(c, node->test),
                                     .b = compile(c, node->body), .c = compile(c, node->orelse)});
    case NODE_SUBSCRIPT:
        return subscript(c, node);
    case NODE_ATTRIBUTE:
        return member(c, node, NULL, -1);
    case NODE_CALL:
        return call(c, node);
    default:
        give_up();
    }
}

static void compile_root(struct py *py, void *data) {
    (void)py;
    struct compiler *c = data;
    py_enter(c->frame);
    c->result = compile(c, c->root);
    py_leave(c->frame);
}

const struct expr *expr_compile(struct arena *arena, struct scope *scope, struct known known,
                                struct py_frame *frame, const char *dictionary,
                                const struct py_node *node) {
    struct compiler c = {arena, scope, known, frame, dictionary, node, NULL};
    if (node->depth <= EXPR_MAX_DEPTH &&
        py_protect(frame->py, compile_root, &c) == KILN_ERROR_MEMORY)
        fail_with(KILN_ERROR_MEMORY);
    return c.result;
}

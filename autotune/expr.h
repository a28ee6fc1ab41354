/* Expression code: the small part of Python that a warm launch can afford.
 *
 * An expression is a tree of these nodes over a call's slots. Running one allocates nothing and
 * takes no lock. It gives Python's answer or none at all: on overflow, a division by zero or an
 * operand of an unusual type, the result is EXPR_UNKNOWN, and formula.h asks the evaluator, which
 * knows the answer or the right words for the error. */
#ifndef AUTOTUNE_EXPR_H
#define AUTOTUNE_EXPR_H

#include "autotune/scope.h"
#include "base/hint.h"

enum {
    EXPR_UNKNOWN = KILN_ARG_DEFAULT,
    EXPR_TORCH_DTYPE = 256, /* added to a tensor's dtype, which equals none of Triton's */
    EXPR_MAX_DEPTH = 24
};

/* None, a bool, an int, a float and a dtype are held here. Anything else is in `other`. */
struct expr_value {
    uint64_t kind; /* a kiln_arg_kind. An unsigned integer that fits is a KILN_ARG_INT. */
    union {
        int64_t i;
        double f;
        const kiln_arg *other;
    };
};

enum expr_op {
    EXPR_CONSTANT,
    EXPR_SLOT,
    EXPR_BLOCKS,     /* cdiv(slot, 1 << constant): the commonest grid */
    EXPR_IS_NONE,    /* slot is None, or with a false constant, is not */
    EXPR_DIVISIBLE,  /* slot % (constant + 1) == 0, for a power of two */
    EXPR_UNARY,      /* sign a */
    EXPR_BINARY,     /* a sign b */
    EXPR_COMPARISON, /* a sign b */
    EXPR_AND,
    EXPR_OR,
    EXPR_SELECT, /* b if a else c */
    /* Functions. */
    EXPR_MIN,
    EXPR_MAX,
    EXPR_CDIV,
    EXPR_ABS,
    EXPR_INT,
    EXPR_BOOL,
    EXPR_CEIL,
    EXPR_FLOOR,
    EXPR_ROUND,
    EXPR_NEXT_POWER,
    EXPR_MATH, /* math(a) */
    /* Facts about the memory a, and its axis b. */
    EXPR_SIZE,
    EXPR_STRIDE,
    EXPR_ELEMENTS,
    EXPR_RANK,
    EXPR_DTYPE,
    EXPR_WIDTH,
    EXPR_ADDRESS,
    EXPR_CONTIGUOUS
};

struct expr {
    enum expr_op op;
    enum py_operator sign;
    int slot;
    struct expr_value constant;
    const struct expr *a, *b, *c;
    double (*math)(double);
};

static inline struct expr_value expr_value_of(const kiln_arg *arg) {
    if (arg->kind == KILN_ARG_INT || arg->kind == KILN_ARG_FLOAT)
        return (struct expr_value){arg->kind, .i = arg->as.i};
    if (arg->kind <= KILN_ARG_BOOL)
        return (struct expr_value){arg->kind, .i = arg->kind == KILN_ARG_BOOL && arg->as.i};
    if (arg->kind == KILN_ARG_UINT)
        return (struct expr_value){arg->as.i >= 0 ? KILN_ARG_INT : EXPR_UNKNOWN, .i = arg->as.i};
    if (arg->kind == KILN_ARG_DTYPE)
        return (struct expr_value){KILN_ARG_DTYPE, .i = arg->dtype};
    return (struct expr_value){arg->kind, .other = arg};
}

static inline void expr_value_store(struct expr_value value, kiln_arg *arg) {
    if (value.kind <= KILN_ARG_FLOAT)
        *arg = (kiln_arg){.kind = (uint8_t)value.kind, .as.i = value.i};
    else if (value.kind == KILN_ARG_DTYPE)
        *arg = kiln_type((kiln_dtype)(value.i % EXPR_TORCH_DTYPE));
    else
        *arg = *value.other;
}

/* Compiles into `arena`, or gives NULL if the code cannot say this. If `dictionary` is
 * NULL, slots go by their names; otherwise they are the items of that variable, as in a heuristic.
 * Whatever does not depend on the call is evaluated now, in `frame`. */
const struct expr *expr_compile(struct arena *arena, struct scope *scope, struct known known,
                                struct py_frame *frame, const char *dictionary,
                                const struct py_node *node);

struct expr_value expr_run_tree(const struct expr *expr, const kiln_arg *const *slots);

/* The commonest shapes are done in line. */
static IN_LINE struct expr_value expr_run(const struct expr *expr, const kiln_arg *const *slots) {
    if (expr->op == EXPR_CONSTANT)
        return expr->constant;
    if (expr->op > EXPR_DIVISIBLE)
        return expr_run_tree(expr, slots);
    struct expr_value value = expr_value_of(slots[expr->slot]);
    if (expr->op == EXPR_SLOT || value.kind == EXPR_UNKNOWN)
        return value;
    if (expr->op == EXPR_IS_NONE)
        return (struct expr_value){KILN_ARG_BOOL,
                                   .i = (value.kind == KILN_ARG_NONE) == expr->constant.i};
    if (value.kind != KILN_ARG_INT)
        return (struct expr_value){EXPR_UNKNOWN, {0}};
    if (expr->op == EXPR_DIVISIBLE)
        return (struct expr_value){KILN_ARG_BOOL, .i = !(value.i & expr->constant.i)};
    int64_t whole = value.i >> expr->constant.i;
    bool has_rest = (uint64_t)whole << expr->constant.i != (uint64_t)value.i;
    return (struct expr_value){KILN_ARG_INT, .i = whole + has_rest};
}

#endif

/* Sizes: numbers that a plan works out from its inputs. They are expression code (see
 * autotune/expr.h) with a spelling for messages. Most are integers, but floats and bools occur. */
#ifndef LIB_PLAN_SIZE_H
#define LIB_PLAN_SIZE_H

#include "autotune/expr.h"

enum {
    SIZE_MAX_OPERATIONS = 4096, /* in one size, a shared part counted at each use */
    SIZE_MAX_DEPTH = 128
};

struct size {
    struct expr code;
    const char *text;
    int operations, depth;
    bool needs_brackets;
};

/* All of these allocate in the arena. */
const struct size *size_constant(struct arena *arena, struct expr_value value);
const struct size *size_integer(struct arena *arena, int64_t integer);
/* The number in a slot. */
const struct size *size_of_slot(struct arena *arena, int slot, const char *text);
/* EXPR_SIZE or EXPR_STRIDE of the tensor in a slot. */
const struct size *size_of_axis(struct arena *arena, enum expr_op fact, int slot, int axis,
                                const char *text);
const struct size *size_unary(struct arena *arena, enum py_operator op, const struct size *a);
/* Arithmetic, a comparison, `and` or `or`. */
const struct size *size_binary(struct arena *arena, enum py_operator op, const struct size *a,
                               const struct size *b);
/* A function such as EXPR_MIN, spelled `name`. `b` is NULL if it takes one argument. */
const struct size *size_function(struct arena *arena, enum expr_op op, const char *name,
                                 const struct size *a, const struct size *b);
/* A function of Python's `math`, from floats to floats. */
const struct size *size_math(struct arena *arena, double (*math)(double), const char *name,
                             const struct size *a);
const struct size *size_select(struct arena *arena, const struct size *test, const struct size *yes,
                               const struct size *no);

static inline bool size_is_fixed(const struct size *size) {
    return size->code.op == EXPR_CONSTANT;
}

static inline bool size_is(const struct size *size, int64_t integer) {
    return size_is_fixed(size) && size->code.constant.kind == KILN_ARG_INT &&
           size->code.constant.i == integer;
}

/* Whether they are written alike. Others may yet be equal. */
bool size_same(const struct size *a, const struct size *b);

/* These fail with KILN_ERROR_ARGUMENT on overflow, a division by zero and the like. */
struct expr_value size_value(const struct size *size, const kiln_arg *const *slots);
int64_t size_integer_value(const struct size *size, const kiln_arg *const *slots);

#endif

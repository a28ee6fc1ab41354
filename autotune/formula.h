/* A formula: one value that a launch works out from its arguments.
 *
 * It is an expression over the slots' names (a grid's axis, a key, a constraint), or a function of
 * the dictionary of arguments (a heuristic). Where it can, it runs as expression code. Otherwise it
 * takes the slower path: the evaluator runs it once for each different call, and repeats cost a
 * hash of the arguments. */
#ifndef AUTOTUNE_FORMULA_H
#define AUTOTUNE_FORMULA_H

#include "autotune/expr.h"

struct formula {
    struct expr code; /* a constant EXPR_UNKNOWN if there is none */
    struct scope *scope;
    struct known known;
    const struct py_node *expression;
    struct py_value *function; /* it lasts */
};

/* These run inside the scope's `run`, and `known` must last as long as the scope. */

/* Parses expressions with commas between them into a TUPLE, and refuses a name that means nothing.
 * `what` is the text's name in messages, and `options` are further names, which end with NULL. */
const struct py_node *formula_parse(struct py *py, struct scope *scope, const char *what,
                                    const char *text, const char *const *options);
/* The text of one of those expressions, in the scope's arena. */
const char *formula_text(struct scope *scope, const struct py_node *expression);
/* The first name in the expression of a slot for which `test` holds, or NULL. */
const char *formula_find_slot(const struct scope *scope, const struct py_node *expression,
                              const bool *test);
/* A frame for texts: the module's globals, and the helpers that every text may use. */
struct py_frame *formula_frame(struct py *py, const struct scope *scope);

struct formula formula_of_expression(struct py *py, struct scope *scope, struct known known,
                                     const struct py_node *expression);
struct formula formula_of_function(struct py *py, struct scope *scope, struct known known,
                                   struct py_value *function);
struct formula formula_of_slot(struct scope *scope, int slot);
struct formula formula_of_integer(int64_t integer);

/* These run outside it. What a result points to lasts as long as the scope or the slots. */

kiln_status formula_run_slowly(const struct formula *formula, const kiln_arg *const *slots,
                               struct expr_value *result);

static inline kiln_status formula_run(const struct formula *formula, const kiln_arg *const *slots,
                                      struct expr_value *result) {
    *result = expr_run(&formula->code, slots);
    return result->kind != EXPR_UNKNOWN ? KILN_OK : formula_run_slowly(formula, slots, result);
}

static inline bool formula_is_constant(const struct formula *formula) {
    return formula->code.op == EXPR_CONSTANT && formula->code.constant.kind != EXPR_UNKNOWN;
}

#endif

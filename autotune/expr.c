#include "autotune/expr.h"

#include "autotune/argument.h"
#include "base/bits.h"
#include "base/floats.h"

#include <math.h>
#include <string.h>

static const struct expr_value unknown = {EXPR_UNKNOWN, {0}};

static struct expr_value integer(int64_t i) {
    return (struct expr_value){KILN_ARG_INT, .i = i};
}

static struct expr_value boolean(bool truth) {
    return (struct expr_value){KILN_ARG_BOOL, .i = truth};
}

static struct expr_value real(double f) {
    return (struct expr_value){KILN_ARG_FLOAT, .f = f};
}

/* Where the C library's answer is not finite, Python may raise an error. */
static struct expr_value finite_real(double f) {
    return isfinite(f) ? real(f) : unknown;
}

static bool is_integer(struct expr_value value) {
    return value.kind == KILN_ARG_INT || value.kind == KILN_ARG_BOOL;
}

static bool is_memory(struct expr_value value) {
    return value.kind == KILN_ARG_BUFFER || value.kind == KILN_ARG_TENSOR;
}

/* Python compares and divides large integers exactly, which a double could not. */
static bool as_real(struct expr_value value, double *f) {
    const int64_t exact = INT64_C(1) << 53;
    *f = value.kind == KILN_ARG_FLOAT ? value.f : (double)value.i;
    return value.kind == KILN_ARG_FLOAT ||
           (is_integer(value) && value.i >= -exact && value.i <= exact);
}

static struct expr_value truth_of(struct expr_value value) {
    if (is_integer(value))
        return boolean(value.i != 0);
    /* By its bits, less the sign, as the host's mode may take a subnormal for zero. */
    if (value.kind == KILN_ARG_FLOAT)
        return boolean((value.i & INT64_MAX) != 0);
    return value.kind == KILN_ARG_NONE ? boolean(false) : unknown;
}

static struct expr_value floor_division(enum py_operator op, int64_t a, int64_t b) {
    if (b == 0 || (b == -1 && a == INT64_MIN))
        return unknown;
    if (b > 0 && is_power_of_two((uint64_t)b))
        return integer(op == PY_OP_MOD ? a & (b - 1) : a >> floor_log2((uint64_t)b));
    int64_t rest = a % b;
    bool rounded_up = rest != 0 && (rest < 0) != (b < 0);
    return integer(op == PY_OP_MOD ? rest + (rounded_up ? b : 0) : a / b - rounded_up);
}

static struct expr_value power(int64_t base, int64_t exponent) {
    if (exponent < 0 || exponent > 64)
        return unknown;
    int64_t result = 1;
    while (exponent--) {
        if (__builtin_mul_overflow(result, base, &result))
            return unknown;
    }
    return integer(result);
}

static struct expr_value integer_binary(enum py_operator op, int64_t a, int64_t b) {
    int64_t result;
    switch (op) {
    case PY_OP_ADD:
        return __builtin_add_overflow(a, b, &result) ? unknown : integer(result);
    case PY_OP_SUB:
        return __builtin_sub_overflow(a, b, &result) ? unknown : integer(result);
    case PY_OP_MUL:
        return __builtin_mul_overflow(a, b, &result) ? unknown : integer(result);
    case PY_OP_FLOOR_DIV:
    case PY_OP_MOD:
        return floor_division(op, a, b);
    case PY_OP_POW:
        return power(a, b);
    case PY_OP_LSHIFT:
        return b < 0 || b > 62 ? unknown : integer_binary(PY_OP_MUL, a, INT64_C(1) << b);
    case PY_OP_RSHIFT:
        return b < 0 ? unknown : integer(a >> MIN(b, 63));
    case PY_OP_BIT_AND:
        return integer(a & b);
    case PY_OP_BIT_OR:
        return integer(a | b);
    case PY_OP_BIT_XOR:
        return integer(a ^ b);
    default:
        return unknown;
    }
}

static struct expr_value binary(enum py_operator op, struct expr_value a, struct expr_value b) {
    if (is_integer(a) && is_integer(b) && op != PY_OP_DIV) {
        struct expr_value result = integer_binary(op, a.i, b.i);
        bool is_logical = op == PY_OP_BIT_AND || op == PY_OP_BIT_OR || op == PY_OP_BIT_XOR;
        if (is_logical && a.kind == KILN_ARG_BOOL && b.kind == KILN_ARG_BOOL)
            result.kind = KILN_ARG_BOOL;
        return result;
    }
    double x;
    double y;
    if (!as_real(a, &x) || !as_real(b, &y))
        return unknown;
    switch (op) {
    case PY_OP_ADD:
        return real(x + y);
    case PY_OP_SUB:
        return real(x - y);
    case PY_OP_MUL:
        return real(x * y);
    case PY_OP_DIV:
        return y == 0 ? unknown : real(x / y);
    case PY_OP_POW:
        return finite_real(pow(x, y));
    default:
        return unknown;
    }
}

static struct expr_value ordering(enum py_operator op, bool less, bool equal, bool greater) {
    switch (op) {
    case PY_OP_EQ:
        return boolean(equal);
    case PY_OP_NE:
        return boolean(!equal);
    case PY_OP_LT:
        return boolean(less);
    case PY_OP_LE:
        return boolean(less || equal);
    case PY_OP_GT:
        return boolean(greater);
    case PY_OP_GE:
        return boolean(greater || equal);
    default:
        return unknown;
    }
}

static struct expr_value compare(enum py_operator op, struct expr_value a, struct expr_value b) {
    if (a.kind == EXPR_UNKNOWN || b.kind == EXPR_UNKNOWN)
        return unknown;
    bool by_identity = op == PY_OP_IS || op == PY_OP_IS_NOT;
    double x;
    double y;
    if (!by_identity && is_integer(a) && is_integer(b))
        return ordering(op, (a.i < b.i), a.i == b.i, a.i > b.i);
    if (!by_identity && as_real(a, &x) && as_real(b, &y))
        return ordering(op, (x < y), x == y, x > y);
    if (!by_identity && op != PY_OP_EQ && op != PY_OP_NE)
        return unknown;

    bool wants_same = op == PY_OP_IS || op == PY_OP_EQ;
    if (a.kind == KILN_ARG_NONE || b.kind == KILN_ARG_NONE)
        return boolean((a.kind == b.kind) == wants_same);
    if (a.kind == b.kind && (a.kind == KILN_ARG_DTYPE || a.kind == KILN_ARG_BOOL))
        return boolean((a.i == b.i) == wants_same);
    if (a.kind == b.kind && a.kind == KILN_ARG_STRING)
        return boolean(!strcmp(a.other->as.string, b.other->as.string) == wants_same);
    return unknown;
}

static struct expr_value unary(enum py_operator op, struct expr_value a) {
    if (op == PY_OP_NOT) {
        a = truth_of(a);
        return a.kind == EXPR_UNKNOWN ? unknown : boolean(!a.i);
    }
    if (op == PY_OP_INVERT)
        return is_integer(a) ? integer(~a.i) : unknown;
    return binary(PY_OP_MUL, a, integer(op == PY_OP_NEG ? -1 : 1));
}

static struct expr_value rounded(struct expr_value a, double (*rounding)(double)) {
    if (is_integer(a))
        return integer(a.i);
    return a.kind == KILN_ARG_FLOAT && fabs(a.f) < 0x1p62 ? integer((int64_t)rounding(a.f))
                                                          : unknown;
}

/* Unlike rint, this does not depend on the host's rounding mode. */
static double nearest_even(double x) {
    return x - remainder(x, 1);
}

static struct expr_value function(enum expr_op op, struct expr_value a, struct expr_value b) {
    switch (op) {
    case EXPR_MIN:
    case EXPR_MAX: {
        struct expr_value is_better = compare(op == EXPR_MIN ? PY_OP_LT : PY_OP_GT, b, a);
        return is_better.kind == EXPR_UNKNOWN ? unknown : is_better.i ? b : a;
    }
    case EXPR_CDIV:
        return binary(PY_OP_FLOOR_DIV, binary(PY_OP_ADD, a, binary(PY_OP_SUB, b, integer(1))), b);
    case EXPR_ABS:
        if (a.kind == KILN_ARG_FLOAT)
            return real(fabs(a.f));
        return is_integer(a) ? unary(a.i < 0 ? PY_OP_NEG : PY_OP_POS, a) : unknown;
    case EXPR_INT:
        return rounded(a, trunc);
    case EXPR_CEIL:
        return rounded(a, ceil);
    case EXPR_FLOOR:
        return rounded(a, floor);
    case EXPR_ROUND:
        return rounded(a, nearest_even);
    case EXPR_BOOL:
        return truth_of(a);
    case EXPR_NEXT_POWER:
        if (!is_integer(a) || a.i < 0 || a.i > INT64_C(1) << 62)
            return unknown;
        return integer(a.i ? INT64_C(1) << ceil_log2((uint64_t)a.i) : 0);
    default:
        return unknown;
    }
}

static struct expr_value memory_fact(enum expr_op op, const kiln_arg *memory, struct expr_value b) {
    int rank = arg_rank(memory);
    switch (op) {
    case EXPR_SIZE:
    case EXPR_STRIDE: {
        if (!is_integer(b) || b.i < -rank || b.i >= rank)
            return unknown;
        int axis = (int)(b.i < 0 ? b.i + rank : b.i);
        return integer(op == EXPR_SIZE ? arg_size(memory, axis) : arg_stride(memory, axis));
    }
    case EXPR_ELEMENTS:
        return integer(arg_elements(memory));
    case EXPR_RANK:
        return integer(rank);
    case EXPR_DTYPE:
        return (struct expr_value){KILN_ARG_DTYPE, .i = EXPR_TORCH_DTYPE + memory->dtype};
    case EXPR_WIDTH:
        return integer(kiln_dtype_size(memory->dtype));
    case EXPR_ADDRESS:
        return integer(memory->as.i);
    case EXPR_CONTIGUOUS:
        return boolean(arg_is_contiguous(memory));
    default:
        return unknown;
    }
}

static struct expr_value branch(const struct expr *expr, struct expr_value a,
                                const kiln_arg *const *slots) {
    struct expr_value truth = truth_of(a);
    if (truth.kind == EXPR_UNKNOWN)
        return unknown;
    if (expr->op == EXPR_SELECT)
        return expr_run(truth.i ? expr->b : expr->c, slots);
    return truth.i == (expr->op == EXPR_OR) ? a : expr_run(expr->b, slots);
}

static IN_LINE struct expr_value apply(const struct expr *expr, struct expr_value a,
                                       struct expr_value b) {
    if (expr->op == EXPR_BINARY)
        return binary(expr->sign, a, b);
    if (expr->op == EXPR_COMPARISON)
        return compare(expr->sign, a, b);
    if (expr->op == EXPR_UNARY)
        return unary(expr->sign, a);
    double x;
    if (expr->op == EXPR_MATH)
        return as_real(a, &x) ? finite_real(expr->math(x)) : unknown;
    if (expr->op < EXPR_SIZE)
        return function(expr->op, a, b);
    return is_memory(a) ? memory_fact(expr->op, a.other, b) : unknown;
}

static bool needs_floats(const struct expr *expr, struct expr_value a, struct expr_value b) {
    return a.kind == KILN_ARG_FLOAT || b.kind == KILN_ARG_FLOAT || expr->op == EXPR_MATH ||
           expr->sign == PY_OP_DIV;
}

struct application {
    const struct expr *expr;
    struct expr_value a, b, result;
};

static void run_application(void *data) {
    struct application *job = data;
    job->result = apply(job->expr, job->a, job->b);
}

/* Nothing here can fail: protect serves only to set the mode. */
static OUT_OF_LINE struct expr_value
apply_in_standard_mode(const struct expr *expr, struct expr_value a, struct expr_value b) {
    struct application job = {expr, a, b, unknown};
    protect(run_application, &job);
    return job.result;
}

struct expr_value expr_run_tree(const struct expr *expr, const kiln_arg *const *slots) {
    struct expr_value a = expr_run(expr->a, slots);
    if (expr->op >= EXPR_AND && expr->op <= EXPR_SELECT)
        return branch(expr, a, slots);
    struct expr_value b = expr->b ? expr_run(expr->b, slots) : unknown;
    /* The commonest case goes first, and pays nothing for the test of floats. */
    if (expr->op == EXPR_BINARY && a.kind == KILN_ARG_INT && b.kind == KILN_ARG_INT &&
        expr->sign != PY_OP_DIV)
        return integer_binary(expr->sign, a.i, b.i);
    if (RARELY(needs_floats(expr, a, b)) && !floats_are_standard())
        return apply_in_standard_mode(expr, a, b);
    return apply(expr, a, b);
}

/* The parts of the `math` module that come from C's; the rest are in library/math.py. */
#include "codegen/python/internal.h"

#include <math.h>

struct real_function {
    double (*unary)(double x);
    double (*binary)(double x, double y);
};

static struct py_value *checked(struct py *py, double result, double x, double y) {
    if ((isnan(result) && !isnan(x) && !isnan(y)) || (isinf(result) && x == 0 && isfinite(y)))
        py_raise(py, "ValueError", "math domain error");
    if (isinf(result) && isfinite(x) && isfinite(y))
        py_raise(py, "OverflowError", "math range error");
    return py_float(py, result);
}

static struct py_value *apply(struct py *py, struct py_value **args) {
    const struct real_function *function = py_native_data(py);
    double x = py_as_double(py, args[0]);
    double y = args[1] ? py_as_double(py, args[1]) : 0;
    return checked(py, function->unary ? function->unary(x) : function->binary(x, y), x, y);
}

static struct py_value *to_integer(struct py *py, struct py_value **args) {
    const struct real_function *function = py_native_data(py);
    struct py_value *x = py_unwrap(py, args[0]);
    return py_int(py, py_is_int(x) ? x->integer
                                   : py_truncate(py, function->unary(py_as_double(py, x))));
}

static struct py_value *math_log(struct py *py, struct py_value **args) {
    struct py_value *logs[2] = {0};
    for (int i = 0; i < 2 && args[i]; i++) {
        double x = py_as_double(py, args[i]);
        logs[i] = checked(py, log(x), x, 0);
    }
    return logs[1] ? py_binary(py, PY_OP_DIV, logs[0], logs[1]) : logs[0];
}

static struct py_value *math_frexp(struct py *py, struct py_value **args) {
    int exponent = 0;
    struct py_value *fraction = py_float(py, frexp(py_as_double(py, args[0]), &exponent));
    return py_pair(py, fraction, py_int(py, exponent));
}

static double scale(double x, double exponent) {
    return ldexp(x, (int)fmax(-1e5, fmin(exponent, 1e5)));
}

/* Plain lgamma writes to a global. */
static double log_gamma(double x) {
    int sign = 0;
    return lgamma_r(x, &sign);
}

/* clang-format off */
#define UNARY(name, function) {name, "x", apply, &(const struct real_function){function, NULL}}
#define BINARY(name, function) {name, "x, y", apply, &(const struct real_function){NULL, function}}
#define ROUNDING(name, function) {name, "x", to_integer, &(const struct real_function){function, NULL}}

static const struct py_native functions[] = {
    UNARY("acos", acos), UNARY("acosh", acosh), UNARY("asin", asin), UNARY("asinh", asinh),
    UNARY("atan", atan), UNARY("atanh", atanh), UNARY("cbrt", cbrt), UNARY("cos", cos),
    UNARY("cosh", cosh), UNARY("erf", erf), UNARY("erfc", erfc), UNARY("exp", exp),
    UNARY("exp2", exp2), UNARY("expm1", expm1), UNARY("fabs", fabs), UNARY("gamma", tgamma),
    UNARY("lgamma", log_gamma), UNARY("log10", log10), UNARY("log1p", log1p), UNARY("log2", log2),
    UNARY("sin", sin), UNARY("sinh", sinh), UNARY("sqrt", sqrt), UNARY("tan", tan),
    UNARY("tanh", tanh),
    BINARY("atan2", atan2), BINARY("copysign", copysign), BINARY("fmod", fmod),
    BINARY("hypot", hypot), BINARY("ldexp", scale), BINARY("nextafter", nextafter),
    BINARY("pow", pow), BINARY("remainder", remainder),
    ROUNDING("ceil", ceil), ROUNDING("floor", floor), ROUNDING("trunc", trunc),
    {"frexp", "x", math_frexp, NULL},
    {"log", "x, base?", math_log, NULL},
    {0}};
/* clang-format on */

static struct py_value *constant(struct py *py, const char *name) {
    static const struct {
        const char *name;
        double value;
    } constants[] = {{"e", M_E}, {"inf", INFINITY}, {"nan", NAN}, {"pi", M_PI}, {"tau", 2 * M_PI}};
    for (int i = 0; i < COUNT_OF(constants); i++)
        if (same_name(constants[i].name, name))
            return py_float(py, constants[i].value);
    return NULL;
}

const struct py_module_def py_math_module = {
    .name = "math", .functions = functions, .member = constant, .members = "e inf nan pi tau"};

/* Arithmetic in a chosen rounding. A C compiler may move arithmetic across a change of rounding,
 * but not the volatile accesses that it depends on here. */
#include "codegen/cpu/special.h"
#include "codegen/ir/math.h"

#include <fenv.h>
#include <math.h>

static const int modes[] = {[MATH_NEAREST] = FE_TONEAREST,
                            [MATH_TOWARD_ZERO] = FE_TOWARDZERO,
                            [MATH_DOWN] = FE_DOWNWARD,
                            [MATH_UP] = FE_UPWARD};

/* The body of a function of `a` and `rounding`; the expression reads `a` as `x`. */
#define RETURN_ROUNDED(type, expression)       \
    volatile __typeof__(a) x = a;              \
    fesetround(modes[rounding]);               \
    volatile type result = (type)(expression); \
    fesetround(FE_TONEAREST);                  \
    return result

double cpu_add(double a, double b, int32_t rounding) {
    RETURN_ROUNDED(double, x + b);
}

double cpu_subtract(double a, double b, int32_t rounding) {
    RETURN_ROUNDED(double, x - b);
}

double cpu_multiply(double a, double b, int32_t rounding) {
    RETURN_ROUNDED(double, (x * b));
}

double cpu_divide(double a, double b, int32_t rounding) {
    RETURN_ROUNDED(double, x / b);
}

double cpu_reciprocal(double a, int32_t rounding) {
    return cpu_divide(1, a, rounding);
}

double cpu_sqrt(double a, int32_t rounding) {
    RETURN_ROUNDED(double, sqrt(x));
}

double cpu_fma(double a, double b, double c, int32_t rounding) {
    RETURN_ROUNDED(double, fma(x, b, c));
}

double cpu_from_double(double a, int32_t rounding) {
    (void)rounding;
    return a;
}

double cpu_from_int32(int32_t a, int32_t rounding) {
    return cpu_from_double(a, rounding);
}

double cpu_from_uint32(uint32_t a, int32_t rounding) {
    return cpu_from_double(a, rounding);
}

double cpu_from_int64(int64_t a, int32_t rounding) {
    RETURN_ROUNDED(double, x);
}

/* A compiler's own sequence for this may count on rounding to nearest. */
double cpu_from_uint64(uint64_t a, int32_t rounding) {
    return cpu_add((uint32_t)(a >> 32) * 0x1p32, (uint32_t)a, rounding);
}

float cpu_to_float(double a, int32_t rounding) {
    RETURN_ROUNDED(float, x);
}

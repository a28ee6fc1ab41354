/* The fp32 functions that kernels use most, as arithmetic on whole vectors. Each brings its
 * argument near 0, sums a series there, and selects the special cases at the end. */
#include "codegen/cpu/math.h"

#include <float.h>
#include <math.h>

#define SERIES(...) (const double[]){__VA_ARGS__}, COUNT_OF(((const double[]){__VA_ARGS__}))

enum {
    MANTISSA_BITS = 23,
    BIAS = 127
};

/* ln 2 in two parts. The first is so short that its product with an exponent is exact. */
static const double ln2_high = 0x1.62e4p-1;
static const double ln2_low = M_LN2 - 0x1.62e4p-1;

static LLVMValueRef like(LLVMValueRef x, double value) {
    return llvm_real(LLVMTypeOf(x), value);
}

static LLVMValueRef plus(struct llvm *llvm, LLVMValueRef x, double value) {
    return BUILD(llvm, FAdd, x, like(x, value));
}

static LLVMValueRef times(struct llvm *llvm, LLVMValueRef x, double value) {
    return BUILD(llvm, FMul, x, like(x, value));
}

static LLVMValueRef multiply_add(struct llvm *llvm, LLVMValueRef a, LLVMValueRef b,
                                 LLVMValueRef c) {
    return llvm_intrinsic(llvm, "llvm.fmuladd", VALUES(a, b, c));
}

static LLVMValueRef holds(struct llvm *llvm, LLVMValueRef x, LLVMRealPredicate predicate,
                          double value) {
    return BUILD(llvm, FCmp, predicate, x, like(x, value));
}

static LLVMValueRef replace(struct llvm *llvm, LLVMValueRef condition, double value,
                            LLVMValueRef otherwise) {
    return BUILD(llvm, Select, condition, like(otherwise, value), otherwise);
}

/* Both keep a NaN. */
static LLVMValueRef at_most(struct llvm *llvm, LLVMValueRef x, double limit) {
    return replace(llvm, holds(llvm, x, LLVMRealOGT, limit), limit, x);
}

static LLVMValueRef at_least(struct llvm *llvm, LLVMValueRef x, double limit) {
    return replace(llvm, holds(llvm, x, LLVMRealOLT, limit), limit, x);
}

static LLVMValueRef polynomial(struct llvm *llvm, LLVMValueRef x, const double *coefficients,
                               int count) {
    LLVMValueRef sum = like(x, coefficients[count - 1]);
    for (int i = count - 2; i >= 0; i--)
        sum = multiply_add(llvm, sum, x, like(x, coefficients[i]));
    return sum;
}

/* A number as exp(rest) times 2^exponent. */
struct power {
    LLVMValueRef exponent; /* an integer */
    LLVMValueRef rest;     /* at most ln 2 / 2 in size */
};

/* Rounds x times `factor` to a whole number, by adding one so large that no fraction is left. */
static LLVMValueRef nearest_whole(struct llvm *llvm, LLVMValueRef x, double factor,
                                  LLVMValueRef *integer) {
    LLVMValueRef large = like(x, 0x1.8p23);
    LLVMValueRef sum = multiply_add(llvm, x, like(x, factor), large);
    *integer = BUILD(llvm, Sub, llvm_to_bits(llvm, sum), llvm_to_bits(llvm, large));
    return BUILD(llvm, FSub, sum, large);
}

static struct power split_natural(struct llvm *llvm, LLVMValueRef x) {
    struct power power;
    LLVMValueRef whole = nearest_whole(llvm, x, M_LOG2E, &power.exponent);
    power.rest = multiply_add(llvm, whole, like(x, -ln2_high), x);
    power.rest = multiply_add(llvm, whole, like(x, -ln2_low), power.rest);
    return power;
}

static struct power split_binary(struct llvm *llvm, LLVMValueRef x) {
    struct power power;
    LLVMValueRef whole = nearest_whole(llvm, x, 1, &power.exponent);
    power.rest = times(llvm, BUILD(llvm, FSub, x, whole), M_LN2);
    return power;
}

static LLVMValueRef two_to(struct llvm *llvm, LLVMValueRef exponent) {
    LLVMValueRef field = llvm_with(llvm, LLVMAdd, exponent, BIAS);
    return llvm_from_bits(llvm, llvm_with(llvm, LLVMShl, field, MANTISSA_BITS), llvm->f32);
}

static LLVMValueRef small_expm1(struct llvm *llvm, LLVMValueRef x) {
    LLVMValueRef tail =
        polynomial(llvm, x, SERIES(1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040));
    return multiply_add(llvm, BUILD(llvm, FMul, x, x), tail, x);
}

/* Lanes below `least` give 0 without passing through the subnormals, which are slow, and which
 * every masked softmax would meet. The scaling takes two steps so that each factor is in range. */
static LLVMValueRef exponential(struct llvm *llvm, LLVMValueRef x, double least, double most,
                                struct power (*split)(struct llvm *, LLVMValueRef)) {
    LLVMValueRef vanishes = holds(llvm, x, LLVMRealOLT, least);
    struct power power = split(llvm, replace(llvm, vanishes, 0, at_most(llvm, x, most)));
    LLVMValueRef half = llvm_with(llvm, LLVMAShr, power.exponent, 1);
    LLVMValueRef result = plus(llvm, small_expm1(llvm, power.rest), 1);
    result = BUILD(llvm, FMul, result, two_to(llvm, half));
    result = BUILD(llvm, FMul, result, two_to(llvm, BUILD(llvm, Sub, power.exponent, half)));
    return replace(llvm, vanishes, 0, result);
}

LLVMValueRef cpu_build_exp(struct llvm *llvm, LLVMValueRef x) {
    return exponential(llvm, x, -104, 89, split_natural);
}

LLVMValueRef cpu_build_exp2(struct llvm *llvm, LLVMValueRef x) {
    return exponential(llvm, x, -150, 128, split_binary);
}

/* For x from -18 to 89. It works on halves, since 2^128 is out of range. */
static LLVMValueRef bounded_expm1(struct llvm *llvm, LLVMValueRef x) {
    struct power power = split_natural(llvm, x);
    LLVMValueRef scale = two_to(llvm, llvm_with(llvm, LLVMSub, power.exponent, 1));
    LLVMValueRef half =
        multiply_add(llvm, scale, small_expm1(llvm, power.rest), plus(llvm, scale, -0.5));
    LLVMValueRef size = llvm_intrinsic(llvm, "llvm.fabs", &x, 1);
    return BUILD(llvm, Select, holds(llvm, size, LLVMRealOLT, 0x1p-25), x, times(llvm, half, 2));
}

LLVMValueRef cpu_build_expm1(struct llvm *llvm, LLVMValueRef x) {
    return bounded_expm1(llvm, at_least(llvm, at_most(llvm, x, 89), -18));
}

LLVMValueRef cpu_build_tanh(struct llvm *llvm, LLVMValueRef x) {
    LLVMValueRef size = at_most(llvm, llvm_intrinsic(llvm, "llvm.fabs", &x, 1), 10);
    LLVMValueRef grown = bounded_expm1(llvm, times(llvm, size, 2));
    LLVMValueRef ratio = BUILD(llvm, FDiv, grown, plus(llvm, grown, 2));
    return llvm_intrinsic(llvm, "llvm.copysign", VALUES(ratio, x));
}

/* Writes a positive x as m 2^exponent, with m within a factor of root 2 of 1, and gives ln m. */
static LLVMValueRef log_of_mantissa(struct llvm *llvm, LLVMValueRef x, LLVMValueRef *exponent) {
    const int64_t root_half = 0x3f3504f3;
    LLVMValueRef subnormal = holds(llvm, x, LLVMRealOLT, FLT_MIN);
    x = BUILD(llvm, Select, subnormal, times(llvm, x, 0x1p23), x);
    LLVMValueRef bits = llvm_with(llvm, LLVMSub, llvm_to_bits(llvm, x), root_half);
    LLVMValueRef whole =
        BUILD(llvm, SIToFP, llvm_with(llvm, LLVMAShr, bits, MANTISSA_BITS), LLVMTypeOf(x));
    *exponent = BUILD(llvm, Select, subnormal, plus(llvm, whole, -23), whole);
    bits = llvm_with(llvm, LLVMAnd, bits, (int64_t)low_bits(MANTISSA_BITS));
    LLVMValueRef m = llvm_from_bits(llvm, llvm_with(llvm, LLVMAdd, bits, root_half), llvm->f32);

    /* ln(1 + f) = 2 atanh(s), where s = f / (2 + f), and so 2 s = f - s f. */
    LLVMValueRef f = plus(llvm, m, -1);
    LLVMValueRef s = BUILD(llvm, FDiv, f, plus(llvm, f, 2));
    LLVMValueRef square = BUILD(llvm, FMul, s, s);
    LLVMValueRef tail = polynomial(llvm, square, SERIES(2. / 3, 2. / 5, 2. / 7, 2. / 9));
    return multiply_add(llvm, s, multiply_add(llvm, square, tail, BUILD(llvm, FNeg, f)), f);
}

static LLVMValueRef with_log_limits(struct llvm *llvm, LLVMValueRef x, LLVMValueRef result) {
    result = replace(llvm, holds(llvm, x, LLVMRealOEQ, INFINITY), INFINITY, result);
    result = replace(llvm, holds(llvm, x, LLVMRealOEQ, 0), -INFINITY, result);
    return replace(llvm, holds(llvm, x, LLVMRealULT, 0), NAN, result);
}

/* ln x + `small`, for a finite x above 0. */
static LLVMValueRef log_plus(struct llvm *llvm, LLVMValueRef x, LLVMValueRef small) {
    LLVMValueRef exponent;
    LLVMValueRef sum = log_of_mantissa(llvm, x, &exponent);
    sum = BUILD(llvm, FAdd, sum, multiply_add(llvm, exponent, like(x, ln2_low), small));
    return multiply_add(llvm, exponent, like(x, ln2_high), sum);
}

LLVMValueRef cpu_build_log(struct llvm *llvm, LLVMValueRef x) {
    return with_log_limits(llvm, x, log_plus(llvm, x, like(x, 0)));
}

LLVMValueRef cpu_build_log2(struct llvm *llvm, LLVMValueRef x) {
    LLVMValueRef exponent;
    LLVMValueRef fraction = log_of_mantissa(llvm, x, &exponent);
    return with_log_limits(llvm, x, multiply_add(llvm, fraction, like(x, M_LOG2E), exponent));
}

LLVMValueRef cpu_build_log1p(struct llvm *llvm, LLVMValueRef x) {
    LLVMValueRef sum = plus(llvm, x, 1);
    LLVMValueRef lost = BUILD(llvm, FSub, x, plus(llvm, sum, -1));
    LLVMValueRef result =
        with_log_limits(llvm, sum, log_plus(llvm, sum, BUILD(llvm, FDiv, lost, sum)));
    return BUILD(llvm, Select, holds(llvm, x, LLVMRealOEQ, 0), x, result);
}

LLVMValueRef cpu_build_erf(struct llvm *llvm, LLVMValueRef x) {
    /* Below 1, Taylor's series: term n is (-x^2)^n / (n! (2n + 1)) times 2 x / root pi. */
    double terms[11];
    double factor = M_2_SQRTPI;
    for (int n = 0; n < COUNT_OF(terms); n++) {
        terms[n] = factor / (2 * n + 1);
        factor /= -(n + 1);
    }
    terms[0] -= 1;
    LLVMValueRef size = at_most(llvm, llvm_intrinsic(llvm, "llvm.fabs", &x, 1), 4);
    LLVMValueRef square = BUILD(llvm, FMul, size, size);
    LLVMValueRef near =
        multiply_add(llvm, size, polynomial(llvm, square, terms, COUNT_OF(terms)), size);

    /* From 1 to 4, a least-squares fit of ln erfc(x), weighted by erfc(x). */
    LLVMValueRef log_tail = polynomial(llvm, plus(llvm, size, -1),
                                       SERIES(-1.84960557, -2.63896263, -0.84316947, -0.0412958059,
                                              0.00955531123, -0.00159620512, 0.000131959344));
    LLVMValueRef far = BUILD(llvm, FSub, like(x, 1), cpu_build_exp(llvm, log_tail));
    LLVMValueRef result = BUILD(llvm, Select, holds(llvm, size, LLVMRealULT, 1), near, far);
    return llvm_intrinsic(llvm, "llvm.copysign", VALUES(result, x));
}

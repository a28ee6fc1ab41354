/* These are rare in kernels, so they are written to be plainly right rather than fast. The extra
 * digits of long double absorb what their steps lose. */
#include "codegen/cpu/special.h"

#include <float.h>
#include <math.h>
#include <string.h>

uint32_t cpu_byte_perm(uint32_t low, uint32_t high, uint32_t selectors) {
    uint64_t bytes = (uint64_t)high << 32 | low;
    uint32_t result = 0;
    for (int i = 0; i < 4; i++)
        result |= (uint32_t)(bytes >> 8 * (selectors >> 4 * i & 7) & 0xff) << 8 * i;
    return result;
}

int32_t cpu_ilogb(double x) {
    if (x == 0 || isnan(x))
        return INT32_MIN;
    return isinf(x) ? INT32_MAX : ilogb(x);
}

static double high_word_only(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    bits &= ~(uint64_t)UINT32_MAX;
    memcpy(&x, &bits, sizeof bits);
    return x;
}

double cpu_rcp64h(double x) {
    return high_word_only(1 / high_word_only(x));
}

double cpu_rsqrt(double x) {
    return 1 / sqrt(x);
}

double cpu_rcbrt(double x) {
    return (double)(1 / cbrtl(x));
}

static long double norm(double x, double y, double z, double w) {
    return hypotl(hypotl(x, y), hypotl(z, w));
}

double cpu_rhypot(double x, double y) {
    return cpu_rnorm4d(x, y, 0, 0);
}

double cpu_norm3d(double x, double y, double z) {
    return cpu_norm4d(x, y, z, 0);
}

double cpu_rnorm3d(double x, double y, double z) {
    return cpu_rnorm4d(x, y, z, 0);
}

double cpu_norm4d(double x, double y, double z, double w) {
    return (double)norm(x, y, z, w);
}

double cpu_rnorm4d(double x, double y, double z, double w) {
    return (double)(1 / norm(x, y, z, w));
}

double cpu_powi(double x, int32_t n) {
    return pow(x, n);
}

/* Both reduce the argument exactly, so that their zeros are exact too. */
double cpu_sinpi(double x) {
    double turn = remainder(x, 2);
    if (fabs(turn) > 0.5)
        turn = copysign(1, turn) - turn;
    return turn == 0 ? copysign(0, x) : (double)sinl(M_PIl * turn);
}

double cpu_cospi(double x) {
    return (double)sinl(M_PIl * (0.5L - fabs(remainder(x, 2))));
}

double cpu_erfcx(double x) {
    if (x < 20) {
        double square = x * x;
        if (isinf(square))
            return INFINITY;
        return (double)(expl(square) * expl(fma(x, x, -square)) * erfcl(x));
    }
    /* The asymptotic series, whose twelfth term is below 1e-24 here. */
    long double sum = 0;
    long double term = 1;
    for (int n = 0; n < 12; n++) {
        sum += term;
        term *= -(2 * n + 1) / (2.0L * x * x);
    }
    return (double)(sum * M_2_SQRTPIl / 2 / x);
}

enum {
    MOST_NEWTON_STEPS = 50
};

static long double erf_slope(long double x) {
    return M_2_SQRTPIl * expl(-x * x);
}

/* Newton's method, for y up to 1/2 in size, where erf is nearly straight. */
static long double invert_erf(long double y) {
    long double x = y / M_2_SQRTPIl;
    for (int i = 0; i < 5; i++)
        x -= (erfl(x) - y) / erf_slope(x);
    return x;
}

/* For y from 0 to 1/2. ln erfc is concave, so Newton's method comes straight down to the root from
 * a start above it, which erfc(x) < exp(-x^2) provides. */
static long double invert_erfc(long double y) {
    if (y == 0)
        return INFINITY;
    long double x = sqrtl(-logl(y));
    for (int i = 0; i < MOST_NEWTON_STEPS; i++) {
        long double tail = erfcl(x);
        long double step = logl(tail / y) * tail / erf_slope(x);
        x += step;
        if (!(fabsl(step) > x * DBL_EPSILON))
            break;
    }
    return x;
}

double cpu_erfinv(double y) {
    if (fabs(y) <= 0.5)
        return y == 0 ? y : (double)invert_erf(y);
    return fabs(y) <= 1 ? copysign((double)invert_erfc(1 - fabs(y)), y) : NAN;
}

static long double precise_erfcinv(double y) {
    if (!(y >= 0 && y <= 2))
        return NAN;
    if (y < 0.5)
        return invert_erfc(y);
    return y > 1.5 ? -invert_erfc(2 - y) : invert_erf(1 - y);
}

double cpu_erfcinv(double y) {
    return (double)precise_erfcinv(y);
}

double cpu_normcdf(double x) {
    return (double)(erfcl(-x * M_SQRT1_2l) / 2);
}

double cpu_normcdfinv(double p) {
    return (double)(0 - M_SQRT2l * precise_erfcinv(2 * p));
}

/* Plain lgamma writes to a global. */
double cpu_lgamma(double x) {
    int sign;
    return lgamma_r(x, &sign);
}

double cpu_jn(int32_t n, double x) {
    return n < 0 ? NAN : jn(n, x);
}

double cpu_yn(int32_t n, double x) {
    return n < 0 ? NAN : yn(n, x);
}

/* The power series. Its terms all have one sign, so it is accurate until the sum overflows. */
static double bessel_i(int order, double x) {
    if (!(fabs(x) < 720))
        return (order ? x : fabs(x)) * INFINITY;
    long double half = x / 2.0L;
    long double term = order ? half : 1;
    long double sum = term;
    for (int k = 1; fabsl(term) > fabsl(sum) * LDBL_EPSILON; k++) {
        term *= half * half / (k * (k + order));
        sum += term;
    }
    return (double)sum;
}

double cpu_bessel_i0(double x) {
    return bessel_i(0, x);
}

double cpu_bessel_i1(double x) {
    return bessel_i(1, x);
}

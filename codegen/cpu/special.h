/* The C functions of the math table that libm lacks, or where the GPU's answer differs. */
#ifndef CODEGEN_CPU_SPECIAL_H
#define CODEGEN_CPU_SPECIAL_H

#include <stdint.h>

uint32_t cpu_byte_perm(uint32_t low, uint32_t high, uint32_t selectors);
int32_t cpu_ilogb(double x);
double cpu_rcp64h(double x);
double cpu_rsqrt(double x);
double cpu_rcbrt(double x);
double cpu_rhypot(double x, double y);
double cpu_norm3d(double x, double y, double z);
double cpu_rnorm3d(double x, double y, double z);
double cpu_norm4d(double x, double y, double z, double w);
double cpu_rnorm4d(double x, double y, double z, double w);
double cpu_powi(double x, int32_t n);
double cpu_sinpi(double x);
double cpu_cospi(double x);
double cpu_erfcx(double x);
double cpu_erfinv(double y);
double cpu_erfcinv(double y);
double cpu_normcdf(double x);
double cpu_normcdfinv(double p);
double cpu_lgamma(double x);
double cpu_jn(int32_t n, double x);
double cpu_yn(int32_t n, double x);
double cpu_bessel_i0(double x);
double cpu_bessel_i1(double x);

/* directed.c: `rounding` is an enum math_rounding. */
double cpu_add(double a, double b, int32_t rounding);
double cpu_subtract(double a, double b, int32_t rounding);
double cpu_multiply(double a, double b, int32_t rounding);
double cpu_divide(double a, double b, int32_t rounding);
double cpu_reciprocal(double a, int32_t rounding);
double cpu_sqrt(double a, int32_t rounding);
double cpu_fma(double a, double b, double c, int32_t rounding);
double cpu_from_double(double a, int32_t rounding);
double cpu_from_int32(int32_t a, int32_t rounding);
double cpu_from_uint32(uint32_t a, int32_t rounding);
double cpu_from_int64(int64_t a, int32_t rounding);
double cpu_from_uint64(uint64_t a, int32_t rounding);
float cpu_to_float(double a, int32_t rounding);

#endif

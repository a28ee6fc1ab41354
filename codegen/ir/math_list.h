/* The one list of math functions. The overloads of a name are neighbours.
 *
 * MATH_FUNCTIONS(X) calls X(name, symbol, result, (operands), rounding, cpu form) for each row,
 * where the symbol is libdevice's less its "__nv_", and the result TEST is an int32 that stands
 * for a truth value. Only the CPU back end expands the last column, which is one of:
 *
 *   INTRINSIC(name)  LLVM's intrinsic of that name
 *   INLINE(name)     vector code that the back end builds
 *   SERIES(name)     likewise, by range reduction and a polynomial
 *   CALL(function)   a C function, from libm or Kiln. Floats travel as doubles, so one function
 *                    serves both widths
 *   EXACT(function)  a C function of exactly the row's types
 *   DIRECTED(function)  as CALL, with the rounding as a last argument */
#ifndef CODEGEN_IR_MATH_LIST_H
#define CODEGEN_IR_MATH_LIST_H

/* clang-format off */
#define MATH_ROW(X, name, symbol, result, operands, cpu) \
    X(name, symbol, result, operands, MATH_NEAREST, cpu)

#define MATH_TIMES_1(type) (type)
#define MATH_TIMES_2(type) (type, type)
#define MATH_TIMES_3(type) (type, type, type)
#define MATH_TIMES_4(type) (type, type, type, type)

/* A function of `count` floats of either width, with symbols as C would name them. */
#define MATH_REAL_SPLIT(X, name, count, cpu32, cpu64)                \
    MATH_ROW(X, name, name##f, F32, MATH_TIMES_##count(F32), cpu32)  \
    MATH_ROW(X, name, name, F64, MATH_TIMES_##count(F64), cpu64)
#define MATH_REAL(X, name, count, cpu) MATH_REAL_SPLIT(X, name, count, cpu, cpu)

/* Arithmetic of either width in each of the four roundings. */
#define MATH_ROUNDED_AS(X, name, symbol32, symbol64, count, rounding, cpu) \
    X(name, symbol32, F32, MATH_TIMES_##count(F32), rounding, cpu)         \
    X(name, symbol64, F64, MATH_TIMES_##count(F64), rounding, cpu)
#define MATH_ROUNDED(X, name, stem32, stem64, count, nearest, directed)                       \
    MATH_ROUNDED_AS(X, name##_rn, stem32##_rn, stem64##_rn, count, MATH_NEAREST, nearest)      \
    MATH_ROUNDED_AS(X, name##_rz, stem32##_rz, stem64##_rz, count, MATH_TOWARD_ZERO, directed) \
    MATH_ROUNDED_AS(X, name##_rd, stem32##_rd, stem64##_rd, count, MATH_DOWN, directed)        \
    MATH_ROUNDED_AS(X, name##_ru, stem32##_ru, stem64##_ru, count, MATH_UP, directed)

/* A conversion in each of the four roundings. */
#define MATH_CONVERSION(X, name, result, operand, nearest, directed)       \
    X(name##_rn, name##_rn, result, (operand), MATH_NEAREST, nearest)      \
    X(name##_rz, name##_rz, result, (operand), MATH_TOWARD_ZERO, directed) \
    X(name##_rd, name##_rd, result, (operand), MATH_DOWN, directed)        \
    X(name##_ru, name##_ru, result, (operand), MATH_UP, directed)
#define MATH_TO_INTEGER(X, name, result, operand) \
    MATH_CONVERSION(X, name, result, operand, INLINE(to_integer), INLINE(to_integer))
#define MATH_TO_FLOAT(X, name, result, operand, function) \
    MATH_CONVERSION(X, name, result, operand, INLINE(to_float), DIRECTED(function))

#define MATH_INTEGER_FUNCTIONS(X)                                                  \
    MATH_ROW(X, clz, clz, I32, (I32), INLINE(leading_zeros))                       \
    MATH_ROW(X, clz, clzll, I32, (I64), INLINE(leading_zeros))                     \
    MATH_ROW(X, popc, popc, I32, (I32), INLINE(count_ones))                        \
    MATH_ROW(X, popc, popcll, I32, (I64), INLINE(count_ones))                      \
    MATH_ROW(X, ffs, ffs, I32, (I32), INLINE(first_one))                           \
    MATH_ROW(X, ffs, ffsll, I32, (I64), INLINE(first_one))                         \
    MATH_ROW(X, brev, brev, I32, (I32), INTRINSIC(bitreverse))                     \
    MATH_ROW(X, brev, brevll, I64, (I64), INTRINSIC(bitreverse))                   \
    MATH_ROW(X, byte_perm, byte_perm, I32, (I32, I32, I32), EXACT(cpu_byte_perm))  \
    MATH_ROW(X, mulhi, mulhi, I32, (I32, I32), INLINE(multiply_high))              \
    MATH_ROW(X, mulhi, umulhi, U32, (U32, U32), INLINE(multiply_high))             \
    MATH_ROW(X, mulhi, mul64hi, I64, (I64, I64), INLINE(multiply_high))            \
    MATH_ROW(X, mulhi, umul64hi, U64, (U64, U64), INLINE(multiply_high))           \
    MATH_ROW(X, mul24, mul24, I32, (I32, I32), INLINE(multiply_24))                \
    MATH_ROW(X, mul24, umul24, U32, (U32, U32), INLINE(multiply_24))               \
    MATH_ROW(X, sad, sad, I32, (I32, I32, U32), INLINE(add_distance))              \
    MATH_ROW(X, sad, usad, U32, (U32, U32, U32), INLINE(add_distance))             \
    MATH_ROW(X, hadd, hadd, I32, (I32, I32), INLINE(mean_down))                    \
    MATH_ROW(X, hadd, uhadd, U32, (U32, U32), INLINE(mean_down))                   \
    MATH_ROW(X, rhadd, rhadd, I32, (I32, I32), INLINE(mean_up))                    \
    MATH_ROW(X, rhadd, urhadd, U32, (U32, U32), INLINE(mean_up))                   \
    MATH_ROW(X, abs, abs, I32, (I32), INLINE(magnitude))                           \
    MATH_ROW(X, abs, llabs, I64, (I64), INLINE(magnitude))                         \
    MATH_ROW(X, abs, fabsf, F32, (F32), INTRINSIC(fabs))                           \
    MATH_ROW(X, abs, fabs, F64, (F64), INTRINSIC(fabs))

#define MATH_REPRESENTATION_FUNCTIONS(X)                                                  \
    MATH_ROW(X, isnan, isnanf, TEST, (F32), INLINE(is_nan))                               \
    MATH_ROW(X, isnan, isnand, TEST, (F64), INLINE(is_nan))                               \
    MATH_ROW(X, isinf, isinff, TEST, (F32), INLINE(is_infinite))                          \
    MATH_ROW(X, isinf, isinfd, TEST, (F64), INLINE(is_infinite))                          \
    MATH_ROW(X, finitef, finitef, TEST, (F32), INLINE(is_finite))                         \
    MATH_ROW(X, isfinited, isfinited, TEST, (F64), INLINE(is_finite))                     \
    MATH_ROW(X, signbit, signbitf, I32, (F32), INLINE(sign_bit))                          \
    MATH_ROW(X, signbit, signbitd, I32, (F64), INLINE(sign_bit))                          \
    MATH_REAL(X, copysign, 2, INTRINSIC(copysign))                                        \
    MATH_REAL_SPLIT(X, nextafter, 2, EXACT(nextafterf), EXACT(nextafter))                 \
    MATH_ROW(X, ldexp, ldexpf, F32, (F32, I32), CALL(ldexp))                              \
    MATH_ROW(X, ldexp, ldexp, F64, (F64, I32), CALL(ldexp))                               \
    MATH_ROW(X, scalbn, scalbnf, F32, (F32, I32), CALL(ldexp))                            \
    MATH_ROW(X, scalbn, scalbn, F64, (F64, I32), CALL(ldexp))                             \
    MATH_ROW(X, ilogb, ilogbf, I32, (F32), CALL(cpu_ilogb))                               \
    MATH_ROW(X, ilogb, ilogb, I32, (F64), CALL(cpu_ilogb))                                \
    MATH_REAL(X, logb, 1, CALL(logb))                                                     \
    MATH_ROW(X, int_as_float, int_as_float, F32, (I32), INLINE(same_bits))                \
    MATH_ROW(X, uint_as_float, uint_as_float, F32, (U32), INLINE(same_bits))              \
    MATH_ROW(X, float_as_int, float_as_int, I32, (F32), INLINE(same_bits))                \
    MATH_ROW(X, float_as_uint, float_as_uint, I32, (F32), INLINE(same_bits))              \
    MATH_ROW(X, longlong_as_double, longlong_as_double, F64, (I64), INLINE(same_bits))    \
    MATH_ROW(X, double_as_longlong, double_as_longlong, I64, (F64), INLINE(same_bits))    \
    MATH_ROW(X, hiloint2double, hiloint2double, F64, (I32, I32), INLINE(from_halves))     \
    MATH_ROW(X, double2hiint, double2hiint, I32, (F64), INLINE(high_half))                \
    MATH_ROW(X, double2loint, double2loint, I32, (F64), INLINE(low_half))

/* As in Triton, the conversions to unsigned integers give signed types, but saturate unsigned. */
#define MATH_ROUNDING_FUNCTIONS(X)                                                     \
    MATH_REAL(X, floor, 1, INTRINSIC(floor))                                           \
    MATH_REAL(X, ceil, 1, INTRINSIC(ceil))                                             \
    MATH_REAL(X, trunc, 1, INTRINSIC(trunc))                                           \
    MATH_REAL(X, round, 1, INTRINSIC(round))                                           \
    MATH_REAL(X, rint, 1, INTRINSIC(rint))                                             \
    MATH_REAL(X, nearbyint, 1, INTRINSIC(rint))                                        \
    MATH_ROW(X, llrint, llrintf, I64, (F32), INLINE(to_integer))                       \
    MATH_ROW(X, llrint, llrint, I64, (F64), INLINE(to_integer))                        \
    MATH_ROW(X, llround, llroundf, I64, (F32), INLINE(to_integer_away))                \
    MATH_ROW(X, llround, llround, I64, (F64), INLINE(to_integer_away))                 \
    MATH_ROW(X, saturatef, saturatef, F32, (F32), INLINE(saturate))                    \
    MATH_TO_INTEGER(X, float2int, I32, F32)                                            \
    MATH_TO_INTEGER(X, double2int, I32, F64)                                           \
    MATH_TO_INTEGER(X, float2ll, I64, F32)                                             \
    MATH_TO_INTEGER(X, double2ll, I64, F64)                                            \
    MATH_CONVERSION(X, float2uint, I32, F32, INLINE(to_unsigned), INLINE(to_unsigned)) \
    MATH_CONVERSION(X, double2uint, I32, F64, INLINE(to_unsigned), INLINE(to_unsigned)) \
    MATH_CONVERSION(X, float2ull, I64, F32, INLINE(to_unsigned), INLINE(to_unsigned))  \
    MATH_CONVERSION(X, double2ull, I64, F64, INLINE(to_unsigned), INLINE(to_unsigned)) \
    MATH_TO_FLOAT(X, double2float, F32, F64, cpu_from_double)                          \
    MATH_TO_FLOAT(X, int2float, F32, I32, cpu_from_int32)                              \
    MATH_TO_FLOAT(X, uint2float, F32, U32, cpu_from_uint32)                            \
    MATH_TO_FLOAT(X, ll2float, F32, I64, cpu_from_int64)                               \
    MATH_TO_FLOAT(X, ull2float, F32, U64, cpu_from_uint64)                             \
    MATH_TO_FLOAT(X, ll2double, F64, I64, cpu_from_int64)                              \
    MATH_TO_FLOAT(X, ull2double, F64, U64, cpu_from_uint64)                            \
    MATH_ROW(X, int2double_rn, int2double_rn, F64, (I32), INLINE(to_float))            \
    MATH_ROW(X, uint2double_rn, uint2double_rn, F64, (U32), INLINE(to_float))          \
    MATH_ROUNDED(X, add, fadd, dadd, 2, INLINE(add), DIRECTED(cpu_add))                \
    MATH_ROUNDED(X, sub, fsub, dsub, 2, INLINE(subtract), DIRECTED(cpu_subtract))      \
    MATH_ROUNDED(X, mul, fmul, dmul, 2, INLINE(multiply), DIRECTED(cpu_multiply))      \
    MATH_ROUNDED(X, div, fdiv, ddiv, 2, INLINE(divide), DIRECTED(cpu_divide))          \
    MATH_ROUNDED(X, rcp, frcp, drcp, 1, INLINE(reciprocal), DIRECTED(cpu_reciprocal))  \
    MATH_ROUNDED(X, sqrt, fsqrt, dsqrt, 1, INTRINSIC(sqrt), DIRECTED(cpu_sqrt))        \
    MATH_ROUNDED(X, fma, fmaf, fma, 3, INTRINSIC(fma), DIRECTED(cpu_fma))              \
    MATH_ROW(X, rsqrt_rn, frsqrt_rn, F32, (F32), CALL(cpu_rsqrt))

#define MATH_ELEMENTARY_FUNCTIONS(X)                                           \
    MATH_REAL(X, fma, 3, INTRINSIC(fma))                                       \
    MATH_REAL(X, fdim, 2, CALL(fdim))                                          \
    MATH_REAL(X, fmod, 2, CALL(fmod))                                          \
    MATH_REAL(X, remainder, 2, CALL(remainder))                                \
    MATH_ROW(X, rcp64h, rcp64h, F64, (F64), CALL(cpu_rcp64h))                  \
    MATH_REAL(X, sqrt, 1, INTRINSIC(sqrt))                                     \
    MATH_REAL(X, rsqrt, 1, INLINE(reciprocal_root))                            \
    MATH_REAL(X, cbrt, 1, CALL(cbrt))                                          \
    MATH_REAL(X, rcbrt, 1, CALL(cpu_rcbrt))                                    \
    MATH_REAL(X, hypot, 2, CALL(hypot))                                        \
    MATH_REAL(X, rhypot, 2, CALL(cpu_rhypot))                                  \
    MATH_REAL(X, norm3d, 3, CALL(cpu_norm3d))                                  \
    MATH_REAL(X, rnorm3d, 3, CALL(cpu_rnorm3d))                                \
    MATH_REAL(X, norm4d, 4, CALL(cpu_norm4d))                                  \
    MATH_REAL(X, rnorm4d, 4, CALL(cpu_rnorm4d))                                \
    MATH_REAL_SPLIT(X, pow, 2, EXACT(powf), CALL(pow))                         \
    MATH_ROW(X, pow, powif, F32, (F32, I32), CALL(cpu_powi))                   \
    MATH_ROW(X, pow, powi, F64, (F64, I32), CALL(cpu_powi))                    \
    MATH_REAL_SPLIT(X, exp, 1, SERIES(exp), CALL(exp))                         \
    MATH_REAL_SPLIT(X, exp2, 1, SERIES(exp2), CALL(exp2))                      \
    MATH_REAL(X, exp10, 1, CALL(exp10))                                        \
    MATH_REAL_SPLIT(X, expm1, 1, SERIES(expm1), CALL(expm1))                   \
    MATH_REAL_SPLIT(X, log, 1, SERIES(log), CALL(log))                         \
    MATH_REAL_SPLIT(X, log2, 1, SERIES(log2), CALL(log2))                      \
    MATH_REAL(X, log10, 1, CALL(log10))                                        \
    MATH_REAL_SPLIT(X, log1p, 1, SERIES(log1p), CALL(log1p))                   \
    MATH_REAL_SPLIT(X, sin, 1, EXACT(sinf), CALL(sin))                         \
    MATH_REAL_SPLIT(X, cos, 1, EXACT(cosf), CALL(cos))                         \
    MATH_REAL(X, tan, 1, CALL(tan))                                            \
    MATH_REAL(X, sinpi, 1, CALL(cpu_sinpi))                                    \
    MATH_REAL(X, cospi, 1, CALL(cpu_cospi))                                    \
    MATH_REAL(X, asin, 1, CALL(asin))                                          \
    MATH_REAL(X, acos, 1, CALL(acos))                                          \
    MATH_REAL(X, atan, 1, CALL(atan))                                          \
    MATH_REAL(X, atan2, 2, CALL(atan2))                                        \
    MATH_REAL(X, sinh, 1, CALL(sinh))                                          \
    MATH_REAL(X, cosh, 1, CALL(cosh))                                          \
    MATH_REAL_SPLIT(X, tanh, 1, SERIES(tanh), CALL(tanh))                      \
    MATH_REAL(X, asinh, 1, CALL(asinh))                                        \
    MATH_REAL(X, acosh, 1, CALL(acosh))                                        \
    MATH_REAL(X, atanh, 1, CALL(atanh))                                        \
    MATH_ROW(X, fast_dividef, fast_fdividef, F32, (F32, F32), INLINE(divide))  \
    MATH_ROW(X, fast_expf, fast_expf, F32, (F32), SERIES(exp))                 \
    MATH_ROW(X, fast_exp10f, fast_exp10f, F32, (F32), CALL(exp10))             \
    MATH_ROW(X, fast_logf, fast_logf, F32, (F32), SERIES(log))                 \
    MATH_ROW(X, fast_log2f, fast_log2f, F32, (F32), SERIES(log2))              \
    MATH_ROW(X, fast_log10f, fast_log10f, F32, (F32), CALL(log10))             \
    MATH_ROW(X, fast_powf, fast_powf, F32, (F32, F32), EXACT(powf))            \
    MATH_ROW(X, fast_sinf, fast_sinf, F32, (F32), EXACT(sinf))                 \
    MATH_ROW(X, fast_cosf, fast_cosf, F32, (F32), EXACT(cosf))                 \
    MATH_ROW(X, fast_tanf, fast_tanf, F32, (F32), CALL(tan))

#define MATH_SPECIAL_FUNCTIONS(X)                              \
    MATH_REAL_SPLIT(X, erf, 1, SERIES(erf), CALL(erf))         \
    MATH_REAL(X, erfc, 1, CALL(erfc))                          \
    MATH_REAL(X, erfcx, 1, CALL(cpu_erfcx))                    \
    MATH_REAL(X, erfinv, 1, CALL(cpu_erfinv))                  \
    MATH_REAL(X, erfcinv, 1, CALL(cpu_erfcinv))                \
    MATH_REAL(X, normcdf, 1, CALL(cpu_normcdf))                \
    MATH_REAL(X, normcdfinv, 1, CALL(cpu_normcdfinv))          \
    MATH_REAL(X, lgamma, 1, CALL(cpu_lgamma))                  \
    MATH_REAL(X, tgamma, 1, CALL(tgamma))                      \
    MATH_REAL(X, j0, 1, CALL(j0))                              \
    MATH_REAL(X, j1, 1, CALL(j1))                              \
    MATH_ROW(X, jn, jnf, F32, (I32, F32), CALL(cpu_jn))        \
    MATH_ROW(X, jn, jn, F64, (I32, F64), CALL(cpu_jn))         \
    MATH_REAL(X, y0, 1, CALL(y0))                              \
    MATH_REAL(X, y1, 1, CALL(y1))                              \
    MATH_ROW(X, yn, ynf, F32, (I32, F32), CALL(cpu_yn))        \
    MATH_ROW(X, yn, yn, F64, (I32, F64), CALL(cpu_yn))         \
    MATH_REAL(X, cyl_bessel_i0, 1, CALL(cpu_bessel_i0))        \
    MATH_REAL(X, cyl_bessel_i1, 1, CALL(cpu_bessel_i1))

#define MATH_FUNCTIONS(X)            \
    MATH_INTEGER_FUNCTIONS(X)        \
    MATH_REPRESENTATION_FUNCTIONS(X) \
    MATH_ROUNDING_FUNCTIONS(X)       \
    MATH_ELEMENTARY_FUNCTIONS(X)     \
    MATH_SPECIAL_FUNCTIONS(X)
/* clang-format on */

#endif

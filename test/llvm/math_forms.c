/* Every row of the math table, compiled for the CPU. */
#include "test/llvm/elementwise.h"

#include "base/bits.h"

#include <fenv.h>
#include <math.h>
#include <string.h>

/* Each holds for every overload of the name. The long ones were worked out to 60 digits. */
static const struct known {
    const char *name;
    double operands[MATH_MAX_OPERANDS];
    double result;
} known_values[] = {
    {"exp", {0.375}, 1.4549914146182013},
    {"exp2", {0.375}, 1.2968395546510096},
    {"exp10", {0.375}, 2.371373705661655},
    {"expm1", {0.375}, 0.45499141461820136},
    {"log", {0.375}, -0.9808292530117262},
    {"log2", {0.375}, -1.415037499278844},
    {"log10", {0.375}, -0.42596873227228116},
    {"log1p", {0.375}, 0.3184537311185346},
    {"sin", {0.375}, 0.36627252908604757},
    {"cos", {0.375}, 0.9305076219123143},
    {"tan", {0.375}, 0.39362657592563277},
    {"sinpi", {0.375}, 0.9238795325112867},
    {"cospi", {0.375}, 0.3826834323650898},
    {"asin", {0.375}, 0.3843967744956391},
    {"acos", {0.375}, 1.1863995522992576},
    {"atan", {0.375}, 0.35877067027057225},
    {"sinh", {0.375}, 0.38385106791361456},
    {"cosh", {0.375}, 1.0711403467045868},
    {"tanh", {0.375}, 0.35835739835078595},
    {"asinh", {0.375}, 0.36672460423013675},
    {"atanh", {0.375}, 0.3942286801821351},
    {"sqrt", {0.375}, 0.6123724356957945},
    {"rsqrt", {0.375}, 1.632993161855452},
    {"cbrt", {0.375}, 0.7211247851537042},
    {"rcbrt", {0.375}, 1.3867225487012693},
    {"erf", {0.375}, 0.4041169094348223},
    {"erfc", {0.375}, 0.5958830905651777},
    {"erfcx", {0.375}, 0.6858572331012929},
    {"erfinv", {0.375}, 0.3456171147832066},
    {"erfcinv", {0.375}, 0.627307347788559},
    {"normcdf", {0.375}, 0.6461697666727237},
    {"normcdfinv", {0.375}, -0.31863936396437514},
    {"lgamma", {0.375}, 0.8630739822706475},
    {"tgamma", {0.375}, 2.370436184416601},
    {"j0", {0.375}, 0.9651515361328196},
    {"j1", {0.375}, 0.1842233569888976},
    {"y0", {0.375}, -0.6518002057932571},
    {"y1", {0.375}, -1.8833618144505455},
    {"cyl_bessel_i0", {0.375}, 1.0354664501283921},
    {"cyl_bessel_i1", {0.375}, 0.19081526701982351},
    {"fast_expf", {0.375}, 1.4549914146182013},
    {"fast_exp10f", {0.375}, 2.371373705661655},
    {"fast_logf", {0.375}, -0.9808292530117262},
    {"fast_log2f", {0.375}, -1.415037499278844},
    {"fast_log10f", {0.375}, -0.42596873227228116},
    {"fast_sinf", {0.375}, 0.36627252908604757},
    {"fast_cosf", {0.375}, 0.9305076219123143},
    {"fast_tanf", {0.375}, 0.39362657592563277},
    {"rsqrt_rn", {0.375}, 1.632993161855452},
    {"acosh", {2}, 1.3169578969248168},
    {"atan2", {1, -2}, 2.677945044588987},
    {"jn", {2, 3}, 0.4860912605858911},
    {"yn", {2, 3}, -0.16040039348492374},
    {"erfcx", {-3}, 16205.988853999586},
    {"erfcx", {19}, 0.029653230641262164},
    {"erfcx", {50}, 0.011281536265323773},
    {"erfinv", {-0.9990234375}, -2.331467773621948},
    {"erfcinv", {1.75}, -0.8134198475976185},
    {"erfcinv", {0.875}, 0.11123545184094996},
    {"normcdf", {-10}, 7.619853024160525e-24},
    {"cyl_bessel_i0", {-40}, 1.48947747934199e+16},
    {"cyl_bessel_i1", {-40}, -1.4707396163259352e+16},
    {"sinpi", {1000.75}, 0.7071067811865476},
    {"cospi", {-7.25}, -0.7071067811865476},
    {"erfcinv", {0x1p-100}, 8.163048919217452},
    {"normcdfinv", {0x1p-100}, -11.484540434973038},
    {"erfinv", {-1}, -INFINITY},
    {"erfinv", {1.5}, NAN},
    {"erfcinv", {0}, INFINITY},
    {"normcdfinv", {0}, -INFINITY},
    {"erfcx", {-INFINITY}, INFINITY},
    {"erfcx", {INFINITY}, 0},
    {"sinpi", {3}, 0},
    {"cospi", {2.5}, 0},
    {"jn", {-1, 3}, NAN},
    {"cyl_bessel_i1", {-1000}, -INFINITY},
    {"clz", {-1}, 0},
    {"popc", {0x1234}, 5},
    {"ffs", {0x50}, 5},
    {"ffs", {0}, 0},
    {"brev", {-1}, -1},
    {"byte_perm", {0x03020100, 0x07060504, 0x1470}, 0x01040700},
    {"mulhi", {3, 5}, 0},
    {"mul24", {0x1000003, 5}, 15},
    {"sad", {3, 10, 100}, 107},
    {"hadd", {INT32_MAX, 2}, 0x40000000},
    {"rhadd", {INT32_MAX, 2}, 0x40000001},
    {"abs", {-7}, 7},
    {"isnan", {NAN}, 1},
    {"isnan", {INFINITY}, 0},
    {"isinf", {-INFINITY}, 1},
    {"isinf", {NAN}, 0},
    {"finitef", {3}, 1},
    {"finitef", {NAN}, 0},
    {"isfinited", {INFINITY}, 0},
    {"signbit", {-0.0}, 1},
    {"copysign", {2, -1}, -2},
    {"nextafter", {1, 1}, 1},
    {"ldexp", {3, 4}, 48},
    {"scalbn", {3, -1}, 1.5},
    {"ilogb", {10}, 3},
    {"ilogb", {0}, INT32_MIN},
    {"logb", {0.375}, -2},
    {"int_as_float", {0x40400000}, 3},
    {"uint_as_float", {0xc0400000}, -3},
    {"float_as_int", {3}, 0x40400000},
    {"float_as_uint", {3}, 0x40400000},
    {"longlong_as_double", {0x1p62}, 2},
    {"double_as_longlong", {2}, 0x1p62},
    {"hiloint2double", {0x40000000, -1}, 0x1.00000ffffffffp1},
    {"double2hiint", {2}, 0x40000000},
    {"double2loint", {0x1.0000000000007p0}, 7},
    {"floor", {-2.5}, -3},
    {"ceil", {-2.5}, -2},
    {"trunc", {-2.75}, -2},
    {"round", {2.5}, 3},
    {"rint", {2.5}, 2},
    {"nearbyint", {3.5}, 4},
    {"llrint", {-2.5}, -2},
    {"llround", {-2.5}, -3},
    {"saturatef", {1.5}, 1},
    {"saturatef", {NAN}, 0},
    {"fma", {2, 3, 4}, 10},
    {"fdim", {2, 5}, 0},
    {"fmod", {-7, 4}, -3},
    {"remainder", {7, 4}, -1},
    {"rcp64h", {4}, 0.25},
    {"hypot", {3, 4}, 5},
    {"rhypot", {3, 4}, 0.2},
    {"norm3d", {2, 3, 6}, 7},
    {"rnorm3d", {1, 2, 2}, 1. / 3},
    {"norm4d", {1, 2, 2, 4}, 5},
    {"rnorm4d", {1, 2, 2, 4}, 0.2},
    {"pow", {-2, 3}, -8},
    {"fast_powf", {4, 1.5}, 8},
    {"fast_dividef", {3, 4}, 0.75},
};

static void compile_row(struct elementwise *e, const struct math_function *function) {
    *e = (struct elementwise){
        .opcode = IR_MATH, .operand_count = function->operand_count, .result = function->result};
    e->attr.math = function;
    for (int i = 0; i < function->operand_count; i++)
        e->operands[i] = function->operands[i];
    elementwise_compile(e);
}

static double value_of(enum ir_elem elem, uint64_t bits) {
    if (ir_is_float(elem))
        return ir_float_value(elem, bits);
    return ir_is_signed(elem) ? (double)sign_extend(bits, ir_width(elem)) : (double)bits;
}

static uint64_t bits_of(enum ir_elem elem, double value) {
    return ir_is_float(elem) ? ir_float_bits(elem, value) : (uint64_t)(int64_t)value;
}

static double ulps_apart(enum ir_elem elem, double got, double wanted) {
    double nearest = value_of(elem, bits_of(elem, wanted));
    if (got == nearest || (isnan(got) && isnan(wanted)))
        return 0;
    if (!ir_is_float(elem) || !isfinite(got) || !isfinite(wanted))
        return INFINITY;
    int exponent = wanted == 0 ? -2000 : ilogb(wanted);
    return fabs(got - wanted) / ldexp(1, elem == IR_F32 ? MAX(exponent, -126) - 23 : exponent - 52);
}

static void expect_near(const struct elementwise *e, const double *operands, double wanted) {
    uint64_t bits[MATH_MAX_OPERANDS] = {0};
    for (int i = 0; i < e->operand_count; i++)
        bits[i] = bits_of(e->operands[i], operands[i]);
    double got = value_of(e->result, elementwise_run_one(e, bits));
    if (!(ulps_apart(e->result, got, wanted) <= 3))
        fail_msg("%s(%a) gave %a, not %a", e->attr.math->symbol, operands[0], got, wanted);
}

static bool check_known_values(const struct elementwise *e) {
    bool checked = false;
    for (int i = 0; i < COUNT_OF(known_values); i++) {
        if (strcmp(known_values[i].name, e->attr.math->name) == 0) {
            expect_near(e, known_values[i].operands, known_values[i].result);
            checked = true;
        }
    }
    return checked;
}

/* What a row with a rounding in its name stands for, in more digits than either float has. */
static long double nearly_exact(const char *name, const long double *x) {
    static const char *const stems[] = {"add_", "sub_", "mul_", "div_", "rcp_", "sqrt_", "fma_"};
    const long double results[] = {x[0] + x[1], x[0] - x[1], x[0] * x[1],       x[0] / x[1],
                                   1 / x[0],    sqrtl(x[0]), x[0] * x[1] + x[2]};
    for (int i = 0; i < COUNT_OF(stems); i++)
        if (starts_with(name, stems[i]))
            return results[i];
    assert_non_null(strchr(name, '2'));
    return x[0];
}

static long double round_as(enum math_rounding rounding, long double exact, long double below,
                            long double above) {
    if (rounding == MATH_NEAREST)
        return exact - below < above - exact ? below : above;
    return rounding == MATH_UP || (rounding == MATH_TOWARD_ZERO && exact < 0) ? above : below;
}

static long double round_to_type(enum ir_elem elem, enum math_rounding rounding,
                                 long double exact) {
    long double unit = 1;
    if (ir_is_float(elem))
        unit = ldexpl(1, ilogbl(exact) - (elem == IR_F32 ? 23 : 52));
    return round_as(rounding, exact, floorl(exact / unit) * unit, ceill(exact / unit) * unit);
}

static void check_rounding(const struct elementwise *e, int sign) {
    const struct math_function *function = e->attr.math;
    static const double reals[] = {1234.7, 0.3, 77.1};
    uint64_t bits[MATH_MAX_OPERANDS] = {0};
    long double x[MATH_MAX_OPERANDS] = {0};
    for (int i = 0; i < e->operand_count; i++) {
        enum ir_elem elem = e->operands[i];
        int64_t integer = sign * (INT64_C(0x7654321876543a1b) >> (64 - ir_width(elem)));
        bits[i] = ir_is_float(elem) ? ir_float_bits(elem, sign * reals[i]) : (uint64_t)integer;
        x[i] = ir_is_float(elem) ? ir_float_value(elem, bits[i]) : (long double)integer;
    }
    long double wanted =
        round_to_type(e->result, function->rounding, nearly_exact(function->name, x));
    double got = value_of(e->result, elementwise_run_one(e, bits));
    if (got != wanted)
        fail_msg("%s gave %a, not %La", function->symbol, got, wanted);
    assert_int_equal(fegetround(), FE_TONEAREST);
}

static void every_row_gives_a_known_value(void **state) {
    (void)state;
    for (int i = 0; i < math_function_count; i++) {
        const char *name = math_functions[i].name;
        struct elementwise e;
        compile_row(&e, &math_functions[i]);
        if (!check_known_values(&e)) {
            check_rounding(&e, 1);
            if (!strstr(name, "uint") && !strstr(name, "ull") && !starts_with(name, "sqrt"))
                check_rounding(&e, -1);
        }
        elementwise_release(&e);
    }
}

static void overloads_know_their_width_and_sign(void **state) {
    (void)state;
    static const struct {
        const char *symbol;
        uint64_t operands[2], result;
    } cases[] = {
        {"__nv_clz", {0}, 32},
        {"__nv_clzll", {1}, 63},
        {"__nv_brev", {6}, 0x60000000},
        {"__nv_brevll", {1}, UINT64_C(1) << 63},
        {"__nv_mulhi", {UINT32_MAX, 7}, UINT32_MAX},
        {"__nv_umulhi", {UINT32_MAX, 7}, 6},
        {"__nv_mul64hi", {UINT64_MAX, 7}, UINT64_MAX},
        {"__nv_umul64hi", {UINT64_MAX, 7}, 6},
        {"__nv_mul24", {0xffffff, 1}, UINT32_MAX},
        {"__nv_umul24", {0xffffff, 1}, 0xffffff},
        {"__nv_nextafterf", {0x3f800000, 0}, 0x3f7fffff},
        {"__nv_float2uint_rz", {0x4f400000}, 0xc0000000},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        struct elementwise e;
        compile_row(&e, math_find_symbol(cases[i].symbol));
        assert_int_equal(elementwise_run_one(&e, cases[i].operands), cases[i].result);
        elementwise_release(&e);
    }
}

static void series_are_within_3_ulp_over_all_floats(void **state) {
    (void)state;
    static const struct {
        const char *name;
        double (*exact)(double);
    } series[] = {{"exp", exp},   {"exp2", exp2},   {"expm1", expm1}, {"log", log},
                  {"log2", log2}, {"log1p", log1p}, {"tanh", tanh},   {"erf", erf}};
    static const double edges[] = {0, -0.0, 1, -1, 0x1p-149, INFINITY, -INFINITY, NAN, 88.7f, 128};
    for (int i = 0; i < COUNT_OF(series); i++) {
        struct elementwise e;
        compile_row(&e, math_find(series[i].name, (kiln_dtype[]){KILN_F32}, 1));
        for (int j = 0; j < COUNT_OF(edges); j++)
            expect_near(&e, &edges[j], series[i].exact(edges[j]));
        for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 16411) {
            double x = ir_float_value(IR_F32, bits);
            expect_near(&e, &x, series[i].exact(x));
        }
        elementwise_release(&e);
    }
}

static void lookup_is_by_exact_types(void **state) {
    (void)state;
    assert_string_equal(math_find("pow", (kiln_dtype[]){KILN_F64, KILN_I32}, 2)->symbol,
                        "__nv_powi");
    assert_null(math_find("pow", (kiln_dtype[]){KILN_F64, KILN_F32}, 2));
    assert_null(math_find("exp", (kiln_dtype[]){KILN_F32, KILN_F32}, 2));
    assert_null(math_first_overload("sigmoid"));
    for (int i = 0; i < math_function_count; i++) {
        const struct math_function *row = &math_functions[i];
        kiln_dtype types[MATH_MAX_OPERANDS];
        for (int j = 0; j < row->operand_count; j++)
            types[j] = row->operands[j];
        assert_ptr_equal(math_find(row->name, types, row->operand_count), row);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lookup_is_by_exact_types),
        NATIVE_AND_SSE2(every_row_gives_a_known_value),
        NATIVE_AND_SSE2(series_are_within_3_ulp_over_all_floats),
        cmocka_unit_test(overloads_know_their_width_and_sign),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Casts and integer edge cases as compiled code, against base/minifloat.h and plain C. */
#include "test/llvm/elementwise.h"

#include "base/bits.h"

#include <math.h>

static const enum ir_elem narrow_floats[] = {IR_F16, IR_BF16, IR_F8E4M3, IR_F8E5M2};

static struct elementwise *compile_cast(enum ir_elem from, enum ir_elem to, unsigned flags) {
    static struct elementwise e;
    e = (struct elementwise){
        .opcode = IR_CAST, .operand_count = 1, .operands = {from}, .result = to};
    e.attr.flags = flags;
    elementwise_compile(&e);
    return &e;
}

static void expect_float(const struct elementwise *e, uint64_t operand, uint64_t wanted) {
    uint64_t got = elementwise_run_one(e, &operand);
    if (got != wanted &&
        !(isnan(ir_float_value(e->result, got)) && isnan(ir_float_value(e->result, wanted))))
        fail_msg("%s %#jx to %s gave %#jx, not %#jx", ir_elems[e->operands[0]].name,
                 (uintmax_t)operand, ir_elems[e->result].name, (uintmax_t)got, (uintmax_t)wanted);
}

static uint64_t rounded(enum ir_elem elem, double value, bool toward_zero) {
    uint64_t bits = ir_float_bits(elem, value);
    if (toward_zero && elem == IR_F8E5M2 && isinf(value))
        return bits + 1;
    return bits - (toward_zero && fabs(ir_float_value(elem, bits)) > fabs(value));
}

static void every_narrow_float_becomes_every_other_float(void **state) {
    (void)state;
    static const enum ir_elem targets[] = {IR_F64, IR_F32, IR_F16, IR_BF16, IR_F8E4M3, IR_F8E5M2};
    for (int i = 0; i < COUNT_OF(narrow_floats) * COUNT_OF(targets); i++) {
        enum ir_elem from = narrow_floats[i / COUNT_OF(targets)];
        enum ir_elem to = targets[i % COUNT_OF(targets)];
        if (from == to)
            continue;
        struct elementwise *e = compile_cast(from, to, 0);
        for (uint64_t bits = 0; bits <= low_bits(ir_width(from)); bits++)
            expect_float(e, bits, ir_float_bits(to, ir_float_value(from, bits)));
        elementwise_release(e);
    }
}

/* Tries `value`, and its neighbours in the wide type. */
static void narrow_around(const struct elementwise *e, double value) {
    enum ir_elem from = e->operands[0];
    uint64_t middle = ir_float_bits(from, value);
    for (int step = value == 0 ? 0 : -1; step <= 1; step++) {
        uint64_t bits = middle + (uint64_t)step;
        expect_float(e, bits, rounded(e->result, ir_float_value(from, bits), e->attr.flags));
    }
}

static void narrowing_is_right_at_every_value_and_every_tie(void **state) {
    (void)state;
    for (int i = 0; i < 4 * COUNT_OF(narrow_floats); i++) {
        enum ir_elem to = narrow_floats[i / 4];
        struct elementwise *e =
            compile_cast(i & 1 ? IR_F64 : IR_F32, to, i & 2 ? IR_TOWARD_ZERO : 0);
        for (uint64_t bits = 0; bits <= low_bits(ir_width(to)); bits++) {
            double value = ir_float_value(to, bits);
            if (!isfinite(value))
                continue;
            narrow_around(e, value);
            if (value == 0)
                continue;
            double half_step = (value - ir_float_value(to, bits - 1)) / 2;
            narrow_around(e, value - half_step);
            narrow_around(e, value + half_step);
        }
        narrow_around(e, INFINITY);
        narrow_around(e, -INFINITY);
        narrow_around(e, 1e30);
        elementwise_release(e);
    }
}

static void doubles_truncate_to_floats(void **state) {
    (void)state;
    struct elementwise *e = compile_cast(IR_F64, IR_F32, IR_TOWARD_ZERO);
    static const double values[] = {0, 1, -0.1, 0x1p-149, 0x1p-126, 1e300, -1e300, INFINITY};
    for (int i = 0; i < COUNT_OF(values); i++)
        narrow_around(e, values[i]);
    elementwise_release(e);
}

static void e4b15_round_trips_and_rounds_away(void **state) {
    (void)state;
    struct elementwise *e = compile_cast(IR_F8E4B15, IR_F32, 0);
    double values[128];
    for (int bits = 0; bits < 128; bits++) {
        values[bits] = bits < 8 ? ldexp(bits, -17) : ldexp(8 + bits % 8, bits / 8 - 18);
        expect_float(e, (uint64_t)bits + 128, ir_float_bits(IR_F32, -values[bits]));
    }
    elementwise_release(e);
    e = compile_cast(IR_F32, IR_F8E4B15, 0);
    for (int bits = 1; bits < 128; bits++) {
        uint64_t tie = ir_float_bits(IR_F32, (values[bits - 1] + values[bits]) / 2);
        assert_int_equal(elementwise_run_one(e, &tie), MIN(bits, 126));
        tie--;
        assert_int_equal(elementwise_run_one(e, &tie), bits - 1);
    }
    elementwise_release(e);
}

/* One above a tie, which fp32, and for the longer one fp64 too, would round back onto the tie. */
static void integers_round_once_to_bfloat(void **state) {
    (void)state;
    struct elementwise *e = compile_cast(IR_I32, IR_BF16, 0);
    expect_float(e, (1 << 30) + (1 << 22), ir_float_bits(IR_BF16, 0x1p30));
    expect_float(e, (1 << 30) + (1 << 22) + 1, ir_float_bits(IR_BF16, 0x1.02p30));
    elementwise_release(e);
    e = compile_cast(IR_I64, IR_BF16, 0);
    uint64_t tie = (UINT64_C(1) << 62) + (UINT64_C(1) << 54);
    expect_float(e, tie, ir_float_bits(IR_BF16, 0x1p62));
    expect_float(e, tie + 1, ir_float_bits(IR_BF16, 0x1.02p62));
    expect_float(e, -(tie + 1), ir_float_bits(IR_BF16, -0x1.02p62));
    expect_float(e, (uint64_t)-3, ir_float_bits(IR_BF16, -3));
    elementwise_release(e);
}

static void floats_saturate_to_integers(void **state) {
    (void)state;
    static const struct {
        enum ir_elem from, to;
        double value;
        uint64_t wanted;
    } cases[] = {
        {IR_F32, IR_I32, -2.9, 0xfffffffe},
        {IR_F32, IR_I32, 0x1p31, INT32_MAX},
        {IR_F32, IR_I32, -INFINITY, 1U << 31},
        {IR_F32, IR_I32, NAN, 0},
        {IR_F32, IR_U32, -5, 0},
        {IR_F32, IR_U32, 3e9, 3000000000},
        {IR_F64, IR_U32, 1e10, UINT32_MAX},
        {IR_F64, IR_I64, 1e30, INT64_MAX},
        {IR_F32, IR_U64, 1e30, UINT64_MAX},
        {IR_F16, IR_I16, 40000, INT16_MAX},
        {IR_BF16, IR_I8, -7.5, 0xf9},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        struct elementwise *e = compile_cast(cases[i].from, cases[i].to, 0);
        uint64_t operand = ir_float_bits(cases[i].from, cases[i].value);
        assert_int_equal(elementwise_run_one(e, &operand), cases[i].wanted);
        elementwise_release(e);
    }
}

static void check_division(enum ir_opcode opcode, enum ir_elem elem) {
    struct elementwise e = {
        .opcode = opcode, .operand_count = 2, .operands = {elem, elem}, .result = elem};
    elementwise_compile(&e);
    int width = ir_width(elem);
    uint64_t ones = low_bits(width);
    const uint64_t edges[] = {0,        1,   2, 7, ones / 3, ones / 2 - 1, ones / 2, ones / 2 + 1,
                              ones - 6, ones};
    for (int i = 0; i < COUNT_OF(edges) * COUNT_OF(edges); i++) {
        uint64_t x[] = {edges[i / COUNT_OF(edges)], edges[i % COUNT_OF(edges)]};
        uint64_t got = elementwise_run_one(&e, x); /* which must return even for a divisor of 0 */
        __extension__ __int128 a = x[0];
        __extension__ __int128 b = x[1];
        if (ir_is_signed(elem)) {
            a = sign_extend(x[0], width);
            b = sign_extend(x[1], width);
        }
        if (b != 0)
            assert_int_equal(got, (uint64_t)(opcode == IR_DIV ? a / b : a % b) & ones);
    }
    elementwise_release(&e);
}

static void integer_division_is_exact_and_never_traps(void **state) {
    (void)state;
    for (enum ir_elem elem = IR_I8; elem <= IR_U64; elem++) {
        check_division(IR_DIV, elem);
        check_division(IR_REM, elem);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        NATIVE_AND_SSE2(every_narrow_float_becomes_every_other_float),
        NATIVE_AND_SSE2(narrowing_is_right_at_every_value_and_every_tie),
        NATIVE_AND_SSE2(floats_saturate_to_integers),
        cmocka_unit_test(doubles_truncate_to_floats),
        cmocka_unit_test(e4b15_round_trips_and_rounds_away),
        cmocka_unit_test(integers_round_once_to_bfloat),
        cmocka_unit_test(integer_division_is_exact_and_never_traps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

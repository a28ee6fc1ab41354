/* Floating-point arithmetic and comparison.
 *
 * Every format is computed in double and then rounded to its own precision, which gives the
 * correctly rounded result of all but a fused multiply-add; that one is made exact separately.
 * Approximate instructions are correctly rounded too, which is within their stated error. */
#include "test/sim/machine/machine.h"

#include <fenv.h>
#include <math.h>

void begin_rounding(enum rounding rounding) {
    if (rounding == ROUND_ZERO)
        fesetround(FE_TOWARDZERO);
    else if (rounding == ROUND_DOWN)
        fesetround(FE_DOWNWARD);
    else if (rounding == ROUND_UP)
        fesetround(FE_UPWARD);
}

void end_rounding(enum rounding rounding) {
    if (rounding != ROUND_EVEN)
        fesetround(FE_TONEAREST);
}

static void flush_lanes(double values[LANES], enum type type) {
    double smallest = float_smallest_normal(type);
    ALL (lane)
        values[lane] = fabs(values[lane]) < smallest ? copysign(0, values[lane]) : values[lane];
}

void decode_lanes(const uint64_t bits[LANES], enum type type, unsigned part, bool flush,
                  double out[LANES]) {
    unsigned shift = part * bits_of(type);
    if (type == TYPE_F32) {
        ALL (lane)
            out[lane] = float_from_bits(bits[lane] >> shift);
    } else {
        ALL (lane)
            out[lane] = float_decode(bits[lane] >> shift, type);
    }
    if (flush)
        flush_lanes(out, type);
}

static void clamp_lanes(double values[LANES], enum type type, const struct instruction *in) {
    if (has(in, FLAG_SAT)) {
        ALL (lane)
            values[lane] = values[lane] > 0 ? MIN(values[lane], 1) : 0;
    }
    if (has(in, FLAG_RELU)) {
        ALL (lane)
            values[lane] = values[lane] <= 0 ? 0 : values[lane];
    }
    if (has(in, FLAG_SATFINITE)) {
        double largest = float_largest(type);
        ALL (lane)
            values[lane] =
                fabs(values[lane]) > largest ? copysign(largest, values[lane]) : values[lane];
    }
}

void encode_lanes(double values[LANES], enum type type, unsigned part, const struct instruction *in,
                  uint64_t out[LANES]) {
    unsigned shift = part * bits_of(type);
    clamp_lanes(values, type, in);
    if (has(in, FLAG_FTZ) && (type == TYPE_F32 || in->opcode != OP_CVT))
        flush_lanes(values, type);
    if (type == TYPE_F32 && in->rounding == ROUND_EVEN) {
        ALL (lane) {
            float value = (float)values[lane];
            out[lane] |= (uint64_t)(isnan(value) ? INT32_MAX : bits_from_float(value)) << shift;
        }
    } else {
        ALL (lane)
            out[lane] |= float_encode(values[lane], type, in->rounding) << shift;
    }
}

/* For formats up to f32, whose product is exact in double. An inexact sum is moved to its odd
 * neighbour, so that it cannot pass for a tie when it is rounded again. */
static double narrow_fma(double a, double b, double c) {
    double product = a * b, sum = product + c, from_c = sum - product;
    double error = (product - (sum - from_c)) + (c - from_c);
    uint64_t bits = bits_from_double(sum);
    if (fabs(error) > 0 && bits % 2 == 0)
        bits += (error > 0) == (sum > 0) ? 1 : -1;
    return double_from_bits(bits);
}

static double extremum(double a, double b, const struct instruction *in) {
    bool negative = signbit(a) != signbit(b);
    if (has(in, FLAG_ABS))
        a = fabs(a), b = fabs(b);
    bool a_less = a < b || (a == b && signbit(a));
    double result = a_less == (in->opcode == OP_MIN) ? a : b;
    if (isnan(a) || isnan(b))
        result = has(in, FLAG_NAN) ? NAN : isnan(a) ? b : a;
    return has(in, FLAG_XORSIGN) && negative ? -result : result;
}

/* The approximate division multiplies by a reciprocal, which is flushed for a huge divisor. */
static double quotient(double a, double b, const struct instruction *in) {
    return has(in, FLAG_APPROX) && fabs(b) > 0x1p126 ? a * copysign(0, b) : a / b;
}

/* Apart, so that the compiler cannot move its arithmetic across a change of rounding. */
static __attribute__((noinline)) void compute(struct warp *w, const struct instruction *in,
                                              double (*restrict sources)[LANES],
                                              double out[restrict LANES]) {
    const double *a = sources[0], *b = sources[1], *c = sources[2];
    bool narrow = in->types[0] != TYPE_F64 && in->rounding == ROUND_EVEN;
#define CASE(opcode, expression) \
    case OP_##opcode:            \
        ALL (i)                  \
            out[i] = expression; \
        break
    switch (in->opcode) {
        CASE(ADD, a[i] + b[i]);
        CASE(SUB, a[i] - b[i]);
        CASE(MUL, a[i] * b[i]);
    case OP_MAD:
        CASE(FMA, narrow ? narrow_fma(a[i], b[i], c[i]) : fma(a[i], b[i], c[i]));
        CASE(DIV, quotient(a[i], b[i], in));
        CASE(ABS, fabs(a[i]));
        CASE(NEG, -a[i]);
    case OP_MIN:
        CASE(MAX, extremum(a[i], b[i], in));
        CASE(RCP, 1 / a[i]);
        CASE(SQRT, sqrt(a[i]));
        CASE(RSQRT, 1 / sqrt(a[i]));
        CASE(SIN, sin(a[i]));
        CASE(COS, cos(a[i]));
        CASE(LG2, log2(a[i]));
        CASE(EX2, exp2(a[i]));
        CASE(TANH, tanh(a[i]));
    default:
        unsupported(w, "not a floating-point operation");
    }
#undef CASE
    if (in->operand_count == 4 && (in->opcode == OP_MIN || in->opcode == OP_MAX)) {
        ALL (i)
            out[i] = extremum(out[i], c[i], in);
    }
}

/* rcp and rsqrt with .approx.ftz.f64 work on the high word alone. */
static void keep_high_words(double values[LANES]) {
    ALL (lane)
        values[lane] = double_from_bits(bits_from_double(values[lane]) & ~low_bits(32));
}

/* With a second type, as in fma.f32.bf16, every source but the last has that one. */
static enum type source_type(const struct instruction *in, unsigned operand) {
    bool narrow = in->type_count == 2 && operand + 1 < in->operand_count;
    return element_of(in->types[narrow]);
}

void run_real(struct warp *w, const struct instruction *in) {
    enum type type = element_of(in->types[0]);
    if (!is_float(type) || in->operand_count > 4)
        unsupported(w, "wrong type or operands");
    bool coarse = type == TYPE_F64 && has(in, FLAG_APPROX) && has(in, FLAG_FTZ);
    uint64_t out[LANES] = {0};
    for (unsigned part = 0; part < (type == in->types[0] ? 1 : 2); part++) {
        double sources[3][LANES], results[LANES];
        for (unsigned i = 1; i < in->operand_count; i++)
            decode_lanes(get(w, i), source_type(in, i), part, has(in, FLAG_FTZ), sources[i - 1]);
        if (coarse)
            keep_high_words(sources[0]);
        begin_rounding(in->rounding);
        compute(w, in, sources, results);
        end_rounding(in->rounding);
        if (coarse)
            keep_high_words(results);
        encode_lanes(results, type, part, in, out);
    }
    put(w, out);
}

/* The sign comes from the first source. */
void run_copysign(struct warp *w, const struct instruction *in) {
    const uint64_t *a = get(w, 1), *b = get(w, 2);
    uint64_t out[LANES], magnitude = low_bits(bits_of(in->types[0]) - 1);
    ALL (lane)
        out[lane] = (a[lane] & ~magnitude) | (b[lane] & magnitude);
    put(w, out);
}

static bool is_of_class(double value, enum mode class, enum type type) {
    bool subnormal = value != 0 && fabs(value) < float_smallest_normal(type);
    switch (class) {
    case MODE_FINITE:
        return isfinite(value);
    case MODE_INFINITE:
        return isinf(value);
    case MODE_NUMBER:
        return !isnan(value);
    case MODE_NOTANUMBER:
        return isnan(value);
    case MODE_NORMAL:
        return isfinite(value) && !subnormal; /* PTX counts zero as normal */
    default:
        return subnormal;
    }
}

void run_classify(struct warp *w, const struct instruction *in) {
    double values[LANES];
    uint64_t out[LANES];
    decode_lanes(get(w, 1), in->types[0], 0, false, values);
    ALL (lane)
        out[lane] = is_of_class(values[lane], in->mode, in->types[0]);
    put(w, out);
}

static uint32_t compare_floats(struct warp *w, const struct instruction *in, enum type type,
                               unsigned part) {
    double a[LANES], b[LANES];
    decode_lanes(get(w, 1), type, part, has(in, FLAG_FTZ), a);
    decode_lanes(get(w, 2), type, part, has(in, FLAG_FTZ), b);
    uint32_t holds = 0;
    ALL (i) {
        unsigned outcome = (a[i] < b[i]) * LESS | (a[i] == b[i]) * EQUAL | (a[i] > b[i]) * GREATER;
        holds |= (uint32_t)(((outcome ? outcome : UNORDERED) & in->comparison) != 0) << i;
    }
    return holds;
}

static uint32_t compare_integers(struct warp *w, const struct instruction *in, enum type type) {
    const uint64_t *a = get(w, 1), *b = get(w, 2);
    uint64_t mask = low_bits(bits_of(type)), flip = is_signed(type) ? mask / 2 + 1 : 0;
    uint32_t holds = 0;
    ALL (i) {
        uint64_t x = (a[i] ^ flip) & mask, y = (b[i] ^ flip) & mask;
        holds |= (uint32_t)(in->comparison >> ((x >= y) + (x > y)) & 1) << i;
    }
    return holds;
}

static uint32_t with_predicate(struct warp *w, const struct instruction *in, uint32_t holds) {
    if (in->mode == MODE_NONE)
        return holds;
    uint32_t other = get_predicate(w, 3);
    return in->mode == MODE_AND  ? holds & other
           : in->mode == MODE_OR ? holds | other
                                 : holds ^ other;
}

/* `set` gives 1.0 in a float, and otherwise all ones. */
static void put_truths(struct warp *w, enum type result, unsigned parts, const uint32_t holds[2]) {
    unsigned bits = bits_of(result) / parts;
    uint64_t out[LANES] = {0};
    uint64_t truth =
        is_float(result) ? float_encode(1, element_of(result), ROUND_EVEN) : low_bits(bits);
    for (unsigned part = 0; part < parts; part++) {
        EACH_LANE (lane, holds[part])
            out[lane] |= truth << part * bits;
    }
    put(w, out);
}

void run_compare(struct warp *w, const struct instruction *in) {
    enum type whole = in->types[in->type_count - 1], type = element_of(whole);
    unsigned parts = type == whole ? 1 : 2;
    uint32_t first =
        is_float(type) ? compare_floats(w, in, type, 0) : compare_integers(w, in, type);
    uint32_t second = parts == 2 ? compare_floats(w, in, type, 1) : ~first;
    uint32_t holds[2] = {with_predicate(w, in, first), with_predicate(w, in, second)};
    if (in->opcode == OP_SET) {
        put_truths(w, in->types[0], parts, holds);
        return;
    }
    for (unsigned i = 0; i < MIN(in->result_count, 2); i++)
        put_predicate(w, i, holds[i]);
}

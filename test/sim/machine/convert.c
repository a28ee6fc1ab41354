/* cvt, between any two of the integer and floating-point types. */
#include "test/sim/machine/machine.h"

#include <math.h>

static uint64_t largest_of(enum type type) {
    return low_bits(bits_of(type) - is_signed(type));
}

static uint64_t smallest_of(enum type type) {
    return is_signed(type) ? ~largest_of(type) : 0;
}

static uint64_t saturate(uint64_t value, enum type from, enum type to) {
    if (is_signed(from) && (int64_t)value < 0)
        return (uint64_t)MAX((int64_t)value, (int64_t)smallest_of(to));
    return MIN(value, largest_of(to));
}

static double to_whole(double value, enum rounding rounding) {
    switch (rounding) {
    case ROUND_ZERO:
        return trunc(value);
    case ROUND_DOWN:
        return floor(value);
    case ROUND_UP:
        return ceil(value);
    default:
        return rint(value);
    }
}

/* Saturates. A NaN gives zero, or only the top bit if either side is 64 bits wide. */
static uint64_t to_integer(double whole, enum type from, enum type to) {
    if (isnan(whole))
        return from == TYPE_F64 || bits_of(to) == 64 ? extend(UINT64_C(1) << (bits_of(to) - 1), to)
                                                     : 0;
    if (whole >= (double)largest_of(to))
        return largest_of(to);
    if (whole <= (double)(int64_t)smallest_of(to))
        return smallest_of(to);
    return whole < 0 ? (uint64_t)(int64_t)whole : (uint64_t)whole;
}

/* Bits that a double cannot hold become one sticky bit, so that the later rounding is the only one.
 */
static double to_odd_double(uint64_t value, enum type from) {
    bool negative = is_signed(from) && (int64_t)value < 0;
    uint64_t magnitude = negative ? -value : value, lost = low_bits(11);
    if (magnitude >> 53 && magnitude & lost)
        magnitude = (magnitude & ~lost) | (lost + 1);
    return negative ? -(double)magnitude : (double)magnitude;
}

static void get_integers(struct warp *w, const struct instruction *in, double out[LANES]) {
    enum type from = in->types[1];
    const uint64_t *values = get(w, 1);
    if (in->types[0] != TYPE_F64) {
        ALL (lane)
            out[lane] = to_odd_double(extend(values[lane], from), from);
        return;
    }
    begin_rounding(in->rounding);
    ALL (lane) {
        volatile uint64_t value = extend(values[lane], from);
        volatile double rounded = is_signed(from) ? (double)(int64_t)value : (double)value;
        out[lane] = value ? rounded : 0;
    }
    end_rounding(in->rounding);
}

/* A pair comes from a pair, or from two registers of which the first goes in the high half. */
static void get_floats(struct warp *w, const struct instruction *in, unsigned part,
                       double out[LANES]) {
    enum type from = element_of(in->types[1]);
    bool flush = has(in, FLAG_FTZ) && from == TYPE_F32;
    bool two_registers = from == in->types[1] && element_of(in->types[0]) != in->types[0];
    decode_lanes(get(w, two_registers ? 2 - part : 1), from, two_registers ? 0 : part, flush, out);
    if (has(in, FLAG_INTEGRAL)) {
        ALL (lane)
            out[lane] = to_whole(out[lane], in->rounding);
    }
}

static void convert_to_float(struct warp *w, const struct instruction *in, uint64_t out[LANES]) {
    enum type to = element_of(in->types[0]);
    memset(out, 0, LANES * sizeof *out);
    for (unsigned part = 0; part < (to == in->types[0] ? 1 : 2); part++) {
        double values[LANES];
        if (is_float(in->types[1]))
            get_floats(w, in, part, values);
        else
            get_integers(w, in, values);
        encode_lanes(values, to, part, in, out);
    }
}

void run_convert(struct warp *w, const struct instruction *in) {
    enum type to = in->types[0], from = in->types[1];
    const uint64_t *source = get(w, 1);
    uint64_t out[LANES];
    if (is_float(to)) {
        convert_to_float(w, in, out);
    } else if (is_float(from)) {
        double values[LANES];
        get_floats(w, in, 0, values);
        ALL (lane)
            out[lane] = to_integer(values[lane], from, to);
    } else if (has(in, FLAG_SAT)) {
        ALL (lane)
            out[lane] = saturate(extend(source[lane], from), from, to);
    } else {
        ALL (lane)
            out[lane] = extend(extend(source[lane], from), to);
    }
    put(w, out);
}

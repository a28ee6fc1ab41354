/* Integer arithmetic, logic and moves. Inactive lanes are computed too, so nothing here may trap.
 */
#include "test/sim/machine/machine.h"

__extension__ typedef unsigned __int128 wide;

static uint64_t high_product(uint64_t a, uint64_t b, enum type type) {
    if (bits_of(type) < 64)
        return a * b >> bits_of(type);
    uint64_t high = (uint64_t)((wide)a * b >> 64);
    if (is_signed(type))
        high -= ((int64_t)a < 0 ? b : 0) + ((int64_t)b < 0 ? a : 0);
    return high;
}

/* The hardware gives all ones for a zero divisor. */
static uint64_t divide(uint64_t a, uint64_t b, enum type type, bool remainder) {
    if (b == 0)
        return UINT64_MAX;
    if (!is_signed(type))
        return remainder ? a % b : a / b;
    if (b == UINT64_MAX)
        return remainder ? 0 : -a;
    return (uint64_t)(remainder ? (int64_t)a % (int64_t)b : (int64_t)a / (int64_t)b);
}

static uint64_t product24(uint64_t a, uint64_t b, const struct instruction *in) {
    uint64_t sign = is_signed(in->types[0]) ? 1 << 23 : 0, mask = low_bits(24);
    uint64_t product = (((a & mask) ^ sign) - sign) * (((b & mask) ^ sign) - sign);
    return has(in, FLAG_HI) ? product >> 16 : product;
}

/* Extends one part of each lane's value, where `type` is that of the part. */
static void get_extended(struct warp *w, unsigned operand, enum type type, unsigned part,
                         uint64_t out[restrict LANES]) {
    const uint64_t *values = get(w, operand);
    unsigned shift = part * bits_of(type);
    ALL (lane)
        out[lane] = extend(values[lane] >> shift, type);
}

static void compute(struct warp *w, const struct instruction *in, enum type type, unsigned part,
                    uint64_t out[restrict LANES]) {
    uint64_t a[LANES], b[LANES], flip = is_signed(type) ? UINT64_C(1) << 63 : 0;
    get_extended(w, 1, type, part, a);
    get_extended(w, in->operand_count > 2 ? 2 : 1, type, part, b);
#define CASE(opcode, expression)               \
    case OP_##opcode:                          \
        ALL (lane) {                           \
            uint64_t x = a[lane], y = b[lane]; \
            (void)y;                           \
            out[lane] = expression;            \
        }                                      \
        break
    switch (in->opcode) {
        CASE(ADD, x + y);
        CASE(SUB, x - y);
    case OP_MAD:
        CASE(MUL, has(in, FLAG_HI) ? high_product(x, y, type) : x * y);
    case OP_MAD24:
        CASE(MUL24, product24(x, y, in));
        CASE(DIV, divide(x, y, type, false));
        CASE(REM, divide(x, y, type, true));
        CASE(ABS, (int64_t)x < 0 ? -x : x);
        CASE(NEG, -x);
        CASE(MIN, (x ^ flip) < (y ^ flip) ? x : y);
        CASE(MAX, (x ^ flip) < (y ^ flip) ? y : x);
        CASE(SAD, (x ^ flip) < (y ^ flip) ? y - x : x - y);
    default:
        unsupported(w, "not an integer operation");
    }
#undef CASE
    if (in->operand_count > 3) {
        const uint64_t *addend = get(w, 3);
        ALL (lane)
            out[lane] += has(in, FLAG_WIDE) ? addend[lane] : extend(addend[lane], type);
    }
    if (has(in, FLAG_SAT) || has(in, FLAG_RELU)) {
        int64_t lowest = has(in, FLAG_RELU) ? 0 : INT32_MIN;
        ALL (lane)
            out[lane] = (uint64_t)MAX(MIN((int64_t)out[lane], INT32_MAX), lowest);
    }
}

static void run_integer(struct warp *w, const struct instruction *in) {
    enum type type = element_of(in->types[0]);
    uint64_t out[LANES];
    compute(w, in, type, 0, out);
    if (type != in->types[0]) {
        uint64_t high[LANES];
        compute(w, in, type, 1, high);
        ALL (lane)
            out[lane] = (out[lane] & 0xffff) | high[lane] << 16;
    }
    put(w, out);
}

void run_arithmetic(struct warp *w, const struct instruction *in) {
    if (is_float(in->types[0]))
        run_real(w, in);
    else if (has(in, FLAG_CC))
        run_carry(w, in);
    else
        run_integer(w, in);
}

void run_carry(struct warp *w, const struct instruction *in) {
    enum type type = in->types[0];
    enum opcode opcode = in->opcode;
    bool takes_carry = opcode == OP_ADDC || opcode == OP_SUBC || opcode == OP_MADC;
    uint64_t out[LANES], mask = low_bits(bits_of(type));
    EACH_LANE (lane, w->active) {
        uint64_t a = extend(get(w, 1)[lane], type), b = extend(get(w, 2)[lane], type);
        if (opcode == OP_MAD || opcode == OP_MADC) {
            a = has(in, FLAG_HI) ? high_product(a, b, type) : a * b;
            b = get(w, 3)[lane];
        }
        wide right = (wide)(b & mask) + (takes_carry && w->carry >> lane & 1);
        wide sum = opcode == OP_SUB || opcode == OP_SUBC ? (a & mask) - right : (a & mask) + right;
        out[lane] = (uint64_t)sum;
        if (has(in, FLAG_CC))
            w->carry = (w->carry & ~(1u << lane)) | (uint32_t)(sum > mask) << lane;
    }
    put(w, out);
}

void run_byte_product(struct warp *w, const struct instruction *in) {
    bool halves = in->opcode == OP_DP2A, signed_left = is_signed(in->types[0]);
    enum type left =
        halves ? (signed_left ? TYPE_S16 : TYPE_U16) : (signed_left ? TYPE_S8 : TYPE_U8);
    enum type right = is_signed(in->types[1]) ? TYPE_S8 : TYPE_U8;
    uint64_t out[LANES], a[LANES], b[LANES];
    memcpy(out, get(w, 3), sizeof out);
    for (unsigned i = 0; i < 32 / bits_of(left); i++) {
        get_extended(w, 1, left, i, a);
        get_extended(w, 2, right, has(in, FLAG_HI) ? i + 2 : i, b);
        ALL (lane)
            out[lane] += a[lane] * b[lane];
    }
    put(w, out);
}

static uint64_t shift_right(uint64_t value, uint32_t count, enum type type) {
    if (is_signed(type))
        return (uint64_t)((int64_t)extend(value, type) >> MIN(count, 63));
    return count < 64 ? extend(value, type) >> count : 0;
}

void run_logic(struct warp *w, const struct instruction *in) {
    const uint64_t *a = get(w, 1), *b = get(w, in->operand_count - 1);
    uint64_t out[LANES], invert_a = in->operands[1].negated;
    uint64_t invert_b = in->operands[in->operand_count - 1].negated;
    enum type type = in->types[0];
#define CASE(opcode, expression)                                     \
    case OP_##opcode:                                                \
        ALL (lane) {                                                 \
            uint64_t x = a[lane] ^ invert_a, y = b[lane] ^ invert_b; \
            (void)y;                                                 \
            out[lane] = expression;                                  \
        }                                                            \
        break
    switch (in->opcode) {
        CASE(AND, x & y);
        CASE(OR, x | y);
        CASE(XOR, x ^ y);
        CASE(NOT, ~x);
        CASE(CNOT, !extend(x, type));
        CASE(SHL, (uint32_t)y < 64 ? x << (uint32_t)y : 0);
        CASE(SHR, shift_right(x, (uint32_t)y, type));
    default:
        unsupported(w, "not a logical operation");
    }
#undef CASE
    put(w, out);
}

void run_select(struct warp *w, const struct instruction *in) {
    const uint64_t *a = get(w, 1), *b = get(w, 2), *choice = get(w, 3);
    uint64_t out[LANES], invert = in->operands[3].negated;
    ALL (lane) {
        uint64_t first = -((choice[lane] ^ invert) & 1);
        out[lane] = (a[lane] & first) | (b[lane] & ~first);
    }
    put(w, out);
}

/* Also packs a vector into a register, and unpacks one. */
void run_move(struct warp *w, const struct instruction *in) {
    unsigned results = in->operands[0].count, sources = in->operands[1].count;
    unsigned part = bits_of(in->types[0]) / MAX(results, sources);
    uint64_t whole[LANES], out[LANES], offset = in->operands[1].offset;
    const uint64_t *first = get(w, 1);
    uint32_t state = w->states[register_of(w, 1, 0)];
    ALL (lane)
        whole[lane] = (first[lane] + offset) & low_bits(sources > 1 ? part : 64);
    for (unsigned i = 1; i < sources; i++) {
        const uint64_t *values = get_element(w, 1, i);
        ALL (lane)
            whole[lane] |= (values[lane] & low_bits(part)) << i * part;
    }
    for (unsigned i = 0; i < results; i++) {
        ALL (lane)
            out[lane] = whole[lane] >> i * part;
        put_element(w, i, out);
        bool accumulator = state >= REGISTER_IN_FLIGHT && (state - REGISTER_IN_FLIGHT) % 2 == 0;
        if (accumulator)
            w->states[register_of(w, 0, i)] = state;
    }
}

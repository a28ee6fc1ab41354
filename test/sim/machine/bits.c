/* Bit fields, permutations and counts. */
#include "test/sim/machine/machine.h"

static uint64_t truth_table(uint64_t a, uint64_t b, uint64_t c, uint64_t table) {
    uint64_t result = 0;
    for (unsigned row = 0; row < 8; row++)
        if (table >> row & 1)
            result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
}

static uint32_t limited(const struct instruction *in, uint32_t count) {
    return has(in, FLAG_CLAMP) ? MIN(count, 32) : count % 32;
}

static uint64_t funnel_shift(const struct instruction *in, uint32_t low, uint32_t high,
                             uint32_t count) {
    uint64_t both = (uint64_t)high << 32 | low;
    return has(in, FLAG_LEFT) ? both << limited(in, count) >> 32 : both >> limited(in, count);
}

/* The named modes are four fixed selectors each. */
static uint32_t permute_selector(enum mode mode, uint32_t control) {
    static const uint16_t selectors[][4] = {
        [MODE_F4E] = {0x3210, 0x4321, 0x5432, 0x6543},
        [MODE_B4E] = {0x5670, 0x6701, 0x7012, 0x0123},
        [MODE_RC8] = {0x0000, 0x1111, 0x2222, 0x3333},
        [MODE_ECL] = {0x3210, 0x3211, 0x3222, 0x3333},
        [MODE_ECR] = {0x0000, 0x1110, 0x2210, 0x3210},
        [MODE_RC16] = {0x1010, 0x3232, 0x1010, 0x3232},
    };
    return mode >= MODE_F4E && mode <= MODE_RC16 ? selectors[mode][control % 4] : control;
}

static uint64_t permute(uint32_t low, uint32_t high, uint32_t selector) {
    uint64_t both = (uint64_t)high << 32 | low, result = 0;
    for (unsigned i = 0; i < 4; i++, selector >>= 4) {
        uint64_t byte = both >> 8 * (selector & 7) & 0xff;
        result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

static uint64_t extract_field(uint64_t value, uint8_t position, uint8_t length, enum type type) {
    unsigned top = bits_of(type) - 1;
    if (length == 0)
        return 0;
    uint64_t sign = is_signed(type) ? -(value >> MIN(position + length - 1u, top) & 1) : 0;
    if (position > top)
        return sign;
    uint64_t mask = low_bits(MIN(length, top + 1 - position));
    return (value >> position & mask) | (sign & ~mask);
}

static uint64_t insert_field(uint64_t field, uint64_t into, uint8_t position, uint8_t length) {
    if (position >= 64)
        return into;
    uint64_t mask = low_bits(length) << position;
    return (into & ~mask) | (field << position & mask);
}

static unsigned significant_bits(uint64_t value) {
    return value ? 64 - __builtin_clzll(value) : 0;
}

static uint64_t find_top_bit(const struct instruction *in, uint64_t value) {
    enum type type = in->types[0];
    unsigned length = significant_bits(is_signed(type) && (int64_t)value < 0 ? ~value : value);
    if (length == 0)
        return UINT32_MAX;
    return has(in, FLAG_SHIFTAMT) ? bits_of(type) - length : length - 1;
}

/* The position of the nth set bit from `base` on, going down if n is negative. */
static uint64_t find_nth_bit(uint32_t mask, uint32_t base, int64_t n) {
    if (n == 0)
        return base < 32 && mask >> base & 1 ? base : UINT32_MAX;
    int step = n > 0 ? 1 : -1;
    for (uint32_t at = base; at < 32; at += step) {
        n -= mask >> at & 1 ? step : 0;
        if (n == 0)
            return at;
    }
    return UINT32_MAX;
}

static uint64_t reverse(uint64_t value, unsigned bits) {
    uint64_t result = 0;
    for (unsigned i = 0; i < bits; i++)
        result = result << 1 | (value >> i & 1);
    return result;
}

static uint64_t compute(const struct instruction *in, uint64_t a, uint64_t b, uint64_t c,
                        uint64_t d) {
    enum type type = in->types[0];
    switch (in->opcode) {
    case OP_LOP3:
        return truth_table(a, b, c, d);
    case OP_SHF:
        return funnel_shift(in, a, b, c);
    case OP_PRMT:
        return permute(a, b, permute_selector(in->mode, c));
    case OP_BFE:
        return extract_field(a, b, c, type);
    case OP_BFI:
        return insert_field(a, b, c, d);
    case OP_BFIND:
        return find_top_bit(in, extend(a, type));
    case OP_FNS:
        return find_nth_bit(a, b, (int32_t)c);
    case OP_BMSK:
        return low_bits(limited(in, b)) << limited(in, a);
    case OP_SZEXT:
        return extract_field(a, 0, limited(in, b), type);
    case OP_BREV:
        return reverse(a, bits_of(type));
    case OP_CLZ:
        return bits_of(type) - significant_bits(extend(a, type));
    default:
        return __builtin_popcountll(extend(a, type));
    }
}

void run_bits(struct warp *w, const struct instruction *in) {
    const uint64_t *sources[4];
    for (unsigned i = 0; i < COUNT(sources); i++)
        sources[i] = get(w, MIN(i + 1, in->operand_count - 1u));
    uint64_t out[LANES];
    ALL (lane)
        out[lane] =
            compute(in, sources[0][lane], sources[1][lane], sources[2][lane], sources[3][lane]);
    put(w, out);
}

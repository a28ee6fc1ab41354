/* Shared memory serves 128 bytes a cycle, so a warp's access takes place in phases of 8, 16 or 32
 * lanes, and a phase is free of conflicts if its lanes' words lie in different banks. Both are
 * questions of rank over GF(2), so candidates are simply costed, and the cheapest is kept. */
#include "codegen/nvptx/banks.h"

#include <limits.h>

enum {
    WORD_BYTES = 4,
    MATRIX_ROW_LANES = 3,
    MOST_MATRIX_BITS = 2
};

void shared_offsets(const struct layout *shared, int bytes, uint32_t offsets[IR_MAX_INDEX_BITS]) {
    for (int bit = 0; bit < IR_MAX_INDEX_BITS; bit++)
        offsets[bit] = 0;
    EACH_BIT (bit, layout_slot_mask(shared)) {
        linear_solve(shared->slots, shared->slot_bits, 1U << bit, &offsets[bit]);
        offsets[bit] *= (uint32_t)bytes;
    }
}

/* The index bit that is at `offset` bytes, if no other disturbs that bit of the address. */
static uint32_t sole_bit_at(const struct transfer *t, uint32_t offset) {
    uint32_t found = 0;
    for (int bit = 0; bit < IR_MAX_INDEX_BITS; bit++) {
        if (t->offsets[bit] == offset)
            found = 1U << bit;
        else if (t->offsets[bit] & offset)
            return 0;
    }
    return found;
}

static bool lanes_are_at(const struct transfer *t, int first, int count, uint32_t offset) {
    for (int i = 0; i < count; i++)
        if (!t->threads[first + i] || sole_bit_at(t, offset << i) != t->threads[first + i])
            return false;
    return true;
}

/* Covers one more register, if there is one, and returns its bit. */
static uint32_t cover_next(struct transfer *t, const struct layout *registers) {
    for (int i = 0; i < registers->slot_bits; i++) {
        uint32_t bit = registers->slots[i];
        if (bit & t->others) {
            bit_list_add(&t->covered, bit);
            t->others &= ~bit;
            return bit;
        }
    }
    return 0;
}

/* Each lane gives the address of a row: the low three bits choose the row, the rest the matrix. */
static void use_matrices(struct transfer *t, const struct layout *registers,
                         enum transfer_kind kind) {
    const uint32_t *lanes = registers->threads;
    t->kind = kind;
    t->threads[0] = kind == TRANSFER_MATRIX ? lanes[2] : cover_next(t, registers);
    t->threads[1] = kind == TRANSFER_MATRIX ? lanes[3] : lanes[0];
    t->threads[2] = kind == TRANSFER_MATRIX ? lanes[4] : lanes[1];
    for (int i = 0; i < MOST_MATRIX_BITS; i++)
        t->threads[MATRIX_ROW_LANES + i] = cover_next(t, registers);
}

struct transfer transfer_plan(const struct gpu *gpu, const struct layout *registers,
                              const struct layout *shared, int bytes, bool stores) {
    struct transfer t = {.others = layout_slot_mask(registers) & layout_slot_mask(shared)};
    shared_offsets(shared, bytes, t.offsets);
    for (int i = 0; i < registers->thread_bits; i++)
        t.threads[i] = registers->threads[i];
    int width = bytes;
    for (; width < VECTOR_BYTES && (sole_bit_at(&t, (uint32_t)width) & t.others); width *= 2) {
        bit_list_add(&t.covered, sole_bit_at(&t, (uint32_t)width));
        t.others &= ~bit_list_mask(&t.covered);
    }
    if (!t.others || (stores && gpu->arch < 90))
        return t;
    if (width == WORD_BYTES && lanes_are_at(&t, 0, 2, WORD_BYTES))
        use_matrices(&t, registers, TRANSFER_MATRIX);
    else if (bytes == 2 && lanes_are_at(&t, 2, 3, 2))
        use_matrices(&t, registers, TRANSFER_TRANSPOSED);
    return t;
}

/* How many of the low lane bits make up one phase. */
static int phase_lanes(const struct transfer *t, int bytes) {
    if (t->kind != TRANSFER_VECTOR)
        return MATRIX_ROW_LANES;
    return MIN(floor_log2((uint64_t)(LINE_BYTES / (bytes << t->covered.count))), LANE_BITS);
}

static int transfer_cost(const struct transfer *t, int bytes) {
    int lanes = phase_lanes(t, bytes);
    uint32_t words[LANE_BITS] = {0};
    uint32_t banks[LANE_BITS] = {0};
    for (int i = 0; i < lanes; i++) {
        words[i] = linear_apply(t->offsets, IR_MAX_INDEX_BITS, t->threads[i]) / WORD_BYTES;
        banks[i] = words[i] % (LINE_BYTES / WORD_BYTES);
    }
    int phases = MAX((bytes << t->covered.count) / WORD_BYTES, 1);
    int conflicts = linear_rank(words, lanes) - linear_rank(banks, lanes);
    return (1 + (phases << conflicts)) << count_bits(t->others);
}

struct search {
    const struct gpu *gpu;
    const struct layout *sides[2]; /* the one that stores, and the one that loads */
    int bytes;
    uint32_t bits;
    struct layout best;
    int best_cost;
};

static struct layout in_order(struct bit_list order, uint32_t rest) {
    bit_list_add(&order, rest);
    struct layout layout = {.slot_bits = order.count};
    for (int i = 0; i < order.count; i++)
        layout.slots[i] = order.bits[i];
    return layout;
}

static struct transfer plan_side(const struct search *s, int side, const struct layout *shared) {
    return transfer_plan(s->gpu, s->sides[side], shared, s->bytes, side == 0);
}

/* After the row come the storing side's phase bits, so that they choose the bank. Each phase bit
 * of the loading side that is left over is then mixed with a bank bit that this side leaves idle.
 */
static struct layout swizzled_after(const struct search *s, struct bit_list order) {
    int row = order.count;
    struct layout plain = in_order(order, s->bits);
    uint32_t phases[2];
    for (int side = 0; side < 2; side++) {
        struct transfer t = plan_side(s, side, &plain);
        phases[side] = linear_span(t.threads, phase_lanes(&t, s->bytes));
        bit_list_add(&order, phases[side]);
    }
    struct layout layout = in_order(order, s->bits);
    int line = floor_log2((uint64_t)(LINE_BYTES / s->bytes));
    int bank = line - 1;
    for (int i = line; i < order.count; i++) {
        while (bank >= row && (order.bits[bank] & phases[1]))
            bank--;
        if (bank >= row && (order.bits[i] & phases[1]))
            layout.slots[i] ^= order.bits[bank--];
    }
    return layout;
}

static void try_row(struct search *s, struct bit_list row) {
    struct layout layout = swizzled_after(s, row);
    int cost = 0;
    for (int side = 0; side < 2; side++) {
        struct transfer t = plan_side(s, side, &layout);
        cost += transfer_cost(&t, s->bytes);
    }
    if (cost < s->best_cost) {
        s->best = layout;
        s->best_cost = cost;
    }
}

static void try_rows_of(struct search *s, const struct layout *side) {
    uint32_t common = layout_slot_mask(s->sides[0]) & layout_slot_mask(s->sides[1]) & s->bits;
    struct bit_list registers = {0};
    for (int i = 0; i < side->slot_bits; i++)
        bit_list_add(&registers, side->slots[i] & common);
    for (int i = 0; i < side->slot_bits; i++)
        bit_list_add(&registers, side->slots[i] & s->bits);
    struct bit_list row = registers;
    for (row.count = 0; row.count <= registers.count && s->bytes << row.count <= VECTOR_BYTES;
         row.count++) {
        try_row(s, row);
        if (s->bytes << row.count == WORD_BYTES) {
            struct bit_list with_lanes = row;
            bit_list_add(&with_lanes, side->threads[0]);
            bit_list_add(&with_lanes, side->threads[1]);
            try_row(s, with_lanes);
        }
    }
}

struct layout scratch_layout(const struct gpu *gpu, const struct layout *from,
                             const struct layout *to, int bytes, uint32_t rounds) {
    struct search s = {.gpu = gpu, .sides = {from, to}, .bytes = bytes, .best_cost = INT_MAX};
    s.bits = (layout_slot_mask(from) | layout_thread_mask(from)) & ~rounds;
    try_rows_of(&s, from);
    try_rows_of(&s, to);
    return s.best;
}

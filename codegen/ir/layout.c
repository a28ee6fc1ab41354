#include "codegen/ir/layout.h"

#include "base/bits.h"

#include <string.h>

uint32_t linear_apply(const uint32_t *bases, int count, uint32_t place) {
    uint32_t index = 0;
    for (int bit = 0; bit < count; bit++)
        if (place >> bit & 1)
            index ^= bases[bit];
    return index;
}

uint32_t linear_span(const uint32_t *bases, int count) {
    uint32_t span = 0;
    for (int bit = 0; bit < count; bit++)
        span |= bases[bit];
    return span;
}

int linear_find(const uint32_t *bases, int count, uint32_t basis) {
    for (int bit = 0; bit < count; bit++)
        if (bases[bit] == basis)
            return bit;
    return -1;
}

/* An index, and the place that gives it. */
struct row {
    uint32_t index, place;
};

/* Gaussian elimination: rows[b] is the one whose highest index bit is b. */
static struct row eliminate(const struct row *rows, struct row row) {
    while (row.index && rows[floor_log2(row.index)].index) {
        struct row pivot = rows[floor_log2(row.index)];
        row = (struct row){row.index ^ pivot.index, row.place ^ pivot.place};
    }
    return row;
}

/* Returns the rank. */
static int triangulate(const uint32_t *bases, int count, struct row *rows) {
    int rank = 0;
    for (int bit = 0; bit < count; bit++) {
        struct row row = eliminate(rows, (struct row){bases[bit], 1U << bit});
        if (row.index) {
            rows[floor_log2(row.index)] = row;
            rank++;
        }
    }
    return rank;
}

int linear_rank(const uint32_t *bases, int count) {
    struct row rows[32] = {{0}};
    return triangulate(bases, count, rows);
}

bool linear_solve(const uint32_t *bases, int count, uint32_t index, uint32_t *place) {
    struct row rows[32] = {{0}};
    triangulate(bases, count, rows);
    struct row rest = eliminate(rows, (struct row){index, 0});
    *place = rest.place;
    return rest.index == 0;
}

uint32_t layout_slot_mask(const struct layout *layout) {
    return linear_span(layout->slots, layout->slot_bits);
}

uint32_t layout_thread_mask(const struct layout *layout) {
    return linear_span(layout->threads, layout->thread_bits);
}

uint32_t layout_threads_without(const struct layout *layout, uint32_t index_bits) {
    uint32_t threads = 0;
    for (int bit = 0; bit < layout->thread_bits; bit++)
        threads |= (uint32_t) !(layout->threads[bit] & index_bits) << bit;
    return threads;
}

bool layout_same_threads(const struct layout *a, const struct layout *b) {
    return memcmp(a->threads, b->threads, sizeof a->threads) == 0;
}

static void print_bases(struct text *out, const char *title, const uint32_t *bases, int count) {
    text_add(out, title);
    for (int bit = 0; bit < count; bit++)
        text_format(out, " %u", bases[bit]);
}

void layout_print(struct text *out, const struct layout *layout) {
    print_bases(out, layout_is_shared(layout) ? " <shared" : " <registers", layout->slots,
                layout->slot_bits);
    if (!layout_is_shared(layout)) {
        print_bases(out, "; lanes", layout->threads, LANE_BITS);
        print_bases(out, "; warps", layout->threads + LANE_BITS, layout->thread_bits - LANE_BITS);
    }
    text_add(out, ">");
}

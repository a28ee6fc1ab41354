/* Linear layouts: where a tile's elements are on a GPU.
 *
 * A layout is a linear map over GF(2) from the bits of a place to the bits of the tile's index.
 * Each bit of the place has a basis, the index that it stands for alone, and the element at a place
 * is the XOR of the bases of its set bits.
 *
 * In registers, the place is a lane, a warp and a register. Each basis is one index bit or none; a
 * lane or warp bit with none makes replicas, which always hold identical bits. In shared memory the
 * place is an offset in elements, and a basis with several bits is a swizzle. */
#ifndef CODEGEN_IR_LAYOUT_H
#define CODEGEN_IR_LAYOUT_H

#include "codegen/ir/type.h"

enum {
    LANE_BITS = 5,
    MAX_WARP_BITS = 5
};

/* Unused entries are 0. Registers are named by the index bits that they hold, so their order is
 * only advice on which to pack together: two layouts with the same threads are the same. */
struct layout {
    int thread_bits; /* LANE_BITS and then the warp's; 0 in shared memory */
    int slot_bits;   /* of the register's number, or of the offset in shared memory */
    uint32_t threads[LANE_BITS + MAX_WARP_BITS];
    uint32_t slots[IR_MAX_INDEX_BITS];
};

static inline bool layout_is_shared(const struct layout *layout) {
    return layout->thread_bits == 0;
}

/* The XOR of the bases that the bits of `place` choose. */
uint32_t linear_apply(const uint32_t *bases, int count, uint32_t place);
/* The index bits that any of the bases has. */
uint32_t linear_span(const uint32_t *bases, int count);
/* The position of `basis` among them, or -1. */
int linear_find(const uint32_t *bases, int count, uint32_t basis);
/* Whether `index` is an XOR of some of the bases, and if so which. */
bool linear_solve(const uint32_t *bases, int count, uint32_t index, uint32_t *place);

int linear_rank(const uint32_t *bases, int count);

/* The index bits that are told apart by register or offset, and by thread. */
uint32_t layout_slot_mask(const struct layout *layout);
uint32_t layout_thread_mask(const struct layout *layout);
/* The bits of a thread's number whose bases are not among `index_bits`. */
uint32_t layout_threads_without(const struct layout *layout, uint32_t index_bits);
bool layout_same_threads(const struct layout *a, const struct layout *b);

void layout_print(struct text *out, const struct layout *layout);

#endif

/* Tensor maps. Their 128 bytes are opaque on a card, so the layout here is the simulator's own. */
#ifndef SIM_MACHINE_TENSOR_H
#define SIM_MACHINE_TENSOR_H

#include "test/sim/ptx/type.h"

enum {
    MAX_RANK = 5,
    TENSOR_MAP_BYTES = 128,
    TENSOR_MAP_ALIGNMENT = 64,
};

/* Dimension 0 is the innermost. All zeros is a valid start for tensormap.replace. */
struct tensor_map {
    uint64_t address;
    uint64_t strides[MAX_RANK - 1]; /* in bytes, of dimensions 1 and up */
    uint32_t extents[MAX_RANK], box[MAX_RANK], steps[MAX_RANK];
    uint32_t last_dimension;
    uint32_t element; /* an enum type */
    uint32_t interleave;
    uint32_t swizzle; /* 1, 2 and 3 swizzle rows of 32, 64 and 128 bytes */
    uint32_t fills_nan;
};
_Static_assert(sizeof(struct tensor_map) <= TENSOR_MAP_BYTES, "a tensor map must fit");

/* The first of the documented rules that the map breaks, or NULL. */
const char *tensor_map_problem(const struct tensor_map *map);

/* Swizzling exchanges the 16-byte chunks of a row of `span` bytes, by bits 7 to 9 of the address.
 */
static inline uint32_t swizzled(uint32_t address, uint32_t span, uint32_t phase) {
    return address ^ (((address >> 7) - phase) & (span / 16 - 1)) << 4;
}

#endif

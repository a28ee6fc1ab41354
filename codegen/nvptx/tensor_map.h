/* Loads that the copy engine can make.
 *
 * The engine reads a tensor map, which the host encodes at each launch. So a box qualifies if the
 * host can work out its base, sizes and strides from the kernel's parameters. That covers
 * descriptors made in the kernel too, with no scratch memory and no fences. */
#ifndef CODEGEN_NVPTX_TENSOR_MAP_H
#define CODEGEN_NVPTX_TENSOR_MAP_H

#include "codegen/nvptx/gpu.h"

/* A map, and where in it a tile starts. The map's first axis is the tile's contiguous one, its
 * second is the other of the tile's last two, and any more of the tile's follow from last to first.
 */
struct mapped_tile {
    struct tensor_map_recipe recipe;
    int axis; /* the contiguous one */
    struct ir_value *coordinates[TENSOR_MAP_MAX_RANK];
};

/* For a box load, or a load whose pointers prove to be a box; otherwise NULL. For the latter, this
 * builds scalars before the load, and may add to the launch's guard. */
struct mapped_tile *tensor_map_for(struct gpu *gpu, struct ir_op *load);

/* Adds a map to the launch record, and returns its number; or -1, if there is no room. */
int tensor_map_add(struct gpu *gpu, const struct tensor_map_recipe *recipe);

/* The tile's axis that the map's axis `n` stands for; negative if there is none. */
int tensor_map_axis(struct ir_type type, int contiguous, int n);

/* The index bits that one instruction moves of a tile laid out by layout_swizzled. */
uint32_t tensor_map_box_bits(struct ir_type type, int contiguous);

#endif

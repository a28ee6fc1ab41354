/* Boxes that the copy engine can move.
 *
 * The engine reads a tensor map, which the host encodes at each launch. So a box qualifies if the
 * host can work out its base, sizes and strides from the kernel's parameters. That covers
 * descriptors made in the kernel too, with no scratch memory and no fences. */
#ifndef CODEGEN_NVPTX_TENSOR_MAP_H
#define CODEGEN_NVPTX_TENSOR_MAP_H

#include "codegen/ir/box.h"
#include "codegen/nvptx/gpu.h"

bool tensor_map_possible(const struct gpu *gpu, const struct ir_box *box);

/* Adds a map to the launch record, and returns its number; or -1, if there is no room. */
int tensor_map_add(struct gpu *gpu, const struct ir_box *box);

/* The index bits that one instruction moves of a tile laid out by layout_swizzled. */
uint32_t tensor_map_box_bits(struct ir_type type);

#endif

/* What a layout means to an access of global memory: how wide its vectors are, and what it costs.
 * An access is a load, a store or an atomic. */
#ifndef CODEGEN_NVPTX_COALESCE_H
#define CODEGEN_NVPTX_COALESCE_H

#include "codegen/nvptx/arrange.h"

/* The index bits that one instruction covers, in the order of memory; only of `slots`. */
struct bit_list access_vector(const struct gpu *gpu, const struct ir_op *access, uint32_t slots);

/* The layout that suits the access best, with at least `least_bytes` to a vector if it can. */
const struct layout *access_layout(const struct gpu *gpu, const struct ir_op *access,
                                   int least_bytes);

/* Roughly, the cycles of the load-store unit that a warp spends. */
int access_cost(const struct gpu *gpu, const struct ir_op *access, const struct layout *layout);

/* The distinct bytes that it moves, if it is contiguous at all; otherwise 1. */
int access_weight(const struct gpu *gpu, const struct ir_op *access);

/* The axis along which it is contiguous; the last, if none is. */
int access_axis(const struct gpu *gpu, const struct ir_op *access);

#endif

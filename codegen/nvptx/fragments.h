/* How a dot is computed, and the layouts that its instruction demands. */
#ifndef CODEGEN_NVPTX_FRAGMENTS_H
#define CODEGEN_NVPTX_FRAGMENTS_H

#include "codegen/nvptx/arrange.h"

enum dot_operand {
    DOT_A,
    DOT_B,
    DOT_C
};

enum dot_path {
    DOT_FMA,   /* both operands are views */
    DOT_MMA,   /* both are in registers */
    DOT_WGMMA, /* b is a view, and a may be */
};

/* The extent of one mma.sync, as log2 of its sizes. */
struct mma_shape {
    int m, n, k;
};

/* The best path for a dot whose operands were of type `elem`. */
enum dot_path dot_best_path(const struct gpu *gpu, const struct ir_op *dot, enum ir_elem elem);
struct mma_shape mma_shape_of(const struct gpu *gpu, enum ir_elem elem);

/* For a `dot` or a `wgmma`, once gpu_prepare_dots has run. */
const struct layout *fragment_layout(const struct gpu *gpu, const struct ir_op *dot,
                                     enum dot_operand operand);

/* The index in an operand of the element at (row, column) of the batch that `c_index` is in. */
uint32_t dot_index(const struct ir_op *dot, enum dot_operand operand, uint32_t c_index,
                   uint32_t row, uint32_t column);
/* The index in a or b of what element `c_index` of the result needs at depth `k`. */
uint32_t dot_source(const struct ir_op *dot, enum dot_operand operand, uint32_t c_index,
                    uint32_t k);

#endif

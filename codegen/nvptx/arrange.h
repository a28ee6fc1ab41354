/* Making layouts, and carrying them through the ops that rearrange a tile. */
#ifndef CODEGEN_NVPTX_ARRANGE_H
#define CODEGEN_NVPTX_ARRANGE_H

#include "codegen/nvptx/gpu.h"

/* Some index bits, each as a mask, in an order. */
struct bit_list {
    int count;
    uint32_t bits[IR_MAX_INDEX_BITS];
};

/* Adds those of `mask` that it lacks, lowest first. */
void bit_list_add(struct bit_list *list, uint32_t mask);
uint32_t bit_list_mask(const struct bit_list *list);

/* Finishes a layout: its slots become the index bits that no thread has, those given first. */
const struct layout *layout_finish(const struct gpu *gpu, struct ir_type type,
                                   struct layout layout);

/* Deals out the bits of `order`: `vector` to registers, the next `line` to lanes, and the rest so
 * that the kernel's reductions cross as few warps and lanes as they can. */
const struct layout *layout_deal(const struct gpu *gpu, struct ir_type type,
                                 const struct bit_list *order, int vector, int line);
const struct layout *layout_default(const struct gpu *gpu, struct ir_type type);

/* For an op that rearranges: the operand's layout that gives the result's with no movement, and
 * a layout for the result that follows from the operand's. */
const struct layout *layout_before(const struct gpu *gpu, const struct ir_op *op,
                                   const struct layout *result);
const struct layout *layout_after(const struct gpu *gpu, const struct ir_op *op,
                                  const struct layout *operand);
const struct layout *layout_reduced(const struct gpu *gpu, struct ir_type type, int axis,
                                    const struct layout *operand);

/* A tile in shared memory as the tensor cores and the copy engine want it: rows along `axis`, cut
 * at 128 bytes, whose 16-byte pieces are swizzled by the row. */
const struct layout *layout_swizzled(const struct gpu *gpu, struct ir_type type, int axis);
/* Of such a layout: that axis, and log2 of the elements in a row. */
int layout_row_axis(struct ir_type type, const struct layout *layout);
int layout_row_bits(struct ir_type type, const struct layout *layout);

int axis_of_bit(struct ir_type type, int bit);
/* The index of the element that is `n` along `axis`; what does not fit the axis is dropped. */
uint32_t index_along(struct ir_type type, int axis, uint32_t n);

#endif

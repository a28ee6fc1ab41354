/* The ops that pass data between threads, and the scratch memory that each needs for it.
 *
 * An op with scratch memory writes it, passes a barrier, and reads it. */
#ifndef CODEGEN_NVPTX_SCRATCH_H
#define CODEGEN_NVPTX_SCRATCH_H

#include "codegen/nvptx/arrange.h"

struct conversion {
    bool is_shared;
    bool shuffles;
    uint32_t chosen; /* within a warp: the source's registers that a thread chooses among */
    uint32_t rounds; /* through shared memory: the registers that take turns */
};

struct conversion conversion_plan(const struct ir_op *op);

/* The index bits of the axis that a reduction or a scan folds, by who holds them. */
struct fold_bits {
    uint32_t slots, lanes, warps;
};

struct fold_bits fold_bits_of(const struct ir_op *op);

/* The index bits that name a partial result, when the warps of a fold first meet; and the bytes
 * that one operand's partial results take. */
uint32_t partial_bits(const struct ir_op *op);
int partial_bytes(enum ir_elem elem, uint32_t bits);

int scratch_bytes(const struct ir_op *op);

#endif

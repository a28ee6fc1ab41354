/* From any layout to any other: within a warp by shuffles and selects, or through shared memory. */
#include "codegen/nvptx/banks.h"
#include "codegen/nvptx/emit/lower.h"
#include "codegen/nvptx/scratch.h"

/* The lane that holds `index`, as far as its bits say; replicas' bits are 0. */
static uint32_t lane_holding(const struct layout *layout, uint32_t index) {
    uint32_t lane = 0;
    for (int bit = 0; bit < LANE_BITS; bit++)
        lane |= (uint32_t)((layout->threads[bit] & index) != 0) << bit;
    return lane;
}

/* The source's element for register `index`, as this thread's bits among `chosen` decide. */
static LLVMValueRef choose(struct lowering *l, const struct ir_op *op, uint32_t index,
                           uint32_t chosen, LLVMValueRef lane) {
    const struct ir_value *source = op->operands[0];
    if (!chosen) {
        LLVMValueRef own = get(l, source, index);
        return lane ? shuffle(l, SHUFFLE_FROM, own, source->type.elem, lane) : own;
    }
    const struct layout *to = op->results[0]->layout;
    uint32_t bit = chosen & -chosen;
    LLVMValueRef clear = choose(l, op, index, chosen ^ bit, lane);
    LLVMValueRef marked = choose(l, op, index | bit, chosen ^ bit, lane);
    uint32_t thread_bit = 1U << linear_find(to->threads, to->thread_bits, bit);
    return BUILD(l->llvm, Select, thread_lacks(l, thread_bit), clear, marked);
}

static void convert_in_warp(struct lowering *l, const struct ir_op *op, struct conversion plan) {
    const struct layout *from = op->operands[0]->layout;
    const struct ir_value *result = op->results[0];
    uint32_t lanes[LANE_BITS + MAX_WARP_BITS] = {0};
    for (int i = 0; i < from->thread_bits; i++)
        lanes[i] = lane_holding(from, result->layout->threads[i]);
    LLVMValueRef first = plan.shuffles ? thread_apply(l, lanes, from->thread_bits) : NULL;
    EACH_SUBSET (index, kept_of(l, result)) {
        LLVMValueRef lane =
            first ? llvm_with(l->llvm, LLVMOr, first, lane_holding(from, index)) : NULL;
        set(l, result, index, choose(l, op, index, plan.chosen, lane));
    }
}

void lower_convert(struct lowering *l, const struct ir_op *op) {
    struct conversion plan = conversion_plan(op);
    if (!plan.is_shared) {
        convert_in_warp(l, op, plan);
        return;
    }
    const struct ir_value *source = op->operands[0];
    const struct ir_value *result = op->results[0];
    struct layout scratch = scratch_layout(l->gpu, source->layout, result->layout,
                                           ir_bytes(source->type.elem), plan.rounds);
    EACH_SUBSET (round, plan.rounds & kept_of(l, result)) {
        if (round)
            barrier(l);
        store_tile(l, source, &scratch, scratch_of(l, op), round);
        barrier(l);
        load_tile(l, result, &scratch, scratch_of(l, op), round);
    }
}

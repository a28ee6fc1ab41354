#include "codegen/nvptx/scratch.h"

enum {
    MOST_SHUFFLES = 32,       /* past which shared memory is quicker, barrier and all */
    MOST_LONG_SHUFFLES = 128, /* the same, where a thread chooses between only two registers */
    ROUND_BYTES = 32 << 10,
};

static bool stays_in_warp(const struct layout *from, const struct layout *to) {
    for (int warp = LANE_BITS; warp < from->thread_bits; warp++)
        if (from->threads[warp] && from->threads[warp] != to->threads[warp])
            return false;
    return true;
}

struct conversion conversion_plan(const struct ir_op *op) {
    const struct layout *from = op->operands[0]->layout;
    const struct layout *to = op->results[0]->layout;
    struct conversion plan = {.chosen = layout_slot_mask(from) & layout_thread_mask(to)};
    for (int lane = 0; lane < LANE_BITS; lane++)
        plan.shuffles |= from->threads[lane] && from->threads[lane] != to->threads[lane];
    int choices = count_bits(plan.chosen);
    int work = 1 << MIN(to->slot_bits + choices, 30);
    int most = choices <= 1 || !plan.shuffles ? MOST_LONG_SHUFFLES : MOST_SHUFFLES;
    plan.is_shared = !stays_in_warp(from, to) || work > most;
    int bytes = ir_type_bytes(op->results[0]->type);
    for (int i = to->slot_bits - 1; i >= 0 && bytes > ROUND_BYTES; i--) {
        if (to->slots[i] & layout_slot_mask(from) && (i > 2 || bytes > 2 * ROUND_BYTES)) {
            plan.rounds |= to->slots[i];
            bytes /= 2;
        }
    }
    return plan;
}

struct fold_bits fold_bits_of(const struct ir_op *op) {
    const struct layout *layout = op->operands[0]->layout;
    uint32_t axis = ir_axis_mask(op->operands[0]->type, op->attr.axis);
    uint32_t lanes = linear_span(layout->threads, LANE_BITS);
    return (struct fold_bits){axis & layout_slot_mask(layout), axis & lanes,
                              axis & layout_thread_mask(layout) & ~lanes};
}

uint32_t partial_bits(const struct ir_op *op) {
    struct fold_bits bits = fold_bits_of(op);
    uint32_t done = bits.slots | bits.lanes;
    if (op->opcode == IR_SCAN)
        done &= (uint32_t)low_bits(trailing_zeros(bits.warps));
    return ir_index_mask(op->operands[0]->type) & ~done;
}

int partial_bytes(enum ir_elem elem, uint32_t bits) {
    return MAX(ir_bytes(elem) << count_bits(bits), VECTOR_BYTES);
}

/* A scan's warps meet once for each run of their bits, with at most half as much each time. */
static int fold_bytes(const struct ir_op *op) {
    uint32_t warps = fold_bits_of(op).warps;
    int meetings = op->opcode == IR_SCAN ? count_bits(warps & ~(warps << 1)) : warps != 0;
    int bytes = 0;
    for (int meeting = 0; meeting < meetings; meeting++) {
        uint32_t bits = (uint32_t)low_bits(count_bits(partial_bits(op)) - meeting);
        for (int i = 0; i < op->operand_count; i++)
            bytes += partial_bytes(op->operands[i]->type.elem, bits);
    }
    return bytes;
}

/* Memory that is polled may change between one warp's look and another's, and the warps would then
 * part ways. So one looks for all, unless each element has a load of its own. */
static bool is_polled(const struct ir_op *load) {
    for (const struct ir_op *op = load->block->parent; op; op = op->block->parent)
        if (!ir_has_trait(op, IR_CONTROL))
            return false;
    return load->attr.flags & IR_VOLATILE || load->attr.memory.caching == IR_CACHE_CV;
}

/* What the owners of a result need, to tell its replicas. */
static int telling_bytes(const struct ir_value *result) {
    return gpu_has_replicas(result) ? ir_type_bytes(result->type) : 0;
}

int scratch_bytes(const struct ir_op *op) {
    struct conversion plan;
    switch (op->opcode) {
    case IR_CONVERT:
        plan = conversion_plan(op);
        return plan.is_shared ? ir_type_bytes(op->results[0]->type) >> count_bits(plan.rounds) : 0;
    case IR_REDUCE:
    case IR_SCAN:
        return fold_bytes(op);
    case IR_GATHER:
        return ir_type_bytes(op->operands[0]->type);
    case IR_HISTOGRAM:
        return ir_type_bytes(op->results[0]->type);
    case IR_ATOMIC:
        return op->attr.flags & ATOMIC_UNUSED ? 0 : telling_bytes(op->results[0]);
    case IR_LOAD:
        return is_polled(op) ? telling_bytes(op->results[0]) : 0;
    default:
        return 0;
    }
}

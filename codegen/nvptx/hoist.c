/* A conversion waits for its operand, and usually at a barrier, which the assembler moves no load
 * across. So loads that follow one, and need nothing from it, are started before it: the thread
 * then waits for memory once, and not once for each. */
#include "codegen/nvptx/gpu.h"

struct hoister {
    /* By value id: the conversion that begins the stretch in which the value was found to wait. */
    const struct ir_op **waits_for;
};

static bool waits(const struct hoister *h, const struct ir_op *op, const struct ir_op *first) {
    for (int i = 0; i < op->operand_count; i++)
        if (h->waits_for[op->operands[i]->id] == first)
            return true;
    return op->opcode == IR_CONVERT;
}

static bool can_reorder(const struct ir_op *op) {
    if (op->opcode == IR_LOAD)
        return !(op->attr.flags & IR_VOLATILE);
    return op->opcode == IR_IOTA || ir_has_trait(op, IR_ELEMENTWISE | IR_REARRANGES);
}

/* Hoists within the stretch that begins with this conversion, and returns the op after it. */
static struct ir_op *hoist_above(struct hoister *h, struct ir_op *first) {
    struct ir_op *end = first, *last_load = NULL;
    for (; end && can_reorder(end); end = end->next) {
        if (waits(h, end, first))
            for (int i = 0; i < end->result_count; i++)
                h->waits_for[end->results[i]->id] = first;
        else if (end->opcode == IR_LOAD)
            last_load = end;
    }
    struct ir_op *stop = last_load ? last_load->next : first;
    for (struct ir_op *op = first, *next; op != stop; op = next) {
        next = op->next;
        if (!waits(h, op, first)) {
            ir_unlink(op);
            ir_link(op, first->block, first);
        }
    }
    return end;
}

static void hoist_in(struct hoister *h, struct ir_block *block) {
    for (struct ir_op *op = block->first; op;) {
        for (int i = 0; i < op->region_count; i++)
            hoist_in(h, op->regions[i]);
        op = op->opcode == IR_CONVERT ? hoist_above(h, op) : op->next;
    }
}

/* Beside a dot, registers are too scarce to hold more. */
void gpu_hoist_loads(struct gpu *gpu) {
    struct hoister h = {NEW_ARRAY(gpu->arena, const struct ir_op *, gpu->function->value_count)};
    if (!gpu->has_dot)
        hoist_in(&h, gpu->function->body);
}

#include "codegen/nvptx/gpu.h"

static void note_fold(struct ir_op *op, void *data) {
    struct gpu *gpu = data;
    if (op->opcode == IR_REDUCE || op->opcode == IR_SCAN)
        PUSH(gpu->arena, gpu->folds, op);
}

void gpu_analyse(struct gpu *gpu) {
    const uint32_t *grid_limit = gpu->job->record.grid_limit;
    gpu->facts = facts_analyse(gpu->function, grid_limit);
    gpu->promised = facts_promised(gpu->function, grid_limit, gpu->facts);
    gpu->likely = facts_likely(gpu->function, grid_limit, gpu->promised);
    gpu->folds.count = 0;
    ir_walk(gpu->function->body, note_fold, gpu);
}

static void count_operands(struct ir_op *op, void *data) {
    int *uses = data;
    for (int i = 0; i < op->operand_count; i++)
        uses[op->operands[i]->id]++;
}

int *gpu_count_uses(const struct gpu *gpu) {
    int *uses = NEW_ARRAY(gpu->arena, int, gpu->function->value_count);
    ir_walk(gpu->function->body, count_operands, uses);
    return uses;
}

struct ir_op *gpu_buffer_of(const struct ir_value *value) {
    while (ir_defined_by(value, IR_STAGE) || ir_defined_by(value, IR_PERMUTE))
        value = value->op->operands[0];
    return ir_defined_by(value, IR_ALLOCATE);
}

bool gpu_has_replicas(const struct ir_value *value) {
    return !value->layout || layout_threads_without(value->layout, ~0U);
}

bool gpu_overlap(const struct ir_op *a, const struct ir_op *b) {
    return a->shared_offset < b->shared_offset + b->shared_size &&
           b->shared_offset < a->shared_offset + a->shared_size;
}

struct ir_builder gpu_after_definition(const struct gpu *gpu, const struct ir_value *value) {
    return value->op ? ir_after(gpu->function, value->op)
                     : ir_before(gpu->function, value->block->first);
}

struct ir_value *gpu_allocate(struct ir_builder *b, struct ir_type type,
                              const struct layout *layout, int stages) {
    struct ir_value *view = ir_emit_value(b, IR_ALLOCATE, type, 0, NULL);
    view->op->attr.number = (uint64_t)stages;
    view->layout = layout;
    return view;
}

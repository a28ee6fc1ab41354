/* Shared memory, by liveness. Ops are numbered in order; a buffer lives from its `allocate` to its
 * last use, or to the end of a loop that uses it and that it was made before. Scratch memory lives
 * for its op alone. Larger ones are placed first, each at the lowest offset that is free. */
#include "codegen/nvptx/scratch.h"

#include <limits.h>
#include <stdlib.h>

/* Small scratch areas are kept apart while there is room: reusing one costs a barrier. */
enum {
    SMALL_SCRATCH = 1024,
    PRIVATE_BUDGET = 4096
};

/* A larger buffer counts as this, so that sums do not overflow. No GPU has as much. */
#define LARGEST_SIZE (INT_MAX / 1024)

struct life {
    struct ir_op *op;
    int first, last;
    int alignment;
};

struct allocator {
    struct gpu *gpu;
    VECTOR(struct life) lives;
    int *life_of; /* by the id of an allocate's result */
    int *uses;
    int now;
    int private_bytes;
};

static void add_life(struct allocator *a, struct ir_op *op, int64_t size, int alignment) {
    op->shared_size = (int)MIN(size, LARGEST_SIZE);
    PUSH(a->gpu->arena, a->lives, (struct life){op, a->now, a->now, alignment});
}

static void note_scratch(struct allocator *a, struct ir_op *op) {
    if (op->opcode == IR_ATOMIC && !a->uses[op->results[0]->id])
        op->attr.flags |= ATOMIC_UNUSED;
    int size = scratch_bytes(op);
    if (!size)
        return;
    add_life(a, op, size, size > SMALL_SCRATCH ? LINE_BYTES : VECTOR_BYTES);
    if (size <= SMALL_SCRATCH && a->private_bytes + size <= PRIVATE_BUDGET) {
        a->private_bytes += size;
        a->lives.items[a->lives.count - 1].last = INT_MAX;
    }
}

static void note_lives(struct allocator *a, struct ir_block *block) {
    EACH_OP (op, block) {
        int start = ++a->now;
        if (op->opcode == IR_ALLOCATE) {
            int stage = ir_type_bytes(op->results[0]->type);
            a->life_of[op->results[0]->id] = a->lives.count;
            add_life(a, op, (int64_t)stage * (int64_t)op->attr.number,
                     MAX(MIN(stage, SWIZZLE_ALIGNMENT), VECTOR_BYTES));
        }
        note_scratch(a, op);
        for (int i = 0; i < op->operand_count; i++) {
            const struct ir_op *buffer = gpu_buffer_of(op->operands[i]);
            if (buffer)
                a->lives.items[a->life_of[buffer->results[0]->id]].last = a->now;
        }
        for (int i = 0; i < op->region_count; i++)
            note_lives(a, op->regions[i]);
        for (int i = 0; ir_is_loop(op) && i < a->lives.count; i++) {
            struct life *life = &a->lives.items[i];
            if (life->first < start && life->last > start)
                life->last = MAX(life->last, a->now);
        }
    }
}

static int larger_first(const void *left, const void *right) {
    const struct life *a = left;
    const struct life *b = right;
    int difference = b->op->shared_size - a->op->shared_size;
    return difference ? difference : a->first - b->first;
}

static bool collides(const struct life *a, const struct life *b) {
    return a->first <= b->last && b->first <= a->last && gpu_overlap(a->op, b->op);
}

/* Returns where it ends. */
static int place(struct life *lives, int n) {
    struct ir_op *op = lives[n].op;
    op->shared_offset = 0;
    for (int i = 0; i < n && op->shared_offset < INT_MAX / 2; i++) {
        if (collides(&lives[i], &lives[n])) {
            op->shared_offset = (int)round_up(lives[i].op->shared_offset + lives[i].op->shared_size,
                                              lives[n].alignment);
            i = -1;
        }
    }
    return op->shared_offset + op->shared_size;
}

void gpu_allocate_shared(struct gpu *gpu) {
    struct allocator a = {.gpu = gpu, .uses = gpu_count_uses(gpu)};
    a.life_of = NEW_ARRAY(gpu->arena, int, gpu->function->value_count);
    note_lives(&a, gpu->function->body);
    if (!a.lives.count)
        return;
    qsort(a.lives.items, (size_t)a.lives.count, sizeof(struct life), larger_first);
    int total = 0;
    for (int i = 0; i < a.lives.count; i++) {
        int end = place(a.lives.items, i);
        total = MAX(total, end);
    }
    if (total > gpu->job->options.shared_limit) {
        gpu->job->fewer_stages = MAX(gpu->eager_stages - 1, 0);
        ir_fail(
            a.lives.items[0].op, KILN_ERROR_RESOURCES,
            "this config needs %s%d bytes of shared memory, and the limit is %d; smaller blocks "
            "or fewer stages need less",
            a.lives.items[0].op->shared_size == LARGEST_SIZE ? "over " : "", total,
            gpu->job->options.shared_limit);
    }
    gpu->job->record.shared_bytes = (uint32_t)total;
}

/* What the GPU's passes share, and the passes themselves, in the order that they run. */
#ifndef CODEGEN_NVPTX_GPU_H
#define CODEGEN_NVPTX_GPU_H

#include "base/bits.h"
#include "codegen/backend.h"
#include "codegen/ir/build.h"
#include "codegen/ir/effects.h"
#include "codegen/ir/facts.h"
#include "codegen/ir/layout.h"

enum {
    VECTOR_BYTES = 16, /* the most that a thread moves at once */
    LINE_BYTES = 128,  /* a cache line, and a row of shared memory's banks */
    SWIZZLE_ALIGNMENT = 1024,
};

/* Flags that the passes leave on ops, clear of enum ir_flag. */
enum gpu_flag {
    DOT_CHAINED = 1 << 16,          /* it trades tiles with another, so warps should own rows */
    ATOMIC_UNUSED = 1 << 17,        /* nothing needs the old values */
    BARRIER_FENCES_PROXY = 1 << 18, /* the tensor cores or the copy engine come next */
    COPY_FOLLOWS_SIGNAL = 1 << 19,  /* a signal has said that its stage is free */
    WAIT_OF_LEADER = 1 << 20,       /* only the thread that speaks to the copy engine need wait */
};

struct gpu {
    struct ir_function *function;
    struct arena *arena;
    struct backend_job *job;
    int arch;
    int thread_bits;
    bool has_dot, has_wgmma;
    bool engine_reads_stores; /* the copy engine may read what the kernel itself has written */
    int eager_stages; /* the most of any loop whose rings hold more than a plain product needs */
    struct facts_table facts, promised, likely; /* as of the last gpu_analyse */
    struct ir_effects effects;                  /* of the whole kernel, for the pipeline */
    VECTOR(const struct ir_op *) folds;         /* the reductions and scans */
};

void gpu_analyse(struct gpu *gpu);

/* How many ops use each value, by id. */
int *gpu_count_uses(const struct gpu *gpu);

/* Turns the boxes that the copy engine will not move into plain loads and stores. */
void gpu_expand_boxes(struct gpu *gpu);
/* Has the launch check the signs that contiguity depends on. */
void gpu_guard_divisions(struct gpu *gpu);
/* Chooses each dot's instruction, and puts in shared memory the operands that belong there. */
void gpu_prepare_dots(struct gpu *gpu);
/* Starts the loads of a loop's later trips early, into rings of buffers. */
void gpu_pipeline(struct gpu *gpu);
/* Gives every tile a layout. */
void gpu_assign_layouts(struct gpu *gpu);
/* Starts loads before the conversions that they do not need. */
void gpu_hoist_loads(struct gpu *gpu);
/* Lets the wgmmas run on until their results are needed. */
void gpu_place_waits(struct gpu *gpu);
void gpu_allocate_shared(struct gpu *gpu);
void gpu_place_barriers(struct gpu *gpu);

/* How many stages the pipeline may give a loop; 1 for any other op. */
int gpu_loop_stages(const struct gpu *gpu, const struct ir_op *loop);

struct ir_builder gpu_after_definition(const struct gpu *gpu, const struct ir_value *value);
struct ir_value *gpu_allocate(struct ir_builder *b, struct ir_type type,
                              const struct layout *layout, int stages);

/* The `allocate` under a view, or NULL if `value` is no view. */
struct ir_op *gpu_buffer_of(const struct ir_value *value);

/* Whether the shared memory of two ops has a byte in common. */
bool gpu_overlap(const struct ir_op *a, const struct ir_op *b);

/* Whether several threads hold each element, as they all do a scalar. */
bool gpu_has_replicas(const struct ir_value *value);

#endif

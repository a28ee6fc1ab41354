/* What the parts of the CPU back end share.
 *
 * One thread runs a whole program. It works through a tile in chunks: as many neighbouring
 * elements, in row-major order, as a vector register has lanes. Each IR value is one of:
 *
 *   a scalar     one element, in an LLVM value;
 *   recomputed   cheap index arithmetic or a rearrangement, built afresh wherever it is used;
 *   staged       computed chunk by chunk in a stage, which is one loop shared by many ops. It gets
 *                a buffer only if something outside that loop turns out to want it;
 *   stored       in a buffer from the start, as a dot's result is.
 *
 * cpu_evaluate hides the difference. Buffers lie in the workspace, and share it by lifetime. */
#ifndef CODEGEN_CPU_EMIT_H
#define CODEGEN_CPU_EMIT_H

#include "codegen/backend.h"
#include "codegen/ir/facts.h"
#include "codegen/llvm/elementwise.h"

enum {
    CPU_MAX_LANE_BITS = 4,
    CPU_MAX_LANES = 1 << CPU_MAX_LANE_BITS
};

struct cpu_machine {
    int lane_bits;      /* log2 of the fp32 lanes in a register */
    int registers;      /* of that size */
    bool masks_memory;  /* masked vector loads and stores are cheap, at every width */
    bool converts_half; /* between fp16 and fp32 */
};

/* Where each index bit of a point comes from. */
enum {
    BIT_CLEAR,
    BIT_SET,
    BIT_OF_LANE,                                     /* plus a bit of the lane's number */
    BIT_OF_COUNTER = BIT_OF_LANE + CPU_MAX_LANE_BITS /* plus a bit of the counter */
};

/* An element of a tile for each lane of a vector. A rearrangement only shuffles `bits`. */
struct point {
    LLVMValueRef counter;  /* an i64 */
    uint32_t counter_bits; /* those that may be set */
    int lanes;
    uint8_t bits[IR_MAX_INDEX_BITS];
};

struct buffer {
    LLVMValueRef address; /* its offset is filled in by cpu_place_buffers */
    int64_t size, offset;
    int first, last; /* the times between which it is in use */
};

/* A tile in memory, in row-major order. An i1 takes a byte. */
struct storage {
    struct buffer *buffer;
    LLVMValueRef address;
    enum ir_elem elem;
};

struct stage {
    int time;
    LLVMValueRef index; /* of the chunk's first element */
    LLVMValueRef end;   /* an instruction after all of the loop's work, or NULL while it is open */
};

/* What is known of an IR value. */
struct slot {
    LLVMValueRef value; /* a scalar; or a staged value's chunk */
    struct stage *stage;
    struct storage storage;
    int cost;         /* of recomputing it; 0 if it is not recomputed */
    int level, reach; /* see schedule.c */
    struct memo *memos;
    int memo_epoch;
};

/* A step of a stage: an op; or, with none, a copy of `value` to `storage`. */
struct task {
    const struct ir_op *op;
    const struct ir_value *value;
    struct storage storage;
    int bits;
};

struct cpu {
    struct llvm *llvm;
    struct ir_function *function;
    struct cpu_machine machine;
    struct facts_table facts;
    struct slot *slots; /* by value id */
    bool has_asserts, may_wait;
    bool buffers_are_apart; /* no two parameters lead to the same memory */
    LLVMValueRef program, grid, workspace, mailbox, first_site;
    LLVMBasicBlockRef while_exit; /* of the innermost while loop */

    VECTOR(struct buffer *) buffers;
    int time;       /* counts stages and whole ops */
    int memo_epoch; /* changes wherever what was built before may not be there to use */

    int level;
    VECTOR(struct task) tasks; /* of the open level */
};

static inline struct slot *cpu_slot(const struct cpu *cpu, const struct ir_value *value) {
    return &cpu->slots[value->id];
}

static inline int cpu_bits(const struct ir_value *value) {
    return ir_index_bits(value->type);
}

/* log2 of the lanes in a chunk of a tile with that many index bits. */
static inline int cpu_lane_bits(const struct cpu *cpu, int bits) {
    return MIN(bits, cpu->machine.lane_bits);
}

/* loop.c */

/* A loop with constant bounds and at least one trip. */
struct loop {
    LLVMValueRef counter; /* an i64 */
    LLVMBasicBlockRef header;
    int64_t stop, step;
};

struct loop cpu_loop_begin(struct cpu *cpu, int64_t start, int64_t stop, int64_t step);
void cpu_loop_end(struct cpu *cpu, const struct loop *loop);
/* Builds on at the end of `block`. */
void cpu_enter(struct cpu *cpu, LLVMBasicBlockRef block);
/* Jumps to `block`, and builds on there. */
void cpu_continue_in(struct cpu *cpu, LLVMBasicBlockRef block);
/* What is built from here to cpu_continue_in(the result) runs only if `condition` holds. */
LLVMBasicBlockRef cpu_only_if(struct cpu *cpu, LLVMValueRef condition);

/* workspace.c */

struct storage cpu_new_storage(struct cpu *cpu, enum ir_elem elem, int64_t count);
LLVMValueRef cpu_element_address(struct cpu *cpu, struct storage storage, LLVMValueRef index);
/* `lanes` neighbouring elements, from an i64 index on. */
LLVMValueRef cpu_read(struct cpu *cpu, struct storage storage, LLVMValueRef index, int lanes);
void cpu_write(struct cpu *cpu, struct storage storage, LLVMValueRef index, LLVMValueRef value);
/* An element for each lane of `indices`. */
LLVMValueRef cpu_read_each(struct cpu *cpu, struct storage storage, LLVMValueRef indices);
/* An address that masked-off lanes may read and write. */
LLVMValueRef cpu_spare_address(const struct cpu *cpu);
/* Ends a stretch of code that may run again, and began at the time `start`. */
void cpu_keep_buffers_through(struct cpu *cpu, int start);
/* Returns the size of the workspace. */
uint64_t cpu_place_buffers(struct cpu *cpu);

/* vector.c: memory needs no alignment, and a value of one lane is a scalar. */

LLVMValueRef cpu_shuffle(struct cpu *cpu, LLVMValueRef value, const int *sources, int lanes);
/* The i1 lanes whose number has the bit `bit`. */
LLVMValueRef cpu_lanes_with_bit(struct cpu *cpu, int lanes, int bit);
LLVMValueRef cpu_lane_constants(LLVMTypeRef element, const int *numbers, int lanes);
LLVMValueRef cpu_lane_numbers(LLVMTypeRef element, int first, int lanes);
/* The low or high half of a vector of four lanes or more, and the way back. */
LLVMValueRef cpu_half(struct cpu *cpu, LLVMValueRef value, int side);
LLVMValueRef cpu_concatenate(struct cpu *cpu, LLVMValueRef low, LLVMValueRef high);
LLVMValueRef cpu_all(struct cpu *cpu, LLVMValueRef mask);
LLVMValueRef cpu_any(struct cpu *cpu, LLVMValueRef mask);
LLVMValueRef cpu_load_vector(struct cpu *cpu, LLVMTypeRef type, LLVMValueRef address);
void cpu_store_vector(struct cpu *cpu, LLVMValueRef value, LLVMValueRef address);
LLVMValueRef cpu_load_masked(struct cpu *cpu, LLVMValueRef address, LLVMValueRef mask,
                             LLVMValueRef other);
void cpu_store_masked(struct cpu *cpu, LLVMValueRef value, LLVMValueRef address, LLVMValueRef mask);
LLVMValueRef cpu_gather(struct cpu *cpu, LLVMTypeRef element, LLVMValueRef addresses);
void cpu_scatter(struct cpu *cpu, LLVMValueRef value, LLVMValueRef addresses);

/* tile.c */

/* The chunk at `index`, which is a multiple of its lanes, in a tile with `bits` index bits. */
struct point cpu_chunk(LLVMValueRef index, int bits, int lane_bits);
struct point cpu_first_lane(struct point point);
/* Each lane's index, as an i32. */
LLVMValueRef cpu_indices(struct cpu *cpu, const struct point *point);

/* A loop over a tile with `bits` index bits, by whole chunks or by single elements. */
struct chunks {
    struct loop loop;
    struct point point;
};

struct chunks cpu_chunks_begin(struct cpu *cpu, int bits);
struct chunks cpu_elements_begin(struct cpu *cpu, int bits);

LLVMValueRef cpu_evaluate(struct cpu *cpu, const struct ir_value *value, const struct point *point);
/* The result of an elementwise op, a rearrangement or an iota, from its operands. */
LLVMValueRef cpu_compute(struct cpu *cpu, const struct ir_op *op, const struct point *point);
/* A copy of the value, cast to `elem`, or the value's own buffer if that will do. */
struct storage cpu_stored_as(struct cpu *cpu, const struct ir_value *value, enum ir_elem elem);
/* Gives an op's result a buffer. Once that is filled, call cpu_finish_results. */
struct storage cpu_result_storage(struct cpu *cpu, const struct ir_value *result);
void cpu_finish_results(struct cpu *cpu, const struct ir_op *op);

/* schedule.c */

/* Emits a block's ops, all but its yield. Some may still wait in the open level. */
void cpu_emit_ops(struct cpu *cpu, const struct ir_block *block);
void cpu_schedule_copy(struct cpu *cpu, const struct ir_value *value, struct storage storage);
void cpu_close_level(struct cpu *cpu);

/* memory.c */

/* Does a chunk of a load or a store, and returns the elements that were moved. */
LLVMValueRef cpu_move_chunk(struct cpu *cpu, const struct ir_op *op, const struct point *point);

/* The ops that are emitted whole, between levels. */

void cpu_emit_atomic(struct cpu *cpu, const struct ir_op *op);
void cpu_emit_volatile_load(struct cpu *cpu, const struct ir_op *op);
void cpu_emit_if(struct cpu *cpu, const struct ir_op *op);
void cpu_emit_for(struct cpu *cpu, const struct ir_op *op);
void cpu_emit_while(struct cpu *cpu, const struct ir_op *op);
void cpu_emit_test(struct cpu *cpu, const struct ir_op *op);
void cpu_emit_reduce(struct cpu *cpu, const struct ir_op *op);
void cpu_emit_scan(struct cpu *cpu, const struct ir_op *op);
void cpu_emit_map(struct cpu *cpu, const struct ir_op *op);
void cpu_emit_dot(struct cpu *cpu, const struct ir_op *op);
void cpu_emit_gather(struct cpu *cpu, const struct ir_op *op);
void cpu_emit_histogram(struct cpu *cpu, const struct ir_op *op);
void cpu_emit_assert(struct cpu *cpu, const struct ir_op *op);
void cpu_emit_print(struct cpu *cpu, const struct ir_op *op);

#endif

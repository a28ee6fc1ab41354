/* Lowering to LLVM: the program of one thread.
 *
 * A tile is the registers that this thread holds of it, each named by its index bits; the thread's
 * own bits are left out of the name. A view is its address in shared memory, as an i32. Where the
 * facts give an index bit a stride, only the registers without that bit are kept, and the others
 * are one addition away. That is how index arithmetic is done once for a whole vector. */
#ifndef CODEGEN_NVPTX_EMIT_LOWER_H
#define CODEGEN_NVPTX_EMIT_LOWER_H

#include "codegen/llvm/elementwise.h"
#include "codegen/nvptx/arrange.h"

enum {
    GLOBAL_SPACE = 1,
    SHARED_SPACE = 3,
    WARP_SIZE = 32
};

struct held {
    LLVMValueRef *registers;
    uint32_t kept; /* the index bits that tell them apart */
};

struct lowering {
    struct gpu *gpu;
    struct llvm *llvm;
    struct held *held; /* by value id */
    LLVMValueRef function;
    LLVMValueRef thread;     /* its number in the block */
    LLVMValueRef first_lane; /* that of its warp's first thread, known to be uniform */
    LLVMValueRef shared;     /* the address of the block's shared memory */
    LLVMValueRef mailbox, first_site;
    LLVMValueRef failed_site; /* 1 + the assert that this thread failed, if not yet voted on */
    LLVMValueRef *tensor_maps;
    struct line_table *lines;
    bool needs_libdevice;
};

/* registers.c */

uint32_t slots_of(const struct ir_value *value);
/* The registers that must be set. */
uint32_t kept_of(struct lowering *l, const struct ir_value *value);
LLVMValueRef get(struct lowering *l, const struct ir_value *value, uint32_t index);
/* Does nothing for a register that is not kept. */
void set(struct lowering *l, const struct ir_value *value, uint32_t index, LLVMValueRef element);
LLVMValueRef scalar_of(struct lowering *l, const struct ir_value *value);

/* The XOR of the bases that the bits of `place` choose; and that this thread's number does. */
LLVMValueRef bits_apply(struct lowering *l, LLVMValueRef place, const uint32_t *bases, int count);
LLVMValueRef thread_apply(struct lowering *l, const uint32_t *bases, int count);
/* The index of this thread's register 0. */
LLVMValueRef thread_index(struct lowering *l, const struct ir_value *value);
/* Whether this thread's number has none of `bits`; NULL, for always, if there are none. */
LLVMValueRef thread_lacks(struct lowering *l, uint32_t bits);
/* Whether this thread holds the first replica of its elements; or NULL. */
LLVMValueRef is_owner(struct lowering *l, const struct ir_value *value);
/* Both conditions, either of which may be NULL; NULL for always. */
LLVMValueRef both(struct lowering *l, LLVMValueRef a, LLVMValueRef b);

/* Elements as they lie in memory: one i8 or i16, or else i32s, or i64s for elements that wide. */
enum {
    MOST_WORDS = 4,
    MOST_ELEMENTS = 16
};
struct words {
    int count;
    LLVMTypeRef type;
    LLVMValueRef values[MOST_WORDS];
};

struct words words_for(struct lowering *l, enum ir_elem elem, int elements);
struct words pack(struct lowering *l, enum ir_elem elem, const LLVMValueRef *elements, int count);
void unpack(struct lowering *l, const struct words *words, enum ir_elem elem,
            LLVMValueRef *elements, int count);
/* The registers at `index` and at each combination of `bits`. */
struct words pack_registers(struct lowering *l, const struct ir_value *value, uint32_t index,
                            const struct bit_list *bits);
void unpack_registers(struct lowering *l, const struct words *words, const struct ir_value *value,
                      uint32_t index, const struct bit_list *bits);

/* shared.c */

LLVMValueRef scratch_of(struct lowering *l, const struct ir_op *op);
/* base + (`varying` XOR `fixed`), where `varying` has only the bits `span`. */
LLVMValueRef shared_address(struct lowering *l, LLVMValueRef base, LLVMValueRef varying,
                            uint32_t span, uint32_t fixed);
void shared_load(struct lowering *l, LLVMValueRef address, struct words *words);
void store_element(struct lowering *l, LLVMValueRef address, enum ir_elem elem, LLVMValueRef value,
                   LLVMValueRef guard);
LLVMValueRef load_element(struct lowering *l, LLVMValueRef address, enum ir_elem elem);
/* The registers of `tile` that have `round` for the bits that `shared` lacks. */
void store_tile(struct lowering *l, const struct ir_value *tile, const struct layout *shared,
                LLVMValueRef base, uint32_t round);
void load_tile(struct lowering *l, const struct ir_value *tile, const struct layout *shared,
               LLVMValueRef base, uint32_t round);
void barrier(struct lowering *l);

enum shuffle_kind {
    SHUFFLE_XOR,
    SHUFFLE_FROM
};
LLVMValueRef shuffle(struct lowering *l, enum shuffle_kind kind, LLVMValueRef value,
                     enum ir_elem elem, LLVMValueRef lane);

/* lower.c */

/* Builds the kernel's LLVM function. */
void lower_function(struct lowering *l);
/* Runs the region of an op that works on scalars. `results` may be `arguments`. */
void lower_region(struct lowering *l, const struct ir_op *op, const LLVMValueRef *arguments,
                  LLVMValueRef *results);

/* One for each op that is not simple. */
typedef void lower_fn(struct lowering *l, const struct ir_op *op);
lower_fn lower_load, lower_store, lower_atomic;                     /* global.c */
lower_fn lower_convert;                                             /* convert.c */
lower_fn lower_reduce, lower_scan;                                  /* fold.c */
lower_fn lower_gather, lower_histogram;                             /* lookup.c */
lower_fn lower_dot, lower_wgmma, lower_wgmma_wait;                  /* dot.c */
lower_fn lower_share, lower_fetch, lower_barrier;                   /* shared.c */
lower_fn lower_copy, lower_copy_commit, lower_copy_wait;            /* copy.c */
lower_fn lower_signal_init, lower_signal_expect, lower_signal_wait; /* copy.c */
lower_fn lower_signal_arrive, lower_box_copy;                       /* copy.c */
lower_fn lower_assert, lower_print, lower_assembly;                 /* debug.c */

/* Ends the program if any of its threads has failed an assert since the last vote. */
void vote_on_asserts(struct lowering *l);

/* arithmetic.c: the hooks that make LLVM's elementwise ops the GPU's. */
struct llvm_target gpu_target(struct lowering *l);

/* lines.c */
void lines_start(struct lowering *l);
void lines_note(struct lowering *l, const struct ir_op *op);
void lines_finish(struct lowering *l);

#endif

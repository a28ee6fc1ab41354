/* Asynchronous copies into shared memory: by each thread, or by the copy engine. */
#include "codegen/nvptx/banks.h"
#include "codegen/nvptx/emit/ptx.h"
#include "codegen/nvptx/tensor_map.h"

enum {
    SIGNAL_BYTES = 8
};

static const char *decimal(struct lowering *l, uint64_t number) {
    return arena_format(l->llvm->arena, "%d", (int)number);
}

void lower_copy(struct lowering *l, const struct ir_op *op) {
    struct llvm *llvm = l->llvm;
    const struct ir_value *view = op->operands[0];
    const struct ir_value *pointers = op->operands[1];
    int thread_bits = l->gpu->thread_bits;
    int bytes = ir_bytes(view->type.elem) << op->attr.number;
    uint32_t offsets[IR_MAX_INDEX_BITS];
    uint32_t threads[LANE_BITS + MAX_WARP_BITS] = {0};
    shared_offsets(view->layout, ir_bytes(view->type.elem), offsets);
    for (int i = 0; i < thread_bits; i++)
        threads[i] = linear_apply(offsets, IR_MAX_INDEX_BITS, pointers->layout->threads[i]);
    LLVMValueRef varying = thread_apply(l, threads, thread_bits);
    LLVMValueRef exists = scalar_of(l, op->operands[3]);
    LLVMValueRef owns = is_owner(l, pointers);
    uint32_t vector = linear_span(view->layout->slots, (int)op->attr.number);
    EACH_SUBSET (index, slots_of(pointers) & ~vector) {
        struct ptx ptx = {.form = PTX_COPY, .tail = decimal(l, (uint64_t)bytes)};
        ptx.qualifiers = bytes == VECTOR_BYTES ? ".cg.shared.global" : ".ca.shared.global";
        LLVMValueRef address =
            shared_address(l, scalar_of(l, view), varying, linear_span(threads, thread_bits),
                           linear_apply(offsets, IR_MAX_INDEX_BITS, index));
        ptx_add(l, &ptx, VALUES(address, get(l, pointers, index)));
        LLVMValueRef mask = both(l, get(l, op->operands[2], index), NULL);
        /* Given both a guard and a size, the assembler would branch around each copy. */
        ptx.guard = mask ? owns : both(l, owns, exists);
        mask = mask ? both(l, mask, exists) : NULL;
        if (mask)
            ptx_add(l, &ptx,
                    VALUES(BUILD(llvm, Select, mask, llvm_i32(llvm, bytes), llvm_i32(llvm, 0))));
        ptx_emit(l, &ptx);
    }
}

void lower_copy_commit(struct lowering *l, const struct ir_op *op) {
    (void)op;
    ptx_emit(l, &(struct ptx){.form = PTX_COPY_COMMIT});
}

void lower_copy_wait(struct lowering *l, const struct ir_op *op) {
    ptx_emit(l, &(struct ptx){.form = PTX_COPY_WAIT, .tail = decimal(l, op->attr.number)});
}

/* One thread speaks to the copy engine for the block. */
static LLVMValueRef leads(struct lowering *l, const struct ir_value *condition) {
    return both(l, thread_lacks(l, ~0U), condition ? scalar_of(l, condition) : NULL);
}

void lower_signal_init(struct lowering *l, const struct ir_op *op) {
    for (int64_t stage = 0; stage < (int64_t)op->operands[0]->op->attr.number; stage++) {
        struct ptx ptx = {
            .form = PTX_SIGNAL_INIT, .guard = leads(l, NULL), .tail = decimal(l, op->attr.number)};
        ptx_add(l, &ptx,
                VALUES(llvm_with(l->llvm, LLVMAdd, scalar_of(l, op->operands[0]),
                                 stage * SIGNAL_BYTES)));
        ptx_emit(l, &ptx);
    }
}

void lower_signal_expect(struct lowering *l, const struct ir_op *op) {
    struct ptx ptx = {.form = PTX_SIGNAL_EXPECT,
                      .guard = leads(l, op->operands[1]),
                      .tail = decimal(l, op->attr.number)};
    ptx_add(l, &ptx, VALUES(scalar_of(l, op->operands[0])));
    ptx_emit(l, &ptx);
}

void lower_signal_arrive(struct lowering *l, const struct ir_op *op) {
    struct ptx ptx = {.form = PTX_SIGNAL_ARRIVE, .guard = thread_lacks(l, WARP_SIZE - 1)};
    ptx_add(l, &ptx, VALUES(scalar_of(l, op->operands[0])));
    ptx_emit(l, &(struct ptx){.form = PTX_WARP_BARRIER});
    ptx_emit(l, &ptx);
}

void lower_signal_wait(struct lowering *l, const struct ir_op *op) {
    struct ptx ptx = {.form = PTX_SIGNAL_WAIT};
    if (op->attr.flags & WAIT_OF_LEADER) {
        ptx.form = PTX_SIGNAL_WAIT_IF;
        ptx_add(l, &ptx, VALUES(llvm_test(l->llvm, LLVMIntEQ, l->first_lane, 0)));
    }
    ptx_add(l, &ptx, VALUES(scalar_of(l, op->operands[0]), scalar_of(l, op->operands[1])));
    ptx_emit(l, &ptx);
}

void lower_box_copy(struct lowering *l, const struct ir_op *op) {
    struct llvm *llvm = l->llvm;
    const struct ir_value *view = op->operands[0];
    struct ir_type type = view->type;
    int contiguous = layout_row_axis(type, view->layout);
    int rank = op->operand_count - 3;
    uint32_t offsets[IR_MAX_INDEX_BITS];
    shared_offsets(view->layout, ir_bytes(type.elem), offsets);
    EACH_SUBSET (index, ir_index_mask(type) & ~tensor_map_box_bits(type, contiguous)) {
        struct ptx ptx = {
            .form = PTX_BOX_COPY, .guard = leads(l, op->operands[2]), .vectors = {rank}};
        ptx.qualifiers = arena_format(llvm->arena, ".%dd", rank);
        LLVMValueRef address = llvm_with(llvm, LLVMAdd, scalar_of(l, view),
                                         linear_apply(offsets, IR_MAX_INDEX_BITS, index));
        ptx_add(l, &ptx, VALUES(address, l->tensor_maps[op->attr.number]));
        for (int n = 0; n < rank; n++) {
            int axis = tensor_map_axis(type, contiguous, n);
            uint32_t along = axis < 0 ? 0 : gather_bits(index, ir_axis_mask(type, axis));
            ptx_add(l, &ptx,
                    VALUES(llvm_with(llvm, LLVMAdd, scalar_of(l, op->operands[3 + n]), along)));
        }
        ptx_add(l, &ptx, VALUES(scalar_of(l, op->operands[1])));
        ptx_emit(l, &ptx);
    }
}

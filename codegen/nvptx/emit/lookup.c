/* Gathers and histograms: ops whose addresses within a tile depend on data. Both keep a row-major
 * tile in scratch memory. */
#include "codegen/nvptx/emit/ptx.h"

static struct layout row_major(struct ir_type type) {
    struct layout layout = {.slot_bits = ir_index_bits(type)};
    for (int bit = 0; bit < layout.slot_bits; bit++)
        layout.slots[bit] = 1U << bit;
    return layout;
}

static LLVMValueRef element_address(struct lowering *l, const struct ir_op *op, LLVMValueRef index,
                                    enum ir_elem elem) {
    return BUILD(l->llvm, Add, scratch_of(l, op),
                 llvm_with(l->llvm, LLVMMul, index, ir_bytes(elem)));
}

/* The index in `source` of the element at `index` of `result`, with 0 along `axis`. */
static uint32_t index_across(struct ir_type source, struct ir_type result, int axis,
                             uint32_t index) {
    int shift = ir_axis_shift(source, axis);
    uint32_t outer = index >> (shift + result.axis_bits[axis]);
    return outer << (shift + source.axis_bits[axis]) | (index & (uint32_t)low_bits(shift));
}

void lower_gather(struct lowering *l, const struct ir_op *op) {
    struct llvm *llvm = l->llvm;
    const struct ir_value *source = op->operands[0];
    const struct ir_value *result = op->results[0];
    int axis = op->attr.axis;
    struct layout scratch = row_major(source->type);
    store_tile(l, source, &scratch, scratch_of(l, op), 0);
    barrier(l);
    uint32_t bases[LANE_BITS + MAX_WARP_BITS] = {0};
    for (int i = 0; i < l->gpu->thread_bits; i++)
        bases[i] = index_across(source->type, result->type, axis, result->layout->threads[i]);
    LLVMValueRef first = thread_apply(l, bases, l->gpu->thread_bits);
    EACH_SUBSET (index, kept_of(l, result)) {
        LLVMValueRef along = llvm_resize(llvm, get(l, op->operands[1], index), llvm->i32, false);
        along = llvm_with(llvm, LLVMAnd, along, ir_size(source->type, axis) - 1);
        along = llvm_with(llvm, LLVMShl, along, ir_axis_shift(source->type, axis));
        LLVMValueRef place = llvm_with(llvm, LLVMAdd, BUILD(llvm, Add, first, along),
                                       index_across(source->type, result->type, axis, index));
        set(l, result, index,
            load_element(l, element_address(l, op, place, source->type.elem), source->type.elem));
    }
}

void lower_histogram(struct lowering *l, const struct ir_op *op) {
    struct llvm *llvm = l->llvm;
    const struct ir_value *values = op->operands[0];
    const struct ir_value *counts = op->results[0];
    struct layout scratch = row_major(counts->type);
    EACH_SUBSET (index, slots_of(counts))
        set(l, counts, index, llvm_i32(llvm, 0));
    store_tile(l, counts, &scratch, scratch_of(l, op), 0);
    barrier(l);
    LLVMValueRef owns = is_owner(l, values);
    EACH_SUBSET (index, slots_of(values)) {
        LLVMValueRef bin =
            llvm_resize(llvm, get(l, values, index), llvm->i64, ir_is_signed(values->type.elem));
        LLVMValueRef fits = llvm_test(llvm, LLVMIntULT, bin, ir_element_count(counts->type));
        struct ptx ptx = {.form = PTX_REDUCTION, .qualifiers = ".shared.add.u32", .vectors = {1}};
        ptx.guard = both(l, both(l, owns, fits), get(l, op->operands[1], index));
        bin = llvm_resize(llvm, bin, llvm->i32, false);
        ptx_add(l, &ptx, VALUES(element_address(l, op, bin, IR_I32), llvm_i32(llvm, 1)));
        ptx_emit(l, &ptx);
    }
    barrier(l);
    load_tile(l, counts, &scratch, scratch_of(l, op), 0);
}

/* The ops that index a tile by values: gathers and histograms. */
#include "codegen/cpu/emit.h"

void cpu_emit_gather(struct cpu *cpu, const struct ir_op *op) {
    struct llvm *llvm = cpu->llvm;
    struct ir_type from = op->operands[0]->type;
    struct ir_type to = op->results[0]->type;
    int axis = op->attr.axis;
    int shift = ir_axis_shift(from, axis);
    struct storage source = cpu_stored_as(cpu, op->operands[0], from.elem);
    struct storage result = cpu_result_storage(cpu, op->results[0]);

    struct chunks chunks = cpu_chunks_begin(cpu, ir_index_bits(to));
    LLVMValueRef own = cpu_indices(cpu, &chunks.point);
    LLVMValueRef chosen = llvm_resize(llvm, cpu_evaluate(cpu, op->operands[1], &chunks.point),
                                      llvm->i32, ir_is_signed(op->operands[1]->type.elem));
    LLVMValueRef index = llvm_with(llvm, LLVMLShr, own, shift + to.axis_bits[axis]);
    index = llvm_with(llvm, LLVMShl, index, from.axis_bits[axis]);
    index = BUILD(llvm, Or, index, llvm_with(llvm, LLVMAnd, chosen, ir_size(from, axis) - 1));
    index = llvm_with(llvm, LLVMShl, index, shift);
    index = BUILD(llvm, Or, index, llvm_with(llvm, LLVMAnd, own, (int64_t)low_bits(shift)));
    cpu_write(cpu, result, chunks.loop.counter, cpu_read_each(cpu, source, index));
    cpu_loop_end(cpu, &chunks.loop);
    cpu_finish_results(cpu, op);
}

void cpu_emit_histogram(struct cpu *cpu, const struct ir_op *op) {
    struct llvm *llvm = cpu->llvm;
    struct storage counts = cpu_result_storage(cpu, op->results[0]);
    struct chunks bins = cpu_chunks_begin(cpu, cpu_bits(op->results[0]));
    cpu_write(cpu, counts, bins.loop.counter, llvm_constant(llvm, IR_I32, 0, bins.point.lanes));
    cpu_loop_end(cpu, &bins.loop);

    struct chunks items = cpu_elements_begin(cpu, cpu_bits(op->operands[0]));
    LLVMValueRef bin = llvm_resize(llvm, cpu_evaluate(cpu, op->operands[0], &items.point),
                                   llvm->i64, ir_is_signed(op->operands[0]->type.elem));
    LLVMValueRef mask = cpu_evaluate(cpu, op->operands[1], &items.point);
    LLVMValueRef fits = llvm_test(llvm, LLVMIntULT, bin, ir_element_count(op->results[0]->type));
    LLVMBasicBlockRef after = cpu_only_if(cpu, BUILD(llvm, And, mask, fits));
    cpu_write(cpu, counts, bin, llvm_with(llvm, LLVMAdd, cpu_read(cpu, counts, bin, 1), 1));
    cpu_continue_in(cpu, after);
    cpu_loop_end(cpu, &items.loop);
    cpu_finish_results(cpu, op);
}

/* The loops and branches that the back end itself needs. */
#include "codegen/cpu/emit.h"

void cpu_enter(struct cpu *cpu, LLVMBasicBlockRef block) {
    LLVMPositionBuilderAtEnd(cpu->llvm->builder, block);
    cpu->memo_epoch++;
}

void cpu_continue_in(struct cpu *cpu, LLVMBasicBlockRef block) {
    LLVMBuildBr(cpu->llvm->builder, block);
    cpu_enter(cpu, block);
}

LLVMBasicBlockRef cpu_only_if(struct cpu *cpu, LLVMValueRef condition) {
    LLVMBasicBlockRef taken = llvm_new_block(cpu->llvm);
    LLVMBasicBlockRef after = llvm_new_block(cpu->llvm);
    LLVMBuildCondBr(cpu->llvm->builder, condition, taken, after);
    cpu_enter(cpu, taken);
    return after;
}

struct loop cpu_loop_begin(struct cpu *cpu, int64_t start, int64_t stop, int64_t step) {
    struct llvm *llvm = cpu->llvm;
    LLVMValueRef first = llvm_i64(llvm, start);
    if (start + step >= stop)
        return (struct loop){.counter = first};
    LLVMBasicBlockRef before = LLVMGetInsertBlock(llvm->builder);
    struct loop loop = {.header = llvm_new_block(llvm), .stop = stop, .step = step};
    cpu_continue_in(cpu, loop.header);
    loop.counter = BUILD(llvm, Phi, llvm->i64);
    LLVMAddIncoming(loop.counter, &first, &before, 1);
    return loop;
}

void cpu_loop_end(struct cpu *cpu, const struct loop *loop) {
    if (!loop->header)
        return;
    struct llvm *llvm = cpu->llvm;
    LLVMBasicBlockRef latch = LLVMGetInsertBlock(llvm->builder);
    LLVMBasicBlockRef after = llvm_new_block(llvm);
    LLVMValueRef next = BUILD(llvm, NUWAdd, loop->counter, llvm_i64(llvm, loop->step));
    LLVMAddIncoming(loop->counter, &next, &latch, 1);
    LLVMBuildCondBr(llvm->builder, llvm_test(llvm, LLVMIntULT, next, loop->stop), loop->header,
                    after);
    cpu_enter(cpu, after);
}

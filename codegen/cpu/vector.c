/* Operations on the lanes of LLVM vectors, and between vectors and memory. */
#include "codegen/cpu/emit.h"

#include <llvm/Config/llvm-config.h>
#include <string.h>

LLVMValueRef cpu_lane_constants(LLVMTypeRef element, const int *numbers, int lanes) {
    LLVMValueRef constants[CPU_MAX_LANES];
    for (int lane = 0; lane < lanes; lane++)
        constants[lane] = llvm_integer(element, numbers[lane]);
    return lanes == 1 ? constants[0] : LLVMConstVector(constants, (unsigned)lanes);
}

LLVMValueRef cpu_lane_numbers(LLVMTypeRef element, int first, int lanes) {
    int numbers[CPU_MAX_LANES] = {0};
    for (int lane = 0; lane < lanes; lane++)
        numbers[lane] = first + lane;
    return cpu_lane_constants(element, numbers, lanes);
}

LLVMValueRef cpu_half(struct cpu *cpu, LLVMValueRef value, int side) {
    int lanes = llvm_lanes(LLVMTypeOf(value)) / 2;
    return BUILD(cpu->llvm, ShuffleVector, value, value,
                 cpu_lane_numbers(cpu->llvm->i32, side * lanes, lanes));
}

LLVMValueRef cpu_concatenate(struct cpu *cpu, LLVMValueRef low, LLVMValueRef high) {
    return BUILD(cpu->llvm, ShuffleVector, low, high,
                 cpu_lane_numbers(cpu->llvm->i32, 0, 2 * llvm_lanes(LLVMTypeOf(low))));
}

LLVMValueRef cpu_shuffle(struct cpu *cpu, LLVMValueRef value, const int *sources, int lanes) {
    struct llvm *llvm = cpu->llvm;
    if (lanes == 1 || llvm_lanes(LLVMTypeOf(value)) == 1)
        return llvm_splat(llvm, llvm_lane(llvm, value, sources[0]), lanes);
    return BUILD(llvm, ShuffleVector, value, LLVMGetPoison(LLVMTypeOf(value)),
                 cpu_lane_constants(llvm->i32, sources, lanes));
}

LLVMValueRef cpu_lanes_with_bit(struct cpu *cpu, int lanes, int bit) {
    int has_bit[CPU_MAX_LANES] = {0};
    for (int lane = 0; lane < lanes; lane++)
        has_bit[lane] = lane >> bit & 1;
    return cpu_lane_constants(cpu->llvm->i1, has_bit, lanes);
}

static LLVMValueRef mask_bits(struct llvm *llvm, LLVMValueRef mask) {
    unsigned lanes = (unsigned)llvm_lanes(LLVMTypeOf(mask));
    return BUILD(llvm, BitCast, mask, LLVMIntTypeInContext(llvm->context, lanes));
}

LLVMValueRef cpu_all(struct cpu *cpu, LLVMValueRef mask) {
    return llvm_test(cpu->llvm, LLVMIntEQ, mask_bits(cpu->llvm, mask), -1);
}

LLVMValueRef cpu_any(struct cpu *cpu, LLVMValueRef mask) {
    return llvm_test(cpu->llvm, LLVMIntNE, mask_bits(cpu->llvm, mask), 0);
}

LLVMValueRef cpu_load_vector(struct cpu *cpu, LLVMTypeRef type, LLVMValueRef address) {
    LLVMValueRef load = BUILD(cpu->llvm, Load2, type, address);
    LLVMSetAlignment(load, 1);
    return load;
}

void cpu_store_vector(struct cpu *cpu, LLVMValueRef value, LLVMValueRef address) {
    LLVMSetAlignment(LLVMBuildStore(cpu->llvm->builder, value, address), 1);
}

/* Until LLVM 22, the masked intrinsics took an alignment after the address. */
#if LLVM_VERSION_MAJOR < 22
#define UNALIGNED(address) address, llvm_i32(cpu->llvm, 1)
#else
#define UNALIGNED(address) address
#endif

LLVMValueRef cpu_load_masked(struct cpu *cpu, LLVMValueRef address, LLVMValueRef mask,
                             LLVMValueRef other) {
    return llvm_overloaded(cpu->llvm, "llvm.masked.load",
                           TYPES(LLVMTypeOf(other), LLVMTypeOf(address)),
                           VALUES(UNALIGNED(address), mask, other));
}

/* The same mask, by way of no instruction, which LLVM cannot see through. */
static LLVMValueRef hidden(struct llvm *llvm, LLVMValueRef mask) {
    _Static_assert(CPU_MAX_LANES <= 16, "a mask fits in an i16");
    static const char constraints[] = "=k,0";
    LLVMTypeRef signature = LLVMFunctionType(llvm->i16, &llvm->i16, 1, false);
    LLVMValueRef nothing = LLVMGetInlineAsm(signature, "", 0, constraints, strlen(constraints),
                                            false, false, LLVMInlineAsmDialectATT, false);
    LLVMValueRef bits = mask_bits(llvm, mask);
    LLVMValueRef call =
        BUILD(llvm, Call2, signature, nothing, VALUES(BUILD(llvm, ZExt, bits, llvm->i16)));
    llvm_add_attribute(llvm, call, LLVMAttributeFunctionIndex, "nounwind", 0);
    llvm_add_attribute(llvm, call, LLVMAttributeFunctionIndex, "memory", 0);
    llvm_add_attribute(llvm, call, LLVMAttributeFunctionIndex, "willreturn", 0);
    return BUILD(llvm, BitCast, BUILD(llvm, Trunc, call, LLVMTypeOf(bits)), LLVMTypeOf(mask));
}

/* If LLVM 22 finds that a mask has one lane, and the value was narrowed from wider integers, it
 * stores a whole wide element, over the neighbours. */
void cpu_store_masked(struct cpu *cpu, LLVMValueRef value, LLVMValueRef address,
                      LLVMValueRef mask) {
    LLVMTypeRef element = LLVMGetElementType(LLVMTypeOf(value));
    if (LLVMGetTypeKind(element) == LLVMIntegerTypeKind && element != cpu->llvm->i64)
        mask = hidden(cpu->llvm, mask);
    llvm_overloaded(cpu->llvm, "llvm.masked.store", TYPES(LLVMTypeOf(value), LLVMTypeOf(address)),
                    VALUES(value, UNALIGNED(address), mask));
}

LLVMValueRef cpu_gather(struct cpu *cpu, LLVMTypeRef element, LLVMValueRef addresses) {
    LLVMTypeRef type = llvm_type_like(element, addresses);
    if (llvm_lanes(type) == 1)
        return cpu_load_vector(cpu, type, addresses);
    LLVMValueRef every_lane = LLVMConstAllOnes(llvm_type_like(cpu->llvm->i1, addresses));
    return llvm_overloaded(cpu->llvm, "llvm.masked.gather", TYPES(type, LLVMTypeOf(addresses)),
                           VALUES(UNALIGNED(addresses), every_lane, LLVMGetPoison(type)));
}

void cpu_scatter(struct cpu *cpu, LLVMValueRef value, LLVMValueRef addresses) {
    if (llvm_lanes(LLVMTypeOf(value)) == 1) {
        cpu_store_vector(cpu, value, addresses);
        return;
    }
    LLVMValueRef every_lane = LLVMConstAllOnes(llvm_type_like(cpu->llvm->i1, addresses));
    llvm_overloaded(cpu->llvm, "llvm.masked.scatter",
                    TYPES(LLVMTypeOf(value), LLVMTypeOf(addresses)),
                    VALUES(value, UNALIGNED(addresses), every_lane));
}

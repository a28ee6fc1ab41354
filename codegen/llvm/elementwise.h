/* The IR's elementwise ops as LLVM instructions, for every target.
 *
 * An operand is one LLVM scalar, or a vector of any length with a lane for each element. An i1 is
 * LLVM's i1, an fp8 is an i8, and the other elements are what LLVM calls them, unless the target
 * says otherwise. Nothing here gives poison or traps, whatever the operands hold. */
#ifndef CODEGEN_LLVM_ELEMENTWISE_H
#define CODEGEN_LLVM_ELEMENTWISE_H

#include "codegen/ir/ir.h"
#include "codegen/ir/math.h"
#include "codegen/llvm/build.h"

/* Where targets differ. A hook other than `math` may be NULL, or return NULL, for the usual way. */
struct llvm_target {
    unsigned pointer_space;
    bool fp_fusion;      /* a multiply and an add may fuse */
    bool halves_as_bits; /* fp16 and bf16 are held as i16, and computed with in fp32 */
    bool division_traps; /* as when the least integer is divided by -1 */
    bool casts_saturate; /* the instruction for float to integer does, with no help */

    /* Asked first for every op: fp32 division, say. */
    LLVMValueRef (*lower)(struct llvm *llvm, const struct ir_op *op, LLVMValueRef *operands);
    /* Asked first for each cast between floats, and again for each step of the usual way, which
     * goes through fp32. */
    LLVMValueRef (*convert)(struct llvm *llvm, LLVMValueRef value, enum ir_elem from,
                            enum ir_elem to, bool toward_zero);
    /* A row of the math table. The remainder of floats comes here too, as fmod. */
    LLVMValueRef (*math)(struct llvm *llvm, const struct math_function *function,
                         LLVMValueRef *operands);
    void *data; /* for the hooks */
};

/* The scalar type that holds an element. */
LLVMTypeRef llvm_type_of(const struct llvm *llvm, enum ir_elem elem);
LLVMValueRef llvm_constant(struct llvm *llvm, enum ir_elem elem, uint64_t bits, int lanes);

/* The result of an op with the trait IR_ELEMENTWISE. Each operand has `lanes` lanes. */
LLVMValueRef llvm_elementwise(struct llvm *llvm, const struct ir_op *op, LLVMValueRef *operands,
                              int lanes);

/* IR_CAST and IR_BITCAST, with no op. */
LLVMValueRef llvm_cast(struct llvm *llvm, LLVMValueRef value, enum ir_elem from, enum ir_elem to,
                       bool toward_zero);
LLVMValueRef llvm_bitcast(struct llvm *llvm, LLVMValueRef value, enum ir_elem to);

/* The high half of the product of two integers. */
LLVMValueRef llvm_multiply_high(struct llvm *llvm, LLVMValueRef a, LLVMValueRef b, bool is_signed);
/* The low 32 bits of the product of the low 24 bits of each. */
LLVMValueRef llvm_multiply_24(struct llvm *llvm, LLVMValueRef a, LLVMValueRef b, bool is_signed);

#endif

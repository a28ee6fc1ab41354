/* Short ways to build LLVM instructions. Each works alike on scalars and on vectors. */
#ifndef CODEGEN_LLVM_BUILD_H
#define CODEGEN_LLVM_BUILD_H

#include "base/bits.h"
#include "codegen/llvm/session.h"

/* Expands to an array of values and its length, as the calls below take them. */
#define VALUES(...) (LLVMValueRef[]){__VA_ARGS__}, COUNT_OF(((LLVMValueRef[]){__VA_ARGS__}))
#define TYPES(...) (LLVMTypeRef[]){__VA_ARGS__}, COUNT_OF(((LLVMTypeRef[]){__VA_ARGS__}))

/* BUILD(llvm, Add, a, b) is LLVMBuildAdd, with no name. */
#define BUILD(llvm, what, ...) LLVMBuild##what((llvm)->builder, __VA_ARGS__, "")

/* A scalar has one lane, and a type of one lane is a scalar. */
int llvm_lanes(LLVMTypeRef type);
LLVMTypeRef llvm_element_type(LLVMTypeRef type);
LLVMTypeRef llvm_vector_type(LLVMTypeRef element, int lanes);
/* The type of `element` with as many lanes as `value`. */
LLVMTypeRef llvm_type_like(LLVMTypeRef element, LLVMValueRef value);
/* The width of an integer or float element. */
int llvm_element_bits(LLVMTypeRef type);

/* Constants, the same in every lane. */
LLVMValueRef llvm_integer(LLVMTypeRef type, int64_t value);
LLVMValueRef llvm_real(LLVMTypeRef type, double value);
LLVMValueRef llvm_i32(const struct llvm *llvm, int64_t value);
LLVMValueRef llvm_i64(const struct llvm *llvm, int64_t value);

LLVMValueRef llvm_splat(struct llvm *llvm, LLVMValueRef scalar, int lanes);
/* A scalar stands for all of its lanes. */
LLVMValueRef llvm_lane(struct llvm *llvm, LLVMValueRef value, int lane);
/* A vector of `count` scalars; or the scalar, if there is one. */
LLVMValueRef llvm_pack(struct llvm *llvm, const LLVMValueRef *scalars, int count);

/* Bit casts between floats and integers of the same width. */
LLVMValueRef llvm_to_bits(struct llvm *llvm, LLVMValueRef value);
LLVMValueRef llvm_from_bits(struct llvm *llvm, LLVMValueRef bits, LLVMTypeRef element);
/* Truncates or extends integers. */
LLVMValueRef llvm_resize(struct llvm *llvm, LLVMValueRef value, LLVMTypeRef element,
                         bool is_signed);

/* An operation or comparison whose right operand is an integer constant. */
LLVMValueRef llvm_with(struct llvm *llvm, LLVMOpcode opcode, LLVMValueRef left, int64_t right);
LLVMValueRef llvm_test(struct llvm *llvm, LLVMIntPredicate predicate, LLVMValueRef left,
                       int64_t right);

/* Calls the function `name`, declaring it from these types on first use. An intrinsic that is not
 * overloaded, or whose name spells its overload, can be called so too. */
LLVMValueRef llvm_call(struct llvm *llvm, const char *name, LLVMTypeRef result,
                       LLVMValueRef *arguments, int count);
/* Calls an intrinsic such as "llvm.fma". If it is overloaded, it is on the first argument's type.
 */
LLVMValueRef llvm_intrinsic(struct llvm *llvm, const char *name, LLVMValueRef *arguments,
                            int count);
/* Calls an intrinsic that is overloaded on `types`. */
LLVMValueRef llvm_overloaded(struct llvm *llvm, const char *name, LLVMTypeRef *types,
                             int type_count, LLVMValueRef *arguments, int count);

/* Gives a function, or a call, an attribute such as "nounwind". `place` is
 * LLVMAttributeFunctionIndex, or 1 for the first parameter, and so on. */
void llvm_add_attribute(struct llvm *llvm, LLVMValueRef function, int place, const char *name,
                        uint64_t value);
void llvm_add_text_attribute(struct llvm *llvm, LLVMValueRef function, const char *key,
                             const char *value);

/* A new block at the end of the function that is being built. */
LLVMBasicBlockRef llvm_new_block(struct llvm *llvm);
/* A variable in that function's entry block, which the sroa and mem2reg passes make a register. */
LLVMValueRef llvm_variable(struct llvm *llvm, LLVMTypeRef type);

#endif

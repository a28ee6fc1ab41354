/* The math table's CPU forms. */
#ifndef CODEGEN_CPU_MATH_H
#define CODEGEN_CPU_MATH_H

#include "codegen/llvm/elementwise.h"

/* The target's `math` hook. Code calls a C function by the row's libdevice symbol. */
LLVMValueRef cpu_math(struct llvm *llvm, const struct math_function *function,
                      LLVMValueRef *operands);

/* The C function behind that symbol, or NULL if the row needs none. */
typedef void any_function(void);
any_function *cpu_math_address(const struct math_function *function);

/* elementary.c: fp32 functions as branch-free vector code, good to 3 ulp. */
LLVMValueRef cpu_build_exp(struct llvm *llvm, LLVMValueRef x);
LLVMValueRef cpu_build_exp2(struct llvm *llvm, LLVMValueRef x);
LLVMValueRef cpu_build_expm1(struct llvm *llvm, LLVMValueRef x);
LLVMValueRef cpu_build_log(struct llvm *llvm, LLVMValueRef x);
LLVMValueRef cpu_build_log2(struct llvm *llvm, LLVMValueRef x);
LLVMValueRef cpu_build_log1p(struct llvm *llvm, LLVMValueRef x);
LLVMValueRef cpu_build_tanh(struct llvm *llvm, LLVMValueRef x);
LLVMValueRef cpu_build_erf(struct llvm *llvm, LLVMValueRef x);

#endif

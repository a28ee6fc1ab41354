/* One compile through LLVM, for either back end.
 *
 * A session has its own thread, LLVM context, module and builder, and an arena that releases them.
 * Its body runs under protect, so it and all the functions here report trouble by fail. LLVM's own
 * errors never reach the host: a diagnostic becomes a failure once LLVM has returned, and a fatal
 * error ends the session's thread and abandons the LLVM objects. */
#ifndef CODEGEN_LLVM_SESSION_H
#define CODEGEN_LLVM_SESSION_H

#include "base/text.h"

#include <llvm-c/Core.h>
#include <llvm-c/Error.h>
#include <llvm-c/TargetMachine.h>

struct llvm {
    struct arena *arena;
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    LLVMTargetMachineRef machine;     /* after llvm_set_machine */
    const struct llvm_target *target; /* set by the back end, for elementwise.h */
    LLVMTypeRef void_type, i1, i8, i16, i32, i64, f16, bf16, f32, f64, pointer;
    char *diagnostic; /* the first error that LLVM reported */
    bool abandoned;
};

/* Runs `body` in a new session and waits. Whatever must outlive it goes on the heap. */
kiln_status llvm_run(void (*body)(struct llvm *llvm, void *data), void *data);

/* As arena_defer, for an LLVM object: it is not disposed of after a fatal error. */
void llvm_defer(struct llvm *llvm, void (*dispose)(void *object), void *object);
void llvm_dispose_message(void *message);

/* Chooses the machine, and gives the module its triple and data layout. */
void llvm_set_machine(struct llvm *llvm, const char *triple, const char *processor,
                      const char *features, LLVMCodeGenOptLevel level);

/* Fails with KILN_ERROR_INTERNAL unless the module is well formed. */
void llvm_verify(struct llvm *llvm);

/* LLVM cannot be interrupted, and its time grows faster than its input. This fails with
 * KILN_ERROR_LIMIT if `count` is too many instructions to give it. */
void llvm_check_length(const char *kernel, int64_t count);
/* The same for the module's external functions, as they would be with every call inlined. */
void llvm_check_module_length(struct llvm *llvm, const char *kernel);

/* Runs a pipeline, written as for opt's -passes. */
void llvm_run_passes(struct llvm *llvm, const char *passes);

/* Appends the module as assembly (PTX, for NVPTX) or object code; or as LLVM's text. */
void llvm_emit(struct llvm *llvm, LLVMCodeGenFileType type, struct text *out);
void llvm_print(struct llvm *llvm, struct text *out);

/* Links in those definitions of a bitcode library that the module needs, reading no others. The
 * bytes must outlive the session. */
void llvm_link_library(struct llvm *llvm, const void *bitcode, size_t size);

/* Fails, and consumes `error`, unless it is NULL. */
void llvm_check(struct llvm *llvm, LLVMErrorRef error, const char *doing);

#endif

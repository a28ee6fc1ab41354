#include "codegen/llvm/session.h"

#include "base/bits.h"
#include "base/fork.h"
#include "base/heap.h"
#include "base/thread.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/BitReader.h>
#include <llvm-c/ErrorHandling.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Support.h>
#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/Config/llvm-config.h>
#include <string.h>

enum {
    MAX_INSTRUCTIONS = 1 << 19
};

struct job {
    void (*body)(struct llvm *llvm, void *data);
    void *data;
    struct arena arena;
    struct llvm llvm;
    kiln_status status;
    char *message;
};

static _Thread_local struct job *current_job;

/* LLVM aborts the process if this returns. */
static void on_fatal_error(const char *reason) {
    current_job->llvm.abandoned = true;
    current_job->status = error_set(KILN_ERROR_INTERNAL, "LLVM failed: %s", reason);
    current_job->message = heap_string(error_message());
    pthread_exit(NULL);
}

static void initialize_llvm(void) {
    LLVMInstallFatalErrorHandler(on_fatal_error);
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    LLVM_NATIVE_TARGETINFO();
    LLVM_NATIVE_TARGET();
    LLVM_NATIVE_TARGETMC();
    LLVM_NATIVE_ASMPRINTER();
    /* From LLVM 22 on, straight-line strength reduction takes quadratic time, and ptxas makes as
     * good code without it. */
    const char *options[] = {"kiln", "-nvptx-short-ptr", "-opt-disable=slsr"};
    LLVMParseCommandLineOptions(COUNT_OF(options) - (LLVM_VERSION_MAJOR < 22), options, NULL);
}

/* Without a handler, LLVM prints every diagnostic, and exits on an error. */
static void on_diagnostic(LLVMDiagnosticInfoRef info, void *data) {
    struct llvm *llvm = data;
    if (LLVMGetDiagInfoSeverity(info) == LLVMDSError && !llvm->diagnostic)
        llvm->diagnostic = LLVMGetDiagInfoDescription(info);
}

static void check_diagnostics(const struct llvm *llvm) {
    if (llvm->diagnostic)
        fail(KILN_ERROR_COMPILE, "LLVM refused the kernel: %s", llvm->diagnostic);
}

struct disposal {
    const struct llvm *llvm;
    void (*dispose)(void *object);
    void *object;
};

static void run_disposal(void *data) {
    const struct disposal *disposal = data;
    if (disposal->object && !disposal->llvm->abandoned)
        disposal->dispose(disposal->object);
}

struct deferral {
    struct arena *arena;
    struct disposal disposal;
};

static void note_disposal(void *data) {
    struct deferral *deferral = data;
    struct disposal *disposal = NEW(deferral->arena, struct disposal);
    arena_defer(deferral->arena, run_disposal, disposal);
    *disposal = deferral->disposal;
}

void llvm_defer(struct llvm *llvm, void (*dispose)(void *object), void *object) {
    struct deferral deferral = {llvm->arena, {llvm, dispose, object}};
    kiln_status status = protect(note_disposal, &deferral);
    if (status != KILN_OK) {
        dispose(object);
        fail_with(status);
    }
}

void llvm_dispose_message(void *message) {
    LLVMDisposeMessage(message);
}

static void dispose_buffer(void *buffer) {
    LLVMDisposeMemoryBuffer(buffer);
}

static void dispose_machine(void *machine) {
    LLVMDisposeTargetMachine(machine);
}

static void dispose_session(void *data) {
    struct llvm *llvm = data;
    LLVMDisposeMessage(llvm->diagnostic);
    LLVMDisposeBuilder(llvm->builder);
    LLVMContextDispose(llvm->context); /* and its modules */
}

static _Noreturn void fail_with_message(struct llvm *llvm, const char *doing, char *message) {
    llvm_defer(llvm, llvm_dispose_message, message);
    fail(KILN_ERROR_INTERNAL, "LLVM failed while %s: %s", doing, message);
}

static void start_session(void *data) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialize_llvm);
    struct job *job = data;
    LLVMContextRef context = LLVMContextCreate();
    job->llvm = (struct llvm){
        .arena = &job->arena,
        .context = context,
        .module = LLVMModuleCreateWithNameInContext("kiln", context),
        .builder = LLVMCreateBuilderInContext(context),
        .void_type = LLVMVoidTypeInContext(context),
        .i1 = LLVMInt1TypeInContext(context),
        .i8 = LLVMInt8TypeInContext(context),
        .i16 = LLVMInt16TypeInContext(context),
        .i32 = LLVMInt32TypeInContext(context),
        .i64 = LLVMInt64TypeInContext(context),
        .f16 = LLVMHalfTypeInContext(context),
        .bf16 = LLVMBFloatTypeInContext(context),
        .f32 = LLVMFloatTypeInContext(context),
        .f64 = LLVMDoubleTypeInContext(context),
        .pointer = LLVMPointerTypeInContext(context, 0),
    };
    LLVMContextSetDiagnosticHandler(context, on_diagnostic, &job->llvm);
    LLVMContextSetDiscardValueNames(context, true);
    llvm_defer(&job->llvm, dispose_session, &job->llvm);
    job->body(&job->llvm, job->data);
}

static void *run_job(void *data) {
    struct job *job = data;
    current_job = job;
    job->status = protect(start_session, job);
    if (job->status != KILN_OK)
        job->message = heap_string(error_message());
    arena_release(&job->arena);
    return NULL;
}

kiln_status llvm_run(void (*body)(struct llvm *llvm, void *data), void *data) {
    struct job job = {.body = body, .data = data};
    pthread_t thread;
    forks_hold();
    kiln_status status = thread_start(&thread, run_job, &job);
    if (status == KILN_OK)
        pthread_join(thread, NULL);
    arena_release(&job.arena); /* which a fatal error left behind */
    forks_allow();
    if (status != KILN_OK || job.status == KILN_OK)
        return status;
    if (!job.message)
        return error_no_memory();
    error_set(job.status, "%s", job.message);
    heap_free(job.message);
    return job.status;
}

void llvm_check(struct llvm *llvm, LLVMErrorRef error, const char *doing) {
    if (error) {
        char *message = LLVMGetErrorMessage(error);
        error_set(KILN_ERROR_INTERNAL, "LLVM failed while %s: %s", doing, message);
        LLVMDisposeErrorMessage(message);
        fail_with(KILN_ERROR_INTERNAL);
    }
    check_diagnostics(llvm);
}

void llvm_set_machine(struct llvm *llvm, const char *triple, const char *processor,
                      const char *features, LLVMCodeGenOptLevel level) {
    LLVMTargetRef target;
    char *message;
    if (LLVMGetTargetFromTriple(triple, &target, &message))
        fail_with_message(llvm, "finding the target", message);
    llvm->machine = LLVMCreateTargetMachine(target, triple, processor, features, level,
                                            LLVMRelocPIC, LLVMCodeModelDefault);
    llvm_defer(llvm, dispose_machine, llvm->machine);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(llvm->machine);
    LLVMSetModuleDataLayout(llvm->module, layout);
    LLVMDisposeTargetData(layout);
    LLVMSetTarget(llvm->module, triple);
}

void llvm_verify(struct llvm *llvm) {
    char *message;
    if (LLVMVerifyModule(llvm->module, LLVMReturnStatusAction, &message))
        fail_with_message(llvm, "checking the generated code", message);
    LLVMDisposeMessage(message);
}

void llvm_check_length(const char *kernel, int64_t count) {
    if (count > MAX_INSTRUCTIONS)
        fail(KILN_ERROR_LIMIT,
             "%s is past the limit on a kernel's unrolled code (%d instructions); smaller blocks, "
             "more warps or less unrolling give fewer",
             kernel, MAX_INSTRUCTIONS);
}

/* Stops once past the limit. Neither a kernel nor libdevice has recursion. */
static void add_length(LLVMValueRef function, int64_t *count) {
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
         block = LLVMGetNextBasicBlock(block)) {
        for (LLVMValueRef each = LLVMGetFirstInstruction(block);
             each && ++*count <= MAX_INSTRUCTIONS; each = LLVMGetNextInstruction(each)) {
            if (LLVMIsACallInst(each) && LLVMIsAFunction(LLVMGetCalledValue(each)))
                add_length(LLVMGetCalledValue(each), count);
        }
    }
}

void llvm_check_module_length(struct llvm *llvm, const char *kernel) {
    int64_t count = 0;
    for (LLVMValueRef function = LLVMGetFirstFunction(llvm->module); function;
         function = LLVMGetNextFunction(function))
        if (LLVMGetLinkage(function) == LLVMExternalLinkage)
            add_length(function, &count);
    llvm_check_length(kernel, count);
}

void llvm_run_passes(struct llvm *llvm, const char *passes) {
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error = LLVMRunPasses(llvm->module, passes, llvm->machine, options);
    LLVMDisposePassBuilderOptions(options);
    llvm_check(llvm, error, "optimising");
}

static void append_checked(struct text *out, const char *bytes, size_t size) {
    text_append(out, bytes, size);
    if (out->failed)
        fail_with(error_no_memory());
}

void llvm_emit(struct llvm *llvm, LLVMCodeGenFileType type, struct text *out) {
    char *message;
    LLVMMemoryBufferRef buffer;
    if (LLVMTargetMachineEmitToMemoryBuffer(llvm->machine, llvm->module, type, &message, &buffer))
        fail_with_message(llvm, "generating code", message);
    llvm_defer(llvm, dispose_buffer, buffer);
    check_diagnostics(llvm);
    append_checked(out, LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer));
}

void llvm_print(struct llvm *llvm, struct text *out) {
    char *printed = LLVMPrintModuleToString(llvm->module);
    llvm_defer(llvm, llvm_dispose_message, printed);
    append_checked(out, printed, strlen(printed));
}

void llvm_link_library(struct llvm *llvm, const void *bitcode, size_t size) {
    LLVMMemoryBufferRef buffer = LLVMCreateMemoryBufferWithMemoryRange(bitcode, size, "", false);
    LLVMModuleRef library;
    if (LLVMGetBitcodeModuleInContext2(llvm->context, buffer, &library)) {
        /* Only a module that was read takes the buffer. */
        LLVMDisposeMemoryBuffer(buffer);
        fail(KILN_ERROR_COMPILE, "the math library is not valid bitcode: %s",
             llvm->diagnostic ? llvm->diagnostic : "no reason given");
    }
    LLVMSetTarget(library, LLVMGetTarget(llvm->module));
    LLVMSetDataLayout(library, LLVMGetDataLayoutStr(llvm->module));
    /* The linker reads a function of this linkage only when something refers to it. */
    for (LLVMValueRef f = LLVMGetFirstFunction(library); f; f = LLVMGetNextFunction(f))
        if (!LLVMIsDeclaration(f) && LLVMGetLinkage(f) == LLVMExternalLinkage)
            LLVMSetLinkage(f, LLVMLinkOnceODRLinkage);
    bool failed = LLVMLinkModules2(llvm->module, library);
    check_diagnostics(llvm);
    INVARIANT(!failed);
}

/* Whatever goes wrong inside LLVM comes back as a status, and the next session works. */
#include "codegen/cpu/cpu.h"
#include "codegen/llvm/build.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

static void begin_function(struct llvm *llvm, const char *triple, const char *processor) {
    llvm_set_machine(llvm, triple, processor, "", LLVMCodeGenLevelDefault);
    LLVMValueRef function =
        LLVMAddFunction(llvm->module, "answer", LLVMFunctionType(llvm->i32, NULL, 0, false));
    LLVMPositionBuilderAtEnd(llvm->builder,
                             LLVMAppendBasicBlockInContext(llvm->context, function, ""));
}

static void begin_ptx(struct llvm *llvm) {
    begin_function(llvm, "nvptx64-nvidia-cuda", "sm_75");
}

static void emit_ptx(struct llvm *llvm, LLVMValueRef result) {
    LLVMBuildRet(llvm->builder, result);
    struct text ptx = {.arena = llvm->arena};
    llvm_emit(llvm, LLVMAssemblyFile, &ptx);
    INVARIANT(strstr(ptx.bytes, "answer"));
}

static void be_sound(struct llvm *llvm, void *data) {
    (void)data;
    begin_ptx(llvm);
    emit_ptx(llvm, llvm_i32(llvm, 42));
}

static void use_bad_constraint(struct llvm *llvm, void *data) {
    (void)data;
    begin_ptx(llvm);
    LLVMTypeRef type = LLVMFunctionType(llvm->i32, NULL, 0, false);
    LLVMValueRef assembly =
        LLVMGetInlineAsm(type, "mov.b32 $0, 1;", 14, "=z", 2, true, false, 0, false);
    emit_ptx(llvm, BUILD(llvm, Call2, type, assembly, NULL, 0));
}

static void use_newer_instruction(struct llvm *llvm, void *data) {
    (void)data;
    begin_ptx(llvm);
    LLVMValueRef all_lanes = llvm_i32(llvm, -1);
    emit_ptx(llvm, llvm_intrinsic(llvm, "llvm.nvvm.redux.sync.add", VALUES(all_lanes, all_lanes)));
}

static void name_no_pass(struct llvm *llvm, void *data) {
    (void)data;
    llvm_run_passes(llvm, "polish");
}

static void link_noise(struct llvm *llvm, void *data) {
    (void)data;
    llvm_link_library(llvm, "not bitcode.", 12);
}

static void expect_failure(kiln_status status, const char *words) {
    assert_int_not_equal(status, KILN_OK);
    if (!strstr(error_message(), words))
        fail_msg("\"%s\" lacks \"%s\"", error_message(), words);
    assert_int_equal(llvm_run(be_sound, NULL), KILN_OK);
}

static void a_diagnostic_is_an_error(void **state) {
    (void)state;
    expect_failure(llvm_run(use_bad_constraint, NULL), "constraint");
    expect_failure(llvm_run(name_no_pass, NULL), "polish");
    expect_failure(llvm_run(link_noise, NULL), "not valid bitcode");
}

/* In a child, since the LLVM objects that such a session abandons are a leak by design. */
static void a_fatal_error_ends_only_the_session(void **state) {
    (void)state;
    pid_t child = fork();
    if (child == 0) {
        bool reported = llvm_run(use_newer_instruction, NULL) == KILN_ERROR_INTERNAL &&
                        strstr(error_message(), "Cannot select");
        _exit(reported && llvm_run(be_sound, NULL) == KILN_OK ? 42 : 1);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), 42);
}

static void call_the_host(struct llvm *llvm, void *object) {
    char *triple = LLVMGetDefaultTargetTriple();
    llvm_defer(llvm, llvm_dispose_message, triple);
    begin_function(llvm, triple, "");
    LLVMBuildRet(llvm->builder, llvm_call(llvm, "getpid", llvm->i32, NULL, 0));
    llvm_emit(llvm, LLVMObjectFile, object);
}

static void loading_refuses_noise_and_unlisted_symbols(void **state) {
    (void)state;
    struct cpu_code *code;
    cpu_entry *entry;
    expect_failure(cpu_load("not an object", 13, "answer", &code, &entry), "linking");
    struct text object = {0};
    assert_int_equal(llvm_run(call_the_host, &object), KILN_OK);
    expect_failure(cpu_load(object.bytes, object.length, "answer", &code, &entry), "getpid");
    assert_null(code);
    text_free(&object);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_diagnostic_is_an_error),
        cmocka_unit_test(a_fatal_error_ends_only_the_session),
        cmocka_unit_test(loading_refuses_noise_and_unlisted_symbols),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

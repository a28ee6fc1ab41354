/* The LLVM library's table. Each entry hands its message back, since libkiln cannot see this
 * library's thread-local one. */
#include "codegen/backend.h"

#include "base/build_id.h"
#include "codegen/cpu/cpu.h"
#include "codegen/nvptx/nvptx.h"

#include <llvm/Config/llvm-config.h>
#include <stdio.h>

static kiln_status with_message(kiln_status status, char message[ERROR_MESSAGE_SIZE]) {
    if (status != KILN_OK)
        snprintf(message, ERROR_MESSAGE_SIZE, "%s", error_message());
    return status;
}

static void compile_in_session(struct llvm *llvm, void *data) {
    struct backend_job *job = data;
    if (job->options.arch)
        nvptx_compile(llvm, job);
    else
        cpu_compile(llvm, job);
}

static kiln_status compile(struct backend_job *job) {
    return with_message(llvm_run(compile_in_session, job), job->message);
}

static kiln_status load(const void *object, size_t size, const char *symbol, struct cpu_code **code,
                        cpu_entry **entry, char message[ERROR_MESSAGE_SIZE]) {
    return with_message(cpu_load(object, size, symbol, code, entry), message);
}

const struct backend kiln_backend = {
    .build_id = build_id,
    .llvm_version = LLVM_VERSION_STRING,
    .compile = compile,
    .cpu_load = load,
    .cpu_unload = cpu_unload,
};

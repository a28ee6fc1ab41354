#include "test/fuzz/support/fuzz.h"

#include "base/thread.h"
#include "codegen/ir/passes.h"
#include "lib/device/compiler.h"
#include "lib/kernel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void require(bool condition, const char *what) {
    if (condition)
        return;
    fprintf(stderr, "%s\n", what);
    abort();
}

struct attempt {
    char *input;
    size_t size;
};

static void run_attempt(void *data) {
    struct attempt *attempt = data;
    if (!fuzz_one(attempt->input, attempt->size))
        fail_with(KILN_ERROR_ARGUMENT); /* which carries the thread's message back */
}

/* On a large stack, so that the library need not start a thread for each of its steps. */
bool fuzz_run(const void *input, size_t size) {
    char *copy = calloc(size + 1, 1);
    require(copy, "no memory for the input");
    if (size)
        memcpy(copy, input, size);
    kiln_status status = protect_on_large_stack(run_attempt, &(struct attempt){copy, size});
    free(copy);
    return status == KILN_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    fuzz_run(input, size);
    return 0;
}

bool fuzz_ok(kiln_status status) {
    require(status != KILN_ERROR_INTERNAL, kiln_last_error());
    require(status == KILN_OK || kiln_last_error()[0], "a failure has no message");
    return status == KILN_OK;
}

void fuzz_must(kiln_status status) {
    require(status == KILN_OK, kiln_last_error());
}

kiln_runtime *fuzz_runtime(kiln_device_kind device) {
    static kiln_runtime *runtimes[KILN_DEVICE_NONE + 1];
    if (!runtimes[device]) {
        kiln_runtime_options options = {
            .size = sizeof options,
            .flags = KILN_NO_DISK_CACHE,
            .device = device,
            .target = device == KILN_DEVICE_NONE ? "sm_90" : NULL,
        };
        setenv("KILN_NVJITLINK", "none", 1);
        fuzz_must(kiln_runtime_create(&options, &runtimes[device]));
    }
    return runtimes[device];
}

kiln_module *fuzz_samples(kiln_runtime *runtime) {
    static kiln_module *module;
    if (!module)
        fuzz_must(kiln_module_load(runtime, "test/formats/kernels.py", &module));
    return module;
}

const char *fuzz_file(const void *bytes, size_t size) {
    static int file = -1;
    static char path[32];
    if (file < 0)
        file = memfd_create("input", 0);
    require(ftruncate(file, 0) == 0 && pwrite(file, bytes, size, 0) == (ssize_t)size,
            "cannot write the input");
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    return path;
}

static kiln_arg argument_for(const kiln_parameter *parameter) {
    if (parameter->flags & KILN_HAS_DEFAULT)
        return kiln_default();
    bool is_number = parameter->type ? parameter->type[0] != '*' : parameter->name[0] == 'n';
    if (is_number || parameter->flags & KILN_EXTRA)
        return kiln_int(16);
    kiln_dtype dtype = KILN_F32;
    for (kiln_dtype each = KILN_BOOL; parameter->type && kiln_dtype_name(each); each++)
        if (strcmp(kiln_dtype_name(each), parameter->type + 1) == 0)
            dtype = each;
    return kiln_buffer((void *)4096, dtype, 4096);
}

const kiln_arg *fuzz_arguments(const kiln_kernel *kernel, uint32_t *count) {
    static kiln_arg args[KERNEL_MAX_PARAMETERS];
    const kiln_parameter *parameter;
    for (uint32_t i = 0; (parameter = kiln_kernel_parameter(kernel, i)); i++)
        if (parameter->slot >= 0)
            args[parameter->slot] = argument_for(parameter);
    *count = kiln_kernel_describe(kernel)->slot_count;
    return args;
}

void fuzz_collect(void *text, const void *bytes, uint64_t size) {
    text_append(text, bytes, size);
}

/* ---- The stand-in for the LLVM library ---- */

static void run_passes(void *data) {
    struct backend_job *job = data;
    struct text listing = {.arena = job->function->arena};
    const uint32_t device_limit[3] = {CPU_GRID_LIMIT_X, CPU_GRID_LIMIT_YZ, CPU_GRID_LIMIT_YZ};
    ir_natural_grid_limit(job->function, device_limit, job->record.grid_limit);
    ir_optimise(job->function, job->record.grid_limit);
    ir_verify(job->function);
    ir_print(&listing, job->function);
    job->ir_listing = text_string(&listing);
    job->code = job->symbol = "";
    job->record.threads = 1;
}

static kiln_status compile(struct backend_job *job) {
    kiln_status status = protect(run_passes, job);
    if (status != KILN_OK)
        snprintf(job->message, sizeof job->message, "%s", error_message());
    return status;
}

static void do_nothing(void *const *params, const uint32_t program[3], const uint32_t grid[3],
                       void *workspace) {
    (void)params, (void)program, (void)grid, (void)workspace;
}

static kiln_status cpu_load(const void *object, size_t size, const char *symbol,
                            struct cpu_code **code, cpu_entry **entry,
                            char message[ERROR_MESSAGE_SIZE]) {
    (void)object, (void)size, (void)symbol;
    *code = NULL;
    *entry = do_nothing;
    message[0] = '\0';
    return KILN_OK;
}

static void cpu_unload(struct cpu_code *code) {
    (void)code;
}

kiln_status compiler_open(const struct backend **backend) {
    static const struct backend stand_in = {"", "none", compile, cpu_load, cpu_unload};
    *backend = &stand_in;
    return KILN_OK;
}

bool compiler_is_installed(void) {
    return true;
}

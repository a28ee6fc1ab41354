/* What the simulator's tests share: a context, and a kernel around a few lines of PTX.
 *
 * The lines see the thread in %t, the block in %b, a zeroed global buffer at %data, 16 KiB of
 * shared memory at %s and a tensor map at %map. Each thread's result is what they leave in %r0, or
 * in %d0 if they name it. */
#ifndef TEST_UNIT_SIM_H
#define TEST_UNIT_SIM_H

#include "test/sim/api.h"
#include "test/sim/control.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define OK(call) assert_int_equal(call, CUDA_SUCCESS)

enum {
    DATA_BYTES = 65536,
    MAX_RESULTS = 4096,
};

static const struct sim_control *sim; /* NULL on a real driver */
static CUcontext context;
static CUdeviceptr data, result_buffer;
static uint64_t results[MAX_RESULTS];
static _Alignas(64) uint8_t tensor_map[128];

struct kernel {
    const char *body;
    unsigned threads, blocks; /* 32 and 1 if zero */
    const char *globals;      /* declarations that come before the kernel */
    const char *target;       /* sm_90a if NULL */
};

static inline int open_context(void **state) {
    (void)state;
    setenv("KILN_SIM_QUIET", "1", 1);
    sim = dlsym(RTLD_DEFAULT, "sim_control");
    OK(cuInit(0));
    OK(cuCtxCreate_v2(&context, 0, 0));
    OK(cuMemAlloc_v2(&result_buffer, sizeof results));
    OK(cuMemAlloc_v2(&data, DATA_BYTES));
    OK(cuMemsetD8_v2(data, 0, DATA_BYTES));
    return 0;
}

static inline int close_context(void **state) {
    (void)state;
    if (sim)
        sim->recover();
    return cuCtxDestroy_v2(context);
}

#define SIM_TEST(function) cmocka_unit_test_setup_teardown(function, open_context, close_context)

static inline void require_simulator(void) {
    if (!sim) {
        print_message("only the simulator makes this check\n");
        skip();
    }
}

static inline const char *last_message(void) {
    return sim ? sim->last_message() : "";
}

static inline const char *kernel_source(struct kernel kernel) {
    static char source[65536];
    int length = snprintf(
        source, sizeof source,
        ".version 8.7\n.target %s\n.address_size 64\n%s\n"
        ".entry probe(.param .u64 results, .param .u64 buffer, .param .align 64 .b8 map[128]) {\n"
        ".shared .align 1024 .b8 pool[16384];\n"
        ".reg .pred %%p<8>; .reg .b16 %%h<8>; .reg .b32 %%r<32>, %%t, %%b, %%s;\n"
        ".reg .b64 %%d<16>, %%data, %%map;\n"
        "mov.u32 %%t, %%tid.x; mov.u32 %%b, %%ctaid.x; mov.u32 %%s, pool;\n"
        "ld.param.u64 %%data, [buffer]; mov.u64 %%map, map; cvta.param.u64 %%map, %%map;\n"
        "%s\n%s\n"
        "mov.u32 %%r1, %%ntid.x; mad.lo.u32 %%r1, %%b, %%r1, %%t; ld.param.u64 %%d1, [results];\n"
        "mad.wide.u32 %%d1, %%r1, 8, %%d1; st.global.u64 [%%d1], %%d0;\n}\n",
        kernel.target ? kernel.target : "sm_90a", kernel.globals ? kernel.globals : "", kernel.body,
        strstr(kernel.body, "%d0") ? "" : "cvt.u64.u32 %d0, %r0;");
    assert_in_range(length, 1, sizeof source - 1);
    return source;
}

static inline CUfunction load_kernel(struct kernel kernel) {
    CUmodule module;
    CUfunction function;
    if (cuModuleLoadData(&module, kernel_source(kernel)))
        fail_msg("cannot load %s\n%s", kernel.body, last_message());
    OK(cuModuleGetFunction(&function, module, "probe"));
    return function;
}

static inline CUresult launch(CUfunction function, unsigned blocks, unsigned threads,
                              CUstream stream) {
    void *parameters[] = {&result_buffer, &data, tensor_map};
    return cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, parameters, NULL);
}

static inline CUresult try_kernel(struct kernel kernel) {
    unsigned blocks = kernel.blocks ? kernel.blocks : 1;
    OK(launch(load_kernel(kernel), blocks, kernel.threads ? kernel.threads : 32, NULL));
    return cuMemcpyDtoH_v2(results, result_buffer, sizeof results);
}

static inline void run(struct kernel kernel) {
    CUresult status = try_kernel(kernel);
    if (status)
        fail_msg("error %d in %s\n%s", status, kernel.body, last_message());
}

static inline void expect_message(const char *words) {
    if (!strstr(last_message(), words))
        fail_msg("expected \"%s\" in: %s", words, last_message());
}

static inline void expect_fault(struct kernel kernel, CUresult expected, const char *words) {
    require_simulator();
    CUresult status = try_kernel(kernel);
    if (status != expected)
        fail_msg("status %d, not %d, from %s\n%s", status, expected, kernel.body, last_message());
    expect_message(words);
    sim->recover();
}

static inline uint32_t data_word(unsigned index) {
    uint32_t word;
    OK(cuMemcpyDtoH_v2(&word, data + 4 * index, sizeof word));
    return word;
}

#endif

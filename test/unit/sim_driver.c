/* The simulator's driver: contexts, memory, launches, time, graphs and the controls for tests. */
#include "test/unit/sim.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#define REFUSED(call, status) assert_int_equal(call, CUDA_ERROR_##status)

static const struct kernel counting = {.body = "red.global.add.u32 [%data], 1; mov.u32 %r0, 0;"};

static void symbols_follow_versions(void **state) {
    (void)state;
    void *address;
    OK(cuGetProcAddress_v2("cuCtxGetDevice", &address, 12000, 0, NULL));
    assert_non_null(address);
    void *newer;
    OK(cuGetProcAddress_v2("cuCtxGetDevice", &newer, 13000, 0, NULL));
    assert_ptr_not_equal(newer, address);
    OK(cuGetProcAddress_v2("cuNothing", &address, 12000, 0, NULL));
    assert_null(address);
    REFUSED(cuGetProcAddress_v2("cuInit", &address, 99000, 0, NULL), INVALID_VALUE);
}

static void contexts_are_strict(void **state) {
    (void)state;
    require_simulator();
    CUfunction function = load_kernel(counting);
    CUcontext other;
    CUdeviceptr address;
    OK(cuCtxPopCurrent_v2(NULL));
    REFUSED(cuMemAlloc_v2(&address, 16), INVALID_CONTEXT);
    REFUSED(launch(function, 1, 32, NULL), INVALID_CONTEXT);

    unsigned long long first_id, second_id;
    OK(cuDevicePrimaryCtxRetain(&other, 1));
    OK(cuCtxPushCurrent_v2(other));
    OK(cuCtxGetId(NULL, &first_id));
    REFUSED(launch(function, 1, 32, NULL), INVALID_HANDLE);
    expect_fault(counting, CUDA_ERROR_ILLEGAL_ADDRESS, "the memory of another device");
    OK(cuDevicePrimaryCtxRelease_v2(1));
    REFUSED(cuMemAlloc_v2(&address, 16), CONTEXT_IS_DESTROYED);
    OK(cuDevicePrimaryCtxRetain(&other, 1));
    OK(cuCtxGetId(NULL, &second_id));
    assert_int_not_equal(first_id, second_id);
    OK(cuDevicePrimaryCtxRelease_v2(1));
    OK(cuCtxSetCurrent(context));
}

static void memory_is_bounded(void **state) {
    (void)state;
    require_simulator();
    CUdeviceptr address;
    char bytes[8];
    size_t available, total;
    REFUSED(cuMemcpyDtoH_v2(bytes, data + DATA_BYTES - 4, 8), INVALID_VALUE);
    REFUSED(cuMemsetD32_v2(data + 2, 0, 1), INVALID_VALUE);
    REFUSED(cuMemFree_v2(data + 256), INVALID_VALUE);
    OK(cuMemGetInfo_v2(&available, &total));
    sim->set_memory(total - available + 100);
    REFUSED(cuMemAlloc_v2(&address, 101), OUT_OF_MEMORY);
    OK(cuMemAlloc_v2(&address, 100));
    sim->set_memory(total);

    OK(cuMemFree_v2(data));
    REFUSED(cuMemFree_v2(data), INVALID_VALUE);
    expect_fault(counting, CUDA_ERROR_ILLEGAL_ADDRESS, "memory that was freed");
}

static void kernels_reach_pinned_memory(void **state) {
    (void)state;
    uint32_t *counter;
    OK(cuMemHostAlloc((void **)&counter, sizeof *counter, 2));
    OK(cuMemHostGetDevicePointer_v2(&data, counter, 0));
    *counter = 1;
    run(counting);
    assert_int_equal(*counter, 33);
}

static void launches_have_limits(void **state) {
    (void)state;
    CUfunction f = load_kernel((struct kernel){.body = "ld.volatile.shared.u32 %r0, [%s];"});
    void *parameters[] = {&result_buffer, &data, tensor_map};
    REFUSED(launch(f, 0, 32, NULL), INVALID_VALUE);
    REFUSED(launch(f, 1, 1025, NULL), INVALID_VALUE);
    REFUSED(cuLaunchKernel(f, 1, 65536, 1, 32, 1, 1, 0, NULL, parameters, NULL), INVALID_VALUE);
    REFUSED(cuLaunchKernel(f, 1, 1, 1, 32, 1, 1, 40000, NULL, parameters, NULL), INVALID_VALUE);
    REFUSED(cuFuncSetAttribute(f, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 227 * 1024),
            INVALID_VALUE);
    OK(cuFuncSetAttribute(f, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 100000));
    OK(cuLaunchKernel(f, 1, 1, 1, 32, 1, 1, 100000, NULL, parameters, NULL));
    REFUSED(cuLaunchCooperativeKernel(f, 1000, 1, 1, 32, 1, 1, 100000, NULL, parameters),
            COOPERATIVE_LAUNCH_TOO_LARGE);

    size_t offset, size;
    OK(cuFuncGetParamInfo(f, 1, &offset, &size));
    assert_true(offset == 8 && size == 8);
    REFUSED(cuFuncGetParamInfo(f, 3, &offset, &size), INVALID_VALUE);
}

/* Cooperative groups keep their grid barrier where these two registers point. */
static void cooperative_grids_have_a_workspace(void **state) {
    (void)state;
    require_simulator();
    CUfunction f = load_kernel((struct kernel){
        .body = "mov.u32 %r1, %envreg2; mov.u32 %r2, %envreg1; mov.b64 %d1, {%r1, %r2};"
                "red.add.u32 [%d1+4], 1;"
                "spin: ld.acquire.gpu.u32 %r0, [%d1+4]; setp.lt.u32 %p0, %r0, 320; @%p0 bra spin;"
                "st.global.u32 [%data], %r0;"});
    void *parameters[] = {&result_buffer, &data, tensor_map};
    OK(cuLaunchCooperativeKernel(f, 10, 1, 1, 32, 1, 1, 0, NULL, parameters));
    assert_int_equal(data_word(0), 320);
    assert_true(sim->last_launch().cooperative);
}

static void faults_are_sticky(void **state) {
    (void)state;
    require_simulator();
    CUdeviceptr address;
    OK(launch(load_kernel((struct kernel){.body = "trap;"}), 1, 32, NULL));
    REFUSED(cuCtxSynchronize(), LAUNCH_FAILED);
    REFUSED(cuMemAlloc_v2(&address, 16), LAUNCH_FAILED);
    sim->recover();
    OK(cuCtxSynchronize());
}

static float time_of(CUfunction function, unsigned blocks) {
    CUevent start, end;
    float milliseconds;
    OK(cuEventCreate(&start, 0));
    OK(cuEventCreate(&end, 0));
    OK(cuEventRecord(start, NULL));
    REFUSED(cuEventElapsedTime(&milliseconds, start, end), INVALID_HANDLE);
    OK(launch(function, blocks, 8, NULL));
    OK(cuEventRecord(end, NULL));
    OK(cuEventElapsedTime(&milliseconds, start, end));
    return milliseconds;
}

static void time_follows_work(void **state) {
    (void)state;
    require_simulator();
    CUfunction function = load_kernel(counting);
    float brief = time_of(function, 1);
    assert_true(brief > 0 && brief == time_of(function, 1) && brief < time_of(function, 500));
}

static void links_and_libraries(void **state) {
    (void)state;
    char log[256] = "";
    CUlinkState link;
    OK(cuLinkCreate_v2(2, (int[]){5, 6}, (void *[]){log, (void *)sizeof log}, &link));
    char *source = (char *)kernel_source((struct kernel){.body = "frob;"});
    REFUSED(cuLinkAddData_v2(link, CU_JIT_INPUT_PTX, source, strlen(source) + 1, "", 0, NULL, NULL),
            INVALID_PTX);
    assert_non_null(strstr(log, "frob"));
    OK(cuLinkDestroy(link));

    void *cubin;
    size_t size;
    CUlibrary library;
    CUkernel kernel;
    source = (char *)kernel_source(counting);
    OK(cuLinkCreate_v2(0, NULL, NULL, &link));
    OK(cuLinkAddData_v2(link, CU_JIT_INPUT_PTX, source, strlen(source) + 1, "", 0, NULL, NULL));
    OK(cuLinkComplete(link, &cubin, &size));
    OK(cuLibraryLoadData(&library, cubin, NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLinkDestroy(link));
    REFUSED(cuLibraryGetKernel(&kernel, library, "absent"), NOT_FOUND);
    OK(cuLibraryGetKernel(&kernel, library, "probe"));
    OK(launch((CUfunction)kernel, 2, 32, NULL));
    assert_int_equal(data_word(0), 64);
    OK(cuLibraryUnload(library));
}

static CUstream begin_capture(unsigned flags) {
    CUstream stream;
    OK(cuStreamCreate(&stream, flags));
    OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    return stream;
}

static void graphs_replay_and_update(void **state) {
    (void)state;
    CUfunction function = load_kernel(counting);
    CUstream stream = begin_capture(0);
    CUgraph graph;
    CUgraphExec executable;
    OK(launch(function, 1, 32, stream));
    OK(cuStreamEndCapture(stream, &graph));
    assert_int_equal(data_word(0), 0);
    OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    OK(cuGraphLaunch(executable, stream));
    OK(cuGraphLaunch(executable, stream));
    assert_int_equal(data_word(0), 64);

    CUgraphNode node;
    CUDA_KERNEL_NODE_PARAMS parameters;
    CUdeviceptr next_word = data + 4;
    OK(cuGraphGetNodes(graph, &node, &(size_t){1}));
    OK(cuGraphKernelNodeGetParams_v2(node, &parameters));
    parameters.parameters = (void *[]){&result_buffer, &next_word, tensor_map};
    parameters.grid[0] = 3;
    OK(cuGraphExecKernelNodeSetParams_v2(executable, node, &parameters));
    OK(cuGraphLaunch(executable, stream));
    assert_int_equal(data_word(1), 96);

    CUgraphExecUpdateResultInfo outcome;
    OK(cuGraphExecUpdate_v2(executable, graph, &outcome));
    OK(cuGraphDestroy(graph));
    OK(cuGraphLaunch(executable, stream));
    assert_int_equal(data_word(0), 96);
    OK(cuGraphCreate(&graph, 0));
    REFUSED(cuGraphExecUpdate_v2(executable, graph, &outcome), GRAPH_EXEC_UPDATE_FAILURE);
    OK(cuGraphDestroy(graph));
    OK(cuGraphExecDestroy(executable));
}

static void capture_forbids_calls(void **state) {
    (void)state;
    CUdeviceptr address;
    CUgraph graph;
    int status, mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    CUstream stream = begin_capture(0);
    REFUSED(cuStreamIsCapturing(NULL, &status), STREAM_CAPTURE_IMPLICIT);
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    OK(cuMemAlloc_v2(&address, 16));
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    OK(cuStreamIsCapturing(stream, &status));
    assert_int_equal(status, CU_STREAM_CAPTURE_STATUS_ACTIVE);
    REFUSED(cuMemAlloc_v2(&address, 16), STREAM_CAPTURE_UNSUPPORTED);
    REFUSED(cuStreamEndCapture(stream, &graph), STREAM_CAPTURE_INVALIDATED);

    stream = begin_capture(CU_STREAM_NON_BLOCKING);
    REFUSED(cuStreamSynchronize(stream), STREAM_CAPTURE_UNSUPPORTED);
    REFUSED(cuMemsetD8Async(data, 0, 1, stream), STREAM_CAPTURE_INVALIDATED);
    REFUSED(cuStreamEndCapture(stream, &graph), STREAM_CAPTURE_INVALIDATED);
}

static void forks_must_join(void **state) {
    (void)state;
    CUstream branch;
    CUevent event;
    CUgraph graph;
    OK(cuStreamCreate(&branch, CU_STREAM_NON_BLOCKING));
    OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    for (int joins = 0; joins < 2; joins++) {
        CUstream origin = begin_capture(CU_STREAM_NON_BLOCKING);
        OK(cuEventRecord(event, origin));
        OK(cuStreamWaitEvent(branch, event, 0));
        OK(cuMemsetD8Async(data, 1, 4, branch));
        OK(cuEventRecord(event, branch));
        if (joins)
            OK(cuStreamWaitEvent(origin, event, 0));
        assert_int_equal(cuStreamEndCapture(origin, &graph),
                         joins ? 0 : CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
    }
    OK(cuGraphDestroy(graph));
}

static void synchronize_from_host_function(void *status) {
    *(CUresult *)status = cuCtxSynchronize();
}

static void host_functions_may_not_call(void **state) {
    (void)state;
    require_simulator();
    CUresult status = CUDA_SUCCESS;
    OK(cuLaunchHostFunc(NULL, synchronize_from_host_function, &status));
    REFUSED(status, NOT_PERMITTED);
}

static void controls_count_and_fail(void **state) {
    (void)state;
    require_simulator();
    CUdeviceptr address;
    struct sim_counters before = sim->counters();
    CUfunction function = load_kernel(counting);
    sim->fail_call("cuMemAlloc", 2, CUDA_ERROR_UNKNOWN);
    OK(cuMemAlloc_v2(&address, 16));
    OK(launch(function, 3, 32, NULL));
    REFUSED(cuMemAlloc_v2(&address, 16), UNKNOWN);
    assert_false(sim->fail_call(NULL, 0, 0));
    sim->set_execution(false);
    OK(launch(function, 5, 32, NULL));
    sim->set_execution(true);

    struct sim_counters after = sim->counters();
    assert_int_equal(after.launches - before.launches, 1);
    assert_int_equal(after.module_loads - before.module_loads, 1);
    assert_int_equal(after.live_bytes - before.live_bytes, 16);
    assert_int_equal(sim->last_launch().grid[0], 3);
    assert_int_equal(data_word(0), 96);
}

static void *launch_many(void *function) {
    cuCtxSetCurrent(context);
    for (int i = 0; i < 50; i++)
        launch(function, 1, 32, NULL);
    return NULL;
}

static void threads_share_a_context(void **state) {
    (void)state;
    CUfunction function = load_kernel(counting);
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, launch_many, function), 0);
    for (size_t i = 0; i < COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(data_word(0), 4 * 50 * 32);
}

static void children_have_no_driver(void **state) {
    (void)state;
    require_simulator();
    int status;
    pid_t child = fork();
    if (child == 0)
        _exit(cuCtxSynchronize());
    assert_int_equal(waitpid(child, &status, 0), child);
    REFUSED(WEXITSTATUS(status), NOT_INITIALIZED);
}

static void kernels_print(void **state) {
    (void)state;
    static const char format[] = "%d|%5.1f|%llx%%\n";
    OK(cuMemcpyHtoD_v2(data, format, sizeof format));
    FILE *capture = tmpfile();
    assert_non_null(capture);
    fflush(stdout);
    int saved = dup(STDOUT_FILENO);
    dup2(fileno(capture), STDOUT_FILENO);
    CUresult status = try_kernel((struct kernel){
        .globals = ".extern .func (.param .b32 r) vprintf(.param .b64 a, .param .b64 b);",
        .body = ".local .align 8 .b8 values[24]; st.local.u32 [values], -3;"
                "st.local.f64 [values+8], 2.5; st.local.u64 [values+16], 0xabcdef012;"
                "cvta.local.u64 %d1, values; { .param .b64 a; .param .b64 b; .param .b32 r;"
                "st.param.b64 [a], %data; st.param.b64 [b], %d1; call (r), vprintf, (a, b); }",
        .threads = 1,
    });
    cuCtxSynchronize();
    fflush(stdout);
    dup2(saved, STDOUT_FILENO);
    close(saved);

    char line[64];
    OK(status);
    rewind(capture);
    assert_non_null(fgets(line, sizeof line, capture));
    assert_string_equal(line, "-3|  2.5|abcdef012%\n");
    fclose(capture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SIM_TEST(symbols_follow_versions),
        SIM_TEST(contexts_are_strict),
        SIM_TEST(memory_is_bounded),
        SIM_TEST(kernels_reach_pinned_memory),
        SIM_TEST(launches_have_limits),
        SIM_TEST(cooperative_grids_have_a_workspace),
        SIM_TEST(faults_are_sticky),
        SIM_TEST(time_follows_work),
        SIM_TEST(links_and_libraries),
        SIM_TEST(graphs_replay_and_update),
        SIM_TEST(capture_forbids_calls),
        SIM_TEST(forks_must_join),
        SIM_TEST(host_functions_may_not_call),
        SIM_TEST(controls_count_and_fail),
        SIM_TEST(threads_share_a_context),
        SIM_TEST(children_have_no_driver),
        SIM_TEST(kernels_print),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

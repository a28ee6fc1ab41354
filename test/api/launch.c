/* Grids, contexts, asserts, threads and driver failures around a launch. */
#include "test/support/host.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

static kiln_status launch_grid(kiln_kernel *kernel, kiln_arg out, int64_t x, int64_t y, int64_t z) {
    kiln_launch_options options = {
        .size = sizeof options, .flags = KILN_EXPLICIT_GRID, .grid = {x, y, z}};
    return kiln_launch_with(kernel, NULL, &out, 1, &options);
}

static kiln_kernel *place_kernel(struct host *host) {
    return host_kernel(host_load(host, "arguments.py"), "place", NULL, "num_warps=1");
}

static void assert_grid_was(struct host *host, kiln_arg out, int64_t x, int64_t y, int64_t z) {
    int64_t got[3];
    host_read(host, out, got);
    assert_memory_equal(got, ((int64_t[]){x, y, z}), sizeof got);
}

static void illegal_grids_name_the_axis_and_limit(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *place = place_kernel(host);
    kiln_arg out = host_buffer(host, KILN_I64, 3, NULL);
    assert_refused(launch_grid(place, out, 1, -2, 1), KILN_ERROR_ARGUMENT,
                   "axis 1 of the grid is negative (-2)");
    assert_refused(launch_grid(place, out, (INT64_C(1) << 32) + 1, 1, 1), KILN_ERROR_RESOURCES,
                   "axis 0 of the grid is 4294967297, and the limit is 2147483647");
    if (host->options.device == KILN_DEVICE_CUDA)
        assert_refused(launch_grid(place, out, 1, 1, 65536), KILN_ERROR_RESOURCES,
                       "axis 2 of the grid is 65536, and the limit is 65535");
    kiln_launch_options one_axis = {.size = sizeof one_axis, .grid = {4}};
    assert_refused(kiln_launch_with(place, NULL, &out, 1, &one_axis), KILN_ERROR_ARGUMENT,
                   "give all three axes");
    assert_grid_was(host, out, 0, 0, 0);
    assert_ok(launch_grid(place, out, 2, 3, 4));
    assert_grid_was(host, out, 2, 3, 4);
    assert_ok(launch_grid(place, out, 1, 65535, 1));
    assert_grid_was(host, out, 1, 65535, 1);
}

static void note_grid(void *user, const kiln_event *event, uint64_t *slot) {
    (void)slot;
    memcpy(user, event->grid, sizeof event->grid);
}

/* The simulator takes the launch without running its 2^34 programs. */
static void a_grid_may_have_more_than_32_bits_of_programs(void **state) {
    struct host *host = host_of(state);
    const struct sim_control *sim = host_simulator();
    SKIP_UNLESS(sim, "it would keep a real GPU busy for seconds");
    kiln_kernel *place = place_kernel(host);
    kiln_arg out = host_buffer(host, KILN_I64, 3, NULL);
    int64_t grid[3] = {0};
    kiln_subscriber subscriber = {sizeof subscriber, KILN_EVENT_BIT(KILN_EVENT_EXIT), note_grid,
                                  grid};
    kiln_subscription *subscription;
    assert_ok(kiln_subscribe(&subscriber, &subscription));
    sim->set_execution(false);
    kiln_status status = launch_grid(place, out, INT32_MAX, 4, 2);
    sim->set_execution(true);
    kiln_unsubscribe(subscription);
    assert_ok(status);
    assert_memory_equal(grid, ((int64_t[]){INT32_MAX, 4, 2}), sizeof grid);
}

static const char wrap_source[] = "@triton.jit\n"
                                  "def wrap(out):\n"
                                  "    offset = tl.program_id(0) * 1073741824\n"
                                  "    tl.store(out + tl.program_id(0), offset // 1024)\n";

/* The first binary may assume that offsets do not wrap, and so serves only small grids. */
static void offsets_wrap_on_a_grid_that_is_large_for_them(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *wrap = host_kernel(host_module(host, wrap_source), "wrap", NULL, NULL);
    kiln_arg out = host_buffer(host, KILN_I64, 4, NULL);
    assert_ok(launch_grid(wrap, out, 1, 1, 1));
    assert_ok(launch_grid(wrap, out, 4, 1, 1));
    int64_t got[4];
    host_read(host, out, got);
    assert_memory_equal(got, ((int64_t[]){0, 1 << 20, -(1 << 21), -(1 << 20)}), sizeof got);
}

static const char tiles_source[] =
    "@triton.jit\n"
    "def tiles(a, out, rows):\n"
    "    source = tl.make_tensor_descriptor(a, [rows, 128], [128, 1], [64, 64])\n"
    "    total = tl.zeros([64, 64], tl.float32)\n"
    "    for k in range(2):\n"
    "        tile = source.load([0, 64 * k])\n"
    "        total = tl.dot(tile, tile.T, total)\n"
    "    tl.store(out, tl.sum(total) + 1)\n";

static void a_tensor_that_no_map_describes_takes_another_binary(void **state) {
    struct host *host = host_of(state);
    SKIP_UNLESS(strcmp(kiln_runtime_describe(host->runtime)->target, "sm_90") == 0,
                "tensor maps need sm_90");
    kiln_kernel *tiles = host_kernel(host_module(host, tiles_source), "tiles", "1", NULL);
    static uint16_t ones[48 * 128];
    for (uint32_t i = 0; i < LENGTH(ones); i++)
        ones[i] = 0x3C00;
    kiln_arg x = host_buffer(host, KILN_F16, LENGTH(ones), ones);
    kiln_arg out = host_buffer(host, KILN_F32, 1, NULL);
    const int64_t rows[] = {48, 16, 48, 0};
    for (uint32_t i = 0; i < LENGTH(rows); i++) {
        assert_ok(kiln_launch(tiles, NULL, ARGS(x, out, kiln_int(rows[i]))));
        assert_true(host_read_float(host, out, 0) == (float)(rows[i] * rows[i] * 128 + 1));
        assert_int_equal(host_event_count(KILN_EVENT_COMPILE), rows[i] ? 1 : 2);
    }
}

static void an_empty_grid_launches_nothing(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *place = place_kernel(host);
    kiln_arg out = host_buffer(host, KILN_I64, 3, NULL);
    assert_ok(launch_grid(place, out, 0, 0, 0));
    assert_ok(launch_grid(place, out, 5, 0, INT64_MAX));
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE), 0);
    assert_grid_was(host, out, 0, 0, 0);
    assert_ok(launch_grid(place, out, 2, 1, 1));
    assert_ok(launch_grid(place, out, 3, 1, 0));
    assert_grid_was(host, out, 2, 1, 1);
}

static void extras_reach_only_the_grid(void **state) {
    struct host *host = host_of(state);
    kiln_kernel_options options = {
        .size = sizeof options, .grid = "batch, heads + 1", .extras = "batch, heads"};
    kiln_kernel *place;
    assert_ok(kiln_kernel_register(host_load(host, "arguments.py"), "place", &options, &place));
    kiln_arg out = host_buffer(host, KILN_I64, 3, NULL);
    assert_ok(kiln_launch(place, NULL, ARGS(out, kiln_int(3), kiln_int(1))));
    assert_grid_was(host, out, 3, 2, 1);

    kiln_launch_options launch = {
        .size = sizeof launch, .extras = (int64_t[]){1, 4}, .extra_count = 2};
    assert_ok(kiln_launch_with(place, NULL, &out, 1, &launch));
    assert_grid_was(host, out, 1, 5, 1);
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE), 1);
    launch.extra_count = 1;
    assert_refused(kiln_launch_with(place, NULL, &out, 1, &launch), KILN_ERROR_ARGUMENT,
                   "has 2 extras, and was given 1");
    assert_refused(kiln_launch(place, NULL, &out, 1), KILN_ERROR_ARGUMENT, "batch");
}

static void an_explicit_config_need_not_be_registered(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *add = host_kernel(host_load(host, "arguments.py"), "add", "1", "BLOCK=2");
    kiln_arg x = host_buffer(host, KILN_I64, 8, (int64_t[]){1, 1, 1, 1, 1, 1, 1, 1});
    kiln_arg out = host_buffer(host, KILN_I64, 8, NULL);
    kiln_launch_options options = {.size = sizeof options,
                                   .config = &(kiln_config){.text = "BLOCK=4, num_warps=2"}};
    assert_ok(kiln_launch_with(add, NULL, ARGS(x, x, out, kiln_int(8)), &options));
    assert_int_equal(host_read_int(host, out, 3), 2);
    assert_int_equal(host_read_int(host, out, 4), 0);
}

static void attributes_reach_the_driver(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *place = place_kernel(host);
    kiln_arg out = host_buffer(host, KILN_I64, 3, NULL);
    const struct sim_control *sim = host_simulator();
    kiln_launch_options options = {
        .size = sizeof options, .flags = KILN_COOPERATIVE, .grid = {4, 1, 1}};
    assert_ok(kiln_launch_with(place, NULL, &out, 1, &options));
    assert_grid_was(host, out, 4, 1, 1);
    assert_true(!sim || sim->last_launch().cooperative);
    options.grid[0] = 1 << 20;
    assert_refused(kiln_launch_with(place, NULL, &out, 1, &options), KILN_ERROR_RESOURCES,
                   "COOPERATIVE_LAUNCH_TOO_LARGE");

    SKIP_UNLESS(strcmp(kiln_runtime_describe(host->runtime)->target, "sm_90") == 0,
                "clusters need sm_90");
    options = (kiln_launch_options){
        .size = sizeof options, .flags = KILN_DEPENDENT, .grid = {6, 1, 1}, .cluster = {2, 1, 1}};
    assert_ok(kiln_launch_with(place, NULL, &out, 1, &options));
    assert_grid_was(host, out, 6, 1, 1);
    assert_true(!sim || (sim->last_launch().dependent && sim->last_launch().cluster[0] == 2));
}

static kiln_status launch_and_wait(struct host *host, kiln_kernel *kernel, kiln_arg out,
                                   int value) {
    kiln_status status = kiln_launch(kernel, NULL, ARGS(out, kiln_int(value)));
    return status == KILN_OK ? kiln_synchronize(host->runtime, NULL) : status;
}

static void a_failed_assert_is_reported_once_and_harms_nothing(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *guarded = host_kernel(host_load(host, "arguments.py"), "guarded", "4", NULL);
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    assert_refused(launch_and_wait(host, guarded, out, 100), KILN_ERROR_ASSERT,
                   "the value is too large");
    assert_non_null(strstr(kiln_last_error(), "arguments.py:129:"));
    assert_int_equal(host_read_int(host, out, 0), 0);
    assert_refused(launch_and_wait(host, guarded, out, 2), KILN_ERROR_ASSERT,
                   "arguments.py:134: device_assert failed in program (2, 0, 0) of guarded: "
                   "the value names a program");
    assert_ok(launch_and_wait(host, guarded, out, 50));
    assert_int_equal(host_read_int(host, out, 0), 50);
}

static void the_next_launch_reports_a_failed_assert(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *guarded = host_kernel(host_load(host, "arguments.py"), "guarded", "1", NULL);
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    assert_ok(kiln_launch(guarded, NULL, ARGS(out, kiln_int(100))));
    assert_refused(kiln_launch(guarded, NULL, ARGS(out, kiln_int(50))), KILN_ERROR_ASSERT,
                   "too large");
    assert_int_equal(host_read_int(host, out, 0), 0);
}

/* ---- Contexts ---- */

static void *current_context(void) {
    void *context = &context;
    CALL_DRIVER("cuCtxGetCurrent", (void **), &context);
    return context;
}

static void set_context(void *context) {
    CALL_DRIVER("cuCtxSetCurrent", (void *), context);
}

static void the_threads_context_is_left_as_it_was(void **state) {
    struct host *host = host_of(state);
    int (*create)(void **, unsigned, int) = host_driver_function("cuCtxCreate_v2");
    int (*destroy)(void *) = host_driver_function("cuCtxDestroy_v2");
    void *other;
    assert_null(current_context());
    assert_int_equal(create(&other, 0, 0), 0);
    void *const contexts[] = {other, NULL, kiln_runtime_describe(host->runtime)->context};

    kiln_kernel *store = host_kernel(host_load(host, "arguments.py"), "store", "1", NULL);
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    for (uint32_t i = 0; i < LENGTH(contexts); i++) {
        set_context(contexts[i]);
        assert_ok(kiln_launch(store, NULL, ARGS(out, kiln_int(i + 5))));
        assert_ptr_equal(current_context(), contexts[i]);
        assert_int_equal(host_read_int(host, out, 0), i + 5);
        assert_ptr_equal(current_context(), contexts[i]);
    }
    set_context(NULL);

    host->options.context = other;
    host_restart(host);
    assert_ptr_equal(kiln_runtime_describe(host->runtime)->context, other);
    store = host_kernel(host_load(host, "arguments.py"), "store", "1", NULL);
    out = host_buffer(host, KILN_I64, 1, NULL);
    assert_ok(kiln_launch(store, NULL, ARGS(out, kiln_int(9))));
    assert_int_equal(host_read_int(host, out, 0), 9);
    assert_null(current_context());
    host->options.context = NULL;
    host_restart(host);
    assert_int_equal(destroy(other), 0);
}

static void identical_cards_share_binaries(void **state) {
    struct host *host = host_of(state);
    SKIP_UNLESS(host_simulator(), "it needs two identical cards");
    for (uint32_t ordinal = 0; ordinal < 2; ordinal++) {
        host->options.ordinal = ordinal;
        host_restart(host);
        kiln_arg out = host_buffer(host, KILN_I64, 3, NULL);
        assert_ok(launch_grid(place_kernel(host), out, 2, 1, 1));
        assert_grid_was(host, out, 2, 1, 1);
        assert_int_equal(host_simulator()->last_launch().device, ordinal);
    }
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE), 1);
}

static void a_cold_launch_keeps_a_capture_valid(void **state) {
    struct host *host = host_of(state);
    int (*create_stream)(void **, unsigned) = host_driver_function("cuStreamCreate");
    int (*destroy_stream)(void *) = host_driver_function("cuStreamDestroy_v2");
    int (*begin)(void *, int) = host_driver_function("cuStreamBeginCapture_v2");
    int (*end)(void *, void **) = host_driver_function("cuStreamEndCapture");
    int (*destroy_graph)(void *) = host_driver_function("cuGraphDestroy");
    kiln_kernel *guarded = host_kernel(host_load(host, "arguments.py"), "guarded", "1", NULL);
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    void *stream, *graph;
    set_context(kiln_runtime_describe(host->runtime)->context);
    assert_int_equal(create_stream(&stream, 1), 0);
    assert_int_equal(begin(stream, 0), 0);
    kiln_status status = kiln_launch(guarded, stream, ARGS(out, kiln_int(7)));
    assert_int_equal(end(stream, &graph), 0);
    assert_ok(status);
    assert_int_equal(host_read_int(host, out, 0), 0);
    destroy_graph(graph);
    destroy_stream(stream);
    set_context(NULL);
}

/* ---- Shared memory ---- */

static const char product_source[] =
    "@triton.jit\n"
    "def product(a, b, out, K: tl.constexpr):\n"
    "    i, k = tl.arange(0, 64), tl.arange(0, K)\n"
    "    left = tl.load(a + i[:, None] * K + k[None, :])\n"
    "    right = tl.load(b + k[:, None] * 64 + i[None, :])\n"
    "    tl.store(out + i[:, None] * 64 + i[None, :], tl.dot(left, right))\n";

static void shared_memory_up_to_the_cards_limit(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *product = host_kernel(host_module(host, product_source), "product", "1", NULL);
    static uint16_t ones[64 * 256];
    for (uint32_t i = 0; i < LENGTH(ones); i++)
        ones[i] = 0x3C00;
    kiln_arg x = host_buffer(host, KILN_F16, LENGTH(ones), ones);
    kiln_arg out = host_buffer(host, KILN_F32, 64 * 64, NULL);
    const kiln_binary *binary;
    assert_ok(kiln_kernel_compile(product, ARGS(x, x, out, kiln_int(256)), NULL, &binary));
    assert_true(binary->shared_bytes > 48 << 10);
    assert_ok(kiln_launch(product, NULL, ARGS(x, x, out, kiln_int(256))));
    assert_true(host_read_float(host, out, 64 * 64 - 1) == 256);

    char limit[32];
    sprintf(limit, "%d", (int)kiln_runtime_describe(host->runtime)->shared_bytes);
    assert_refused(kiln_kernel_compile(product, ARGS(x, x, out, kiln_int(1024)), NULL, &binary),
                   KILN_ERROR_RESOURCES, limit);
    assert_non_null(strstr(kiln_last_error(), "smaller blocks"));
}

/* ---- The driver's failures ---- */

static void a_driver_failure_is_named_and_passes(void **state) {
    struct host *host = host_of(state);
    const struct sim_control *sim = host_simulator();
    SKIP_UNLESS(sim, "only the simulator fails on request");
    kiln_kernel *store = host_kernel(host_load(host, "arguments.py"), "store", "1", NULL);
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    const struct {
        const char *function;
        int result;
        kiln_status status;
        const char *words;
    } cases[] = {
        {"cuModuleLoadData", 2, KILN_ERROR_MEMORY,
         "cuModuleLoadData failed with CUDA_ERROR_OUT_OF"},
        {"cuLaunchKernelEx", 1, KILN_ERROR_DRIVER, "Ex failed with CUDA_ERROR_INVALID_VALUE"},
        {"cuLaunchKernelEx", 701, KILN_ERROR_RESOURCES, "(701)"},
        {"cuLaunchKernelEx", 700, KILN_ERROR_DEVICE_LOST, "can no longer use the GPU"},
    };
    for (uint32_t i = 0; i < LENGTH(cases); i++) {
        sim->fail_call(cases[i].function, 1, cases[i].result);
        assert_refused(kiln_launch(store, NULL, ARGS(out, kiln_int(3))), cases[i].status,
                       cases[i].words);
        assert_null(current_context());
    }
    assert_ok(kiln_launch(store, NULL, ARGS(out, kiln_int(3))));
    assert_int_equal(host_read_int(host, out, 0), 3);
}

/* ---- Threads ---- */

enum {
    THREADS = 8
};

struct launcher {
    pthread_t thread;
    pthread_barrier_t *start;
    kiln_kernel *kernel;
    kiln_arg out;
    int index;
    kiln_status status;
};

static void *launch_three_ways(void *data) {
    struct launcher *launcher = data;
    const int64_t values[] = {1, 16, 1000 + 2 * launcher->index + 1};
    pthread_barrier_wait(launcher->start);
    for (uint32_t i = 0; i < LENGTH(values) && launcher->status == KILN_OK; i++)
        launcher->status =
            kiln_launch(launcher->kernel, NULL, ARGS(launcher->out, kiln_int(values[i])));
    return NULL;
}

static void threads_compile_each_binary_once(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *twins[2];
    for (int i = 0; i < 2; i++)
        twins[i] = host_kernel(host_load(host, "arguments.py"), "store", "1", NULL);
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, THREADS);
    struct launcher launchers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        launchers[i] = (struct launcher){.start = &start,
                                         .kernel = twins[i % 2],
                                         .out = host_buffer(host, KILN_I64, 1, NULL),
                                         .index = i};
        assert_int_equal(
            pthread_create(&launchers[i].thread, NULL, launch_three_ways, &launchers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(launchers[i].thread, NULL);
    pthread_barrier_destroy(&start);
    for (int i = 0; i < THREADS; i++) {
        assert_int_equal(launchers[i].status, KILN_OK);
        assert_int_equal(host_read_int(host, launchers[i].out, 0), 1000 + 2 * i + 1);
    }
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE), 3);
    assert_int_equal(host_event_count(KILN_EVENT_LOAD), 3);

    /* The binaries stay for as long as either kernel does. */
    kiln_kernel_destroy(twins[0]);
    assert_ok(kiln_launch(twins[1], NULL, ARGS(launchers[0].out, kiln_int(16))));
    assert_int_equal(host_read_int(host, launchers[0].out, 0), 16);
}

/* ---- With no device ---- */

static void a_runtime_with_no_device_compiles_for_its_target(void **state) {
    struct host *host = *state;
    host->options.device = KILN_DEVICE_NONE;
    host->options.target = "sm_80";
    host_restart(host);
    kiln_kernel *store = host_kernel(host_load(host, "arguments.py"), "store", "1", NULL);
    kiln_arg args[] = {kiln_buffer((void *)256, KILN_I64, 1), kiln_int(5)};
    const char *const marks[] = {"store", "define ", ".target sm_80"};
    static char *text;
    for (kiln_stage stage = KILN_STAGE_IR; stage <= KILN_STAGE_PTX; stage++) {
        assert_ok(kiln_kernel_emit(store, args, 2, NULL, stage, host_keep_text, &text));
        assert_non_null(strstr(text, marks[stage]));
    }
    assert_refused(kiln_launch(store, NULL, args, 2), KILN_ERROR_UNSUPPORTED, "has no device");

    const kiln_binary *binary;
    assert_ok(kiln_kernel_compile(store, args, 2, NULL, &binary));
    assert_int_equal(binary->threads, 128);
    SKIP_UNLESS(binary->assembled, "there is no nvJitLink to make a cubin");
    assert_in_range(binary->registers, 1, 32);
    assert_ok(kiln_kernel_emit(store, args, 2, NULL, KILN_STAGE_BINARY, host_keep_text, &text));
    assert_memory_equal(text, "\177ELF", 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(illegal_grids_name_the_axis_and_limit),
        ON_GPU(a_grid_may_have_more_than_32_bits_of_programs),
        ON_BOTH(offsets_wrap_on_a_grid_that_is_large_for_them),
        ON_GPU(a_tensor_that_no_map_describes_takes_another_binary),
        ON_BOTH(an_empty_grid_launches_nothing),
        ON_BOTH(extras_reach_only_the_grid),
        ON_BOTH(an_explicit_config_need_not_be_registered),
        ON_GPU(attributes_reach_the_driver),
        ON_BOTH(a_failed_assert_is_reported_once_and_harms_nothing),
        ON_CPU(the_next_launch_reports_a_failed_assert),
        ON_GPU(the_threads_context_is_left_as_it_was),
        ON_GPU(identical_cards_share_binaries),
        ON_GPU(a_cold_launch_keeps_a_capture_valid),
        ON_GPU(shared_memory_up_to_the_cards_limit),
        ON_GPU(a_driver_failure_is_named_and_passes),
        ON_BOTH(threads_compile_each_binary_once),
        {"a_runtime_with_no_device_compiles_for_its_target",
         a_runtime_with_no_device_compiles_for_its_target, host_on_cpu, host_tear_down, NULL},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Kiln beside a graph capture of the host's, of the kind that is easiest to ruin: in the global
 * mode, and on a stream that the default one waits for. */
#include "test/support/planned.h"
#include "test/support/tuned.h"
#include "test/support/weights.h"

#include <stdatomic.h>

#define PER_THREAD_STREAM ((kiln_stream)2)

enum {
    N = 256,
    BLOCKING = 0,
    GLOBAL_MODE = 0
};

static kiln_stream begin_capture(struct host *host, kiln_stream stream) {
    planned_enter(host);
    if (!stream)
        CALL_DRIVER("cuStreamCreate", (void **, unsigned), &stream, BLOCKING);
    CALL_DRIVER("cuStreamBeginCapture_v2", (void *, int), stream, GLOBAL_MODE);
    return stream;
}

/* The capture must be whole. Its graph is run once. */
static void end_capture(struct host *host, kiln_stream stream) {
    void *graph, *executable;
    CALL_DRIVER("cuStreamEndCapture", (void *, void **), stream, &graph);
    CALL_DRIVER("cuGraphInstantiateWithFlags", (void **, void *, uint64_t), &executable, graph, 0);
    CALL_DRIVER("cuGraphLaunch", (void *, void *), executable, stream);
    assert_ok(kiln_synchronize(host->runtime, stream));
    CALL_DRIVER("cuGraphExecDestroy", (void *), executable);
    CALL_DRIVER("cuGraphDestroy", (void *), graph);
    if (stream != PER_THREAD_STREAM)
        CALL_DRIVER("cuStreamDestroy_v2", (void *), stream);
    planned_leave();
}

/* An allocator like a host's first: it sets no context, and knows nothing of captures. */

struct ledger {
    atomic_int allocations, releases;
    atomic_int mistakes; /* calls that failed, or whose stream was no place for lasting memory */
};

static void check_stream(struct ledger *ledger, kiln_stream stream) {
    int (*is_capturing)(void *, int *) = host_driver_function("cuStreamIsCapturing");
    int status = 0;
    ledger->mistakes += is_capturing(stream, &status) != 0 || status != 0;
}

static void *allocate(void *user, uint64_t bytes, kiln_stream stream) {
    int (*driver_allocate)(void **, size_t) = host_driver_function("cuMemAlloc_v2");
    struct ledger *ledger = user;
    void *memory = NULL;
    check_stream(ledger, stream);
    ledger->mistakes += driver_allocate(&memory, bytes) != 0;
    ledger->allocations++;
    return memory;
}

static void release(void *user, void *memory, kiln_stream stream) {
    int (*synchronize)(void *) = host_driver_function("cuStreamSynchronize");
    int (*driver_free)(void *) = host_driver_function("cuMemFree_v2");
    struct ledger *ledger = user;
    check_stream(ledger, stream);
    ledger->mistakes += synchronize(stream) != 0 || driver_free(memory) != 0;
    ledger->releases++;
}

static struct ledger *use_allocator(struct host *host) {
    static struct ledger ledger;
    ledger = (struct ledger){0};
    host->options.allocator = (kiln_allocator){allocate, release, &ledger};
    host_restart(host);
    return &ledger;
}

static void assert_balanced(const struct ledger *ledger) {
    assert_true(ledger->allocations > 0);
    assert_int_equal(ledger->releases, ledger->allocations);
    assert_int_equal(ledger->mistakes, 0);
}

/* ---- Launches and waits ---- */

static void the_per_thread_stream_can_be_captured(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel =
        tuned_kernel(host, "increment", BY_BLOCKS, "n", (kiln_tune_options){.space = THREE_BLOCKS});
    kiln_arg x = host_buffer(host, KILN_F32, N, NULL);
    kiln_stream stream = begin_capture(host, PER_THREAD_STREAM);
    assert_ok(kiln_launch(kernel, stream, ARGS(x, kiln_int(N))));
    end_capture(host, stream);
    assert_int_equal(host_event_count(KILN_EVENT_TRIAL), 0);
    assert_ok(kiln_launch(kernel, stream, ARGS(x, kiln_int(N))));
    assert_int_equal(host_event_count(KILN_EVENT_TUNED), 1);
    assert_all(host, x, 2);
}

static void a_wait_is_refused_and_ruins_nothing(void **state) {
    struct host *host = host_of(state);
    kiln_arg x = planned_ramp(host, N, 1);
    float first = 0;
    kiln_stream stream = begin_capture(host, NULL);
    assert_refused(kiln_synchronize(host->runtime, stream), KILN_ERROR_ARGUMENT, "capture");
    assert_refused(kiln_synchronize(host->runtime, NULL), KILN_ERROR_ARGUMENT, "capture");
    assert_refused(kiln_copy(host->runtime, stream, &first, x.as.data, sizeof first),
                   KILN_ERROR_ARGUMENT, "capture");
    assert_ok(kiln_fill(host->runtime, stream, x.as.data, 0, N * sizeof(float)));
    end_capture(host, stream);
    assert_true(first == 0);
    assert_all(host, x, 0);
}

static kiln_status allocate_in_hook(void *ledger, const kiln_call *call, int reset_only) {
    (void)reset_only;
    release(ledger, allocate(ledger, 1, call->stream), call->stream);
    return KILN_OK;
}

static void the_background_calls_the_host_in_its_context(void **state) {
    struct host *host = host_of(state);
    struct ledger *ledger = use_allocator(host);
    kiln_tune_options tuning = {.flags = KILN_TUNE_IN_BACKGROUND,
                                .space = THREE_BLOCKS,
                                .pre_hook = allocate_in_hook,
                                .user = ledger};
    kiln_kernel *kernel = tuned_kernel(host, "increment", BY_BLOCKS, "n", tuning);
    kiln_arg x = host_buffer(host, KILN_F32, N, NULL);
    kiln_stream other = planned_stream(host), stream = begin_capture(host, NULL);
    assert_ok(kiln_launch(kernel, other, ARGS(x, kiln_int(N))));
    assert_ok(kiln_kernel_wait(kernel));
    assert_ok(kiln_synchronize(host->runtime, other));
    kiln_kernel_destroy(kernel);
    end_capture(host, stream);
    planned_stream_destroy(host, other);
    assert_int_equal(host_event_count(KILN_EVENT_TUNED), 1);
    assert_all(host, x, 1);
    assert_balanced(ledger);
}

/* ---- Plans and weights ---- */

/* y = x * x, by way of cuBLAS and a temporary. */
static kiln_plan *squaring(struct host *host) {
    static const struct {
        kiln_role role;
        const char *name;
    } values[] = {{KILN_INPUT, "x"}, {KILN_TEMPORARY, "t"}, {KILN_OUTPUT, "y"}};
    kiln_plan *plan;
    kiln_plan_options options = {sizeof options, .flags = KILN_PLAN_ALL_BLAS};
    assert_ok(kiln_plan_create(host->runtime, &options, &plan));
    for (uint32_t i = 0; i < LENGTH(values); i++) {
        kiln_plan_value value = {sizeof value, .name = values[i].name, .dtype = KILN_F32,
                                 .shape = "n, n"};
        assert_ok(kiln_plan_declare(plan, values[i].role, &value));
    }
    assert_ok(kiln_plan_add_call(plan, "extern_kernels.mm", "x, x, out=t"));
    assert_ok(kiln_plan_add_copy(plan, "y", "t"));
    assert_ok(kiln_plan_finish(plan));
    return plan;
}

static kiln_arg small_matrix(struct host *host) {
    static const int64_t shape[] = {2, 2};
    return planned_shaped(planned_ramp(host, 4, 0), 2, shape, NULL);
}

static void assert_squared(struct host *host, kiln_arg y) {
    float got[4];
    host_read(host, y, got);
    assert_memory_equal(got, ((float[]){2, 3, 6, 11}), sizeof got);
}

static void run_and_destroy_beside_a_capture(struct host *host) {
    kiln_plan *plan = squaring(host);
    kiln_arg x = small_matrix(host), y = host_buffer(host, KILN_F32, 4, NULL);
    kiln_stream other = planned_stream(host), stream = begin_capture(host, NULL);
    for (int round = 0; round < 2; round++) {
        kiln_instance *instance = planned_instance(plan);
        for (int run = 0; run < 3; run++)
            assert_ok(kiln_instance_run(instance, other, &x, 1, &y, 1));
        assert_ok(kiln_synchronize(host->runtime, other));
        kiln_instance_destroy(instance);
    }
    kiln_plan_destroy(plan);
    end_capture(host, stream);
    planned_stream_destroy(host, other);
    assert_squared(host, y);
}

static void instances_come_and_go(void **state) {
    struct host *host = host_of(state);
    run_and_destroy_beside_a_capture(host);
    struct ledger *ledger = use_allocator(host);
    run_and_destroy_beside_a_capture(host);
    assert_balanced(ledger);
}

static void a_workspace_does_not_belong_to_the_graph_of_its_first_run(void **state) {
    struct host *host = host_of(state);
    struct ledger *ledger = use_allocator(host);
    kiln_instance *instance = planned_instance(squaring(host));
    kiln_arg x = small_matrix(host), y = host_buffer(host, KILN_F32, 4, NULL);
    kiln_stream stream = begin_capture(host, NULL);
    assert_ok(kiln_instance_run(instance, stream, &x, 1, &y, 1));
    end_capture(host, stream);
    assert_squared(host, y);
    kiln_instance_destroy(instance);
    assert_balanced(ledger);
}

static void new_sizes_push_out_an_old_graph(void **state) {
    struct host *host = host_of(state);
    kiln_instance *instance;
    kiln_instance_options options = {sizeof options, .shape_limit = 1};
    assert_ok(kiln_instance_create(squaring(host), &options, &instance));
    kiln_arg x = small_matrix(host), y = host_buffer(host, KILN_F32, 4, NULL);
    kiln_arg single = planned_shaped(x, 2, AXES(1, 1), NULL);
    for (int run = 0; run < 2; run++)
        assert_ok(kiln_instance_run(instance, NULL, &single, 1, &y, 1));
    assert_ok(kiln_synchronize(host->runtime, NULL));
    kiln_stream stream = begin_capture(host, NULL);
    assert_ok(kiln_instance_run(instance, stream, &x, 1, &y, 1));
    end_capture(host, stream);
    assert_squared(host, y);
}

static void weights_come_and_go(void **state) {
    struct host *host = host_of(state);
    const char *path =
        weights_write(host_write_file(host, "w.safetensors", ""),
                      "{'w': {'dtype': 'F32', 'shape': [1], 'data_offsets': [0, 4]}}", &(float){7},
                      sizeof(float));
    kiln_weights *kept, *dropped;
    kiln_stream stream = begin_capture(host, NULL);
    assert_ok(kiln_weights_load(host->runtime, path, &kept));
    assert_ok(kiln_weights_load(host->runtime, path, &dropped));
    kiln_weights_destroy(dropped);
    end_capture(host, stream);
    kiln_arg w;
    assert_ok(kiln_weights_find(kept, "w", &w));
    assert_all(host, kiln_buffer(w.as.data, KILN_F32, 1), 7);
    kiln_weights_destroy(kept);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_GPU(the_per_thread_stream_can_be_captured),
        ON_GPU(a_wait_is_refused_and_ruins_nothing),
        ON_GPU(the_background_calls_the_host_in_its_context),
        ON_GPU(instances_come_and_go),
        ON_GPU(a_workspace_does_not_belong_to_the_graph_of_its_first_run),
        ON_GPU(new_sizes_push_out_an_old_graph),
        ON_GPU(weights_come_and_go),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

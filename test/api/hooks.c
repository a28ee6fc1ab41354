/* Events from real launches, on the CPU and on the GPU or its simulator. */
#include "test/sim/control.h"
#include "test/support/shell.h"

#include <kiln.h>

#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

enum {
    COUNT = 256,
    LAUNCHERS = 8
};

#define OK(call)                               \
    do {                                       \
        if ((call) != KILN_OK)                 \
            fail_msg("%s", kiln_last_error()); \
    } while (0)

struct host {
    kiln_runtime *runtime;
    kiln_module *module;
    void *x, *y;
    kiln_arg args[3];
};

static int open_host(void **state, kiln_device_kind device) {
    static struct host host;
    kiln_runtime_options options = {
        .size = sizeof options, .flags = KILN_NO_DISK_CACHE, .device = device};
    OK(kiln_runtime_create(&options, &host.runtime));
    OK(kiln_module_load(host.runtime, "test/kernels/watched.py", &host.module));
    OK(kiln_allocate(host.runtime, COUNT * sizeof(float), &host.x));
    OK(kiln_allocate(host.runtime, COUNT * sizeof(float), &host.y));
    OK(kiln_fill(host.runtime, NULL, host.x, 0, COUNT * sizeof(float)));
    OK(kiln_fill(host.runtime, NULL, host.y, 0, COUNT * sizeof(float)));
    host.args[0] = kiln_buffer(host.x, KILN_F32, COUNT);
    host.args[1] = kiln_buffer(host.y, KILN_F32, COUNT);
    host.args[2] = kiln_int(COUNT);
    *state = &host;
    return 0;
}

static int on_cpu(void **state) {
    return open_host(state, KILN_DEVICE_CPU);
}

static int on_gpu(void **state) {
    return open_host(state, KILN_DEVICE_CUDA);
}

static int close_host(void **state) {
    struct host *host = *state;
    kiln_free(host->runtime, host->x);
    kiln_free(host->runtime, host->y);
    kiln_runtime_destroy(host->runtime);
    return 0;
}

static kiln_kernel *add_one(const struct host *host, uint32_t config_count) {
    kiln_config configs[] = {{.text = "BLOCK=128"}, {.text = "BLOCK=64"}};
    kiln_kernel_options options = {.size = sizeof options,
                                   .config_count = config_count,
                                   .configs = configs,
                                   .grid = "cdiv(n, BLOCK)"};
    kiln_kernel *kernel;
    OK(kiln_kernel_register(host->module, "add_one", &options, &kernel));
    return kernel;
}

static void *driver_symbol(const char *name) {
    return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
}

static const struct sim_control *need_simulator(void) {
    const struct sim_control *simulator = driver_symbol("sim_control");
    if (!simulator) {
        print_message("only the simulator can count or fail the driver's calls\n");
        skip();
    }
    return simulator;
}

/* Counts each kind of event, and keeps the latest of each. */
struct witness {
    kiln_subscription *subscription;
    int counts[KILN_EVENT_TUNED + 1], trial_launches;
    kiln_event latest[KILN_EVENT_TUNED + 1];
    const void *y; /* the argument of that name */
};

static void witness_event(void *user, const kiln_event *event, uint64_t *slot) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    (void)slot;
    struct witness *witness = user;
    pthread_mutex_lock(&lock);
    witness->counts[event->kind]++;
    witness->latest[event->kind] = *event;
    witness->trial_launches += event->kind == KILN_EVENT_ENTER && event->flags & KILN_TRIAL;
    for (uint32_t i = 0; event->call && i < event->call->arg_count; i++)
        if (strcmp(event->call->names[i], "y") == 0)
            witness->y = event->call->args[i]->as.data;
    pthread_mutex_unlock(&lock);
}

static struct witness *watch(void) {
    static struct witness witness;
    witness = (struct witness){0};
    OK(kiln_subscribe(
        &(kiln_subscriber){sizeof(kiln_subscriber), UINT32_MAX, witness_event, &witness},
        &witness.subscription));
    return &witness;
}

static void assert_launch_is_described(const struct host *host, kiln_kernel *kernel) {
    const kiln_kernel_info *info = kiln_kernel_describe(kernel);
    struct witness *witness = watch();
    OK(kiln_launch_with(kernel, NULL, host->args, info->slot_count,
                        &(kiln_launch_options){.size = sizeof(kiln_launch_options), .tag = 77}));
    OK(kiln_runtime_flush(host->runtime));
    OK(kiln_unsubscribe(witness->subscription));
    for (int kind = KILN_EVENT_ENTER; kind <= KILN_EVENT_COMPLETE; kind++) {
        const kiln_event *event = &witness->latest[kind];
        assert_int_equal(witness->counts[kind], 1);
        assert_string_equal(event->name, info->name);
        assert_int_equal(event->correlation, witness->latest[KILN_EVENT_ENTER].correlation);
        assert_int_equal(event->tag, 77);
        assert_int_equal(event->flags | event->status, 0);
        assert_memory_equal(event->grid, ((int64_t[]){2, 1, 1}), sizeof event->grid);
        assert_int_equal(strlen(event->binary->hash), 32);
        assert_non_null(event->binary->function);
        assert_true(event->binary->threads > 0 && event->config->num_warps > 0);
    }
    assert_ptr_equal(witness->y, host->y);
    assert_true(witness->latest[KILN_EVENT_COMPLETE].duration > 0);
    assert_int_equal(witness->counts[KILN_EVENT_CACHE_MISS], 1);
    assert_int_equal(witness->counts[KILN_EVENT_LOAD], 1);
    assert_true(witness->latest[KILN_EVENT_COMPILE].stage_times[KILN_STAGE_IR] > 0);
}

static void handwritten_and_generated_kernels_fire_alike(void **state) {
    struct host *host = *state;
    kiln_kernel *generated;
    OK(kiln_kernel_register(host->module, "add_one_to_each_half", NULL, &generated));
    assert_launch_is_described(host, add_one(host, 1));
    assert_launch_is_described(host, generated);
}

static void no_launch_escapes_while_tuning(void **state) {
    struct host *host = *state;
    const struct sim_control *simulator = need_simulator();
    uint64_t before = simulator->counters().launches;
    struct witness *witness = watch();
    OK(kiln_launch(add_one(host, 2), NULL, host->args, 3));
    OK(kiln_synchronize(host->runtime, NULL));
    OK(kiln_unsubscribe(witness->subscription));
    uint64_t launches = simulator->counters().launches - before;
    assert_true(launches > 2);
    assert_int_equal(witness->counts[KILN_EVENT_ENTER], launches);
    assert_int_equal(witness->counts[KILN_EVENT_EXIT], launches);
    assert_int_equal(witness->trial_launches, launches - 1);
    assert_int_equal(witness->counts[KILN_EVENT_TRIAL], 2);
    assert_int_equal(witness->counts[KILN_EVENT_TUNED], 1);
}

static void a_failed_launch_has_an_exit_and_no_completion(void **state) {
    struct host *host = *state;
    const struct sim_control *simulator = need_simulator();
    struct witness *witness = watch();
    simulator->fail_call("cuLaunchKernel", 1, 701);
    kiln_status status = kiln_launch(add_one(host, 1), NULL, host->args, 3);
    OK(kiln_runtime_flush(host->runtime));
    OK(kiln_unsubscribe(witness->subscription));
    assert_int_not_equal(status, KILN_OK);
    assert_int_equal(witness->latest[KILN_EVENT_EXIT].status, status);
    assert_int_equal(witness->counts[KILN_EVENT_COMPLETE], 0);
}

static void add_up_metadata(void *user, const kiln_named *named) {
    *(int64_t *)user += named->value.as.i * (strcmp(named->name, "programs") == 0 ? 1000 : 1);
}

static void ask_for_metadata(void *user, const kiln_event *event, uint64_t *slot) {
    (void)slot;
    if (event->kind == KILN_EVENT_ENTER)
        OK(kiln_event_metadata(event, add_up_metadata, user));
}

static void launch_metadata_comes_on_request(void **state) {
    struct host *host = *state;
    int64_t total = 0;
    kiln_subscription *subscription;
    OK(kiln_subscribe(&(kiln_subscriber){sizeof(kiln_subscriber), KILN_EVENT_BIT(KILN_EVENT_ENTER),
                                         ask_for_metadata, &total},
                      &subscription));
    OK(kiln_launch(add_one(host, 1), NULL, host->args, 3));
    OK(kiln_unsubscribe(subscription));
    assert_int_equal(total, 2 * 1000 + COUNT);
}

static void keep_row(void *user, const kiln_summary_row *row) {
    *(kiln_summary_row *)user = *row;
}

static kiln_profiler *start_profiler(kiln_profiler_options options) {
    kiln_profiler *profiler;
    options.size = sizeof options;
    options.flags = KILN_PROFILE_SUMMARY;
    OK(kiln_profiler_start(&options, &profiler));
    return profiler;
}

static kiln_summary_row finish_profiler(const struct host *host, kiln_profiler *profiler) {
    kiln_summary_row row = {0};
    OK(kiln_runtime_flush(host->runtime));
    OK(kiln_profiler_summary(profiler, keep_row, &row));
    OK(kiln_profiler_stop(profiler));
    return row;
}

static void the_summary_counts_trials_apart(void **state) {
    struct host *host = *state;
    kiln_kernel *kernel = add_one(host, 2);
    kiln_profiler *profiler = start_profiler((kiln_profiler_options){0});
    for (int i = 0; i < 5; i++)
        OK(kiln_launch(kernel, NULL, host->args, 3));
    kiln_summary_row row = finish_profiler(host, profiler);
    assert_int_equal(row.calls, 5);
    assert_int_equal(row.timed_calls, 5);
    assert_true(row.trials >= 2);
    assert_float_equal(row.bytes_per_second * 1e-9 * (double)row.nanoseconds,
                       5 * 2 * COUNT * sizeof(float), 0.01);
}

static void timing_waits_for_nothing_and_stays_bounded(void **state) {
    struct host *host = *state;
    const struct sim_control *simulator = need_simulator();
    kiln_kernel *kernel = add_one(host, 1);
    OK(kiln_launch(kernel, NULL, host->args, 3));
    kiln_profiler *profiler = start_profiler((kiln_profiler_options){.trace_path = "/dev/null"});
    struct sim_counters before = simulator->counters();
    simulator->set_execution(false);
    for (int i = 0; i < 20000; i++)
        OK(kiln_launch(kernel, NULL, host->args, 3));
    simulator->set_execution(true);
    struct sim_counters after = simulator->counters();
    assert_int_equal(finish_profiler(host, profiler).calls, 20000);
    assert_int_equal(after.synchronizations, before.synchronizations);
    assert_true(after.live_events - before.live_events <= 2 * 8192);
}

#define DRIVER(name, ...) assert_int_equal(((int (*)())driver_symbol(name))(__VA_ARGS__), 0)

static void observers_leave_a_capture_whole(void **state) {
    struct host *host = *state;
    kiln_kernel *kernel = add_one(host, 1);
    void *context = kiln_runtime_describe(host->runtime)->context, *stream, *graph;
    DRIVER("cuCtxPushCurrent_v2", context);
    DRIVER("cuStreamCreate", &stream, 1);
    kiln_profiler *tracer = start_profiler((kiln_profiler_options){.trace_path = "/dev/null"});
    OK(kiln_launch(kernel, stream, host->args, 3)); /* its completion is owed during the capture */
    kiln_profiler *saver =
        start_profiler((kiln_profiler_options){.case_folder = shell_path("captured")});
    struct witness *witness = watch();

    DRIVER("cuStreamBeginCapture_v2", stream, 0);
    OK(kiln_launch(kernel, stream, host->args, 3));
    DRIVER("cuStreamEndCapture", stream, &graph);

    OK(kiln_unsubscribe(witness->subscription));
    assert_int_equal(witness->latest[KILN_EVENT_ENTER].flags, KILN_CAPTURING);
    assert_int_equal(witness->counts[KILN_EVENT_EXIT], 1);
    OK(kiln_profiler_stop(saver));
    kiln_summary_row row = finish_profiler(host, tracer);
    assert_int_equal(row.calls, 2);
    assert_int_equal(row.timed_calls, 1);
    assert_string_equal(shell(0, "ls $TMPDIR/captured"), "");
    DRIVER("cuGraphDestroy", graph);
    DRIVER("cuStreamDestroy_v2", stream);
    DRIVER("cuCtxPopCurrent_v2", &context);
}

static void a_launch_in_place_is_saved_and_replays(void **state) {
    struct host *host = *state;
    kiln_kernel *kernel = add_one(host, 1);
    kiln_arg args[] = {kiln_buffer((float *)host->x + 1, KILN_F32, 3),
                       kiln_buffer((float *)host->x + 1, KILN_F32, 3), kiln_int(2)};
    kiln_profiler *profiler = start_profiler(
        (kiln_profiler_options){.case_folder = shell_path("saved"), .case_kernel = "add_one@3"});
    for (int i = 0; i < 4; i++)
        OK(kiln_launch(kernel, NULL, args, 3));
    finish_profiler(host, profiler);
    shell(0, "cat $TMPDIR/saved/add_one.json; $KILN check --device cpu $TMPDIR/saved");
    shell_printed("\"offset\": 1, \"values\": [2.0, 2.0, 0.0]");
    shell_printed("\"same_as\": \"x\"");
    shell_printed("\"samples\": [3.0, 3.0, 0.0]");
    shell_printed("1 passed, 0 failed");
}

static void trouble_with_a_trace_is_reported(void **state) {
    (void)state;
    kiln_profiler *profiler;
    kiln_profiler_options options = {.size = sizeof options, .trace_path = "/dev/full"};
    assert_int_equal(kiln_profiler_start(&options, &profiler), KILN_ERROR_IO);
    assert_non_null(strstr(kiln_last_error(), "/dev/full"));
    assert_null(profiler);
}

struct crowd {
    const struct host *host;
    kiln_kernel *kernel;
    atomic_bool stop;
    atomic_int launches, failures;
};

/* Each program's lanes are all masked, so the threads' kernels share no memory. */
static void *keep_launching(void *data) {
    struct crowd *crowd = data;
    kiln_arg args[] = {crowd->host->args[0], crowd->host->args[1], kiln_int(0)};
    kiln_launch_options options = {.size = sizeof options, .grid = {1, 1, 1}};
    while (!crowd->stop) {
        crowd->failures += kiln_launch_with(crowd->kernel, NULL, args, 3, &options) != KILN_OK;
        crowd->launches++;
        usleep(20);
    }
    return NULL;
}

static void subscribers_come_and_go_while_threads_launch(void **state) {
    struct crowd crowd = {.host = *state, .kernel = add_one(*state, 1)};
    pthread_t threads[LAUNCHERS];
    for (int i = 0; i < LAUNCHERS; i++)
        pthread_create(&threads[i], NULL, keep_launching, &crowd);
    int unpaired = 0, seen = 0;
    for (int round = 0; round < 20; round++) {
        kiln_profiler *profiler =
            start_profiler((kiln_profiler_options){.trace_path = "/dev/null"});
        struct witness *witness = watch();
        for (int goal = crowd.launches + 2 * LAUNCHERS; crowd.launches < goal;)
            usleep(100);
        OK(kiln_unsubscribe(witness->subscription));
        unpaired += witness->counts[KILN_EVENT_ENTER] != witness->counts[KILN_EVENT_EXIT];
        seen += witness->counts[KILN_EVENT_ENTER];
        finish_profiler(crowd.host, profiler);
    }
    crowd.stop = true;
    for (int i = 0; i < LAUNCHERS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(crowd.failures + unpaired, 0);
    assert_true(seen >= 20 * LAUNCHERS);
}

#define ON_CPU(test) \
    { #test " on the CPU", test, on_cpu, close_host, NULL }
#define ON_GPU(test) \
    { #test " on the GPU", test, on_gpu, close_host, NULL }
#define ON_BOTH(test) ON_CPU(test), ON_GPU(test)

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(handwritten_and_generated_kernels_fire_alike),
        ON_GPU(no_launch_escapes_while_tuning),
        ON_GPU(a_failed_launch_has_an_exit_and_no_completion),
        ON_CPU(launch_metadata_comes_on_request),
        ON_BOTH(the_summary_counts_trials_apart),
        ON_GPU(timing_waits_for_nothing_and_stays_bounded),
        ON_GPU(observers_leave_a_capture_whole),
        ON_BOTH(a_launch_in_place_is_saved_and_replays),
        cmocka_unit_test(trouble_with_a_trace_is_reported),
        ON_BOTH(subscribers_come_and_go_while_threads_launch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Events from real launches, on the CPU and on the GPU or its simulator. */
#include "test/support/host.h"
#include "test/support/shell.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    COUNT = 256,
    LAUNCHERS = 8
};

struct scene {
    kiln_runtime *runtime;
    kiln_module *module;
    kiln_arg args[3];
};

static struct scene *scene_of(void **state) {
    static struct scene scene;
    struct host *host = host_of(state);
    scene = (struct scene){host->runtime,
                           host_load(host, "watched.py"),
                           {host_buffer(host, KILN_F32, COUNT, NULL),
                            host_buffer(host, KILN_F32, COUNT, NULL), kiln_int(COUNT)}};
    return &scene;
}

static kiln_kernel *add_one(const struct scene *scene, uint32_t config_count) {
    kiln_config configs[] = {{.text = "BLOCK=128"}, {.text = "BLOCK=64"}};
    kiln_kernel_options options = {.size = sizeof options,
                                   .config_count = config_count,
                                   .configs = configs,
                                   .grid = "cdiv(n, BLOCK)"};
    kiln_kernel *kernel;
    assert_ok(kiln_kernel_register(scene->module, "add_one", &options, &kernel));
    return kernel;
}

static const struct sim_control *need_simulator(void) {
    SKIP_UNLESS(host_simulator(), "only the simulator can count or fail the driver's calls");
    return host_simulator();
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
    assert_ok(kiln_subscribe(
        &(kiln_subscriber){sizeof(kiln_subscriber), UINT32_MAX, witness_event, &witness},
        &witness.subscription));
    return &witness;
}

static void assert_launch_is_described(const struct scene *scene, kiln_kernel *kernel) {
    const kiln_kernel_info *info = kiln_kernel_describe(kernel);
    struct witness *witness = watch();
    assert_ok(
        kiln_launch_with(kernel, NULL, scene->args, info->slot_count,
                         &(kiln_launch_options){.size = sizeof(kiln_launch_options), .tag = 77}));
    assert_ok(kiln_runtime_flush(scene->runtime));
    assert_ok(kiln_unsubscribe(witness->subscription));
    for (int kind = KILN_EVENT_ENTER; kind <= KILN_EVENT_COMPLETE; kind++) {
        const kiln_event *event = &witness->latest[kind];
        assert_int_equal(witness->counts[kind], 1);
        assert_string_equal(event->name, info->name);
        assert_int_equal(event->correlation, witness->latest[KILN_EVENT_ENTER].correlation);
        assert_int_equal(event->tag, 77);
        assert_int_equal(event->flags | event->status, 0);
        assert_memory_equal(event->grid, ((int64_t[]){2, 1, 1}), sizeof event->grid);
        assert_memory_equal(event->block, ((uint32_t[]){event->binary->threads, 1, 1}),
                            sizeof event->block);
        assert_int_equal(event->shared_bytes, event->binary->shared_bytes);
        assert_int_equal(strlen(event->binary->hash), 32);
        assert_non_null(event->binary->function);
        assert_true(event->binary->threads > 0 && event->config->num_warps > 0);
    }
    assert_ptr_equal(witness->y, scene->args[1].as.data);
    assert_true(witness->latest[KILN_EVENT_COMPLETE].duration > 0);
    assert_int_equal(witness->counts[KILN_EVENT_CACHE_MISS], 1);
    assert_int_equal(witness->counts[KILN_EVENT_LOAD], 1);
    assert_true(witness->latest[KILN_EVENT_COMPILE].stage_times[KILN_STAGE_IR] > 0);
}

static void handwritten_and_generated_kernels_fire_alike(void **state) {
    struct scene *scene = scene_of(state);
    kiln_kernel *generated;
    assert_ok(kiln_kernel_register(scene->module, "add_one_to_each_half", NULL, &generated));
    assert_launch_is_described(scene, add_one(scene, 1));
    assert_launch_is_described(scene, generated);
}

static void no_launch_escapes_while_tuning(void **state) {
    struct scene *scene = scene_of(state);
    const struct sim_control *simulator = need_simulator();
    uint64_t before = simulator->counters().launches;
    struct witness *witness = watch();
    assert_ok(kiln_launch(add_one(scene, 2), NULL, scene->args, 3));
    assert_ok(kiln_synchronize(scene->runtime, NULL));
    assert_ok(kiln_unsubscribe(witness->subscription));
    uint64_t launches = simulator->counters().launches - before;
    assert_true(launches > 2);
    assert_int_equal(witness->counts[KILN_EVENT_ENTER], launches);
    assert_int_equal(witness->counts[KILN_EVENT_EXIT], launches);
    assert_int_equal(witness->trial_launches, launches - 1);
    assert_int_equal(witness->counts[KILN_EVENT_TRIAL], 2);
    assert_int_equal(witness->counts[KILN_EVENT_TUNED], 1);
}

static void a_failed_launch_has_an_exit_and_no_completion(void **state) {
    struct scene *scene = scene_of(state);
    const struct sim_control *simulator = need_simulator();
    struct witness *witness = watch();
    simulator->fail_call("cuLaunchKernelEx", 1, 701);
    kiln_status status = kiln_launch(add_one(scene, 1), NULL, scene->args, 3);
    assert_ok(kiln_runtime_flush(scene->runtime));
    assert_ok(kiln_unsubscribe(witness->subscription));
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
        assert_ok(kiln_event_metadata(event, add_up_metadata, user));
}

static void launch_metadata_comes_on_request(void **state) {
    struct scene *scene = scene_of(state);
    int64_t total = 0;
    kiln_subscription *subscription;
    assert_ok(
        kiln_subscribe(&(kiln_subscriber){sizeof(kiln_subscriber), KILN_EVENT_BIT(KILN_EVENT_ENTER),
                                          ask_for_metadata, &total},
                       &subscription));
    assert_ok(kiln_launch(add_one(scene, 1), NULL, scene->args, 3));
    assert_ok(kiln_unsubscribe(subscription));
    assert_int_equal(total, 2 * 1000 + COUNT);
}

static void keep_row(void *user, const kiln_summary_row *row) {
    *(kiln_summary_row *)user = *row;
}

static kiln_profiler *start_profiler(kiln_profiler_options options) {
    kiln_profiler *profiler;
    options.size = sizeof options;
    options.flags = KILN_PROFILE_SUMMARY;
    assert_ok(kiln_profiler_start(&options, &profiler));
    return profiler;
}

static kiln_summary_row finish_profiler(const struct scene *scene, kiln_profiler *profiler) {
    kiln_summary_row row = {0};
    assert_ok(kiln_runtime_flush(scene->runtime));
    assert_ok(kiln_profiler_summary(profiler, keep_row, &row));
    assert_ok(kiln_profiler_stop(profiler));
    return row;
}

static void the_summary_counts_trials_apart(void **state) {
    struct scene *scene = scene_of(state);
    kiln_kernel *kernel = add_one(scene, 2);
    kiln_profiler *profiler = start_profiler((kiln_profiler_options){0});
    for (int i = 0; i < 5; i++)
        assert_ok(kiln_launch(kernel, NULL, scene->args, 3));
    kiln_summary_row row = finish_profiler(scene, profiler);
    assert_int_equal(row.calls, 5);
    assert_int_equal(row.timed_calls, 5);
    assert_true(row.trials >= 2);
    assert_float_equal(row.bytes_per_second * 1e-9 * (double)row.nanoseconds,
                       5 * 2 * COUNT * sizeof(float), 0.01);
}

static void timing_waits_for_nothing_and_stays_bounded(void **state) {
    struct scene *scene = scene_of(state);
    const struct sim_control *simulator = need_simulator();
    kiln_kernel *kernel = add_one(scene, 1);
    assert_ok(kiln_launch(kernel, NULL, scene->args, 3));
    kiln_profiler *profiler = start_profiler((kiln_profiler_options){.trace_path = "/dev/null"});
    struct sim_counters before = simulator->counters();
    simulator->set_execution(false);
    for (int i = 0; i < 20000; i++)
        assert_ok(kiln_launch(kernel, NULL, scene->args, 3));
    simulator->set_execution(true);
    struct sim_counters after = simulator->counters();
    assert_int_equal(finish_profiler(scene, profiler).calls, 20000);
    assert_int_equal(after.synchronizations, before.synchronizations);
    assert_true(after.live_events - before.live_events <= 2 * 8192);
}

static void observers_leave_a_capture_whole(void **state) {
    struct scene *scene = scene_of(state);
    kiln_kernel *kernel = add_one(scene, 1);
    void *context = kiln_runtime_describe(scene->runtime)->context, *stream, *graph;
    CALL_DRIVER("cuCtxPushCurrent_v2", (void *), context);
    CALL_DRIVER("cuStreamCreate", (void **, unsigned), &stream, 0);
    kiln_profiler *tracer = start_profiler((kiln_profiler_options){.trace_path = "/dev/null"});
    /* Its completion is owed during the capture. */
    assert_ok(kiln_launch(kernel, stream, scene->args, 3));
    kiln_profiler *saver =
        start_profiler((kiln_profiler_options){.case_folder = shell_path("captured")});
    struct witness *witness = watch();

    CALL_DRIVER("cuStreamBeginCapture_v2", (void *, int), stream, 0);
    kiln_arg fewer[] = {scene->args[0], scene->args[1], kiln_int(COUNT / 2)};
    assert_ok(kiln_launch(kernel, stream, fewer, 3));
    CALL_DRIVER("cuStreamEndCapture", (void *, void **), stream, &graph);

    assert_ok(kiln_unsubscribe(witness->subscription));
    assert_int_equal(witness->latest[KILN_EVENT_ENTER].flags, KILN_CAPTURING);
    assert_int_equal(witness->counts[KILN_EVENT_EXIT], 1);
    assert_ok(kiln_profiler_stop(saver));
    kiln_summary_row row = finish_profiler(scene, tracer);
    assert_int_equal(row.calls, 2);
    assert_int_equal(row.timed_calls, 1);
    assert_float_equal(row.bytes_per_second * 1e-9 * (double)row.nanoseconds,
                       2 * COUNT * sizeof(float), 0.01);
    assert_string_equal(shell(0, "ls $TMPDIR/captured"), "");
    CALL_DRIVER("cuGraphDestroy", (void *), graph);
    CALL_DRIVER("cuStreamDestroy_v2", (void *), stream);
    CALL_DRIVER("cuCtxPopCurrent_v2", (void **), &context);
}

static void trouble_with_a_trace_is_reported(void **state) {
    (void)state;
    kiln_profiler *profiler;
    kiln_profiler_options options = {.size = sizeof options, .trace_path = "/dev/full"};
    assert_int_equal(kiln_profiler_start(&options, &profiler), KILN_ERROR_IO);
    assert_non_null(strstr(kiln_last_error(), "/dev/full"));
    assert_null(profiler);

    int ends[2];
    char path[32];
    assert_int_equal(pipe(ends), 0);
    snprintf(path, sizeof path, "/dev/fd/%d", ends[1]);
    profiler = start_profiler((kiln_profiler_options){.trace_path = path});
    close(ends[0]);
    close(ends[1]);
    signal(SIGPIPE, SIG_DFL);
    assert_refused(kiln_profiler_stop(profiler), KILN_ERROR_IO, "Broken pipe");
}

static void traces_do_not_share_a_file(void **state) {
    (void)state;
    kiln_profiler *profilers[2];
    for (int i = 0; i < 2; i++)
        profilers[i] = start_profiler((kiln_profiler_options){.trace_path = shell_path("trace")});
    for (int i = 0; i < 2; i++)
        assert_ok(kiln_profiler_stop(profilers[i]));
    shell(0, "cmp $TMPDIR/trace $TMPDIR/trace.%d", (int)getpid());
}

struct destroyer {
    const struct scene *scene;
    kiln_kernel *victim;
    int completions;
};

static void launch_and_destroy(void *user, const kiln_event *event, uint64_t *slot) {
    (void)event, (void)slot;
    struct destroyer *destroyer = user;
    if (destroyer->completions++)
        return;
    assert_ok(kiln_launch(destroyer->victim, NULL, destroyer->scene->args, 3));
    assert_ok(kiln_synchronize(destroyer->scene->runtime, NULL));
    kiln_kernel_destroy(destroyer->victim);
}

static void no_completion_names_a_kernel_that_a_hook_destroyed(void **state) {
    struct scene *scene = scene_of(state);
    struct destroyer destroyer = {scene, add_one(scene, 1), 0};
    kiln_kernel *kernel = add_one(scene, 1);
    kiln_subscriber subscriber = {sizeof subscriber, KILN_EVENT_BIT(KILN_EVENT_COMPLETE),
                                  launch_and_destroy, &destroyer};
    kiln_subscription *subscription;
    assert_ok(kiln_subscribe(&subscriber, &subscription));
    for (int i = 0; i < 4; i++) {
        assert_ok(kiln_launch(kernel, NULL, scene->args, 3));
        assert_ok(kiln_runtime_flush(scene->runtime));
    }
    assert_ok(kiln_unsubscribe(subscription));
    assert_int_equal(destroyer.completions, 4);
}

struct held_delivery {
    kiln_kernel *kernel;
    const struct scene *scene;
    atomic_int completions;
    atomic_bool may_go_on;
};

static void hold_the_first(void *user, const kiln_event *event, uint64_t *slot) {
    (void)event, (void)slot;
    struct held_delivery *held = user;
    if (held->completions++ == 0)
        while (!held->may_go_on)
            usleep(1000);
}

static void *launch_and_flush(void *data) {
    const struct held_delivery *held = data;
    kiln_launch(held->kernel, NULL, held->scene->args, 3);
    kiln_runtime_flush(held->scene->runtime);
    return NULL;
}

static void a_child_forked_during_a_delivery_gets_its_own_completions(void **state) {
#ifdef __SANITIZE_THREAD__
    SKIP_UNLESS(false, "ThreadSanitizer lets no child of a threaded process start threads");
#endif
    struct held_delivery held = {.scene = scene_of(state)};
    held.kernel = add_one(held.scene, 1);
    kiln_subscriber subscriber = {sizeof subscriber, KILN_EVENT_BIT(KILN_EVENT_COMPLETE),
                                  hold_the_first, &held};
    kiln_subscription *subscription;
    pthread_t thread;
    assert_ok(kiln_subscribe(&subscriber, &subscription));
    assert_int_equal(pthread_create(&thread, NULL, launch_and_flush, &held), 0);
    while (!held.completions)
        usleep(1000);
    pid_t child = fork();
    if (child == 0) {
        alarm(10);
        launch_and_flush(&held);
        _exit(held.completions);
    }
    int status;
    waitpid(child, &status, 0);
    held.may_go_on = true;
    pthread_join(thread, NULL);
    assert_ok(kiln_unsubscribe(subscription));
    assert_true(WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), 2);
}

struct crowd {
    const struct scene *scene;
    kiln_kernel *kernel;
    atomic_bool stop;
    atomic_int launches, failures;
};

/* Each program's lanes are all masked, so the threads' kernels share no memory. */
static void *keep_launching(void *data) {
    struct crowd *crowd = data;
    kiln_arg args[] = {crowd->scene->args[0], crowd->scene->args[1], kiln_int(0)};
    kiln_launch_options options = {.size = sizeof options, .grid = {1, 1, 1}};
    while (!crowd->stop) {
        crowd->failures += kiln_launch_with(crowd->kernel, NULL, args, 3, &options) != KILN_OK;
        crowd->launches++;
        usleep(20);
    }
    return NULL;
}

static void subscribers_come_and_go_while_threads_launch(void **state) {
    struct scene *scene = scene_of(state);
    struct crowd crowd = {.scene = scene, .kernel = add_one(scene, 1)};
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
        assert_ok(kiln_unsubscribe(witness->subscription));
        unpaired += witness->counts[KILN_EVENT_ENTER] != witness->counts[KILN_EVENT_EXIT];
        seen += witness->counts[KILN_EVENT_ENTER];
        finish_profiler(scene, profiler);
    }
    crowd.stop = true;
    for (int i = 0; i < LAUNCHERS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(crowd.failures + unpaired, 0);
    assert_true(seen >= 20 * LAUNCHERS);
}

static void keep_log(void *user, const kiln_event *event, uint64_t *slot) {
    (void)slot;
    *(char **)user = strdup(event->message ? event->message : "");
}

static void static_print_reaches_a_subscriber(void **state) {
    struct host *host = host_of(state);
    kiln_module *module = host_module(host, "@triton.jit\n"
                                            "def tell(out, N: tl.constexpr):\n"
                                            "    tl.static_print('N is', N, out.dtype)\n"
                                            "    tl.static_print(1, 2, sep='%s', end='!')\n");
    char *log = NULL;
    kiln_subscription *subscription;
    kiln_subscriber subscriber = {sizeof subscriber, KILN_EVENT_BIT(KILN_EVENT_COMPILE), keep_log,
                                  &log};
    assert_ok(kiln_subscribe(&subscriber, &subscription));
    kiln_arg out = host_buffer(host, KILN_F32, 1, NULL);
    assert_ok(kiln_launch(host_kernel(module, "tell", "1", "N=8"), NULL, &out, 1));
    assert_ok(kiln_unsubscribe(subscription));
    static const char expected[] = "N is 8 pointer<fp32>\n1%s2!";
    assert_memory_equal(log, expected, strlen(expected));
    free(log);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(handwritten_and_generated_kernels_fire_alike),
        ON_GPU(no_launch_escapes_while_tuning),
        ON_GPU(a_failed_launch_has_an_exit_and_no_completion),
        ON_CPU(launch_metadata_comes_on_request),
        ON_BOTH(static_print_reaches_a_subscriber),
        ON_BOTH(the_summary_counts_trials_apart),
        ON_GPU(timing_waits_for_nothing_and_stays_bounded),
        ON_GPU(observers_leave_a_capture_whole),
        cmocka_unit_test(trouble_with_a_trace_is_reported),
        cmocka_unit_test(traces_do_not_share_a_file),
        ON_BOTH(no_completion_names_a_kernel_that_a_hook_destroyed),
        ON_CPU(a_child_forked_during_a_delivery_gets_its_own_completions),
        ON_BOTH(subscribers_come_and_go_while_threads_launch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

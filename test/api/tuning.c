/* A call that tunes: what it leaves in memory, the hooks that it runs, and the configs it tries. */
#include "test/support/tuned.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    N = 300,
    MOST_CALLERS = 6,
    HALVES = 4096,
    HALF_ONE = 0x3c00,
    HALF_TWO = 0x4000
};

/* ---- Memory ---- */

static void the_call_that_tunes_increments_once(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = tuned_increment(host, (kiln_tune_options){0});
    kiln_arg x = host_buffer(host, KILN_F32, N, NULL);
    for (int launches = 1; launches <= 2; launches++) {
        assert_ok(kiln_launch(kernel, NULL, ARGS(x, kiln_int(N))));
        assert_all(host, x, (float)launches);
    }
    assert_int_equal(host_event_count(KILN_EVENT_TRIAL), 3);
    assert_int_equal(host_event_count(KILN_EVENT_TUNED), 1);
    kiln_resolution resolution = tuned_resolve(kernel, ARGS(x, kiln_int(N)));
    assert_int_equal(resolution.origin, KILN_ORIGIN_MEASURED);
    assert_true(tuned_trial(resolution, resolution.config->text)->won);
    assert_true(tuned_trial(resolution, "BLOCK=64")->nanoseconds > 0);
}

static void an_output_that_aliases_an_input_is_restored(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel =
        tuned_kernel(host, "add_one", BY_BLOCKS, NULL, (kiln_tune_options){.space = THREE_BLOCKS});
    kiln_arg x = host_buffer(host, KILN_F32, N, NULL);
    assert_ok(kiln_launch(kernel, NULL, ARGS(x, x, kiln_int(N))));
    assert_all(host, x, 1);
}

static void a_losers_stores_do_not_outlive_it(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel =
        tuned_kernel(host, "leave_mark", "1", NULL, (kiln_tune_options){.space = "BLOCK=range(4)"});
    kiln_arg out = host_buffer(host, KILN_I64, 4, NULL);
    assert_ok(kiln_launch(kernel, NULL, ARGS(out)));
    int64_t winner = tuned_value(tuned_resolve(kernel, ARGS(out)).config, "BLOCK");
    for (int i = 0; i < 4; i++)
        assert_int_equal(host_read_int(host, out, i), i == winner);
}

static void a_pool_too_large_to_copy_is_launched_untimed(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = tuned_increment(host, (kiln_tune_options){0});
    kiln_arg x = host_buffer(host, KILN_F32, N, NULL);
    kiln_arg pool = kiln_buffer(x.as.data, KILN_F32, INT64_C(20) << 30);
    assert_ok(kiln_launch(kernel, NULL, ARGS(pool, kiln_int(N))));
    assert_all(host, x, 1);
    kiln_resolution resolution = tuned_resolve(kernel, ARGS(pool, kiln_int(N)));
    assert_int_equal(resolution.origin, KILN_ORIGIN_UNTIMED);
    assert_non_null(strstr(resolution.note, "copy_limit"));
    assert_int_equal(host_event_count(KILN_EVENT_TUNED), 0);
}

static void *refuse_memory(void *user, uint64_t bytes, kiln_stream stream) {
    (void)user, (void)bytes, (void)stream;
    return NULL;
}

static void release_nothing(void *user, void *memory, kiln_stream stream) {
    (void)user, (void)memory, (void)stream;
    fail_msg("nothing was allocated");
}

static void a_copy_that_cannot_be_had_fails_no_launch(void **state) {
    ((struct host *)*state)->options.allocator =
        (kiln_allocator){refuse_memory, release_nothing, NULL};
    struct host *host = host_of(state);
    kiln_kernel *kernel = tuned_increment(host, (kiln_tune_options){0});
    kiln_arg x = host_buffer(host, KILN_F32, N, NULL);
    assert_ok(kiln_launch(kernel, NULL, ARGS(x, kiln_int(N))));
    assert_all(host, x, 1);
    assert_int_equal(tuned_resolve(kernel, ARGS(x, kiln_int(N))).origin, KILN_ORIGIN_UNTIMED);
}

static kiln_status insist_on_a_copy(void *user, const kiln_call *call, kiln_status launch) {
    return call->args[0]->as.data == user ? KILN_ERROR_INTERNAL : launch;
}

static void a_shared_buffer_is_timed_on_a_copy(void **state) {
    struct host *host = host_of(state);
    kiln_arg x = host_buffer(host, KILN_F32, N, NULL);
    kiln_kernel *kernel = tuned_increment(
        host, (kiln_tune_options){.user = x.as.data, .post_hook = insist_on_a_copy});
    x.flags = KILN_SHARED;
    assert_ok(kiln_launch(kernel, NULL, ARGS(x, kiln_int(N))));
    assert_all(host, x, 1);
    assert_int_equal(host_event_count(KILN_EVENT_TUNED), 1);
}

static void a_write_through_a_loaded_pointer_is_timed_only_on_a_promise(void **state) {
    struct host *host = host_of(state);
    for (int promised = 0; promised < 2; promised++) {
        kiln_tune_options tuning = {.space = THREE_BLOCKS,
                                    .flags = promised ? KILN_TUNE_CONTAINED : 0};
        kiln_kernel *kernel = tuned_kernel(host, "through_table", "1", NULL, tuning);
        kiln_arg x = host_buffer(host, KILN_F32, 1, NULL);
        kiln_arg table = host_buffer(host, KILN_I64, 1, &x.as.data);
        assert_ok(kiln_launch(kernel, NULL, ARGS(table, promised ? x : kiln_none())));
        assert_all(host, x, 1);
        assert_int_equal(host_event_count(KILN_EVENT_TUNED), promised);
    }
}

static void tuning_and_timing_alone_change_nothing(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = tuned_increment(host, (kiln_tune_options){0});
    kiln_arg x = host_buffer(host, KILN_F32, N, NULL);
    kiln_resolution resolution = {.size = sizeof resolution};
    uint64_t times[3];
    assert_ok(kiln_kernel_tune(kernel, NULL, ARGS(x, kiln_int(N)), NULL, &resolution));
    assert_ok(kiln_kernel_time(kernel, NULL, ARGS(x, kiln_int(N)), NULL, times));
    assert_int_equal(resolution.trial_count, 3);
    assert_true(0 < times[0] && times[0] <= times[1] && times[1] <= times[2]);
    assert_all(host, x, 0);
}

/* ---- Hooks ---- */

static kiln_arg half_ones(struct host *host) {
    uint16_t ones[HALVES];
    for (int i = 0; i < HALVES; i++)
        ones[i] = HALF_ONE;
    return host_buffer(host, KILN_F16, HALVES, ones);
}

static kiln_status zero_z(void *user, const kiln_call *call) {
    (void)user;
    return kiln_fill(call->runtime, call->stream, call->args[2]->as.data, 0,
                     2 * (uint64_t)call->args[2]->count);
}

/* With one config and with several, from the source and from C; each cold, then warm. */
static void accumulate_every_way(struct host *host) {
    const kiln_config configs[] = {{.text = "BLOCK=256", .pre_hook = zero_z},
                                   {.text = "BLOCK=2048", .pre_hook = zero_z}};
    kiln_kernel *kernels[4] = {
        tuned_kernel(host, "accumulate_one", BY_BLOCKS, NULL, (kiln_tune_options){0}),
        tuned_kernel(host, "accumulate_many", BY_BLOCKS, NULL, (kiln_tune_options){0}),
    };
    for (uint32_t count = 1; count <= 2; count++)
        assert_ok(tuned_register(
            host_load(host, "tuned.py"), "accumulate",
            (kiln_kernel_options){.configs = configs, .config_count = count, .grid = BY_BLOCKS},
            (kiln_tune_options){0}, &kernels[1 + count]));
    for (uint32_t i = 0; i < 2 * LENGTH(kernels); i++) {
        kiln_arg z = half_ones(host);
        uint16_t sums[HALVES];
        assert_ok(kiln_launch(kernels[i / 2], NULL,
                              ARGS(half_ones(host), half_ones(host), z, kiln_int(HALVES))));
        host_read(host, z, sums);
        for (int j = 0; j < HALVES; j++)
            assert_int_equal(sums[j], HALF_TWO);
    }
}

static void in_a_new_process(void **state) {
    struct host *host = *state;
    host->options.cache_folder = getenv("KILN_CACHE_DIR");
    accumulate_every_way(host_of(state));
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE), 0);
    assert_int_equal(host_event_count(KILN_EVENT_TRIAL), 0);
}

static void a_configs_hook_runs_cold_warm_and_in_a_new_process(void **state) {
    struct host *host = host_of(state);
    accumulate_every_way(host);
    assert_int_equal(host_event_count(KILN_EVENT_TUNED), 2);
    char cache[320];
    snprintf(cache, sizeof cache, "KILN_CACHE_DIR=%s", host->cache);
    const char *device = host->options.device == KILN_DEVICE_CPU ? "cpu" : "gpu";
    assert_int_equal(host_run_self("again", device, (const char *[]){cache, NULL}), 0);
}

static void a_config_that_a_launch_names_keeps_the_kernels_hook(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel =
        tuned_kernel(host, "accumulate_many", BY_BLOCKS, NULL, (kiln_tune_options){0});
    kiln_arg one = host_buffer(host, KILN_F32, 1, &(float){1});
    kiln_arg z = host_buffer(host, KILN_F32, 1, &(float){100});
    const kiln_config configs[] = {{.text = "BLOCK=512"}, {.text = "BLOCK=16"}};
    for (uint32_t i = 0; i < LENGTH(configs); i++) {
        kiln_launch_options options = {.size = sizeof options, .config = &configs[i]};
        assert_ok(kiln_launch_with(kernel, NULL, ARGS(one, one, z, kiln_int(1)), &options));
        assert_all(host, z, 2);
    }
}

struct diary {
    char letters[4096];
    size_t length;
};

static kiln_status note(struct diary *diary, char letter) {
    diary->letters[diary->length++] = letter;
    return KILN_OK;
}

static kiln_status note_config(void *diary, const kiln_call *call) {
    (void)call;
    return note(diary, 'c');
}

static kiln_status note_before(void *diary, const kiln_call *call, int reset_only) {
    (void)call;
    return note(diary, reset_only ? 'r' : 'b');
}

static kiln_status note_after(void *diary, const kiln_call *call, kiln_status launch) {
    (void)call;
    return note(diary, launch == KILN_OK ? 'a' : '!');
}

static void note_launch(void *diary, const kiln_event *event, uint64_t *slot) {
    (void)slot;
    if (event->kind == KILN_EVENT_ENTER)
        note(diary, event->flags & KILN_TRIAL ? 't' : 'L');
}

static void hooks_fire_in_tritons_order(void **state) {
    struct host *host = host_of(state);
    struct diary diary = {0};
    const kiln_config configs[] = {{.text = "BLOCK=64", .pre_hook = note_config, .user = &diary},
                                   {.text = "BLOCK=128", .pre_hook = note_config, .user = &diary}};
    kiln_kernel *kernel;
    kiln_subscription *subscription;
    assert_ok(tuned_register(
        host_load(host, "tuned.py"), "increment",
        (kiln_kernel_options){.configs = configs, .config_count = 2, .grid = BY_BLOCKS},
        (kiln_tune_options){.user = &diary, .pre_hook = note_before, .post_hook = note_after},
        &kernel));
    assert_ok(
        kiln_subscribe(&(kiln_subscriber){sizeof(kiln_subscriber), KILN_EVENT_BIT(KILN_EVENT_ENTER),
                                          note_launch, &diary},
                       &subscription));
    kiln_arg x = host_buffer(host, KILN_F32, N, NULL);
    for (int i = 0; i < 2; i++)
        assert_ok(kiln_launch(kernel, NULL, ARGS(x, kiln_int(N))));
    assert_ok(kiln_unsubscribe(subscription));
    const char *rest = diary.letters;
    while (!strncmp(rest, "cbta", 4))
        rest += 4;
    assert_true(rest - diary.letters >= 16);
    assert_string_equal(rest, "rcLcL");
}

static void reset_to_zero_acts_only_on_the_call_that_tunes(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernels[] = {
        tuned_kernel(host, "accumulate_reset", BY_BLOCKS, NULL, (kiln_tune_options){0}),
        tuned_kernel(host, "accumulate", BY_BLOCKS, NULL,
                     (kiln_tune_options){.space = THREE_BLOCKS, .reset_to_zero = "z"}),
    };
    kiln_arg one = host_buffer(host, KILN_F32, 1, &(float){1});
    for (uint32_t i = 0; i < LENGTH(kernels); i++) {
        kiln_arg z = host_buffer(host, KILN_F32, 1, &(float){100});
        for (int launches = 1; launches <= 2; launches++) {
            assert_ok(kiln_launch(kernels[i], NULL, ARGS(one, one, z, kiln_int(1))));
            assert_all(host, z, (float)(2 * launches));
        }
    }
}

struct spy {
    struct host *host;
    float seen_in_trial;
};

static void spy_on_y(void *user, const kiln_event *event, uint64_t *slot) {
    (void)slot;
    struct spy *spy = user;
    if (event->kind == KILN_EVENT_ENTER && event->flags & KILN_TRIAL)
        spy->seen_in_trial = host_read_float(spy->host, *event->call->args[1], 0);
}

static void the_tuners_hooks_run_from_the_source(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel =
        tuned_kernel(host, "accumulate_hooked", BY_BLOCKS, NULL, (kiln_tune_options){0});
    kiln_arg x = host_buffer(host, KILN_F32, 1, &(float){1});
    kiln_arg y = host_buffer(host, KILN_F32, 1, &(float){2});
    kiln_arg z = host_buffer(host, KILN_F32, 1, NULL);
    struct spy spy = {host, 0};
    kiln_subscription *subscription;
    assert_ok(kiln_subscribe(&(kiln_subscriber){sizeof(kiln_subscriber),
                                                KILN_EVENT_BIT(KILN_EVENT_ENTER), spy_on_y, &spy},
                             &subscription));
    kiln_status status = kiln_launch(kernel, NULL, ARGS(x, y, z, kiln_int(1)));
    assert_ok(kiln_unsubscribe(subscription));
    assert_ok(status);
    assert_true(spy.seen_in_trial == 0.5F);
    assert_all(host, y, 2);
    assert_all(host, z, 13);
}

static void a_hook_fills_only_a_strided_tensors_own_elements(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = tuned_kernel(host, "fill_first", "1", NULL, (kiln_tune_options){0});
    kiln_arg out = host_buffer(host, KILN_I64, 16, NULL);
    assert_ok(kiln_launch(
        kernel, NULL,
        ARGS(kiln_tensor(out.as.data, KILN_I64, 2, (int64_t[]){2, 5}, (int64_t[]){8, 1}))));
    for (int i = 1; i < 16; i++)
        assert_int_equal(host_read_int(host, out, i), i % 8 < 5 ? (INT64_C(1) << 40) + 3 : 0);
}

static void a_hook_shapes_a_descriptor(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel =
        tuned_kernel(host, "double_in_place", "128 // BLOCK", NULL, (kiln_tune_options){0});
    float ones[128];
    for (uint32_t i = 0; i < LENGTH(ones); i++)
        ones[i] = 1;
    kiln_arg x = host_buffer(host, KILN_F32, 128, ones);
    kiln_arg descriptor = kiln_descriptor(
        kiln_tensor(x.as.data, KILN_F32, 1, (int64_t[]){128}, NULL), (int64_t[]){4});
    descriptor.flags = KILN_SHARED;
    for (int launches = 1; launches <= 2; launches++) {
        assert_ok(kiln_launch(kernel, NULL, ARGS(descriptor)));
        assert_all(host, x, (float)(2 * launches));
    }
    assert_int_equal(tuned_resolve(kernel, ARGS(descriptor)).origin, KILN_ORIGIN_MEASURED);
}

static void a_hook_that_cannot_run_is_an_error(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel =
        tuned_kernel(host, "accumulate_peeking", BY_BLOCKS, NULL, (kiln_tune_options){0});
    kiln_arg x = host_buffer(host, KILN_F32, 1, NULL);
    assert_refused(kiln_launch(kernel, NULL, ARGS(x, x, x, kiln_int(1))), KILN_ERROR_UNSUPPORTED,
                   "use a callback in C");
    assert_non_null(strstr(kiln_last_error(), "tuned.py:"));
}

/* ---- Which configs are tried ---- */

static void the_faster_config_wins(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = tuned_kernel(host, "spin", "1", NULL,
                                       (kiln_tune_options){.space = "TURNS=[40000, 2, 20000]"});
    kiln_arg out = host_buffer(host, KILN_F32, 1, NULL);
    assert_ok(kiln_launch(kernel, NULL, ARGS(out)));
    assert_all(host, out, 1.5F);
}

static void count_progress(void *user, const kiln_trial *trial, uint32_t settled, uint32_t known) {
    uint32_t *calls = user;
    assert_int_equal(settled, ++*calls);
    assert_int_equal(trial->won, settled == known);
}

static void a_config_that_fails_is_skipped_with_its_reason(void **state) {
    struct host *host = host_of(state);
    uint32_t calls = 0;
    kiln_tune_options tuning = {
        .space = "BLOCK=[8192, 48, 1, 64, 128]", .user = &calls, .progress = count_progress};
    kiln_kernel *kernel =
        tuned_kernel(host, "increment", "cdiv(n, BLOCK), 1 if BLOCK > 1 else 2**40", NULL, tuning);
    kiln_arg x = host_buffer(host, KILN_F32, N, NULL);
    assert_ok(kiln_launch(kernel, NULL, ARGS(x, kiln_int(N))));
    assert_all(host, x, 1);
    assert_int_equal(calls, 5);
    kiln_resolution resolution = tuned_resolve(kernel, ARGS(x, kiln_int(N)));
    assert_int_equal(tuned_trial(resolution, "BLOCK=8192")->status, KILN_ERROR_STATIC_ASSERT);
    assert_non_null(
        strstr(tuned_trial(resolution, "BLOCK=8192")->reason, "the block is too large"));
    assert_int_equal(tuned_trial(resolution, "BLOCK=48")->status, KILN_ERROR_COMPILE);
    assert_non_null(strstr(tuned_trial(resolution, "BLOCK=1,")->reason, "axis 1 of the grid"));
}

static void a_config_with_too_much_shared_memory_is_skipped(void **state) {
    static const char source[] =
        "@triton.jit\n"
        "def product(a, out, K: tl.constexpr):\n"
        "    i, k = tl.arange(0, 64), tl.arange(0, K)\n"
        "    left = tl.load(a + i[:, None] * K + k[None, :])\n"
        "    right = tl.load(a + k[:, None] * 64 + i[None, :])\n"
        "    tl.store(out + i[:, None] * 64 + i[None, :], tl.dot(left, right))\n";
    struct host *host = host_of(state);
    kiln_kernel *kernel;
    assert_ok(tuned_register(host_module(host, source), "product",
                             (kiln_kernel_options){.grid = "1"},
                             (kiln_tune_options){.space = "K=[2048, 16], num_warps=[8]"}, &kernel));
    const kiln_arg args[] = {host_buffer(host, KILN_F16, 64 * 2048, NULL),
                             host_buffer(host, KILN_F32, 64 * 64, NULL)};
    assert_ok(kiln_launch(kernel, NULL, args, 2));
    const kiln_trial *large = tuned_trial(tuned_resolve(kernel, args, 2), "K=2048");
    assert_int_equal(large->status, KILN_ERROR_RESOURCES);
    assert_non_null(strstr(large->reason, "shared memory"));
}

static void when_every_config_fails_each_reason_is_given(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = tuned_increment(host, (kiln_tune_options){.space = "BLOCK=[8192, 48]"});
    kiln_arg x = host_buffer(host, KILN_F32, N, NULL);
    assert_refused(kiln_launch(kernel, NULL, ARGS(x, kiln_int(N))), KILN_ERROR_STATIC_ASSERT,
                   "the block is too large");
    assert_non_null(strstr(kiln_last_error(), "[BLOCK=48"));
    assert_non_null(strstr(kiln_last_error(), "power of"));
}

static void comparison_reports_the_config_that_disagrees(void **state) {
    struct host *host = host_of(state);
    kiln_tune_options tuning = {.space = "BLOCK=[64, 32, 128]", .flags = KILN_TUNE_COMPARE};
    kiln_kernel *kernel = tuned_kernel(host, "wrong_when_wide", "1", NULL, tuning);
    kiln_arg out = host_buffer(host, KILN_F32, 4, NULL);
    assert_ok(kiln_launch(kernel, NULL, ARGS(out)));
    assert_all(host, out, 2);
    assert_non_null(strstr(tuned_trial(tuned_resolve(kernel, ARGS(out)), "BLOCK=64")->reason,
                           "out[0] is 3, not 2"));
}

static void the_source_prunes_and_ranks(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel =
        tuned_kernel(host, "increment_pruned", BY_BLOCKS, NULL, (kiln_tune_options){0});
    kiln_arg x = host_buffer(host, KILN_F32, N, NULL);
    assert_ok(kiln_launch(kernel, NULL, ARGS(x, kiln_int(N))));
    kiln_resolution resolution = tuned_resolve(kernel, ARGS(x, kiln_int(N)));
    assert_int_equal(resolution.trial_count, 2); /* 0.4 of the six, not of the four that fit */
    assert_ptr_equal(tuned_trial(resolution, "BLOCK=128"), resolution.trials[0]);
    assert_ptr_equal(tuned_trial(resolution, "BLOCK=64"), resolution.trials[1]);
    assert_refused(kiln_launch(kernel, NULL, ARGS(x, kiln_int(5))), KILN_ERROR_ARGUMENT,
                   "left no config");
}

static double prefer_wide(void *user, const kiln_call *call) {
    (void)user;
    int64_t block = tuned_value(call->config, "BLOCK");
    return block == 256 ? -1 : 1.0 / (double)block;
}

static void the_host_constrains_and_ranks(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel =
        tuned_increment(host, (kiln_tune_options){.space = "BLOCK=[2**k for k in range(5, 11)]",
                                                  .constraints = "BLOCK <= n",
                                                  .perf_model = prefer_wide,
                                                  .top_k = 1});
    kiln_arg x = host_buffer(host, KILN_F32, N, NULL);
    assert_ok(kiln_launch(kernel, NULL, ARGS(x, kiln_int(N))));
    assert_int_equal(tuned_value(tuned_resolve(kernel, ARGS(x, kiln_int(N))).config, "BLOCK"), 128);
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE), 1);
}

static void heuristics_run_on_both_sides_of_the_choice(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = tuned_kernel(host, "layered", "1", NULL, (kiln_tune_options){0});
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    static const int64_t columns[] = {4, 9, 12, 8};
    for (uint32_t i = 0; i < LENGTH(columns); i++) {
        bool is_wide = columns[i] > 8;
        kiln_arg x =
            kiln_tensor(out.as.data, KILN_F16, 2, (int64_t[]){0, columns[i]}, (int64_t[]){48, 1});
        assert_ok(kiln_launch(kernel, NULL, ARGS(out, x)));
        const kiln_config *config = tuned_resolve(kernel, ARGS(out, x)).config;
        int64_t block = tuned_value(config, "BLOCK");
        assert_int_equal(host_read_int(host, out, 0), 100 * block + 10 * is_wide + (block == 16));
        assert_int_equal(config->num_warps, is_wide ? 2 : 1);
    }
    assert_int_equal(host_event_count(KILN_EVENT_TUNED), 2);
}

/* ---- Threads and faults ---- */

struct caller {
    kiln_kernel *kernel;
    pthread_barrier_t *start;
    kiln_arg x;
    kiln_status status;
};

static void *launch_together(void *data) {
    struct caller *caller = data;
    pthread_barrier_wait(caller->start);
    caller->status = kiln_launch(caller->kernel, NULL, ARGS(caller->x, kiln_int(N)));
    return NULL;
}

/* Each caller launches its kernel at the same moment, and must see one increment. */
static void launch_from_threads(struct host *host, struct caller *callers, int count) {
    pthread_barrier_t start;
    pthread_t threads[MOST_CALLERS];
    pthread_barrier_init(&start, NULL, (unsigned)count);
    for (int i = 0; i < count; i++) {
        callers[i].start = &start;
        callers[i].x = host_buffer(host, KILN_F32, N, NULL);
        pthread_create(&threads[i], NULL, launch_together, &callers[i]);
    }
    for (int i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(callers[i].status, KILN_OK);
        assert_all(host, callers[i].x, 1);
    }
    pthread_barrier_destroy(&start);
}

static void threads_tune_a_key_once(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = tuned_increment(host, (kiln_tune_options){0});
    struct caller callers[MOST_CALLERS];
    for (int i = 0; i < MOST_CALLERS; i++)
        callers[i] = (struct caller){.kernel = kernel};
    launch_from_threads(host, callers, MOST_CALLERS);
    assert_int_equal(host_event_count(KILN_EVENT_TUNED), 1);
}

static void a_failure_while_tuning_restores_memory_and_stores_nothing(void **state) {
    enum {
        CUDA_ERROR_INVALID_VALUE = 1,
        CUDA_ERROR_ILLEGAL_ADDRESS = 700
    };
    struct host *host = host_of(state);
    const struct sim_control *simulator = host_simulator();
    SKIP_UNLESS(simulator, "only the simulator can be made to fail");
    kiln_kernel *kernel = tuned_increment(host, (kiln_tune_options){0});
    kiln_arg x = host_buffer(host, KILN_F32, N, NULL);
    struct sim_counters before = simulator->counters();
    simulator->fail_call("cuLaunchKernelEx", 3, CUDA_ERROR_INVALID_VALUE);
    assert_refused(kiln_launch(kernel, NULL, ARGS(x, kiln_int(N))), KILN_ERROR_DRIVER,
                   "tuning increment");
    assert_all(host, x, 0);
    simulator->fail_call("cuStreamSynchronize", 2, CUDA_ERROR_ILLEGAL_ADDRESS);
    assert_refused(kiln_launch(kernel, NULL, ARGS(x, kiln_int(N))), KILN_ERROR_DEVICE_LOST,
                   "tuning increment");
    assert_int_equal(simulator->counters().live_bytes, before.live_bytes);
    assert_int_equal(simulator->counters().live_events, before.live_events);
    host_restart(host);
    assert_int_equal(
        tuned_resolve(tuned_increment(host, (kiln_tune_options){0}), ARGS(x, kiln_int(N))).origin,
        KILN_ORIGIN_UNTIMED);
}

/* Who is between a trial's two hooks, and whether two ever were. */
struct track {
    atomic_int runners;
    atomic_bool was_shared;
};

static kiln_status enter_track(void *user, const kiln_call *call, int reset_only) {
    struct track *track = user;
    (void)call;
    if (!reset_only && track->runners++)
        track->was_shared = true;
    usleep(2000);
    return KILN_OK;
}

static kiln_status leave_track(void *user, const kiln_call *call, kiln_status launch) {
    (void)call;
    ((struct track *)user)->runners--;
    return launch;
}

static void different_kernels_take_turns_to_be_timed(void **state) {
    enum {
        THREADS = 3
    };
    struct host *host = host_of(state);
    struct track track = {0};
    kiln_tune_options tuning = {.flags = KILN_TUNE_AFRESH,
                                .pre_hook = enter_track,
                                .post_hook = leave_track,
                                .user = &track};
    struct caller callers[THREADS];
    for (int i = 0; i < THREADS; i++)
        callers[i] = (struct caller){.kernel = tuned_increment(host, tuning)};
    launch_from_threads(host, callers, THREADS);
    assert_int_equal(host_event_count(KILN_EVENT_TUNED), THREADS);
    assert_false(track.was_shared);
}

static void a_clone_never_ruins_a_capture(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel =
        tuned_kernel(host, "accumulate_cloning", BY_BLOCKS, NULL, (kiln_tune_options){0});
    kiln_arg x = host_buffer(host, KILN_F32, N, NULL);
    kiln_arg args[] = {x, x, host_buffer(host, KILN_F32, N, NULL), kiln_int(N)};
    assert_ok(kiln_launch(kernel, NULL, args, 4));
    kiln_stream stream = tuned_begin_capture(host);
    assert_refused(kiln_launch(kernel, stream, args, 4), KILN_ERROR_UNSUPPORTED, "allocator");
    tuned_end_capture(host, stream);
}

static void num_ctas_changes_no_result(void **state) {
    struct host *host = host_of(state);
    kiln_module *module = host_load(host, "tuned.py");
    kiln_arg x = host_buffer(host, KILN_F32, N, NULL);
    kiln_kernel *kernel = host_kernel(module, "increment", BY_BLOCKS, "BLOCK=64, num_ctas=4");
    assert_ok(kiln_launch(kernel, NULL, ARGS(x, kiln_int(N))));
    assert_all(host, x, 1);
}

int main(int count, char **words) {
    const struct CMUnitTest again[][1] = {{ON_CPU(in_a_new_process)}, {ON_GPU(in_a_new_process)}};
    if (count == 3)
        return cmocka_run_group_tests(again[!strcmp(words[2], "gpu")], NULL, NULL);
    const struct CMUnitTest tests[] = {
        ON_BOTH(the_call_that_tunes_increments_once),
        ON_BOTH(an_output_that_aliases_an_input_is_restored),
        ON_BOTH(a_losers_stores_do_not_outlive_it),
        ON_BOTH(a_pool_too_large_to_copy_is_launched_untimed),
        ON_BOTH(a_copy_that_cannot_be_had_fails_no_launch),
        ON_BOTH(a_shared_buffer_is_timed_on_a_copy),
        ON_BOTH(a_write_through_a_loaded_pointer_is_timed_only_on_a_promise),
        ON_BOTH(tuning_and_timing_alone_change_nothing),
        ON_BOTH(a_configs_hook_runs_cold_warm_and_in_a_new_process),
        ON_CPU(a_config_that_a_launch_names_keeps_the_kernels_hook),
        ON_BOTH(hooks_fire_in_tritons_order),
        ON_BOTH(reset_to_zero_acts_only_on_the_call_that_tunes),
        ON_BOTH(the_tuners_hooks_run_from_the_source),
        ON_BOTH(a_hook_fills_only_a_strided_tensors_own_elements),
        ON_BOTH(a_hook_shapes_a_descriptor),
        ON_CPU(a_hook_that_cannot_run_is_an_error),
        ON_BOTH(the_faster_config_wins),
        ON_BOTH(a_config_that_fails_is_skipped_with_its_reason),
        ON_GPU(a_config_with_too_much_shared_memory_is_skipped),
        ON_CPU(when_every_config_fails_each_reason_is_given),
        ON_BOTH(comparison_reports_the_config_that_disagrees),
        ON_CPU(the_source_prunes_and_ranks),
        ON_CPU(the_host_constrains_and_ranks),
        ON_BOTH(heuristics_run_on_both_sides_of_the_choice),
        ON_BOTH(threads_tune_a_key_once),
        ON_BOTH(different_kernels_take_turns_to_be_timed),
        ON_GPU(a_clone_never_ruins_a_capture),
        ON_BOTH(num_ctas_changes_no_result),
        ON_GPU(a_failure_while_tuning_restores_memory_and_stores_nothing),
    };
    if (count == 2)
        cmocka_set_test_filter(words[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Tuning in a server: stored results, keys, pins, capture, preparing, freezing, the background. */
#include "test/support/shell.h"
#include "test/support/tuned.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    N = 300
};

static kiln_resolution resolve(kiln_kernel *kernel, int64_t n) {
    return tuned_resolve(kernel, ARGS(kiln_buffer(NULL, KILN_F32, 0), kiln_int(n)));
}

static void launch_and_check(struct host *host, kiln_kernel *kernel, int64_t n) {
    kiln_arg x = host_buffer(host, KILN_F32, n, NULL);
    assert_ok(kiln_launch(kernel, NULL, ARGS(x, kiln_int(n))));
    assert_all(host, x, 1);
}

/* Winners for n = 40 and n = 4000, as an export would give them. */
static void import_two(kiln_kernel *kernel, const char *small, const char *large) {
    char json[1024];
    snprintf(json, sizeof json,
             "{\"format\": \"kiln tuning results\", \"version\": 1, \"kernel\": \"increment\", "
             "\"results\": ["
             "{\"key\": \"n=40; x:fp32\", \"family\": \"n=?; x:fp32\", \"integers\": [40],"
             " \"winner\": \"BLOCK=%s, num_warps=4, num_stages=3\"},"
             "{\"key\": \"n=4000; x:fp32\", \"family\": \"n=?; x:fp32\", \"integers\": [4000],"
             " \"winner\": \"BLOCK=%s, num_warps=4, num_stages=3\"}]}",
             small, large);
    assert_ok(kiln_kernel_import_winners(kernel, json));
}

/* ---- Stored results ---- */

static void a_result_outlives_its_process(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = tuned_increment(host, (kiln_tune_options){0});
    launch_and_check(host, kernel, N);
    int64_t winner = tuned_value(resolve(kernel, N).config, "BLOCK");
    uint64_t time = tuned_trial(resolve(kernel, N), "BLOCK=32")->nanoseconds;

    host_restart(host);
    kernel = tuned_increment(host, (kiln_tune_options){0});
    launch_and_check(host, kernel, N);
    assert_int_equal(resolve(kernel, N).origin, KILN_ORIGIN_STORED);
    assert_int_equal(tuned_value(resolve(kernel, N).config, "BLOCK"), winner);
    assert_int_equal(tuned_trial(resolve(kernel, N), "BLOCK=32")->nanoseconds, time);
    assert_int_equal(host_event_count(KILN_EVENT_TUNED), 1);

    launch_and_check(host, tuned_increment(host, (kiln_tune_options){.flags = KILN_TUNE_AFRESH}),
                     N);
    assert_int_equal(host_event_count(KILN_EVENT_TUNED), 2);
}

/* Whether a new process would find a winner for that length. */
static bool is_stored(struct host *host, int64_t n) {
    usleep(5000);
    return resolve(tuned_increment(host, (kiln_tune_options){0}), n).origin == KILN_ORIGIN_STORED;
}

static void results_count_towards_the_caches_limit(void **state) {
    struct host *host = host_of(state);
    host->options.cache_limit = 4096;
    host_restart(host);
    kiln_kernel *kernel = tuned_increment(host, (kiln_tune_options){0});
    for (int64_t n = 16; n <= 256; n += 16) {
        launch_and_check(host, kernel, n);
        assert_true(is_stored(host, n));
    }
    assert_false(is_stored(host, 16));
    assert_ok(kiln_cache_prune(host->runtime, 0));
    assert_false(is_stored(host, 256));
}

static void a_result_belongs_to_its_configs_types_and_target(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = tuned_increment(host, (kiln_tune_options){0});
    launch_and_check(host, kernel, N);
    assert_int_equal(
        tuned_resolve(kernel, ARGS(kiln_buffer(NULL, KILN_F16, 0), kiln_int(N))).origin,
        KILN_ORIGIN_UNTIMED);
    assert_int_equal(
        resolve(tuned_increment(host, (kiln_tune_options){.space = "BLOCK=[32, 64, 128, 256]"}), N)
            .origin,
        KILN_ORIGIN_UNTIMED);
    host->options.target = "sm_75";
    host_restart(host);
    assert_int_equal(resolve(tuned_increment(host, (kiln_tune_options){0}), N).origin,
                     KILN_ORIGIN_UNTIMED);
}

static int look_in(const char *cache) {
    void *state;
    host_on_gpu(&state);
    ((struct host *)state)->options.cache_folder = cache;
    bool is_found = is_stored(host_of(&state), N);
    host_tear_down(&state);
    return is_found;
}

static void a_result_belongs_to_its_card(void **state) {
    struct host *host = host_of(state);
    SKIP_UNLESS(host_simulator(), "only the simulator can be another card");
    launch_and_check(host, tuned_increment(host, (kiln_tune_options){0}), N);
    assert_int_equal(host_run_self("look", host->cache, NULL), true);
    assert_int_equal(
        host_run_self("look", host->cache, (const char *[]){"KILN_SIM_NAME=Another", NULL}), false);
}

static kiln_kernel *register_step(struct host *host, int step) {
    char source[256];
    snprintf(source, sizeof source,
             "@triton.jit\n"
             "def step(x, n, BLOCK: tl.constexpr):\n"
             "    tl.store(x + tl.arange(0, BLOCK), %d)\n",
             step);
    kiln_kernel *kernel;
    assert_ok(tuned_register(host_module(host, source), "step", (kiln_kernel_options){.grid = "1"},
                             (kiln_tune_options){.space = THREE_BLOCKS}, &kernel));
    return kernel;
}

static void a_result_belongs_to_its_kernels_code(void **state) {
    struct host *host = host_of(state);
    kiln_arg x = host_buffer(host, KILN_F32, N, NULL);
    assert_ok(kiln_launch(register_step(host, 1), NULL, ARGS(x, kiln_int(N))));
    assert_int_equal(resolve(register_step(host, 1), N).origin, KILN_ORIGIN_STORED);
    assert_int_equal(resolve(register_step(host, 2), N).origin, KILN_ORIGIN_UNTIMED);
}

static void an_unusable_result_is_a_miss(void **state) {
    static const char *const damage[] = {
        "sed -i 's/\"winner\": \"BLOCK=[0-9]*/\"winner\": \"BLOCK=8192/'", /* it does not build */
        "sed -i 's/\"winner\": \"BLOCK=[0-9]*/\"winner\": \"BLOCK=256/'",  /* it is no candidate */
        "sed -i 's/\"version\": 1/\"version\": 2/'",
        "truncate -s 200",
        "chmod 666",
    };
    struct host *host = host_of(state);
    for (uint32_t i = 0; i <= LENGTH(damage); i++) {
        launch_and_check(
            host, tuned_increment(host, (kiln_tune_options){.space = "BLOCK=[8192, 64, 128]"}), N);
        assert_int_equal(host_event_count(KILN_EVENT_TUNED), i + 1);
        if (i < LENGTH(damage))
            shell(0, "%s %s/tuning/increment-*/*.json", damage[i], host->cache);
    }
}

static int first_key;

/* Its keys overlap those of the other writers. */
static void as_one_writer(void **state) {
    struct host *host = *state;
    host->options.cache_folder = getenv("KILN_CACHE_DIR");
    kiln_kernel *kernel = tuned_increment(host_of(state), (kiln_tune_options){0});
    for (int n = first_key; n < first_key + 6; n++)
        launch_and_check(host, kernel, n);
}

static void writers_in_many_processes_lose_nothing(void **state) {
    struct host *host = host_of(state);
    shell(0, "printf '2\\n3\\n4\\n5\\n' | KILN_CACHE_DIR=%s xargs -n 1 -P 4 /proc/%d/exe write",
          host->cache, (int)getpid());
    kiln_kernel *kernel = tuned_increment(host, (kiln_tune_options){0});
    for (int n = 2; n <= 10; n++)
        assert_int_equal(resolve(kernel, n).origin, KILN_ORIGIN_STORED);
}

static void winners_are_exported_and_imported(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = tuned_increment(host, (kiln_tune_options){0});
    launch_and_check(host, kernel, N);
    int64_t winner = tuned_value(resolve(kernel, N).config, "BLOCK");
    char *json = NULL;
    assert_ok(kiln_kernel_export_winners(tuned_increment(host, (kiln_tune_options){0}),
                                         host_keep_text, &json));
    assert_non_null(strstr(json, "\"key\": \"n=300; x:fp32\""));

    host->options.flags = KILN_NO_DISK_CACHE;
    host_restart(host);
    kernel = tuned_increment(host, (kiln_tune_options){0});
    assert_ok(kiln_kernel_import_winners(kernel, json));
    launch_and_check(host, kernel, N);
    assert_int_equal(tuned_value(resolve(kernel, N).config, "BLOCK"), winner);
    assert_int_equal(host_event_count(KILN_EVENT_TUNED), 1);

    assert_refused(kiln_kernel_import_winners(
                       tuned_kernel(host, "serve", "1", NULL, (kiln_tune_options){0}), json),
                   KILN_ERROR_ARGUMENT, "winners of increment");
    assert_refused(kiln_kernel_import_winners(kernel, "[\n1,"), KILN_ERROR_ARGUMENT,
                   "not tuning results: at line 2");
    char marked[8192];
    snprintf(marked, sizeof marked, "\xef\xbb\xbf%s", json);
    assert_ok(kiln_kernel_import_winners(kernel, marked));
    free(json);
}

/* ---- Keys ---- */

static void an_empty_input_launches_and_stores_nothing(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = tuned_kernel(host, "increment", BY_BLOCKS, NULL,
                                       (kiln_tune_options){.space = THREE_BLOCKS});
    kiln_arg nothing = kiln_buffer(NULL, KILN_F32, 0);
    assert_ok(kiln_launch(kernel, NULL, ARGS(nothing, kiln_int(0))));
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE) + host_event_count(KILN_EVENT_TRIAL), 0);
    assert_ok(kiln_runtime_freeze(host->runtime, KILN_FROZEN_STRICT));
    assert_ok(kiln_launch(kernel, NULL, ARGS(nothing, kiln_int(0))));
    assert_ok(kiln_runtime_freeze(host->runtime, KILN_THAWED));
    launch_and_check(host, kernel, N);
    assert_ok(kiln_launch(kernel, NULL, ARGS(nothing, kiln_int(0))));
    assert_int_equal(host_event_count(KILN_EVENT_TUNED), 1);
}

static void bucketed_keys_share_a_winner_and_keep_exact_grids(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = tuned_increment(host, (kiln_tune_options){.flags = KILN_TUNE_BUCKETS});
    for (int n = 257; n <= 512; n += 51) {
        launch_and_check(host, kernel, n);
        kiln_resolution resolution = resolve(kernel, n);
        assert_int_equal(resolution.grid[0], (n - 1) / tuned_value(resolution.config, "BLOCK") + 1);
    }
    assert_int_equal(host_event_count(KILN_EVENT_TUNED), 1);
    launch_and_check(host, kernel, 513);
    assert_int_equal(host_event_count(KILN_EVENT_TUNED), 2);

    kernel = tuned_kernel(host, "increment", BY_BLOCKS, "n // 100",
                          (kiln_tune_options){.space = THREE_BLOCKS});
    for (int n = 100; n < 200; n += 33)
        launch_and_check(host, kernel, n);
    assert_int_equal(host_event_count(KILN_EVENT_TUNED), 3);
}

static void tuning_stops_at_the_key_limit(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = tuned_increment(host, (kiln_tune_options){.key_limit = 2});
    for (int n = 2; n < 30; n++)
        launch_and_check(host, kernel, n);
    assert_int_equal(host_event_count(KILN_EVENT_TUNED), 2);
    assert_int_equal(resolve(kernel, 29).origin, KILN_ORIGIN_NEAREST);
    assert_ptr_equal(resolve(kernel, 29).config, resolve(kernel, 3).config);
}

/* ---- Pins ---- */

static void a_pin_fixes_some_parameters_or_all(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel =
        tuned_increment(host, (kiln_tune_options){.space = THREE_BLOCKS ", num_warps=[1, 2]"});
    assert_ok(kiln_kernel_pin(kernel, &(kiln_config){.text = "BLOCK=64"}));
    launch_and_check(host, kernel, N);
    assert_int_equal(resolve(kernel, N).trial_count, 2);
    assert_int_equal(tuned_value(resolve(kernel, N).config, "BLOCK"), 64);

    assert_ok(kiln_kernel_pin(kernel, &(kiln_config){.text = "BLOCK=16", .num_warps = 8}));
    launch_and_check(host, kernel, N);
    assert_string_equal(resolve(kernel, N).config->text, "BLOCK=16, num_warps=8, num_stages=3");
    assert_int_equal(host_event_count(KILN_EVENT_TUNED), 1);

    assert_ok(kiln_kernel_pin(kernel, NULL));
    launch_and_check(host, kernel, N);
    assert_int_equal(resolve(kernel, N).trial_count, 6);
    assert_refused(kiln_kernel_pin(kernel, &(kiln_config){.text = "BLOK=16"}), KILN_ERROR_ARGUMENT,
                   "'BLOK'");
    assert_refused(kiln_kernel_pin(kernel, &(kiln_config){.text = "n=16"}), KILN_ERROR_ARGUMENT,
                   "'n'");
}

/* ---- Capture and freezing ---- */

static void a_first_call_under_capture_is_not_timed(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = tuned_increment(host, (kiln_tune_options){0});
    kiln_arg x = host_buffer(host, KILN_F32, N, NULL);
    kiln_stream stream = tuned_begin_capture(host);
    for (int i = 0; i < 2; i++)
        assert_ok(kiln_launch(kernel, stream, ARGS(x, kiln_int(N))));
    tuned_end_capture(host, stream);
    assert_all(host, x, 2);
    assert_int_equal(host_event_count(KILN_EVENT_TRIAL), 0);
    assert_int_equal(resolve(kernel, N).origin, KILN_ORIGIN_UNTIMED);
    launch_and_check(host, kernel, N);
    assert_int_equal(resolve(kernel, N).origin, KILN_ORIGIN_MEASURED);
}

static void an_untimed_choice_passes_over_a_grid_that_is_too_large(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel =
        tuned_kernel(host, "increment", "cdiv(n, BLOCK), 65536 if BLOCK == 32 else 1", "n",
                     (kiln_tune_options){.space = THREE_BLOCKS});
    kiln_arg x = host_buffer(host, KILN_F32, N, NULL);
    kiln_stream stream = tuned_begin_capture(host);
    assert_ok(kiln_launch(kernel, stream, ARGS(x, kiln_int(N))));
    tuned_end_capture(host, stream);
    assert_all(host, x, 1);
    assert_int_equal(tuned_value(resolve(kernel, N).config, "BLOCK"), 64);
}

static void a_prepared_and_frozen_kernel_serves_every_batch_size(void **state) {
    enum {
        LARGEST = 257
    };
    struct host *host = host_of(state);
    bool captures = host->options.device == KILN_DEVICE_CUDA;
    kiln_kernel *kernel = tuned_kernel(host, "serve", BY_BLOCKS, NULL, (kiln_tune_options){0});
    kiln_arg x = host_buffer(host, KILN_F32, LARGEST + 1, NULL);
    kiln_arg unaligned = kiln_buffer((float *)x.as.data + 1, KILN_F32, LARGEST);
    assert_ok(kiln_kernel_prepare(kernel, ARGS(kiln_buffer(NULL, KILN_F32, 0), kiln_int(0)), NULL));
    assert_ok(kiln_runtime_freeze(host->runtime, KILN_FROZEN_NEAREST));
    assert_int_equal(host_event_count(KILN_EVENT_LOAD), 6);

    kiln_stream stream = captures ? tuned_begin_capture(host) : NULL;
    for (int n = 1; n <= LARGEST; n++)
        assert_ok(kiln_launch(kernel, stream, ARGS(unaligned, kiln_int(n))));
    if (captures)
        tuned_end_capture(host, stream);
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE), 6);
    assert_int_equal(host_event_count(KILN_EVENT_LOAD), 6);
    for (int i = 0; i < LARGEST; i++)
        assert_true(host_read_float(host, unaligned, i) == (float)(LARGEST - i));
    assert_refused(
        kiln_launch(kernel, NULL, ARGS(kiln_buffer(x.as.data, KILN_I32, 1), kiln_int(1))),
        KILN_ERROR_FROZEN, "not prepared");
}

static void a_frozen_miss_takes_the_nearest_winner_or_fails(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = tuned_increment(host, (kiln_tune_options){0});
    import_two(kernel, "64", "128");
    assert_ok(kiln_kernel_prepare(kernel, ARGS(kiln_buffer(NULL, KILN_F32, 0), kiln_int(0)), NULL));
    assert_ok(kiln_runtime_freeze(host->runtime, KILN_FROZEN_NEAREST));
    launch_and_check(host, kernel, N);
    assert_int_equal(resolve(kernel, N).origin, KILN_ORIGIN_NEAREST);
    assert_int_equal(tuned_value(resolve(kernel, N).config, "BLOCK"), 64);
    assert_int_equal(tuned_value(resolve(kernel, 500).config, "BLOCK"), 128);

    assert_ok(kiln_runtime_freeze(host->runtime, KILN_FROZEN_STRICT));
    launch_and_check(host, kernel, 40);
    assert_refused(
        kiln_launch(kernel, NULL, ARGS(host_buffer(host, KILN_F32, N, NULL), kiln_int(N))),
        KILN_ERROR_FROZEN, "n=300");
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE), 3);

    assert_ok(kiln_runtime_freeze(host->runtime, KILN_THAWED));
    launch_and_check(host, kernel, N);
    assert_int_equal(resolve(kernel, N).origin, KILN_ORIGIN_MEASURED);
    assert_refused(kiln_runtime_freeze(host->runtime, (kiln_freezing)3), KILN_ERROR_ARGUMENT,
                   "kiln_freezing");
}

/* ---- The background ---- */

static void the_background_tunes_on_copies(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel =
        tuned_increment(host, (kiln_tune_options){.flags = KILN_TUNE_IN_BACKGROUND});
    kiln_arg x = host_buffer(host, KILN_F32, N, NULL);
    for (int launches = 1; launches <= 20; launches++) {
        assert_ok(kiln_launch(kernel, NULL, ARGS(x, kiln_int(N))));
        assert_all(host, x, (float)launches);
    }
    assert_ok(kiln_kernel_wait(kernel));
    assert_all(host, x, 20);
    assert_int_equal(resolve(kernel, N).origin, KILN_ORIGIN_MEASURED);
    assert_int_equal(host_event_count(KILN_EVENT_TUNED), 1);

    /* Destroying the kernel with work in hand must be safe. */
    for (int n = 2; n < 20; n++)
        launch_and_check(host, kernel, n);
    kiln_kernel_destroy(kernel);
}

static void note_binary(void *user, const kiln_event *event, uint64_t *slot) {
    (void)slot;
    *(const kiln_binary **)user = event->binary;
}

static void a_generic_binary_serves_while_the_background_compiles(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = tuned_increment(
        host, (kiln_tune_options){.space = "BLOCK=[64]", .flags = KILN_COMPILE_IN_BACKGROUND});
    const kiln_binary *used;
    kiln_subscription *subscription;
    assert_ok(kiln_kernel_prepare(kernel, ARGS(kiln_buffer(NULL, KILN_F32, 0), kiln_int(0)), NULL));
    assert_ok(
        kiln_subscribe(&(kiln_subscriber){sizeof(kiln_subscriber), KILN_EVENT_BIT(KILN_EVENT_ENTER),
                                          note_binary, &used},
                       &subscription));
    launch_and_check(host, kernel, 64);
    const kiln_binary *generic = used;
    assert_ok(kiln_kernel_wait(kernel));
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE), 2);
    launch_and_check(host, kernel, 64);
    assert_ok(kiln_unsubscribe(subscription));
    assert_ptr_not_equal(used, generic);
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE), 2);
}

int main(int count, char **words) {
    const struct CMUnitTest writer[] = {ON_CPU(as_one_writer)};
    if (count == 3 && strcmp(words[1], "look") == 0)
        return look_in(words[2]);
    if (count == 3) {
        first_key = (int)strtol(words[2], NULL, 10);
        return cmocka_run_group_tests(writer, NULL, NULL);
    }
    const struct CMUnitTest tests[] = {
        ON_BOTH(a_result_outlives_its_process),
        ON_CPU(results_count_towards_the_caches_limit),
        ON_GPU(a_result_belongs_to_its_configs_types_and_target),
        ON_GPU(a_result_belongs_to_its_card),
        ON_CPU(a_result_belongs_to_its_kernels_code),
        ON_CPU(an_unusable_result_is_a_miss),
        ON_CPU(writers_in_many_processes_lose_nothing),
        ON_BOTH(winners_are_exported_and_imported),
        ON_BOTH(an_empty_input_launches_and_stores_nothing),
        ON_BOTH(bucketed_keys_share_a_winner_and_keep_exact_grids),
        ON_CPU(tuning_stops_at_the_key_limit),
        ON_BOTH(a_pin_fixes_some_parameters_or_all),
        ON_GPU(a_first_call_under_capture_is_not_timed),
        ON_GPU(an_untimed_choice_passes_over_a_grid_that_is_too_large),
        ON_BOTH(a_prepared_and_frozen_kernel_serves_every_batch_size),
        ON_BOTH(a_frozen_miss_takes_the_nearest_winner_or_fails),
        ON_BOTH(the_background_tunes_on_copies),
        ON_BOTH(a_generic_binary_serves_while_the_background_compiles),
    };
    if (count == 2)
        cmocka_set_test_filter(words[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* A repeated launch skips most of the way, and must come out just as if it had not. */
#include "test/support/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char source[] =
    "@triton.jit\n"
    "def echo(out, a, b, c: tl.int64, D: tl.constexpr = 7, BLOCK: tl.constexpr = 1):\n"
    "    tl.store(out, a)\n"
    "    tl.store(out + 1, -1 if b is None else b)\n"
    "    tl.store(out + 2, c)\n"
    "    tl.store(out + 3, D)\n"
    "    tl.store(out + 4, BLOCK)\n"
    "    tl.store(out + 5, tl.num_programs(0) * 100 + tl.num_programs(1))\n";

enum {
    RESULTS = 6
};

static kiln_kernel *register_echo(struct host *host, kiln_kernel_options options) {
    kiln_kernel *kernel;
    options.size = sizeof options;
    assert_ok(kiln_kernel_register(host_module(host, source), "echo", &options, &kernel));
    return kernel;
}

/* With `c` and `rows` in the key, it settles the whole grid. */
static void compare_ways(struct host *host, const char *key) {
    kiln_config configs[] = {{.text = "BLOCK=2"}, {.text = "BLOCK=2", .num_warps = 1}};
    kiln_tune_options tuning = {.size = sizeof tuning, .measure_ms = 1};
    kiln_kernel *echo = register_echo(host, (kiln_kernel_options){
                                                .configs = configs,
                                                .config_count = key ? 2 : 1,
                                                .key = key,
                                                .tuning = &tuning,
                                                .extras = "rows",
                                                .grid = "cdiv(rows, BLOCK), c % 2 + D // 8 + 1",
                                            });
    kiln_arg narrow = kiln_int(-3), wide = kiln_float(16777217);
    narrow.dtype = KILN_I8;
    wide.dtype = KILN_F64;
    const kiln_arg integers[] = {kiln_int(0),  kiln_int(1),  kiln_int(3),
                                 kiln_int(-5), kiln_int(32), kiln_int(INT64_C(1) << 40)};
    const kiln_arg others[] = {kiln_none(),          kiln_bool(0), kiln_bool(1), kiln_float(2.5),
                               kiln_float(16777217), wide,         narrow};
    kiln_arg outs[] = {host_buffer(host, KILN_I64, RESULTS, NULL),
                       host_buffer(host, KILN_I64, RESULTS, NULL)};
    unsigned seed = 1;
    for (int round = 0; round < 300; round++) {
        kiln_arg args[] = {outs[0],
                           integers[rand_r(&seed) % LENGTH(integers)],
                           others[rand_r(&seed) % LENGTH(others)],
                           kiln_int(rand_r(&seed) % 2 + 2),
                           kiln_int(7 + (round % 10 == 0)),
                           kiln_int(rand_r(&seed) % 3 * 3)};
        int64_t results[2][RESULTS];
        for (int repeat = 0; repeat < 2; repeat++)
            assert_ok(kiln_launch(echo, NULL, args, LENGTH(args)));
        args[0] = outs[1];
        assert_ok(kiln_launch_with(echo, NULL, args, LENGTH(args), NULL));
        host_read(host, outs[0], results[0]);
        host_read(host, outs[1], results[1]);
        assert_memory_equal(results[0], results[1], sizeof results[0]);
    }
}

static void it_agrees_with_the_long_way(void **state) {
    compare_ways(host_of(state), NULL);
    compare_ways(host_of(state), "c");
    compare_ways(host_of(state), "c, rows");
}

static void it_refuses_what_the_long_way_does(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *echo = register_echo(host, (kiln_kernel_options){.grid = "6 // (a - 3)"});
    kiln_arg out = host_buffer(host, KILN_I64, RESULTS, NULL);
    kiln_arg none = kiln_none(), five = kiln_int(5);
    for (int round = 0; round < 2; round++)
        assert_ok(kiln_launch(echo, NULL, ARGS(out, five, none, five)));
    assert_int_equal(host_read_int(host, out, 3), 7);

    kiln_arg bad[] = {out, out, out};
    bad[0].as.data = NULL;
    bad[1].count = -1;
    bad[2].device = KILN_ON_GPU(5);
    for (uint32_t i = 0; i < LENGTH(bad); i++)
        assert_refused(kiln_launch(echo, NULL, ARGS(bad[i], five, none, five)), KILN_ERROR_ARGUMENT,
                       "'out'");
    assert_refused(kiln_launch(echo, NULL, ARGS(out, five, none)), KILN_ERROR_ARGUMENT, "given 3");
    assert_refused(kiln_launch(echo, NULL, ARGS(out, kiln_int(2), none, five)), KILN_ERROR_ARGUMENT,
                   "negative");
    assert_int_not_equal(kiln_launch(echo, NULL, ARGS(out, kiln_int(3), none, five)), KILN_OK);
    assert_non_null(strstr(kiln_last_error(), "zero"));
}

struct outcome {
    int64_t status, result;
    const kiln_binary *binary;
};

static void note_binary(void *user, const kiln_event *event, uint64_t *slot) {
    (void)slot;
    ((struct outcome *)user)->binary = event->binary;
}

static struct outcome outcome_of(struct host *host, kiln_kernel *kernel, kiln_arg out, kiln_arg arg,
                                 bool long_way) {
    struct outcome outcome = {0};
    kiln_subscriber subscriber = {sizeof subscriber, KILN_EVENT_BIT(KILN_EVENT_ENTER), note_binary,
                                  &outcome};
    kiln_subscription *subscription;
    assert_ok(kiln_fill(host->runtime, NULL, out.as.data, 0, sizeof(int64_t)));
    assert_ok(kiln_subscribe(&subscriber, &subscription));
    outcome.status = long_way ? kiln_launch_with(kernel, NULL, ARGS(out, arg), NULL)
                              : kiln_launch(kernel, NULL, ARGS(out, arg));
    kiln_unsubscribe(subscription);
    outcome.result = host_read_int(host, out, 0);
    return outcome;
}

/* Arguments that share a key follow one another, so each meets what the others left. */
static void compare_arguments(struct host *host, kiln_kernel *kernel, kiln_arg out) {
    static const int64_t values[] = {1, 0, 2, 200, -7, 16, 256, -32, INT64_C(1) << 31, INT64_MIN};
    static const kiln_dtype dtypes[] = {0, KILN_I8, KILN_I32, KILN_U32, KILN_F64};
    for (int kind = KILN_ARG_NONE; kind <= KILN_ARG_FLOAT; kind++) {
        for (uint32_t i = 0; i < LENGTH(dtypes) * LENGTH(values); i++) {
            int64_t value = values[i % LENGTH(values)];
            kiln_arg arg = kind == KILN_ARG_FLOAT ? kiln_float((double)value) : kiln_int(value);
            arg.kind = (uint8_t)kind;
            arg.dtype = (uint8_t)dtypes[i / LENGTH(values)];
            struct outcome wanted = outcome_of(host, kernel, out, arg, true);
            for (int repeat = 0; repeat < 2; repeat++) {
                struct outcome got = outcome_of(host, kernel, out, arg, false);
                assert_memory_equal(&got, &wanted, sizeof got);
            }
        }
    }
}

static void it_heeds_each_kind_of_parameter(void **state) {
    static const char *const declarations[][2] = {
        {"", "a"},           {"do_not_specialize=['a']", "a"},
        {"", "a: tl.int8"},  {"do_not_specialize_on_alignment=['a']", "a"},
        {"", "a: tl.int32"}, {"", "a: tl.uint64"},
        {"", "a: tl.int1"},  {"", "a: tl.float32"},
        {"", "a: tl.int64"}, {"", "a: tl.constexpr"},
    };
    struct host *host = host_of(state);
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    for (uint32_t i = 0; i < LENGTH(declarations); i++) {
        char text[256];
        snprintf(text, sizeof text,
                 "@triton.jit(%s)\ndef take(out, %s):\n    tl.store(out, -1 if a is None else a)\n",
                 declarations[i][0], declarations[i][1]);
        compare_arguments(host, host_kernel(host_module(host, text), "take", "1", NULL), out);
    }
}

static int64_t block_for(struct host *host, kiln_kernel *echo, kiln_arg out, int64_t a) {
    assert_ok(kiln_launch(echo, NULL, ARGS(out, kiln_int(a), kiln_none(), kiln_int(5))));
    return host_read_int(host, out, 4);
}

static void it_follows_keys_and_pins(void **state) {
    struct host *host = host_of(state);
    kiln_tune_options tuning = {.size = sizeof tuning,
                                .space = "BLOCK=[2, 4], num_warps=[1, 2]",
                                .constraints = "BLOCK >= a or BLOCK == 4, BLOCK <= a + 1",
                                .measure_ms = 1};
    kiln_kernel *echo =
        register_echo(host, (kiln_kernel_options){.key = "a", .grid = "1", .tuning = &tuning});
    kiln_arg out = host_buffer(host, KILN_I64, RESULTS, NULL);
    for (int round = 0; round < 3; round++) {
        assert_int_equal(block_for(host, echo, out, 2), 2);
        assert_int_equal(block_for(host, echo, out, 9), 4);
    }
    /* Under this pin no config meets the constraints, so only a stale shortcut could launch. */
    assert_ok(kiln_kernel_pin(echo, &(kiln_config){.text = "BLOCK=4"}));
    assert_int_not_equal(kiln_launch(echo, NULL, ARGS(out, kiln_int(2), kiln_none(), kiln_int(5))),
                         KILN_OK);
    assert_ok(kiln_kernel_pin(echo, NULL));
    assert_int_equal(block_for(host, echo, out, 2), 2);
}

static void it_follows_imported_winners(void **state) {
    struct host *host = host_of(state);
    kiln_config configs[] = {{.text = "BLOCK=2"}, {.text = "BLOCK=4"}};
    kiln_tune_options tuning = {.size = sizeof tuning, .measure_ms = 1};
    kiln_kernel *echo = register_echo(
        host,
        (kiln_kernel_options){
            .configs = configs, .config_count = 2, .key = "a", .grid = "1", .tuning = &tuning});
    kiln_arg out = host_buffer(host, KILN_I64, RESULTS, NULL);
    int64_t winner = block_for(host, echo, out, 5);
    assert_int_equal(block_for(host, echo, out, 5), winner);

    char *json = NULL;
    assert_ok(kiln_kernel_export_winners(echo, host_keep_text, &json));
    for (char *at = json; (at = strstr(at, "BLOCK=")); at++)
        at[strlen("BLOCK=")] ^= '2' ^ '4';
    assert_ok(kiln_kernel_import_winners(echo, json));
    free(json);
    for (int round = 0; round < 2; round++)
        assert_int_equal(block_for(host, echo, out, 5), 2 + 4 - winner);
}

static kiln_status count_call(void *user, const kiln_call *call) {
    (void)call;
    ++*(int *)user;
    return KILN_OK;
}

static void sum_constants(void *user, const kiln_event *event, uint64_t *slot) {
    (void)slot;
    if (event->kind == KILN_EVENT_ENTER)
        *(int64_t *)user += event->call->args[4]->as.i * 10 + event->call->args[5]->as.i;
}

static void it_skips_no_hook(void **state) {
    struct host *host = host_of(state);
    int calls = 0;
    int64_t seen = 0;
    kiln_config configs[] = {{.text = "BLOCK=2"},
                             {.text = "BLOCK=4", .pre_hook = count_call, .user = &calls}};
    kiln_subscriber subscriber = {sizeof subscriber, KILN_EVENT_BIT(KILN_EVENT_ENTER),
                                  sum_constants, &seen};
    kiln_subscription *subscription;
    kiln_arg out = host_buffer(host, KILN_I64, RESULTS, NULL);
    assert_ok(kiln_subscribe(&subscriber, &subscription));
    for (uint32_t i = 0; i < LENGTH(configs); i++) {
        kiln_kernel *echo = register_echo(
            host, (kiln_kernel_options){.configs = &configs[i], .config_count = 1, .grid = "1"});
        for (int round = 0; round < 3; round++)
            block_for(host, echo, out, 5);
    }
    kiln_unsubscribe(subscription);
    assert_int_equal(calls, 3);
    assert_int_equal(seen, 3 * (72 + 74));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(it_agrees_with_the_long_way),     ON_BOTH(it_refuses_what_the_long_way_does),
        ON_BOTH(it_heeds_each_kind_of_parameter), ON_BOTH(it_follows_keys_and_pins),
        ON_BOTH(it_follows_imported_winners),     ON_BOTH(it_skips_no_hook),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

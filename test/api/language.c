/* The language's rules, on each device. Most are kernels in test/kernels/language that say what
 * they expect (see checks.py there); those that need a grid or particular arguments are here. */
#include "test/support/host.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    FIRST_PAIR = 1024, /* as in checks.py */
    LOG_SIZE = 4096
};

static double as_double(int64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Prints what is wrong, so that one failure does not hide the next. */
static bool passes(struct host *host, kiln_module *module, const char *name, const char *config,
                   kiln_arg buffer) {
    static int64_t log[LOG_SIZE];
    assert_ok(kiln_fill(host->runtime, NULL, buffer.as.data, 0, sizeof log));
    if (kiln_launch(host_kernel(module, name, "1", config), NULL, &buffer, 1) != KILN_OK) {
        print_error("%s: %s\n", name, kiln_last_error());
        return false;
    }
    host_read(host, buffer, log);
    assert_in_range(log[0], 1, (LOG_SIZE - FIRST_PAIR) / 2);
    for (int i = 0; i < log[0]; i++) {
        int64_t got = log[FIRST_PAIR + 2 * i], want = log[FIRST_PAIR + 2 * i + 1];
        if (got != want) {
            print_error("%s, %s: value %d is %" PRId64 " (as a float, %g), not %" PRId64 " (%g)\n",
                        name, config, i, got, as_double(got), want, as_double(want));
            return false;
        }
    }
    return true;
}

static void check_file(void **state, const char *file) {
    static const char *const configs[] = {"num_warps=4", "num_warps=1", "num_warps=16"};
    struct host *host = host_of(state);
    kiln_module *module = host_load(host, file);
    kiln_arg buffer = host_buffer(host, KILN_I64, LOG_SIZE, NULL);
    int runs = 0, failures = 0;
    const char *name;
    for (uint32_t i = 0; (name = kiln_module_kernel_name(module, i)); i++) {
        if (strncmp(name, "test_", strlen("test_")) != 0)
            continue;
        for (uint32_t j = 0; j < (strstr(name, "any_warps") ? LENGTH(configs) : 1); j++, runs++)
            failures += !passes(host, module, name, configs[j], buffer);
    }
    assert_true(runs > 0);
    assert_int_equal(failures, 0);
}

static void arithmetic(void **state) {
    check_file(state, "language/arithmetic.py");
}

static void control_flow(void **state) {
    check_file(state, "language/control.py");
}

static void blocks(void **state) {
    check_file(state, "language/blocks.py");
}

static void memory(void **state) {
    check_file(state, "language/memory.py");
}

static void inductor_helpers(void **state) {
    check_file(state, "language/inductor.py");
}

static void expect_ints(struct host *host, kiln_arg buffer, const int32_t *want) {
    int32_t got[16];
    assert_true(buffer.count <= LENGTH(got));
    host_read(host, buffer, got);
    for (int i = 0; i < buffer.count; i++)
        assert_int_equal(got[i], want[i]);
}

static void split_scans_wait_for_earlier_programs(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *scan =
        host_kernel(host_load(host, "language/inductor.py"), "split_scan", "4", NULL);
    kiln_arg slots = host_buffer(host, KILN_U64, 4, NULL),
             out = host_buffer(host, KILN_I32, 4, NULL);
    kiln_arg wide_slots = host_buffer(host, KILN_U64, 12, NULL);
    assert_ok(kiln_launch(scan, NULL, ARGS(slots, wide_slots, out)));
    expect_ints(host, out, (int32_t[]){0, 1005, 12056, 123567});
}

/* On a small machine, there are more programs than cores. */
static void cooperative_programs_meet_at_a_barrier(void **state) {
    struct host *host = host_of(state);
    kiln_module *module = host_load(host, "language/inductor.py");
    kiln_kernel *sum = host_kernel(module, "cooperative_sum", "5", "ROUNDS=3");
    kiln_arg semaphore = host_buffer(host, KILN_U32, 1, NULL);
    kiln_arg partial = host_buffer(host, KILN_I32, 5, NULL),
             out = host_buffer(host, KILN_I32, 5, NULL);
    kiln_launch_options options = {.size = sizeof options, .flags = KILN_COOPERATIVE};
    assert_ok(kiln_launch_with(sum, NULL, ARGS(semaphore, partial, out), &options));
    expect_ints(host, out, (int32_t[]){435, 436, 437, 438, 439});
}

static kiln_kernel *about_arguments(struct host *host, const char *name, const char *config) {
    return host_kernel(host_load(host, "language/arguments.py"), name, "1", config);
}

static void what_compiles_for_two_compiles_for_one(void **state) {
    struct host *host = host_of(state);
    kiln_arg out = host_buffer(host, KILN_I32, 2, NULL);
    kiln_kernel *kernel = about_arguments(host, "treats_as_tensor", NULL);
    for (int n = 1; n <= 2; n++) {
        assert_ok(kiln_launch(kernel, NULL, ARGS(out, kiln_int(n))));
        expect_ints(host, out, (int32_t[]){n, n + 3});
    }
    kernel = about_arguments(host, "treats_as_constant", NULL);
    assert_ok(kiln_launch(kernel, NULL, ARGS(out, kiln_int(1))));
    expect_ints(host, out, (int32_t[]){-1, 1});
}

static void tuples_and_descriptors_arrive_whole(void **state) {
    struct host *host = host_of(state);
    int32_t numbers[24];
    for (int i = 0; i < 24; i++)
        numbers[i] = i;
    void *data = host_buffer(host, KILN_I32, 24, numbers).as.data;
    kiln_arg matrix = kiln_tensor(data, KILN_I32, 2, (int64_t[]){3, 6}, (int64_t[]){8, 1});
    kiln_arg tiles = kiln_descriptor(matrix, (int64_t[]){2, 4});
    kiln_arg out = host_buffer(host, KILN_I32, 8, NULL);
    kiln_arg corner[] = {kiln_int(1), kiln_int(4)};
    kiln_arg rest[] = {kiln_tuple(corner, 2), out, kiln_function("doubled")};
    kiln_kernel *kernel = about_arguments(host, "copies_a_tile", NULL);
    assert_ok(kiln_launch(kernel, NULL, ARGS(tiles, kiln_tuple(rest, 3))));
    expect_ints(host, out, (int32_t[]){24, 26, 0, 0, 40, 42, 0, 0});
}

static kiln_status square(struct host *host, kiln_kernel *kernel, kiln_arg out, int n) {
    kiln_status status = kiln_launch(kernel, NULL, ARGS(out, kiln_int(n)));
    return status != KILN_OK ? status : kiln_synchronize(host->runtime, NULL);
}

static void assertions_are_live_only_when_debugging(void **state) {
    struct host *host = host_of(state);
    kiln_arg out = host_buffer(host, KILN_I32, 1, NULL);
    assert_ok(square(host, about_arguments(host, "squares", NULL), out, -70000));
    kiln_kernel *careful = about_arguments(host, "squares", "debug=True");
    assert_ok(square(host, careful, out, 40000));
    expect_ints(host, out, (int32_t[]){1600000000});
    assert_refused(square(host, careful, out, -2), KILN_ERROR_ASSERT, "n is negative");
    assert_refused(square(host, careful, out, 70000), KILN_ERROR_ASSERT, "int32 overflow in '*'");
}

static void registers_are_read_only_on_the_gpu(void **state) {
    struct host *host = host_of(state);
    const kiln_runtime_info *info = kiln_runtime_describe(host->runtime);
    kiln_arg out = host_buffer(host, KILN_I64, 4, NULL);
    kiln_kernel *kernel = about_arguments(host, "reads_registers", NULL);
    if (info->device == KILN_DEVICE_CPU) {
        assert_refused(kiln_launch(kernel, NULL, &out, 1), KILN_ERROR_UNSUPPORTED, "only a GPU");
        return;
    }
    assert_ok(kiln_launch(kernel, NULL, &out, 1));
    assert_in_range(host_read_int(host, out, 0), 0, 2 * info->processors);
    assert_int_equal(host_read_int(host, out, 1), 1);
    assert_int_equal(host_read_int(host, out, 2), 10);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(arithmetic),
        ON_BOTH(control_flow),
        ON_BOTH(blocks),
        ON_BOTH(memory),
        ON_BOTH(inductor_helpers),
        ON_BOTH(split_scans_wait_for_earlier_programs),
        ON_BOTH(cooperative_programs_meet_at_a_barrier),
        ON_BOTH(what_compiles_for_two_compiles_for_one),
        ON_BOTH(tuples_and_descriptors_arrive_whole),
        ON_BOTH(assertions_are_live_only_when_debugging),
        ON_BOTH(registers_are_read_only_on_the_gpu),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

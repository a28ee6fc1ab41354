/* Metrics from the source, and the cost of a launch. */
#include "test/support/host.h"

static kiln_runtime *runtime;
static kiln_module *module;

/* A cost needs only a buffer's length, so all the large ones can be this. */
static _Alignas(16) float memory[4096];

static int open_module(void **state) {
    (void)state;
    kiln_runtime_options options = {.size = sizeof options, .device = KILN_DEVICE_CPU};
    return kiln_runtime_create(&options, &runtime) ||
           kiln_module_load(runtime, "test/kernels/metrics.py", &module);
}

static int close_module(void **state) {
    (void)state;
    kiln_runtime_destroy(runtime);
    return 0;
}

static kiln_arg floats(int64_t count) {
    return kiln_buffer(memory, KILN_F32, count);
}

static kiln_metrics metrics_of(const char *name) {
    kiln_metrics metrics = {.size = sizeof metrics};
    assert_ok(kiln_kernel_metrics(host_kernel(module, name, NULL, NULL), &metrics));
    return metrics;
}

static kiln_cost cost_of(kiln_kernel *kernel, const kiln_arg *args, uint32_t count) {
    kiln_cost cost = {.size = sizeof cost};
    assert_ok(kiln_kernel_cost(kernel, args, count, NULL, &cost));
    return cost;
}

static void an_old_reduction_has_inductors_figures(void **state) {
    (void)state;
    kiln_metrics metrics = metrics_of("add_row_sums");
    assert_string_equal(metrics.kernel_category, "reduction");
    assert_string_equal(metrics.reduction_hint, "INNER");
    assert_string_equal(metrics.size_hints, "[1024, 2048]");
    assert_int_equal(metrics.line_of_code, 9);
    assert_int_equal(metrics.num_args, 6);
    assert_int_equal(metrics.num_load, 2);
    assert_int_equal(metrics.num_store, 1);
    assert_int_equal(metrics.num_for_loop, 1);
    assert_int_equal(metrics.xnumel, 1024);
    assert_int_equal(metrics.ynumel, -1);
    assert_int_equal(metrics.rnumel, 2048);
    assert_true(metrics.kernel_args_num_gb == 0.0083968);

    kiln_arg args[] = {floats(1024), floats(1024 * 2048), kiln_int(1024), kiln_int(2048)};
    assert_int_equal(cost_of(host_kernel(module, "add_row_sums", NULL, NULL), args, 4).bytes,
                     8396800);
}

static void bytes_come_from_the_arguments_when_the_source_has_none(void **state) {
    (void)state;
    kiln_metrics metrics = metrics_of("add_one");
    assert_string_equal(metrics.kernel_category, "pointwise");
    assert_string_equal(metrics.reduction_hint, "");
    assert_int_equal(metrics.xnumel, -1);
    assert_true(metrics.kernel_args_num_gb == -1);
    kiln_arg args[] = {floats(250000000), floats(250000000), kiln_int(250000000)};
    assert_int_equal(cost_of(host_kernel(module, "add_one", NULL, NULL), args, 3).bytes,
                     2000000000);
}

static void a_files_own_benchmark_gives_the_arguments(void **state) {
    (void)state;
    kiln_module *benchmarked = NULL;
    assert_ok(kiln_module_load(runtime, "test/kernels/benchmarked.py", &benchmarked));
    kiln_metrics metrics = {.size = sizeof metrics};
    assert_ok(kiln_kernel_metrics(host_kernel(benchmarked, "add_bias", NULL, NULL), &metrics));
    assert_true(metrics.kernel_args_num_gb == (2 * 5000 * 2 + 50 * 4) / 1e9);
}

static void a_sliced_buffer_counts_once_for_each_index(void **state) {
    (void)state;
    kiln_metrics metrics = metrics_of("two_slices");
    assert_string_equal(metrics.size_hints, "{'x': 8, 'r0_': 16}");
    assert_int_equal(metrics.rnumel, 16);
    kiln_arg args[] = {floats(700), floats(7), kiln_int(7), kiln_int(16)};
    assert_int_equal(cost_of(host_kernel(module, "two_slices", NULL, NULL), args, 4).bytes,
                     (2 * 7 * 16 + 7) * 4);
}

static void calls_count_and_text_does_not(void **state) {
    (void)state;
    kiln_metrics metrics = metrics_of("scatter");
    assert_string_equal(metrics.kernel_category, "unknown");
    assert_int_equal(metrics.num_atomic_add, 1);
    assert_int_equal(metrics.num_load, 2);
    assert_int_equal(metrics.num_store, 0);
    assert_int_equal(metrics.num_for_loop, 0);

    kiln_arg args[] = {floats(1024), kiln_buffer(memory, KILN_I32, 32), floats(32)};
    kiln_cost cost = cost_of(host_kernel(module, "scatter", "1", NULL), args, 3);
    assert_int_equal(cost.bytes, 4 * 32 * 4);
    assert_int_equal(cost.flops, 32);
}

static void a_matmul_reads_each_operand_once(void **state) {
    (void)state;
    const int64_t m = 4096;
    const int64_t n = 2048;
    const int64_t k = 1024;
    kiln_arg args[] = {floats(m * k), floats(k * n), floats(m * n), kiln_int(n), kiln_int(k)};
    /* The second kernel finds its binary, with the cost model, in the disk cache. */
    for (int round = 0; round < 2; round++) {
        kiln_kernel *kernel = host_kernel(module, "matmul", "4096 // B, N // B", "B=16");
        kiln_cost cost = cost_of(kernel, args, 5);
        assert_int_equal(cost.flops, 2 * m * n * k);
        assert_int_equal(cost.bytes, 4 * (m * k + k * n + m * n));
        kiln_kernel_destroy(kernel);
    }
}

static void loops_and_branches_may_depend_on_the_program(void **state) {
    (void)state;
    kiln_kernel *kernel = host_kernel(module, "triangle", "rows + 5", NULL);
    kiln_cost cost =
        cost_of(kernel, (kiln_arg[]){floats(100 * 100), floats(200), kiln_int(100)}, 3);
    assert_int_equal(cost.flops, 5050);
    assert_int_equal(cost.bytes, 4 * (5050 + 100));

    const int64_t rows = 1000000;
    cost = cost_of(kernel, (kiln_arg[]){floats(rows * rows), floats(rows), kiln_int(rows)}, 3);
    assert_in_range(cost.flops, rows * rows / 2 - rows * 500, rows * rows / 2 + rows * 500);
}

static void what_depends_on_the_data_is_unknown(void **state) {
    (void)state;
    kiln_arg args[] = {floats(64), floats(64), kiln_buffer(memory, KILN_I32, 1)};
    kiln_cost cost = cost_of(host_kernel(module, "ragged_loop", "1", NULL), args, 3);
    assert_int_equal(cost.bytes, -1);
    assert_int_equal(cost.flops, -1);
    cost = cost_of(host_kernel(module, "ragged_mask", "1", NULL), args, 3);
    assert_int_equal(cost.bytes, -1);
    assert_int_equal(cost.flops, 64);
}

static void note_cost(void *user, const kiln_event *event, uint64_t *slot) {
    (void)slot;
    assert_int_equal(kiln_event_cost(event, user), KILN_OK);
}

static void a_subscriber_can_ask_for_the_cost(void **state) {
    (void)state;
    kiln_cost cost = {.size = sizeof cost};
    kiln_subscriber subscriber = {sizeof subscriber, KILN_EVENT_BIT(KILN_EVENT_ENTER), note_cost,
                                  &cost};
    kiln_subscription *subscription = NULL;
    assert_ok(kiln_subscribe(&subscriber, &subscription));
    float sums[10];
    kiln_arg args[] = {floats(100), kiln_buffer(sums, KILN_F32, 10), kiln_int(10)};
    assert_ok(kiln_launch(host_kernel(module, "triangle", "rows", NULL), NULL, args, 3));
    assert_ok(kiln_unsubscribe(subscription));
    assert_int_equal(cost.flops, 55);
    assert_int_equal(cost.bytes, 4 * (55 + 10));
}

static void bad_requests_are_refused(void **state) {
    (void)state;
    kiln_kernel *kernel = host_kernel(module, "scatter", "1", NULL);
    kiln_cost cost = {.size = sizeof cost};
    assert_refused(kiln_kernel_metrics(kernel, &(kiln_metrics){0}), KILN_ERROR_ARGUMENT,
                   "sizeof(kiln_metrics)");
    assert_int_equal(kiln_kernel_cost(NULL, NULL, 0, NULL, &cost), KILN_ERROR_ARGUMENT);
    assert_int_equal(kiln_kernel_cost(kernel, NULL, 0, NULL, &cost), KILN_ERROR_ARGUMENT);
    kiln_event compile = {.size = sizeof compile, .kind = KILN_EVENT_COMPILE};
    assert_int_equal(kiln_event_cost(&compile, &cost), KILN_ERROR_ARGUMENT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_old_reduction_has_inductors_figures),
        cmocka_unit_test(bytes_come_from_the_arguments_when_the_source_has_none),
        cmocka_unit_test(a_files_own_benchmark_gives_the_arguments),
        cmocka_unit_test(a_sliced_buffer_counts_once_for_each_index),
        cmocka_unit_test(calls_count_and_text_does_not),
        cmocka_unit_test(a_matmul_reads_each_operand_once),
        cmocka_unit_test(loops_and_branches_may_depend_on_the_program),
        cmocka_unit_test(what_depends_on_the_data_is_unknown),
        cmocka_unit_test(a_subscriber_can_ask_for_the_cost),
        cmocka_unit_test(bad_requests_are_refused),
    };
    return cmocka_run_group_tests(tests, open_module, close_module);
}

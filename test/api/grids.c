/* Configs, spaces and the grid table, and what registration refuses. */
#include "test/support/tuned.h"

#include <string.h>
#include <time.h>

static const char source[] =
    "ROWS = 6\n"
    "def halves(n): return n // 2\n"
    "@triton.jit\n"
    "def tile(m, n, BLOCK_X: tl.constexpr, BLOCK_Y: tl.constexpr = 4): pass\n";

static kiln_status try_tile(void **state, kiln_kernel_options options, kiln_tune_options tuning,
                            kiln_kernel **kernel) {
    struct host *host = ((struct host *)*state)->runtime ? *state : host_of(state);
    return tuned_register(host_module(host, source), "tile", options, tuning, kernel);
}

static kiln_kernel *tile(void **state, kiln_kernel_options options, kiln_tune_options tuning) {
    kiln_kernel *kernel;
    assert_ok(try_tile(state, options, tuning, &kernel));
    return kernel;
}

static kiln_status resolve(kiln_kernel *kernel, uint32_t config, int64_t m, int64_t n,
                           kiln_resolution *resolution) {
    kiln_launch_options options = {.size = sizeof options,
                                   .config = kiln_kernel_config(kernel, config)};
    *resolution = (kiln_resolution){.size = sizeof *resolution};
    return kiln_kernel_resolve(kernel, ARGS(kiln_int(m), kiln_int(n)), &options, resolution);
}

static void assert_grid(kiln_kernel *kernel, uint32_t config, int64_t m, int64_t n,
                        const int64_t *grid) {
    kiln_resolution resolution;
    assert_ok(resolve(kernel, config, m, n, &resolution));
    for (int axis = 0; axis < 3; axis++)
        assert_int_equal(resolution.grid[axis], grid[axis]);
}

static const kiln_config unequal[] = {
    {.text = "BLOCK_X=16"},
    {.text = "BLOCK_Y=8, BLOCK_X=16"},
    {.text = "BLOCK_X=16", .num_warps = 8, .num_stages = 1},
    {.text = "BLOCK_X=16, BLOCK_Y=4"},
};

static void each_config_key_has_one_row(void **state) {
    kiln_kernel *kernel = tile(state,
                               (kiln_kernel_options){.configs = unequal,
                                                     .config_count = LENGTH(unequal),
                                                     .grid = "cdiv(m, BLOCK_X), 64 // BLOCK_Y"},
                               (kiln_tune_options){0});
    assert_grid(kernel, 0, 33, 0, (int64_t[]){3, 16, 1});
    assert_grid(kernel, 1, 33, 0, (int64_t[]){3, 8, 1});
    assert_grid(kernel, 2, 33, 0, (int64_t[]){3, 16, 1});
    assert_string_equal(kiln_kernel_config(kernel, 1)->text,
                        "BLOCK_X=16, BLOCK_Y=8, num_warps=4, num_stages=3");

    /* A name that is left out differs from any value, its default included. */
    assert_non_null(kiln_kernel_grid_row(kernel, 2));
    assert_null(kiln_kernel_grid_row(kernel, 3));
    const kiln_grid_row *row = kiln_kernel_grid_row(kernel, 1);
    assert_int_equal(row->value_count, 2);
    assert_string_equal(row->values[1].name, "BLOCK_Y");
    assert_string_equal(row->axes[0], "cdiv(m, BLOCK_X)");
    assert_memory_equal(row->fixed, ((int64_t[]){-1, 8, 1}), sizeof row->fixed);
}

static kiln_kernel *with_grid(void **state, const char *grid) {
    return tile(state, (kiln_kernel_options){.configs = unequal, .config_count = 1, .grid = grid},
                (kiln_tune_options){0});
}

static void arithmetic_is_pythons(void **state) {
    assert_grid(with_grid(state, "-(m // -BLOCK_X), -n % 7, max(1, min(m, n)) if m > n else 0"), 0,
                33, 9, (int64_t[]){3, 5, 9});
    assert_grid(with_grid(state, "(2, 3, 4)"), 0, 0, 0, (int64_t[]){2, 3, 4});
    assert_grid(with_grid(state, "m * n // 2**40, ROWS"), 0, INT64_C(1) << 35, INT64_C(1) << 35,
                (int64_t[]){1 << 30, 6, 1});
    assert_grid(with_grid(state, "halves(m), sum(i for i in range(n))"), 0, 9, 4,
                (int64_t[]){4, 6, 1});
}

static void a_bad_axis_is_named(void **state) {
    kiln_resolution resolution;
    assert_refused(resolve(with_grid(state, "1, m // n"), 0, 1, 0, &resolution),
                   KILN_ERROR_ARGUMENT, "axis 1 of the grid, 'm // n'");
    assert_non_null(strstr(kiln_last_error(), "by zero"));
    assert_refused(resolve(with_grid(state, "m * n"), 0, INT64_MAX, 4, &resolution),
                   KILN_ERROR_ARGUMENT, "axis 0");
    assert_non_null(strstr(kiln_last_error(), "36893488147419103228 does not fit 64 bits"));
    assert_refused(resolve(with_grid(state, "m / n"), 0, 8, 4, &resolution), KILN_ERROR_ARGUMENT,
                   "not an integer");
    assert_refused(resolve(with_grid(state, NULL), 0, 8, 4, &resolution), KILN_ERROR_ARGUMENT,
                   "has no grid");
}

static kiln_status grid_of_row(void *calls, const kiln_config *config, int64_t grid[3]) {
    ++*(int *)calls;
    grid[1] = config->value_count;
    return KILN_OK;
}

static kiln_status grid_of_call(void *user, const kiln_call *call, int64_t grid[3]) {
    (void)user;
    grid[0] = call->args[0]->as.i + call->args[3]->as.i;
    return KILN_OK;
}

static void a_callback_gives_the_grid(void **state) {
    int calls = 0;
    kiln_kernel_options options = {.configs = unequal, .config_count = LENGTH(unequal)};
    kiln_kernel *kernel =
        tile(state, options, (kiln_tune_options){.user = &calls, .row_grid = grid_of_row});
    assert_grid(kernel, 1, 0, 0, (int64_t[]){1, 2, 1});
    assert_grid(kernel, 2, 0, 0, (int64_t[]){1, 1, 1});
    assert_int_equal(kiln_kernel_grid_row(kernel, 2)->fixed[1], 2);
    assert_int_equal(calls, 3);
    assert_grid(tile(state, options, (kiln_tune_options){.call_grid = grid_of_call}), 1, 100, 0,
                (int64_t[]){108, 1, 1});
}

static void a_space_is_every_combination_that_meets_the_constraints(void **state) {
    kiln_kernel *kernel =
        tile(state, (kiln_kernel_options){0},
             (kiln_tune_options){.space = "BLOCK_X=[32, 64, 128], num_warps=(1, 2, 4)",
                                 .constraints = "BLOCK_X >= 32 * num_warps, BLOCK_X != 64"});
    assert_string_equal(kiln_kernel_config(kernel, 0)->text,
                        "BLOCK_X=32, num_warps=1, num_stages=3");
    assert_string_equal(kiln_kernel_config(kernel, 3)->text,
                        "BLOCK_X=128, num_warps=4, num_stages=3");
    assert_null(kiln_kernel_config(kernel, 4));
}

static void registration_refuses_by_name(void **state) {
    const struct {
        const char *config, *key, *grid, *space, *constraints, *resets;
        kiln_status status;
        const char *words;
    } cases[] = {
        {.config = "BLOCK_Z=4",
         .words = "'BLOCK_Z', which is no parameter of the kernel; did you mean 'BLOCK_X'"},
        {.config = "num_warps='many'", .words = "num_warps must be an integer"},
        {.config = "BLOCK_X=", .status = KILN_ERROR_SYNTAX, .words = "<config>"},
        {.key = "m, k", .words = "no parameter 'k'"},
        {.key = "BLOCK_X", .words = "'BLOCK_X', which has no value until"},
        {.grid = "1 if m else cdiv(n, BLOK_X)", .words = "no parameter 'BLOK_X'"},
        {.grid = "1, 2, 3, m + n", .words = "fourth axis, 'm + n'"},
        {.grid = "lambda meta: (meta['n'],)", .words = "no function"},
        {.grid = "num_warps", .words = "no parameter 'num_warps'"},
        {.space = "WIDTH=[1, 2]", .words = "'WIDTH'"},
        {.space = "m=range(2000), n=range(2000)",
         .status = KILN_ERROR_LIMIT,
         .words = "CATALOG_MAX_POINTS"},
        {.constraints = "BLOCK_X > 16", .words = "leave no config"},
        {.constraints = "DEPTH > 16", .words = "no parameter 'DEPTH'"},
        {.resets = "out", .words = "no parameter 'out'"},
    };
    for (uint32_t i = 0; i < LENGTH(cases); i++) {
        kiln_config config = {.text = cases[i].config ? cases[i].config : "BLOCK_X=16"};
        kiln_kernel_options options = {
            .configs = &config, .config_count = 1, .key = cases[i].key, .grid = cases[i].grid};
        kiln_tune_options tuning = {.space = cases[i].space,
                                    .constraints = cases[i].constraints,
                                    .reset_to_zero = cases[i].resets};
        kiln_kernel *kernel;
        assert_refused(try_tile(state, options, tuning, &kernel),
                       cases[i].status ? cases[i].status : KILN_ERROR_ARGUMENT, cases[i].words);
    }
}

static double prefer_last(void *user, const kiln_call *call) {
    (void)user;
    return 1.0 / (double)tuned_value(call->config, "BLOCK_X");
}

static double time_launches(kiln_kernel *kernel) {
    struct timespec start;
    struct timespec end;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    for (int i = 0; i < 2000; i++)
        assert_ok(kiln_launch(kernel, NULL, ARGS(kiln_int(2), kiln_int(3))));
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    return (double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec);
}

static void a_launch_costs_the_same_with_two_configs_and_two_thousand(void **state) {
    static const char *const spaces[] = {"BLOCK_X=range(1999, 2001)", "BLOCK_X=range(1, 2001)"};
    kiln_kernel *kernels[2];
    double best[] = {1e18, 1e18};
    for (int i = 0; i < 2; i++)
        kernels[i] =
            tile(state, (kiln_kernel_options){.key = "m, n", .grid = "cdiv(m, BLOCK_X)"},
                 (kiln_tune_options){.space = spaces[i], .perf_model = prefer_last, .top_k = 1});
    assert_non_null(kiln_kernel_grid_row(kernels[1], 1999));
    for (int round = 0; round < 40; round++) {
        double time = time_launches(kernels[round % 2]);
        best[round % 2] = time < best[round % 2] ? time : best[round % 2];
    }
    assert_true(best[1] < 1.25 * best[0]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_CPU(each_config_key_has_one_row),
        ON_CPU(arithmetic_is_pythons),
        ON_CPU(a_bad_axis_is_named),
        ON_CPU(a_callback_gives_the_grid),
        ON_CPU(a_space_is_every_combination_that_meets_the_constraints),
        ON_CPU(registration_refuses_by_name),
        ON_CPU(a_launch_costs_the_same_with_two_configs_and_two_thousand),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

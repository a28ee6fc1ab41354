/* Where the compiler's assumptions fail, or its layouts move data between threads, results must
 * still be right. */
#include "test/support/host.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    COUNT = 1024
};

static int32_t got[COUNT];

static kiln_kernel *hazard(struct host *host, const char *name, const char *grid,
                           const char *config) {
    return host_kernel(host_load(host, "hazards.py"), name, grid, config);
}

static kiln_arg counting(struct host *host) {
    for (int i = 0; i < COUNT; i++)
        got[i] = i;
    return host_buffer(host, KILN_I32, COUNT, got);
}

static void a_dividend_may_be_negative_or_wrap(void **state) {
    static const int32_t starts[] = {32, -528, INT32_MAX - 511, 16};
    struct host *host = host_of(state);
    kiln_kernel *kernel = hazard(host, "wrap_around", "2", NULL);
    kiln_arg out = counting(host);
    kiln_arg table = counting(host);
    for (uint32_t n = 0; n < LENGTH(starts); n++) {
        assert_ok(kiln_launch(kernel, NULL, ARGS(out, table, kiln_int(starts[n]), kiln_int(48))));
        host_read(host, out, got);
        for (uint32_t i = 0; i < COUNT; i++)
            assert_int_equal(got[i], 64 + (int32_t)((uint32_t)starts[n] + i) % 48);
    }
}

static void a_grid_may_be_so_large_that_indices_wrap(void **state) {
    struct host *host = host_of(state);
    kiln_arg out = counting(host);
    for (uint32_t programs = 4; programs <= 5; programs++) {
        assert_ok(kiln_launch(hazard(host, "far_apart", programs == 4 ? "4" : "5", NULL), NULL,
                              ARGS(out)));
        host_read(host, out, got);
        for (uint32_t i = 0; i < 4 * programs; i++)
            assert_int_equal(got[i], i < 16 ? (int32_t)(i / 4 << 28 | i % 4 / 2) : -1);
    }
}

static void a_false_hint_changes_no_arithmetic(void **state) {
    struct host *host = host_of(state);
    kiln_arg out = counting(host);
    assert_ok(kiln_launch(hazard(host, "overstate", "1", NULL), NULL, ARGS(out, kiln_int(2))));
    host_read(host, out, got);
    for (int i = 0; i < 512; i++)
        assert_int_equal(got[i], (3 + i) / 16);
}

static void an_assumption_stays_within_its_loop(void **state) {
    struct host *host = host_of(state);
    kiln_arg out = counting(host);
    kiln_kernel *kernel = hazard(host, "assume_in_loops", "1", NULL);
    assert_ok(kiln_launch(kernel, NULL, ARGS(out, kiln_int(3))));
    host_read(host, out, got);
    assert_int_equal(got[0], 2);
}

static void a_tile_is_transposed_in_place(void **state) {
    struct host *host = host_of(state);
    for (int trial = 0; trial < 4; trial++) {
        int n = trial / 2 ? 32 : 16;
        kiln_arg x = counting(host);
        kiln_kernel *kernel = hazard(host, "transpose", "1", "num_warps=8");
        assert_ok(kiln_launch(kernel, NULL, ARGS(x, trial % 2 ? x : kiln_none(), kiln_int(n))));
        host_read(host, x, got);
        for (int i = 0; i < n * n; i++)
            assert_int_equal(got[i], i % n * n + i / n);
    }
}

static void the_later_of_two_stores_wins(void **state) {
    struct host *host = host_of(state);
    kiln_arg out = counting(host);
    assert_ok(kiln_launch(hazard(host, "overwrite", "1", NULL), NULL, ARGS(out, kiln_int(999))));
    host_read(host, out, got);
    for (int i = 0; i < COUNT; i++)
        assert_int_equal(got[i], i < 999 ? i : -1);
}

static void all_threads_see_one_value_of_a_polled_flag(void **state) {
    struct host *host = host_of(state);
    kiln_arg out = counting(host);
    kiln_arg flag = host_buffer(host, KILN_I32, 1, NULL);
    assert_ok(kiln_launch(hazard(host, "poll", "1", NULL), NULL, ARGS(out, flag, flag)));
    host_read(host, out, got);
    for (int i = 0; i < 128; i++)
        assert_int_equal(got[i], 7 * 8 / 2);
}

static void a_widened_mul24_has_only_32_bits(void **state) {
    struct host *host = host_of(state);
    kiln_arg out = host_buffer(host, KILN_I64, 2, NULL);
    kiln_kernel *kernel = hazard(host, "multiply_24", "1", NULL);
    assert_ok(kiln_launch(kernel, NULL, ARGS(out, kiln_int(0x1923457), kiln_int(0x654321))));
    assert_int_equal(host_read_int(host, out, 0),
                     (int32_t)(uint32_t)((INT64_C(0x923457) - 0x1000000) * 0x654321));
    assert_int_equal(host_read_int(host, out, 1), (uint32_t)(INT64_C(0x923457) * 0x654321));
}

static void a_pipelined_loop_reads_what_was_just_stored(void **state) {
    struct host *host = host_of(state);
    kiln_arg out = host_buffer(host, KILN_F32, 4096, NULL);
    kiln_arg blocks = host_buffer(host, KILN_F16, 2 * 4096, NULL);
    kiln_arg starts = host_buffer(host, KILN_I32, 5, (int32_t[]){1, 0, 1, 1, 0});
    kiln_kernel *kernel = hazard(host, "refill_and_square", "1", NULL);
    assert_ok(kiln_launch(kernel, NULL, ARGS(out, blocks, starts, kiln_int(5))));
    for (int i = 0; i < 4096; i += 65)
        assert_true(host_read_float(host, out, i) == 3 * 64);
}

/* The factors' product is 2^32 + 128, so the rows are 128 apart. */
static void a_pipelined_loop_follows_offsets_that_wrap(void **state) {
    static uint16_t ones[65 * 128];
    struct host *host = host_of(state);
    for (uint32_t i = 0; i < LENGTH(ones); i++)
        ones[i] = 0x3c00;
    kiln_arg out = host_buffer(host, KILN_F32, 4096, NULL);
    kiln_arg a = host_buffer(host, KILN_F16, LENGTH(ones), ones);
    assert_ok(kiln_launch(hazard(host, "square_with_pitch", "1", NULL), NULL,
                          ARGS(out, a, kiln_int(32), kiln_int((1 << 27) + 4), kiln_int(3))));
    for (int i = 0; i < 4096; i += 65)
        assert_true(host_read_float(host, out, i) == 3 * 64);
}

static void a_pipelined_loop_gives_up_stages_that_do_not_fit(void **state) {
    static float ones[136 * 64];
    struct host *host = host_of(state);
    for (uint32_t i = 0; i < LENGTH(ones); i++)
        ones[i] = 1;
    kiln_arg out = host_buffer(host, KILN_F32, 128 * 64, NULL);
    kiln_arg a = host_buffer(host, KILN_F32, LENGTH(ones), ones);
    assert_ok(kiln_launch(hazard(host, "sum_and_multiply", "1", "num_stages=4"), NULL,
                          ARGS(out, a, kiln_int(3))));
    for (int i = 0; i < 128 * 64; i += 65)
        assert_true(host_read_float(host, out, i) == 3 * 5 * 64);
}

/* Each level sums a tile, so each needs barriers; with 2^depth walks, this would never end. */
static void a_deep_nest_of_loops_compiles(void **state) {
    enum {
        DEPTH = 40
    };
    struct host *host = host_of(state);
    char *source = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&source, &size);
    fputs("@triton.jit(do_not_specialize=['n'])\ndef nest(x, n):\n"
          "    v = tl.load(x + tl.arange(0, 128))\n",
          file);
    for (int level = 1; level <= DEPTH; level++)
        fprintf(file, "%*sfor _ in range(n):\n%*sv += tl.max(v) - tl.min(v)\n", 4 * level, "",
                4 * level + 4, "");
    fputs("    tl.store(x + tl.arange(0, 128), v)\n", file);
    fclose(file);
    kiln_kernel *kernel = host_kernel(host_module(host, source), "nest", "1", NULL);
    free(source);
    kiln_arg x = counting(host);
    assert_ok(kiln_launch(kernel, NULL, ARGS(x, kiln_int(1))));
    host_read(host, x, got);
    assert_int_equal(got[5], 5 + 127 * DEPTH);
}

/* Only a real assembler objects: the GPU's, or the one that KILN_SIM_ASSEMBLE=1 brings in. */
static void a_kernel_may_be_named_as_a_word_of_ptx(void **state) {
    struct host *host = host_of(state);
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    assert_ok(kiln_launch(hazard(host, "function_name", "1", NULL), NULL, ARGS(out)));
    assert_int_equal(host_read_int(host, out, 0), 7);
}

static void a_kernel_that_unrolls_too_far_is_refused(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = hazard(host, "chain", "1", NULL);
    assert_refused(kiln_launch(kernel, NULL, ARGS(counting(host), kiln_int(33000))),
                   KILN_ERROR_LIMIT, "IR_MAX_OPS");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(a_dividend_may_be_negative_or_wrap),
        ON_BOTH(a_grid_may_be_so_large_that_indices_wrap),
        ON_BOTH(a_false_hint_changes_no_arithmetic),
        ON_BOTH(an_assumption_stays_within_its_loop),
        ON_GPU(a_tile_is_transposed_in_place),
        ON_BOTH(the_later_of_two_stores_wins),
        ON_GPU(all_threads_see_one_value_of_a_polled_flag),
        ON_BOTH(a_widened_mul24_has_only_32_bits),
        ON_GPU(a_pipelined_loop_reads_what_was_just_stored),
        ON_GPU(a_pipelined_loop_follows_offsets_that_wrap),
        ON_GPU(a_pipelined_loop_gives_up_stages_that_do_not_fit),
        ON_BOTH(a_deep_nest_of_loops_compiles),
        ON_GPU(a_kernel_may_be_named_as_a_word_of_ptx),
        ON_BOTH(a_kernel_that_unrolls_too_far_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* A host may round another way, flush subnormals or trap. Nothing that Kiln makes depends on it. */
#include "test/support/tuned.h"

#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static const char source[] =
    "@triton.jit\n"
    "def constants(out):\n"
    "    tl.store(out, tl.full([], 1e-40, tl.float32))\n"
    "    tl.store(out + 1, 0.7)\n"
    "    tl.store(out + 2, 1e300 * 1e300)\n"
    "@triton.heuristics({'BITS': lambda args: (args['tiny'] > 0) + 2 * (args['n'] / 3 > 1 / 3)\n"
    "                    + 4 * (args['huge'] * args['huge'] > 0) + 8 * (args['nan'] < 0)})\n"
    "@triton.jit\n"
    "def decide(out, tiny, n, huge: tl.constexpr, nan, BITS: tl.constexpr):\n"
    "    tl.store(out, BITS)\n"
    "@triton.jit\n"
    "def disagree(out, scale, BLOCK: tl.constexpr):\n"
    "    tl.store(out, float('nan') if BLOCK == 32 else 1.0)\n"
    "@triton.jit\n"
    "def count_down(out):\n"
    "    while tl.load(out) > 0:\n"
    "        tl.store(out, tl.load(out) - 1)\n";

static void round_upward(void) {
    fesetround(FE_UPWARD);
}

static void flush_subnormals(void) {
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#endif
}

static void trap(void) {
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
}

static int describe_mode(void) {
    volatile float tiny = 1e-40F;
    return fegetround() | fegetexcept() | (tiny == 0) << 16;
}

/* Runs `check` in each mode, with an empty cache. It must leave the mode as it was. */
static void in_each_mode(void **state, void (*check)(struct host *host, kiln_module *module)) {
    static void (*const modes[])(void) = {round_upward, flush_subnormals, trap};
    struct host *host = host_of(state);
    for (uint32_t i = 0; i < LENGTH(modes); i++) {
        fesetenv(FE_DFL_ENV);
        assert_ok(kiln_cache_prune(host->runtime, 0));
        modes[i]();
        int mode = describe_mode();
        host_restart(host);
        check(host, host_module(host, source));
        assert_int_equal(describe_mode(), mode);
    }
    fesetenv(FE_DFL_ENV);
}

static void check_constants(struct host *host, kiln_module *module) {
    static const float wanted[] = {1e-40F, 0.7F, INFINITY};
    kiln_arg out = host_buffer(host, KILN_F32, LENGTH(wanted), NULL);
    assert_ok(kiln_launch(host_kernel(module, "constants", "1", NULL), NULL, &out, 1));
    float got[LENGTH(wanted)];
    host_read(host, out, got);
    assert_memory_equal(got, wanted, sizeof wanted);
}

static void constants_are_compiled_alike(void **state) {
    in_each_mode(state, check_constants);
}

static void check_heuristics(struct host *host, kiln_module *module) {
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    assert_ok(kiln_launch(
        host_kernel(module, "decide", "1", NULL), NULL,
        ARGS(out, kiln_float(1e-310), kiln_int(1), kiln_float(1e300), kiln_float(NAN))));
    assert_int_equal(host_read_int(host, out, 0), 1 + 4);
}

static void heuristics_decide_alike(void **state) {
    in_each_mode(state, check_heuristics);
}

static void keep_key(void *key, const void *json, uint64_t size) {
    const char *start = memmem(json, size, "\"key\": ", strlen("\"key\": "));
    assert_non_null(start);
    assert_int_equal(sscanf(start, "\"key\": \"%63[^\"]", (char *)key), 1);
}

static void check_tuning(struct host *host, kiln_module *module) {
    kiln_kernel *kernel;
    assert_ok(tuned_register(module, "disagree", (kiln_kernel_options){.grid = "1", .key = "scale"},
                             (kiln_tune_options){.space = THREE_BLOCKS, .flags = KILN_TUNE_COMPARE},
                             &kernel));
    kiln_arg out = host_buffer(host, KILN_F32, 1, NULL);
    assert_ok(kiln_launch(kernel, NULL, ARGS(out, kiln_float(0.1))));
    assert_all(host, out, 1);
    char key[64];
    assert_ok(kiln_kernel_export_winners(kernel, keep_key, key));
    assert_string_equal(key, "scale=0.1; out:fp32");
}

static void keys_are_tuned_and_stored_alike(void **state) {
    in_each_mode(state, check_tuning);
}

static void check_cost(struct host *host, kiln_module *module) {
    kiln_arg out = host_buffer(host, KILN_F32, 1, NULL);
    kiln_cost cost = {.size = sizeof cost};
    assert_ok(kiln_kernel_cost(host_kernel(module, "count_down", "1", NULL), &out, 1, NULL, &cost));
    assert_int_equal(cost.flops, -1);
}

static void a_cost_that_is_unknown_is_no_trap(void **state) {
    in_each_mode(state, check_cost);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(constants_are_compiled_alike),
        ON_CPU(heuristics_decide_alike),
        ON_CPU(keys_are_tuned_and_stored_alike),
        ON_CPU(a_cost_that_is_unknown_is_no_trap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

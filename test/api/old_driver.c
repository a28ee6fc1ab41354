/* Kiln on a driver that lacks every function that it can do without. */
#include "test/support/planned.h"
#include "test/support/tuned.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    N = 256
};

/* Whoever asks for the driver by name then gets this one. */
static int open_old_driver(void **state) {
    (void)state;
    char path[512];
    snprintf(path, sizeof path, "%s/sim/old/libcuda.so.1", getenv("KILN_TEST_BUILD"));
    void *library = dlopen(path, RTLD_NOW);
    return !library || library != dlopen("libcuda.so.1", RTLD_NOW) ||
           dlsym(library, "cuLaunchKernelEx");
}

static kiln_kernel *increment(struct host *host) {
    return tuned_kernel(host, "increment", BY_BLOCKS, "n",
                        (kiln_tune_options){.space = THREE_BLOCKS});
}

static void it_tunes_and_launches_but_has_no_attributes(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = increment(host);
    kiln_arg args[] = {host_buffer(host, KILN_F32, N, NULL), kiln_int(N)};
    for (int i = 0; i < 3; i++)
        assert_ok(kiln_launch(kernel, NULL, args, 2));
    assert_int_equal(tuned_resolve(kernel, args, 2).origin, KILN_ORIGIN_MEASURED);
    kiln_launch_options options = {sizeof options, .flags = KILN_COOPERATIVE};
    assert_refused(kiln_launch_with(kernel, NULL, args, 2, &options), KILN_ERROR_UNSUPPORTED,
                   "CUDA 11.8");
    assert_all(host, args[0], 3);
}

static void a_plan_runs_step_by_step(void **state) {
    struct host *host = host_of(state);
    kiln_plan *plan;
    kiln_plan_value value = {sizeof value, .name = "y", .dtype = KILN_F32, .shape = "256"};
    assert_ok(kiln_plan_create(host->runtime, NULL, &plan));
    assert_ok(kiln_plan_declare(plan, KILN_OUTPUT, &value));
    assert_ok(kiln_plan_add_fill(plan, "y", "4.0"));
    assert_ok(kiln_plan_add_launch(plan, increment(host), "y, 256", NULL));
    assert_ok(kiln_plan_finish(plan));
    kiln_instance *instance = planned_instance(plan);
    for (int run = 0; run < 3; run++) {
        kiln_arg y = host_buffer(host, KILN_F32, N, NULL);
        assert_ok(kiln_instance_run(instance, NULL, NULL, 0, &y, 1));
        assert_all(host, y, 5);
    }
}

static void a_descriptor_needs_no_tensor_map(void **state) {
    struct host *host = host_of(state);
    kiln_module *module;
    kiln_kernel *kernel;
    assert_ok(kiln_module_load(host->runtime, "test/samples/bundle-1-maps.kiln", &module));
    assert_ok(kiln_kernel_register(module, "square", NULL, &kernel));
    static uint16_t ones[64 * 64];
    for (uint32_t i = 0; i < LENGTH(ones); i++)
        ones[i] = 0x3c00;
    kiln_arg out = host_buffer(host, KILN_F32, LENGTH(ones), NULL);
    kiln_arg a = host_buffer(host, KILN_F16, LENGTH(ones), ones);
    assert_ok(kiln_launch(kernel, NULL, ARGS(out, a, kiln_int(64))));
    assert_true(host_read_float(host, out, LENGTH(ones) - 1) == 64);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_GPU(it_tunes_and_launches_but_has_no_attributes),
        ON_GPU(a_plan_runs_step_by_step),
        ON_GPU(a_descriptor_needs_no_tensor_map),
    };
    return cmocka_run_group_tests(tests, open_old_driver, NULL);
}

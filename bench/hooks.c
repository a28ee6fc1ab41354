/* What an empty pair of hooks adds to a warm launch. It runs on the simulator with execution off,
 * where the driver costs nothing:  LD_LIBRARY_PATH=build/sim build/bench/hooks */
#include "bench/common.h"
#include "test/sim/control.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ROUNDS = 41,
    LAUNCHES = 50000
};

#define PER_THREAD_STREAM ((kiln_stream)2)

static const char source[] = "import triton\n"
                             "import triton.language as tl\n"
                             "@triton.jit\n"
                             "def put(out, value):\n"
                             "    tl.store(out, value)\n";

static void do_nothing(void *user, const kiln_event *event, uint64_t *slot) {
    (void)user, (void)event, (void)slot;
}

static double time_launch(kiln_kernel *kernel, kiln_stream stream, const kiln_arg *args) {
    double start = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < LAUNCHES; i++)
        check(kiln_launch(kernel, stream, args, 2));
    return (nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start) / LAUNCHES;
}

static void report(const char *label, double *times) {
    qsort(times, ROUNDS, sizeof *times, ascending);
    printf("  %-28s%6.1f ns (quartiles %.1f and %.1f)\n", label, times[ROUNDS / 2],
           times[ROUNDS / 4], times[3 * ROUNDS / 4]);
}

static void compare(kiln_kernel *kernel, kiln_stream stream, const kiln_arg *args) {
    double bare[ROUNDS], added[ROUNDS];
    kiln_subscriber subscriber = {sizeof subscriber, KILN_EVENT_BIT(KILN_EVENT_ENTER), do_nothing,
                                  NULL};
    for (int round = 0; round < ROUNDS; round++) {
        kiln_subscription *subscription;
        bare[round] = time_launch(kernel, stream, args);
        check(kiln_subscribe(&subscriber, &subscription));
        added[round] = time_launch(kernel, stream, args) - bare[round];
        check(kiln_unsubscribe(subscription));
    }
    report("launch with no subscriber", bare);
    report("an empty pair of hooks adds", added);
}

int main(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    const struct sim_control *simulator = driver ? dlsym(driver, "sim_control") : NULL;
    if (!simulator) {
        puts("skipped: the simulator is not on LD_LIBRARY_PATH");
        return EXIT_SUCCESS;
    }
    kiln_runtime *runtime;
    kiln_module *module;
    kiln_kernel *kernel;
    void *out;
    check(kiln_runtime_create(
        &(kiln_runtime_options){.size = sizeof(kiln_runtime_options), .device = KILN_DEVICE_CUDA},
        &runtime));
    check(kiln_module_create(runtime,
                             &(kiln_module_options){.size = sizeof(kiln_module_options),
                                                    .path = "put.py",
                                                    .source = source},
                             &module));
    check(kiln_kernel_register(
        module, "put", &(kiln_kernel_options){.size = sizeof(kiln_kernel_options), .grid = "1"},
        &kernel));
    check(kiln_allocate(runtime, sizeof(int32_t), &out));
    kiln_arg args[] = {kiln_buffer(out, KILN_I32, 1), kiln_int(7)};
    check(kiln_launch(kernel, NULL, args, 2));
    check(kiln_synchronize(runtime, NULL));
    int (*set_context)(void *) = dlsym(driver, "cuCtxSetCurrent");
    int (*create_stream)(kiln_stream *, unsigned) = dlsym(driver, "cuStreamCreate");
    kiln_stream stream = NULL;
    set_context(kiln_runtime_describe(runtime)->context);
    create_stream(&stream, 0);
    simulator->set_execution(false);

    puts("on the default stream");
    compare(kernel, NULL, args);
    puts("on a stream of the host's, where the driver is asked about capture");
    compare(kernel, stream, args);
    puts("on the per-thread stream, where it is asked for the context too");
    compare(kernel, PER_THREAD_STREAM, args);
    kiln_free(runtime, out);
    kiln_runtime_destroy(runtime);
    return EXIT_SUCCESS;
}

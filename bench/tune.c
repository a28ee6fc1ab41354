/* How long a first launch takes when it must compile and time 12 configs of a small kernel.
 *
 * No cache is used. The first figure includes opening the compiler and the assembler, which a
 * process does once; the others are what each further kernel costs. */
#include "bench/common.h"
#include "kiln.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    ROUNDS = 5,
    N = 1 << 16
};

static const char source[] =
    "import triton, triton.language as tl\n"
    "@triton.jit\n"
    "def scale(x, y, n, FACTOR: tl.constexpr, BLOCK: tl.constexpr):\n"
    "    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)\n"
    "    tl.store(y + i, FACTOR * tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)\n";

static void note_first_trial(void *user, const kiln_event *event, uint64_t *slot) {
    (void)event, (void)slot;
    double *when = user;
    *when = *when ? *when : milliseconds(CLOCK_MONOTONIC);
}

/* Each `factor` makes a kernel that no earlier round has compiled. */
static void time_first_launch(kiln_runtime *runtime, void *x, void *y, int factor) {
    double first_trial = 0;
    kiln_subscriber subscriber = {sizeof subscriber, KILN_EVENT_BIT(KILN_EVENT_ENTER),
                                  note_first_trial, &first_trial};
    kiln_tune_options tuning = {.size = sizeof tuning,
                                .space = "BLOCK=[256, 512, 1024, 2048], num_warps=[2, 4, 8]"};
    kiln_kernel_options options = {
        .size = sizeof options, .key = "n", .grid = "cdiv(n, BLOCK)", .tuning = &tuning};
    kiln_arg args[] = {kiln_buffer(x, KILN_F32, N), kiln_buffer(y, KILN_F32, N), kiln_int(N),
                       kiln_int(factor)};
    kiln_subscription *subscription;
    kiln_module *module;
    kiln_kernel *kernel;
    check(kiln_subscribe(&subscriber, &subscription));

    double start = milliseconds(CLOCK_MONOTONIC);
    check(kiln_module_create(
        runtime, &(kiln_module_options){sizeof(kiln_module_options), .source = source}, &module));
    check(kiln_kernel_register(module, "scale", &options, &kernel));
    check(kiln_launch(kernel, NULL, args, 4));
    check(kiln_synchronize(runtime, NULL));
    double end = milliseconds(CLOCK_MONOTONIC);

    printf("%8.1f %10.1f %10.1f\n", end - start, first_trial - start, end - first_trial);
    check(kiln_unsubscribe(subscription));
    kiln_module_destroy(module);
}

int main(void) {
    kiln_runtime *runtime;
    void *x;
    void *y;
    check(kiln_runtime_create(
        &(kiln_runtime_options){sizeof(kiln_runtime_options), .flags = KILN_NO_DISK_CACHE},
        &runtime));
    check(kiln_allocate(runtime, N * sizeof(float), &x));
    check(kiln_allocate(runtime, N * sizeof(float), &y));
    check(kiln_fill(runtime, NULL, x, 0, N * sizeof(float)));
    check(kiln_fill(runtime, NULL, y, 0, N * sizeof(float)));
    printf("Milliseconds to tune 12 configs on %s\n   total  compiling  measuring\n",
           kiln_runtime_describe(runtime)->name);
    for (int round = 0; round < ROUNDS; round++)
        time_first_launch(runtime, x, y, 2 + round);
    check(kiln_free(runtime, x));
    check(kiln_free(runtime, y));
    kiln_runtime_destroy(runtime);
    return 0;
}

/* What a warm, autotuned launch costs beside a raw cuLaunchKernel of the same function.
 *
 * On a real driver the figure is the ratio. On the simulator, whose launches are switched off for
 * the purpose, the difference is Kiln's own part. The two sides pass the same parameters and take
 * turns in short batches, and each figure is a median over those pairs. */
#include "bench/common.h"
#include "bench/record.h"
#include "kiln.h"
#include "lib/device/driver_list.h"
#include "test/sim/control.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ROUNDS = 3001,
    BATCH = 100, /* few enough never to fill a real driver's queue */
    MOST_ARGS = 20,
    MOST_THREADS = 8,
    N = 1008
};

static const char source[] =
    "import triton, triton.language as tl\n"
    "@triton.jit\n"
    "def four(x, y, z, n, BLOCK: tl.constexpr):\n"
    "    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)\n"
    "    tl.store(z + i, tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)\n"
    "@triton.jit\n"
    "def eight(x, y, z, n, a, b, c, d, BLOCK: tl.constexpr):\n"
    "    four(x, y, z, n, BLOCK)\n"
    "@triton.heuristics({'EVEN': lambda args: args['n'] % args['BLOCK'] == 0,\n"
    "                    'BIASED': lambda args: args['b'] is not None,\n"
    "                    'WIDTH': lambda args: triton.next_power_of_2(args['c'])})\n"
    "@triton.jit\n"
    "def twenty(x, y, z, n, a, b, c, d, e, f, g, h, i, j, k, l, m, o, p, q, BLOCK: tl.constexpr,\n"
    "           EVEN: tl.constexpr, BIASED: tl.constexpr, WIDTH: tl.constexpr):\n"
    "    four(x, y, z, n, BLOCK)\n";

static const struct scenario {
    const char *label, *kernel;
    int arg_count, config_count, threads;
    bool is_floor; /* in Kiln's place, only the two calls that it makes of the driver */
} scenarios[] = {
    {"its two driver calls alone", "four", 4, 2, 1, true},
    {"4 arguments", "four", 4, 2, 1, false},
    {"8 arguments", "eight", 8, 2, 1, false},
    {"8 arguments, 2,000 configs", "eight", 8, 2000, 1, false},
    {"8 arguments, 8 threads", "eight", 8, 2, 8, false},
    {"20 arguments, 3 heuristics", "twenty", 20, 2, 1, false},
};

static kiln_runtime *runtime;
static const struct sim_control *simulator;
static int (*get_context)(void **context);
static int (*set_context)(void *context);
static int (*raw_launch)(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                         unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                         void *stream, void **params, void **extra);
static int (*extended_launch)(const struct driver_launch_config *config, void *function,
                              void **params, void **extra);

/* The thread's own time, which holds when there are more threads than processors. */
static double now(void) {
    return nanoseconds(simulator ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC);
}

struct work {
    kiln_kernel *kernel;
    kiln_arg args[MOST_ARGS];
    void *params[MOST_ARGS];
    uint32_t count;
    const kiln_binary *binary;
    unsigned grid;
    int batch;
    bool is_floor;
};

struct worker {
    pthread_t thread;
    struct work work;
    double raw[ROUNDS], kiln[ROUNDS];
};

static void drain(void) {
    if (!simulator)
        check(kiln_synchronize(runtime, NULL));
}

static double time_raw(struct work *work) {
    const kiln_binary *binary = work->binary;
    drain();
    double start = now();
    for (int i = 0; i < work->batch; i++)
        if (raw_launch(binary->function, work->grid, 1, 1, binary->threads, 1, 1,
                       binary->shared_bytes, NULL, work->params, NULL) != 0)
            abort();
    return (now() - start) / work->batch;
}

static double time_floor(struct work *work) {
    const kiln_binary *binary = work->binary;
    struct driver_launch_config config = {.grid = {work->grid, 1, 1},
                                          .block = {binary->threads, 1, 1},
                                          .shared_bytes = binary->shared_bytes};
    void *context;
    drain();
    double start = now();
    for (int i = 0; i < work->batch; i++)
        if (get_context(&context) != 0 ||
            extended_launch(&config, binary->function, work->params, NULL) != 0)
            abort();
    return (now() - start) / work->batch;
}

static double time_kiln(struct work *work) {
    if (work->is_floor)
        return time_floor(work);
    drain();
    double start = now();
    for (int i = 0; i < work->batch; i++)
        check(kiln_launch(work->kernel, NULL, work->args, work->count));
    return (now() - start) / work->batch;
}

static void *take_turns(void *data) {
    struct worker *worker = data;
    set_context(kiln_runtime_describe(runtime)->context);
    for (uint32_t i = 0; i < worker->work.count; i++)
        worker->work.params[i] = &worker->work.args[i].as;
    for (int round = 0; round < ROUNDS; round++) {
        if (round % 2)
            worker->raw[round] = time_raw(&worker->work);
        worker->kiln[round] = time_kiln(&worker->work);
        if (round % 2 == 0)
            worker->raw[round] = time_raw(&worker->work);
    }
    return NULL;
}

/* With every estimate equal, only the first two configs are compiled and timed. */
static double equal_estimate(void *user, const kiln_call *call) {
    (void)user, (void)call;
    return 1;
}

static kiln_kernel *register_kernel(kiln_module *module, const struct scenario *scenario) {
    size_t count = (size_t)scenario->config_count;
    kiln_config *configs = calloc(count, sizeof *configs);
    if (!configs)
        abort();
    for (size_t i = 0; i < count; i++)
        configs[i] = (kiln_config){.text = i % 2 ? "BLOCK=512" : "BLOCK=1024",
                                   .num_stages = (uint16_t)(1 + i / 2)};
    kiln_tune_options tuning = {.size = sizeof tuning, .perf_model = equal_estimate, .top_k = 2};
    kiln_kernel_options options = {
        .size = sizeof options,
        .configs = configs,
        .config_count = (uint32_t)count,
        .key = "n",
        .grid = "cdiv(n, BLOCK)",
        .tuning = &tuning,
    };
    kiln_kernel *kernel;
    check(kiln_kernel_register(module, scenario->kernel, &options, &kernel));
    free(configs);
    return kernel;
}

/* Three buffers and a length, and then a buffer for each three further arguments. */
static struct work warm_up(kiln_module *module, const struct scenario *scenario, void *memory) {
    struct work work = {
        .kernel = register_kernel(module, scenario),
        .count = (uint32_t)scenario->arg_count,
        .is_floor = scenario->is_floor,
        .batch = simulator ? 20 * BATCH : BATCH,
    };
    for (int i = 0; i < scenario->arg_count; i++)
        work.args[i] = i < 3 || i % 3 == 2 ? kiln_buffer(memory, KILN_F32, N) : kiln_int(N + i - 3);
    check(kiln_launch(work.kernel, NULL, work.args, work.count));

    kiln_resolution resolution = {.size = sizeof resolution};
    check(kiln_kernel_resolve(work.kernel, work.args, work.count, NULL, &resolution));
    kiln_launch_options options = {.size = sizeof options, .config = resolution.config};
    check(kiln_kernel_compile(work.kernel, work.args, work.count, &options, &work.binary));
    work.grid = (unsigned)resolution.grid[0];
    return work;
}

static void report(const struct scenario *scenario, const struct worker *workers) {
    static double raw[MOST_THREADS * ROUNDS], own[MOST_THREADS * ROUNDS],
        ratio[MOST_THREADS * ROUNDS];
    size_t count = (size_t)scenario->threads * ROUNDS;
    for (size_t i = 0; i < count; i++) {
        const struct worker *worker = &workers[i / ROUNDS];
        raw[i] = worker->raw[i % ROUNDS];
        own[i] = worker->kiln[i % ROUNDS] - raw[i];
        ratio[i] = worker->kiln[i % ROUNDS] / raw[i];
    }
    qsort(raw, count, sizeof(double), ascending);
    qsort(own, count, sizeof(double), ascending);
    qsort(ratio, count, sizeof(double), ascending);
    printf("%-28s %8.0f %8.0f  (%.0f to %.0f)", scenario->label, raw[count / 2], own[count / 2],
           own[count / 4], own[3 * count / 4]);
    if (!simulator)
        printf("  %.3f times raw", ratio[count / 2]);
    printf("\n");
    record(simulator ? "simulated_launch" : "launch", scenario->label,
           "'raw_ns': %.1f, 'added_ns': [%.1f, %.1f, %.1f], 'ratio': %.4f", raw[count / 2],
           own[count / 4], own[count / 2], own[3 * count / 4], ratio[count / 2]);
}

static void run(kiln_module *module, const struct scenario *scenario, void *memory) {
    static struct worker workers[MOST_THREADS];
    struct work work = warm_up(module, scenario, memory);
    if (simulator)
        simulator->set_execution(false);
    for (int i = 0; i < scenario->threads; i++) {
        workers[i].work = work;
        if (pthread_create(&workers[i].thread, NULL, take_turns, &workers[i]) != 0)
            abort();
    }
    for (int i = 0; i < scenario->threads; i++)
        pthread_join(workers[i].thread, NULL);
    if (simulator)
        simulator->set_execution(true);
    drain();
    report(scenario, workers);
}

int main(void) {
    kiln_runtime_options options = {
        .size = sizeof options, .device = KILN_DEVICE_CUDA, .flags = KILN_NO_DISK_CACHE};
    if (kiln_runtime_create(&options, &runtime) != KILN_OK) {
        printf("skipped: %s\n", kiln_last_error());
        return 0;
    }
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    simulator = dlsym(driver, "sim_control");
    get_context = dlsym(driver, "cuCtxGetCurrent");
    set_context = dlsym(driver, "cuCtxSetCurrent");
    raw_launch = dlsym(driver, "cuLaunchKernel");
    extended_launch = dlsym(driver, "cuLaunchKernelEx");

    kiln_module *module;
    void *memory;
    check(kiln_module_create(
        runtime, &(kiln_module_options){.size = sizeof(kiln_module_options), .source = source},
        &module));
    check(kiln_allocate(runtime, N * sizeof(float), &memory));
    check(kiln_fill(runtime, NULL, memory, 0, N * sizeof(float)));
    printf("Nanoseconds a launch on %s: median (quartiles)\n%-28s %8s %8s\n",
           kiln_runtime_describe(runtime)->name, "", "raw", "Kiln adds");
    /* A real driver's own lock is all that several threads would measure. */
    for (size_t i = 0; i < sizeof scenarios / sizeof scenarios[0]; i++)
        if (simulator || scenarios[i].threads == 1)
            run(module, &scenarios[i], memory);
    check(kiln_free(runtime, memory));
    kiln_runtime_destroy(runtime);
    return 0;
}

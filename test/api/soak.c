/* Memory stays flat through many launches, and many cycles of loading and destroying.
 *
 *     SOAK=full     ten million launches and ten thousand cycles on each device
 *     SOAK=minute   half a minute of each, on the GPU alone
 *
 * Without SOAK it is a hundredth of the full run. The first tenth of the work fills pools and
 * caches, and growth is measured over the rest. */
#include "test/support/tuned.h"

#include <dirent.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
/* The sanitizer's allocator keeps what is freed, and finds leaks itself. */
#define CAN_WEIGH false
#else
#define CAN_WEIGH true
#endif

enum {
    COUNT = 256,
    LAUNCHES_IN_A_BATCH = 1000,
    /* What may come and go. A leak of 32 bytes a cycle passes the first in a full run. */
    HEAP_SLACK = 256 << 10,
    RESIDENT_SLACK = 16 << 20,
    DEVICE_SLACK = 2 << 20, /* one of the driver's pages */
    /* NVIDIA's assembler and loader never free three blocks of 280 bytes that they give each thread
     * they meet, and each compile has a new one. The simulator uses neither. */
    NVIDIA_BYTES_PER_COMPILE = 1 << 10
};

struct usage {
    int64_t heap, resident, device, files, compiles;
};

static _Atomic int64_t compiles;

static void count_compile(void *user, const kiln_event *event, uint64_t *slot) {
    (void)user, (void)event, (void)slot;
    compiles++;
}

static int64_t device_bytes(struct host *host) {
    void *context = kiln_runtime_describe(host->runtime)->context;
    if (!context)
        return 0;
    int (*set_context)(void *) = host_driver_function("cuCtxSetCurrent");
    int (*get_memory)(size_t *, size_t *) = host_driver_function("cuMemGetInfo_v2");
    size_t unused, total;
    assert_int_equal(set_context(context), 0);
    assert_int_equal(get_memory(&unused, &total), 0);
    assert_int_equal(set_context(NULL), 0);
    return (int64_t)(total - unused);
}

static struct usage measure(struct host *host) {
    assert_ok(kiln_synchronize(host->runtime, NULL));
    malloc_trim(0);
    struct mallinfo2 heap = mallinfo2();
    struct usage usage = {.heap = (int64_t)(heap.uordblks + heap.hblkhd),
                          .device = device_bytes(host),
                          .compiles = compiles};
    char pages[128];
    FILE *file = fopen("/proc/self/statm", "r");
    assert_non_null(fgets(pages, sizeof pages, file));
    fclose(file);
    usage.resident = strtol(strchr(pages, ' '), NULL, 10) * sysconf(_SC_PAGESIZE);
    DIR *files = opendir("/proc/self/fd");
    while (readdir(files))
        usage.files++;
    closedir(files);
    return usage;
}

static bool is_mode(const char *mode) {
    const char *chosen = getenv("SOAK");
    return chosen && strcmp(chosen, mode) == 0;
}

struct work {
    struct host *host;
    const char *name;
    void (*step)(struct work *work);
    long full_steps, steps;
    kiln_kernel *kernel;
    kiln_arg x;
};

static void work_for(struct work *work, int tenths) {
    long end = work->steps + work->full_steps * tenths / (is_mode("full") ? 10 : 1000);
    time_t deadline = time(NULL) + 3L * tenths;
    while (is_mode("minute") ? time(NULL) < deadline : work->steps < end) {
        work->step(work);
        work->steps++;
    }
}

static void soak(struct work *work) {
    SKIP_UNLESS(!is_mode("minute") || work->host->options.device == KILN_DEVICE_CUDA,
                "the minute is for the GPU");
    work->x = host_buffer(work->host, KILN_F32, COUNT, NULL);
    work_for(work, 1);
    struct usage before = measure(work->host);
    work_for(work, 9);
    struct usage after = measure(work->host);
    print_message("after %ld %s, bytes more: heap %ld, resident %ld, device %ld\n", work->steps,
                  work->name, after.heap - before.heap, after.resident - before.resident,
                  after.device - before.device);
    bool is_real = work->host->options.device == KILN_DEVICE_CUDA && !host_simulator();
    int64_t nvidias = is_real * (after.compiles - before.compiles) * NVIDIA_BYTES_PER_COMPILE;
    assert_true(!CAN_WEIGH || after.heap - before.heap <= HEAP_SLACK + nvidias);
    assert_true(!CAN_WEIGH || after.resident - before.resident <= RESIDENT_SLACK);
    assert_true(after.device - before.device <= (host_simulator() ? 0 : DEVICE_SLACK));
    assert_true(after.files <= before.files);
}

static void increment(struct work *work, kiln_kernel *kernel) {
    assert_ok(kiln_fill(work->host->runtime, NULL, work->x.as.data, 0, COUNT * sizeof(float)));
    assert_ok(kiln_launch(kernel, NULL, ARGS(work->x, kiln_int(COUNT))));
    assert_all(work->host, work->x, 1);
}

/* At many lengths and alignments. The simulator runs only the one that is checked. */
static void launch_batch(struct work *work) {
    const struct sim_control *sim = host_simulator();
    increment(work, work->kernel);
    if (sim)
        sim->set_execution(false);
    for (int i = 1; i < LAUNCHES_IN_A_BATCH; i++) {
        kiln_arg part = kiln_buffer((float *)work->x.as.data + i % 8, KILN_F32, 1 + i % 100);
        assert_ok(kiln_launch(work->kernel, NULL, ARGS(part, kiln_int(part.count))));
    }
    if (sim)
        sim->set_execution(true);
}

static void launches_leave_memory_flat(void **state) {
    struct work work = {.host = host_of(state),
                        .name = "thousand launches",
                        .step = launch_batch,
                        .full_steps = 10 * 1000 * 1000 / LAUNCHES_IN_A_BATCH};
    work.kernel =
        tuned_kernel(work.host, "increment", BY_BLOCKS, "n",
                     (kiln_tune_options){.flags = KILN_TUNE_BUCKETS, .space = "BLOCK=[128, 256]"});
    soak(&work);
}

/* Most cycles load from the disk cache. One in ten compiles and tunes, in a runtime of its own. */
static void cycle(struct work *work) {
    kiln_runtime *runtime = work->host->runtime;
    bool is_cold = work->steps % 10 == 0;
    kiln_runtime_options options = work->host->options;
    options.flags = KILN_NO_DISK_CACHE;
    if (is_cold)
        assert_ok(kiln_runtime_create(&options, &runtime));
    kiln_module *module;
    kiln_kernel *kernel;
    assert_ok(kiln_module_load(runtime, "test/kernels/tuned.py", &module));
    assert_ok(tuned_register(module, "increment", (kiln_kernel_options){.grid = BY_BLOCKS},
                             (kiln_tune_options){.space = "BLOCK=[128, 256]"}, &kernel));
    increment(work, kernel);
    kiln_module_destroy(module);
    if (is_cold)
        kiln_runtime_destroy(runtime);
}

static void cycles_leave_memory_flat(void **state) {
    soak(&(struct work){
        .host = host_of(state), .name = "cycles", .step = cycle, .full_steps = 10 * 1000});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(launches_leave_memory_flat),
        ON_BOTH(cycles_leave_memory_flat),
    };
    kiln_subscriber subscriber = {sizeof subscriber, KILN_EVENT_BIT(KILN_EVENT_COMPILE),
                                  count_compile, NULL};
    kiln_subscription *subscription;
    if (kiln_subscribe(&subscriber, &subscription) != KILN_OK)
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    kiln_unsubscribe(subscription);
    return failures;
}

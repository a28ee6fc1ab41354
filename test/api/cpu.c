/* The CPU device: its threads, and what its loops must not get wrong. */
#include "test/support/host.h"

#include <dirent.h>
#include <fenv.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* More threads than most test machines have cores, whatever this one has. */
static struct host *host_with_threads(void **state) {
    setenv("KILN_CPU_THREADS", "4", 1);
    return host_of(state);
}

static kiln_kernel *cpu_kernel(struct host *host, const char *name, const char *grid,
                               const char *config) {
    return host_kernel(host_load(host, "cpu.py"), name, grid, config);
}

static void expect_all(kiln_arg buffer, int64_t wanted) {
    const int64_t *elements = buffer.as.data;
    for (int64_t i = 0; i < buffer.count; i++)
        assert_int_equal(elements[i], wanted);
}

static void every_program_runs_once(void **state) {
    struct host *host = host_with_threads(state);
    kiln_kernel *kernel = cpu_kernel(host, "count_visits", NULL, NULL);
    static const int64_t grids[][3] = {{1, 1, 1}, {2, 1, 1}, {1, 1, 7}, {37, 53, 29}, {3, 5, 1}};
    for (uint32_t i = 0; i < LENGTH(grids); i++) {
        const int64_t *grid = grids[i];
        kiln_arg visits = host_buffer(host, KILN_I64, grid[0] * grid[1] * grid[2], NULL);
        kiln_launch_options options = {.size = sizeof options, .grid = {grid[0], grid[1], grid[2]}};
        for (int launch = 0; launch < 3; launch++)
            assert_ok(kiln_launch_with(kernel, NULL, &visits, 1, &options));
        expect_all(visits, 3);
    }
}

static void programs_start_in_order(void **state) {
    struct host *host = host_with_threads(state);
    kiln_arg totals = host_buffer(host, KILN_I64, 5000, NULL);
    assert_ok(kiln_launch(cpu_kernel(host, "chain", "100, 50", NULL), NULL, &totals, 1));
    assert_int_equal(host_read_int(host, totals, 4999), 5000);
}

static void programs_can_wait_for_later_ones(void **state) {
    struct host *host = host_with_threads(state);
    kiln_kernel *kernel = cpu_kernel(host, "rendezvous", "40", NULL);
    for (int cooperative = 0; cooperative < 2; cooperative++) {
        kiln_arg args[] = {host_buffer(host, KILN_I64, 1, NULL),
                           host_buffer(host, KILN_I64, 40, NULL)};
        kiln_launch_options options = {.size = sizeof options,
                                       .flags = cooperative ? KILN_COOPERATIVE : 0};
        assert_ok(kiln_launch_with(kernel, NULL, args, 2, &options));
        expect_all(args[1], 40);
        options.flags = KILN_COOPERATIVE;
        options.grid[0] = options.grid[1] = options.grid[2] = 17;
        assert_refused(kiln_launch_with(kernel, NULL, args, 2, &options), KILN_ERROR_LIMIT, "4096");
    }
}

enum {
    ELEMENTS = 200000,
    LAUNCHES = 50
};

struct incrementer {
    kiln_kernel *kernel;
    kiln_arg buffer;
};

static kiln_kernel *increment_kernel(struct host *host) {
    return cpu_kernel(host, "increment", "cdiv(n, BLOCK)", "BLOCK=256");
}

/* Gives NULL if all went well. */
static void *increment_often(void *data) {
    const struct incrementer *work = data;
    for (int i = 0; i < LAUNCHES; i++)
        if (kiln_launch(work->kernel, NULL, ARGS(work->buffer, kiln_int(ELEMENTS))) != KILN_OK)
            return data;
    return NULL;
}

static void threads_launch_at_once(void **state) {
    struct host *host = host_with_threads(state);
    kiln_kernel *kernel = increment_kernel(host);
    struct incrementer work[6];
    pthread_t threads[LENGTH(work)];
    for (uint32_t i = 0; i < LENGTH(work); i++) {
        work[i] = (struct incrementer){kernel, host_buffer(host, KILN_I64, ELEMENTS, NULL)};
        assert_int_equal(pthread_create(&threads[i], NULL, increment_often, &work[i]), 0);
    }
    for (uint32_t i = 0; i < LENGTH(work); i++) {
        void *failed;
        pthread_join(threads[i], &failed);
        assert_null(failed);
        expect_all(work[i].buffer, LAUNCHES);
    }
}

static int thread_count(void) {
    DIR *tasks = opendir("/proc/self/task");
    assert_non_null(tasks);
    int count = -2;
    while (readdir(tasks))
        count++;
    closedir(tasks);
    return count;
}

/* The system may list a thread for a moment after it has been joined. */
static void expect_threads(int wanted) {
    for (int tries = 0; tries < 1000 && thread_count() != wanted; tries++)
        usleep(1000);
    assert_int_equal(thread_count(), wanted);
}

static void workers_start_late_and_end_with_the_runtime(void **state) {
    struct host *host = host_with_threads(state);
    struct incrementer work = {increment_kernel(host), host_buffer(host, KILN_I64, ELEMENTS, NULL)};
    assert_ok(kiln_launch(work.kernel, NULL, ARGS(work.buffer, kiln_int(256))));
    usleep(20000);
    int before = thread_count();
    assert_null(increment_often(&work));
    expect_threads(before + 3);
    host_restart(host);
    expect_threads(before);
}

static void a_forked_child_compiles_and_launches(void **state) {
#ifdef __SANITIZE_THREAD__
    SKIP_UNLESS(false, "ThreadSanitizer cannot follow a child that starts threads");
#endif
    struct host *host = host_with_threads(state);
    struct incrementer work = {increment_kernel(host), host_buffer(host, KILN_I64, ELEMENTS, NULL)};
    kiln_kernel *uncompiled = cpu_kernel(host, "increment", "cdiv(n, BLOCK)", "BLOCK=64");
    assert_null(increment_often(&work));
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        bool failed = increment_often(&work) != NULL;
        work.kernel = uncompiled;
        failed |= increment_often(&work) != NULL;
        failed |= ((const int64_t *)work.buffer.as.data)[ELEMENTS - 1] != 3 * LAUNCHES;
        failed |= thread_count() == 1; /* it counted on its parent's workers */
        kiln_runtime_destroy(host->runtime);
        _exit(failed);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void the_hosts_rounding_is_neither_used_nor_lost(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = cpu_kernel(host, "scale", "1", NULL);
    kiln_arg x = host_buffer(host, KILN_F32, 1, &(float){0x1.000002p0F});
    assert_ok(kiln_launch(kernel, NULL, ARGS(x, kiln_float(1))));
    fesetround(FE_UPWARD);
    kiln_status status = kiln_launch(kernel, NULL, ARGS(x, kiln_float(0x1.000002p0)));
    int rounding = fegetround();
    fesetround(FE_TONEAREST);
    assert_ok(status);
    assert_int_equal(rounding, FE_UPWARD);
    assert_true(host_read_float(host, x, 0) == 0x1.000004p0F);
}

static void masked_lanes_touch_no_memory(void **state) {
    struct host *host = host_of(state);
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(pages + page, page, PROT_NONE), 0);
    static const char *const vectors[] = {"sse2", "avx2", ""};
    static const kiln_dtype types[] = {KILN_I8, KILN_I16, KILN_I32, KILN_I64};
    for (uint32_t i = 0; i < LENGTH(vectors); i++) {
        setenv("KILN_CPU_VECTORS", vectors[i], 1);
        host_restart(host);
        kiln_kernel *kernel = increment_kernel(host);
        for (uint32_t j = 0; j < LENGTH(types); j++) {
            size_t size = kiln_dtype_size(types[j]);
            char *last = pages + page - size;
            *last = 7;
            kiln_arg x = kiln_buffer(last - 36 * size, types[j], 37);
            assert_ok(kiln_launch(kernel, NULL, ARGS(x, kiln_int(37))));
            assert_int_equal(*last, 8);
        }
    }
    munmap(pages, 2 * page);
}

static kiln_arg counting_buffer(struct host *host, int64_t count) {
    kiln_arg buffer = host_buffer(host, KILN_I64, count, NULL);
    for (int64_t i = 0; i < count; i++)
        ((int64_t *)buffer.as.data)[i] = i;
    return buffer;
}

static void a_load_ends_before_a_store_over_it_begins(void **state) {
    struct host *host = host_of(state);
    kiln_arg large = counting_buffer(host, 1024);
    assert_ok(kiln_launch(cpu_kernel(host, "reverse_in_place", "1", "N=1024"), NULL, &large, 1));
    assert_int_equal(host_read_int(host, large, 1023), 0);
}

static void buffers_may_overlap(void **state) {
    enum {
        N = 1024
    };
    struct host *host = host_of(state);
    kiln_kernel *reverse = cpu_kernel(host, "reverse", "1", "N=1024");
    /* The first are apart, so that what is learnt from them must not serve the others. */
    static const int shifts[] = {N, N, 0, 2, N - 2, N};
    for (uint32_t i = 0; i < LENGTH(shifts); i++) {
        int64_t *memory = counting_buffer(host, 2 * (int64_t)N).as.data;
        assert_ok(kiln_launch(
            reverse, NULL,
            ARGS(kiln_buffer(memory, KILN_I64, N), kiln_buffer(memory + shifts[i], KILN_I64, N))));
        for (int k = 0; k < N; k++)
            assert_int_equal(memory[shifts[i] + k], N - 1 - k);
    }
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE), 2);
}

enum {
    SIDE = 32
};

static void carry_by_hand(int64_t a[SIDE][SIDE], int64_t b[SIDE][SIDE]) {
    static int64_t next[SIDE][SIDE];
    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column < SIDE; column++)
            next[row][column] = b[column][row] + (column + 1) * (2 * row * SIDE + column) / 2;
    for (int column = 0; column < SIDE; column++) {
        int64_t total = 0;
        for (int row = 0; row < SIDE; row++)
            total += (SIDE - row) * a[row][column];
        for (int row = 0; row < SIDE; row++) {
            b[row][column] = a[row][column] + total % 7;
            a[row][column] = next[row][column];
        }
    }
}

static void carried_tiles_keep_their_buffers(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = cpu_kernel(host, "shuffle_carried", "1", "N=32");
    kiln_arg out = host_buffer(host, KILN_I64, (int64_t)SIDE * SIDE, NULL);
    static int64_t a[SIDE][SIDE];
    static int64_t b[SIDE][SIDE];
    for (int i = 0; i < SIDE * SIDE; i++) {
        a[i / SIDE][i % SIDE] = i;
        b[i / SIDE][i % SIDE] = 3 * (int64_t)i;
    }
    for (int trips = 0; trips < 5; trips++) {
        assert_ok(kiln_launch(kernel, NULL, ARGS(out, kiln_int(trips))));
        assert_memory_equal(out.as.data, a, sizeof a);
        carry_by_hand(a, b);
    }
}

static void regions_may_loop(void **state) {
    struct host *host = host_of(state);
    int64_t x[64];
    for (int i = 0; i < 64; i++)
        x[i] = 1 + i * 37 % 101;
    kiln_arg out = host_buffer(host, KILN_I64, 129, NULL);
    assert_ok(kiln_launch(cpu_kernel(host, "branchy_regions", "1", NULL), NULL,
                          ARGS(host_buffer(host, KILN_I64, 64, x), out)));
    int64_t largest = 0;
    for (int i = 0; i < 64; i++) {
        largest = x[i] > largest ? x[i] : largest;
        assert_int_equal(host_read_int(host, out, i), largest);
        assert_int_equal(host_read_int(host, out, 64 + i), x[i] / (x[i] & -x[i]));
    }
    assert_int_equal(host_read_int(host, out, 128), largest);
}

static void a_loop_ends_where_its_counter_would_wrap(void **state) {
    struct host *host = host_of(state);
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    assert_ok(kiln_launch(cpu_kernel(host, "near_the_limit", "1", NULL), NULL,
                          ARGS(out, kiln_int(INT32_MAX - 2500))));
    assert_int_equal(host_read_int(host, out, 0), 3);
}

static void assembly_is_refused_with_its_line(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = cpu_kernel(host, "assembly", "1", NULL);
    char place[32];
    snprintf(place, sizeof place, "cpu.py:%u:", kiln_kernel_describe(kernel)->line + 1);
    kiln_arg x = host_buffer(host, KILN_F32, 1, NULL);
    assert_refused(kiln_launch(kernel, NULL, &x, 1), KILN_ERROR_UNSUPPORTED, place);
}

static void bad_settings_are_named(void **state) {
    struct host *host = host_of(state);
    kiln_runtime *runtime;
    setenv("KILN_CPU_THREADS", "0", 1);
    assert_refused(kiln_runtime_create(&host->options, &runtime), KILN_ERROR_ARGUMENT,
                   "KILN_CPU_THREADS");
    unsetenv("KILN_CPU_THREADS");
    setenv("KILN_CPU_VECTORS", "wide", 1);
    assert_refused(kiln_runtime_create(&host->options, &runtime), KILN_ERROR_ARGUMENT,
                   "KILN_CPU_VECTORS");
    unsetenv("KILN_CPU_VECTORS");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_CPU(every_program_runs_once),
        ON_CPU(programs_start_in_order),
        ON_CPU(programs_can_wait_for_later_ones),
        ON_CPU(threads_launch_at_once),
        ON_CPU(workers_start_late_and_end_with_the_runtime),
        ON_CPU(a_forked_child_compiles_and_launches),
        ON_CPU(the_hosts_rounding_is_neither_used_nor_lost),
        ON_CPU(masked_lanes_touch_no_memory),
        ON_CPU(a_load_ends_before_a_store_over_it_begins),
        ON_CPU(buffers_may_overlap),
        ON_CPU(carried_tiles_keep_their_buffers),
        ON_BOTH(regions_may_loop),
        ON_BOTH(a_loop_ends_where_its_counter_would_wrap),
        ON_CPU(assembly_is_refused_with_its_line),
        ON_CPU(bad_settings_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

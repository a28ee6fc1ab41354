/* Kiln's CPU back end beside plain C, on as many threads.
 *
 * The Makefile builds this file with -O3 -march=native, and OpenMP spreads the C over threads. The
 * two sides take turns, and each result is checked against the other's. */
#include "bench/common.h"
#include "bench/record.h"
#include "kiln.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ROUNDS = 15,
    COLUMNS = 1000
};

static const char source[] =
    "import triton\n"
    "import triton.language as tl\n"
    "@triton.jit\n"
    "def add(out, x, y, rows, columns, BLOCK: tl.constexpr):\n"
    "    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)\n"
    "    mask = i < rows * columns\n"
    "    tl.store(out + i, tl.load(x + i, mask) + tl.load(y + i, mask), mask)\n"
    "@triton.jit\n"
    "def bias_relu(out, x, y, rows, columns, BLOCK: tl.constexpr):\n"
    "    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)\n"
    "    mask = i < rows * columns\n"
    "    total = tl.load(x + i, mask) + tl.load(y + i % 1000, mask)\n"
    "    tl.store(out + i, tl.maximum(total, 0), mask)\n"
    "@triton.jit\n"
    "def swiglu(out, x, y, rows, columns, BLOCK: tl.constexpr):\n"
    "    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)\n"
    "    mask = i < rows * columns\n"
    "    gate = tl.load(x + i, mask)\n"
    "    tl.store(out + i, gate * tl.sigmoid(gate) * tl.load(y + i, mask), mask)\n"
    "@triton.jit\n"
    "def row_sum(out, x, y, rows, columns, BLOCK: tl.constexpr):\n"
    "    row, i = tl.program_id(0), tl.arange(0, BLOCK)\n"
    "    tl.store(out + row, tl.sum(tl.load(x + row * columns + i, i < columns)))\n"
    "@triton.jit\n"
    "def looped_row_sum(out, x, y, rows, columns, BLOCK: tl.constexpr):\n"
    "    row = tl.program_id(0)\n"
    "    total = tl.zeros([BLOCK // 4], tl.float32)\n"
    "    for start in range(0, columns, BLOCK // 4):\n"
    "        i = start + tl.arange(0, BLOCK // 4)\n"
    "        total += tl.load(x + row * columns + i, i < columns)\n"
    "    tl.store(out + row, tl.sum(total))\n"
    "@triton.jit\n"
    "def rms_norm(out, x, y, rows, columns, BLOCK: tl.constexpr):\n"
    "    start, i = tl.program_id(0) * columns, tl.arange(0, BLOCK)\n"
    "    row = tl.load(x + start + i, i < columns)\n"
    "    scale = tl.rsqrt(tl.sum(row * row) / columns + 1e-6)\n"
    "    tl.store(out + start + i, row * scale * tl.load(y + i, i < columns), i < columns)\n"
    "@triton.jit\n"
    "def softmax(out, x, y, rows, columns, BLOCK: tl.constexpr):\n"
    "    start, i = tl.program_id(0) * columns, tl.arange(0, BLOCK)\n"
    "    row = tl.load(x + start + i, i < columns, other=-float('inf'))\n"
    "    powers = tl.exp(row - tl.max(row))\n"
    "    tl.store(out + start + i, powers / tl.sum(powers), i < columns)\n";

/* Each does one row. The pragmas let the compiler reorder a sum, as Triton may. */
typedef void row_function(float *restrict out, const float *restrict x, const float *restrict y,
                          long row);

static void add(float *restrict out, const float *restrict x, const float *restrict y, long row) {
    for (long i = row * COLUMNS; i < (row + 1) * COLUMNS; i++)
        out[i] = x[i] + y[i];
}

static void bias_relu(float *restrict out, const float *restrict x, const float *restrict y,
                      long row) {
    for (long i = 0; i < COLUMNS; i++) {
        float total = x[row * COLUMNS + i] + y[i];
        out[row * COLUMNS + i] = total > 0 ? total : 0;
    }
}

static void swiglu(float *restrict out, const float *restrict x, const float *restrict y,
                   long row) {
    for (long i = row * COLUMNS; i < (row + 1) * COLUMNS; i++)
        out[i] = x[i] / (1 + expf(-x[i])) * y[i];
}

static void row_sum(float *restrict out, const float *restrict x, const float *restrict y,
                    long row) {
    (void)y;
    float total = 0;
#pragma omp simd reduction(+ : total)
    for (long i = 0; i < COLUMNS; i++)
        total += x[row * COLUMNS + i];
    out[row] = total;
}

static void rms_norm(float *restrict out, const float *restrict x, const float *restrict y,
                     long row) {
    x += row * COLUMNS;
    float total = 0;
#pragma omp simd reduction(+ : total)
    for (long i = 0; i < COLUMNS; i++)
        total += x[i] * x[i];
    float scale = 1 / sqrtf(total / COLUMNS + 1e-6F);
    for (long i = 0; i < COLUMNS; i++)
        out[row * COLUMNS + i] = x[i] * scale * y[i];
}

static void softmax(float *restrict out, const float *restrict x, const float *restrict y,
                    long row) {
    (void)y;
    x += row * COLUMNS;
    out += row * COLUMNS;
    float largest = -INFINITY;
#pragma omp simd reduction(max : largest)
    for (long i = 0; i < COLUMNS; i++)
        largest = x[i] > largest ? x[i] : largest;
    float total = 0;
    for (long i = 0; i < COLUMNS; i++)
        total += out[i] = expf(x[i] - largest);
    for (long i = 0; i < COLUMNS; i++)
        out[i] /= total;
}

static const char flat[] = "cdiv(rows * columns, BLOCK)";

static const struct benchmark {
    const char *name, *grid;
    row_function *in_c;
} benchmarks[] = {
    {"add", flat, add},
    {"bias_relu", flat, bias_relu},
    {"swiglu", flat, swiglu},
    {"row_sum", "rows", row_sum},
    {"looped_row_sum", "rows", row_sum},
    {"rms_norm", "rows", rms_norm},
    {"softmax", "rows", softmax},
};

struct arrays {
    long rows;
    float *x, *y, *from_kiln, *from_c;
};

static void run_kiln(kiln_kernel *kernel, const struct arrays *a) {
    long count = a->rows * COLUMNS;
    kiln_arg args[] = {kiln_buffer(a->from_kiln, KILN_F32, count),
                       kiln_buffer(a->x, KILN_F32, count), kiln_buffer(a->y, KILN_F32, count),
                       kiln_int(a->rows), kiln_int(COLUMNS)};
    check(kiln_launch(kernel, NULL, args, 5));
}

static void run_c(row_function *function, const struct arrays *a, int threads) {
#pragma omp parallel for num_threads(threads) schedule(static)
    for (long row = 0; row < a->rows; row++)
        function(a->from_c, a->x, a->y, row);
}

/* Long enough for the other side's idle threads to stop spinning. */
static void settle(void) {
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
}

static bool results_agree(const struct arrays *a) {
    for (long i = 0; i < a->rows * COLUMNS; i++)
        if (!(fabsf(a->from_kiln[i] - a->from_c[i]) <= 1e-4F * fabsf(a->from_c[i])))
            return false;
    return true;
}

static bool measure(kiln_kernel *kernel, const struct benchmark *benchmark, const struct arrays *a,
                    int threads) {
    int repeats = a->rows < 1000 ? 40 : 2;
    double times[2][ROUNDS];
    for (int turn = 0; turn < 2 * ROUNDS; turn++) {
        settle();
        double *best = &times[turn % 2][turn / 2];
        *best = INFINITY;
        for (int i = 0; i < repeats; i++) {
            double start = nanoseconds(CLOCK_MONOTONIC);
            if (turn % 2)
                run_c(benchmark->in_c, a, threads);
            else
                run_kiln(kernel, a);
            *best = fmin(*best, (nanoseconds(CLOCK_MONOTONIC) - start) / 1e3);
        }
    }
    for (int side = 0; side < 2; side++)
        qsort(times[side], ROUNDS, sizeof(double), ascending);
    bool right = results_agree(a);
    printf("%-15s %6ld %10.1f %10.1f %7.2f %9.2f%s\n", benchmark->name, a->rows, times[0][0],
           times[1][0], times[0][0] / times[1][0], times[0][ROUNDS / 2] / times[1][ROUNDS / 2],
           right ? "" : "  WRONG RESULT");
    if (right)
        record("cpu", benchmark->name,
               "'rows': %ld, 'threads': %d, 'us': {'kiln': [%.1f, %.1f, %.1f], "
               "'c': [%.1f, %.1f, %.1f]}",
               a->rows, threads, times[0][ROUNDS / 4], times[0][ROUNDS / 2],
               times[0][3 * ROUNDS / 4], times[1][ROUNDS / 4], times[1][ROUNDS / 2],
               times[1][3 * ROUNDS / 4]);
    return right;
}

static float *new_array(kiln_runtime *runtime, long count, long seed) {
    void *memory;
    check(kiln_allocate(runtime, sizeof(float) * (size_t)count, &memory));
    float *array = memory;
    for (long i = 0; i < count; i++)
        array[i] = (float)((i * 7919 + seed) % 257) / 64 - 1;
    return array;
}

static bool measure_all(kiln_runtime *runtime, kiln_module *module, long rows) {
    struct arrays a = {
        rows, new_array(runtime, rows * COLUMNS, 1), new_array(runtime, rows * COLUMNS, 100),
        new_array(runtime, rows * COLUMNS, 0), new_array(runtime, rows * COLUMNS, 0)};
    bool right = true;
    for (size_t i = 0; i < sizeof benchmarks / sizeof benchmarks[0]; i++) {
        kiln_kernel_options options = {.size = sizeof options,
                                       .configs = &(kiln_config){.text = "BLOCK=1024"},
                                       .config_count = 1,
                                       .grid = benchmarks[i].grid};
        kiln_kernel *kernel;
        check(kiln_kernel_register(module, benchmarks[i].name, &options, &kernel));
        right &=
            measure(kernel, &benchmarks[i], &a, (int)kiln_runtime_describe(runtime)->processors);
    }
    kiln_free(runtime, a.x);
    kiln_free(runtime, a.y);
    kiln_free(runtime, a.from_kiln);
    kiln_free(runtime, a.from_c);
    return right;
}

int main(void) {
    kiln_runtime *runtime;
    kiln_module *module;
    kiln_runtime_options on_cpu = {.size = sizeof on_cpu, .device = KILN_DEVICE_CPU};
    check(kiln_runtime_create(&on_cpu, &runtime));
    kiln_module_options options = {.size = sizeof options, .path = "bench.py", .source = source};
    check(kiln_module_create(runtime, &options, &module));
    const kiln_runtime_info *info = kiln_runtime_describe(runtime);
    printf("%s, %u threads; rows of %d fp32; best times, then the ratios of the best and of the "
           "medians\n",
           info->name, info->processors, COLUMNS);
    printf("%-15s %6s %10s %10s %7s %9s\n", "kernel", "rows", "Kiln us", "C us", "best", "median");
    bool right = measure_all(runtime, module, 512);
    right &= measure_all(runtime, module, 32768);
    kiln_runtime_destroy(runtime);
    return !right;
}

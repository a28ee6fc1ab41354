/* Random kernels give the same results on the CPU and through CUDA.
 *
 * GENERATED_COUNT, GENERATED_SEED (the first) and GENERATED_THREADS choose the run, and
 * GENERATED_TARGET an architecture other than the GPU's own. A kernel that fails is printed, cut
 * to the fewest steps that still do. */
#include "test/support/generator.h"

#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum {
    DEFAULT_COUNT = 300,
    MOST_THREADS = 64,
    MOST_PRINTED = 5,
    PROBLEM_SIZE = 2048,
    /* An output's bytes at first. Stray zeros show on it, and as a float it vanishes in a sum. */
    UNTOUCHED = 1,
    ARG_COUNT = GENERATOR_INPUTS + GENERATOR_SCALARS + GENERATOR_MAX_OUTPUTS
};

struct side {
    const char *name;
    kiln_runtime *runtime;
    void *inputs[GENERATOR_INPUTS];
};

struct run {
    struct side sides[2];
    long first, count;
    atomic_long next, failures;
    atomic_bool device_lost;
};

static const struct {
    int exponent_bits, mantissa_bits;
} formats[] = {[KILN_F8E4M3] = {4, 3}, [KILN_F8E5M2] = {5, 2}, [KILN_F16] = {5, 10},
               [KILN_BF16] = {8, 7},   [KILN_F32] = {8, 23},   [KILN_F64] = {11, 52}};

static uint64_t ones(int count) {
    return (UINT64_C(1) << count) - 1;
}

/* The fraction is in the top bits of `fraction`. */
static uint64_t float_bits(kiln_dtype dtype, bool negative, int exponent, uint64_t fraction) {
    int e = formats[dtype].exponent_bits;
    int m = formats[dtype].mantissa_bits;
    return (uint64_t)negative << (e + m) | (ones(e - 1) + (uint64_t)exponent) << m |
           fraction >> (64 - m);
}

static uint64_t random_element(kiln_dtype dtype, bool whole, uint64_t *state) {
    uint64_t bits = next_random(state);
    int small = (int)(bits % 9) - 4;
    if (dtype == KILN_BOOL)
        return bits & 1;
    if (dtype < KILN_F8E4M3)
        return whole ? (uint64_t)small : next_random(state) >> (bits & 48) ^ -(bits >> 8 & 1);
    if (!whole)
        return float_bits(dtype, bits >> 8 & 1, small + 1, next_random(state));
    if (small == 0)
        return 0;
    return float_bits(dtype, small < 0, ilogb(small), abs(small) == 3 ? UINT64_C(1) << 63 : 0);
}

static void fill_inputs(struct side *side) {
    uint64_t state = 1;
    for (int i = 0; i < GENERATOR_INPUTS; i++) {
        size_t size = kiln_dtype_size(generator_inputs[i]);
        size_t bytes = size * (GENERATOR_INPUT_ELEMENTS + 1);
        char *host = malloc(bytes);
        assert_non_null(host);
        for (size_t j = 0; j <= GENERATOR_INPUT_ELEMENTS; j++) {
            uint64_t bits =
                random_element(generator_inputs[i], j <= GENERATOR_WHOLE_ELEMENTS, &state);
            memcpy(host + j * size, &bits, size);
        }
        assert_int_equal(kiln_allocate(side->runtime, bytes, &side->inputs[i]), KILN_OK);
        assert_int_equal(kiln_copy(side->runtime, NULL, side->inputs[i], host, bytes), KILN_OK);
        free(host);
    }
}

static size_t output_bytes(const struct generated *kernel, int output) {
    return kiln_dtype_size(kernel->outputs[output].dtype) * (size_t)kernel->outputs[output].count;
}

/* The outputs lie in one allocation, with room between them to catch a stray store. */
static size_t output_offset(const struct generated *kernel, int output) {
    size_t offset = 0;
    for (int i = 0; i < output; i++)
        offset += (output_bytes(kernel, i) + 511) / 256 * 256;
    return offset;
}

static kiln_status launch(const struct side *side, const struct generated *kernel,
                          kiln_module *module, char *outputs) {
    char config[100];
    char grid[32];
    snprintf(config, sizeof config, "num_warps=%d, num_stages=%d, enable_fp_fusion=False",
             kernel->num_warps, kernel->num_stages);
    snprintf(grid, sizeof grid, "%d, %d", kernel->grid[0], kernel->grid[1]);
    kiln_kernel_options options = {.size = sizeof options,
                                   .configs = &(kiln_config){.text = config},
                                   .config_count = 1,
                                   .grid = grid};
    kiln_kernel *registered;
    kiln_status status = kiln_kernel_register(module, "generated", &options, &registered);
    if (status != KILN_OK)
        return status;
    kiln_arg args[ARG_COUNT];
    uint32_t count = 0;
    for (int i = 0; i < GENERATOR_INPUTS; i++) {
        size_t skipped = kernel->misaligned ? kiln_dtype_size(generator_inputs[i]) : 0;
        args[count++] = kiln_buffer((char *)side->inputs[i] + skipped, generator_inputs[i],
                                    GENERATOR_INPUT_ELEMENTS);
    }
    for (int i = 0; i < GENERATOR_SCALARS; i++)
        args[count++] = kiln_int(kernel->scalars[i]);
    for (int i = 0; i < kernel->output_count; i++)
        args[count++] = kiln_buffer(outputs + output_offset(kernel, i), kernel->outputs[i].dtype,
                                    kernel->outputs[i].count);
    return kiln_launch(registered, NULL, args, count);
}

static kiln_status run_on(const struct side *side, const struct generated *kernel, char *results,
                          char problem[PROBLEM_SIZE]) {
    size_t bytes = output_offset(kernel, kernel->output_count);
    kiln_module_options options = {
        .size = sizeof options, .path = "generated.py", .source = kernel->source};
    kiln_module *module = NULL;
    void *outputs = NULL;
    kiln_status status = kiln_module_create(side->runtime, &options, &module);
    if (status == KILN_OK)
        status = kiln_allocate(side->runtime, bytes + 1, &outputs);
    if (status == KILN_OK)
        status = kiln_fill(side->runtime, NULL, outputs, UNTOUCHED, bytes);
    if (status == KILN_OK)
        status = launch(side, kernel, module, outputs);
    if (status == KILN_OK)
        status = kiln_copy(side->runtime, NULL, results, outputs, bytes);
    if (status != KILN_OK)
        snprintf(problem, PROBLEM_SIZE, "on %s: %s", side->name, kiln_last_error());
    kiln_module_destroy(module);
    kiln_free(side->runtime, outputs);
    return status;
}

/* All NaNs are one, and so are both zeros. */
static uint64_t canonical(kiln_dtype dtype, const char *element) {
    uint64_t bits = 0;
    memcpy(&bits, element, kiln_dtype_size(dtype));
    if (dtype < KILN_F8E4M3)
        return bits;
    uint64_t nan = ones(8 * (int)kiln_dtype_size(dtype) - 1);
    uint64_t largest = dtype == KILN_F8E4M3 ? nan - 1 : nan & ~ones(formats[dtype].mantissa_bits);
    uint64_t magnitude = bits & nan;
    return magnitude > largest ? nan : magnitude ? bits : 0;
}

static bool same_results(const struct generated *kernel, char *const results[2],
                         char problem[PROBLEM_SIZE]) {
    for (int i = 0; i < kernel->output_count; i++) {
        kiln_dtype dtype = kernel->outputs[i].dtype;
        size_t start = output_offset(kernel, i);
        for (size_t at = start; at < output_offset(kernel, i + 1); at += kiln_dtype_size(dtype)) {
            unsigned long long cpu = canonical(dtype, results[0] + at);
            unsigned long long cuda = canonical(dtype, results[1] + at);
            if (cpu == cuda)
                continue;
            snprintf(problem, PROBLEM_SIZE,
                     "out%d[%zu] (%s) is 0x%llx on the CPU and 0x%llx on CUDA", i,
                     (at - start) / kiln_dtype_size(dtype), kiln_dtype_name(dtype), cpu, cuda);
            return false;
        }
    }
    return true;
}

static bool agrees(struct run *run, const struct generated *kernel, char problem[PROBLEM_SIZE]) {
    char *results[2];
    kiln_status status = KILN_OK;
    for (int i = 0; i < 2; i++) {
        results[i] = malloc(output_offset(kernel, kernel->output_count) + 1);
        if (status == KILN_OK)
            status = run_on(&run->sides[i], kernel, results[i], problem);
    }
    if (status == KILN_ERROR_DEVICE_LOST)
        run->device_lost = true;
    bool same = status == KILN_OK && same_results(kernel, results, problem);
    free(results[0]);
    free(results[1]);
    return same;
}

static void shorten(struct run *run, long seed, struct generated *kernel,
                    char problem[PROBLEM_SIZE]) {
    for (int steps = 0; steps < GENERATOR_MAX_STEPS && !run->device_lost; steps++) {
        struct generated shorter = generate_kernel((uint64_t)seed, steps);
        if (!agrees(run, &shorter, problem)) {
            free(kernel->source);
            *kernel = shorter;
            return;
        }
        free(shorter.source);
    }
}

static void try_seed(struct run *run, long seed) {
    struct generated kernel = generate_kernel((uint64_t)seed, GENERATOR_MAX_STEPS);
    char problem[PROBLEM_SIZE];
    if (!agrees(run, &kernel, problem)) {
        bool in_full = run->failures++ < MOST_PRINTED;
        if (in_full)
            shorten(run, seed, &kernel, problem);
        fprintf(stderr,
                "seed %ld: %s\n  grid (%d, %d), %d warps, %d stages, inputs %saligned, length %d, "
                "shift %d, stride %d, trips %d\n%s",
                seed, problem, kernel.grid[0], kernel.grid[1], kernel.num_warps, kernel.num_stages,
                kernel.misaligned ? "mis" : "", kernel.scalars[0], kernel.scalars[1],
                kernel.scalars[2], kernel.scalars[3],
                in_full ? strstr(kernel.source, "def generated") : "");
    }
    free(kernel.source);
}

static void *try_seeds(void *data) {
    struct run *run = data;
    for (long i = run->next++; i < run->count && !run->device_lost; i = run->next++)
        try_seed(run, run->first + i);
    return NULL;
}

static long setting(const char *name, long otherwise) {
    const char *value = getenv(name);
    return value ? strtol(value, NULL, 10) : otherwise;
}

static kiln_status open_side(struct side *side, kiln_device_kind device, const char *target) {
    kiln_runtime_options options = {
        .size = sizeof options, .flags = KILN_NO_DISK_CACHE, .device = device, .target = target};
    kiln_status status = kiln_runtime_create(&options, &side->runtime);
    if (status == KILN_OK)
        fill_inputs(side);
    return status;
}

static void close_side(struct side *side) {
    for (int i = 0; i < GENERATOR_INPUTS; i++)
        kiln_free(side->runtime, side->inputs[i]);
    kiln_runtime_destroy(side->runtime);
}

static void generated_kernels_agree(void **state) {
    (void)state;
    struct run run = {.sides = {{.name = "the CPU"}, {.name = "CUDA"}},
                      .first = setting("GENERATED_SEED", 1),
                      .count = setting("GENERATED_COUNT", DEFAULT_COUNT)};
    if (open_side(&run.sides[1], KILN_DEVICE_CUDA, getenv("GENERATED_TARGET")) != KILN_OK) {
        print_message("skipped: %s\n", kiln_last_error());
        skip();
    }
    assert_int_equal(open_side(&run.sides[0], KILN_DEVICE_CPU, NULL), KILN_OK);
    long count =
        setting("GENERATED_THREADS", kiln_runtime_describe(run.sides[0].runtime)->processors);
    count = count < 1 ? 1 : count > MOST_THREADS ? MOST_THREADS : count;
    pthread_t threads[MOST_THREADS];
    for (long i = 0; i < count; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, try_seeds, &run), 0);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    print_message("%ld kernels from seed %ld on %s: %ld failed%s\n", run.count, run.first,
                  kiln_runtime_describe(run.sides[1].runtime)->name, (long)run.failures,
                  run.device_lost ? ", and a fault cut the run short" : "");
    close_side(&run.sides[0]);
    close_side(&run.sides[1]);
    assert_int_equal(run.failures, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(generated_kernels_agree)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

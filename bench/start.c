/* From the start of a process to its first result: Kiln with a warm cache and with a cold one,
 * beside a bare driver program that loads the same cubin.
 *
 * This program is all three, so it links nothing of Kiln's and opens what each needs. */
#include "bench/common.h"
#include "bench/record.h"
#include "kiln.h"

#include <dlfcn.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ROUNDS = 11,
    N = 1024,
    THREADS = 128
};

static const char source[] = "import triton, triton.language as tl\n"
                             "@triton.jit\n"
                             "def count(out, n, BLOCK: tl.constexpr):\n"
                             "    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)\n"
                             "    tl.store(out + i, i, i < n)\n";

static const kiln_api *kiln;

static void require(int condition, const char *what) {
    if (!condition) {
        fprintf(stderr, "%s failed\n", what);
        exit(1);
    }
}

static void check_opened(kiln_status status) {
    require(status == KILN_OK, kiln->last_error());
}

/* ---- The sides ---- */

static kiln_status open_kernel(kiln_runtime **runtime, kiln_kernel **kernel) {
    void *library = dlopen("libkiln.so", RTLD_LAZY);
    require(library != NULL, "opening libkiln.so");
    const kiln_api *(*get_api)(uint32_t) = dlsym(library, "kiln_get_api");
    kiln = get_api(KILN_API_VERSION);
    kiln_runtime_options where = {
        .size = sizeof where, .device = KILN_DEVICE_CUDA, .cache_folder = "cache"};
    kiln_status status = kiln->runtime_create(&where, runtime);
    if (status != KILN_OK)
        return status;
    kiln_module *module;
    kiln_module_options file = {.size = sizeof file, .source = source};
    kiln_kernel_options options = {.size = sizeof options,
                                   .configs = &(kiln_config){.text = "BLOCK=1024"},
                                   .config_count = 1,
                                   .grid = "cdiv(n, BLOCK)"};
    check_opened(kiln->module_create(*runtime, &file, &module));
    return kiln->kernel_register(module, "count", &options, kernel);
}

static void run_kiln(int32_t *result) {
    kiln_runtime *runtime;
    kiln_kernel *kernel;
    void *out;
    check_opened(open_kernel(&runtime, &kernel));
    check_opened(kiln->allocate(runtime, N * sizeof *result, &out));
    check_opened(
        kiln->launch(kernel, NULL, (kiln_arg[]){kiln_buffer(out, KILN_I32, N), kiln_int(N)}, 2));
    check_opened(kiln->copy(runtime, NULL, result, out, N * sizeof *result));
}

static void run_bare(int32_t *result) {
    static char cubin[1 << 20];
    FILE *file = fopen("cubin", "rb");
    require(file && fread(cubin, 1, sizeof cubin - 1, file), "reading the cubin");
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
#define CALL(name, types, ...) \
    require(((int(*) types)dlsym(driver, #name))(__VA_ARGS__) == 0, #name)
    void *context, *module, *function, *out;
    int32_t n = N;
    CALL(cuInit, (unsigned), 0);
    CALL(cuDevicePrimaryCtxRetain, (void **, int), &context, 0);
    CALL(cuCtxSetCurrent, (void *), context);
    CALL(cuModuleLoadData, (void **, const void *), &module, cubin);
    CALL(cuModuleGetFunction, (void **, void *, const char *), &function, module, "count");
    CALL(cuMemAlloc_v2, (void **, size_t), &out, N * sizeof *result);
    CALL(cuLaunchKernel, (void *, int, int, int, int, int, int, int, void *, void **, void **),
         function, 1, 1, 1, THREADS, 1, 1, 0, NULL, (void *[]){&out, &n}, NULL);
    CALL(cuMemcpyDtoH_v2, (void *, void *, size_t), result, out, N * sizeof *result);
}

/* When the result came, and the most memory that the process had held by then. */
struct sample {
    double milliseconds, megabytes;
};

static int be_side(const char *side) {
    static int32_t result[N];
    (strcmp(side, "bare") == 0 ? run_bare : run_kiln)(result);
    struct sample sample = {milliseconds(CLOCK_MONOTONIC), 0};
    require(result[N - 1] == N - 1, "the kernel");
    FILE *status = fopen("/proc/self/status", "r");
    for (char line[256]; status && fgets(line, sizeof line, status);)
        if (strncmp(line, "VmHWM:", 6) == 0)
            sample.megabytes = strtod(line + 6, NULL) * 1024 / 1e6;
    FILE *file = fopen("sample", "wb");
    return !(file && fwrite(&sample, sizeof sample, 1, file) == 1 && fclose(file) == 0);
}

/* ---- Measuring them ---- */

static struct sample run_side(const char *side) {
    pid_t child;
    int status;
    double start = milliseconds(CLOCK_MONOTONIC);
    require(posix_spawn(&child, "/proc/self/exe", NULL, NULL,
                        (char *[]){"start", (char *)side, NULL}, environ) == 0 &&
                waitpid(child, &status, 0) == child && status == 0,
            side);
    struct sample sample;
    FILE *file = fopen("sample", "rb");
    require(file && fread(&sample, sizeof sample, 1, file) == 1, "reading the sample");
    fclose(file);
    sample.milliseconds -= start;
    return sample;
}

static void write_cubin(void *user, const void *bytes, uint64_t size) {
    (void)user;
    FILE *file = fopen("cubin", "wb");
    require(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0, "writing the cubin");
}

static void measure(kiln_runtime *runtime, kiln_kernel *kernel) {
    static const char *const sides[] = {"bare", "cold", "warm"};
    struct sample samples[3][ROUNDS];
    check_opened(kiln->kernel_emit(kernel,
                                   (kiln_arg[]){kiln_buffer(NULL, KILN_I32, N), kiln_int(N)}, 2,
                                   NULL, KILN_STAGE_BINARY, write_cubin, NULL));
    for (int round = 0; round < ROUNDS; round++) {
        for (int side = 0; side < 3; side++)
            samples[side][round] = run_side(sides[side]);
        check_opened(kiln->cache_prune(runtime, 0));
    }
    printf("Process start to first result on %s: median (range)\n",
           kiln->runtime_describe(runtime)->name);
    for (int side = 0; side < 3; side++) {
        qsort(samples[side], ROUNDS, sizeof(struct sample), ascending);
        struct sample median = samples[side][ROUNDS / 2], bare = samples[0][ROUNDS / 2];
        printf("%-5s %7.1f ms (%.1f to %.1f) %6.1f MB", sides[side], median.milliseconds,
               samples[side][0].milliseconds, samples[side][ROUNDS - 1].milliseconds,
               median.megabytes);
        if (side)
            printf("   %+.1f ms, %+.1f MB", median.milliseconds - bare.milliseconds,
                   median.megabytes - bare.megabytes);
        printf("\n");
        record("start", sides[side], "'ms': [%.1f, %.1f, %.1f], 'mb': %.1f",
               samples[side][ROUNDS / 4].milliseconds, median.milliseconds,
               samples[side][3 * ROUNDS / 4].milliseconds, median.megabytes);
    }
}

int main(int count, char **arguments) {
    if (count == 2)
        return be_side(arguments[1]);
    char folder[] = "/tmp/kiln-start-XXXXXX";
    require(mkdtemp(folder) && chdir(folder) == 0, "making a folder");
    /* The driver has a cache of its own, which would warm the cold side. */
    setenv("CUDA_CACHE_DISABLE", "1", 1);
    kiln_runtime *runtime = NULL;
    kiln_kernel *kernel;
    if (open_kernel(&runtime, &kernel) == KILN_OK)
        measure(runtime, kernel);
    else
        printf("skipped: %s\n", kiln->last_error());
    kiln->runtime_destroy(runtime);
    remove("cubin");
    remove("sample");
    remove("cache");
    return remove(folder);
}

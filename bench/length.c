/* How a compile's time and memory grow with the length of the kernel. It needs no GPU.
 *
 * A kernel is a chain of steps, each with two masked loads, arithmetic and a reduction. Each
 * compile has a process of its own, which first compiles a kernel of no steps, so that neither
 * figure includes opening the compiler and the assembler. */
#include "bench/common.h"
#include "bench/record.h"
#include "kiln.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ROUNDS = 3,
    STEP_LINES = 6
};

static const int step_counts[] = {5, 50};

struct sample {
    /* Milliseconds of processor time, which holds on a machine that has other work. */
    double to_binary, to_ptx;
    double megabytes;
};

static double peak_megabytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss * 1024 / 1e6;
}

static char *write_source(int steps) {
    char *source;
    size_t size;
    FILE *text = open_memstream(&source, &size);
    if (!text)
        abort();
    fputs("import triton, triton.language as tl\n"
          "@triton.jit\n"
          "def chain(x, y, out, n):\n"
          "    i = tl.program_id(0) * 512 + tl.arange(0, 512)\n"
          "    value = tl.load(x + i, i < n)\n",
          text);
    for (int step = 1; step <= steps; step++)
        fprintf(text,
                "    at = i + %d * n\n"
                "    gate = tl.load(x + at, i < n)\n"
                "    bias = tl.load(y + at, i < n)\n"
                "    value = value * tl.sigmoid(gate) + bias\n"
                "    value = tl.where(value > %d, value * 0.5, value)\n"
                "    value -= tl.sum(value) / 512\n",
                step, step);
    fputs("    tl.store(out + i, value, i < n)\n", text);
    fclose(text);
    return source;
}

static void discard(void *user, const void *bytes, uint64_t size) {
    (void)user, (void)bytes, (void)size;
}

static double time_compile(kiln_runtime *runtime, int steps, kiln_stage stage) {
    char *source = write_source(steps);
    kiln_arg buffer = kiln_buffer(NULL, KILN_F32, 0);
    kiln_module *module;
    kiln_kernel *kernel;
    double start = milliseconds(CLOCK_PROCESS_CPUTIME_ID);
    check(kiln_module_create(
        runtime, &(kiln_module_options){sizeof(kiln_module_options), .source = source}, &module));
    check(kiln_kernel_register(module, "chain", NULL, &kernel));
    check(kiln_kernel_emit(kernel, (kiln_arg[]){buffer, buffer, buffer, kiln_int(4096)}, 4, NULL,
                           stage, discard, NULL));
    double end = milliseconds(CLOCK_PROCESS_CPUTIME_ID);
    kiln_module_destroy(module);
    free(source);
    return end - start;
}

static struct sample take_sample(int steps) {
    kiln_runtime *runtime;
    kiln_runtime_options options = {sizeof options, KILN_NO_DISK_CACHE, KILN_DEVICE_NONE,
                                    .target = "sm_90"};
    check(kiln_runtime_create(&options, &runtime));
    time_compile(runtime, 0, KILN_STAGE_BINARY);
    double before = peak_megabytes();
    struct sample sample;
    sample.to_binary = time_compile(runtime, steps, KILN_STAGE_BINARY);
    sample.megabytes = peak_megabytes() - before;
    sample.to_ptx = time_compile(runtime, steps, KILN_STAGE_PTX);
    kiln_runtime_destroy(runtime);
    return sample;
}

static void measure(int steps, struct sample *shared) {
    for (int round = 0; round < ROUNDS; round++) {
        int status;
        pid_t child = fork();
        if (child == 0) {
            shared[round] = take_sample(steps);
            _exit(0);
        }
        if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
            exit(1);
    }
    qsort(shared, ROUNDS, sizeof *shared, ascending);
    struct sample median = shared[ROUNDS / 2];
    char name[32];
    snprintf(name, sizeof name, "%d lines", steps * STEP_LINES);
    printf("%-10s %10.1f %12.1f %8.1f\n", name, median.to_ptx, median.to_binary, median.megabytes);
    fflush(stdout);
    record("length", name, "'ptx_ms': %.1f, 'ms': [%.1f, %.1f, %.1f], 'mb': %.1f", median.to_ptx,
           shared[ROUNDS / 4].to_binary, median.to_binary, shared[3 * ROUNDS / 4].to_binary,
           median.megabytes);
}

int main(void) {
    struct sample *shared = mmap(NULL, ROUNDS * sizeof *shared, PROT_READ | PROT_WRITE,
                                 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        abort();
    printf("%-10s %10s %12s %8s\n", "kernel", "ms to PTX", "ms to cubin", "more MB");
    fflush(stdout);
    for (size_t i = 0; i < sizeof step_counts / sizeof step_counts[0]; i++)
        measure(step_counts[i], shared);
    return 0;
}

/* Calls each function that kernels.json asks for. These two headers define `I` and `errno`. */
#include <complex.h>
#include <errno.h>

#include "expect.h"
#include "ops.h"

static kiln_runtime *runtime;
static ops_wrapper ops;
static void *x, *out;

#define OUT_HOLDS(...) HOLDS(runtime, NULL, out, __VA_ARGS__)

static void call_with_buffers(void) {
    OK(kiln_copy(runtime, NULL, x, (double[]){1, 2, 3}, 3 * sizeof(double)));
    OK(kiln_fill(runtime, NULL, out, 0, 256));
    OK(ops_open_(&ops, NULL, (int64_t[]){2, 1, 1}, (kiln_f64_buffer){x, 3},
                 (kiln_f64_buffer){out, 3}, 0.1, 3));
    EXPECT(OUT_HOLDS(double, 0.1, 0.2, 0));

    OK(kiln_copy(runtime, NULL, x, (float[]){1, 2, 3}, 3 * sizeof(float)));
    OK(ops_scale(&ops, NULL, (kiln_f32_buffer){x, 3}, (kiln_f32_buffer){out, 3}, 1.5f, 3));
    EXPECT(OUT_HOLDS(float, 1.5, 3, 4.5));
    EXPECT(kiln_kernel_config(ops.scale, 1) && !kiln_kernel_config(ops.scale, 2));

    float numbers[] = {1, 2, 3};
    kiln_host_f32_buffer on_host = {numbers, 3};
    OK(ops_sum(&ops, on_host, on_host, 3));
    EXPECT(numbers[2] == 6);
}

static void call_with_numbers(void) {
    kiln_f32_buffer result = {out, 1};
    OK(ops_keywords(&ops, NULL, result, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096));
    EXPECT(OUT_HOLDS(float, 8191));

    OK(ops_scalars(&ops, NULL, (kiln_f64_buffer){out, 4}, -3, 2, UINT64_MAX, 2049, 0.1, true));
    EXPECT(OUT_HOLDS(double, 0x1p41 + 4, 15, 2048, 0.1));

    OK(ops_constants(&ops, NULL, result));
    EXPECT(OUT_HOLDS(float, 42));
}

static void call_with_tensors(void) {
    float numbers[16];
    for (int i = 0; i < 16; i++)
        numbers[i] = (float)i;
    OK(kiln_copy(runtime, NULL, x, numbers, sizeof numbers));
    kiln_f32_2d strided = {x, {2, 2}, (int64_t[]){5, 1}}, whole = {x, {2, 8}, NULL};
    OK(ops_corners(&ops, NULL, (kiln_f32_buffer){out, 2}, strided, whole));
    EXPECT(OUT_HOLDS(float, 5, 4 + 5 + 6 + 7 + 12 + 13 + 14 + 15));
}

int main(void) {
    EXPECT(ops_open(&ops, NULL) == KILN_ERROR_ARGUMENT && !ops.cpu);
    OK(kiln_runtime_create(NULL, &runtime));
    OK(kiln_allocate(runtime, 256, &x));
    OK(kiln_allocate(runtime, 256, &out));
    OK(ops_open(&ops, runtime));

    call_with_buffers();
    call_with_numbers();
    call_with_tensors();

    ops_close(&ops);
    OK(kiln_free(runtime, x));
    OK(kiln_free(runtime, out));
    kiln_runtime_destroy(runtime);
    return 0;
}

/* Each CPU form in the math table means what libdevice's function does, special values included. */
#include "codegen/ir/math_list.h"
#include "test/support/host.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    I32 = KILN_I32,
    U32 = KILN_U32,
    I64 = KILN_I64,
    U64 = KILN_U64,
    F32 = KILN_F32,
    F64 = KILN_F64,
    TEST = KILN_I32,
    SAMPLES = 32,
    ROWS_IN_A_KERNEL = 24
};

#define LIST(...) __VA_ARGS__
#define AS_ROW(name, symbol, result, operands, rounding, cpu) \
    {#name, #symbol, result, {LIST operands}},
static const struct row {
    const char *name, *symbol;
    int result, operands[5];
} rows[] = {MATH_FUNCTIONS(AS_ROW)};

/* The first half of each is tame. */
static const double reals[SAMPLES] = {0.1,  0.25, 0.3,  0.5,  0.7, 0.9,  1,        1.1,
                                      1.25, 1.9,  2,    2.5,  2.9, 0.01, 0.6,      2.2,
                                      0,    -0.0, -0.3, -0.5, -1,  -1.5, -2.5,     -7.25,
                                      7.7,  20.1, -30,  77.7, 3e9, NAN,  INFINITY, -INFINITY};

static const int64_t integers[SAMPLES] = {0,
                                          1,
                                          2,
                                          3,
                                          4,
                                          5,
                                          7,
                                          9,
                                          -1,
                                          -2,
                                          -3,
                                          -8,
                                          6,
                                          10,
                                          0,
                                          1,
                                          255,
                                          -256,
                                          0x123456,
                                          0xffffff,
                                          0x1000001,
                                          -0x7654321,
                                          INT32_MAX,
                                          INT32_MIN + 1,
                                          0x89abcdef,
                                          0x7f7f00ff,
                                          0x123456789abcdef,
                                          -0x76543218765431,
                                          INT64_MAX,
                                          INT64_MIN + 1,
                                          0x3ff8000040490fdb,
                                          0x20000000000001};

static bool is_real(int type) {
    return type == F32 || type == F64;
}

/* The fast forms have narrow domains; a NaN's payload is unspecified; and at -0, libdevice's Bessel
 * functions of any order give a NaN or the wrong infinity, which the CPU does not copy. */
static bool needs_tame_operands(const struct row *row) {
    return strncmp(row->name, "fast_", 5) == 0 || strncmp(row->name, "float_as_", 9) == 0 ||
           strcmp(row->name, "jn") == 0 || strcmp(row->name, "yn") == 0;
}

static void write_call(FILE *source, const struct row *row, int place) {
    static const char *const names[] = {[I32] = "int32",  [U32] = "uint32",  [I64] = "int64",
                                        [U64] = "uint64", [F32] = "float32", [F64] = "float64"};
    /* An integer beside a float is an order or a power, so it is taken from the small ones. */
    bool mixed = row->operands[1] && is_real(row->operands[0]) != is_real(row->operands[1]);
    fprintf(source, "    y = libdevice.%s(", row->name);
    for (int i = 0; row->operands[i]; i++) {
        int type = row->operands[i];
        int count = needs_tame_operands(row) || (mixed && !is_real(type)) ? SAMPLES / 2 : SAMPLES;
        fprintf(source, "tl.load(%s + (i * %d + %d) %% %d).to(tl.%s), ",
                is_real(type) ? "reals" : "integers", 1 + 6 * i, 3 * i, count, names[type]);
    }
    const char *as_bits = is_real(row->result) ? ".to(tl.float64).to(tl.int64, bitcast=True)"
                          : row->result == I32 ? ".to(tl.uint32)"
                                               : "";
    fprintf(source, ")\n    tl.store(out + %d + i, y%s)\n", place * SAMPLES, as_bits);
}

static void run_rows(struct host *host, int first, int count, int64_t *results) {
    char *text;
    size_t size;
    FILE *source = open_memstream(&text, &size);
    fprintf(source,
            "from triton.language.extra import libdevice\n@triton.jit\n"
            "def calls(out, reals, integers):\n    i = tl.arange(0, %d)\n",
            SAMPLES);
    for (int i = 0; i < count; i++)
        write_call(source, &rows[first + i], i);
    fclose(source);
    kiln_kernel *kernel = host_kernel(host_module(host, text), "calls", "1", "num_warps=1");
    free(text);
    kiln_arg out = host_buffer(host, KILN_I64, (int64_t)count * SAMPLES, NULL);
    assert_ok(kiln_launch(kernel, NULL,
                          ARGS(out, host_buffer(host, KILN_F64, SAMPLES, reals),
                               host_buffer(host, KILN_I64, SAMPLES, integers))));
    host_read(host, out, results + (ptrdiff_t)first * SAMPLES);
}

static void run_all(struct host *host, int64_t *results) {
    for (int first = 0; first < (int)LENGTH(rows); first += ROWS_IN_A_KERNEL) {
        int left = (int)LENGTH(rows) - first;
        run_rows(host, first, left < ROWS_IN_A_KERNEL ? left : ROWS_IN_A_KERNEL, results);
    }
}

/* Relative to the result; or to 1, near the zeros of a function that oscillates. */
static double tolerance(const struct row *row) {
    if (strstr(row->name, "_r"))
        return 0;
    return row->result == F32 || strcmp(row->name, "rcp64h") == 0 ? 1e-5 : 1e-11;
}

static bool agree(const struct row *row, int64_t cpu_bits, int64_t gpu_bits) {
    double cpu;
    double gpu;
    memcpy(&cpu, &cpu_bits, sizeof cpu);
    memcpy(&gpu, &gpu_bits, sizeof gpu);
    if (!is_real(row->result))
        return cpu_bits == gpu_bits;
    /* The GPU flushes a subnormal fp32. */
    double slack = tolerance(row) * fmax(fabs(gpu), 1) + 0x1p-126;
    return cpu == gpu || (isnan(cpu) && isnan(gpu)) || (isfinite(gpu) && fabs(cpu - gpu) <= slack);
}

static void cpu_forms_agree_with_libdevice(void **state) {
    static int64_t on_gpu[LENGTH(rows) * SAMPLES];
    static int64_t on_cpu[LENGTH(rows) * SAMPLES];
    struct host *host = host_of(state);
    run_all(host, on_gpu);
    host->options.device = KILN_DEVICE_CPU;
    host_restart(host);
    run_all(host, on_cpu);
    int differences = 0;
    for (uint32_t i = 0; i < LENGTH(on_cpu); i++) {
        if (!agree(&rows[i / SAMPLES], on_cpu[i], on_gpu[i])) {
            print_error("%s, sample %u: %#jx on the CPU, %#jx on the GPU\n",
                        rows[i / SAMPLES].symbol, i % SAMPLES, (uintmax_t)on_cpu[i],
                        (uintmax_t)on_gpu[i]);
            differences++;
        }
    }
    assert_int_equal(differences, 0);
}

static const char root_source[] = "@triton.jit\n"
                                  "def roots(x):\n"
                                  "    at = x + tl.program_id(0) * 1024 + tl.arange(0, 1024)\n"
                                  "    tl.store(at, tl.sqrt_rn(tl.load(at)))\n";

/* Kiln spells this one out. It is tried on the edges, and then on bits from the whole range. */
static void exact_roots_are_exact(void **state) {
    enum {
        COUNT = 16 * 1024
    };
    static const float edges[] = {0,         -0.0F,     INFINITY,         -INFINITY,
                                  NAN,       -1,        0x1p-149F,        -0x1p-149F,
                                  0x1p-126F, 0x1p-101F, 0x1.fffffep-102F, 0x1.fffffep127F};
    static float operands[COUNT], roots[COUNT];
    for (uint32_t i = 0; i < COUNT; i++)
        memcpy(&operands[i], &(uint32_t){i * 2654435761U}, sizeof(float));
    memcpy(operands, edges, sizeof edges);
    struct host *host = host_of(state);
    kiln_arg x = host_buffer(host, KILN_F32, COUNT, operands);
    assert_ok(
        kiln_launch(host_kernel(host_module(host, root_source), "roots", "16", NULL), NULL, &x, 1));
    host_read(host, x, roots);
    for (int i = 0; i < COUNT; i++) {
        bool is_flushed = fpclassify(operands[i]) == FP_SUBNORMAL;
        float wanted = sqrtf(is_flushed ? copysignf(0, operands[i]) : operands[i]);
        if (isnan(wanted) ? !isnan(roots[i])
                          : roots[i] != wanted || !signbit(roots[i]) != !signbit(wanted))
            fail_msg("the root of %a is %a, not %a", operands[i], wanted, roots[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {ON_GPU(cpu_forms_agree_with_libdevice),
                                       ON_GPU(exact_roots_are_exact)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

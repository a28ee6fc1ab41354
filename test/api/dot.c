/* tl.dot in each type and precision, and tl.dot_scaled in each format, against plain C. */
#include "test/support/host.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_ELEMENTS = 4096
};

static uint32_t next_random(uint32_t *seed) {
    *seed = *seed * 1664525 + 1013904223;
    return *seed >> 8;
}

static void run(struct host *host, const char *name, const char *config, const kiln_arg *args,
                uint32_t count) {
    kiln_module *module = host_load(host, "language/dot.py");
    assert_ok(kiln_launch(host_kernel(module, name, "1", config), NULL, args, count));
}

static void multiply(const double *a, const double *b, double *c, int m, int n, int k) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++)
            for (int l = 0; l < k; l++)
                c[i * n + j] += a[i * k + l] * b[l * n + j];
}

/* ---- tl.dot ---- */

struct shape {
    const char *batch_sizes; /* each followed by a comma */
    int batches, m, n, k;
};

/* The largest error of a product whose elements are multiples of `unit`, from -4 to 4. */
static double product_error(struct host *host, struct shape shape, const char *options,
                            double unit) {
    static double a[MAX_ELEMENTS], b[MAX_ELEMENTS], want[MAX_ELEMENTS], got[MAX_ELEMENTS];
    uint32_t seed = 1, steps = (uint32_t)(8 / unit);
    for (int i = 0; i < MAX_ELEMENTS; i++) {
        a[i] = next_random(&seed) % steps * unit - 4;
        b[i] = next_random(&seed) % steps * unit - 4;
        want[i] = i % 7;
    }
    char config[160];
    snprintf(config, sizeof config, "A=(%s%d, %d), B=(%s%d, %d), %s", shape.batch_sizes, shape.m,
             shape.k, shape.batch_sizes, shape.k, shape.n, options);
    kiln_arg c = host_buffer(host, KILN_F64, MAX_ELEMENTS, want);
    run(host, "product", config,
        ARGS(host_buffer(host, KILN_F64, MAX_ELEMENTS, a),
             host_buffer(host, KILN_F64, MAX_ELEMENTS, b), c));
    host_read(host, c, got);
    host_restart(host);

    for (int i = 0; i < shape.batches; i++)
        multiply(a + i * shape.m * shape.k, b + i * shape.k * shape.n, want + i * shape.m * shape.n,
                 shape.m, shape.n, shape.k);
    double error = 0;
    for (int i = 0; i < MAX_ELEMENTS; i++)
        error = isnan(got[i]) ? INFINITY : fmax(error, fabs(got[i] - want[i]));
    return error;
}

static void small_integers_multiply_exactly_in_every_type(void **state) {
    static const char *const types[] = {
        "TYPE=tl.int8",     "TYPE=tl.float8e4nv", "TYPE=tl.float8e5", "TYPE=tl.float16",
        "TYPE=tl.bfloat16", "TYPE=tl.float32",    "TYPE=tl.float64",
    };
    static const struct shape shapes[] = {
        {"", 1, 64, 16, 32}, {"", 1, 1, 2, 64}, {"2, 2, ", 4, 16, 8, 32}};
    struct host *host = host_of(state);
    for (uint32_t i = 0; i < LENGTH(types); i++)
        for (uint32_t j = 0; j < LENGTH(shapes); j++)
            if (product_error(host, shapes[j], types[i], 1) != 0)
                fail_msg("%s is wrong in shape %u", types[i], j);
}

/* The sums reach about 100, where fp32 has steps of 2^-17. The lower bounds show that the cheap
 * precisions really are cheap. */
static void each_precision_keeps_its_bits(void **state) {
    static const struct {
        const char *options;
        double least, most;
    } rows[] = {
        {"TYPE=tl.float32", 0x1p-8, 0x1p-2},
        {"TYPE=tl.float32, HOW='bf16x3'", 0x1p-14, 0x1p-8},
        {"TYPE=tl.float32, HOW='tf32x3'", 0, 0x1p-13},
        {"TYPE=tl.float32, HOW='bf16x6'", 0, 0x1p-13},
        {"TYPE=tl.float32, HOW='ieee'", 0, 0x1p-13},
    };
    struct host *host = host_of(state);
    for (uint32_t i = 0; i < LENGTH(rows); i++) {
        double error =
            product_error(host, (struct shape){"", 1, 32, 32, 32}, rows[i].options, 0x1p-21);
        if (error < rows[i].least || error > rows[i].most)
            fail_msg("with %s, the error is %a", rows[i].options, error);
    }
}

/* tl.dot_scaled. Every value is one of e2m1's, which each format holds, so the results are exact.
 */

enum {
    M = 16,
    N = 32,
    K = 64
};

static const struct format {
    const char *name;
    kiln_dtype storage;
    int exponent_bits, mantissa_bits;
} formats[] = {
    {"e2m1", KILN_U8, 2, 1},   {"e4m3", KILN_F8E4M3, 4, 3}, {"e5m2", KILN_U8, 5, 2},
    {"bf16", KILN_BF16, 8, 7}, {"fp16", KILN_U16, 5, 10},
};

static const double magnitudes[8] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};

/* The bits of the value whose e2m1 bits are `code`. */
static uint16_t encode(const struct format *format, uint32_t code) {
    if (format == &formats[0])
        return (uint16_t)code;
    uint32_t bits = (code >> 3) << (format->exponent_bits + format->mantissa_bits);
    if (code % 8 == 0)
        return (uint16_t)bits;
    int exponent, bias = (1 << (format->exponent_bits - 1)) - 1;
    double fraction = 2 * frexp(magnitudes[code % 8], &exponent) - 1;
    bits |= (uint32_t)(exponent - 1 + bias) << format->mantissa_bits;
    return (uint16_t)(bits | (uint32_t)ldexp(fraction, format->mantissa_bits));
}

struct operand {
    const struct format *format;
    kiln_dtype scale_type; /* KILN_U8 for powers of two, KILN_F8E4M3, or 0 for no scale */
    double values[K * N];  /* scaled */
    kiln_arg data, scale;
};

static int group_size(const struct operand *operand) {
    return operand->scale_type == KILN_F8E4M3 ? 16 : 32;
}

static void make_data(struct host *host, struct operand *operand, int rows, int columns,
                      bool pairs_columns, uint32_t *seed) {
    uint8_t bytes[2 * K * N] = {0};
    size_t size = kiln_dtype_size(operand->format->storage);
    for (int i = 0; i < rows * columns; i++) {
        uint32_t code = next_random(seed) % 16;
        uint16_t bits = encode(operand->format, code);
        int row = i / columns, column = i % columns;
        operand->values[i] = code < 8 ? magnitudes[code] : -magnitudes[code - 8];
        if (operand->format != &formats[0])
            memcpy(bytes + (size_t)i * size, &bits, size);
        else if (pairs_columns)
            bytes[i / 2] |= (uint8_t)(bits << column % 2 * 4);
        else
            bytes[row / 2 * columns + column] |= (uint8_t)(bits << row % 2 * 4);
    }
    operand->data = host_buffer(host, operand->format->storage, rows * columns, bytes);
}

/* The operand has `lines` runs of K values: its rows on the left, or its columns on the right. */
static void make_scale(struct host *host, struct operand *operand, int lines, bool is_left,
                       uint32_t *seed) {
    operand->scale = kiln_none();
    if (!operand->scale_type)
        return;
    uint8_t bytes[N * K / 16];
    int group = group_size(operand), count = lines * K / group;
    for (int i = 0; i < count; i++) {
        uint32_t choice = next_random(seed) % 4;
        bool is_power = operand->scale_type == KILN_U8;
        double factor = is_power ? ldexp(1, (int)choice - 1) : magnitudes[choice + 1];
        bytes[i] = (uint8_t)(is_power ? 126 + choice : encode(&formats[1], choice + 1));
        for (int at = i * group; at < (i + 1) * group; at++)
            operand->values[is_left ? at : at % K * lines + at / K] *= factor;
    }
    operand->scale = host_buffer(host, operand->scale_type, count, bytes);
}

static void check_scaled(struct host *host, struct operand a, struct operand b, bool k_pack) {
    uint32_t seed = 7;
    make_data(host, &a, M, K, k_pack, &seed);
    make_data(host, &b, K, N, !k_pack, &seed);
    make_scale(host, &a, M, true, &seed);
    make_scale(host, &b, N, false, &seed);
    char config[96];
    snprintf(config, sizeof config, "A_FORMAT='%s', B_FORMAT='%s', K_PACK=%d, GROUP=%d",
             a.format->name, b.format->name, k_pack, group_size(&a));
    kiln_arg c = host_buffer(host, KILN_F32, M * N, NULL);
    run(host, "scaled_product", config, ARGS(a.data, a.scale, b.data, b.scale, c));

    float got[M * N];
    double want[M * N] = {0};
    host_read(host, c, got);
    host_restart(host);
    multiply(a.values, b.values, want, M, N, K);
    for (int i = 0; i < M * N; i++)
        if (got[i] != want[i])
            fail_msg("with %s, element %d is %g, not %g", config, i, got[i], want[i]);
}

#define OPERAND(index, scale) ((struct operand){.format = &formats[index], .scale_type = (scale)})

static void scaled_products_are_exact_in_every_format(void **state) {
    struct host *host = host_of(state);
    for (int i = 0; i < 5; i++) {
        check_scaled(host, OPERAND(i, KILN_U8), OPERAND(i, i < 3 ? KILN_U8 : 0), true);
        check_scaled(host, OPERAND(i, 0), OPERAND((i + 1) % 3, KILN_U8), true);
    }
    check_scaled(host, OPERAND(0, KILN_F8E4M3), OPERAND(0, KILN_F8E4M3), true);
    check_scaled(host, OPERAND(0, KILN_U8), OPERAND(0, KILN_U8), false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(small_integers_multiply_exactly_in_every_type),
        ON_BOTH(each_precision_keeps_its_bits),
        ON_BOTH(scaled_products_are_exact_in_every_format),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

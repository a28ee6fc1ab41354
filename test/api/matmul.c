/* Matrix products of random shapes, types, warps and stages, for each generation of GPU that the
 * device can run, against plain C. MATMUL_COUNT and MATMUL_SEED (the first) choose the run. */
#include "test/support/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_COUNT = 60,
    PITCH = 528,
    LARGEST_BLOCK = 1 << 14,
    ELEMENTS = PITCH * PITCH
};

static const struct {
    kiln_dtype dtype;
    uint64_t one, minus_one;
} types[] = {
    {KILN_I8, 1, 0xff},
    {KILN_F8E4M3, 0x38, 0xb8},
    {KILN_F8E5M2, 0x3c, 0xbc},
    {KILN_F16, 0x3c00, 0xbc00},
    {KILN_F16, 0x3c00, 0xbc00},
    {KILN_BF16, 0x3f80, 0xbf80},
    {KILN_F32, 0x3f800000, 0xbf800000},
    {KILN_F64, 0x3ff0000000000000, 0xbff0000000000000},
};
static const char *const styles[] = {"plain",  "plain", "ragged",  "narrow",
                                     "branch", "twice", "swapped", "rotating"};

struct trial {
    unsigned seed;
    int type, m, n, k, height, depth;
    bool a_transposed, b_transposed;
    char config[256];
};

static int below(struct trial *t, int limit) {
    return rand_r(&t->seed) % limit;
}

/* -1, 0 or 1, so that every sum is exact in every type. */
static int value_at(int place) {
    return (int)(((uint32_t)place * (uint32_t)place * 2654435761U + (uint32_t)place) >> 13) % 3 - 1;
}

static kiln_arg operand(struct host *host, int type) {
    size_t size = kiln_dtype_size(types[type].dtype);
    char *bytes = calloc(ELEMENTS, size);
    for (int i = 0; i < ELEMENTS; i++)
        if (value_at(i))
            memcpy(bytes + (size_t)i * size,
                   value_at(i) > 0 ? &types[type].one : &types[type].minus_one, size);
    kiln_arg buffer = host_buffer(host, types[type].dtype, ELEMENTS, bytes);
    free(bytes);
    return buffer;
}

static struct trial plan(unsigned seed) {
    struct trial t = {.seed = seed * 2654435761U};
    const char *style = styles[below(&t, LENGTH(styles))];
    t.type = below(&t, LENGTH(types));
    int size = (int)kiln_dtype_size(types[t.type].dtype);
    int warps = 0;
    do {
        t.m = below(&t, 2) ? 64 << below(&t, 3) : 1 << below(&t, 7);
        t.n = 1 << below(&t, 9);
        t.k = (size == 1 ? 32 : 16) << below(&t, 4);
        warps = below(&t, 2) ? 4 << below(&t, 2) : 1 << below(&t, 5);
    } while (t.m * t.n > warps << 11 ||
             (t.m + t.n) * t.k * size > (warps < 4 ? warps << 12 : LARGEST_BLOCK));
    t.height = 1 + below(&t, 2 * t.m);
    t.depth = t.k * below(&t, t.k > 64 ? PITCH / t.k : 7);
    t.depth += strcmp(style, "ragged") == 0 ? below(&t, t.k) : 0;
    t.a_transposed = !below(&t, 3);
    t.b_transposed = below(&t, 2);
    snprintf(t.config, sizeof t.config,
             "M=%d, N=%d, K=%d, A_TRANSPOSED=%d, B_TRANSPOSED=%d, STYLE='%s', num_warps=%d, "
             "num_stages=%d",
             t.m, t.n, t.k, t.a_transposed, t.b_transposed, style, warps, 1 + below(&t, 3));
    return t;
}

static int expected(const struct trial *t, int row, int column) {
    int sum = 0;
    for (int k = 0; k < t->depth; k++)
        sum += value_at(t->a_transposed ? row + k * PITCH : row * PITCH + k) *
               value_at(t->b_transposed ? k + column * PITCH : k * PITCH + column);
    return sum;
}

static bool is_right(struct host *host, const struct trial *t) {
    static int32_t got[2 * LARGEST_BLOCK * 4];
    kiln_arg x = operand(host, t->type);
    kiln_arg c = host_buffer(host, KILN_I32, t->height * t->n, NULL);
    kiln_kernel *kernel = host_kernel(host_load(host, "matmul.py"), "matmul", "1", t->config);
    if (kiln_launch(kernel, NULL,
                    ARGS(x, x, c, kiln_int(t->height), kiln_int(t->depth), kiln_int(PITCH))) ||
        kiln_synchronize(host->runtime, NULL)) {
        print_error("%s\n", kiln_last_error());
        return false;
    }
    host_read(host, c, got);
    for (int i = 0; i < t->height * t->n; i++)
        if (got[i] != expected(t, i / t->n, i % t->n))
            return false;
    return true;
}

static unsigned setting(const char *name, unsigned otherwise) {
    return getenv(name) ? (unsigned)atoi(getenv(name)) : otherwise;
}

static void every_product_is_exact(void **state) {
    static const char *const targets[] = {NULL, "sm_75", NULL, "sm_80", NULL, "sm_89"};
    struct host *host = host_of(state);
    unsigned first = setting("MATMUL_SEED", 0);
    int failures = 0;
    for (unsigned seed = first; seed < first + setting("MATMUL_COUNT", DEFAULT_COUNT); seed++) {
        struct trial t = plan(seed);
        host->options.target = targets[seed % LENGTH(targets)];
        host_restart(host);
        if (is_right(host, &t))
            continue;
        print_error("seed %u is wrong: %s, %s\n", seed, kiln_dtype_name(types[t.type].dtype),
                    t.config);
        failures++;
    }
    assert_int_equal(failures, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {ON_GPU(every_product_is_exact)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

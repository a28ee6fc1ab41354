/* A C host for the flash attention in attention.py, in bf16, checked against plain C.
 *
 *     cc attention.c $(pkg-config --cflags --libs kiln) -lm -o attention
 *     ./attention attention.py */
#include <kiln.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    HEADS = 2,
    LENGTH = 150,
    WIDTH = 64,
    COUNT = HEADS * LENGTH * WIDTH
};

/* The kernel rounds its weights and its results to bf16, which has 8 bits. No value exceeds 2. */
static const double tolerance = 2 * 2.0 / 256;

typedef uint16_t bf16; /* the upper half of a float */

static bf16 q[COUNT], k[COUNT], v[COUNT], out[COUNT];

static void must(kiln_status status) {
    if (status != KILN_OK) {
        fprintf(stderr, "attention: %s\n", kiln_last_error());
        exit(EXIT_FAILURE);
    }
}

static double widen(bf16 half) {
    uint32_t bits = (uint32_t)half << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static void fill_randomly(bf16 *tensor) {
    for (int i = 0; i < COUNT; i++) {
        float value = 4 * (float)rand() / (float)RAND_MAX - 2;
        uint32_t bits;
        memcpy(&bits, &value, sizeof bits);
        tensor[i] = (bf16)(bits >> 16);
    }
}

static kiln_arg upload(kiln_runtime *runtime, const bf16 *tensor) {
    void *memory;
    must(kiln_allocate(runtime, COUNT * sizeof *tensor, &memory));
    must(kiln_copy(runtime, NULL, memory, tensor, COUNT * sizeof *tensor));
    return kiln_buffer(memory, KILN_BF16, COUNT);
}

/* A query attends to the keys of its head, up to its own place. */
static int count_wrong_in_row(int row) {
    double total = 0, result[WIDTH] = {0};
    for (int key = row - row % LENGTH; key <= row; key++) {
        double score = 0;
        for (int i = 0; i < WIDTH; i++)
            score += widen(q[row * WIDTH + i]) * widen(k[key * WIDTH + i]);
        double weight = exp(score / sqrt(WIDTH));
        total += weight;
        for (int i = 0; i < WIDTH; i++)
            result[i] += weight * widen(v[key * WIDTH + i]);
    }
    int wrong = 0;
    for (int i = 0; i < WIDTH; i++)
        wrong += !(fabs(widen(out[row * WIDTH + i]) - result[i] / total) <= tolerance);
    return wrong;
}

int main(int argc, char **argv) {
    kiln_runtime *runtime;
    kiln_module *module;
    kiln_kernel *kernel;
    kiln_kernel_options options = {
        .size = sizeof options, .extras = "heads", .grid = "cdiv(length, QUERIES), heads"};
    must(kiln_runtime_create(NULL, &runtime));
    must(kiln_module_load(runtime, argc > 1 ? argv[1] : "examples/attention.py", &module));
    must(kiln_kernel_register(module, "attention", &options, &kernel));

    fill_randomly(q);
    fill_randomly(k);
    fill_randomly(v);
    kiln_arg args[] = {upload(runtime, out), upload(runtime, q), upload(runtime, k),
                       upload(runtime, v),   kiln_int(LENGTH),   kiln_int(WIDTH),
                       kiln_int(HEADS)};
    must(kiln_launch(kernel, NULL, args, 7)); /* tunes over the file's own configs on first use */
    must(kiln_copy(runtime, NULL, out, args[0].as.data, sizeof out));

    int wrong = 0;
    for (int row = 0; row < HEADS * LENGTH; row++)
        wrong += count_wrong_in_row(row);
    printf("on %s, %d of %d results match plain C\n", kiln_runtime_describe(runtime)->name,
           COUNT - wrong, COUNT);

    for (int i = 0; i < 4; i++)
        kiln_free(runtime, args[i].as.data);
    kiln_runtime_destroy(runtime);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}

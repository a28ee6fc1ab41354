/* Runs the model of tagger.py, with no Python, through the functions that `kiln wrap` generates.
 *
 *     ./tag model.safetensors TOKEN... */
#include "model.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_TOKENS = 4096
};

static void must(kiln_status status) {
    if (status != KILN_OK) {
        fprintf(stderr, "tag: %s\n", kiln_last_error());
        exit(EXIT_FAILURE);
    }
}

static void print_rows(kiln_runtime *runtime, const void *memory, const kiln_extent *extent) {
    float *numbers = malloc(extent->bytes);
    must(kiln_copy(runtime, NULL, numbers, memory, extent->bytes));
    for (int64_t row = 0; row < extent->shape[0]; row++)
        for (int64_t tag = 0; tag < extent->shape[1]; tag++)
            printf("%.6f%c", numbers[row * extent->strides[0] + tag * extent->strides[1]],
                   tag + 1 < extent->shape[1] ? ' ' : '\n');
    free(numbers);
}

static void tag(model_wrapper *model, const int64_t *words, int64_t count) {
    kiln_runtime *runtime = model->runtime;
    void *input, *output;
    must(kiln_allocate(runtime, count * sizeof *words, &input));
    must(kiln_copy(runtime, NULL, input, words, count * sizeof *words));
    kiln_i64_1d tokens = {.data = input, .shape = {count}};

    kiln_extent extent;
    must(model_run_extents(model, count, tokens, &extent));
    must(kiln_allocate(runtime, extent.bytes, &output));
    must(model_run(model, NULL, count, tokens, (kiln_f32_buffer){output, extent.value.count}));
    print_rows(runtime, output, &extent);

    kiln_free(runtime, input);
    kiln_free(runtime, output);
}

int main(int argc, char **argv) {
    static int64_t words[MAX_TOKENS];
    int count = argc - 2;
    if (count < 2 || count > MAX_TOKENS) {
        fprintf(stderr, "usage: tag WEIGHTS TOKEN..., with 2 to %d tokens\n", MAX_TOKENS);
        return EXIT_FAILURE;
    }
    for (int i = 0; i < count; i++)
        words[i] = atoll(argv[i + 2]);

    kiln_runtime *runtime;
    kiln_weights *weights;
    model_wrapper model;
    must(kiln_runtime_create(NULL, &runtime));
    must(kiln_weights_load(runtime, argv[1], &weights));
    must(model_open(&model, runtime, weights));

    tag(&model, words, count);

    model_close(&model);
    kiln_weights_destroy(weights);
    kiln_runtime_destroy(runtime);
    return EXIT_SUCCESS;
}

/* Tunes the CUDA C++ kernel in transpose.cu. Run it twice: the second time, the winner and its
 * binary come from the cache, and NVRTC is never opened.
 *
 *     cc transpose.c $(pkg-config --cflags --libs kiln) -o transpose && ./transpose transpose.cu */
#include <kiln.h>

#include <stdio.h>
#include <stdlib.h>

enum {
    HEIGHT = 200,
    WIDTH = 300,
    COUNT = HEIGHT * WIDTH
};

static float input[COUNT], output[COUNT];

static void must(kiln_status status) {
    if (status != KILN_OK) {
        fprintf(stderr, "transpose: %s\n", kiln_last_error());
        exit(EXIT_FAILURE);
    }
}

static void narrate(void *user, const kiln_event *event, uint64_t *slot) {
    (void)user, (void)slot;
    if (event->kind == KILN_EVENT_COMPILE)
        printf("compiled  %s in %.0f ms\n", event->config->text, (double)event->duration / 1e6);
    else
        printf("tried     %s: %.1f us\n", event->config->text, (double)event->duration / 1e3);
}

static kiln_kernel *load_kernel(kiln_runtime *runtime, const char *path) {
    kiln_tune_options tuning = {.size = sizeof tuning, .space = "TILE=[16, 32], ROWS=[4, 8, 16]"};
    kiln_kernel_options options = {
        .size = sizeof options,
        .tuning = &tuning,
        .key = "height, width",
        .grid = "cdiv(width, TILE), cdiv(height, TILE)",
        .block = "TILE, ROWS",
    };
    kiln_module *module;
    kiln_kernel *kernel;
    must(kiln_module_load(runtime, path, &module));
    must(kiln_kernel_register(module, "transpose", &options, &kernel));
    return kernel;
}

static int count_wrong_results(void) {
    int wrong = 0;
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            wrong += output[x * HEIGHT + y] != input[y * WIDTH + x];
    return wrong;
}

int main(int argc, char **argv) {
    kiln_subscriber narrator = {
        .size = sizeof narrator,
        .events = KILN_EVENT_BIT(KILN_EVENT_COMPILE) | KILN_EVENT_BIT(KILN_EVENT_TRIAL),
        .hook = narrate,
    };
    kiln_runtime_options on_gpu = {.size = sizeof on_gpu, .device = KILN_DEVICE_CUDA};
    kiln_subscription *subscription;
    kiln_runtime *runtime;
    must(kiln_subscribe(&narrator, &subscription));
    must(kiln_runtime_create(&on_gpu, &runtime));
    kiln_kernel *kernel = load_kernel(runtime, argc > 1 ? argv[1] : "examples/transpose.cu");

    void *in, *out;
    for (int i = 0; i < COUNT; i++)
        input[i] = (float)i;
    must(kiln_allocate(runtime, sizeof input, &in));
    must(kiln_allocate(runtime, sizeof output, &out));
    must(kiln_copy(runtime, NULL, in, input, sizeof input));

    /* T is deduced from the buffers. */
    kiln_arg args[] = {kiln_buffer(out, KILN_F32, COUNT), kiln_buffer(in, KILN_F32, COUNT),
                       kiln_int(HEIGHT), kiln_int(WIDTH)};
    kiln_resolution choice = {.size = sizeof choice};
    must(kiln_launch(kernel, NULL, args, 4));
    must(kiln_copy(runtime, NULL, output, out, sizeof output));
    must(kiln_kernel_resolve(kernel, args, 4, NULL, &choice));
    int wrong = count_wrong_results();
    printf("winner    %s (%s)\n", choice.config->text,
           choice.origin == KILN_ORIGIN_STORED ? "remembered from an earlier run" : "just tuned");
    printf("%d of %d elements are wrong\n", wrong, COUNT);

    must(kiln_free(runtime, in));
    must(kiln_free(runtime, out));
    kiln_runtime_destroy(runtime);
    must(kiln_unsubscribe(subscription));
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}

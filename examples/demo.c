/* A C host for the Triton kernel in softmax.py. It runs on the GPU if there is one, else the CPU.
 *
 *     cc demo.c $(pkg-config --cflags --libs kiln) -lm -o demo && ./demo softmax.py */
#include <kiln.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ROWS = 256,
    COLUMNS = 1000,
    COUNT = ROWS * COLUMNS
};

static float input[COUNT], output[COUNT];

static void must(kiln_status status) {
    if (status != KILN_OK) {
        fprintf(stderr, "demo: %s\n", kiln_last_error());
        exit(EXIT_FAILURE);
    }
}

/* Sees every event in the process. A host needs no hook: this one tells the story. */
static void narrate(void *user, const kiln_event *event, uint64_t *slot) {
    (void)user, (void)slot;
    double microseconds = (double)event->duration / 1e3;
    if (event->kind == KILN_EVENT_COMPILE && event->status == KILN_OK)
        printf("compiled  %s in %.1f ms\n", event->config->text, microseconds / 1e3);
    else if (event->kind == KILN_EVENT_CACHE_HIT)
        printf("cached    %s\n", event->config->text);
    else if (event->kind == KILN_EVENT_TRIAL && event->status == KILN_OK)
        printf("tried     %s: %.1f us\n", event->config->text, microseconds);
    else if (event->kind == KILN_EVENT_ENTER && !(event->flags & KILN_TRIAL))
        printf("enter     %s, launch %d\n", event->name, (int)event->correlation);
    else if (event->kind == KILN_EVENT_EXIT && !(event->flags & KILN_TRIAL))
        printf("exit      %s, %s\n", event->name, kiln_status_name((kiln_status)event->status));
}

static void show_choice(kiln_kernel *kernel, const kiln_arg *args, uint32_t count) {
    kiln_resolution choice = {.size = sizeof choice};
    must(kiln_kernel_resolve(kernel, args, count, NULL, &choice));
    printf("winner    %s (%s)\n", choice.config->text,
           choice.origin == KILN_ORIGIN_STORED ? "remembered from an earlier run" : "just tuned");
    printf("grid      %d x %d x %d\n", (int)choice.grid[0], (int)choice.grid[1],
           (int)choice.grid[2]);
}

static int count_wrong_results(void) {
    int wrong = 0;
    for (int first = 0; first < COUNT; first += COLUMNS) {
        double sum = 0;
        for (int i = first; i < first + COLUMNS; i++)
            sum += exp(input[i]);
        for (int i = first; i < first + COLUMNS; i++)
            wrong += !(fabs(output[i] * sum / exp(input[i]) - 1) < 1e-5);
    }
    return wrong;
}

int main(int argc, char **argv) {
    kiln_subscription *subscription;
    must(kiln_subscribe(&(kiln_subscriber){sizeof(kiln_subscriber), UINT32_MAX, narrate, NULL},
                        &subscription));

    kiln_runtime *runtime;
    kiln_module *module;
    must(kiln_runtime_create(NULL, &runtime));
    must(kiln_module_load(runtime, argc > 1 ? argv[1] : "examples/softmax.py", &module));
    printf("device    %s\n", kiln_runtime_describe(runtime)->name);

    kiln_kernel *kernel;
    kiln_config configs[] = {{.text = "ROWS=1, num_warps=4"},
                             {.text = "ROWS=2, num_warps=4"},
                             {.text = "ROWS=4, num_warps=8"}};
    kiln_kernel_options options = {.size = sizeof options,
                                   .configs = configs,
                                   .config_count = 3,
                                   .key = "columns",
                                   .grid = "cdiv(rows, ROWS)"};
    must(kiln_kernel_register(module, "softmax", &options, &kernel));

    void *x, *out;
    for (int i = 0; i < COUNT; i++)
        input[i] = 4 * sinf((float)i);
    must(kiln_allocate(runtime, sizeof input, &x));
    must(kiln_allocate(runtime, sizeof output, &out));
    must(kiln_copy(runtime, NULL, x, input, sizeof input));

    kiln_arg args[] = {kiln_buffer(out, KILN_F32, COUNT), kiln_buffer(x, KILN_F32, COUNT),
                       kiln_int(ROWS), kiln_int(COLUMNS), kiln_int(1024)};
    must(kiln_launch(kernel, NULL, args, 5)); /* compiles, tunes and caches on first use */
    must(kiln_copy(runtime, NULL, output, out, sizeof output));

    show_choice(kernel, args, 5);
    int wrong = count_wrong_results();
    printf("checked   %d of %d results match plain C\n", COUNT - wrong, COUNT);

    kiln_free(runtime, x);
    kiln_free(runtime, out);
    kiln_runtime_destroy(runtime);
    kiln_unsubscribe(subscription);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}

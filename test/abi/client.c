/* A host built on the frozen header beside it. It tunes and launches a kernel through the exported
 * functions, and then through the table. */
#include "kiln.h"

#include <stdio.h>

static void count_launch(void *count, const kiln_event *event, uint64_t *slot) {
    (void)slot;
    if (event->kind == KILN_EVENT_EXIT && !(event->flags & KILN_TRIAL) && event->grid[0] > 0)
        ++*(int *)count;
}

static int works(const kiln_api *kiln) {
    int launches = 0;
    float x[3] = {1, 2, 3};
    kiln_arg args[] = {kiln_buffer(x, KILN_F32, 3), kiln_int(2)};
    kiln_runtime_options where = {
        .size = sizeof where, .flags = KILN_NO_DISK_CACHE, .device = KILN_DEVICE_CPU};
    kiln_tune_options tuning = {.size = sizeof tuning, .space = "BLOCK=[2, 4]", .measure_ms = 1};
    kiln_kernel_options how = {.size = sizeof how, .grid = "cdiv(n, BLOCK)", .tuning = &tuning};
    kiln_subscriber counter = {sizeof counter, KILN_EVENT_BIT(KILN_EVENT_EXIT), count_launch,
                               &launches};
    kiln_resolution choice = {.size = sizeof choice};
    kiln_subscription *subscription = NULL;
    kiln_runtime *runtime = NULL;
    kiln_module *module;
    kiln_kernel *kernel;
    if (kiln->subscribe(&counter, &subscription) || kiln->runtime_create(&where, &runtime) ||
        kiln->module_load(runtime, "test/formats/kernels.py", &module) ||
        kiln->kernel_register(module, "increment", &how, &kernel) ||
        kiln->launch(kernel, NULL, args, 2) || kiln->kernel_resolve(kernel, args, 2, NULL, &choice))
        fprintf(stderr, "%s\n", kiln->last_error());
    kiln->runtime_destroy(runtime);
    kiln->unsubscribe(subscription);
    return x[0] == 2 && x[1] == 3 && x[2] == 3 && launches == 1 && choice.trial_count == 2;
}

int main(void) {
#define AS_LINKED(result, name, parameters) .name = kiln_##name,
    const kiln_api linked = {KILN_FUNCTIONS(AS_LINKED)};
    const kiln_api *table = kiln_get_api(KILN_API_VERSION);
    return !(works(&linked) && table && table->size >= sizeof *table && works(table));
}

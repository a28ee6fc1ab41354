/* Runs the plan of detour.json, which goes GPU, CPU, GPU, on a stream that waits for no other. */
#include "detour.h"
#include "expect.h"

#include <dlfcn.h>

enum {
    NON_BLOCKING = 1
};

static kiln_runtime *runtime;
static kiln_stream stream;
static int launches_on_stream;

static void *driver_function(const char *name) {
    return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
}

static void count_launch(void *user, const kiln_event *event, uint64_t *slot) {
    (void)user, (void)slot;
    launches_on_stream += event->kind == KILN_EVENT_ENTER && event->stream == stream &&
                          strcmp(event->name, "scale") == 0;
}

/* The input is 1, 2, 3... times `first`. */
static void run(detour_wrapper *detour, float first) {
    void *memory;
    OK(kiln_allocate(runtime, 512, &memory));
    OK(kiln_copy(runtime, stream, memory, (float[]){first, 2 * first, 3 * first},
                 3 * sizeof(float)));
    kiln_f32_1d x = {memory, {3}, NULL};
    kiln_f32_buffer out = {x.data + 64, 4};
    float sums[3];

    kiln_extent extents[2];
    OK(detour_run_extents(detour, x, 4, extents));
    EXPECT(extents[0].shape[0] == 4 && extents[1].bytes == sizeof sums);
    OK(detour_run(detour, stream, x, 4, out, (kiln_host_f32_buffer){sums, 3}));
    EXPECT(sums[2] == 24 * first);
    EXPECT(HOLDS(runtime, stream, out.data, float, 2 * first, 6 * first, 12 * first, -1));

    out.count = 3;
    EXPECT(detour_run(detour, stream, x, 4, out, (kiln_host_f32_buffer){sums, 3}) ==
           KILN_ERROR_ARGUMENT);
    OK(kiln_free(runtime, memory));
}

int main(void) {
    kiln_runtime_options options = {
        .size = sizeof options, .flags = KILN_NO_DISK_CACHE, .device = KILN_DEVICE_CUDA};
    OK(kiln_runtime_create(&options, &runtime));
    int (*push_context)(void *) = driver_function("cuCtxPushCurrent_v2");
    int (*create_stream)(kiln_stream *, unsigned) = driver_function("cuStreamCreate");
    int (*destroy_stream)(kiln_stream) = driver_function("cuStreamDestroy_v2");
    EXPECT(push_context(kiln_runtime_describe(runtime)->context) == 0);
    EXPECT(create_stream(&stream, NON_BLOCKING) == 0);

    kiln_subscription *subscription;
    kiln_subscriber counter = {sizeof counter, KILN_EVENT_BIT(KILN_EVENT_ENTER), count_launch,
                               NULL};
    detour_wrapper detour;
    OK(kiln_subscribe(&counter, &subscription));
    OK(detour_open(&detour, runtime));
    EXPECT(!kiln_runtime_describe(detour.cpu)->cache_folder);
    for (int round = 1; round <= 4; round++)
        run(&detour, (float)round);
    EXPECT(launches_on_stream == 8);

    detour_close(&detour);
    OK(kiln_unsubscribe(subscription));
    EXPECT(destroy_stream(stream) == 0);
    kiln_runtime_destroy(runtime);
    return 0;
}

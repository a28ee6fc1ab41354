/* A GPU that is not there: its limits come from a table, and it runs nothing. */
#include "base/bits.h"
#include "base/heap.h"
#include "lib/device/device.h"

#include <inttypes.h>
#include <stdio.h>

/* The counts of multiprocessors are those of a typical card, for sources that ask. */
static const struct model {
    int arch, shared_kib, threads_per_processor, processors;
} models[] = {
    {75, 64, 1024, 40},    {80, 163, 2048, 108}, {86, 99, 1536, 84},   {87, 163, 1536, 16},
    {88, 99, 1536, 12},    {89, 99, 1536, 142},  {90, 227, 2048, 132}, {100, 227, 2048, 148},
    {103, 227, 2048, 160}, {110, 227, 1536, 20}, {120, 99, 1536, 170}, {121, 99, 1536, 48},
};

static kiln_status refuse(const struct device *device) {
    return error_set(KILN_ERROR_UNSUPPORTED,
                     "this runtime has no device: it only compiles for sm_%d", device->arch);
}

static void close_device(struct device *device) {
    heap_free(device);
}

static kiln_status load(struct device *device, const struct binary *binary,
                        struct device_code *code) {
    uint32_t shared = binary->facts.record.shared_bytes;
    if (shared > device->shared_bytes)
        return error_set(KILN_ERROR_RESOURCES,
                         "%s needs %u bytes of shared memory, and the limit is %" PRIu64,
                         binary->name, shared, device->shared_bytes);
    code->registers = binary->facts.registers;
    code->spill_bytes = binary->facts.spill_bytes;
    return KILN_OK;
}

static void unload(struct device *device, struct device_code *code) {
    (void)device, (void)code;
}

static kiln_status launch(struct device *device, const struct device_launch *job) {
    (void)job;
    return refuse(device);
}

static kiln_status allocate(struct device *device, uint64_t bytes, void **memory) {
    (void)bytes, (void)memory;
    return refuse(device);
}

static kiln_status copy(struct device *device, kiln_stream stream, void *to, const void *from,
                        uint64_t bytes) {
    (void)stream, (void)to, (void)from, (void)bytes;
    return refuse(device);
}

static kiln_status fill(struct device *device, kiln_stream stream, void *to, uint32_t pattern,
                        int width, uint64_t count) {
    (void)stream, (void)to, (void)pattern, (void)width, (void)count;
    return refuse(device);
}

static kiln_status refuse_to_use(struct device *device, void *handle) {
    (void)handle;
    return refuse(device);
}

static kiln_status refuse_to_create(struct device *device, void **handle) {
    (void)handle;
    return refuse(device);
}

static bool is_capturing(struct device *device, kiln_stream stream) {
    (void)device, (void)stream;
    return false;
}

/* No stream or mark can be made, so nothing here takes one of its own. */
static const struct device_ops absent_ops = {
    .close = close_device,
    .load = load,
    .unload = unload,
    .launch = launch,
    .allocate = allocate,
    .release = refuse_to_use,
    .copy = copy,
    .fill = fill,
    .stream_create = refuse_to_create,
    .synchronize = refuse_to_use,
    .is_capturing = is_capturing,
    .mark_create = refuse_to_create,
};

kiln_status absent_device_open(int arch, struct device **result) {
    const struct model *model = NULL;
    for (int i = 0; i < COUNT_OF(models); i++)
        if (models[i].arch == arch)
            model = &models[i];
    if (!model)
        return error_set(KILN_ERROR_UNSUPPORTED, "sm_%d is no target that Kiln knows", arch);
    struct device *device = heap_alloc(1, sizeof *device);
    if (!device)
        return KILN_ERROR_MEMORY;
    *device = (struct device){
        .ops = &absent_ops,
        .kind = KILN_DEVICE_NONE,
        .arch = arch,
        .processors = model->processors,
        .threads_per_processor = model->threads_per_processor,
        .registers_per_processor = 65536,
        .grid_limit = {INT32_MAX, UINT16_MAX, UINT16_MAX},
        .shared_bytes = (uint64_t)model->shared_kib << 10,
    };
    snprintf(device->name, sizeof device->name, "no device (sm_%d)", arch);
    snprintf(device->identity, sizeof device->identity, "%s", device->name);
    *result = device;
    return KILN_OK;
}

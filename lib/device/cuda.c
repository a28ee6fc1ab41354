/* An NVIDIA GPU, through one context of the CUDA driver. */
#include "base/bits.h"
#include "base/heap.h"
#include "base/hint.h"
#include "lib/device/device.h"
#include "lib/device/driver.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum {
    DEFAULT_SHARED_LIMIT = 48 << 10, /* a function must ask for more */
    LAST_DEFAULT_STREAM = 2          /* after NULL come CU_STREAM_LEGACY and CU_STREAM_PER_THREAD */
};

struct cuda_device {
    struct device device;
    CUdevice handle;
    bool retained;        /* the context is the primary one, and Kiln holds a reference to it */
    pthread_mutex_t lock; /* held to make the mailbox */
};

/* Returns from the calling function with what `call` gives inside the device's context. */
#define RETURN_IN_CONTEXT(device, call)               \
    do {                                              \
        struct visit visit;                           \
        TRY(driver_enter((device)->context, &visit)); \
        return driver_leave(&visit, call);            \
    } while (0)

/* For clean-up, which has no one to report to, and may come after the driver has shut down. */
static void discard(struct device *device, CUresult (*destroy)(void *), void *handle) {
    struct visit visit;
    if (driver_enter(device->context, &visit) == KILN_OK) {
        destroy(handle);
        driver_leave(&visit, KILN_OK);
    }
}

static CUdeviceptr address_of(const void *memory) {
    return (uintptr_t)memory;
}

/* ---- Loading ---- */

static kiln_status make_mailbox(struct device *device) {
    void *memory;
    CUdeviceptr address;
    TRY(DRIVER(cuMemHostAlloc, &memory, sizeof(struct assert_mailbox), CU_MEMHOSTALLOC_DEVICEMAP));
    kiln_status status = DRIVER(cuMemHostGetDevicePointer, &address, memory, 0);
    if (status != KILN_OK) {
        driver.cuMemFreeHost(memory);
        return status;
    }
    memset(memory, 0, sizeof(struct assert_mailbox));
    device->mailbox_address = address;
    device->mailbox = memory;
    return KILN_OK;
}

/* Pinning memory is slow, so the mailbox waits for the first binary that needs it. */
static kiln_status need_mailbox(struct device *device) {
    struct cuda_device *cuda = (struct cuda_device *)device;
    pthread_mutex_lock(&cuda->lock);
    kiln_status status = device->mailbox ? KILN_OK : make_mailbox(device);
    pthread_mutex_unlock(&cuda->lock);
    return status;
}

static kiln_status prepare_function(struct device *device, const struct binary *binary,
                                    struct device_code *code) {
    const struct launch_record *record = &binary->facts.record;
    int registers, local_bytes, static_bytes, most_threads;
    TRY(DRIVER(cuModuleGetFunction, &code->function, code->module, binary->symbol));
    CUfunction function = code->function;
    TRY(DRIVER(cuFuncGetAttribute, &registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function));
    TRY(DRIVER(cuFuncGetAttribute, &local_bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function));
    TRY(DRIVER(cuFuncGetAttribute, &static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function));
    TRY(DRIVER(cuFuncGetAttribute, &most_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
               function));
    code->registers = (uint32_t)registers;
    code->spill_bytes = (uint32_t)local_bytes;

    if (record->threads > (uint32_t)most_threads)
        return error_set(KILN_ERROR_RESOURCES,
                         "%s needs %u threads of %d registers each, and the limit is %d threads",
                         binary->name, record->threads, registers, most_threads);
    uint64_t shared = (uint64_t)static_bytes + record->shared_bytes;
    if (shared > device->shared_bytes)
        return error_set(KILN_ERROR_RESOURCES,
                         "%s needs %" PRIu64 " bytes of shared memory, and the limit is %" PRIu64,
                         binary->name, shared, device->shared_bytes);
    code->most_threads = (uint32_t)most_threads;
    code->most_shared = record->threads ? record->shared_bytes
                                        : (uint32_t)(device->shared_bytes - (uint64_t)static_bytes);
    if ((uint64_t)static_bytes + code->most_shared > DEFAULT_SHARED_LIMIT)
        TRY(DRIVER(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                   (int)code->most_shared));
    return record->has_asserts ? need_mailbox(device) : KILN_OK;
}

static kiln_status load_module(struct device *device, const struct binary *binary,
                               struct device_code *code) {
    TRY(DRIVER(cuModuleLoadData, &code->module, binary->code));
    kiln_status status = prepare_function(device, binary, code);
    if (status != KILN_OK)
        driver.cuModuleUnload(code->module);
    return status;
}

static kiln_status load(struct device *device, const struct binary *binary,
                        struct device_code *code) {
    RETURN_IN_CONTEXT(device, load_module(device, binary, code));
}

static void unload(struct device *device, struct device_code *code) {
    discard(device, driver.cuModuleUnload, code->module);
}

/* ---- Launching ---- */

/* Returns how many there are. */
static OUT_OF_LINE unsigned list_attributes(const struct device_launch *job,
                                            struct driver_launch_attribute attributes[3]) {
    unsigned count = 0;
    if (job->flags & KILN_COOPERATIVE)
        attributes[count++] =
            (struct driver_launch_attribute){.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value = {1}};
    if (job->flags & KILN_DEPENDENT)
        attributes[count++] = (struct driver_launch_attribute){
            .id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, .value = {1}};
    if (job->cluster[0])
        attributes[count++] = (struct driver_launch_attribute){
            .id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
            .value = {job->cluster[0], job->cluster[1], job->cluster[2]}};
    return count;
}

__attribute__((cold)) static kiln_status launch_on_old_driver(const struct device_launch *job) {
    if (job->flags | job->cluster[0])
        return error_set(KILN_ERROR_UNSUPPORTED, "launch attributes need a driver for CUDA 11.8");
    return DRIVER(cuLaunchKernel, job->code->function, job->grid[0], job->grid[1], job->grid[2],
                  job->block.threads[0], job->block.threads[1], job->block.threads[2],
                  job->block.shared_bytes, job->stream, job->params, NULL);
}

/* Even with no attributes, cuLaunchKernelEx is the quicker of the driver's two ways. */
static IN_LINE kiln_status launch_here(const struct device_launch *job) {
    if (!driver.cuLaunchKernelEx)
        return launch_on_old_driver(job);
    struct driver_launch_attribute attributes[3];
    struct driver_launch_config config = {
        .grid = {job->grid[0], job->grid[1], job->grid[2]},
        .block = {job->block.threads[0], job->block.threads[1], job->block.threads[2]},
        .shared_bytes = job->block.shared_bytes,
        .stream = job->stream,
    };
    if (job->flags | job->cluster[0]) {
        config.attributes = attributes;
        config.attribute_count = list_attributes(job, attributes);
    }
    return DRIVER(cuLaunchKernelEx, &config, job->code->function, job->params, NULL);
}

__attribute__((hot)) static kiln_status launch(struct device *device,
                                               const struct device_launch *job) {
    bool pushed;
    TRY(driver_push(device->context, &pushed));
    kiln_status status = launch_here(job);
    driver_pop(pushed);
    return status;
}

static kiln_status encode_tiled(struct device *device, const struct tensor_map_request *request,
                                struct tensor_map *map) {
    static const uint32_t every_element[TENSOR_MAP_MAX_RANK] = {1, 1, 1, 1, 1};
    RETURN_IN_CONTEXT(device, DRIVER(cuTensorMapEncodeTiled, map, (unsigned)request->data_type,
                                     (uint32_t)request->rank, (void *)(uintptr_t)request->base,
                                     request->sizes, request->strides, request->box, every_element,
                                     CU_TENSOR_MAP_INTERLEAVE_NONE, (unsigned)request->swizzle,
                                     CU_TENSOR_MAP_L2_PROMOTION_L2_128B, (unsigned)request->fill));
}

static bool encode_tensor_map(struct device *device, const struct tensor_map_request *request,
                              struct tensor_map *map) {
    return driver.cuTensorMapEncodeTiled && encode_tiled(device, request, map) == KILN_OK;
}

/* ---- Memory ---- */

static kiln_status allocate_here(uint64_t bytes, void **memory) {
    CUdeviceptr address;
    kiln_status status = DRIVER(cuMemAlloc, &address, bytes);
    TRY(error_within(status, "cannot allocate %" PRIu64 " bytes", bytes));
    *memory = (void *)(uintptr_t)address;
    return KILN_OK;
}

static kiln_status allocate(struct device *device, uint64_t bytes, void **memory) {
    RETURN_IN_CONTEXT(device, allocate_here(bytes, memory));
}

static kiln_status release(struct device *device, void *memory) {
    RETURN_IN_CONTEXT(device, DRIVER(cuMemFree, address_of(memory)));
}

static kiln_status allocate_pinned(struct device *device, uint64_t bytes, void **memory) {
    RETURN_IN_CONTEXT(device, DRIVER(cuMemHostAlloc, memory, bytes, 0));
}

static void release_pinned(struct device *device, void *memory) {
    discard(device, driver.cuMemFreeHost, memory);
}

static kiln_status copy(struct device *device, kiln_stream stream, void *to, const void *from,
                        uint64_t bytes) {
    RETURN_IN_CONTEXT(device,
                      DRIVER(cuMemcpyAsync, address_of(to), address_of(from), bytes, stream));
}

static kiln_status fill_here(kiln_stream stream, CUdeviceptr to, uint32_t pattern, int width,
                             uint64_t count) {
    if (width == 1)
        return DRIVER(cuMemsetD8Async, to, (uint8_t)pattern, count, stream);
    if (width == 2)
        return DRIVER(cuMemsetD16Async, to, (uint16_t)pattern, count, stream);
    return DRIVER(cuMemsetD32Async, to, pattern, count, stream);
}

static kiln_status fill(struct device *device, kiln_stream stream, void *to, uint32_t pattern,
                        int width, uint64_t count) {
    RETURN_IN_CONTEXT(device, fill_here(stream, address_of(to), pattern, width, count));
}

/* ---- Streams and marks ---- */

static kiln_status stream_create(struct device *device, kiln_stream *stream) {
    RETURN_IN_CONTEXT(device, DRIVER(cuStreamCreate, stream, CU_STREAM_NON_BLOCKING));
}

static void stream_destroy(struct device *device, kiln_stream stream) {
    discard(device, driver.cuStreamDestroy, stream);
}

static kiln_status synchronize(struct device *device, kiln_stream stream) {
    RETURN_IN_CONTEXT(device, DRIVER(cuStreamSynchronize, stream));
}

static OUT_OF_LINE bool is_capturing_in_context(struct device *device, kiln_stream stream) {
    bool pushed;
    if (driver_push(device->context, &pushed) != KILN_OK)
        return false;
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult result = driver.cuStreamIsCapturing(stream, &capture);
    driver_pop(pushed);
    return result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
           (result == CUDA_SUCCESS && capture != CU_STREAM_CAPTURE_STATUS_NONE);
}

/* Every watched launch asks. A stream that was made knows its context, so the thread's matters
 * only to the default streams, or if the driver objects. */
static bool is_capturing(struct device *device, kiln_stream stream) {
    CUstreamCaptureStatus capture;
    if ((uintptr_t)stream > LAST_DEFAULT_STREAM &&
        driver.cuStreamIsCapturing(stream, &capture) == CUDA_SUCCESS)
        return capture != CU_STREAM_CAPTURE_STATUS_NONE;
    return is_capturing_in_context(device, stream);
}

static kiln_status mark_create(struct device *device, device_mark *mark) {
    RETURN_IN_CONTEXT(device, DRIVER(cuEventCreate, mark, 0));
}

static void mark_destroy(struct device *device, device_mark mark) {
    discard(device, driver.cuEventDestroy, mark);
}

static kiln_status mark_record(struct device *device, device_mark mark, kiln_stream stream) {
    RETURN_IN_CONTEXT(device, DRIVER(cuEventRecord, mark, stream));
}

static kiln_status query_mark(device_mark mark, bool wait, bool *passed) {
    CUresult result = wait ? driver.cuEventSynchronize(mark) : driver.cuEventQuery(mark);
    *passed = result == CUDA_SUCCESS;
    if (result == CUDA_ERROR_NOT_READY)
        return KILN_OK;
    return driver_check(wait ? "cuEventSynchronize" : "cuEventQuery", result);
}

static kiln_status mark_passed(struct device *device, device_mark mark, bool wait, bool *passed) {
    *passed = false;
    RETURN_IN_CONTEXT(device, query_mark(mark, wait, passed));
}

static kiln_status measure_marks(device_mark from, device_mark to, int64_t *nanoseconds) {
    float milliseconds;
    TRY(DRIVER(cuEventElapsedTime, &milliseconds, from, to));
    *nanoseconds = (int64_t)((double)milliseconds * 1e6);
    return KILN_OK;
}

static kiln_status mark_interval(struct device *device, device_mark from, device_mark to,
                                 int64_t *nanoseconds) {
    RETURN_IN_CONTEXT(device, measure_marks(from, to, nanoseconds));
}

/* ---- Opening and closing ---- */

static void close_device(struct device *device) {
    struct cuda_device *cuda = (struct cuda_device *)device;
    if (device->mailbox)
        discard(device, driver.cuMemFreeHost, device->mailbox);
    if (cuda->retained)
        driver.cuDevicePrimaryCtxRelease(cuda->handle);
    pthread_mutex_destroy(&cuda->lock);
    heap_free(cuda);
}

static const struct device_ops cuda_ops = {
    .close = close_device,
    .load = load,
    .unload = unload,
    .launch = launch,
    .encode_tensor_map = encode_tensor_map,
    .allocate = allocate,
    .release = release,
    .allocate_pinned = allocate_pinned,
    .release_pinned = release_pinned,
    .copy = copy,
    .fill = fill,
    .stream_create = stream_create,
    .stream_destroy = stream_destroy,
    .synchronize = synchronize,
    .is_capturing = is_capturing,
    .mark_create = mark_create,
    .mark_destroy = mark_destroy,
    .mark_record = mark_record,
    .mark_passed = mark_passed,
    .mark_interval = mark_interval,
};

static kiln_status read_attributes(struct device *device, CUdevice handle) {
    int major, minor, grid[3], l2_bytes, shared_bytes, clock_khz, bus_bits;
    const struct {
        CUdevice_attribute attribute;
        int *value;
    } wanted[] = {
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, &grid[0]},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, &grid[1]},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, &grid[2]},
        {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, &l2_bytes},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &shared_bytes},
        {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, &clock_khz},
        {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, &bus_bits},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &device->processors},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, &device->threads_per_processor},
        {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, &device->registers_per_processor},
    };
    for (int i = 0; i < COUNT_OF(wanted); i++)
        TRY(DRIVER(cuDeviceGetAttribute, wanted[i].value, wanted[i].attribute, handle));
    device->arch = 10 * major + minor;
    for (int axis = 0; axis < 3; axis++)
        device->grid_limit[axis] = (uint32_t)grid[axis];
    device->l2_bytes = (uint64_t)l2_bytes;
    device->shared_bytes = (uint64_t)shared_bytes;
    /* The memory moves data on both edges of its clock. */
    device->bytes_per_second = 2 * (uint64_t)clock_khz * 1000 * (uint64_t)bus_bits / 8;
    return KILN_OK;
}

static kiln_status describe(struct device *device, CUdevice handle) {
    size_t memory_bytes;
    TRY(read_attributes(device, handle));
    TRY(DRIVER(cuDeviceTotalMem, &memory_bytes, handle));
    TRY(DRIVER(cuDeviceGetName, device->name, (int)sizeof device->name - 1, handle));
    device->memory_bytes = memory_bytes;
    device->driver_version = driver.version;
    snprintf(device->identity, sizeof device->identity, "%s, sm_%d, %d multiprocessors",
             device->name, device->arch, device->processors);
    if (device->arch < DEVICE_OLDEST_ARCH)
        return error_set(KILN_ERROR_UNSUPPORTED, "%s is sm_%d, and Kiln needs sm_%d or later",
                         device->name, device->arch, DEVICE_OLDEST_ARCH);
    return KILN_OK;
}

static kiln_status find_by_context(struct cuda_device *cuda, int count) {
    struct visit visit;
    TRY(driver_enter(cuda->device.context, &visit));
    TRY(driver_leave(&visit, DRIVER(cuCtxGetDevice, &cuda->handle)));
    for (int ordinal = 0; ordinal < count; ordinal++) {
        CUdevice handle;
        TRY(DRIVER(cuDeviceGet, &handle, ordinal));
        if (handle == cuda->handle)
            cuda->device.ordinal = ordinal;
    }
    return KILN_OK;
}

static kiln_status attach(struct cuda_device *cuda) {
    struct device *device = &cuda->device;
    int count;
    TRY(DRIVER(cuDeviceGetCount, &count));
    if (device->context) {
        TRY(find_by_context(cuda, count));
        return describe(device, cuda->handle);
    }
    if (device->ordinal < 0 || device->ordinal >= count)
        return error_set(KILN_ERROR_NOT_FOUND, "there is no GPU %d: the driver sees %d",
                         device->ordinal, count);
    TRY(DRIVER(cuDeviceGet, &cuda->handle, device->ordinal));
    TRY(describe(device, cuda->handle));
    TRY(DRIVER(cuDevicePrimaryCtxRetain, &device->context, cuda->handle));
    cuda->retained = true;
    return KILN_OK;
}

kiln_status cuda_device_open(int ordinal, void *context, struct device **device) {
    TRY(driver_open());
    struct cuda_device *cuda = heap_alloc(1, sizeof *cuda);
    if (!cuda)
        return KILN_ERROR_MEMORY;
    pthread_mutex_init(&cuda->lock, NULL);
    cuda->device.ops = &cuda_ops;
    cuda->device.kind = KILN_DEVICE_CUDA;
    cuda->device.ordinal = ordinal;
    cuda->device.context = context;
    kiln_status status = attach(cuda);
    if (status == KILN_OK)
        *device = &cuda->device;
    else
        close_device(&cuda->device);
    return status;
}

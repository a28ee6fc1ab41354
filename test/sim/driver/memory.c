/* Allocating, copying and filling memory, and asking about it. */
#include "test/sim/driver/driver.h"

#include <inttypes.h>

static uint64_t available_memory(const struct device *device) {
    return driver.memory_bytes - MIN(heap_usage(device->ordinal).bytes, driver.memory_bytes);
}

static CUresult create(enum memory_kind kind, size_t size, struct context *context, void *host,
                       CUdeviceptr *address) {
    REQUIRE(address && size > 0);
    struct allocation *allocation = NULL;
    if (size <= (kind == MEMORY_DEVICE ? available_memory(context->device) : driver.memory_bytes))
        allocation = heap_allocate(kind, size, context->device->ordinal, context, host);
    if (!allocation)
        return refuse(CUDA_ERROR_OUT_OF_MEMORY, "no room for %zu bytes", size);
    driver.counters.allocations++;
    *address = allocation->address;
    return CUDA_SUCCESS;
}

static CUresult refuse_range(CUdeviceptr address, size_t size) {
    struct message where = {0};
    heap_describe(address, &where);
    return refuse(CUDA_ERROR_INVALID_VALUE, "%zu bytes at 0x%" PRIx64 " lie %s", size, address,
                  where.text);
}

/* The allocation that starts at the address, and that this call may free. */
static CUresult find_own(CUdeviceptr address, enum memory_kind kind, struct allocation **out) {
    *out = heap_find(address, 1);
    bool managed = *out && (*out)->kind == MEMORY_MANAGED && kind == MEMORY_DEVICE;
    if (!*out || (*out)->address != address || ((*out)->kind != kind && !managed))
        return refuse(CUDA_ERROR_INVALID_VALUE,
                      "0x%" PRIx64 " is not the start of a live allocation of this kind", address);
    return CUDA_SUCCESS;
}

static CUresult destroy(CUdeviceptr address, enum memory_kind kind) {
    struct allocation *allocation;
    if (!address)
        return CUDA_SUCCESS;
    TRY(find_own(address, kind, &allocation));
    heap_free(allocation);
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size) {
    ENTER(NEEDS_CONTEXT | UNSAFE_IN_CAPTURE);
    return create(MEMORY_DEVICE, size, current_context(), NULL, address);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags) {
    ENTER(NEEDS_CONTEXT | UNSAFE_IN_CAPTURE);
    REQUIRE(flags == 1 || flags == 2);
    return create(MEMORY_MANAGED, size, current_context(), NULL, address);
}

CUresult cuMemFree_v2(CUdeviceptr address) {
    ENTER(NEEDS_CONTEXT | UNSAFE_IN_CAPTURE);
    return destroy(address, MEMORY_DEVICE);
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream) {
    ENTER(NEEDS_INIT);
    struct context *context;
    TRY(resolve_stream(&stream, &context));
    TRY(submit(stream, &(struct work){.kind = WORK_ALLOCATE}));
    return create(MEMORY_DEVICE, size, context, NULL, address);
}

/* Memory that a graph frees must outlive every replay, so it stays, uncounted, with its context. */
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
    ENTER(NEEDS_INIT);
    struct context *context;
    struct allocation *allocation;
    TRY(resolve_stream(&stream, &context));
    TRY(find_own(address, MEMORY_DEVICE, &allocation));
    TRY(submit(stream, &(struct work){.kind = WORK_FREE}));
    if (stream && stream->capture)
        allocation->kind = MEMORY_VARIABLE;
    else
        heap_free(allocation);
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **host, size_t size, unsigned flags) {
    ENTER(NEEDS_CONTEXT | UNSAFE_IN_CAPTURE);
    REQUIRE(host && flags <= 7);
    CUdeviceptr address;
    TRY(create(MEMORY_PINNED, size, current_context(), NULL, &address));
    *host = (void *)address;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocHost_v2(void **host, size_t size) {
    return cuMemHostAlloc(host, size, 0);
}

CUresult cuMemFreeHost(void *host) {
    ENTER(NEEDS_CONTEXT | UNSAFE_IN_CAPTURE);
    return destroy((uintptr_t)host, MEMORY_PINNED);
}

CUresult cuMemHostRegister_v2(void *host, size_t size, unsigned flags) {
    ENTER(NEEDS_CONTEXT | UNSAFE_IN_CAPTURE);
    CUdeviceptr address = (uintptr_t)host;
    REQUIRE(host && flags <= 15 && !heap_find(address, 1) && !heap_find(address + size - 1, 1));
    return create(MEMORY_REGISTERED, size, current_context(), host, &address);
}

CUresult cuMemHostUnregister(void *host) {
    ENTER(NEEDS_CONTEXT | UNSAFE_IN_CAPTURE);
    return destroy((uintptr_t)host, MEMORY_REGISTERED);
}

static bool is_on_host(const struct allocation *allocation) {
    return allocation->kind == MEMORY_PINNED || allocation->kind == MEMORY_REGISTERED;
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *host, unsigned flags) {
    ENTER(NEEDS_CONTEXT);
    const struct allocation *pinned = heap_find((uintptr_t)host, 1);
    REQUIRE(address && flags == 0 && pinned && is_on_host(pinned));
    *address = (uintptr_t)host;
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo_v2(size_t *available, size_t *total) {
    ENTER(NEEDS_CONTEXT);
    if (available)
        *available = available_memory(current_context()->device);
    if (total)
        *total = driver.memory_bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *size, CUdeviceptr address) {
    ENTER(NEEDS_CONTEXT);
    const struct allocation *allocation = heap_find(address, 1);
    if (!allocation)
        return refuse(CUDA_ERROR_NOT_FOUND, "no allocation holds 0x%" PRIx64, address);
    if (base)
        *base = allocation->address;
    if (size)
        *size = allocation->size;
    return CUDA_SUCCESS;
}

/* With no allocation, the attribute is zero. */
static CUresult get_pointer_attribute(void *value, int attribute,
                                      const struct allocation *allocation, CUdeviceptr address) {
    const struct allocation *a = allocation ? allocation : &(struct allocation){0};
    bool managed = a->kind == MEMORY_MANAGED;
    const struct {
        unsigned size;
        uint64_t value;
    } attributes[] = {
        [1] = {8, a->kind == MEMORY_VARIABLE ? 0 : (uintptr_t)a->owner}, /* CONTEXT */
        [2] = {4, is_on_host(a) ? 1 : 2},                                /* MEMORY_TYPE */
        [3] = {8, address},                                              /* DEVICE_POINTER */
        [4] = {8, is_on_host(a) || managed ? address : 0},               /* HOST_POINTER */
        [7] = {8, a->id},                                                /* BUFFER_ID */
        [8] = {4, managed},                                              /* IS_MANAGED */
        [9] = {4, a->device},                                            /* DEVICE_ORDINAL */
        [11] = {8, a->address},                                          /* RANGE_START_ADDR */
        [12] = {8, a->size},                                             /* RANGE_SIZE */
    };
    REQUIRE(value && (size_t)attribute < COUNT(attributes) && attributes[attribute].size);
    uint64_t answer = allocation ? attributes[attribute].value : 0;
    memcpy(value, &answer, attributes[attribute].size);
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *value, int attribute, CUdeviceptr address) {
    ENTER(NEEDS_INIT);
    const struct allocation *allocation = heap_find(address, 1);
    if (!allocation)
        return refuse_range(address, 1);
    return get_pointer_attribute(value, attribute, allocation, address);
}

CUresult cuPointerGetAttributes(unsigned count, const int *attributes, void **values,
                                CUdeviceptr address) {
    ENTER(NEEDS_INIT);
    REQUIRE(attributes && values);
    for (unsigned i = 0; i < count; i++)
        TRY(get_pointer_attribute(values[i], attributes[i], heap_find(address, 1), address));
    return CUDA_SUCCESS;
}

enum side {
    HOST,
    DEVICE,
    EITHER,
};

static CUresult check_range(CUdeviceptr address, size_t size, enum side side) {
    bool known = heap_is_device_address(address) || heap_find(address, 1);
    if (!address || ((known || side == DEVICE) && !heap_find(address, size)))
        return refuse_range(address, size);
    if (side == HOST && heap_is_device_address(address))
        return refuse(CUDA_ERROR_INVALID_VALUE, "0x%" PRIx64 " is not the host's memory", address);
    return CUDA_SUCCESS;
}

static void *bytes_at(CUdeviceptr address) {
    struct allocation *allocation = heap_find(address, 1);
    return allocation ? heap_bytes(allocation, address) : (void *)address;
}

/* These check again, since a graph may have outlived its memory. */
CUresult perform_copy(const struct work *work) {
    TRY(check_range(work->to, work->size, EITHER));
    TRY(check_range(work->from, work->size, EITHER));
    memmove(bytes_at(work->to), bytes_at(work->from), work->size);
    return CUDA_SUCCESS;
}

CUresult perform_fill(const struct work *work) {
    TRY(check_range(work->to, work->size, DEVICE));
    heap_fill(heap_find(work->to, work->size), work->to, work->size, work->pattern);
    return CUDA_SUCCESS;
}

static CUresult copy(CUdeviceptr to, enum side to_side, CUdeviceptr from, enum side from_side,
                     size_t size, CUstream stream) {
    if (size == 0)
        return CUDA_SUCCESS;
    TRY(check_range(to, size, to_side));
    TRY(check_range(from, size, from_side));
    return submit(stream, &(struct work){.kind = WORK_COPY, .to = to, .from = from, .size = size});
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    ENTER(NEEDS_CONTEXT);
    return copy(to, EITHER, from, EITHER, size, stream);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
    ENTER(NEEDS_CONTEXT);
    return copy(to, DEVICE, (uintptr_t)from, HOST, size, stream);
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream) {
    ENTER(NEEDS_CONTEXT);
    return copy((uintptr_t)to, HOST, from, DEVICE, size, stream);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    ENTER(NEEDS_CONTEXT);
    return copy(to, DEVICE, from, DEVICE, size, stream);
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size) {
    ENTER(NEEDS_CONTEXT);
    return cuMemcpyAsync(to, from, size, NULL);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size) {
    ENTER(NEEDS_CONTEXT);
    return cuMemcpyHtoDAsync_v2(to, from, size, NULL);
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size) {
    ENTER(NEEDS_CONTEXT);
    return cuMemcpyDtoHAsync_v2(to, from, size, NULL);
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t size) {
    ENTER(NEEDS_CONTEXT);
    return cuMemcpyDtoDAsync_v2(to, from, size, NULL);
}

static CUresult fill(CUdeviceptr to, uint32_t value, size_t width, size_t count, CUstream stream) {
    REQUIRE(to % width == 0 && count <= SIZE_MAX / width);
    if (count == 0)
        return CUDA_SUCCESS;
    TRY(check_range(to, width * count, DEVICE));
    uint32_t pattern = value * (uint32_t)(UINT32_MAX / low_bits(8 * width));
    return submit(
        stream,
        &(struct work){.kind = WORK_FILL, .to = to, .size = width * count, .pattern = pattern});
}

CUresult cuMemsetD8Async(CUdeviceptr to, uint8_t value, size_t count, CUstream stream) {
    ENTER(NEEDS_CONTEXT);
    return fill(to, value, sizeof value, count, stream);
}

CUresult cuMemsetD16Async(CUdeviceptr to, uint16_t value, size_t count, CUstream stream) {
    ENTER(NEEDS_CONTEXT);
    return fill(to, value, sizeof value, count, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr to, uint32_t value, size_t count, CUstream stream) {
    ENTER(NEEDS_CONTEXT);
    return fill(to, value, sizeof value, count, stream);
}

CUresult cuMemsetD8_v2(CUdeviceptr to, uint8_t value, size_t count) {
    ENTER(NEEDS_CONTEXT);
    return cuMemsetD8Async(to, value, count, NULL);
}

CUresult cuMemsetD16_v2(CUdeviceptr to, uint16_t value, size_t count) {
    ENTER(NEEDS_CONTEXT);
    return cuMemsetD16Async(to, value, count, NULL);
}

CUresult cuMemsetD32_v2(CUdeviceptr to, uint32_t value, size_t count) {
    ENTER(NEEDS_CONTEXT);
    return cuMemsetD32Async(to, value, count, NULL);
}

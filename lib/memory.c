/* The device's memory: the host's own, and Kiln's scratch. */
#include "base/api.h"
#include "base/bits.h"
#include "lib/device/driver.h"
#include "lib/mailbox.h"

#include <inttypes.h>

kiln_status kiln_allocate(kiln_runtime *runtime, uint64_t bytes, void **memory) {
    REQUIRE(memory);
    *memory = NULL;
    REQUIRE(runtime);
    return runtime->device->ops->allocate(runtime->device, MAX(bytes, 1), memory);
}

kiln_status kiln_free(kiln_runtime *runtime, void *memory) {
    REQUIRE(runtime);
    return memory ? runtime->device->ops->release(runtime->device, memory) : KILN_OK;
}

/* The driver would refuse too, but it would also ruin the host's capture. */
static kiln_status check_can_wait(struct device *device, kiln_stream stream) {
    if (device->ops->is_capturing(device, stream))
        return error_set(KILN_ERROR_ARGUMENT, "cannot wait for a stream during its graph capture");
    return KILN_OK;
}

static kiln_status wait_and_report(kiln_runtime *runtime, kiln_stream stream) {
    TRY(runtime->device->ops->synchronize(runtime->device, stream));
    completions_poll(runtime);
    return mailbox_check(runtime);
}

kiln_status kiln_copy(kiln_runtime *runtime, kiln_stream stream, void *to, const void *from,
                      uint64_t bytes) {
    REQUIRE(runtime);
    TRY(check_can_wait(runtime->device, stream));
    if (bytes) {
        REQUIRE(to);
        REQUIRE(from);
        TRY(runtime->device->ops->copy(runtime->device, stream, to, from, bytes));
    }
    return wait_and_report(runtime, stream);
}

kiln_status kiln_fill(kiln_runtime *runtime, kiln_stream stream, void *to, uint8_t value,
                      uint64_t bytes) {
    REQUIRE(runtime);
    if (!bytes)
        return KILN_OK;
    REQUIRE(to);
    return runtime->device->ops->fill(runtime->device, stream, to, value, 1, bytes);
}

kiln_status kiln_synchronize(kiln_runtime *runtime, kiln_stream stream) {
    REQUIRE(runtime);
    TRY(check_can_wait(runtime->device, stream));
    return wait_and_report(runtime, stream);
}

kiln_status runtime_own_stream(kiln_runtime *runtime, kiln_stream *stream) {
    struct device *device = runtime->device;
    if (!runtime->own_stream) {
        kiln_stream made, none = NULL;
        TRY(device->ops->stream_create(device, &made));
        if (!atomic_compare_exchange_strong(&runtime->own_stream, &none, made))
            device->ops->stream_destroy(device, made);
    }
    *stream = runtime->own_stream;
    return KILN_OK;
}

/* ---- Scratch ----
 *
 * The host's allocator may be called on a thread of Kiln's, which has no context, and where a plain
 * cudaMalloc would ruin a capture in any other. So it is called inside a visit. */

static kiln_status allocate_from_host(const kiln_allocator *host, kiln_stream stream,
                                      uint64_t bytes, void **memory) {
    *memory = host->allocate(host->user, MAX(bytes, 1), stream);
    if (!*memory)
        return error_set(KILN_ERROR_MEMORY, "the host's allocator refused %" PRIu64 " bytes",
                         bytes);
    return KILN_OK;
}

kiln_status runtime_scratch_allocate(kiln_runtime *runtime, kiln_stream stream, uint64_t bytes,
                                     void **memory) {
    const kiln_allocator *host = &runtime->allocator;
    if (!host->allocate)
        return kiln_allocate(runtime, bytes, memory);
    if (!runtime->device->context)
        return allocate_from_host(host, stream, bytes, memory);
    struct visit visit;
    *memory = NULL;
    TRY(driver_enter(runtime->device->context, &visit));
    return driver_leave(&visit, allocate_from_host(host, stream, bytes, memory));
}

void runtime_scratch_release(kiln_runtime *runtime, kiln_stream stream, void *memory) {
    const kiln_allocator *host = &runtime->allocator;
    struct device *device = runtime->device;
    if (!memory)
        return;
    if (!host->release) {
        device->ops->synchronize(device, stream);
        device->ops->release(device, memory);
        return;
    }
    struct visit visit;
    bool entered = device->context && driver_enter(device->context, &visit) == KILN_OK;
    host->release(host->user, memory, stream);
    if (entered)
        driver_leave(&visit, KILN_OK);
}

/* What is allocated in the order of a stream that is being captured belongs to that graph. */
kiln_status runtime_workspace_allocate(kiln_runtime *runtime, kiln_stream stream, uint64_t bytes,
                                       void **memory) {
    struct device *device = runtime->device;
    if (!runtime->allocator.allocate || !device->ops->is_capturing(device, stream))
        return runtime_scratch_allocate(runtime, stream, bytes, memory);
    kiln_stream own;
    TRY(runtime_own_stream(runtime, &own));
    TRY(runtime_scratch_allocate(runtime, own, bytes, memory));
    kiln_status status = device->ops->synchronize(device, own);
    if (status != KILN_OK) {
        runtime_scratch_release(runtime, own, *memory);
        *memory = NULL;
    }
    return status;
}

void runtime_workspace_release(kiln_runtime *runtime, void *memory) {
    if (!memory || !runtime->allocator.release) {
        kiln_free(runtime, memory);
        return;
    }
    kiln_stream own;
    runtime_scratch_release(runtime, runtime_own_stream(runtime, &own) == KILN_OK ? own : NULL,
                            memory);
}

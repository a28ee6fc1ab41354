/* The device's memory: the host's own, and Kiln's scratch. */
#include "base/api.h"
#include "base/bits.h"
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

kiln_status kiln_copy(kiln_runtime *runtime, kiln_stream stream, void *to, const void *from,
                      uint64_t bytes) {
    REQUIRE(runtime);
    if (bytes) {
        REQUIRE(to);
        REQUIRE(from);
        TRY(runtime->device->ops->copy(runtime->device, stream, to, from, bytes));
    }
    return kiln_synchronize(runtime, stream);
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
    TRY(runtime->device->ops->synchronize(runtime->device, stream));
    completions_poll(runtime);
    return mailbox_check(runtime);
}

kiln_status runtime_scratch_allocate(kiln_runtime *runtime, kiln_stream stream, uint64_t bytes,
                                     void **memory) {
    const kiln_allocator *host = &runtime->allocator;
    if (!host->allocate)
        return kiln_allocate(runtime, bytes, memory);
    *memory = host->allocate(host->user, MAX(bytes, 1), stream);
    if (!*memory)
        return error_set(KILN_ERROR_MEMORY, "the host's allocator refused %" PRIu64 " bytes",
                         bytes);
    return KILN_OK;
}

void runtime_scratch_release(kiln_runtime *runtime, kiln_stream stream, void *memory) {
    const kiln_allocator *host = &runtime->allocator;
    struct device *device = runtime->device;
    if (!memory)
        return;
    if (host->release) {
        host->release(host->user, memory, stream);
    } else {
        device->ops->synchronize(device, stream);
        device->ops->release(device, memory);
    }
}

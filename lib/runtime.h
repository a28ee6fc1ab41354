/* A runtime: one device, the tools that compile for it, and the binaries loaded on it. */
#ifndef LIB_RUNTIME_H
#define LIB_RUNTIME_H

#include "lib/cache/cache.h"
#include "lib/cache/remote.h"
#include "lib/completion.h"
#include "lib/device/blas.h"
#include "lib/device/device.h"
#include "lib/program.h"
#include "lib/toolchain.h"

struct kiln_runtime {
    struct device *device;
    _Atomic kiln_freezing frozen; /* unless it is KILN_THAWED, nothing may be compiled */
    uint32_t flags;               /* KILN_LINE_INFORMATION... */
    kiln_allocator allocator;
    kiln_runtime_info info; /* its `cache_folder` is where tuning results go too */
    struct toolchain toolchain;
    struct cache cache;
    struct disk *disk;     /* one of the cache's tiers, or NULL */
    struct remote *remote; /* likewise */
    struct programs programs;
    struct completions completions;
    struct blas_pool blas_pool;
    _Atomic kiln_stream own_stream; /* made on first use */

    pthread_mutex_t lock; /* guards what follows, and each module's list of kernels */
    kiln_module *modules;
    kiln_plan *plans;
    struct variant *variants_with_sites; /* those that have a device_assert */
    uint32_t site_count;
};

/* For work that the host gives no stream for. The default stream would wait for the host's others,
 * and ruin a capture on any of them. */
kiln_status runtime_own_stream(kiln_runtime *runtime, kiln_stream *stream);

/* Scratch memory on the device, from the host's allocator if it gave one. */
kiln_status runtime_scratch_allocate(kiln_runtime *runtime, kiln_stream stream, uint64_t bytes,
                                     void **memory);
/* Work already queued on `stream` may still be using the memory. */
void runtime_scratch_release(kiln_runtime *runtime, kiln_stream stream, void *memory);
/* Scratch memory that outlasts the call, and any capture of `stream`. */
kiln_status runtime_workspace_allocate(kiln_runtime *runtime, kiln_stream stream, uint64_t bytes,
                                       void **memory);
/* Nothing is using it any more. */
void runtime_workspace_release(kiln_runtime *runtime, void *memory);

#endif

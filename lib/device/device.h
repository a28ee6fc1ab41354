/* A device: something that holds memory and runs binaries.
 *
 * Any thread may call any operation. Each makes the device's context current for as long as it
 * needs, and leaves the thread as it found it. Operations that take a stream act in its order, and
 * may return before their work is done; a device with no streams does the work at once. */
#ifndef LIB_DEVICE_DEVICE_H
#define LIB_DEVICE_DEVICE_H

#include "lib/cache/binary.h"

#include <stdatomic.h>

enum {
    DEVICE_OLDEST_ARCH = 75
};

/* A binary, loaded. */
struct device_code {
    void *module;   /* the device's own */
    void *function; /* a CUfunction, or a cpu_entry */
    uint32_t registers, spill_bytes;
    uint32_t most_threads, most_shared; /* that a launch may ask for; 0 if it is not known */
};

struct device_block {
    uint32_t threads[3];
    uint32_t shared_bytes; /* dynamic */
};

static inline uint32_t device_block_threads(const struct device_block *block) {
    return block->threads[0] * block->threads[1] * block->threads[2];
}

/* The grid is legal, and has no axis of zero. */
struct device_launch {
    const struct device_code *code;
    const struct launch_record *record;
    void **params; /* as for cuLaunchKernel, the hidden ones included */
    kiln_stream stream;
    uint32_t grid[3];
    struct device_block block;
    uint32_t cluster[3]; /* or all zero */
    uint32_t flags;      /* KILN_COOPERATIVE, KILN_DEPENDENT */
};

/* A tensor_map_recipe, with its expressions evaluated. Unused axes are zero. */
struct tensor_map_request {
    int32_t data_type, swizzle, fill, rank;
    uint64_t base;
    uint64_t sizes[TENSOR_MAP_MAX_RANK];
    uint64_t strides[TENSOR_MAP_MAX_RANK - 1];
    uint32_t box[TENSOR_MAP_MAX_RANK + 1]; /* the last fills what would be padding */
};

struct tensor_map {
    _Alignas(128) unsigned char bytes[128];
};

/* A point in a stream, and the time when the device passed it: a CUevent. */
typedef void *device_mark;

struct device;

struct device_ops {
    void (*close)(struct device *device);

    /* A binary that the device cannot hold is KILN_ERROR_RESOURCES. `binary` outlives `code`. */
    kiln_status (*load)(struct device *device, const struct binary *binary,
                        struct device_code *code);
    void (*unload)(struct device *device, struct device_code *code);
    kiln_status (*launch)(struct device *device, const struct device_launch *launch);
    /* False if the hardware has no such map. NULL where binaries never ask for one. */
    bool (*encode_tensor_map)(struct device *device, const struct tensor_map_request *request,
                              struct tensor_map *map);

    /* `bytes` is not 0. The memory is aligned to 256 bytes. */
    kiln_status (*allocate)(struct device *device, uint64_t bytes, void **memory);
    kiln_status (*release)(struct device *device, void *memory);
    /* The host's memory, for copies that do not wait. NULL where no copy ever does. */
    kiln_status (*allocate_pinned)(struct device *device, uint64_t bytes, void **memory);
    void (*release_pinned)(struct device *device, void *memory);
    /* Either side may be the host's memory. */
    kiln_status (*copy)(struct device *device, kiln_stream stream, void *to, const void *from,
                        uint64_t bytes);
    /* Sets `count` elements, each of `width` bytes (1, 2 or 4), to the low bytes of `pattern`. */
    kiln_status (*fill)(struct device *device, kiln_stream stream, void *to, uint32_t pattern,
                        int width, uint64_t count);

    /* A stream that never waits for another. */
    kiln_status (*stream_create)(struct device *device, kiln_stream *stream);
    void (*stream_destroy)(struct device *device, kiln_stream stream);
    kiln_status (*synchronize)(struct device *device, kiln_stream stream);
    /* Whether work on the stream is being recorded in a graph, or would break a recording. */
    bool (*is_capturing)(struct device *device, kiln_stream stream);

    kiln_status (*mark_create)(struct device *device, device_mark *mark);
    void (*mark_destroy)(struct device *device, device_mark mark);
    kiln_status (*mark_record)(struct device *device, device_mark mark, kiln_stream stream);
    /* Whether the device has passed the mark. With `wait`, it has by the time this returns. */
    kiln_status (*mark_passed)(struct device *device, device_mark mark, bool wait, bool *passed);
    /* The time between two marks that have been passed. */
    kiln_status (*mark_interval)(struct device *device, device_mark from, device_mark to,
                                 int64_t *nanoseconds);
};

/* Each kind of device puts this first in a struct of its own. */
struct device {
    const struct device_ops *ops;
    kiln_device_kind kind;
    int ordinal;
    void *context;
    /* Set by the time that a binary with asserts has been loaded, and NULL until then. */
    struct assert_mailbox *_Atomic mailbox;
    uint64_t mailbox_address; /* the same memory, as kernels see it */

    char name[256];
    /* The same for two devices only if binaries and tuning results carry over between them. For
     * the CPU, it covers the instruction set. */
    char identity[320];
    int arch;           /* 90 for sm_90; 0 for the CPU */
    int driver_version; /* 13000 for CUDA 13.0; 0 with no driver */
    int processors;
    int threads_per_processor, registers_per_processor;
    uint32_t grid_limit[3];
    uint64_t memory_bytes, l2_bytes, shared_bytes, bytes_per_second;
};

kiln_status cpu_device_open(struct device **device);

/* With a NULL `context`, the primary context of GPU `ordinal`. It is KILN_ERROR_NOT_FOUND if the
 * machine has no driver or no such GPU. */
kiln_status cuda_device_open(int ordinal, void *context, struct device **device);

/* A GPU that is not there, to compile for. It loads binaries, and refuses all else. */
kiln_status absent_device_open(int arch, struct device **result);

#endif

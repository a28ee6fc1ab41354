/* Kiln: an embedded JIT runtime for Triton kernels. This header is the whole ABI; it is C99 and
 * C++, and needs no CUDA header.
 *
 *     kiln_runtime_create(NULL, &runtime);
 *     kiln_module_load(runtime, "kernels.py", &module);
 *     kiln_kernel_register(module, "add", &options, &kernel);
 *     kiln_launch(kernel, stream, args, 3);
 *
 * Errors. A function that can fail returns a kiln_status, leaves its results zeroed, and explains
 *   itself through kiln_last_error. Every handle stays usable, unless the device is lost. Kiln
 *   never prints or exits, though LLVM ends the process if it runs out of memory.
 * Ownership. What a function is given is read only during the call, unless it says otherwise. A
 *   callback and its `user` are kept as long as the handle that they were given for. A runtime owns
 *   its modules, and a module its kernels: destroying one destroys those below it. A pointer that
 *   Kiln returns lasts as long as the handle that it came from; one that it passes to a callback
 *   lasts for that call. A kernel or an instance must outlive its work on the device, and any graph
 *   of the host's that has recorded it.
 * Threads. Any number of threads may share any handle, but none may be using a handle that is being
 *   destroyed. A caller needs 64 KiB of stack, and 128 bytes more for each argument past the 128th.
 *   Callbacks run on the calling thread with no lock held, unless stated. They must return: no
 *   exception or longjmp may pass through Kiln. A constructor that dlopen runs must make no runtime
 *   and use none: it holds the loader's lock, which Kiln's threads need.
 * Growth. A struct that begins with `size` may gain fields at its end. Set `size` to its sizeof and
 *   the rest to zero, which always selects the default. A host may leave off the end of one, if its
 *   `size` is still a multiple of 8. A library that is older than its host refuses a field that it
 *   lacks unless it is zero (KILN_ERROR_UNSUPPORTED), and a flag or a `reserved` that it does not
 *   know (KILN_ERROR_ARGUMENT). In a struct that Kiln gives or fills, `size` says which fields it
 *   has. Other structs and all numbers are fixed, but a later release may give a status, kind or
 *   flag that is new. */
#ifndef KILN_H
#define KILN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __GNUC__
#define KILN_API __attribute__((visibility("default")))
#else
#define KILN_API
#endif

#define KILN_VERSION "0.1.0"
/* Raised by each release that adds to this header. */
#define KILN_API_VERSION 1

typedef struct kiln_runtime kiln_runtime;           /* one device, with its cache */
typedef struct kiln_module kiln_module;             /* one source file */
typedef struct kiln_kernel kiln_kernel;             /* one function, with its configs and grid */
typedef struct kiln_subscription kiln_subscription; /* one observer of events */

/* A CUstream or cudaStream_t of the runtime's context. NULL is the legacy default stream, however
 * the host was compiled: name the other as cudaStreamPerThread. The CPU ignores streams: its work
 * is done when the call returns.
 *
 * Launches, fills and runs may be captured in a graph. A call that must wait for such a stream is
 * refused, and the capture stays whole. Do not destroy a runtime during a capture in its context.
 */
typedef void *kiln_stream;

/* ---- Status ---- */

typedef enum kiln_status {
    KILN_OK = 0,
    KILN_ERROR_ARGUMENT = 1,       /* The caller passed something that the call cannot accept. */
    KILN_ERROR_MEMORY = 2,         /* Host or device memory ran out. */
    KILN_ERROR_NOT_FOUND = 3,      /* No such file, kernel, parameter or device. */
    KILN_ERROR_SYNTAX = 4,         /* The source does not parse. */
    KILN_ERROR_COMPILE = 5,        /* The source parses, but breaks a rule of its language. */
    KILN_ERROR_UNSUPPORTED = 6,    /* Valid, but not on this target or in this version. */
    KILN_ERROR_RESOURCES = 7,      /* A config needs more than the device has. */
    KILN_ERROR_LIMIT = 8,          /* The input is past one of Kiln's stated limits. */
    KILN_ERROR_DRIVER = 9,         /* The CUDA driver, or another library, failed or is missing. */
    KILN_ERROR_ASSERT = 10,        /* A kernel's device_assert failed. */
    KILN_ERROR_IO = 11,            /* A file could not be read or written. */
    KILN_ERROR_INTERNAL = 12,      /* A fault in Kiln: please report it. */
    KILN_ERROR_STATIC_ASSERT = 13, /* A kernel's static_assert failed for this config. */
    KILN_ERROR_DEVICE_LOST = 14,   /* A fault on the GPU ended its context for this process. */
    KILN_ERROR_FROZEN = 15,        /* The call needs a binary that a frozen runtime lacks. */
    KILN_STATUS_MAX = INT32_MAX    /* Never returned: it lets the type hold any later status. */
} kiln_status;

/* Why this thread's latest failed call failed. Never NULL; lasts until its next call to Kiln. Where
 * a task may change threads, as in Go, keep it on one from the call until this. */
KILN_API const char *kiln_last_error(void);
/* Such as "KILN_ERROR_SYNTAX". Never NULL. */
KILN_API const char *kiln_status_name(kiln_status status);
/* The library's own KILN_VERSION. */
KILN_API const char *kiln_version(void);

/* ---- Element types ---- */

typedef enum kiln_dtype {
    KILN_BOOL = 1, /* Triton's int1: one byte in memory */
    KILN_I8 = 2,
    KILN_I16 = 3,
    KILN_I32 = 4,
    KILN_I64 = 5,
    KILN_U8 = 6,
    KILN_U16 = 7,
    KILN_U32 = 8,
    KILN_U64 = 9,
    KILN_F8E4M3 = 10, /* float8e4nv */
    KILN_F8E5M2 = 11, /* float8e5 */
    KILN_F8E4B15 = 12,
    KILN_F16 = 13,
    KILN_BF16 = 14,
    KILN_F32 = 15,
    KILN_F64 = 16
} kiln_dtype;

/* As a Triton signature spells it ("fp16", "i1"), or NULL if there is no such type. */
KILN_API const char *kiln_dtype_name(kiln_dtype dtype);
/* Bytes in memory, or 0 if there is no such type. */
KILN_API uint32_t kiln_dtype_size(kiln_dtype dtype);

/* ---- Arguments ---- */

typedef enum kiln_arg_kind {
    KILN_ARG_DEFAULT = 0,     /* not passed: the parameter takes its default */
    KILN_ARG_NONE = 1,        /* Python's None */
    KILN_ARG_BOOL = 2,        /* as.i */
    KILN_ARG_INT = 3,         /* as.i; see `dtype` */
    KILN_ARG_UINT = 4,        /* as.u; see `dtype` */
    KILN_ARG_FLOAT = 5,       /* as.f; see `dtype` */
    KILN_ARG_STRING = 6,      /* as.string, for a constexpr */
    KILN_ARG_DTYPE = 7,       /* dtype, such as tl.float16 */
    KILN_ARG_FUNCTION = 8,    /* as.string names a jit function, as the kernel's file would */
    KILN_ARG_TUPLE = 9,       /* as.items, count */
    KILN_ARG_BYTES = 10,      /* as.bytes, count: the bits of a parameter of declared type */
    KILN_ARG_BUFFER = 11,     /* as.data, dtype, count */
    KILN_ARG_TENSOR = 12,     /* as.data, dtype, rank, shape, strides, device */
    KILN_ARG_DESCRIPTOR = 13, /* a tensor and block_shape: Triton's TensorDescriptor */
    KILN_ARG_OBJECT = 14      /* made only by Kiln, for any other value; as.string shows it */
} kiln_arg_kind;

enum {
    KILN_SHARED = 1, /* Other streams use this memory, so tuning must never write to it. */
    KILN_PAD_NAN = 2 /* A descriptor reads NaN outside its tensor, and not zero. */
};

/* Where a tensor lives. One that is not where the kernel runs is refused. */
#define KILN_ON_RUNTIME 0
#define KILN_ON_HOST (-1)
#define KILN_ON_GPU(ordinal) ((ordinal) + 1)

/* One value. Make it with the functions below. */
typedef struct kiln_arg {
    uint8_t kind;   /* a kiln_arg_kind */
    uint8_t dtype;  /* a kiln_dtype. For a number, 0 lets Triton's rules choose its type. */
    uint8_t rank;   /* the length of shape, strides and block_shape */
    uint8_t flags;  /* KILN_SHARED, KILN_PAD_NAN */
    int32_t device; /* KILN_ON_... */
    union {
        int64_t i;
        uint64_t u;
        double f;
        void *data;
        const char *string;
        const void *bytes;
        const struct kiln_arg *items;
    } as;
    int64_t count; /* a buffer's elements, a tuple's items, or bytes */
    const int64_t *shape;
    const int64_t *strides; /* in elements; NULL means contiguous, last axis fastest */
    const int64_t *block_shape;
} kiln_arg;

typedef struct kiln_named {
    const char *name;
    kiln_arg value;
} kiln_named;

static inline kiln_arg kiln_arg_of(kiln_arg_kind kind, int dtype, int64_t count) {
    kiln_arg arg = {(uint8_t)kind, (uint8_t)dtype, 0, 0, 0, {0}, count, NULL, NULL, NULL};
    return arg;
}

static inline kiln_arg kiln_default(void) {
    return kiln_arg_of(KILN_ARG_DEFAULT, 0, 0);
}

static inline kiln_arg kiln_none(void) {
    return kiln_arg_of(KILN_ARG_NONE, 0, 0);
}

static inline kiln_arg kiln_bool(int value) {
    kiln_arg arg = kiln_arg_of(KILN_ARG_BOOL, 0, 0);
    arg.as.i = value != 0;
    return arg;
}

static inline kiln_arg kiln_int(int64_t value) {
    kiln_arg arg = kiln_arg_of(KILN_ARG_INT, 0, 0);
    arg.as.i = value;
    return arg;
}

static inline kiln_arg kiln_uint(uint64_t value) {
    kiln_arg arg = kiln_arg_of(KILN_ARG_UINT, 0, 0);
    arg.as.u = value;
    return arg;
}

static inline kiln_arg kiln_float(double value) {
    kiln_arg arg = kiln_arg_of(KILN_ARG_FLOAT, 0, 0);
    arg.as.f = value;
    return arg;
}

static inline kiln_arg kiln_string(const char *value) {
    kiln_arg arg = kiln_arg_of(KILN_ARG_STRING, 0, 0);
    arg.as.string = value;
    return arg;
}

static inline kiln_arg kiln_type(kiln_dtype dtype) {
    return kiln_arg_of(KILN_ARG_DTYPE, (int)dtype, 0);
}

static inline kiln_arg kiln_function(const char *name) {
    kiln_arg arg = kiln_arg_of(KILN_ARG_FUNCTION, 0, 0);
    arg.as.string = name;
    return arg;
}

static inline kiln_arg kiln_tuple(const kiln_arg *items, int64_t count) {
    kiln_arg arg = kiln_arg_of(KILN_ARG_TUPLE, 0, count);
    arg.as.items = items;
    return arg;
}

static inline kiln_arg kiln_bytes(const void *bytes, int64_t count) {
    kiln_arg arg = kiln_arg_of(KILN_ARG_BYTES, 0, count);
    arg.as.bytes = bytes;
    return arg;
}

/* `count` elements of the device's memory. */
static inline kiln_arg kiln_buffer(const void *data, kiln_dtype dtype, int64_t count) {
    kiln_arg arg = kiln_arg_of(KILN_ARG_BUFFER, (int)dtype, count);
    arg.as.bytes = data;
    return arg;
}

/* A buffer whose shape and strides heuristics and hooks can read. */
static inline kiln_arg kiln_tensor(const void *data, kiln_dtype dtype, int rank,
                                   const int64_t *shape, const int64_t *strides) {
    kiln_arg arg = kiln_arg_of(KILN_ARG_TENSOR, (int)dtype, 0);
    arg.as.bytes = data;
    arg.rank = (uint8_t)rank;
    arg.shape = shape;
    arg.strides = strides;
    return arg;
}

static inline kiln_arg kiln_descriptor(kiln_arg tensor, const int64_t *block_shape) {
    tensor.kind = KILN_ARG_DESCRIPTOR;
    tensor.block_shape = block_shape;
    return tensor;
}

/* ---- Runtimes ---- */

typedef enum kiln_device_kind {
    KILN_DEVICE_ANY = 0, /* as KILN_DEVICE says; or else the GPU if there is one, else the CPU */
    KILN_DEVICE_CUDA = 1,
    KILN_DEVICE_CPU = 2,
    KILN_DEVICE_NONE = 3 /* compiles for `target` with no driver, and launches nothing */
} kiln_device_kind;

enum {
    KILN_NO_DISK_CACHE = 1,   /* Keep binaries and tuning results in memory only. */
    KILN_TRUST_CACHE = 2,     /* Use a cache folder even if other users can write to it. */
    KILN_LINE_INFORMATION = 4 /* Let profilers and debuggers show the kernel's source. */
};

/* The source of Kiln's scratch memory on the device. Both functions act in stream order, from any
 * thread, and perhaps on a stream of Kiln's. They run with the runtime's context current and the
 * thread's capture mode relaxed. `allocate` returns memory aligned to 256 bytes, or NULL. */
typedef struct kiln_allocator {
    void *(*allocate)(void *user, uint64_t bytes, kiln_stream stream);
    void (*release)(void *user, void *memory, kiln_stream stream);
    void *user;
} kiln_allocator;

typedef struct kiln_runtime_options {
    uint32_t size;
    uint32_t flags;           /* KILN_NO_DISK_CACHE... */
    uint32_t device;          /* a kiln_device_kind */
    uint32_t ordinal;         /* which GPU; Kiln retains its primary context */
    void *context;            /* or a CUcontext of the host's, which must outlive the runtime */
    const char *target;       /* such as "sm_80"; by default, the device's own */
    const char *cache_folder; /* by default KILN_CACHE_DIR, or else ~/.cache/kiln */
    uint64_t cache_limit;     /* in bytes; by default KILN_CACHE_LIMIT, or else 1 GiB */
    kiln_allocator allocator;
    /* A Redis or Valkey server that machines share: "redis://:password@host:6379", or "rediss://"
     * for TLS. By default KILN_REMOTE_CACHE; "" for none. */
    const char *remote_cache;
    const char *remote_key; /* signs its entries; by default KILN_REMOTE_KEY */
} kiln_runtime_options;

typedef struct kiln_runtime_info {
    uint32_t size;
    uint32_t device; /* a kiln_device_kind, never KILN_DEVICE_ANY */
    uint32_t ordinal;
    uint32_t processors; /* multiprocessors, or the CPU's threads */
    void *context;
    const char *name;          /* such as "NVIDIA H100 80GB HBM3" */
    const char *target;        /* such as "sm_90", or "cpu" */
    const char *cache_folder;  /* NULL if no disk cache is in use */
    const char *cache_problem; /* why one that was wanted is not, or NULL */
    uint64_t cache_limit;
    uint64_t memory_bytes;
    uint64_t l2_bytes;
    uint64_t shared_bytes;     /* the most that one program can have */
    uint64_t bytes_per_second; /* the memory's peak; 0 if unknown */
} kiln_runtime_info;

/* `options` may be NULL. No call to Kiln changes the thread's current context. Destroy the runtime
 * before resetting its device. */
KILN_API kiln_status kiln_runtime_create(const kiln_runtime_options *options,
                                         kiln_runtime **runtime);
/* Like every destroy, it accepts NULL. Kernels must have finished on the device. */
KILN_API void kiln_runtime_destroy(kiln_runtime *runtime);
/* Like every function that returns a pointer, it gives NULL for a NULL handle. */
KILN_API const kiln_runtime_info *kiln_runtime_describe(const kiln_runtime *runtime);

/* ---- Memory, for hosts with no CUDA code of their own ---- */

/* Uninitialised memory on the runtime's device, aligned to 256 bytes. */
KILN_API kiln_status kiln_allocate(kiln_runtime *runtime, uint64_t bytes, void **memory);
/* Accepts NULL. The work that uses it must have finished. Free it before destroying the runtime. */
KILN_API kiln_status kiln_free(kiln_runtime *runtime, void *memory);
/* Copies in any direction after the stream's earlier work, then does kiln_synchronize. */
KILN_API kiln_status kiln_copy(kiln_runtime *runtime, kiln_stream stream, void *to,
                               const void *from, uint64_t bytes);
/* Sets bytes of the device's memory, in stream order. */
KILN_API kiln_status kiln_fill(kiln_runtime *runtime, kiln_stream stream, void *to, uint8_t value,
                               uint64_t bytes);
/* Waits for the stream, and reports a device_assert that has failed since the last report. */
KILN_API kiln_status kiln_synchronize(kiln_runtime *runtime, kiln_stream stream);

/* ---- Modules ---- */

typedef enum kiln_language {
    KILN_LANGUAGE_BY_SUFFIX = 0, /* of the path; Triton if it is none of those below */
    KILN_LANGUAGE_TRITON = 1,
    KILN_LANGUAGE_CUDA = 2,  /* .cu, .cuh: CUDA C++, compiled by NVRTC */
    KILN_LANGUAGE_PTX = 3,   /* .ptx */
    KILN_LANGUAGE_BUNDLE = 4 /* .kiln: see "Bundles" */
} kiln_language;

typedef struct kiln_module_options {
    uint32_t size;
    uint32_t value_count;
    /* What module-level code cannot work out without Python, by name: "USE_FP8",
     * "torch.version.hip", or "os.environ.NAME" for a variable of the environment. In CUDA C++ and
     * PTX they are macros. */
    const kiln_named *values;
    const char *path;        /* the file; with `source`, only its name in messages */
    const char *source;      /* the text, if it is not to be read from `path` */
    const char *search_path; /* folders for imports after the file's own, separated by ':' */
    uint64_t source_size;    /* in bytes; with 0, `source` ends at its NUL */
    uint32_t language;       /* a kiln_language */
    uint32_t reserved;
    const char *compiler_options; /* NVRTC's, separated by spaces: "--use_fast_math -std=c++20" */
} kiln_module_options;

/* Parses a file. Nothing in it is evaluated until a kernel needs it. */
KILN_API kiln_status kiln_module_load(kiln_runtime *runtime, const char *path,
                                      kiln_module **module);
KILN_API kiln_status kiln_module_create(kiln_runtime *runtime, const kiln_module_options *options,
                                        kiln_module **module);
KILN_API void kiln_module_destroy(kiln_module *module);
/* The jit functions that the file defines, in order; NULL past the last. */
KILN_API const char *kiln_module_kernel_name(const kiln_module *module, uint32_t index);

/* ---- Kernels ---- */

/* One call, as a hook sees it: every parameter in order, then the grid's extra integers. */
typedef struct kiln_call {
    uint32_t size;
    uint32_t arg_count;
    kiln_runtime *runtime;
    kiln_kernel *kernel;
    kiln_stream stream;
    const char *const *names;
    const kiln_arg *const *args;
    const struct kiln_config *config;
    const struct kiln_launch_options *options; /* all zero but `size` if the launch had none */
} kiln_call;

/* A status other than KILN_OK stops the launch. */
typedef kiln_status (*kiln_call_hook)(void *user, const kiln_call *call);

/* Triton's Config. Give values as text, as an array, or both:
 *
 *     {.text = "BLOCK=1024, ACTIVATION='gelu', num_warps=8"}
 *
 * The names num_warps, num_stages, num_ctas, maxnreg, enable_fp_fusion and debug set the compiler's
 * options. This struct sits in arrays and cannot grow, so any later option will be such a name. A
 * config that Kiln returns has every field filled. */
typedef struct kiln_config {
    const char *text; /* Python's keyword arguments, read in the kernel's file */
    const kiln_named *values;
    uint32_t value_count;
    uint16_t num_warps;  /* by default 4 */
    uint16_t num_stages; /* by default 3 */
    uint32_t num_ctas;   /* changes nothing: one block of threads runs each program */
    uint32_t maxnreg;
    kiln_call_hook pre_hook; /* runs before every launch with this config */
    void *user;
} kiln_config;

typedef struct kiln_tune_options kiln_tune_options; /* see "Tuning" */

/* Lists of names and of expressions are text, separated by commas. Expressions are Python's, over
 * the parameters, and may call cdiv and next_power_of_2. */
typedef struct kiln_kernel_options {
    uint32_t size;
    uint32_t config_count;
    const kiln_config *configs; /* if there are none, the source's own */
    const char *key;            /* what a new value of calls for tuning again: "M, N" */
    const char *grid;           /* one to three axes: "cdiv(M, BLOCK_M), batch" */
    const char *extras;         /* integers that only the grid and the key see: "batch" */
    const kiln_named *bound;    /* values for every launch, which its arguments then skip */
    uint64_t bound_count;
    const char *generic; /* parameters whose value and alignment never select a binary */
    const kiln_tune_options *tuning;
    /* For CUDA C++ and PTX: one to three axes of threads, by default 32 * num_warps; and the bytes
     * of dynamic shared memory, by default none. */
    const char *block, *shared;
} kiln_kernel_options;

typedef enum kiln_supplier {
    KILN_FROM_CALLER = 0,
    KILN_FROM_TUNING = 1,      /* a config or a heuristic */
    KILN_FROM_REGISTRATION = 2 /* `bound`, or Inductor's constants */
} kiln_supplier;

enum {
    KILN_CONSTEXPR = 1,
    KILN_HAS_DEFAULT = 2,
    KILN_EXTRA = 4 /* not the kernel's: only the grid and the key see it */
};

typedef struct kiln_parameter {
    uint32_t size;
    uint32_t flags;    /* KILN_CONSTEXPR... */
    uint32_t supplier; /* a kiln_supplier */
    int32_t slot;      /* its place in a launch's arguments, or -1 if they skip it */
    const char *name;
    const char *type; /* as declared ("*fp32", "i64", "constexpr"), or NULL */
} kiln_parameter;

typedef struct kiln_kernel_info {
    uint32_t size;
    uint32_t line;
    const char *name;
    const char *path;
    const char *category; /* Inductor's decorator, such as "pointwise"; NULL if handwritten */
    kiln_runtime *runtime;
    kiln_module *module;
    uint32_t parameter_count; /* the extras included */
    uint32_t slot_count;      /* the most arguments that a launch takes */
} kiln_kernel_info;

/* `options` may be NULL. One function may be registered many times. Nothing is compiled yet. */
KILN_API kiln_status kiln_kernel_register(kiln_module *module, const char *name,
                                          const kiln_kernel_options *options, kiln_kernel **kernel);
KILN_API void kiln_kernel_destroy(kiln_kernel *kernel);
KILN_API const kiln_kernel_info *kiln_kernel_describe(const kiln_kernel *kernel);
/* The kernel's parameters in order, then the extras; NULL past the last. */
KILN_API const kiln_parameter *kiln_kernel_parameter(const kiln_kernel *kernel, uint32_t index);
/* Where a launch's arguments hold the parameter `name`. */
KILN_API kiln_status kiln_kernel_slot(const kiln_kernel *kernel, const char *name, uint32_t *slot);

/* ---- Launching ---- */

enum {
    KILN_EXPLICIT_GRID = 1, /* Use `grid` even if it ends in zero, and so is empty. */
    KILN_COOPERATIVE = 2,   /* All programs are resident together. */
    KILN_DEPENDENT = 4      /* It may start before the stream's previous kernel ends. */
};

typedef struct kiln_launch_options {
    uint32_t size;
    uint32_t flags;            /* KILN_EXPLICIT_GRID... */
    int64_t grid[3];           /* if not all zero, used for the kernel's own; give all three */
    const kiln_config *config; /* used without tuning; it need not be one of the kernel's */
    const int64_t *extras;     /* all of the kernel's extras, if the arguments leave them out */
    uint32_t extra_count;
    uint32_t cluster[3]; /* programs in a cluster, if not all zero */
    uint64_t tag;        /* passed on to subscribers */
} kiln_launch_options;

/* Launches the kernel, first compiling and tuning it if no cache has the answer. `args` are its
 * parameters in order, less those that are supplied in another way, and then its extras. Those left
 * off the end take their defaults. Only the first launch with each key and specialisation takes a
 * lock or allocates. */
KILN_API kiln_status kiln_launch(kiln_kernel *kernel, kiln_stream stream, const kiln_arg *args,
                                 uint32_t count);
KILN_API kiln_status kiln_launch_with(kiln_kernel *kernel, kiln_stream stream, const kiln_arg *args,
                                      uint32_t count, const kiln_launch_options *options);

/* ---- Compiling without launching ---- */

enum {
    KILN_READS = 1,
    KILN_WRITES = 2,
    KILN_UPDATES = 4 /* atomically */
};

/* A kernel compiled for one config and one specialisation of its arguments. */
typedef struct kiln_binary {
    uint32_t size;
    uint32_t threads; /* in one program */
    uint32_t shared_bytes;
    uint32_t registers;   /* for each thread; 0 if unknown */
    uint32_t spill_bytes; /* for each thread */
    uint32_t assembled;   /* 0 if it is only PTX, for want of an assembler */
    const char *hash;     /* its key in the cache: 32 hexadecimal digits */
    void *function;       /* the CUfunction, or the CPU's code; NULL with KILN_DEVICE_NONE */
    const kiln_config *config;
    const uint8_t *access; /* for each parameter, KILN_READS... */
} kiln_binary;

typedef enum kiln_stage {
    KILN_STAGE_IR = 0,
    KILN_STAGE_LLVM = 1,
    KILN_STAGE_PTX = 2,   /* for the CPU there is none */
    KILN_STAGE_BINARY = 3 /* a cubin, or the CPU's object file */
} kiln_stage;

typedef void (*kiln_writer)(void *user, const void *bytes, uint64_t size);

/* Makes ready the binary that this launch would use, with the config in `options` (which may be
 * NULL) or else the kernel's first. No buffer is touched: only its address's alignment counts. */
KILN_API kiln_status kiln_kernel_compile(kiln_kernel *kernel, const kiln_arg *args, uint32_t count,
                                         const kiln_launch_options *options,
                                         const kiln_binary **binary);
/* Compiles the same afresh as far as `stage`, and calls `write` once with the result. */
KILN_API kiln_status kiln_kernel_emit(kiln_kernel *kernel, const kiln_arg *args, uint32_t count,
                                      const kiln_launch_options *options, kiln_stage stage,
                                      kiln_writer write, void *user);

/* ---- Tuning ---- */

enum {
    KILN_TUNE_BUCKETS = 1,    /* Round each integer in the key up to a power of two. */
    KILN_TUNE_COMPARE = 2,    /* Rule out a config whose output differs from most others'. */
    KILN_TUNE_EXHAUSTIVE = 4, /* Time every config at length, and drop none early. */
    KILN_TUNE_AFRESH = 8,     /* Ignore results on disk. */
    KILN_TUNE_DESCEND = 16,   /* Search on from an Inductor kernel's winner, however brief it is. */
    KILN_TUNE_NO_DESCENT = 32, /* Never do so. */
    /* Writes through pointers that the kernel loads or makes land inside its arguments, or are
     * harmless to repeat. Without this promise, such a kernel is never timed. */
    KILN_TUNE_CONTAINED = 64,
    /* A new key launches an untimed choice, and a thread of Kiln's tunes it on copies of its
     * buffers. That thread runs the hooks for its trials, as it does the allocator. */
    KILN_TUNE_IN_BACKGROUND = 128,
    /* While a generic binary (see kiln_kernel_prepare) serves a new call, compile its own. */
    KILN_COMPILE_IN_BACKGROUND = 256
};

/* What became of one config. */
typedef struct kiln_trial {
    uint32_t size;
    uint32_t status;      /* why it was ruled out, or KILN_OK */
    const char *config;   /* as a config's `text` */
    const char *reason;   /* explains `status`; "" for KILN_OK */
    uint64_t nanoseconds; /* the median of its runs; 0 if it had none */
    uint32_t runs;
    uint32_t won;
} kiln_trial;

/* Every callback gets `user`. Those that run during tuning may call Kiln, but not on this kernel.
 */
struct kiln_tune_options {
    uint32_t size;
    uint32_t flags; /* KILN_TUNE_BUCKETS... */
    /* A config for each combination, after any in the list: "BLOCK=[64, 128], num_warps=[4, 8]" */
    const char *space;
    /* What a config must satisfy, perhaps for each call: "BLOCK >= 32 * num_warps, BLOCK < 2 * n"
     */
    const char *constraints;
    const char *reset_to_zero; /* buffers to zero before each trial, and after the last */
    void *user;

    /* Around each trial, after the config's own hook. `pre_hook` replaces reset_to_zero, and runs
     * once more with `reset_only` when the trials are over. */
    kiln_status (*pre_hook)(void *user, const kiln_call *call, int reset_only);
    kiln_status (*post_hook)(void *user, const kiln_call *call, kiln_status launch);
    /* Estimates the time of the call's config; a negative estimate rules it out. */
    double (*perf_model)(void *user, const kiln_call *call);
    /* As each config is settled. `known` counts the configs so far, and grows during descent. */
    void (*progress)(void *user, const kiln_trial *trial, uint32_t settled, uint32_t known);

    /* In place of the kernel's `grid`: once for each row of the grid table, or for each launch.
     * `grid` starts as (1, 1, 1). */
    kiln_status (*row_grid)(void *user, const kiln_config *config, int64_t grid[3]);
    kiln_status (*call_grid)(void *user, const kiln_call *call, int64_t grid[3]);

    uint32_t top_k;      /* how many of the lowest estimates are timed; by default, all */
    uint32_t key_limit;  /* after this many keys (by default 256), take the nearest one's winner */
    uint32_t measure_ms; /* for timing a set of configs, and thrice that for a close final; by
                            default 40 */
    uint32_t descent_ms; /* no step of descent starts after this long; by default 600 */
    uint64_t copy_limit; /* the most bytes to copy in order to undo trials; by default 4 GiB */
    double tolerance;    /* for KILN_TUNE_COMPARE, relative; by default, what suits each type */
};

/* One row of the grid table, which all configs with the same values share. */
typedef struct kiln_grid_row {
    uint32_t size;
    uint32_t value_count;
    const kiln_named *values;
    const char *axes[3]; /* as expressions; NULL if each launch or a callback gives the grid */
    int64_t fixed[3];    /* the size of each axis, or -1 where the call decides it */
} kiln_grid_row;

/* These give NULL past the last. */
KILN_API const kiln_config *kiln_kernel_config(const kiln_kernel *kernel, uint32_t index);
KILN_API const kiln_grid_row *kiln_kernel_grid_row(const kiln_kernel *kernel, uint32_t index);

typedef enum kiln_origin {
    KILN_ORIGIN_ONLY = 0,     /* There was no other to choose, or the call named it. */
    KILN_ORIGIN_MEASURED = 1, /* by this process */
    KILN_ORIGIN_STORED = 2,   /* read from disk, or imported */
    KILN_ORIGIN_NEAREST = 3,  /* the winner for another key */
    KILN_ORIGIN_UNTIMED = 4   /* the first that can run */
} kiln_origin;

/* How a call is launched. Set `size`; what it then points to lasts as long as the kernel. */
typedef struct kiln_resolution {
    uint32_t size;
    uint32_t origin; /* a kiln_origin */
    const kiln_config *config;
    int64_t grid[3];
    const char *note; /* why the choice was not timed, or "" */
    const kiln_trial *const *trials;
    uint64_t trial_count;
} kiln_resolution;

/* Neither of these launches the call, or leaves memory changed. The first never tunes: for a new
 * key it gives what a launch under graph capture would use. `options` may be NULL, and so may the
 * second's `resolution`. */
KILN_API kiln_status kiln_kernel_resolve(kiln_kernel *kernel, const kiln_arg *args, uint32_t count,
                                         const kiln_launch_options *options,
                                         kiln_resolution *resolution);
KILN_API kiln_status kiln_kernel_tune(kiln_kernel *kernel, kiln_stream stream, const kiln_arg *args,
                                      uint32_t count, const kiln_launch_options *options,
                                      kiln_resolution *resolution);

/* Tunes if need be, then runs the call for about 100 ms, each time with a cold L2 cache, and gives
 * the 20th, 50th and 80th percentiles of its time on the device, in nanoseconds. Memory ends as it
 * began. */
KILN_API kiln_status kiln_kernel_time(kiln_kernel *kernel, kiln_stream stream, const kiln_arg *args,
                                      uint32_t count, const kiln_launch_options *options,
                                      uint64_t percentiles[3]);

/* From now on, chooses only among configs that agree with all that `pin` sets; if none does, every
 * config takes those values. NULL lifts the pin. */
KILN_API kiln_status kiln_kernel_pin(kiln_kernel *kernel, const kiln_config *pin);

/* Calls `write` once, with every winner that the kernel knows as JSON. */
KILN_API kiln_status kiln_kernel_export_winners(kiln_kernel *kernel, kiln_writer write, void *user);
/* Adopts such winners, whatever device or release found them. One that is not among the configs
 * for its key, or that does not build, is passed over. */
KILN_API kiln_status kiln_kernel_import_winners(kiln_kernel *kernel, const char *json);

/* Compiles and loads, for each config that a call with these types might take, a generic binary
 * that serves any addresses and integers. Buffers may be NULL, and are not touched. Constexprs and
 * what heuristics make of these values are fixed, except that a true or false is made both ways. */
KILN_API kiln_status kiln_kernel_prepare(kiln_kernel *kernel, const kiln_arg *args, uint32_t count,
                                         const kiln_launch_options *options);
/* Waits for the kernel's work in the background, and reports the first failure since last time. */
KILN_API kiln_status kiln_kernel_wait(kiln_kernel *kernel);

typedef enum kiln_freezing {
    KILN_THAWED = 0,
    KILN_FROZEN_NEAREST = 1, /* A new key takes the nearest winner, or any config that is ready. */
    KILN_FROZEN_STRICT = 2   /* A key with no winner is KILN_ERROR_FROZEN. */
} kiln_freezing;

/* A frozen runtime neither compiles nor tunes. */
KILN_API kiln_status kiln_runtime_freeze(kiln_runtime *runtime, kiln_freezing freezing);

/* ---- Bundles ----
 *
 * A bundle is one file of kernels, each with its source, options, grid table, winners, binaries and
 * their PTX. It is loaded as a module, from a path or from memory, by this release or any later
 * one. Registering one of its kernels with NULL options gives it those that it was exported with.
 * Where there is no compiler, it acts as under KILN_FROZEN_NEAREST. */

/* Calls `write` once, with a bundle of the kernels and of every binary that they have so far.
 * `names` are what to register them by; with NULL, each keeps its function's. */
KILN_API kiln_status kiln_bundle_export(kiln_kernel *const *kernels, const char *const *names,
                                        uint32_t count, kiln_writer write, void *user);
/* What the bundle holds, as JSON; NULL if the module is no bundle. */
KILN_API const char *kiln_bundle_manifest(const kiln_module *module);

/* ---- Events ---- */

typedef enum kiln_event_kind {
    KILN_EVENT_ENTER = 0,    /* A launch is about to be queued. */
    KILN_EVENT_EXIT = 1,     /* It was queued, or failed: see `status`. */
    KILN_EVENT_COMPLETE = 2, /* It has finished on the device. */
    KILN_EVENT_COMPILE = 3,
    KILN_EVENT_CACHE_HIT = 4,
    KILN_EVENT_CACHE_MISS = 5,
    KILN_EVENT_LOAD = 6,  /* A binary was loaded onto the device. */
    KILN_EVENT_TRIAL = 7, /* The tuner timed a config, or ruled it out. */
    KILN_EVENT_TUNED = 8  /* It chose `config`. */
} kiln_event_kind;

#define KILN_EVENT_BIT(kind) (UINT32_C(1) << (kind))

enum {
    KILN_TRIAL = 1,     /* The tuner made this launch. */
    KILN_CAPTURING = 2, /* The stream is being captured: the launch is recorded, and not run. */
    KILN_REPLAYED = 4,  /* It is part of a plan's graph, which is queued as a whole. */
    KILN_EXTERNAL = 8   /* A plan calls cuBLAS or the host: there is no kernel, config or binary. */
};

/* Facts known on the host; it and all that it points to last only for the callback. A field that
 * does not apply is zero. Times are nanoseconds of CLOCK_MONOTONIC. */
typedef struct kiln_event {
    uint32_t size;
    uint32_t kind;  /* a kiln_event_kind */
    uint32_t flags; /* KILN_TRIAL... */
    uint32_t status;
    uint64_t correlation; /* the same in one launch's events, and in no other's */
    uint64_t tag;
    kiln_runtime *runtime;
    kiln_kernel *kernel;
    const char *name;
    const kiln_config *config;
    const kiln_binary *binary;
    const kiln_call *call; /* the arguments by name, on enter and exit */
    kiln_stream stream;
    int64_t grid[3];
    uint32_t block[3];       /* a launch's threads */
    uint32_t shared_bytes;   /* and its dynamic shared memory */
    uint64_t start;          /* not on enter and exit, which read no clock */
    uint64_t duration;       /* on completion and for a trial, the time on the device */
    uint64_t stage_times[4]; /* of a compile, by kiln_stage */
    const char *message;     /* explains `status`; or else, a compile's log */
} kiln_event;

/* `slot` starts as zero, and is the subscriber's own from a launch's enter to its exit. */
typedef void (*kiln_event_hook)(void *user, const kiln_event *event, uint64_t *slot);

typedef struct kiln_subscriber {
    uint32_t size;
    /* KILN_EVENT_BITs. Enter and exit always come as a pair. A bit that is no kind yet is accepted,
     * and asks for a later release's events. */
    uint32_t events;
    kiln_event_hook hook;
    void *user;
} kiln_subscriber;

/* Observes every runtime in the process. Enter hooks run in order of subscription, and exit hooks
 * in reverse. Compile, cache and load events may come from Kiln's own threads. A completion comes
 * during a later launch, kiln_synchronize, kiln_runtime_flush or destroy. */
KILN_API kiln_status kiln_subscribe(const kiln_subscriber *subscriber,
                                    kiln_subscription **subscription);
/* Waits for launches that other threads have entered, so hold no lock that a hook takes. Once it
 * returns, no other thread is in this subscriber's hook, or will be. It may be called from a hook:
 * a launch that this thread has entered then still gets its exit. It fails only if two threads are
 * each inside a hook that the other is removing: the subscriber then gets no new event, and the
 * call must be repeated from outside a hook. */
KILN_API kiln_status kiln_unsubscribe(kiln_subscription *subscription);
/* Waits for each launch whose completion is still owed to a subscriber, and delivers it. */
KILN_API kiln_status kiln_runtime_flush(kiln_runtime *runtime);

typedef void (*kiln_named_visitor)(void *user, const kiln_named *named);

/* From an enter or exit hook: evaluates the source's launch_metadata function, if it has one, and
 * visits each entry of the result. */
KILN_API kiln_status kiln_event_metadata(const kiln_event *event, kiln_named_visitor visit,
                                         void *user);

/* A library that KILN_HOOKS names exports a function of this name and type. The process's first
 * kiln_runtime_create calls it, and fails if it does. The table may be of an older release: check
 * its `api_version`. */
#define KILN_ATTACH_SYMBOL "kiln_attach"
struct kiln_api;
typedef kiln_status kiln_attach_function(const struct kiln_api *api);

/* ---- The built-in profiler ---- */

typedef struct kiln_profiler kiln_profiler;

enum {
    KILN_PROFILE_SUMMARY = 1, /* Keep totals for kiln_profiler_summary. */
    KILN_PROFILE_NVTX = 2     /* Put an NVTX range around each launch. */
};

/* In a path, "%p" stands for the process's id. */
typedef struct kiln_profiler_options {
    uint32_t size;
    uint32_t flags;         /* KILN_PROFILE_SUMMARY... */
    const char *trace_path; /* where to write a trace for Perfetto */
    /* Where to save each kernel's first launch as a case file. Unlike the rest, this waits for the
     * stream, and takes the report of any device_assert that has failed by then. */
    const char *case_folder;
    const char *case_kernel; /* save only this kernel; "NAME@N" selects its Nth launch */
} kiln_profiler_options;

/* One kernel's totals on one kind of device. A rate that is not known is negative. */
typedef struct kiln_summary_row {
    uint32_t size;
    uint32_t reserved;
    const char *name, *device;
    uint64_t calls;       /* the tuner's trials aside */
    uint64_t timed_calls; /* those whose completion has come */
    uint64_t nanoseconds; /* their time on the device */
    uint64_t trials;
    double bytes_per_second, flops_per_second;
    double share_of_peak; /* of the memory's bandwidth; 1 is all of it */
} kiln_summary_row;

typedef void (*kiln_summary_visitor)(void *user, const kiln_summary_row *row);

/* Observes every runtime in this process until it is stopped. */
KILN_API kiln_status kiln_profiler_start(const kiln_profiler_options *options,
                                         kiln_profiler **profiler);
/* Visits the rows, the longest time first. Call kiln_runtime_flush first to count every launch. */
KILN_API kiln_status kiln_profiler_summary(kiln_profiler *profiler, kiln_summary_visitor visit,
                                           void *user);
/* Finishes its files, and reports what could not be written. It frees the profiler either way, and
 * accepts NULL. Not to be called from a hook. */
KILN_API kiln_status kiln_profiler_stop(kiln_profiler *profiler);

/* ---- Metrics ---- */

/* The columns of Inductor's kernel_metadata table, counted from the kernel's own `def`. */
typedef struct kiln_metrics {
    uint32_t size;
    uint32_t line_of_code;
    const char *kernel_category; /* such as "pointwise"; "unknown" if handwritten */
    const char *size_hints;      /* as the source spells them, or "" */
    const char *reduction_hint;  /* such as "INNER", or "" */
    uint32_t num_load;
    uint32_t num_store;
    uint32_t num_for_loop;
    uint32_t num_atomic_add;
    int64_t num_args;
    int64_t xnumel, ynumel, rnumel; /* -1 unless the body fixes it */
    double kernel_args_num_gb;      /* -1 unless the file gives it: see kiln_cost */
} kiln_metrics;

/* The work in one launch. Each figure is -1 if it is unknown, as when it depends on the data. */
typedef struct kiln_cost {
    uint32_t size;
    uint32_t reserved;
    int64_t bytes; /* read and written; a byte that is read many times counts once */
    int64_t flops;
} kiln_cost;

/* The caller sets the result's `size`, here and below. Nothing is compiled. */
KILN_API kiln_status kiln_kernel_metrics(const kiln_kernel *kernel, kiln_metrics *metrics);
/* The cost of a call, with the config and grid that kiln_kernel_resolve gives. It may compile, but
 * touches no buffer. `options` may be NULL. */
KILN_API kiln_status kiln_kernel_cost(kiln_kernel *kernel, const kiln_arg *args, uint32_t count,
                                      const kiln_launch_options *options, kiln_cost *cost);
/* From an enter or exit hook: the cost of that launch. It uses only facts on the host. */
KILN_API kiln_status kiln_event_cost(const kiln_event *event, kiln_cost *cost);

/* ---- Plans ---- */

/* A plan is a whole program: kernel calls, copies, fills and functions, over inputs, outputs and
 * temporaries whose sizes are expressions of the inputs'. It is loaded from the file that
 * torch.compile writes, or built step by step. A runtime owns its plans, and a plan its instances.
 *
 *     kiln_plan_load(runtime, "output_code.py", &plan);
 *     kiln_instance_create(plan, NULL, &instance);
 *     kiln_extent extent = {sizeof extent};
 *     kiln_plan_measure(plan, inputs, 3, 0, &extent);
 *     kiln_allocate(runtime, extent.bytes, &extent.value.as.data);
 *     kiln_instance_run(instance, stream, inputs, 3, &extent.value, 1);
 */
typedef struct kiln_plan kiln_plan;         /* once finished, it never changes */
typedef struct kiln_instance kiln_instance; /* its memory and graphs, for one run at a time */

#define KILN_PLAN_MAX_RANK 16

enum {
    KILN_REPLAYABLE = 1 /* It only queues work on the call's stream, which a graph may record. */
};

/* A function of the host's that a plan may call. The call has no kernel, config or options; an
 * argument's name is its keyword, or "". Tensors that the function is to return are allocated for
 * it, and come last, named "return0", "return1"... With a tensor on the GPU, it gets the run's
 * stream, and the runtime's context is current. What it reads in the host's memory has always
 * arrived. */
typedef struct kiln_external {
    /* As the file calls it, less any "torch.ops." and ".default": "aten.sort.stable",
     * "extern_kernels.convolution", "cpp_fused_add_0". It overrides a function of Kiln's own. */
    const char *name;
    kiln_call_hook function;
    void *user;
    uint64_t flags; /* KILN_REPLAYABLE */
    /* The types of what it returns: "fp32, i64". With NULL, a result takes the call's `dtype=`,
     * or the type of the first kernel parameter that it is passed to, or else that of the first
     * tensor argument. */
    const char *results;
} kiln_external;

enum {
    KILN_PLAN_DESCRIBE_ONLY = 1, /* Let externals be missing. The plan can have no instance. */
    KILN_PLAN_NO_GRAPHS = 2,     /* Launch each step by itself. */
    KILN_PLAN_NO_BLAS = 4,       /* Multiply matrices with Kiln's own kernel, even on a GPU. */
    KILN_PLAN_NO_TUNING = 8,     /* Take a stored winner, or else each kernel's first config. */
    KILN_PLAN_NO_BRANCHES = 16,  /* In a graph, run no two steps at once. */
    KILN_PLAN_ALL_BLAS = 32      /* Give cuBLAS even the small products that Kiln does sooner. */
};

typedef struct kiln_plan_options {
    uint32_t size;
    uint32_t flags;     /* KILN_PLAN_DESCRIBE_ONLY... */
    const char *path;   /* Inductor's file; with `source`, only its name in messages */
    const char *source; /* the text, if it is not to be read from `path` */
    const kiln_external *externals;
    uint64_t external_count;
} kiln_plan_options;

/* The file's GPU 0 is the runtime's device, even if that is the CPU. Nothing is compiled yet. */
KILN_API kiln_status kiln_plan_load(kiln_runtime *runtime, const char *path, kiln_plan **plan);
/* With neither a path nor a source, or with NULL `options`, the plan starts empty and unfinished.
 */
KILN_API kiln_status kiln_plan_create(kiln_runtime *runtime, const kiln_plan_options *options,
                                      kiln_plan **plan);
KILN_API void kiln_plan_destroy(kiln_plan *plan);

typedef enum kiln_role {
    KILN_INPUT = 0,
    KILN_OUTPUT = 1,
    KILN_CONSTANT = 2, /* given once, to each instance */
    KILN_TEMPORARY = 3
} kiln_role;

/* A tensor or a number in a plan. */
typedef struct kiln_plan_value {
    uint32_t size;
    uint32_t kind;    /* KILN_ARG_TENSOR (the default), _INT, _FLOAT, _BOOL or _NONE */
    const char *name; /* a file's outputs are "return0", "return1"... */
    uint32_t dtype;   /* a kiln_dtype; 0 for an input that the file neither describes nor uses */
    int32_t device;   /* KILN_ON_RUNTIME or KILN_ON_HOST */
    /* Expressions, such as "batch, 2 * n"; NULL if the file does not say. In an input's, a new name
     * stands for that size from then on. Strides are by default contiguous. */
    const char *shape, *strides;

    /* Kiln fills in the rest. */
    uint32_t rank;
    uint32_t reserved;
    const int64_t *fixed_shape, *fixed_strides; /* -1 where the inputs decide */
    const kiln_arg *example; /* an input as the file's own benchmark makes it, with no address */
} kiln_plan_value;

/* Building, from one thread. Steps run in the order that they were added. Their operands are
 * Python's expressions over the values and sizes declared so far, and may call cdiv, min, max and
 * view(tensor, shape, strides, offset). */
KILN_API kiln_status kiln_plan_declare(kiln_plan *plan, kiln_role role,
                                       const kiln_plan_value *value);
/* `args` are as for kiln_launch: "x, y, n". The kernel must outlive the plan. It runs on its own
 * runtime, which is the plan's or else a CPU's. `options` may be NULL. */
KILN_API kiln_status kiln_plan_add_launch(kiln_plan *plan, kiln_kernel *kernel, const char *args,
                                          const kiln_launch_options *options);
/* The tensors may differ in device, type and strides, and `from` is broadcast. */
KILN_API kiln_status kiln_plan_add_copy(kiln_plan *plan, const char *to, const char *from);
KILN_API kiln_status kiln_plan_add_fill(kiln_plan *plan, const char *to, const char *number);
/* Calls one of the plan's externals, or one of Kiln's: ("extern_kernels.mm", "a, b, out=c"). */
KILN_API kiln_status kiln_plan_add_call(kiln_plan *plan, const char *name, const char *args);
KILN_API kiln_status kiln_plan_finish(kiln_plan *plan);

/* A function that a plan needs from the host. */
typedef struct kiln_plan_import {
    uint32_t size;
    uint32_t line; /* of its first call */
    const char *name;
    const char *signature; /* a C++ kernel's parameters, "const float*, float*"; or NULL */
    const char *source;    /* its text; or NULL */
} kiln_plan_import;

typedef struct kiln_plan_info {
    uint32_t size;
    uint32_t step_count;
    kiln_runtime *runtime;
    const char *path; /* NULL if it was built */
    uint32_t input_count, output_count, constant_count, import_count, kernel_count;
    uint32_t reserved;
    const kiln_plan_value *const *inputs, *const *outputs, *const *constants;
    const kiln_plan_import *const *imports;
    /* Those that it launches, each once, Kiln's own aside. A file's are the plan's to destroy. */
    kiln_kernel *const *kernels;
} kiln_plan_info;

/* NULL until the plan is finished. */
KILN_API const kiln_plan_info *kiln_plan_describe(const kiln_plan *plan);

/* One output, for certain inputs. */
typedef struct kiln_extent {
    uint32_t size;
    uint32_t rank;
    /* The number or None itself; or a buffer that spans the tensor. Its address is NULL, unless it
     * is a view of an input: a run that is given that address copies nothing. */
    kiln_arg value;
    uint64_t bytes;
    int64_t shape[KILN_PLAN_MAX_RANK], strides[KILN_PLAN_MAX_RANK];
} kiln_extent;

/* These check the inputs as a run does, but touch no memory, and accept NULL addresses. The first
 * describes output `index`: set the extent's `size`. The second gives the bytes that temporaries
 * need on the runtime's device. */
KILN_API kiln_status kiln_plan_measure(const kiln_plan *plan, const kiln_arg *inputs,
                                       uint32_t input_count, uint32_t index, kiln_extent *extent);
KILN_API kiln_status kiln_plan_workspace(const kiln_plan *plan, const kiln_arg *inputs,
                                         uint32_t input_count, uint64_t *bytes);
/* Compiles all that a first run would, even with KILN_DEVICE_NONE. No buffer is touched. */
KILN_API kiln_status kiln_plan_compile(kiln_plan *plan, const kiln_arg *inputs,
                                       uint32_t input_count);

typedef struct kiln_instance_options {
    uint32_t size;
    uint32_t constant_count;
    const kiln_named *constants; /* all of the plan's; their memory must outlive the instance */
    uint64_t seed;               /* of the random numbers that the plan draws */
    uint32_t shape_limit;        /* the sets of sizes whose graphs are kept; by default 16 */
    uint32_t reserved;
} kiln_instance_options;

/* `options` may be NULL. */
KILN_API kiln_status kiln_instance_create(kiln_plan *plan, const kiln_instance_options *options,
                                          kiln_instance **instance);
/* Its runs must have finished on the device. */
KILN_API void kiln_instance_destroy(kiln_instance *instance);
/* Later runs keep their temporaries here, aligned to 256 bytes, and are refused if it is too small.
 * With NULL, as at first, the instance allocates its own. Not to be called during a run. */
KILN_API kiln_status kiln_instance_set_workspace(kiln_instance *instance, void *memory,
                                                 uint64_t bytes);
/* Checks every input and output, then queues the plan. An output is a tensor laid out as
 * kiln_plan_measure says, or a buffer as long, and overlaps no other memory; what is given for a
 * number or None is ignored. Outputs in the host's memory are complete on return. An instance's
 * runs must follow each other on the device: use one stream, or order the streams.
 *
 * The first run with new sizes compiles and tunes, and may call a kernel's callbacks from Kiln's
 * own threads. Later ones replay graphs, at any addresses, and allocate nothing. Steps are launched
 * one by one instead while `stream` is being captured, or a subscriber wants completions. */
KILN_API kiln_status kiln_instance_run(kiln_instance *instance, kiln_stream stream,
                                       const kiln_arg *inputs, uint32_t input_count,
                                       const kiln_arg *outputs, uint32_t output_count);

/* ---- Tensors from elsewhere ---- */

/* Describes a DLTensor, of any version of DLPack, as a tensor for a launch or a plan. Nothing is
 * copied: the result points to the same memory, shape and strides, and lasts as long as they do. */
KILN_API kiln_status kiln_from_dlpack(const void *dl_tensor, kiln_arg *tensor);
/* Makes a DLManagedTensor of a buffer or a tensor, with a copy of its shape and strides. Its
 * deleter calls `release(user)`, unless that is NULL; a failure here does not. */
KILN_API kiln_status kiln_to_dlpack(const kiln_runtime *runtime, const kiln_arg *tensor,
                                    void (*release)(void *user), void *user, void **managed_tensor);

typedef struct kiln_weights kiln_weights; /* the tensors of one safetensors file */

typedef struct kiln_weights_info {
    uint32_t size;
    uint32_t tensor_count;
    const kiln_named *tensors; /* in the file's order; each is aligned to 256 bytes */
    uint64_t bytes;            /* of the device's memory that they take */
} kiln_weights_info;

/* Checks the file, and copies its tensors to the runtime's device; with KILN_DEVICE_NONE, their
 * addresses are NULL. They are the host's to destroy, before the runtime. */
KILN_API kiln_status kiln_weights_load(kiln_runtime *runtime, const char *path,
                                       kiln_weights **weights);
KILN_API void kiln_weights_destroy(kiln_weights *weights);
KILN_API const kiln_weights_info *kiln_weights_describe(const kiln_weights *weights);
KILN_API kiln_status kiln_weights_find(const kiln_weights *weights, const char *name,
                                       kiln_arg *tensor);
/* An entry of the file's "__metadata__", or NULL. */
KILN_API const char *kiln_weights_metadata(const kiln_weights *weights, const char *key);

/* ---- The disk cache and the installation ---- */

typedef struct kiln_cache_entry {
    uint32_t size;
    uint32_t sound; /* 0 if it is damaged or stale; then `name` and `target` are "" */
    const char *path;
    const char *name; /* the kernel's */
    const char *target;
    uint64_t bytes;
    int64_t last_used; /* in seconds since 1970 */
    uint32_t stale;    /* It is not damaged: another release or build wrote it, in its own form. */
    uint32_t reserved;
} kiln_cache_entry;

typedef void (*kiln_cache_visitor)(void *user, const kiln_cache_entry *entry);

/* Reads and verifies each binary in the runtime's disk cache, the latest used first. */
KILN_API kiln_status kiln_cache_visit(kiln_runtime *runtime, kiln_cache_visitor visit, void *user);
/* Removes those that are damaged, and then the least recently used binaries and tuning results
 * until `bytes` hold the rest. */
KILN_API kiln_status kiln_cache_prune(kiln_runtime *runtime, uint64_t bytes);

/* Whether the runtime's remote cache answers now. It is KILN_ERROR_NOT_FOUND if it has none. */
KILN_API kiln_status kiln_cache_ping(kiln_runtime *runtime);

/* Something outside libkiln that it may need: the driver, the compiler, libdevice... */
typedef struct kiln_component {
    uint32_t size;
    uint32_t found;
    const char *name;
    const char *purpose;
    const char *detail; /* its place or version, or else why it is missing */
    const char *cure;   /* how to get it */
} kiln_component;

typedef void (*kiln_component_visitor)(void *user, const kiln_component *component);

/* Looks for each component, opening it if it is a library. */
KILN_API kiln_status kiln_survey(kiln_component_visitor visit, void *user);

/* ---- All of the above through one dlsym ---- */

/* Every function: its result, its name without the prefix, and its parameters. The table below and
 * the library's exports are made from this list, which only ever grows at its end. */
/* clang-format off */
#define KILN_FUNCTIONS(X) \
    X(const char *, last_error, (void)) \
    X(const char *, status_name, (kiln_status)) \
    X(const char *, version, (void)) \
    X(const char *, dtype_name, (kiln_dtype)) \
    X(uint32_t, dtype_size, (kiln_dtype)) \
    X(kiln_status, runtime_create, (const kiln_runtime_options *, kiln_runtime **)) \
    X(void, runtime_destroy, (kiln_runtime *)) \
    X(const kiln_runtime_info *, runtime_describe, (const kiln_runtime *)) \
    X(kiln_status, allocate, (kiln_runtime *, uint64_t, void **)) \
    X(kiln_status, free, (kiln_runtime *, void *)) \
    X(kiln_status, copy, (kiln_runtime *, kiln_stream, void *, const void *, uint64_t)) \
    X(kiln_status, fill, (kiln_runtime *, kiln_stream, void *, uint8_t, uint64_t)) \
    X(kiln_status, synchronize, (kiln_runtime *, kiln_stream)) \
    X(kiln_status, module_load, (kiln_runtime *, const char *, kiln_module **)) \
    X(kiln_status, module_create, (kiln_runtime *, const kiln_module_options *, kiln_module **)) \
    X(void, module_destroy, (kiln_module *)) \
    X(const char *, module_kernel_name, (const kiln_module *, uint32_t)) \
    X(kiln_status, kernel_register, \
      (kiln_module *, const char *, const kiln_kernel_options *, kiln_kernel **)) \
    X(void, kernel_destroy, (kiln_kernel *)) \
    X(const kiln_kernel_info *, kernel_describe, (const kiln_kernel *)) \
    X(const kiln_parameter *, kernel_parameter, (const kiln_kernel *, uint32_t)) \
    X(kiln_status, kernel_slot, (const kiln_kernel *, const char *, uint32_t *)) \
    X(kiln_status, launch, (kiln_kernel *, kiln_stream, const kiln_arg *, uint32_t)) \
    X(kiln_status, launch_with, \
      (kiln_kernel *, kiln_stream, const kiln_arg *, uint32_t, const kiln_launch_options *)) \
    X(kiln_status, kernel_compile, (kiln_kernel *, const kiln_arg *, uint32_t, \
                                    const kiln_launch_options *, const kiln_binary **)) \
    X(kiln_status, kernel_emit, (kiln_kernel *, const kiln_arg *, uint32_t, \
                                 const kiln_launch_options *, kiln_stage, kiln_writer, void *)) \
    X(const kiln_config *, kernel_config, (const kiln_kernel *, uint32_t)) \
    X(const kiln_grid_row *, kernel_grid_row, (const kiln_kernel *, uint32_t)) \
    X(kiln_status, kernel_resolve, (kiln_kernel *, const kiln_arg *, uint32_t, \
                                    const kiln_launch_options *, kiln_resolution *)) \
    X(kiln_status, kernel_tune, (kiln_kernel *, kiln_stream, const kiln_arg *, uint32_t, \
                                 const kiln_launch_options *, kiln_resolution *)) \
    X(kiln_status, kernel_time, (kiln_kernel *, kiln_stream, const kiln_arg *, uint32_t, \
                                 const kiln_launch_options *, uint64_t *)) \
    X(kiln_status, kernel_pin, (kiln_kernel *, const kiln_config *)) \
    X(kiln_status, kernel_export_winners, (kiln_kernel *, kiln_writer, void *)) \
    X(kiln_status, kernel_import_winners, (kiln_kernel *, const char *)) \
    X(kiln_status, kernel_prepare, \
      (kiln_kernel *, const kiln_arg *, uint32_t, const kiln_launch_options *)) \
    X(kiln_status, kernel_wait, (kiln_kernel *)) \
    X(kiln_status, runtime_freeze, (kiln_runtime *, kiln_freezing)) \
    X(kiln_status, subscribe, (const kiln_subscriber *, kiln_subscription **)) \
    X(kiln_status, unsubscribe, (kiln_subscription *)) \
    X(kiln_status, runtime_flush, (kiln_runtime *)) \
    X(kiln_status, event_metadata, (const kiln_event *, kiln_named_visitor, void *)) \
    X(kiln_status, from_dlpack, (const void *, kiln_arg *)) \
    X(kiln_status, to_dlpack, \
      (const kiln_runtime *, const kiln_arg *, void (*)(void *), void *, void **)) \
    X(kiln_status, weights_load, (kiln_runtime *, const char *, kiln_weights **)) \
    X(void, weights_destroy, (kiln_weights *)) \
    X(const kiln_weights_info *, weights_describe, (const kiln_weights *)) \
    X(kiln_status, weights_find, (const kiln_weights *, const char *, kiln_arg *)) \
    X(const char *, weights_metadata, (const kiln_weights *, const char *)) \
    X(kiln_status, cache_visit, (kiln_runtime *, kiln_cache_visitor, void *)) \
    X(kiln_status, cache_prune, (kiln_runtime *, uint64_t)) \
    X(kiln_status, survey, (kiln_component_visitor, void *)) \
    X(kiln_status, profiler_start, (const kiln_profiler_options *, kiln_profiler **)) \
    X(kiln_status, profiler_summary, (kiln_profiler *, kiln_summary_visitor, void *)) \
    X(kiln_status, profiler_stop, (kiln_profiler *)) \
    X(kiln_status, kernel_metrics, (const kiln_kernel *, kiln_metrics *)) \
    X(kiln_status, kernel_cost, (kiln_kernel *, const kiln_arg *, uint32_t, \
                                 const kiln_launch_options *, kiln_cost *)) \
    X(kiln_status, event_cost, (const kiln_event *, kiln_cost *)) \
    X(kiln_status, plan_load, (kiln_runtime *, const char *, kiln_plan **)) \
    X(kiln_status, plan_create, (kiln_runtime *, const kiln_plan_options *, kiln_plan **)) \
    X(void, plan_destroy, (kiln_plan *)) \
    X(kiln_status, plan_declare, (kiln_plan *, kiln_role, const kiln_plan_value *)) \
    X(kiln_status, plan_add_launch, \
      (kiln_plan *, kiln_kernel *, const char *, const kiln_launch_options *)) \
    X(kiln_status, plan_add_copy, (kiln_plan *, const char *, const char *)) \
    X(kiln_status, plan_add_fill, (kiln_plan *, const char *, const char *)) \
    X(kiln_status, plan_add_call, (kiln_plan *, const char *, const char *)) \
    X(kiln_status, plan_finish, (kiln_plan *)) \
    X(const kiln_plan_info *, plan_describe, (const kiln_plan *)) \
    X(kiln_status, plan_measure, \
      (const kiln_plan *, const kiln_arg *, uint32_t, uint32_t, kiln_extent *)) \
    X(kiln_status, plan_workspace, (const kiln_plan *, const kiln_arg *, uint32_t, uint64_t *)) \
    X(kiln_status, plan_compile, (kiln_plan *, const kiln_arg *, uint32_t)) \
    X(kiln_status, instance_create, (kiln_plan *, const kiln_instance_options *, kiln_instance **)) \
    X(void, instance_destroy, (kiln_instance *)) \
    X(kiln_status, instance_set_workspace, (kiln_instance *, void *, uint64_t)) \
    X(kiln_status, instance_run, \
      (kiln_instance *, kiln_stream, const kiln_arg *, uint32_t, const kiln_arg *, uint32_t)) \
    X(kiln_status, bundle_export, \
      (kiln_kernel *const *, const char *const *, uint32_t, kiln_writer, void *)) \
    X(const char *, bundle_manifest, (const kiln_module *)) \
    X(kiln_status, cache_ping, (kiln_runtime *))
/* clang-format on */

#define KILN_AS_FIELD(result, name, parameters) result(*name) parameters;

typedef struct kiln_api {
    uint32_t size;
    uint32_t api_version; /* the library's KILN_API_VERSION */
    KILN_FUNCTIONS(KILN_AS_FIELD)
} kiln_api;

#undef KILN_AS_FIELD

/* Pass KILN_API_VERSION. The table is constant; NULL means that the library is too old. */
KILN_API const kiln_api *kiln_get_api(uint32_t api_version);

#ifdef __cplusplus
}
#endif

#endif

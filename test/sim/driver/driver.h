/* The driver's objects, and the frame of every call.
 *
 * One lock is held for the whole of a call. Work runs at once, inside the call that submits it; but
 * as on a card, that call succeeds, and a kernel's fault is the answer to every later one. */
#ifndef SIM_DRIVER_DRIVER_H
#define SIM_DRIVER_DRIVER_H

#include "test/sim/api.h"
#include "test/sim/control.h"
#include "test/sim/heap.h"
#include "test/sim/machine/run.h"

#include <stdatomic.h>

enum {
    DRIVER_VERSION = 13000,
    MAX_DEVICES = 8,
    CONTEXT_STACK = 64,
    MAX_THREADS = 1024,
    MAX_GRID_YZ = 65535,
    MAX_BLOCK_Z = 64,
    REGISTER_FILE = 65536,
};

enum object_kind {
    OBJECT_CONTEXT,
    OBJECT_STREAM,
    OBJECT_EVENT,
    OBJECT_LINK,
    OBJECT_MODULE,
    OBJECT_LIBRARY,
    OBJECT_FUNCTION,
    OBJECT_KERNEL,
    OBJECT_GRAPH,
    OBJECT_EXECUTABLE,
    OBJECT_NODE,
    OBJECT_KINDS,
};

/* The start of everything that a handle points to. An object goes when its parent does. */
struct object {
    enum object_kind kind;
    uint64_t id;
    struct context *context; /* NULL if it belongs to none */
    struct object *parent;
    void (*finish)(void *object); /* frees what it holds; may be NULL */
};

/* A kind of card. */
struct model {
    int capability;
    int multiprocessors, threads_per_multiprocessor, blocks_per_multiprocessor;
    int shared_per_block, shared_per_multiprocessor;
    int l2_bytes, memory_kilohertz, memory_bits;
};

struct device {
    int ordinal;
    const struct model *model;
    struct context *primary;
    unsigned retains;
    uint64_t nanoseconds;
    CUresult fault;
    struct message report;
};

/* A context that is destroyed stays behind, dead, since threads may still have it current. */
struct context {
    struct object object;
    struct device *device;
    bool alive;
};

struct stream {
    struct object object;
    bool blocking;
    const struct thread *owner; /* if it is a thread's default stream */
    struct graph *capture;
    bool unjoined; /* it forked from the capture's origin, which has yet to wait for it */
};

struct module {
    struct object object;
    struct program *program;
    ARRAY(struct entry_point *) entries;
};

/* A kernel of a module. */
struct entry_point {
    struct object object;
    const struct program *program;
    const struct function *kernel;
    int dynamic_shared_limit; /* or -1 for the default */
    struct library_entry *origin;
};

/* A kernel of a library, which belongs to no context. */
struct library_entry {
    struct object object;
    const struct program *program;
    const struct function *kernel;
    int dynamic_shared_limits[MAX_DEVICES];
};

/* A unit of work for a stream. The kinds have the numbers of the graph's node types. */
struct work {
    enum {
        WORK_KERNEL = 0,
        WORK_COPY = 1,
        WORK_FILL = 2,
        WORK_HOST = 3,
        WORK_RECORD = 7,
        WORK_ALLOCATE = 10,
        WORK_FREE = 11,
    } kind;
    struct entry_point *entry;
    uint64_t entry_id;
    struct launch launch; /* owns its parameters */
    bool dependent;
    CUdeviceptr to, from;
    size_t size;
    uint32_t pattern;
    void (*function)(void *);
    void *data; /* for the function, or the event to record */
};

/* Nodes run in the order in which they were added, which respects every dependency. */
struct graph {
    struct object object;
    ARRAY(struct node *) nodes;

    /* While it is being captured. */
    struct stream *origin;
    const struct thread *thread;
    int mode;
    bool invalidated;
};

struct thread {
    struct context *contexts[CONTEXT_STACK];
    unsigned depth;
    int capture_mode;
    bool in_host_function;
    unsigned call_depth;
    const char *function; /* the outermost call */
    struct message message;
};
extern _Thread_local struct thread this_thread;

struct driver {
    bool initialized, forked;
    bool quiet, verbose, assembles;
    const char *name; /* of the cards, or NULL */
    uint64_t memory_bytes, step_limit;
    int device_count;
    struct device devices[MAX_DEVICES];
    ARRAY(struct object *) objects; /* oldest first */
    ARRAY(struct graph *) captures;
    struct sim_counters counters;
    struct sim_launch last_launch;
};
extern struct driver driver;
extern atomic_bool execution_off;

static inline bool is_execution_off(void) {
    return atomic_load_explicit(&execution_off, memory_order_relaxed);
}

/* call.c */

enum need {
    NEEDS_NOTHING = 0,
    NEEDS_INIT = 1,
    NEEDS_CONTEXT = 2 | NEEDS_INIT, /* a current one, alive and with no fault */
    UNSAFE_IN_CAPTURE = 4,
};

/* Starts every driver function. One that is called by another only checks its needs. */
#define ENTER(needs)                                                                     \
    __attribute__((cleanup(call_leave))) CUresult entered = call_enter(__func__, needs); \
    TRY(entered)
CUresult call_enter(const char *function, unsigned needs);
void call_leave(const CUresult *entered);

#define TRY(expression)                \
    do {                               \
        CUresult failed_ = expression; \
        if (failed_)                   \
            return failed_;            \
    } while (0)

/* Keeps the reason for last_message, and returns the status. */
CUresult refuse(CUresult status, const char *format, ...) PRINTF(2, 3);
#define REQUIRE(condition) \
    TRY((condition) ? CUDA_SUCCESS : refuse(CUDA_ERROR_INVALID_VALUE, "needs %s", #condition))

/* Runs the host's code with the lock released. */
void call_host(void (*function)(void *), void *data);

/* Whether `symbol` is `name`, perhaps with a version suffix. */
bool is_symbol_of(const char *symbol, const char *name);

/* object.c */
void *object_create(enum object_kind kind, size_t size, struct context *context, void *parent,
                    void (*finish)(void *));
void object_destroy(void *handle);
void object_destroy_within(const struct context *context);
bool object_exists(const void *handle, enum object_kind kind);

/* Refuses a handle that is not a live object of the kind, or whose device has a fault. */
CUresult check_handle(const void *handle, enum object_kind kind);

/* device.c */
CUresult check_device(CUdevice device);
int reserved_shared(const struct model *model);

/* context.c */
struct context *current_context(void);
CUresult check_context(const struct context *context);

/* stream.c */

/* Replaces the legacy stream's handle with NULL and the per-thread one's with that stream, and
 * finds the context that the stream works in. */
CUresult resolve_stream(CUstream *stream, struct context **context);

/* Runs the work, or adds a copy of it to the graph that the stream is captured into. */
CUresult submit(CUstream stream, const struct work *work);
CUresult perform(const struct work *work, struct context *context, CUstream stream);

/* capture.c */

/* Each of these ruins the captures that the call would offend. */
CUresult check_unsafe_call(void);
CUresult check_context_idle(const struct context *context);
CUresult check_stream_usable(const struct stream *stream, const struct context *context);
CUresult ruin_capture(struct graph *capture, CUresult status, const char *reason);
void finish_capture(struct graph *capture);

/* graph.c */
struct graph *graph_create(enum object_kind kind);
struct node *graph_add(struct graph *graph, const struct work *work);

/* memory.c */
CUresult perform_copy(const struct work *work);
CUresult perform_fill(const struct work *work);

/* link.c */

/* The options of a compilation that the simulator heeds. */
struct jit_options {
    char *error_log, *info_log;
    size_t error_size, info_size;
};
CUresult read_jit_options(unsigned count, const int *options, void **values,
                          struct jit_options *out);

/* Decodes an image for a device, and assembles it for real if that is asked for. */
CUresult compile_image(const char *image, const struct device *device,
                       const struct jit_options *options, struct program **out);

/* assembler.c */
CUresult assemble(const char *ptx, const struct program *program, struct message *log);

/* module.c */

/* The function that a CUfunction, or a CUkernel cast to one, means in a context. */
CUresult resolve_entry(void *handle, struct context *context, struct entry_point **out);

/* function.c */
int dynamic_shared_limit(const struct entry_point *entry);
int thread_limit(const struct function *kernel);
int occupancy(const struct entry_point *entry, uint64_t threads, uint64_t dynamic_shared);

/* launch.c */

/* Checks a launch and copies its arguments. Free work->launch.parameters, even after a failure. */
CUresult prepare_kernel(const CUlaunchConfig *config, struct entry_point *entry, void **parameters,
                        void **extra, struct work *work);
CUresult perform_kernel(const struct work *work, CUstream stream);

/* Whether the kernel that the work launches still exists. */
bool is_loaded(const struct work *work);

#endif

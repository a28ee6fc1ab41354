/* A plan: steps over tensors whose sizes are expressions of the inputs.
 *
 *     Inductor's file, or the host's declarations -> tracer -> plan
 *     plan and the inputs' sizes -> layout (where each storage lies) -> schedule (actions)
 *     schedule and addresses -> plain launches, or graphs
 *
 * Each stage is done once for all that it does not depend on. A plan holds no address and no Python
 * value, and is shared by its instances, which own the schedules. */
#ifndef LIB_PLAN_PLAN_H
#define LIB_PLAN_PLAN_H

#include "lib/plan/size.h"
#include "lib/runtime.h"

enum {
    PLAN_MAX_STEPS = 65536,
    PLAN_MAX_MEMORY = 256 << 20 /* bytes, for its description */
};

struct storage;

/* A tensor. Its offset and strides are in its own elements. */
struct view {
    struct storage *storage;
    kiln_dtype dtype; /* 0 for the storage's */
    int rank;         /* -1 until the source has said */
    const struct size **shape, **strides;
    const struct size *offset;
};

/* A piece of memory: an input's, a constant's, or else one that the plan places. */
struct storage {
    int number;
    kiln_role role; /* never KILN_OUTPUT: that depends on the sizes (see layout.h) */
    int port;       /* which input or constant */
    bool on_host;
    struct view whole; /* its dtype is the storage's, or 0 until that is known */
    const char *place; /* where it was made, for messages */
    int first_step, last_step;
};

/* An input, an output or a constant. */
struct port {
    kiln_plan_value info;
    struct view *view;         /* of a tensor */
    const struct size *number; /* of a number */
    bool is_read;              /* an input whose one element is also used as a number */
};

struct operand {
    enum operand_kind {
        OPERAND_CONSTANT,
        OPERAND_SIZE,
        OPERAND_TENSOR,
        OPERAND_TUPLE
    } kind;
    const char *name; /* its keyword, or "" */
    kiln_arg constant;
    const struct size *size;
    struct view *view;
    const int64_t *block_shape; /* if the tensor is passed as a descriptor */
    const struct operand *items;
    int count;
};

/* What an operator returns. The file states each result's layout after the call, so these are the
 * step's first operands, and are None until then. */
struct results {
    int count;
    kiln_dtype dtypes[2];
    kiln_dtype idle; /* of any further results, which carry nothing and are zero; 0 if none */
};

struct step {
    enum step_kind {  /* and its operands */
        STEP_LAUNCH,  /* the kernel's arguments */
        STEP_CALL,    /* the external's arguments, then its results */
        STEP_COPY,    /* to, from. Between devices, the two are laid out alike. */
        STEP_FILL,    /* to, a number */
        STEP_DRAW,    /* to, low, high: random integers */
        STEP_FOLD,    /* to, a matrix, and "sum", "amax" or "amin" of its rows */
        STEP_PRODUCT, /* to, a, b, an addend or None, alpha, beta; perhaps a scale for a and for b
                       */
        /* The files of these names list the operands. */
        STEP_CONVOLUTION,
        STEP_ATTENTION,
        STEP_SORT,
    } kind;
    const char *place;
    VECTOR(struct operand) operands;
    kiln_kernel *kernel;
    const kiln_launch_options *options;
    const kiln_external *external;
    const struct results *results; /* of an operator of Kiln's own, or NULL */
};

/* Something that the source asserts of its sizes. */
struct condition {
    const struct size *test;
    const char *place;
};

/* The kernels in kernels/routines.py. */
enum routine {
    ROUTINE_COPY,
    ROUTINE_FILL,
    ROUTINE_DRAW,
    ROUTINE_FOLD,
    ROUTINE_PRODUCT,
    ROUTINE_CONVOLVE,
    ROUTINE_CONVOLVE_THIN,
    ROUTINE_ATTEND,
    ROUTINE_MERGE,
    ROUTINE_COUNT
};

struct kiln_plan {
    kiln_runtime *runtime;
    uint32_t flags;
    bool has_gpu;
    struct tracer *tracer; /* until it is finished */
    struct arena arena;
    kiln_plan_info info;

    VECTOR(struct port *) inputs, outputs, constants;
    VECTOR(struct storage *) storages;
    VECTOR(struct step *) steps;
    VECTOR(struct condition) conditions;
    VECTOR(const struct size *) symbols;     /* all that sizes read of the inputs */
    VECTOR(const kiln_external *) externals; /* one that is missing has no function */
    VECTOR(const kiln_plan_import *) imports;

    pthread_mutex_t lock;       /* guards what follows */
    kiln_runtime *host_runtime; /* a CPU's beside the GPU's, once it has been needed */
    struct routines {
        kiln_module *module;
        kiln_kernel *kernels[ROUTINE_COUNT];
    } routines[2]; /* for the runtime, and for that one */
    kiln_instance *instances;

    kiln_plan *next; /* under the runtime's lock */
};

/* Sizes read two slots for each input: the argument itself, and its value as a number. */
static inline int plan_tensor_slot(int input) {
    return 2 * input;
}

static inline int plan_number_slot(int input) {
    return 2 * input + 1;
}

static inline kiln_dtype view_dtype(const struct view *view) {
    return view->dtype ? view->dtype : view->storage->whole.dtype;
}

/* Whether the memory is the host's while the runtime's is not. */
static inline bool plan_is_apart(const kiln_plan *plan, const struct storage *storage) {
    return plan->has_gpu && storage->on_host;
}

static inline bool plan_may_use_blas(const kiln_plan *plan) {
    return plan->has_gpu && !(plan->flags & KILN_PLAN_NO_BLAS);
}

/* Calls `visit` for each tensor in some operands, those in tuples too. */
void operands_visit(const struct operand *operands, int count,
                    void (*visit)(struct view *view, void *data), void *data);

/* The runtime for work that is apart, or else the plan's own. */
kiln_status plan_runtime(kiln_plan *plan, bool is_apart, kiln_runtime **runtime);
kiln_status plan_routine(kiln_plan *plan, bool is_apart, enum routine routine,
                         kiln_kernel **kernel);

/* Puts a place before the thread's message, and returns `status`. */
kiln_status plan_blame(const char *place, kiln_status status);

#endif

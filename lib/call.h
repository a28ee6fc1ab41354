/* A call: a kernel with a value for each of its slots.
 *
 * A call points at its values and owns none. Binding fills the slots from the host's arguments,
 * bound values and defaults; tuning then points slots at what configs and heuristics supply. */
#ifndef LIB_CALL_H
#define LIB_CALL_H

#include "lib/kernel.h"

#include <alloca.h>

struct witness {
    void (*note)(void *data, const kiln_event *event);
    void *data;
};

struct call {
    kiln_kernel *kernel;
    kiln_stream stream;
    const kiln_launch_options *options; /* whole and checked; never NULL */
    /* Never NULL, and all sound. One that has no value yet is a KILN_ARG_DEFAULT. */
    const kiln_arg **slots;
    uint64_t dtypes; /* a hash of those of the host's arguments, for the tuner's key */
    const struct witness *witness; /* if not NULL, it alone is told of the launch */
};

extern __attribute__((visibility("hidden"))) const kiln_launch_options call_no_options;

/* The stack that a call needs, to be had from alloca by the function that the call lives in. */
static inline size_t call_room(const kiln_kernel *kernel) {
    int extras = kernel->slot_count - kernel->parameter_count;
    return sizeof(kiln_launch_options) + (size_t)extras * sizeof(kiln_arg) +
           (size_t)kernel->slot_count * sizeof(kiln_arg *);
}

/* Checks what a host passed, and makes a call of it in `room`. `options` may be NULL. */
kiln_status call_bind(struct call *call, void *room, kiln_kernel *kernel, kiln_stream stream,
                      const kiln_arg *args, uint32_t count, const kiln_launch_options *options);

/* What call_bind does to each argument, for a value that reaches a slot in another way. */
kiln_status call_check_argument(const struct call *call, int slot, const kiln_arg *arg);

/* A copy that can outlive the host's arguments. Its options name no config. */
struct call call_copy(struct arena *arena, const struct call *call);

/* The call as hooks see it. */
static inline kiln_call call_view(const struct call *call, const kiln_config *config) {
    kiln_kernel *kernel = call->kernel;
    return (kiln_call){
        .size = sizeof(kiln_call),
        .arg_count = (uint32_t)kernel->slot_count,
        .runtime = kernel->runtime,
        .kernel = kernel,
        .stream = call->stream,
        .names = kernel->names,
        .args = call->slots,
        .config = config,
        .options = call->options,
    };
}

/* Whether the call's options give a grid. */
static inline bool call_has_grid(const struct call *call) {
    const kiln_launch_options *options = call->options;
    return options->grid[0] | options->grid[1] | options->grid[2] |
           (options->flags & KILN_EXPLICIT_GRID);
}

/* Puts the kernel's and the slot's names before the thread's message, and returns `status`. */
kiln_status call_blame(const struct call *call, int slot, kiln_status status);

#endif

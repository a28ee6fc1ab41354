/* A plan meets its inputs: checking them, and placing every storage for their sizes.
 *
 * An address is a base and an offset. The bases are the inputs, the constants, the outputs and the
 * two workspaces, and only they can change between runs with the same sizes. All of this runs under
 * protect. */
#ifndef LIB_PLAN_LAYOUT_H
#define LIB_PLAN_LAYOUT_H

#include "lib/plan/plan.h"

enum {
    LAYOUT_ALIGNMENT = 256
};

/* One run's inputs, as sizes read them. */
struct binding {
    const kiln_arg **slots;
    kiln_arg *numbers;
    int64_t *key; /* each symbol's value, which is all that a layout depends on */
};

struct binding binding_create(struct arena *arena, const kiln_plan *plan);
/* Refuses inputs that the plan cannot take. Unless `is_run`, addresses may be NULL. */
void binding_fill(struct binding *binding, const kiln_plan *plan, const kiln_arg *inputs,
                  uint32_t count, bool is_run);
/* Refuses a constant, or the memory for an output whose layout is `wanted`. */
void binding_check_constant(const kiln_plan *plan, const struct port *port, const kiln_arg *arg);
void binding_check_output(const kiln_plan *plan, const struct port *port, const kiln_arg *wanted,
                          const kiln_arg *arg);

/* Some bytes at a base. */
struct site {
    int base;
    int64_t offset, bytes;
};

/* An output that spans the whole of a temporary takes its place. Any other is copied at the end. */
struct layout {
    struct site *storages;
    kiln_arg *outputs;          /* as layout_view gives them; or numbers, or None */
    int64_t workspace_bytes[2]; /* on the device, and apart from it */
};

static inline int layout_constant_base(const kiln_plan *plan, int constant) {
    return plan->inputs.count + constant;
}

static inline int layout_output_base(const kiln_plan *plan, int output) {
    return layout_constant_base(plan, plan->constants.count) + output;
}

static inline int layout_workspace_base(const kiln_plan *plan, bool is_apart) {
    return layout_output_base(plan, plan->outputs.count) + is_apart;
}

static inline int layout_base_count(const kiln_plan *plan) {
    return layout_workspace_base(plan, true) + 1;
}

/* Also checks the plan's conditions. */
struct layout layout_create(struct arena *arena, const kiln_plan *plan,
                            const struct binding *binding);

/* A view as a tensor, with its offset in bytes from its storage where the address would be. It is
 * refused if it reaches outside that storage. */
kiln_arg layout_view(struct arena *arena, const struct layout *layout,
                     const struct binding *binding, const struct view *view);

/* The bytes from a tensor's first element to the end of its last. */
int64_t layout_span(const kiln_arg *tensor);

#endif

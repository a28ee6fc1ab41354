/* A schedule: a plan for one set of sizes. Each step has become any number of actions, whose
 * arguments are complete but for their addresses. */
#ifndef LIB_PLAN_SCHEDULE_H
#define LIB_PLAN_SCHEDULE_H

#include "lib/device/blas.h"
#include "lib/device/graph.h"
#include "lib/plan/layout.h"

enum {
    SCHEDULE_LANES = 4 /* how many actions of a graph may run at once */
};

/* A tensor among an action's arguments. */
struct reference {
    kiln_arg *tensor;
    int position;     /* of the argument that holds it */
    struct site site; /* all of its storage */
    int64_t offset;   /* from the base, in bytes */
    bool is_written;
};

struct action {
    enum action_kind { /* and its arguments */
        ACTION_LAUNCH, /* the kernel's */
        ACTION_CALL,   /* the external's */
        ACTION_COPY,   /* to, from: the same span of bytes */
        ACTION_FILL,   /* to, and the bits of an element */
        ACTION_BLAS    /* c, a, b as cuBLAS names them, and perhaps a bias */
    } kind;
    const char *place;
    kiln_runtime *runtime; /* whose device does it */
    kiln_arg *args;
    int count;
    VECTOR(struct reference) references;
    bool uses_gpu, uses_host; /* both are false if the runtime is a CPU's */
    int written; /* One of Kiln's own writes only to so many first arguments. 0 for any other. */
    bool is_replayable;
    bool is_stale; /* its addresses are not those that its graph has */

    kiln_kernel *kernel;
    kiln_launch_options options;
    kiln_arg *seed; /* the argument that each run changes, or NULL */
    const kiln_external *external;
    struct blas_product product;

    /* How subscribers see it. For a launch, this is filled as a graph records it. */
    kiln_event event;
    kiln_call call;
    const kiln_arg **pointers;
    kiln_arg *seen;

    /* Its place in a graph: see branch.c. */
    struct graph_piece piece;
    bool is_barrier; /* nothing may run beside it */
    int lane;
    int clock[SCHEDULE_LANES];
    struct action *awaits[SCHEDULE_LANES];
    bool is_awaited;
    device_mark mark;
};

/* Actions that follow each other, and are all replayable or else all not. */
struct segment {
    struct action *actions;
    int count;
    bool is_graph, has_lanes;
    int failures; /* to make that graph */
    struct graph graph;
};

struct schedule {
    struct arena arena;
    int64_t *key;
    struct layout layout;
    void **bases; /* as the actions now have them */
    VECTOR(struct action) actions;
    VECTOR(struct segment) segments;
    bool uses_host, uses_blas;
    bool ends_with_wait; /* the GPU writes to the host's own memory */
    bool is_prepared;    /* its kernels are compiled */
    bool is_warm;        /* and it has had a run in which they could be tuned */
    struct schedule *next;
};

/* Fills a zeroed schedule, under protect. */
void schedule_fill(struct schedule *schedule, kiln_plan *plan, const struct binding *binding,
                   bool may_use_blas);

/* Moves the actions to new bases. */
void schedule_move(struct schedule *schedule, const kiln_plan *plan, void *const *bases);

/* branch.c. Bases below `given_bases` are inputs and constants. */

/* Once the action has been recorded. */
void branch_note_effects(struct action *action);
bool branch_conflict(const struct action *a, const struct action *b, int given_bases);
/* Gives each action its lane and what it awaits. False if one lane holds them all. */
bool branch_out(struct action *actions, int count, int given_bases);

/* What follows is for lowering steps. */

struct lowering {
    struct schedule *schedule;
    kiln_plan *plan;
    const struct binding *binding;
    bool may_use_blas;
    const struct step *step; /* NULL for the copies of outputs */
    const char *place;
};

/* An argument that is not yet an action's. A tensor's address is its offset in its storage. */
struct argument {
    kiln_arg value;
    struct site site;
    bool is_apart;
};

/* The pointer lasts until the next action is added. */
struct action *lower_action(struct lowering *lowering, enum action_kind kind,
                            const struct argument *arguments, int count);

#endif

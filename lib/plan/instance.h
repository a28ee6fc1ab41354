/* An instance: the memory, schedules and graphs with which one thread at a time runs a plan. */
#ifndef LIB_PLAN_INSTANCE_H
#define LIB_PLAN_INSTANCE_H

#include "lib/plan/schedule.h"

enum {
    INSTANCE_SHAPE_LIMIT = 16,
    INSTANCE_BLAS_BYTES = 8 << 20 /* of workspace, for each lane */
};

struct workspace {
    void *memory;
    uint64_t bytes;
    bool is_recorded; /* a graph of the host's holds its address */
};

struct kiln_instance {
    kiln_plan *plan;
    struct device *device;
    struct arena arena;
    atomic_flag is_running;
    uint32_t shape_limit;
    uint64_t seed, draws;
    struct binding binding;
    void **bases;
    struct schedule *schedules; /* the latest used first */

    struct workspace workspaces[2]; /* on the device, and apart from it */
    struct workspace given;         /* the host's, in place of the first */
    VECTOR(void *) outgrown;        /* those that were recorded */
    bool host_is_busy;              /* the GPU may still be using memory that is apart */

    kiln_stream recorders[SCHEDULE_LANES]; /* streams that are only ever captured */
    device_mark junction;                  /* where they fork and join */
    struct blas_handle *blas;
    void *blas_workspace;
    bool lacks_blas;

    kiln_instance *next; /* under the plan's lock */
};

/* action.c. The runtime's context is current for all of these. */

/* Does the action where subscribers see it. */
kiln_status action_perform(kiln_instance *instance, struct action *action, kiln_stream stream);
/* Queues it unseen, for a graph; and later tells subscribers that it is part of `launch`. */
kiln_status action_record(kiln_instance *instance, struct action *action, kiln_stream stream);
kiln_status action_announce(struct action *action, kiln_stream stream,
                            kiln_status (*launch)(void *data), void *data);

/* prepare.c: compiles a schedule's kernels, and opens cuBLAS meanwhile. If cuBLAS turns out to be
 * missing, this succeeds, but sets `lacks_blas`. */
kiln_status instance_prepare(kiln_instance *instance, struct schedule *schedule,
                             kiln_stream stream);

/* replay.c. The first brings the segment's graph up to date, and is false if there is to be none.
 */
bool replay_ready(kiln_instance *instance, struct segment *segment);
kiln_status replay_launch(struct segment *segment, kiln_stream stream);
/* Captures what `record` queues on the first recorder. */
kiln_status replay_capture(kiln_instance *instance, kiln_status (*record)(void *data), void *data,
                           CUgraph *captured);

#endif

/* Worker threads, which a launching thread hires for one task at a time.
 *
 * Any number of threads may hire at once, and each gets those that are idle. While the workers are
 * awake, neither hiring nor dismissing takes a lock or makes a system call. */
#ifndef LIB_DEVICE_CPU_TEAM_H
#define LIB_DEVICE_CPU_TEAM_H

#include "lib/device/cpu_job.h"

/* Zero it, and set the first two. */
struct cpu_task {
    /* `worker` counts from 0. The workspace is that worker's own, and starts as NULL. */
    void (*run)(struct cpu_task *task, int worker, struct workspace **workspace);
    int wanted, hired;
};

/* The team at `place`, which starts as NULL, for up to `size` workers. NULL if memory runs out. */
struct team *cpu_team_get(struct team *_Atomic *place, int size);

/* Offers the task to idle workers, lowest first, until as many have had it as it wants. It may be
 * called again for more. A worker that will not start is done without. */
void cpu_team_hire(struct team *team, struct cpu_task *task);

/* Takes the task back from the workers that have not begun it, and waits for the rest. */
void cpu_team_dismiss(struct team *team, struct cpu_task *task);

/* Joins the workers, and frees all. `team` may be NULL. */
void cpu_team_stop(struct team *team);

#endif

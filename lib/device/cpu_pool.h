/* The threads that run a CPU kernel's programs.
 *
 * The launching thread takes part, and works alone on a launch too short to be worth waking others
 * for. Any number of threads may launch at once. Programs that may wait for one another start in
 * increasing order, on threads of their own, so that each wait is answered. */
#ifndef LIB_DEVICE_CPU_POOL_H
#define LIB_DEVICE_CPU_POOL_H

#include "lib/device/device.h"

enum {
    CPU_MAX_THREADS = 1024,
    /* In a cooperative launch, or one whose programs turn out to wait for later ones. */
    CPU_MAX_RESIDENT_PROGRAMS = 4096,
    CPU_SPARE_WORKSPACES = 16
};

/* Zero it, and set `threads`. Workers start with the first launch that needs them. */
struct cpu_pool {
    int threads;
    struct team *_Atomic team;
    struct workspace *_Atomic spares[CPU_SPARE_WORKSPACES]; /* for launching threads */
};

/* Runs every program, and waits. `was_brief` is the kernel's own note of how its last launch went,
 * and starts false. */
kiln_status cpu_pool_run(struct cpu_pool *pool, const struct device_launch *launch,
                         atomic_bool *was_brief);

/* Joins the workers, and frees all. */
void cpu_pool_stop(struct cpu_pool *pool);

#endif

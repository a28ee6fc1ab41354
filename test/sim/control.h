/* What a test can ask of the simulator beyond the driver API.
 *
 *     const struct sim_control *sim = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "sim_control");
 *
 * A real driver has no such symbol. Every function may be called from any thread, at any time.
 * docs/simulator.md lists the environment variables. */
#ifndef SIM_CONTROL_H
#define SIM_CONTROL_H

#include <stdbool.h>
#include <stdint.h>

struct sim_counters {
    /* Totals since the process began. */
    uint64_t calls;    /* of the driver API */
    uint64_t launches; /* kernels run, by a launch or by a graph */
    uint64_t links;
    uint64_t module_loads; /* a library counts once for each context that it enters */
    uint64_t allocations;
    uint64_t synchronizations; /* of a context, stream or event */
    uint64_t instructions;     /* executed by warps */

    /* What exists now. */
    uint64_t live_allocations, live_bytes;
    uint64_t live_contexts, live_modules, live_streams, live_events;
};

struct sim_launch {
    char kernel[128];
    uint32_t grid[3], block[3], cluster[3], shared_bytes;
    bool cooperative, dependent;
    int device;
    void *stream;
};

struct sim_control {
    struct sim_counters (*counters)(void);

    /* The latest kernel that ran. */
    struct sim_launch (*last_launch)(void);

    /* Why this thread's latest failed call failed. After a kernel's fault, the fault's report. */
    const char *(*last_message)(void);

    /* Makes the nth call from now, counting from 1, return `status` and do nothing. Only calls of
     * `function` count, named with no version suffix; NULL counts all. An nth of 0 disarms.
     * Returns whether the previous request was still waiting. */
    bool (*fail_call)(const char *function, uint64_t nth, int status);

    /* While off, a launch returns success at once, and neither it nor the queries of the current
     * context and of a stream's capture take a lock, check anything or write shared memory. */
    void (*set_execution)(bool on);

    /* Sets the size of each device's memory. */
    void (*set_memory)(uint64_t bytes);

    /* Forgets a kernel's fault, which on a real card lasts as long as the process. */
    void (*recover)(void);
};

#endif

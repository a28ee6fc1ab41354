/* Runs numbered tasks in worker processes, so that a crash, a hang or a GPU fault costs one task.
 *
 * A worker lives for many tasks, since making a CUDA context takes longer than most of them. The
 * caller must not have used CUDA: a forked child could not. */
#ifndef CLI_WORKERS_H
#define CLI_WORKERS_H

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>

/* A task's result is a JSON object. It has the member "error" if the task failed. */
struct work {
    size_t task_count;
    int jobs;
    double timeout_seconds; /* for each task; 0 for none */
    void *data;

    /* In a worker. If `start` fails, with problem() set, the whole run ends. `perform` sets
     * *spoiled if the process cannot be trusted with another task. */
    bool (*start)(void *data);
    json_t *(*perform)(void *data, size_t task, bool *spoiled);
    void (*stop)(void *data);

    /* In the caller, in the tasks' order. */
    void (*report)(void *data, size_t task, json_t *result);
};

/* False, with problem() set, if a worker could not start. */
bool workers_run(const struct work *work);

/* A monotonic clock. */
double seconds_now(void);

#endif

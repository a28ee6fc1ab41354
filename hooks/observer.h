/* The built-in subscribers, which a profiler is made of. They learn all that they know through
 * kiln.h. An observer's own trouble never fails a launch: it is reported when it is closed. */
#ifndef HOOKS_OBSERVER_H
#define HOOKS_OBSERVER_H

#include "kiln.h"

#include <pthread.h>
#include <stdbool.h>

/* Each `open` leaves this zeroed if the options do not ask for its observer. */
struct observer {
    uint32_t events;
    kiln_event_hook hook;
    void *state;
    kiln_status (*close)(void *state); /* may be NULL */
};

kiln_status trace_open(const kiln_profiler_options *options, struct observer *observer);
kiln_status nvtx_open(const kiln_profiler_options *options, struct observer *observer);
kiln_status summary_open(const kiln_profiler_options *options, struct observer *observer);
kiln_status saver_open(const kiln_profiler_options *options, struct observer *observer);

kiln_status summary_visit(void *state, kiln_summary_visitor visit, void *user);

/* For an observer's own mutex. The last is for an exit from a signal handler: it says whether the
 * interrupted thread may hold one. */
void observer_lock(pthread_mutex_t *mutex);
void observer_unlock(pthread_mutex_t *mutex);
bool observer_lock_is_held(void);

/* A launch's cost, with -1 for what cannot be had. */
kiln_cost observer_cost(const kiln_event *event);

/* A copy on the heap, with each "%p" replaced by the process's id. It is absolute, since the host
 * may change its folder. NULL if memory runs out. */
char *observer_path(const char *pattern);

#endif

/* Kiln's own threads, and the clock.
 *
 * The host's stack may be tiny, so all that recurses runs on a thread with a large one. These
 * threads last for one job: no pool is left behind for fork or dlclose to trip over. */
#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include "base/error.h"

#include <pthread.h>
#include <stdint.h>

/* Starts a joinable thread with a large stack, every signal blocked, and the standard
 * floating-point mode. */
kiln_status thread_start(pthread_t *thread, void *(*body)(void *data), void *data);

/* In place of joining a thread that cannot be waited for. It may outlast the host's dlclose, so
 * this library then stays loaded for good. */
void thread_abandon(pthread_t thread);

/* protect(body, data) on a large stack: this thread's, if thread_start made it, or else a new
 * thread's. The caller waits, and gets the status and the message. */
kiln_status protect_on_large_stack(void (*body)(void *data), void *data);

/* Calls body(data, i) for each i below `count`, on up to `threads` threads, and waits. With no
 * thread to be had, the caller does the work. */
void parallel_for(int count, int threads, void (*body)(void *data, int index), void *data);

/* The processors that this process may run on. */
int processor_count(void);

enum {
    MILLISECOND = 1000 * 1000 /* in nanoseconds */
};

/* A monotonic clock. */
uint64_t clock_nanoseconds(void);
/* How long a thread that has not been joined has run; 0 if that is not known. */
uint64_t thread_nanoseconds(pthread_t thread);

#endif

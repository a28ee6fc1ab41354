/* A thread that calls a function five times a second. A server mostly ends by a signal, which Kiln
 * may not catch, so what a profiler holds must reach its file even while the host is idle. */
#ifndef HOOKS_TICKER_H
#define HOOKS_TICKER_H

#include "kiln.h"

#include <pthread.h>
#include <semaphore.h>

struct ticker {
    void (*tick)(void *data); /* NULL unless it is running */
    void *data;
    pthread_t thread;
    sem_t stop;
};

kiln_status ticker_start(struct ticker *ticker, void (*tick)(void *data), void *data);

/* Waits for a call in progress. A zeroed ticker is left alone. */
void ticker_stop(struct ticker *ticker);

#endif

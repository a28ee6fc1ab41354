#include "hooks/ticker.h"

#include "base/thread.h"

#include <stdbool.h>
#include <time.h>

enum {
    PERIOD = 200 * MILLISECOND,
    SECOND = 1000 * MILLISECOND
};

static bool is_stopped_within_a_period(struct ticker *ticker) {
    uint64_t end = clock_nanoseconds() + PERIOD;
    struct timespec deadline = {(time_t)(end / SECOND), (long)(end % SECOND)};
    return sem_clockwait(&ticker->stop, CLOCK_MONOTONIC, &deadline) == 0;
}

static void *keep_ticking(void *data) {
    struct ticker *ticker = data;
    while (!is_stopped_within_a_period(ticker))
        ticker->tick(ticker->data);
    return NULL;
}

kiln_status ticker_start(struct ticker *ticker, void (*tick)(void *data), void *data) {
    *ticker = (struct ticker){.tick = tick, .data = data};
    sem_init(&ticker->stop, 0, 0);
    kiln_status status = thread_start(&ticker->thread, keep_ticking, ticker);
    if (status != KILN_OK)
        ticker->tick = NULL;
    return status;
}

void ticker_stop(struct ticker *ticker) {
    if (!ticker->tick)
        return;
    sem_post(&ticker->stop);
    pthread_join(ticker->thread, NULL);
    sem_destroy(&ticker->stop);
    ticker->tick = NULL;
}

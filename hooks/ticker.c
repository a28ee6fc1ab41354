#include "hooks/ticker.h"

#include "base/thread.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    PERIOD = 200 * MILLISECOND,
    SECOND = 1000 * MILLISECOND
};

static atomic_int running;

static bool is_stopped_within_a_period(struct ticker *ticker) {
    uint64_t end = clock_nanoseconds() + PERIOD;
    struct timespec deadline = {(time_t)(end / SECOND), (long)(end % SECOND)};
    return sem_clockwait(&ticker->stop, CLOCK_MONOTONIC, &deadline) == 0;
}

/* A host may end by letting its last thread end, which a ticker must not prevent. Once the first
 * thread has, /proc/self/cwd is gone; the folder of tasks has a link for it, for each thread that
 * lives, and two more. */
static bool are_only_tickers_left(void) {
    int tickers = running;
    struct stat tasks;
    char first_letter;
    return stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == (nlink_t)tickers + 3 &&
           readlink("/proc/self/cwd", &first_letter, 1) < 0 && errno == ENOENT;
}

static void *keep_ticking(void *data) {
    struct ticker *ticker = data;
    running++;
    while (!is_stopped_within_a_period(ticker)) {
        ticker->tick(ticker->data);
        if (are_only_tickers_left())
            break;
    }
    running--;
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
    if (!pthread_equal(ticker->thread, pthread_self())) /* the last thread runs exit's handlers */
        pthread_join(ticker->thread, NULL);
    sem_destroy(&ticker->stop);
    ticker->tick = NULL;
}

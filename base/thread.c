#include "base/thread.h"

#include "base/bits.h"
#include "base/heap.h"
#include "base/library.h"

#include <fenv.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

/* Address space only: pages are committed as they are touched. */
enum {
    LARGE_STACK = 32 << 20,
    MOST_THREADS = 64
};

static _Thread_local bool stack_is_large;

struct start {
    void *(*body)(void *data);
    void *data;
};

static void *enter_thread(void *data) {
    struct start start = *(struct start *)data;
    heap_free(data);
    stack_is_large = true;
    fesetenv(FE_DFL_ENV); /* a thread inherits its maker's mode */
    return start.body(start.data);
}

kiln_status thread_start(pthread_t *thread, void *(*body)(void *data), void *data) {
    struct start *start = heap_copy(&(struct start){body, data}, sizeof *start);
    if (!start)
        return KILN_ERROR_MEMORY;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, LARGE_STACK);
    sigset_t all;
    sigset_t host_mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &host_mask);
    int problem = pthread_create(thread, &attributes, enter_thread, start);
    pthread_sigmask(SIG_SETMASK, &host_mask, NULL);
    pthread_attr_destroy(&attributes);
    if (!problem)
        return KILN_OK;
    heap_free(start);
    return error_set(KILN_ERROR_MEMORY, "cannot start a thread (error %d)", problem);
}

void thread_abandon(pthread_t thread) {
    library_stay_loaded();
    pthread_detach(thread);
}

struct errand {
    void (*body)(void *data);
    void *data;
    kiln_status status;
    char *message;
};

static void *run_errand(void *data) {
    struct errand *errand = data;
    errand->status = protect(errand->body, errand->data);
    if (errand->status != KILN_OK)
        errand->message = heap_string(error_message());
    return NULL;
}

kiln_status protect_on_large_stack(void (*body)(void *data), void *data) {
    if (stack_is_large)
        return protect(body, data);
    struct errand errand = {.body = body, .data = data};
    pthread_t thread;
    TRY(thread_start(&thread, run_errand, &errand));
    pthread_join(thread, NULL);
    if (errand.status == KILN_OK)
        return KILN_OK;
    if (!errand.message)
        return error_no_memory();
    error_set(errand.status, "%s", errand.message);
    heap_free(errand.message);
    return errand.status;
}

struct crew {
    void (*body)(void *data, int index);
    void *data;
    int count;
    atomic_int next;
};

static void *work(void *data) {
    struct crew *crew = data;
    for (int i = crew->next++; i < crew->count; i = crew->next++)
        crew->body(crew->data, i);
    return NULL;
}

void parallel_for(int count, int threads, void (*body)(void *data, int index), void *data) {
    struct crew crew = {.body = body, .data = data, .count = count};
    pthread_t workers[MOST_THREADS];
    int wanted = MIN(MIN(count, threads), MOST_THREADS);
    int started = 0;
    while (started < wanted && thread_start(&workers[started], work, &crew) == KILN_OK)
        started++;
    if (!started)
        work(&crew);
    for (int i = 0; i < started; i++)
        pthread_join(workers[i], NULL);
}

int processor_count(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

static uint64_t read_clock(clockid_t clock) {
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

uint64_t clock_nanoseconds(void) {
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t thread_nanoseconds(pthread_t thread) {
    clockid_t clock;
    return pthread_getcpuclockid(thread, &clock) == 0 ? read_clock(clock) : 0;
}

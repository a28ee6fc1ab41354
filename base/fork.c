#include "base/fork.h"

#include <time.h>

enum {
    PAUSE_NANOSECONDS = 200000
};

/* A waiting fork goes ahead of new holders, or busy threads could keep it waiting for ever. Brief
 * locks have a gate of their own, which closes last: whoever holds the first may need them. */
#define OPEN_GATE PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP
static pthread_rwlock_t gate = OPEN_GATE;
static pthread_rwlock_t brief_gate = OPEN_GATE;
static _Thread_local int brief_depth;
static unsigned generation;

static void close_gates(void) {
    pthread_rwlock_wrlock(&gate);
    pthread_rwlock_wrlock(&brief_gate);
}

static void open_gates(void) {
    pthread_rwlock_unlock(&brief_gate);
    pthread_rwlock_unlock(&gate);
}

/* The child's thread is not the one that closed them, so it cannot open them. */
static void renew_gates(void) {
#ifdef __SANITIZE_THREAD__
    open_gates(); /* which is all that the sanitizer can see */
#endif
    gate = (pthread_rwlock_t)OPEN_GATE;
    brief_gate = (pthread_rwlock_t)OPEN_GATE;
    generation++;
}

static void add_handlers(void) {
    pthread_atfork(close_gates, open_gates, renew_gates);
}

static void watch_forks(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_handlers);
}

static void pass(pthread_rwlock_t *which) {
    watch_forks();
    pthread_rwlock_rdlock(which);
}

unsigned fork_generation(void) {
    watch_forks();
    return generation;
}

void forks_hold(void) {
    pass(&gate);
}

void forks_allow(void) {
    pthread_rwlock_unlock(&gate);
}

static void enter_briefly(void) {
    if (brief_depth++ == 0)
        pass(&brief_gate);
}

static void leave_briefly(void) {
    if (--brief_depth == 0)
        pthread_rwlock_unlock(&brief_gate);
}

void brief_lock(pthread_mutex_t *mutex) {
    enter_briefly();
    pthread_mutex_lock(mutex);
}

bool brief_try_lock(pthread_mutex_t *mutex) {
    enter_briefly();
    if (pthread_mutex_trylock(mutex) == 0)
        return true;
    leave_briefly();
    return false;
}

void brief_unlock(pthread_mutex_t *mutex) {
    pthread_mutex_unlock(mutex);
    leave_briefly();
}

bool brief_lock_is_held(void) {
    return brief_depth > 0;
}

void brief_pause(pthread_mutex_t *mutex) {
    brief_unlock(mutex);
    nanosleep(&(struct timespec){.tv_nsec = PAUSE_NANOSECONDS}, NULL);
    brief_lock(mutex);
}

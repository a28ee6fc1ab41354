#include "base/fork.h"

#include <pthread.h>

/* A waiting fork goes ahead of new holders, or busy threads could keep it waiting for ever. */
static pthread_rwlock_t gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static void close_gate(void) {
    pthread_rwlock_wrlock(&gate);
}

static void renew_gate(void) {
    gate = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}

static void watch_forks(void) {
    pthread_atfork(close_gate, forks_allow, renew_gate);
}

void forks_hold(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_rwlock_rdlock(&gate);
}

void forks_allow(void) {
    pthread_rwlock_unlock(&gate);
}

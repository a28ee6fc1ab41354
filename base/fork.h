/* A child of fork has only the thread that forked. So a fork waits for the others to leave code
 * that holds locks or half-changed state which the child will need. */
#ifndef BASE_FORK_H
#define BASE_FORK_H

#include <pthread.h>
#include <stdbool.h>

/* Between these, another thread's fork waits. They do not nest, and never surround a call to the
 * CUDA driver or to the host. */
void forks_hold(void);
void forks_allow(void);

/* For a mutex that is held only while some memory changes: no fork happens then, so a child never
 * finds it locked. These nest, and may be used between the two above, but not around them. */
void brief_lock(pthread_mutex_t *mutex);
bool brief_try_lock(pthread_mutex_t *mutex);
void brief_unlock(pthread_mutex_t *mutex);
bool brief_lock_is_held(void); /* by this thread, or being taken */

/* Lets go of the mutex for a moment, to wait for long work on another thread. A condition variable
 * would leave its waiters behind in a child. */
void brief_pause(pthread_mutex_t *mutex);

/* Differs between a process and a child that it forks after the call. It makes no system call. */
unsigned fork_generation(void);

#endif

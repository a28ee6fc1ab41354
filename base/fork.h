/* A child of fork has only the thread that forked. So a fork waits for the others to leave code
 * that holds locks or half-changed state which the child will need. */
#ifndef BASE_FORK_H
#define BASE_FORK_H

/* Between these, another thread's fork waits. They do not nest, and never surround a call to the
 * CUDA driver or to the host. */
void forks_hold(void);
void forks_allow(void);

#endif

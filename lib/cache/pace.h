/* How long a server has kept this process waiting, so that many small delays add up to one timeout.
 *
 * A reply is due after a short allowance. The time for which any reply is overdue is the server's
 * debt, and a command may wait only for what that leaves of the timeout. Early replies and the
 * passing of time pay the debt off, so a sound server's odd delays never mount up. */
#ifndef LIB_CACHE_PACE_H
#define LIB_CACHE_PACE_H

#include <stddef.h>
#include <stdint.h>

/* All in nanoseconds. It starts with only its timeout set, and one thread uses it at a time. */
struct pace {
    uint64_t timeout;
    uint64_t debt;
    uint64_t overdue_until, pardoned_until; /* so that no stretch of time counts twice */
};

/* For a command that starts now. */
uint64_t pace_deadline(struct pace *pace, uint64_t now);
/* A command was answered. `bytes` went to and from the server. */
void pace_note(struct pace *pace, uint64_t start, uint64_t end, size_t bytes);

#endif

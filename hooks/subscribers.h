/* Delivers events to the process's subscribers. kiln_subscribe and kiln_unsubscribe are defined
 * here too. Nothing may be delivered with a lock held, since a hook can call back into Kiln. */
#ifndef HOOKS_SUBSCRIBERS_H
#define HOOKS_SUBSCRIBERS_H

#include "base/hint.h"
#include "kiln.h"

#include <stdatomic.h>
#include <stdbool.h>

#define HOOKS_LAUNCH_EVENTS                                               \
    (KILN_EVENT_BIT(KILN_EVENT_ENTER) | KILN_EVENT_BIT(KILN_EVENT_EXIT) | \
     KILN_EVENT_BIT(KILN_EVENT_COMPLETE))

/* The union of the subscribers' events. Hidden, so that reading it takes one load. */
extern __attribute__((visibility("hidden"))) _Atomic uint32_t hooks_wanted_events;

/* Whether it is worth filling in an event of any of these KILN_EVENT_BITs. */
static inline bool hooks_want(uint32_t events) {
    return RARELY(atomic_load_explicit(&hooks_wanted_events, memory_order_relaxed) & events);
}

/* Runs the enter hooks, launch(data), and the exit hooks, and returns the launch's status. It sets
 * the event's size, kind, correlation, status and message. */
kiln_status hooks_around_launch(kiln_event *event, kiln_status (*launch)(void *data), void *data);

/* Delivers an event of any other kind. It sets the event's size. */
void hooks_emit(kiln_event *event);

#endif

/* Launches that a subscriber watches, and their times on the device.
 *
 * When a subscriber wants completions, a launch is put between two marks and queued. Nothing waits
 * for the marks: later calls look at the oldest, and deliver those that the device has passed. */
#ifndef LIB_COMPLETION_H
#define LIB_COMPLETION_H

#include "hooks/subscribers.h"
#include "lib/device/device.h"

#include <pthread.h>

struct completions {
    pthread_mutex_t lock;
    unsigned generation; /* of the process that the rest describes */
    struct timed_launch *oldest, *newest, *spare;
    int count;   /* of timed launches, queued or not */
    int flushes; /* that wait for their turn to deliver */
    bool delivering;
    pthread_t deliverer;
    struct timed_launch *previous; /* the last delivered; the deliverer's own */
};

void completions_init(struct completions *completions);
/* After the last kernel's completions_settle, and before the device is closed. */
void completions_destroy(kiln_runtime *runtime);

kiln_status completions_time(kiln_event *event, kiln_status (*launch)(void *data), void *data);

/* Calls `launch`, which queues work on the event's device and stream, between the enter and exit
 * hooks. */
static inline kiln_status completions_launch(kiln_event *event, kiln_status (*launch)(void *data),
                                             void *data) {
    if (!hooks_want(KILN_EVENT_BIT(KILN_EVENT_COMPLETE)) || event->flags & KILN_CAPTURING)
        return hooks_around_launch(event, launch, data);
    return completions_time(event, launch, data);
}

/* Delivers what has finished, without waiting. */
void completions_poll(kiln_runtime *runtime);

/* A queued event points into its kernel, so this comes before one is destroyed; NULL stands for
 * plans' externals. It delivers all that is owed. Inside a completion's hook it cannot, and drops
 * the kernel's events. */
void completions_settle(kiln_runtime *runtime, const kiln_kernel *kernel);

#endif

/* A profiler library that makes its host behave as a server may: it changes folder, and where it
 * would exit it stays, idle, until a signal ends it. */
#include "kiln.h"

#include <stdlib.h>
#include <unistd.h>

static void linger(void) {
    for (;;)
        pause();
}

/* Kiln has set its own exit handler by now, so this one runs first. */
static void on_load(void *user, const kiln_event *event, uint64_t *slot) {
    (void)user, (void)event, (void)slot;
    if (chdir("/") != 0 || atexit(linger) != 0)
        abort();
}

KILN_API kiln_attach_function kiln_attach;

kiln_status kiln_attach(const kiln_api *kiln) {
    static kiln_subscription *subscription;
    kiln_subscriber subscriber = {sizeof subscriber, KILN_EVENT_BIT(KILN_EVENT_LOAD), on_load,
                                  NULL};
    return kiln->subscribe(&subscriber, &subscription);
}

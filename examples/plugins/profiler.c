/* A profiler that attaches to any host, and prints each kernel's time on the device.
 *
 *     cc -shared -fPIC profiler.c $(pkg-config --cflags kiln) -o profiler.so
 *     KILN_HOOKS=./profiler.so ./host
 *
 * It links with nothing: Kiln hands it the table of functions. */
#include <kiln.h>

#include <inttypes.h>
#include <stdio.h>

static void print_launch(void *user, const kiln_event *event, uint64_t *slot) {
    (void)user, (void)slot;
    if (event->flags & KILN_TRIAL || !event->binary)
        return;
    fprintf(stderr, "profiler: %s<<<(%" PRId64 ", %" PRId64 ", %" PRId64 "), %u>>> %.1f us\n",
            event->name, event->grid[0], event->grid[1], event->grid[2], event->binary->threads,
            (double)event->duration / 1e3);
}

KILN_API kiln_attach_function kiln_attach;

kiln_status kiln_attach(const kiln_api *kiln) {
    static kiln_subscription *subscription;
    kiln_subscriber subscriber = {.size = sizeof subscriber,
                                  .events = KILN_EVENT_BIT(KILN_EVENT_COMPLETE),
                                  .hook = print_launch};
    return kiln->subscribe(&subscriber, &subscription);
}

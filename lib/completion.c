#include "lib/completion.h"

#include "base/api.h"
#include "base/bits.h"
#include "base/fork.h"
#include "base/heap.h"
#include "base/thread.h"
#include "hooks/subscribers.h"
#include "lib/runtime.h"

/* With this many unfinished, further launches go untimed, so that none has to wait. */
enum {
    MAX_TIMED_LAUNCHES = 8192
};

struct timed_launch {
    struct timed_launch *next;
    device_mark before, after;
    bool is_orphan; /* what its event points to is gone */
    kiln_event event;
};

void completions_init(struct completions *completions) {
    *completions =
        (struct completions){.lock = PTHREAD_MUTEX_INITIALIZER, .generation = fork_generation()};
}

/* The child of a fork has none of the threads that were delivering, or waiting to. */
static void forget_parents_threads(struct completions *completions) {
    if (completions->generation == fork_generation())
        return;
    completions->generation = fork_generation();
    if (completions->delivering)
        completions->previous = NULL; /* it may be among the spares already */
    completions->delivering = false;
    completions->flushes = 0;
}

static void free_list(struct device *device, struct timed_launch *timed) {
    while (timed) {
        struct timed_launch *next = timed->next;
        if (timed->before)
            device->ops->mark_destroy(device, timed->before);
        if (timed->after)
            device->ops->mark_destroy(device, timed->after);
        heap_free(timed);
        timed = next;
    }
}

void completions_destroy(kiln_runtime *runtime) {
    forget_parents_threads(&runtime->completions);
    free_list(runtime->device, runtime->completions.oldest);
    free_list(runtime->device, runtime->completions.spare);
    free_list(runtime->device, runtime->completions.previous);
}

/* ---- Timing a launch ---- */

static struct timed_launch *take_spare(struct completions *completions) {
    brief_lock(&completions->lock);
    struct timed_launch *timed = completions->spare;
    if (timed)
        completions->spare = timed->next;
    else if (completions->count < MAX_TIMED_LAUNCHES && (timed = heap_alloc(1, sizeof *timed)))
        completions->count++;
    brief_unlock(&completions->lock);
    return timed;
}

static void put_spare(struct completions *completions, struct timed_launch *timed) {
    if (!timed)
        return;
    brief_lock(&completions->lock);
    timed->next = completions->spare;
    completions->spare = timed;
    brief_unlock(&completions->lock);
}

static void enqueue(struct completions *completions, struct timed_launch *timed) {
    timed->next = NULL;
    brief_lock(&completions->lock);
    *(completions->oldest ? &completions->newest->next : &completions->oldest) = timed;
    completions->newest = timed;
    brief_unlock(&completions->lock);
}

static bool start_timing(struct device *device, struct timed_launch *timed,
                         const kiln_event *event) {
    if ((!timed->before && device->ops->mark_create(device, &timed->before) != KILN_OK) ||
        (!timed->after && device->ops->mark_create(device, &timed->after) != KILN_OK))
        return false;
    timed->is_orphan = false;
    timed->event = *event;
    timed->event.kind = KILN_EVENT_COMPLETE;
    timed->event.call = NULL;
    timed->event.start = clock_nanoseconds();
    return device->ops->mark_record(device, timed->before, event->stream) == KILN_OK;
}

struct watched_launch {
    const kiln_event *event;
    kiln_status (*launch)(void *data);
    void *data;
};

/* A failure to time is no failure to launch. */
static kiln_status launch_and_time(void *data) {
    const struct watched_launch *watched = data;
    const kiln_event *event = watched->event;
    struct device *device = event->runtime->device;
    struct completions *completions = &event->runtime->completions;
    struct timed_launch *timed = take_spare(completions);
    bool started = timed && start_timing(device, timed, event);
    kiln_status status = watched->launch(watched->data);
    if (started && status == KILN_OK &&
        device->ops->mark_record(device, timed->after, event->stream) == KILN_OK)
        enqueue(completions, timed);
    else
        put_spare(completions, timed);
    return status;
}

kiln_status completions_time(kiln_event *event, kiln_status (*launch)(void *data), void *data) {
    struct watched_launch watched = {event, launch, data};
    TRY(hooks_around_launch(event, launch_and_time, &watched));
    if (!(event->flags & KILN_TRIAL)) /* the tuner's clock is running */
        completions_poll(event->runtime);
    return KILN_OK;
}

/* ---- Delivering ---- */

/* The device has no clock in common with the host. But a kernel starts no sooner than it was
 * queued, and the marks say how long after the previous kernel: the later of the two is exact
 * once any launch has found its stream idle. The present bounds the clocks' drift. */
static uint64_t start_on_host_clock(struct device *device, const struct timed_launch *timed,
                                    const struct timed_launch *previous) {
    int64_t gap, queued = (int64_t)timed->event.start;
    if (!previous ||
        device->ops->mark_interval(device, previous->before, timed->before, &gap) != KILN_OK)
        return queued;
    int64_t latest = (int64_t)(clock_nanoseconds() - timed->event.duration);
    return MAX(queued, MIN((int64_t)previous->event.start + gap, latest));
}

static void deliver(kiln_runtime *runtime, struct timed_launch *timed, kiln_status status) {
    struct device *device = runtime->device;
    struct completions *completions = &runtime->completions;
    kiln_event *event = &timed->event;
    int64_t duration = 0;
    if (status == KILN_OK)
        status = device->ops->mark_interval(device, timed->before, timed->after, &duration);
    event->status = status;
    event->message = status == KILN_OK ? NULL : error_message();
    event->duration = MAX(duration, 0);
    if (status == KILN_OK)
        event->start = start_on_host_clock(device, timed, completions->previous);
    if (!timed->is_orphan)
        hooks_emit(event);
    put_spare(completions, completions->previous);
    timed->next = NULL;
    completions->previous = timed;
}

/* One thread delivers at a time, so that a flush knows when no event is left in a hook. This is
 * called with the lock held, and drops it meanwhile. */
static kiln_status deliver_through(kiln_runtime *runtime, const struct timed_launch *last,
                                   bool wait) {
    struct device *device = runtime->device;
    struct completions *completions = &runtime->completions;
    kiln_status result = KILN_OK;
    completions->delivering = true;
    completions->deliverer = pthread_self();
    for (bool more = true; more && completions->oldest;) {
        struct timed_launch *timed = completions->oldest;
        bool passed = false;
        brief_unlock(&completions->lock);
        kiln_status status = device->ops->mark_passed(device, timed->after, wait, &passed);
        brief_lock(&completions->lock);
        if (status == KILN_OK && !passed)
            break;
        result = status == KILN_OK ? result : status;
        more = timed != last;
        completions->oldest = timed->next;
        brief_unlock(&completions->lock);
        deliver(runtime, timed, status);
        brief_lock(&completions->lock);
    }
    completions->delivering = false;
    return result;
}

static bool is_deliverer(const struct completions *completions) {
    return completions->delivering && pthread_equal(completions->deliverer, pthread_self());
}

/* Every launch polls. Polls give way to a flush, or busy threads could keep it waiting for ever. */
static kiln_status deliver_queue(kiln_runtime *runtime, bool wait) {
    struct completions *completions = &runtime->completions;
    kiln_status status = KILN_OK;
    brief_lock(&completions->lock);
    forget_parents_threads(completions);
    completions->flushes += wait;
    while (wait && completions->delivering && !is_deliverer(completions))
        brief_pause(&completions->lock);
    completions->flushes -= wait;
    if (completions->oldest && !completions->delivering && (wait || !completions->flushes))
        status = deliver_through(runtime, completions->newest, wait);
    brief_unlock(&completions->lock);
    return status;
}

void completions_poll(kiln_runtime *runtime) {
    deliver_queue(runtime, false);
}

void completions_settle(kiln_runtime *runtime, const kiln_kernel *kernel) {
    struct completions *completions = &runtime->completions;
    deliver_queue(runtime, true);
    brief_lock(&completions->lock);
    if (is_deliverer(completions))
        for (struct timed_launch *timed = completions->oldest; timed; timed = timed->next)
            timed->is_orphan |= timed->event.kernel == kernel;
    brief_unlock(&completions->lock);
}

kiln_status kiln_runtime_flush(kiln_runtime *runtime) {
    REQUIRE(runtime);
    return deliver_queue(runtime, true);
}

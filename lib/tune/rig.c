/* One stream of a runtime's device, as the tuner's rig. */
#include "lib/tune/tune.h"

#include "base/thread.h"

#include <time.h>

enum {
    CHILL_CACHES = 2,  /* writing this many times the cache's size leaves nothing else in it */
    TURN_DEVICES = 64, /* any more share turns */
    TURN_NANOSECONDS = 2000 * 1000 * 1000,
    TURN_POLL_NANOSECONDS = 200 * 1000
};

static struct stream_rig *own(struct rig *rig) {
    return (struct stream_rig *)rig;
}

static struct device *device_of(struct rig *rig) {
    return own(rig)->runtime->device;
}

static kiln_status allocate(struct rig *rig, uint64_t bytes, void **memory) {
    /* Kiln's own memory is released by waiting for the stream, which would ruin a capture. */
    if (!own(rig)->runtime->allocator.allocate &&
        device_of(rig)->ops->is_capturing(device_of(rig), own(rig)->stream))
        return error_set(KILN_ERROR_UNSUPPORTED,
                         "under graph capture, a hook's clone() needs the host's allocator");
    return runtime_scratch_allocate(own(rig)->runtime, own(rig)->stream, bytes, memory);
}

static void release(struct rig *rig, void *memory) {
    runtime_scratch_release(own(rig)->runtime, own(rig)->stream, memory);
}

static kiln_status copy(struct rig *rig, void *to, const void *from, uint64_t bytes) {
    return device_of(rig)->ops->copy(device_of(rig), own(rig)->stream, to, from, bytes);
}

static kiln_status fill(struct rig *rig, void *to, uint32_t pattern, int width, uint64_t count) {
    return device_of(rig)->ops->fill(device_of(rig), own(rig)->stream, to, pattern, width, count);
}

static kiln_status wait_for_stream(struct rig *rig) {
    return device_of(rig)->ops->synchronize(device_of(rig), own(rig)->stream);
}

/* With no memory to spare for this, warm timings are better than none. */
static kiln_status chill(struct rig *rig) {
    struct stream_rig *self = own(rig);
    if (device_of(rig)->kind == KILN_DEVICE_CPU || !self->chill_bytes)
        return KILN_OK;
    kiln_status status =
        self->chill_memory ? KILN_OK : allocate(rig, self->chill_bytes, &self->chill_memory);
    if (status != KILN_ERROR_MEMORY)
        return status == KILN_OK ? fill(rig, self->chill_memory, 0, 4, self->chill_bytes / 4)
                                 : status;
    self->chill_bytes = 0;
    return KILN_OK;
}

static kiln_status mark(struct rig *rig, int timer, enum rig_edge edge) {
    struct device *device = device_of(rig);
    device_mark *marks = own(rig)->marks[timer];
    /* Both are made before the first is recorded, so that no making is timed. */
    for (int i = RIG_START; i <= RIG_STOP; i++) {
        if (!marks[i])
            TRY(device->ops->mark_create(device, &marks[i]));
    }
    return device->ops->mark_record(device, marks[edge], own(rig)->stream);
}

static kiln_status read_timer(struct rig *rig, int timer, int64_t *nanoseconds) {
    const device_mark *marks = own(rig)->marks[timer];
    return device_of(rig)->ops->mark_interval(device_of(rig), marks[RIG_START], marks[RIG_STOP],
                                              nanoseconds);
}

static uint64_t now(struct rig *rig) {
    (void)rig;
    return clock_nanoseconds();
}

/* A turn is a lease, not a lock. The host's hooks run during a race and may wait for anything, and
 * a fork may lose the thread that has the turn, so none is waited for past its end. */

static _Atomic uint64_t turn_ends[TURN_DEVICES];
static _Thread_local int races_on_this_thread;

static _Atomic uint64_t *turn_end_of(struct rig *rig) {
    const struct device *device = device_of(rig);
    return &turn_ends[device->kind == KILN_DEVICE_CPU ? 0 : (1 + device->ordinal) % TURN_DEVICES];
}

static void take_turn(struct rig *rig) {
    own(rig)->turn_end = 0;
    if (races_on_this_thread++)
        return;
    for (;; nanosleep(&(struct timespec){.tv_nsec = TURN_POLL_NANOSECONDS}, NULL)) {
        uint64_t end = *turn_end_of(rig);
        uint64_t time = clock_nanoseconds();
        own(rig)->turn_end = time + TURN_NANOSECONDS;
        if (end < time &&
            atomic_compare_exchange_strong(turn_end_of(rig), &end, own(rig)->turn_end))
            return;
    }
}

static void end_turn(struct rig *rig) {
    races_on_this_thread--;
    atomic_compare_exchange_strong(turn_end_of(rig), &own(rig)->turn_end, 0);
}

static const struct rig_ops ops = {allocate, release,    copy, fill,      wait_for_stream, chill,
                                   mark,     read_timer, now,  take_turn, end_turn};

struct stream_rig stream_rig_of(kiln_runtime *runtime, kiln_stream stream) {
    return (struct stream_rig){
        {&ops}, runtime, stream, .chill_bytes = CHILL_CACHES * runtime->device->l2_bytes};
}

void stream_rig_release(struct stream_rig *rig) {
    struct device *device = rig->runtime->device;
    for (int i = 0; i < RIG_TIMERS; i++) {
        for (int edge = RIG_START; edge <= RIG_STOP; edge++) {
            if (rig->marks[i][edge])
                device->ops->mark_destroy(device, rig->marks[i][edge]);
        }
    }
    if (rig->chill_memory)
        release(&rig->rig, rig->chill_memory);
}

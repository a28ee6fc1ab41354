/* A rig: as much of a device as tuning needs. All of it acts on one stream, in order. */
#ifndef AUTOTUNE_RIG_H
#define AUTOTUNE_RIG_H

#include "base/error.h"

#include <stdint.h>

enum {
    RIG_TIMERS = 64
};

enum rig_edge {
    RIG_START,
    RIG_STOP
};

/* Each kind of rig puts this first in a struct of its own. */
struct rig {
    const struct rig_ops *ops;
};

struct rig_ops {
    /* The memory is aligned to 256 bytes. Queued work may still be using what is released. */
    kiln_status (*allocate)(struct rig *rig, uint64_t bytes, void **memory);
    void (*release)(struct rig *rig, void *memory);
    /* Either side may be the host's memory. */
    kiln_status (*copy)(struct rig *rig, void *to, const void *from, uint64_t bytes);
    /* Sets `count` elements of 1, 2 or 4 bytes. */
    kiln_status (*fill)(struct rig *rig, void *to, uint32_t pattern, int width, uint64_t count);
    kiln_status (*wait)(struct rig *rig);

    /* Empties the device's cache. This also keeps the device busy while the host queues what comes
     * next, so that the host's delay is not timed. */
    kiln_status (*chill)(struct rig *rig);
    kiln_status (*mark)(struct rig *rig, int timer, enum rig_edge edge);
    /* After a wait, the nanoseconds between a timer's marks. */
    kiln_status (*read_timer)(struct rig *rig, int timer, int64_t *nanoseconds);
    /* The host's clock, in nanoseconds. */
    uint64_t (*now)(struct rig *rig);
    /* Around a race, so that two on one device do not time each other's work. */
    void (*take_turn)(struct rig *rig);
    void (*end_turn)(struct rig *rig);
};

#endif

/* The guard keeps trials from leaving a mark on the caller's memory.
 *
 * Buffers that overlap form one span. A span that may be written is copied once. Usually trials
 * then run on the caller's memory, and the copy puts it back. But where that memory is not the
 * caller's alone (it is shared with other streams, or has gaps between its elements), the buffers
 * are moved to the copy, and the caller's memory is never written. */
#ifndef AUTOTUNE_GUARD_H
#define AUTOTUNE_GUARD_H

#include "autotune/rig.h"
#include "base/arena.h"

#include <stdbool.h>

struct buffer {
    kiln_arg *arg; /* the guard may change its address */
    int slot;      /* of the argument that holds it */
    const char *name;
    bool is_reset;   /* each trial starts by zeroing it */
    unsigned access; /* KILN_READS... */
};

struct span {
    char *original, *copy;
    void *memory; /* holds the copy, at the original's alignment */
    uint64_t bytes;
    bool is_read;  /* so that each trial must start from the same contents */
    bool is_moved; /* trials run on the copy */
};

/* A zeroed struct guards nothing. */
struct guard {
    struct rig *rig;
    struct span *spans;
    int count;
    bool has_moved; /* any buffer */
};

enum guard_mode {
    GUARD_WRITTEN,  /* whatever is written */
    GUARD_IN_PLACE, /* the same, but nothing may move: other pointers lead into the buffers */
    GUARD_MOVE_ALL  /* every buffer, so that the caller may free its own */
};

/* Sorts the buffers, and queues the copies. If that cannot be done within `limit` bytes, it fails
 * with KILN_ERROR_MEMORY, or with KILN_ERROR_UNSUPPORTED if the mode forbids it, having changed and
 * kept nothing. */
kiln_status guard_start(struct guard *guard, struct rig *rig, struct buffer *buffers, int count,
                        enum guard_mode mode, uint64_t limit);
/* Gives the next trial the contents that the first had: all that it reads, or with `wholly`, all.
 */
kiln_status guard_rewind(const struct guard *guard, bool wholly);
/* Puts the caller's memory back, and releases the copies even if that fails. */
kiln_status guard_finish(struct guard *guard);

#endif

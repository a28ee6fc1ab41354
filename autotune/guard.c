#include "autotune/guard.h"

#include "autotune/argument.h"
#include "base/bits.h"
#include "base/heap.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    ALIGNMENT = 256,
    CHANGES = KILN_WRITES | KILN_UPDATES
};

static int by_address(const void *a, const void *b) {
    uintptr_t first = (uintptr_t)((const struct buffer *)a)->arg->as.data;
    uintptr_t second = (uintptr_t)((const struct buffer *)b)->arg->as.data;
    return (first > second) - (first < second);
}

static uintptr_t end_of(const kiln_arg *arg) {
    return (uintptr_t)arg->as.data + arg_bytes(arg);
}

/* How many of the sorted buffers overlap the first, directly or through one another. */
static int group_size(const struct buffer *buffers, int count) {
    uintptr_t end = end_of(buffers[0].arg);
    int size = 1;
    for (; size < count && (uintptr_t)buffers[size].arg->as.data < end; size++)
        end = MAX(end, end_of(buffers[size].arg));
    return size;
}

/* The span has no bytes if the group needs none. */
static kiln_status plan_span(const struct buffer *group, int size, enum guard_mode mode,
                             struct span *span) {
    unsigned access = 0;
    const struct buffer *shared = NULL;
    bool has_gaps = false;
    for (const struct buffer *b = group; b < group + size; b++) {
        access |= b->access;
        shared = b->arg->flags & KILN_SHARED ? b : shared;
        has_gaps |= b->access & CHANGES && !arg_is_dense(b->arg);
    }
    *span = (struct span){.is_read = access & (KILN_READS | KILN_UPDATES)};
    if (!(access & CHANGES) && mode != GUARD_MOVE_ALL)
        return KILN_OK;
    if (shared && mode == GUARD_IN_PLACE)
        return error_set(
            KILN_ERROR_UNSUPPORTED,
            "'%s' is shared, and may be written through a pointer that is not an argument",
            shared->name);
    span->is_moved = mode == GUARD_MOVE_ALL || (mode == GUARD_WRITTEN && (shared || has_gaps));
    uintptr_t end = 0;
    for (const struct buffer *b = group; b < group + size; b++) {
        if (!arg_bytes(b->arg) || !(span->is_moved || b->access & CHANGES))
            continue;
        span->original = span->original ? span->original : b->arg->as.data;
        end = MAX(end, end_of(b->arg));
    }
    span->bytes = end - (uintptr_t)span->original;
    return KILN_OK;
}

static kiln_status plan(struct guard *guard, const struct buffer *buffers, int count,
                        enum guard_mode mode, uint64_t limit) {
    uint64_t left = limit;
    for (int first = 0, size = 0; first < count; first += size) {
        size = group_size(buffers + first, count - first);
        struct span *span = &guard->spans[guard->count];
        TRY(plan_span(buffers + first, size, mode, span));
        if (span->bytes > left)
            return error_set(KILN_ERROR_MEMORY,
                             "a copy of '%s' (%" PRIu64
                             " bytes) would pass the copy_limit of %" PRIu64,
                             buffers[first].name, span->bytes, limit);
        left -= span->bytes;
        guard->count += span->bytes > 0;
    }
    return KILN_OK;
}

static kiln_status make_copies(struct guard *guard) {
    struct rig *rig = guard->rig;
    for (struct span *span = guard->spans; span < guard->spans + guard->count; span++) {
        uintptr_t offset = (uintptr_t)span->original % ALIGNMENT;
        TRY(rig->ops->allocate(rig, offset + span->bytes, &span->memory));
        span->copy = (char *)span->memory + offset;
        TRY(rig->ops->copy(rig, span->copy, span->original, span->bytes));
    }
    return KILN_OK;
}

static void move_buffer(struct guard *guard, kiln_arg *arg) {
    for (const struct span *span = guard->spans; span < guard->spans + guard->count; span++) {
        uintptr_t offset = (uintptr_t)arg->as.data - (uintptr_t)span->original;
        if (span->is_moved && offset < span->bytes) {
            arg->as.data = span->copy + offset;
            arg->flags &= (uint8_t)~KILN_SHARED;
            guard->has_moved = true;
            return;
        }
    }
}

static void release(struct guard *guard) {
    for (int i = 0; i < guard->count; i++) {
        if (guard->spans[i].memory)
            guard->rig->ops->release(guard->rig, guard->spans[i].memory);
    }
    heap_free(guard->spans);
    *guard = (struct guard){0};
}

kiln_status guard_start(struct guard *guard, struct rig *rig, struct buffer *buffers, int count,
                        enum guard_mode mode, uint64_t limit) {
    *guard = (struct guard){rig, .spans = heap_alloc((size_t)count, sizeof *guard->spans)};
    if (!guard->spans)
        return KILN_ERROR_MEMORY;
    if (count)
        qsort(buffers, (size_t)count, sizeof *buffers, by_address);
    kiln_status status = plan(guard, buffers, count, mode, limit);
    if (status == KILN_OK)
        status = make_copies(guard);
    if (status != KILN_OK) {
        release(guard);
        return status;
    }
    for (int i = 0; i < count; i++)
        move_buffer(guard, buffers[i].arg);
    return KILN_OK;
}

kiln_status guard_rewind(const struct guard *guard, bool wholly) {
    for (int i = 0; i < guard->count; i++) {
        const struct span *span = &guard->spans[i];
        if (wholly || span->is_read)
            TRY(guard->rig->ops->copy(guard->rig, span->is_moved ? span->copy : span->original,
                                      span->is_moved ? span->original : span->copy, span->bytes));
    }
    return KILN_OK;
}

kiln_status guard_finish(struct guard *guard) {
    kiln_status status = KILN_OK;
    for (int i = 0; i < guard->count && status == KILN_OK; i++) {
        const struct span *span = &guard->spans[i];
        if (!span->is_moved)
            status = guard->rig->ops->copy(guard->rig, span->original, span->copy, span->bytes);
    }
    release(guard);
    return status;
}

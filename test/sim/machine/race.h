/* Finds races on shared memory, whatever order the warps happened to run in.
 *
 * Each warp has a vector clock, which barriers and mbarriers pass on. Each byte remembers its last
 * write and two reads since. An access races with one of those unless it is by the same thread, or
 * the clock shows that it came after. A warp's own entry advances whenever it synchronises, which
 * orders its lanes among themselves. Atomic and volatile accesses do not race with each other, and
 * a write that changes nothing races with nothing.
 *
 * An asynchronous operation reserves its bytes when it is issued, and counts as an access when it
 * is waited for. */
#ifndef SIM_MACHINE_RACE_H
#define SIM_MACHINE_RACE_H

#include "test/sim/machine/machine.h"

struct shadow *shadow_create(uint32_t shared_bytes);
void shadow_reset(struct shadow *shadow);
void shadow_free(struct shadow *shadow);

void synchronize_lanes(struct warp *w);
void release(struct warp *w, struct clock *into);
void acquire(struct warp *w, const struct clock *from);

/* For atomics on shared memory that ask for an order: they all share one clock. */
struct clock *atomic_clock(struct block *block);

/* Checks and records an access by the current instruction. A write is announced before it is made.
 */
void race_read(struct warp *w, unsigned lane, uint32_t address, uint32_t size, bool strong);
void race_write(struct warp *w, unsigned lane, uint32_t address, uint32_t size, bool strong,
                const void *data);

/* Checks the start of an asynchronous access. Reads go through the async proxy. */
void race_begin_read(struct warp *w, unsigned lane, uint32_t address, uint32_t size);
void race_begin_write(struct warp *w, unsigned lane, uint32_t address, uint32_t size);

/* When, by whom and at which instruction something was done. */
struct stamp {
    uint32_t time : 31, strong : 1;
    uint32_t pc : PC_BITS, agent : 6, lane : 6;
};
struct stamp stamp_now(const struct warp *w, unsigned lane, uint32_t pc);

/* The stamp of copies that complete on an mbarrier: they precede whoever sees that phase end. */
struct stamp stamp_for_mbarrier(struct block *block, struct mbarrier *mbarrier);

void race_end_read(struct block *block, struct stamp stamp, uint32_t address, uint32_t size);
void race_end_write(struct block *block, struct stamp stamp, uint32_t address, uint32_t size);

#endif

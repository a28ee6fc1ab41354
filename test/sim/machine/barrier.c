/* The block's sixteen named barriers. As on a card, they count whole warps. */
#include "test/sim/machine/race.h"

static void put_reduction(struct warp *w, const struct barrier *barrier) {
    enum mode mode = w->in->mode;
    put_uniform(w, mode == MODE_POPC  ? barrier->votes
                   : mode == MODE_AND ? barrier->votes == barrier->voters
                                      : barrier->votes != 0);
}

/* Warps that have exited count as arrived, once no other warp is left to come. */
static void open_if_complete(struct block *block, unsigned warp_count, struct barrier *barrier) {
    uint32_t exited = (uint32_t)low_bits(warp_count) & ~block->running;
    bool all_here = !(block->running & ~barrier->arrived);
    uint32_t counted = barrier->arrived | (all_here ? exited : 0);
    uint32_t expected = barrier->expected ? barrier->expected / LANES : warp_count;
    if ((uint32_t)__builtin_popcount(counted) < expected)
        return;
    EACH_LANE (index, barrier->waiting) {
        struct warp *w = &block->warps[index];
        acquire(w, &barrier->clock);
        w->at_barrier = false;
        if (has(w->in, FLAG_RED))
            put_reduction(w, barrier);
    }
    *barrier = (struct barrier){0};
}

void barriers_note_exit(struct warp *w) {
    for (struct barrier *b = w->block->barriers; b < w->block->barriers + BARRIERS; b++) {
        release(w, &b->clock);
        if (b->arrived)
            open_if_complete(w->block, w->machine->warp_count, b);
    }
}

static void check_arrival(struct warp *w, uint64_t id, uint64_t expected) {
    if (id >= BARRIERS)
        fault(w, WHOLE_WARP, CUDA_ERROR_ILLEGAL_INSTRUCTION, "there is no barrier %u",
              (unsigned)id);
    if (expected % LANES)
        fault(w, WHOLE_WARP, CUDA_ERROR_ILLEGAL_INSTRUCTION,
              "a barrier's count, %u, must be a multiple of 32", (unsigned)expected);
    const struct barrier *barrier = &w->block->barriers[id];
    uint32_t all = w->machine->warp_count * LANES;
    uint32_t mine = expected ? expected : all, theirs = barrier->expected ? barrier->expected : all;
    if (barrier->arrived && mine != theirs)
        fault(w, WHOLE_WARP, CUDA_ERROR_LAUNCH_FAILED,
              "barrier %u is awaited with a count of both %u and %u", (unsigned)id, theirs, mine);
    if (barrier->arrived >> w->index & 1)
        fault(w, WHOLE_WARP, CUDA_ERROR_LAUNCH_FAILED,
              "the warp arrives twice at barrier %u before it opens", (unsigned)id);
}

/* "bar.sync id {, count}", "bar.arrive id, count" or "bar.red result, id {, count}, predicate". */
void run_barrier(struct warp *w, const struct instruction *in) {
    unsigned reduces = has(in, FLAG_RED);
    uint64_t id = get_uniform(w, reduces, TYPE_U32);
    bool counted = in->operand_count > 1 + 2 * reduces;
    uint64_t expected = counted ? get_uniform(w, reduces + 1, TYPE_U32) : 0;
    check_arrival(w, id, expected);

    struct barrier *barrier = &w->block->barriers[id];
    barrier->expected = expected;
    barrier->arrived |= 1u << w->index;
    release(w, &barrier->clock);
    if (reduces) {
        barrier->votes += __builtin_popcount(get_predicate(w, in->operand_count - 1) & w->active);
        barrier->voters += __builtin_popcount(w->active);
    }
    if (!has(in, FLAG_ARRIVE)) {
        barrier->waiting |= 1u << w->index;
        w->at_barrier = true;
    }
    open_if_complete(w->block, w->machine->warp_count, barrier);
}

#include "test/sim/machine/race.h"

enum {
    WORD = 4
};

struct cell {
    struct stamp write, reads[2];
    uint32_t flight_pc : PC_BITS;
    uint32_t needs_proxy_fence : 1; /* an ordinary store wrote it */
    uint32_t split : 1;             /* of a word: its bytes have cells of their own */
    uint16_t reads_in_flight, writes_in_flight;
};

struct shadow {
    size_t word_count;
    struct cell *words, *bytes;
    struct clock proxy_fenced, atomics;
    uint32_t completions;
};

struct shadow *shadow_create(uint32_t shared_bytes) {
    struct shadow *shadow = allocate(sizeof *shadow);
    shadow->word_count = round_up(shared_bytes - SHARED_BASE, WORD) / WORD;
    shadow->words = allocate(shadow->word_count * sizeof *shadow->words);
    return shadow;
}

void shadow_reset(struct shadow *shadow) {
    memset(shadow->words, 0, shadow->word_count * sizeof *shadow->words);
    shadow->proxy_fenced = shadow->atomics = (struct clock){0};
    shadow->completions = 0;
}

void shadow_free(struct shadow *shadow) {
    free(shadow->words);
    free(shadow->bytes);
    free(shadow);
}

void synchronize_lanes(struct warp *w) {
    w->clock.of[w->index]++;
}

static void clock_join(struct clock *into, const struct clock *from) {
    for (unsigned i = 0; i < AGENTS; i++)
        into->of[i] = MAX(into->of[i], from->of[i]);
}

void release(struct warp *w, struct clock *into) {
    synchronize_lanes(w);
    clock_join(into, &w->clock);
}

void acquire(struct warp *w, const struct clock *from) {
    clock_join(&w->clock, from);
}

struct clock *atomic_clock(struct block *block) {
    return &block->shadow->atomics;
}

void run_proxy_fence(struct warp *w, const struct instruction *in) {
    if (in->space == SPACE_GLOBAL)
        return;
    struct clock *fenced = &w->block->shadow->proxy_fenced;
    clock_join(fenced, &w->clock);
    fenced->of[w->index] = ++w->clock.of[w->index];
}

struct stamp stamp_now(const struct warp *w, unsigned lane, uint32_t pc) {
    return (struct stamp){.time = w->clock.of[w->index], .pc = pc, .agent = w->index, .lane = lane};
}

struct stamp stamp_for_mbarrier(struct block *block, struct mbarrier *mbarrier) {
    unsigned agent = MAX_WARPS + (mbarrier - block->mbarriers.items) % (AGENTS - MAX_WARPS);
    uint32_t time = ++block->shadow->completions;
    mbarrier->gathering.of[agent] = time + 1;
    return (struct stamp){.time = time, .agent = agent, .lane = WHOLE_WARP};
}

static void split_word(struct shadow *shadow, size_t word) {
    if (!shadow->bytes)
        shadow->bytes = allocate(shadow->word_count * WORD * sizeof *shadow->bytes);
    for (size_t i = 0; i < WORD; i++)
        shadow->bytes[word * WORD + i] = shadow->words[word];
    shadow->words[word].split = true;
}

/* The cell that covers the start of a range, and in *size how many bytes it stands for. */
static inline struct cell *cell_at(struct shadow *shadow, uint32_t address, uint32_t end,
                                   uint32_t *size) {
    size_t offset = address - SHARED_BASE;
    struct cell *word = &shadow->words[offset / WORD];
    if (!word->split && offset % WORD == 0 && end - address >= WORD) {
        *size = WORD;
        return word;
    }
    if (!word->split)
        split_word(shadow, offset / WORD);
    *size = 1;
    return &shadow->bytes[offset];
}

/* Runs its body with `cell` for each cell of the range, which stands for `span` bytes from `at`. */
#define EACH_CELL(block, address, size)                    \
    struct cell *cell;                                     \
    for (uint32_t at = (address), end = at + (size), span; \
         at < end && (cell = cell_at((block)->shadow, at, end, &span), true); at += span)

static inline bool precedes(struct stamp earlier, const struct warp *w, struct stamp now) {
    return !earlier.time || earlier.time < w->clock.of[earlier.agent] ||
           (earlier.agent == now.agent && earlier.lane == now.lane);
}

static _Noreturn void report(struct warp *w, struct stamp now, const char *verb, uint32_t address,
                             const char *problem, uint32_t other_pc) {
    struct message other = {0};
    program_quote(w->machine->program, other_pc, &other);
    fault(w, now.lane, CUDA_ERROR_LAUNCH_FAILED,
          "shared-memory race: %s of address 0x%x (offset %u), %s, at %s", verb, address,
          address - SHARED_BASE, problem, other.text);
}

static _Noreturn void report_unordered(struct warp *w, struct stamp now, const char *verb,
                                       uint32_t address, struct stamp earlier, const char *did) {
    struct message problem = {0};
    if (earlier.agent >= MAX_WARPS) {
        message_add(&problem, "with no wait on the mbarrier of the copy that wrote it");
    } else {
        message_add(&problem, "with no barrier since ");
        describe_thread(earlier.agent, earlier.lane, &problem);
        message_add(&problem, " %s it", did);
    }
    report(w, now, verb, address, problem.text, earlier.pc);
}

static inline void check_against(struct warp *w, struct stamp now, const char *verb,
                                 uint32_t address, struct stamp earlier, const char *did) {
    if (!precedes(earlier, w, now) && !(earlier.strong && now.strong))
        report_unordered(w, now, verb, address, earlier, did);
}

static inline void check_read(struct warp *w, struct stamp now, uint32_t address,
                              const struct cell *cell) {
    if (cell->writes_in_flight)
        report(w, now, "read", address, "before the wait for the copy that writes it",
               cell->flight_pc);
    check_against(w, now, "read", address, cell->write, "wrote");
}

static inline void check_write(struct warp *w, struct stamp now, uint32_t address,
                               const struct cell *cell) {
    if (cell->reads_in_flight)
        report(w, now, "write", address, "before the wait for the operation that reads it",
               cell->flight_pc);
    check_against(w, now, "write", address, cell->write, "wrote");
    check_against(w, now, "write", address, cell->reads[0], "read");
    check_against(w, now, "write", address, cell->reads[1], "read");
}

/* How unlike two readers are: the same thread, warp or warpgroup, or not even that. */
static inline unsigned distance(struct stamp a, struct stamp b) {
    if (a.agent == b.agent)
        return a.lane != b.lane;
    return a.agent / WARPGROUP == b.agent / WARPGROUP ? 2 : 3;
}

/* Keeps the latest reader, and of the two before it the one least like it. */
static inline void record_read(struct cell *cell, struct stamp now) {
    struct stamp last = cell->reads[0], other = cell->reads[1];
    if (!other.time || distance(last, now) >= distance(other, now))
        cell->reads[1] = last;
    cell->reads[0] = now;
}

static inline void record_write(struct cell *cell, struct stamp now, bool needs_proxy_fence) {
    cell->write = now;
    cell->needs_proxy_fence = needs_proxy_fence;
}

void race_read(struct warp *w, unsigned lane, uint32_t address, uint32_t size, bool strong) {
    struct stamp now = stamp_now(w, lane, w->pc);
    now.strong = strong;
    EACH_CELL (w->block, address, size) {
        check_read(w, now, at, cell);
        record_read(cell, now);
    }
}

void race_write(struct warp *w, unsigned lane, uint32_t address, uint32_t size, bool strong,
                const void *data) {
    struct stamp now = stamp_now(w, lane, w->pc);
    now.strong = strong;
    bool changes = memcmp(w->block->shared + address, data, size) != 0;
    EACH_CELL (w->block, address, size) {
        if (cell->writes_in_flight)
            report(w, now, "write", at, "before the wait for the copy that writes it",
                   cell->flight_pc);
        if (changes || !cell->write.time)
            check_write(w, now, at, cell);
        else if (precedes(cell->write, w, now))
            continue;
        record_write(cell, now, true);
    }
}

void race_begin_read(struct warp *w, unsigned lane, uint32_t address, uint32_t size) {
    struct stamp now = stamp_now(w, lane, w->pc);
    const struct clock *fenced = &w->block->shadow->proxy_fenced;
    EACH_CELL (w->block, address, size) {
        check_read(w, now, at, cell);
        if (cell->needs_proxy_fence && cell->write.time >= fenced->of[cell->write.agent])
            report(w, now, "asynchronous read", at,
                   "with no fence.proxy.async since it was written", cell->write.pc);
        cell->reads_in_flight++;
        cell->flight_pc = w->pc;
    }
}

/* Replicas of an element may be copied by one instruction to one place. */
void race_begin_write(struct warp *w, unsigned lane, uint32_t address, uint32_t size) {
    struct stamp now = stamp_now(w, lane, w->pc);
    EACH_CELL (w->block, address, size) {
        if (cell->writes_in_flight && cell->flight_pc != w->pc)
            report(w, now, "write", at, "before the wait for the copy that writes it",
                   cell->flight_pc);
        if (cell->write.pc == w->pc)
            cell->write.time = 0;
        check_write(w, now, at, cell);
        cell->writes_in_flight++;
        cell->flight_pc = w->pc;
    }
}

void race_end_read(struct block *block, struct stamp stamp, uint32_t address, uint32_t size) {
    EACH_CELL (block, address, size) {
        cell->reads_in_flight--;
        record_read(cell, stamp);
    }
}

void race_end_write(struct block *block, struct stamp stamp, uint32_t address, uint32_t size) {
    EACH_CELL (block, address, size) {
        cell->writes_in_flight--;
        record_write(cell, stamp, false);
    }
}

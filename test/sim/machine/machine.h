/* The state of a running grid, and what an instruction's handler works with.
 *
 * A warp executes one instruction for all its active lanes at once. A register is 32 words of 64
 * bits, of which the bits above an instruction's type mean nothing: whoever reads, truncates. A
 * fault unwinds to machine_run. */
#ifndef SIM_MACHINE_MACHINE_H
#define SIM_MACHINE_MACHINE_H

#include "test/sim/heap.h"
#include "test/sim/machine/run.h"

#include <setjmp.h>

enum {
    LANES = 32,
    MAX_WARPS = 32,
    WARPGROUP = 4,
    BARRIERS = 16,
    SECTOR_BYTES = 32, /* the unit in which global memory is read and written */
    AGENTS = 63,       /* the warps, and then the copies that complete on each mbarrier */
};
#define ALL_LANES UINT32_MAX

#define ALL(lane) for (unsigned lane = 0; lane < LANES; lane++)
#define EACH_LANE(lane, mask)                                        \
    for (uint32_t lane##s_left = (mask), lane;                       \
         lane##s_left && (lane = __builtin_ctz(lane##s_left), true); \
         lane##s_left &= lane##s_left - 1)

/* A vector clock: what an agent did before its entry's time has happened before. */
struct clock {
    uint32_t of[AGENTS];
};

/* Lanes of one warp that are at the same instruction. */
struct path {
    uint32_t pc, lanes;
    uint32_t depth; /* of calls */
    bool gathering; /* waits for other lanes to come here */
    bool gave_way;  /* was polling, so the others go first */
};

/* A piece of an asynchronous copy between global and shared memory that is still in flight. */
struct transfer {
    enum {
        TRANSFER_LOAD,
        TRANSFER_STORE,
        TRANSFER_ARRIVAL, /* on an mbarrier, once the lane's earlier loads are done */
    } kind;
    uint32_t pc, lane;
    uint32_t group;  /* the commit that takes it */
    uint32_t shared; /* the address there */
    uint32_t size;
    uint32_t present; /* the leading bytes that are in global memory; a load fills the rest */
    uint32_t fill;
    enum type element; /* of a reduction */
    uint8_t *global;
};
typedef ARRAY(struct transfer) transfer_list;

/* Asynchronous copies that each lane commits in groups, and waits for. */
struct copy_queue {
    transfer_list transfers;
    uint32_t commits[LANES];
};

/* Sixteen bytes of shared memory that an unfinished wgmma reads. */
struct operand_chunk {
    uint32_t group, shared, pc;
};

/* Registers hold no value until first used, so that a new block need not fill them all. Those of an
 * unfinished wgmma have the state IN_FLIGHT + 2 * group, plus 1 if it only reads them. */
enum {
    REGISTER_UNSET,
    REGISTER_READY,
    REGISTER_IN_FLIGHT,
};

struct warp {
    struct machine *machine;
    struct block *block;
    unsigned index;

    const struct instruction *in; /* being executed */
    uint32_t pc, active;
    uint64_t (*registers)[LANES];
    uint32_t *states;
    uint8_t *local; /* lane after lane */
    uint32_t carry; /* a bit for each lane */

    uint32_t alive;
    unsigned path_count;
    struct path paths[LANES]; /* the first is the one that runs */
    bool at_barrier;
    bool polled;                /* since it last gave way */
    uint64_t polls, last_polls; /* digests of the addresses polled in this turn and the last */
    uint64_t cycles;

    struct clock clock;
    struct copy_queue copies, bulk_stores;
    ARRAY(struct operand_chunk) wgmma_chunks;
    uint32_t wgmma_commits, wgmma_retired;
    bool wgmma_fenced;
};

struct barrier {
    uint32_t arrived, waiting; /* sets of warps */
    uint32_t expected;         /* threads, or 0 for all */
    uint32_t votes, voters;
    struct clock clock;
};

struct mbarrier {
    uint32_t address, phase;
    int32_t expected, pending;
    int64_t pending_bytes;
    struct clock gathering, completed; /* of this phase's arrivals, and of the last one's */
    transfer_list loads;
};

struct block {
    uint64_t number;
    uint64_t last_spin; /* the round in which one of its warps last polled in vain */
    uint32_t id[3];
    uint32_t running; /* a set of warps */
    uint8_t *shared;  /* indexed by address */
    struct shadow *shadow;
    struct barrier barriers[BARRIERS];
    ARRAY(struct mbarrier) mbarriers;
    struct warp warps[];
};

struct machine {
    const struct launch *launch;
    const struct program *program;
    unsigned warp_count;
    uint32_t shared_end;
    uint64_t workspace; /* where the grid barrier of CUDA's cooperative groups counts, or 0 */
    ARRAY(struct block *) blocks; /* the first `resident` are running, and the rest spare */
    size_t resident;
    uint64_t started, rounds;
    bool progressed, spun;     /* in this round */
    struct allocation *recent; /* the last one touched */
    uint64_t instructions, cycles, longest_warp, sectors;
    struct message *report;
    CUresult status;
    jmp_buf escape;
};

#define AS_HANDLER(id, name, handler, ...) \
    void run_##handler(struct warp *w, const struct instruction *in);
OPCODES(AS_HANDLER)
#undef AS_HANDLER

/* fault.c */

/* Ends the launch. The report names the kernel, the instruction, the block and the thread. */
enum {
    WHOLE_WARP = LANES
};
_Noreturn void fault(struct warp *w, unsigned lane, CUresult status, const char *format, ...)
    PRINTF(4, 5);

/* For a form of an instruction that PTX does not have, or that is not modelled. */
_Noreturn void unsupported(struct warp *w, const char *what);
_Noreturn void report_deadlock(struct machine *machine);
void describe_thread(unsigned warp, unsigned lane, struct message *message);

/* registers.c */

/* Gives a register that is not ready its first value, or faults if a wgmma still owns it. */
void settle_register(struct warp *w, uint32_t number, bool writing);

/* Sets a register in the active lanes. */
void write_register(struct warp *w, uint32_t number, const uint64_t values[LANES]);

static inline uint32_t register_of(struct warp *w, unsigned operand, unsigned element) {
    const struct instruction *in = w->in;
    if (operand >= in->operand_count || element >= in->operands[operand].count)
        unsupported(w, "too few operands");
    return in->registers[in->operands[operand].first + element];
}

static inline unsigned width_of(const struct warp *w, uint32_t number) {
    return w->machine->program->registers.items[number].bits;
}

static inline const uint64_t *get_element(struct warp *w, unsigned operand, unsigned element) {
    return w->registers[register_of(w, operand, element)];
}

static inline const uint64_t *get(struct warp *w, unsigned operand) {
    return get_element(w, operand, 0);
}

static inline void put_element(struct warp *w, unsigned element, const uint64_t values[LANES]) {
    write_register(w, register_of(w, 0, element), values);
}

static inline void put(struct warp *w, const uint64_t values[LANES]) {
    put_element(w, 0, values);
}

static inline unsigned first_lane(uint32_t lanes) {
    return __builtin_ctz(lanes);
}

/* The lanes in which a predicate register is true, and in which an operand, `p` or `!p`, is. */
uint32_t true_lanes(const uint64_t values[LANES]);
uint32_t get_predicate(struct warp *w, unsigned operand);

/* Sets an element of the result to 1 in the given lanes, and to 0 in the other active ones. */
void put_predicate(struct warp *w, unsigned element, uint32_t lanes);
void put_uniform(struct warp *w, uint64_t value);

/* A 32-bit operand, or a descriptor, that must be the same in all active lanes. */
uint64_t get_uniform(struct warp *w, unsigned operand, enum type type);

/* flow.c */

/* Runs the warp until it ends, waits, polls or has had its share. */
void warp_run(struct warp *w);

/* Notes that the warp looked at an address that another agent may change. */
void note_poll(struct warp *w, uint64_t address);

/* barrier.c */
void barriers_note_exit(struct warp *w);

/* real.c */

/* Part 0 or 1 of each lane's value, where `type` is that of the part. */
void decode_lanes(const uint64_t bits[LANES], enum type type, unsigned part, bool flush,
                  double out[LANES]);

/* Applies the instruction's rounding and clamps, and ORs the result into that part of `out`. */
void encode_lanes(double values[LANES], enum type type, unsigned part, const struct instruction *in,
                  uint64_t out[LANES]);

/* The host's floating-point unit rounds to nearest, except between these two. */
void begin_rounding(enum rounding rounding);
void end_rounding(enum rounding rounding);

/* print.c */

/* Runs vprintf or __assertfail for one lane. */
void run_builtin(struct warp *w, unsigned lane, const struct function *callee);

#endif

/* An mbarrier's state is kept beside the block. Its eight bytes hold only a seal, by which a
 * missing mbarrier.init or a stray store is noticed. */
#include "test/sim/machine/mbarrier.h"

#include "test/sim/machine/copy.h"
#include "test/sim/machine/memory.h"
#include "test/sim/machine/race.h"

static const char seal[8] = {'m', 'b', 'a', 'r', 'r', 'i', 'e', 'r'};

enum {
    COUNT_LIMIT = (1 << 20) - 1 /* of arrivals and of bytes */
};

static struct mbarrier *find(struct block *block, uint32_t address) {
    EACH (mbarrier, block->mbarriers)
        if (mbarrier->address == address)
            return mbarrier;
    return NULL;
}

struct mbarrier *get_mbarrier(struct warp *w, unsigned operand, unsigned lane) {
    uint32_t address = locate_shared(w, operand, lane, sizeof seal, sizeof seal);
    struct mbarrier *mbarrier = find(w->block, address);
    if (!mbarrier || memcmp(w->block->shared + address, seal, sizeof seal) != 0)
        fault(w, lane, CUDA_ERROR_LAUNCH_FAILED, "the mbarrier at 0x%x %s", address,
              mbarrier ? "was invalidated or overwritten" : "is not initialised");
    race_read(w, lane, address, sizeof seal, true);
    return mbarrier;
}

void mbarrier_update(struct warp *w, struct mbarrier *mbarrier, int64_t arrivals, int64_t bytes) {
    int64_t pending = mbarrier->pending + arrivals;
    mbarrier->pending_bytes += bytes;
    if (pending < 0 || pending > COUNT_LIMIT || llabs(mbarrier->pending_bytes) > COUNT_LIMIT)
        fault(w, WHOLE_WARP, CUDA_ERROR_LAUNCH_FAILED,
              "the mbarrier at 0x%x is out of range: phase %u would lack %lld arrivals and %lld "
              "bytes",
              mbarrier->address, mbarrier->phase, (long long)pending,
              (long long)mbarrier->pending_bytes);
    mbarrier->pending = (int32_t)pending;
    w->machine->progressed = true;
    if (mbarrier->pending == 0 && mbarrier->pending_bytes == 0) {
        mbarrier->phase++;
        mbarrier->pending = mbarrier->expected;
        mbarrier->completed = mbarrier->gathering;
    }
}

static void check_idle(struct warp *w, unsigned lane, const struct mbarrier *mbarrier) {
    if (mbarrier->loads.count)
        fault(w, lane, CUDA_ERROR_LAUNCH_FAILED,
              "the mbarrier at 0x%x is given up while a copy has yet to complete on it",
              mbarrier->address);
}

void run_mbarrier_init(struct warp *w, const struct instruction *in) {
    (void)in;
    EACH_LANE (lane, w->active) {
        uint32_t address = locate_shared(w, 0, lane, sizeof seal, sizeof seal);
        int32_t count = (int32_t)get(w, 1)[lane];
        if (count < 1 || count > COUNT_LIMIT)
            fault(w, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION, "an mbarrier cannot count to %d", count);
        race_write(w, lane, address, sizeof seal, false, seal);
        memcpy(w->block->shared + address, seal, sizeof seal);

        if (!find(w->block, address))
            APPEND(w->block->mbarriers, (struct mbarrier){.address = address});
        struct mbarrier *mbarrier = find(w->block, address);
        check_idle(w, lane, mbarrier);
        *mbarrier = (struct mbarrier){
            .address = address, .expected = count, .pending = count, .loads = mbarrier->loads};
    }
}

void run_mbarrier_invalidate(struct warp *w, const struct instruction *in) {
    (void)in;
    EACH_LANE (lane, w->active) {
        uint32_t address = locate_shared(w, 0, lane, sizeof seal, sizeof seal);
        const struct mbarrier *mbarrier = find(w->block, address);
        if (mbarrier)
            check_idle(w, lane, mbarrier);
        fill_pattern(w->block->shared + address, sizeof seal, POISON);
    }
}

/* The result, which test_wait can take in place of a parity, is the phase arrived in. */
void run_mbarrier_arrive(struct warp *w, const struct instruction *in) {
    uint64_t phases[LANES];
    EACH_LANE (lane, w->active) {
        struct mbarrier *mbarrier = get_mbarrier(w, 1, lane);
        int64_t amount = in->operand_count > 2 ? (uint32_t)get(w, 2)[lane] : 1;
        int64_t arrivals = has(in, FLAG_EXPECT_TX) ? 1 : amount;
        phases[lane] = mbarrier->phase;
        if (in->opcode == OP_MBARRIER_DROP)
            mbarrier->expected -= (int32_t)MIN(arrivals, mbarrier->expected);
        if (!has(in, FLAG_RELAXED))
            release(w, &mbarrier->gathering);
        mbarrier_update(w, mbarrier, -arrivals, has(in, FLAG_EXPECT_TX) ? amount : 0);
    }
    put(w, phases);
}

void run_mbarrier_transact(struct warp *w, const struct instruction *in) {
    EACH_LANE (lane, w->active) {
        int64_t bytes = (uint32_t)get(w, 1)[lane];
        mbarrier_update(w, get_mbarrier(w, 0, lane), 0,
                        in->opcode == OP_MBARRIER_EXPECT ? bytes : -bytes);
    }
}

/* Copies complete as late as they can: here, when someone would otherwise have to wait. */
void run_mbarrier_test(struct warp *w, const struct instruction *in) {
    uint32_t over = 0;
    const struct mbarrier *seen = NULL;
    EACH_LANE (lane, w->active) {
        struct mbarrier *mbarrier = get_mbarrier(w, 1, lane);
        uint32_t parity = get(w, 2)[lane] & 1;
        if (mbarrier->phase % 2 == parity && mbarrier != seen)
            complete_copies(w, mbarrier);
        if (mbarrier->phase % 2 == parity) {
            note_poll(w, mbarrier->address);
        } else {
            over |= 1u << lane;
            if (mbarrier != seen && !has(in, FLAG_RELAXED))
                acquire(w, &mbarrier->completed);
        }
        seen = mbarrier;
    }
    put_predicate(w, 0, over);
}

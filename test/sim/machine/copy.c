#include "test/sim/machine/copy.h"

#include "test/sim/machine/mbarrier.h"
#include "test/sim/machine/memory.h"
#include "test/sim/machine/race.h"

enum {
    BULK_UNIT = 16,
};

static void finish_load(struct block *block, const struct transfer *load, struct stamp stamp) {
    uint8_t *target = block->shared + load->shared;
    if (load->present)
        memcpy(target, load->global, load->present);
    fill_pattern(target + load->present, load->size - load->present, load->fill);
    stamp.pc = load->pc;
    race_end_write(block, stamp, load->shared, load->size);
}

static void finish_store(struct warp *w, const struct transfer *store) {
    const struct instruction *in = &w->machine->program->code.items[store->pc];
    const uint8_t *source = w->block->shared + store->shared;
    unsigned step = bytes_of(store->element);
    if (in->opcode == OP_BULK_REDUCE) {
        for (uint32_t at = 0; at < store->present; at += step) {
            uint64_t old = read_bytes(store->global + at, step),
                     value = read_bytes(source + at, step);
            write_bytes(store->global + at, step, combine(w, in->mode, store->element, old, value));
        }
    } else if (store->present) {
        memcpy(store->global, source, store->present);
    }
    race_end_read(w->block, stamp_now(w, store->lane, store->pc), store->shared, store->size);
}

static void commit(struct warp *w, struct copy_queue *queue) {
    EACH_LANE (lane, w->active)
        queue->commits[lane]++;
}

/* Finishes, for each active lane, all but its latest groups. */
static void wait_for_groups(struct warp *w, struct copy_queue *queue, uint32_t latest) {
    size_t kept = 0;
    EACH (transfer, queue->transfers) {
        bool due = w->active >> transfer->lane & 1 && transfer->kind != TRANSFER_ARRIVAL &&
                   queue->commits[transfer->lane] - transfer->group > latest;
        if (!due)
            queue->transfers.items[kept++] = *transfer;
        else if (transfer->kind == TRANSFER_LOAD)
            finish_load(w->block, transfer, stamp_now(w, transfer->lane, transfer->pc));
        else
            finish_store(w, transfer);
    }
    queue->transfers.count = kept;
    w->machine->progressed = true;
}

static void enqueue(struct warp *w, struct copy_queue *queue, struct transfer transfer) {
    transfer.pc = w->pc;
    transfer.group = queue->commits[transfer.lane];
    APPEND(queue->transfers, transfer);
}

/* The optional fourth operand is the number of bytes to read, or a predicate that says none. */
static uint32_t source_size(struct warp *w, const struct instruction *in, unsigned lane,
                            uint32_t size) {
    if (in->operand_count - has(in, FLAG_CACHE_HINT) < 4)
        return size;
    uint32_t value = (uint32_t)get(w, 3)[lane];
    if (width_of(w, register_of(w, 3, 0)) == 1)
        return value & 1 ? 0 : size;
    if (value > size)
        fault(w, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION, "a source size of %u in a copy of %u bytes",
              value, size);
    return value;
}

void run_copy(struct warp *w, const struct instruction *in) {
    uint32_t size = get_uniform(w, 2, TYPE_U32), total = 0;
    if (size != 16 && (has(in, FLAG_CG) || (size != 4 && size != 8)))
        unsupported(w, "the size must be 16, or with .ca also 4 or 8");
    EACH_LANE (lane, w->active) {
        struct transfer load = {.kind = TRANSFER_LOAD, .lane = lane, .size = size};
        load.shared = locate_shared(w, 0, lane, size, size);
        load.present = source_size(w, in, lane, size);
        if (load.present)
            load.global =
                locate(w, lane, SPACE_GLOBAL, get_address(w, 1, lane), load.present, size).bytes;
        race_begin_write(w, lane, load.shared, size);
        enqueue(w, &w->copies, load);
        total += load.present;
    }
    w->machine->sectors += total / SECTOR_BYTES;
}

void run_copy_commit(struct warp *w, const struct instruction *in) {
    (void)in;
    commit(w, &w->copies);
}

void run_copy_wait(struct warp *w, const struct instruction *in) {
    if (in->opcode == OP_COPY_WAIT_ALL)
        commit(w, &w->copies);
    wait_for_groups(w, &w->copies, in->opcode == OP_COPY_WAIT ? get_uniform(w, 0, TYPE_U32) : 0);
}

void run_copy_arrive(struct warp *w, const struct instruction *in) {
    EACH_LANE (lane, w->active) {
        struct mbarrier *mbarrier = get_mbarrier(w, 0, lane);
        if (!has(in, FLAG_NOINC))
            mbarrier_update(w, mbarrier, 1, 0);
        release(w, &mbarrier->gathering);
        enqueue(
            w, &w->copies,
            (struct transfer){.kind = TRANSFER_ARRIVAL, .lane = lane, .shared = mbarrier->address});
    }
}

/* Makes each lane's first pending arrival on the mbarrier, after the loads that come before it. */
static void complete_arrivals(struct warp *waiter, struct warp *owner, struct mbarrier *mbarrier) {
    transfer_list *transfers = &owner->copies.transfers;
    uint32_t due = 0, phase = mbarrier->phase;
    EACH (transfer, *transfers)
        if (transfer->kind == TRANSFER_ARRIVAL && transfer->shared == mbarrier->address)
            due |= 1u << transfer->lane;
    if (!due)
        return;

    struct stamp stamp = stamp_for_mbarrier(owner->block, mbarrier);
    size_t kept = 0;
    EACH (transfer, *transfers) {
        bool is_due = due >> transfer->lane & 1 && mbarrier->phase == phase;
        if (is_due && transfer->kind == TRANSFER_LOAD) {
            finish_load(owner->block, transfer, stamp);
        } else if (is_due && transfer->shared == mbarrier->address) {
            mbarrier_update(waiter, mbarrier, -1, 0);
            due &= ~(1u << transfer->lane);
        } else {
            transfers->items[kept++] = *transfer;
        }
    }
    transfers->count = kept;
}

/* Stops at the end of the phase, so that bytes it did not expect stay in flight and are noticed. */
static void complete_bulk_loads(struct warp *w, struct mbarrier *mbarrier) {
    transfer_list *loads = &mbarrier->loads;
    if (!loads->count || mbarrier->pending > 0)
        return;
    struct stamp stamp = stamp_for_mbarrier(w->block, mbarrier);
    size_t done = 0;
    for (uint32_t phase = mbarrier->phase; done < loads->count && mbarrier->phase == phase;
         done++) {
        finish_load(w->block, &loads->items[done], stamp);
        mbarrier_update(w, mbarrier, 0, -(int64_t)loads->items[done].size);
    }
    loads->count -= done;
    memmove(loads->items, loads->items + done, loads->count * sizeof *loads->items);
}

void complete_copies(struct warp *w, struct mbarrier *mbarrier) {
    uint32_t phase = mbarrier->phase;
    for (unsigned i = 0; i < w->machine->warp_count && mbarrier->phase == phase; i++)
        complete_arrivals(w, &w->block->warps[i], mbarrier);
    if (mbarrier->phase == phase)
        complete_bulk_loads(w, mbarrier);
}

void queue_bulk(struct warp *w, struct mbarrier *mbarrier, struct transfer transfer) {
    if (mbarrier) {
        transfer.kind = TRANSFER_LOAD;
        transfer.pc = w->pc;
        race_begin_write(w, transfer.lane, transfer.shared, transfer.size);
        APPEND(mbarrier->loads, transfer);
    } else {
        transfer.kind = TRANSFER_STORE;
        race_begin_read(w, transfer.lane, transfer.shared, transfer.size);
        enqueue(w, &w->bulk_stores, transfer);
    }
    w->machine->sectors += transfer.present && transfer.shared % SECTOR_BYTES == 0;
}

static void copy_range(struct warp *w, unsigned lane, struct mbarrier *mbarrier) {
    unsigned shared_operand = !mbarrier, global_operand = !shared_operand;
    uint32_t size = (uint32_t)get(w, 2)[lane];
    if (size % BULK_UNIT)
        fault(w, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION, "%u bytes is not a multiple of 16", size);
    uint32_t shared = locate_shared(w, shared_operand, lane, size, BULK_UNIT);
    uint8_t *global =
        locate(w, lane, SPACE_GLOBAL, get_address(w, global_operand, lane), size, BULK_UNIT).bytes;
    for (uint32_t at = 0; at < size; at += BULK_UNIT)
        queue_bulk(w, mbarrier,
                   (struct transfer){.lane = lane,
                                     .shared = shared + at,
                                     .global = global + at,
                                     .size = BULK_UNIT,
                                     .present = BULK_UNIT,
                                     .element = w->in->types[0]});
}

void run_bulk_copy(struct warp *w, const struct instruction *in) {
    bool loads = in->space == SPACE_SHARED, tensor = has(in, FLAG_TENSOR);
    if (in->opcode == OP_BULK_REDUCE && (loads || (!tensor && !bytes_of(in->types[0]))))
        unsupported(w, "a reduction needs a type, and a global destination");
    EACH_LANE (lane, w->active) {
        struct mbarrier *mbarrier = loads ? get_mbarrier(w, tensor ? 2 : 3, lane) : NULL;
        if (tensor)
            copy_tensor(w, lane, mbarrier);
        else
            copy_range(w, lane, mbarrier);
    }
}

void run_bulk_commit(struct warp *w, const struct instruction *in) {
    (void)in;
    commit(w, &w->bulk_stores);
}

void run_bulk_wait(struct warp *w, const struct instruction *in) {
    (void)in;
    wait_for_groups(w, &w->bulk_stores, get_uniform(w, 0, TYPE_U32));
}

static void check_none(struct warp *w, const transfer_list *transfers) {
    if (!transfers->count)
        return;
    w->pc = transfers->items->pc;
    fault(w, WHOLE_WARP, CUDA_ERROR_LAUNCH_FAILED,
          "the block ends, and gives up its shared memory, with no wait for this bulk copy");
}

void check_copies_finished(struct block *block) {
    for (unsigned i = 0; i < block->warps->machine->warp_count; i++)
        check_none(&block->warps[i], &block->warps[i].bulk_stores.transfers);
    EACH (mbarrier, block->mbarriers)
        check_none(block->warps, &mbarrier->loads);
}

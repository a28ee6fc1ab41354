/* Reductions and scans. Both work up the bits of the axis: registers are combined in the thread,
 * lanes by shuffles, and warps through shared memory. An op folds several tiles at once, so the
 * unit here is a row: one element of each. */
#include "codegen/nvptx/emit/lower.h"
#include "codegen/nvptx/scratch.h"

typedef LLVMValueRef *row;

struct fold {
    struct lowering *l;
    const struct ir_op *op;
    const struct layout *layout;
    struct fold_bits bits;
    int width;
    int scratch_used;
};

static struct fold start(struct lowering *l, const struct ir_op *op) {
    return (struct fold){l, op, op->operands[0]->layout, fold_bits_of(op), op->operand_count, 0};
}

static row new_row(const struct fold *f, int rows) {
    return NEW_ARRAY(f->l->llvm->arena, LLVMValueRef, (size_t)rows * (size_t)f->width);
}

static enum ir_elem elem_of(const struct fold *f, int i) {
    return f->op->operands[i]->type.elem;
}

static uint32_t thread_bit_of(const struct fold *f, uint32_t index_bit) {
    return 1U << linear_find(f->layout->threads, f->layout->thread_bits, index_bit);
}

static uint32_t thread_bits_of(const struct fold *f, uint32_t index_bits) {
    return (uint32_t)low_bits(f->layout->thread_bits) &
           ~layout_threads_without(f->layout, index_bits);
}

static row operand_row(const struct fold *f, uint32_t index) {
    row values = new_row(f, 1);
    for (int i = 0; i < f->width; i++)
        values[i] = get(f->l, f->op->operands[i], index);
    return values;
}

static row combine(const struct fold *f, row left, row right) {
    row values = new_row(f, 2);
    for (int i = 0; i < f->width; i++) {
        values[i] = left[i];
        values[f->width + i] = right[i];
    }
    lower_region(f->l, f->op, values, values);
    return values;
}

static row select_row(const struct fold *f, LLVMValueRef condition, row yes, row no) {
    row values = new_row(f, 1);
    for (int i = 0; i < f->width; i++)
        values[i] = BUILD(f->l->llvm, Select, condition, yes[i], no[i]);
    return values;
}

static row shuffle_row(const struct fold *f, enum shuffle_kind kind, row own, LLVMValueRef lane) {
    row values = new_row(f, 1);
    for (int i = 0; i < f->width; i++)
        values[i] = shuffle(f->l, kind, own[i], elem_of(f, i), lane);
    return values;
}

/* Partial results in shared memory, named by the index bits `named`. The bits `meeting`, of the
 * warps that meet, go lowest, so that a thread's reads are neighbours. */
struct meeting {
    uint32_t named, warps;
    LLVMValueRef own, first; /* the entry that this thread writes, and the first that it reads */
    int start;
};

static uint32_t entry_of(const struct meeting *m, uint32_t index) {
    return gather_bits(index, m->named & ~m->warps) << count_bits(m->warps) |
           gather_bits(index, m->warps);
}

static LLVMValueRef thread_entry(const struct fold *f, const struct meeting *m, uint32_t bits) {
    uint32_t entries[LANE_BITS + MAX_WARP_BITS] = {0};
    for (int i = 0; i < f->layout->thread_bits; i++)
        entries[i] = entry_of(m, f->layout->threads[i] & bits);
    return thread_apply(f->l, entries, f->layout->thread_bits);
}

static struct meeting call_meeting(struct fold *f, uint32_t named, uint32_t warps) {
    struct meeting m = {.named = named, .warps = warps, .start = f->scratch_used};
    m.own = thread_entry(f, &m, named);
    m.first = thread_entry(f, &m, named & ~warps);
    for (int i = 0; i < f->width; i++)
        f->scratch_used += partial_bytes(elem_of(f, i), named);
    INVARIANT(f->scratch_used <= f->op->shared_size);
    return m;
}

static LLVMValueRef entry_address(const struct fold *f, const struct meeting *m, int operand,
                                  LLVMValueRef entry, uint32_t index) {
    struct llvm *llvm = f->l->llvm;
    int bytes = ir_bytes(elem_of(f, operand));
    int64_t offset = m->start + (int64_t)entry_of(m, index) * bytes;
    for (int i = 0; i < operand; i++)
        offset += partial_bytes(elem_of(f, i), m->named);
    LLVMValueRef address =
        BUILD(llvm, Add, scratch_of(f->l, f->op), llvm_with(llvm, LLVMMul, entry, bytes));
    return llvm_with(llvm, LLVMAdd, address, offset);
}

static void post(const struct fold *f, const struct meeting *m, uint32_t index, row values) {
    LLVMValueRef speaks = thread_lacks(f->l, layout_threads_without(f->layout, m->named));
    for (int i = 0; i < f->width; i++)
        store_element(f->l, entry_address(f, m, i, m->own, index), elem_of(f, i), values[i],
                      speaks);
}

/* The rows of all the warps that met, in the order of the axis. */
static row *collect(const struct fold *f, const struct meeting *m, uint32_t index) {
    int count = 1 << count_bits(m->warps);
    row *rows = NEW_ARRAY(f->l->llvm->arena, row, count);
    for (int warp = 0; warp < count; warp++)
        rows[warp] = new_row(f, 1);
    for (int i = 0; i < f->width; i++) {
        int bytes = ir_bytes(elem_of(f, i));
        int run = MIN(count, VECTOR_BYTES / bytes);
        LLVMValueRef address = entry_address(f, m, i, m->first, index);
        for (int warp = 0; warp < count; warp += run) {
            LLVMValueRef elements[MOST_ELEMENTS] = {0};
            struct words words = words_for(f->l, elem_of(f, i), run);
            shared_load(f->l, llvm_with(f->l->llvm, LLVMAdd, address, (int64_t)warp * bytes),
                        &words);
            unpack(f->l, &words, elem_of(f, i), elements, run);
            for (int k = 0; k < run; k++)
                rows[warp + k][i] = elements[k];
        }
    }
    return rows;
}

/* ---- Reductions ---- */

/* Short chains, then a tree. In a chain each multiply fuses with its addition, and few values are
 * live at once. */
static row combine_all(const struct fold *f, row *rows, int count) {
    enum {
        LONGEST_CHAIN = 16
    };
    if (count > LONGEST_CHAIN) {
        row left = combine_all(f, rows, count / 2);
        return combine(f, left, combine_all(f, rows + count / 2, count / 2));
    }
    row total = rows[0];
    for (int i = 1; i < count; i++)
        total = combine(f, total, rows[i]);
    return total;
}

static row reduce_registers(const struct fold *f, uint32_t index) {
    row *rows = NEW_ARRAY(f->l->llvm->arena, row, 1 << count_bits(f->bits.slots));
    int count = 0;
    EACH_SUBSET (along, f->bits.slots)
        rows[count++] = operand_row(f, index | along);
    return combine_all(f, rows, count);
}

/* Whether the region is one op that gives the same bits whichever operand is on the left. */
static bool commutes(const struct fold *f) {
    const struct ir_block *region = f->op->regions[0];
    const struct ir_op *only = region->first;
    return f->width == 1 && only->next == region->last && ir_has_trait(only, IR_COMMUTES) &&
           only->operands[0] != only->operands[1] && ir_home(only->operands[0]) == region &&
           ir_home(only->operands[1]) == region;
}

/* A butterfly over the `lanes` bits of the thread's number. It is right in the lanes that have none
 * of them, and `to_all` makes the others agree, bit for bit. A multiply fused into one lane's first
 * addition would spoil that, so nothing fuses here. */
static row reduce_lanes(const struct fold *f, row values, uint32_t lanes, bool to_all) {
    struct llvm *llvm = f->l->llvm;
    const struct llvm_target *target = llvm->target;
    struct llvm_target unfused = *target;
    unfused.fp_fusion &= !commutes(f);
    llvm->target = &unfused;
    EACH_BIT (bit, lanes)
        values = combine(f, values, shuffle_row(f, SHUFFLE_XOR, values, llvm_i32(llvm, 1 << bit)));
    llvm->target = target;
    if (!lanes || !to_all || commutes(f))
        return values;
    return shuffle_row(f, SHUFFLE_FROM, values,
                       llvm_with(llvm, LLVMAnd, f->l->thread, ~lanes & (WARP_SIZE - 1)));
}

/* With many warps, each lane reads one partial result and the lanes combine them. */
static row reduce_warps(const struct fold *f, const struct meeting *m, uint32_t index) {
    int bits = count_bits(m->warps);
    uint32_t idle = layout_threads_without(f->layout, m->named) & (WARP_SIZE - 1);
    bool is_cheap = commutes(f) ? bits <= 4 : bits <= 2;
    if (is_cheap || count_bits(idle) < bits)
        return combine_all(f, collect(f, m, index), 1 << bits);
    uint32_t entries[LANE_BITS] = {0};
    uint32_t lanes = 0;
    EACH_BIT (lane, idle) {
        if (count_bits(lanes) < bits) {
            entries[lane] = 1U << count_bits(lanes);
            lanes |= 1U << lane;
        }
    }
    LLVMValueRef entry = BUILD(f->l->llvm, Or, m->first, thread_apply(f->l, entries, LANE_BITS));
    row values = new_row(f, 1);
    for (int i = 0; i < f->width; i++)
        values[i] = load_element(f->l, entry_address(f, m, i, entry, index), elem_of(f, i));
    return reduce_lanes(f, values, lanes, true);
}

static void set_results(const struct fold *f, uint32_t index, row values) {
    for (int i = 0; i < f->width; i++)
        set(f->l, f->op->results[i], index, values[i]);
}

void lower_reduce(struct lowering *l, const struct ir_op *op) {
    struct fold f = start(l, op);
    struct ir_type type = op->operands[0]->type;
    uint32_t kept = ir_index_mask(type) & ~ir_axis_mask(type, op->attr.axis);
    uint32_t slots = layout_slot_mask(f.layout) & kept;
    struct meeting m = {0};
    if (f.bits.warps)
        m = call_meeting(&f, partial_bits(op), f.bits.warps);
    EACH_SUBSET (index, slots) {
        row values = reduce_lanes(&f, reduce_registers(&f, index), thread_bits_of(&f, f.bits.lanes),
                                  !m.warps);
        if (m.warps)
            post(&f, &m, index, values);
        else
            set_results(&f, gather_bits(index, kept), values);
    }
    if (!m.warps)
        return;
    barrier(l);
    EACH_SUBSET (index, slots)
        set_results(&f, gather_bits(index, kept), reduce_warps(&f, &m, index));
}

/* ---- Scans ----
 *
 * The lowest registers along the axis are a chunk, scanned in order. Then, bit by bit, the groups
 * of chunks double: each chunk keeps the total of its group, and what comes before it there. */

struct chunk {
    row total;
    row before;              /* NULL where nothing can come before */
    LLVMValueRef has_before; /* NULL if something surely does */
};

struct scan {
    struct fold f;
    uint32_t flip;  /* XORed into an index, puts the axis in the order of the scan */
    uint32_t slots; /* that name a chunk */
    uint32_t done;  /* the bits of the axis within a group */
    struct chunk *chunks;
};

static struct chunk *chunk_at(const struct scan *s, uint32_t index) {
    return &s->chunks[gather_bits(index, s->slots)];
}

/* Puts `earlier` before the chunk where `condition` holds; everywhere, if that is NULL. */
static void prepend(const struct fold *f, struct chunk *chunk, row earlier,
                    LLVMValueRef condition) {
    if (!chunk->before) {
        chunk->before = earlier;
        chunk->has_before = condition;
        return;
    }
    row joined = combine(f, earlier, chunk->before);
    if (chunk->has_before)
        joined = select_row(f, chunk->has_before, joined, earlier);
    chunk->before = condition ? select_row(f, condition, joined, chunk->before) : joined;
    if (chunk->has_before)
        chunk->has_before = condition ? BUILD(f->l->llvm, Or, chunk->has_before, condition) : NULL;
}

/* Gives the group at `index` its new total, and its chunks what may come before them. */
static void grow_group(const struct scan *s, uint32_t index, row total, row earlier,
                       LLVMValueRef condition) {
    EACH_SUBSET (within, s->slots & s->done) {
        struct chunk *chunk = chunk_at(s, index | within);
        chunk->total = total;
        if (earlier)
            prepend(&s->f, chunk, earlier, condition);
    }
}

static void scan_register_bit(const struct scan *s, uint32_t bit) {
    EACH_SUBSET (index, s->slots & ~s->done & ~bit) {
        uint32_t first = index | (s->flip & bit);
        row left = chunk_at(s, first)->total;
        row total = combine(&s->f, left, chunk_at(s, first ^ bit)->total);
        grow_group(s, first, total, NULL, NULL);
        grow_group(s, first ^ bit, total, left, NULL);
    }
}

static void scan_lane_bit(const struct scan *s, uint32_t bit) {
    const struct fold *f = &s->f;
    struct llvm *llvm = f->l->llvm;
    uint32_t lane = thread_bit_of(f, bit);
    LLVMValueRef is_later = thread_lacks(f->l, lane);
    if (!s->flip)
        is_later = BUILD(llvm, Not, is_later);
    EACH_SUBSET (index, s->slots & ~s->done) {
        row own = chunk_at(s, index)->total;
        row other = shuffle_row(f, SHUFFLE_XOR, own, llvm_i32(llvm, lane));
        row left = commutes(f) ? own : select_row(f, is_later, other, own);
        row right = commutes(f) ? other : select_row(f, is_later, own, other);
        grow_group(s, index, combine(f, left, right), other, is_later);
    }
}

static void scan_warp_bits(struct scan *s, uint32_t warps) {
    struct fold *f = &s->f;
    struct llvm *llvm = f->l->llvm;
    int last = (1 << count_bits(warps)) - 1;
    int flip = s->flip ? last : 0;
    struct meeting m = call_meeting(f, ir_index_mask(f->op->operands[0]->type) & ~s->done, warps);
    EACH_SUBSET (index, s->slots & ~s->done)
        post(f, &m, index, chunk_at(s, index)->total);
    barrier(f->l);
    LLVMValueRef place = llvm_with(llvm, LLVMXor, thread_entry(f, &m, warps), flip);
    EACH_SUBSET (index, s->slots & ~s->done) {
        row *rows = collect(f, &m, index);
        row total = rows[flip];
        row earlier = total;
        for (int warp = 1; warp <= last; warp++) {
            earlier = select_row(f, llvm_test(llvm, LLVMIntUGE, place, warp), total, earlier);
            total = combine(f, total, rows[warp ^ flip]);
        }
        grow_group(s, index, total, earlier, llvm_test(llvm, LLVMIntNE, place, 0));
    }
}

/* The lowest run of consecutive bits of `mask`, if it starts at `bit`. */
static uint32_t run_from(uint32_t mask, uint32_t bit) {
    return mask & ~(mask + bit) & -bit & (mask & bit ? ~0U : 0);
}

static void scan_chunks(struct scan *s, uint32_t axis) {
    while (axis & ~s->done) {
        uint32_t bits = axis & ~s->done & -(axis & ~s->done);
        if (bits & s->f.bits.slots) {
            scan_register_bit(s, bits);
        } else if (bits & s->f.bits.lanes) {
            scan_lane_bit(s, bits);
        } else {
            bits = run_from(s->f.bits.warps, bits);
            scan_warp_bits(s, bits);
        }
        s->done |= bits;
    }
}

void lower_scan(struct lowering *l, const struct ir_op *op) {
    struct scan s = {.f = start(l, op)};
    uint32_t axis = ir_axis_mask(op->operands[0]->type, op->attr.axis);
    uint32_t slots = layout_slot_mask(s.f.layout);
    uint32_t inner = run_from(s.f.bits.slots, axis & -axis);
    row *running = NEW_ARRAY(l->llvm->arena, row, 1 << count_bits(slots));
    s.flip = op->attr.flags & IR_REVERSE ? axis : 0;
    s.slots = slots & ~inner;
    s.done = inner;
    s.chunks = NEW_ARRAY(l->llvm->arena, struct chunk, 1 << count_bits(s.slots));
    EACH_SUBSET (step, slots) {
        uint32_t index = step ^ (s.flip & inner);
        struct chunk *chunk = chunk_at(&s, index);
        row own = operand_row(&s.f, index);
        chunk->total = chunk->total ? combine(&s.f, chunk->total, own) : own;
        running[gather_bits(index, slots)] = chunk->total;
    }
    scan_chunks(&s, axis);
    EACH_SUBSET (index, slots) {
        const struct chunk *chunk = chunk_at(&s, index);
        row own = running[gather_bits(index, slots)];
        row values = chunk->before ? combine(&s.f, chunk->before, own) : own;
        if (chunk->has_before)
            values = select_row(&s.f, chunk->has_before, values, own);
        set_results(&s.f, index, values);
    }
}

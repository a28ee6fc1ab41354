/* Barriers, by analysis. A walk keeps the accesses made since the last barrier, and puts one before
 * an op that could race with any of them. A loop's body is walked again, knowing what a trip leaves
 * behind, until that stops growing.
 *
 * An asynchronous copy writes when it is waited for, and a wgmma reads until it is. A ring's copies
 * go to a stage that this trip does not read, so they race only with reads of an earlier trip.
 *
 * Global memory is watched too, a parameter at a time. A kernel may count on reading back what it
 * stored, as it can where each element stays with one thread; if the layouts chosen here give that
 * element to two threads, a barrier makes up for it. */
#include "base/map.h"
#include "codegen/nvptx/gpu.h"

enum touch_kind {
    TOUCH_READ = 1 << 0,
    TOUCH_WRITE = 1 << 1,
    TOUCH_COPY = 1 << 2,    /* starts to fill a stage of a ring */
    TOUCH_ARRIVAL = 1 << 3, /* the copies into the current stage are complete */
    TOUCH_STAGE = 1 << 4,   /* reads the current stage */
    TOUCH_ATOMIC = 1 << 5,
    TOUCH_UNFENCED = 1 << 6, /* a write that the asynchronous proxy may not see, barrier or no */
};

/* How an access deals global memory out among the threads. */
struct deal {
    const struct layout *layout; /* NULL for a scalar, which the first thread has */
    int lead;                    /* the index bit that tells neighbours in memory apart, or -1 */
    int element_bytes, count;
    bool is_shared; /* several threads read one element */
};

struct touch {
    enum touch_kind kind;
    const struct ir_op *owner; /* of the shared memory; NULL for global memory */
    int param;                 /* in global memory; -1 if it is not known */
    struct deal deal;
};

typedef VECTOR(struct touch) touches;

struct walker {
    struct gpu *gpu;
    struct map loops; /* from each loop to the touches that its trips may start with */
};

static bool same_threads(const struct deal *a, const struct deal *b) {
    if (!a->layout || !b->layout)
        return a->layout == b->layout;
    return a->lead == b->lead && layout_same_threads(a->layout, b->layout);
}

static bool same_size(const struct deal *a, const struct deal *b) {
    return a->element_bytes == b->element_bytes && a->count == b->count;
}

static bool same_touch(const struct touch *a, const struct touch *b) {
    return a->kind == b->kind && a->owner == b->owner && a->param == b->param &&
           a->deal.is_shared == b->deal.is_shared && same_size(&a->deal, &b->deal) &&
           same_threads(&a->deal, &b->deal);
}

static void add(struct gpu *gpu, touches *list, struct touch touch) {
    for (int i = 0; i < list->count; i++)
        if (same_touch(&list->items[i], &touch))
            return;
    PUSH(gpu->arena, *list, touch);
}

static void add_all(struct gpu *gpu, touches *list, touches more) {
    for (int i = 0; i < more.count; i++)
        add(gpu, list, more.items[i]);
}

/* Two parameters may be one array, which a kernel then updates in place, a tile at a time. */
static bool may_be_in_place(const struct touch *earlier, const struct touch *later) {
    return earlier->kind == TOUCH_READ && later->kind == TOUCH_WRITE && earlier->deal.lead >= 0 &&
           later->deal.lead >= 0 && same_size(&earlier->deal, &later->deal);
}

static bool races_in_global(const struct touch *earlier, const struct touch *later) {
    bool changes_hands = !same_threads(&earlier->deal, &later->deal);
    if (earlier->param != later->param)
        return changes_hands && may_be_in_place(earlier, later);
    return (earlier->kind | later->kind) != TOUCH_READ &&
           (changes_hands || earlier->deal.is_shared || later->deal.is_shared);
}

static bool races(const struct touch *earlier, const struct touch *later) {
    if (!earlier->owner || !later->owner)
        return !earlier->owner && !later->owner && races_in_global(earlier, later);
    if (!gpu_overlap(earlier->owner, later->owner) || earlier->kind == TOUCH_UNFENCED)
        return false;
    switch (later->kind) {
    case TOUCH_READ:
    case TOUCH_STAGE:
        return earlier->kind & (TOUCH_WRITE | TOUCH_ARRIVAL);
    case TOUCH_COPY:
        return earlier->owner != later->owner || earlier->kind == TOUCH_READ;
    default:
        return true;
    }
}

static struct touch of_view(const struct ir_value *view, enum touch_kind kind) {
    while (kind == TOUCH_READ && ir_defined_by(view, IR_PERMUTE))
        view = view->op->operands[0];
    if (kind == TOUCH_READ && ir_defined_by(view, IR_STAGE))
        kind = TOUCH_STAGE;
    return (struct touch){.kind = kind, .owner = gpu_buffer_of(view)};
}

static struct touch of_global(const struct gpu *gpu, const struct ir_value *pointers,
                              enum ir_elem elem, enum touch_kind kind) {
    int8_t run[IR_MAX_INDEX_BITS];
    facts_run(facts_of(&gpu->promised, pointers), ir_bytes(elem), run);
    struct deal deal = {pointers->layout, run[0], ir_bytes(elem), ir_element_count(pointers->type),
                        kind == TOUCH_READ && gpu_has_replicas(pointers)};
    return (struct touch){kind, NULL, ir_pointer_origin(pointers), deal};
}

static struct touch of_access(const struct gpu *gpu, const struct ir_op *op, enum touch_kind kind) {
    return of_global(gpu, op->operands[0], op->operands[2]->type.elem, kind);
}

static struct touch of_engine(const struct ir_op *copy) {
    struct deal deal = {.lead = -1, .is_shared = true};
    return (struct touch){.kind = TOUCH_READ, .param = copy->attr.axis, .deal = deal};
}

static void add_views(struct gpu *gpu, touches *list, const struct ir_op *op,
                      enum touch_kind kind) {
    for (int i = 0; i < op->operand_count; i++)
        if (gpu_buffer_of(op->operands[i]))
            add(gpu, list, of_view(op->operands[i], kind));
}

/* What `op` does that something earlier could race with. */
static touches touches_of(struct gpu *gpu, const struct ir_op *op) {
    enum touch_kind refill = op->attr.flags & COPY_FOLLOWS_SIGNAL ? TOUCH_STAGE : TOUCH_COPY;
    touches list = {0};
    switch (op->opcode) {
    case IR_LOAD:
        add(gpu, &list, of_access(gpu, op, TOUCH_READ));
        break;
    case IR_STORE:
        add(gpu, &list, of_access(gpu, op, TOUCH_WRITE));
        break;
    case IR_ATOMIC:
        add(gpu, &list, of_access(gpu, op, TOUCH_ATOMIC));
        break;
    case IR_COPY:
        add(gpu, &list, of_global(gpu, op->operands[1], op->operands[0]->type.elem, TOUCH_READ));
        add_views(gpu, &list, op, TOUCH_COPY);
        break;
    case IR_BOX_COPY:
        add(gpu, &list, of_engine(op));
        add(gpu, &list, of_view(op->operands[0], refill));
        add(gpu, &list, of_view(op->operands[1], TOUCH_STAGE));
        break;
    case IR_SHARE:
    case IR_SIGNAL_INIT:
        add_views(gpu, &list, op, TOUCH_WRITE);
        break;
    case IR_SIGNAL_EXPECT:
        add_views(gpu, &list, op, refill);
        add_views(gpu, &list, op, TOUCH_STAGE);
        break;
    case IR_FETCH:
    case IR_DOT:
    case IR_WGMMA:
    case IR_SIGNAL_ARRIVE:
    case IR_SIGNAL_WAIT:
        add_views(gpu, &list, op, TOUCH_READ);
        break;
    default:
        break;
    }
    if (op->shared_size && op->opcode != IR_ALLOCATE)
        add(gpu, &list, (struct touch){.kind = TOUCH_WRITE, .owner = op});
    return list;
}

/* Keeps only the touches of some kinds. */
static void keep(touches *pending, unsigned kinds) {
    int count = 0;
    for (int i = 0; i < pending->count; i++)
        if (pending->items[i].kind & kinds)
            pending->items[count++] = pending->items[i];
    pending->count = count;
}

static bool uses_async_proxy(const struct ir_op *op) {
    return op->opcode == IR_WGMMA || op->opcode == IR_BOX_COPY || op->opcode == IR_SIGNAL_EXPECT;
}

static bool needs_fence(const struct ir_op *op, touches own, touches pending) {
    for (int i = 0; uses_async_proxy(op) && i < pending.count; i++)
        for (int k = 0; pending.items[i].kind == TOUCH_UNFENCED && k < own.count; k++)
            if (own.items[k].owner && gpu_overlap(pending.items[i].owner, own.items[k].owner))
                return true;
    return false;
}

/* One thread's release of a lock or a flag speaks for what all the others have done. */
static bool releases(const struct ir_op *op, const struct touch *earlier) {
    enum ir_ordering ordering = op->attr.memory.ordering;
    return op->opcode == IR_ATOMIC && ir_element_count(op->results[0]->type) == 1 &&
           (ordering == IR_RELEASE || ordering == IR_ACQ_REL) && !earlier->owner &&
           (earlier->deal.layout || earlier->deal.is_shared);
}

static bool needs_barrier(const struct ir_op *op, touches own, touches pending) {
    for (int i = 0; i < pending.count; i++) {
        const struct touch *earlier = &pending.items[i];
        if (releases(op, earlier))
            return true;
        for (int k = 0; k < own.count; k++)
            if (races(earlier, &own.items[k]))
                return true;
    }
    return false;
}

static void guard(struct gpu *gpu, struct ir_op *op, touches own, touches *pending) {
    bool fences = needs_fence(op, own, *pending);
    if (!fences && !needs_barrier(op, own, *pending))
        return;
    struct ir_builder b = ir_before(gpu->function, op);
    struct ir_op *barrier = op->previous && op->previous->opcode == IR_BARRIER
                                ? op->previous
                                : ir_emit(&b, IR_BARRIER, 0, NULL);
    barrier->attr.flags |= fences ? BARRIER_FENCES_PROXY : 0;
    keep(pending, fences ? 0 : TOUCH_UNFENCED);
}

static void note(struct gpu *gpu, const struct ir_op *op, touches own, touches *pending) {
    bool has_scratch = op->shared_size && op->opcode != IR_ALLOCATE;
    if (op->opcode == IR_BARRIER || has_scratch)
        keep(pending, op->attr.flags & BARRIER_FENCES_PROXY ? 0 : TOUCH_UNFENCED);
    bool has_proxy = gpu->has_wgmma || gpu->job->record.tensor_map_count;
    for (int i = 0; i < own.count; i++) {
        struct touch touch = own.items[i];
        if (has_proxy && touch.owner && touch.kind == TOUCH_WRITE)
            add(gpu, pending, (struct touch){.kind = TOUCH_UNFENCED, .owner = touch.owner});
        if (touch.owner == op)
            touch.kind = TOUCH_READ;
        if (touch.kind != TOUCH_COPY && (touch.owner || !has_scratch))
            add(gpu, pending, touch);
    }
    if (op->opcode == IR_COPY_WAIT)
        add_views(gpu, pending, op, TOUCH_ARRIVAL);
    if (op->opcode == IR_WGMMA_WAIT)
        add_views(gpu, pending, op, TOUCH_READ);
}

static void walk(struct walker *w, struct ir_block *block, touches *pending, touches *at_test);

static touches copy_of(struct gpu *gpu, touches list) {
    list.items = arena_copy(gpu->arena, list.items, (size_t)list.count, sizeof *list.items);
    list.capacity = list.count;
    return list;
}

/* After a trip, the stage that it read is an old one. */
static void end_trip(touches *pending) {
    for (int i = 0; i < pending->count; i++)
        if (pending->items[i].kind == TOUCH_STAGE)
            pending->items[i].kind = TOUCH_READ;
}

/* An inner loop resumes from what it knew, which keeps a deep nest from taking 2^depth. */
static void walk_loop(struct walker *w, struct ir_op *loop, touches *pending) {
    struct gpu *gpu = w->gpu;
    void **slot = map_slot(gpu->arena, &w->loops, &loop, sizeof loop);
    if (!*slot)
        *slot = NEW(gpu->arena, touches);
    touches *at_start = *slot;
    touches exits = {0};
    add_all(gpu, at_start, *pending);
    for (int known = -1; known != at_start->count;) {
        known = at_start->count;
        touches trip = copy_of(gpu, *at_start);
        walk(w, loop->regions[0], &trip, &exits);
        end_trip(&trip);
        add_all(gpu, at_start, trip);
    }
    *pending = loop->opcode == IR_WHILE ? exits : copy_of(gpu, *at_start);
}

static void walk(struct walker *w, struct ir_block *block, touches *pending, touches *at_test) {
    struct gpu *gpu = w->gpu;
    EACH_OP (op, block) {
        if (ir_is_loop(op)) {
            walk_loop(w, op, pending);
        } else if (op->opcode == IR_IF) {
            touches other = copy_of(gpu, *pending);
            walk(w, op->regions[0], pending, NULL);
            walk(w, op->regions[1], &other, NULL);
            add_all(gpu, pending, other);
        } else if (op->opcode == IR_TEST) {
            add_all(gpu, at_test, *pending);
        } else {
            touches own = touches_of(gpu, op);
            guard(gpu, op, own, pending);
            note(gpu, op, own, pending);
        }
    }
}

void gpu_place_barriers(struct gpu *gpu) {
    struct walker w = {.gpu = gpu};
    touches pending = {0};
    walk(&w, gpu->function->body, &pending, NULL);
}

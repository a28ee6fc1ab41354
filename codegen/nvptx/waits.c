/* Waiting for wgmmas as late as possible.
 *
 * A walk through each block keeps the queue of wgmmas in flight, and puts a wait before the first
 * op that needs one of them done: that reads its result, or overwrites what it reads. An
 * accumulator may stay in flight from one trip of a loop into the next, so the tensor cores never
 * run dry. */
#include "codegen/nvptx/fragments.h"

struct flight {
    const struct ir_op *wgmma;
    struct ir_value *value; /* NULL once a later wgmma has taken it as its accumulator */
    bool is_old;            /* from the trip before */
};

typedef VECTOR(struct flight) flights;

struct waiter {
    struct gpu *gpu;
    int *uses;
    struct ir_mapping done; /* from a result in flight to the one that a wait passed on */
};

static void walk(struct waiter *w, struct ir_block *block, flights *queue, int staying);

/* Waits for the oldest `count` flights. */
static void land(struct waiter *w, struct ir_builder b, flights *queue, int count) {
    struct gpu *gpu = w->gpu;
    VECTOR(struct ir_value *) operands = {0};
    for (int i = 0; i < count; i++)
        if (queue->items[i].value)
            PUSH(gpu->arena, operands, queue->items[i].value);
    int tiles = operands.count;
    for (int i = 0; i < 2 * count; i++) {
        const struct flight *flight = &queue->items[i / 2];
        struct ir_value *operand = flight->wgmma->operands[i % 2];
        if (gpu_buffer_of(operand))
            PUSH(gpu->arena, operands,
                 flight->is_old ? gpu_buffer_of(operand)->results[0] : operand);
    }
    struct ir_op *wait = ir_emit(&b, IR_WGMMA_WAIT, operands.count, operands.items);
    for (int i = 0; i < tiles; i++) {
        struct ir_value *tile = ir_add_result(gpu->function, wait, operands.items[i]->type);
        tile->layout = operands.items[i]->layout;
        ir_map(gpu->function, &w->done, operands.items[i], tile);
    }
    queue->items += count;
    queue->count -= count;
    queue->capacity -= count;
    wait->attr.number = (uint64_t)queue->count;
}

static bool accumulates(const struct waiter *w, const struct ir_op *op, struct ir_value *value) {
    return op->opcode == IR_WGMMA && op->operands[DOT_C] == value && w->uses[value->id] == 1;
}

static bool needs(const struct waiter *w, const struct ir_op *op, const struct flight *flight) {
    bool refills =
        op->opcode == IR_COPY || op->opcode == IR_SIGNAL_EXPECT || op->opcode == IR_SIGNAL_ARRIVE;
    if (op->region_count && ir_has_trait(op, IR_CONTROL))
        return true;
    if (refills && flight->is_old)
        return true;
    for (int i = 0; flight->value && i < op->operand_count; i++)
        if (op->operands[i] == flight->value && !accumulates(w, op, flight->value))
            return true;
    return false;
}

static bool is_accumulator(const struct waiter *w, const struct ir_block *block,
                           struct ir_value *value) {
    EACH_OP (op, block) {
        if (accumulates(w, op, value))
            return true;
    }
    return false;
}

/* Whether what `wgmma` reads stays as it is into the next trip. Registers do if that trip must wait
 * for another wgmma before it can compute them. */
static bool can_stay(const struct ir_op *wgmma, bool is_first) {
    for (int i = DOT_A; i <= DOT_B; i++) {
        const struct ir_op *buffer = gpu_buffer_of(wgmma->operands[i]);
        if (buffer ? buffer->block == wgmma->block : is_first || !(wgmma->attr.flags & DOT_CHAINED))
            return false;
    }
    return true;
}

/* Which value the loop carries `wgmma` on as, if that goes straight into another; or -1. */
static int carried_in_flight(const struct waiter *w, const struct ir_op *loop,
                             const struct ir_op *wgmma, bool is_first) {
    const struct ir_block *body = loop->regions[0];
    if (!can_stay(wgmma, is_first) || w->uses[wgmma->results[0]->id] != 1)
        return -1;
    for (int i = 0; i < loop->result_count; i++)
        if (body->last->operands[i] == wgmma->results[0])
            return is_accumulator(w, body, body->arguments.items[i]) ? i : -1;
    return -1;
}

/* The last wgmmas of a trip that stay in flight, as the values `carried` of the next. */
static flights still_flying(const struct waiter *w, const struct ir_op *loop,
                            struct ir_value *const *carried) {
    flights queue = {0};
    bool is_first = true;
    EACH_OP (op, loop->regions[0]) {
        int place = op->opcode == IR_WGMMA ? carried_in_flight(w, loop, op, is_first) : -1;
        if (place >= 0)
            PUSH(w->gpu->arena, queue, (struct flight){op, carried[place], true});
        else if (op->opcode == IR_WGMMA || ir_has_trait(op, IR_CONTROL))
            queue.count = 0;
        is_first &= op->opcode != IR_WGMMA;
    }
    return queue;
}

static void walk_for(struct waiter *w, struct ir_op *loop) {
    flights inside = still_flying(w, loop, loop->regions[0]->arguments.items);
    flights after = still_flying(w, loop, loop->results);
    walk(w, loop->regions[0], &inside, inside.count);
    if (after.count)
        land(w, ir_after(w->gpu->function, loop), &after, after.count);
}

static int flights_needed(const struct waiter *w, const struct ir_op *op, flights queue,
                          int staying) {
    if (op->opcode == IR_YIELD || op->opcode == IR_TEST)
        return queue.count - staying;
    int count = queue.count;
    while (count && !needs(w, op, &queue.items[count - 1]))
        count--;
    return count;
}

static void walk(struct waiter *w, struct ir_block *block, flights *queue, int staying) {
    EACH_OP (op, block) {
        int count = flights_needed(w, op, *queue, staying);
        if (count > 0)
            land(w, ir_before(w->gpu->function, op), queue, count);
        for (int i = 0; i < op->operand_count; i++)
            op->operands[i] = ir_mapped(&w->done, op->operands[i]);
        if (op->opcode == IR_WGMMA) {
            for (int i = 0; i < queue->count; i++)
                if (queue->items[i].value == op->operands[DOT_C])
                    queue->items[i].value = NULL;
            PUSH(w->gpu->arena, *queue, (struct flight){op, op->results[0], false});
        }
        if (op->opcode == IR_FOR)
            walk_for(w, op);
        for (int i = 0; op->opcode != IR_FOR && i < op->region_count; i++)
            walk(w, op->regions[i], &(flights){0}, 0);
    }
}

void gpu_place_waits(struct gpu *gpu) {
    struct waiter w = {.gpu = gpu, .uses = gpu_count_uses(gpu)};
    walk(&w, gpu->function->body, &(flights){0}, 0);
}

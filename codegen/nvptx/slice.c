#include "codegen/nvptx/slice.h"

struct slice slice_start(struct gpu *gpu, struct ir_op *loop) {
    struct ir_function *function = gpu->function;
    return (struct slice){.gpu = gpu,
                          .loop = loop,
                          .effects = ir_effects_of(function, loop->regions[0]),
                          .holds = NEW_ARRAY(gpu->arena, bool, function->value_count),
                          .value_count = function->value_count,
                          .carried_count = loop->result_count};
}

bool slice_may_read_early(const struct slice *slice, const struct ir_op *load) {
    return !(load->attr.flags & IR_VOLATILE) &&
           !ir_may_write(slice->gpu->function, &slice->effects, load->operands[0]);
}

bool slice_holds(const struct slice *slice, const struct ir_value *value) {
    return value->id < slice->value_count && slice->holds[value->id];
}

static bool reach(struct slice *slice, const struct ir_value *value);

static bool reach_operands(struct slice *slice, const struct ir_op *op) {
    for (int i = 0; i < op->operand_count; i++)
        if (!reach(slice, op->operands[i]))
            return false;
    for (int i = 0; i < op->region_count; i++) {
        EACH_OP (inner, op->regions[i]) {
            if (!reach_operands(slice, inner))
                return false;
        }
    }
    return true;
}

static bool reach(struct slice *slice, const struct ir_value *value) {
    const struct ir_block *body = slice->loop->regions[0];
    if (ir_home(value) != body || slice->holds[value->id])
        return true;
    slice->holds[value->id] = true;
    const struct ir_op *op = value->op;
    if (!op)
        return value->index >= slice->carried_count ||
               reach(slice, body->last->operands[value->index]);
    for (int i = 0; i < op->result_count; i++)
        slice->holds[op->results[i]->id] = true;
    bool is_light = ir_has_trait(op, IR_ELEMENTWISE | IR_REARRANGES) ||
                    (op->opcode == IR_LOAD && slice_may_read_early(slice, op)) ||
                    (op->opcode == IR_IF && !ir_contains_trait(op, IR_READS | IR_EFFECT));
    return is_light && reach_operands(slice, op);
}

bool slice_add(struct slice *slice, struct ir_value *const *values, int count) {
    struct slice trial = *slice;
    trial.holds =
        arena_copy(slice->gpu->arena, slice->holds, (size_t)slice->value_count, sizeof(bool));
    for (int i = 0; i < count; i++)
        if (!reach(&trial, values[i]))
            return false;
    *slice = trial;
    return true;
}

static struct ir_value *argument(const struct slice *slice, int i) {
    return slice->loop->regions[0]->arguments.items[i];
}

static struct trip new_trip(const struct slice *slice) {
    return (struct trip){.carried =
                             NEW_ARRAY(slice->gpu->arena, struct ir_value *, slice->carried_count)};
}

struct trip slice_first_trip(const struct slice *slice, struct ir_builder *b) {
    struct trip trip = new_trip(slice);
    trip.counter = ir_loop_bound(slice->loop, IR_START);
    trip.exists = ir_binary(b, IR_LT, trip.counter, ir_loop_bound(slice->loop, IR_STOP));
    for (int i = 0; i < slice->carried_count; i++)
        if (slice_holds(slice, argument(slice, i)))
            trip.carried[i] = slice->loop->operands[i];
    return trip;
}

/* Another trip follows if more than a step is left; unlike the next count, that cannot wrap. */
static struct ir_value *next_exists(const struct slice *slice, struct ir_builder *b,
                                    struct trip trip) {
    enum ir_elem natural = ir_integer(ir_width(trip.counter->type.elem), false);
    struct ir_value *left = ir_binary(b, IR_SUB, ir_loop_bound(slice->loop, IR_STOP), trip.counter);
    struct ir_value *step = ir_cast(b, ir_loop_bound(slice->loop, IR_STEP), natural);
    return ir_binary(b, IR_AND, trip.exists, ir_binary(b, IR_LT, step, ir_cast(b, left, natural)));
}

struct trip slice_run(const struct slice *slice, struct ir_builder *b, struct trip trip,
                      struct ir_mapping *mapping) {
    const struct ir_block *body = slice->loop->regions[0];
    ir_map(b->function, mapping, ir_loop_counter(slice->loop), trip.counter);
    for (int i = 0; i < slice->carried_count; i++)
        if (trip.carried[i])
            ir_map(b->function, mapping, argument(slice, i), trip.carried[i]);
    EACH_OP (op, body) {
        if (!op->result_count || !slice_holds(slice, op->results[0]))
            continue;
        struct ir_op *copy = ir_clone(b, op, mapping);
        if (op->opcode == IR_LOAD) {
            struct ir_builder before = ir_before(b->function, copy);
            struct ir_value *exists = ir_broadcast(&before, trip.exists, copy->operands[1]->type);
            copy->operands[1] = ir_binary(&before, IR_AND, copy->operands[1], exists);
        }
    }
    struct trip next = new_trip(slice);
    next.exists = next_exists(slice, b, trip);
    next.counter = ir_binary(b, IR_ADD, trip.counter, ir_loop_bound(slice->loop, IR_STEP));
    for (int i = 0; i < slice->carried_count; i++)
        if (trip.carried[i])
            next.carried[i] = ir_mapped(mapping, body->last->operands[i]);
    return next;
}

struct trip slice_carry(const struct slice *slice, struct trip first) {
    struct ir_function *function = slice->gpu->function;
    struct trip carried = new_trip(slice);
    carried.exists = ir_carry(function, slice->loop, first.exists);
    carried.counter = ir_carry(function, slice->loop, first.counter);
    for (int i = 0; i < slice->carried_count; i++)
        if (first.carried[i])
            carried.carried[i] = ir_carry(function, slice->loop, first.carried[i]);
    return carried;
}

void slice_yield(const struct slice *slice, struct trip carried, struct trip next) {
    struct ir_value **yielded = slice->loop->regions[0]->last->operands;
    yielded[carried.exists->index] = next.exists;
    yielded[carried.counter->index] = next.counter;
    for (int i = 0; i < slice->carried_count; i++)
        if (carried.carried[i])
            yielded[carried.carried[i]->index] = next.carried[i];
}

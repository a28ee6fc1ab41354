/* Software pipelining. With S stages, each load of an innermost loop gets a ring of S buffers, and
 * is started S - 1 trips before it is needed:
 *
 *     start trips 0 to S - 2
 *     for each trip t:
 *         wait for trip t
 *         the body, reading stage t % S; in its course, start trip t + S - 1
 *
 * cp.async makes a group of each trip; the copy engine has a `full` signal for each stage. A trip
 * past the loop's end starts nothing.
 *
 * Where the engine brings everything, the loop needs no barrier: each warp marks a stage's `empty`
 * signal as it leaves it, and only the thread that refills it waits for that. Warpgroups then drift
 * apart, so that one's softmax overlaps another's products. */
#include "codegen/ir/box.h"
#include "codegen/ir/passes.h"
#include "codegen/nvptx/arrange.h"
#include "codegen/nvptx/streams.h"

struct pipeline {
    struct gpu *gpu;
    struct ir_op *loop;
    struct streams streams;
    VECTOR(struct ir_value *) copied; /* the rings that cp.async fills */
    int box_bytes;                    /* that the copy engine brings in a trip */
    int rings_in_place;               /* that a dot reads as they are */
    struct ir_value *full, *empty;
    struct ir_value **loaded; /* the narrow loads' values, for each of the first S trips */
};

static struct ir_value *allocate_signals(const struct pipeline *p, struct ir_builder *b,
                                         int arrivals) {
    const struct layout *layout = NEW(p->gpu->arena, struct layout);
    struct ir_value *signals = gpu_allocate(b, ir_scalar(IR_U64), layout, p->streams.stages);
    ir_emit(b, IR_SIGNAL_INIT, IR_LIST(signals))->attr.number = (uint64_t)arrivals;
    return signals;
}

static void allocate_rings(struct pipeline *p, struct ir_builder *b) {
    for (int i = 0; i < p->streams.rings.count; i++) {
        struct stream *stream = &p->streams.rings.items[i];
        struct ir_type type = stream->load->results[0]->type;
        stream->ring =
            gpu_allocate(b, type, layout_swizzled(p->gpu, type, stream->axis), p->streams.stages);
        if (stream->box)
            p->box_bytes += ir_type_bytes(type);
        else
            PUSH(p->gpu->arena, p->copied, stream->ring);
    }
    if (p->box_bytes)
        p->full = allocate_signals(p, b, 1);
    if (p->box_bytes && !p->copied.count)
        p->empty = allocate_signals(p, b, 1 << (p->gpu->thread_bits - LANE_BITS));
}

static struct ir_value *stage_of(struct ir_builder *b, struct ir_value *ring,
                                 struct ir_value *stage) {
    return ir_emit_value(b, IR_STAGE, ring->type, IR_LIST(ring, stage));
}

static struct ir_op *start_copy(struct ir_builder *b, const struct stream *stream,
                                struct ir_value *view, struct ir_value *exists,
                                const struct ir_mapping *mapping) {
    struct ir_value *const *operands = stream->load->operands;
    struct ir_op *copy = ir_emit(
        b, IR_COPY,
        IR_LIST(view, ir_mapped(mapping, operands[0]), ir_mapped(mapping, operands[1]), exists));
    copy->attr.layout = stream->layout;
    copy->attr.number = (uint64_t)stream->vector;
    return copy;
}

static struct ir_op *start_box(struct ir_builder *b, const struct stream *stream,
                               struct ir_value *view, struct ir_value *signal,
                               struct ir_value *exists, const struct ir_mapping *mapping) {
    struct ir_value *operands[3 + TENSOR_MAP_MAX_RANK] = {view, signal, exists};
    for (int n = 0; n < stream->box->recipe.rank; n++)
        operands[3 + n] = ir_mapped(mapping, stream->box->coordinates[n]);
    struct ir_op *copy = ir_emit(b, IR_BOX_COPY, 3 + stream->box->recipe.rank, operands);
    copy->attr.number = (uint64_t)stream->map;
    copy->attr.axis = ir_pointer_origin(stream->load->operands[0]);
    return copy;
}

/* Starts `trip`, the `nth` of those that the code has, into `stage`. */
static struct trip start_trip(const struct pipeline *p, struct ir_builder b, struct trip trip,
                              int nth, struct ir_value *stage) {
    const struct streams *s = &p->streams;
    unsigned flags = p->empty && nth == s->stages - 1 ? COPY_FOLLOWS_SIGNAL : 0;
    struct ir_mapping mapping = {0};
    struct trip next = slice_run(&s->slice, &b, trip, &mapping);
    for (int i = 0; i < s->narrow.count; i++)
        p->loaded[nth * s->narrow.count + i] = ir_mapped(&mapping, s->narrow.items[i]->results[0]);
    struct ir_value *signal = p->full ? stage_of(&b, p->full, stage) : NULL;
    if (signal) {
        struct ir_op *expect = ir_emit(&b, IR_SIGNAL_EXPECT, IR_LIST(signal, trip.exists));
        expect->attr.number = (uint64_t)p->box_bytes;
        expect->attr.flags = flags;
    }
    for (int i = 0; i < s->rings.count; i++) {
        const struct stream *stream = &s->rings.items[i];
        struct ir_value *view = stage_of(&b, stream->ring, stage);
        b.location = stream->load->location;
        struct ir_op *copy = stream->box
                                 ? start_box(&b, stream, view, signal, trip.exists, &mapping)
                                 : start_copy(&b, stream, view, trip.exists, &mapping);
        copy->attr.flags = flags;
    }
    if (p->copied.count)
        ir_emit(&b, IR_COPY_COMMIT, 0, NULL);
    return next;
}

static void wait_for_copies(const struct pipeline *p, struct ir_builder *b, int groups) {
    if (p->copied.count)
        ir_emit(b, IR_COPY_WAIT, p->copied.count, p->copied.items)->attr.number = (uint64_t)groups;
}

/* A buffer that only held the load for a dot gives way to the stage itself. */
static bool read_in_place(const struct stream *stream, struct ir_value *view) {
    const struct layout *layout = stream->ring->layout;
    bool found = false;
    EACH_OP (op, stream->load->block) {
        if (op->opcode == IR_SHARE && op->operands[1] == stream->load->results[0] &&
            op->operands[0]->layout->slots[0] == layout->slots[0]) {
            op->operands[0]->replacement = view;
            ir_unlink(op);
            found = true;
        }
    }
    return found;
}

/* A copy pads with zeros, so any other padding is put in as the stage is read. */
static void read_stream(struct pipeline *p, const struct stream *stream, struct ir_value *stage) {
    struct ir_op *load = stream->load;
    struct ir_builder b = ir_before(p->gpu->function, load);
    struct ir_value *view = stage_of(&b, stream->ring, stage);
    struct ir_value *tile = ir_emit_value(&b, IR_FETCH, view->type, IR_LIST(view));
    tile->op->attr.layout = stream->layout;
    if (load->opcode == IR_LOAD && !ir_is_constant(load->operands[2], 0))
        tile = ir_select(&b, load->operands[1], tile, load->operands[2]);
    else
        p->rings_in_place += read_in_place(stream, view);
    load->results[0]->replacement = tile;
    ir_unlink(load);
}

/* The values of a narrow load move down a queue of carried values, a place each trip. */
static void queue_narrow_load(const struct pipeline *p, int i) {
    const struct streams *s = &p->streams;
    struct ir_op *load = s->narrow.items[i];
    struct ir_value *later = p->loaded[(s->stages - 1) * s->narrow.count + i];
    for (int nth = s->stages - 2; nth >= 0; nth--) {
        struct ir_value *carried =
            ir_carry(p->gpu->function, p->loop, p->loaded[nth * s->narrow.count + i]);
        p->loop->regions[0]->last->operands[carried->index] = later;
        later = carried;
    }
    load->results[0]->replacement = later;
    ir_unlink(load);
}

/* The ops before which a trip leaves the stage of the trip before, and refills it. */
struct places {
    struct ir_op *leave, *refill;
};

/* At once; or else behind the first wgmma, so that the tensor cores have work meanwhile; or, if
 * nothing waits for that one within the trip, at the very end. With stages to spare, a refill that
 * waits for the slowest warp is put off until the last wgmma. */
static struct places choose_places(const struct pipeline *p) {
    struct ir_block *body = p->loop->regions[0];
    struct ir_op *first = NULL;
    struct ir_op *last = NULL;
    EACH_OP (op, body) {
        last = op->opcode == IR_WGMMA ? op : last;
        first = first ? first : last;
    }
    if (!first)
        return (struct places){body->first, body->first};
    if (!(first->attr.flags & DOT_CHAINED))
        return (struct places){body->last, body->last};
    bool can_wait = p->empty && p->streams.stages > 2;
    return (struct places){first->next, can_wait ? last->next : first->next};
}

static void rewrite_loop(struct pipeline *p, struct trip first) {
    const struct streams *s = &p->streams;
    struct ir_function *function = p->gpu->function;
    struct ir_block *body = p->loop->regions[0];
    struct ir_builder b = ir_before(function, p->loop);
    struct ir_value *zero = ir_const(&b, ir_scalar(IR_I32), 0);
    struct ir_value *last_stage = ir_const(&b, zero->type, (uint64_t)s->stages - 1);
    struct ir_value *stage = ir_carry(function, p->loop, zero);
    struct ir_value *parity = ir_carry(function, p->loop, zero);
    struct ir_value *spent = ir_carry(function, p->loop, last_stage);
    struct trip ahead = slice_carry(&s->slice, first);

    struct places places = choose_places(p);
    b = ir_before(function, places.leave);
    struct ir_value *empty = p->empty ? stage_of(&b, p->empty, spent) : NULL;
    if (empty)
        ir_emit(&b, IR_SIGNAL_ARRIVE, IR_LIST(empty));
    b = ir_before(function, places.refill);
    if (empty)
        ir_emit(&b, IR_SIGNAL_WAIT, IR_LIST(empty, parity))->attr.flags = WAIT_OF_LEADER;
    slice_yield(&s->slice, ahead, start_trip(p, b, ahead, s->stages - 1, spent));
    for (int i = 0; i < s->narrow.count; i++)
        queue_narrow_load(p, i);

    b = ir_before(function, body->first);
    wait_for_copies(p, &b, s->stages - 2);
    if (p->full)
        ir_emit(&b, IR_SIGNAL_WAIT, IR_LIST(stage_of(&b, p->full, stage), parity));
    for (int i = 0; i < s->rings.count; i++)
        read_stream(p, &s->rings.items[i], stage);

    b = ir_before(function, body->last);
    struct ir_value *wraps = ir_binary(&b, IR_EQ, stage, last_stage);
    struct ir_value **yielded = body->last->operands;
    yielded[stage->index] = ir_select(&b, wraps, zero, ir_binary_int(&b, IR_ADD, stage, 1));
    yielded[parity->index] = ir_binary(&b, IR_XOR, parity, ir_cast(&b, wraps, IR_I32));
    yielded[spent->index] = stage;
}

static bool has_loaded_address(const struct pipeline *p) {
    EACH_OP (op, p->loop->regions[0]) {
        if (op->opcode == IR_LOAD && slice_holds(&p->streams.slice, op->results[0]))
            return true;
    }
    return false;
}

/* Triton keeps fewer buffers for what no dot reads, and for a load whose address is loaded. A
 * config that was chosen there may not fit here, so a loop that does more may be asked to give up
 * stages. */
static void note_eagerness(const struct pipeline *p, bool is_indirect) {
    int rings = p->streams.rings.count;
    if (rings && (is_indirect || p->rings_in_place < rings))
        p->gpu->eager_stages = MAX(p->gpu->eager_stages, p->streams.stages);
}

static void pipeline_loop(struct ir_op *loop, void *data) {
    struct pipeline p = {.gpu = data, .loop = loop};
    struct ir_function *function = p.gpu->function;
    if (!streams_choose(p.gpu, loop, &p.streams))
        return;
    for (int i = 0; i < p.streams.rings.count; i++) {
        const struct stream *stream = &p.streams.rings.items[i];
        p.gpu->engine_reads_stores |=
            stream->box && ir_may_write(function, &p.gpu->effects, stream->load->operands[0]);
    }
    bool is_indirect = has_loaded_address(&p);
    p.loaded =
        NEW_ARRAY(p.gpu->arena, struct ir_value *, p.streams.stages * p.streams.narrow.count);
    struct ir_builder b = ir_before(function, loop);
    allocate_rings(&p, &b);
    struct trip trip = slice_first_trip(&p.streams.slice, &b);
    for (int nth = 0; nth < p.streams.stages - 1; nth++)
        trip = start_trip(&p, b, trip, nth, ir_const(&b, ir_scalar(IR_I32), (uint64_t)nth));
    rewrite_loop(&p, trip);
    note_eagerness(&p, is_indirect);
    b = ir_after(function, loop);
    wait_for_copies(&p, &b, 0);
    ir_apply_replacements(loop->regions[0]);
}

static bool has_control(const struct ir_block *block) {
    EACH_OP (op, block) {
        if (ir_has_trait(op, IR_CONTROL))
            return true;
    }
    return false;
}

/* No loop sees what is added to another, so one analysis serves them all. */
void gpu_pipeline(struct gpu *gpu) {
    int values = gpu->function->value_count;
    if (has_control(gpu->function->body)) {
        gpu_analyse(gpu);
        gpu->effects = ir_effects_of(gpu->function, gpu->function->body);
    }
    ir_walk(gpu->function->body, pipeline_loop, gpu);
    ir_expand_boxes(gpu->function);
    if (gpu->function->value_count != values)
        ir_simplify(gpu->function);
}

/* Software pipelining. With S stages, each load of an innermost loop gets a ring of S buffers, and
 * is started S - 1 trips before it is needed:
 *
 *     start trips 0 to S - 2
 *     for each trip t:
 *         wait for trip t
 *         the body, reading stage t % S; in its course, start trip t + S - 1
 *
 * Pointer loads go by cp.async, a group to a trip. Boxes go by the copy engine, with a signal for
 * each stage. What is too narrow for either waits in registers. A trip past the loop's end starts nothing. */
#include "codegen/ir/passes.h"
#include "codegen/nvptx/coalesce.h"
#include "codegen/nvptx/fragments.h"
#include "codegen/nvptx/slice.h"
#include "codegen/nvptx/tensor_map.h"

enum {
    LEAST_COPY_BYTES = 4,
    MOST_STAGES = 64,
 READ_AHEAD_BYTES = 64
};

struct stream {
    struct ir_op *load;
    const struct layout *layout; /* of the pointers; NULL for a box */
    int number;                  /* log2 of the vector's elements; or the box's tensor map */
    int axis;
    struct ir_value *ring;
};

struct pipeline {
    struct gpu *gpu;
    struct ir_op *loop;
    int stages;
    bool in_registers;   /* tiles too wait there */
    int register_budget; /* the bytes of them that a thread can still take */
    struct slice slice;
    VECTOR(struct stream) streams;
    VECTOR(struct ir_op *) narrow; /* the loads that wait in registers */
    VECTOR(struct ir_value *) copied; /* the rings that cp.async fills */
    struct ir_value *signals;
    int box_bytes; /* that the copy engine brings in a trip */
};

struct survey {
    bool has_dot, has_fold, forbids;
};

/* What orders memory, or guards it, must not be overtaken. */
static void survey_op(struct ir_op *op, void *data) {
    struct survey *survey = data;
    survey->has_dot |= op->opcode == IR_DOT || op->opcode == IR_WGMMA;
    survey->has_fold |= op->opcode == IR_REDUCE || op->opcode == IR_SCAN;
    survey->forbids |= ir_is_loop(op) || op->opcode == IR_BARRIER || op->opcode == IR_ASSERT ||
                       (op->attr.flags & IR_VOLATILE);
}

int gpu_loop_stages(const struct gpu *gpu, const struct ir_op *loop) {
    struct survey survey = {0};
    if (loop->opcode != IR_FOR || gpu->arch < 80)
        return 1;
    ir_walk(loop->regions[0], survey_op, &survey);
    int stages = loop->attr.loop.stages ? loop->attr.loop.stages
                 : survey.has_dot       ? gpu->job->options.num_stages
                                        : 1;
    return survey.forbids ? 1 : MIN(stages, MOST_STAGES);
}

/* The assembler unrolls a plain loop and overlaps its loads, but not across the barrier of a
 * reduction. Such a loop, if it writes nothing, reads one trip ahead without being asked. */
static bool should_read_ahead(const struct ir_op *loop) {
    struct survey survey = {0};
    if (loop->opcode != IR_FOR || loop->attr.loop.stages || ir_contains_trait(loop, IR_EFFECT))
        return false;
    ir_walk(loop->regions[0], survey_op, &survey);
    return survey.has_fold && !survey.has_dot && !survey.forbids;
}

static bool plan_copy(const struct pipeline *p, struct stream *stream) {
    const struct ir_op *load = stream->load;
    struct ir_type type = load->results[0]->type;
    stream->layout = access_layout(p->gpu, load, LEAST_COPY_BYTES);
    stream->axis = access_axis(p->gpu, load);
    struct bit_list vector = access_vector(p->gpu, load, layout_slot_mask(stream->layout));
    while (stream->number < vector.count &&
           vector.bits[stream->number] == index_along(type, stream->axis, 1U << stream->number))
        stream->number++;
    return ir_bytes(type.elem) << stream->number >= LEAST_COPY_BYTES;
}

static void consider(struct pipeline *p, struct ir_op *load) {
    struct stream stream = {.load = load, .axis = load->results[0]->type.rank - 1};
    bool is_box = load->opcode == IR_BOX_LOAD;
    int bytes = gpu_stage_bytes(load->results[0]->type) >> p->gpu->thread_bits;
    if (!slice_may_read_early(&p->slice, load))
        return;
    if (is_box || (stream.axis >= 0 && !p->in_registers && plan_copy(p, &stream))) {
        if (slice_add(&p->slice, load->operands, is_box ? load->operand_count : 2))
            PUSH(p->gpu->arena, p->streams, stream);
    } else if (stream.axis < 0 || (p->in_registers && bytes <= p->register_budget)) {
        p->register_budget -= bytes;
        PUSH(p->gpu->arena, p->narrow, load);
    }
}

/* A load that others' addresses depend on runs in the slice, and is no stream itself. */
static void choose_streams(struct pipeline *p) {
    EACH_OP (op, p->loop->regions[0]) {
        if (op->opcode == IR_LOAD || op->opcode == IR_BOX_LOAD)
            consider(p, op);
    }
    int count = 0;
    for (int i = 0; i < p->streams.count; i++) {
        struct stream stream = p->streams.items[i];
        if (slice_holds(&p->slice, stream.load->results[0]))
            continue;
        if (!stream.layout) {
            struct ir_box box = ir_box_of(stream.load);
            stream.number = tensor_map_add(p->gpu, &box);
        }
        if (stream.number >= 0)
            p->streams.items[count++] = stream;
    }
    p->streams.count = count;
    count = 0;
    for (int i = 0; i < p->narrow.count; i++)
        if (slice_add(&p->slice, p->narrow.items[i]->results, 1))
            p->narrow.items[count++] = p->narrow.items[i];
    p->narrow.count = count;
}

static struct ir_op *first_wgmma(const struct ir_block *block) {
    EACH_OP (op, block) {
        if (op->opcode == IR_WGMMA)
            return op;
    }
    return NULL;
}

/* Without wgmma, Triton keeps one buffer fewer; a config that fits there must fit here. */
static void fit_stages(struct pipeline *p) {
    int64_t bytes = 0;
    for (int i = 0; i < p->streams.count; i++)
        bytes += gpu_stage_bytes(p->streams.items[i].load->results[0]->type);
    int64_t room = p->gpu->job->options.shared_limit;
    if (!first_wgmma(p->loop->regions[0]) && bytes * p->stages > room - room / 8)
        p->stages--;
}

static void allocate_rings(struct pipeline *p, struct ir_builder *b) {
    for (int i = 0; i < p->streams.count; i++) {
        struct stream *stream = &p->streams.items[i];
        struct ir_type type = stream->load->results[0]->type;
        stream->ring =
            gpu_allocate(b, type, layout_swizzled(p->gpu, type, stream->axis), p->stages);
        if (stream->layout)
            PUSH(p->gpu->arena, p->copied, stream->ring);
        else
            p->box_bytes += gpu_stage_bytes(type);
    }
    if (!p->box_bytes)
        return;
    p->signals = gpu_allocate(b, ir_scalar(IR_U64), NEW(p->gpu->arena, struct layout), p->stages);
    ir_emit(b, IR_SIGNAL_INIT, IR_LIST(p->signals))->attr.number = (uint64_t)p->stages;
}

static struct ir_value *stage_of(struct ir_builder *b, struct ir_value *ring,
                                 struct ir_value *stage) {
    return ir_emit_value(b, IR_STAGE, ring->type, IR_LIST(ring, stage));
}

static void start_stream(struct ir_builder *b, const struct stream *stream, struct ir_value *view,
                         struct ir_value *signal, struct ir_value *exists,
                         const struct ir_mapping *mapping) {
    const struct ir_op *load = stream->load;
    struct ir_op *copy = NULL;
    b->location = load->location;
    if (stream->layout) {
        copy = ir_emit(b, IR_COPY,
                       IR_LIST(view, ir_mapped(mapping, load->operands[0]),
                               ir_mapped(mapping, load->operands[1]), exists));
        copy->attr.layout = stream->layout;
    } else {
        struct ir_box box = ir_box_of(load);
        struct ir_value *operands[3 + IR_MAX_BOX_RANK] = {view, signal, exists};
        for (int axis = 0; axis < box.type.rank; axis++)
            operands[3 + axis] = ir_mapped(mapping, box.offsets[axis]);
        copy = ir_emit(b, IR_BOX_COPY, 3 + box.type.rank, operands);
    }
    copy->attr.number = (uint64_t)stream->number;
}

/* `loaded` gets the values of the narrow loads. */
static struct trip start_trip(const struct pipeline *p, struct ir_builder b, struct trip trip,
                              struct ir_value *stage, struct ir_value **loaded) {
    struct ir_mapping mapping = {0};
    struct trip next = slice_run(&p->slice, &b, trip, &mapping);
    for (int i = 0; i < p->narrow.count; i++)
        loaded[i] = ir_mapped(&mapping, p->narrow.items[i]->results[0]);
    struct ir_value *signal = p->signals ? stage_of(&b, p->signals, stage) : NULL;
    if (signal)
        ir_emit(&b, IR_SIGNAL_EXPECT, IR_LIST(signal, trip.exists))->attr.number =
            (uint64_t)p->box_bytes;
    for (int i = 0; i < p->streams.count; i++) {
        const struct stream *stream = &p->streams.items[i];
        start_stream(&b, stream, stage_of(&b, stream->ring, stage), signal, trip.exists, &mapping);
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
static void read_in_place(const struct stream *stream, struct ir_value *view) {
    const struct layout *layout = stream->ring->layout;
    EACH_OP (op, stream->load->block) {
        if (op->opcode == IR_SHARE && op->operands[1] == stream->load->results[0] &&
            op->operands[0]->layout->slots[0] == layout->slots[0]) {
            op->operands[0]->replacement = view;
            ir_unlink(op);
        }
    }
}

/* A copy pads with zeros, so any other padding is put in as the stage is read. */
static void read_stream(const struct pipeline *p, const struct stream *stream,
                        struct ir_value *stage) {
    struct ir_op *load = stream->load;
    struct ir_builder b = ir_before(p->gpu->function, load);
    struct ir_value *view = stage_of(&b, stream->ring, stage);
    struct ir_value *tile = ir_emit_value(&b, IR_FETCH, view->type, IR_LIST(view));
    tile->op->attr.layout = stream->layout;
    if (stream->layout && !ir_is_constant(load->operands[2], 0))
        tile = ir_select(&b, load->operands[1], tile, load->operands[2]);
    else
        read_in_place(stream, view);
    load->results[0]->replacement = tile;
    ir_unlink(load);
}

/* Where a trip starts its copies: at once, or else behind the first wgmma, so that the tensor
 * cores have work meanwhile. If nothing waits for that one within the trip, at the very end. */
static struct ir_op *place_for_copies(const struct pipeline *p) {
    struct ir_block *body = p->loop->regions[0];
    struct ir_op *wgmma = first_wgmma(body);
    if (!wgmma)
        return body->first;
    return wgmma->attr.flags & DOT_CHAINED ? wgmma->next : body->last;
}

/* The values of a narrow load move down a queue of carried values, a place each trip. */
static void queue_narrow_load(const struct pipeline *p, int i, struct ir_value **loaded) {
    struct ir_op *load = p->narrow.items[i];
    struct ir_value *later = loaded[(p->stages - 1) * p->narrow.count + i];
    for (int stage = p->stages - 2; stage >= 0; stage--) {
        struct ir_value *carried =
            ir_carry(p->gpu->function, p->loop, loaded[stage * p->narrow.count + i]);
        p->loop->regions[0]->last->operands[carried->index] = later;
        later = carried;
    }
    load->results[0]->replacement = later;
    ir_unlink(load);
}

static void rewrite_loop(struct pipeline *p, struct trip first, struct ir_value **loaded) {
    struct ir_function *function = p->gpu->function;
    struct ir_block *body = p->loop->regions[0];
    struct ir_builder outside = ir_before(function, p->loop);
    struct ir_value *zero = ir_const(&outside, ir_scalar(IR_I32), 0);
    struct ir_value *stage = ir_carry(function, p->loop, zero);
    struct ir_value *parity = ir_carry(function, p->loop, zero);
    struct ir_value *spent =
        ir_carry(function, p->loop, ir_const(&outside, zero->type, (uint64_t)p->stages - 1));
    struct trip ahead = slice_carry(&p->slice, first);
    slice_yield(&p->slice, ahead,
                start_trip(p, ir_before(function, place_for_copies(p)), ahead, spent,
                           loaded + (ptrdiff_t)(p->stages - 1) * p->narrow.count));
    for (int i = 0; i < p->narrow.count; i++)
        queue_narrow_load(p, i, loaded);

    struct ir_builder b = ir_before(function, body->first);
    wait_for_copies(p, &b, p->stages - 2);
    if (p->signals)
        ir_emit(&b, IR_SIGNAL_WAIT, IR_LIST(stage_of(&b, p->signals, stage), parity));
    for (int i = 0; i < p->streams.count; i++)
        read_stream(p, &p->streams.items[i], stage);

    b = ir_before(function, body->last);
    struct ir_value *wraps = ir_binary_int(&b, IR_EQ, stage, p->stages - 1);
    struct ir_value **yielded = body->last->operands;
    yielded[stage->index] = ir_select(&b, wraps, zero, ir_binary_int(&b, IR_ADD, stage, 1));
    yielded[parity->index] = ir_binary(&b, IR_XOR, parity, ir_cast(&b, wraps, IR_I32));
    yielded[spent->index] = stage;
}

static void pipeline_loop(struct ir_op *loop, void *data) {
    struct pipeline p = {.gpu = data, .loop = loop, .stages = gpu_loop_stages(data, loop)};
    struct ir_function *function = p.gpu->function;
    if (p.stages < 2 && should_read_ahead(loop)) {
        p.stages = 2;
        p.in_registers = true;
        p.register_budget = READ_AHEAD_BYTES;
    }
    if (p.stages < 2)
        return;
    gpu_analyse(p.gpu);
    p.slice = slice_start(p.gpu, loop);
    choose_streams(&p);
    fit_stages(&p);
    if (!(p.streams.count + p.narrow.count) || p.stages < 2)
        return;
    struct ir_builder b = ir_before(function, loop);
    allocate_rings(&p, &b);
    struct ir_value **loaded = NEW_ARRAY(p.gpu->arena, struct ir_value *, p.stages * p.narrow.count);
    struct trip trip = slice_first_trip(&p.slice, &b);
    for (int stage = 0; stage < p.stages - 1; stage++)
        trip = start_trip(&p, b, trip, ir_const(&b, ir_scalar(IR_I32), (uint64_t)stage),
 loaded + (ptrdiff_t)stage * p.narrow.count);
    rewrite_loop(&p, trip, loaded);
    b = ir_after(function, loop);
    wait_for_copies(&p, &b, 0);
    ir_apply_replacements(function->body);
}

void gpu_pipeline(struct gpu *gpu) {
    int values = gpu->function->value_count;
    ir_walk(gpu->function->body, pipeline_loop, gpu);
    ir_expand_boxes(gpu->function);
    if (gpu->function->value_count != values)
        ir_simplify(gpu->function);
}

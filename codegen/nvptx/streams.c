#include "codegen/nvptx/streams.h"

#include "codegen/nvptx/coalesce.h"

enum {
    LEAST_COPY_BYTES = 4,
    MOST_STAGES = 64,
    READ_AHEAD_BYTES = 64, /* of a thread's registers */
};

struct survey {
    bool has_dot, has_wgmma, has_fold, forbids;
};

/* What orders memory, or guards it, must not be overtaken. */
static void survey_op(struct ir_op *op, void *data) {
    struct survey *survey = data;
    survey->has_wgmma |= op->opcode == IR_WGMMA;
    survey->has_dot |= op->opcode == IR_DOT || op->opcode == IR_WGMMA;
    survey->has_fold |= op->opcode == IR_REDUCE || op->opcode == IR_SCAN;
    survey->forbids |= ir_is_loop(op) || op->opcode == IR_BARRIER || op->opcode == IR_ASSERT ||
                       (op->attr.flags & IR_VOLATILE);
}

static struct survey survey_of(const struct ir_op *loop) {
    struct survey survey = {.forbids = loop->opcode != IR_FOR};
    if (!survey.forbids)
        ir_walk(loop->regions[0], survey_op, &survey);
    return survey;
}

int gpu_loop_stages(const struct gpu *gpu, const struct ir_op *loop) {
    struct survey survey = survey_of(loop);
    if (survey.forbids || gpu->arch < 80)
        return 1;
    int stages = survey.has_dot ? gpu->job->options.num_stages : 1;
    int most = gpu->job->most_stages ? gpu->job->most_stages : MOST_STAGES;
    return MIN(loop->attr.loop.stages ? loop->attr.loop.stages : stages, most);
}

/* The assembler unrolls a plain loop and overlaps its loads, but not across the barrier of a
 * reduction. Such a loop, if it writes nothing, reads one trip ahead without being asked. */
static bool should_read_ahead(const struct ir_op *loop, struct survey survey) {
    return !survey.forbids && survey.has_fold && !survey.has_dot && !loop->attr.loop.stages &&
           !ir_contains_trait(loop, IR_EFFECT);
}

static bool plan_copy(const struct gpu *gpu, struct stream *stream) {
    const struct ir_op *load = stream->load;
    struct ir_type type = load->results[0]->type;
    stream->layout = access_layout(gpu, load, LEAST_COPY_BYTES);
    stream->axis = access_axis(gpu, load);
    struct bit_list vector = access_vector(gpu, load, layout_slot_mask(stream->layout));
    while (stream->vector < vector.count &&
           vector.bits[stream->vector] == index_along(type, stream->axis, 1U << stream->vector))
        stream->vector++;
    return ir_bytes(type.elem) << stream->vector >= LEAST_COPY_BYTES;
}

/* The copy engine is for descriptors, and for the tensor cores' loops, whose threads are busy. */
static bool plan_stream(struct gpu *gpu, struct stream *stream, bool has_wgmma) {
    bool is_box = stream->load->opcode == IR_BOX_LOAD;
    if (!is_box && (!stream->load->results[0]->type.rank || !plan_copy(gpu, stream)))
        return false;
    if (is_box || has_wgmma)
        stream->box = tensor_map_for(gpu, stream->load);
    if (stream->box)
        stream->axis = stream->box->axis;
    return stream->box || !is_box;
}

static void plan_loads(struct gpu *gpu, struct ir_op *loop, struct streams *s, bool in_registers) {
    bool has_wgmma = survey_of(loop).has_wgmma;
    int budget = in_registers ? READ_AHEAD_BYTES : -1;
    EACH_OP (op, loop->regions[0]) {
        if (op->opcode != IR_LOAD && op->opcode != IR_BOX_LOAD)
            continue;
        struct stream stream = {.load = op};
        int bytes = ir_type_bytes(op->results[0]->type) >> gpu->thread_bits;
        if (!in_registers && plan_stream(gpu, &stream, has_wgmma)) {
            PUSH(gpu->arena, s->rings, stream);
        } else if (op->opcode == IR_LOAD && (!op->results[0]->type.rank || bytes <= budget)) {
            PUSH(gpu->arena, s->narrow, op);
            budget -= bytes;
        }
    }
}

static bool slice_stream(struct slice *slice, const struct stream *stream) {
    if (!slice_may_read_early(slice, stream->load))
        return false;
    return stream->box ? slice_add(slice, stream->box->coordinates, stream->box->recipe.rank)
                       : slice_add(slice, stream->load->operands, 2);
}

/* A load that others' addresses depend on runs in the slice, and gets no ring. */
static void keep_feasible(struct gpu *gpu, struct streams *s) {
    int count = 0;
    for (int i = 0; i < s->narrow.count; i++)
        if (slice_add(&s->slice, s->narrow.items[i]->results, 1))
            s->narrow.items[count++] = s->narrow.items[i];
    s->narrow.count = count;
    for (int i = 0; i < s->rings.count; i++)
        if (!slice_stream(&s->slice, &s->rings.items[i]))
            s->rings.items[i].load = NULL;
    count = 0;
    for (int i = 0; i < s->rings.count; i++) {
        struct stream stream = s->rings.items[i];
        if (!stream.load || slice_holds(&s->slice, stream.load->results[0]))
            continue;
        if (!stream.box || (stream.map = tensor_map_add(gpu, &stream.box->recipe)) >= 0)
            s->rings.items[count++] = stream;
    }
    s->rings.count = count;
}

/* Without wgmma, Triton keeps one buffer fewer; a config that fits there must fit here. */
static void fit_stages(const struct gpu *gpu, struct streams *s) {
    int64_t bytes = 0;
    for (int i = 0; i < s->rings.count; i++)
        bytes += ir_type_bytes(s->rings.items[i].load->results[0]->type);
    int64_t room = gpu->job->options.shared_limit;
    if (bytes * s->stages > room - room / 8)
        s->stages--;
}

bool streams_choose(struct gpu *gpu, struct ir_op *loop, struct streams *s) {
    struct survey survey = survey_of(loop);
    bool in_registers = should_read_ahead(loop, survey);
    *s = (struct streams){.stages = in_registers ? 2 : gpu_loop_stages(gpu, loop)};
    if (s->stages < 2)
        return false;
    plan_loads(gpu, loop, s, in_registers);
    s->slice = slice_start(gpu, loop);
    keep_feasible(gpu, s);
    if (!survey.has_wgmma)
        fit_stages(gpu, s);
    return s->stages >= 2 && s->rings.count + s->narrow.count;
}

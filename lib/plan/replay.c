/* Replaying segments as CUDA graphs.
 *
 * A graph is captured from the very calls that a plain run makes. When addresses change, only the
 * actions that hold them are captured again, and their parameters are moved into the graph: so
 * Kiln need not know how cuBLAS, or an external, passes its pointers. If an action is not a single
 * kernel, the whole segment is captured again, and the graph updated from that. */
#include "hooks/subscribers.h"
#include "lib/plan/instance.h"

enum {
    MOST_FAILURES = 3,       /* after these, a segment is always launched step by step */
    MOST_SINGLE_UPDATES = 64 /* beyond these, it is quicker to update the whole graph */
};

static kiln_status need_recorder(kiln_instance *instance, int lane) {
    struct device *device = instance->device;
    return instance->recorders[lane]
               ? KILN_OK
               : device->ops->stream_create(device, &instance->recorders[lane]);
}

kiln_status replay_capture(kiln_instance *instance, kiln_status (*record)(void *data), void *data,
                           CUgraph *captured) {
    *captured = NULL;
    TRY(need_recorder(instance, 0));
    return graph_capture(instance->recorders[0], record, data, captured);
}

struct recording {
    kiln_instance *instance;
    struct segment *segment;
    bool is_update; /* the actions' pieces are those of the graph, and stay so */
    bool is_alike;  /* each action has made as many nodes as its piece has */
    bool is_forked[SCHEDULE_LANES];
    struct graph_piece fresh[MOST_SINGLE_UPDATES]; /* for the stale actions, in order */
};

static kiln_status record_piece(kiln_instance *instance, struct action *action, kiln_stream stream,
                                struct graph_piece *piece) {
    TRY(graph_piece_begin(stream, piece));
    TRY(action_record(instance, action, stream));
    return graph_piece_end(stream, piece);
}

/* ---- The whole segment ---- */

static kiln_status set_mark(kiln_instance *instance, device_mark *mark, int lane) {
    struct device *device = instance->device;
    if (!*mark)
        TRY(device->ops->mark_create(device, mark));
    return device->ops->mark_record(device, *mark, instance->recorders[lane]);
}

static kiln_status record_in_lane(struct recording *recording, struct action *action) {
    kiln_instance *instance = recording->instance;
    TRY(need_recorder(instance, action->lane));
    kiln_stream stream = instance->recorders[action->lane];
    if (action->lane && !recording->is_forked[action->lane])
        TRY(graph_await(stream, instance->junction));
    recording->is_forked[action->lane] = true;
    for (int lane = 0; lane < SCHEDULE_LANES; lane++)
        if (action->awaits[lane])
            TRY(graph_await(stream, action->awaits[lane]->mark));
    struct graph_piece piece;
    TRY(record_piece(instance, action, stream, &piece));
    recording->is_alike &= piece.node_count == action->piece.node_count;
    if (!recording->is_update)
        action->piece = piece;
    return action->is_awaited ? set_mark(instance, &action->mark, action->lane) : KILN_OK;
}

/* Every lane leaves the first at the start, and rejoins it at the end. */
static kiln_status record_whole(void *data) {
    struct recording *recording = data;
    kiln_instance *instance = recording->instance;
    TRY(set_mark(instance, &instance->junction, 0));
    for (int i = 0; i < recording->segment->count; i++)
        TRY(record_in_lane(recording, &recording->segment->actions[i]));
    for (int lane = 1; lane < SCHEDULE_LANES; lane++) {
        if (!recording->is_forked[lane])
            continue;
        TRY(set_mark(instance, &instance->junction, lane));
        TRY(graph_await(instance->recorders[0], instance->junction));
    }
    return KILN_OK;
}

static bool update_whole(kiln_instance *instance, struct segment *segment) {
    struct recording recording = {instance, segment, .is_update = true, .is_alike = true};
    CUgraph captured;
    bool done = replay_capture(instance, record_whole, &recording, &captured) == KILN_OK &&
                recording.is_alike && graph_update(&segment->graph, captured);
    graph_discard(captured);
    return done;
}

/* What a kernel writes is known only once it has been recorded, so lanes need a second capture. */
static kiln_status build(kiln_instance *instance, struct segment *segment) {
    const kiln_plan *plan = instance->plan;
    CUgraph captured;
    graph_release(&segment->graph);
    TRY(replay_capture(instance, record_whole, &(struct recording){instance, .segment = segment},
                       &captured));
    if (segment->has_lanes || plan->flags & KILN_PLAN_NO_BRANCHES)
        return graph_adopt(&segment->graph, captured);
    segment->has_lanes = true;
    for (int i = 0; i < segment->count; i++)
        branch_note_effects(&segment->actions[i]);
    if (!branch_out(segment->actions, segment->count, layout_output_base(plan, 0)))
        return graph_adopt(&segment->graph, captured);
    graph_discard(captured);
    return build(instance, segment);
}

/* ---- Only what has moved ---- */

static kiln_status record_stale(void *data) {
    struct recording *recording = data;
    kiln_instance *instance = recording->instance;
    struct action *actions = recording->segment->actions;
    struct graph_piece *piece = recording->fresh;
    for (int i = 0; i < recording->segment->count; i++)
        if (actions[i].is_stale)
            TRY(record_piece(instance, &actions[i], instance->recorders[0], piece++));
    return KILN_OK;
}

static bool update_kernels(kiln_instance *instance, struct segment *segment) {
    int stale = 0;
    for (int i = 0; i < segment->count; i++) {
        const struct action *action = &segment->actions[i];
        if (action->is_stale && (!action->piece.kernel || ++stale > MOST_SINGLE_UPDATES))
            return false;
    }
    struct recording recording = {instance, .segment = segment};
    CUgraph captured;
    bool done = replay_capture(instance, record_stale, &recording, &captured) == KILN_OK;
    const struct graph_piece *piece = recording.fresh;
    for (int i = 0; done && i < segment->count; i++) {
        if (!segment->actions[i].is_stale)
            continue;
        done =
            piece->kernel &&
            graph_update_kernel(&segment->graph, segment->actions[i].piece.kernel, piece->kernel);
        piece++;
    }
    graph_discard(captured);
    return done;
}

static kiln_status refresh(kiln_instance *instance, struct segment *segment) {
    if (segment->graph.executable &&
        (update_kernels(instance, segment) || update_whole(instance, segment)))
        return KILN_OK;
    return build(instance, segment);
}

/* No failure is reported: the plain launches that follow one will meet it again if it matters. */
bool replay_ready(kiln_instance *instance, struct segment *segment) {
    bool is_current = segment->graph.executable;
    for (int i = 0; i < segment->count; i++)
        is_current &= !segment->actions[i].is_stale;
    if (is_current)
        return true;
    struct visit visit;
    if (driver_enter(instance->device->context, &visit) != KILN_OK ||
        driver_leave(&visit, refresh(instance, segment)) != KILN_OK) {
        segment->is_graph = ++segment->failures < MOST_FAILURES;
        return false;
    }
    for (int i = 0; i < segment->count; i++)
        segment->actions[i].is_stale = false;
    return true;
}

struct replay {
    const struct graph *graph; /* NULL once it is queued */
    kiln_stream stream;
};

static kiln_status launch_once(void *data) {
    struct replay *replay = data;
    const struct graph *graph = replay->graph;
    replay->graph = NULL;
    return graph ? graph_launch(graph, replay->stream) : KILN_OK;
}

/* The graph is queued between the hooks of its first action. */
kiln_status replay_launch(struct segment *segment, kiln_stream stream) {
    struct replay replay = {&segment->graph, stream};
    for (int i = 0; hooks_want(HOOKS_LAUNCH_EVENTS) && i < segment->count; i++)
        TRY(action_announce(&segment->actions[i], stream, launch_once, &replay));
    return launch_once(&replay);
}

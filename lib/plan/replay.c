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

kiln_status replay_capture(kiln_instance *instance, kiln_status (*record)(void *data), void *data,
                           CUgraph *captured) {
    struct device *device = instance->device;
    *captured = NULL;
    if (!instance->recorder)
        TRY(device->ops->stream_create(device, &instance->recorder));
    return graph_capture(instance->recorder, record, data, captured);
}

struct recording {
    kiln_instance *instance;
    struct segment *segment;
    struct graph_piece fresh[MOST_SINGLE_UPDATES]; /* for the stale actions, in order */
    bool is_alike; /* each action has made as many nodes as it has in the graph */
};

static kiln_status record_piece(kiln_instance *instance, struct action *action,
                                struct graph_piece *piece) {
    TRY(graph_piece_begin(instance->recorder, piece));
    TRY(action_record(instance, action, instance->recorder));
    return graph_piece_end(instance->recorder, piece);
}

static kiln_status record_first(void *data) {
    const struct recording *recording = data;
    struct action *actions = recording->segment->actions;
    for (int i = 0; i < recording->segment->count; i++)
        TRY(record_piece(recording->instance, &actions[i], &actions[i].piece));
    return KILN_OK;
}

static kiln_status record_again(void *data) {
    struct recording *recording = data;
    struct action *actions = recording->segment->actions;
    recording->is_alike = true;
    for (int i = 0; i < recording->segment->count; i++) {
        struct graph_piece piece;
        TRY(record_piece(recording->instance, &actions[i], &piece));
        recording->is_alike &= piece.node_count == actions[i].piece.node_count;
    }
    return KILN_OK;
}

static kiln_status record_stale(void *data) {
    struct recording *recording = data;
    struct action *actions = recording->segment->actions;
    struct graph_piece *piece = recording->fresh;
    for (int i = 0; i < recording->segment->count; i++)
        if (actions[i].is_stale)
            TRY(record_piece(recording->instance, &actions[i], piece++));
    return KILN_OK;
}

static bool update_kernels(struct recording *recording) {
    struct segment *segment = recording->segment;
    int stale = 0;
    for (int i = 0; i < segment->count; i++) {
        const struct action *action = &segment->actions[i];
        if (action->is_stale && (!action->piece.kernel || ++stale > MOST_SINGLE_UPDATES))
            return false;
    }
    CUgraph captured;
    bool done = replay_capture(recording->instance, record_stale, recording, &captured) == KILN_OK;
    const struct graph_piece *piece = recording->fresh;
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

static bool update_whole(struct recording *recording) {
    CUgraph captured;
    bool done =
        replay_capture(recording->instance, record_again, recording, &captured) == KILN_OK &&
        recording->is_alike && graph_update(&recording->segment->graph, captured);
    graph_discard(captured);
    return done;
}

static kiln_status refresh(kiln_instance *instance, struct segment *segment) {
    struct recording recording = {.instance = instance, .segment = segment};
    if (segment->graph.executable && (update_kernels(&recording) || update_whole(&recording)))
        return KILN_OK;
    graph_release(&segment->graph);
    CUgraph captured;
    TRY(replay_capture(instance, record_first, &recording, &captured));
    return graph_adopt(&segment->graph, captured);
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

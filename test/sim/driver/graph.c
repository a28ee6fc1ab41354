/* Graphs. An executable one is a copy, whose nodes remember which they were copied from. */
#include "test/sim/driver/driver.h"

struct node {
    struct object object;
    struct work work;
    uint64_t original_id;
    void **arguments; /* pointers into the work's parameters, for cuGraphKernelNodeGetParams */
};

static void graph_finish(void *object) {
    free(((struct graph *)object)->nodes.items);
}

static void node_finish(void *object) {
    struct node *node = object;
    free(node->work.launch.parameters);
    free(node->arguments);
}

/* The work's function exists, unless it has been unloaded since; then the node can never run. */
static void set_work(struct node *node, const struct work *work) {
    struct node old = *node;
    node->work = *work;
    node->work.launch.parameters = NULL;
    node->arguments = NULL;
    if (work->kind == WORK_KERNEL && is_loaded(work)) {
        const struct function *kernel = work->launch.kernel;
        uint8_t *parameters = allocate(kernel->parameter_bytes);
        node->work.launch.parameters =
            memcpy(parameters, work->launch.parameters, kernel->parameter_bytes);
        node->arguments = allocate(kernel->parameter_count * sizeof *node->arguments);
        for (uint32_t i = 0; i < kernel->parameter_count; i++)
            node->arguments[i] = parameters + kernel->layout[kernel->first_variable + i];
    }
    node_finish(&old);
}

struct graph *graph_create(enum object_kind kind) {
    return object_create(kind, sizeof(struct graph), NULL, NULL, graph_finish);
}

struct node *graph_add(struct graph *graph, const struct work *work) {
    struct node *node = object_create(OBJECT_NODE, sizeof *node, NULL, graph, node_finish);
    set_work(node, work);
    APPEND(graph->nodes, node);
    return node;
}

static CUresult check_finished(CUgraph graph) {
    TRY(check_handle(graph, OBJECT_GRAPH));
    if (graph->origin)
        return refuse(CUDA_ERROR_ILLEGAL_STATE, "the graph is still being captured");
    return CUDA_SUCCESS;
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags) {
    ENTER(NEEDS_INIT);
    REQUIRE(graph && flags == 0);
    *graph = graph_create(OBJECT_GRAPH);
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
    ENTER(NEEDS_INIT);
    TRY(check_finished(graph));
    object_destroy(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
    ENTER(NEEDS_INIT);
    REQUIRE(count);
    TRY(check_handle(graph, OBJECT_GRAPH));
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = i < graph->nodes.count ? graph->nodes.items[i] : NULL;
    *count = nodes ? MIN(*count, graph->nodes.count) : graph->nodes.count;
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode node, int *type) {
    ENTER(NEEDS_INIT);
    REQUIRE(type);
    TRY(check_handle(node, OBJECT_NODE));
    *type = node->work.kind;
    return CUDA_SUCCESS;
}

static CUresult prepare_node(const CUDA_KERNEL_NODE_PARAMS *from, struct work *work) {
    REQUIRE(from);
    struct context *context = !from->function && from->context ? from->context : current_context();
    struct entry_point *entry;
    TRY(resolve_entry(from->function ? (void *)from->function : from->kernel, context, &entry));
    CUlaunchConfig config = {.shared_bytes = from->shared_bytes};
    memcpy(config.grid, from->grid, sizeof config.grid);
    memcpy(config.block, from->block, sizeof config.block);
    return prepare_kernel(&config, entry, from->parameters, from->extra, work);
}

/* The node keeps its launch attributes. */
static CUresult set_kernel(struct node *node, const CUDA_KERNEL_NODE_PARAMS *parameters) {
    REQUIRE(node->work.kind == WORK_KERNEL);
    struct work work = {.dependent = node->work.dependent};
    work.launch.cooperative = node->work.launch.cooperative;
    memcpy(work.launch.cluster, node->work.launch.cluster, sizeof work.launch.cluster);
    CUresult status = prepare_node(parameters, &work);
    if (!status)
        set_work(node, &work);
    free(work.launch.parameters);
    return status;
}

CUresult cuGraphAddKernelNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                 size_t count, const CUDA_KERNEL_NODE_PARAMS *parameters) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(node && (dependencies || !count));
    TRY(check_handle(graph, OBJECT_GRAPH));
    for (size_t i = 0; i < count; i++) {
        TRY(check_handle(dependencies[i], OBJECT_NODE));
        REQUIRE(dependencies[i]->object.parent == &graph->object);
    }
    struct work work = {0};
    CUresult status = prepare_node(parameters, &work);
    if (!status)
        *node = graph_add(graph, &work);
    free(work.launch.parameters);
    return status;
}

CUresult cuGraphKernelNodeGetParams_v2(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *parameters) {
    ENTER(NEEDS_INIT);
    TRY(check_handle(node, OBJECT_NODE));
    REQUIRE(parameters && node->work.kind == WORK_KERNEL);
    const struct launch *launch = &node->work.launch;
    *parameters = (CUDA_KERNEL_NODE_PARAMS){
        .function = node->work.entry,
        .shared_bytes = launch->dynamic_shared_bytes,
        .parameters = node->arguments,
    };
    memcpy(parameters->grid, launch->grid, sizeof launch->grid);
    memcpy(parameters->block, launch->block, sizeof launch->block);
    return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeSetParams_v2(CUgraphNode node,
                                       const CUDA_KERNEL_NODE_PARAMS *parameters) {
    ENTER(NEEDS_CONTEXT);
    TRY(check_handle(node, OBJECT_NODE));
    return set_kernel(node, parameters);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(executable && flags <= 15);
    TRY(check_finished(graph));
    *executable = graph_create(OBJECT_EXECUTABLE);
    EACH (node, graph->nodes)
        graph_add(*executable, &(*node)->work)->original_id = (*node)->object.id;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec executable, CUgraphNode node,
                                           const CUDA_KERNEL_NODE_PARAMS *parameters) {
    ENTER(NEEDS_CONTEXT);
    TRY(check_handle(executable, OBJECT_EXECUTABLE));
    TRY(check_handle(node, OBJECT_NODE));
    EACH (copy, executable->nodes)
        if ((*copy)->original_id == node->object.id)
            return set_kernel(*copy, parameters);
    return refuse(CUDA_ERROR_INVALID_VALUE, "the graph was not instantiated with this node");
}

CUresult cuGraphExecUpdate_v2(CUgraphExec executable, CUgraph graph,
                              CUgraphExecUpdateResultInfo *outcome) {
    enum {
        TOPOLOGY_CHANGED = 2,
        NODE_TYPE_CHANGED = 3,
    };
    ENTER(NEEDS_CONTEXT);
    REQUIRE(outcome);
    TRY(check_handle(executable, OBJECT_EXECUTABLE));
    TRY(check_finished(graph));
    *outcome = (CUgraphExecUpdateResultInfo){0};
    if (executable->nodes.count != graph->nodes.count)
        outcome->result = TOPOLOGY_CHANGED;
    for (size_t i = 0; !outcome->result && i < graph->nodes.count; i++)
        if (executable->nodes.items[i]->work.kind != graph->nodes.items[i]->work.kind)
            *outcome =
                (CUgraphExecUpdateResultInfo){NODE_TYPE_CHANGED, graph->nodes.items[i], NULL};
    if (outcome->result)
        return refuse(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, "the graphs have different nodes");
    for (size_t i = 0; i < graph->nodes.count; i++)
        set_work(executable->nodes.items[i], &graph->nodes.items[i]->work);
    return CUDA_SUCCESS;
}

CUresult cuGraphUpload(CUgraphExec executable, CUstream stream) {
    ENTER(NEEDS_INIT);
    struct context *context;
    TRY(check_handle(executable, OBJECT_EXECUTABLE));
    return resolve_stream(&stream, &context);
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
    if (is_execution_off())
        return CUDA_SUCCESS;
    ENTER(NEEDS_INIT);
    struct context *context;
    TRY(check_handle(executable, OBJECT_EXECUTABLE));
    TRY(resolve_stream(&stream, &context));
    TRY(check_stream_usable(stream, context));
    if (stream && stream->capture)
        return ruin_capture(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                            "a graph cannot be launched into a capture");
    EACH (node, executable->nodes)
        TRY(perform(&(*node)->work, context, stream));
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
    ENTER(NEEDS_INIT | UNSAFE_IN_CAPTURE);
    TRY(check_handle(executable, OBJECT_EXECUTABLE));
    object_destroy(executable);
    return CUDA_SUCCESS;
}

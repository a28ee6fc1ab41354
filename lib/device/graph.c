#include "lib/device/graph.h"

#include <string.h>

bool graph_is_supported(void) {
    return driver.cuStreamGetCaptureInfo && driver.cuGraphKernelNodeGetParams &&
           driver.cuGraphInstantiateWithFlags && driver.cuGraphExecKernelNodeSetParams &&
           driver.cuGraphExecUpdate;
}

/* A relaxed capture bars nothing in the host's other threads. */
kiln_status graph_capture(kiln_stream stream, kiln_status (*record)(void *data), void *data,
                          CUgraph *captured) {
    *captured = NULL;
    TRY(DRIVER(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    kiln_status status = record(data);
    CUresult ended = driver.cuStreamEndCapture(stream, captured);
    if (status == KILN_OK)
        status = driver_check("cuStreamEndCapture", ended);
    if (status != KILN_OK) {
        graph_discard(*captured);
        *captured = NULL;
    }
    return status;
}

void graph_discard(CUgraph captured) {
    if (captured)
        driver.cuGraphDestroy(captured);
}

/* `last` is NULL unless the stream ends in a single node. */
static kiln_status inspect(kiln_stream stream, size_t *node_count, CUgraphNode *last) {
    CUstreamCaptureStatus status;
    CUgraph captured = NULL;
    const CUgraphNode *ends = NULL;
    const CUgraphEdgeData *edges;
    size_t end_count = 0;
    TRY(DRIVER(cuStreamGetCaptureInfo, stream, &status, NULL, &captured, &ends, &edges,
               &end_count));
    *last = end_count == 1 ? ends[0] : NULL;
    return DRIVER(cuGraphGetNodes, captured, NULL, node_count);
}

kiln_status graph_piece_begin(kiln_stream stream, struct graph_piece *piece) {
    return inspect(stream, &piece->node_count, &piece->kernel);
}

kiln_status graph_piece_end(kiln_stream stream, struct graph_piece *piece) {
    size_t total;
    CUgraphNode last;
    TRY(inspect(stream, &total, &last));
    *piece = (struct graph_piece){total - piece->node_count, NULL};
    if (piece->node_count != 1 || !last)
        return KILN_OK;
    CUgraphNodeType type;
    TRY(DRIVER(cuGraphNodeGetType, last, &type));
    piece->kernel = type == CU_GRAPH_NODE_TYPE_KERNEL ? last : NULL;
    return KILN_OK;
}

kiln_status graph_await(kiln_stream stream, CUevent mark) {
    return DRIVER(cuStreamWaitEvent, stream, mark, 0);
}

kiln_status graph_adopt(struct graph *graph, CUgraph captured) {
    graph_release(graph);
    graph->original = captured;
    kiln_status status = DRIVER(cuGraphInstantiateWithFlags, &graph->executable, captured, 0);
    if (status != KILN_OK) {
        graph->executable = NULL;
        graph_release(graph);
    }
    return status;
}

bool graph_update(struct graph *graph, CUgraph captured) {
    struct driver_update_result result;
    return driver.cuGraphExecUpdate(graph->executable, captured, &result) == CUDA_SUCCESS;
}

/* A node keeps its attributes, such as the size of its clusters, which may not suit another
 * function or grid. */
bool graph_update_kernel(struct graph *graph, CUgraphNode node, CUgraphNode replacement) {
    struct driver_kernel_node old = {0};
    struct driver_kernel_node next = {0};
    return driver.cuGraphKernelNodeGetParams(node, &old) == CUDA_SUCCESS &&
           driver.cuGraphKernelNodeGetParams(replacement, &next) == CUDA_SUCCESS &&
           old.function == next.function && old.kernel == next.kernel &&
           memcmp(old.grid, next.grid, sizeof old.grid) == 0 &&
           driver.cuGraphExecKernelNodeSetParams(graph->executable, node, &next) == CUDA_SUCCESS;
}

kiln_status graph_launch(const struct graph *graph, kiln_stream stream) {
    return DRIVER(cuGraphLaunch, graph->executable, stream);
}

/* NVIDIA lists no unsafe calls, but this one is reported to ruin a capture in the global mode. */
static void destroy_executable(CUgraphExec executable) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    bool is_relaxed = driver.cuThreadExchangeStreamCaptureMode(&mode) == CUDA_SUCCESS;
    driver.cuGraphExecDestroy(executable);
    if (is_relaxed)
        driver.cuThreadExchangeStreamCaptureMode(&mode);
}

void graph_release(struct graph *graph) {
    if (graph->executable)
        destroy_executable(graph->executable);
    graph_discard(graph->original);
    *graph = (struct graph){0};
}

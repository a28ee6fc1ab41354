/* CUDA graphs, made by capturing streams. The caller has entered the device's context (see
 * driver.h) for all of these. */
#ifndef LIB_DEVICE_GRAPH_H
#define LIB_DEVICE_GRAPH_H

#include "lib/device/driver.h"

/* A zeroed struct is no graph. */
struct graph {
    CUgraphExec executable;
    CUgraph original; /* its nodes name the executable's */
};

/* The nodes that some work added to a capture. */
struct graph_piece {
    size_t node_count;
    CUgraphNode kernel; /* the node, if there is just one and it is a kernel */
};

/* Whether the driver has all that this needs, as it does from CUDA 12.3. */
bool graph_is_supported(void);

/* Captures what `record` queues on `stream`, which must be Kiln's own. */
kiln_status graph_capture(kiln_stream stream, kiln_status (*record)(void *data), void *data,
                          CUgraph *captured);
/* Accepts NULL. */
void graph_discard(CUgraph captured);

/* During a capture, around the work that a piece is to describe. */
kiln_status graph_piece_begin(kiln_stream stream, struct graph_piece *piece);
kiln_status graph_piece_end(kiln_stream stream, struct graph_piece *piece);
/* During a capture: what `stream` does next comes after the mark. */
kiln_status graph_await(kiln_stream stream, CUevent mark);

/* Replaces the graph with a capture, which it then owns, even if this fails. */
kiln_status graph_adopt(struct graph *graph, CUgraph captured);
/* These are quicker, but false if the driver will not do it. The first gives every node the
 * parameters of its match in another capture, and the second does that for one kernel. */
bool graph_update(struct graph *graph, CUgraph captured);
bool graph_update_kernel(struct graph *graph, CUgraphNode node, CUgraphNode replacement);

kiln_status graph_launch(const struct graph *graph, kiln_stream stream);
/* Launches that are queued still run. */
void graph_release(struct graph *graph);

#endif

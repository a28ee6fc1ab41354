/* Stream capture, and the calls that it forbids. */
#include "test/sim/driver/driver.h"

CUresult ruin_capture(struct graph *capture, CUresult status, const char *reason) {
    if (capture)
        capture->invalidated = true;
    return refuse(status, "%s", reason);
}

static bool bars_unsafe_calls(const struct graph *capture) {
    if (this_thread.capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return false;
    if (capture->thread == &this_thread)
        return capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return this_thread.capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
           capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

CUresult check_unsafe_call(void) {
    EACH (capture, driver.captures)
        if (bars_unsafe_calls(*capture))
            return ruin_capture(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                                "this call is barred during a capture, unless the mode is relaxed");
    return CUDA_SUCCESS;
}

CUresult check_context_idle(const struct context *context) {
    EACH (capture, driver.captures)
        if ((*capture)->origin->object.context == context)
            return ruin_capture(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                                "a stream of the context is being captured");
    return CUDA_SUCCESS;
}

static struct graph *blocking_capture(const struct context *context) {
    EACH (capture, driver.captures)
        if ((*capture)->origin->object.context == context && (*capture)->origin->blocking)
            return *capture;
    return NULL;
}

static const char implicit_reason[] = "the default stream waits for one that is being captured";

CUresult check_stream_usable(const struct stream *stream, const struct context *context) {
    if (!stream && blocking_capture(context))
        return ruin_capture(blocking_capture(context), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                            implicit_reason);
    if (stream && stream->capture && stream->capture->invalidated)
        return refuse(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier call ruined the capture");
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, int mode) {
    ENTER(NEEDS_INIT);
    REQUIRE((unsigned)mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    struct context *context;
    TRY(resolve_stream(&stream, &context));
    if (!stream)
        return refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                      "the legacy stream cannot be captured");
    if (stream->capture)
        return refuse(CUDA_ERROR_ILLEGAL_STATE, "the stream is already being captured");
    stream->capture = graph_create(OBJECT_GRAPH);
    stream->capture->origin = stream;
    stream->capture->thread = &this_thread;
    stream->capture->mode = mode;
    APPEND(driver.captures, stream->capture);
    return CUDA_SUCCESS;
}

/* Takes every stream out of the capture. One that was not joined invalidates it. */
void finish_capture(struct graph *capture) {
    EACH (object, driver.objects) {
        struct stream *stream = (struct stream *)*object;
        if ((*object)->kind == OBJECT_STREAM && stream->capture == capture) {
            capture->invalidated |= stream->unjoined;
            stream->capture = NULL;
            stream->unjoined = false;
        }
    }
    EACH (active, driver.captures)
        if (*active == capture)
            *active = driver.captures.items[--driver.captures.count];
    capture->origin = NULL;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    ENTER(NEEDS_INIT);
    REQUIRE(graph);
    *graph = NULL;
    struct context *context;
    TRY(resolve_stream(&stream, &context));
    struct graph *capture = stream ? stream->capture : NULL;
    if (!capture)
        return refuse(CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured");
    if (capture->origin != stream)
        return ruin_capture(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED,
                            "the capture began in another stream");
    if (capture->thread != &this_thread && capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED)
        return refuse(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture");

    CUresult status = check_stream_usable(stream, context);
    finish_capture(capture);
    if (!status && capture->invalidated)
        status = refuse(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "a forked stream was not joined");
    if (status)
        object_destroy(capture);
    else
        *graph = capture;
    return status;
}

CUresult cuStreamGetCaptureInfo_v2(CUstream stream, int *status, uint64_t *id, CUgraph *graph,
                                   const CUgraphNode **last, size_t *count) {
    ENTER(NEEDS_INIT);
    REQUIRE(status);
    struct context *context;
    TRY(resolve_stream(&stream, &context));
    if (!stream && blocking_capture(context))
        return refuse(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, implicit_reason);
    struct graph *capture = stream ? stream->capture : NULL;
    *status = !capture               ? CU_STREAM_CAPTURE_STATUS_NONE
              : capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                     : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (!capture)
        return CUDA_SUCCESS;
    if (id)
        *id = capture->object.id;
    if (graph)
        *graph = capture;
    if (last)
        *last = capture->nodes.count ? &capture->nodes.items[capture->nodes.count - 1] : NULL;
    if (count)
        *count = capture->nodes.count > 0;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo_v3(CUstream stream, int *status, uint64_t *id, CUgraph *graph,
                                   const CUgraphNode **last, const void **edges, size_t *count) {
    if (edges)
        *edges = NULL;
    return cuStreamGetCaptureInfo_v2(stream, status, id, graph, last, count);
}

CUresult cuStreamIsCapturing(CUstream stream, int *status) {
    if (is_execution_off()) {
        *status = CU_STREAM_CAPTURE_STATUS_NONE;
        return CUDA_SUCCESS;
    }
    ENTER(NEEDS_INIT);
    return cuStreamGetCaptureInfo_v2(stream, status, NULL, NULL, NULL, NULL);
}

CUresult cuThreadExchangeStreamCaptureMode(int *mode) {
    ENTER(NEEDS_INIT);
    REQUIRE(mode && (unsigned)*mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    int previous = this_thread.capture_mode;
    this_thread.capture_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

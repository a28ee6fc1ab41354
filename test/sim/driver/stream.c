/* Streams and events. Each device has one simulated clock, which only work advances. */
#include "test/sim/driver/driver.h"

enum {
    TRANSFER_NANOSECONDS = 1000,
    BYTES_PER_NANOSECOND = 2048,
};

struct event {
    struct object object;
    bool timed, recorded;
    uint64_t nanoseconds;
    uint64_t capture_id; /* if it was last recorded in a capture */
    struct stream *captured_stream;
};

static void stream_finish(void *object) {
    struct stream *stream = object;
    if (stream->capture && stream->capture->origin == stream)
        finish_capture(stream->capture);
}

static struct stream *stream_of_thread(struct context *context) {
    EACH (object, driver.objects) {
        struct stream *stream = (struct stream *)*object;
        if ((*object)->kind == OBJECT_STREAM && (*object)->context == context &&
            stream->owner == &this_thread)
            return stream;
    }
    struct stream *made = object_create(OBJECT_STREAM, sizeof *made, context, NULL, stream_finish);
    made->blocking = true;
    made->owner = &this_thread;
    return made;
}

CUresult resolve_stream(CUstream *stream, struct context **context) {
    if (!*stream || *stream == CU_STREAM_LEGACY || *stream == CU_STREAM_PER_THREAD) {
        *context = current_context();
        TRY(check_context(*context));
        *stream = *stream == CU_STREAM_PER_THREAD ? stream_of_thread(*context) : NULL;
        return CUDA_SUCCESS;
    }
    TRY(check_handle(*stream, OBJECT_STREAM));
    *context = (*stream)->object.context;
    return CUDA_SUCCESS;
}

static void stamp_event(struct event *event) {
    event->recorded = true;
    event->capture_id = 0;
    event->nanoseconds = event->object.context->device->nanoseconds;
}

CUresult perform(const struct work *work, struct context *context, CUstream stream) {
    if (context->device->fault)
        return CUDA_SUCCESS;
    switch (work->kind) {
    case WORK_KERNEL:
        return perform_kernel(work, stream);
    case WORK_COPY:
    case WORK_FILL:
        context->device->nanoseconds += TRANSFER_NANOSECONDS + work->size / BYTES_PER_NANOSECOND;
        return work->kind == WORK_COPY ? perform_copy(work) : perform_fill(work);
    case WORK_HOST:
        call_host(work->function, work->data);
        return CUDA_SUCCESS;
    case WORK_RECORD:
        TRY(check_handle(work->data, OBJECT_EVENT));
        stamp_event(work->data);
        return CUDA_SUCCESS;
    default:
        return CUDA_SUCCESS;
    }
}

CUresult submit(CUstream stream, const struct work *work) {
    struct context *context;
    TRY(resolve_stream(&stream, &context));
    TRY(check_stream_usable(stream, context));
    if (!stream || !stream->capture)
        return perform(work, context, stream);
    graph_add(stream->capture, work);
    stream->unjoined = stream != stream->capture->origin;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(stream && flags <= CU_STREAM_NON_BLOCKING);
    *stream = object_create(OBJECT_STREAM, sizeof **stream, current_context(), NULL, stream_finish);
    (*stream)->blocking = !flags;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) {
    (void)priority;
    return cuStreamCreate(stream, flags);
}

CUresult cuStreamDestroy_v2(CUstream stream) {
    ENTER(NEEDS_INIT);
    TRY(check_handle(stream, OBJECT_STREAM));
    object_destroy(stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream stream) {
    ENTER(NEEDS_INIT);
    struct context *context;
    TRY(resolve_stream(&stream, &context));
    TRY(check_stream_usable(stream, context));
    if (stream && stream->capture)
        return ruin_capture(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                            "the stream is being captured");
    return check_unsafe_call();
}

CUresult cuStreamSynchronize(CUstream stream) {
    ENTER(NEEDS_INIT);
    driver.counters.synchronizations++;
    return cuStreamQuery(stream);
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
    ENTER(NEEDS_INIT);
    REQUIRE(context);
    return resolve_stream(&stream, context);
}

CUresult cuStreamGetCtx_v2(CUstream stream, CUcontext *context, void **green) {
    if (green)
        *green = NULL;
    return cuStreamGetCtx(stream, context);
}

CUresult cuStreamGetDevice(CUstream stream, CUdevice *device) {
    ENTER(NEEDS_INIT);
    struct context *context;
    TRY(resolve_stream(&stream, &context));
    return cuCtxGetDevice_v2(device, context);
}

CUresult cuLaunchHostFunc(CUstream stream, void (*function)(void *), void *data) {
    ENTER(NEEDS_INIT);
    REQUIRE(function);
    return submit(stream, &(struct work){.kind = WORK_HOST, .function = function, .data = data});
}

/* The capture that the event was last recorded in, if that is still under way. */
static struct graph *capture_of(const struct event *event) {
    EACH (capture, driver.captures)
        if ((*capture)->object.id == event->capture_id)
            return *capture;
    return NULL;
}

/* Waiting for a captured event brings a stream into the capture, or joins the one that recorded it.
 */
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    ENTER(NEEDS_INIT);
    struct context *context;
    TRY(resolve_stream(&stream, &context));
    TRY(check_handle(event, OBJECT_EVENT));
    TRY(check_stream_usable(stream, context));
    struct graph *theirs = capture_of(event), *mine = stream ? stream->capture : NULL;
    if (mine && mine != theirs && event->recorded && !flags)
        return ruin_capture(mine, CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
                            "the event was recorded outside the capture");
    if (theirs && !stream)
        return ruin_capture(theirs, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                            "the default stream cannot join a capture");
    if (theirs) {
        stream->capture = theirs;
        if (object_exists(event->captured_stream, OBJECT_STREAM))
            event->captured_stream->unjoined = false;
    }
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(event && flags <= 7);
    *event = object_create(OBJECT_EVENT, sizeof **event, current_context(), NULL, NULL);
    (*event)->timed = !(flags & CU_EVENT_DISABLE_TIMING);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event) {
    ENTER(NEEDS_INIT);
    TRY(check_handle(event, OBJECT_EVENT));
    object_destroy(event);
    return CUDA_SUCCESS;
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags) {
    ENTER(NEEDS_INIT);
    struct context *context;
    TRY(resolve_stream(&stream, &context));
    TRY(check_handle(event, OBJECT_EVENT));
    if (event->object.context != context)
        return refuse(CUDA_ERROR_INVALID_HANDLE,
                      "the event and the stream have different contexts");
    if (!stream || !stream->capture || flags & CU_EVENT_RECORD_EXTERNAL)
        return submit(stream, &(struct work){.kind = WORK_RECORD, .data = event});
    TRY(check_stream_usable(stream, context));
    event->recorded = true;
    event->capture_id = stream->capture->object.id;
    event->captured_stream = stream;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    ENTER(NEEDS_INIT);
    return cuEventRecordWithFlags(event, stream, 0);
}

static CUresult check_event(CUevent event) {
    TRY(check_handle(event, OBJECT_EVENT));
    if (event->capture_id)
        return ruin_capture(capture_of(event), CUDA_ERROR_CAPTURED_EVENT,
                            "the event was last recorded in a capture");
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
    ENTER(NEEDS_INIT);
    TRY(check_event(event));
    return check_unsafe_call();
}

CUresult cuEventSynchronize(CUevent event) {
    ENTER(NEEDS_INIT);
    driver.counters.synchronizations++;
    return cuEventQuery(event);
}

CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end) {
    ENTER(NEEDS_INIT);
    REQUIRE(milliseconds);
    TRY(check_event(start));
    TRY(check_event(end));
    if (!start->recorded || !end->recorded || !start->timed || !end->timed ||
        start->object.context != end->object.context)
        return refuse(CUDA_ERROR_INVALID_HANDLE,
                      "both events must be timed, recorded and of one context");
    *milliseconds = (float)((double)(int64_t)(end->nanoseconds - start->nanoseconds) / 1e6);
    return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    return cuEventElapsedTime_v2(milliseconds, start, end);
}

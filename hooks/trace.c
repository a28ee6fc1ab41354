/* A trace in Chrome's JSON format, which Perfetto reads.
 *
 * It is an array with one event on each line, written as it goes: memory stays flat, and a file
 * that a crash cuts short still opens. Each host thread is a track, and so is each stream, with an
 * arrow from a launch on the one to its run on the other. */
#include "base/file.h"
#include "base/heap.h"
#include "base/thread.h"
#include "hooks/json.h"
#include "hooks/observer.h"
#include "hooks/ticker.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BUFFER_SIZE = 1 << 16,
    MAX_STREAMS = 256,           /* further streams share the last track */
    FIRST_STREAM_TRACK = 1 << 23 /* above any thread's id */
};

struct trace {
    pthread_mutex_t lock;
    char *path;
    int file;
    int error; /* the errno of the first failure, after which nothing is written */
    int process;
    struct text buffer;
    struct ticker ticker;
    struct stream {
        const kiln_runtime *runtime;
        kiln_stream stream;
        uint64_t busy_until;
    } streams[MAX_STREAMS];
    int stream_count;
};

static void write_buffer(struct trace *trace) {
    if (trace->buffer.failed && !trace->error)
        trace->error = ENOMEM;
    if (!trace->error && !file_write(trace->file, trace->buffer.bytes, trace->buffer.length))
        trace->error = errno;
    trace->buffer.length = 0;
}

static void write_pending(void *state) {
    struct trace *trace = state;
    observer_lock(&trace->lock);
    if (trace->buffer.length)
        write_buffer(trace);
    observer_unlock(&trace->lock);
}

static void add_microseconds(struct text *text, const char *key, uint64_t nanoseconds) {
    text_format(text, ", \"%s\": %" PRIu64 ".%03d", key, nanoseconds / 1000,
                (int)(nanoseconds % 1000));
}

static void begin_event(struct trace *trace, char phase, const char *category, const char *name,
                        int track, uint64_t time) {
    text_format(&trace->buffer,
                ",{\"ph\": \"%c\", \"cat\": \"%s\", \"pid\": %d, \"tid\": %d, \"name\": ", phase,
                category, trace->process, track);
    json_add_string(&trace->buffer, name);
    add_microseconds(&trace->buffer, "ts", time);
}

static void add_launch_details(struct text *text, const kiln_event *event, const kiln_cost *cost) {
    text_format(text, ", \"correlation\": %" PRIu64 ", \"tag\": %" PRIu64 ", \"grid\": ",
                event->correlation, event->tag);
    json_add_integers(text, event->grid, 3);
    text_format(text, ", \"block\": [%u, %u, %u]", event->block[0], event->block[1],
                event->block[2]);
    text_format(text, ", \"trial\": %s, \"captured\": %s",
                event->flags & KILN_TRIAL ? "true" : "false",
                event->flags & KILN_CAPTURING ? "true" : "false");
    if (cost->bytes >= 0)
        text_format(text, ", \"bytes\": %" PRId64, cost->bytes);
    if (cost->flops >= 0)
        text_format(text, ", \"flops\": %" PRId64, cost->flops);
}

static void end_with_details(struct text *text, const kiln_event *event, const kiln_cost *cost) {
    static const char *const stages[] = {"ir_us", "llvm_us", "ptx_us", "binary_us"};
    const kiln_binary *binary = event->binary;
    text_format(text, ", \"args\": {\"status\": \"%s\"", kiln_status_name(event->status));
    if (event->status != KILN_OK) {
        text_add(text, ", \"message\": ");
        json_add_string(text, event->message);
    }
    if (event->config) {
        text_add(text, ", \"config\": ");
        json_add_config(text, event->config);
    }
    if (binary)
        text_format(text,
                    ", \"hash\": \"%s\", \"threads\": %u, \"registers\": %u, \"spill_bytes\": %u, "
                    "\"shared_bytes\": %u",
                    binary->hash, binary->threads, binary->registers, binary->spill_bytes,
                    event->correlation ? event->shared_bytes : binary->shared_bytes);
    if (event->correlation)
        add_launch_details(text, event, cost);
    if (event->kind == KILN_EVENT_TRIAL)
        add_microseconds(text, "device_us", event->duration);
    for (int i = 0; event->kind == KILN_EVENT_COMPILE && i <= KILN_STAGE_BINARY; i++)
        add_microseconds(text, stages[i], event->stage_times[i]);
    text_add(text, "}}\n");
}

static void add_slice(struct trace *trace, const char *category, int track, const kiln_event *event,
                      const kiln_cost *cost) {
    begin_event(trace, 'X', category, event->name, track, event->start);
    add_microseconds(&trace->buffer, "dur", event->duration);
    end_with_details(&trace->buffer, event, cost);
}

static void add_arrow_end(struct trace *trace, char phase, int track, const kiln_event *event) {
    begin_event(trace, phase, "launch", "launch", track, event->start);
    text_format(&trace->buffer, ", \"bp\": \"e\", \"id\": \"%x%010" PRIx64 "\"}\n", trace->process,
                event->correlation);
}

static int find_stream(struct trace *trace, const kiln_event *event) {
    int i = 0;
    while (i < trace->stream_count && (trace->streams[i].runtime != event->runtime ||
                                       trace->streams[i].stream != event->stream))
        i++;
    if (i < trace->stream_count || i == MAX_STREAMS)
        return i < MAX_STREAMS ? i : MAX_STREAMS - 1;
    trace->streams[trace->stream_count++] = (struct stream){event->runtime, event->stream, 0};
    const kiln_runtime_info *device = kiln_runtime_describe(event->runtime);
    struct text name = {0};
    text_format(&name, "%s #%u, stream 0x%" PRIxPTR, device->name, device->ordinal,
                (uintptr_t)event->stream);
    begin_event(trace, 'M', "device", "thread_name", FIRST_STREAM_TRACK + i, 0);
    text_add(&trace->buffer, ", \"args\": {\"name\": ");
    json_add_string(&trace->buffer, text_string(&name));
    text_add(&trace->buffer, "}}\n");
    text_free(&name);
    return i;
}

/* Start times are estimates, and slices on one track must not overlap. */
static void add_completion(struct trace *trace, kiln_event *event, const kiln_cost *cost) {
    int index = find_stream(trace, event);
    struct stream *stream = &trace->streams[index];
    if (event->start < stream->busy_until)
        event->start = stream->busy_until;
    stream->busy_until = event->start + event->duration;
    add_slice(trace, "device", FIRST_STREAM_TRACK + index, event, cost);
    add_arrow_end(trace, 'f', FIRST_STREAM_TRACK + index, event);
}

static void add_event(struct trace *trace, kiln_event *event, const kiln_cost *cost, uint64_t now) {
    static const char *const categories[] = {
        [KILN_EVENT_EXIT] = "launch",         [KILN_EVENT_COMPILE] = "compile",
        [KILN_EVENT_CACHE_HIT] = "cache hit", [KILN_EVENT_CACHE_MISS] = "cache miss",
        [KILN_EVENT_LOAD] = "load",           [KILN_EVENT_TRIAL] = "trial",
        [KILN_EVENT_TUNED] = "tuned"};
    if (event->kind == KILN_EVENT_COMPLETE) {
        add_completion(trace, event, cost);
    } else if (event->kind == KILN_EVENT_TRIAL || !event->start || !event->duration) {
        begin_event(trace, 'i', categories[event->kind], event->name, gettid(), now);
        end_with_details(&trace->buffer, event, cost);
    } else {
        add_slice(trace, categories[event->kind], gettid(), event, cost);
        if (event->kind == KILN_EVENT_EXIT)
            add_arrow_end(trace, 's', gettid(), event);
    }
}

static void record(void *state, const kiln_event *event, uint64_t *slot) {
    struct trace *trace = state;
    uint64_t now = clock_nanoseconds();
    if (event->kind == KILN_EVENT_ENTER) {
        *slot = now;
        return;
    }
    kiln_event timed = *event;
    kiln_cost cost = {.bytes = -1, .flops = -1};
    if (event->kind == KILN_EVENT_EXIT) {
        timed.start = *slot;
        timed.duration = now - *slot;
        cost = observer_cost(event);
    }
    observer_lock(&trace->lock);
    add_event(trace, &timed, &cost, now);
    if (trace->buffer.length >= BUFFER_SIZE)
        write_buffer(trace);
    observer_unlock(&trace->lock);
}

static kiln_status close_trace(void *state) {
    struct trace *trace = state;
    ticker_stop(&trace->ticker);
    text_add(&trace->buffer, "]\n");
    write_buffer(trace);
    flock(trace->file, LOCK_UN); /* the child of a fork would keep it */
    if (trace->file >= 0 && close(trace->file) != 0 && !trace->error)
        trace->error = errno;
    errno = trace->error;
    kiln_status status = trace->error ? file_error("write", trace->path) : KILN_OK;
    text_free(&trace->buffer);
    heap_free(trace->path);
    heap_free(trace);
    return status;
}

/* Opens the file, locked and empty. Returns an errno: EBUSY if another trace is writing there. */
static int claim_file(struct trace *trace) {
    struct stat status;
    trace->file = open(trace->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (trace->file < 0 || fstat(trace->file, &status) != 0)
        return errno;
    if (!S_ISREG(status.st_mode))
        return 0;
    if (flock(trace->file, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return ftruncate(trace->file, 0) == 0 ? 0 : errno;
    close(trace->file);
    trace->file = -1;
    return EBUSY;
}

/* A host's processes inherit one KILN_TRACE. */
static int claim_file_or_sibling(struct trace *trace) {
    int error = claim_file(trace);
    if (error != EBUSY)
        return error;
    struct text sibling = {0};
    text_format(&sibling, "%s.%d", trace->path, trace->process);
    if (sibling.failed) {
        text_free(&sibling);
        return ENOMEM;
    }
    heap_free(trace->path);
    trace->path = sibling.bytes;
    return claim_file(trace);
}

kiln_status trace_open(const kiln_profiler_options *options, struct observer *observer) {
    if (!options->trace_path)
        return KILN_OK;
    struct trace *trace = heap_alloc(1, sizeof *trace);
    if (!trace || !(trace->path = observer_path(options->trace_path))) {
        heap_free(trace);
        return error_no_memory();
    }
    pthread_mutex_init(&trace->lock, NULL);
    trace->process = getpid();
    trace->error = claim_file_or_sibling(trace);
    text_format(&trace->buffer,
                "[{\"ph\": \"M\", \"name\": \"process_name\", \"pid\": %d, \"tid\": %d, "
                "\"args\": {\"name\": ",
                trace->process, trace->process);
    json_add_string(&trace->buffer, program_invocation_short_name);
    text_add(&trace->buffer, "}}\n");
    write_buffer(trace);
    if (trace->error)
        return close_trace(trace);
    *observer =
        (struct observer){KILN_EVENT_BIT(KILN_EVENT_TUNED + 1) - 1, record, trace, close_trace};
    return ticker_start(&trace->ticker, write_pending, trace);
}

/* Saves launches as case files, each with a copy of its kernel's source, for `kiln check`.
 *
 * The case is written before the launch, so that a crash leaves a reproducer, and again afterwards
 * with what the launch did as its expected results. Copying buffers waits for the stream, so
 * launches under capture are passed over. */
#include "base/bits.h"
#include "base/file.h"
#include "base/heap.h"
#include "base/minifloat.h"
#include "hooks/json.h"
#include "hooks/observer.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_SAVED_KERNELS = 1024,
    MAX_INLINE_ELEMENTS = 1 << 16, /* a longer buffer goes in a file of its own */
    EDGE_SAMPLES = 32,             /* and is expected by this many elements from each end */
    MAX_SOURCE_BYTES = 1 << 28
};

struct saver {
    pthread_mutex_t lock;
    char *folder, *only_kernel;
    uint64_t launches_to_skip;
    char *saved[MAX_SAVED_KERNELS];
    int saved_count;
    kiln_status status; /* of the latest failure */
    char message[ERROR_MESSAGE_SIZE];
};

/* One launch that is being saved. */
struct snapshot {
    struct arena arena;
    const kiln_event *event;
    const char *folder, *stem;
    const char **before; /* each buffer's contents, or NULL for any other argument */
    struct text json;    /* the case, up to its expectations */
};

/* ---- Elements ---- */

static const struct float_type {
    kiln_dtype dtype;
    const struct minifloat *format;
    double tolerance; /* what another config or device may change, relative */
} float_types[] = {{KILN_F8E4M3, &minifloat_e4m3, 0.125},
                   {KILN_F8E5M2, &minifloat_e5m2, 0.25},
                   {KILN_F16, &minifloat_half, 2e-3},
                   {KILN_BF16, &minifloat_bfloat, 1.6e-2},
                   {KILN_F32, NULL, 1e-4},
                   {KILN_F64, NULL, 1e-10}};

static const struct float_type *float_type_of(kiln_dtype dtype) {
    for (int i = 0; i < COUNT_OF(float_types); i++)
        if (float_types[i].dtype == dtype)
            return &float_types[i];
    return NULL;
}

static int64_t integer_at(kiln_dtype dtype, const char *elements, int64_t index) {
    uint64_t bits = 0;
    int size = (int)kiln_dtype_size(dtype);
    memcpy(&bits, elements + index * size, size);
    return dtype >= KILN_I8 && dtype <= KILN_I64 ? sign_extend(bits, 8 * size) : (int64_t)bits;
}

static double real_at(kiln_dtype dtype, const char *elements, int64_t index) {
    const struct float_type *type = float_type_of(dtype);
    if (!type)
        return (double)integer_at(dtype, elements, index);
    if (type->format)
        return minifloat_decode(type->format, (uint32_t)integer_at(dtype, elements, index));
    return dtype == KILN_F32 ? ((const float *)elements)[index] : ((const double *)elements)[index];
}

static void add_elements(struct text *json, kiln_dtype dtype, const char *elements, int64_t first,
                         int64_t count) {
    for (int64_t i = first; i < first + count; i++) {
        text_add(json, i ? ", " : "");
        if (float_type_of(dtype))
            json_add_double(json, real_at(dtype, elements, i));
        else
            text_format(json, "%" PRId64, integer_at(dtype, elements, i));
    }
}

/* ---- Arguments ---- */

static bool is_buffer(const kiln_arg *arg) {
    return arg->kind == KILN_ARG_BUFFER || arg->kind == KILN_ARG_TENSOR ||
           arg->kind == KILN_ARG_DESCRIPTOR;
}

static int64_t stride_of(const kiln_arg *tensor, int axis) {
    int64_t stride = 1;
    for (int i = axis + 1; i < tensor->rank; i++)
        stride *= tensor->shape[i];
    return tensor->strides ? tensor->strides[axis] : stride;
}

static int64_t count_of(const kiln_arg *arg) {
    int64_t last = 0;
    if (arg->kind == KILN_ARG_BUFFER)
        return arg->count;
    for (int i = 0; i < arg->rank; i++) {
        if (stride_of(arg, i) < 0)
            fail(KILN_ERROR_UNSUPPORTED, "a case cannot hold a negative stride");
        if (arg->shape[i] == 0)
            return 0;
        last += (arg->shape[i] - 1) * stride_of(arg, i);
    }
    return last + 1;
}

static size_t bytes_of(const kiln_arg *arg) {
    return (size_t)count_of(arg) * kiln_dtype_size(arg->dtype);
}

static const char *download(struct snapshot *snapshot, const kiln_arg *arg) {
    char *elements = arena_alloc(&snapshot->arena, bytes_of(arg) + 1, 1);
    if (bytes_of(arg))
        or_fail(kiln_copy(snapshot->event->runtime, snapshot->event->stream, elements, arg->as.data,
                          bytes_of(arg)));
    return elements;
}

static void write_file(struct snapshot *snapshot, const char *suffix, const void *bytes,
                       size_t size) {
    or_fail(file_publish(
        arena_format(&snapshot->arena, "%s/%s%s", snapshot->folder, snapshot->stem, suffix), bytes,
        size));
}

static void add_file_name(struct snapshot *snapshot, const char *suffix) {
    json_add_string(&snapshot->json,
                    arena_format(&snapshot->arena, "%s%s", snapshot->stem, suffix));
}

static void add_shape(struct snapshot *snapshot, const kiln_arg *tensor) {
    struct text *json = &snapshot->json;
    int64_t *strides = NEW_ARRAY(&snapshot->arena, int64_t, tensor->rank);
    for (int i = 0; i < tensor->rank; i++)
        strides[i] = stride_of(tensor, i);
    text_add(json, ", \"shape\": ");
    json_add_integers(json, tensor->shape, tensor->rank);
    text_add(json, ", \"stride\": ");
    json_add_integers(json, strides, tensor->rank);
    if (tensor->kind == KILN_ARG_DESCRIPTOR) {
        text_format(json, ", \"pad_nan\": %s, \"block_shape\": ",
                    tensor->flags & KILN_PAD_NAN ? "true" : "false");
        json_add_integers(json, tensor->block_shape, tensor->rank);
    }
}

/* An earlier argument that is this same buffer, as when a call works in place; or -1. */
static int earlier_twin(const struct snapshot *snapshot, int index) {
    const kiln_arg *const *args = snapshot->event->call->args;
    for (int i = 0; i < index; i++)
        if (snapshot->before[i] && args[i]->as.data == args[index]->as.data &&
            args[i]->dtype == args[index]->dtype && count_of(args[i]) >= count_of(args[index]))
            return i;
    return -1;
}

static void add_buffer(struct snapshot *snapshot, int index) {
    const kiln_call *call = snapshot->event->call;
    const kiln_arg *arg = call->args[index];
    struct text *json = &snapshot->json;
    int offset = (int)((uintptr_t)arg->as.data % 256 / kiln_dtype_size(arg->dtype));
    text_format(json, "\"*%s\", \"count\": %" PRId64 ", \"offset\": %d",
                kiln_dtype_name(arg->dtype), count_of(arg), offset);
    if (arg->kind != KILN_ARG_BUFFER)
        add_shape(snapshot, arg);
    int twin = earlier_twin(snapshot, index);
    if (twin >= 0) {
        text_add(json, ", \"same_as\": ");
        json_add_string(json, call->names[twin]);
        return;
    }
    const char *elements = snapshot->before[index] = download(snapshot, arg);
    if (count_of(arg) <= MAX_INLINE_ELEMENTS) {
        text_add(json, ", \"values\": [");
        add_elements(json, arg->dtype, elements, 0, count_of(arg));
        text_add(json, "]");
    } else {
        const char *suffix = arena_format(&snapshot->arena, ".%d.bin", index);
        write_file(snapshot, suffix, elements, bytes_of(arg));
        text_add(json, ", \"file\": ");
        add_file_name(snapshot, suffix);
    }
}

static const char *scalar_type(const kiln_arg *arg) {
    if (arg->dtype)
        return kiln_dtype_name(arg->dtype);
    if (arg->kind == KILN_ARG_INT)
        return arg->as.i == (int32_t)arg->as.i ? "i32" : "i64";
    return arg->kind == KILN_ARG_UINT ? "u64" : arg->kind == KILN_ARG_BOOL ? "u1" : "fp32";
}

static void add_value(struct text *json, const kiln_parameter *parameter, const kiln_arg *arg) {
    bool is_number = arg->kind >= KILN_ARG_BOOL && arg->kind <= KILN_ARG_FLOAT;
    bool is_scalar = is_number && !(parameter->flags & KILN_CONSTEXPR);
    text_format(json, "\"%s\"%s, \"value\": ", is_scalar ? scalar_type(arg) : "constexpr",
                is_scalar && arg->dtype ? ", \"force_type\": true" : "");
    if (is_scalar && arg->kind == KILN_ARG_FLOAT)
        json_add_double(json, arg->as.f);
    else if (!json_add_constant(json, arg))
        fail(KILN_ERROR_UNSUPPORTED, "a case cannot hold the argument %s", parameter->name);
}

/* The config and the heuristics supply their own. Only Inductor's extras are known to the source.
 */
static bool belongs_in_case(const kiln_event *event, const kiln_parameter *parameter,
                            const kiln_arg *arg) {
    if (parameter->flags & KILN_EXTRA)
        return kiln_kernel_describe(event->kernel)->category && arg->kind != KILN_ARG_DEFAULT;
    if (parameter->flags & KILN_HAS_DEFAULT && arg->kind == KILN_ARG_OBJECT)
        return false;
    return parameter->supplier != KILN_FROM_TUNING;
}

static void add_args(struct snapshot *snapshot) {
    const kiln_event *event = snapshot->event;
    struct text *json = &snapshot->json;
    const char *separator = "";
    snapshot->before = NEW_ARRAY(&snapshot->arena, const char *, event->call->arg_count);
    for (int i = 0; i < (int)event->call->arg_count; i++) {
        const kiln_parameter *parameter = kiln_kernel_parameter(event->kernel, i);
        const kiln_arg *arg = event->call->args[i];
        if (!belongs_in_case(event, parameter, arg))
            continue;
        text_format(json, "%s\n  {\"name\": ", separator);
        json_add_string(json, parameter->name);
        text_add(json, ", \"type\": ");
        if (is_buffer(arg))
            add_buffer(snapshot, i);
        else
            add_value(json, parameter, arg);
        text_add(json, "}");
        separator = ",";
    }
}

/* ---- The case ---- */

static void free_text(void *text) {
    text_free(text);
}

/* A source's suffix says which language it is in. */
static const char *source_suffix(const struct snapshot *snapshot) {
    const char *suffix =
        strrchr(basename(kiln_kernel_describe(snapshot->event->kernel)->path), '.');
    return suffix ? suffix : ".py";
}

static void copy_source(struct snapshot *snapshot) {
    struct text *source = NEW(&snapshot->arena, struct text);
    arena_defer(&snapshot->arena, free_text, source);
    or_fail(
        file_read(kiln_kernel_describe(snapshot->event->kernel)->path, MAX_SOURCE_BYTES, source));
    write_file(snapshot, source_suffix(snapshot), text_string(source), source->length);
}

static void write_case(struct snapshot *snapshot, const char *expectations) {
    const char *json =
        arena_format(&snapshot->arena, "%s%s]}\n", text_string(&snapshot->json), expectations);
    write_file(snapshot, ".json", json, strlen(json));
}

static void save_inputs(void *data) {
    struct snapshot *snapshot = data;
    const kiln_event *event = snapshot->event;
    struct text *json = &snapshot->json;
    char *stem = arena_substring(&snapshot->arena, event->name, strnlen(event->name, 200));
    for (char *slash; (slash = strchr(stem, '/'));)
        *slash = '_';
    snapshot->stem = stem;
    json->arena = &snapshot->arena;
    text_add(json, "{\"version\": 1, \"source\": ");
    add_file_name(snapshot, source_suffix(snapshot));
    text_add(json, ", \"kernel\": ");
    json_add_string(json, event->name);
    text_add(json, ",\n \"config\": ");
    json_add_config(json, event->config);
    text_add(json, ", \"grid\": ");
    json_add_integers(json, event->grid, 3);
    text_add(json, ",\n \"args\": [");
    add_args(snapshot);
    text_add(json, "],\n \"expect\": [");
    write_case(snapshot, "");
    copy_source(snapshot);
}

static void add_expectation(struct text *json, const char *name, const kiln_arg *arg,
                            const char *after) {
    int64_t count = count_of(arg), nonfinite = 0;
    double sum = 0,
           tolerance = float_type_of(arg->dtype) ? float_type_of(arg->dtype)->tolerance : 0;
    for (int64_t i = 0; i < count; i++) {
        double value = real_at(arg->dtype, after, i);
        sum += isfinite(value) ? fabs(value) : 0;
        nonfinite += !isfinite(value);
    }
    const struct {
        const char *key;
        double value;
    } figures[] = {{"rtol", tolerance},
                   {"atol", tolerance * sum / (double)count},
                   {"sum_abs", sum},
                   {"sum_rtol", fmax(tolerance, 1e-9)}};
    text_format(json, "%s\n  {\"name\": ", json->length ? "," : "");
    json_add_string(json, name);
    for (int i = 0; i < COUNT_OF(figures); i++) {
        text_format(json, ", \"%s\": ", figures[i].key);
        json_add_double(json, figures[i].value);
    }
    text_format(json, ", \"nonfinite\": %" PRId64 ", \"samples\": [", nonfinite);
    add_elements(json, arg->dtype, after, 0, count > MAX_INLINE_ELEMENTS ? EDGE_SAMPLES : count);
    if (count > MAX_INLINE_ELEMENTS)
        add_elements(json, arg->dtype, after, count - EDGE_SAMPLES, EDGE_SAMPLES);
    text_add(json, "]}");
}

static void save_results(void *data) {
    struct snapshot *snapshot = data;
    const kiln_call *call = snapshot->event->call;
    struct text expectations = {.arena = &snapshot->arena};
    for (uint32_t i = 0; i < call->arg_count; i++) {
        const char *after = snapshot->before[i] ? download(snapshot, call->args[i]) : NULL;
        if (after && memcmp(snapshot->before[i], after, bytes_of(call->args[i])) != 0)
            add_expectation(&expectations, call->names[i], call->args[i], after);
    }
    write_case(snapshot, text_string(&expectations));
}

/* ---- The observer ---- */

static bool is_saved(const struct saver *saver, const char *name) {
    for (int i = 0; i < saver->saved_count; i++)
        if (strcmp(saver->saved[i], name) == 0)
            return true;
    return false;
}

static bool claim(struct saver *saver, const kiln_event *event) {
    if (event->flags || /* anything but a plain launch of a kernel */
        (saver->only_kernel && strcmp(saver->only_kernel, event->name) != 0))
        return false;
    pthread_mutex_lock(&saver->lock);
    bool claimed = false;
    if (saver->launches_to_skip > 0)
        saver->launches_to_skip--;
    else if (saver->saved_count < MAX_SAVED_KERNELS && !is_saved(saver, event->name))
        claimed = (saver->saved[saver->saved_count] = heap_string(event->name));
    saver->saved_count += claimed;
    pthread_mutex_unlock(&saver->lock);
    return claimed;
}

static bool went_well(struct saver *saver, const kiln_event *event, kiln_status status) {
    if (status == KILN_OK)
        return true;
    error_set(status, "saving a launch of %s: %s", event->name, error_message());
    pthread_mutex_lock(&saver->lock);
    saver->status = status;
    strcpy(saver->message, error_message());
    pthread_mutex_unlock(&saver->lock);
    return false;
}

static void save(void *state, const kiln_event *event, uint64_t *slot) {
    struct saver *saver = state;
    struct snapshot *snapshot = (struct snapshot *)(uintptr_t)*slot;
    if (event->kind == KILN_EVENT_ENTER && claim(saver, event)) {
        snapshot = heap_copy(&(struct snapshot){.event = event, .folder = saver->folder},
                             sizeof *snapshot);
        if (went_well(saver, event,
                      snapshot ? protect(save_inputs, snapshot) : KILN_ERROR_MEMORY)) {
            *slot = (uintptr_t)snapshot;
            return;
        }
    } else if (snapshot && event->status == KILN_OK) {
        snapshot->event = event;
        went_well(saver, event, protect(save_results, snapshot));
    }
    if (snapshot)
        arena_release(&snapshot->arena);
    heap_free(snapshot);
}

static kiln_status close_saver(void *state) {
    struct saver *saver = state;
    kiln_status status = saver->status ? error_set(saver->status, "%s", saver->message) : KILN_OK;
    for (int i = 0; i < saver->saved_count; i++)
        heap_free(saver->saved[i]);
    heap_free(saver->folder);
    heap_free(saver->only_kernel);
    heap_free(saver);
    return status;
}

static kiln_status select_launch(struct saver *saver, const char *selection) {
    if (!(saver->only_kernel = heap_string(selection)))
        return KILN_ERROR_MEMORY;
    char *mark = strrchr(saver->only_kernel, '@'), *end;
    if (!mark)
        return KILN_OK;
    long long nth = strtoll(mark + 1, &end, 10);
    if (*end || nth < 1)
        return error_set(KILN_ERROR_ARGUMENT,
                         "'%s' must be a kernel's name, or NAME@N for its Nth launch", selection);
    *mark = '\0';
    saver->launches_to_skip = nth - 1;
    return KILN_OK;
}

kiln_status saver_open(const kiln_profiler_options *options, struct observer *observer) {
    if (!options->case_folder)
        return KILN_OK;
    struct saver *saver = heap_alloc(1, sizeof *saver);
    if (!saver)
        return KILN_ERROR_MEMORY;
    pthread_mutex_init(&saver->lock, NULL);
    *observer = (struct observer){KILN_EVENT_BIT(KILN_EVENT_ENTER), save, saver, close_saver};
    if (options->case_kernel)
        TRY(select_launch(saver, options->case_kernel));
    saver->folder = observer_path(options->case_folder);
    return saver->folder ? file_make_folders(saver->folder) : error_no_memory();
}

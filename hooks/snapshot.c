#include "hooks/snapshot.h"

#include "autotune/argument.h"
#include "base/bits.h"
#include "base/dtype.h"
#include "base/file.h"
#include "base/heap.h"
#include "codegen/nvrtc/lexer.h"
#include "hooks/json.h"
#include "hooks/source.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    MAX_INLINE_ELEMENTS = 1 << 16, /* a longer buffer goes in a file of its own */
    EDGE_SAMPLES = 32,             /* and is expected by this many elements from each end */
    ALIGNMENT = 256,               /* of the allocation that a case's `offset` counts from */
    LONGEST_STEM = 200
};

/* One of the case's `args`: an argument, or an item of a tuple. */
struct entry {
    const char *name;
    const kiln_arg *arg;
    bool is_constant;
    const unsigned char *before; /* a buffer's contents */
};

struct snapshot {
    struct arena arena;
    const kiln_event *event;
    const char *folder, *stem;
    struct source source;
    VECTOR(struct entry) entries;
    struct text json; /* the case, up to its expectations */
};

/* ---- Files ---- */

static const char *file_name(struct snapshot *snapshot, const char *suffix) {
    return arena_format(&snapshot->arena, "%s%s", snapshot->stem, suffix);
}

static void write_file(struct snapshot *snapshot, const char *name, const void *bytes,
                       size_t size) {
    or_fail(file_publish(arena_format(&snapshot->arena, "%s/%s", snapshot->folder, name), 0666,
                         bytes, size));
}

/* ---- Buffers ---- */

/* What another config or device may change, relative. 0 for a type that a case holds as integers.
 */
static double tolerance_of(kiln_dtype dtype) {
    static const double tolerances[KILN_F64 + 1] = {
        [KILN_F8E4M3] = 0.125, [KILN_F8E5M2] = 0.25, [KILN_F16] = 2e-3,
        [KILN_BF16] = 1.6e-2,  [KILN_F32] = 1e-4,    [KILN_F64] = 1e-10};
    return tolerances[dtype];
}

static int64_t integer_at(kiln_dtype dtype, const unsigned char *elements, int64_t index) {
    uint64_t bits = 0;
    int size = (int)kiln_dtype_size(dtype);
    memcpy(&bits, elements + index * size, size);
    return dtype_is_signed(dtype) ? sign_extend(bits, 8 * size) : (int64_t)bits;
}

static double real_at(kiln_dtype dtype, const unsigned char *elements, int64_t index) {
    return tolerance_of(dtype) ? element_decode(dtype, elements + index * kiln_dtype_size(dtype))
                               : (double)integer_at(dtype, elements, index);
}

static void add_elements(struct text *json, kiln_dtype dtype, const unsigned char *elements,
                         int64_t first, int64_t count) {
    for (int64_t i = first; i < first + count; i++) {
        text_add(json, i ? ", " : "");
        if (tolerance_of(dtype))
            json_add_double(json, real_at(dtype, elements, i));
        else
            text_format(json, "%" PRId64, integer_at(dtype, elements, i));
    }
}

static void add_values(struct text *json, kiln_dtype dtype, const unsigned char *elements,
                       int64_t count) {
    text_add(json, ", \"values\": [");
    add_elements(json, dtype, elements, 0, count);
    text_add(json, "]");
}

/* 0 for anything but memory. */
static uint64_t bytes_of(const kiln_arg *arg) {
    return arg_is_memory(arg) ? arg_bytes(arg) : 0;
}

static const unsigned char *download(struct snapshot *snapshot, const kiln_arg *arg) {
    unsigned char *elements = arena_alloc(&snapshot->arena, bytes_of(arg) + 1, 1);
    if (bytes_of(arg))
        or_fail(kiln_copy(snapshot->event->runtime, snapshot->event->stream, elements, arg->as.data,
                          bytes_of(arg)));
    return elements;
}

static void add_shape(struct snapshot *snapshot, const kiln_arg *tensor) {
    struct text *json = &snapshot->json;
    int64_t *strides = NEW_ARRAY(&snapshot->arena, int64_t, tensor->rank);
    for (int i = 0; i < tensor->rank; i++)
        strides[i] = arg_stride(tensor, i);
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

/* Buffers that overlap, as when a call works in place, make a pool. This is its lowest member, and
 * of several the earliest. */
static const struct entry *pool_of(const struct snapshot *snapshot, const struct entry *buffer) {
    uint64_t address = buffer->arg->as.u;
    for (int i = 0; i < snapshot->entries.count; i++) {
        const struct entry *other = &snapshot->entries.items[i];
        if (other->arg->as.u <= address && address - other->arg->as.u < bytes_of(other->arg) &&
            (other->arg->as.u < address || other < buffer))
            return pool_of(snapshot, other);
    }
    return buffer;
}

static void add_place(struct snapshot *snapshot, const struct entry *buffer) {
    const struct entry *pool = pool_of(snapshot, buffer);
    uint64_t start = pool->arg->as.u / ALIGNMENT * ALIGNMENT;
    text_format(&snapshot->json, ", \"offset\": %" PRIu64,
                (buffer->arg->as.u - start) / kiln_dtype_size(buffer->arg->dtype));
    if (pool != buffer) {
        text_add(&snapshot->json, ", \"beside\": ");
        json_add_string(&snapshot->json, pool->name);
    }
}

static void add_buffer(struct snapshot *snapshot, struct entry *buffer) {
    const kiln_arg *arg = buffer->arg;
    struct text *json = &snapshot->json;
    text_format(json, "\"*%s\", \"count\": %" PRId64, kiln_dtype_name(arg->dtype), arg_extent(arg));
    add_place(snapshot, buffer);
    if (arg->kind != KILN_ARG_BUFFER)
        add_shape(snapshot, arg);
    buffer->before = download(snapshot, arg);
    if (arg_extent(arg) <= MAX_INLINE_ELEMENTS) {
        add_values(json, arg->dtype, buffer->before, arg_extent(arg));
        return;
    }
    int index = (int)(buffer - snapshot->entries.items);
    const char *name = file_name(snapshot, arena_format(&snapshot->arena, ".%d.bin", index));
    write_file(snapshot, name, buffer->before, bytes_of(arg));
    text_add(json, ", \"file\": ");
    json_add_string(json, name);
}

/* ---- Other arguments ---- */

static const char *scalar_type(const kiln_arg *arg) {
    if (arg->dtype)
        return kiln_dtype_name(arg->dtype);
    if (arg->kind == KILN_ARG_INT)
        return arg->as.i == (int32_t)arg->as.i ? "i32" : "i64";
    return arg->kind == KILN_ARG_UINT ? "u64" : arg->kind == KILN_ARG_BOOL ? "u1" : "fp32";
}

static void add_scalar(struct text *json, const kiln_arg *arg) {
    text_format(json, "\"%s\"%s, \"value\": ", scalar_type(arg),
                arg->dtype ? ", \"force_type\": true" : "");
    if (arg->kind == KILN_ARG_FLOAT)
        json_add_double(json, arg->as.f);
    else if (arg->kind == KILN_ARG_UINT)
        text_format(json, "%" PRId64, arg->as.i);
    else
        json_add_constant(json, arg);
}

static void add_bytes(struct text *json, const kiln_arg *arg) {
    text_add(json, "\"bytes\"");
    if (arg->dtype)
        text_format(json, ", \"dtype\": \"%s\"", kiln_dtype_name(arg->dtype));
    add_values(json, KILN_U8, arg->as.bytes, arg->count);
}

static const char *item_name(struct snapshot *snapshot, const char *tuple, int index) {
    return arena_format(&snapshot->arena, "%s[%d]", tuple, index);
}

static void add_tuple(struct snapshot *snapshot, const struct entry *tuple) {
    text_add(&snapshot->json, "\"tuple\", \"items\": [");
    for (int i = 0; i < tuple->arg->count; i++) {
        text_add(&snapshot->json, i ? ", " : "");
        json_add_string(&snapshot->json, item_name(snapshot, tuple->name, i));
    }
    text_add(&snapshot->json, "]");
}

static void add_entry(struct snapshot *snapshot, struct entry *entry) {
    const kiln_arg *arg = entry->arg;
    struct text *json = &snapshot->json;
    text_add(json, "\n  {\"name\": ");
    json_add_string(json, entry->name);
    text_add(json, ", \"type\": ");
    if (arg_is_memory(arg)) {
        add_buffer(snapshot, entry);
    } else if (arg->kind == KILN_ARG_BYTES) {
        add_bytes(json, arg);
    } else if (!entry->is_constant && arg->kind == KILN_ARG_TUPLE) {
        add_tuple(snapshot, entry);
    } else if (!entry->is_constant && arg->kind >= KILN_ARG_BOOL && arg->kind <= KILN_ARG_FLOAT) {
        add_scalar(json, arg);
    } else {
        text_add(json, "\"constexpr\", \"value\": ");
        if (!json_add_constant(json, arg))
            fail(KILN_ERROR_UNSUPPORTED, "a case cannot hold the argument %s", entry->name);
    }
    text_add(json, "}");
}

/* A tuple comes after its items. */
static void list_entry(struct snapshot *snapshot, const char *name, const kiln_arg *arg,
                       bool is_constant) {
    for (int i = 0; !is_constant && arg->kind == KILN_ARG_TUPLE && i < arg->count; i++)
        list_entry(snapshot, item_name(snapshot, name, i), &arg->as.items[i], false);
    PUSH(&snapshot->arena, snapshot->entries, (struct entry){name, arg, is_constant, NULL});
}

/* The config and the heuristics supply their own. Only Inductor's extras are known to the source.
 */
static bool belongs_in_args(const struct snapshot *snapshot, const kiln_parameter *parameter,
                            const kiln_arg *arg) {
    if (parameter->flags & KILN_EXTRA)
        return kiln_kernel_describe(snapshot->event->kernel)->category &&
               arg->kind != KILN_ARG_DEFAULT;
    if (parameter->flags & KILN_HAS_DEFAULT && arg->kind == KILN_ARG_OBJECT)
        return false;
    if (parameter->flags & KILN_CONSTEXPR && snapshot->source.is_native)
        return false;
    return parameter->supplier != KILN_FROM_TUNING;
}

static void add_args(struct snapshot *snapshot) {
    const kiln_call *call = snapshot->event->call;
    for (uint32_t i = 0; i < call->arg_count; i++) {
        const kiln_parameter *parameter = kiln_kernel_parameter(call->kernel, i);
        if (call->args[i]->kind == KILN_ARG_BYTES && parameter->type && *parameter->type == '*')
            fail(KILN_ERROR_UNSUPPORTED, "%s is a bare address, with no length", parameter->name);
        if (belongs_in_args(snapshot, parameter, call->args[i]))
            list_entry(snapshot, parameter->name, call->args[i], parameter->flags & KILN_CONSTEXPR);
    }
    for (int i = 0; i < snapshot->entries.count; i++) {
        text_add(&snapshot->json, i ? "," : "");
        add_entry(snapshot, &snapshot->entries.items[i]);
    }
}

/* ---- The launch ---- */

static bool is_mentioned(const struct source *source, const char *name) {
    bool found = cu_mentions(source->text, name);
    for (int i = 0; i < source->imports.count && !found; i++)
        found = cu_mentions(source->imports.items[i], name);
    return found;
}

/* A macro exists only if a config sets it. One that only a grid or a block used is left out, since
 * the case has those as numbers. */
static kiln_config native_config(struct snapshot *snapshot) {
    const kiln_call *call = snapshot->event->call;
    kiln_config config = *snapshot->event->config;
    VECTOR(kiln_named) values = {0};
    for (uint32_t i = 0; i < call->arg_count; i++)
        if (kiln_kernel_parameter(call->kernel, i)->flags & KILN_CONSTEXPR &&
            is_mentioned(&snapshot->source, call->names[i]))
            PUSH(&snapshot->arena, values, (kiln_named){call->names[i], *call->args[i]});
    config.values = values.items;
    config.value_count = (uint32_t)values.count;
    return config;
}

static void add_axes(struct text *json, const char *key, const uint32_t axes[3]) {
    text_format(json, ", \"%s\": [%u, %u, %u]", key, axes[0], axes[1], axes[2]);
}

static void add_launch(struct snapshot *snapshot) {
    const kiln_event *event = snapshot->event;
    const kiln_launch_options *options = event->call->options;
    struct text *json = &snapshot->json;
    kiln_config config = snapshot->source.is_native ? native_config(snapshot) : *event->config;
    text_add(json, "\"config\": ");
    json_add_config(json, &config);
    text_add(json, ", \"grid\": ");
    json_add_integers(json, event->grid, 3);
    if (snapshot->source.is_native) {
        add_axes(json, "block", event->block);
        text_format(json, ", \"shared\": %u", event->shared_bytes);
    }
    if (options->cluster[0])
        add_axes(json, "cluster", options->cluster);
    if (options->flags & KILN_COOPERATIVE)
        text_add(json, ", \"cooperative\": true");
}

/* Gives the name of the file that the case is to load. The plain text is always there, to read. */
static const char *write_source(struct snapshot *snapshot) {
    const struct source *source = &snapshot->source;
    const char *name = file_name(snapshot, source->suffix);
    write_file(snapshot, name, source->text, strlen(source->text));
    if (source->stands_alone)
        return name;
    name = file_name(snapshot, ".kiln");
    write_file(snapshot, name, source->bundle.bytes, source->bundle.length);
    return name;
}

static void write_case(struct snapshot *snapshot, const char *expectations) {
    const char *json =
        arena_format(&snapshot->arena, "%s%s]}\n", text_string(&snapshot->json), expectations);
    write_file(snapshot, file_name(snapshot, ".json"), json, strlen(json));
}

static void save_inputs(void *data) {
    struct snapshot *snapshot = data;
    const kiln_event *event = snapshot->event;
    struct text *json = &snapshot->json;
    char *stem = arena_substring(&snapshot->arena, event->name, strnlen(event->name, LONGEST_STEM));
    for (char *slash; (slash = strchr(stem, '/'));)
        *slash = '_';
    snapshot->stem = stem;
    snapshot->source = source_of(&snapshot->arena, event->kernel);
    json->arena = &snapshot->arena;
    text_add(json, "{\"version\": 1, \"source\": ");
    json_add_string(json, write_source(snapshot));
    text_add(json, ", \"kernel\": ");
    json_add_string(json, event->name);
    text_add(json, ",\n ");
    add_launch(snapshot);
    text_add(json, ",\n \"args\": [");
    add_args(snapshot);
    text_add(json, "],\n \"expect\": [");
    write_case(snapshot, "");
}

/* ---- Its results ---- */

static void add_expectation(struct text *json, const char *name, const kiln_arg *arg,
                            const unsigned char *after) {
    int64_t count = arg_extent(arg), nonfinite = 0;
    double sum = 0, tolerance = tolerance_of(arg->dtype);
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
    struct text expectations = {.arena = &snapshot->arena};
    for (int i = 0; i < snapshot->entries.count; i++) {
        const struct entry *entry = &snapshot->entries.items[i];
        const unsigned char *after = entry->before ? download(snapshot, entry->arg) : NULL;
        if (after && memcmp(entry->before, after, bytes_of(entry->arg)) != 0)
            add_expectation(&expectations, entry->name, entry->arg, after);
    }
    write_case(snapshot, text_string(&expectations));
}

static void release(struct snapshot *snapshot) {
    arena_release(&snapshot->arena);
    heap_free(snapshot);
}

kiln_status snapshot_start(const kiln_event *event, const char *folder, struct snapshot **result) {
    *result = NULL;
    struct snapshot *snapshot =
        heap_copy(&(struct snapshot){.event = event, .folder = folder}, sizeof *snapshot);
    if (!snapshot)
        return KILN_ERROR_MEMORY;
    kiln_status status = protect(save_inputs, snapshot);
    if (status == KILN_OK)
        *result = snapshot;
    else
        release(snapshot);
    return status;
}

kiln_status snapshot_finish(struct snapshot *snapshot, const kiln_event *event) {
    snapshot->event = event;
    kiln_status status = event->status == KILN_OK ? protect(save_results, snapshot) : KILN_OK;
    release(snapshot);
    return status;
}

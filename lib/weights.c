/* Weights from a safetensors file: eight bytes that give the length of a JSON header, that header,
 * and then the tensors' bytes, end to end. Nothing in the header is trusted.
 *
 * The tensors share one allocation, in which each is aligned as the file does not align it. They
 * are read and not mapped, so a file that shrinks meanwhile gives an error and no signal. */
#include "base/api.h"
#include "base/bits.h"
#include "base/file.h"
#include "base/heap.h"
#include "base/json.h"
#include "base/map.h"
#include "base/thread.h"
#include "lib/arg.h"
#include "lib/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    WEIGHTS_MAX_HEADER_BYTES = 100 * 1000 * 1000, /* the format's own limit */
    LENGTH_BYTES = 8,
    TENSOR_ALIGNMENT = 256,
    STAGING_BYTES = 4 << 20
};

static const char metadata_key[] = "__metadata__";

static const char *const dtype_names[] = {
    [KILN_BOOL] = "BOOL", [KILN_I8] = "I8",          [KILN_I16] = "I16",        [KILN_I32] = "I32",
    [KILN_I64] = "I64",   [KILN_U8] = "U8",          [KILN_U16] = "U16",        [KILN_U32] = "U32",
    [KILN_U64] = "U64",   [KILN_F8E4M3] = "F8_E4M3", [KILN_F8E5M2] = "F8_E5M2", [KILN_F16] = "F16",
    [KILN_BF16] = "BF16", [KILN_F32] = "F32",        [KILN_F64] = "F64",
};

struct kiln_weights {
    kiln_runtime *runtime;
    kiln_weights_info info;
    const char *path;
    void *memory;
    struct map tensors;  /* name -> kiln_arg */
    struct map metadata; /* key -> text */
    struct arena arena;
};

struct entry {
    kiln_named named;
    int64_t begin, end; /* counted from the end of the header */
};

struct loader {
    kiln_weights *weights;
    const char *path;
    int file;
    int64_t data_start, data_bytes;
    VECTOR(struct entry) entries;
    void *staging;
    struct arena scratch;
};

#define MALFORMED(loader, format, ...)                                                     \
    fail(KILN_ERROR_SYNTAX, "%s is not a sound safetensors file: " format, (loader)->path, \
         __VA_ARGS__)

static void read_bytes(const struct loader *loader, void *to, int64_t offset, int64_t count) {
    for (int64_t done = 0; done < count;) {
        ssize_t got = pread(loader->file, (char *)to + done, (size_t)(count - done), offset + done);
        if (got < 0 && errno != EINTR)
            fail_with(file_error("read", loader->path));
        if (got == 0)
            MALFORMED(loader, "it ends at byte %" PRId64, offset + done);
        done += MAX(got, 0);
    }
}

/* ---- The header ---- */

/* What is often taken for a safetensors file, by the bytes that would be its header's length. */
static const char *likely_mistake(const void *start) {
    if (memcmp(start, "version ", LENGTH_BYTES) == 0)
        return "; it looks like a Git LFS pointer, so fetch the file itself";
    if (memcmp(start, "PK\3\4", 4) == 0)
        return "; it looks like a zip file, as torch.save writes";
    return "";
}

static json_t *read_header(struct loader *loader) {
    struct stat file;
    if (fstat(loader->file, &file) != 0)
        fail_with(file_error("read", loader->path));
    uint64_t length;
    read_bytes(loader, &length, 0, LENGTH_BYTES);
    if (length > (uint64_t)MAX(file.st_size - LENGTH_BYTES, 0))
        MALFORMED(loader, "it has %" PRId64 " bytes, and claims a header of %" PRIu64 "%s",
                  (int64_t)file.st_size, length, likely_mistake(&length));
    if (length > WEIGHTS_MAX_HEADER_BYTES)
        fail(KILN_ERROR_LIMIT, "the header of %s is past WEIGHTS_MAX_HEADER_BYTES (%d)",
             loader->path, WEIGHTS_MAX_HEADER_BYTES);
    loader->data_start = LENGTH_BYTES + (int64_t)length;
    loader->data_bytes = file.st_size - loader->data_start;

    char *text = NEW_ARRAY(&loader->scratch, char, length);
    read_bytes(loader, text, LENGTH_BYTES, (int64_t)length);
    json_error_t error;
    json_t *header = json_loadb(text, length, JSON_REJECT_DUPLICATES, &error);
    if (!header)
        MALFORMED(loader, "at byte %d of its header: %s", error.position, error.text);
    json_keep(&loader->scratch, header);
    if (!json_is_object(header))
        MALFORMED(loader, "%s", "its header is not a JSON object");
    return header;
}

static void read_metadata(struct loader *loader, json_t *metadata) {
    kiln_weights *weights = loader->weights;
    if (!json_is_object(metadata) && !json_is_null(metadata))
        MALFORMED(loader, "its %s is not an object", metadata_key);
    const char *key;
    json_t *value;
    json_object_foreach(metadata, key, value) {
        if (!json_is_string(value))
            MALFORMED(loader, "'%s' in its %s is not a string", key, metadata_key);
        map_put_string(&weights->arena, &weights->metadata, key,
                       arena_string(&weights->arena, json_string_value(value)));
    }
}

static kiln_dtype dtype_named(const struct loader *loader, const char *tensor, const char *name) {
    for (int dtype = 0; dtype < COUNT_OF(dtype_names); dtype++)
        if (dtype_names[dtype] && strcmp(dtype_names[dtype], name) == 0)
            return dtype;
    fail(KILN_ERROR_UNSUPPORTED, "%s: tensor '%s' has the type '%s', which Kiln lacks",
         loader->path, tensor, name);
}

static kiln_arg read_layout(struct loader *loader, const char *name, const char *dtype,
                            const json_t *sizes) {
    size_t rank = json_array_size(sizes);
    if (!json_is_array(sizes) || rank > UINT8_MAX)
        MALFORMED(loader, "the shape of '%s' is not a list of at most %d sizes", name, UINT8_MAX);
    int64_t *shape = NEW_ARRAY(&loader->weights->arena, int64_t, rank);
    for (size_t axis = 0; axis < rank; axis++) {
        const json_t *size = json_array_get(sizes, axis);
        if (!json_is_integer(size))
            MALFORMED(loader, "axis %zu of '%s' is not an integer", axis, name);
        shape[axis] = json_integer_value(size);
    }
    kiln_arg tensor = kiln_tensor(NULL, dtype_named(loader, name, dtype), (int)rank, shape, NULL);
    if (arg_check(&tensor) != KILN_OK)
        MALFORMED(loader, "'%s': %s", name, error_message());
    return tensor;
}

static void read_entry(struct loader *loader, const char *name, json_t *fields) {
    const char *dtype;
    json_t *sizes;
    json_int_t begin, end;
    json_error_t error;
    if (json_unpack_ex(fields, &error, 0, "{s:s, s:o, s:[II!]}", "dtype", &dtype, "shape", &sizes,
                       "data_offsets", &begin, &end) != 0)
        MALFORMED(loader, "'%s' needs a dtype, a shape and two data_offsets: %s", name, error.text);
    kiln_arg tensor = read_layout(loader, name, dtype, sizes);
    if (begin < 0 || end < begin || end > loader->data_bytes)
        MALFORMED(loader, "'%s' claims bytes %lld to %lld, and the data has %" PRId64, name, begin,
                  end, loader->data_bytes);
    int64_t needed = arg_elements(&tensor) * kiln_dtype_size(tensor.dtype);
    if (needed != end - begin)
        MALFORMED(loader, "'%s' has %lld bytes, and its shape and type need %" PRId64, name,
                  end - begin, needed);
    kiln_named named = {arena_string(&loader->weights->arena, name), tensor};
    PUSH(&loader->scratch, loader->entries, (struct entry){named, begin, end});
}

static int by_place(const void *left, const void *right) {
    const struct entry *a = left, *b = right;
    if (a->begin != b->begin)
        return a->begin < b->begin ? -1 : 1;
    if (a->end != b->end)
        return a->end < b->end ? -1 : 1;
    return strcmp(a->named.name, b->named.name);
}

/* The format allows no overlap and no hole. So the tensors need no more memory than the file has
 * bytes, but for their alignment. */
static void check_tiling(struct loader *loader) {
    if (loader->entries.count)
        qsort(loader->entries.items, loader->entries.count, sizeof(struct entry), by_place);
    int64_t covered = 0;
    for (int i = 0; i < loader->entries.count; i++) {
        const struct entry *entry = &loader->entries.items[i];
        if (entry->begin != covered)
            MALFORMED(loader,
                      "'%s' starts at byte %" PRId64 ", and those before it end at %" PRId64,
                      entry->named.name, entry->begin, covered);
        covered = entry->end;
    }
    if (covered != loader->data_bytes)
        MALFORMED(loader, "its last %" PRId64 " bytes belong to no tensor",
                  loader->data_bytes - covered);
}

/* ---- The data ---- */

static int64_t room_for(const struct entry *entry) {
    return round_up(entry->end - entry->begin, TENSOR_ALIGNMENT);
}

static void transfer(struct loader *loader, const struct entry *entry, char *to) {
    kiln_runtime *runtime = loader->weights->runtime;
    struct device *device = runtime->device;
    int64_t from = loader->data_start + entry->begin, bytes = entry->end - entry->begin;
    if (device->kind == KILN_DEVICE_CPU) {
        read_bytes(loader, to, from, bytes);
        return;
    }
    kiln_stream stream;
    or_fail(runtime_own_stream(runtime, &stream));
    if (!loader->staging)
        loader->staging = NEW_ARRAY(&loader->scratch, char, MIN(loader->data_bytes, STAGING_BYTES));
    for (int64_t done = 0; done < bytes; done += STAGING_BYTES) {
        int64_t count = MIN(bytes - done, STAGING_BYTES);
        read_bytes(loader, loader->staging, from + done, count);
        or_fail(device->ops->copy(device, stream, to + done, loader->staging, (uint64_t)count));
        or_fail(device->ops->synchronize(device, stream));
    }
}

static void place_tensors(struct loader *loader) {
    kiln_weights *weights = loader->weights;
    int count = loader->entries.count;
    kiln_named *tensors = NEW_ARRAY(&weights->arena, kiln_named, count);
    weights->info = (kiln_weights_info){sizeof weights->info, (uint32_t)count, tensors, 0};
    for (int i = 0; i < count; i++) {
        tensors[i] = loader->entries.items[i].named;
        map_put_string(&weights->arena, &weights->tensors, tensors[i].name, &tensors[i].value);
        weights->info.bytes += (uint64_t)room_for(&loader->entries.items[i]);
    }
    if (weights->runtime->device->kind == KILN_DEVICE_NONE)
        return;

    or_fail(kiln_allocate(weights->runtime, weights->info.bytes, &weights->memory));
    char *next = weights->memory;
    for (int i = 0; i < count; i++) {
        tensors[i].value.as.data = next;
        transfer(loader, &loader->entries.items[i], next);
        next += room_for(&loader->entries.items[i]);
    }
}

static void load(void *data) {
    struct loader *loader = data;
    loader->weights->path = arena_string(&loader->weights->arena, loader->path);
    json_t *header = read_header(loader), *fields;
    const char *name;
    json_object_foreach(header, name, fields) {
        if (strcmp(name, metadata_key) == 0)
            read_metadata(loader, fields);
        else
            read_entry(loader, name, fields);
    }
    check_tiling(loader);
    place_tensors(loader);
}

/* Jansson recurses both to read a header and to free it. */
static void load_on_large_stack(void *data) {
    struct loader *loader = data;
    kiln_status status = protect(load, loader);
    arena_release(&loader->scratch);
    or_fail(status);
}

kiln_status kiln_weights_load(kiln_runtime *runtime, const char *path, kiln_weights **weights) {
    REQUIRE(weights);
    *weights = NULL;
    REQUIRE(runtime);
    REQUIRE(path);
    struct loader loader = {.path = path, .file = open(path, O_RDONLY | O_CLOEXEC)};
    if (loader.file < 0)
        return file_error("open", path);
    kiln_status status = KILN_ERROR_MEMORY;
    loader.weights = heap_alloc(1, sizeof *loader.weights);
    if (loader.weights) {
        loader.weights->runtime = runtime;
        status = protect_on_large_stack(load_on_large_stack, &loader);
    }
    close(loader.file);
    if (status == KILN_OK)
        *weights = loader.weights;
    else
        kiln_weights_destroy(loader.weights);
    return status;
}

void kiln_weights_destroy(kiln_weights *weights) {
    if (!weights)
        return;
    kiln_free(weights->runtime, weights->memory);
    arena_release(&weights->arena);
    heap_free(weights);
}

const kiln_weights_info *kiln_weights_describe(const kiln_weights *weights) {
    return weights ? &weights->info : NULL;
}

kiln_status kiln_weights_find(const kiln_weights *weights, const char *name, kiln_arg *tensor) {
    REQUIRE(tensor);
    *tensor = kiln_default();
    REQUIRE(weights);
    REQUIRE(name);
    const kiln_arg *found = map_get_string(&weights->tensors, name);
    if (!found)
        return error_set(KILN_ERROR_NOT_FOUND, "%s has no tensor named '%s'", weights->path, name);
    *tensor = *found;
    return KILN_OK;
}

const char *kiln_weights_metadata(const kiln_weights *weights, const char *key) {
    return weights && key ? map_get_string(&weights->metadata, key) : NULL;
}

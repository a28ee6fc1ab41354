/* A buffer may have hundreds of millions of elements. It passes through the host a window at a
 * time; threads share out a window in slices, and work through a slice in blocks. */
#include "cli/buffers.h"

#include "cli/output.h"
#include "cli/session.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    WINDOW_ELEMENTS = 1 << 24,
    SMALLEST_SLICE = 1 << 18,
    MOST_SLICES = 16,
    BLOCK_ELEMENTS = 1024,
    EDGE_SAMPLES = 32 /* how many samples are taken from each end */
};

struct totals {
    double sum_abs;
    int64_t nonfinite;
    int64_t first_change; /* or -1 */
};

/* Some elements of a buffer in host memory, and the job to do on each block of them. */
struct span {
    const struct contents *contents;
    int64_t first, count;
    char *bytes;
    void (*job)(const struct span *block, struct totals *totals);
};

static int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static struct span part_of(const struct span *span, int64_t start, int64_t most) {
    struct span part = *span;
    part.first += start;
    part.count = smaller(most, span->count - start);
    part.bytes += start * span->contents->type->size;
    return part;
}

static size_t bytes_of(const struct span *span) {
    return (size_t)span->count * span->contents->type->size;
}

/* ---- Jobs on one block ---- */

static uint32_t mix(uint32_t h) {
    h = (h ^ h >> 16) * 0x85ebca6bU;
    h = (h ^ h >> 13) * 0xc2b2ae35U;
    return h ^ h >> 16;
}

static void generate(const struct contents *contents, int64_t first, int64_t count,
                     union number *values) {
    uint32_t seed = (uint32_t)first + 0x9e3779b9U * (contents->position + 1);
    if (contents->values) {
        size_t next = (size_t)first % contents->value_count;
        for (int64_t i = 0; i < count; i++) {
            values[i] = contents->values[next];
            next = next + 1 < contents->value_count ? next + 1 : 0;
        }
    } else if (contents->type->kind == ELEMENT_FLOAT) {
        double low = contents->low.real, width = contents->high.real - low;
        for (int64_t i = 0; i < count; i++)
            values[i].real = low + width * (mix(seed + (uint32_t)i) * 0x1p-32);
    } else {
        uint64_t low = (uint64_t)contents->low.integer;
        uint64_t width = (uint64_t)contents->high.integer - low;
        for (int64_t i = 0; i < count; i++) {
            uint32_t h = mix(seed + (uint32_t)i);
            values[i].integer = (int64_t)(low + (width < UINT32_MAX ? h % (width + 1) : h));
        }
    }
}

static void write_initial(const struct span *block, void *elements) {
    const struct contents *contents = block->contents;
    union number values[BLOCK_ELEMENTS];
    if (contents->bytes) {
        memcpy(elements, contents->bytes + block->first * contents->type->size, bytes_of(block));
    } else {
        generate(contents, block->first, block->count, values);
        elements_store(contents->type, elements, values, block->count);
    }
}

static void fill_block(const struct span *block, struct totals *totals) {
    (void)totals;
    write_initial(block, block->bytes);
}

static void compare_block(const struct span *block, struct totals *totals) {
    _Alignas(8) char initial[BLOCK_ELEMENTS * 8];
    write_initial(block, initial);
    if (totals->first_change >= 0 || memcmp(initial, block->bytes, bytes_of(block)) == 0)
        return;
    int64_t byte = 0;
    while (initial[byte] == block->bytes[byte])
        byte++;
    totals->first_change = block->first + byte / block->contents->type->size;
}

static void sum_block(const struct span *block, struct totals *totals) {
    const struct element_type *type = block->contents->type;
    union number values[BLOCK_ELEMENTS];
    elements_load(type, block->bytes, values, block->count);
    double sum = 0;
    for (int64_t i = 0; i < block->count; i++) {
        double value = type->kind == ELEMENT_FLOAT ? values[i].real : (double)values[i].integer;
        if (isfinite(value))
            sum += fabs(value);
        else
            totals->nonfinite++;
    }
    totals->sum_abs += sum;
}

/* ---- Slices and windows ---- */

struct slice {
    struct span span;
    struct totals totals;
    pthread_t thread;
    bool has_thread;
};

static void *work_through_slice(void *data) {
    struct slice *slice = data;
    for (int64_t start = 0; start < slice->span.count; start += BLOCK_ELEMENTS) {
        struct span block = part_of(&slice->span, start, BLOCK_ELEMENTS);
        block.job(&block, &slice->totals);
    }
    return NULL;
}

static void work_through_window(const struct span *window, struct totals *totals) {
    struct slice slices[MOST_SLICES];
    int64_t count = smaller(window->count / SMALLEST_SLICE + 1, MOST_SLICES);
    int64_t length = (window->count + count - 1) / count;
    for (int64_t i = 0; i < count; i++) {
        struct slice *slice = &slices[i];
        *slice = (struct slice){part_of(window, i * length, length), .totals.first_change = -1};
        slice->has_thread =
            i > 0 && !pthread_create(&slice->thread, NULL, work_through_slice, slice);
    }
    for (struct slice *slice = slices; slice < slices + count; slice++) {
        if (slice->has_thread)
            pthread_join(slice->thread, NULL);
        else
            work_through_slice(slice);
        totals->sum_abs += slice->totals.sum_abs;
        totals->nonfinite += slice->totals.nonfinite;
        if (totals->first_change < 0)
            totals->first_change = slice->totals.first_change;
    }
}

/* The window that starts at element `first`. All windows share one piece of memory. */
static struct span window_at(const struct contents *contents, int64_t first,
                             void (*job)(const struct span *, struct totals *)) {
    static char *memory;
    if (!memory)
        memory = allocate(WINDOW_ELEMENTS, sizeof(union number));
    return (struct span){contents, first, smaller(WINDOW_ELEMENTS, contents->count - first), memory,
                         job};
}

static bool upload(kiln_runtime *runtime, const struct contents *contents, char *device) {
    for (int64_t first = 0; first < contents->count; first += WINDOW_ELEMENTS) {
        struct span window = window_at(contents, first, fill_block);
        work_through_window(&window, &(struct totals){0});
        char *to = device + first * contents->type->size;
        if (!succeeded(kiln_copy(runtime, NULL, to, window.bytes, bytes_of(&window))))
            return false;
    }
    return true;
}

static bool inspect(kiln_runtime *runtime, const struct span *window, const char *device,
                    struct totals *totals) {
    const char *from = device + window->first * window->contents->type->size;
    if (!succeeded(kiln_copy(runtime, NULL, window->bytes, from, bytes_of(window))))
        return false;
    work_through_window(window, totals);
    return true;
}

/* ---- Judging ---- */

static bool is_unchanged(kiln_runtime *runtime, const struct case_arg *arg, const void *device) {
    struct totals totals = {.first_change = -1};
    for (int64_t first = 0; first < arg->contents.count; first += WINDOW_ELEMENTS) {
        struct span window = window_at(&arg->contents, first, compare_block);
        if (!inspect(runtime, &window, device, &totals))
            return false;
    }
    return totals.first_change < 0 ||
           failure("%s changed, first at element %" PRId64, arg->name, totals.first_change);
}

static int64_t sampled_element(int64_t sample, int64_t sample_count, int64_t count) {
    if (sample_count == count || sample < EDGE_SAMPLES)
        return sample;
    return sample < 2 * EDGE_SAMPLES ? count - 2 * EDGE_SAMPLES + sample
                                     : mix((uint32_t)sample) % count;
}

static bool is_close(const struct expectation *expectation, double got, double want) {
    if (!isfinite(got) || !isfinite(want))
        return got == want || (isnan(got) && isnan(want));
    return fabs(got - want) <= expectation->atol + expectation->rtol * fabs(want);
}

/* Counts the window's samples that are wrong, and sets problem() for the first of all. */
static void check_samples(const struct expectation *expectation, const struct span *window,
                          int64_t *wrong) {
    const struct element_type *type = window->contents->type;
    int64_t sample_count = (int64_t)json_array_size(expectation->samples);
    for (int64_t j = 0; j < sample_count; j++) {
        int64_t element = sampled_element(j, sample_count, window->contents->count);
        if (element < window->first || element >= window->first + window->count)
            continue;
        union number got, want;
        elements_load(type, part_of(window, element - window->first, 1).bytes, &got, 1);
        bool is_number = case_number(json_array_get(expectation->samples, j), type, &want);
        bool is_float = type->kind == ELEMENT_FLOAT;
        if (is_number &&
            (is_float ? is_close(expectation, got.real, want.real) : got.integer == want.integer))
            continue;
        if ((*wrong)++ > 0)
            continue;
        if (!is_number)
            failure("the case gives no number of type %s", type->name);
        else if (is_float)
            failure("got %.9g, want %.9g", got.real, want.real);
        else
            failure("got %" PRId64 ", want %" PRId64, got.integer, want.integer);
        failure("%s[%" PRId64 "], sample %" PRId64 ": %s", expectation->name, element, j,
                problem());
    }
}

bool expectation_holds(kiln_runtime *runtime, const struct expectation *expectation,
                       const struct element_type *type, const void *elements, int64_t count) {
    const struct contents contents = {.type = type, .count = count};
    int64_t sample_count = (int64_t)json_array_size(expectation->samples), wrong = 0;
    if (sample_count > count)
        return failure("%s has %" PRId64 " elements, but the case has %" PRId64 " samples",
                       expectation->name, count, sample_count);
    struct totals totals = {0};
    for (int64_t first = 0; first < count; first += WINDOW_ELEMENTS) {
        struct span window = window_at(&contents, first, sum_block);
        if (!inspect(runtime, &window, elements, &totals))
            return false;
        check_samples(expectation, &window, &wrong);
    }
    if (wrong)
        return failure("%s (%" PRId64 " of %" PRId64 " samples are wrong)", problem(), wrong,
                       sample_count);
    if (totals.nonfinite != expectation->nonfinite)
        return failure("%s has %" PRId64 " elements that are not finite, want %" PRId64,
                       expectation->name, totals.nonfinite, expectation->nonfinite);
    double want = expectation->sum_abs;
    if (totals.sum_abs == want ||
        (isfinite(want) && fabs(totals.sum_abs - want) <= expectation->sum_rtol * want))
        return true;
    return failure("%s: the sum of |x| is %.17g, want %.17g", expectation->name, totals.sum_abs,
                   want);
}

bool buffers_verify(const struct buffers *buffers) {
    const struct test_case *c = buffers->c;
    for (size_t i = 0; i < c->arg_count; i++) {
        const struct case_arg *arg = &c->args[i];
        const struct expectation *expectation = case_find_expectation(c, arg->name);
        const void *device = buffers->values[i].as.data;
        if (expectation && arg->contents.type) {
            if (!expectation_holds(buffers->runtime, expectation, arg->contents.type, device,
                                   arg->contents.count))
                return false;
        } else if (arg->contents.type && !arg->unchecked) {
            if (!is_unchanged(buffers->runtime, arg, device))
                return false;
        }
    }
    return true;
}

/* ---- Making ---- */

static uint64_t offset_in_bytes(const struct case_arg *buffer) {
    return (uint64_t)buffer->offset * buffer->contents.type->size;
}

/* Enough for the buffer, and for all that are beside it. */
static uint64_t room_for(const struct test_case *c, const struct case_arg *owner) {
    uint64_t room = 1;
    for (const struct case_arg *arg = c->args; arg < c->args + c->arg_count; arg++) {
        if (arg->owner != owner)
            continue;
        uint64_t end =
            offset_in_bytes(arg) + (uint64_t)arg->contents.count * arg->contents.type->size;
        room = end > room ? end : room;
    }
    return room;
}

static bool create_buffer(struct buffers *buffers, size_t index, bool real) {
    const struct case_arg *arg = &buffers->c->args[index];
    void **address = &buffers->values[index].as.data;
    void **allocation = &buffers->allocations[arg->owner - buffers->c->args];
    if (!real) {
        *address = (void *)(uintptr_t)(PRETEND_ADDRESS + offset_in_bytes(arg));
        return true;
    }
    if (!*allocation &&
        !succeeded(kiln_allocate(buffers->runtime, room_for(buffers->c, arg->owner), allocation)))
        return false;
    *address = (char *)*allocation + offset_in_bytes(arg);
    return upload(buffers->runtime, &arg->contents, *address);
}

/* Its items come earlier, and so have their addresses. */
static void fill_tuple(struct buffers *buffers, size_t index) {
    const struct case_arg *tuple = &buffers->c->args[index];
    kiln_arg *items = case_allocate(buffers->c, (size_t)tuple->value.count, sizeof *items);
    for (int64_t i = 0; i < tuple->value.count; i++)
        items[i] = buffers->values[tuple->items[i] - buffers->c->args];
    buffers->values[index].as.items = items;
}

bool buffers_create(struct buffers *buffers, kiln_runtime *runtime, struct test_case *c,
                    bool real) {
    *buffers = (struct buffers){runtime, c, case_allocate(c, c->arg_count, sizeof(void *)),
                                case_allocate(c, c->arg_count, sizeof(kiln_arg))};
    for (size_t i = 0; i < c->arg_count; i++) {
        buffers->values[i] = c->args[i].value;
        if (c->args[i].items)
            fill_tuple(buffers, i);
        if (c->args[i].contents.type && !create_buffer(buffers, i, real))
            return failure("%s: %s", c->args[i].name, problem());
    }
    return true;
}

void buffers_release(struct buffers *buffers) {
    for (size_t i = 0; buffers->c && i < buffers->c->arg_count; i++)
        if (buffers->allocations[i])
            kiln_free(buffers->runtime, buffers->allocations[i]);
    *buffers = (struct buffers){0};
}

#include "base/arena.h"

#include "base/heap.h"

#include <limits.h>
#include <stdalign.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum {
    SMALLEST_CHUNK = 4096,
    LARGEST_CHUNK = 1 << 18,
    ALIGNMENT = alignof(max_align_t)
};

struct arena_chunk {
    struct arena_chunk *older;
    max_align_t bytes[];
};

struct arena_cleanup {
    struct arena_cleanup *older;
    void (*cleanup)(void *object);
    void *object;
};

/* Chunks grow with the arena, so that a small one stays small and a large one has few. */
static void add_chunk(struct arena *arena, size_t needed) {
    size_t size = arena->used < SMALLEST_CHUNK ? SMALLEST_CHUNK : arena->used;
    if (size > LARGEST_CHUNK)
        size = LARGEST_CHUNK;
    if (size < needed)
        size = needed;
    if (arena->limit && arena->used + size > arena->limit)
        fail(KILN_ERROR_LIMIT, "past the limit on %s (%zu MiB)",
             arena->limit_name ? arena->limit_name : "memory", arena->limit >> 20);
    struct arena_chunk *chunk = heap_alloc(1, sizeof *chunk + size);
    if (!chunk)
        fail_with(KILN_ERROR_MEMORY);
    chunk->older = arena->chunks;
    arena->chunks = chunk;
    arena->next = (char *)chunk->bytes;
    arena->end = arena->next + size;
    arena->used += size;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4)
        fail_with(error_no_memory());
    bytes = (bytes + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    if (!arena->next || bytes > (size_t)(arena->end - arena->next))
        add_chunk(arena, bytes);
    void *memory = arena->next;
    arena->next += bytes;
    return memory;
}

void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size) {
    void *copy = arena_alloc(arena, count, size);
    if (count)
        memcpy(copy, items, count * size);
    return copy;
}

char *arena_substring(struct arena *arena, const char *start, size_t length) {
    char *copy = arena_alloc(arena, length + 1, 1);
    if (length)
        memcpy(copy, start, length);
    return copy;
}

char *arena_string(struct arena *arena, const char *string) {
    return arena_substring(arena, string, strlen(string));
}

char *arena_string_or_null(struct arena *arena, const char *string) {
    return string ? arena_string(arena, string) : NULL;
}

char *arena_format(struct arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *string = arena_alloc(arena, size, 1);
    va_start(arguments, format);
    vsnprintf(string, size, format, arguments);
    va_end(arguments);
    return string;
}

void *arena_grow(struct arena *arena, const void *items, int *capacity, size_t size) {
    if (*capacity > INT_MAX / 2)
        fail_with(error_no_memory());
    int larger = *capacity ? 2 * *capacity : 4;
    void *moved = arena_alloc(arena, (size_t)larger, size);
    if (*capacity)
        memcpy(moved, items, (size_t)*capacity * size);
    *capacity = larger;
    return moved;
}

void arena_defer(struct arena *arena, void (*cleanup)(void *object), void *object) {
    struct arena_cleanup *entry = heap_alloc(1, sizeof *entry);
    if (!entry) {
        cleanup(object);
        fail_with(KILN_ERROR_MEMORY);
    }
    *entry = (struct arena_cleanup){arena->cleanups, cleanup, object};
    arena->cleanups = entry;
}

void arena_release(struct arena *arena) {
    while (arena->cleanups) {
        struct arena_cleanup *entry = arena->cleanups;
        arena->cleanups = entry->older;
        entry->cleanup(entry->object);
        heap_free(entry);
    }
    while (arena->chunks) {
        struct arena_chunk *chunk = arena->chunks;
        arena->chunks = chunk->older;
        heap_free(chunk);
    }
    *arena = (struct arena){.limit = arena->limit, .limit_name = arena->limit_name};
}

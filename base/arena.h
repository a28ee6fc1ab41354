/* Arenas: memory that is released all at once. A zeroed struct is an empty arena.
 *
 * Allocation never returns NULL: it fails (see error.h), so it must run under protect. */
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include "base/error.h"

#include <stddef.h>

struct arena {
    struct arena_chunk *chunks;
    struct arena_cleanup *cleanups;
    char *next, *end;
    size_t used;            /* bytes taken from the heap */
    size_t limit;           /* if not 0, using more is KILN_ERROR_LIMIT */
    const char *limit_name; /* what the message calls that limit */
};

/* Zeroed memory for `count` items, aligned for any type. */
void *arena_alloc(struct arena *arena, size_t count, size_t size);
void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size);
char *arena_string(struct arena *arena, const char *string);
char *arena_string_or_null(struct arena *arena, const char *string);
char *arena_substring(struct arena *arena, const char *start, size_t length);
char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);

/* Calls `cleanup(object)` at release, newest first; or at once, if there is no room to note it. */
void arena_defer(struct arena *arena, void (*cleanup)(void *object), void *object);

/* Frees everything. The arena keeps its limit and can be used again. */
void arena_release(struct arena *arena);

#define NEW(arena, type) ((type *)arena_alloc(arena, 1, sizeof(type)))
#define NEW_ARRAY(arena, type, count) ((type *)arena_alloc(arena, (size_t)(count), sizeof(type)))

/* A growing array in an arena. A zeroed one is empty. PUSH evaluates `vector` more than once. */
#define VECTOR(type)         \
    struct {                 \
        type *items;         \
        int count, capacity; \
    }
#define PUSH(arena, vector, ...)                                                           \
    do {                                                                                   \
        __typeof__(*(vector).items) pushed_item = (__VA_ARGS__);                           \
        if ((vector).count == (vector).capacity)                                           \
            (vector).items =                                                               \
                arena_grow(arena, (vector).items, &(vector).capacity, sizeof pushed_item); \
        (vector).items[(vector).count++] = pushed_item;                                    \
    } while (0)

void *arena_grow(struct arena *arena, const void *items, int *capacity, size_t size);

#endif

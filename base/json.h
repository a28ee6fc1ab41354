/* Jansson's values in arenas. */
#ifndef BASE_JSON_H
#define BASE_JSON_H

#include "base/arena.h"

#include <jansson.h>
#include <stdbool.h>

enum {
    JSON_MAX_DEPTH = 64 /* freeing a value recurses, and may be left to the host's small stack */
};

static inline bool json_is_within(json_t *value, int depth) {
    if (depth < 0)
        return false;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!json_is_within(json_array_get(value, i), depth - 1))
            return false;
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        if (!json_is_within(json_object_iter_value(at), depth - 1))
            return false;
    return true;
}

static inline void json_release(void *value) {
    json_decref(value);
}

/* The value goes with the arena. NULL is taken to mean that memory ran out, and fails. */
static inline json_t *json_keep(struct arena *arena, json_t *value) {
    if (!value)
        fail_with(error_no_memory());
    if (!json_is_within(value, JSON_MAX_DEPTH)) {
        json_decref(value);
        fail(KILN_ERROR_LIMIT, "past the limit on the depth of JSON (%d)", JSON_MAX_DEPTH);
    }
    arena_defer(arena, json_release, value);
    return value;
}

#endif

/* Jansson's values in arenas. */
#ifndef BASE_JSON_H
#define BASE_JSON_H

#include "base/arena.h"

#include <jansson.h>

static inline void json_release(void *value) {
    json_decref(value);
}

/* The value goes with the arena. NULL is taken to mean that memory ran out, and fails. */
static inline json_t *json_keep(struct arena *arena, json_t *value) {
    if (!value)
        fail_with(error_no_memory());
    arena_defer(arena, json_release, value);
    return value;
}

#endif

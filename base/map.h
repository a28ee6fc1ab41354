/* A hash map from byte strings to pointers, in an arena. A zeroed struct is an empty map. */
#ifndef BASE_MAP_H
#define BASE_MAP_H

#include "base/arena.h"

#include <stdint.h>

struct map {
    struct map_entry *entries;
    size_t count, capacity;
};

/* NULL if the key is absent. */
void *map_get(const struct map *map, const void *key, size_t size);
/* Where the key's value is kept, until the next call. A new key is copied, with the value NULL. */
void **map_slot(struct arena *arena, struct map *map, const void *key, size_t size);

void *map_get_string(const struct map *map, const char *key);
void map_put_string(struct arena *arena, struct map *map, const char *key, void *value);

#endif

#include "base/map.h"

#include "base/hash.h"

#include <string.h>

struct map_entry {
    const void *key; /* NULL in a free entry */
    uint32_t size, hash;
    void *value;
};

/* The key's entry, or the free one where it belongs. A map is never more than half full. */
static struct map_entry *probe(const struct map *map, const void *key, size_t size, uint32_t hash) {
    for (size_t i = hash;; i++) {
        struct map_entry *entry = &map->entries[i & (map->capacity - 1)];
        if (!entry->key)
            return entry;
        if (entry->hash == hash && entry->size == size && memcmp(entry->key, key, size) == 0)
            return entry;
    }
}

static void grow(struct arena *arena, struct map *map) {
    struct map larger = {.count = map->count, .capacity = map->capacity ? 4 * map->capacity : 16};
    larger.entries = NEW_ARRAY(arena, struct map_entry, larger.capacity);
    for (size_t i = 0; i < map->capacity; i++) {
        struct map_entry entry = map->entries[i];
        if (entry.key)
            *probe(&larger, entry.key, entry.size, entry.hash) = entry;
    }
    *map = larger;
}

void *map_get(const struct map *map, const void *key, size_t size) {
    if (!map->count)
        return NULL;
    return probe(map, key, size, (uint32_t)hash_bytes(key, size))->value;
}

void **map_slot(struct arena *arena, struct map *map, const void *key, size_t size) {
    if (2 * map->count >= map->capacity)
        grow(arena, map);
    uint32_t hash = (uint32_t)hash_bytes(key, size);
    struct map_entry *entry = probe(map, key, size, hash);
    if (!entry->key) {
        *entry = (struct map_entry){arena_copy(arena, key, size, 1), (uint32_t)size, hash, NULL};
        map->count++;
    }
    return &entry->value;
}

void *map_get_string(const struct map *map, const char *key) {
    return map_get(map, key, strlen(key));
}

void map_put_string(struct arena *arena, struct map *map, const char *key, void *value) {
    *map_slot(arena, map, key, strlen(key)) = value;
}

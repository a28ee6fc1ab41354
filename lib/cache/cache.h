/* Where binaries outlive the process: a list of tiers, the nearest first.
 *
 * A tier only moves bytes. Entries are verified here, and any failure is a miss. */
#ifndef LIB_CACHE_CACHE_H
#define LIB_CACHE_CACHE_H

#include "lib/cache/binary.h"

enum {
    CACHE_MAX_ENTRY_BYTES = 256 << 20
};

/* Each kind of tier puts this first in a struct of its own. Any thread may call it. */
struct cache_tier {
    /* Appends the entry to a heap text, or returns false. */
    bool (*read)(struct cache_tier *tier, struct digest key, struct text *entry);
    void (*write)(struct cache_tier *tier, struct digest key, const struct text *entry);
    void (*close)(struct cache_tier *tier);
    struct cache_tier *_Atomic next;
};

/* A zeroed struct has no tiers. */
struct cache {
    struct cache_tier *_Atomic tiers;
};

/* Adds a tier after the others, and owns it. Lookups may be under way. */
void cache_add_tier(struct cache *cache, struct cache_tier *tier);
void cache_close(struct cache *cache);

/* Decodes the entry into `arena`, and copies it to the nearer tiers. */
bool cache_find(struct cache *cache, struct digest key, struct arena *arena, struct binary *binary);
/* `entry` is what binary_encode made. */
void cache_store(struct cache *cache, struct digest key, const struct text *entry);

#endif

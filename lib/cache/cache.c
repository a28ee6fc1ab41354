#include "lib/cache/cache.h"

#include <stdatomic.h>

void cache_add_tier(struct cache *cache, struct cache_tier *tier) {
    struct cache_tier *_Atomic *link = &cache->tiers;
    struct cache_tier *found = NULL;
    while (!atomic_compare_exchange_strong(link, &found, tier)) {
        link = &found->next;
        found = NULL;
    }
}

void cache_close(struct cache *cache) {
    while (cache->tiers) {
        struct cache_tier *tier = cache->tiers;
        cache->tiers = tier->next;
        tier->close(tier);
    }
}

static void store_before(struct cache *cache, const struct cache_tier *end, struct digest key,
                         const struct text *entry) {
    for (struct cache_tier *tier = cache->tiers; tier != end; tier = tier->next)
        tier->write(tier, key, entry);
}

bool cache_find(struct cache *cache, struct digest key, struct arena *arena,
                struct binary *binary) {
    bool found = false;
    for (struct cache_tier *tier = cache->tiers; tier && !found; tier = tier->next) {
        struct text entry = {0};
        found = tier->read(tier, key, &entry) && binary_decode(arena, &entry, binary) == KILN_OK &&
                digest_equal(binary->key, key);
        if (found)
            store_before(cache, tier, key, &entry);
        text_free(&entry);
    }
    return found;
}

void cache_store(struct cache *cache, struct digest key, const struct text *entry) {
    store_before(cache, NULL, key, entry);
}

/* A table from short keys of words to pointers, made for readers: a lookup takes no lock and writes
 * nothing. Writers must exclude one another. Nothing is freed before the whole table is, so a
 * reader can never be left holding a dead pointer. A zeroed struct is an empty table. */
#ifndef BASE_MEMO_H
#define BASE_MEMO_H

#include "base/error.h"

#include <stdatomic.h>
#include <stdint.h>

struct memo_entry {
    void *_Atomic value;
    uint64_t hash;
    int length;
    uint64_t key[];
};

struct memo_index {
    struct memo_index *older; /* readers may still be in it */
    uint64_t mask;
    struct memo_entry *_Atomic entries[];
};

struct memo {
    struct memo_index *_Atomic index;
    size_t count;
};

/* A lookup waits for this, so it has one multiplication however long the key is. */
static inline uint64_t memo_hash(const uint64_t *key, int length) {
    uint64_t folded = 0;
    for (int i = 0; i < length; i++)
        folded = (folded << 23 | folded >> 41) ^ key[i];
    __uint128_t product = (__uint128_t)folded * UINT64_C(0x9e3779b97f4a7c15);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline struct memo_entry *memo_find(const struct memo *memo, const uint64_t *key,
                                           int length) {
    struct memo_index *index = atomic_load_explicit(&memo->index, memory_order_acquire);
    if (!index)
        return NULL;
    uint64_t hash = memo_hash(key, length);
    for (uint64_t at = hash;; at++) {
        struct memo_entry *entry =
            atomic_load_explicit(&index->entries[at & index->mask], memory_order_acquire);
        if (!entry)
            return NULL;
        if (entry->hash != hash || entry->length != length)
            continue;
        uint64_t difference = 0;
        for (int i = 0; i < length; i++)
            difference |= entry->key[i] ^ key[i];
        if (!difference)
            return entry;
    }
}

/* NULL if the key is absent. */
static inline void *memo_get(const struct memo *memo, const uint64_t *key, int length) {
    struct memo_entry *entry = memo_find(memo, key, length);
    return entry ? atomic_load_explicit(&entry->value, memory_order_acquire) : NULL;
}

/* Adds the key, or changes its value. The key is copied. */
kiln_status memo_put(struct memo *memo, const uint64_t *key, int length, void *value);

static inline void memo_put_or_fail(struct memo *memo, const uint64_t *key, int length,
                                    void *value) {
    or_fail(memo_put(memo, key, length, value));
}

/* Makes every value NULL. This counts as a write. */
void memo_forget(struct memo *memo);

/* Frees the table, first calling `release` (if it is not NULL) on each value. */
void memo_release(struct memo *memo, void (*release)(void *value));

#endif

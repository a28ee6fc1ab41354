#include "base/memo.h"

#include "base/heap.h"

#include <string.h>

enum {
    FIRST_CAPACITY = 16
};

static size_t capacity_of(const struct memo_index *index) {
    return index ? index->mask + 1 : 0;
}

static void link_entry(struct memo_index *index, struct memo_entry *entry) {
    uint64_t at = entry->hash;
    while (index->entries[at & index->mask])
        at++;
    index->entries[at & index->mask] = entry;
}

static kiln_status grow(struct memo *memo) {
    struct memo_index *old = memo->index;
    size_t capacity = old ? 2 * capacity_of(old) : FIRST_CAPACITY;
    struct memo_index *index = heap_alloc(1, sizeof *index + capacity * sizeof index->entries[0]);
    if (!index)
        return KILN_ERROR_MEMORY;
    index->older = old;
    index->mask = capacity - 1;
    for (size_t i = 0; i < capacity_of(old); i++)
        if (old->entries[i])
            link_entry(index, old->entries[i]);
    memo->index = index;
    return KILN_OK;
}

kiln_status memo_put(struct memo *memo, const uint64_t *key, int length, void *value) {
    struct memo_entry *entry = memo_find(memo, key, length);
    if (entry) {
        entry->value = value;
        return KILN_OK;
    }
    if (2 * memo->count >= capacity_of(memo->index))
        TRY(grow(memo));
    size_t key_size = (size_t)length * sizeof *key;
    entry = heap_alloc(1, sizeof *entry + key_size);
    if (!entry)
        return KILN_ERROR_MEMORY;
    entry->value = value;
    entry->hash = memo_hash(key, length);
    entry->length = length;
    if (length)
        memcpy(entry->key, key, key_size);
    link_entry(memo->index, entry);
    memo->count++;
    return KILN_OK;
}

void memo_forget(struct memo *memo) {
    struct memo_index *index = memo->index;
    for (size_t i = 0; i < capacity_of(index); i++)
        if (index->entries[i])
            index->entries[i]->value = NULL;
}

void memo_release(struct memo *memo, void (*release)(void *value)) {
    struct memo_index *index = memo->index;
    for (size_t i = 0; i < capacity_of(index); i++) {
        struct memo_entry *entry = index->entries[i];
        if (entry && entry->value && release)
            release(entry->value);
        heap_free(entry);
    }
    while (index) {
        struct memo_index *older = index->older;
        heap_free(index);
        index = older;
    }
    memo->index = NULL;
    memo->count = 0;
}

#include "base/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

_Static_assert(sizeof(XXH3_state_t) <= sizeof(struct hasher), "a hasher holds xxHash's state");

static struct digest from_xxhash(XXH128_hash_t hash) {
    return (struct digest){hash.low64, hash.high64};
}

uint64_t hash_bytes(const void *bytes, size_t size) {
    return XXH3_64bits(bytes, size);
}

struct digest digest_of(const void *bytes, size_t size) {
    return from_xxhash(XXH3_128bits(bytes, size));
}

bool digest_equal(struct digest a, struct digest b) {
    return a.low == b.low && a.high == b.high;
}

void digest_to_hex(struct digest digest, char hex[DIGEST_HEX_SIZE]) {
    snprintf(hex, DIGEST_HEX_SIZE, "%016" PRIx64 "%016" PRIx64, digest.high, digest.low);
}

void hasher_start(struct hasher *hasher) {
    XXH3_state_t *state = (XXH3_state_t *)(void *)hasher;
    XXH3_INITSTATE(state);
    XXH3_128bits_reset(state);
}

void hasher_add(struct hasher *hasher, const void *bytes, size_t size) {
    XXH3_128bits_update((XXH3_state_t *)(void *)hasher, bytes, size);
}

void hasher_add_int(struct hasher *hasher, int64_t value) {
    hasher_add(hasher, &value, sizeof value);
}

void hasher_add_string(struct hasher *hasher, const char *string) {
    hasher_add_int(hasher, string ? (int64_t)strlen(string) : -1);
    if (string)
        hasher_add(hasher, string, strlen(string));
}

struct digest hasher_finish(const struct hasher *hasher) {
    return from_xxhash(XXH3_128bits_digest((const XXH3_state_t *)(const void *)hasher));
}

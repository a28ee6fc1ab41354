/* Hashing, by XXH3. */
#ifndef BASE_HASH_H
#define BASE_HASH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct digest {
    uint64_t low, high;
};

enum {
    DIGEST_HEX_SIZE = 33
};

uint64_t hash_bytes(const void *bytes, size_t size);
struct digest digest_of(const void *bytes, size_t size);
bool digest_equal(struct digest a, struct digest b);
void digest_to_hex(struct digest digest, char hex[DIGEST_HEX_SIZE]);

/* An XXH3-128 of many pieces. It needs no clean-up. */
struct hasher {
    _Alignas(64) unsigned char state[576];
};

void hasher_start(struct hasher *hasher);
void hasher_add(struct hasher *hasher, const void *bytes, size_t size);
void hasher_add_int(struct hasher *hasher, int64_t value);
/* Adds the length too, so that neighbouring strings cannot run together. NULL is allowed. */
void hasher_add_string(struct hasher *hasher, const char *string);
struct digest hasher_finish(const struct hasher *hasher);

#endif

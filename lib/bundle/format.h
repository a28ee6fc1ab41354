/* A bundle's file, and the JSON inside it. Everything here runs under protect. */
#ifndef LIB_BUNDLE_FORMAT_H
#define LIB_BUNDLE_FORMAT_H

#include "base/hash.h"
#include "base/text.h"

#include <jansson.h>

enum {
    BUNDLE_FORMAT_VERSION = 1
};

/* ---- Writing ----
 *
 * Each value is added to its parent as it is made, so the root owns all at every moment. */

struct packer {
    struct arena *arena;
    struct text blobs;
    json_t *root;
};

struct packer pack_start(struct arena *arena);
/* Gives `value` to an object; or with a NULL `key`, to an array. NULL fails. */
json_t *pack(json_t *parent, const char *key, json_t *value);
/* These two leave out what is NULL. */
void pack_text(json_t *parent, const char *key, const char *text);
void pack_blob(struct packer *packer, json_t *parent, const char *key, const void *bytes,
               size_t size);
/* The whole file. */
struct text pack_finish(struct packer *packer);

/* ---- Reading ----
 *
 * A value that is absent reads as NULL or zero, so that the format can grow. One of the wrong type
 * is damage. What is returned lasts as long as the arena and the file's bytes. */

struct unpacker {
    struct arena *arena;
    const char *manifest, *blobs;
    size_t blob_bytes;
    struct digest checksum;
    json_t *root;
};

struct unpacker unpack_start(struct arena *arena, const char *bytes, size_t size);
void unpack_expect(bool condition, const char *what);
const json_t *unpack(const json_t *parent, const char *key, json_type type);
const char *unpack_text(const json_t *parent, const char *key);
const char *unpack_needed_text(const json_t *parent, const char *key);
/* A NUL follows it. */
const char *unpack_blob(const struct unpacker *unpacker, const json_t *parent, const char *key,
                        size_t *size);

/* A value as text. */
const char *json_in_arena(struct arena *arena, const json_t *value, size_t flags);

#endif

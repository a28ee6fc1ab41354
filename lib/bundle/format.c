/*     header    see below; numbers are little-endian
 *     manifest  JSON, and a NUL
 *     blobs     each with a NUL after it. The manifest gives one as [offset, size]. */
#include "lib/bundle/format.h"

#include "base/json.h"

#include <inttypes.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the header is written as it lies");

static const char magic[8] = "KILNBDL";

struct header {
    char magic[8];
    uint64_t version;
    struct digest checksum; /* XXH3-128 of all that follows the header */
};

const char *json_in_arena(struct arena *arena, const json_t *value, size_t flags) {
    size_t size = json_dumpb(value, NULL, 0, flags);
    char *text = arena_alloc(arena, size + 1, 1);
    if (!size || json_dumpb(value, text, size, flags) != size)
        fail_with(error_no_memory());
    return text;
}

/* ---- Writing ---- */

struct packer pack_start(struct arena *arena) {
    return (struct packer){arena, {.arena = arena}, json_keep(arena, json_object())};
}

json_t *pack(json_t *parent, const char *key, json_t *value) {
    if ((key ? json_object_set_new(parent, key, value) : json_array_append_new(parent, value)) != 0)
        fail_with(error_no_memory());
    return value;
}

void pack_text(json_t *parent, const char *key, const char *text) {
    json_t *value = text ? json_string(text) : NULL;
    if (text && !value)
        fail(KILN_ERROR_UNSUPPORTED, "a bundle cannot hold '%s', which is not UTF-8", text);
    if (value)
        pack(parent, key, value);
}

void pack_blob(struct packer *packer, json_t *parent, const char *key, const void *bytes,
               size_t size) {
    if (!bytes)
        return;
    pack(parent, key, json_pack("[II]", (json_int_t)packer->blobs.length, (json_int_t)size));
    text_append(&packer->blobs, bytes, size);
    text_append(&packer->blobs, "", 1);
}

struct text pack_finish(struct packer *packer) {
    const char *manifest = json_in_arena(packer->arena, packer->root, JSON_COMPACT);
    struct header header = {.version = BUNDLE_FORMAT_VERSION};
    struct text file = {.arena = packer->arena};
    text_append(&file, &header, sizeof header);
    text_append(&file, manifest, strlen(manifest) + 1);
    text_append(&file, text_string(&packer->blobs), packer->blobs.length);
    memcpy(header.magic, magic, sizeof magic);
    header.checksum = digest_of(file.bytes + sizeof header, file.length - sizeof header);
    memcpy(file.bytes, &header, sizeof header);
    return file;
}

/* ---- Reading ---- */

void unpack_expect(bool condition, const char *what) {
    if (!condition)
        fail(KILN_ERROR_IO, "the bundle is damaged (%s)", what);
}

struct unpacker unpack_start(struct arena *arena, const char *bytes, size_t size) {
    struct header header;
    if (size < sizeof header || memcmp(bytes, magic, sizeof magic) != 0)
        fail(KILN_ERROR_IO, "this is not a bundle");
    memcpy(&header, bytes, sizeof header);
    if (header.version < 1 || header.version > BUNDLE_FORMAT_VERSION)
        fail(KILN_ERROR_UNSUPPORTED,
             "the bundle is in version %" PRIu64 " of the format, and this release reads up to %d",
             header.version, BUNDLE_FORMAT_VERSION);
    const char *manifest = bytes + sizeof header;
    size -= sizeof header;
    unpack_expect(digest_equal(header.checksum, digest_of(manifest, size)), "its checksum");
    size_t length = strnlen(manifest, size);
    unpack_expect(length < size, "its manifest");

    json_error_t problem;
    json_t *root = json_loadb(manifest, length, 0, &problem);
    unpack_expect(root || json_error_code(&problem) == json_error_out_of_memory, "its manifest");
    return (struct unpacker){
        .arena = arena,
        .manifest = manifest,
        .blobs = manifest + length + 1,
        .blob_bytes = size - length - 1,
        .checksum = header.checksum,
        .root = json_keep(arena, root),
    };
}

const json_t *unpack(const json_t *parent, const char *key, json_type type) {
    unpack_expect(json_is_object(parent), key);
    const json_t *value = json_object_get(parent, key);
    unpack_expect(!value || json_typeof(value) == type, key);
    return value;
}

const char *unpack_text(const json_t *parent, const char *key) {
    return json_string_value(unpack(parent, key, JSON_STRING));
}

const char *unpack_needed_text(const json_t *parent, const char *key) {
    const char *text = unpack_text(parent, key);
    unpack_expect(text, key);
    return text;
}

const char *unpack_blob(const struct unpacker *unpacker, const json_t *parent, const char *key,
                        size_t *size) {
    const json_t *place = unpack(parent, key, JSON_ARRAY);
    size_t offset = (size_t)json_integer_value(json_array_get(place, 0));
    *size = (size_t)json_integer_value(json_array_get(place, 1));
    if (!place)
        return NULL;
    unpack_expect(offset < unpacker->blob_bytes && *size < unpacker->blob_bytes - offset &&
                      unpacker->blobs[offset + *size] == '\0',
                  key);
    return unpacker->blobs + offset;
}

/* How each struct appears in a manifest. Every field goes by a name that never changes, so the
 * structs themselves are free to. Each pair fills, or reads, one JSON object, under protect. */
#ifndef LIB_BUNDLE_SCHEMA_H
#define LIB_BUNDLE_SCHEMA_H

#include "lib/bundle/bundle.h"
#include "lib/bundle/format.h"

/* Whether the values mean the same in another process: none is an address. */
bool schema_can_hold(const kiln_named *values, uint64_t count);

void pack_values(struct packer *packer, json_t *parent, const char *key, const kiln_named *values,
                 uint64_t count);
kiln_named *unpack_values(const struct unpacker *unpacker, const json_t *parent, const char *key,
                          uint32_t *count);

/* All but their callbacks. */
void pack_kernel_options(struct packer *packer, json_t *object, const kiln_kernel_options *options);
kiln_kernel_options unpack_kernel_options(const struct unpacker *unpacker, const json_t *object);

void pack_module_options(struct packer *packer, json_t *object, const kiln_module_options *options);
kiln_module_options unpack_module_options(const struct unpacker *unpacker, const json_t *object);

void pack_device(struct packer *packer, json_t *object, const struct tl_device *device);
struct tl_device unpack_device(const json_t *object);

void pack_binary(struct packer *packer, json_t *object, const struct bundled *bundled);
struct bundled unpack_binary(const struct unpacker *unpacker, const json_t *object);

#endif

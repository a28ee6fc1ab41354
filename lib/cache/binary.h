/* A compiled kernel as plain data: its code, and every fact that launching or tuning needs of it.
 * This is what the caches keep. */
#ifndef LIB_CACHE_BINARY_H
#define LIB_CACHE_BINARY_H

#include "base/hash.h"
#include "base/text.h"
#include "codegen/backend.h"
#include "codegen/ir/cost.h"

/* A device_assert. */
struct binary_site {
    const char *message;
    /* Where it is, in terms that hold when the source moves without a new compile. */
    int32_t place;
};

/* The part that holds no pointers. */
struct binary_facts {
    struct launch_record record;
    uint32_t parameter_count, site_count;
    uint32_t registers, spill_bytes; /* as the assembler reported them, or 0 */
    uint32_t untraced;               /* KILN_READS...: accesses not traced to any parameter */
    uint32_t assembled;              /* if 0, `code` is PTX */
};

struct binary {
    struct digest key;
    struct binary_facts facts;
    const char *name, *target;
    const char *symbol;
    const uint8_t *access; /* KILN_READS..., for each of the source's parameters */
    const struct binary_site *sites;
    const struct tensor_map_recipe *tensor_maps;
    struct ir_cost_model cost; /* empty if there is no IR */
    const char *code;          /* a NUL follows it */
    size_t code_size;
    const char *ptx; /* what `code` was assembled from, for bundles; or NULL */
};

/* Appends the stored form, which has a version and a checksum. */
void binary_encode(const struct binary *binary, struct text *out);

/* Checks the stored form and copies it into `arena`. It is KILN_ERROR_IO if it is damaged or of
 * another version. */
kiln_status binary_decode(struct arena *arena, const struct text *stored, struct binary *binary);

/* Of a stored form that binary_decode refuses: whether that is only because another release or
 * build wrote it. */
bool binary_is_foreign(const struct text *stored);

#endif

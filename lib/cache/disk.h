/* The disk cache: one file for each binary, named by its key, in a folder that any number of
 * processes and machines may share with no lock. A file appears by rename, whole or not at all, and
 * its modification time is its last use. */
#ifndef LIB_CACHE_DISK_H
#define LIB_CACHE_DISK_H

#include "lib/cache/cache.h"

#define DISK_DEFAULT_LIMIT (UINT64_C(1) << 30)

/* Tuning results share the folder and its limit, as tuning/KERNEL/KEY.json. */
#define DISK_RESULTS "tuning"
#define DISK_RESULT_SUFFIX ".json"

struct disk {
    struct cache_tier tier;
    char *folder;
    uint64_t limit;
    bool trusted; /* even what other users could have written */
};

/* Makes the folder if need be. With NULL, it is the user's own, as XDG has it. Binaries are code,
 * so a folder that others can write is refused unless it is `trusted`. */
kiln_status disk_open(const char *folder, uint64_t limit, bool trusted, struct disk **result);

/* Each appends a file to a heap text, if it is there and to be trusted. A read counts as a use. */
bool disk_read(const struct disk *disk, const char *path, struct text *contents);
bool disk_peek(const struct disk *disk, const char *path, struct text *contents);

/* Publishes a file in `folder`, whose path starts with the cache's, and keeps the cache within its
 * limit. Failure is ignored. */
void disk_write(const struct disk *disk, const char *folder, const char *path,
                const struct text *contents);

/* As kiln_cache_visit and kiln_cache_prune. */
kiln_status disk_visit(const struct disk *disk, kiln_cache_visitor visit, void *user);
kiln_status disk_prune(const struct disk *disk, uint64_t bytes);

#endif

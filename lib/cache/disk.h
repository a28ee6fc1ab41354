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

/* For after a file has been read, and after one has been written under a random key. */
void disk_note_use(const char *path);
void disk_keep_within_limit(const struct disk *disk, struct digest key, size_t written);

/* As kiln_cache_visit and kiln_cache_prune. */
kiln_status disk_visit(const struct disk *disk, kiln_cache_visitor visit, void *user);
kiln_status disk_prune(const struct disk *disk, uint64_t bytes);

#endif

/* The remote cache: a Redis or Valkey server through which machines share binaries and tuning
 * results, and agree who makes each.
 *
 * Nothing here fails a launch. A server that is slow, dead or talks nonsense costs one timeout, and
 * is then left alone for a while. Every function but remote_tier accepts a NULL remote. */
#ifndef LIB_CACHE_REMOTE_H
#define LIB_CACHE_REMOTE_H

#include "lib/cache/cache.h"

#define REMOTE_BINARY "binary"
#define REMOTE_TUNING "tuning"

struct remote;

/* Only reads the settings, for which NULL means the environment's. With no URL, there is no remote.
 */
kiln_status remote_open(const char *url, const char *key, struct remote **result);
/* So that another runtime has the same server and key, or none, whatever the environment says. */
void remote_copy_settings(const struct remote *remote, kiln_runtime_options *options);
/* Closing the tier frees the remote. */
struct cache_tier *remote_tier(struct remote *remote);

kiln_status remote_ping(struct remote *remote);

/* Appends an entry that is whole, and signed if there is a key, to a heap text. */
bool remote_read(struct remote *remote, const char *kind, struct digest key, struct text *entry);
void remote_write(struct remote *remote, const char *kind, struct digest key,
                  const struct text *entry);

/* The right to make one entry. It lapses by itself if its holder dies. */
struct lease {
    struct remote *remote; /* NULL unless it is held */
    char name[96], token[DIGEST_HEX_SIZE];
};

/* Waits until the entry is there, or the lease is the caller's, or the wait is up. True if the
 * entry is there. remote_release follows in any case, once the entry has been written. */
bool remote_lease(struct remote *remote, const char *kind, struct digest key, struct lease *lease);
void remote_release(struct lease *lease);

#endif

/* The remote cache's address and settings:
 *
 *     redis[s]://[[user]:password@]host[:port][/database][?name=value&...] */
#ifndef LIB_CACHE_URL_H
#define LIB_CACHE_URL_H

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

struct url {
    bool uses_tls;
    const char *user, *password; /* or NULL */
    const char *host, *port;
    const char *database;                       /* or NULL */
    const char *ca_file, *cert_file, *key_file; /* or NULL */
    uint32_t timeout_ms, wait_ms, rest_ms, ttl_seconds;
};

/* Under protect. No message quotes the text, any part of which may be a misplaced password. */
struct url url_parse(struct arena *arena, const char *text);

#endif

/* A connection to the remote cache's server, by TCP or TLS. No operation goes past its deadline,
 * which is a time of clock_nanoseconds, and none raises SIGPIPE. One thread uses it at a time. */
#ifndef LIB_CACHE_CHANNEL_H
#define LIB_CACHE_CHANNEL_H

#include "lib/cache/url.h"

struct channel {
    int socket;
    struct tls *tls; /* or NULL */
    uint64_t deadline;
};

/* channel_close follows even if this fails. */
kiln_status channel_open(struct channel *channel, const struct url *url, uint64_t deadline);
/* It sends nothing, so the child of a fork may close its parent's. */
void channel_close(struct channel *channel);

kiln_status channel_send(struct channel *channel, const void *bytes, size_t size);
/* Waits for at least one byte. */
kiln_status channel_receive(struct channel *channel, void *bytes, size_t room, size_t *size);

#endif

/* A session with a Redis or Valkey server. hiredis, which is opened on first use, writes commands
 * and reads replies. The socket is a channel, since hiredis's own would raise SIGPIPE, has a
 * timeout for each read but none for a reply, and in Debian's release has no TLS. */
#ifndef LIB_CACHE_REDIS_H
#define LIB_CACHE_REDIS_H

#include "base/text.h"
#include "lib/cache/url.h"

enum {
    REDIS_MAX_WORDS = 6
};

struct redis_command {
    const char *words[REDIS_MAX_WORDS + 1]; /* they end with NULL */
    size_t sizes[REDIS_MAX_WORDS];          /* 0 for a word that ends with a NUL */
};

struct redis_reply {
    enum {
        REDIS_NOTHING,
        REDIS_SOMETHING,
        REDIS_REFUSAL /* the thread's message has its code, but none of the server's text */
    } kind;
    int64_t integer;
    struct text text; /* on the heap */
};

struct redis;

/* Connects and logs in. */
kiln_status redis_open(const struct url *url, uint64_t deadline, struct redis **result);
/* Accepts NULL. */
void redis_close(struct redis *redis);
/* False in the child of a fork, which must not speak on its parent's socket. */
bool redis_is_ours(const struct redis *redis);

/* After a failure, the session is fit only to be closed. */
kiln_status redis_ask(struct redis *redis, const struct redis_command *command, uint64_t deadline,
                      struct redis_reply *reply);

#endif

/* An entry is named "kiln:VERSION:plain|signed:KIND:KEY", and holds
 *
 *     a seal of 32 bytes | that name and a NUL | the contents
 *
 * The seal covers all that follows it, so an entry cannot be passed off as another. With a key it
 * is an HMAC-SHA256, by OpenSSL; without one it is an XXH3-128, which guards against accidents
 * only. */
#include "lib/cache/remote.h"

#include "base/api.h"
#include "base/bits.h"
#include "base/environment.h"
#include "base/fork.h"
#include "base/heap.h"
#include "base/library.h"
#include "base/thread.h"
#include "lib/cache/pace.h"
#include "lib/cache/redis.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

enum {
    FORMAT_VERSION = 1,
    SEAL_SIZE = 32,
    NAME_SIZE = 80,
    IDLE_SESSIONS = 8,
    LONGEST_PAUSE_MS = 50 /* between two looks at a lease */
};

/* No lock is held during a command, so no thread waits for another's delay. */
struct remote {
    struct cache_tier tier;
    struct arena arena;
    struct url url;
    const char *url_text;
    const char *key; /* or NULL */
    struct redis *_Atomic idle[IDLE_SESSIONS];
    _Atomic uint64_t resting_until;
    pthread_mutex_t lock; /* guards the pace */
    struct pace pace;
};

/* ---- Commands ---- */

static struct redis *take_session(struct remote *remote) {
    for (int i = 0; i < IDLE_SESSIONS; i++) {
        struct redis *session = atomic_exchange(&remote->idle[i], NULL);
        if (session && redis_is_ours(session))
            return session;
        redis_close(session);
    }
    return NULL;
}

static void keep_session(struct remote *remote, struct redis *session) {
    for (int i = 0; i < IDLE_SESSIONS && session; i++)
        session = atomic_exchange(&remote->idle[i], session);
    redis_close(session);
}

/* The server may have dropped an idle session, so that one's failure is not yet the server's. */
static kiln_status exchange(struct remote *remote, const struct redis_command *command,
                            uint64_t deadline, struct redis_reply *reply) {
    struct redis *session = take_session(remote);
    kiln_status status = session ? redis_ask(session, command, deadline, reply) : KILN_ERROR_IO;
    if (status == KILN_ERROR_IO && (!session || clock_nanoseconds() < deadline)) {
        redis_close(session);
        session = NULL;
        TRY(redis_open(&remote->url, deadline, &session));
        status = redis_ask(session, command, deadline, reply);
    }
    if (status == KILN_OK)
        keep_session(remote, session);
    else
        redis_close(session);
    return status;
}

static uint64_t find_deadline(struct remote *remote, uint64_t start) {
    brief_lock(&remote->lock);
    uint64_t deadline = pace_deadline(&remote->pace, start);
    brief_unlock(&remote->lock);
    return deadline;
}

static void note_reply(struct remote *remote, uint64_t start, const struct redis_command *command,
                       const struct redis_reply *reply) {
    size_t bytes = reply->text.length;
    for (int i = 0; i < REDIS_MAX_WORDS; i++)
        bytes += command->sizes[i];
    brief_lock(&remote->lock);
    pace_note(&remote->pace, start, clock_nanoseconds(), bytes);
    brief_unlock(&remote->lock);
}

static void forgive(struct remote *remote) {
    brief_lock(&remote->lock);
    remote->pace.debt = 0;
    brief_unlock(&remote->lock);
}

static void leave_alone(struct remote *remote) {
    remote->resting_until = clock_nanoseconds() + (uint64_t)remote->url.rest_ms * MILLISECOND;
    forgive(remote);
}

struct errand {
    struct remote *remote;
    const struct redis_command *command;
    struct redis_reply *reply;
};

/* It runs on a thread of Kiln's, since OpenSSL needs stack and keeps state for each thread. */
static void run_errand(void *data) {
    const struct errand *errand = data;
    struct remote *remote = errand->remote;
    /* Waiting for a fork is no fault of the server's, so the clock starts after it. */
    forks_hold();
    uint64_t start = clock_nanoseconds();
    kiln_status status =
        exchange(remote, errand->command, find_deadline(remote, start), errand->reply);
    if (status == KILN_OK)
        note_reply(remote, start, errand->command, errand->reply);
    else if (status != KILN_ERROR_MEMORY)
        leave_alone(remote);
    forks_allow();

    if (status != KILN_OK || errand->reply->kind == REDIS_REFUSAL)
        fail(status == KILN_OK ? KILN_ERROR_IO : status, "the remote cache: %s", error_message());
}

/* False if there is no answer. The reply's text is the caller's to free either way. The caller may
 * be on its way to report a failure of its own, so the thread's message is kept. */
static bool ask(struct remote *remote, struct redis_command command, struct redis_reply *reply) {
    *reply = (struct redis_reply){0};
    char *message =
        clock_nanoseconds() >= remote->resting_until ? heap_string(error_message()) : NULL;
    if (!message)
        return false;
    kiln_status status =
        protect_on_large_stack(run_errand, &(struct errand){remote, &command, reply});
    error_set(status, "%s", message);
    heap_free(message);
    return status == KILN_OK;
}

enum answer {
    NO_ANSWER,
    NO,
    YES
};

static enum answer ask_whether(struct remote *remote, struct redis_command command) {
    struct redis_reply reply;
    bool answered = ask(remote, command, &reply);
    bool affirms = reply.integer || reply.text.length;
    text_free(&reply.text);
    return !answered ? NO_ANSWER : affirms ? YES : NO;
}

/* ---- Entries ---- */

static void name_entry(const struct remote *remote, const char *kind, struct digest key,
                       char name[NAME_SIZE]) {
    char hex[DIGEST_HEX_SIZE];
    digest_to_hex(key, hex);
    snprintf(name, NAME_SIZE, "kiln:%d:%s:%s:%s", FORMAT_VERSION, remote->key ? "signed" : "plain",
             kind, hex);
}

struct sealing {
    const char *key;
    const char *bytes;
    size_t size;
    unsigned char seal[SEAL_SIZE];
};

static void sign(void *data) {
    struct sealing *sealing = data;
    const void *(*sha256)(void);
    unsigned char *(*hmac)(const void *, const void *, int, const void *, size_t, unsigned char *,
                           unsigned *);
    const struct import imports[] = {{"EVP_sha256", &sha256}, {"HMAC", &hmac}, {0}};
    forks_hold();
    kiln_status status = library_open("libcrypto.so.3", imports);
    if (status == KILN_OK && !hmac(sha256(), sealing->key, (int)strlen(sealing->key),
                                   sealing->bytes, sealing->size, sealing->seal, NULL))
        status = error_set(KILN_ERROR_DRIVER, "OpenSSL gave no HMAC");
    forks_allow();
    or_fail(error_within(status, "the remote cache's entries cannot be signed"));
}

static kiln_status make_seal(struct sealing *sealing) {
    if (sealing->key)
        return protect_on_large_stack(sign, sealing);
    struct digest digest = digest_of(sealing->bytes, sealing->size);
    memcpy(sealing->seal, &digest, sizeof digest);
    return KILN_OK;
}

/* It takes as long wherever the seals differ. */
static bool is_sealed(const struct remote *remote, const struct text *stored) {
    struct sealing sealing = {
        remote->key, stored->bytes + SEAL_SIZE, stored->length - SEAL_SIZE, {0}};
    volatile unsigned char difference = make_seal(&sealing) != KILN_OK;
    for (int i = 0; i < SEAL_SIZE; i++)
        difference |= sealing.seal[i] ^ (unsigned char)stored->bytes[i];
    return !difference;
}

bool remote_read(struct remote *remote, const char *kind, struct digest key, struct text *entry) {
    if (!remote)
        return false;
    char name[NAME_SIZE];
    name_entry(remote, kind, key, name);
    size_t heading = SEAL_SIZE + strlen(name) + 1;
    struct redis_reply reply;
    const struct text *stored = &reply.text;
    bool is_sound = ask(remote, (struct redis_command){.words = {"GET", name}}, &reply) &&
                    stored->length >= heading && strcmp(stored->bytes + SEAL_SIZE, name) == 0 &&
                    is_sealed(remote, stored);
    if (is_sound)
        text_append(entry, stored->bytes + heading, stored->length - heading);
    text_free(&reply.text);
    return is_sound && !entry->failed;
}

static void write_sealed(struct remote *remote, const char *name, struct text *stored) {
    struct sealing sealing = {
        remote->key, stored->bytes + SEAL_SIZE, stored->length - SEAL_SIZE, {0}};
    if (make_seal(&sealing) != KILN_OK)
        return;
    memcpy(stored->bytes, sealing.seal, SEAL_SIZE);
    char seconds[16];
    snprintf(seconds, sizeof seconds, "%u", remote->url.ttl_seconds);
    ask_whether(remote, (struct redis_command){{"SET", name, stored->bytes, "EX", seconds},
                                               {[2] = stored->length}});
}

void remote_write(struct remote *remote, const char *kind, struct digest key,
                  const struct text *entry) {
    if (!remote || entry->failed)
        return;
    char name[NAME_SIZE];
    name_entry(remote, kind, key, name);
    struct text stored = {0};
    text_append(&stored, (char[SEAL_SIZE]){0}, SEAL_SIZE);
    text_append(&stored, name, strlen(name) + 1);
    text_append(&stored, text_string(entry), entry->length);
    if (!stored.failed)
        write_sealed(remote, name, &stored);
    text_free(&stored);
}

/* ---- Leases ---- */

static void make_token(char token[DIGEST_HEX_SIZE]) {
    struct digest noise = {clock_nanoseconds(), (uint64_t)getpid()};
    if (getrandom(&noise, sizeof noise, GRND_NONBLOCK) < 0)
        noise = digest_of(&noise, sizeof noise);
    digest_to_hex(noise, token);
}

bool remote_lease(struct remote *remote, const char *kind, struct digest key, struct lease *lease) {
    lease->remote = NULL;
    if (!remote)
        return false;
    char name[NAME_SIZE], term[16];
    name_entry(remote, kind, key, name);
    snprintf(lease->name, sizeof lease->name, "%s:lease", name);
    snprintf(term, sizeof term, "%u", remote->url.wait_ms);
    make_token(lease->token);
    struct redis_command claim = {.words = {"SET", lease->name, lease->token, "NX", "PX", term}};

    uint64_t end = clock_nanoseconds() + (uint64_t)remote->url.wait_ms * MILLISECOND;
    for (int pause = 1;; pause = MIN(2 * pause, LONGEST_PAUSE_MS)) {
        /* A holder writes before it lets go, so the look must follow the claim. */
        enum answer granted = ask_whether(remote, claim);
        if (granted == YES)
            lease->remote = remote;
        enum answer exists = ask_whether(remote, (struct redis_command){.words = {"EXISTS", name}});
        if (granted != NO || exists != NO || clock_nanoseconds() >= end)
            return exists == YES;
        poll(NULL, 0, pause);
    }
}

/* A lease that has lapsed may be another's by now. At worst, a race here costs a second compile. */
void remote_release(struct lease *lease) {
    if (!lease->remote)
        return;
    struct redis_reply holder;
    if (ask(lease->remote, (struct redis_command){.words = {"GET", lease->name}}, &holder) &&
        strcmp(text_string(&holder.text), lease->token) == 0)
        ask_whether(lease->remote, (struct redis_command){.words = {"DEL", lease->name}});
    text_free(&holder.text);
    lease->remote = NULL;
}

/* ---- The tier ---- */

static bool read_binary(struct cache_tier *tier, struct digest key, struct text *entry) {
    return remote_read((struct remote *)tier, REMOTE_BINARY, key, entry);
}

static void write_binary(struct cache_tier *tier, struct digest key, const struct text *entry) {
    remote_write((struct remote *)tier, REMOTE_BINARY, key, entry);
}

static void close_tier(struct cache_tier *tier) {
    struct remote *remote = (struct remote *)tier;
    for (int i = 0; i < IDLE_SESSIONS; i++)
        redis_close(remote->idle[i]);
    pthread_mutex_destroy(&remote->lock);
    arena_release(&remote->arena);
    heap_free(remote);
}

struct cache_tier *remote_tier(struct remote *remote) {
    return &remote->tier;
}

struct settings {
    struct remote *remote;
    const char *url, *key;
};

static void read_settings(void *data) {
    const struct settings *settings = data;
    struct remote *remote = settings->remote;
    remote->url = url_parse(&remote->arena, settings->url);
    remote->pace.timeout = (uint64_t)remote->url.timeout_ms * MILLISECOND;
    remote->url_text = arena_string(&remote->arena, settings->url);
    if (settings->key && *settings->key)
        remote->key = arena_string(&remote->arena, settings->key);
}

kiln_status remote_open(const char *url, const char *key, struct remote **result) {
    struct settings settings = {NULL, url ? url : environment_value("KILN_REMOTE_CACHE"),
                                key ? key : environment_value("KILN_REMOTE_KEY")};
    if (!settings.url || !*settings.url)
        return KILN_OK;
    struct remote *remote = settings.remote = heap_alloc(1, sizeof *remote);
    if (!remote)
        return KILN_ERROR_MEMORY;
    pthread_mutex_init(&remote->lock, NULL);
    remote->tier =
        (struct cache_tier){.read = read_binary, .write = write_binary, .close = close_tier};
    kiln_status status = protect(read_settings, &settings);
    if (status == KILN_OK)
        *result = remote;
    else
        close_tier(&remote->tier);
    return status;
}

void remote_copy_settings(const struct remote *remote, kiln_runtime_options *options) {
    options->remote_cache = remote ? remote->url_text : "";
    options->remote_key = remote && remote->key ? remote->key : "";
}

/* It asks even a server that is being left alone, and an answer ends that. */
kiln_status remote_ping(struct remote *remote) {
    if (!remote)
        return error_set(KILN_ERROR_NOT_FOUND, "there is no remote cache: set KILN_REMOTE_CACHE");
    TRY(make_seal(&(struct sealing){remote->key, "", 0, {0}}));
    struct redis_command command = {.words = {"PING"}};
    struct redis_reply reply = {0};
    forgive(remote);
    kiln_status status =
        protect_on_large_stack(run_errand, &(struct errand){remote, &command, &reply});
    if (status == KILN_OK)
        remote->resting_until = 0;
    text_free(&reply.text);
    return status;
}

#include "lib/cache/redis.h"

#include "base/bits.h"
#include "base/heap.h"
#include "base/library.h"
#include "lib/cache/cache.h"
#include "lib/cache/channel.h"

#include <string.h>
#include <unistd.h>

enum {
    HIREDIS_INTEGER = 3,
    HIREDIS_NIL = 4,
    HIREDIS_ERROR = 6
};

/* The start of a redisReply. Release 1.0 put a double before the length. */
struct hiredis_reply {
    int type;
    long long integer;
    struct hiredis_string {
        size_t length;
        const char *bytes;
    } string;
};

static const struct {
    const char *soname;
    size_t string_offset;
} releases[] = {
    {"libhiredis.so.1", offsetof(struct hiredis_reply, string) + sizeof(double)},
    {"libhiredis.so.1.3.0", offsetof(struct hiredis_reply, string) + sizeof(double)},
    {"libhiredis.so.1.1.0", offsetof(struct hiredis_reply, string) + sizeof(double)},
    {"libhiredis.so.1.0.0", offsetof(struct hiredis_reply, string) + sizeof(double)},
    {"libhiredis.so.0.14", offsetof(struct hiredis_reply, string)},
};

/* clang-format off */
#define HIREDIS_FUNCTIONS(X) \
    X(int, redisFormatCommandArgv, (char **, int, const char *const *, const size_t *)) \
    X(void, redisFreeCommand, (char *)) \
    X(void *, redisReaderCreate, (void)) \
    X(void, redisReaderFree, (void *)) \
    X(int, redisReaderFeed, (void *, const char *, size_t)) \
    X(int, redisReaderGetReply, (void *, void **)) \
    X(void, freeReplyObject, (void *))
/* clang-format on */

struct redis {
#define AS_FIELD(result, name, parameters) result(*name) parameters;
    HIREDIS_FUNCTIONS(AS_FIELD)
    size_t string_offset;
    pid_t process;
    struct channel channel;
    char chunk[65536];
};

static kiln_status open_hiredis(struct redis *redis) {
#define AS_IMPORT(result, name, parameters) {#name, &redis->name},
    const struct import imports[] = {HIREDIS_FUNCTIONS(AS_IMPORT){0}};
    for (int i = 0; i < COUNT_OF(releases); i++) {
        redis->string_offset = releases[i].string_offset;
        if (library_open(releases[i].soname, imports) == KILN_OK)
            return KILN_OK;
    }
    return error_set(KILN_ERROR_DRIVER, "hiredis 0.14 or 1.x is not installed");
}

static kiln_status send_command(struct redis *redis, const struct redis_command *command) {
    size_t sizes[REDIS_MAX_WORDS];
    int count = 0;
    for (; command->words[count]; count++)
        sizes[count] =
            command->sizes[count] ? command->sizes[count] : strlen(command->words[count]);
    char *bytes;
    int size = redis->redisFormatCommandArgv(&bytes, count, command->words, sizes);
    if (size < 0)
        return error_no_memory();
    kiln_status status = channel_send(&redis->channel, bytes, (size_t)size);
    redis->redisFreeCommand(bytes);
    return status;
}

/* No command here is answered by an array, for which hiredis would allocate any size it is told. */
static kiln_status receive_object(struct redis *redis, void *reader, void **object) {
    for (size_t total = 0, size; !*object; total += size) {
        TRY(channel_receive(&redis->channel, redis->chunk, sizeof redis->chunk, &size));
        bool is_simple = total || (redis->chunk[0] && strchr("+-:$", redis->chunk[0]));
        if (!is_simple || total > CACHE_MAX_ENTRY_BYTES ||
            redis->redisReaderFeed(reader, redis->chunk, size) != 0 ||
            redis->redisReaderGetReply(reader, object) != 0)
            return error_set(KILN_ERROR_IO, "its reply makes no sense");
    }
    return KILN_OK;
}

/* A server may quote the command that it refuses, password and all. */
static void note_refusal(const char *text) {
    static const char *const codes[] = {"NOAUTH", "WRONGPASS", "NOPERM", "OOM",  "READONLY",
                                        "MOVED",  "LOADING",   "DENIED", "BUSY", "WRONGTYPE"};
    const char *code = "ERR";
    for (int i = 0; i < COUNT_OF(codes); i++)
        if (starts_with(text, codes[i]))
            code = codes[i];
    error_set(KILN_ERROR_IO, "it refused a command (%s)", code);
}

static kiln_status take_reply(const struct redis *redis, const struct hiredis_reply *object,
                              struct redis_reply *reply) {
    const struct hiredis_string *string =
        (const void *)((const char *)object + redis->string_offset);
    reply->kind = object->type == HIREDIS_NIL ? REDIS_NOTHING : REDIS_SOMETHING;
    reply->integer = object->type == HIREDIS_INTEGER ? object->integer : 0;
    if (object->type == HIREDIS_ERROR) {
        reply->kind = REDIS_REFUSAL;
        note_refusal(string->bytes);
    } else if (string->bytes) {
        text_append(&reply->text, string->bytes, string->length);
    }
    return reply->text.failed ? error_no_memory() : KILN_OK;
}

kiln_status redis_ask(struct redis *redis, const struct redis_command *command, uint64_t deadline,
                      struct redis_reply *reply) {
    redis->channel.deadline = deadline;
    TRY(send_command(redis, command));
    void *reader = redis->redisReaderCreate();
    if (!reader)
        return error_no_memory();
    void *object = NULL;
    kiln_status status = receive_object(redis, reader, &object);
    if (status == KILN_OK)
        status = take_reply(redis, object, reply);
    if (object)
        redis->freeReplyObject(object);
    redis->redisReaderFree(reader);
    return status;
}

static kiln_status insist(struct redis *redis, struct redis_command command) {
    struct redis_reply reply = {0};
    kiln_status status = redis_ask(redis, &command, redis->channel.deadline, &reply);
    text_free(&reply.text);
    return reply.kind == REDIS_REFUSAL ? KILN_ERROR_IO : status;
}

static kiln_status start(struct redis *redis, const struct url *url, uint64_t deadline) {
    TRY(open_hiredis(redis));
    TRY(channel_open(&redis->channel, url, deadline));
    if (url->user)
        TRY(insist(redis, (struct redis_command){
                              .words = {"AUTH", url->user, url->password ? url->password : ""}}));
    else if (url->password)
        TRY(insist(redis, (struct redis_command){.words = {"AUTH", url->password}}));
    return url->database ? insist(redis, (struct redis_command){.words = {"SELECT", url->database}})
                         : KILN_OK;
}

kiln_status redis_open(const struct url *url, uint64_t deadline, struct redis **result) {
    struct redis *redis = heap_alloc(1, sizeof *redis);
    if (!redis)
        return KILN_ERROR_MEMORY;
    redis->process = getpid();
    redis->channel.socket = -1;
    kiln_status status = start(redis, url, deadline);
    if (status == KILN_OK)
        *result = redis;
    else
        redis_close(redis);
    return status;
}

void redis_close(struct redis *redis) {
    if (redis)
        channel_close(&redis->channel);
    heap_free(redis);
}

bool redis_is_ours(const struct redis *redis) {
    return redis->process == getpid();
}

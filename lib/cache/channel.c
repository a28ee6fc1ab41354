#include "lib/cache/channel.h"

#include "base/bits.h"
#include "base/file.h"
#include "base/heap.h"
#include "base/library.h"
#include "base/thread.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    CHUNK_SIZE = 16384
};

static kiln_status too_slow(void) {
    return error_set(KILN_ERROR_IO, "it did not answer in time");
}

static kiln_status socket_error(const char *verb) {
    file_error(verb, "it");
    return KILN_ERROR_IO;
}

static int milliseconds_left(const struct channel *channel) {
    uint64_t now = clock_nanoseconds();
    return now < channel->deadline ? (int)((channel->deadline - now) / MILLISECOND) + 1 : 0;
}

/* ---- TCP ---- */

static kiln_status wait_for(const struct channel *channel, short event) {
    for (int left; (left = milliseconds_left(channel));)
        if (poll(&(struct pollfd){channel->socket, event, 0}, 1, left) > 0)
            return KILN_OK;
    return too_slow();
}

static kiln_status send_plainly(struct channel *channel, const char *bytes, size_t size) {
    while (size) {
        TRY(wait_for(channel, POLLOUT));
        ssize_t sent = send(channel->socket, bytes, size, MSG_NOSIGNAL);
        if (sent < 0 && errno != EAGAIN && errno != EINTR)
            return socket_error("write to");
        bytes += MAX(sent, 0);
        size -= (size_t)MAX(sent, 0);
    }
    return KILN_OK;
}

static kiln_status receive_plainly(struct channel *channel, void *bytes, size_t room,
                                   size_t *size) {
    for (;;) {
        TRY(wait_for(channel, POLLIN));
        ssize_t got = recv(channel->socket, bytes, room, 0);
        *size = (size_t)got;
        if (got >= 0)
            return got ? KILN_OK : error_set(KILN_ERROR_IO, "it closed the connection");
        if (errno != EAGAIN && errno != EINTR)
            return socket_error("read from");
    }
}

/* A resolver can take much longer than any deadline, so a thread asks it, and may be left behind.
 * getaddrinfo_a would not do: in the child of a fork, it waits for threads that are gone. */
struct lookup {
    char port[8], host[NI_MAXHOST];
    struct addrinfo *addresses;
    int problem;
    /* Set by the thread when it has the answer, and by the asker when it stops waiting. Whichever
     * finds it set already frees the lookup. */
    atomic_bool is_over;
};

static void *resolve(void *data) {
    struct lookup *lookup = data;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    lookup->problem = getaddrinfo(lookup->host, lookup->port, &hints, &lookup->addresses);
    if (atomic_exchange(&lookup->is_over, true)) {
        if (!lookup->problem)
            freeaddrinfo(lookup->addresses);
        heap_free(lookup);
    }
    return NULL;
}

static kiln_status look_up_name(const struct channel *channel, const struct url *url,
                                struct addrinfo **addresses) {
    struct lookup *lookup = heap_alloc(1, sizeof *lookup);
    if (!lookup)
        return KILN_ERROR_MEMORY;
    strncpy(lookup->port, url->port, sizeof lookup->port - 1);
    strncpy(lookup->host, url->host, sizeof lookup->host - 1);
    pthread_t thread;
    kiln_status status = thread_start(&thread, resolve, lookup);
    if (status != KILN_OK) {
        heap_free(lookup);
        return status;
    }
    while (!lookup->is_over && milliseconds_left(channel))
        poll(NULL, 0, 1);
    if (!atomic_exchange(&lookup->is_over, true)) {
        thread_abandon(thread);
        return too_slow();
    }
    pthread_join(thread, NULL);
    int problem = lookup->problem;
    *addresses = lookup->addresses;
    heap_free(lookup);
    return problem ? error_set(KILN_ERROR_IO, "cannot find its address: %s", gai_strerror(problem))
                   : KILN_OK;
}

static kiln_status connect_to(struct channel *channel, const struct addrinfo *address) {
    if (channel->socket >= 0)
        close(channel->socket);
    channel->socket = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (channel->socket < 0 ||
        (connect(channel->socket, address->ai_addr, address->ai_addrlen) && errno != EINPROGRESS))
        return socket_error("connect to");
    TRY(wait_for(channel, POLLOUT));
    int problem = 0;
    getsockopt(channel->socket, SOL_SOCKET, SO_ERROR, &problem, &(socklen_t){sizeof problem});
    setsockopt(channel->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    errno = problem;
    return problem ? socket_error("connect to") : KILN_OK;
}

static kiln_status open_socket(struct channel *channel, const struct url *url, bool *is_numeric) {
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    struct addrinfo *addresses = NULL;
    *is_numeric = getaddrinfo(url->host, url->port, &hints, &addresses) == 0;
    if (!*is_numeric)
        TRY(look_up_name(channel, url, &addresses));
    kiln_status status = KILN_ERROR_IO;
    for (const struct addrinfo *at = addresses; at && status != KILN_OK; at = at->ai_next)
        status = connect_to(channel, at);
    freeaddrinfo(addresses);
    return status;
}

/* TLS, by OpenSSL. It works on memory, so the socket and its deadline stay in the code above. */

/* clang-format off */
#define OPENSSL_FUNCTIONS(X) \
    X(const void *, TLS_client_method, (void)) \
    X(void *, SSL_CTX_new, (const void *)) \
    X(void, SSL_CTX_free, (void *)) \
    X(int, SSL_CTX_set_default_verify_paths, (void *)) \
    X(int, SSL_CTX_load_verify_file, (void *, const char *)) \
    X(int, SSL_CTX_use_certificate_chain_file, (void *, const char *)) \
    X(int, SSL_CTX_use_PrivateKey_file, (void *, const char *, int)) \
    X(void, SSL_CTX_set_default_passwd_cb_userdata, (void *, const void *)) \
    X(void *, SSL_new, (void *)) \
    X(void, SSL_free, (void *)) \
    X(void, SSL_set_verify, (void *, int, void *)) \
    X(int, SSL_set1_host, (void *, const char *)) \
    X(long, SSL_ctrl, (void *, int, long, const void *)) \
    X(void, SSL_set_bio, (void *, void *, void *)) \
    X(int, SSL_connect, (void *)) \
    X(int, SSL_read, (void *, void *, int)) \
    X(int, SSL_write, (void *, const void *, int)) \
    X(int, SSL_get_error, (const void *, int)) \
    X(const void *, BIO_s_mem, (void)) \
    X(void *, BIO_new, (const void *)) \
    X(int, BIO_read, (void *, void *, int)) \
    X(int, BIO_write, (void *, const void *, int)) \
    X(unsigned long, ERR_peek_error, (void)) \
    X(const char *, ERR_reason_error_string, (unsigned long)) \
    X(void, ERR_clear_error, (void))
/* clang-format on */

/* As OpenSSL 3 numbers them. */
enum {
    TLS_VERIFY_PEER = 1,
    TLS_FILE_PEM = 1,
    TLS_WANTS_INPUT = 2,
    TLS_SET_SERVER_NAME = 55
};

struct tls {
#define AS_FIELD(result, name, parameters) result(*name) parameters;
    OPENSSL_FUNCTIONS(AS_FIELD)
    void *context, *session;
    void *incoming, *outgoing; /* the session owns them */
    char chunk[CHUNK_SIZE];
};

static kiln_status tls_error(const struct tls *tls) {
    const char *reason = tls->ERR_reason_error_string(tls->ERR_peek_error());
    error_set(KILN_ERROR_IO, "TLS failed: %s", reason ? reason : "a file or the peer is missing");
    tls->ERR_clear_error();
    return KILN_ERROR_IO;
}

/* Follows a call on the session: sends what it wrote, and if it must be repeated, feeds it. */
static kiln_status tls_pump(struct channel *channel, int result) {
    struct tls *tls = channel->tls;
    if (result <= 0 && tls->SSL_get_error(tls->session, result) != TLS_WANTS_INPUT)
        return tls_error(tls);
    for (int size; (size = tls->BIO_read(tls->outgoing, tls->chunk, CHUNK_SIZE)) > 0;)
        TRY(send_plainly(channel, tls->chunk, (size_t)size));
    if (result > 0)
        return KILN_OK;
    size_t size;
    TRY(receive_plainly(channel, tls->chunk, CHUNK_SIZE, &size));
    return tls->BIO_write(tls->incoming, tls->chunk, (int)size) > 0 ? KILN_OK : tls_error(tls);
}

static bool tls_load_certificates(const struct tls *tls, const struct url *url) {
    /* With no passphrase at all, OpenSSL would ask for one on the terminal. */
    tls->SSL_CTX_set_default_passwd_cb_userdata(tls->context, "");
    const char *key_file = url->key_file ? url->key_file : url->cert_file;
    if (url->cert_file && !(tls->SSL_CTX_use_certificate_chain_file(tls->context, url->cert_file) &&
                            tls->SSL_CTX_use_PrivateKey_file(tls->context, key_file, TLS_FILE_PEM)))
        return false;
    return url->ca_file ? tls->SSL_CTX_load_verify_file(tls->context, url->ca_file)
                        : tls->SSL_CTX_set_default_verify_paths(tls->context);
}

static bool tls_make_session(struct tls *tls, const struct url *url, bool is_numeric) {
    tls->context = tls->SSL_CTX_new(tls->TLS_client_method());
    if (tls->context && tls_load_certificates(tls, url))
        tls->session = tls->SSL_new(tls->context);
    if (!tls->session)
        return false;
    tls->incoming = tls->BIO_new(tls->BIO_s_mem());
    tls->outgoing = tls->BIO_new(tls->BIO_s_mem());
    tls->SSL_set_bio(tls->session, tls->incoming, tls->outgoing);
    tls->SSL_set_verify(tls->session, TLS_VERIFY_PEER, NULL);
    return tls->incoming && tls->outgoing && tls->SSL_set1_host(tls->session, url->host) &&
           (is_numeric || tls->SSL_ctrl(tls->session, TLS_SET_SERVER_NAME, 0, url->host));
}

static kiln_status tls_start(struct channel *channel, const struct url *url, bool is_numeric) {
    struct tls *tls = channel->tls = heap_alloc(1, sizeof *tls);
    if (!tls)
        return KILN_ERROR_MEMORY;
#define AS_IMPORT(result, name, parameters) {#name, &tls->name},
    TRY(library_open("libssl.so.3", (const struct import[]){OPENSSL_FUNCTIONS(AS_IMPORT){0}}));
    tls->ERR_clear_error();
    if (!tls_make_session(tls, url, is_numeric))
        return tls_error(tls);
    for (int result = 0; result <= 0;)
        TRY(tls_pump(channel, result = tls->SSL_connect(tls->session)));
    return KILN_OK;
}

/* ---- Either ---- */

kiln_status channel_open(struct channel *channel, const struct url *url, uint64_t deadline) {
    *channel = (struct channel){.socket = -1, .deadline = deadline};
    bool is_numeric;
    TRY(open_socket(channel, url, &is_numeric));
    return url->uses_tls ? tls_start(channel, url, is_numeric) : KILN_OK;
}

void channel_close(struct channel *channel) {
    struct tls *tls = channel->tls;
    if (tls && tls->context) {
        tls->SSL_free(tls->session);
        tls->SSL_CTX_free(tls->context);
    }
    heap_free(tls);
    if (channel->socket >= 0)
        close(channel->socket);
}

kiln_status channel_send(struct channel *channel, const void *bytes, size_t size) {
    struct tls *tls = channel->tls;
    if (!tls)
        return send_plainly(channel, bytes, size);
    tls->ERR_clear_error();
    for (size_t sent = 0; sent < size;) {
        int result = tls->SSL_write(tls->session, (const char *)bytes + sent,
                                    (int)MIN(size - sent, CHUNK_SIZE));
        TRY(tls_pump(channel, result));
        sent += (size_t)MAX(result, 0);
    }
    return KILN_OK;
}

kiln_status channel_receive(struct channel *channel, void *bytes, size_t room, size_t *size) {
    struct tls *tls = channel->tls;
    if (!tls)
        return receive_plainly(channel, bytes, room, size);
    tls->ERR_clear_error();
    int result = 0;
    while (result <= 0)
        TRY(tls_pump(channel, result = tls->SSL_read(tls->session, bytes, (int)room)));
    *size = (size_t)result;
    return KILN_OK;
}

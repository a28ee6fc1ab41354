/* The remote cache, against a redis-server that each test starts on loopback, and against servers
 * in this file that misbehave. Each "machine" is a runtime or a process with a disk of its own. */
#include "test/support/host.h"
#include "test/support/shell.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PASSWORD "s3cret/@word"
#define PASSWORD_IN_URL "s3cret%2F%40word"

enum {
    MACHINES = 16,
    KERNELS = 3,
    CONFIGS = 2,
    ELEMENTS = 8
};

static const char source[] = "@triton.jit\n"
                             "def fill(out, VALUE: tl.constexpr, BLOCK: tl.constexpr):\n"
                             "    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)\n"
                             "    tl.store(out + at, VALUE + at)\n";

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* ---- Servers ---- */

static struct {
    pid_t process;
    int port;
    char url[1200];
} server;

/* A socket on a free port of loopback, which becomes the server's. */
static int take_port(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof address), 0);
    getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    server.port = ntohs(address.sin_port);
    return listener;
}

static const char *url_of(const char *scheme, const char *password, const char *settings) {
    snprintf(server.url, sizeof server.url, "%s://:%s@127.0.0.1:%d%s", scheme, password,
             server.port, settings);
    return server.url;
}

/* A machine under load may be slow, and that must not pass for a slow server. */
static const char *good_url(void) {
    return url_of("redis", PASSWORD_IN_URL, "?timeout=20000");
}

/* `listening` is the server's options, up to the port's number. */
static void start_redis(struct host *host, const char *listening) {
    SKIP_UNLESS(*shell(0, "command -v redis-server || true"), "redis-server is not installed");
    close(take_port());
    char command[1024];
    snprintf(command, sizeof command,
             "cd %s && exec redis-server --bind '127.0.0.1 -::1' --save '' --logfile log "
             "--requirepass " PASSWORD " %s %d",
             host->folder, listening, server.port);
    server.process = fork();
    if (server.process == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execl("/bin/sh", "sh", "-c", command, NULL);
        _exit(127);
    }
    shell(0,
          "for i in $(seq 2000); do grep -qs 'Ready to accept' %s/log && exit; sleep 0.01; done; "
          "false",
          host->folder);
}

static const char *redis(const char *command) {
    return shell(
        0, "r() { redis-cli -h 127.0.0.1 -p %d -a " PASSWORD " --no-auth-warning \"$@\"; }; %s",
        server.port, command);
}

static void stop_server(void) {
    if (server.process > 0) {
        kill(server.process, SIGKILL);
        waitpid(server.process, NULL, 0);
    }
    server.process = 0;
}

static int tear_down(void **state) {
    stop_server();
    return host_tear_down(state);
}

/* ---- Machines ---- */

static kiln_kernel *register_fill(struct host *host, uint32_t config_count) {
    kiln_kernel_options options = {
        .size = sizeof options,
        .configs = (kiln_config[CONFIGS]){{.text = "BLOCK=8"}, {.text = "BLOCK=4"}},
        .config_count = config_count,
        .key = "VALUE",
        .grid = "8 // BLOCK",
        .tuning = &(kiln_tune_options){.size = sizeof(kiln_tune_options), .measure_ms = 1},
    };
    kiln_kernel *kernel;
    assert_ok(kiln_kernel_register(host_module(host, source), "fill", &options, &kernel));
    return kernel;
}

static void check_fill(struct host *host, kiln_kernel *kernel, int value) {
    kiln_arg out = host_buffer(host, KILN_I64, ELEMENTS, NULL);
    assert_ok(kiln_launch(kernel, NULL, ARGS(out, kiln_int(value))));
    assert_int_equal(host_read_int(host, out, ELEMENTS - 1), value + ELEMENTS - 1);
}

static void become_machine(struct host *host, const char *url, const char *key) {
    static int machines;
    snprintf(host->cache, sizeof host->cache, "%s/disk-%d", host->folder, machines++);
    host->options.remote_cache = url;
    host->options.remote_key = key;
    host_restart(host);
}

/* How many compiles a launch takes on a new machine. */
static int compiles_on_new_machine(struct host *host, const char *url, const char *key, int value) {
    int before = host_event_count(KILN_EVENT_COMPILE);
    become_machine(host, url, key);
    check_fill(host, register_fill(host, 1), value);
    return host_event_count(KILN_EVENT_COMPILE) - before;
}

static void binaries_and_winners_are_shared(void **state) {
    struct host *host = host_of(state);
    assert_refused(kiln_cache_ping(host->runtime), KILN_ERROR_NOT_FOUND, "no remote cache");
    start_redis(host, "--port");
    for (int machine = 0; machine < 3; machine++) {
        if (machine < 2) {
            become_machine(host, good_url(), NULL);
            assert_ok(kiln_cache_ping(host->runtime));
        } else {
            /* What came from the server is now on this machine's disk. */
            host->options.remote_cache = "";
            host_restart(host);
        }
        check_fill(host, register_fill(host, CONFIGS), 10);
        assert_int_equal(host_event_count(KILN_EVENT_COMPILE), CONFIGS);
        assert_int_equal(host_event_count(KILN_EVENT_TUNED), 1);
    }
    assert_string_equal(redis("r keys '*' | cut -d: -f4,6 | sort | xargs"),
                        "binary binary tuning\n");
    assert_in_range(atoi(redis("r ttl $(r randomkey)")), 29 * 86400, 30 * 86400);
}

/* While this is set, the resolver keeps every name waiting. */
static _Atomic bool resolver_is_stuck;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int getaddrinfo(const char *name, const char *service,
                                                       const struct addrinfo *hints,
                                                       struct addrinfo **addresses) {
    while (resolver_is_stuck && !(hints->ai_flags & AI_NUMERICHOST))
        usleep(1000);
    __typeof__(getaddrinfo) *next = dlsym(RTLD_NEXT, "getaddrinfo");
    return next(name, service, hints, addresses);
}

static void become_machine_by_name(struct host *host, int timeout_ms) {
    SKIP_UNLESS(*shell(0, "grep '^127.0.0.1.*localhost' /etc/hosts || true"), "no name is local");
    snprintf(server.url, sizeof server.url, "redis://default:" PASSWORD "@localhost:%d?timeout=%d",
             server.port, timeout_ms);
    become_machine(host, server.url, NULL);
}

static void assert_child_can_ping(struct host *host) {
    pid_t child = fork();
    if (child == 0)
        _exit(kiln_cache_ping(host->runtime));
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void a_host_may_have_a_name(void **state) {
    struct host *host = host_of(state);
    start_redis(host, "--port");
    become_machine_by_name(host, 20000);
    assert_ok(kiln_cache_ping(host->runtime));
    assert_child_can_ping(host);
}

static void a_stuck_resolver_costs_one_timeout(void **state) {
    struct host *host = host_of(state);
    start_redis(host, "--port");
    become_machine_by_name(host, 200);
    resolver_is_stuck = true;
    kiln_status status = kiln_cache_ping(host->runtime);
    resolver_is_stuck = false;
    assert_refused(status, KILN_ERROR_IO, "did not answer in time");
    become_machine_by_name(host, 20000);
    assert_ok(kiln_cache_ping(host->runtime));
}

static void damaged_and_misplaced_entries_are_replaced(void **state) {
    struct host *host = host_of(state);
    start_redis(host, "--port");
    static const char *const damage[] = {
        "r setrange $(r randomkey) 2000 garbage",
        "r set $(r randomkey) short",
        "k=$(r randomkey); r del $k; r lpush $k 'not a string'",
    };
    assert_int_equal(compiles_on_new_machine(host, good_url(), NULL, 1), 1);
    for (uint32_t i = 0; i < LENGTH(damage); i++) {
        redis(damage[i]);
        assert_int_equal(compiles_on_new_machine(host, good_url(), NULL, 1), 1);
        assert_int_equal(compiles_on_new_machine(host, good_url(), NULL, 1), 0);
    }
    assert_int_equal(compiles_on_new_machine(host, good_url(), NULL, 2), 1);
    redis("set -- $(r keys '*'); r rename $1 spare; r rename $2 $1; r rename spare $2");
    assert_int_equal(compiles_on_new_machine(host, good_url(), NULL, 1), 1);
}

static void only_entries_signed_with_the_key_are_taken(void **state) {
    struct host *host = host_of(state);
    start_redis(host, "--port");
    assert_int_equal(compiles_on_new_machine(host, good_url(), "ours", 1), 1);
    assert_int_equal(compiles_on_new_machine(host, good_url(), "ours", 1), 0);
    /* The seal is the HMAC that the openssl command gives. redis-cli ends with a newline. */
    redis("k=$(r randomkey); test $(r getrange $k 0 31 | head -c 32 | od -An -v -tx1 | tr -d ' "
          "\\n') = "
          "$(r getrange $k 32 -1 | head -c -1 | openssl dgst -sha256 -hmac ours -r | cut -c-64)");
    assert_int_equal(compiles_on_new_machine(host, good_url(), "theirs", 1), 1);
    assert_int_equal(compiles_on_new_machine(host, good_url(), "ours", 1), 1);
    redis("r flushall");
    assert_int_equal(compiles_on_new_machine(host, good_url(), NULL, 1), 1);
    redis("k=$(r randomkey); r rename $k $(echo $k | sed s/plain/signed/)");
    assert_int_equal(compiles_on_new_machine(host, good_url(), "ours", 1), 1);
}

static void a_lease_that_is_never_released_costs_a_bounded_wait(void **state) {
    struct host *host = host_of(state);
    start_redis(host, "--port");
    assert_int_equal(compiles_on_new_machine(host, good_url(), NULL, 1), 1);
    redis("k=$(r randomkey); r del $k; r set $k:lease stuck");
    double start = now();
    const char *url = url_of("redis", PASSWORD_IN_URL, "?timeout=20000&wait=400");
    assert_int_equal(compiles_on_new_machine(host, url, NULL, 1), 1);
    assert_in_range(1000 * (now() - start), 400, 15000);
    assert_string_equal(redis("r get $(r keys '*:lease')"), "stuck\n");
}

static void dropped_connections_and_forks_are_survived(void **state) {
    struct host *host = host_of(state);
    start_redis(host, "--port");
    become_machine(host, url_of("redis", PASSWORD_IN_URL, "/3?timeout=20000"), NULL);
    kiln_kernel *kernel = register_fill(host, 1);
    check_fill(host, kernel, 1);
    assert_string_equal(redis("r client kill type normal"), "1\n");
    check_fill(host, kernel, 2);
    assert_string_equal(redis("r -n 3 dbsize"), "2\n");

    redis("r config resetstat");
    assert_child_can_ping(host);
    assert_ok(kiln_cache_ping(host->runtime));
    /* The child's own, and the one that asks. */
    assert_non_null(strstr(redis("r info stats"), "total_connections_received:2\r"));
}

/* The client shows the other certificate, and trusts the one that is named. */
static const char *tls_url(const struct host *host, const char *trusted) {
    char settings[1024];
    snprintf(settings, sizeof settings,
             "?timeout=20000&cert=%s/other.crt&key=%s/other.key&cacert=%s/%s", host->folder,
             host->folder, host->folder, trusted);
    return url_of("rediss", PASSWORD_IN_URL, settings);
}

static void tls_checks_the_servers_certificate(void **state) {
    struct host *host = host_of(state);
    shell(
        0,
        "cd %s; make_key() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
        "-subj /CN=$1 -addext subjectAltName=$2 -keyout $1.key -out $1.crt; }; "
        "make_key server IP:127.0.0.1 && make_key other DNS:other.invalid",
        host->folder);
    start_redis(host, "--tls-cert-file server.crt --tls-key-file server.key "
                      "--tls-ca-cert-file other.crt --port 0 --tls-port");
    const char *url = tls_url(host, "server.crt");
    assert_int_equal(compiles_on_new_machine(host, url, NULL, 1), 1);
    assert_int_equal(compiles_on_new_machine(host, url, NULL, 1), 0);

    url = tls_url(host, "other.crt");
    assert_int_equal(compiles_on_new_machine(host, url, NULL, 1), 1);
    assert_refused(kiln_cache_ping(host->runtime), KILN_ERROR_IO, "certificate verify failed");

    /* A certificate that is trusted, but is for another name. */
    stop_server();
    shell(0, "rm %s/log", host->folder);
    start_redis(host, "--tls-cert-file other.crt --tls-key-file other.key "
                      "--tls-ca-cert-file other.crt --port 0 --tls-port");
    become_machine(host, tls_url(host, "other.crt"), NULL);
    assert_refused(kiln_cache_ping(host->runtime), KILN_ERROR_IO, "certificate verify failed");
}

/* ---- Servers that misbehave ---- */

struct fake {
    const char *reply; /* to each command; NULL to quote the command in an error */
    int pause_ms;      /* before each byte */
    const char *complaint;
    int listener;
    _Atomic int connections, commands;
};

static void serve_connection(struct fake *fake, int peer) {
    static char request[1 << 16], quoted[256];
    for (ssize_t size; (size = recv(peer, request, sizeof request - 1, 0)) > 0;) {
        fake->commands++;
        for (ssize_t i = 0; i < size; i++)
            request[i] = request[i] < ' ' ? ' ' : request[i];
        snprintf(quoted, sizeof quoted, "-ERR %.*s\r\n", (int)(size < 200 ? size : 200), request);
        for (const char *at = fake->reply ? fake->reply : quoted; *at; at++) {
            usleep(1000 * (unsigned)fake->pause_ms);
            if (*at == '!' || send(peer, at, 1, MSG_NOSIGNAL) < 0)
                return;
        }
    }
}

static void *serve(void *data) {
    struct fake *fake = data;
    for (int peer; (peer = accept(fake->listener, NULL, NULL)) >= 0; close(peer)) {
        fake->connections++;
        serve_connection(fake, peer);
    }
    return NULL;
}

static pthread_t start_fake(struct fake *fake) {
    pthread_t thread;
    fake->listener = take_port();
    listen(fake->listener, 8);
    pthread_create(&thread, NULL, serve, fake);
    return thread;
}

static void stop_fake(struct host *host, const struct fake *fake, pthread_t thread) {
    become_machine(host, "", NULL);
    shutdown(fake->listener, SHUT_RDWR);
    pthread_join(thread, NULL);
    close(fake->listener);
}

static void a_bad_server_is_asked_only_once(void **state) {
    struct host *host = host_of(state);
    struct fake fakes[] = {
        {.reply = "", .complaint = "did not answer in time"},
        {.reply = "$20\r\n01234567890123456789\r\n", .pause_ms = 20, .complaint = "in time"},
        {.reply = "$99\r\ncut short!", .complaint = "closed the connection"},
        {.reply = "HTTP/1.1 400\r\n", .complaint = "makes no sense"},
        {.reply = "*2000000000\r\n", .complaint = "makes no sense"},
        {.reply = NULL, .complaint = "refused a command (ERR)"},
        /* Each reply is in time, but not all of them together. */
        {.reply = "$-1\r\n", .pause_ms = 20},
    };
    for (struct fake *fake = fakes; fake < fakes + LENGTH(fakes); fake++) {
        pthread_t thread = start_fake(fake);
        become_machine(host, url_of("redis", PASSWORD_IN_URL, "?timeout=300"), NULL);
        kiln_kernel *kernel = register_fill(host, 1);
        double start = now();
        for (int value = 0; value < 3; value++)
            check_fill(host, kernel, value);
        assert_true(now() - start < 15);
        assert_int_equal(fake->connections, 1);
        if (fake->complaint) {
            assert_refused(kiln_cache_ping(host->runtime), KILN_ERROR_IO, fake->complaint);
            assert_null(strstr(kiln_last_error(), "s3cret"));
        }
        stop_fake(host, fake, thread);
    }
}

/* Each reply takes 80 ms, so 15 of them use up the timeout. The launches have 60 things to ask. */
static void a_server_that_is_a_little_slow_is_rested_too(void **state) {
    struct host *host = host_of(state);
    struct fake fake = {.reply = ":1\r\n", .pause_ms = 20};
    pthread_t thread = start_fake(&fake);
    become_machine(host, url_of("redis", PASSWORD_IN_URL, ""), NULL);
    kiln_kernel *kernel = register_fill(host, 1);
    for (int value = 0; value < 10; value++)
        check_fill(host, kernel, value);
    stop_fake(host, &fake, thread);
    assert_in_range(fake.commands, 1, 20);
}

static void a_dead_server_or_a_wrong_password_fails_no_launch(void **state) {
    struct host *host = host_of(state);
    int deaf = take_port();
    assert_int_equal(compiles_on_new_machine(host, good_url(), NULL, 1), 1);
    assert_refused(kiln_cache_ping(host->runtime), KILN_ERROR_IO, "cannot connect");
    close(deaf);
    start_redis(host, "--port");
    assert_int_equal(compiles_on_new_machine(host, url_of("redis", "s3cret", ""), NULL, 1), 1);
    shell(0, "KILN_REMOTE_CACHE='%s' $KILN doctor --device cpu", server.url);
    shell_printed("WRONGPASS");
    assert_null(
        strstr(shell(0, "KILN_REMOTE_CACHE='%s' $KILN doctor --device cpu", good_url()), "s3cret"));
    shell_printed("ok       remote cache");
}

/* Creating a runtime connects to nothing. */
static void a_malformed_url_is_refused_and_never_quoted(void **state) {
    struct host *host = host_of(state);
    static const char *const urls[] = {
        "http://:s3cret@127.0.0.1:1",
        "redis://:s3cret@",
        "redis://user:s3cret",
        "redis://:s3cret%@127.0.0.1:1",
        "redis://:s3cret@127.0.0.1:70000",
        "redis://:s3cret@[::1",
        "redis://127.0.0.1:1/s3cret",
        "redis://127.0.0.1:1?password=s3cret",
        "redis://127.0.0.1:1?timeout=s3cret",
        "redis://:s3cret@127.0.0.1:1?cacert=a.crt",
    };
    for (uint32_t i = 0; i < LENGTH(urls); i++) {
        kiln_runtime *runtime;
        host->options.remote_cache = urls[i];
        assert_refused(kiln_runtime_create(&host->options, &runtime), KILN_ERROR_ARGUMENT, "URL");
        assert_null(strstr(kiln_last_error(), "s3cret"));
    }
}

/* A fleet of processes. Each prints a line for each compile and each tuning, and one at its end. */

static void print_event(void *user, const kiln_event *event, uint64_t *slot) {
    (void)user, (void)slot;
    dprintf(STDOUT_FILENO, event->kind == KILN_EVENT_COMPILE ? "compiled\n" : "tuned\n");
}

static int be_a_machine(void) {
    kiln_subscriber printer = {.size = sizeof printer,
                               .events = KILN_EVENT_BIT(KILN_EVENT_COMPILE) |
                                         KILN_EVENT_BIT(KILN_EVENT_TUNED),
                               .hook = print_event};
    kiln_subscription *subscription;
    void *state;
    assert_ok(kiln_subscribe(&printer, &subscription));
    host_on_cpu(&state);
    struct host *host = host_of(&state);
    kiln_kernel *kernel = register_fill(host, CONFIGS);
    for (int value = 0; value < KERNELS; value++)
        check_fill(host, kernel, value);
    host_tear_down(&state);
    assert_ok(kiln_unsubscribe(subscription));
    dprintf(STDOUT_FILENO, "finished\n");
    return 0;
}

struct tally {
    int compiled, tuned, finished;
};

static struct tally run_fleet(bool kills_server) {
    char line[2048];
    snprintf(line, sizeof line,
             "for i in $(seq %d); do KILN_REMOTE_CACHE='%s' /proc/%d/exe machine & done; wait",
             MACHINES, good_url(), (int)getpid());
    FILE *lines = popen(line, "r");
    struct tally tally = {0};
    while (fgets(line, sizeof line, lines)) {
        tally.compiled += strcmp(line, "compiled\n") == 0;
        tally.tuned += strcmp(line, "tuned\n") == 0;
        tally.finished += strcmp(line, "finished\n") == 0;
        if (kills_server)
            stop_server();
    }
    pclose(lines);
    return tally;
}

static void a_fleet_compiles_and_tunes_each_kernel_once(void **state) {
    start_redis(host_of(state), "--port");
    struct tally tally = run_fleet(false);
    assert_int_equal(tally.finished, MACHINES);
    assert_int_equal(tally.compiled, KERNELS * CONFIGS);
    assert_int_equal(tally.tuned, KERNELS);
}

/* It is killed after the first compile, while a lease is held and the others wait. */
static void a_fleet_finishes_if_the_server_dies(void **state) {
    start_redis(host_of(state), "--port");
    struct tally tally = run_fleet(true);
    assert_int_equal(tally.finished, MACHINES);
    assert_true(tally.compiled > MACHINES);
}

#define WITH_SERVER(test, set_up) \
    { #test, test, set_up, tear_down, NULL }

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "machine") == 0)
        return be_a_machine();
    const struct CMUnitTest tests[] = {
        WITH_SERVER(binaries_and_winners_are_shared, host_on_gpu),
        WITH_SERVER(a_host_may_have_a_name, host_on_cpu),
        WITH_SERVER(a_stuck_resolver_costs_one_timeout, host_on_cpu),
        WITH_SERVER(damaged_and_misplaced_entries_are_replaced, host_on_gpu),
        WITH_SERVER(only_entries_signed_with_the_key_are_taken, host_on_gpu),
        WITH_SERVER(a_lease_that_is_never_released_costs_a_bounded_wait, host_on_gpu),
        WITH_SERVER(dropped_connections_and_forks_are_survived, host_on_cpu),
        WITH_SERVER(a_bad_server_is_asked_only_once, host_on_gpu),
        WITH_SERVER(a_server_that_is_a_little_slow_is_rested_too, host_on_gpu),
        WITH_SERVER(a_dead_server_or_a_wrong_password_fails_no_launch, host_on_gpu),
        WITH_SERVER(a_malformed_url_is_refused_and_never_quoted, host_on_cpu),
        WITH_SERVER(a_fleet_compiles_and_tunes_each_kernel_once, host_on_cpu),
        WITH_SERVER(a_fleet_finishes_if_the_server_dies, host_on_cpu),
        WITH_SERVER(tls_checks_the_servers_certificate, host_on_gpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

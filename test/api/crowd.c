/* Crowds: processes that are killed at random on one cold cache, and threads that do everything at
 * once. Run under ThreadSanitizer, the second is the test of Kiln's locking as a whole. */
#include "test/support/tuned.h"

#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/poll.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PROCESSES = 32,
    KILLS = 48,
    THREADS = 16,
    ROUNDS = 4,
    KINDS = 4, /* of work; each has two binaries and a winner of its own */
    COUNT = 100
};

static kiln_status register_kind(kiln_module *module, int kind, kiln_kernel **kernel) {
    char space[64];
    snprintf(space, sizeof space, "BLOCK=[32, 128], num_stages=[%d]", 1 + kind);
    return tuned_register(module, "increment", (kiln_kernel_options){.grid = BY_BLOCKS, .key = "n"},
                          (kiln_tune_options){.space = space}, kernel);
}

/* Whether one launch in place, on memory of its own, adds just one. */
static bool increments(kiln_kernel *kernel, int count) {
    kiln_runtime *runtime = kiln_kernel_describe(kernel)->runtime;
    float numbers[COUNT] = {0};
    void *x = NULL;
    bool right = kiln_allocate(runtime, sizeof numbers, &x) == KILN_OK &&
                 kiln_copy(runtime, NULL, x, numbers, sizeof numbers) == KILN_OK &&
                 kiln_launch(kernel, NULL,
                             ARGS(kiln_buffer(x, KILN_F32, COUNT), kiln_int(count))) == KILN_OK &&
                 kiln_copy(runtime, NULL, numbers, x, sizeof numbers) == KILN_OK;
    for (int i = 0; i < COUNT; i++)
        right &= numbers[i] == (i < count ? 1.0F : 0.0F);
    if (!right)
        fprintf(stderr, "a launch went wrong: %s\n", kiln_last_error());
    kiln_free(runtime, x);
    return right;
}

static bool load_tune_and_destroy(kiln_runtime *runtime, int kind) {
    kiln_module *module = NULL;
    kiln_kernel *kernel;
    bool right = kiln_module_load(runtime, "test/kernels/tuned.py", &module) == KILN_OK &&
                 register_kind(module, kind % KINDS, &kernel) == KILN_OK &&
                 increments(kernel, COUNT);
    kiln_module_destroy(module);
    return right;
}

/* ---- Processes ---- */

static int be_child(const char *cache, int first_kind) {
    kiln_runtime_options options = {
        .size = sizeof options, .device = KILN_DEVICE_CPU, .cache_folder = cache};
    kiln_runtime *runtime;
    bool right = kiln_runtime_create(&options, &runtime) == KILN_OK;
    for (int i = 0; right && i < KINDS; i++)
        right = load_tune_and_destroy(runtime, first_kind + i);
    kiln_runtime_destroy(runtime);
    return !right;
}

static pid_t start_child(const struct host *host, int index) {
    const char kind[] = {(char)('0' + index % KINDS), '\0'};
    const char *arguments[] = {"crowd", host->cache, kind, NULL};
    pid_t child;
    assert_int_equal(
        posix_spawn(&child, "/proc/self/exe", NULL, NULL, (char *const *)arguments, environ), 0);
    return child;
}

/* Waits a little for a file to appear in the cache. A draft's name holds its writer's id, so that
 * the kill can be aimed between the draft and its rename. Otherwise the victim is anyone. */
static int choose_victim(int watch, const pid_t *children, unsigned *seed) {
    _Alignas(struct inotify_event) char events[4096];
    if (poll(&(struct pollfd){watch, POLLIN, 0}, 1, rand_r(seed) % 30) == 1 &&
        read(watch, events, sizeof events) > 0) {
        const char *suffix = strstr(((struct inotify_event *)events)->name, ".kiln.");
        for (int i = 0; suffix && i < PROCESSES; i++)
            if (children[i] == strtol(suffix + strlen(".kiln."), NULL, 10))
                return i;
    }
    return rand_r(seed) % PROCESSES;
}

static void count_sound(void *count, const kiln_cache_entry *entry) {
    assert_true(entry->sound);
    ++*(int *)count;
}

static void processes_killed_at_random_leave_a_sound_cache(void **state) {
    struct host *host = host_of(state);
    int watch = inotify_init1(IN_CLOEXEC);
    inotify_add_watch(watch, host->cache, IN_CREATE);
    pid_t children[PROCESSES];
    for (int i = 0; i < PROCESSES; i++)
        children[i] = start_child(host, i);

    unsigned seed = 1;
    int killed = 0, wrong = 0, status;
    for (int round = 0; round < KILLS; round++) {
        int victim = choose_victim(watch, children, &seed);
        kill(children[victim], SIGKILL);
        waitpid(children[victim], &status, 0);
        killed += status == SIGKILL;
        wrong += status != SIGKILL && status != 0;
        children[victim] = start_child(host, victim);
    }
    close(watch);
    for (int i = 0; i < PROCESSES; i++)
        wrong += waitpid(children[i], &status, 0) != children[i] || status != 0;
    assert_int_equal(wrong, 0);
    assert_true(killed > 0);

    int sound = 0;
    assert_ok(kiln_cache_visit(host->runtime, count_sound, &sound));
    assert_int_equal(sound, 2 * KINDS);
    for (int kind = 0; kind < KINDS; kind++)
        assert_true(load_tune_and_destroy(host->runtime, kind));
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE) + host_event_count(KILN_EVENT_TRIAL), 0);
}

/* The same process writes the same two entries twice, as one with its id on another host might. */
static void each_draft_has_a_name_of_its_own(void **state) {
    struct host *host = host_of(state);
    int watch = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    inotify_add_watch(watch, host->cache, IN_CREATE);
    for (int round = 0; round < 2; round++) {
        assert_true(load_tune_and_destroy(host->runtime, 0));
        assert_ok(kiln_cache_prune(host->runtime, 0));
    }
    _Alignas(struct inotify_event) char events[4096];
    ssize_t size = read(watch, events, sizeof events);
    close(watch);
    int drafts = 0;
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const struct inotify_event *)(events + at);
        if (!(event->mask & IN_ISDIR)) {
            assert_non_null(strstr(event->name, ".tmp"));
            assert_null(memmem(events, (size_t)at, event->name, strlen(event->name)));
            drafts++;
        }
        at += (ssize_t)(sizeof *event + event->len);
    }
    assert_true(drafts >= 3);
}

/* ---- Threads ----
 *
 * Each shares a runtime, a module and a kernel with the rest, and has its own of each. */

struct member {
    pthread_t thread;
    int index;
    struct host *host;
    kiln_module *module;
    kiln_kernel *kernel;
    bool right;
};

static bool use_own_runtime(const struct member *member, int kind) {
    kiln_runtime *runtime;
    bool right = kiln_runtime_create(&member->host->options, &runtime) == KILN_OK &&
                 load_tune_and_destroy(runtime, kind);
    kiln_runtime_destroy(runtime);
    return right;
}

static bool use_own_kernel(const struct member *member, int kind) {
    kiln_kernel *kernel;
    bool right = register_kind(member->module, kind % KINDS, &kernel) == KILN_OK &&
                 increments(kernel, COUNT - 1);
    kiln_kernel_destroy(kernel);
    return right;
}

static bool take_turn(const struct member *member, int turn) {
    switch (turn % ROUNDS) {
    case 0:
        return use_own_runtime(member, turn / ROUNDS);
    case 1:
        return load_tune_and_destroy(member->host->runtime, turn / ROUNDS);
    case 2:
        return use_own_kernel(member, turn / ROUNDS);
    default:
        return kiln_cache_prune(member->host->runtime, 4096) == KILN_OK;
    }
}

static void *be_member(void *data) {
    struct member *member = data;
    member->right = true;
    for (int round = 0; round < ROUNDS; round++)
        member->right &=
            take_turn(member, member->index + round) && increments(member->kernel, 1 + 16 * round);
    return NULL;
}

static void threads_load_tune_launch_and_destroy(void **state) {
    struct host *host = host_of(state);
    struct member members[THREADS], common = {.host = host, .module = host_load(host, "tuned.py")};
    assert_ok(register_kind(common.module, 0, &common.kernel));
    for (int i = 0; i < THREADS; i++) {
        members[i] = common;
        members[i].index = i;
        assert_int_equal(pthread_create(&members[i].thread, NULL, be_member, &members[i]), 0);
    }
    int right = 0;
    for (int i = 0; i < THREADS; i++) {
        pthread_join(members[i].thread, NULL);
        right += members[i].right;
    }
    assert_int_equal(right, THREADS);
}

int main(int count, char **arguments) {
    if (count == 3)
        return be_child(arguments[1], arguments[2][0] - '0');
    const struct CMUnitTest tests[] = {
        ON_CPU(processes_killed_at_random_leave_a_sound_cache),
        ON_CPU(each_draft_has_a_name_of_its_own),
        ON_BOTH(threads_load_tune_launch_and_destroy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Subscriptions, with a stand-in for the launch. */
#include "hooks/subscribers.h"

#include "base/error.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

enum {
    LAUNCHERS = 8,
    CROWD = 1100 /* more than there are seats */
};

static kiln_subscription *subscribe(uint32_t kind, kiln_event_hook hook, void *user) {
    kiln_subscription *subscription;
    kiln_subscriber subscriber = {sizeof subscriber, KILN_EVENT_BIT(kind), hook, user};
    assert_int_equal(kiln_subscribe(&subscriber, &subscription), KILN_OK);
    return subscription;
}

static kiln_status succeed(void *data) {
    (void)data;
    return KILN_OK;
}

static kiln_status refuse(void *data) {
    return error_set(KILN_ERROR_DRIVER, "%s", (const char *)data);
}

static void *launch_once(void *data) {
    hooks_around_launch(&(kiln_event){0}, succeed, data);
    return NULL;
}

/* Logs its letter: upper case on enter, lower case on exit. */
static char log_text[64];

struct logger {
    char letter;
    kiln_subscription *subscription, *victim;
};

static void log_letter(void *user, const kiln_event *event, uint64_t *slot) {
    struct logger *logger = user;
    bool enter = event->kind == KILN_EVENT_ENTER;
    assert_int_equal(*slot, enter ? 0 : event->correlation + logger->letter);
    *slot = event->correlation + logger->letter;
    log_text[strlen(log_text)] = enter ? logger->letter : logger->letter - 'A' + 'a';
    assert_int_equal(kiln_unsubscribe(logger->victim), KILN_OK);
    logger->victim = NULL;
}

static const char *log_of_launch(void) {
    memset(log_text, 0, sizeof log_text);
    launch_once(NULL);
    return log_text;
}

static void subscribe_loggers(struct logger *loggers, int count) {
    for (int i = 0; i < count; i++) {
        loggers[i] = (struct logger){.letter = 'A' + i};
        loggers[i].subscription = subscribe(KILN_EVENT_ENTER, log_letter, &loggers[i]);
    }
}

static void exits_reverse_enters_and_each_is_removed_alone(void **state) {
    (void)state;
    struct logger loggers[3];
    subscribe_loggers(loggers, 3);
    assert_string_equal(log_of_launch(), "ABCcba");
    kiln_unsubscribe(loggers[1].subscription);
    assert_string_equal(log_of_launch(), "ACca");
    kiln_unsubscribe(loggers[0].subscription);
    assert_true(hooks_want(HOOKS_LAUNCH_EVENTS));
    kiln_unsubscribe(loggers[2].subscription);
    assert_false(hooks_want(UINT32_MAX));
}

static void removal_inside_a_hook_keeps_pairs(void **state) {
    (void)state;
    struct logger loggers[4];
    subscribe_loggers(loggers, 4);
    loggers[0].victim = loggers[0].subscription;
    loggers[1].victim = loggers[2].subscription;
    loggers[3].victim = loggers[1].subscription;
    assert_string_equal(log_of_launch(), "ABDdba");
    assert_string_equal(log_of_launch(), "Dd");
    kiln_unsubscribe(loggers[3].subscription);
}

static void spoil_message(void *user, const kiln_event *event, uint64_t *slot) {
    (void)slot;
    if (event->kind == KILN_EVENT_EXIT && event->status == KILN_ERROR_DRIVER) {
        error_set(KILN_ERROR_IO, "the hook's own trouble");
        *(int *)user += strcmp(event->message, "no room") == 0;
    }
}

static void exit_carries_the_failure(void **state) {
    (void)state;
    int seen = 0;
    kiln_subscription *outer = subscribe(KILN_EVENT_EXIT, spoil_message, &seen);
    kiln_subscription *inner = subscribe(KILN_EVENT_EXIT, spoil_message, &seen);
    assert_int_equal(hooks_around_launch(&(kiln_event){0}, refuse, "no room"), KILN_ERROR_DRIVER);
    assert_string_equal(error_message(), "no room");
    assert_int_equal(seen, 2);
    kiln_unsubscribe(outer);
    kiln_unsubscribe(inner);
}

static void count(void *user, const kiln_event *event, uint64_t *slot) {
    (void)slot;
    atomic_fetch_add((atomic_int *)user + (event->kind == KILN_EVENT_EXIT), 1);
}

static void only_wanted_events_arrive(void **state) {
    (void)state;
    atomic_int counts[2] = {0};
    kiln_subscription *subscription = subscribe(KILN_EVENT_COMPILE, count, counts);
    assert_false(hooks_want(HOOKS_LAUNCH_EVENTS));
    hooks_emit(&(kiln_event){.kind = KILN_EVENT_COMPILE});
    hooks_emit(&(kiln_event){.kind = KILN_EVENT_LOAD});
    launch_once(NULL);
    assert_int_equal(counts[0] + counts[1], 1);
    kiln_unsubscribe(subscription);
}

static void bad_subscribers_are_refused(void **state) {
    (void)state;
    kiln_subscription *subscription;
    assert_int_equal(kiln_subscribe(NULL, &subscription), KILN_ERROR_ARGUMENT);
    assert_int_equal(kiln_subscribe(&(kiln_subscriber){0, 1, count, NULL}, &subscription),
                     KILN_ERROR_ARGUMENT);
    assert_non_null(strstr(error_message(), "kiln_subscriber.size"));
    assert_null(subscription);
    assert_int_equal(kiln_unsubscribe(NULL), KILN_OK);
}

static atomic_bool stop_launching;

static void *launch_until_stopped(void *data) {
    while (!atomic_load(&stop_launching))
        launch_once(data);
    return NULL;
}

static void await_positive(atomic_int *counter) {
    while (atomic_load(counter) == 0)
        usleep(50);
}

struct one_shot {
    kiln_subscription *subscription;
    atomic_int fired, removed, counts[2];
};

static void remove_self(void *user, const kiln_event *event, uint64_t *slot) {
    struct one_shot *shot = user;
    count(shot->counts, event, slot);
    if (!atomic_exchange(&shot->fired, 1))
        atomic_store(&shot->removed, 1 + (kiln_unsubscribe(shot->subscription) != KILN_OK));
}

static void removal_is_final_while_threads_launch(void **state) {
    (void)state;
    pthread_t threads[LAUNCHERS];
    atomic_store(&stop_launching, false);
    for (int i = 0; i < LAUNCHERS; i++)
        pthread_create(&threads[i], NULL, launch_until_stopped, NULL);
    struct one_shot shots[12] = {0};
    for (int i = 0; i < 12; i++) {
        atomic_int *counts = calloc(2, sizeof *counts);
        kiln_subscription *subscription = subscribe(KILN_EVENT_ENTER, count, counts);
        kiln_subscriber subscriber = {sizeof subscriber, 1, remove_self, &shots[i]};
        assert_int_equal(kiln_subscribe(&subscriber, &shots[i].subscription), KILN_OK);
        await_positive(counts);
        assert_int_equal(kiln_unsubscribe(subscription), KILN_OK);
        assert_int_equal(counts[0], counts[1]);
        free(counts); /* a late hook is then a sanitizer's finding */
        await_positive(&shots[i].removed);
    }
    atomic_store(&stop_launching, true);
    for (int i = 0; i < LAUNCHERS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < 12; i++) {
        assert_int_equal(shots[i].removed, 1);
        assert_int_equal(shots[i].counts[0], shots[i].counts[1]);
    }
}

/* Threads that come after the seats have all been given away borrow them. */
static void removal_is_final_for_late_threads(void **state) {
    atomic_int counts[2] = {0};
    kiln_subscription *subscription = subscribe(KILN_EVENT_ENTER, count, counts);
    for (int i = 0; i < CROWD; i++) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, launch_once, NULL), 0);
        pthread_join(thread, NULL);
    }
    kiln_unsubscribe(subscription);
    assert_int_equal(counts[0], CROWD);
    assert_int_equal(counts[1], CROWD);
    removal_is_final_while_threads_launch(state);
}

/* Two threads meet, each inside a hook of its own, and each removes the other's. */
static pthread_barrier_t meeting;

struct duellist {
    kiln_event event;
    kiln_subscription *opponent;
    kiln_status status;
};

static void remove_opponent(void *user, const kiln_event *event, uint64_t *slot) {
    (void)event, (void)slot;
    struct duellist *duellist = user;
    pthread_barrier_wait(&meeting);
    duellist->status = kiln_unsubscribe(duellist->opponent);
}

static void *emit(void *event) {
    hooks_emit(event);
    return NULL;
}

static void mutual_removal_does_not_hang(void **state) {
    (void)state;
    struct duellist a = {.event.kind = KILN_EVENT_LOAD}, b = {.event.kind = KILN_EVENT_COMPILE};
    b.opponent = subscribe(a.event.kind, remove_opponent, &a);
    a.opponent = subscribe(b.event.kind, remove_opponent, &b);
    pthread_t thread;
    pthread_barrier_init(&meeting, NULL, 2);
    pthread_create(&thread, NULL, emit, &a.event);
    emit(&b.event);
    pthread_join(thread, NULL);
    assert_true((a.status == KILN_OK) != (b.status == KILN_OK));
    assert_int_equal(kiln_unsubscribe(a.status == KILN_OK ? b.opponent : a.opponent), KILN_OK);
    assert_false(hooks_want(UINT32_MAX));
}

static void linger(void *user, const kiln_event *event, uint64_t *slot) {
    (void)user, (void)event, (void)slot;
    pthread_barrier_wait(&meeting);
    pthread_barrier_wait(&meeting);
}

static void a_child_does_not_wait_for_a_lost_thread(void **state) {
    (void)state;
    kiln_subscription *subscription = subscribe(KILN_EVENT_LOAD, linger, NULL);
    kiln_event event = {.kind = KILN_EVENT_LOAD};
    pthread_t thread;
    pthread_barrier_init(&meeting, NULL, 2);
    pthread_create(&thread, NULL, emit, &event);
    pthread_barrier_wait(&meeting);
    pid_t child = fork();
    if (child == 0) {
        alarm(10);
        execlp(kiln_unsubscribe(subscription) == KILN_OK ? "true" : "false", "child", NULL);
        abort();
    }
    int status;
    waitpid(child, &status, 0);
    pthread_barrier_wait(&meeting);
    pthread_join(thread, NULL);
    assert_int_equal(status, 0);
    kiln_unsubscribe(subscription);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exits_reverse_enters_and_each_is_removed_alone),
        cmocka_unit_test(removal_inside_a_hook_keeps_pairs),
        cmocka_unit_test(exit_carries_the_failure),
        cmocka_unit_test(only_wanted_events_arrive),
        cmocka_unit_test(bad_subscribers_are_refused),
        cmocka_unit_test(removal_is_final_while_threads_launch),
        cmocka_unit_test(mutual_removal_does_not_hang),
        cmocka_unit_test(a_child_does_not_wait_for_a_lost_thread),
        cmocka_unit_test(removal_is_final_for_late_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

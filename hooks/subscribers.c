/* Subscriptions are a linked list that is walked with no lock.
 *
 * A thread that delivers an event first takes a seat, in which it writes the current epoch, and it
 * keeps the seat from a launch's first enter hook to its last exit hook. A seat has a cache line to
 * itself, so launches share no written memory. The first threads to come get a seat for good, and
 * take it with a plain store; the fence that would have to follow is left to whoever removes a
 * subscription, who has the system run one on every processor. Later threads, and all of them on a
 * system that will not, borrow a seat each time. Neither kind is cleaned up when a thread ends.
 *
 * Removal unlinks a subscription, starts a new epoch, and waits until no seat shows an older one.
 *
 * A thread that removes from inside a hook waits in its seat, and would hold up every other remover
 * for ever. So it parks: it shows, under the lock, which subscriptions it is really inside. Others
 * pass it by unless theirs is one of those. */
#include "hooks/subscribers.h"

#include "base/api.h"
#include "base/error.h"
#include "base/heap.h"
#include "base/hint.h"

#include <linux/membarrier.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    SEAT_COUNT = 1024,
    OWNED_SEATS = 512,       /* the first of them; the other threads take turns with the rest */
    CORRELATION_BLOCK = 4096 /* how many ids a thread takes from the shared counter at a time */
};

struct kiln_subscription {
    _Atomic(kiln_subscription *) next;
    atomic_bool removed;
    uint32_t events;
    kiln_event_hook hook;
    void *user;
    uint64_t removal_epoch;
    kiln_subscription *next_retired;
};

/* A subscriber whose hook this thread is in, or whose exit hook it has yet to call. */
struct visit {
    const kiln_subscription *subscription;
    const struct visit *outer;
};

struct seat {
    _Alignas(64) _Atomic uint64_t epoch; /* 0 if it is free */
    const struct visit *visits;          /* others read it only while the thread is parked */
    const kiln_subscription *parked_on;  /* under the lock */
};

struct thread {
    struct seat *seat; /* the one that it has, or last had */
    bool owns_seat;
    unsigned depth; /* of deliveries within deliveries */
    uint64_t correlation;
};

_Atomic uint32_t hooks_wanted_events;

static _Atomic(kiln_subscription *) first;
static _Atomic uint64_t current_epoch = 1;
static _Atomic uint64_t correlations_taken;
static struct seat seats[SEAT_COUNT];
static atomic_int seats_to_give; /* none, unless the system has a fence for all processors */
static bool can_fence_all;
static _Thread_local struct thread this_thread;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static kiln_subscription *retired; /* removed, but a parked thread's walk may still pass through */

/* ---- Delivery ---- */

/* In a shared library each use of a thread-local variable is a call. This way there is only one. */
static OUT_OF_LINE struct thread *current_thread(void) {
    return &this_thread;
}

static inline bool try_seat(struct seat *seat) {
    uint64_t free = 0;
    return atomic_compare_exchange_strong(&seat->epoch, &free, atomic_load(&current_epoch));
}

static inline void take_own_seat(struct seat *seat) {
    atomic_store_explicit(&seat->epoch, atomic_load(&current_epoch), memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
}

__attribute__((cold)) static void find_seat(struct thread *thread) {
    int left = thread->seat ? 0 : atomic_load(&seats_to_give);
    while (left && !atomic_compare_exchange_weak(&seats_to_give, &left, left - 1))
        continue;
    if (left) {
        thread->seat = &seats[left - 1];
        thread->owns_seat = true;
        take_own_seat(thread->seat);
        return;
    }
    for (;; sched_yield())
        for (thread->seat = seats + OWNED_SEATS; thread->seat < seats + SEAT_COUNT; thread->seat++)
            if (!atomic_load_explicit(&thread->seat->epoch, memory_order_relaxed) &&
                try_seat(thread->seat))
                return;
}

static inline struct seat *sit_down(struct thread *thread) {
    if (thread->depth++)
        return thread->seat;
    if (thread->owns_seat)
        take_own_seat(thread->seat);
    else if (!thread->seat || !try_seat(thread->seat))
        find_seat(thread);
    return thread->seat;
}

static void stand_up(struct thread *thread) {
    if (--thread->depth == 0)
        atomic_store_explicit(&thread->seat->epoch, 0, memory_order_release);
}

/* The first subscription from `link` on that wants this kind of event. */
static inline kiln_subscription *next_wanting(_Atomic(kiln_subscription *) *link, uint32_t kind) {
    kiln_subscription *next = atomic_load(link);
    while (next && (!(next->events & KILN_EVENT_BIT(kind)) || atomic_load(&next->removed)))
        next = atomic_load(&next->next);
    return next;
}

static uint64_t new_correlation(struct thread *thread) {
    if (thread->correlation % CORRELATION_BLOCK == 0)
        thread->correlation = atomic_fetch_add(&correlations_taken, CORRELATION_BLOCK);
    return ++thread->correlation;
}

struct delivery {
    struct seat *seat;
    kiln_event *event;
    kiln_status (*launch)(void *data);
    void *data;
};

/* A hook may call Kiln and fail, so the launch's own message is kept aside while hooks run. */
static OUT_OF_LINE void call_exit_hook_after_failure(const kiln_subscription *subscription,
                                                     kiln_event *event, uint64_t *slot) {
    char message[ERROR_MESSAGE_SIZE];
    strcpy(message, error_message());
    event->message = message;
    subscription->hook(subscription->user, event, slot);
    event->message = NULL;
    error_set(event->status, "%s", message);
}

static inline void launch_now(const struct delivery *delivery) {
    delivery->event->status = delivery->launch(delivery->data);
    delivery->event->kind = KILN_EVENT_EXIT;
}

static void surround_further(const struct delivery *delivery, kiln_subscription *subscription);

/* Each subscriber's frame holds its slot, so there is no limit to their number and no allocation,
 * and exits come in reverse for exactly those that saw the enter. */
static IN_LINE void surround(const struct delivery *delivery, kiln_subscription *subscription) {
    kiln_event *event = delivery->event;
    struct visit visit = {subscription, delivery->seat->visits};
    uint64_t slot = 0;
    delivery->seat->visits = &visit;
    subscription->hook(subscription->user, event, &slot);
    kiln_subscription *next = next_wanting(&subscription->next, KILN_EVENT_ENTER);
    if (next)
        surround_further(delivery, next);
    else
        launch_now(delivery);
    if (event->status == KILN_OK)
        subscription->hook(subscription->user, event, &slot);
    else
        call_exit_hook_after_failure(subscription, event, &slot);
    delivery->seat->visits = visit.outer;
}

/* Only the first subscriber's frame is in line. */
static OUT_OF_LINE void surround_further(const struct delivery *delivery,
                                         kiln_subscription *subscription) {
    surround(delivery, subscription);
}

kiln_status hooks_around_launch(kiln_event *event, kiln_status (*launch)(void *data), void *data) {
    struct thread *thread = current_thread();
    event->size = sizeof *event;
    event->kind = KILN_EVENT_ENTER;
    event->status = KILN_OK;
    event->correlation = new_correlation(thread);
    struct delivery delivery = {sit_down(thread), event, launch, data};
    kiln_subscription *subscription = next_wanting(&first, KILN_EVENT_ENTER);
    if (subscription)
        surround(&delivery, subscription);
    else
        launch_now(&delivery);
    stand_up(thread);
    return event->status;
}

void hooks_emit(kiln_event *event) {
    if (!hooks_want(KILN_EVENT_BIT(event->kind)))
        return;
    struct seat *seat = sit_down(&this_thread);
    event->size = sizeof *event;
    for (kiln_subscription *subscription = next_wanting(&first, event->kind); subscription;
         subscription = next_wanting(&subscription->next, event->kind)) {
        struct visit visit = {subscription, seat->visits};
        uint64_t slot = 0;
        seat->visits = &visit;
        subscription->hook(subscription->user, event, &slot);
        seat->visits = visit.outer;
    }
    stand_up(&this_thread);
}

/* ---- Subscribing ---- */

static void take_lock(void) {
    pthread_mutex_lock(&lock);
}

static void drop_lock(void) {
    pthread_mutex_unlock(&lock);
}

static struct seat *own_seat(void) {
    return this_thread.depth ? this_thread.seat : NULL;
}

/* The child of a fork has only this thread. */
static void vacate_other_seats(void) {
    for (struct seat *seat = seats; seat < seats + SEAT_COUNT; seat++)
        if (seat != own_seat() && atomic_load(&seat->epoch))
            memset(seat, 0, sizeof *seat);
    drop_lock();
}

static bool ask_for_fence(int command) {
    return syscall(SYS_membarrier, command, 0, 0) == 0;
}

static void prepare_seats(void) {
    pthread_atfork(take_lock, drop_lock, vacate_other_seats);
    can_fence_all = ask_for_fence(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
    atomic_store(&seats_to_give, can_fence_all ? OWNED_SEATS : 0);
}

static void publish_wanted_events(void) {
    uint32_t events = 0;
    for (kiln_subscription *each = atomic_load(&first); each; each = atomic_load(&each->next))
        events |= each->events;
    atomic_store(&hooks_wanted_events, events);
}

/* The link that points to `subscription`, or else the one that ends the list. */
static _Atomic(kiln_subscription *) *link_to(const kiln_subscription *subscription) {
    _Atomic(kiln_subscription *) *link = &first;
    while (atomic_load(link) && atomic_load(link) != subscription)
        link = &atomic_load(link)->next;
    return link;
}

/* A seat that was taken after a subscription's unlinking cannot reach it. */
static void free_retired(void) {
    uint64_t oldest = UINT64_MAX;
    for (const struct seat *seat = seats; seat < seats + SEAT_COUNT; seat++) {
        uint64_t epoch = atomic_load(&seat->epoch);
        if (epoch && epoch < oldest)
            oldest = epoch;
    }
    for (kiln_subscription **link = &retired; *link;) {
        kiln_subscription *subscription = *link;
        if (subscription->removal_epoch <= oldest) {
            *link = subscription->next_retired;
            heap_free(subscription);
        } else {
            link = &subscription->next_retired;
        }
    }
}

kiln_status kiln_subscribe(const kiln_subscriber *subscriber, kiln_subscription **subscription) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const uint32_t pair = KILN_EVENT_BIT(KILN_EVENT_ENTER) | KILN_EVENT_BIT(KILN_EVENT_EXIT);
    REQUIRE(subscription);
    *subscription = NULL;
    kiln_subscriber copy;
    TRY(SIZED_READ(&copy, subscriber, kiln_subscriber));
    if (!copy.hook || !copy.events)
        return error_set(KILN_ERROR_ARGUMENT,
                         "kiln_subscribe: a subscriber needs a hook and events");
    kiln_subscription *added = heap_alloc(1, sizeof *added);
    if (!added)
        return KILN_ERROR_MEMORY;
    added->events = copy.events & pair ? copy.events | pair : copy.events;
    added->hook = copy.hook;
    added->user = copy.user;
    *subscription = added; /* before its hook can run, which may want to remove it */

    pthread_once(&once, prepare_seats);
    take_lock();
    free_retired();
    atomic_store(link_to(NULL), added);
    publish_wanted_events();
    drop_lock();
    return KILN_OK;
}

/* ---- Removal ---- */

static bool is_visiting(const struct seat *seat, const kiln_subscription *subscription) {
    for (const struct visit *visit = seat->visits; visit; visit = visit->outer)
        if (visit->subscription == subscription)
            return true;
    return false;
}

static bool holds_up(const struct seat *seat, const kiln_subscription *subscription) {
    uint64_t epoch = atomic_load(&seat->epoch);
    if (!epoch || epoch >= subscription->removal_epoch)
        return false;
    return !seat->parked_on || is_visiting(seat, subscription);
}

/* Whether the parked thread in `waiter` waits for `target`, perhaps through other parked threads.
 * No such chain is ever a ring, since the thread that would close one does not park. */
static bool waits_for(const struct seat *waiter, const struct seat *target) {
    for (const struct seat *seat = seats; seat < seats + SEAT_COUNT; seat++)
        if (seat != waiter && seat->parked_on && is_visiting(seat, waiter->parked_on) &&
            (seat == target || waits_for(seat, target)))
            return true;
    return false;
}

static void await_other_seats(const kiln_subscription *subscription, const struct seat *own) {
    for (const struct seat *seat = seats; seat < seats + SEAT_COUNT; seat++) {
        while (seat != own && holds_up(seat, subscription)) {
            drop_lock();
            nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
            take_lock();
        }
    }
}

/* Afterwards, any other thread either shows in its seat, or sees what this one has written. A host
 * that has since forbidden the call gets a pause, far longer than a store takes to show. */
static void fence_all(void) {
    if (can_fence_all && !ask_for_fence(MEMBARRIER_CMD_PRIVATE_EXPEDITED))
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static void unlink_subscription(kiln_subscription *subscription) {
    atomic_store(&subscription->removed, true);
    atomic_store(link_to(subscription), atomic_load(&subscription->next));
    publish_wanted_events();
    subscription->removal_epoch = atomic_fetch_add(&current_epoch, 1) + 1;
    fence_all();
}

kiln_status kiln_unsubscribe(kiln_subscription *subscription) {
    if (!subscription)
        return KILN_OK;
    struct seat *own = own_seat();
    take_lock();
    if (!atomic_load(&subscription->removed))
        unlink_subscription(subscription);
    if (own)
        own->parked_on = subscription;
    bool deadlock = own && waits_for(own, own);
    if (!deadlock) {
        await_other_seats(subscription, own);
        subscription->next_retired = retired;
        retired = subscription;
        free_retired();
    }
    if (own)
        own->parked_on = NULL;
    drop_lock();
    if (deadlock)
        return error_set(KILN_ERROR_ARGUMENT,
                         "kiln_unsubscribe: two threads are each inside a hook that the other is "
                         "removing; call it again from outside a hook");
    return KILN_OK;
}

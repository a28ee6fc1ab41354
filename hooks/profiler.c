/* A profiler is a set of built-in observers, each with a subscription of its own. */
#include "base/api.h"
#include "base/heap.h"
#include "base/text.h"
#include "hooks/observer.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* From the outermost to the innermost: the saver's copies must not count in the trace's times. */
enum {
    SAVER,
    SUMMARY,
    TRACE,
    NVTX,
    OBSERVER_COUNT
};

static kiln_status (*const openers[OBSERVER_COUNT])(const kiln_profiler_options *,
                                                    struct observer *) = {
    [SAVER] = saver_open, [SUMMARY] = summary_open, [TRACE] = trace_open, [NVTX] = nvtx_open};

struct kiln_profiler {
    struct member {
        struct observer observer;
        kiln_subscription *subscription;
        pid_t process;
    } members[OBSERVER_COUNT];
};

static _Thread_local bool is_locking;

void observer_lock(pthread_mutex_t *mutex) {
    is_locking = true;
    pthread_mutex_lock(mutex);
}

void observer_unlock(pthread_mutex_t *mutex) {
    pthread_mutex_unlock(mutex);
    is_locking = false;
}

bool observer_lock_is_held(void) {
    return is_locking;
}

kiln_cost observer_cost(const kiln_event *event) {
    kiln_cost cost = {.size = sizeof cost};
    if (kiln_event_cost(event, &cost) != KILN_OK)
        cost.bytes = cost.flops = -1;
    return cost;
}

char *observer_path(const char *pattern) {
    struct text path = {0};
    char *here = *pattern == '/' ? NULL : getcwd(NULL, 0);
    if (here)
        text_format(&path, "%s/", here);
    free(here);
    for (const char *mark; (mark = strstr(pattern, "%p")); pattern = mark + 2)
        text_format(&path, "%.*s%d", (int)(mark - pattern), pattern, (int)getpid());
    text_add(&path, pattern);
    char *copy = path.failed ? NULL : heap_string(text_string(&path));
    text_free(&path);
    return copy;
}

/* In the child of a fork, an observer's files are the parent's and its lock may be held. */
static bool is_own(const struct member *member) {
    return member->process == getpid();
}

static void forward(void *user, const kiln_event *event, uint64_t *slot) {
    const struct member *member = user;
    if (is_own(member))
        member->observer.hook(member->observer.state, event, slot);
}

static kiln_status start_members(kiln_profiler *profiler, const kiln_profiler_options *options) {
    for (int i = 0; i < OBSERVER_COUNT; i++) {
        struct member *member = &profiler->members[i];
        member->process = getpid();
        TRY(openers[i](options, &member->observer));
        kiln_subscriber subscriber = {sizeof subscriber, member->observer.events, forward, member};
        if (member->observer.hook)
            TRY(kiln_subscribe(&subscriber, &member->subscription));
    }
    return KILN_OK;
}

kiln_status kiln_profiler_start(const kiln_profiler_options *options, kiln_profiler **profiler) {
    REQUIRE(profiler);
    *profiler = NULL;
    kiln_profiler_options copy;
    TRY(SIZED_READ(&copy, options, kiln_profiler_options));
    TRY(sized_check_flags(copy.flags, KILN_PROFILE_SUMMARY | KILN_PROFILE_NVTX,
                          "kiln_profiler_options"));
    kiln_profiler *started = heap_alloc(1, sizeof *started);
    if (!started)
        return KILN_ERROR_MEMORY;
    kiln_status status = start_members(started, &copy);
    if (status == KILN_OK)
        *profiler = started;
    else
        kiln_profiler_stop(started);
    return status;
}

kiln_status kiln_profiler_summary(kiln_profiler *profiler, kiln_summary_visitor visit, void *user) {
    REQUIRE(profiler);
    REQUIRE(visit);
    const struct member *summary = &profiler->members[SUMMARY];
    if (!summary->observer.state || !is_own(summary))
        return error_set(KILN_ERROR_ARGUMENT,
                         "this process did not start the profiler with KILN_PROFILE_SUMMARY");
    return summary_visit(summary->observer.state, visit, user);
}

kiln_status kiln_profiler_stop(kiln_profiler *profiler) {
    kiln_status result = KILN_OK;
    for (int i = OBSERVER_COUNT - 1; profiler && i >= 0; i--) {
        struct member *member = &profiler->members[i];
        TRY(kiln_unsubscribe(member->subscription));
        kiln_status status = KILN_OK;
        if (member->observer.close && is_own(member))
            status = member->observer.close(member->observer.state);
        result = status == KILN_OK ? result : status;
        *member = (struct member){0};
    }
    heap_free(profiler);
    return result;
}

#include "lib/cache/pace.h"

#include "base/bits.h"
#include "base/thread.h"

enum {
    ALLOWANCES_PER_TIMEOUT = 100,
    LEAST_ALLOWANCE = 10 * MILLISECOND,
    NANOSECONDS_PER_BYTE = 20, /* 50 MB/s */
    TIME_PER_PARDON = 100      /* each second that passes pays off a hundredth of one */
};

static uint64_t allowance(const struct pace *pace) {
    return MAX(pace->timeout / ALLOWANCES_PER_TIMEOUT, (uint64_t)LEAST_ALLOWANCE);
}

static void pay(struct pace *pace, uint64_t amount) {
    pace->debt -= MIN(amount, pace->debt);
}

static void pass_time(struct pace *pace, uint64_t now) {
    if (now <= pace->pardoned_until)
        return;
    pay(pace, (now - pace->pardoned_until) / TIME_PER_PARDON);
    pace->pardoned_until = now;
}

uint64_t pace_deadline(struct pace *pace, uint64_t now) {
    pass_time(pace, now);
    uint64_t left = pace->timeout - MIN(pace->debt, pace->timeout);
    return now + MIN(allowance(pace) + left, pace->timeout);
}

void pace_note(struct pace *pace, uint64_t start, uint64_t end, size_t bytes) {
    uint64_t due = start + allowance(pace) + bytes * NANOSECONDS_PER_BYTE;
    if (end <= due) {
        pay(pace, due - end);
        return;
    }
    /* Threads that wait side by side lose the time only once. */
    uint64_t since = MAX(due, pace->overdue_until);
    pace->debt += end - MIN(since, end);
    pace->overdue_until = MAX(end, pace->overdue_until);
}

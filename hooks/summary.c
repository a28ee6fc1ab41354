/* Totals for each kernel on each kind of device, in a table of fixed size. */
#include "base/error.h"
#include "base/hash.h"
#include "base/heap.h"
#include "hooks/observer.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_ROWS = 4096, /* further kernels share the row "(others)" */
    TABLE_SIZE = 2 * MAX_ROWS
};

/* Bytes and FLOPs are known at a launch's exit, and its time at completion, so rates come from the
 * mean of each. A launch under capture does not run, so it counts in neither. */
struct row {
    char *name, *device;
    double peak_bytes_per_second;
    uint64_t calls, captured_calls, timed_calls, trials, nanoseconds;
    double bytes, flops; /* negative once any call's is unknown */
};

struct summary {
    pthread_mutex_t lock;
    struct row *table[TABLE_SIZE];
    int row_count;
    struct row others;
};

static void free_row(struct row *row) {
    if (row) {
        heap_free(row->name);
        heap_free(row->device);
    }
    heap_free(row);
}

static struct row *new_row(const char *name, const kiln_runtime_info *device) {
    struct row *row = heap_alloc(1, sizeof *row);
    if (row && (row->name = heap_string(name)) && (row->device = heap_string(device->name))) {
        row->peak_bytes_per_second = (double)device->bytes_per_second;
        return row;
    }
    free_row(row);
    return NULL;
}

static struct row *find_row(struct summary *summary, const kiln_event *event) {
    const kiln_runtime_info *device = kiln_runtime_describe(event->runtime);
    size_t place = hash_bytes(event->name, strlen(event->name)) % TABLE_SIZE;
    for (struct row *row; (row = summary->table[place]); place = (place + 1) % TABLE_SIZE)
        if (strcmp(row->name, event->name) == 0 && strcmp(row->device, device->name) == 0)
            return row;
    if (summary->row_count == MAX_ROWS || !(summary->table[place] = new_row(event->name, device)))
        return &summary->others;
    summary->row_count++;
    return summary->table[place];
}

static void add_amount(double *total, int64_t amount) {
    *total = *total < 0 || amount < 0 ? -1 : *total + (double)amount;
}

static void count_event(void *state, const kiln_event *event, uint64_t *slot) {
    (void)slot;
    struct summary *summary = state;
    bool is_exit = event->kind == KILN_EVENT_EXIT, is_trial = event->flags & KILN_TRIAL;
    if (event->kind == KILN_EVENT_ENTER || event->status != KILN_OK)
        return;
    bool is_captured = event->flags & KILN_CAPTURING;
    kiln_cost cost = is_exit && !is_trial && !is_captured ? observer_cost(event) : (kiln_cost){0};
    observer_lock(&summary->lock);
    struct row *row = find_row(summary, event);
    if (is_trial) {
        row->trials += is_exit;
    } else if (is_exit) {
        row->calls++;
        row->captured_calls += is_captured;
        add_amount(&row->bytes, cost.bytes);
        add_amount(&row->flops, cost.flops);
    } else {
        row->timed_calls++;
        row->nanoseconds += event->duration;
    }
    observer_unlock(&summary->lock);
}

static double rate(const struct row *row, double total) {
    uint64_t runs = row->calls - row->captured_calls;
    if (total < 0 || runs == 0 || row->nanoseconds == 0)
        return -1;
    double seconds_per_call = 1e-9 * (double)row->nanoseconds / (double)row->timed_calls;
    return total / (double)runs / seconds_per_call;
}

static kiln_summary_row describe(const struct row *row) {
    double bandwidth = rate(row, row->bytes), peak = row->peak_bytes_per_second;
    return (kiln_summary_row){.size = sizeof(kiln_summary_row),
                              .name = row->name ? row->name : "(others)",
                              .device = row->device ? row->device : "",
                              .calls = row->calls,
                              .timed_calls = row->timed_calls,
                              .trials = row->trials,
                              .nanoseconds = row->nanoseconds,
                              .bytes_per_second = bandwidth,
                              .flops_per_second = rate(row, row->flops),
                              .share_of_peak = bandwidth >= 0 && peak > 0 ? bandwidth / peak : -1};
}

static int longest_first(const void *left, const void *right) {
    const kiln_summary_row *a = left, *b = right;
    if (a->nanoseconds != b->nanoseconds)
        return a->nanoseconds > b->nanoseconds ? -1 : 1;
    return strcmp(a->name, b->name);
}

kiln_status summary_visit(void *state, kiln_summary_visitor visit, void *user) {
    struct summary *summary = state;
    kiln_summary_row *rows = heap_alloc(MAX_ROWS + 1, sizeof *rows);
    if (!rows)
        return KILN_ERROR_MEMORY;
    int count = 0;
    observer_lock(&summary->lock);
    for (int i = 0; i < TABLE_SIZE; i++)
        if (summary->table[i])
            rows[count++] = describe(summary->table[i]);
    if (summary->others.calls || summary->others.trials)
        rows[count++] = describe(&summary->others);
    observer_unlock(&summary->lock);
    qsort(rows, count, sizeof *rows, longest_first);
    for (int i = 0; i < count; i++)
        visit(user, &rows[i]);
    heap_free(rows);
    return KILN_OK;
}

static kiln_status close_summary(void *state) {
    struct summary *summary = state;
    for (int i = 0; i < TABLE_SIZE; i++)
        free_row(summary->table[i]);
    heap_free(summary);
    return KILN_OK;
}

kiln_status summary_open(const kiln_profiler_options *options, struct observer *observer) {
    if (!(options->flags & KILN_PROFILE_SUMMARY))
        return KILN_OK;
    struct summary *summary = heap_alloc(1, sizeof *summary);
    if (!summary)
        return KILN_ERROR_MEMORY;
    pthread_mutex_init(&summary->lock, NULL);
    *observer =
        (struct observer){KILN_EVENT_BIT(KILN_EVENT_EXIT) | KILN_EVENT_BIT(KILN_EVENT_COMPLETE),
                          count_event, summary, close_summary};
    return KILN_OK;
}

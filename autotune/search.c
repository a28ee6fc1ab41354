#include "autotune/search.h"

#include "base/bits.h"
#include "base/heap.h"
#include "base/text.h"
#include "base/thread.h"

#include <string.h>

enum {
    CHANGES = KILN_WRITES | KILN_UPDATES,
    LEAST_GAIN = 200,  /* descent moves for a gain of one part in this many */
    LEAST_REASON = 160 /* bytes that each config's reason gets in a message */
};

struct field {
    struct trial **trials;
    int count;
};

/* ---- Trials ---- */

struct trial *search_add(struct search *search, const void *config, const char *name) {
    struct trial *trial = NEW(&search->arena, struct trial);
    *trial = (struct trial){.config = config, .name = name};
    PUSH(&search->arena, search->trials, trial);
    return trial;
}

int64_t trial_time(const struct trial *trial, int percent) {
    return trial->count ? trial->samples[(trial->count - 1) * percent / 100] : 0;
}

void trial_fail(struct trial *trial, kiln_status status) {
    trial->status = status;
    trial->reason = heap_string(error_message());
    trial->count = 0;
}

static void report(struct search *search, struct trial *trial) {
    if (!trial->is_reported)
        search->ops->report(search, trial);
    trial->is_reported = true;
}

kiln_status search_start_timer(struct search *search) {
    struct rig *rig = search->rig;
    for (int i = 0; i < MAX(search->chills, 1); i++)
        TRY(rig->ops->chill(rig));
    return rig->ops->mark(rig, search->timer, RIG_START);
}

kiln_status search_stop_timer(struct search *search) {
    return search->rig->ops->mark(search->rig, search->timer, RIG_STOP);
}

kiln_status search_run_once(struct search *search, struct trial *trial, bool rewind_wholly) {
    if (search->has_run)
        TRY(guard_rewind(&search->guard, rewind_wholly));
    search->has_run = true;
    kiln_status status = search->ops->run(search, trial);
    if (status != KILN_ERROR_RESOURCES)
        return status;
    trial_fail(trial, status);
    return KILN_OK;
}

/* ---- Building ---- */

struct batch {
    struct search *search;
    struct trial **trials;
};

static void build_one(void *data, int index) {
    struct batch *batch = data;
    struct trial *trial = batch->trials[index];
    if (trial->status != KILN_OK || trial->is_empty)
        return;
    kiln_status status = batch->search->ops->build(batch->search, trial);
    if (status != KILN_OK)
        trial_fail(trial, status);
}

static const char *reason_of(const struct trial *trial) {
    return trial->reason ? trial->reason : "out of memory";
}

/* Builds the trials from `first` on. Faults of the machine say nothing about a config. */
static kiln_status build_from(struct search *search, int first) {
    struct batch batch = {search, search->trials.items + first};
    int count = search->trials.count - first;
    for (int i = 0; i < count; i++) {
        kiln_status status = search->ops->plan(search, batch.trials[i]);
        if (status != KILN_OK)
            trial_fail(batch.trials[i], status);
    }
    if (count == 1)
        build_one(&batch, 0);
    else
        parallel_for(count, search->threads, build_one, &batch);
    for (int i = 0; i < count; i++) {
        kiln_status status = batch.trials[i]->status;
        if (status == KILN_ERROR_MEMORY || status == KILN_ERROR_DEVICE_LOST ||
            status == KILN_ERROR_DRIVER)
            return error_set(status, "%s", reason_of(batch.trials[i]));
    }
    return KILN_OK;
}

static kiln_status all_failed(const struct search *search) {
    struct trial *const *trials = search->trials.items;
    int count = search->trials.count;
    bool all_alike = true;
    for (int i = 1; i < count; i++)
        all_alike &= !strcmp(reason_of(trials[i]), reason_of(trials[0]));
    if (count == 1)
        return error_set(trials[0]->status, "%s", reason_of(trials[0]));
    if (all_alike)
        return error_set(trials[0]->status, "all %d configs fail alike: %s", count,
                         reason_of(trials[0]));
    int room = MAX(ERROR_MESSAGE_SIZE / count - LEAST_REASON, LEAST_REASON);
    struct text text = {0};
    for (int i = 0; i < count && text.length < ERROR_MESSAGE_SIZE; i++)
        text_format(&text, "\n[%s] %.*s", trials[i]->name, room, reason_of(trials[i]));
    error_set(trials[0]->status, "none of the %d configs can run:%s", count, text_string(&text));
    text_free(&text);
    return trials[0]->status;
}

kiln_status search_build(struct search *search) {
    TRY(build_from(search, 0));
    for (int i = 0; i < search->trials.count; i++) {
        if (search->trials.items[i]->status == KILN_OK)
            return KILN_OK;
    }
    return all_failed(search);
}

/* Those from `first` on that can run, after `leader` if there is one. */
static struct field gather(struct search *search, int first, struct trial *leader) {
    struct field field = {
        NEW_ARRAY(&search->arena, struct trial *, search->trials.count - first + 1), 0};
    if (leader)
        field.trials[field.count++] = leader;
    for (int i = first; i < search->trials.count; i++) {
        struct trial *trial = search->trials.items[i];
        /* It would win by doing nothing. */
        if (trial->status == KILN_OK && trial->is_empty)
            trial_fail(trial, error_set(KILN_ERROR_RESOURCES, "its grid is empty"));
        if (trial->status != KILN_OK) {
            report(search, trial);
            continue;
        }
        if (!trial->samples)
            trial->samples = NEW_ARRAY(&search->arena, int64_t, TRIAL_MAX_SAMPLES);
        field.trials[field.count++] = trial;
    }
    return field;
}

/* The first that built, if none of them has any work to do. */
static struct trial *idle_trial(const struct search *search) {
    struct trial *first = NULL;
    for (int i = search->trials.count - 1; i >= 0; i--) {
        struct trial *trial = search->trials.items[i];
        if (trial->status == KILN_OK && !trial->is_empty)
            return NULL;
        first = trial->status == KILN_OK ? trial : first;
    }
    return first;
}

/* ---- Guarding ---- */

static unsigned access_of(const struct trial *trial, const struct buffer *buffer) {
    return trial->access[buffer->slot] | trial->untraced;
}

static kiln_status start_guard(struct search *search, struct field field, unsigned for_all) {
    unsigned untraced = 0;
    for (int i = 0; i < field.count; i++)
        untraced |= field.trials[i]->untraced;
    if (untraced && search->is_detached)
        return error_set(KILN_ERROR_UNSUPPORTED, "the kernel follows a pointer that is not one of "
                                                 "its arguments, so it cannot be timed on copies");
    if (untraced & CHANGES && !(search->flags & KILN_TUNE_CONTAINED))
        return error_set(KILN_ERROR_UNSUPPORTED,
                         "the kernel writes through a pointer that is not one of its arguments, so "
                         "trials could not be undone (see KILN_TUNE_CONTAINED)");
    for (struct buffer *b = search->buffers; b < search->buffers + search->buffer_count; b++) {
        b->access = b->is_reset ? for_all | KILN_WRITES : for_all;
        for (int i = 0; i < field.count; i++)
            b->access |= access_of(field.trials[i], b);
    }
    return guard_start(&search->guard, search->rig, search->buffers, search->buffer_count,
                       untraced & CHANGES ? GUARD_IN_PLACE : GUARD_WRITTEN, search->copy_limit);
}

/* False if trials would not be safe. */
static bool guard_memory(struct search *search, struct field field) {
    /* What a hook writes is not known, so all is saved if that is affordable. */
    kiln_status status =
        search->hooks_write ? start_guard(search, field, KILN_WRITES) : KILN_ERROR_MEMORY;
    if (status == KILN_ERROR_MEMORY)
        status = start_guard(search, field, 0);
    if (status != KILN_ERROR_MEMORY && status != KILN_ERROR_UNSUPPORTED) {
        or_fail(status);
        return true;
    }
    search->note = arena_string(&search->arena, error_message());
    return false;
}

static void rule_out_if_unguarded(const struct search *search, struct trial *trial) {
    for (int i = 0; trial->status == KILN_OK && !trial->is_empty && i < search->buffer_count; i++) {
        if (access_of(trial, &search->buffers[i]) & ~search->buffers[i].access)
            trial_fail(trial,
                       error_set(KILN_ERROR_UNSUPPORTED, "it uses '%s' as no earlier config did",
                                 search->buffers[i].name));
    }
}

/* ---- Descent ---- */

static bool was_tried(const struct search *search, const void *config) {
    for (int i = 0; i < search->trials.count; i++) {
        if (search->trials.items[i]->config == config)
            return true;
    }
    return false;
}

static bool gains(const struct trial *challenger, const struct trial *holder) {
    int64_t time = trial_time(holder, 50);
    return holder->status != KILN_OK || trial_time(challenger, 50) < time - time / LEAST_GAIN;
}

/* Races the winner against those of its neighbours that are new, and says whether it lost. */
static bool step(struct search *search) {
    struct trial neighbours[SEARCH_MAX_NEIGHBOURS];
    int count = 0;
    or_fail(search->ops->neighbours(search, search->winner, neighbours, &count));
    int first = search->trials.count;
    for (int i = 0; i < count; i++) {
        if (!was_tried(search, neighbours[i].config))
            search_add(search, neighbours[i].config, neighbours[i].name);
    }
    or_fail(build_from(search, first));
    for (int i = first; i < search->trials.count; i++)
        rule_out_if_unguarded(search, search->trials.items[i]);
    struct field field = gather(search, first, search->winner);
    if (field.count > 1 && search->flags & KILN_TUNE_COMPARE)
        or_fail(search_compare(search, field.trials, field.count));
    if (field.count == 1)
        return false;
    or_fail(search_race(search, field.trials, field.count));
    if (field.trials[0]->status != KILN_OK)
        fail_with(all_failed(search));
    bool has_moved = gains(field.trials[0], search->winner);
    search->winner = has_moved ? field.trials[0] : search->winner;
    return has_moved;
}

static void report_losers(struct search *search) {
    for (int i = 0; i < search->trials.count; i++) {
        if (search->trials.items[i] != search->winner)
            report(search, search->trials.items[i]);
    }
}

static void descend(struct search *search) {
    struct rig *rig = search->rig;
    uint64_t start = rig->ops->now(rig);
    if (!search->ops->neighbours || trial_time(search->winner, 50) < search->descent_floor)
        return;
    while (rig->ops->now(rig) - start < search->descent_time && step(search))
        report_losers(search);
}

/* ---- The whole ---- */

static void choose(void *data) {
    struct search *search = data;
    or_fail(search_build(search));
    search->winner = idle_trial(search);
    search->outcome = SEARCH_EMPTY;
    if (search->winner)
        return;
    struct field field = gather(search, 0, NULL);
    search->winner = field.trials[0];
    search->outcome = SEARCH_UNOPPOSED;
    if (field.count == 1 && !search->ops->neighbours && !search->times_one)
        return;
    search->outcome = SEARCH_UNTIMED;
    if (!guard_memory(search, field))
        return;
    for (int i = 0; search->guard.has_moved && i < field.count; i++)
        or_fail(search->ops->plan(search, field.trials[i]));
    if (search->flags & KILN_TUNE_COMPARE)
        or_fail(search_compare(search, field.trials, field.count));
    or_fail(search_race(search, field.trials, field.count));
    search->winner = field.trials[0];
    if (search->winner->status != KILN_OK)
        fail_with(all_failed(search));
    search->outcome = SEARCH_MEASURED;
    report_losers(search);
    descend(search);
}

kiln_status search_run(struct search *search) {
    kiln_status status = protect(choose, search);
    if (status == KILN_OK) {
        TRY(guard_finish(&search->guard));
        if (search->outcome == SEARCH_EMPTY)
            return KILN_OK;
        report_losers(search);
        report(search, search->winner);
        return KILN_OK;
    }
    /* The first failure is the one worth telling. */
    char *message = heap_string(error_message());
    guard_finish(&search->guard);
    error_set(status, "%s", message ? message : "out of memory");
    heap_free(message);
    return status;
}

void search_release(struct search *search) {
    for (int i = 0; i < search->trials.count; i++)
        heap_free(search->trials.items[i]->reason);
    arena_release(&search->arena);
}

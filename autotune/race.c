/* A race: configs run in turn, round after round, so that drift in the device's clocks or heat
 * touches all alike. Each round is queued whole and waited for once. Rounds double in length, and
 * after each the clear losers are dropped, so that the time goes to those that are close. */
#include "autotune/search.h"

#include "base/bits.h"
#include "base/thread.h"

#include <string.h>

enum {
    ENOUGH_SAMPLES = 31,
    FEWEST_SAMPLES = 3, /* unless the kernel is very slow */
    OVERTIME = 8,       /* how many times its budget a race may take to get those */
    /* A few that stay close get longer: a card under load slows down, and not alike for all. */
    FINALISTS = 4,
    FINAL_TIME = 3,                     /* times the budget */
    LONG_RUN = 20 * MILLISECOND,        /* such a run needs no warm-up */
    EXHAUSTIVE_TIME = 100 * MILLISECOND /* for each config */
};

/* After so many samples, a trial is dropped if its good runs are this much slower than the leader's
 * median. */
static const struct {
    int samples, percent;
    int64_t nanoseconds;
} margins[] = {{15, 1, 0}, {7, 3, 0}, {3, 10, 0}, {1, 50, 2000}};

struct race {
    struct search *search;
    struct trial **field; /* those that are still running come first, in their first order */
    int running;
    struct trial *queued[RIG_TIMERS];
    int queued_count;
    bool is_warming;
};

static void add_sample(struct trial *trial, int64_t time) {
    int at = trial->count++;
    for (; at > 0 && trial->samples[at - 1] > time; at--)
        trial->samples[at] = trial->samples[at - 1];
    trial->samples[at] = time;
}

static kiln_status collect(struct race *race) {
    struct rig *rig = race->search->rig;
    TRY(rig->ops->wait(rig));
    for (int i = 0; i < race->queued_count; i++) {
        struct trial *trial = race->queued[i];
        int64_t time;
        TRY(rig->ops->read_timer(rig, i, &time));
        trial->fastest = MIN(trial->fastest, time);
        if (trial->status == KILN_OK && (!race->is_warming || time > LONG_RUN))
            add_sample(trial, time);
    }
    race->queued_count = 0;
    return KILN_OK;
}

static kiln_status run_round(struct race *race, int laps) {
    for (int i = 0; i < laps * race->running; i++) {
        /* Laps alternate in direction, so that none always follows the same rival's heat. */
        int place = i % race->running;
        struct trial *trial =
            race->field[i / race->running % 2 ? race->running - 1 - place : place];
        if (trial->status != KILN_OK)
            continue;
        race->search->timer = race->queued_count;
        TRY(search_run_once(race->search, trial, false));
        if (trial->status == KILN_OK)
            race->queued[race->queued_count++] = trial;
        if (race->queued_count == RIG_TIMERS)
            TRY(collect(race));
    }
    return collect(race);
}

static void move(struct trial **field, int from, int to) {
    struct trial *trial = field[from];
    if (from < to)
        memmove(field + from, field + from + 1, (size_t)(to - from) * sizeof *field);
    else
        memmove(field + to + 1, field + to, (size_t)(from - to) * sizeof *field);
    field[to] = trial;
}

/* As in Triton: by median, then by the 20th and 80th percentiles. */
static bool is_faster(const struct trial *a, const struct trial *b) {
    static const int percentiles[] = {50, 20, 80};
    for (int i = 0; i < COUNT_OF(percentiles); i++) {
        if (trial_time(a, percentiles[i]) != trial_time(b, percentiles[i]))
            return trial_time(a, percentiles[i]) < trial_time(b, percentiles[i]);
    }
    return false;
}

static int find_leader(const struct race *race) {
    int leader = 0;
    for (int i = 1; i < race->running; i++)
        leader = is_faster(race->field[i], race->field[leader]) ? i : leader;
    return leader;
}

static int fewest_samples(const struct race *race) {
    int fewest = TRIAL_MAX_SAMPLES;
    for (int i = 0; i < race->running; i++)
        fewest = MIN(fewest, race->field[i]->count);
    return fewest;
}

static int most_samples(const struct race *race) {
    int most = 0;
    for (int i = 0; i < race->running; i++)
        most = MAX(most, race->field[i]->count);
    return most;
}

static bool is_clear_loser(const struct trial *trial, int64_t best) {
    int64_t good_run = trial->count < FEWEST_SAMPLES ? trial->fastest : trial_time(trial, 25);
    for (int i = 0; i < COUNT_OF(margins); i++) {
        if (trial->count >= margins[i].samples)
            return good_run > best + best * margins[i].percent / 100 + margins[i].nanoseconds;
    }
    return false;
}

static void drop_losers(struct race *race, bool only_failures) {
    for (int i = race->running - 1; i >= 0; i--) {
        if (race->field[i]->status != KILN_OK)
            move(race->field, i, --race->running);
    }
    if (only_failures || !race->running || !fewest_samples(race))
        return;
    int64_t best = trial_time(race->field[find_leader(race)], 50);
    for (int i = race->running - 1; i >= 0; i--) {
        if (is_clear_loser(race->field[i], best))
            move(race->field, i, --race->running);
    }
}

static uint64_t budget_of(const struct race *race) {
    if (race->search->flags & KILN_TUNE_EXHAUSTIVE)
        return (uint64_t)race->running * EXHAUSTIVE_TIME;
    return race->search->measure_time * (race->running <= FINALISTS ? FINAL_TIME : 1);
}

/* The laps of the next round, or 0 to stop. `run_time` is what one run costs the host's clock. */
static int plan_round(const struct race *race, uint64_t spent, uint64_t run_time) {
    bool is_exhaustive = race->search->flags & KILN_TUNE_EXHAUSTIVE;
    int samples = fewest_samples(race);
    if (!race->running || (race->running == 1 && samples && !is_exhaustive))
        return 0;
    if (!samples)
        return 1;
    if (samples < FEWEST_SAMPLES && spent < OVERTIME * race->search->measure_time)
        return FEWEST_SAMPLES - samples;
    uint64_t left = spent < budget_of(race) ? budget_of(race) - spent : 0;
    uint64_t affordable = left / (run_time * (uint64_t)race->running + 1);
    int room = (is_exhaustive ? TRIAL_MAX_SAMPLES : ENOUGH_SAMPLES) - most_samples(race);
    return (int)MIN(affordable, (uint64_t)MAX(MIN(samples + 1, room), 0));
}

static void run_rounds(void *data) {
    struct race *race = data;
    struct rig *rig = race->search->rig;
    uint64_t start = rig->ops->now(rig);
    for (int laps = 1; laps;) {
        uint64_t round_start = rig->ops->now(rig);
        or_fail(run_round(race, laps));
        uint64_t end = rig->ops->now(rig);
        uint64_t run_time = (end - round_start) / (uint64_t)(laps * race->running);
        race->is_warming = false;
        drop_losers(race, race->search->flags & KILN_TUNE_EXHAUSTIVE);
        laps = plan_round(race, end - start, run_time);
    }
    move(race->field, find_leader(race), 0);
}

kiln_status search_race(struct search *search, struct trial **field, int count) {
    struct race race = {search, field, count, .is_warming = true};
    for (int i = 0; i < count; i++) {
        field[i]->count = 0;
        field[i]->fastest = INT64_MAX;
    }
    search->rig->ops->take_turn(search->rig);
    kiln_status status = protect(run_rounds, &race);
    search->rig->ops->end_turn(search->rig);
    return status;
}

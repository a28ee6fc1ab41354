/* Choosing a config for a key that has none. In order of preference:
 *
 *   - a result that is already known, if its winner is a candidate and still builds;
 *   - the winner of a contest, if this is a time when one may be held;
 *   - the winner for the nearest key, or else the first candidate that can run.
 *
 * Only a contest's winner is ever stored. One thread decides a key, and others wait for it. */
#include "lib/tune/tune.h"

#include "base/bits.h"
#include "base/fork.h"
#include "base/map.h"

#include <stdlib.h>
#include <string.h>

struct decision {
    const struct call *call;
    struct tuning *tuning;
    const struct roster *roster;
    enum purpose purpose;
    const uint64_t *words;
    const char *obstacle; /* why nothing may be timed now, or NULL */
    bool is_forgettable;  /* the choice says nothing about the next call with this key */
    struct arena arena;
    struct key key;
    struct candidates candidates;
    struct choice choice;
};

void tune_locked(struct tuning *tuning, void (*body)(void *data), void *data) {
    brief_lock(&tuning->lock);
    kiln_status status = protect(body, data);
    brief_unlock(&tuning->lock);
    or_fail(status);
}

void tune_forget(struct tuning *tuning) {
    memo_forget(&tuning->choices);
    shortcuts_forget(&tuning->kernel->shortcuts);
}

static bool is_capturing(const struct call *call) {
    struct device *device = call->kernel->runtime->device;
    return device->ops->is_capturing(device, call->stream);
}

/* The child of a fork inherits such a choice, but not the thread that would replace it. */
static bool is_being_tuned(const struct choice *choice) {
    return choice->term == WHILE_TUNING && choice->generation == fork_generation();
}

bool tune_still_holds(const struct call *call, const struct choice *choice) {
    kiln_freezing freezing = kernel_freezing(call->kernel);
    if (choice->term == FOR_GOOD)
        return true;
    if (freezing == KILN_FROZEN_STRICT)
        return false;
    if (choice->term == WHILE_TUNING)
        return is_being_tuned(choice);
    return choice->term == WHILE_FROZEN ? freezing : !freezing && is_capturing(call);
}

/* ---- Choices that need no timing ---- */

static bool is_fatal(kiln_status status) {
    return status == KILN_ERROR_MEMORY || status == KILN_ERROR_DEVICE_LOST ||
           status == KILN_ERROR_DRIVER;
}

/* With `only_loaded`, its binary must be on the device already. */
static kiln_status try_config(struct decision *d, const struct config *config, bool only_loaded) {
    struct entry *entry = entry_new(&d->arena, d->call);
    TRY(entry_plan(entry, config, SET_PLAINLY));
    const kiln_config *info = &entry->setting.config->info;
    const struct variant *variant = NULL;
    if (entry->is_empty)
        return KILN_OK;
    TRY(variant_peek(&entry->call, info, 0, &variant));
    bool takes_generic =
        kernel_freezing(d->call->kernel) || d->tuning->options.flags & KILN_COMPILE_IN_BACKGROUND;
    if (!variant && takes_generic)
        TRY(variant_peek(&entry->call, info, VARIANT_GENERIC, &variant));
    if (variant)
        return KILN_OK;
    if (only_loaded)
        return KILN_ERROR_FROZEN;
    kiln_status status = variant_get(&entry->call, info, 0, &variant);
    return status == KILN_ERROR_FROZEN ? variant_get(&entry->call, info, VARIANT_GENERIC, &variant)
                                       : status;
}

static bool can_run(struct decision *d, const struct config *config, bool only_loaded) {
    kiln_status status = try_config(d, config, only_loaded);
    if (is_fatal(status))
        fail_with(status);
    return status == KILN_OK;
}

/* A tiling need not be among the candidates, so nothing has yet held it to the constraints. */
static const struct config *find_winner(struct decision *d, const char *text) {
    const struct config *config = tune_find_candidate(d->tuning, d->roster, d->candidates, text);
    if (config && d->tuning->inductor && !tune_meets_constraints(&d->arena, d->call, config))
        return NULL;
    return config;
}

static bool take_stored(struct decision *d) {
    const struct result *result = store_find(d->tuning, d->roster, &d->key);
    const struct config *config = result ? find_winner(d, result->winner) : NULL;
    if (!config || !can_run(d, config, false))
        return false;
    d->choice = (struct choice){config, FOR_GOOD, KILN_ORIGIN_STORED, .note = "", .result = result};
    return true;
}

struct neighbour {
    const struct result *result;
    double distance;
};

static int by_distance(const void *first, const void *second) {
    const struct neighbour *a = first;
    const struct neighbour *b = second;
    if (a->distance != b->distance)
        return a->distance < b->distance ? -1 : 1;
    return strcmp(a->result->key.text, b->result->key.text);
}

/* The winners for keys of the same family, the nearest first. */
static struct candidates nearest_winners(struct decision *d) {
    struct result_list known = store_list(&d->arena, d->tuning, d->roster);
    struct neighbour *neighbours = NEW_ARRAY(&d->arena, struct neighbour, known.results.count);
    int count = 0;
    for (int i = 0; i < known.results.count; i++) {
        neighbours[count] = (struct neighbour){known.results.items[i],
                                               key_distance(&d->key, &known.results.items[i]->key)};
        count += neighbours[count].distance >= 0;
    }
    qsort(neighbours, (size_t)count, sizeof *neighbours, by_distance);
    struct candidates winners = {0};
    struct map seen = {0};
    for (int i = 0; i < count; i++) {
        const char *text = neighbours[i].result->winner;
        if (map_get_string(&seen, text))
            continue;
        map_put_string(&d->arena, &seen, text, &seen);
        const struct config *config = find_winner(d, text);
        if (config)
            PUSH(&d->arena, winners.configs, config);
    }
    return winners;
}

static bool take_first(struct decision *d, struct candidates list, bool only_loaded,
                       kiln_origin origin) {
    for (int i = 0; i < list.configs.count; i++) {
        if (can_run(d, list.configs.items[i], only_loaded)) {
            d->choice.config = list.configs.items[i];
            d->choice.origin = origin;
            return true;
        }
    }
    return false;
}

static void take_untimed(struct decision *d, enum term term, const char *note) {
    struct candidates winners = nearest_winners(d);
    d->choice = (struct choice){.term = term, .note = note};
    /* A frozen runtime can still load from its cache, but should not if it need not. */
    if (d->call->kernel->runtime->frozen &&
        (take_first(d, winners, true, KILN_ORIGIN_NEAREST) ||
         take_first(d, d->candidates, true, KILN_ORIGIN_UNTIMED)))
        return;
    if (take_first(d, winners, false, KILN_ORIGIN_NEAREST) ||
        take_first(d, d->candidates, false, KILN_ORIGIN_UNTIMED))
        return;
    contest_explain(&d->arena, d->call, d->candidates);
}

/* An empty input would teach nothing, and must cost nothing. */
static bool take_if_empty(struct decision *d) {
    const struct config *first = d->roster->configs.items[0];
    struct entry *entry = entry_new(&d->arena, d->call);
    if (entry_plan(entry, first, SET_PLAINLY) != KILN_OK || !entry->is_empty)
        return false;
    for (int i = 1; i < d->roster->configs.count; i++) {
        entry = entry_new(&d->arena, d->call);
        if (entry_plan(entry, d->roster->configs.items[i], SET_PLAINLY) == KILN_OK &&
            !entry->is_empty)
            return false;
    }
    d->choice = (struct choice){first, FOR_GOOD, KILN_ORIGIN_UNTIMED, .note = "the grid is empty"};
    d->is_forgettable = true;
    return true;
}

/* ---- Choices that do ---- */

static void hold_contest(struct decision *d) {
    struct verdict verdict = contest_run(&d->arena, d->call, d->roster, d->candidates, d->purpose);
    d->choice =
        (struct choice){verdict.winner, FOR_GOOD, KILN_ORIGIN_UNTIMED, .note = verdict.note};
    d->is_forgettable = verdict.outcome == SEARCH_EMPTY;
    if (verdict.outcome == SEARCH_UNTIMED)
        take_untimed(d, FOR_GOOD, verdict.note);
    if (verdict.outcome != SEARCH_MEASURED && verdict.outcome != SEARCH_UNOPPOSED)
        return;
    d->tuning->tuned_keys += d->purpose != TO_FINISH;
    verdict.result.key = d->key;
    d->choice.origin = verdict.outcome == SEARCH_MEASURED ? KILN_ORIGIN_MEASURED : KILN_ORIGIN_ONLY;
    d->choice.result = store_add(d->tuning, d->roster, &verdict.result);
}

/* ---- Remembering ---- */

static const struct choice *lasting_choice(struct tuning *tuning, const struct choice *choice) {
    uint64_t key[] = {(uintptr_t)choice->config,
                      choice->term,
                      choice->origin,
                      hash_bytes(choice->note, strlen(choice->note)),
                      (uintptr_t)choice->result,
                      choice->generation};
    struct choice *kept = memo_get(&tuning->distinct_choices, key, COUNT_OF(key));
    if (!kept) {
        kept = arena_copy(&tuning->arena, choice, 1, sizeof *choice);
        kept->note = arena_string(&tuning->arena, choice->note);
        memo_put_or_fail(&tuning->distinct_choices, key, COUNT_OF(key), kept);
    }
    return kept;
}

static void remember(void *data) {
    struct decision *d = data;
    struct tuning *tuning = d->tuning;
    int length = tune_key_length(tuning);
    const struct choice *kept = lasting_choice(tuning, &d->choice);
    const struct choice *old = memo_get(&tuning->choices, d->words, length);
    d->choice = *kept;
    if (d->is_forgettable || tuning->roster != d->roster || (old && old->term == FOR_GOOD))
        return;
    if (tuning->choices.count < TUNING_MAX_KEYS || memo_find(&tuning->choices, d->words, length))
        memo_put_or_fail(&tuning->choices, d->words, length, (void *)kept);
}

static void leave_to_background(struct decision *d) {
    take_untimed(d, WHILE_TUNING, "it is being tuned in the background");
    d->choice.generation = fork_generation();
    kiln_status status = background_tune(d->call);
    d->tuning->tuned_keys += status == KILN_OK;
    if (status == KILN_OK)
        return;
    if (status != KILN_ERROR_MEMORY && status != KILN_ERROR_LIMIT)
        fail_with(status);
    /* A full queue will drain, so the next call may try again. */
    d->is_forgettable = status == KILN_ERROR_LIMIT;
    d->choice.term = FOR_GOOD;
    d->choice.note = arena_string(&d->arena, error_message());
}

static void decide_afresh(struct decision *d) {
    kiln_freezing freezing = kernel_freezing(d->call->kernel);
    if (freezing == KILN_FROZEN_STRICT)
        fail(KILN_ERROR_FROZEN,
             "%s has no usable winner for the key (%s), and the runtime is frozen",
             d->call->kernel->info.name, d->key.text);
    if (freezing) {
        take_untimed(d, WHILE_FROZEN,
                     d->call->kernel->runtime->frozen ? "the runtime is frozen"
                                                      : "there is no compiler");
    } else if (d->obstacle) {
        take_untimed(d, WHILE_CAPTURING, d->obstacle);
        d->is_forgettable = d->purpose != TO_LAUNCH;
    } else if (d->purpose != TO_FINISH && d->tuning->tuned_keys >= d->tuning->options.key_limit) {
        take_untimed(d, FOR_GOOD, "the kernel has reached its key_limit");
    } else if (d->purpose == TO_LAUNCH && d->tuning->options.flags & KILN_TUNE_IN_BACKGROUND) {
        leave_to_background(d);
    } else if (!store_lease(&d->arena, d->tuning, d->roster, &d->key) || !take_stored(d)) {
        hold_contest(d);
    }
}

static void decide(void *data) {
    struct decision *d = data;
    if (take_if_empty(d))
        return;
    d->key = tune_key_describe(&d->arena, d->call);
    d->candidates = tune_candidates(&d->arena, d->call, d->roster);
    if (!take_stored(d))
        decide_afresh(d);
    tune_locked(d->tuning, remember, d);
}

/* ---- Claims ---- */

/* With the lock held. A claim from before a fork has no thread behind it, and the stack that it lay
 * on may be another thread's by now, so the child drops the list unread. */
static struct claim **claims_of(struct tuning *tuning) {
    if (tuning->claims_generation != fork_generation()) {
        tuning->claims_generation = fork_generation();
        tuning->claims = NULL;
    }
    return &tuning->claims;
}

static const struct claim *find_claim(const struct decision *d) {
    size_t bytes = (size_t)tune_key_length(d->tuning) * sizeof *d->words;
    for (const struct claim *claim = *claims_of(d->tuning); claim; claim = claim->next) {
        if (!memcmp(claim->words, d->words, bytes))
            return claim;
    }
    return NULL;
}

/* With the lock held, waits for whoever is deciding the key. True if that settles it. */
static bool await_turn(struct decision *d) {
    for (;;) {
        const struct choice *known =
            memo_get(&d->tuning->choices, d->words, tune_key_length(d->tuning));
        if (known &&
            (known->term == FOR_GOOD || (is_being_tuned(known) && d->purpose == TO_LAUNCH &&
                                         d->call->kernel->runtime->frozen != KILN_FROZEN_STRICT))) {
            d->choice = *known;
            return true;
        }
        const struct claim *claim = d->obstacle ? NULL : find_claim(d);
        if (claim && pthread_equal(claim->thread, pthread_self()))
            d->obstacle = "the call comes from one of its own tuning's callbacks";
        if (!claim || d->obstacle)
            return false;
        brief_pause(&d->tuning->lock);
    }
}

/* The claim is not in the list if one of the tuning's callbacks forked, and this is the child. */
static void withdraw(struct tuning *tuning, const struct claim *claim) {
    brief_lock(&tuning->lock);
    struct claim **link = claims_of(tuning);
    while (*link && *link != claim)
        link = &(*link)->next;
    if (*link)
        *link = claim->next;
    brief_unlock(&tuning->lock);
}

static const char *find_obstacle(const struct call *call, enum purpose purpose) {
    if (purpose == TO_RESOLVE)
        return "the key has not been tuned";
    if (call->kernel->runtime->device->kind == KILN_DEVICE_NONE)
        return "there is no device";
    return is_capturing(call) ? "the stream is being captured" : NULL;
}

kiln_status tune_choose(const struct call *call, enum purpose purpose, struct choice *choice) {
    struct tuning *tuning = call->kernel->tuning;
    uint64_t *words = alloca((size_t)tune_key_length(tuning) * sizeof *words);
    TRY(tune_key_words(call, words));
    struct decision d = {call, tuning, .purpose = purpose, .words = words,
                         .obstacle = find_obstacle(call, purpose)};
    struct claim claim = {words, pthread_self(), NULL};

    brief_lock(&tuning->lock);
    bool is_settled = await_turn(&d);
    bool claims = !is_settled && !d.obstacle;
    if (claims) {
        claim.next = *claims_of(tuning);
        tuning->claims = &claim;
    }
    d.roster = tuning->roster;
    brief_unlock(&tuning->lock);

    kiln_status status = is_settled ? KILN_OK : protect(decide, &d);
    if (claims)
        withdraw(tuning, &claim);
    arena_release(&d.arena);
    *choice = d.choice;
    return status;
}

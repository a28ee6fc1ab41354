/* Which configs a call may take: those that the pin allows, that meet the constraints, that the
 * source's pruning keeps, and that a model of performance ranks best. */
#include "lib/tune/tune.h"

#include "autotune/mirror.h"
#include "base/bits.h"

#include <stdlib.h>
#include <string.h>

/* ---- Constraints ---- */

bool tune_meets_constraints(struct arena *arena, const struct call *call,
                            const struct config *config) {
    if (!config->conditions.count)
        return true;
    struct entry *entry = entry_new(arena, call);
    or_fail(tune_set(&entry->call, config, SET_PLAINLY, entry->room, NULL, &entry->setting));
    for (int i = 0; i < config->conditions.count; i++) {
        struct expr_value value;
        or_fail(formula_run(&config->conditions.items[i], entry->call.slots, &value));
        if (value.kind > KILN_ARG_UINT)
            fail(KILN_ERROR_ARGUMENT, "%s: a constraint is neither true nor false",
                 call->kernel->info.name);
        if (value.kind == KILN_ARG_NONE || !value.i)
            return false;
    }
    return true;
}

/* ---- Pruning ---- */

struct estimate {
    const struct config *config;
    double time;
    int order;
};

struct pruning {
    struct arena *arena;
    const struct call *call;
    const struct roster *roster;
    struct candidates candidates;
    struct estimate *estimates;
    int64_t keep; /* how many of them */
};

/* Triton passes positional arguments in a dict and the rest as keywords. Functions look for a
 * name in one place or in the other, and here find it in both, unless they cannot take it. */
static struct py_value *call_with_keywords(struct py *py, struct py_value *function,
                                           struct py_value **first, int count,
                                           struct py_value *dict) {
    const struct py_node *node = function->kind == PY_FUNCTION ? function->function->node : NULL;
    bool takes_any =
        !node || (node->count && node->items[node->count - 1]->passing == PY_VAR_KEYWORD);
    struct py_value **values =
        NEW_ARRAY(py_arena(py), struct py_value *, count + dict->table.count);
    const char **keywords = NEW_ARRAY(py_arena(py), const char *, dict->table.count);
    struct py_args args = {values, count, keywords, 0};
    for (int i = 0; i < count; i++)
        values[i] = first[i];
    for (const struct py_entry *e = dict->table.entries;
         e < dict->table.entries + dict->table.count; e++) {
        int place = 0;
        while (node && place < node->count && strcmp(node->items[place]->text, e->key->string) != 0)
            place++;
        if (node && place < node->count ? place < count : !takes_any)
            continue;
        keywords[args.keyword_count] = e->key->string;
        values[count + args.keyword_count++] = e->value;
    }
    return py_call(py, function, &args);
}

static struct py_value *arguments_of(struct py *py, const struct call *call, struct known known) {
    struct looking_glass *glass = NEW(py_arena(py), struct looking_glass);
    *glass =
        (struct looking_glass){.scope = &call->kernel->tuning->catalog.scope, .slots = call->slots};
    return mirror_arguments(py, glass, known);
}

void candidates_add(struct arena *arena, struct candidates *candidates,
                    const struct config *config) {
    for (int i = 0; i < candidates->configs.count; i++) {
        if (candidates->configs.items[i] == config)
            return;
    }
    PUSH(arena, candidates->configs, config);
}

static void prune_early(struct py *py, void *data) {
    struct pruning *pruning = data;
    struct tuning *tuning = pruning->call->kernel->tuning;
    struct candidates offered = pruning->candidates;
    struct py_value *objects = py_tuple(py, NULL, offered.configs.count);
    for (int i = 0; i < objects->count; i++)
        objects->items[i] = config_object(py, &tuning->catalog.scope, offered.configs.items[i]);
    struct py_value *first[] = {py_list(py, objects->items, objects->count),
                                arguments_of(py, pruning->call, (struct known){0})};
    struct py_value *kept =
        call_with_keywords(py, tuning->source->early_config_prune, first, 2, first[1]);
    kept = py_is_absent(kept) ? py_tuple(py, NULL, 0) : py_items(py, kept);
    pruning->candidates = (struct candidates){0};
    for (int i = 0; i < kept->count; i++) {
        /* The function may have changed the config, or made a new one. */
        struct draft draft = draft_of_object(py, &tuning->catalog.scope, kept->items[i]);
        draft.source_object = NULL;
        for (int j = 0; j < objects->count; j++) {
            if (objects->items[j] == kept->items[i])
                draft_inherit(py, &draft, offered.configs.items[j]);
        }
        draft_set_all(py, &draft, pruning->roster->pin);
        candidates_add(pruning->arena, &pruning->candidates,
                       catalog_add(py, &tuning->catalog, &draft));
    }
    if (!kept->count)
        fail(KILN_ERROR_ARGUMENT, "%s: early_config_prune left no config",
             tuning->kernel->info.name);
}

static void estimate_from_source(struct py *py, void *data) {
    struct pruning *pruning = data;
    const struct tuning *tuning = pruning->call->kernel->tuning;
    struct py_value *top_k =
        tuning->source->top_k ? py_unwrap(py, tuning->source->top_k) : py_float(py, 1);
    if (!pruning->keep && top_k->kind == PY_FLOAT && top_k->real >= 0 && top_k->real <= 1)
        pruning->keep = MAX((int64_t)(top_k->real * tuning->unpinned->configs.count), 1);
    else if (!pruning->keep)
        pruning->keep = MAX(py_as_int64(py, top_k), 1);
    for (int i = 0;
         pruning->candidates.configs.count > pruning->keep && i < pruning->candidates.configs.count;
         i++) {
        struct py_value *arguments =
            arguments_of(py, pruning->call, pruning->estimates[i].config->settings);
        pruning->estimates[i].time = py_as_double(
            py, call_with_keywords(py, tuning->source->perf_model, NULL, 0, arguments));
    }
}

static int estimate_from_host(struct pruning *pruning) {
    const kiln_tune_options *options = &pruning->call->kernel->tuning->options;
    int count = 0;
    for (int i = 0; i < pruning->candidates.configs.count; i++) {
        struct estimate estimate = pruning->estimates[i];
        struct entry *entry = entry_new(pruning->arena, pruning->call);
        or_fail(tune_set(&entry->call, estimate.config, SET_PLAINLY, entry->room, NULL,
                         &entry->setting));
        kiln_call view = call_view(&entry->call, &estimate.config->info);
        estimate.time = options->perf_model(options->user, &view);
        if (estimate.time >= 0)
            pruning->estimates[count++] = estimate;
    }
    if (!count)
        fail(KILN_ERROR_ARGUMENT, "%s: perf_model ruled out every config",
             pruning->call->kernel->info.name);
    return count;
}

static int by_time(const void *first, const void *second) {
    const struct estimate *a = first;
    const struct estimate *b = second;
    return a->time < b->time ? -1 : a->time > b->time ? 1 : a->order - b->order;
}

static void prune_by_model(struct pruning *pruning) {
    struct tuning *tuning = pruning->call->kernel->tuning;
    int count = pruning->candidates.configs.count;
    pruning->estimates = NEW_ARRAY(pruning->arena, struct estimate, count);
    pruning->keep = tuning->options.top_k;
    for (int i = 0; i < count; i++)
        pruning->estimates[i] = (struct estimate){pruning->candidates.configs.items[i], 0, i};
    if (tuning->options.perf_model)
        count = estimate_from_host(pruning);
    else
        or_fail(scope_run(&tuning->catalog.scope, estimate_from_source, pruning));
    qsort(pruning->estimates, (size_t)count, sizeof *pruning->estimates, by_time);
    pruning->candidates.configs.count = pruning->keep ? (int)MIN(count, pruning->keep) : count;
    for (int i = 0; i < pruning->candidates.configs.count; i++)
        pruning->candidates.configs.items[i] = pruning->estimates[i].config;
}

struct candidates tune_candidates(struct arena *arena, const struct call *call,
                                  const struct roster *roster) {
    struct tuning *tuning = call->kernel->tuning;
    struct pruning pruning = {.arena = arena, .call = call, .roster = roster};
    for (int i = 0; i < roster->configs.count; i++) {
        if (tune_meets_constraints(arena, call, roster->configs.items[i]))
            PUSH(arena, pruning.candidates.configs, roster->configs.items[i]);
    }
    if (!pruning.candidates.configs.count)
        fail(KILN_ERROR_ARGUMENT, "%s: no config meets the constraints for this call",
             call->kernel->info.name);
    if (tuning->source && tuning->source->early_config_prune)
        or_fail(scope_run(&tuning->catalog.scope, prune_early, &pruning));
    if (tuning->options.perf_model || (tuning->source && tuning->source->perf_model))
        prune_by_model(&pruning);
    return pruning.candidates;
}

/* ---- Winners that were stored as text ---- */

struct reading {
    struct tuning *tuning;
    const struct roster *roster;
    const char *text;
    const struct config *config;
};

static void read_tiling(struct py *py, void *data) {
    struct reading *reading = data;
    struct catalog *catalog = &reading->tuning->catalog;
    struct draft draft = draft_of_host(py, &catalog->scope, &(kiln_config){.text = reading->text});
    if (inductor_allows(reading->tuning->inductor, draft_values(&draft)))
        reading->config = catalog_add(py, catalog, &draft);
}

const struct config *tune_find_candidate(struct tuning *tuning, const struct roster *roster,
                                         struct candidates candidates, const char *text) {
    for (int i = 0; i < candidates.configs.count; i++) {
        if (!strcmp(candidates.configs.items[i]->info.text, text))
            return candidates.configs.items[i];
    }
    /* Descent reaches configs that no list has. */
    if (!tuning->inductor || !inductor_is_tiled(tuning->inductor))
        return NULL;
    struct reading reading = {tuning, roster, text, NULL};
    if (scope_run(&tuning->catalog.scope, read_tiling, &reading) == KILN_ERROR_MEMORY)
        fail_with(KILN_ERROR_MEMORY);
    return reading.config && config_agrees(reading.config, roster->pin) ? reading.config : NULL;
}

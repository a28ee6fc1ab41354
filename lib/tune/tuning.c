/* From a bound call to a launch. When the key has a choice, nothing here locks or allocates; all
 * that is slower is in the other files of this folder. */
#include "lib/tune/tune.h"

#include "base/bits.h"
#include "base/fork.h"
#include "base/hint.h"
#include "lib/arg.h"

#include <string.h>

/* ---- Heuristics ---- */

static bool may_flip(const struct formula *formula, struct expr_value value) {
    return value.kind == KILN_ARG_BOOL && !formula_is_constant(formula) &&
           formula->code.op != EXPR_IS_NONE;
}

static OUT_OF_LINE kiln_status run_heuristic_slowly(const struct call *call,
                                                    const struct heuristic *heuristic,
                                                    const struct formula *formula,
                                                    struct expr_value *value) {
    kiln_status status = formula_run_slowly(formula, call->slots, value);
    if (status == KILN_OK && value->kind > KILN_ARG_FLOAT && value->kind != KILN_ARG_DTYPE)
        status = arg_check(value->other);
    return error_within(status, "%s: the heuristic for '%s'", call->kernel->info.name,
                        heuristic->name);
}

static IN_LINE kiln_status run_heuristics(struct call *call, const struct heuristic *heuristics,
                                          const struct formula *formulas, int count,
                                          kiln_arg *results, struct flips *flips) {
    for (int i = 0; i < count; i++) {
        struct expr_value value = expr_run(&formulas[i].code, call->slots);
        if (RARELY(value.kind == EXPR_UNKNOWN)) {
            struct expr_value slow;
            TRY(run_heuristic_slowly(call, &heuristics[i], &formulas[i], &slow));
            value = slow;
        }
        if (flips && may_flip(&formulas[i], value) && flips->seen++ < 32)
            value.i ^= flips->mask >> (flips->seen - 1) & 1;
        expr_value_store(value, &results[i]);
        if (heuristics[i].slot >= 0)
            call->slots[heuristics[i].slot] = &results[i];
    }
    return KILN_OK;
}

static IN_LINE kiln_status run_outer(struct call *call, const struct tuning *tuning, kiln_arg *room,
                                     struct flips *flips) {
    return run_heuristics(call, tuning->outer.items, tuning->outer_formulas, tuning->outer.count,
                          room, flips);
}

kiln_status tune_run_outer(struct call *call, kiln_arg *room, struct flips *flips) {
    return run_outer(call, call->kernel->tuning, room, flips);
}

/* ---- Applying a config ---- */

struct derivation {
    struct catalog *catalog;
    const kiln_arg *results;
    const uint64_t *key;
    const struct config *config;
};

static void derive(struct py *py, void *data) {
    struct derivation *derivation = data;
    struct catalog *catalog = derivation->catalog;
    struct draft draft = draft_of_config(py, derivation->config);
    for (int i = 0; i < catalog->heuristics.count; i++) {
        if (catalog->heuristics.items[i].is_option)
            draft_set(py, &draft, catalog->heuristics.items[i].name, derivation->results[i]);
    }
    derivation->config = catalog_add(py, catalog, &draft);
    memo_put_or_fail(&catalog->index, derivation->key, 3, (void *)derivation->config);
}

/* Heuristics have set options such as num_warps, which makes it another config. */
static OUT_OF_LINE kiln_status take_options(struct catalog *catalog, const kiln_arg *results,
                                            const struct config **config) {
    uint64_t key[3] = {(uintptr_t)*config};
    for (int i = 0; i < catalog->heuristics.count; i++) {
        if (catalog->heuristics.items[i].is_option) {
            key[1] = memo_hash((uint64_t[]){key[1], results[i].as.u}, 2);
            key[2] = key[2] * 33 + results[i].kind;
        }
    }
    struct derivation derivation = {catalog, results, key, *config};
    *config = memo_get(&catalog->index, key, 3);
    if (*config)
        return KILN_OK;
    TRY(scope_run(&catalog->scope, derive, &derivation));
    *config = derivation.config;
    return KILN_OK;
}

static OUT_OF_LINE kiln_status record_hooks(struct call *call, enum setting_kind kind,
                                            kiln_arg *room, struct setting *setting) {
    struct tuning *tuning = call->kernel->tuning;
    const struct config *config = setting->config;
    struct py_value *hooks[SCRIPT_PARTS] = {config->source_hook};
    if (kind == SET_FOR_TRIAL && tuning->source) {
        hooks[SCRIPT_PRE_HOOK] = tuning->options.pre_hook ? NULL : tuning->source->pre_hook;
        hooks[SCRIPT_POST_HOOK] = tuning->options.post_hook ? NULL : tuning->source->post_hook;
    }
    if (!hooks[SCRIPT_CONFIG_HOOK] && !hooks[SCRIPT_PRE_HOOK] && !hooks[SCRIPT_POST_HOOK])
        return KILN_OK;
    kiln_status status = script_record(&tuning->catalog.scope, config, config->settings,
                                       call->slots, hooks, false, &setting->script);
    if (status != KILN_OK)
        return error_within(status, "%s: a hook in the source", call->kernel->info.name);
    script_set_blocks(setting->script, call->slots, room + tuning->room - SCRIPT_MAX_BLOCKS);
    return KILN_OK;
}

static IN_LINE kiln_status set(struct call *call, struct tuning *tuning,
                               const struct config *config, enum setting_kind kind, kiln_arg *room,
                               struct flips *flips, struct setting *setting) {
    struct catalog *catalog = &tuning->catalog;
    kiln_arg *results = room + tuning->outer.count;
    *setting = (struct setting){config, NULL};
    grid_row_assign(config->row, call->slots);
    TRY(run_heuristics(call, catalog->heuristics.items, config->heuristics,
                       catalog->heuristics.count, results, flips));
    if (RARELY(tuning->has_option_heuristics))
        TRY(take_options(catalog, results, &setting->config));
    if (RARELY(config->source_hook || kind == SET_FOR_TRIAL))
        return record_hooks(call, kind, room, setting);
    return KILN_OK;
}

kiln_status tune_set(struct call *call, const struct config *config, enum setting_kind kind,
                     kiln_arg *room, struct flips *flips, struct setting *setting) {
    return set(call, call->kernel->tuning, config, kind, room, flips, setting);
}

kiln_status tune_config_hook(const struct call *call, struct setting setting, struct stage *stage) {
    const kiln_config *config = &setting.config->info;
    TRY(stage_play(stage, setting.script, SCRIPT_CONFIG_HOOK, call->slots));
    if (!config->pre_hook)
        return KILN_OK;
    kiln_call view = call_view(call, config);
    return tune_blame_hook(call, "a config's pre_hook", config->pre_hook(config->user, &view));
}

kiln_status tune_blame_hook(const struct call *call, const char *hook, kiln_status status) {
    if (status == KILN_OK)
        return KILN_OK;
    return error_set(status, "%s: %s gave %s", call->kernel->info.name, hook,
                     kiln_status_name(status));
}

static OUT_OF_LINE kiln_status run_config_hook(const struct call *call, struct setting setting) {
    struct stream_rig rig = stream_rig_of(call->kernel->runtime, call->stream);
    struct stage stage = {.rig = &rig.rig};
    kiln_status status = tune_config_hook(call, setting, &stage);
    stage_release(&stage);
    return status;
}

/* ---- Grids ---- */

kiln_status tune_ask_row(struct tuning *tuning, const struct config *config) {
    struct grid_row *row = config->row;
    if (row->was_asked)
        return KILN_OK;
    int64_t grid[3] = {1, 1, 1};
    TRY(tune_blame_hook(&(struct call){.kernel = tuning->kernel}, "row_grid",
                        tuning->options.row_grid(tuning->options.user, &config->info, grid)));
    brief_lock(&tuning->lock);
    if (!row->was_asked)
        memcpy(row->info.fixed, grid, sizeof grid);
    row->was_asked = true;
    brief_unlock(&tuning->lock);
    return KILN_OK;
}

static OUT_OF_LINE kiln_status ask_for_grid(const struct call *call, const struct config *config,
                                            int64_t grid[3]) {
    struct tuning *tuning = call->kernel->tuning;
    if (tuning->options.row_grid) {
        TRY(tune_ask_row(tuning, config));
        memcpy(grid, config->row->info.fixed, sizeof config->row->info.fixed);
        return KILN_OK;
    }
    if (!tuning->options.call_grid)
        return error_set(
            KILN_ERROR_ARGUMENT,
            "%s has no grid for the config (%s): give one at registration or with the launch",
            call->kernel->info.name, config->info.text);
    kiln_call view = call_view(call, &config->info);
    grid[0] = grid[1] = grid[2] = 1;
    return tune_blame_hook(call, "call_grid",
                           tuning->options.call_grid(tuning->options.user, &view, grid));
}

static IN_LINE kiln_status find_grid(const struct call *call, const struct config *config,
                                     int64_t grid[3]) {
    if (call_has_grid(call)) {
        memcpy(grid, call->options->grid, sizeof call->options->grid);
        return KILN_OK;
    }
    if (RARELY(!config->row->has_grid))
        return ask_for_grid(call, config, grid);
    kiln_status status = grid_evaluate(config->row, call->slots, grid);
    return RARELY(status) ? error_within(status, "%s", call->kernel->info.name) : KILN_OK;
}

kiln_status tune_grid(const struct call *call, const struct config *config, int64_t grid[3]) {
    return find_grid(call, config, grid);
}

/* ---- Keys ----
 *
 * A key's words are its values, and then a hash of their kinds and of the call's dtypes. */

static int64_t bucket_of(int64_t value) {
    return value > 2 && value <= INT64_C(1) << 62 ? INT64_C(1) << ceil_log2((uint64_t)value)
                                                  : value;
}

static IN_LINE kiln_status key_value(const struct call *call, const struct tuning *tuning,
                                     int index, struct expr_value *value) {
    *value = expr_run(&tuning->key.items[index].code, call->slots);
    if (RARELY(value->kind == EXPR_UNKNOWN)) {
        struct expr_value slow;
        kiln_status status = formula_run_slowly(&tuning->key.items[index], call->slots, &slow);
        if (status != KILN_OK)
            return error_within(status, "%s: its key", call->kernel->info.name);
        *value = slow;
    }
    if (tuning->options.flags & KILN_TUNE_BUCKETS && value->kind == KILN_ARG_INT)
        value->i = bucket_of(value->i);
    return KILN_OK;
}

static OUT_OF_LINE uint64_t word_of(const kiln_arg *arg) {
    if (arg_is_memory(arg))
        return arg->dtype;
    if (arg->kind == KILN_ARG_STRING)
        return hash_bytes(arg->as.string, strlen(arg->as.string));
    return arg_digest(arg).low;
}

static IN_LINE kiln_status key_words(const struct call *call, const struct tuning *tuning,
                                     uint64_t *words) {
    uint64_t types = call->dtypes;
    for (int i = 0; i < tuning->key.count; i++) {
        struct expr_value value;
        TRY(key_value(call, tuning, i, &value));
        bool is_in_line = value.kind <= KILN_ARG_FLOAT || value.kind == KILN_ARG_DTYPE;
        words[i] = RARELY(!is_in_line) ? word_of(value.other) : (uint64_t)value.i;
        types = types * 33 + value.kind;
    }
    words[tuning->key.count] = types;
    return KILN_OK;
}

kiln_status tune_key_words(const struct call *call, uint64_t *words) {
    return key_words(call, call->kernel->tuning, words);
}

struct key tune_key_describe(struct arena *arena, const struct call *call) {
    const struct tuning *tuning = call->kernel->tuning;
    struct text text = {.arena = arena};
    struct text family = {.arena = arena};
    VECTOR(int64_t) integers = {0};
    for (int i = 0; i < tuning->key.count; i++) {
        struct expr_value value;
        kiln_arg arg;
        or_fail(key_value(call, tuning, i, &value));
        expr_value_store(value, &arg);
        text_format(&text, "%s%s=", i ? ", " : "", tuning->key_names.items[i]);
        text_format(&family, "%s%s=", i ? ", " : "", tuning->key_names.items[i]);
        arg_describe(&text, &arg);
        if (value.kind == KILN_ARG_INT) {
            PUSH(arena, integers, value.i);
            text_add(&family, "?");
        } else {
            arg_describe(&family, &arg);
        }
    }
    struct text types = {.arena = arena};
    for (int i = 0; i < tuning->typed.count; i++) {
        int slot = tuning->typed.items[i];
        const char *separator = types.length ? ", " : text.length ? "; " : "";
        if (call->slots[slot]->dtype)
            text_format(&types, "%s%s:%s", separator, call->kernel->names[slot],
                        kiln_dtype_name(call->slots[slot]->dtype));
    }
    text_add(&text, text_string(&types));
    text_add(&family, text_string(&types));
    return (struct key){text_string(&text), text_string(&family), integers.items, integers.count};
}

/* ---- Launching ---- */

static OUT_OF_LINE kiln_status choose_slowly(const struct call *call, const struct choice *known,
                                             const struct config **config) {
    struct choice choice;
    if (known && tune_still_holds(call, known)) {
        *config = known->config;
        return KILN_OK;
    }
    TRY(tune_choose(call, TO_LAUNCH, &choice));
    *config = choice.config;
    return KILN_OK;
}

static IN_LINE kiln_status choose(const struct call *call, struct tuning *tuning, uint64_t *words,
                                  const struct config **config) {
    if (call->options->config)
        return tune_intern(tuning, call->options->config, config);
    *config = atomic_load_explicit(&tuning->roster, memory_order_acquire)->only;
    if (*config)
        return KILN_OK;
    TRY(key_words(call, tuning, words));
    const struct choice *choice = memo_get(&tuning->choices, words, tune_key_length(tuning));
    if (RARELY(!choice || choice->term != FOR_GOOD))
        return choose_slowly(call, choice, config);
    *config = choice->config;
    return KILN_OK;
}

/* The generic binary stands in while the call's own is compiled. */
static OUT_OF_LINE kiln_status launch_without_compiling(const struct call *call,
                                                        const struct config *config,
                                                        const int64_t grid[3]) {
    const struct variant *own;
    const struct variant *generic = NULL;
    TRY(variant_peek(call, &config->info, 0, &own));
    if (!own && !kernel_freezing(call->kernel))
        TRY(variant_peek(call, &config->info, VARIANT_GENERIC, &generic));
    if (generic)
        TRY(background_compile(call, config));
    return launch_call(call, &config->info, grid, generic ? VARIANT_GENERIC : 0, 0);
}

kiln_status tuning_launch(struct call *call) {
    struct tuning *tuning = call->kernel->tuning;
    kiln_arg *room = alloca(tune_room(tuning) + (size_t)tune_key_length(tuning) * sizeof(uint64_t));
    const struct config *config;
    struct setting setting;
    int64_t grid[3];
    TRY(run_outer(call, tuning, room, NULL));
    TRY(choose(call, tuning, (uint64_t *)(room + tuning->room), &config));
    TRY(set(call, tuning, config, SET_PLAINLY, room, NULL, &setting));
    TRY(find_grid(call, config, grid));
    if (RARELY(setting.script || config->info.pre_hook))
        TRY(run_config_hook(call, setting));
    if (RARELY(tuning->options.flags & KILN_COMPILE_IN_BACKGROUND))
        return launch_without_compiling(call, setting.config, grid);
    return launch_call(call, &setting.config->info, grid, 0, 0);
}

kiln_status tuning_apply(struct call *call,
                         kiln_status (*then)(const struct call *call, const kiln_config *config,
                                             void *data),
                         void *data) {
    struct tuning *tuning = call->kernel->tuning;
    kiln_arg *room = alloca(tune_room(tuning));
    const struct config *config = tuning->roster->configs.items[0];
    struct setting setting;
    TRY(tune_run_outer(call, room, NULL));
    if (call->options->config)
        TRY(tune_intern(tuning, call->options->config, &config));
    TRY(tune_set(call, config, SET_PLAINLY, room, NULL, &setting));
    return then(call, &setting.config->info, data);
}

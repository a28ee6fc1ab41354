/* Registration. The source's decorators and the host's options become a catalog of configs with
 * their rows, the heuristics on either side of the choice, and the key. What the host gives
 * replaces what the source says, part by part. */
#include "lib/tune/tune.h"

#include "base/api.h"
#include "base/bits.h"
#include "base/heap.h"
#include "lib/python.h"

#include <string.h>

enum {
    DEFAULT_KEY_LIMIT = 256,
    DEFAULT_MEASURE_MS = 40,
    DEFAULT_DESCENT_MS = 600,
    ALL_FLAGS = 2 * KILN_COMPILE_IN_BACKGROUND - 1
};

#define DEFAULT_COPY_LIMIT (UINT64_C(4) << 30)

struct setup {
    struct tuning *tuning;
    const kiln_kernel_options *options;
    const struct tl_kernel *source; /* NULL for another language */
    int autotune_layer;             /* or -1 */
    bool *supplies, *is_configured, *is_computed;
    struct inductor *inductor;
    VECTOR(struct draft) drafts;
    struct hasher hasher;
};

/* ---- The scope ---- */

static kiln_status run_in_module(void *owner, struct arena *scratch,
                                 void (*body)(struct py *py, void *data), void *data) {
    const kiln_kernel *kernel = owner;
    return module_run(kernel->module, scratch, body, data);
}

static struct py_value *to_python(void *owner, const kiln_arg *arg) {
    const kiln_kernel *kernel = owner;
    return arg_to_python(kernel->module, arg);
}

static kiln_arg from_python(void *owner, struct arena *arena, struct py_value *value) {
    const kiln_kernel *kernel = owner;
    const struct scope *scope = &kernel->tuning->catalog.scope;
    struct tl_names globals = {scope->mentions.items, scope->mentions.count};
    return arg_from_python(kernel, globals, arena, value);
}

static void open_scope(struct setup *setup) {
    const kiln_kernel *kernel = setup->tuning->kernel;
    struct catalog *catalog = &setup->tuning->catalog;
    struct arena *arena = &catalog->scope.arena;
    const kiln_arg **fixed = NEW_ARRAY(arena, const kiln_arg *, kernel->slot_count);
    for (int slot = 0; slot < kernel->slot_count; slot++) {
        const struct parameter *parameter = &kernel->parameters.items[slot];
        if (parameter->info.supplier == KILN_FROM_REGISTRATION) {
            fixed[slot] = &parameter->value;
            hasher_add_int(&setup->hasher, slot);
            arg_hash(&setup->hasher, fixed[slot]);
        }
    }
    catalog->scope.fixed = fixed;
    setup->tuning->supplies = setup->supplies = NEW_ARRAY(arena, bool, kernel->slot_count);
    catalog->grid = (struct grid_table){
        .scope = &catalog->scope,
        .defaults = kernel->defaults,
        .is_configured = setup->is_configured = NEW_ARRAY(arena, bool, kernel->slot_count),
        .is_computed = setup->is_computed = NEW_ARRAY(arena, bool, kernel->slot_count),
    };
}

/* ---- Decorators ---- */

static bool has_own_configs(const struct setup *setup) {
    return setup->options->config_count || setup->tuning->options.space;
}

/* A decorator that could not be evaluated is no obstacle to a host that stands in for it. */
static void check_layers(struct setup *setup) {
    setup->autotune_layer = -1;
    for (int i = 0; setup->source && i < setup->source->layer_count; i++) {
        const struct tl_layer *layer = &setup->source->layers[i];
        bool gives_configs = layer->kind == TL_LAYER_AUTOTUNE || layer->kind == TL_LAYER_INDUCTOR;
        if (layer->problem && !has_own_configs(setup) &&
            (gives_configs || !setup->options->bound_count))
            fail(layer->status, "%s", layer->problem);
        if (layer->kind != TL_LAYER_AUTOTUNE)
            continue;
        if (setup->autotune_layer >= 0)
            py_node_fail(KILN_ERROR_COMPILE, setup->source->node,
                         "a kernel can have only one autotune");
        setup->autotune_layer = i;
        setup->tuning->source = layer->problem ? NULL : &layer->autotune;
    }
}

static void add_heuristic(struct setup *setup, const struct tl_heuristic *given, bool is_outer) {
    struct tuning *tuning = setup->tuning;
    struct scope *scope = &tuning->catalog.scope;
    struct heuristic heuristic = {given->name, scope_find(scope, given->name),
                                  config_is_option(given->name), given->function};
    if (heuristic.slot >= 0 && scope->fixed[heuristic.slot])
        return;
    if (heuristic.slot < 0 && !heuristic.is_option)
        py_node_fail(KILN_ERROR_COMPILE, setup->source->node,
                     "a heuristic sets '%s', which is no parameter of the kernel", given->name);
    if (tuning->room++ == TUNING_MAX_HEURISTICS)
        fail(KILN_ERROR_LIMIT, "the kernel has more than TUNING_MAX_HEURISTICS (%d) heuristics",
             TUNING_MAX_HEURISTICS);
    is_outer &= !heuristic.is_option;
    tuning->has_option_heuristics |= heuristic.is_option;
    if (heuristic.slot >= 0) {
        setup->supplies[heuristic.slot] = true;
        setup->is_computed[heuristic.slot] |= !is_outer;
    }
    if (is_outer)
        PUSH(&scope->arena, tuning->outer, heuristic);
    else
        PUSH(&scope->arena, tuning->catalog.heuristics, heuristic);
}

static void read_heuristics(struct py *py, struct setup *setup) {
    struct tuning *tuning = setup->tuning;
    struct scope *scope = &tuning->catalog.scope;
    for (int i = 0; setup->source && i < setup->source->layer_count; i++) {
        const struct tl_layer *layer = &setup->source->layers[i];
        for (int j = 0; j < layer->heuristic_count; j++)
            add_heuristic(setup, &layer->heuristics[j], i < setup->autotune_layer);
    }
    struct formula *formulas = NEW_ARRAY(&scope->arena, struct formula, tuning->outer.count);
    for (int i = 0; i < tuning->outer.count; i++)
        formulas[i] =
            formula_of_function(py, scope, (struct known){0}, tuning->outer.items[i].function);
    tuning->outer_formulas = formulas;
}

/* ---- Configs ---- */

static void note_names(struct py *py, struct setup *setup, const struct draft *draft) {
    for (int i = 0; i < draft->values.count; i++) {
        int slot = config_slot(py, &setup->tuning->catalog.scope, draft->values.items[i].name);
        if (slot >= 0)
            setup->is_configured[slot] = setup->supplies[slot] = true;
    }
}

static void add_draft(struct py *py, const struct draft *draft, void *data) {
    struct setup *setup = data;
    note_names(py, setup, draft);
    if (catalog_rejects(py, &setup->tuning->catalog, draft))
        return;
    if (setup->drafts.count == CATALOG_MAX_CONFIGS)
        fail(KILN_ERROR_LIMIT, "the kernel has more than CATALOG_MAX_CONFIGS (%d) configs",
             CATALOG_MAX_CONFIGS);
    struct draft copy = *draft;
    copy.values.items = arena_copy(py_arena(py), draft->values.items, (size_t)draft->values.count,
                                   sizeof(kiln_named));
    copy.values.capacity = copy.values.count;
    PUSH(py_arena(py), setup->drafts, copy);
}

static void gather_drafts(struct py *py, struct setup *setup) {
    struct tuning *tuning = setup->tuning;
    struct scope *scope = &tuning->catalog.scope;
    if (has_own_configs(setup)) {
        for (uint32_t i = 0; i < setup->options->config_count; i++) {
            struct draft draft = tune_draft(py, tuning, &setup->options->configs[i]);
            add_draft(py, &draft, setup);
        }
        if (tuning->options.space)
            config_each_point(py, scope,
                              config_read_keywords(py, scope, "space", tuning->options.space),
                              add_draft, setup);
    } else if (setup->inductor) {
        tuning->inductor = setup->inductor;
        inductor_each_candidate(py, setup->inductor,
                                tuning->kernel->runtime->device->kind != KILN_DEVICE_CPU, add_draft,
                                setup);
    } else if (tuning->source) {
        for (int i = 0; i < tuning->source->config_count; i++) {
            struct draft draft = draft_of_object(py, scope, tuning->source->configs[i].object);
            add_draft(py, &draft, setup);
        }
    } else {
        add_draft(py, &(struct draft){0}, setup);
    }
    if (!setup->drafts.count)
        fail(KILN_ERROR_ARGUMENT, "the space and the constraints leave no config");
}

static void read_grid(struct py *py, struct setup *setup) {
    const kiln_tune_options *options = &setup->tuning->options;
    struct grid_table *table = &setup->tuning->catalog.grid;
    const char *text = setup->options->grid;
    if (!!text + !!options->row_grid + !!options->call_grid > 1)
        fail(KILN_ERROR_ARGUMENT, "give only one of grid, row_grid and call_grid");
    hasher_add_string(&setup->hasher, text);
    if (text) {
        table->axes = grid_parse(py, table->scope, text);
    } else if (setup->inductor && !options->row_grid && !options->call_grid) {
        table->text_for_row = inductor_grid;
        table->data = setup->inductor;
    }
}

static bool descends(const struct tuning *tuning) {
    const struct inductor *inductor = tuning->inductor;
    uint32_t flags = tuning->options.flags;
    if (!inductor || !inductor_is_tiled(inductor) || inductor->is_deterministic ||
        flags & KILN_TUNE_NO_DESCENT)
        return false;
    return inductor->wants_descent || flags & KILN_TUNE_DESCEND ||
           (tuning->kernel->runtime->device->kind == KILN_DEVICE_CUDA &&
            tuning->unpinned->configs.count > 1);
}

void tune_finish_roster(struct tuning *tuning, struct roster *roster) {
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, &tuning->setup, sizeof tuning->setup);
    known_hash(&hasher, roster->pin);
    for (int i = 0; i < roster->configs.count; i++)
        hasher_add_string(&hasher, roster->configs.items[i]->info.text);
    roster->identity = hasher_finish(&hasher);
    roster->descends = descends(tuning);
    const struct config *first = roster->configs.items[0];
    if (roster->configs.count == 1 && !roster->descends && !first->conditions.count)
        roster->only = first;
}

static struct roster *list_configs(struct py *py, struct setup *setup) {
    struct tuning *tuning = setup->tuning;
    struct catalog *catalog = &tuning->catalog;
    struct roster *roster = NEW(&catalog->scope.arena, struct roster);
    bool has_hooks = tuning->source && (tuning->source->pre_hook || tuning->source->post_hook);
    for (int i = 0; i < setup->drafts.count; i++) {
        int before = catalog->count;
        const struct config *config = catalog_add(py, catalog, &setup->drafts.items[i]);
        if (catalog->count > before)
            PUSH(&catalog->scope.arena, roster->configs, config);
        has_hooks |= config->source_hook != NULL;
    }
    /* Pruning can bring in a config with a hook. */
    if (has_hooks || (tuning->source && tuning->source->early_config_prune))
        tuning->room += SCRIPT_MAX_BLOCKS;
    tuning->listed_rows = catalog->grid.rows.count;
    tuning->rows = catalog->grid.rows.items;
    return roster;
}

/* ---- The key ---- */

static void add_to_key(struct tuning *tuning, struct formula formula, const char *name) {
    if (tuning->key.count == TUNING_MAX_KEY_LENGTH)
        fail(KILN_ERROR_LIMIT, "the key has more than TUNING_MAX_KEY_LENGTH (%d) values",
             TUNING_MAX_KEY_LENGTH);
    PUSH(&tuning->catalog.scope.arena, tuning->key_names, name);
    PUSH(&tuning->catalog.scope.arena, tuning->key, formula);
}

static void read_key(struct py *py, struct setup *setup) {
    struct tuning *tuning = setup->tuning;
    struct scope *scope = &tuning->catalog.scope;
    bool *is_late = NEW_ARRAY(py_arena(py), bool, scope->count);
    for (int slot = 0; slot < scope->count; slot++) {
        enum rule_kind kind = tuning->kernel->rules[slot].kind;
        is_late[slot] = setup->is_configured[slot] || setup->is_computed[slot];
        if (slot < tuning->kernel->parameter_count && (kind == RULE_ANY || kind == RULE_NATIVE) &&
            !is_late[slot] && !scope->fixed[slot])
            PUSH(&scope->arena, tuning->typed, (uint16_t)slot);
    }
    if (setup->options->key) {
        const struct py_node *list = formula_parse(py, scope, "key", setup->options->key, NULL);
        for (int i = 0; i < list->count; i++) {
            const struct py_node *item = list->items[i];
            const char *late = formula_find_slot(scope, item, is_late);
            if (late)
                fail(KILN_ERROR_ARGUMENT,
                     "the key names '%s', which has no value until a config is chosen", late);
            if (item->kind == NODE_NAME && scope_find(scope, item->text) < 0)
                fail(KILN_ERROR_ARGUMENT, "the key names '%s', which is no parameter", item->text);
            add_to_key(tuning, formula_of_expression(py, scope, (struct known){0}, item),
                       formula_text(scope, item));
        }
        return;
    }
    /* As in Triton, a name that is not there is passed over. */
    for (int i = 0; tuning->source && i < tuning->source->key.count; i++) {
        int slot = scope_find(scope, tuning->source->key.items[i]);
        if (slot >= 0 && !is_late[slot])
            add_to_key(tuning, formula_of_slot(scope, slot), scope->names[slot]);
    }
}

static void mark_resets(const struct scope *scope, struct tl_names names, bool *resets) {
    for (int i = 0; i < names.count; i++) {
        int slot = scope_find(scope, names.items[i]);
        if (slot >= 0)
            resets[slot] = true;
    }
}

static void read_resets(struct py *py, struct setup *setup) {
    struct tuning *tuning = setup->tuning;
    struct scope *scope = &tuning->catalog.scope;
    bool *resets = NEW_ARRAY(&scope->arena, bool, scope->count);
    tuning->resets = resets;
    if (tuning->source)
        mark_resets(scope, tuning->source->reset_to_zero, resets);
    if (setup->inductor)
        mark_resets(
            scope,
            tl_read_names(py, tl_entry(py, setup->source->inductor->triton_meta, "reset_to_zero")),
            resets);
    if (!tuning->options.reset_to_zero)
        return;
    const struct py_node *list =
        formula_parse(py, scope, "reset_to_zero", tuning->options.reset_to_zero, NULL);
    for (int i = 0; i < list->count; i++) {
        int slot = list->items[i]->kind == NODE_NAME ? scope_find(scope, list->items[i]->text) : -1;
        if (slot < 0)
            py_node_fail(KILN_ERROR_ARGUMENT, list->items[i],
                         "this is not the name of a parameter");
        resets[slot] = true;
    }
}

/* ---- The whole ---- */

static void hash_surroundings(struct setup *setup) {
    const struct tuning *tuning = setup->tuning;
    const kiln_kernel *kernel = tuning->kernel;
    const uint32_t effort =
        KILN_TUNE_COMPARE | KILN_TUNE_EXHAUSTIVE | KILN_TUNE_DESCEND | KILN_TUNE_NO_DESCENT;
    struct hasher *hasher = &setup->hasher;
    hasher_add(hasher, &kernel->fingerprint, sizeof kernel->fingerprint);
    hasher_add(hasher, &kernel->runtime->toolchain.identity, sizeof(struct digest));
    hasher_add_string(hasher, kernel->runtime->device->identity);
    hasher_add_int(hasher, tuning->options.flags & effort);
    hasher_add_string(hasher, tuning->options.constraints);
    hasher_add_string(hasher, setup->options->block);
    hasher_add_string(hasher, setup->options->shared);
    hasher_add_string(hasher, kernel->info.name);
    if (setup->inductor)
        hasher_add(hasher, setup->inductor->sizes, sizeof setup->inductor->sizes);
}

static void set_up(struct py *py, void *data) {
    struct setup *setup = data;
    struct tuning *tuning = setup->tuning;
    struct scope *scope = &tuning->catalog.scope;
    open_scope(setup);
    check_layers(setup);
    if (setup->source && setup->source->inductor) {
        setup->inductor = NEW(&scope->arena, struct inductor);
        *setup->inductor = inductor_read(py, scope, setup->source);
    }
    read_heuristics(py, setup);
    read_grid(py, setup);
    if (tuning->options.constraints)
        tuning->catalog.constraints = formula_parse(
            py, scope, "constraints", tuning->options.constraints, config_option_names);
    gather_drafts(py, setup);
    struct roster *roster = list_configs(py, setup);
    read_key(py, setup);
    read_resets(py, setup);
    hash_surroundings(setup);
    tuning->setup = hasher_finish(&setup->hasher);
    tuning->roster = tuning->unpinned = roster;
    tune_finish_roster(tuning, roster);
}

static kiln_status read_options(kiln_tune_options *options, const kiln_kernel_options *given) {
    TRY(SIZED_READ(options, given->tuning, kiln_tune_options));
    if (given->config_count && !given->configs)
        return api_null_error("kiln_kernel_register", "options->configs");
    TRY(sized_check_flags(options->flags, ALL_FLAGS, "kiln_tune_options"));
    options->key_limit = options->key_limit ? options->key_limit : DEFAULT_KEY_LIMIT;
    options->measure_ms = options->measure_ms ? options->measure_ms : DEFAULT_MEASURE_MS;
    options->descent_ms = options->descent_ms ? options->descent_ms : DEFAULT_DESCENT_MS;
    options->copy_limit = options->copy_limit ? options->copy_limit : DEFAULT_COPY_LIMIT;
    return KILN_OK;
}

kiln_status tuning_create(kiln_kernel *kernel, const kiln_kernel_options *options) {
    struct tuning *tuning = kernel->tuning = heap_alloc(1, sizeof *tuning);
    if (!tuning)
        return KILN_ERROR_MEMORY;
    pthread_mutex_init(&tuning->lock, NULL);
    tuning->kernel = kernel;
    tuning->catalog.scope = (struct scope){
        .count = kernel->slot_count,
        .names = kernel->names,
        .module = kernel->module->file,
        .owner = kernel,
        .run = run_in_module,
        .to_python = to_python,
        .from_python = from_python,
    };
    TRY(read_options(&tuning->options, options));
    struct setup setup = {
        .tuning = tuning, .options = options, .source = kernel_triton_source(kernel)};
    hasher_start(&setup.hasher);
    kiln_status status = scope_run(&tuning->catalog.scope, set_up, &setup);
    tuning->options.space = tuning->options.constraints = tuning->options.reset_to_zero = NULL;
    TRY(error_within(status, "%s", kernel->info.name));
    for (int i = 0; tuning->options.row_grid && i < tuning->unpinned->configs.count; i++)
        TRY(tune_ask_row(tuning, tuning->unpinned->configs.items[i]));
    return KILN_OK;
}

void tuning_stop(struct tuning *tuning) {
    background_close(tuning);
}

void tuning_destroy(struct tuning *tuning) {
    if (!tuning)
        return;
    memo_release(&tuning->choices, NULL);
    memo_release(&tuning->distinct_choices, NULL);
    arena_release(&tuning->arena);
    catalog_release(&tuning->catalog);
    pthread_mutex_destroy(&tuning->lock);
    heap_free(tuning);
}

bool tuning_supplies(const struct tuning *tuning, int slot) {
    return tuning->supplies[slot];
}

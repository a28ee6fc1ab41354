#include "autotune/config.h"

#include "autotune/argument.h"
#include "base/bits.h"
#include "codegen/triton/kernel.h"

#include <string.h>

enum option {
#define AS_ENUM(id, name, initial, least, most) OPTION_##id,
    CONFIG_OPTIONS(AS_ENUM)
#undef AS_ENUM
    OPTION_COUNT
};

const char *const config_option_names[] = {
#define AS_NAME(id, name, initial, least, most) name,
    CONFIG_OPTIONS(AS_NAME)
#undef AS_NAME
        NULL};

static const struct {
    int initial, least, most;
} option_ranges[] = {
#define AS_RANGE(id, name, initial, least, most) {initial, least, most},
    CONFIG_OPTIONS(AS_RANGE)
#undef AS_RANGE
};

bool config_is_option(const char *name) {
    for (int i = 0; i < OPTION_COUNT; i++) {
        if (!strcmp(name, config_option_names[i]))
            return true;
    }
    return false;
}

int config_slot(struct py *py, const struct scope *scope, const char *name) {
    int slot = scope_find(scope, name);
    if (slot >= 0 && scope->fixed[slot])
        fail(KILN_ERROR_ARGUMENT, "a config sets '%s', which already has a bound value", name);
    if (slot >= 0 || config_is_option(name))
        return slot;
    struct py_suggestion suggestion = {.wanted = name};
    for (int i = 0; i < scope->count; i++)
        py_suggest(&suggestion, scope->names[i]);
    for (int i = 0; i < OPTION_COUNT; i++)
        py_suggest(&suggestion, config_option_names[i]);
    fail(KILN_ERROR_ARGUMENT, "a config sets '%s', which is no parameter of the kernel%s", name,
         py_suggestion_text(py, &suggestion));
}

/* ---- Drafts ---- */

void draft_set(struct py *py, struct draft *draft, const char *name, kiln_arg value) {
    for (int i = 0; i < draft->values.count; i++) {
        if (!strcmp(draft->values.items[i].name, name)) {
            draft->values.items[i].value = value;
            return;
        }
    }
    PUSH(py_arena(py), draft->values, (kiln_named){name, value});
}

void draft_set_all(struct py *py, struct draft *draft, struct known values) {
    for (int i = 0; i < values.count; i++)
        draft_set(py, draft, values.values[i].name, values.values[i].value);
}

void draft_set_dict(struct py *py, struct scope *scope, struct draft *draft,
                    struct py_value *dict) {
    if (dict->kind != PY_DICT)
        py_raise(py, "TypeError", "a config's values must be a dict, not %s", py_type_name(dict));
    for (int i = 0; i < dict->table.count; i++) {
        const struct py_entry *entry = &dict->table.entries[i];
        draft_set(py, draft, py_as_string(py, entry->key),
                  scope->from_python(scope->owner, py_arena(py), entry->value));
    }
}

struct py_value *config_read_keywords(struct py *py, struct scope *scope, const char *what,
                                      const char *text) {
    /* A run in scratch leaves nothing behind, so the tree need not last. */
    const char *call = arena_format(py_arena(py), "dict(%s\n)", text);
    const char *path = arena_format(py_arena(py), "<%s>", what);
    const struct py_node *node =
        py_parse_expression(py_arena(py), py_source_decode(py_arena(py), path, call, strlen(call)));
    scope_note_mentions(py, scope, node, false);
    struct py_frame *frame = formula_frame(py, scope);
    py_scope_set(py, &frame->locals, "dict", py_builtin(py, "dict"));
    py_enter(frame);
    struct py_value *dict = py_eval(frame, node);
    py_leave(frame);
    if (dict->kind != PY_DICT)
        fail(KILN_ERROR_ARGUMENT, "the %s must be keyword arguments, not '%s'", what, text);
    return dict;
}

struct draft draft_of_config(struct py *py, const struct config *config) {
    struct draft draft = {.pre_hook = config->info.pre_hook,
                          .user = config->info.user,
                          .source_hook = config->source_hook};
    draft_set_all(py, &draft, config->settings);
    return draft;
}

void draft_inherit(struct py *py, struct draft *draft, const struct config *config) {
    draft->pre_hook = config->info.pre_hook;
    draft->user = config->info.user;
    for (int i = OPTION_FUSION; i < OPTION_COUNT; i++) {
        const kiln_arg *value = known_find(config->settings, config_option_names[i]);
        if (value && !known_find(draft_values(draft), config_option_names[i]))
            draft_set(py, draft, config_option_names[i], *value);
    }
}

struct draft draft_of_host(struct py *py, struct scope *scope, const kiln_config *config) {
    struct draft draft = {.pre_hook = config->pre_hook, .user = config->user};
    if (config->text)
        draft_set_dict(py, scope, &draft, config_read_keywords(py, scope, "config", config->text));
    draft_set_all(py, &draft, (struct known){config->values, (int)config->value_count});
    const int64_t fields[] = {[OPTION_WARPS] = config->num_warps,
                              [OPTION_STAGES] = config->num_stages,
                              [OPTION_CTAS] = config->num_ctas,
                              [OPTION_REGISTERS] = config->maxnreg};
    for (int i = 0; i < COUNT_OF(fields); i++) {
        if (fields[i])
            draft_set(py, &draft, config_option_names[i], kiln_int(fields[i]));
    }
    return draft;
}

struct draft draft_of_object(struct py *py, struct scope *scope, struct py_value *object) {
    struct tl_config config = tl_read_config(py, object);
    struct draft draft = {.source_hook = config.pre_hook,
                          .source_object = object->epoch ? NULL : object};
    if (config.pre_hook && config.pre_hook->epoch)
        py_fail(py, KILN_ERROR_UNSUPPORTED, "a config's pre_hook cannot be made while pruning");
    draft_set_dict(py, scope, &draft, config.kwargs);
    const int fields[] = {config.num_warps, config.num_stages, config.num_ctas, config.maxnreg};
    for (int i = 0; i < COUNT_OF(fields); i++)
        draft_set(py, &draft, config_option_names[i], kiln_int(fields[i]));
    return draft;
}

void config_each_point(struct py *py, struct scope *scope, struct py_value *space,
                       draft_visitor visit, void *data) {
    int count = space->table.count;
    kiln_arg *axes = NEW_ARRAY(py_arena(py), kiln_arg, count);
    struct draft point = {0};
    int64_t points = 1;
    for (int i = 0; i < count; i++) {
        const struct py_entry *entry = &space->table.entries[i];
        axes[i] = scope->from_python(scope->owner, py_arena(py), py_items(py, entry->value));
        draft_set(py, &point, py_as_string(py, entry->key), kiln_none());
        points *= axes[i].count;
        if (points > CATALOG_MAX_POINTS)
            fail(KILN_ERROR_LIMIT, "the space has more than CATALOG_MAX_POINTS (%d) points",
                 CATALOG_MAX_POINTS);
    }
    for (int64_t n = 0; n < points; n++) {
        int64_t rest = n;
        for (int i = count - 1; i >= 0; rest /= axes[i--].count)
            point.values.items[i].value = axes[i].as.items[rest % axes[i].count];
        visit(py, &point, data);
    }
}

/* ---- The catalog ---- */

static int read_option(const struct draft *draft, enum option option) {
    const char *name = config_option_names[option];
    const kiln_arg *given = known_find(draft_values(draft), name);
    if (!given || given->kind == KILN_ARG_NONE)
        return option_ranges[option].initial;
    bool is_integer = given->kind >= KILN_ARG_BOOL && given->kind <= KILN_ARG_UINT;
    if (!is_integer || given->as.i < option_ranges[option].least ||
        given->as.i > option_ranges[option].most)
        fail(KILN_ERROR_ARGUMENT, "%s must be an integer from %d to %d", name,
             option_ranges[option].least, option_ranges[option].most);
    return (int)given->as.i;
}

/* A draft in canonical order: the parameters, then the options that the compiler reads from a
 * config's values, then those that have fields of their own. */
struct settings {
    VECTOR(kiln_named) all;
    int parameter_count, value_count;
    int options[OPTION_COUNT];
};

static void add_option(struct arena *arena, struct settings *settings, enum option option) {
    const char *name = config_option_names[option];
    int value = settings->options[option];
    bool is_unset = value < 0 || (option == OPTION_REGISTERS && !value);
    if (!is_unset && !known_find((struct known){settings->all.items, settings->all.count}, name))
        PUSH(arena, settings->all,
             (kiln_named){name, option >= OPTION_FUSION ? kiln_bool(value) : kiln_int(value)});
}

static struct settings settle(struct py *py, struct scope *scope, const bool *is_configured,
                              const struct draft *draft) {
    struct settings settings = {0};
    struct arena *arena = py_arena(py);
    for (int i = 0; i < draft->values.count; i++)
        config_slot(py, scope, draft->values.items[i].name);
    for (int i = 0; i < OPTION_COUNT; i++)
        settings.options[i] = read_option(draft, (enum option)i);
    for (int slot = 0; slot < scope->count; slot++) {
        const char *name = scope->names[slot];
        const kiln_arg *value = known_find(draft_values(draft), name);
        if (value && arg_is_memory(value))
            fail(KILN_ERROR_ARGUMENT, "a config cannot give '%s' a buffer", name);
        if (value && value->kind != KILN_ARG_DEFAULT)
            PUSH(arena, settings.all, (kiln_named){name, *value});
        for (int i = 0; !value && is_configured[slot] && i <= OPTION_CTAS; i++) {
            if (!strcmp(name, config_option_names[i]))
                add_option(arena, &settings, (enum option)i);
        }
    }
    settings.parameter_count = settings.all.count;
    add_option(arena, &settings, OPTION_FUSION);
    add_option(arena, &settings, OPTION_DEBUG);
    settings.value_count = settings.all.count;
    for (int i = 0; i <= OPTION_REGISTERS; i++)
        add_option(arena, &settings, (enum option)i);
    return settings;
}

static const char *describe(struct arena *arena, struct known settings) {
    struct text text = {.arena = arena};
    for (const kiln_named *s = settings.values; s < settings.values + settings.count; s++) {
        if (!strcmp(s->name, config_option_names[OPTION_CTAS]) && s->value.as.i == 1)
            continue;
        text_format(&text, "%s%s=", text.length ? ", " : "", s->name);
        arg_describe(&text, &s->value);
    }
    return text_string(&text);
}

static bool is_computed(const struct catalog *catalog, const char *name) {
    for (int i = 0; i < catalog->heuristics.count; i++) {
        if (!strcmp(catalog->heuristics.items[i].name, name))
            return true;
    }
    return false;
}

/* The settings that no heuristic changes. */
static struct known steady_settings(struct catalog *catalog, struct known settings) {
    kiln_named *steady = NEW_ARRAY(&catalog->scope.arena, kiln_named, settings.count);
    int count = 0;
    for (int i = 0; i < settings.count; i++) {
        if (!is_computed(catalog, settings.values[i].name))
            steady[count++] = settings.values[i];
    }
    return (struct known){steady, count};
}

static bool is_false(const struct expr *code) {
    return code->op == EXPR_CONSTANT && code->constant.kind == KILN_ARG_BOOL && !code->constant.i;
}

bool catalog_rejects(struct py *py, struct catalog *catalog, const struct draft *draft) {
    if (!catalog->constraints)
        return false;
    struct settings settings = settle(py, &catalog->scope, catalog->grid.is_configured, draft);
    struct known known = {settings.all.items, settings.all.count};
    for (int i = 0; i < catalog->constraints->count; i++) {
        const struct expr *test =
            expr_compile(py_arena(py), &catalog->scope, known, formula_frame(py, &catalog->scope),
                         NULL, catalog->constraints->items[i]);
        if (test && is_false(test))
            return true;
    }
    return false;
}

static void compile_formulas(struct py *py, struct catalog *catalog, struct config *config) {
    struct scope *scope = &catalog->scope;
    if (!catalog->heuristics.count && !catalog->constraints)
        return;
    struct known known = steady_settings(catalog, config->settings);
    struct formula *heuristics =
        NEW_ARRAY(&scope->arena, struct formula, catalog->heuristics.count);
    for (int i = 0; i < catalog->heuristics.count; i++)
        heuristics[i] =
            formula_of_function(py, scope, known, catalog->heuristics.items[i].function);
    config->heuristics = heuristics;
    for (int i = 0; catalog->constraints && i < catalog->constraints->count; i++) {
        struct formula test =
            formula_of_expression(py, scope, known, catalog->constraints->items[i]);
        if (!formula_is_constant(&test) || !test.code.constant.i)
            PUSH(&scope->arena, config->conditions, test);
    }
}

static struct config *make_config(struct py *py, struct catalog *catalog, const struct draft *draft,
                                  const struct settings *settings) {
    struct arena *arena = &catalog->scope.arena;
    kiln_named *values = NEW_ARRAY(arena, kiln_named, settings->all.count);
    for (int i = 0; i < settings->all.count; i++)
        values[i] = (kiln_named){settings->all.items[i].name,
                                 arg_copy(arena, &settings->all.items[i].value)};
    struct config *config = NEW(arena, struct config);
    config->settings = (struct known){values, settings->all.count};
    config->source_hook = draft->source_hook;
    config->source_object = draft->source_object;
    config->info = (kiln_config){
        .text = arena_string(arena, describe(py_arena(py), config->settings)),
        .values = values,
        .value_count = (uint32_t)settings->value_count,
        .num_warps = (uint16_t)settings->options[OPTION_WARPS],
        .num_stages = (uint16_t)settings->options[OPTION_STAGES],
        .num_ctas = (uint32_t)settings->options[OPTION_CTAS],
        .maxnreg = (uint32_t)settings->options[OPTION_REGISTERS],
        .pre_hook = draft->pre_hook,
        .user = draft->user,
    };
    config->row =
        grid_table_row(py, &catalog->grid, (struct known){values, settings->parameter_count});
    compile_formulas(py, catalog, config);
    return config;
}

const struct config *catalog_add(struct py *py, struct catalog *catalog,
                                 const struct draft *draft) {
    struct settings settings = settle(py, &catalog->scope, catalog->grid.is_configured, draft);
    struct hasher hasher;
    hasher_start(&hasher);
    known_hash(&hasher, (struct known){settings.all.items, settings.all.count});
    hasher_add(&hasher, &draft->pre_hook, sizeof draft->pre_hook);
    hasher_add_int(&hasher, draft->pre_hook ? (intptr_t)draft->user : 0);
    hasher_add_int(&hasher, (intptr_t)draft->source_hook);
    struct digest digest = hasher_finish(&hasher);
    uint64_t key[] = {digest.low, digest.high};
    struct config *config = memo_get(&catalog->index, key, 2);
    if (config)
        return config;
    if (catalog->count == CATALOG_MAX_CONFIGS)
        fail(KILN_ERROR_LIMIT, "the kernel has more than CATALOG_MAX_CONFIGS (%d) configs",
             CATALOG_MAX_CONFIGS);
    config = make_config(py, catalog, draft, &settings);
    memo_put_or_fail(&catalog->index, (uint64_t[]){(uintptr_t)&config->info}, 1, config);
    memo_put_or_fail(&catalog->index, key, 2, config);
    catalog->count++;
    return config;
}

void catalog_release(struct catalog *catalog) {
    memo_release(&catalog->index, NULL);
    memo_release(&catalog->grid.index, NULL);
    scope_release(&catalog->scope);
}

bool config_agrees(const struct config *config, struct known values) {
    for (int i = 0; i < values.count; i++) {
        const kiln_arg *own = known_find(config->settings, values.values[i].name);
        if (!own || !digest_equal(arg_digest(own), arg_digest(&values.values[i].value)))
            return false;
    }
    return true;
}

struct py_value *config_object(struct py *py, struct scope *scope, const struct config *config) {
    if (config->source_object)
        return config->source_object;
    const kiln_config *info = &config->info;
    struct py_value *kwargs = py_dict(py);
    for (const kiln_named *v = info->values; v < info->values + info->value_count; v++)
        py_dict_set_string(py, kwargs, v->name, scope->to_python(scope->owner, &v->value));
    struct py_value *values[] = {kwargs,
                                 py_int(py, info->num_warps),
                                 py_int(py, info->num_stages),
                                 py_int(py, info->num_ctas),
                                 info->maxnreg ? py_int(py, info->maxnreg) : py_none(),
                                 config->source_hook ? config->source_hook : py_none()};
    static const char *const keywords[] = {"num_warps", "num_stages", "num_ctas", "maxnreg",
                                           "pre_hook"};
    return py_call(py, py_import_member(py, "triton.Config"),
                   &(struct py_args){values, 1, keywords, COUNT_OF(keywords)});
}

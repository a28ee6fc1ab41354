/* Reading the objects that decorators leave around a jit function. */
#include "codegen/triton/describe.h"
#include "codegen/triton/language.h"

#include <limits.h>

enum {
    MAX_LAYERS = 64 /* also ends a chain that leads back to itself */
};

struct py_value *tl_entry(struct py *py, struct py_value *dict, const char *key) {
    if (py_is_absent(dict))
        return NULL;
    dict = py_unwrap(py, dict);
    if (dict->kind != PY_DICT)
        py_raise(py, "TypeError", "expected a dict that may hold '%s', not %s", key,
                 py_type_name(dict));
    struct py_value *value = py_dict_get_string(py, dict, key);
    return py_is_absent(value) ? NULL : value;
}

int64_t tl_entry_int(struct py *py, struct py_value *dict, const char *key, int64_t otherwise) {
    struct py_value *value = tl_entry(py, dict, key);
    return value ? py_as_int64(py, value) : otherwise;
}

const char *tl_entry_string(struct py *py, struct py_value *dict, const char *key) {
    struct py_value *value = tl_entry(py, dict, key);
    return value ? py_as_string(py, value) : NULL;
}

struct tl_names tl_read_names(struct py *py, struct py_value *iterable) {
    if (py_is_absent(iterable))
        return (struct tl_names){0};
    const struct py_value *items = py_items(py, iterable);
    struct tl_names names = {NEW_ARRAY(py_arena(py), const char *, items->count), 0};
    for (int i = 0; i < items->count; i++)
        if (py_unwrap(py, items->items[i])->kind == PY_STR)
            names.items[names.count++] = py_as_string(py, items->items[i]);
    return names;
}

static struct py_value *optional_attribute(struct py *py, struct py_value *object,
                                           const char *name) {
    struct py_value *value = py_getattr(py, object, name);
    return py_is_absent(value) ? NULL : value;
}

/* A copy, so that the description stays as it is whatever runs later. */
static struct py_value *named_values(struct py *py, struct py_value *object, const char *name) {
    struct py_value *given = py_unwrap(py, py_getattr(py, object, name));
    struct py_value *dict = py_call_with(py, py_builtin(py, "dict"), &given, 1);
    for (int i = 0; i < dict->table.count; i++)
        if (dict->table.entries[i].key->kind != PY_STR)
            py_raise(py, "TypeError", "the keys of a %s must be parameters' names, not %s",
                     py_type_name(object), py_repr(py, dict->table.entries[i].key));
    return dict;
}

static int config_option(struct py *py, struct py_value *config, const char *name, int otherwise) {
    struct py_value *value = optional_attribute(py, config, name);
    int64_t number = value ? py_as_int64(py, value) : otherwise;
    if (number < 0 || number > SHRT_MAX)
        py_raise(py, "ValueError", "a Config's %s cannot be %s", name, py_repr(py, value));
    return (int)number;
}

struct tl_config tl_read_config(struct py *py, struct py_value *object) {
    object = py_unwrap(py, object);
    if (!py_find_attr(py, object, "kwargs"))
        py_raise(py, "TypeError", "expected a triton.Config, not %s", py_type_name(object));
    if (optional_attribute(py, object, "ir_override"))
        py_fail(py, KILN_ERROR_UNSUPPORTED, "a Config's ir_override needs Triton's own compiler");
    return (struct tl_config){
        .object = object,
        .kwargs = named_values(py, object, "kwargs"),
        .num_warps = config_option(py, object, "num_warps", 4),
        .num_stages = config_option(py, object, "num_stages", 3),
        .num_ctas = config_option(py, object, "num_ctas", 1),
        .maxnreg = config_option(py, object, "maxnreg", 0),
        .pre_hook = optional_attribute(py, object, "pre_hook"),
    };
}

/* A subclass may install hooks of its own to reset and restore, which the tuner does anyway. */
static struct py_value *user_hook(struct py *py, struct py_value *tuner, const char *name) {
    const char *flag = arena_format(py_arena(py), "user_defined_%s", name);
    return py_truth(py, py_getattr(py, tuner, flag)) ? py_getattr(py, tuner, name) : NULL;
}

static struct tl_autotune read_autotune(struct py *py, struct py_value *tuner) {
    const struct py_value *objects = py_items(py, py_getattr(py, tuner, "configs"));
    if (objects->count == 0)
        py_raise(py, "ValueError", "@autotune has no configs");
    struct tl_config *configs = NEW_ARRAY(py_arena(py), struct tl_config, objects->count);
    for (int i = 0; i < objects->count; i++)
        configs[i] = tl_read_config(py, objects->items[i]);
    return (struct tl_autotune){
        .configs = configs,
        .config_count = objects->count,
        .key = tl_read_names(py, py_getattr(py, tuner, "keys")),
        .reset_to_zero = tl_read_names(py, py_getattr(py, tuner, "reset_to_zero")),
        .pre_hook = user_hook(py, tuner, "pre_hook"),
        .post_hook = user_hook(py, tuner, "post_hook"),
        .early_config_prune = optional_attribute(py, tuner, "early_config_prune"),
        .perf_model = optional_attribute(py, tuner, "perf_model"),
        .top_k = optional_attribute(py, tuner, "configs_top_k"),
    };
}

static void read_heuristics(struct py *py, struct tl_layer *layer, struct py_value *object) {
    const struct py_value *values = named_values(py, object, "values");
    struct tl_heuristic *all = NEW_ARRAY(py_arena(py), struct tl_heuristic, values->table.count);
    for (int i = 0; i < values->table.count; i++)
        all[i] = (struct tl_heuristic){values->table.entries[i].key->string,
                                       values->table.entries[i].value};
    layer->heuristics = all;
    layer->heuristic_count = values->table.count;
}

struct reading {
    struct tl_layer layer;
    struct py_value *object;
};

static void read_layer(struct py *py, void *data) {
    struct reading *reading = data;
    if (reading->layer.kind == TL_LAYER_AUTOTUNE)
        reading->layer.autotune = read_autotune(py, reading->object);
    else if (reading->layer.kind == TL_LAYER_HEURISTICS)
        read_heuristics(py, &reading->layer, reading->object);
}

/* TL_LAYER_OTHER for a wrapper that only forwards. The attribute is asked for first, so that a file
 * loads only the modules that it uses. */
static enum tl_layer_kind layer_kind(struct py *py, struct py_value *object) {
    static const struct {
        const char *attribute, *type;
    } kinds[] = {
        [TL_LAYER_AUTOTUNE] = {"configs", "triton.runtime.autotuner.Autotuner"},
        [TL_LAYER_HEURISTICS] = {"values", "triton.runtime.autotuner.Heuristics"},
        [TL_LAYER_INDUCTOR] = {"category",
                               "torch._inductor.runtime.triton_heuristics.CachingAutotuner"},
    };
    enum tl_layer_kind kind = 0;
    while (kind < TL_LAYER_OTHER &&
           !(py_find_attr(py, object, kinds[kind].attribute) &&
             py_isinstance(py, object, py_import_member(py, kinds[kind].type))))
        kind++;
    return kind;
}

static bool wraps_nothing(struct py *py, struct py_value *value) {
    return value->kind == PY_FUNCTION && !py_find_attr(py, value, "__wrapped__") &&
           !py_find_attr(py, value, "fn");
}

/* A wrapper may take its name from the plain function, which makes that its `__wrapped__`. */
static struct py_value *wrapped_by(struct py *py, struct py_value *value) {
    if (value->kind != PY_INSTANCE && value->kind != PY_FUNCTION)
        return NULL;
    struct py_value *inner = py_find_attr(py, value, "__wrapped__");
    return inner && !wraps_nothing(py, inner) ? inner : py_find_attr(py, value, "fn");
}

struct py_value *tl_inner_jit(struct py *py, struct py_value *value) {
    for (int depth = 0; value && !tl_as_jit(value); depth++) {
        if (depth == MAX_LAYERS)
            py_fail(py, KILN_ERROR_LIMIT, "past the limit on a kernel's decorators (%d)",
                    MAX_LAYERS);
        value = wrapped_by(py, value);
    }
    return value;
}

struct py_frame *tl_enter_def(struct py *py, const struct py_value *jit) {
    const struct py_function *function = tl_as_jit(jit)->function->function;
    struct py_frame *frame = py_module_frame(py, function->module);
    py_enter(frame);
    frame->node = function->node;
    return frame;
}

void tl_read_layers(struct py *py, struct tl_description *description, struct py_value *outer,
                    const struct py_value *inner) {
    struct py_frame *frame = tl_enter_def(py, description->kernel->jit);
    for (; outer != inner && !tl_as_jit(outer); outer = wrapped_by(py, outer)) {
        struct reading reading = {.layer.kind = layer_kind(py, outer), .object = outer};
        if (reading.layer.kind == TL_LAYER_OTHER)
            continue;
        if (reading.layer.kind == TL_LAYER_INDUCTOR)
            description->inductor = outer;
        reading.layer.status = tl_attempt(py, read_layer, &reading);
        if (reading.layer.status != KILN_OK)
            reading.layer.problem = arena_string(py_arena(py), error_message());
        PUSH(py_arena(py), description->layers, reading.layer);
    }
    py_leave(frame);
}

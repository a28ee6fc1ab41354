/* Inductor's metadata, brought to one form. Older files key things by position where newer ones use
 * names, list their size hints, and describe alignment with an AttrsDescriptor. */
#include "codegen/triton/describe.h"

#include <string.h>

static struct py_value *dict_entry(struct py *py, struct py_value *dict, const char *key) {
    struct py_value *entry = tl_entry(py, dict, key);
    entry = entry ? py_unwrap(py, entry) : py_dict(py);
    if (entry->kind != PY_DICT)
        py_raise(py, "TypeError", "%s must be a dict, not %s", key, py_type_name(entry));
    return entry;
}

static const char *hint_name(struct py *py, struct py_value *hint) {
    return hint && hint->kind != PY_BOOL ? py_as_string(py, py_getattr(py, hint, "name")) : NULL;
}

static void read_named_sizes(struct py *py, struct tl_inductor *inductor, struct py_value *hints) {
    static const char *const names[TL_AXIS_COUNT] = {"x", "y", "z", "r0_", "r1_"};
    for (int axis = 0; axis < TL_AXIS_COUNT; axis++)
        inductor->size_hints[axis] = tl_entry_int(py, hints, names[axis], 0);
    if (!inductor->size_hints[TL_AXIS_R0])
        inductor->size_hints[TL_AXIS_R0] = tl_entry_int(py, hints, "r", 0);
}

/* The list ends with x, or with x and then r. */
static void read_listed_sizes(struct py *py, struct tl_inductor *inductor, struct py_value *hints) {
    const struct py_value *sizes = py_items(py, hints);
    int left = sizes->count;
    if (left && strcmp(inductor->category, "pointwise") != 0)
        inductor->size_hints[TL_AXIS_R0] = py_as_int64(py, sizes->items[--left]);
    for (int axis = TL_AXIS_X; axis <= TL_AXIS_Z && left; axis++)
        inductor->size_hints[axis] = py_as_int64(py, sizes->items[--left]);
}

static void read_hints(struct py *py, struct tl_inductor *inductor) {
    struct py_value *sizes = tl_entry(py, inductor->arguments, "size_hints");
    if (sizes && sizes->kind == PY_DICT)
        read_named_sizes(py, inductor, sizes);
    else if (sizes)
        read_listed_sizes(py, inductor, sizes);
    inductor->reduction_hint = hint_name(py, tl_entry(py, inductor->arguments, "reduction_hint"));
    inductor->tile_hint = hint_name(py, tl_entry(py, inductor->arguments, "tile_hint"));
    struct py_value *hints = tl_entry(py, inductor->inductor_meta, "autotune_hints");
    hints = hints ? py_items(py, hints) : NULL;
    for (int i = 0; hints && i < hints->count; i++) {
        const char *name = hint_name(py, hints->items[i]);
        inductor->one_element_per_thread |= name && strcmp(name, "ONE_ELEMENT_PER_THREAD") == 0;
    }
}

static void read_signature(struct py *py, struct tl_kernel *kernel, struct py_value *meta) {
    const struct py_value *types = dict_entry(py, meta, "signature");
    for (int i = 0; i < types->table.count; i++) {
        const struct py_entry *entry = &types->table.entries[i];
        struct tl_parameter *parameter = tl_parameter_for(py, kernel, entry->key);
        if (parameter && entry->value->kind == PY_STR)
            parameter->signature = entry->value->string;
    }
    const struct py_value *constants = dict_entry(py, meta, "constants");
    for (int i = 0; i < constants->table.count; i++) {
        const struct py_entry *entry = &constants->table.entries[i];
        struct tl_parameter *parameter = tl_parameter_for(py, kernel, entry->key);
        if (parameter)
            parameter->constant = entry->value;
    }
}

static bool says_divisible(struct py *py, struct py_value *attributes) {
    attributes = py_items(py, attributes);
    for (int i = 0; i < attributes->count; i++) {
        const struct py_value *pair = py_items(py, attributes->items[i]);
        if (pair->count == 2 && strcmp(py_as_string(py, pair->items[0]), "tt.divisibility") == 0)
            return py_as_int64(py, pair->items[1]) % 16 == 0;
    }
    return false;
}

static void read_divisibility(struct py *py, struct tl_kernel *kernel, struct py_value *config) {
    bool is_dict = config->kind == PY_DICT;
    struct py_value *keys =
        py_items(py, is_dict ? config : py_getattr(py, config, "divisible_by_16"));
    for (int i = 0; i < keys->count; i++) {
        struct tl_parameter *parameter = tl_parameter_for(py, kernel, keys->items[i]);
        if (parameter)
            parameter->divisible_by_16 =
                !is_dict || says_divisible(py, py_dict_get(py, config, keys->items[i]));
    }
}

static void read_options(struct py *py, struct tl_kernel *kernel) {
    struct py_value *meta = kernel->inductor->triton_meta;
    kernel->debug =
        tl_entry_int(py, kernel->inductor->inductor_meta, "assert_indirect_indexing", 1);
    kernel->check_overflows = false;
    kernel->fp_fusion = tl_entry_int(py, meta, "enable_fp_fusion", 1);
    kernel->flush_to_zero = !tl_entry_int(py, meta, "disable_ftz", 0);
    kernel->dependent = tl_entry_int(py, meta, "launch_pdl", 0);
    kernel->cooperative = tl_entry_int(py, meta, "launch_cooperative_grid", 0) ||
                          strcmp(kernel->inductor->category, "cooperative_reduction") == 0;
}

void tl_read_inductor(struct py *py, struct tl_kernel *kernel, struct py_value *object) {
    struct tl_inductor *inductor = NEW(py_arena(py), struct tl_inductor);
    kernel->inductor = inductor;
    inductor->category = py_as_string(py, py_getattr(py, object, "category"));
    struct py_value *arguments = inductor->arguments = py_getattr(py, object, "arguments");
    /* The oldest files keep both kinds of metadata in one dict. */
    bool has_one_dict = tl_entry(py, arguments, "meta") != NULL;
    inductor->triton_meta = dict_entry(py, arguments, has_one_dict ? "meta" : "triton_meta");
    inductor->inductor_meta = dict_entry(py, arguments, has_one_dict ? "meta" : "inductor_meta");
    read_hints(py, inductor);
    read_signature(py, kernel, inductor->triton_meta);
    struct py_value *configs = tl_entry(py, inductor->triton_meta, "configs");
    if (configs && py_truth(py, configs))
        read_divisibility(py, kernel, py_getitem(py, configs, py_int(py, 0)));
    read_options(py, kernel);
}

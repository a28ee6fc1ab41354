/* A kernel's parameters, and what their annotations mean. As in Triton, an annotation that says
 * nothing known is ignored. */
#include "codegen/triton/describe.h"
#include "codegen/triton/language.h"

#include "base/bits.h"

#include <string.h>

int tl_find_parameter(const struct tl_kernel *kernel, const char *name) {
    for (int i = 0; i < kernel->parameter_count; i++)
        if (strcmp(kernel->parameters[i].name, name) == 0)
            return i;
    return -1;
}

struct tl_parameter *tl_parameter_for(struct py *py, struct tl_kernel *kernel,
                                      struct py_value *key) {
    key = py_unwrap(py, key);
    if (py_is_sequence(key) && key->count == 1)
        key = key->items[0];
    py_integer index = -1;
    if (key->kind == PY_STR)
        index = tl_find_parameter(kernel, key->string);
    else if (py_is_int(key))
        index = key->integer;
    return index >= 0 && index < kernel->parameter_count ? &kernel->parameters[index] : NULL;
}

static bool mentions_constexpr(const struct py_node *node) {
    if (node->text && strstr(node->text, "constexpr"))
        return true;
    for (int i = 0; i < py_child_count(node); i++)
        if (py_child(node, i) && mentions_constexpr(py_child(node, i)))
            return true;
    return false;
}

static const struct {
    const char *name;
    kiln_dtype dtype;
} python_types[] = {{"int", KILN_I32}, {"float", KILN_F32}, {"bool", KILN_BOOL}};

static kiln_dtype dtype_named(struct py *py, const char *name) {
    for (int i = 0; i < COUNT_OF(python_types); i++)
        if (strcmp(name, python_types[i].name) == 0)
            return python_types[i].dtype;
    if (tl_dtype_parse(name))
        return tl_dtype_parse(name);
    const struct py_value *member = py_find_attr(py, py_import(py, "triton.language"), name);
    return member ? tl_as_dtype(member) : 0;
}

static bool skip_prefix(char **text, const char *prefix) {
    bool found = starts_with(*text, prefix);
    *text += found ? strlen(prefix) : 0;
    *text += strspn(*text, " ");
    return found;
}

/* Such as "i64", "tl.float16", "*fp32" or "const float*". */
static void read_type_text(struct py *py, struct tl_parameter *parameter, const char *given) {
    char *text = arena_string(py_arena(py), given + strspn(given, " "));
    parameter->is_constexpr = strstr(text, "constexpr") != NULL;
    parameter->is_const = skip_prefix(&text, "const ") || skip_prefix(&text, "*k");
    bool is_pointer = skip_prefix(&text, "*") || strchr(given, '*');
    skip_prefix(&text, "tl.");
    text[strcspn(text, " *")] = '\0';
    if (ends_with(text, "_t"))
        text[strlen(text) - strlen("_t")] = '\0';
    parameter->is_const |= strcmp(text, "const") == 0;
    parameter->dtype = dtype_named(py, text);
    parameter->is_pointer = is_pointer && parameter->dtype;
}

static void read_type(struct py *py, struct tl_parameter *parameter, struct py_value *type) {
    if (type->kind == PY_STR) {
        read_type_text(py, parameter, type->string);
        return;
    }
    parameter->is_constexpr = tl_is_constexpr_class(type);
    parameter->is_const = tl_is_const_class(type);
    parameter->is_pointer = tl_as_pointee(type) != 0;
    parameter->dtype = parameter->is_pointer ? tl_as_pointee(type) : tl_as_dtype(type);
    for (int i = 0; i < COUNT_OF(python_types); i++)
        if (type == py_builtin(py, python_types[i].name))
            parameter->dtype = python_types[i].dtype;
}

static void read_annotation(struct py_frame *frame, struct tl_parameter *parameter,
                            const struct py_node *annotation) {
    parameter->is_constexpr = mentions_constexpr(annotation);
    struct py_value *type = parameter->is_constexpr ? NULL : tl_try_eval(frame, annotation);
    if (type)
        read_type(frame->py, parameter, type);
}

static void read_unspecialized(struct py *py, struct tl_kernel *kernel, bool on_alignment) {
    struct py_value *keys =
        tl_entry(py, tl_as_jit(kernel->jit)->options,
                 on_alignment ? "do_not_specialize_on_alignment" : "do_not_specialize");
    if (!keys)
        return;
    keys = keys->kind == PY_STR ? py_tuple(py, &keys, 1) : py_items(py, keys);
    for (int i = 0; i < keys->count; i++) {
        struct tl_parameter *parameter = tl_parameter_for(py, kernel, keys->items[i]);
        if (parameter && on_alignment)
            parameter->do_not_specialize_on_alignment = true;
        else if (parameter)
            parameter->do_not_specialize = true;
    }
}

void tl_read_parameters(struct py *py, struct tl_kernel *kernel) {
    const struct py_function *function = tl_as_jit(kernel->jit)->function->function;
    struct py_frame *frame = py_module_frame(py, function->module);
    frame->enclosing = function->enclosing;
    kernel->parameter_count = function->node->count;
    kernel->parameters = NEW_ARRAY(py_arena(py), struct tl_parameter, kernel->parameter_count);
    for (int i = 0; i < kernel->parameter_count; i++) {
        const struct py_node *node = function->node->items[i];
        if (node->passing == PY_VAR_POSITIONAL || node->passing == PY_VAR_KEYWORD)
            py_node_fail(KILN_ERROR_UNSUPPORTED, node,
                         "a launched kernel cannot have a starred parameter; pass a tuple");
        struct tl_parameter *parameter = &kernel->parameters[i];
        parameter->name = node->text;
        parameter->default_value = node->value ? function->defaults[i] : NULL;
        if (node->annotation)
            read_annotation(frame, parameter, node->annotation);
    }
    read_unspecialized(py, kernel, false);
    read_unspecialized(py, kernel, true);
}

struct py_value *tl_describe_parameters(struct py *py, struct py_value *jit) {
    struct tl_kernel kernel = {.jit = jit};
    tl_read_parameters(py, &kernel);
    struct py_value *type = py_import_member(py, "triton.runtime.jit.KernelParam");
    struct py_value *signature = py_getattr(py, jit, "signature");
    struct py_value *list = py_list(py, NULL, kernel.parameter_count);
    for (int i = 0; i < list->count; i++) {
        const struct tl_parameter *parameter = &kernel.parameters[i];
        struct py_value *parts[] = {signature, py_int(py, i), py_bool(parameter->is_constexpr),
                                    py_bool(parameter->do_not_specialize),
                                    py_bool(parameter->do_not_specialize_on_alignment)};
        list->items[i] = py_call_with(py, type, parts, COUNT_OF(parts));
    }
    return list;
}

#include "lib/python.h"

#include "base/thread.h"
#include "codegen/triton/language.h"
#include "lib/arg.h"
#include "lib/kernel.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* ---- To Python ---- */

static struct py_value *function_named(kiln_module *module, const char *name) {
    struct py *py = module->py;
    size_t length = strcspn(name, ".");
    struct py_value *value =
        py_global(py, module->file, arena_substring(py_arena(py), name, length));
    for (const char *rest = name + length; value && *rest; rest += length) {
        length = strcspn(++rest, ".");
        value = py_find_attr(py, value, arena_substring(py_arena(py), rest, length));
    }
    if (!value)
        fail(KILN_ERROR_NOT_FOUND, "%s has no function named '%s'", module->path, name);
    return value;
}

static struct py_value *object_of(kiln_module *module, const kiln_arg *arg) {
    if (arg->count < 0 || arg->count >= module->objects.count ||
        strcmp(module->objects.items[arg->count].text, arg->as.string) != 0)
        fail(KILN_ERROR_ARGUMENT, "the object %s is not from %s", arg->as.string, module->path);
    return module->objects.items[arg->count].value;
}

struct py_value *arg_to_python(kiln_module *module, const kiln_arg *arg) {
    struct py *py = module->py;
    switch (arg->kind) {
    case KILN_ARG_NONE:
        return py_none();
    case KILN_ARG_BOOL:
        return py_bool(arg->as.i != 0);
    case KILN_ARG_INT:
        return py_int(py, arg->as.i);
    case KILN_ARG_UINT:
        return py_int(py, arg->as.u);
    case KILN_ARG_FLOAT:
        return py_float(py, arg->as.f);
    case KILN_ARG_STRING:
        return py_str(py, arg->as.string);
    case KILN_ARG_DTYPE:
        return tl_dtype_value(arg->dtype);
    case KILN_ARG_FUNCTION:
        return function_named(module, arg->as.string);
    case KILN_ARG_OBJECT:
        return object_of(module, arg);
    case KILN_ARG_TUPLE: {
        struct py_value **items = NEW_ARRAY(py_arena(py), struct py_value *, arg->count);
        for (int i = 0; i < arg->count; i++)
            items[i] = arg_to_python(module, &arg->as.items[i]);
        return py_tuple(py, items, (int)arg->count);
    }
    default:
        py_raise(py, "TypeError", "%s cannot be a constant", arg_kind_name(arg));
    }
}

/* ---- From Python ---- */

#define UNNAMED "<unnamed "

bool arg_is_unnamed(const kiln_arg *object) {
    return starts_with(object->as.string, UNNAMED);
}

/* Where objects get their names. */
struct namer {
    const struct tl_kernel *source; /* NULL if their texts are only for show */
    struct tl_names globals;
};

/* With no name, an object gets a text that no other has, in this process or another. */
static const char *nameless_text(kiln_module *module, const struct tl_kernel *source,
                                 struct py_value *value) {
    if (!source)
        return arena_string(&module->arena, py_repr(module->py, value));
    const uint64_t unique[] = {(uintptr_t)value, (uint64_t)getpid(), clock_nanoseconds()};
    return arena_format(&module->arena, UNNAMED "%s %016" PRIx64 ">", py_type_name(value),
                        hash_bytes(unique, sizeof unique));
}

static int index_of(kiln_module *module, const struct namer *namer, struct py_value *value) {
    const struct tl_kernel *source = namer->source;
    const char *name = source ? tl_name_object(module->py, source, namer->globals, value) : NULL;
    for (int i = 0; i < module->objects.count; i++) {
        const struct module_object *known = &module->objects.items[i];
        if (known->value == value && known->source == source && known->name == name)
            return i;
    }
    struct module_object object = {value, source, name,
                                   name ? name : nameless_text(module, source, value)};
    PUSH(&module->arena, module->objects, object);
    return module->objects.count - 1;
}

static kiln_arg object_from(kiln_module *module, const struct namer *namer,
                            struct py_value *value) {
    struct py *py = module->py;
    if (value->epoch && value->kind == PY_INT)
        py_raise(py, "OverflowError", "%s does not fit 64 bits", py_repr(py, value));
    if (value->epoch)
        py_raise(py, "TypeError", "a %s that was made for this call cannot be an argument",
                 py_type_name(value));
    int index = index_of(module, namer, value);
    kiln_arg arg = kiln_arg_of(KILN_ARG_OBJECT, 0, index);
    arg.as.string = module->objects.items[index].text;
    return arg;
}

static kiln_arg nested_from_python(kiln_module *module, const struct namer *namer,
                                   struct arena *arena, struct py_value *wrapped, int depth) {
    struct py_value *value = py_unwrap(module->py, wrapped);
    if (value->kind == PY_NONE)
        return kiln_none();
    if (value->kind == PY_BOOL)
        return kiln_bool(value->integer != 0);
    if (value->kind == PY_INT && value->integer >= INT64_MIN && value->integer <= UINT64_MAX)
        return value->integer > INT64_MAX ? kiln_uint((uint64_t)value->integer)
                                          : kiln_int((int64_t)value->integer);
    if (value->kind == PY_FLOAT)
        return kiln_float(value->real);
    if (value->kind == PY_STR && strlen(value->string) < value->length)
        py_raise(module->py, "ValueError", "a string that holds a NUL cannot be an argument");
    if (value->kind == PY_STR)
        return kiln_string(arena_string(arena, value->string));
    if (tl_as_dtype(value))
        return kiln_type(tl_as_dtype(value));
    if (!py_is_sequence(value) || value->cls || depth >= ARG_MAX_DEPTH)
        return object_from(module, namer, value);
    kiln_arg *items = NEW_ARRAY(arena, kiln_arg, value->count);
    for (int i = 0; i < value->count; i++) {
        py_charge(module->py, 1);
        items[i] = nested_from_python(module, namer, arena, value->items[i], depth + 1);
    }
    return kiln_tuple(items, value->count);
}

kiln_arg arg_from_python(const kiln_kernel *kernel, struct tl_names globals, struct arena *arena,
                         struct py_value *value) {
    struct namer namer = {kernel_triton_source(kernel), globals};
    return nested_from_python(kernel->module, &namer, arena, value, 0);
}

kiln_arg arg_for_show(kiln_module *module, struct arena *arena, struct py_value *value) {
    return nested_from_python(module, &(struct namer){0}, arena, value, 0);
}

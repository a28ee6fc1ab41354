/* Attributes. */
#include "codegen/python/module.h"

const struct py_native *py_find_native(const struct py_native *natives, const char *name) {
    for (; natives && natives->name; natives++)
        if (same_name(natives->name, name))
            return natives;
    return NULL;
}

struct py_value *py_bind_member(struct py *py, struct py_value *member, struct py_value *self,
                                struct py_value *cls) {
    if (member->kind == PY_FUNCTION || (member->kind == PY_NATIVE && member->native_owner))
        return self ? py_method(py, member, self) : member;
    struct py_value *owners[] = {self ? self : py_none(), cls};
    struct py_value *got =
        member->kind == PY_INSTANCE ? py_call_special(py, member, "__get__", owners, 2) : NULL;
    return got ? got : member;
}

/* The attributes that can be set on an object, or NULL. */
static struct py_scope *own_attributes(struct py_value *object) {
    if (object->kind == PY_INSTANCE)
        return object->instance.attributes;
    if (object->kind == PY_FUNCTION)
        return &object->function->attributes;
    return object->kind == PY_CLASS && !object->type->is_builtin ? &object->type->members : NULL;
}

static struct py_value *foreign_attribute(struct py *py, struct py_value *object,
                                          const char *name) {
    const struct py_foreign_class *cls = object->foreign.cls;
    struct py_value *value = cls->getattr ? cls->getattr(py, object, name) : NULL;
    const struct py_native *method = value ? NULL : py_find_native(cls->methods, name);
    if (method)
        return py_method(py, py_native(py, method), object);
    if (!value && py_unwrap(py, object) != object)
        return py_find_attr(py, py_unwrap(py, object), name);
    return value;
}

static struct py_value *class_attribute(struct py *py, struct py_value *cls, const char *name) {
    if (same_name(name, "__name__") || same_name(name, "__qualname__"))
        return py_str(py, cls->type->name);
    struct py_value *member = py_class_member(py, cls, name);
    return member ? py_bind_member(py, member, NULL, cls) : NULL;
}

/* For `inspect`: the name, the way of passing and the default (if any) of each parameter. */
static struct py_value *describe_parameters(struct py *py, const struct py_function *function) {
    struct py_value *parameters = py_tuple(py, NULL, function->node->count);
    for (int i = 0; i < parameters->count; i++) {
        const struct py_node *node = function->node->items[i];
        struct py_value *parts[] = {py_str(py, node->text), py_int(py, node->passing),
                                    function->defaults[i]};
        parameters->items[i] = py_tuple(py, parts, parts[2] ? 3 : 2);
    }
    return parameters;
}

static struct py_value *function_attribute(struct py *py, const struct py_function *function,
                                           const char *name) {
    struct py_value *value = py_scope_get(&function->attributes, name);
    if (value)
        return value;
    if (same_name(name, "__name__") || same_name(name, "__qualname__"))
        return py_str(py, function->name);
    if (same_name(name, "__module__") && function->module)
        return py_str(py, function->module->name);
    if (same_name(name, "__parameters__"))
        return describe_parameters(py, function);
    return same_name(name, "__doc__") ? py_none() : NULL;
}

static struct py_value *tuple_field(struct py *py, struct py_value *tuple, const char *name) {
    const struct py_value *fields = py_tuple_fields(py, tuple);
    for (int i = 0; fields && i < fields->count && i < tuple->count; i++)
        if (same_name(py_as_string(py, fields->items[i]), name))
            return tuple->items[i];
    return NULL;
}

static int bound_number(const char *name) {
    return same_name(name, "start")  ? 0
           : same_name(name, "stop") ? 1
           : same_name(name, "step") ? 2
                                     : -1;
}

/* What an object has of itself, and not from its type. */
static struct py_value *own_attribute(struct py *py, struct py_value *object, const char *name) {
    int bound = bound_number(name);
    switch (object->kind) {
    case PY_UNKNOWN:
        return py_derive_unknown(py, object, ".", name);
    case PY_MODULE:
        return py_module_attribute(py, object->module, name);
    case PY_FOREIGN:
        return foreign_attribute(py, object, name);
    case PY_CLASS:
        return class_attribute(py, object, name);
    case PY_INSTANCE:
        return py_scope_get(object->instance.attributes, name);
    case PY_FUNCTION:
        return function_attribute(py, object->function, name);
    case PY_NATIVE:
        return same_name(name, "__name__") ? py_str(py, object->native->name) : NULL;
    case PY_METHOD:
        return same_name(name, "__self__")   ? object->method.self
               : same_name(name, "__func__") ? object->method.function
                                             : py_find_attr(py, object->method.function, name);
    case PY_TUPLE:
        return tuple_field(py, object, name);
    case PY_RANGE:
        return bound < 0 ? NULL
                         : py_int(py, (int64_t[]){object->range.start, object->range.stop,
                                                  object->range.step}[bound]);
    case PY_SLICE:
        return bound < 0 ? NULL
                         : (struct py_value *[]){object->slice.start, object->slice.stop,
                                                 object->slice.step}[bound];
    default:
        return NULL;
    }
}

struct fallback {
    struct py_value *object, *name, *result;
};

static void call_getattr(struct py *py, void *data) {
    struct fallback *fallback = data;
    fallback->result = py_call_special(py, fallback->object, "__getattr__", &fallback->name, 1);
}

struct py_value *py_find_attr(struct py *py, struct py_value *object, const char *name) {
    struct py_value *value = own_attribute(py, object, name);
    if (value)
        return value;
    struct py_value *cls = py_type_of(py, object);
    struct py_value *member = py_class_member(py, cls, name);
    if (member)
        return py_bind_member(py, member, object, cls);
    if (same_name(name, "__class__"))
        return cls;
    if (same_name(name, "__dict__") && own_attributes(object))
        return py_scope_to_dict(py, own_attributes(object));
    if (!py_class_member(py, cls, "__getattr__"))
        return NULL;
    struct fallback fallback = {object, py_str(py, name), NULL};
    struct py_value *exception = py_catch(py, call_getattr, &fallback);
    if (exception && !py_exception_is(py, exception, "AttributeError"))
        py_throw(py, exception);
    return fallback.result;
}

_Noreturn static void no_attribute(struct py *py, struct py_value *object, const char *name) {
    struct py_suggestion near = {.wanted = name};
    if (object->kind == PY_MODULE) {
        py_suggest_globals(py, &near, object->module);
        py_raise(py, "AttributeError", "module '%s' has no attribute '%s'%s", object->module->name,
                 name, py_suggestion_text(py, &near));
    }
    if (object->kind == PY_FOREIGN) {
        py_suggest_natives(&near, object->foreign.cls->methods);
        py_suggest_words(py, &near, object->foreign.cls->attributes);
    }
    if (own_attributes(object))
        py_suggest_scope(&near, own_attributes(object));
    const struct py_value *fields = py_tuple_fields(py, object);
    for (int i = 0; fields && i < fields->count; i++)
        py_suggest(&near, py_as_string(py, fields->items[i]));
    const struct py_class *type = py_type_of(py, object)->type;
    py_suggest_natives(&near, type->methods);
    py_suggest_scope(&near, &type->members);
    bool is_class = object->kind == PY_CLASS;
    py_raise(py, "AttributeError", "'%s' %s has no attribute '%s'%s",
             is_class ? object->type->name : type->name, is_class ? "class" : "object", name,
             py_suggestion_text(py, &near));
}

struct py_value *py_getattr(struct py *py, struct py_value *object, const char *name) {
    struct py_value *value = py_find_attr(py, object, name);
    if (!value)
        no_attribute(py, object, name);
    return value;
}

void py_store_attribute(struct py *py, struct py_value *object, const char *name,
                        struct py_value *value) {
    if (object->kind == PY_MODULE)
        py_scope_change(py, &object->module->assigned, name, value);
    else if (own_attributes(object))
        py_scope_change(py, own_attributes(object), name, value);
    else if (object->kind != PY_UNKNOWN &&
             !(object->kind == PY_FOREIGN && value && object->foreign.cls->setattr &&
               object->foreign.cls->setattr(py, object, name, value)))
        py_raise(py, "AttributeError", "cannot change the attribute '%s' of a '%s' object", name,
                 py_type_name(object));
}

void py_setattr(struct py *py, struct py_value *object, const char *name, struct py_value *value) {
    if (object->kind == PY_INSTANCE && value) {
        struct py_value *member = py_class_member(py, object->instance.cls, name);
        if (py_call_special(py, object, "__setattr__",
                            (struct py_value *[]){py_str(py, name), value}, 2) ||
            (member &&
             py_call_special(py, member, "__set__", (struct py_value *[]){object, value}, 2)))
            return;
    }
    py_store_attribute(py, object, name, value);
}

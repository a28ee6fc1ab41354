/* Classes and their instances. As in Python, a class is made by calling its metaclass, and an
 * instance by __new__ and then __init__. */
#include "codegen/python/internal.h"

static struct py_value *foreign_type(struct py *py, const struct py_foreign_class *cls) {
    void **known =
        map_slot(&py->lasting, &py->foreign_types, &cls, sizeof(const struct py_foreign_class *));
    if (!*known) {
        struct py_value *type = NEW(&py->lasting, struct py_value);
        type->kind = PY_CLASS;
        type->type = NEW(&py->lasting, struct py_class);
        *type->type = (struct py_class){.name = cls->name, .kind = PY_FOREIGN, .is_builtin = true};
        *known = type;
    }
    return *known;
}

/* The class that Python code gave the value, or NULL. */
static struct py_value *written_class(const struct py_value *value) {
    if (value->kind == PY_INSTANCE)
        return value->instance.cls;
    if (value->kind == PY_CLASS)
        return value->type->meta;
    return value->kind == PY_TUPLE ? value->cls : NULL;
}

struct py_value *py_type_of(struct py *py, struct py_value *value) {
    if (written_class(value))
        return written_class(value);
    if (value->kind == PY_FOREIGN)
        return foreign_type(py, value->foreign.cls);
    if (value->kind == PY_SET && value->table.frozen)
        return py_builtin_type_named("frozenset");
    return py_builtin_type(value->kind);
}

/* The classes to look in: the class itself is 0, and `object` is last. NULL past the end. */
static struct py_value *in_lookup_order(struct py_value *cls, int i) {
    int count = cls->type->ancestor_count;
    if (i <= count)
        return i == 0 ? cls : cls->type->ancestors[i - 1];
    return i == count + 1 ? py_builtin_type(PY_INSTANCE) : NULL;
}

bool py_is_subclass(struct py_value *cls, const struct py_value *ancestor) {
    for (int i = 0; in_lookup_order(cls, i); i++)
        if (in_lookup_order(cls, i) == ancestor)
            return true;
    return false;
}

static struct py_value *new_object(struct py *py, struct py_value **args);

/* A built-in type's __new__ is bound to that type, and then takes the class to make. */
static struct py_value *own_member(struct py *py, struct py_value *cls, const char *name) {
    static const struct py_native new_native = {"__new__", "type, cls, /, *args, **options",
                                                new_object, NULL};
    const struct py_class *type = cls->type;
    if (!type->is_builtin)
        return py_scope_get(&type->members, name);
    if (same_name(name, "__new__"))
        return py_method(py, py_native(py, &new_native), cls);
    const struct py_native *native = py_find_native(type->methods, name);
    if (!native)
        return NULL;
    struct py_value *method = py_native(py, native);
    if (starts_with(native->parameters, "self")) /* the others are static */
        method->native_owner = type;
    return method;
}

static struct py_value *member_from(struct py *py, struct py_value *cls, int first,
                                    const char *name) {
    struct py_value *member = NULL;
    for (int i = first; !member && in_lookup_order(cls, i); i++)
        member = own_member(py, in_lookup_order(cls, i), name);
    return member;
}

struct py_value *py_class_member(struct py *py, struct py_value *cls, const char *name) {
    return member_from(py, cls, 0, name);
}

struct py_value *py_call_special(struct py *py, struct py_value *self, const char *name,
                                 struct py_value **rest, int count) {
    struct py_value *cls = written_class(self);
    struct py_value *method = cls && name ? py_class_member(py, cls, name) : NULL;
    if (!method || method->kind == PY_NATIVE || method->kind == PY_NONE)
        return NULL;
    struct py_value *result =
        py_call_on(py, method, self, &(struct py_args){.values = rest, .count = count});
    return result == py_not_implemented() ? NULL : result;
}

bool py_isinstance(struct py *py, struct py_value *value, struct py_value *type) {
    if (value->kind == PY_UNKNOWN)
        py_fail_unknown(py, value);
    if (type->kind == PY_FOREIGN && type->foreign.cls->has_instance)
        return type->foreign.cls->has_instance(py, type, value);
    struct py_value *own = py_call_special(py, type, "__instancecheck__", &value, 1);
    if (own)
        return py_truth(py, own);
    type = py_unwrap(py, type);
    if (type->kind == PY_CLASS)
        return py_is_subclass(py_type_of(py, value), type);
    if (type->kind == PY_NONE)
        return value->kind == PY_NONE;
    if (type->kind != PY_TUPLE)
        py_raise(py, "TypeError", "isinstance() needs a type or a tuple of types, not %s",
                 py_type_name(type));
    bool found = false;
    py_descend(py);
    for (int i = 0; i < type->count && !found; i++)
        found = py_isinstance(py, value, type->items[i]);
    py_ascend(py);
    return found;
}

static struct py_value *construct(struct py *py, const struct py_value *type,
                                  const struct py_args *args) {
    if (!type->type->construct)
        py_raise(py, "TypeError", "cannot create '%s' instances", type->type->name);
    return py_call(py, py_native(py, type->type->construct), args);
}

static struct py_value *new_object(struct py *py, struct py_value **args) {
    struct py_value *type = args[0];
    struct py_value *cls = args[1];
    struct py_args rest = py_spread(py, args[2], args[3]);
    enum py_kind kind = type->type->kind;
    if (cls->kind != PY_CLASS || !py_is_subclass(cls, type))
        py_raise(py, "TypeError", "%s.__new__() needs a subclass of %s", type->type->name,
                 type->type->name);
    if (kind == PY_CLASS && rest.count == 3)
        return py_make_class(py, cls, py_as_string(py, rest.values[0]), rest.values[1],
                             rest.values[2]);

    /* A dict or a list is filled by its __init__. */
    if (kind == PY_DICT || kind == PY_LIST)
        rest = (struct py_args){0};
    struct py_value *base = kind == PY_INSTANCE ? NULL : construct(py, type, &rest);
    if (base && cls == type)
        return base;
    if (base && kind == PY_TUPLE) {
        struct py_value *tuple = py_tuple(py, base->items, base->count);
        tuple->cls = cls;
        return tuple;
    }
    struct py_value *instance = py_new(py, PY_INSTANCE);
    instance->instance.cls = cls;
    instance->instance.base = base;
    instance->instance.attributes = NEW(py->arena, struct py_scope);
    *instance->instance.attributes = py_new_scope(py);
    return instance;
}

struct py_value *py_instantiate(struct py *py, struct py_value *cls, const struct py_args *args) {
    if (cls->type->is_builtin && cls->type->kind != PY_INSTANCE)
        return construct(py, cls, args);
    struct py_value *value = py_call_on(py, py_getattr(py, cls, "__new__"), cls, args);
    if (py_is_subclass(py_type_of(py, value), cls))
        py_call_on(py, py_class_member(py, cls, "__init__"), value, args);
    return value;
}

/* Depth first, keeping the last place of a repeated class: so no class precedes its subclass. */
static void inherit(struct py *py, struct py_class *type, struct py_value *bases) {
    struct py_value *order = py_list(py, NULL, 0);
    for (int i = 0; i < bases->count; i++) {
        struct py_value *base = py_unwrap(py, bases->items[i]);
        if (base->kind != PY_CLASS)
            py_fail(py, KILN_ERROR_UNSUPPORTED, "a class cannot derive from %s", py_repr(py, base));
        for (int j = 0; in_lookup_order(base, j) != py_builtin_type(PY_INSTANCE); j++) {
            py_charge(py, 1 + order->count / 16);
            for (int k = order->count - 1; k >= 0; k--)
                if (order->items[k] == in_lookup_order(base, j))
                    py_list_splice(py, order, k, 1, NULL);
            py_list_append(py, order, in_lookup_order(base, j));
        }
    }
    type->ancestors = order->items;
    type->ancestor_count = order->count;
}

static void tell_members_their_names(struct py *py, struct py_value *cls,
                                     const struct py_value *members) {
    for (int i = 0; i < members->table.count; i++) {
        struct py_value *place[] = {cls, members->table.entries[i].key};
        py_call_special(py, members->table.entries[i].value, "__set_name__", place, 2);
    }
}

struct py_value *py_make_class(struct py *py, struct py_value *meta, const char *name,
                               struct py_value *bases, struct py_value *members) {
    struct py_class *type = NEW(py->arena, struct py_class);
    type->name = name;
    type->kind = PY_INSTANCE;
    type->meta = meta == py_builtin_type(PY_CLASS) ? NULL : meta;
    type->members = py_new_scope(py);
    inherit(py, type, py_items(py, bases));
    struct py_value *dict = py_dict(py);
    py_dict_update(py, dict, members);
    for (int i = 0; i < dict->table.count; i++)
        py_scope_set(py, &type->members, py_as_string(py, dict->table.entries[i].key),
                     dict->table.entries[i].value);

    struct py_value *cls = py_new(py, PY_CLASS);
    cls->type = type;
    tell_members_their_names(py, cls, dict);
    struct py_value *hook = member_from(py, cls, 1, "__init_subclass__");
    if (hook && hook->kind == PY_FUNCTION)
        py_call_with(py, hook, &cls, 1);
    return cls;
}

static struct py_value *choose_metaclass(const struct py_args *args) {
    struct py_value *meta = py_builtin_type(PY_CLASS);
    for (int i = 0; i < args->keyword_count; i++)
        if (same_name(args->keywords[i], "metaclass"))
            return args->values[args->count + i];
    for (int i = 0; i < args->count; i++) {
        struct py_value *other =
            args->values[i]->kind == PY_CLASS ? args->values[i]->type->meta : NULL;
        if (other && py_is_subclass(other, meta))
            meta = other;
    }
    return meta;
}

struct py_value *py_define_class(struct py_frame *frame, const struct py_node *node) {
    struct py *py = frame->py;
    struct py_args args = py_eval_args(frame, node);
    for (int i = 0; i < args.count; i++)
        if (args.values[i]->kind == PY_UNKNOWN)
            return py_unknown(
                py, node->text,
                arena_format(py->arena, "it derives from '%s'", args.values[i]->unknown.name));
    for (int i = 0; i < args.keyword_count; i++)
        if (!same_name(args.keywords[i], "metaclass") && !same_name(args.keywords[i], "total"))
            py_fail(py, KILN_ERROR_UNSUPPORTED, "the class keyword '%s' is not supported",
                    args.keywords[i]);
    struct py_frame *body = py_new_frame(frame, PY_FRAME_CLASS);
    py_enter(body);
    py_exec_block(body, node->body);
    py_leave(body);
    struct py_value *parts[] = {py_str(py, node->text), py_tuple(py, args.values, args.count),
                                py_scope_to_dict(py, &body->locals)};
    body->result = py_call_with(py, choose_metaclass(&args), parts, COUNT_OF(parts));
    return body->result;
}

/* A super object's data is the pair of its class and its object. */
static struct py_value *super_getattr(struct py *py, struct py_value *proxy, const char *name) {
    const struct py_value *pair = proxy->foreign.data;
    struct py_value *self = pair->items[1];
    bool on_class = self->kind == PY_CLASS && py_is_subclass(self, pair->items[0]);
    struct py_value *cls = on_class ? self : py_type_of(py, self);
    int own = 0;
    while (in_lookup_order(cls, own) && in_lookup_order(cls, own) != pair->items[0])
        own++;
    struct py_value *member = member_from(py, cls, own + 1, name);
    if (!member || same_name(name, "__new__"))
        return member;
    if (same_name(name, "__init_subclass__"))
        return py_method(py, member, cls);
    return py_bind_member(py, member, on_class ? NULL : self, cls);
}

struct py_value *py_super(struct py *py, struct py_value **args) {
    static const struct py_foreign_class super_class = {.name = "super", .getattr = super_getattr};
    if (args[1])
        return py_foreign(py, &super_class, py_pair(py, args[0], args[1]));
    const struct py_frame *frame = py->at.frame;
    const struct py_frame *body = frame ? frame->enclosing : NULL;
    if (!body || body->kind != PY_FRAME_CLASS || !body->result || !frame->locals.count ||
        !frame->locals.slots[0].value)
        py_raise(py, "RuntimeError", "super() without arguments works only in a method");
    return py_foreign(py, &super_class, py_pair(py, body->result, frame->locals.slots[0].value));
}

static struct py_value *do_nothing(struct py *py, struct py_value **args) {
    (void)py;
    (void)args;
    return NULL;
}

static struct py_value *object_setattr(struct py *py, struct py_value **args) {
    py_store_attribute(py, args[0], py_as_string(py, args[1]), args[2]);
    return NULL;
}

const struct py_native py_object_methods[] = {
    {"__init__", "self, /, *args, **options", do_nothing, NULL},
    {"__init_subclass__", "cls, /, **options", do_nothing, NULL},
    {"__setattr__", "self, name, value", object_setattr, NULL},
    {0}};

static struct py_value *type_call(struct py *py, struct py_value **args) {
    struct py_args rest = py_spread(py, args[1], args[2]);
    return py_instantiate(py, args[0], &rest);
}

static struct py_value *type_mro(struct py *py, struct py_value **args) {
    struct py_value *order = py_list(py, NULL, 0);
    for (int i = 0; in_lookup_order(args[0], i); i++)
        py_list_append(py, order, in_lookup_order(args[0], i));
    return order;
}

const struct py_native py_type_methods[] = {
    {"__call__", "self, /, *args, **options", type_call, NULL},
    {"mro", "self", type_mro, NULL},
    {0}};

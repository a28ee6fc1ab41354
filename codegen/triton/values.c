/* Any value, as control flow sees it: a structure of tuples, aggregates and constants, which must
 * be the same on every path, holding IR values, which may differ. */
#include "codegen/triton/memory.h"

/* What a tuple or an aggregate (see prelude/aggregate.py) holds, as a sequence; or NULL. */
static struct py_value *members_of(struct py_value *value) {
    if (value->kind == PY_INSTANCE)
        value = py_scope_get(value->instance.attributes, "_members");
    return value && py_is_sequence(value) ? value : NULL;
}

static struct py_value *with_members(struct py *py, struct py_value *model,
                                     struct py_value *members) {
    if (model->kind == PY_INSTANCE)
        return py_call_with(py, py_getattr(py, model, "_with_members"), &members, 1);
    return py_tuple_like(py, model, members->items, members->count);
}

bool tl_is_run_time(struct py *py, struct py_value *value) {
    struct py_value *members = members_of(value);
    if (!members)
        return tl_as_tensor(value) || tl_as_box(value);
    bool found = false;
    py_descend(py);
    for (int i = 0; i < members->count && !found; i++)
        found = tl_is_run_time(py, members->items[i]);
    py_ascend(py);
    return found;
}

struct py_value *tl_materialise(struct tl_compiler *c, struct py_value *value) {
    value = tl_plain(c->py, value);
    if (py_is_number(value))
        return tl_wrap(c->py, tl_tensor(c, value));
    if (!py_is_sequence(value))
        return value;
    struct py_value *tuple = py_tuple_like(c->py, value, value->items, value->count);
    py_descend(c->py);
    for (int i = 0; i < tuple->count; i++)
        tuple->items[i] = tl_materialise(c, tuple->items[i]);
    py_ascend(c->py);
    return tuple;
}

static bool same_members(struct py *py, const struct py_value *a, const struct py_value *b) {
    bool same = a->count == b->count;
    py_descend(py);
    for (int i = 0; i < a->count && same; i++)
        same = tl_same_structure(py, a->items[i], b->items[i]);
    py_ascend(py);
    return same;
}

static bool same_box_type(const struct tl_box *a, const struct tl_box *b) {
    return ir_same_type(a->ir.type, b->ir.type) && a->ir.flags == b->ir.flags &&
           a->is_const == b->is_const;
}

bool tl_same_structure(struct py *py, struct py_value *a, struct py_value *b) {
    if (a == b)
        return true;
    if (py_is_sequence(a) && py_is_sequence(b))
        return same_members(py, a, b);
    if (a->kind != b->kind)
        return false;
    if (members_of(a) && members_of(b))
        return a->instance.cls == b->instance.cls && same_members(py, members_of(a), members_of(b));
    if (tl_as_tensor(a) && tl_as_tensor(b))
        return tl_same_type(tl_type_of(*tl_as_tensor(a)), tl_type_of(*tl_as_tensor(b)));
    if (tl_as_box(a) && tl_as_box(b))
        return same_box_type(tl_as_box(a), tl_as_box(b));
    return !tl_is_run_time(py, a) && !tl_is_run_time(py, b) && py_equal(py, a, b);
}

void tl_take_apart(struct py *py, struct py_value *value, tl_parts *parts) {
    struct py_value *members = members_of(value);
    if (members) {
        py_descend(py);
        for (int i = 0; i < members->count; i++)
            tl_take_apart(py, members->items[i], parts);
        py_ascend(py);
    } else if (tl_as_tensor(value)) {
        PUSH(py_arena(py), *parts, tl_as_tensor(value)->value);
    } else if (tl_as_box(value)) {
        struct ir_value **places[TL_MAX_BOX_PARTS];
        int count = tl_box_parts(tl_as_box(value), places);
        for (int i = 0; i < count; i++)
            PUSH(py_arena(py), *parts, *places[i]);
    }
}

/* The model has been taken apart, so its depth is known to be safe. */
static struct py_value *rebuild(struct py *py, struct py_value *model, tl_parts parts, int *next) {
    struct py_value *members = members_of(model);
    if (members) {
        members = py_tuple(py, members->items, members->count);
        int first = *next;
        for (int i = 0; i < members->count; i++)
            members->items[i] = rebuild(py, members->items[i], parts, next);
        return *next == first ? model : with_members(py, model, members);
    }
    if (tl_as_tensor(model))
        return tl_wrap_like(py, *tl_as_tensor(model), parts.items[(*next)++]);
    if (!tl_as_box(model))
        return model;
    struct tl_box box = *tl_as_box(model);
    struct ir_value **places[TL_MAX_BOX_PARTS];
    int count = tl_box_parts(&box, places);
    for (int i = 0; i < count; i++)
        *places[i] = parts.items[(*next)++];
    return tl_wrap_box(py, &box);
}

struct py_value *tl_put_together(struct py *py, struct py_value *model, tl_parts parts) {
    int next = 0;
    return rebuild(py, model, parts, &next);
}

const char *tl_describe(struct py *py, struct py_value *value) {
    if (tl_as_tensor(value))
        return tl_type_text(py, tl_type_of(*tl_as_tensor(value)));
    if (py_is_number(value))
        return arena_format(py_arena(py), "the constant %s", py_repr(py, value));
    return py_repr(py, value);
}

/* Names that control flow has left with no one value. */

static const struct py_foreign_class unbound_class = {.name = "unbound name"};

struct py_value *tl_unbound(struct py *py, const char *format, ...) {
    struct text reason = {.arena = py_arena(py)};
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&reason, format, arguments);
    va_end(arguments);
    return py_foreign(py, &unbound_class, reason.bytes);
}

const char *tl_unbound_reason(const struct py_value *value) {
    return py_foreign_data(value, &unbound_class);
}

struct py_value *tl_bound_value(struct py_snapshot snapshot, int slot) {
    struct py_value *value = slot < snapshot.count ? snapshot.values[slot] : NULL;
    return value && !tl_unbound_reason(value) ? value : NULL;
}

/* The patterns of a `match` statement. */
#include "codegen/python/internal.h"

static bool capture(struct py_frame *frame, const struct py_node *target, struct py_value *value) {
    if (target)
        py_bind_name(frame, target->text, value);
    return true;
}

static bool match_sequence(struct py_frame *frame, const struct py_node *pattern,
                           struct py_value *subject) {
    if (!py_is_sequence(subject) && subject->kind != PY_RANGE)
        return false;
    struct py_value *items = py_items(frame->py, subject);
    int starred = 0;
    for (int i = 0; i < pattern->count; i++)
        starred += pattern->items[i]->kind == NODE_MATCH_STAR;
    int spare = items->count - (pattern->count - starred);
    if (spare < 0 || (spare > 0 && starred != 1))
        return false;
    int next = 0;
    for (int i = 0; i < pattern->count; i++) {
        const struct py_node *item = pattern->items[i];
        if (item->kind == NODE_MATCH_STAR) {
            capture(frame, item->target,
                    py_list(frame->py, spare ? items->items + next : NULL, spare));
            next += spare;
        } else if (!py_match(frame, item, items->items[next++])) {
            return false;
        }
    }
    return true;
}

static bool match_mapping(struct py_frame *frame, const struct py_node *pattern,
                          struct py_value *subject) {
    if (subject->kind != PY_DICT)
        return false;
    struct py_value *rest = py_dict(frame->py);
    py_dict_update(frame->py, rest, subject);
    for (int i = 0; i < pattern->count; i++) {
        const struct py_node *pair = pattern->items[i];
        struct py_value *value = py_dict_remove(frame->py, rest, py_eval(frame, pair->key));
        if (!value || !py_match(frame, pair->value, value))
            return false;
    }
    return capture(frame, pattern->target, rest);
}

/* What the positional pattern at `position` of a class pattern looks at, or NULL. */
static struct py_value *positional_part(struct py *py, struct py_value *cls,
                                        struct py_value *subject, int position) {
    if (cls->kind == PY_CLASS && cls->type->is_builtin && position == 0)
        return subject;
    struct py_value *names = py_getattr(py, cls, "__match_args__");
    return py_find_attr(py, subject, py_as_string(py, py_getitem(py, names, py_int(py, position))));
}

static bool match_class(struct py_frame *frame, const struct py_node *pattern,
                        struct py_value *subject) {
    struct py_value *cls = py_eval(frame, pattern->callee);
    if (!py_isinstance(frame->py, subject, cls))
        return false;
    for (int i = 0; i < pattern->count; i++) {
        const struct py_node *item = pattern->items[i];
        bool is_named = item->kind == NODE_KEYWORD;
        struct py_value *part = is_named ? py_find_attr(frame->py, subject, item->text)
                                         : positional_part(frame->py, cls, subject, i);
        if (!part || !py_match(frame, is_named ? item->value : item, part))
            return false;
    }
    return true;
}

bool py_match(struct py_frame *frame, const struct py_node *pattern, struct py_value *subject) {
    switch (pattern->kind) {
    case NODE_MATCH_VALUE:
        if (pattern->value->kind == NODE_NONE || pattern->value->kind == NODE_BOOL)
            return py_identical(frame->py, subject, py_eval(frame, pattern->value));
        return py_equal(frame->py, subject, py_eval(frame, pattern->value));
    case NODE_MATCH_AS:
        return (!pattern->value || py_match(frame, pattern->value, subject)) &&
               capture(frame, pattern->target, subject);
    case NODE_MATCH_OR:
        for (int i = 0; i < pattern->count; i++)
            if (py_match(frame, pattern->items[i], subject))
                return true;
        return false;
    case NODE_MATCH_SEQUENCE:
        return match_sequence(frame, pattern, py_unwrap(frame->py, subject));
    case NODE_MATCH_MAPPING:
        return match_mapping(frame, pattern, py_unwrap(frame->py, subject));
    default:
        return match_class(frame, pattern, subject);
    }
}

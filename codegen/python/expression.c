/* Expressions, and finding names. */
#include "codegen/python/module.h"

/* A top-level frame's names are its module's, and a class's are hidden from its methods. */
static bool is_visible_from_within(const struct py_frame *frame) {
    return frame->kind != PY_FRAME_TOP_LEVEL && frame->kind != PY_FRAME_CLASS;
}

static struct py_value *lookup_local(const struct py_frame *frame, const char *name) {
    if (frame->kind == PY_FRAME_TOP_LEVEL)
        return NULL;
    struct py_value *value = py_scope_get(&frame->locals, name);
    while (!value && frame->kind == PY_FRAME_COMPREHENSION) {
        frame = frame->enclosing;
        if (frame->kind != PY_FRAME_TOP_LEVEL)
            value = py_scope_get(&frame->locals, name);
    }
    return value;
}

static struct py_value *lookup_outer(const struct py_frame *frame, const char *name) {
    struct py_value *value = NULL;
    if (py_scope_get(&frame->declared, name) != py_bool(true))
        for (const struct py_frame *outer = frame->enclosing; outer && !value;
             outer = outer->enclosing)
            if (is_visible_from_within(outer))
                value = py_scope_get(&outer->locals, name);
    if (!value && frame->module)
        value = py_visible_global(frame->py, frame->module, name);
    return value ? value : py_builtin(frame->py, name);
}

struct py_value *py_lookup(struct py_frame *frame, const char *name) {
    struct py_value *value = lookup_local(frame, name);
    return value ? value : lookup_outer(frame, name);
}

struct py_value *py_builtin(struct py *py, const char *name) {
    return py_global(py, py->builtins, name);
}

_Noreturn static void undefined(const struct py_frame *frame, const char *name) {
    struct py_suggestion near = {.wanted = name};
    for (const struct py_frame *outer = frame; outer; outer = outer->enclosing)
        py_suggest_scope(&near, &outer->locals);
    if (frame->module)
        py_suggest_globals(frame->py, &near, frame->module);
    if (!near.best)
        py_suggest_globals(frame->py, &near, frame->py->builtins);
    py_raise(frame->py, "NameError", "name '%s' is not defined%s", name,
             py_suggestion_text(frame->py, &near));
}

static struct py_value *eval_name(struct py_frame *frame, const char *name) {
    struct py_value *value = lookup_local(frame, name);
    if (!value && frame->dialect && frame->dialect->name)
        value = frame->dialect->name(frame, name);
    if (!value)
        value = lookup_outer(frame, name);
    if (!value)
        undefined(frame, name);
    return value;
}

void py_bind_name(struct py_frame *frame, const char *name, struct py_value *value) {
    struct py_value *is_global = py_scope_get(&frame->declared, name);
    if (is_global == py_bool(true) && frame->module) {
        py_set_global(frame->py, frame->module, name, value);
        return;
    }
    struct py_frame *owner = is_global ? frame->enclosing : frame;
    while (is_global && owner &&
           !(is_visible_from_within(owner) && py_scope_find(&owner->locals, name) >= 0))
        owner = owner->enclosing;
    if (!owner)
        py_raise(frame->py, "NameError", "no binding for nonlocal '%s'", name);
    py_scope_change(frame->py, &owner->locals, name, value);
}

static struct py_value *eval_int(struct py *py, const struct py_node *node) {
    py_integer integer = node->integer;
    if (node->is_big)
        INVARIANT(py_parse_integer(py, node->text, 0, &integer));
    return py_int(py, integer);
}

static struct py_value *eval_fstring(struct py_frame *frame, const struct py_node *node) {
    struct text out = {.arena = frame->py->arena};
    for (int i = 0; i < node->count; i++) {
        const struct py_node *part = node->items[i];
        if (part->kind == NODE_STRING) {
            text_append(&out, part->text, part->length);
            continue;
        }
        struct py_value *value = py_eval(frame, part->value);
        const char *spec = part->spec ? eval_fstring(frame, part->spec)->string : "";
        py_add_formatted(frame->py, &out, value, (int)part->integer, spec);
    }
    return py_text_to_str(frame->py, &out);
}

/* Appends the value of an item, or all of its values if it is starred. */
static void append_item(struct py_frame *frame, struct py_value *list, const struct py_node *item) {
    if (item->kind == NODE_STARRED)
        py_list_splice(frame->py, list, list->count, 0,
                       py_items(frame->py, py_eval(frame, item->value)));
    else
        py_list_append(frame->py, list, py_eval(frame, item));
}

static struct py_value *eval_display(struct py_frame *frame, const struct py_node *node) {
    struct py_value *list = py_list(frame->py, NULL, node->count);
    list->count = 0;
    for (int i = 0; i < node->count; i++)
        append_item(frame, list, node->items[i]);
    if (node->kind == NODE_TUPLE)
        list->kind = PY_TUPLE;
    return node->kind == NODE_SET ? py_set_of(frame->py, list) : list;
}

/* Adds the `key: value` of a pair or a comprehension, or a `**value`. */
static void add_pair(struct py_frame *frame, struct py_value *dict, const struct py_node *pair) {
    struct py_value *key = pair->key ? py_eval(frame, pair->key) : NULL;
    struct py_value *value = py_eval(frame, pair->value);
    if (key)
        py_dict_set(frame->py, dict, key, value);
    else
        py_dict_update(frame->py, dict, value);
}

static struct py_value *eval_dict(struct py_frame *frame, const struct py_node *node) {
    struct py_value *dict = py_dict(frame->py);
    for (int i = 0; i < node->count; i++)
        add_pair(frame, dict, node->items[i]);
    return dict;
}

static bool passes(struct py_frame *frame, const struct py_node *clause) {
    for (int i = 0; i < clause->count; i++)
        if (!py_truth(frame->py, py_eval(frame, clause->items[i])))
            return false;
    return true;
}

static void run_clauses(struct py_frame *frame, const struct py_node *node, int first,
                        struct py_value *result) {
    struct py *py = frame->py;
    if (first == node->count) {
        if (node->kind == NODE_DICT_COMP)
            add_pair(frame, result, node);
        else
            py_list_append(py, result, py_eval(frame, node->value));
        return;
    }
    const struct py_node *clause = node->items[first];
    struct py_cursor cursor = py_iterate(py, py_eval(frame, clause->iterable));
    py_descend(py);
    for (struct py_value *item; (item = py_next(py, &cursor));) {
        py_assign(frame, clause->target, item);
        if (passes(frame, clause))
            run_clauses(frame, node, first + 1, result);
    }
    py_ascend(py);
}

static struct py_value *eval_comprehension(struct py_frame *outer, const struct py_node *node) {
    struct py *py = outer->py;
    struct py_frame *frame = py_new_frame(outer, PY_FRAME_COMPREHENSION);
    frame->dialect = outer->dialect;
    frame->dialect_data = outer->dialect_data;
    struct py_value *result = node->kind == NODE_DICT_COMP ? py_dict(py) : py_list(py, NULL, 0);
    py_enter(frame);
    run_clauses(frame, node, 0, result);
    py_leave(frame);
    if (node->kind == NODE_SET_COMP)
        return py_set_of(py, result);
    return node->kind == NODE_GENERATOR ? py_as_iterator(result) : result;
}

static struct py_value *eval_bool_op(struct py_frame *frame, const struct py_node *node) {
    for (int i = 0; i < node->count - 1; i++) {
        struct py_value *value = py_eval(frame, node->items[i]);
        if (py_truth(frame->py, value) == (node->op == PY_OP_OR))
            return value;
    }
    return py_eval(frame, node->items[node->count - 1]);
}

static struct py_value *eval_comparison(struct py_frame *frame, const struct py_node *node) {
    struct py_value *left = py_eval(frame, node->left);
    for (int i = 0;; i++) {
        struct py_value *right = py_eval(frame, node->items[i]->right);
        struct py_value *result = py_compare(frame->py, node->items[i]->op, left, right);
        if (i == node->count - 1 || !py_truth(frame->py, result))
            return result;
        left = right;
    }
}

static struct py_value *eval_named(struct py_frame *frame, const struct py_node *node) {
    struct py_value *value = py_eval(frame, node->value);
    while (frame->kind == PY_FRAME_COMPREHENSION)
        frame = frame->enclosing;
    py_bind_name(frame, node->target->text, value);
    return value;
}

struct py_args py_eval_args(struct py_frame *frame, const struct py_node *call) {
    struct py *py = frame->py;
    struct py_value *values = py_list(py, NULL, call->count);
    values->count = 0;
    for (int i = 0; i < call->count; i++)
        if (call->items[i]->kind != NODE_KEYWORD)
            append_item(frame, values, call->items[i]);

    VECTOR(const char *) keywords = {0};
    for (int i = 0; i < call->count; i++) {
        const struct py_node *item = call->items[i];
        if (item->kind != NODE_KEYWORD)
            continue;
        struct py_value *value = py_eval(frame, item->value);
        if (item->text) {
            PUSH(py->arena, keywords, item->text);
            py_list_append(py, values, value);
            continue;
        }
        struct py_value *dict = py_dict(py);
        py_dict_update(py, dict, value);
        for (int j = 0; j < dict->table.count; j++) {
            PUSH(py->arena, keywords, py_as_string(py, dict->table.entries[j].key));
            py_list_append(py, values, dict->table.entries[j].value);
        }
    }
    return (struct py_args){values->items, values->count - keywords.count, keywords.items,
                            keywords.count};
}

static struct py_value *eval_call(struct py_frame *frame, const struct py_node *node) {
    struct py_value *callee = py_eval(frame, node->callee);
    struct py_args args = py_eval_args(frame, node);
    return py_call(frame->py, callee, &args);
}

static struct py_value *eval_or_none(struct py_frame *frame, const struct py_node *node) {
    return node ? py_eval(frame, node) : py_none();
}

static struct py_value *eval_slice(struct py_frame *frame, const struct py_node *node) {
    struct py_value *slice = py_new(frame->py, PY_SLICE);
    slice->slice.start = eval_or_none(frame, node->lower);
    slice->slice.stop = eval_or_none(frame, node->upper);
    slice->slice.step = eval_or_none(frame, node->step);
    return slice;
}

static struct py_value *eval_yield(struct py_frame *frame, const struct py_node *node) {
    struct py *py = frame->py;
    if (!frame->yielded)
        py_fail(py, KILN_ERROR_COMPILE, "yield is not allowed here");
    struct py_value *value = eval_or_none(frame, node->value);
    struct py_value *items =
        node->kind == NODE_YIELD ? py_tuple(py, &value, 1) : py_items(py, value);
    py_list_splice(py, frame->yielded, frame->yielded->count, 0, items);
    return py_none();
}

static struct py_value *evaluate(struct py_frame *frame, const struct py_node *node) {
    struct py *py = frame->py;
    struct py_value *value = NULL;
    switch (node->kind) {
    case NODE_NAME:
        return eval_name(frame, node->text);
    case NODE_NONE:
        return py_none();
    case NODE_ELLIPSIS:
        return py_ellipsis();
    case NODE_BOOL:
        return py_bool(node->integer);
    case NODE_INT:
        return eval_int(py, node);
    case NODE_FLOAT:
        return py_float(py, node->real);
    case NODE_STRING:
    case NODE_BYTES:
        value = py_shared_str(py, node->text, node->length);
        value->kind = node->kind == NODE_STRING ? PY_STR : PY_BYTES;
        return value;
    case NODE_FSTRING:
        return eval_fstring(frame, node);
    case NODE_TUPLE:
    case NODE_LIST:
    case NODE_SET:
        return eval_display(frame, node);
    case NODE_DICT:
        return eval_dict(frame, node);
    case NODE_LIST_COMP:
    case NODE_SET_COMP:
    case NODE_DICT_COMP:
    case NODE_GENERATOR:
        return eval_comprehension(frame, node);
    case NODE_UNARY:
        return py_unary(py, node->op, py_eval(frame, node->value));
    case NODE_BINARY:
        value = py_eval(frame, node->left);
        return py_binary(py, node->op, value, py_eval(frame, node->right));
    case NODE_BOOL_OP:
        return eval_bool_op(frame, node);
    case NODE_COMPARE:
        return eval_comparison(frame, node);
    case NODE_IF_EXP:
        return py_eval(frame, py_truth(py, py_eval(frame, node->test)) ? node->body : node->orelse);
    case NODE_NAMED:
        return eval_named(frame, node);
    case NODE_LAMBDA:
        return py_make_function(frame, node);
    case NODE_CALL:
        return eval_call(frame, node);
    case NODE_ATTRIBUTE:
        return py_getattr(py, py_eval(frame, node->value), node->text);
    case NODE_SUBSCRIPT:
        value = py_eval(frame, node->value);
        return py_getitem(py, value, py_eval(frame, node->index));
    case NODE_SLICE:
        return eval_slice(frame, node);
    case NODE_YIELD:
    case NODE_YIELD_FROM:
        return eval_yield(frame, node);
    default:
        py_fail(py, KILN_ERROR_UNSUPPORTED, "this %s is not supported", py_node_name(node->kind));
    }
}

static struct py_value *eval_at(struct py_frame *frame, const struct py_node *node,
                                const struct py_dialect *dialect) {
    const struct py_node *outer = frame->node;
    frame->node = node;
    py_descend(frame->py);
    struct py_value *value =
        dialect && dialect->expression ? dialect->expression(frame, node) : NULL;
    if (!value)
        value = evaluate(frame, node);
    py_ascend(frame->py);
    frame->node = outer;
    return value;
}

struct py_value *py_eval(struct py_frame *frame, const struct py_node *expression) {
    return eval_at(frame, expression, frame->dialect);
}

struct py_value *py_plain_eval(struct py_frame *frame, const struct py_node *expression) {
    return eval_at(frame, expression, NULL);
}

struct py_value *py_eval_text(struct py_frame *frame, const char *text) {
    struct py *py = frame->py;
    const struct py_source *source =
        py_source_decode(py->arena, "<expression>", text, strlen(text));
    const struct py_node *expression = py_parse_expression(py->arena, source);
    if (py->at.frame == frame)
        return py_eval(frame, expression);
    frame->node = NULL;
    py_enter(frame);
    struct py_value *value = py_eval(frame, expression);
    py_leave(frame);
    return value;
}

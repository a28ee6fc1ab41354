/* What can be told about names from a tree alone. */
#include "codegen/python/internal.h"

struct binding_walk {
    struct py *py;
    py_name_visitor *visit;
    void *data;
};

static bool opens_scope(const struct py_node *node) {
    return node->kind == NODE_FUNCTION || node->kind == NODE_LAMBDA || node->kind == NODE_CLASS;
}

static void visit_target(const struct binding_walk *walk, const struct py_node *target) {
    if (!target)
        return;
    if (target->kind == NODE_NAME)
        walk->visit(walk->data, target->text);
    else if (target->kind == NODE_STARRED)
        visit_target(walk, target->value);
    else if (target->kind == NODE_TUPLE || target->kind == NODE_LIST)
        for (int i = 0; i < target->count; i++)
            visit_target(walk, target->items[i]);
}

static void visit_bindings(const struct binding_walk *walk, const struct py_node *node) {
    switch (node->kind) {
    case NODE_ASSIGN:
    case NODE_DELETE:
        for (int i = 0; i < node->count; i++)
            visit_target(walk, node->items[i]);
        break;
    case NODE_AUG_ASSIGN:
    case NODE_ANN_ASSIGN:
    case NODE_FOR:
    case NODE_NAMED:
    case NODE_WITH_ITEM:
    case NODE_HANDLER:
    case NODE_MATCH_AS:
    case NODE_MATCH_STAR:
    case NODE_MATCH_MAPPING:
        visit_target(walk, node->target);
        break;
    case NODE_FUNCTION:
    case NODE_CLASS:
    case NODE_TYPE_ALIAS:
        walk->visit(walk->data, node->text);
        break;
    case NODE_ALIAS:
        walk->visit(walk->data, py_alias_name(walk->py, node));
        break;
    default:
        break;
    }
    for (int i = 0; i < py_child_count(node) && !opens_scope(node); i++)
        if (py_child(node, i))
            visit_bindings(walk, py_child(node, i));
}

void py_visit_bindings(struct py *py, const struct py_node *node, py_name_visitor *visit,
                       void *data) {
    visit_bindings(&(struct binding_walk){py, visit, data}, node);
}

const char *py_alias_name(struct py *py, const struct py_node *alias) {
    if (alias->target)
        return alias->target->text;
    return arena_substring(py->arena, alias->text, strcspn(alias->text, "."));
}

struct function_names {
    struct py *py;
    struct py_scope scope;
};

static void add_local(void *data, const char *name) {
    struct function_names *names = data;
    py_scope_set(names->py, &names->scope, name, py_bool(true));
}

static void apply_declarations(struct function_names *names, const struct py_node *node) {
    if (!node || opens_scope(node))
        return;
    for (int i = 0; i < py_child_count(node); i++) {
        const struct py_node *child = py_child(node, i);
        if (child && (node->kind == NODE_GLOBAL || node->kind == NODE_NONLOCAL))
            py_scope_set(names->py, &names->scope, child->text,
                         node->kind == NODE_GLOBAL ? py_bool(false) : NULL);
        else
            apply_declarations(names, child);
    }
}

struct py_scope py_function_names(struct py *py, const struct py_node *function) {
    struct function_names names = {.py = py};
    for (int i = 0; i < function->count; i++)
        add_local(&names, function->items[i]->text);
    py_visit_bindings(py, function->body, add_local, &names);
    apply_declarations(&names, function->body);
    return names.scope;
}

static bool contains_yield(const struct py_node *node) {
    if (!node || opens_scope(node))
        return false;
    if (node->kind == NODE_YIELD || node->kind == NODE_YIELD_FROM)
        return true;
    for (int i = 0; i < py_child_count(node); i++)
        if (contains_yield(py_child(node, i)))
            return true;
    return false;
}

bool py_yields(struct py *py, const struct py_node *body) {
    if (body->kind != NODE_BLOCK) /* a lambda's tree may be scratch, so its address means nothing */
        return contains_yield(body);
    void **known = map_slot(&py->lasting, &py->generators, &body, sizeof(const struct py_node *));
    if (!*known)
        *known = py_bool(contains_yield(body));
    return *known == py_bool(true);
}

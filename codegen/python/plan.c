/* Planning a module: splitting its top level into units, and noting what each may do to each name.
 *
 * The plan errs towards "may": a unit that runs for nothing costs only time. It looks into the
 * bodies of the module's own functions where a unit calls them, and follows plain aliases such as
 * `b = a` or `for b in a`. A change made to an object by any other route is not seen. */
#include "codegen/python/module.h"

struct planner {
    struct py *py;
    struct py_plan *plan;
    struct py_unit *unit;
    const struct py_scope *names; /* of the called function that is being walked, or NULL */
};

static const char changing_methods[] = " add append clear difference_update discard extend insert "
                                       "intersection_update pop popitem remove reverse setdefault "
                                       "sort update ";

static struct py_global *global_named(const struct planner *planner, const char *name) {
    struct arena *arena = planner->py->arena;
    void **slot = map_slot(arena, &planner->plan->by_name, name, strlen(name));
    if (!*slot) {
        struct py_global *global = NEW(arena, struct py_global);
        global->name = name;
        global->next_alias = global;
        PUSH(arena, planner->plan->globals, global);
        *slot = global;
    }
    return *slot;
}

static void add_roles(const struct planner *planner, struct py_global *global, unsigned roles) {
    int count = global->mentions.count;
    if (!count || global->mentions.items[count - 1].unit != planner->unit)
        PUSH(planner->py->arena, global->mentions, (struct py_mention){planner->unit, 0});
    struct py_mention *last = &global->mentions.items[global->mentions.count - 1];
    unsigned changing = PY_STORES | PY_PASSES;
    if ((roles & changing) && !(last->roles & changing))
        PUSH(planner->py->arena, planner->unit->changed, global);
    last->roles |= roles;
}

static bool is_local(const struct planner *planner, const char *name) {
    return planner->names && py_scope_get(planner->names, name) == py_bool(true);
}

static void mention(const struct planner *planner, const char *name, unsigned roles) {
    if (!is_local(planner, name))
        add_roles(planner, global_named(planner, name), roles);
}

static void mention_binding(void *planner, const char *name) {
    mention(planner, name, PY_BINDS);
}

/* The `a` of `a.b[c].d`, or NULL. */
static const char *root_name(const struct py_node *node) {
    while (node->kind == NODE_ATTRIBUTE || node->kind == NODE_SUBSCRIPT)
        node = node->value;
    return node->kind == NODE_NAME ? node->text : NULL;
}

static void mention_change(const struct planner *planner, const struct py_node *object,
                           enum py_role role) {
    const char *name = root_name(object);
    if (!name || is_local(planner, name))
        return;
    struct py_global *first = global_named(planner, name);
    PUSH(planner->py->arena, planner->unit->targets, (struct py_change_site){first, role});
    struct py_global *global = first;
    do {
        py_charge(planner->py, 1);
        add_roles(planner, global, role);
        global = global->next_alias;
    } while (global != first);
}

static void join_rings(struct py *py, struct py_global *a, struct py_global *b) {
    for (const struct py_global *other = b->next_alias; other != b; other = other->next_alias) {
        py_charge(py, 1);
        if (other == a)
            return;
    }
    struct py_global *next = a->next_alias;
    a->next_alias = b->next_alias;
    b->next_alias = next;
}

/* Notes that a name may hold, or be part of, the objects that an expression names. */
static void note_aliases(const struct planner *planner, const struct py_node *target,
                         const struct py_node *value) {
    if (planner->names || target->kind != NODE_NAME)
        return;
    if (value->kind == NODE_LIST || value->kind == NODE_TUPLE || value->kind == NODE_DICT)
        for (int i = 0; i < value->count; i++)
            note_aliases(planner, target,
                         value->kind == NODE_DICT ? value->items[i]->value : value->items[i]);
    else if (root_name(value))
        join_rings(planner->py, global_named(planner, root_name(value)),
                   global_named(planner, target->text));
}

static void note_store(const struct planner *planner, const struct py_node *target) {
    if (target->kind == NODE_ATTRIBUTE || target->kind == NODE_SUBSCRIPT)
        mention_change(planner, target, PY_STORES);
    for (int i = 0; i < target->count; i++)
        note_store(planner, target->items[i]);
}

static void walk(const struct planner *planner, const struct py_node *node);

/* A call of one of the module's functions does whatever that function's body does. */
static void walk_callee(const struct planner *planner, const struct py_node *callee) {
    if (callee->kind != NODE_NAME || is_local(planner, callee->text))
        return;
    struct py_global *global = global_named(planner, callee->text);
    if (!global->def || global->walked_for == planner->unit)
        return;
    global->walked_for = planner->unit;
    if (!global->def_names) {
        struct py_scope names = py_function_names(planner->py, global->def);
        global->def_names = arena_copy(planner->py->arena, &names, 1, sizeof names);
    }
    struct planner inner = *planner;
    inner.names = global->def_names;
    for (int i = 0; i < inner.names->count; i++)
        mention(&inner, inner.names->slots[i].name, PY_BINDS);
    walk(&inner, global->def->body);
}

static bool is_changing_method(struct py *py, const struct py_node *callee) {
    return callee->kind == NODE_ATTRIBUTE &&
           strstr(changing_methods, arena_format(py->arena, " %s ", callee->text));
}

/* A call that is made only for its effect may have one on its receiver or on any argument. */
static void note_effects(const struct planner *planner, const struct py_node *call) {
    if (call->callee->kind == NODE_ATTRIBUTE)
        mention_change(planner, call->callee, PY_PASSES);
    if (call->callee->kind == NODE_NAME && same_name(call->callee->text, "print"))
        return;
    for (int i = 0; i < call->count; i++) {
        const struct py_node *item = call->items[i];
        mention_change(planner, item->kind == NODE_KEYWORD ? item->value : item, PY_PASSES);
    }
}

static void note(const struct planner *planner, const struct py_node *node) {
    switch (node->kind) {
    case NODE_NAME:
        mention(planner, node->text, PY_READS);
        break;
    case NODE_ASSIGN:
    case NODE_DELETE:
        for (int i = 0; i < node->count; i++) {
            note_store(planner, node->items[i]);
            if (node->kind == NODE_ASSIGN)
                note_aliases(planner, node->items[i], node->value);
        }
        break;
    case NODE_ANN_ASSIGN:
    case NODE_FOR:
        note_store(planner, node->target);
        if (node->value) /* the same slot as a loop's iterable */
            note_aliases(planner, node->target, node->value);
        break;
    case NODE_AUG_ASSIGN:
        mention_change(planner, node->target, PY_STORES);
        break;
    case NODE_EXPRESSION:
        if (node->value->kind == NODE_CALL)
            note_effects(planner, node->value);
        break;
    case NODE_CALL:
        if (is_changing_method(planner->py, node->callee))
            mention_change(planner, node->callee, PY_STORES);
        walk_callee(planner, node->callee);
        break;
    case NODE_GROUP:
        for (int i = 0; i < node->count; i++)
            walk_callee(planner, node->items[i]);
        break;
    default:
        break;
    }
}

static void note_top_level(const struct planner *planner, const struct py_node *node) {
    struct py_plan *plan = planner->plan;
    if (node->kind == NODE_FUNCTION) {
        struct py_global *global = global_named(planner, node->text);
        global->def = node;
        global->def_names = NULL;
        *map_slot(planner->py->arena, &plan->unit_of_def, &node, sizeof(const struct py_node *)) =
            planner->unit;
    }
    if (node->kind == NODE_ALIAS && same_name(node->text, "*"))
        PUSH(planner->py->arena, plan->star_units, planner->unit);
}

static void walk(const struct planner *planner, const struct py_node *node) {
    py_descend(planner->py);
    note(planner, node);
    /* A called function may well call those that it defines, as a decorator's maker does. */
    bool body_runs = planner->names || node->kind != NODE_FUNCTION;
    for (int i = 0; i < py_child_count(node); i++)
        if (py_child(node, i) && (body_runs || py_child(node, i) != node->body))
            walk(planner, py_child(node, i));
    if (!planner->names)
        note_top_level(planner, node);
    py_ascend(planner->py);
}

/* `place` has the node and the guard; `evaluated` is the part of the node that the unit runs. */
static struct py_unit *add_unit(struct planner *planner, struct py_unit place,
                                const struct py_node *evaluated) {
    struct arena *arena = planner->py->arena;
    struct py_unit *unit = arena_copy(arena, &place, 1, sizeof place);
    unit->position = planner->plan->units.count;
    PUSH(arena, planner->plan->units, unit);
    planner->unit = unit;
    py_visit_bindings(planner->py, evaluated, mention_binding, planner);
    walk(planner, evaluated);
    return unit;
}

static void plan_block(struct planner *planner, const struct py_node *block, struct py_unit *guard,
                       bool in_else) {
    for (int i = 0; block && i < block->count; i++) {
        const struct py_node *node = block->items[i];
        struct py_unit place = {.node = node, .guard = guard, .in_else = in_else};
        if (node->kind == NODE_IF) {
            struct py_unit *test = add_unit(planner, place, node->test);
            plan_block(planner, node->body, test, false);
            plan_block(planner, node->orelse, test, true);
        } else if (node->kind == NODE_IMPORT || node->kind == NODE_IMPORT_FROM) {
            for (int j = 0; j < node->count; j++) {
                place.alias = node->items[j];
                add_unit(planner, place, place.alias);
            }
        } else {
            add_unit(planner, place, node);
        }
    }
}

void py_plan_tree(struct py *py, struct py_plan *plan, const struct py_node *tree) {
    plan_block(&(struct planner){.py = py, .plan = plan}, tree, NULL, false);
}

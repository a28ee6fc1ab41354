/* A breadth-first search from each root. It never enters built-in code or private attributes, since
 * another release may arrange those differently. */
#include "codegen/python/route.h"

#include "codegen/python/module.h"

#include <stdio.h>

enum {
    LONGEST_ROUTE = 256
};

struct py_routes {
    struct py_module *module;
    struct map by_address;
    struct map from_global; /* by dotted name: routes that start there alone */
};

struct search {
    struct py *py;
    struct py_routes *routes;
    VECTOR(struct py_value *) queue;
};

struct py_routes *py_new_routes(struct py *py, struct py_module *module) {
    struct py_routes *routes = NEW(py->arena, struct py_routes);
    routes->module = module;
    return routes;
}

const char *py_route_of(const struct py_routes *routes, const struct py_value *value) {
    return map_get(&routes->by_address, &value, sizeof(const struct py_value *));
}

/* Other text could be mistaken for several steps of a route. */
static bool is_plain_name(const char *text) {
    size_t length = strnlen(text, LONGEST_ROUTE);
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)text[i] < 0x80 && !strchr(NAME_CHARACTERS, text[i]))
            return false;
    return length > 0 && length < LONGEST_ROUTE;
}

/* Like py_unwrap, but an unknown value is no error. */
static struct py_value *unwrapped(struct py *py, struct py_value *value) {
    struct py_value *inner = NULL;
    if (value->kind == PY_INSTANCE)
        inner = value->instance.base;
    else if (value->kind == PY_FOREIGN && value->foreign.cls->unwrap)
        inner = value->foreign.cls->unwrap(py, value);
    return inner && inner != value ? unwrapped(py, inner) : value;
}

static bool needs_route(const struct py_value *value) {
    if (value->kind == PY_INT)
        return value->integer < INT64_MIN || value->integer > UINT64_MAX;
    return value->kind != PY_NONE && value->kind != PY_BOOL && value->kind != PY_FLOAT &&
           value->kind != PY_STR && value->kind != PY_UNKNOWN;
}

PRINTF_LIKE(3)
static void meet(struct search *search, struct py_value *value, const char *format, ...) {
    struct py *py = search->py;
    py_charge(py, 1);
    value = value ? unwrapped(py, value) : NULL;
    if (!value || !needs_route(value) || py_route_of(search->routes, value))
        return;
    char route[LONGEST_ROUTE];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(route, sizeof route, format, arguments);
    va_end(arguments);
    py_charge(py, 10);
    if (length < 0 || length >= LONGEST_ROUTE)
        return;
    char *kept = arena_string(py->arena, route);
    *map_slot(py->arena, &search->routes->by_address, &value, sizeof(struct py_value *)) = kept;
    PUSH(py->arena, search->queue, value);
}

/* ---- The names in a function ---- */

struct lookup {
    struct py_frame *frame;
    const struct py_node *node;
    struct text spelling; /* of the part that was followed */
    struct py_value *value;
};

static void follow_modules(struct py *py, struct lookup *lookup, const struct py_node *node) {
    if (node->kind == NODE_NAME) {
        text_add(&lookup->spelling, node->text);
        lookup->value = py_lookup(lookup->frame, node->text);
        return;
    }
    follow_modules(py, lookup, node->value);
    if (lookup->value && (lookup->value->kind == PY_MODULE || lookup->value->kind == PY_UNKNOWN)) {
        text_format(&lookup->spelling, ".%s", node->text);
        lookup->value = py_find_attr(py, lookup->value, node->text);
    }
}

static void run_lookup(struct py *py, void *data) {
    struct lookup *lookup = data;
    follow_modules(py, lookup, lookup->node);
}

/* A name that cannot be evaluated leads nowhere. */
static struct lookup look_up(struct py_frame *frame, const struct py_node *node) {
    struct py *py = frame->py;
    struct lookup lookup = {frame, node, .spelling = {.arena = py->arena}};
    kiln_status status = py_protect(py, run_lookup, &lookup);
    if (py_is_transient(py, status))
        fail_with(status);
    if (status != KILN_OK) {
        py_charge(py, PY_SLOW_STEP);
        lookup.value = NULL;
    }
    return lookup;
}

static struct py_value *global_named(struct py *py, struct py_module *module, const char *name) {
    struct py_node node = {.kind = NODE_NAME, .text = name};
    return is_plain_name(name) ? look_up(py_module_frame(py, module), &node).value : NULL;
}

bool py_is_global(struct py *py, struct py_module *module, const char *name,
                  const struct py_value *value) {
    return global_named(py, module, name) == value;
}

static bool is_captured(const struct py_frame *frame, const char *name) {
    for (const struct py_frame *outer = frame->enclosing; outer; outer = outer->enclosing)
        if (outer->kind != PY_FRAME_TOP_LEVEL && py_scope_get(&outer->locals, name))
            return true;
    return false;
}

struct body {
    const char *route;
    struct py_frame *frame;
    struct py_scope locals;
};

static void meet_names(struct search *search, const struct body *body, const struct py_node *node) {
    const struct py_node *root = node;
    for (; root->kind == NODE_ATTRIBUTE; root = root->value)
        py_charge(search->py, 1);
    py_charge(search->py, 1 + (int64_t)(root->length / 64));
    if (root->kind != NODE_NAME) {
        for (int i = 0; i < py_child_count(root); i++)
            if (py_child(root, i))
                meet_names(search, body, py_child(root, i));
        return;
    }
    if (py_scope_get(&body->locals, root->text) == py_bool(true))
        return;
    struct lookup found = look_up(body->frame, node);
    if (body->frame->module == search->routes->module && !is_captured(body->frame, root->text))
        meet(search, found.value, "%s", text_string(&found.spelling));
    else
        meet(search, found.value, "%s.<%s>", body->route, text_string(&found.spelling));
}

static void enter_code(struct search *search, struct py_value *value, const char *route) {
    const struct py_function *function = value->function;
    if (!function->module || function->module->is_builtin)
        return;
    struct body body = {route, py_call_frame(search->py, value, NULL),
                        py_function_names(search->py, function->node)};
    meet_names(search, &body, function->node);
    for (int i = 0; i < function->node->count; i++)
        meet(search, function->defaults[i], "%s.<default %s>", route,
             function->node->items[i]->text);
}

/* ---- What an object holds ---- */

static void enter_attributes(struct search *search, const struct py_scope *scope,
                             const char *route) {
    py_charge(search->py, scope->count);
    for (int i = 0; i < scope->count; i++) {
        const char *name = scope->slots[i].name;
        if (is_plain_name(name) && (name[0] != '_' || starts_with(name, "__")))
            meet(search, scope->slots[i].value, "%s.%s", route, name);
    }
}

static void enter_dict(struct search *search, const struct py_value *dict, const char *route) {
    for (int i = 0; i < dict->table.count; i++) {
        const struct py_value *key = dict->table.entries[i].key;
        struct py_value *value = dict->table.entries[i].value;
        if (key->kind == PY_STR && is_plain_name(key->string) && strlen(key->string) == key->length)
            meet(search, value, "%s['%s']", route, key->string);
        else
            meet(search, value, "%s.<value %d>", route, i);
    }
}

static void enter_class(struct search *search, const struct py_class *type, const char *route) {
    enter_attributes(search, &type->members, route);
    for (int i = 0; i < type->ancestor_count; i++)
        meet(search, type->ancestors[i], "%s.<ancestor %d>", route, i);
}

static void enter(struct search *search, struct py_value *value) {
    const char *route = py_route_of(search->routes, value);
    if (py_is_sequence(value)) {
        for (int i = 0; i < value->count; i++)
            meet(search, value->items[i], "%s[%d]", route, i);
    } else if (value->kind == PY_DICT) {
        enter_dict(search, value, route);
    } else if (value->kind == PY_INSTANCE) {
        enter_attributes(search, value->instance.attributes, route);
        meet(search, value->instance.cls, "%s.<class>", route);
    } else if (value->kind == PY_CLASS) {
        enter_class(search, value->type, route);
    } else if (value->kind == PY_FUNCTION) {
        enter_code(search, value, route);
        enter_attributes(search, &value->function->attributes, route);
    } else if (value->kind == PY_METHOD) {
        meet(search, value->method.function, "%s.__func__", route);
        meet(search, value->method.self, "%s.__self__", route);
    } else if (value->kind == PY_FOREIGN && value->foreign.cls->call) {
        meet(search, py_find_attr(search->py, value, "fn"), "%s.fn", route);
    }
}

void py_add_routes(struct py *py, struct py_routes *routes, struct py_value *value,
                   const char *route) {
    struct search search = {.py = py, .routes = routes};
    meet(&search, value, "%s", route);
    for (int i = 0; i < search.queue.count; i++)
        enter(&search, search.queue.items[i]);
}

const struct py_routes *py_routes_from(struct py *py, struct py_routes *routes, const char *name) {
    struct py_routes *own = map_get_string(&routes->from_global, name);
    if (own)
        return own;
    const struct py_source *text = py_source_decode(py->arena, "<name>", name, strlen(name));
    struct lookup found =
        look_up(py_module_frame(py, routes->module), py_parse_expression(py->arena, text));
    own = py_new_routes(py, routes->module);
    py_add_routes(py, own, found.value, text_string(&found.spelling));
    map_put_string(py->arena, &routes->from_global, name, own);
    return own;
}

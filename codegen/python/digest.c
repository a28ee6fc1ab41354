/* Hashing values by content, for cache keys.
 *
 * An object that has been hashed already adds only its number in the order of visits, which ends
 * cycles and keeps shared helpers from being hashed again. Built-in code adds its name in place of
 * its tree, since the key also holds the identity of the build; but it adds what it reads, as any
 * code does, for that may be the environment or the device.
 *
 * Some code can find a module by a name that it computes. No hash covers what that reads, and the
 * digest is then marked as incomplete. */
#include "codegen/python/module.h"

enum {
    TEXT_BYTES_PER_STEP = 64,
    TREE_BYTES_PER_STEP = 24 /* about one node */
};

struct py_digest {
    struct hasher *hasher;
    struct map visited; /* by address: the visit's number, as an int */
    void (*reached)(void *data, const struct py_node *def);
    void *data;
    bool is_incomplete;
};

static bool first_visit(struct py *py, const void *object, struct hasher *hasher) {
    struct map *visited = &py->at.digest->visited;
    void **slot = map_slot(py->arena, visited, &object, sizeof object);
    const struct py_value *number = *slot;
    hasher_add_int(hasher, number ? (int64_t)number->integer : -1);
    if (!number)
        *slot = py_int(py, visited->count);
    return !number;
}

/* One text or tree may be reached any number of times, so each visit pays for its size. */
static void hash_text(struct py *py, const char *text, size_t length, struct hasher *hasher) {
    py_charge(py, (int64_t)(length / TEXT_BYTES_PER_STEP));
    hasher_add_int(hasher, (int64_t)length);
    hasher_add(hasher, text, length);
}

static void hash_name(struct py *py, const char *name, struct hasher *hasher) {
    hash_text(py, name, strlen(name), hasher);
}

static void hash_tree(struct py *py, const struct py_node *tree, struct hasher *hasher) {
    py_charge(py, (int64_t)(py_node_hash(hasher, tree) / TREE_BYTES_PER_STEP));
}

static void hash_scope(struct py *py, const struct py_scope *scope, struct hasher *hasher) {
    py_charge(py, scope->count);
    for (int i = 0; i < scope->count; i++) {
        if (scope->slots[i].value) {
            hash_name(py, scope->slots[i].name, hasher);
            py_hash(py, scope->slots[i].value, hasher);
        }
    }
    hasher_add_string(hasher, NULL);
}

struct reference {
    struct py_frame *frame;
    const struct py_node *node;
    const struct py_node *alias; /* the one name, if the node is an import */
    struct py_value *value;
};

static bool is_builtin(const struct py_module *module) {
    return module && module->is_builtin;
}

/* Such as triton.runtime.driver.active, of which most code asks one question. */
static bool is_builtin_singleton(const struct py_value *value) {
    const struct py_unit *maker =
        value->kind == PY_INSTANCE ? value->instance.attributes->maker : NULL;
    return maker && is_builtin(maker->frame->module);
}

/* Evaluates a name and the attributes after it, for as long as they are those of modules or of
 * built-in objects. */
static struct py_value *follow(struct py_frame *frame, const struct py_node *node) {
    if (node->kind == NODE_NAME)
        return py_lookup(frame, node->text);
    struct py_value *object = follow(frame, node->value);
    if (object &&
        (object->kind == PY_MODULE || object->kind == PY_UNKNOWN || is_builtin_singleton(object)))
        return py_find_attr(frame->py, object, node->text);
    return object;
}

static void evaluate_reference(struct py *py, void *data) {
    struct reference *reference = data;
    if (!reference->alias) {
        reference->value = follow(reference->frame, reference->node);
        return;
    }
    struct py_frame *frame = py_new_frame(reference->frame, PY_FRAME_PLAIN);
    py_exec_import(frame, reference->node, reference->alias);
    reference->value = py_scope_get(&frame->locals, py_alias_name(py, reference->alias));
}

static kiln_status try_reference(struct py *py, struct reference *reference) {
    kiln_status status = py_protect(py, evaluate_reference, reference);
    if (py_is_transient(py, status))
        fail_with(status);
    if (status != KILN_OK)
        py_charge(py, PY_SLOW_STEP);
    return status;
}

/* Hashes what a dotted name or an import gives, or the way in which it gives nothing. */
static void hash_reference(struct py *py, struct reference reference, struct hasher *hasher) {
    hasher_add_int(hasher, try_reference(py, &reference));
    hasher_add_int(hasher, reference.value != NULL);
    if (reference.value)
        py_hash(py, reference.value, hasher);
}

struct body_walk {
    struct py_frame *frame;
    struct py_scope bound; /* the locals that are sure to have been assigned by now */
    struct map hashed;     /* the dotted names that have been */
    struct hasher *hasher;
};

/* How the standard library marks state that does not affect results. */
static bool is_unkeyed(const struct py_frame *frame, const char *name) {
    return is_builtin(frame->module) && same_name(name, "_unkeyed");
}

/* A local that is read before it is assigned means the global. */
static void hash_dotted_name(struct py *py, struct body_walk *walk, const struct py_node *node) {
    char key[256];
    size_t length = 0;
    const struct py_node *root = node;
    for (;; root = root->value) {
        size_t size = strlen(root->text) + 1;
        if (length + size <= sizeof key)
            memcpy(key + length, root->text, size);
        length += size;
        if (root->kind == NODE_NAME)
            break;
    }
    if (py_scope_get(&walk->bound, root->text) || is_unkeyed(walk->frame, root->text))
        return;
    if (length <= sizeof key) {
        void **hashed = map_slot(py->arena, &walk->hashed, key, length);
        if (*hashed)
            return;
        *hashed = walk;
    }
    hash_reference(py, (struct reference){walk->frame, .node = node}, walk->hasher);
}

static void hash_names(struct py *py, struct body_walk *walk, const struct py_node *node);

static void hash_target(struct py *py, struct body_walk *walk, const struct py_node *target) {
    if (target->kind == NODE_NAME)
        py_scope_set(py, &walk->bound, target->text, py_none());
    else if (target->kind == NODE_TUPLE || target->kind == NODE_LIST)
        for (int i = 0; i < target->count; i++)
            hash_target(py, walk, target->items[i]);
    else
        hash_names(py, walk, target);
}

/* What a block binds is sure only within it. `target` is its loop's, or NULL. */
static void hash_block(struct py *py, struct body_walk *walk, const struct py_node *block,
                       const struct py_node *target) {
    py_charge(py, walk->bound.count / 16);
    struct py_snapshot outside = py_scope_save(py, &walk->bound);
    if (target)
        hash_target(py, walk, target);
    for (int i = 0; block && i < block->count; i++)
        hash_names(py, walk, block->items[i]);
    py_scope_restore(&walk->bound, outside);
}

static void hash_children(struct py *py, struct body_walk *walk, const struct py_node *node) {
    if (node->kind == NODE_BLOCK) {
        hash_block(py, walk, node, NULL);
    } else if (node->kind == NODE_FOR) {
        hash_names(py, walk, node->iterable);
        hash_block(py, walk, node->body, node->target);
        hash_block(py, walk, node->orelse, NULL);
    } else if (node->kind == NODE_ASSIGN) {
        hash_names(py, walk, node->value);
        for (int i = 0; i < node->count; i++)
            hash_target(py, walk, node->items[i]);
    } else if (node->kind == NODE_ANN_ASSIGN && node->value) {
        hash_names(py, walk, node->annotation);
        hash_names(py, walk, node->value);
        hash_target(py, walk, node->target);
    } else {
        for (int i = 0; i < py_child_count(node); i++)
            if (py_child(node, i))
                hash_names(py, walk, py_child(node, i));
    }
}

/* The key leaves out where code lies, which these attributes would tell. */
static void note_attribute(struct py *py, const struct body_walk *walk, const char *name) {
    if (!is_builtin(walk->frame->module) &&
        (same_name(name, "__module__") || same_name(name, "__file__")))
        py->at.digest->is_incomplete = true;
}

/* Whether a node is getattr(a, "b") or hasattr(a, "b"), which read no more than a.b does. */
static bool spells_attribute(struct py *py, const struct body_walk *walk,
                             const struct py_node *node) {
    if (node->kind != NODE_CALL || node->callee->kind != NODE_NAME || node->count < 2 ||
        node->items[0]->kind == NODE_STARRED || node->items[1]->kind != NODE_STRING)
        return false;
    const char *name = node->callee->text;
    if (!has_word("getattr hasattr", name) || py_scope_get(&walk->bound, name))
        return false;
    struct reference callee = {walk->frame, .node = node->callee};
    try_reference(py, &callee);
    return callee.value && callee.value->kind == PY_NATIVE &&
           callee.value->native == py_find_native(py_builtin_functions, name);
}

static void hash_spelt_attribute(struct py *py, struct body_walk *walk,
                                 const struct py_node *call) {
    struct py_node attribute = {
        .kind = NODE_ATTRIBUTE, .value = call->items[0], .text = call->items[1]->text};
    hash_names(py, walk, call->callee);
    hash_names(py, walk, &attribute);
    for (int i = 2; i < call->count; i++)
        hash_names(py, walk, call->items[i]);
}

static void hash_names(struct py *py, struct body_walk *walk, const struct py_node *node) {
    const struct py_node *root = node;
    for (; root->kind == NODE_ATTRIBUTE; root = root->value)
        note_attribute(py, walk, root->text);
    if (root->kind == NODE_NAME) {
        hash_dotted_name(py, walk, node);
        return;
    }
    py_descend(py);
    if (root->kind == NODE_STRING) {
        note_attribute(py, walk, root->text);
    } else if (root->kind == NODE_IMPORT || root->kind == NODE_IMPORT_FROM) {
        for (int i = 0; i < root->count; i++)
            hash_reference(py, (struct reference){walk->frame, root, .alias = root->items[i]},
                           walk->hasher);
    } else if (spells_attribute(py, walk, root)) {
        hash_spelt_attribute(py, walk, root);
    } else {
        hash_children(py, walk, root);
    }
    py_ascend(py);
}

static void hash_what_it_reads(struct py *py, struct py_value *value, struct hasher *hasher) {
    const struct py_function *function = value->function;
    const struct py_node *node = function->node;
    struct body_walk walk = {.frame = py_call_frame(py, value, NULL), .hasher = hasher};
    for (int i = 0; i < node->count; i++) {
        if (node->items[i]->annotation)
            hash_names(py, &walk, node->items[i]->annotation);
        if (function->defaults[i])
            py_hash(py, function->defaults[i], hasher);
    }
    for (int i = 0; i < node->count; i++)
        py_scope_set(py, &walk.bound, node->items[i]->text, py_none());
    hash_names(py, &walk, node->body);
}

static bool is_stateless(const struct py_module *module) {
    return module->definitions.count == 1 && module->definitions.items[0]->is_stateless;
}

static void hash_function(struct py *py, struct py_value *value, struct hasher *hasher) {
    const struct py_function *function = value->function;
    const struct py_node *node = function->node;
    const struct py_digest *digest = py->at.digest;
    if (digest->reached && !is_builtin(function->module))
        digest->reached(digest->data, node);
    hash_name(py, function->name, hasher);
    bool is_known_by_name = is_builtin(function->module) && !function->enclosing;
    if (is_known_by_name) {
        hasher_add_string(hasher, function->module->name);
        hasher_add_int(hasher, node->line); /* lambdas have no name of their own */
    } else {
        hasher_add_int(hasher, node->count);
        for (int i = 0; i < node->count; i++)
            hash_tree(py, node->items[i], hasher);
        hash_tree(py, node->body, hasher);
    }
    if (!is_known_by_name || !is_stateless(function->module))
        hash_what_it_reads(py, value, hasher);
    hash_scope(py, &function->attributes, hasher);
}

/* Something external is its name, and whatever the host supplied under that name. */
static void hash_supplied(struct py *py, const char *prefix, struct hasher *hasher) {
    hash_name(py, prefix, hasher);
    py_charge(py, py->supplied_names.count);
    for (int i = 0; i < py->supplied_names.count; i++) {
        const char *name = py->supplied_names.items[i];
        if (starts_with(name, prefix)) {
            hash_name(py, name, hasher);
            py_hash(py, py_supplied(py, name), hasher);
        }
    }
}

static void hash_native(struct py *py, const struct py_value *value, struct hasher *hasher) {
    hasher_add_string(hasher, value->native->name);
    hasher_add_string(hasher, value->native_module);
    hasher_add_string(hasher, value->native_owner ? value->native_owner->name : NULL);
    enum py_input input = py_native_input(value->native);
    if (input == PY_INPUT_ENVIRONMENT)
        py_hash(py, py->environment, hasher);
    else if (input == PY_INPUT_SUPPLIED)
        hash_supplied(py, "", hasher);
    else if (input == PY_INPUT_MODULES)
        py->at.digest->is_incomplete = true;
}

/* The private names of a built-in module are for its own code, which adds those that it reads. */
static void hash_globals(struct py *py, struct py_module *module, struct hasher *hasher) {
    struct body_walk walk = {.frame = py_module_frame(py, module), .hasher = hasher};
    const struct py_plan *plan = py_plan_of(py, module);
    for (int i = 0; i < plan->globals.count; i++) {
        const char *name = plan->globals.items[i]->name;
        if (!module->is_builtin || name[0] != '_')
            hash_dotted_name(py, &walk, &(struct py_node){.kind = NODE_NAME, .text = name});
    }
    /* Looking for a name that nothing binds runs every `import *`. */
    hash_dotted_name(py, &walk, &(struct py_node){.kind = NODE_NAME, .text = "?"});
    for (int i = 0; i < plan->star_units.count; i++) {
        const struct py_unit *unit = plan->star_units.items[i];
        for (int j = 0; j < unit->stars.count; j++)
            py_hash(py, &unit->stars.items[j]->value, hasher);
    }
}

static void hash_builtin_submodules(struct py *py, const struct py_module *package,
                                    struct hasher *hasher) {
    size_t length = strlen(package->name);
    for (int i = 0; i < py->builtin_modules.count; i++) {
        struct py_module *module = py->builtin_modules.items[i];
        if (starts_with(module->name, package->name) && module->name[length] == '.' &&
            !strstr(module->name + length, "._"))
            py_hash(py, &module->value, hasher);
    }
}

/* A module that is used whole, as by getattr, may give any of its globals and submodules. */
static void hash_module(struct py *py, struct py_module *module, struct hasher *hasher) {
    hash_name(py, module->name, hasher);
    /* A name with no dots is supplied to every file. */
    hash_supplied(py, module->is_builtin ? module->name : "", hasher);
    if (module->folder)
        py->at.digest->is_incomplete = true;
    if (module->is_builtin)
        hash_builtin_submodules(py, module, hasher);
    else if (py_module_tree(py, module))
        hash_tree(py, module->tree, hasher);
    if (py_module_tree(py, module))
        hash_globals(py, module, hasher);
    hash_scope(py, &module->assigned, hasher);
}

static void hash_class(struct py *py, const struct py_class *type, struct hasher *hasher) {
    hash_name(py, type->name, hasher);
    py_hash(py, type->meta ? type->meta : py_none(), hasher);
    hash_scope(py, &type->members, hasher);
    for (int i = 0; i < type->ancestor_count; i++)
        py_hash(py, type->ancestors[i], hasher);
}

static void hash_object(struct py *py, struct py_value *value, struct hasher *hasher) {
    if (value->kind == PY_FUNCTION) {
        hash_function(py, value, hasher);
    } else if (value->kind == PY_MODULE) {
        hash_module(py, value->module, hasher);
    } else if (value->kind == PY_CLASS) {
        hash_class(py, value->type, hasher);
    } else if (value->kind == PY_INSTANCE) {
        py_hash(py, value->instance.cls, hasher);
        py_hash(py, value->instance.base ? value->instance.base : py_none(), hasher);
        hash_scope(py, value->instance.attributes, hasher);
    } else if (value->kind == PY_DICT || value->kind == PY_SET) {
        hasher_add_int(hasher, value->table.count);
        hasher_add_int(hasher, value->table.frozen);
        for (int i = 0; i < value->table.count; i++) {
            py_hash(py, value->table.entries[i].key, hasher);
            py_hash(py, value->table.entries[i].value, hasher);
        }
    } else {
        hasher_add_int(hasher, value->count);
        py_hash(py, value->cls ? value->cls : py_none(), hasher);
        for (int i = 0; i < value->count; i++)
            py_hash(py, value->items[i], hasher);
    }
}

static void hash_value(struct py *py, struct py_value *value, struct hasher *hasher) {
    hasher_add_int(hasher, value->kind);
    switch (value->kind) {
    case PY_NONE:
    case PY_ELLIPSIS:
        break;
    case PY_BOOL:
    case PY_INT:
        hasher_add(hasher, &value->integer, sizeof value->integer);
        break;
    case PY_FLOAT:
        hasher_add(hasher, &value->real, sizeof value->real);
        break;
    case PY_STR:
    case PY_BYTES:
        hash_text(py, value->string, value->length, hasher);
        break;
    case PY_RANGE:
        hasher_add(hasher, &value->range, sizeof value->range);
        break;
    case PY_SLICE:
        py_hash(py, value->slice.start, hasher);
        py_hash(py, value->slice.stop, hasher);
        py_hash(py, value->slice.step, hasher);
        break;
    case PY_NATIVE:
        hash_native(py, value, hasher);
        break;
    case PY_METHOD:
        py_hash(py, value->method.function, hasher);
        py_hash(py, value->method.self, hasher);
        break;
    case PY_UNKNOWN:
        hash_supplied(py, value->unknown.name, hasher);
        break;
    case PY_FOREIGN:
        hasher_add_string(hasher, value->foreign.cls->name);
        if (value->foreign.cls->hash)
            value->foreign.cls->hash(py, value, hasher);
        else if (value != py_not_implemented())
            py_fail(py, KILN_ERROR_UNSUPPORTED, "a %s cannot be part of a cache key",
                    py_type_name(value));
        break;
    default:
        if (value->kind == PY_TUPLE || first_visit(py, value, hasher))
            hash_object(py, value, hasher);
        break;
    }
}

bool py_hash_reaching(struct py *py, struct py_value *value, struct hasher *hasher,
                      void (*reached)(void *data, const struct py_node *def), void *data) {
    struct py_digest *outer = py->at.digest;
    struct py_digest digest = {.hasher = hasher, .reached = reached, .data = data};
    py->at.digest = &digest;
    py_hash(py, value, hasher);
    py->at.digest = outer;
    return !digest.is_incomplete;
}

void py_hash(struct py *py, struct py_value *value, struct hasher *hasher) {
    if (!py->at.digest || py->at.digest->hasher != hasher) {
        py_hash_reaching(py, value, hasher, NULL, NULL);
        return;
    }
    py_descend(py);
    hash_value(py, value, hasher);
    py_ascend(py);
}

/* Finding modules, and what the host supplies in place of those that cannot be found.
 *
 * A module that is nowhere is an unknown value, so `import torch` costs nothing. But code that is
 * ready to catch ImportError gets one, as it would from a Python with the same search path. */
#include "codegen/python/module.h"

void py_use_shelf(struct py *py, struct shelf *shelf) {
    py->shelf = shelf;
}

void py_add_search_path(struct py *py, const char *folder) {
    PUSH(&py->lasting, py->search_path, arena_string(&py->lasting, folder));
}

void py_supply(struct py *py, const char *name, struct py_value *value) {
    INVARIANT(value->epoch == 0);
    for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
        void **prefix = map_slot(&py->lasting, &py->supplied, name, (size_t)(dot - name));
        if (!*prefix)
            *prefix = py_not_implemented();
    }
    PUSH(&py->lasting, py->supplied_names, arena_string(&py->lasting, name));
    map_put_string(&py->lasting, &py->supplied, name, value);
}

struct py_value *py_supplied(struct py *py, const char *name) {
    struct py_value *value = map_get_string(&py->supplied, name);
    return value == py_not_implemented() ? NULL : value;
}

static void add_assigned(struct py *py, struct py_value *dict, const struct py_module *module) {
    for (int i = 0; i < module->assigned.count; i++) {
        struct py_slot slot = module->assigned.slots[i];
        if (slot.value)
            py_dict_set_string(py, dict, arena_format(py->arena, "%s.%s", module->name, slot.name),
                               slot.value);
    }
}

void py_add_overrides(struct py *py, struct py_value *dict, const char *prefix) {
    for (int i = 0; i < py->builtin_modules.count; i++)
        if (starts_with(py->builtin_modules.items[i]->name, prefix))
            add_assigned(py, dict, py->builtin_modules.items[i]);
    for (int i = 0; i < py->supplied_names.count; i++) {
        const char *name = py->supplied_names.items[i];
        if (starts_with(name, prefix))
            py_dict_set_string(py, dict, name, py_supplied(py, name));
    }
}

void py_supply_environment(struct py *py, const char *name, const char *value) {
    INVARIANT(py_is_lasting(py));
    py_dict_set_string(py, py->environment, name, py_str(py, value));
}

struct py_value *py_derive_unknown(struct py *py, const struct py_value *unknown,
                                   const char *separator, const char *name) {
    const char *derived = arena_format(py->arena, "%s%s%s", unknown->unknown.name, separator, name);
    struct py_value *value = py_supplied(py, derived);
    return value ? value : py_unknown(py, derived, unknown->unknown.reason);
}

static struct py_module *builtin_module(struct py *py, const char *name, size_t length) {
    void **slot = map_slot(&py->lasting, &py->modules, name, length);
    if (!*slot) {
        struct py_module *module = py_new_module(py, arena_substring(py->arena, name, length));
        module->is_builtin = true;
        PUSH(&py->lasting, py->builtin_modules, module);
        *slot = module;
    }
    return *slot;
}

void py_define_module(struct py *py, const struct py_module_def *definition) {
    const char *name = definition->name;
    for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.'))
        builtin_module(py, name, (size_t)(dot - name));
    struct py_module *module = builtin_module(py, name, strlen(name));
    PUSH(&py->lasting, module->definitions, definition);
    module->native_members = (struct map){0};
    if (definition->source)
        module->plan = NULL;
}

/* ---- Files ---- */

static bool is_file(struct py *py, const char *path) {
    const struct shelf_item *item = shelf_find(py->shelf, path);
    return item && !item->is_folder;
}

static bool is_folder(struct py *py, const char *path) {
    const struct shelf_item *item = shelf_find(py->shelf, path);
    return item && item->is_folder;
}

/* One spelling for each file, so that it is one module however it was reached. */
static const char *canonical(struct py *py, const char *path) {
    const struct shelf_item *item = shelf_find(py->shelf, path);
    return item ? item->real : path;
}

static const char *folder_of(struct py *py, const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? arena_substring(py->arena, path, (size_t)MAX(slash - path, 1)) : ".";
}

static const char *last_part(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static const char *initializer_of(struct py *py, const char *folder) {
    const char *path = arena_format(py->arena, "%s/__init__.py", folder);
    return is_file(py, path) ? path : NULL;
}

static const char *keep(struct py *py, const char *string) {
    return string ? arena_string(&py->lasting, string) : NULL;
}

/* A package has a `folder`, and a `path` too unless it lacks __init__.py. */
static struct py_module *module_at(struct py *py, const char *name, const char *path,
                                   const char *folder, const char *home) {
    const char *key = canonical(py, path ? path : folder);
    struct py_module *module = map_get_string(&py->files, key);
    if (module)
        return module;
    module = py_new_module(py, name);
    module->path = keep(py, path);
    module->folder = keep(py, folder);
    module->home = keep(py, home);
    map_put_string(&py->lasting, &py->files, key, module);
    return module;
}

/* The module that `part` names in a folder. A bare folder counts only if `or_bare_folder`. */
static struct py_module *module_in(struct py *py, const char *parent, const char *part,
                                   const char *name, const char *home, bool or_bare_folder) {
    if (!*part || strpbrk(part, "/."))
        return NULL;
    py_charge(py, 100);
    const char *folder = arena_format(py->arena, "%s/%s", parent, part);
    const char *initializer = initializer_of(py, folder);
    const char *file = arena_format(py->arena, "%s.py", folder);
    if (!initializer && is_file(py, file))
        return module_at(py, name, file, NULL, home);
    if (initializer || (or_bare_folder && is_folder(py, folder)))
        return module_at(py, name, initializer, folder, home);
    return NULL;
}

struct py_module *py_submodule(struct py *py, struct py_module *package, const char *name) {
    const char *dotted = arena_format(py->arena, "%s.%s", package->name, name);
    if (package->is_builtin)
        return map_get_string(&py->modules, dotted);
    return package->folder ? module_in(py, package->folder, name, dotted, package->home, true)
                           : NULL;
}

static bool is_on_search_path(struct py *py, const char *folder) {
    for (int i = 0; i < py->search_path.count; i++)
        if (same_name(canonical(py, py->search_path.items[i]), folder))
            return true;
    return false;
}

/* As for a script in Python, the importer's own folder is first, unless the search path places it.
 */
static struct py_module *top_module(struct py *py, const struct py_module *importer,
                                    const char *name) {
    struct py_module *module = map_get_string(&py->modules, name);
    if (importer && importer->is_builtin)
        return module;
    const char *own = importer && !module ? importer->home : NULL;
    if (own && is_on_search_path(py, own))
        own = NULL;
    for (int pass = 0; pass < 2; pass++) {
        for (int i = -1; i < py->search_path.count && !module; i++) {
            const char *root = i < 0 ? own : py->search_path.items[i];
            if (root)
                module = module_in(py, root, name, name, root, pass == 1);
        }
    }
    return module;
}

/* The folder that a file's dotted name starts from: above the highest package that holds it. A
 * package may have folders with no __init__.py, but only a search path reaches over two of them. */
static const char *home_of(struct py *py, const char *path) {
    const char *home = folder_of(py, path);
    int bare = 0;
    for (const char *folder = home; strlen(folder) > 1; folder = folder_of(py, folder)) {
        bool is_package = initializer_of(py, folder) != NULL;
        if (!is_package && is_on_search_path(py, folder))
            return folder;
        bare = is_package ? 0 : bare + 1;
        if (is_package)
            home = folder_of(py, folder);
        if (bare > 2 && py->search_path.count == 0)
            break;
    }
    return home;
}

const char *py_dotted_name(struct py *py, const char *relative_path) {
    char *name = arena_string(py->arena, relative_path + (*relative_path == '/'));
    if (ends_with(name, "/__init__.py"))
        name[strlen(name) - strlen("/__init__.py")] = '\0';
    else if (ends_with(name, ".py"))
        name[strlen(name) - strlen(".py")] = '\0';
    for (char *slash = strchr(name, '/'); slash; slash = strchr(slash, '/'))
        *slash = '.';
    return name;
}

struct load {
    const char *path, *text;
    size_t size;
    struct py_module *module;
};

static void load_file(struct py *py, void *data) {
    struct load *load = data;
    const char *real = canonical(py, load->path);
    const char *home = *real == '/' ? home_of(py, real) : "";
    bool is_package = same_name(last_part(real), "__init__.py");
    load->module = module_at(py, py_dotted_name(py, real + strlen(home)), load->path,
                             is_package ? folder_of(py, real) : NULL, home);
    if (!load->module->tree)
        load->module->tree =
            py_parse_module(py->arena, py_source_read(py->arena, py->shelf, load->path));
}

struct py_module *py_load_file(struct py *py, const char *path) {
    struct load load = {.path = path};
    py_lasting(py, load_file, &load);
    return load.module;
}

static void load_text(struct py *py, void *data) {
    struct load *load = data;
    load->module = py_new_module(py, py_dotted_name(py, last_part(load->path)));
    load->module->tree = py_parse_module(
        py->arena, py_source_decode(py->arena, keep(py, load->path), load->text, load->size));
}

struct py_module *py_load_text(struct py *py, const char *path, const char *text, size_t size) {
    struct load load = {path, text, size, NULL};
    py_lasting(py, load_text, &load);
    return load.module;
}

/* ---- Imports ---- */

static struct py_value *unknown_module(struct py *py, const char *name) {
    struct py_value *supplied = py_supplied(py, name);
    const char *top = arena_substring(py->arena, name, strcspn(name, "."));
    const char *reason = py_is_standard_module(top) || map_get_string(&py->modules, top)
                             ? "Kiln does not have that module"
                             : "its module is not on the search path";
    return supplied ? supplied : py_unknown(py, name, reason);
}

/* Follows the dotted `rest` down from a package. */
static struct py_value *descend(struct py *py, struct py_module *module, const char *rest) {
    while (*rest) {
        size_t length = strcspn(rest, ".");
        struct py_module *inner =
            py_submodule(py, module, arena_substring(py->arena, rest, length));
        if (!inner && !py_module_is_partial(module))
            return NULL;
        if (!inner)
            return unknown_module(py, arena_format(py->arena, "%s.%s", module->name, rest));
        module = inner;
        rest += length + (rest[length] == '.');
    }
    return &module->value;
}

struct py_value *py_find_module(struct py *py, struct py_module *importer, const char *name) {
    size_t length = strcspn(name, ".");
    const char *top = arena_substring(py->arena, name, length);
    struct py_module *module = top_module(py, importer, top);
    struct py_value *found =
        module ? descend(py, module, name + length + (name[length] == '.')) : NULL;
    if (!found && ((!module && py_is_standard_module(top)) || map_get_string(&py->supplied, name)))
        return unknown_module(py, name);
    return found;
}

struct py_value *py_import(struct py *py, const char *name) {
    struct py_value *module = py_find_module(py, NULL, name);
    return module ? module : unknown_module(py, name);
}

struct py_value *py_import_member(struct py *py, const char *name) {
    size_t length = strcspn(name, ".");
    struct py_value *value = py_import(py, arena_substring(py->arena, name, length));
    while (name[length]) {
        name += length + 1;
        length = strcspn(name, ".");
        value = py_getattr(py, value, arena_substring(py->arena, name, length));
    }
    return value;
}

static struct py_value *require(struct py *py, struct py_value *found, const char *name) {
    if (!found && py->at.probing_imports)
        py_raise(py, "ModuleNotFoundError", "No module named '%s'", name);
    return found ? found : unknown_module(py, name);
}

static struct py_value *import_absolute(struct py_frame *frame, const char *name) {
    return require(frame->py, py_find_module(frame->py, frame->module, name), name);
}

/* The package that `dots` leading dots stand for in a module. */
static struct py_module *enclosing_package(struct py *py, const struct py_module *module,
                                           int dots) {
    char *name = arena_string(py->arena, module->name);
    for (int i = module->folder ? 1 : 0; i < dots; i++) {
        char *dot = strrchr(name, '.');
        if (!dot && i < dots - 1)
            return NULL;
        *(dot ? dot : name) = '\0';
    }
    if (module->is_builtin)
        return map_get_string(&py->modules, name);
    if (!module->path && !module->folder)
        return NULL;
    const char *folder =
        module->folder ? module->folder : folder_of(py, canonical(py, module->path));
    for (int i = 1; i < dots; i++)
        folder = folder_of(py, folder);
    return module_at(py, *name ? name : last_part(folder), initializer_of(py, folder), folder,
                     module->home);
}

static struct py_value *import_relative(struct py_frame *frame, const struct py_node *node) {
    struct py *py = frame->py;
    struct py_module *package =
        frame->module ? enclosing_package(py, frame->module, (int)node->integer) : NULL;
    if (!package)
        py_raise(py, "ImportError", "this relative import has no parent package");
    return require(py, descend(py, package, node->text),
                   arena_format(py->arena, "%s.%s", package->name, node->text));
}

struct fetch {
    struct py_value *module;
    const char *name;
    struct py_value *value;
};

static void fetch_member(struct py *py, void *data) {
    struct fetch *fetch = data;
    fetch->value = py_find_attr(py, fetch->module, fetch->name);
}

/* Python would have a value for a name that Kiln cannot compute. Among other statements, such a
 * name must not stop the rest, so it becomes an unknown value. */
static struct py_value *import_name(struct py_frame *frame, struct py_value *module,
                                    const char *name) {
    struct py *py = frame->py;
    struct fetch fetch = {module, name, NULL};
    bool stands_alone = frame->kind == PY_FRAME_TOP_LEVEL && frame->module->running->alias;
    kiln_status status = py_protect(py, fetch_member, &fetch);
    if (status != KILN_OK && (stands_alone || py->raised.type || py_is_transient(py, status)))
        fail_with(status);
    if (status != KILN_OK)
        return py_unknown(
            py, name, arena_substring(py->arena, error_message(), strcspn(error_message(), "\n")));
    if (fetch.value)
        return fetch.value;
    struct py_suggestion near = {.wanted = name};
    if (module->kind == PY_MODULE)
        py_suggest_globals(py, &near, module->module);
    py_raise(py, "ImportError", "cannot import name '%s' from '%s'%s", name,
             module->kind == PY_MODULE ? module->module->name : py_type_name(module),
             py_suggestion_text(py, &near));
}

void py_exec_import(struct py_frame *frame, const struct py_node *node,
                    const struct py_node *alias) {
    struct py *py = frame->py;
    const char *bound = py_alias_name(py, alias);
    if (node->kind == NODE_IMPORT) {
        struct py_value *module = import_absolute(frame, alias->text);
        py_bind_name(frame, bound, alias->target ? module : import_absolute(frame, bound));
        return;
    }
    struct py_value *module =
        node->integer ? import_relative(frame, node) : import_absolute(frame, node->text);
    if (!same_name(alias->text, "*"))
        py_bind_name(frame, bound, import_name(frame, module, alias->text));
    else if (frame->kind != PY_FRAME_TOP_LEVEL)
        py_fail(py, KILN_ERROR_SYNTAX, "import * is allowed only at module level");
    else if (module->kind == PY_MODULE)
        PUSH(&py->lasting, frame->module->running->stars, module->module);
}

/* Modules, as the evaluator's own files see them. */
#ifndef CODEGEN_PYTHON_MODULE_H
#define CODEGEN_PYTHON_MODULE_H

#include "codegen/python/internal.h"

/* The unit of laziness: one top-level statement, one name of an import, or the test of a top-level
 * `if`, whose arms are units of their own. It runs at most once. */
struct py_unit {
    const struct py_node *node;
    const struct py_node *alias; /* the one name, if the node is an import */
    int position;
    struct py_unit *guard; /* the `if` that it stands under */
    bool in_else;
    /* The names whose objects it may change: as it spells them, and with their aliases. */
    VECTOR(struct py_change_site {
        struct py_global *global;
        unsigned role;
    })
    targets;
    VECTOR(struct py_global *) changed;

    enum {
        PY_UNIT_PENDING,
        PY_UNIT_RUNNING,
        PY_UNIT_DONE,
        PY_UNIT_SKIPPED,
        PY_UNIT_FAILED
    } state;
    struct py_frame *frame;           /* its locals are what the unit bound */
    VECTOR(struct py_module *) stars; /* what it imported with `*` */
    bool test;
    kiln_status status;
    const char *message;
    bool import_failed;
};

enum py_role {
    PY_READS = 1,
    PY_BINDS = 2,
    PY_STORES = 4, /* assigns to an item or attribute, or calls a method such as append */
    PY_PASSES = 8  /* hands it to a call whose result is dropped */
};

/* One global, and the units that mention it, in order. */
struct py_global {
    const char *name;
    VECTOR(struct py_mention {
        struct py_unit *unit;
        unsigned roles;
    })
    mentions;
    struct py_global *next_alias; /* a ring of the names that may share an object */
    const struct py_node *def;    /* the latest def of this name, while planning */
    const struct py_scope *def_names;
    const struct py_unit *walked_for;
    struct py_value *final; /* once known */
};

/* What is known of a module's top level before any of it runs. */
struct py_plan {
    VECTOR(struct py_unit *) units;
    VECTOR(struct py_unit *) star_units;
    VECTOR(struct py_global *) globals;
    struct map by_name;
    struct map unit_of_def; /* by the node's address */
};

struct py_module {
    struct py_value value;
    const char *name;
    const char *path;   /* of its source file, if it has one */
    const char *folder; /* where its submodules are, if it is a package on disk */
    const char *home;   /* where absolute imports are searched last */
    bool is_builtin;
    VECTOR(const struct py_module_def *) definitions;
    struct map native_members; /* with the module itself for a name that is known to be absent */

    const struct py_node *tree;
    struct py_plan *plan;     /* NULL until first needed */
    struct py_unit *running;  /* the innermost */
    struct py_scope assigned; /* from outside its top level: by `global`, or as attributes */
    struct map decorated;     /* what each def gave, by the node's address */
};

/* A search for a global that is under way. */
struct py_search {
    const struct py_search *outer;
    const struct py_module *module;
    const char *name;
    int position;
    int import_depth;
};

/* plan.c */
void py_plan_tree(struct py *py, struct py_plan *plan, const struct py_node *tree);

/* module.c */
struct py_module *py_new_module(struct py *py, const char *name);
struct py_plan *py_plan_of(struct py *py, struct py_module *module);
/* A global as the module's own code sees it now; or NULL. */
struct py_value *py_visible_global(struct py *py, struct py_module *module, const char *name);
void py_set_global(struct py *py, struct py_module *module, const char *name,
                   struct py_value *value);
/* A global, a submodule or, in a partial module, an unknown value; or NULL. */
struct py_value *py_module_attribute(struct py *py, struct py_module *module, const char *name);
bool py_module_is_partial(const struct py_module *module);
void py_note_definition(struct py_frame *frame, const struct py_node *def, struct py_value *value);
void py_suggest_globals(struct py *py, struct py_suggestion *suggestion, struct py_module *module);

/* import.c */
/* "pkg.sub" for "pkg/sub.py" or "pkg/sub/__init__.py". */
const char *py_dotted_name(struct py *py, const char *relative_path);
struct py_module *py_submodule(struct py *py, struct py_module *package, const char *name);
/* Like py_import, as seen from `importer`; but NULL if Python would raise ImportError. */
struct py_value *py_find_module(struct py *py, struct py_module *importer, const char *name);
void py_exec_import(struct py_frame *frame, const struct py_node *node,
                    const struct py_node *alias);
/* What the host supplied under this name, or NULL. */
struct py_value *py_supplied(struct py *py, const char *name);
/* What is known of `unknown.name` (with "." as the separator) or `unknown()`. */
struct py_value *py_derive_unknown(struct py *py, const struct py_value *unknown,
                                   const char *separator, const char *name);

#endif

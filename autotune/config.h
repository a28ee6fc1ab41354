/* Configs, and the catalog that holds a kernel's.
 *
 * A config starts as a draft: names and values from C, from the source or from a search. The
 * catalog keeps one lasting config for each distinct draft, so that an address identifies it, and
 * compiles all that depends on it: its row of the grid table, the heuristics that see it, and the
 * constraints on it. What takes a `py` runs inside the scope's `run`. */
#ifndef AUTOTUNE_CONFIG_H
#define AUTOTUNE_CONFIG_H

#include "autotune/grid.h"

enum {
    CATALOG_MAX_CONFIGS = 65536,
    CATALOG_MAX_POINTS = 1 << 20 /* in a space, before its constraints */
};

/* The names that go to the compiler. */
#define CONFIG_OPTIONS(X) /* id, name, default, least, most */ \
    X(WARPS, "num_warps", 4, 1, 1024)                          \
    X(STAGES, "num_stages", 3, 0, 1024)                        \
    X(CTAS, "num_ctas", 1, 1, 1024)                            \
    X(REGISTERS, "maxnreg", 0, 0, 1024)                        \
    X(FUSION, "enable_fp_fusion", -1, 0, 1)                    \
    X(DEBUG, "debug", -1, 0, 1)

/* They end with NULL. */
extern const char *const config_option_names[];
bool config_is_option(const char *name);

struct draft {
    VECTOR(kiln_named) values; /* the options too */
    kiln_call_hook pre_hook;
    void *user;
    struct py_value *source_hook, *source_object; /* from a triton.Config; they last */
};

typedef void (*draft_visitor)(struct py *py, const struct draft *draft, void *data);

struct heuristic {
    const char *name;
    int slot; /* -1 for an option that is no parameter */
    bool is_option;
    struct py_value *function;
};

struct config {
    struct grid_row *row;
    const struct formula *heuristics; /* for each of the catalog's */
    struct py_value *source_hook;
    kiln_config info;

    struct known settings; /* its values and options, as Python sees them */
    struct py_value *source_object;
    VECTOR(struct formula) conditions; /* the constraints that it does not meet in every call */
};

struct catalog {
    struct scope scope;
    struct grid_table grid;
    VECTOR(struct heuristic) heuristics; /* those that run once the config is chosen, in order */
    const struct py_node *constraints;   /* a TUPLE, or NULL */
    /* Configs by a digest of their content, and by the address of their `info`. It may be read
     * with no lock. */
    struct memo index;
    int count;
};

/* A draft lives in the evaluator's scratch. Setting a name again replaces its value. */
void draft_set(struct py *py, struct draft *draft, const char *name, kiln_arg value);
void draft_set_dict(struct py *py, struct scope *scope, struct draft *draft, struct py_value *dict);
void draft_set_all(struct py *py, struct draft *draft, struct known values);
struct draft draft_of_config(struct py *py, const struct config *config);
struct draft draft_of_host(struct py *py, struct scope *scope, const kiln_config *config);
/* Takes from a config what a triton.Config cannot carry. */
void draft_inherit(struct py *py, struct draft *draft, const struct config *config);
/* From a triton.Config. */
struct draft draft_of_object(struct py *py, struct scope *scope, struct py_value *object);

static inline struct known draft_values(const struct draft *draft) {
    return (struct known){draft->values.items, draft->values.count};
}

/* The slot that a config's name sets, or -1 for an option. Any other name is refused. */
int config_slot(struct py *py, const struct scope *scope, const char *name);

/* The dict that Python's keyword arguments make: "BLOCK=64, num_warps=8". */
struct py_value *config_read_keywords(struct py *py, struct scope *scope, const char *what,
                                      const char *text);

/* Calls `visit` for each combination in a dict of iterables, the last name changing fastest. */
void config_each_point(struct py *py, struct scope *scope, struct py_value *space,
                       draft_visitor visit, void *data);

/* Whether the draft's own values already break a constraint. */
bool catalog_rejects(struct py *py, struct catalog *catalog, const struct draft *draft);
const struct config *catalog_add(struct py *py, struct catalog *catalog, const struct draft *draft);
void catalog_release(struct catalog *catalog);

/* Whether the config has all of these values and options. */
bool config_agrees(const struct config *config, struct known values);
/* The config as a triton.Config. */
struct py_value *config_object(struct py *py, struct scope *scope, const struct config *config);

#endif

/* The kernels that a file declares. Registration needs their parameters' names, and must not wait
 * for a compiler, so they are read from the text alone. */
#ifndef CODEGEN_NVRTC_ENTRY_H
#define CODEGEN_NVRTC_ENTRY_H

#include "codegen/nvrtc/types.h"

struct cu_parameter {
    const char *name;
    struct cu_type type; /* as far as its spelling tells */
};

struct cu_template_parameter {
    const char *name;
    const char *default_text; /* or NULL */
    int deduced_from;         /* the first parameter that points to this type, or -1 */
    bool is_type;
};

struct cu_entry {
    const char *name; /* with its namespaces */
    const char *path;
    int line;
    VECTOR(struct cu_parameter) parameters;
    VECTOR(struct cu_template_parameter) template_parameters;
};

struct cu_entries {
    VECTOR(struct cu_entry) list;
};

/* Under protect, each adds the file's kernels, but for any whose name is there already. */
void cu_find_globals(struct arena *arena, const char *path, const char *text,
                     struct cu_entries *entries);
void cu_find_ptx_entries(struct arena *arena, const char *path, const char *text,
                         struct cu_entries *entries);

/* NULL if there is none. */
const struct cu_entry *cu_entry_named(const struct cu_entries *entries, const char *name);

#endif

/* A scope: what a kernel's grids, keys, heuristics and hooks can name, and their way to the
 * evaluator. */
#ifndef AUTOTUNE_SCOPE_H
#define AUTOTUNE_SCOPE_H

#include "base/map.h"
#include "base/memo.h"
#include "codegen/python/eval.h"

enum {
    SCOPE_MAX_ANSWERS = 8192
};

/* Values that are known before the call, and hide any slot of the same name. */
struct known {
    const kiln_named *values;
    int count;
};

struct scope {
    int count; /* of slots */
    const char *const *names;
    const kiln_arg *const *fixed; /* for each slot, its value in every call, or NULL */
    struct py_module *module;     /* whose globals a text sees; may be NULL */

    void *owner;
    /* py_run, under a lock that also guards all that follows. */
    kiln_status (*run)(void *owner, struct arena *scratch, void (*body)(struct py *py, void *data),
                       void *data);
    /* For constants, inside `run`. */
    struct py_value *(*to_python)(void *owner, const kiln_arg *arg);
    kiln_arg (*from_python)(void *owner, struct arena *arena, struct py_value *value);

    struct arena arena;  /* lasts as long as the kernel */
    struct memo answers; /* what the evaluator has said before; read with no lock */
    struct memo kept;    /* a digest -> the one lasting copy of that content */

    VECTOR(const char *) mentions; /* the dotted names in the host's texts, each once, in order */
    struct map is_mentioned;
};

/* The slot, or -1. */
int scope_find(const struct scope *scope, const char *name);
/* NULL if the name is not there. */
const kiln_arg *known_find(struct known known, const char *name);
void known_hash(struct hasher *hasher, struct known known);

/* Inside `run`, for each text of the host's: the objects that it gives are named from these. In a
 * formula, slots hide globals. */
void scope_note_mentions(struct py *py, struct scope *scope, const struct py_node *node,
                         bool is_formula);

/* scope->run, with a scratch arena of its own. */
kiln_status scope_run(struct scope *scope, void (*body)(struct py *py, void *data), void *data);

/* The evaluator is pure, so whatever it makes of a call holds for every call that looks the same.
 * A question is whoever asks, and all that Python could see of the call but its addresses. */
struct question {
    uint64_t words[3];
};

struct question scope_question(const struct scope *scope, const void *asker,
                               const kiln_arg *const *slots);
/* NULL if the question is new. */
const void *scope_recall(const struct scope *scope, const struct question *question);
/* Whether there is room for another answer. These two are for use inside `run`. */
bool scope_can_remember(const struct scope *scope);
void scope_remember(struct scope *scope, const struct question *question, const void *answer);

/* The lasting copy of some content, or NULL; and, inside `run`, the way to note one. */
const void *scope_kept(const struct scope *scope, struct digest content);
void scope_keep(struct scope *scope, struct digest content, const void *copy);

void scope_release(struct scope *scope);

#endif

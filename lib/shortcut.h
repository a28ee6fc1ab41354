/* Shortcuts: from a launch's arguments to its variant in one pass and one lookup.
 *
 * A real driver's launch leaves the processor's caches cold, so what Kiln adds to it is counted in
 * lines of code and data touched. For a kernel with no heuristics, whose key is some of its
 * arguments, all that binding, tuning and specialising decide follows from the arguments' types, a
 * few traits of each, and those values. A launch that takes the long way leaves its outcome under
 * that key. A shortcut decides nothing itself: anything unusual, and every error, is left to the
 * long way. */
#ifndef LIB_SHORTCUT_H
#define LIB_SHORTCUT_H

#include "base/memo.h"

#include <stdbool.h>

enum {
    SHORTCUT_MAX_SLOTS = 64,
    SHORTCUT_MAX_KEYS = 4096
};

/* The tuning's lock is held to change them. */
struct shortcuts {
    const struct lane *lanes; /* one for each argument; NULL if the kernel can have no shortcuts */
    struct memo by_key, by_outcome;
    atomic_bool is_full;
};

/* After a change in how configs are chosen. */
void shortcuts_forget(struct shortcuts *shortcuts);

/* The last step of registration, under protect. */
void shortcuts_plan(kiln_kernel *kernel);
void shortcuts_release(struct shortcuts *shortcuts);

#endif

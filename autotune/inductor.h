/* What Inductor's decorators mean: the configs to try, the limits on any config, and the grid.
 *
 * The kernel's body was written with those limits in mind: it drops the mask of an axis that every
 * legal block divides. And it has no key, so its winner must be legal for sizes not yet seen. The
 * limits therefore depend on the decorator alone, never on a call. */
#ifndef AUTOTUNE_INDUCTOR_H
#define AUTOTUNE_INDUCTOR_H

#include "autotune/config.h"
#include "codegen/triton/kernel.h"

#define INDUCTOR_DECORATORS(X)              \
    X(POINTWISE, "pointwise")               \
    X(REDUCTION, "reduction")               \
    X(PERSISTENT, "persistent_reduction")   \
    X(SPLIT_SCAN, "split_scan")             \
    X(COOPERATIVE, "cooperative_reduction") \
    X(FOREACH, "foreach")                   \
    X(TEMPLATE, "template")                 \
    X(FIXED, "fixed_config")                \
    X(USER, "user_autotune")

enum decorator {
#define AS_ENUM(id, name) DECORATOR_##id,
    INDUCTOR_DECORATORS(AS_ENUM)
#undef AS_ENUM
    DECORATOR_COUNT
};

enum reduction_hint {
    HINT_DEFAULT,
    HINT_INNER,
    HINT_OUTER,
    HINT_OUTER_TINY
};

enum {
    INDUCTOR_MAX_TILINGS = 32
};

struct inductor {
    const struct tl_kernel *kernel;
    struct scope *scope;
    enum decorator decorator;
    enum reduction_hint hint;
    int64_t sizes[TL_AXIS_COUNT];                      /* the hints; 0 for an axis that it lacks */
    const char *block_names[TL_AXIS_COUNT];            /* NULL for a block that is no parameter */
    int64_t least[TL_AXIS_COUNT], most[TL_AXIS_COUNT]; /* the legal blocks */
    double scores[TL_AXIS_COUNT]; /* how much each axis gains from a wide block */
    int64_t mix_rows;             /* RSPLIT_SIZE of a mix-order reduction, or 0 */
    int64_t splits;               /* RSPLIT of a cooperative one, or else 1 */
    int loads, reductions, size_parameters;
    int least_per_thread;
    int narrowest; /* the bytes of the smallest element that it points to */
    bool is_persistent, is_deterministic, tries_many, tries_one, tries_whole_rows;
    bool scales_rows, wants_descent;
    bool is_product;        /* its body is a dot of Y by R0 by X */
    struct py_value *parts; /* a combo kernel's metadata, if each body has blocks of its own */
};

/* A block for each axis, 1 where there is none. */
struct tiling {
    int64_t blocks[TL_AXIS_COUNT];
    int warps;
};

struct tilings {
    struct tiling items[INDUCTOR_MAX_TILINGS];
    int count;
};

/* What takes a `py` runs inside the scope's `run`. */

struct inductor inductor_read(struct py *py, struct scope *scope, const struct tl_kernel *kernel);

/* Calls `visit` for each config that the decorator asks for; with `widely`, for Kiln's own too. */
void inductor_each_candidate(struct py *py, const struct inductor *inductor, bool widely,
                             draft_visitor visit, void *data);
void inductor_each_neighbour(struct py *py, const struct inductor *inductor,
                             const struct config *config, draft_visitor visit, void *data);

/* Whether its blocks may be chosen freely within their limits. */
static inline bool inductor_is_tiled(const struct inductor *inductor) {
    return inductor->decorator <= DECORATOR_COOPERATIVE && !inductor->parts;
}

/* For a tiled kernel: whether a config with these settings is legal. */
bool inductor_allows(const struct inductor *inductor, struct known settings);

/* The grid of a row, as text; NULL if the decorator does not say. `data` is a struct inductor.
 */
const char *inductor_grid(struct py *py, const void *data, struct known values);

/* tiling.c: the arithmetic, which needs no Python. Each adds to the list what is legal for kernel
 * `k`, and new. */

void tilings_of_inductor(const struct inductor *k, struct tilings *list);
void tilings_of_kiln(const struct inductor *k, struct tilings *list);
void tilings_around(const struct inductor *k, struct tiling centre, struct tilings *list);

#endif

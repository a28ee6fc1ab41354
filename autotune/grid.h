/* The grid table. A config's values, without its options, are its key; each distinct key has one
 * row, whose axes are compiled with those values folded in. A config points straight at its row. */
#ifndef AUTOTUNE_GRID_H
#define AUTOTUNE_GRID_H

#include "autotune/formula.h"
#include "base/hint.h"

struct assignment {
    int slot;
    const kiln_arg *value;
};

struct grid_row {
    struct formula axes[3];
    bool has_grid;
    /* What the row gives to each slot that any config sets: its own value, or else the default. */
    int assignment_count;
    const struct assignment *assignments;
    kiln_grid_row info;
    atomic_bool was_asked; /* a host's callback has filled `info.fixed` */
};

struct grid_table {
    struct scope *scope;
    /* The axes of every row; or else a function that gives the text of one row's; or neither. */
    const struct py_node *axes;
    const char *(*text_for_row)(struct py *py, const void *data, struct known values);
    const void *data;
    const kiln_arg *const *defaults; /* for each slot */
    const bool *is_configured;       /* whether any listed config sets the slot */
    const bool *is_computed;         /* whether a heuristic sets it after the config does */

    struct memo index; /* a digest of the values -> the row */
    VECTOR(struct grid_row *) rows;
};

/* These two run inside the scope's `run`. */

/* Parses one to three axes. */
const struct py_node *grid_parse(struct py *py, struct scope *scope, const char *text);
/* Finds the row or adds it. The values name slots, in order, and last as long as the scope. */
struct grid_row *grid_table_row(struct py *py, struct grid_table *table, struct known values);

static inline void grid_row_assign(const struct grid_row *row, const kiln_arg **slots) {
    for (int i = 0; i < row->assignment_count; i++)
        slots[row->assignments[i].slot] = row->assignments[i].value;
}

kiln_status grid_axis_slowly(const struct grid_row *row, int axis, const kiln_arg *const *slots,
                             int64_t *size);

/* The row must have a grid. Whether the device can launch it is for the launch to say. */
static inline kiln_status grid_evaluate(const struct grid_row *row, const kiln_arg *const *slots,
                                        int64_t grid[3]) {
    for (int axis = 0; axis < 3; axis++) {
        struct expr_value size = expr_run(&row->axes[axis].code, slots);
        grid[axis] = size.i;
        if (RARELY(size.kind != KILN_ARG_INT))
            TRY(grid_axis_slowly(row, axis, slots, &grid[axis]));
    }
    return KILN_OK;
}

#endif

#include "autotune/grid.h"

#include "autotune/argument.h"

const struct py_node *grid_parse(struct py *py, struct scope *scope, const char *text) {
    const struct py_node *axes = formula_parse(py, scope, "grid", text, NULL);
    if (axes->count > 3)
        py_node_fail(KILN_ERROR_ARGUMENT, axes->items[3], "a grid cannot have a fourth axis, '%s'",
                     formula_text(scope, axes->items[3]));
    if (!axes->count)
        fail(KILN_ERROR_ARGUMENT, "the grid has no axes");
    if (axes->items[0]->kind == NODE_LAMBDA)
        py_node_fail(KILN_ERROR_ARGUMENT, axes->items[0],
                     "a grid is its axes and no function: write \"cdiv(n, BLOCK), rows\"");
    return axes;
}

static void plan_assignments(struct grid_table *table, struct grid_row *row, struct known values) {
    struct scope *scope = table->scope;
    VECTOR(struct assignment) assignments = {0};
    for (int slot = 0; slot < scope->count; slot++) {
        const kiln_arg *value = known_find(values, scope->names[slot]);
        if (value || table->is_configured[slot])
            PUSH(&scope->arena, assignments,
                 (struct assignment){slot, value ? value : table->defaults[slot]});
    }
    row->assignments = assignments.items;
    row->assignment_count = assignments.count;
}

/* All that the row assigns and no heuristic then changes. */
static struct known settled_values(struct grid_table *table, const struct grid_row *row) {
    kiln_named *values = NEW_ARRAY(&table->scope->arena, kiln_named, row->assignment_count);
    int count = 0;
    for (int i = 0; i < row->assignment_count; i++) {
        const struct assignment *a = &row->assignments[i];
        if (!table->is_computed[a->slot] && a->value->kind != KILN_ARG_DEFAULT)
            values[count++] = (kiln_named){table->scope->names[a->slot], *a->value};
    }
    return (struct known){values, count};
}

static void compile_axes(struct py *py, struct grid_table *table, struct grid_row *row,
                         const struct py_node *axes) {
    struct known known = settled_values(table, row);
    row->has_grid = true;
    for (int i = 0; i < 3; i++) {
        const struct py_node *axis = i < axes->count ? axes->items[i] : NULL;
        row->axes[i] =
            axis ? formula_of_expression(py, table->scope, known, axis) : formula_of_integer(1);
        row->info.axes[i] = axis ? formula_text(table->scope, axis) : "1";
        if (formula_is_constant(&row->axes[i]) && row->axes[i].code.constant.kind == KILN_ARG_INT)
            row->info.fixed[i] = row->axes[i].code.constant.i;
    }
}

struct grid_row *grid_table_row(struct py *py, struct grid_table *table, struct known values) {
    struct hasher hasher;
    hasher_start(&hasher);
    known_hash(&hasher, values);
    struct digest digest = hasher_finish(&hasher);
    uint64_t key[] = {digest.low, digest.high};
    struct grid_row *row = memo_get(&table->index, key, 2);
    if (row)
        return row;

    struct arena *arena = &table->scope->arena;
    row = NEW(arena, struct grid_row);
    row->info = (kiln_grid_row){sizeof row->info, (uint32_t)values.count, values.values,
                                .fixed = {-1, -1, -1}};
    plan_assignments(table, row, values);
    const char *text = table->text_for_row ? table->text_for_row(py, table->data, values) : NULL;
    if (text || table->axes)
        compile_axes(py, table, row, text ? grid_parse(py, table->scope, text) : table->axes);
    PUSH(arena, table->rows, row);
    memo_put_or_fail(&table->index, key, 2, row);
    return row;
}

kiln_status grid_axis_slowly(const struct grid_row *row, int axis, const kiln_arg *const *slots,
                             int64_t *size) {
    struct expr_value value;
    kiln_status status = formula_run(&row->axes[axis], slots, &value);
    if (status == KILN_ERROR_MEMORY)
        return status;
    if (status != KILN_OK)
        return error_within(KILN_ERROR_ARGUMENT, "cannot work out axis %d of the grid, '%s'", axis,
                            row->info.axes[axis]);
    if (value.kind != KILN_ARG_INT && value.kind != KILN_ARG_BOOL)
        return error_set(KILN_ERROR_ARGUMENT,
                         "axis %d of the grid, '%s', is not an integer of 64 bits", axis,
                         row->info.axes[axis]);
    *size = value.i;
    return KILN_OK;
}

/* Inductor's grids. Each kind is written out as text for one row, which the grid table compiles. */
#include "autotune/inductor.h"

#include "autotune/argument.h"
#include "base/bits.h"

#include <inttypes.h>
#include <string.h>

struct row {
    struct py *py;
    const struct inductor *inductor;
    struct py_value *meta;
    struct known values;
};

static const char *format(const struct row *row, const char *pattern, ...) PRINTF_LIKE(2);

static const char *format(const struct row *row, const char *pattern, ...) {
    struct text text = {.arena = py_arena(row->py)};
    va_list arguments;
    va_start(arguments, pattern);
    text_format_list(&text, pattern, arguments);
    va_end(arguments);
    return text_string(&text);
}

static bool has_parameter(const struct row *row, const char *name) {
    return tl_find_parameter(row->inductor->kernel, name) >= 0;
}

/* A block that is no parameter is 1. */
static const char *blocks(const struct row *row, const char *size, const char *block) {
    return has_parameter(row, block) ? format(row, "cdiv(%s, %s)", size, block) : size;
}

static const char *grid_1d(const struct row *row) {
    return blocks(row, "xnumel", "XBLOCK");
}

static const char *grid_2d(const struct row *row) {
    return format(row, "%s, %s", grid_1d(row), blocks(row, "ynumel", "YBLOCK"));
}

static const char *grid_3d(const struct row *row) {
    return format(row, "%s, %s", grid_2d(row), blocks(row, "znumel", "ZBLOCK"));
}

static const char *overflowing(const struct row *row, const char *y) {
    return format(row, "cdiv(%s, max(cdiv(%s, 65535), 1)), cdiv(%s, 65535)", y, y, y);
}

static const char *grid_2d_overflowing(const struct row *row) {
    return format(row, "%s, %s", grid_1d(row), overflowing(row, blocks(row, "ynumel", "YBLOCK")));
}

/* The batch is on the one axis that has room for any. */
static const char *grid_batched_products(const struct row *row) {
    return format(row, "%s, %s, %s", blocks(row, "znumel", "ZBLOCK"),
                  blocks(row, "ynumel", "YBLOCK"), grid_1d(row));
}

static const char *grid_split_scan(const struct row *row) {
    return has_parameter(row, "rnumel") ? "cdiv(rnumel, RBLOCK), xnumel"
                                        : "cdiv(r0_numel, R0_BLOCK), xnumel";
}

static const char *grid_cooperative(const struct row *row) {
    return format(row, "RSPLIT, %s", grid_1d(row));
}

static const char *grid_mix_order(const struct row *row) {
    if (has_parameter(row, "RSPLIT_SIZE"))
        return "cdiv(xnumel, RSPLIT_SIZE)";
    return format(row, "cdiv(xnumel, %" PRId64 ")", row->inductor->mix_rows);
}

static struct py_value *required(const struct row *row, struct py_value *dict, const char *key) {
    struct py_value *value = tl_entry(row->py, dict, key);
    if (!value)
        py_node_fail(KILN_ERROR_COMPILE, row->inductor->kernel->node,
                     "the decorator's grid_type needs the entry '%s'", key);
    return value;
}

static const char *joined(const struct row *row, struct py_value *axes) {
    struct py_value *items = py_items(row->py, axes);
    struct text text = {.arena = py_arena(row->py)};
    for (int i = 0; i < items->count; i++)
        text_format(&text, "%s, ", py_to_string(row->py, items->items[i]));
    return text_string(&text);
}

static const char *grid_fixed(const struct row *row) {
    return joined(row, required(row, row->meta, "fixed_grid"));
}

/* How many of the row's values an entry of precomputed_grids names, or -1 if one differs. */
static int matches(const struct row *row, struct py_value *config) {
    int count = 0;
    if (config->kind != PY_DICT)
        return -1;
    for (const struct py_entry *e = config->table.entries;
         e < config->table.entries + config->table.count; e++) {
        const char *name = py_as_string(row->py, e->key);
        const kiln_arg *value = known_find(row->values, name);
        if (!value && config_is_option(name))
            continue;
        if (!value ||
            !py_equal(row->py, e->value,
                      row->inductor->scope->to_python(row->inductor->scope->owner, value)))
            return -1;
        count++;
    }
    return count;
}

/* The fullest match wins, so that a row with fewer names never shadows one with more. */
static const char *grid_precomputed(const struct row *row) {
    struct py_value *entries = py_items(row->py, required(row, row->meta, "precomputed_grids"));
    struct py_value *best = NULL;
    int most = -1;
    for (int i = 0; i < entries->count; i++) {
        int count = matches(row, required(row, entries->items[i], "config"));
        best = count > most ? entries->items[i] : best;
        most = MAX(most, count);
    }
    return best ? joined(row, required(row, best, "python")) : NULL;
}

/* Combo kernels: several bodies in one, each with its own sizes. */

static const char *combo_size(const struct row *row, struct py_value *combo, const char *axis,
                              int i) {
    const char *name = format(row, "%snumel_%d", axis, i);
    struct py_value *size = py_dict_get_string(row->py, combo, name);
    return !size ? NULL : py_is_absent(size) ? name : py_to_string(row->py, size);
}

static const char *combo_blocks(const struct row *row, struct py_value *combo, const char *size,
                                const char *block) {
    if (has_parameter(row, block))
        return blocks(row, size, block);
    int64_t fixed = tl_entry_int(row->py, tl_entry(row->py, combo, "default_config"), block, 1);
    return format(row, "cdiv(%s, %" PRId64 ")", size, fixed);
}

/* Joins terms as a balanced tree, since there may be hundreds. */
static const char *combine(const struct row *row, const char *const *terms, int count,
                           bool by_sum) {
    if (count <= 1)
        return count ? terms[0] : "1";
    return format(row, by_sum ? "(%s + %s)" : "max(%s, %s)", combine(row, terms, count / 2, by_sum),
                  combine(row, terms + count / 2, count - count / 2, by_sum));
}

static const char *combo_axis(const struct row *row, struct py_value *combo, const char *axis,
                              const char *block, bool by_sum) {
    VECTOR(const char *) terms = {0};
    int64_t kernels = py_as_int64(row->py, required(row, combo, "num_kernels"));
    for (int i = 0; i < kernels; i++) {
        py_charge(row->py, 100);
        const char *size = combo_size(row, combo, axis, i);
        bool has_no_block =
            *axis == 'x' && tl_entry_int(row->py, combo, format(row, "no_x_dim_%d", i), 0);
        if (size)
            PUSH(py_arena(row->py), terms,
                 has_no_block ? size : combo_blocks(row, combo, size, block));
    }
    return combine(row, terms.items, terms.count, by_sum);
}

static const char *grid_combo(const struct row *row, bool is_sequential) {
    struct py_value *combo = required(row, row->meta, "combo_grid_meta");
    int64_t turns = is_sequential ? 1 : py_as_int64(row->py, required(row, combo, "num_kernels"));
    const char *y = combo_axis(row, combo, "y", "YBLOCK", false);
    const char *z = combo_axis(row, combo, "z", "ZBLOCK", false);
    return format(row, "max(%" PRId64 " * %s, %" PRId64 "), %s", turns,
                  combo_axis(row, combo, "x", "XBLOCK", is_sequential),
                  tl_entry_int(row->py, combo, "min_blocks", 0),
                  strcmp(z, "1") == 0 ? overflowing(row, y) : format(row, "%s, %s", y, z));
}

/* Each body has blocks of its own, and all their programs are in one line. */
static const char *grid_flattened(const struct row *row) {
    struct py_value *combo = required(row, row->meta, "combo_grid_meta");
    VECTOR(const char *) terms = {0};
    int64_t kernels = py_as_int64(row->py, required(row, combo, "num_kernels"));
    for (int i = 0; i < kernels; i++) {
        py_charge(row->py, 100);
        const char *x = combo_size(row, combo, "x", i);
        const char *y = combo_size(row, combo, "y", i);
        if (x && !tl_entry_int(row->py, combo, format(row, "no_x_dim_%d", i), 0))
            x = combo_blocks(row, combo, x, format(row, "XBLOCK_%d", i));
        if (y)
            y = combo_blocks(row, combo, y, format(row, "YBLOCK_%d", i));
        PUSH(py_arena(row->py), terms, format(row, "%s * %s", x ? x : "1", y ? y : "1"));
    }
    return format(row, "max(%s, %" PRId64 ")", combine(row, terms.items, terms.count, true),
                  tl_entry_int(row->py, combo, "min_blocks", 0));
}

static const char *grid_sequential(const struct row *row) {
    return grid_combo(row, true);
}

static const char *grid_round_robin(const struct row *row) {
    return grid_combo(row, false);
}

static const struct {
    const char *name;
    const char *(*write)(const struct row *row);
} grid_types[] = {
    {"Grid1D", grid_1d},
    {"Grid2D", grid_2d},
    {"Grid3D", grid_3d},
    {"Grid2DWithYZOverflow", grid_2d_overflowing},
    {"BatchMatmulGrid3D", grid_batched_products},
    {"SplitScanGrid", grid_split_scan},
    {"CooperativeReductionGrid", grid_cooperative},
    {"MixOrderReductionGrid", grid_mix_order},
    {"FixedGrid", grid_fixed},
    {"PrecomputedGrid", grid_precomputed},
    {"SequentialComboKernelGrid", grid_sequential},
    {"SequentialFlattenComboKernelGrid", grid_flattened},
    {"RoundRobinComboKernelGrid", grid_round_robin},
};

/* Before there was a grid_type, the wrapper passed what follows from the decorator. */
static const char *implied_grid(const struct row *row) {
    const struct inductor *inductor = row->inductor;
    if (!inductor_is_tiled(inductor))
        return NULL;
    if (inductor->decorator == DECORATOR_SPLIT_SCAN)
        return grid_split_scan(row);
    if (inductor->decorator == DECORATOR_COOPERATIVE)
        return grid_cooperative(row);
    if (inductor->sizes[TL_AXIS_Z])
        return grid_3d(row);
    return inductor->sizes[TL_AXIS_Y] ? grid_2d_overflowing(row) : grid_1d(row);
}

const char *inductor_grid(struct py *py, const void *data, struct known values) {
    const struct inductor *inductor = data;
    struct row row = {py, inductor, inductor->kernel->inductor->inductor_meta, values};
    const char *type = tl_entry_string(py, row.meta, "grid_type");
    if (!type)
        return implied_grid(&row);
    for (int i = 0; i < COUNT_OF(grid_types); i++) {
        if (!strcmp(type, grid_types[i].name))
            return grid_types[i].write(&row);
    }
    py_node_fail(KILN_ERROR_UNSUPPORTED, inductor->kernel->node,
                 "Inductor's grid_type '%s' is not supported; give the kernel a grid", type);
}

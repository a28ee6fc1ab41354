/* Reading an Inductor decorator, and turning tilings into configs and back. */
#include "autotune/inductor.h"

#include "base/bits.h"
#include "codegen/triton/language.h"

#include <inttypes.h>
#include <string.h>

enum {
    X = TL_AXIS_X,
    R0 = TL_AXIS_R0,
    MAX_SPLITS = 64,
    MAX_MIX_STAGES = 3,
    LEAST_DOT = 16,
    LARGEST_HINT_BITS = 40, /* keeps products of hints far from overflow, and changes no config */
    LARGE_KERNEL = 1 << 18  /* elements: with fewer, a launch's fixed cost hides the config's */
};

static const struct {
    const char *prefix, *block, *old_block;
    int64_t most;
} axes[TL_AXIS_COUNT] = {
    [TL_AXIS_X] = {"x", "XBLOCK", NULL, 4096},
    [TL_AXIS_Y] = {"y", "YBLOCK", NULL, 1024},
    [TL_AXIS_Z] = {"z", "ZBLOCK", NULL, 1024},
    [TL_AXIS_R0] = {"r0_", "R0_BLOCK", "RBLOCK", 65536},
    [TL_AXIS_R1] = {"r1_", "R1_BLOCK", NULL, 32768},
};

static const char *const decorator_names[] = {
#define AS_NAME(id, name) name,
    INDUCTOR_DECORATORS(AS_NAME)
#undef AS_NAME
};

static const char *const hint_names[] = {[HINT_DEFAULT] = "DEFAULT",
                                         [HINT_INNER] = "INNER",
                                         [HINT_OUTER] = "OUTER",
                                         [HINT_OUTER_TINY] = "OUTER_TINY"};

/* ---- Reading ---- */

static int find_name(const char *const *names, int count, const char *name) {
    for (int i = 0; name && i < count; i++) {
        if (!strcmp(names[i], name))
            return i;
    }
    return -1;
}

static const char *free_parameter(const struct tl_kernel *kernel, const char *name) {
    int index = name ? tl_find_parameter(kernel, name) : -1;
    return index >= 0 && !kernel->parameters[index].constant ? name : NULL;
}

static int64_t as_block(int64_t size) {
    return INT64_C(1) << MIN(ceil_log2((uint64_t)MAX(size, 1)), LARGEST_HINT_BITS);
}

static void read_parameters(struct inductor *inductor) {
    const struct tl_kernel *kernel = inductor->kernel;
    inductor->narrowest = 8;
    for (const struct tl_parameter *p = kernel->parameters;
         p < kernel->parameters + kernel->parameter_count; p++) {
        kiln_dtype pointee =
            p->signature && *p->signature == '*' ? tl_dtype_parse(p->signature + 1) : 0;
        if (pointee)
            inductor->narrowest = MIN(inductor->narrowest, (int)kiln_dtype_size(pointee));
        inductor->size_parameters += starts_with(p->name, "ks");
    }
}

static void read_axis(struct py *py, struct inductor *inductor, int axis) {
    const struct tl_inductor *source = inductor->kernel->inductor;
    const char *name = free_parameter(inductor->kernel, axes[axis].block);
    name = name ? name : free_parameter(inductor->kernel, axes[axis].old_block);
    int64_t size =
        source->size_hints[axis] || name || axis == X ? as_block(source->size_hints[axis]) : 0;
    struct py_value *score =
        tl_entry(py, tl_entry(py, source->inductor_meta, "tiling_scores"), axes[axis].prefix);
    struct py_value *floors = tl_entry(py, source->inductor_meta, "tma_min_block_sizes");
    inductor->sizes[axis] = size;
    inductor->block_names[axis] = name;
    inductor->scores[axis] = score ? py_as_double(py, score) : 1;
    inductor->least[axis] = name ? as_block(tl_entry_int(py, floors, name, 1)) : 1;
    inductor->most[axis] = name ? MIN(size, axes[axis].most) : 1;
}

static void limit_blocks(struct py *py, struct inductor *inductor) {
    struct py_value *meta = inductor->kernel->inductor->inductor_meta;
    /* Its workspace has a slot for every block of the least size. */
    if (inductor->decorator == DECORATOR_SPLIT_SCAN) {
        inductor->least[R0] = MAX(inductor->least[R0],
                                  as_block(tl_entry_int(py, meta, "min_split_scan_rblock", 256)));
        inductor->sizes[X] = inductor->most[X] = 1;
    }
    if (inductor->decorator == DECORATOR_COOPERATIVE) {
        inductor->splits =
            MIN(MAX(MAX_SPLITS / inductor->sizes[X], 1), MAX(inductor->sizes[R0], 1));
        inductor->sizes[R0] = MAX(inductor->sizes[R0] / inductor->splits, 1);
        inductor->most[R0] = MIN(inductor->most[R0], inductor->sizes[R0]);
    }
    /* A dot has a least size, and its batch is one matrix for each program. */
    for (int axis = X; inductor->is_product && axis <= R0; axis++) {
        if (axis == TL_AXIS_Z)
            inductor->most[axis] = 1;
        else
            inductor->least[axis] = MAX(inductor->least[axis], LEAST_DOT);
    }
    if (inductor->mix_rows)
        inductor->most[X] = MIN(inductor->most[X], inductor->mix_rows & -inductor->mix_rows);
    for (int axis = 0; axis < TL_AXIS_COUNT; axis++) {
        /* A persistent reduction's body fixes a block that covers the row. */
        if (axis >= R0 && !inductor->block_names[axis])
            inductor->least[axis] = MAX(inductor->sizes[axis], 1);
        inductor->most[axis] = MAX(inductor->most[axis], inductor->least[axis]);
    }
}

struct inductor inductor_read(struct py *py, struct scope *scope, const struct tl_kernel *kernel) {
    const struct tl_inductor *source = kernel->inductor;
    struct py_value *meta = source->inductor_meta;
    int decorator = find_name(decorator_names, DECORATOR_COUNT, source->category);
    if (decorator < 0)
        py_node_fail(KILN_ERROR_UNSUPPORTED, kernel->node,
                     "Inductor's decorator '%s' is not supported", source->category);
    int hint = find_name(hint_names, COUNT_OF(hint_names), source->reduction_hint);
    struct inductor inductor = {
        .kernel = kernel,
        .scope = scope,
        .decorator = (enum decorator)decorator,
        .hint = hint < 0 ? HINT_DEFAULT : (enum reduction_hint)hint,
        .mix_rows = MAX(tl_entry_int(py, meta, "RSPLIT_SIZE", 0), 0),
        .splits = 1,
        .loads = (int16_t)tl_entry_int(py, meta, "num_load", 0),
        .reductions = (int16_t)tl_entry_int(py, meta, "num_reduction", 0),
        .least_per_thread = (uint8_t)tl_entry_int(py, source->arguments, "min_elem_per_thread", 0),
        .is_persistent =
            decorator == DECORATOR_PERSISTENT || tl_entry_int(py, meta, "persistent_reduction", 0),
        .is_deterministic =
            decorator != DECORATOR_POINTWISE && tl_entry_int(py, meta, "deterministic", 0),
        .tries_many = tl_entry_int(py, meta, "max_autotune", 0) ||
                      tl_entry_int(py, meta, "max_autotune_pointwise", 0),
        .tries_one = !tl_entry_int(py, meta, "autotune_pointwise", 1) ||
                     (source->tile_hint && !strcmp(source->tile_hint, "SQUARE")),
        .tries_whole_rows = tl_entry_int(py, meta, "add_persistent_rblock", 0),
        .scales_rows = tl_entry_int(py, meta, "dynamic_scale_rblock", 1),
        .wants_descent = tl_entry_int(py, meta, "coordinate_descent_tuning", 0),
        .is_product = tl_entry_int(py, source->triton_meta, "native_matmul", 0),
    };
    struct py_value *combo = tl_entry(py, meta, "combo_grid_meta");
    if (inductor_is_tiled(&inductor) && tl_entry(py, combo, "heuristic_0"))
        inductor.parts = combo;
    read_parameters(&inductor);
    for (int axis = 0; axis < TL_AXIS_COUNT; axis++)
        read_axis(py, &inductor, axis);
    limit_blocks(py, &inductor);
    return inductor;
}

/* ---- Tilings as configs ---- */

static void set_if_parameter(struct py *py, const struct inductor *inductor, struct draft *draft,
                             const char *name, int64_t value) {
    if (free_parameter(inductor->kernel, name))
        draft_set(py, draft, name, kiln_int(value));
}

static void visit_tilings(struct py *py, const struct inductor *inductor,
                          const struct tilings *list, draft_visitor visit, void *data) {
    for (const struct tiling *tiling = list->items; tiling < list->items + list->count; tiling++) {
        struct draft draft = {0};
        for (int axis = 0; axis < TL_AXIS_COUNT; axis++)
            set_if_parameter(py, inductor, &draft, inductor->block_names[axis],
                             tiling->blocks[axis]);
        set_if_parameter(py, inductor, &draft, "RSPLIT", inductor->splits);
        if (inductor->mix_rows) {
            int64_t stages = inductor->mix_rows / tiling->blocks[X] / 4;
            set_if_parameter(py, inductor, &draft, "RSPLIT_SIZE", inductor->mix_rows);
            set_if_parameter(py, inductor, &draft, "NUM_STAGES",
                             MIN(MAX(stages, 1), MAX_MIX_STAGES));
        }
        draft_set(py, &draft, "num_warps", kiln_int(tiling->warps));
        draft_set(py, &draft, "num_stages", kiln_int(inductor->is_product ? 3 : 1));
        visit(py, &draft, data);
    }
}

static int64_t setting(struct known settings, const char *name, int64_t otherwise) {
    const kiln_arg *value = name ? known_find(settings, name) : NULL;
    return !value ? otherwise : value->kind == KILN_ARG_INT ? value->as.i : 0;
}

bool inductor_allows(const struct inductor *inductor, struct known settings) {
    for (int axis = 0; axis < TL_AXIS_COUNT; axis++) {
        int64_t block = setting(settings, inductor->block_names[axis], 0);
        if (inductor->block_names[axis] &&
            (block < inductor->least[axis] || block > inductor->most[axis] ||
             !is_power_of_two((uint64_t)block)))
            return false;
    }
    for (int i = 0; i < settings.count; i++) {
        int index = tl_find_parameter(inductor->kernel, settings.values[i].name);
        if (index >= 0 && !inductor->kernel->parameters[index].is_constexpr)
            return false;
    }
    return setting(settings, "RSPLIT", inductor->splits) == inductor->splits &&
           setting(settings, "RSPLIT_SIZE", inductor->mix_rows) == inductor->mix_rows;
}

void inductor_each_neighbour(struct py *py, const struct inductor *inductor,
                             const struct config *config, draft_visitor visit, void *data) {
    struct tiling centre = {.warps = config->info.num_warps};
    for (int axis = 0; axis < TL_AXIS_COUNT; axis++)
        centre.blocks[axis] =
            setting(config->settings, inductor->block_names[axis], inductor->least[axis]);
    struct tilings list = {0};
    tilings_around(inductor, centre, &list);
    visit_tilings(py, inductor, &list, visit, data);
}

/* ---- Candidates ---- */

/* A dict that mixes constexprs with options. Its blocks are used just as they are. */
static void visit_dict(struct py *py, const struct inductor *inductor, struct py_value *dict,
                       draft_visitor visit, void *data) {
    struct draft all = {0};
    struct draft draft = {0};
    if (dict)
        draft_set_dict(py, inductor->scope, &all, dict);
    for (const kiln_named *v = all.values.items; v < all.values.items + all.values.count; v++) {
        if (config_is_option(v->name) || free_parameter(inductor->kernel, v->name))
            draft_set(py, &draft, v->name, v->value);
    }
    visit(py, &draft, data);
}

static void visit_options(struct py *py, int64_t warps, int64_t stages, draft_visitor visit,
                          void *data) {
    struct draft draft = {0};
    draft_set(py, &draft, "num_warps", kiln_int(warps));
    draft_set(py, &draft, "num_stages", kiln_int(stages));
    visit(py, &draft, data);
}

/* Adds the blocks that one body of a combo kernel would have alone, and returns its warps. */
static int add_part(struct py *py, const struct inductor *whole, int64_t index,
                    struct draft *draft) {
    struct arena *arena = py_arena(py);
    const char *kind =
        tl_entry_string(py, whole->parts, arena_format(arena, "heuristic_%" PRId64, index));
    struct py_value *hints =
        tl_entry(py, whole->parts, arena_format(arena, "size_hints_%" PRId64, index));
    struct inductor part = *whole;
    part.decorator = kind && !strcmp(kind, "pointwise") ? DECORATOR_POINTWISE : DECORATOR_REDUCTION;
    part.is_persistent = kind && !strcmp(kind, "persistent_reduction");
    for (int axis = 0; axis < TL_AXIS_COUNT; axis++) {
        const char *name = arena_format(arena, "%s_%" PRId64, axes[axis].block, index);
        int64_t hint = tl_entry_int(py, hints, axes[axis].prefix, axis == X);
        part.block_names[axis] = free_parameter(whole->kernel, name);
        part.sizes[axis] = hint ? as_block(hint) : 0;
        part.least[axis] = 1;
        part.most[axis] = part.block_names[axis] ? MIN(as_block(hint), axes[axis].most) : 1;
    }
    limit_blocks(py, &part);
    struct tilings list = {0};
    tilings_of_inductor(&part, &list);
    for (int axis = 0; axis < TL_AXIS_COUNT; axis++)
        set_if_parameter(py, whole, draft, part.block_names[axis], list.items[0].blocks[axis]);
    return list.items[0].warps;
}

/* One set of blocks, with each number of warps that some body asks for. */
static void visit_parts(struct py *py, const struct inductor *inductor, draft_visitor visit,
                        void *data) {
    struct draft draft = {0};
    int wanted = 0;
    for (int64_t i = 0; i < tl_entry_int(py, inductor->parts, "num_kernels", 0); i++) {
        py_charge(py, 100);
        wanted |= add_part(py, inductor, i, &draft);
    }
    draft_set(py, &draft, "num_stages", kiln_int(1));
    for (int warps = 32; warps; warps /= 2) {
        if (!(wanted & warps))
            continue;
        struct draft copy = {0};
        for (int i = 0; i < draft.values.count; i++)
            draft_set(py, &copy, draft.values.items[i].name, draft.values.items[i].value);
        draft_set(py, &copy, "num_warps", kiln_int(warps));
        visit(py, &copy, data);
    }
}

static bool is_large(const struct inductor *inductor) {
    double elements = 1;
    for (int axis = 0; axis < TL_AXIS_COUNT; axis++)
        elements *= (double)MAX(inductor->kernel->inductor->size_hints[axis], 1);
    return elements >= LARGE_KERNEL;
}

void inductor_each_candidate(struct py *py, const struct inductor *inductor, bool widely,
                             draft_visitor visit, void *data) {
    struct py_value *arguments = inductor->kernel->inductor->arguments;
    if (inductor_is_tiled(inductor)) {
        struct tilings list = {0};
        tilings_of_inductor(inductor, &list);
        if (inductor->is_deterministic)
            list.count = 1;
        else if (widely && is_large(inductor) && !inductor->is_product)
            tilings_of_kiln(inductor, &list);
        visit_tilings(py, inductor, &list, visit, data);
    } else if (inductor->parts) {
        visit_parts(py, inductor, visit, data);
    } else if (inductor->decorator == DECORATOR_FOREACH) {
        int64_t first = tl_entry_int(py, arguments, "num_warps", 8);
        visit_options(py, first, 1, visit, data);
        for (int warps = 1; inductor->tries_many && warps <= 8; warps *= 2)
            visit_options(py, warps, 1, visit, data);
    } else if (inductor->decorator == DECORATOR_TEMPLATE) {
        visit_options(py, tl_entry_int(py, arguments, "num_warps", 4),
                      tl_entry_int(py, arguments, "num_stages", 3), visit, data);
    } else {
        struct py_value *many = tl_entry(py, arguments, "configs");
        struct py_value *dicts = many ? py_items(py, many) : NULL;
        for (int i = 0; dicts && i < dicts->count; i++)
            visit_dict(py, inductor, dicts->items[i], visit, data);
        if (!dicts || !dicts->count)
            visit_dict(py, inductor, tl_entry(py, arguments, "config"), visit, data);
    }
}

/* Layout assignment.
 *
 * A walk forward gives each tile the layout that it would like: a load's is the coalesced one, a
 * dot's is its fragments', and other ops follow their weightiest operand. Index arithmetic would
 * like nothing in particular.
 *
 * Then the ops that run exactly once (stores, reductions, dots...) ask for their operands in the
 * layouts that they need. A tile is supplied in a layout either by computing it there, which asks
 * the same of its operands, or by converting a version that exists, whichever an estimate says is
 * cheaper. So one tile of the source may have several versions, and the original dies unused. */
#include "codegen/ir/passes.h"
#include "codegen/nvptx/coalesce.h"
#include "codegen/nvptx/fragments.h"

enum {
    FRAGMENT_WEIGHT = 1 << 30,
    BARRIER_COST = 24,
    HIGHEST_COST = 1 << 24,
    NOT_ESTIMATED = -1,
};

/* A tile in one layout. */
struct version {
    const struct layout *layout;
    struct ir_value *value; /* once it is supplied */
    int cost;               /* of computing it there */
    struct version *next;
};

struct tile {
    const struct layout *liked;
    int weight;
    bool is_free; /* computed cheaply, from constants, iotas and scalars alone */
    struct version *versions;
    struct ir_value *first; /* the first version supplied, which others are converted from */
};

struct assigner {
    struct gpu *gpu;
    struct tile *tiles; /* by value id */
};

static struct ir_value *supply(struct assigner *a, struct ir_value *value,
                               const struct layout *layout);

static bool is_tile(const struct ir_value *value) {
    return value->type.rank && !gpu_buffer_of(value);
}

static struct tile *tile_of(const struct assigner *a, const struct ir_value *value) {
    return &a->tiles[value->id];
}

/* Whether `op` may run once for each layout that its result is wanted in. */
static bool can_repeat(const struct ir_op *op) {
    if (!op || op->result_count != 1 || !op->results[0]->type.rank)
        return false;
    return ir_has_trait(op, IR_ELEMENTWISE | IR_REARRANGES) || op->opcode == IR_IOTA ||
           op->opcode == IR_FETCH || (op->opcode == IR_LOAD && !(op->attr.flags & IR_VOLATILE));
}

/* ---- Likings ---- */

static void like(struct assigner *a, const struct ir_value *value, const struct layout *layout,
                 int weight) {
    struct tile *tile = tile_of(a, value);
    if (layout && (!tile->liked || weight > tile->weight)) {
        tile->liked = layout;
        tile->weight = weight;
    }
}

static void like_as(struct assigner *a, const struct ir_value *value,
                    const struct ir_value *model) {
    like(a, value, tile_of(a, model)->liked, tile_of(a, model)->weight);
}

/* What the weightiest of some tiles of one shape would like. */
static struct tile weightiest(const struct assigner *a, struct ir_value *const *values, int count) {
    struct tile best = {0};
    for (int i = 0; i < count; i++) {
        const struct tile *tile = tile_of(a, values[i]);
        if (tile->liked && (!best.liked || tile->weight > best.weight))
            best = *tile;
    }
    return best;
}

static const struct layout *operands_layout(const struct assigner *a, const struct ir_op *op) {
    const struct layout *liked = weightiest(a, op->operands, op->operand_count).liked;
    return liked ? liked : layout_default(a->gpu, op->operands[0]->type);
}

static void like_rearranged(struct assigner *a, const struct ir_op *op) {
    struct ir_value *result = op->results[0];
    struct tile source = weightiest(a, op->operands, op->operand_count);
    if (!source.liked)
        return;
    if (op->opcode == IR_BROADCAST)
        source.weight = MIN(source.weight, ir_type_bytes(op->operands[0]->type) / 2);
    like(a, result, layout_after(a->gpu, op, source.liked), source.weight);
}

static void note_likings(struct assigner *a, struct ir_block *block);

static void like_yields(struct assigner *a, const struct ir_op *op, int region) {
    struct ir_block *block = op->regions[region];
    note_likings(a, block);
    for (int i = 0; i < op->result_count; i++)
        like_as(a, op->results[i], block->last->operands[i]);
}

/* The body is walked again while what it carries keeps changing its mind; weights only rise. */
static void like_carried(struct assigner *a, const struct ir_op *loop) {
    struct ir_value **carried = loop->regions[0]->arguments.items;
    for (bool changed = true; changed;) {
        like_yields(a, loop, 0);
        changed = false;
        for (int i = 0; i < loop->result_count; i++) {
            if (!tile_of(a, loop->results[i])->liked)
                like_as(a, loop->results[i], loop->operands[i]);
            const struct layout *before = tile_of(a, carried[i])->liked;
            like_as(a, carried[i], loop->results[i]);
            changed |= tile_of(a, carried[i])->liked != before;
        }
    }
}

static void like_result(struct assigner *a, const struct ir_op *op, struct ir_value *result) {
    struct gpu *gpu = a->gpu;
    switch (op->opcode) {
    case IR_LOAD:
    case IR_ATOMIC:
        if (access_weight(gpu, op) == 1)
            like(a, result, tile_of(a, op->operands[0])->liked, 1);
        like(a, result, access_layout(gpu, op, 0), access_weight(gpu, op));
        break;
    case IR_FETCH:
        like(a, result, op->attr.layout, ir_type_bytes(result->type));
        break;
    case IR_DOT:
    case IR_WGMMA:
        like(a, result, fragment_layout(gpu, op, DOT_C), FRAGMENT_WEIGHT);
        break;
    case IR_REDUCE:
        like(a, result,
             layout_reduced(gpu, op->operands[0]->type, op->attr.axis, operands_layout(a, op)),
             MAX(weightiest(a, op->operands, op->operand_count).weight, 2));
        break;
    case IR_GATHER:
        like_as(a, result, op->operands[1]);
        break;
    case IR_HISTOGRAM:
        break;
    default:
        if (ir_has_trait(op, IR_REARRANGES))
            like_rearranged(a, op);
        else
            for (int i = 0; i < op->operand_count; i++)
                like_as(a, result, op->operands[i]);
    }
}

/* Random numbers and math functions are too dear to compute again without a look at the cost. */
static bool is_free(const struct assigner *a, const struct ir_op *op) {
    if (op->opcode == IR_MULHI || op->opcode == IR_MATH)
        return false;
    for (int i = 0; i < op->operand_count; i++)
        if (op->operands[i]->type.rank && !tile_of(a, op->operands[i])->is_free)
            return false;
    return can_repeat(op) && !ir_has_trait(op, IR_READS);
}

static void note_likings(struct assigner *a, struct ir_block *block) {
    EACH_OP (op, block) {
        struct ir_value *result = op->result_count ? op->results[0] : NULL;
        if (ir_is_loop(op)) {
            like_carried(a, op);
        } else if (op->opcode == IR_IF) {
            like_yields(a, op, 0);
            like_yields(a, op, 1);
        } else if (result && is_tile(result)) {
            tile_of(a, result)->is_free = is_free(a, op);
            for (int i = 0; i < op->result_count; i++)
                like_result(a, op, op->results[i]);
        } else if (op->opcode == IR_STAGE) {
            op->results[0]->layout = op->operands[0]->layout;
        } else if (op->opcode == IR_PERMUTE && op->operands[0]->layout) {
            op->results[0]->layout = layout_after(a->gpu, op, op->operands[0]->layout);
        }
    }
}

/* ---- Estimates ---- */

static struct version *version_of(struct assigner *a, const struct ir_value *value,
                                  const struct layout *layout) {
    struct tile *tile = tile_of(a, value);
    struct version *version = tile->versions;
    while (version && !layout_same_threads(version->layout, layout))
        version = version->next;
    if (!version) {
        version = NEW(a->gpu->arena, struct version);
        *version = (struct version){layout, NULL, NOT_ESTIMATED, tile->versions};
        tile->versions = version;
    }
    return version;
}

static const struct layout *operand_layout(const struct assigner *a, const struct ir_op *op,
                                           const struct layout *result) {
    return ir_has_trait(op, IR_REARRANGES) ? layout_before(a->gpu, op, result) : result;
}

static int cost_to_supply(struct assigner *a, struct ir_value *value, const struct layout *layout);

static int cost_to_compute(struct assigner *a, struct ir_value *value,
                           const struct layout *layout) {
    const struct ir_op *op = value->op;
    struct version *version = version_of(a, value, layout);
    if (version->cost != NOT_ESTIMATED)
        return version->cost;
    const struct tile *tile = tile_of(a, value);
    int cost = 0;
    if (op->opcode == IR_LOAD) {
        cost = access_cost(a->gpu, op, layout);
        cost -= tile->first ? 0 : MIN(cost, access_cost(a->gpu, op, tile->liked));
    } else if (tile->first && ir_has_trait(op, IR_ELEMENTWISE)) {
        cost = (1 << layout->slot_bits) / (op->opcode == IR_MATH ? 1 : 8);
    }
    const struct layout *wanted = operand_layout(a, op, layout);
    for (int i = 0; i < op->operand_count; i++) {
        cost += cost_to_supply(a, op->operands[i], wanted);
        cost = MIN(cost, HIGHEST_COST);
    }
    version->cost = cost;
    return cost;
}

/* The layout that a conversion would start from; NULL if the tile can start anywhere. */
static const struct layout *home_of(const struct assigner *a, const struct ir_value *value) {
    const struct tile *tile = tile_of(a, value);
    return tile->first ? tile->first->layout : tile->liked;
}

static int cost_to_convert(struct assigner *a, struct ir_value *value,
                           const struct layout *layout) {
    const struct layout *home = home_of(a, value);
    if (!home || layout_same_threads(home, layout))
        return 0;
    int registers = (1 << layout->slot_bits) + (1 << home->slot_bits);
    int cost = BARRIER_COST + registers * (2 + ir_bytes(value->type.elem)) / 4;
    bool must_compute = !tile_of(a, value)->first && can_repeat(value->op);
    return cost + (must_compute ? cost_to_compute(a, value, home) : 0);
}

static bool should_compute(struct assigner *a, struct ir_value *value,
                           const struct layout *layout) {
    const struct layout *home = home_of(a, value);
    if (!can_repeat(value->op))
        return false;
    if (tile_of(a, value)->is_free || !home || layout_same_threads(home, layout))
        return true;
    int computing = cost_to_compute(a, value, layout);
    return computing <= cost_to_convert(a, value, layout);
}

static int cost_to_supply(struct assigner *a, struct ir_value *value, const struct layout *layout) {
    if (!is_tile(value) || tile_of(a, value)->is_free || version_of(a, value, layout)->value)
        return 0;
    return should_compute(a, value, layout) ? cost_to_compute(a, value, layout)
                                            : cost_to_convert(a, value, layout);
}

/* ---- Supplying ---- */

static struct ir_value *record(struct assigner *a, const struct ir_value *original,
                               struct ir_value *value, const struct layout *layout) {
    struct tile *tile = tile_of(a, original);
    value->layout = layout;
    version_of(a, original, layout)->value = value;
    if (!tile->first) {
        tile->first = value;
        for (struct version *version = tile->versions; version; version = version->next)
            version->cost = NOT_ESTIMATED;
    }
    return value;
}

static void supply_operand(struct assigner *a, struct ir_op *op, int i,
                           const struct layout *layout) {
    op->operands[i] = supply(a, op->operands[i], layout);
}

static void supply_operands(struct assigner *a, struct ir_op *op, const struct layout *layout) {
    for (int i = 0; i < op->operand_count; i++)
        supply_operand(a, op, i, layout);
}

static struct ir_value *compute(struct assigner *a, struct ir_value *value,
                                const struct layout *layout) {
    struct ir_op *op = value->op;
    struct ir_builder b = ir_before(a->gpu->function, op);
    struct ir_value *copy =
        ir_emit_value(&b, op->opcode, value->type, op->operand_count, op->operands);
    copy->op->attr = op->attr;
    record(a, value, copy, layout);
    supply_operands(a, copy->op, operand_layout(a, op, layout));
    return copy;
}

static struct ir_value *convert(struct assigner *a, struct ir_value *value,
                                const struct layout *layout) {
    struct ir_value *source = tile_of(a, value)->first;
    struct ir_builder b = gpu_after_definition(a->gpu, source);
    return record(a, value, ir_emit_value(&b, IR_CONVERT, value->type, IR_LIST(source)), layout);
}

/* Gives one layout to all that stands for result `i` of a branch or a loop. */
static void settle_control(struct assigner *a, struct ir_op *op, int i,
                           const struct layout *layout) {
    record(a, op->results[i], op->results[i], layout);
    if (ir_is_loop(op)) {
        struct ir_value *carried = op->regions[0]->arguments.items[i];
        record(a, carried, carried, layout);
        supply_operand(a, op, i, layout);
    }
    for (int region = 0; region < op->region_count; region++)
        supply_operand(a, op->regions[region]->last, i, layout);
}

static void settle(struct assigner *a, struct ir_op *op, const struct layout *wanted);

static void supply_first(struct assigner *a, struct ir_value *value, const struct layout *wanted) {
    struct ir_op *op = value->op ? value->op : value->block->parent;
    const struct layout *home = home_of(a, value) ? home_of(a, value) : wanted;
    if (can_repeat(op))
        compute(a, value, home);
    else if (ir_has_trait(op, IR_CONTROL))
        settle_control(a, op, value->index, home);
    else
        settle(a, op, home);
}

static struct ir_value *supply(struct assigner *a, struct ir_value *value,
                               const struct layout *layout) {
    if (!is_tile(value))
        return value;
    struct version *version = version_of(a, value, layout);
    if (!version->value && should_compute(a, value, layout))
        return compute(a, value, layout);
    if (!tile_of(a, value)->first)
        supply_first(a, value, layout);
    return version->value ? version->value : convert(a, value, layout);
}

/* ---- Ops that run once ---- */

static int cost_of_access(struct assigner *a, const struct ir_op *op, const struct layout *layout) {
    int cost = access_cost(a->gpu, op, layout);
    for (int i = 0; i < op->operand_count; i++)
        cost += cost_to_supply(a, op->operands[i], layout);
    return cost;
}

static const struct layout *cheapest_access(struct assigner *a, const struct ir_op *op) {
    const struct layout *best = access_layout(a->gpu, op, 0);
    for (int i = 0; i < op->operand_count; i++) {
        const struct layout *home = home_of(a, op->operands[i]);
        if (home && cost_of_access(a, op, home) < cost_of_access(a, op, best))
            best = home;
    }
    return best;
}

/* For an op that takes any layout: one that needs no conversion, if there is one. */
static const struct layout *handiest(const struct assigner *a, const struct ir_value *value) {
    const struct layout *home = home_of(a, value);
    for (int depth = 0; depth < 8 && value->op && !tile_of(a, value)->first; depth++) {
        if (!ir_has_trait(value->op, IR_ELEMENTWISE) || !value->op->operand_count)
            break;
        value = value->op->operands[ir_defined_by(value->op->operands[0], IR_CONST) != NULL &&
                                    value->op->operand_count > 1];
    }
    if (tile_of(a, value)->first)
        return home_of(a, value);
    return home ? home : layout_default(a->gpu, value->type);
}

static const struct layout *choose_layout(struct assigner *a, const struct ir_op *op,
                                          const struct layout *wanted) {
    switch (op->opcode) {
    case IR_LOAD:
    case IR_STORE:
    case IR_ATOMIC:
        return op->operands[0]->type.rank ? cheapest_access(a, op) : NULL;
    case IR_COPY:
        return op->attr.layout;
    case IR_REDUCE:
    case IR_SCAN:
        return operands_layout(a, op);
    case IR_RESHAPE:
        return layout_default(a->gpu, op->operands[0]->type);
    case IR_PICK:
        return layout_finish(a->gpu, op->operands[0]->type, (struct layout){0});
    default:
        if (wanted || !op->result_count || !is_tile(op->results[0]))
            return wanted;
        return handiest(a, op->results[0]);
    }
}

static const struct layout *layout_for_operand(struct assigner *a, const struct ir_op *op, int i,
                                               const struct layout *chosen) {
    if (op->opcode == IR_DOT || op->opcode == IR_WGMMA)
        return fragment_layout(a->gpu, op, (enum dot_operand)i);
    if (op->opcode == IR_HISTOGRAM && i == 1)
        return op->operands[0]->layout;
    bool takes_any = op->opcode == IR_HISTOGRAM || (op->opcode == IR_GATHER && i == 0);
    return takes_any || !chosen ? handiest(a, op->operands[i]) : chosen;
}

static void settle(struct assigner *a, struct ir_op *op, const struct layout *wanted) {
    const struct layout *chosen = choose_layout(a, op, wanted);
    for (int i = 0; i < op->result_count; i++) {
        struct ir_value *result = op->results[i];
        if (!is_tile(result))
            continue;
        if (op->opcode == IR_REDUCE)
            record(a, result, result,
                   layout_reduced(a->gpu, op->operands[0]->type, op->attr.axis, chosen));
        else
            record(a, result, result, chosen);
    }
    for (int i = 0; i < op->operand_count; i++)
        if (is_tile(op->operands[i]))
            supply_operand(a, op, i, layout_for_operand(a, op, i, chosen));
}

static bool is_settled(const struct ir_op *op) {
    return op->result_count && op->results[0]->layout;
}

static bool takes_what_is_there(const struct ir_op *op) {
    return op->opcode == IR_ASSERT || op->opcode == IR_PRINT;
}

static void settle_in_order(struct ir_op *op, void *assigner) {
    bool waits_for_demand = can_repeat(op) || ir_has_trait(op, IR_CONTROL) ||
                            op->opcode == IR_YIELD || takes_what_is_there(op);
    if (!waits_for_demand && !is_settled(op))
        settle(assigner, op, NULL);
}

static void settle_last(struct ir_op *op, void *assigner) {
    if (takes_what_is_there(op))
        settle(assigner, op, NULL);
}

void gpu_assign_layouts(struct gpu *gpu) {
    struct assigner a = {.gpu = gpu};
    gpu_analyse(gpu);
    a.tiles = NEW_ARRAY(gpu->arena, struct tile, gpu->function->value_count);
    note_likings(&a, gpu->function->body);
    ir_walk(gpu->function->body, settle_in_order, &a);
    ir_walk(gpu->function->body, settle_last, &a);
    ir_drop_dead_code(gpu->function);
}

/* Readying each dot for its instruction: the types that it takes, and operands in shared memory
 * where it reads them there. A tile is shared right where it is defined, in the order that it was
 * loaded in, so one that a loop does not change is written once, and a transposition is free. */
#include "codegen/ir/passes.h"
#include "codegen/nvptx/coalesce.h"
#include "codegen/nvptx/fragments.h"

enum {
    LONGEST_SEARCH = 96,
    TF32_MASK = ~0x1fff,
    NARROWEST_ROW_BYTES = 32
};

struct shared_tile {
    const struct ir_value *source;
    int axis;
    struct ir_value *view;
};

struct preparer {
    struct gpu *gpu;
    int *uses;
    VECTOR(struct ir_op *) dots;
    VECTOR(struct shared_tile) shared;
};

/* Makes x + dot(a, b, 0) into dot(a, b, x), which keeps the sum on the tensor cores. */
static void absorb_addition(struct ir_op *op, void *data) {
    struct preparer *p = data;
    for (int side = 0; op->opcode == IR_ADD && side < 2; side++) {
        struct ir_op *dot = ir_defined_by(op->operands[side], IR_DOT);
        if (!dot || dot->block != op->block || p->uses[dot->results[0]->id] != 1 ||
            !ir_is_constant(dot->operands[DOT_C], 0) || ir_is_fp8(dot->operands[DOT_A]->type.elem))
            continue;
        struct ir_value *addend = op->operands[!side];
        op->opcode = IR_DOT;
        op->attr = dot->attr;
        op->operand_count = dot->operand_count;
        op->operands = dot->operands;
        op->operands[DOT_C] = addend;
        ir_unlink(dot);
    }
}

static void collect_dot(struct ir_op *op, void *data) {
    struct preparer *p = data;
    if (op->opcode == IR_DOT)
        PUSH(p->gpu->arena, p->dots, op);
}

/* The nearest op with `opcode` that `value` is computed from, element for element. */
static struct ir_op *origin_of(const struct gpu *gpu, struct ir_value *value,
                               enum ir_opcode opcode) {
    VECTOR(struct ir_value *) queue = {0};
    PUSH(gpu->arena, queue, value);
    for (int next = 0; next < queue.count && next < LONGEST_SEARCH; next++) {
        struct ir_op *op = queue.items[next]->op;
        if (op && op->opcode == opcode)
            return op;
        for (int i = 0; op && ir_has_trait(op, IR_ELEMENTWISE) && i < op->operand_count; i++)
            PUSH(gpu->arena, queue, op->operands[i]);
        for (int i = 0; op && op->opcode == IR_IF && i < op->region_count; i++)
            PUSH(gpu->arena, queue, op->regions[i]->last->operands[queue.items[next]->index]);
    }
    return NULL;
}

static void note_chain(const struct gpu *gpu, struct ir_op *dot) {
    struct ir_op *earlier = origin_of(gpu, dot->operands[DOT_A], IR_DOT);
    if (earlier) {
        earlier->attr.flags |= DOT_CHAINED;
        dot->attr.flags |= DOT_CHAINED;
    }
}

static bool is_load(const struct ir_value *value) {
    while (ir_defined_by(value, IR_PERMUTE))
        value = value->op->operands[0];
    return ir_defined_by(value, IR_LOAD) || ir_defined_by(value, IR_BOX_LOAD);
}

/* The axis that the rows should lie along: the one that is contiguous in memory, if it can be. */
static int row_axis(const struct gpu *gpu, struct ir_value *source, int depth_axis) {
    struct ir_type type = source->type;
    const struct ir_op *load = origin_of(gpu, source, IR_LOAD);
    int axis = load ? access_axis(gpu, load) : type.rank - 1;
    return ir_size(type, axis) * ir_bytes(type.elem) >= NARROWEST_ROW_BYTES ? axis : depth_axis;
}

/* A view of `value`, whose axis `depth_axis` is K. */
static struct ir_value *share(struct preparer *p, struct ir_op *dot, struct ir_value *value,
                              int depth_axis) {
    struct gpu *gpu = p->gpu;
    const struct ir_op *permute = ir_defined_by(value, IR_PERMUTE);
    if (permute) {
        struct ir_value *view =
            share(p, dot, permute->operands[0], permute->attr.order[depth_axis]);
        struct ir_builder b = ir_before(gpu->function, dot);
        view = ir_emit_value(&b, IR_PERMUTE, value->type, IR_LIST(view));
        view->op->attr = permute->attr;
        return view;
    }
    /* wgmma transposes only 16-bit elements. */
    bool is_bound = dot->opcode == IR_WGMMA && ir_bytes(value->type.elem) != 2;
    int axis = is_bound ? depth_axis : row_axis(gpu, value, depth_axis);
    for (int i = 0; i < p->shared.count; i++)
        if (p->shared.items[i].source == value && p->shared.items[i].axis == axis)
            return p->shared.items[i].view;
    struct ir_builder b = gpu_after_definition(gpu, value);
    b.location = dot->location;
    struct ir_value *view =
        gpu_allocate(&b, value->type, layout_swizzled(gpu, value->type, axis), 1);
    ir_emit(&b, IR_SHARE, IR_LIST(view, value));
    PUSH(gpu->arena, p->shared, (struct shared_tile){value, axis, view});
    return view;
}

/* Has the dot work in a type of its own, or from zero, and makes up for it afterwards. */
static void wrap(struct gpu *gpu, struct ir_op *dot, bool from_zero) {
    struct ir_builder b = ir_before(gpu->function, dot);
    struct ir_value *result = dot->results[0];
    struct ir_value *addend = ir_cast(&b, dot->operands[DOT_C], IR_F32);
    dot->operands[DOT_C] = from_zero ? ir_const(&b, addend->type, 0) : addend;
    dot->result_count = 0;
    struct ir_value *sum = ir_add_result(gpu->function, dot, addend->type);
    b = ir_after(gpu->function, dot);
    if (from_zero)
        sum = ir_binary(&b, IR_ADD, addend, sum);
    result->replacement = ir_cast(&b, sum, result->type.elem);
}

static void settle_types(struct gpu *gpu, struct ir_op *dot) {
    struct ir_builder b = ir_before(gpu->function, dot);
    enum ir_elem elem = dot->operands[DOT_A]->type.elem;
    enum dot_path path = dot_best_path(gpu, dot, elem);
    for (int i = DOT_A; path == DOT_FMA && i <= DOT_B; i++) {
        struct ir_value *x = dot->operands[i];
        if (ir_is_fp8(elem))
            x = ir_cast(&b, x, IR_F16);
        if (elem == IR_F32 && !(dot->attr.flags & IR_EXACT))
            x = ir_bitcast(&b, ir_binary_int(&b, IR_AND, ir_bitcast(&b, x, IR_I32), TF32_MASK),
                           IR_F32);
        dot->operands[i] = x;
    }
    bool is_imprecise = path == DOT_WGMMA && ir_is_fp8(elem) && dot->attr.number;
    if (is_imprecise || dot->results[0]->type.elem == IR_F16)
        wrap(gpu, dot, is_imprecise);
}

static void place_operands(struct preparer *p, struct ir_op *dot) {
    struct ir_value *a = dot->operands[DOT_A];
    int rank = a->type.rank;
    enum dot_path path = dot_best_path(p->gpu, dot, a->type.elem);
    if (path == DOT_WGMMA) {
        dot->opcode = IR_WGMMA;
        p->gpu->has_wgmma = true;
    }
    if (path == DOT_FMA || (path == DOT_WGMMA && is_load(a)))
        dot->operands[DOT_A] = share(p, dot, a, rank - 1);
    if (path != DOT_MMA)
        dot->operands[DOT_B] = share(p, dot, dot->operands[DOT_B], rank - 2);
}

void gpu_prepare_dots(struct gpu *gpu) {
    struct ir_block *body = gpu->function->body;
    struct preparer p = {.gpu = gpu, .uses = gpu_count_uses(gpu)};
    ir_walk(body, absorb_addition, &p);
    ir_walk(body, collect_dot, &p);
    gpu->has_dot = p.dots.count > 0;
    if (!gpu->has_dot)
        return;
    for (int i = 0; i < p.dots.count; i++)
        settle_types(gpu, p.dots.items[i]);
    ir_apply_replacements(body);
    gpu_analyse(gpu);
    for (int i = 0; i < p.dots.count; i++)
        note_chain(gpu, p.dots.items[i]);
    for (int i = 0; i < p.dots.count; i++)
        place_operands(&p, p.dots.items[i]);
    ir_drop_dead_code(gpu->function);
}

/* The facts know only strides that are constants. Here a stride may also be a multiple of a scalar,
 * and is found by differentiating the tile's arithmetic along one index bit. That is exact while
 * nothing wraps, which the ranges or else the launch's guard must vouch for. */
#include "codegen/nvptx/affine.h"

#include "codegen/ir/fold.h"
#include "codegen/nvptx/guard.h"

enum {
    MOST_STEPS = 4096,
    MOST_SCALARS = 3
};

/* factor, times each of the scalars. */
struct slope {
    int64_t factor;
    int count;
    struct ir_value *scalars[MOST_SCALARS];
};

struct finder {
    struct gpu *gpu;
    struct ir_builder b;
    int steps;
};

static bool is_uniform(const struct ir_value *value) {
    return !value->type.rank || ir_defined_by(value, IR_CONST) ||
           (ir_defined_by(value, IR_BROADCAST) && !value->op->operands[0]->type.rank);
}

static bool moves_elements(const struct ir_op *op) {
    return op->opcode == IR_BROADCAST || op->opcode == IR_RESHAPE || op->opcode == IR_PERMUTE;
}

static bool same_scalars(const struct slope *a, const struct slope *b) {
    for (int i = 0; i < MOST_SCALARS; i++)
        if (a->scalars[i] != b->scalars[i])
            return false;
    return true;
}

static bool add_slope(struct slope *sum, struct slope term) {
    if (!sum->factor || !term.factor) {
        *sum = term.factor ? term : *sum;
        return true;
    }
    return same_scalars(sum, &term) &&
           !__builtin_add_overflow(sum->factor, term.factor, &sum->factor);
}

static bool scale_slope(struct slope *slope, int64_t factor) {
    return !__builtin_mul_overflow(slope->factor, factor, &slope->factor);
}

static bool multiply_slope(struct slope *slope, struct ir_value *uniform) {
    uint64_t bits = 0;
    if (ir_constant_bits(uniform, &bits))
        return scale_slope(slope, sign_extend(bits, ir_width(uniform->type.elem)));
    if (!slope->factor || slope->count == MOST_SCALARS)
        return !slope->factor;
    slope->scalars[slope->count++] = uniform->op->operands[0];
    return true;
}

/* What setting index bit `bit` adds to every element of `value`. */
static bool differentiate(struct finder *f, struct ir_value *value, int bit, struct slope *slope) {
    const struct ir_op *op = value->op;
    enum ir_elem elem = value->type.elem;
    struct slope other = {0};
    int8_t source[IR_MAX_INDEX_BITS];
    *slope = other;
    if (is_uniform(value))
        return true;
    if (!op || ++f->steps > MOST_STEPS || (elem != IR_I32 && elem != IR_I64 && elem != IR_PTR))
        return false;
    if (moves_elements(op)) {
        ir_source_bits(op, source);
        return source[bit] < 0 || differentiate(f, op->operands[0], source[bit], slope);
    }
    switch (op->opcode) {
    case IR_IOTA:
        slope->factor = INT64_C(1) << bit;
        return true;
    case IR_HINT:
    case IR_CAST:
        return differentiate(f, op->operands[0], bit, slope);
    case IR_ADD:
    case IR_SUB:
    case IR_OFFSET:
        return differentiate(f, op->operands[0], bit, slope) &&
               differentiate(f, op->operands[1], bit, &other) &&
               scale_slope(&other, op->opcode == IR_OFFSET ? (int64_t)op->attr.number
                                   : op->opcode == IR_SUB  ? -1
                                                           : 1) &&
               add_slope(slope, other);
    case IR_MUL:
        for (int side = 0; side < 2; side++)
            if (is_uniform(op->operands[side]))
                return differentiate(f, op->operands[!side], bit, slope) &&
                       multiply_slope(slope, op->operands[side]);
        return false;
    default:
        return false;
    }
}

/* What one step along `axis` adds, if every step adds the same. */
static bool slope_along(struct finder *f, struct ir_value *value, int axis, struct slope *slope) {
    int shift = ir_axis_shift(value->type, axis);
    *slope = (struct slope){0};
    for (int i = 0; i < value->type.axis_bits[axis]; i++) {
        struct slope here;
        if (!differentiate(f, value, shift + i, i ? &here : slope))
            return false;
        if (i && (here.factor != slope->factor * (INT64_C(1) << i) ||
                  (here.factor && !same_scalars(&here, slope))))
            return false;
    }
    return true;
}

/* What may have wrapped on the way has a range of at least half of its type. */
static bool cannot_wrap(const struct finder *f, const struct ir_value *value) {
    const struct facts *facts = facts_of(&f->gpu->facts, value);
    return value->type.elem != IR_I32 || is_uniform(value) ||
           facts->most - facts->least <= INT32_MAX || guard_no_wrap(f->gpu, value);
}

/* Element 0 of a tile that has been differentiated; NULL if it might wrap where it is widened. */
static struct ir_value *first_element(struct finder *f, struct ir_value *value) {
    const struct ir_op *op = value->op;
    if (is_uniform(value))
        return ir_splat_source(&f->b, value);
    /* A tile of one element has no bit to be differentiated along, so it may be anything. */
    if (ir_element_count(value->type) == 1)
        return ir_reshape(&f->b, value, ir_scalar(value->type.elem));
    if (op->opcode == IR_IOTA)
        return ir_const(&f->b, ir_scalar(IR_I32), 0);
    if (moves_elements(op) || op->opcode == IR_HINT)
        return first_element(f, op->operands[0]);
    struct ir_value *operands[2] = {0};
    for (int i = 0; i < op->operand_count; i++) {
        bool widens = op->operands[i]->type.elem != value->type.elem;
        operands[i] = first_element(f, op->operands[i]);
        if (!operands[i] || (widens && !cannot_wrap(f, op->operands[i])))
            return NULL;
    }
    struct ir_value *scalar =
        ir_emit_value(&f->b, op->opcode, ir_scalar(value->type.elem), op->operand_count, operands);
    scalar->op->attr = op->attr;
    return scalar;
}

bool affine_rows(struct gpu *gpu, struct ir_op *load, int axis, struct rows *rows) {
    struct finder f = {gpu, ir_before(gpu->function, load), 0};
    struct ir_value *pointers = load->operands[0];
    struct ir_type type = load->results[0]->type;
    struct slope along;
    struct slope across;
    if (!slope_along(&f, pointers, axis, &along) || along.factor != ir_bytes(type.elem) ||
        along.count || !slope_along(&f, pointers, !axis, &across) || across.factor <= 0)
        return false;
    rows->first = first_element(&f, pointers);
    rows->stride = ir_const(&f.b, ir_scalar(IR_I64), (uint64_t)across.factor);
    for (int i = 0; i < across.count; i++)
        rows->stride =
            ir_binary(&f.b, IR_MUL, rows->stride, ir_cast(&f.b, across.scalars[i], IR_I64));
    return rows->first != NULL;
}

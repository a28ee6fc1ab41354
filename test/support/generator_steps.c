/* The statements of a generated kernel.
 *
 * To keep results exact, floats meet only correctly rounded operations, with fusion off. Where the
 * order of a sum is open (reductions, scans, dots, atomics), the terms are small whole numbers. */
#include "test/support/generator_state.h"

#include <string.h>

enum {
    /* Reads stay within this many elements of an input's middle. */
    REACH = GENERATOR_INPUT_ELEMENTS / 2,
    MOST_NESTING = 3
};

static const struct shape scalar = {0};

/* A layout of a tile in memory that gives each element its own place. */
struct placing {
    const char *index;
    int span;
};

static struct placing place(struct generator *g, struct shape shape) {
    int order[MAX_AXES] = {0};
    for (int i = 0; i < shape.rank; i++)
        order[i] = shape.rank - 1 - i;
    if (shape.rank > 1 && one_in(g, 3)) {
        int other = 1 + below(g, shape.rank - 1);
        order[0] = order[other];
        order[other] = shape.rank - 1;
    }
    const char *index = "0 * pid";
    int span = one_in(g, 8) ? 2 : 1;
    for (int i = 0; i < shape.rank; i++) {
        const char *range = axis_range(g, shape, order[i]);
        if (one_in(g, 12))
            range = text(g, "(%d - %s)", shape.sizes[order[i]] - 1, range);
        const char *term = text(g, "%s * %d", range, span);
        index = i ? text(g, "%s + %s", term, index) : term;
        span *= shape.sizes[order[i]];
        if (span >= 16 && one_in(g, 4))
            span += ONE_OF(g, int, 1, 2, 4, 16);
    }
    return (struct placing){index, span};
}

/* Index arithmetic that may be negative, and may wrap. */
static const char *wild_index(struct generator *g, struct shape shape) {
    const char *index = place(g, shape).index;
    for (int count = 1 + below(g, 3); count; count--) {
        const char *step = WORD(g, "+ shift", "- 37", "- 64", "+ 2147483584", "* 65536", "* 3",
                                "// 4", "// 16", "// 3", "// -5", "// length", "% 8", "% 64",
                                "% 48", "% length", "& 31", "& -4", "^ 5", "| 16", ">> 2", "<< 1");
        index = text(g, "(%s) %s", index, step);
        if (one_in(g, 3))
            index = text(g, "(%s) + %s * %d", index, g->counter, ONE_OF(g, int, 1, 16, -128));
    }
    return index;
}

static const char *any_mask(struct generator *g, struct shape shape) {
    if (!shape.rank || one_in(g, 4))
        return operand(g, KILN_BOOL, shape);
    const char *range = axis_range(g, shape, below(g, shape.rank));
    if (one_in(g, 4))
        range = text(g, "(%s)", wild_index(g, shape));
    else if (one_in(g, 2))
        range = text(g, "%s + %s * %d", range, g->counter, ONE_OF(g, int, 1, 8, 16));
    const char *test = WORD(g, "< length", "< length", "<= length", "< 24", "> 7", ">= 16", "!= 3");
    if (one_in(g, 3)) /* LLVM has special code for a constant mask with few lanes */
        test = WORD(g, "< 0", "< 1", "< 1", "== 2", "< 3", "< 5");
    const char *mask = text(g, "(%s %s)", range, test);
    return one_in(g, 4) ? text(g, "(%s & %s)", mask, any_mask(g, shape)) : mask;
}

/* Sets `mask` if the index needs one to stay in bounds. */
static const char *read_index(struct generator *g, struct shape shape, const char **mask) {
    switch (below(g, 8)) {
    case 0:
        return text(g, "((%s) %% %d)", wild_index(g, shape), ONE_OF(g, int, 1000, 4096));
    case 1: {
        const char *name = new_name(g);
        line(g, "%s = %s", name, wild_index(g, shape));
        *mask = text(g, "((%s > -%d) & (%s < %d))", name, REACH, name, REACH);
        return name;
    }
    case 2:
        if (g->value_count > 1 && one_in(g, 2))
            return text(g, "(%s & 1023)", operand(g, KILN_I32, shape));
        break;
    default:
        break;
    }
    struct placing placing = place(g, shape);
    const char *index = placing.index;
    if (placing.span * 4 < REACH && one_in(g, 6))
        index = text(g, "(%s) * stride", index);
    if (one_in(g, 6))
        index = text(g, "(%s).to(tl.int64)", index);
    const char *start = WORD(g, "0", "0", "0", "1", "4", "shift", "length");
    return text(g, "(%s + %s + %s * %d)", index, start, g->counter, ONE_OF(g, int, 1, 64, 256));
}

struct value *load_tile(struct generator *g, kiln_dtype dtype, struct shape shape) {
    kiln_dtype stored = dtype;
    if (dtype_is_float(dtype) && dtype != KILN_F64 && one_in(g, 8))
        stored = ONE_OF(g, kiln_dtype, KILN_F8E4M3, KILN_F8E5M2);
    const char *mask = NULL;
    const char *index = read_index(g, shape, &mask);
    if (!mask && shape.rank && one_in(g, 2))
        mask = any_mask(g, shape);
    const char *rest = mask ? text(g, ", mask=%s", mask) : "";
    if (mask && stored == dtype && one_in(g, 2))
        rest = text(g, "%s, other=%s", rest, one_in(g, 4) ? operand(g, dtype, shape) : "1");
    return define(g, dtype, shape,
                  text(g, "tl.load(%s + %d + %s%s)", input_name(stored), REACH, index, rest));
}

/* A new output with a place for each element of each program. */
static const char *own_places(struct generator *g, kiln_dtype dtype, struct shape shape) {
    struct placing placing = place(g, shape);
    int start = ONE_OF(g, int, 0, 0, 0, 1, 4);
    int programs = g->kernel.grid[0] * g->kernel.grid[1];
    const char *output = new_output(g, dtype, start + programs * placing.span);
    return text(g, "%s + %d + pid * %d + (%s)", output, start, placing.span, placing.index);
}

void store_value(struct generator *g, struct value *value) {
    kiln_dtype dtype = value->dtype;
    if (dtype_is_float(dtype) && dtype != KILN_F64 && one_in(g, 8))
        dtype = ONE_OF(g, kiln_dtype, KILN_F8E4M3, KILN_F8E5M2);
    else if (one_in(g, 4))
        dtype = any_type(g);
    const char *mask = one_in(g, 2) ? text(g, ", mask=%s", any_mask(g, value->shape)) : "";
    line(g, "tl.store(%s, %s%s)", own_places(g, dtype, value->shape), as_type(g, value, dtype),
         mask);
}

static bool has_spare_output(const struct generator *g) {
    return g->kernel.output_count < GENERATOR_MAX_OUTPUTS / 2;
}

const char *small_whole(struct generator *g, const char *integers, kiln_dtype dtype) {
    const char *small = text(g, "((%s & 7) - 3)", integers);
    if (dtype == KILN_F8E4M3 || dtype == KILN_F8E5M2)
        small = text(g, "%s.to(tl.float16)", small);
    return text(g, "%s.to(%s)", small, type_text(dtype));
}

static void step_load(struct generator *g) {
    kiln_dtype dtype = any_type(g);
    load_tile(g, dtype, any_shape(g));
}

static void step_box_load(struct generator *g) {
    kiln_dtype dtype = ONE_OF(g, kiln_dtype, KILN_I8, KILN_F16, KILN_I32, KILN_F32, KILN_I64);
    struct shape shape = {2, {1 << below(g, 6)}};
    shape.sizes[1] = 16 << below(g, 3);
    const char *array =
        text(g, "%s, [length, %d], [112, 1]", input_name(dtype), ONE_OF(g, int, 24, 64, 100));
    const char *offsets = text(g, "[%s * 4 - 2, %d]", g->counter, ONE_OF(g, int, 0, 16, 48));
    const char *block = shape_text(g, shape);
    if (!g->kernel.misaligned && one_in(g, 2))
        define(g, dtype, shape,
               text(g, "tl.make_tensor_descriptor(%s, %s).load(%s)", array, block, offsets));
    else
        define(g, dtype, shape,
               text(g, "tl.load(tl.make_block_ptr(%s, %s, %s, (1, 0)), boundary_check=(0, 1))",
                    array, offsets, block));
}

static void step_index(struct generator *g) {
    struct shape shape = any_shape(g);
    const char *index = wild_index(g, shape);
    define(g, any_integer_type(g), shape, index);
}

static const char *integer_arithmetic(struct generator *g, kiln_dtype dtype, const char *a,
                                      const char *b) {
    switch (below(g, 6)) {
    case 0:
        return text(g, "%s %s ((%s & 15) + 1)", a, WORD(g, "//", "%"), b);
    case 1: {
        int divisor = ONE_OF(g, int, 2, 3, 8, 10, 64);
        const char *sign = dtype_is_signed(dtype) && one_in(g, 4) ? "-" : "";
        return text(g, "%s %s %s%d + %s", a, WORD(g, "//", "%"), sign, divisor, b);
    }
    case 2:
        return text(g, "%s %s (%s & %u)", a, WORD(g, "<<", ">>"), b,
                    8 * kiln_dtype_size(dtype) - 1);
    default:
        return text(g, "%s %s %s", a, WORD(g, "+", "-", "*", "&", "|", "^"), b);
    }
}

static void step_arithmetic(struct generator *g) {
    struct value *x = any_value(g);
    const char *b = operand(g, x->dtype, x->shape);
    const char *expression;
    if (x->dtype == KILN_BOOL)
        expression = text(g, "%s %s ~%s", x->name, WORD(g, "&", "|", "^"), b);
    else if (one_in(g, 5))
        expression = text(g, "tl.%s(%s, tl.abs(%s))", WORD(g, "minimum", "maximum"), x->name, b);
    else if (dtype_is_float(x->dtype))
        expression = text(g, "%s %s %s", x->name, WORD(g, "+", "-", "*", "* 0.3 +"), b);
    else
        expression = integer_arithmetic(g, x->dtype, x->name, b);
    define(g, x->dtype, x->shape, expression);
}

static void step_select(struct generator *g) {
    struct value *x = any_value(g);
    const char *other = operand(g, x->dtype, x->shape);
    const char *test = text(g, "%s %s %s", x->name, WORD(g, "<", "<=", "==", "!=", ">"), other);
    if (one_in(g, 3)) {
        define(g, KILN_BOOL, x->shape, test);
        return;
    }
    if (one_in(g, 2))
        test = any_mask(g, x->shape);
    define(g, x->dtype, x->shape, text(g, "tl.where(%s, %s, %s)", test, x->name, other));
}

static void step_cast(struct generator *g) {
    struct value *x = any_value(g);
    kiln_dtype dtype = any_type(g);
    if (x->dtype == KILN_F32 && one_in(g, 2)) {
        dtype = ONE_OF(g, kiln_dtype, KILN_F16, KILN_BF16);
        define(g, dtype, x->shape,
               text(g, "%s.to(%s, fp_downcast_rounding='rtz')", x->name, type_text(dtype)));
    } else {
        define(g, dtype, x->shape, as_type(g, x, dtype));
    }
}

static void step_reshape(struct generator *g) {
    struct value *x = any_tile(g);
    struct shape shape = shape_of_bits(g, __builtin_ctz((unsigned)element_count(x->shape)));
    define(g, x->dtype, shape, text(g, "tl.reshape(%s, %s)", x->name, shape_text(g, shape)));
}

static void step_permute(struct generator *g) {
    struct value *x = any_tile(g);
    struct shape order = {x->shape.rank, {0}};
    for (int i = 1; i < order.rank; i++) {
        int other = below(g, i + 1);
        order.sizes[i] = order.sizes[other];
        order.sizes[other] = i;
    }
    struct shape shape = x->shape;
    for (int i = 0; i < order.rank; i++)
        shape.sizes[i] = x->shape.sizes[order.sizes[i]];
    define(g, x->dtype, shape, text(g, "tl.permute(%s, %s)", x->name, shape_text(g, order)));
}

static bool can_grow(const struct value *x, int factor) {
    return x->shape.rank < MAX_AXES && element_count(x->shape) * factor <= 1 << MAX_TILE_BITS;
}

struct shape with_axis(struct shape shape, int axis, int size) {
    memmove(&shape.sizes[axis + 1], &shape.sizes[axis], sizeof(int) * (size_t)(shape.rank - axis));
    shape.sizes[axis] = size;
    shape.rank++;
    return shape;
}

static struct shape without_axis(struct shape shape, int axis) {
    shape.rank--;
    memmove(&shape.sizes[axis], &shape.sizes[axis + 1], sizeof(int) * (size_t)(shape.rank - axis));
    return shape;
}

static void step_broadcast(struct generator *g) {
    struct value *x = any_tile(g);
    int size = 1 << below(g, 5);
    if (!can_grow(x, size)) {
        x->used = false;
        return;
    }
    int axis = below(g, x->shape.rank + 1);
    struct shape shape = with_axis(x->shape, axis, size);
    define(g, x->dtype, shape,
           text(g, "tl.expand_dims(%s, %d) %s %s", x->name, axis, x->dtype == KILN_BOOL ? "^" : "+",
                operand(g, x->dtype, shape)));
}

static void step_join_or_split(struct generator *g) {
    struct value *x = any_tile(g);
    struct shape shape = x->shape;
    int last = shape.rank - 1;
    if (can_grow(x, 2) && (shape.sizes[last] == 1 || one_in(g, 2))) {
        define(g, x->dtype, with_axis(shape, shape.rank, 2),
               text(g, "tl.join(%s, %s)", x->name, operand(g, x->dtype, shape)));
    } else if (shape.rank < MAX_AXES && shape.sizes[last] > 1) {
        shape.sizes[last] /= 2;
        const char *even = declare(g, new_name(g), x->dtype, shape)->name;
        const char *odd = declare(g, new_name(g), x->dtype, shape)->name;
        line(g, "%s, %s = tl.split(tl.reshape(%s, %s))", even, odd, x->name,
             shape_text(g, with_axis(shape, shape.rank, 2)));
    } else {
        define(g, x->dtype, shape, text(g, "tl.flip(%s, %d)", x->name, below(g, shape.rank)));
    }
}

/* The value, or something made from it, that sums exactly in any order. Sets its type. */
static const char *summable(struct generator *g, struct value *x, kiln_dtype *dtype) {
    *dtype = x->dtype == KILN_BOOL ? KILN_I32 : x->dtype;
    if (!dtype_is_float(*dtype))
        return as_type(g, x, *dtype);
    *dtype = x->dtype == KILN_F64 ? KILN_F64 : KILN_F32;
    return small_whole(g, as_type(g, x, KILN_I32), *dtype);
}

static void combine_pair(struct generator *g, struct value *x, const char *call, int axis,
                         const char *rest, struct shape shape) {
    const char *second = operand(g, KILN_I32, x->shape);
    const char *a = declare(g, new_name(g), KILN_I32, shape)->name;
    const char *b = declare(g, new_name(g), KILN_I32, shape)->name;
    line(g, "%s, %s = tl.%s((%s | 1, %s), %d, %s)", a, b, call, as_type(g, x, KILN_I32), second,
         axis, rest);
}

static void step_reduce(struct generator *g) {
    struct value *x = any_tile(g);
    int axis = below(g, x->shape.rank);
    struct shape shape = without_axis(x->shape, axis);
    const char *where = text(g, "%d", axis);
    int kind = below(g, 8);
    if (kind < 6 && one_in(g, 3)) {
        shape = with_axis(shape, axis, 1);
        where = text(g, "%d, keep_dims=True", axis);
    } else if (kind < 5 && one_in(g, 6)) {
        shape = scalar;
        where = "None";
    }
    kiln_dtype dtype = x->dtype;
    if (kind < 3) {
        const char *terms = summable(g, x, &dtype);
        define(g, dtype, shape, text(g, "tl.sum(%s, %s)", terms, where));
    } else if (kind < 5) {
        define(g, dtype, shape, text(g, "tl.%s(%s, %s)", WORD(g, "max", "min"), x->name, where));
    } else if (kind == 5) {
        define(
            g, KILN_I32, shape,
            text(g, "tl.%s(%s, %s)", WORD(g, "argmax", "argmin"), as_type(g, x, KILN_I8), where));
    } else if (kind == 6) {
        dtype = any_integer_type(g);
        define(g, dtype, shape, text(g, "tl.xor_sum(%s, %s)", as_type(g, x, dtype), where));
    } else {
        combine_pair(g, x, "reduce", axis, "sum_and_least", shape);
    }
}

static void step_scan(struct generator *g) {
    struct value *x = any_tile(g);
    int axis = below(g, x->shape.rank);
    const char *reverse = WORD(g, "False", "False", "True");
    if (one_in(g, 2)) {
        combine_pair(g, x, "associative_scan", axis, text(g, "compose, reverse=%s", reverse),
                     x->shape);
        return;
    }
    kiln_dtype dtype;
    const char *terms = summable(g, x, &dtype);
    define(g, dtype, x->shape, text(g, "tl.cumsum(%s, %d, reverse=%s)", terms, axis, reverse));
}

static void step_gather(struct generator *g) {
    struct value *x = any_tile(g);
    int axis = below(g, x->shape.rank);
    struct shape shape = x->shape;
    shape.sizes[axis] = 1 << below(g, 6);
    if (element_count(shape) > 1 << MAX_TILE_BITS)
        shape = x->shape;
    define(g, x->dtype, shape,
           text(g, "tl.gather(%s, %s & %d, %d)", x->name, operand(g, KILN_I32, shape),
                x->shape.sizes[axis] - 1, axis));
}

static void step_sort_or_histogram(struct generator *g) {
    struct value *x = any_tile(g);
    int length = x->shape.sizes[x->shape.rank - 1];
    const char *integers = as_type(g, x, KILN_I32);
    if (length > 1 && length <= 16) {
        define(g, KILN_I32, x->shape,
               text(g, "tl.sort(%s, descending=%s)", integers, WORD(g, "False", "True")));
        return;
    }
    struct shape bins = {1, {2 << below(g, 7)}};
    define(
        g, KILN_I32, bins,
        text(g, "tl.histogram(tl.ravel(%s) & %d, %d)", integers, bins.sizes[0] - 1, bins.sizes[0]));
}

static void step_atomic(struct generator *g) {
    struct value *x = any_value(g);
    kiln_dtype dtype = ONE_OF(g, kiln_dtype, KILN_I32, KILN_U32, KILN_I64, KILN_U64, KILN_F32);
    const char *update =
        dtype_is_float(dtype) ? "add" : WORD(g, "add", "max", "min", "and", "or", "xor");
    const char *terms = dtype_is_float(dtype) ? small_whole(g, as_type(g, x, KILN_I32), dtype)
                                              : as_type(g, x, dtype);
    if (one_in(g, 3)) {
        /* Where no two lanes meet, the old values are certain too. */
        define(g, dtype, x->shape,
               text(g, "tl.atomic_%s(%s, %s)", update, own_places(g, dtype, x->shape), terms));
        return;
    }
    const char *index = wild_index(g, x->shape);
    const char *mask = one_in(g, 2) ? any_mask(g, x->shape) : "None";
    line(g, "tl.atomic_%s(%s + ((%s) & 63), %s, mask=%s, sem='%s')", update,
         new_output(g, dtype, 64), index, terms, mask, WORD(g, "relaxed", "acq_rel"));
}

/* Lanes read what others stored. */
static void step_through_memory(struct generator *g) {
    struct value *x = any_tile(g);
    int count = element_count(x->shape);
    const char *output = new_output(g, x->dtype, g->kernel.grid[0] * g->kernel.grid[1] * count);
    const char *index = text(g, "tl.reshape(tl.arange(0, %d), %s)", count, shape_text(g, x->shape));
    line(g, "tl.store(%s + pid * %d + %s, %s)", output, count, index, x->name);
    line(g, "tl.debug_barrier()");
    define(g, x->dtype, x->shape,
           text(g, "tl.load(%s + pid * %d + (%s * 3 + 5) %% %d)", output, count, index, count));
    line(g, "tl.debug_barrier()");
}

static void step_box_store(struct generator *g) {
    kiln_dtype dtype = ONE_OF(g, kiln_dtype, KILN_I8, KILN_BF16, KILN_I32, KILN_F32);
    struct shape shape = {2, {1 << below(g, 6)}};
    shape.sizes[1] = 16 << below(g, 3);
    int rows = g->kernel.grid[0] * g->kernel.grid[1] * shape.sizes[0];
    const char *output = new_output(g, dtype, rows * 80);
    int height = rows > 1 && one_in(g, 2) ? rows - 1 : rows;
    const char *array = text(g, "%s, [%d, %d], [80, 1]", output, height, ONE_OF(g, int, 24, 80));
    const char *offsets = text(g, "[pid * %d, %d]", shape.sizes[0], ONE_OF(g, int, 0, 16));
    const char *block = shape_text(g, shape);
    const char *tile = operand(g, dtype, shape);
    if (one_in(g, 2))
        line(g, "tl.make_tensor_descriptor(%s, %s).store(%s, %s)", array, block, offsets, tile);
    else
        line(g, "tl.store(tl.make_block_ptr(%s, %s, %s, (1, 0)), %s, boundary_check=(0, 1))", array,
             offsets, block, tile);
}

/* A loop that moves a tile of pointers along, as a reduction over long rows does. */
static void step_walk(struct generator *g) {
    kiln_dtype dtype = ONE_OF(g, kiln_dtype, KILN_I8, KILN_I32, KILN_F16, KILN_BF16, KILN_F32);
    struct shape shape = any_shape(g);
    int width = shape.sizes[shape.rank - 1];
    const char *total = declare(g, new_name(g), dtype, shape)->name;
    const char *pointers = new_name(g);
    const char *start = new_name(g);
    line(g, "%s = tl.zeros(%s, %s)", total, shape_text(g, shape), type_text(dtype));
    line(g, "%s = %s + %d + (%s)", pointers, input_name(dtype), REACH, place(g, shape).index);
    const char *stop = one_in(g, 2) ? text(g, "trips * %d", width) : text(g, "%d", 5 * width / 2);
    line(g, "for %s in tl.range(0, %s, %d%s):", start, stop, width, WORD(g, "", ", num_stages=3"));
    const char *mask = text(g, "%s + %s < %s", start, axis_range(g, shape, shape.rank - 1),
                            one_in(g, 2) ? stop : "length");
    line(g, "    %s += tl.load(%s, %s, other=%d)", total, pointers, mask, below(g, 2));
    line(g, "    %s += %s", pointers, one_in(g, 2) ? text(g, "%d", width) : WORD(g, "shift", "-3"));
}

/* An indented block that updates `carried`. What it defines goes out of scope at its end. */
static void nested_block(struct generator *g, struct value *carried, const char *last_line) {
    int outer_count = g->value_count;
    g->depth++;
    for (int count = 1 + below(g, 3); count; count--)
        random_step(g);
    const char *mix = carried->dtype == KILN_BOOL ? "^" : "+";
    const char *update = operand(g, carried->dtype, carried->shape);
    line(g, "%s = %s %s %s", carried->name, carried->name, mix, update);
    for (int i = outer_count; i < g->value_count; i++) {
        struct value *left = &g->values[i];
        if (left->used)
            continue;
        const char *digest = as_type(g, left, KILN_I32);
        digest = left->shape.rank ? text(g, "tl.sum(%s)", digest) : digest;
        line(g, "%s = %s %s (%s & 15).to(%s)", carried->name, carried->name, mix, digest,
             type_text(carried->dtype));
    }
    if (last_line)
        line(g, "%s", last_line);
    g->depth--;
    g->value_count = outer_count;
    carried->used = false;
}

static struct value *copy_to_carry(struct generator *g) {
    struct value *x = any_value(g);
    return define(g, x->dtype, x->shape, x->name);
}

static void step_loop(struct generator *g) {
    struct value *carried = copy_to_carry(g);
    const char *outer_counter = g->counter;
    const char *last_line = NULL;
    g->counter = new_name(g);
    if (one_in(g, 4)) {
        line(g, "%s = pid", g->counter);
        line(g, "while %s < trips:", g->counter);
        last_line = text(g, "%s += 2", g->counter);
    } else {
        line(g, "for %s in %s:", g->counter,
             WORD(g, "range(trips)", "range(2)", "range(pid, 5, 2)", "range(trips, -1, -2)",
                  "range(-3, trips, 3)", "tl.range(trips, num_stages=3)"));
    }
    nested_block(g, carried, last_line);
    g->counter = outer_counter;
}

static void step_branch(struct generator *g) {
    struct value *carried = copy_to_carry(g);
    const char *test = one_in(g, 3) ? operand(g, KILN_BOOL, scalar)
                                    : text(g, "%s %s", g->counter, WORD(g, "% 2 == 0", "< trips"));
    line(g, "if %s:", test);
    nested_block(g, carried, NULL);
    if (one_in(g, 2)) {
        line(g, "else:");
        nested_block(g, carried, NULL);
    }
}

void random_step(struct generator *g) {
    static const struct {
        void (*write)(struct generator *g);
        int weight;
        bool nests;
    } steps[] = {
        {step_load, 4, false},      {step_box_load, 1, false},
        {step_index, 2, false},     {step_arithmetic, 10, false},
        {step_select, 3, false},    {step_cast, 3, false},
        {step_reshape, 3, false},   {step_permute, 3, false},
        {step_broadcast, 3, false}, {step_join_or_split, 3, false},
        {step_reduce, 6, false},    {step_scan, 2, false},
        {step_gather, 1, false},    {step_sort_or_histogram, 1, false},
        {step_dot, 1, false},       {step_dot_loop, 2, false},
        {step_atomic, 2, false},    {step_through_memory, 1, false},
        {step_walk, 2, false},      {step_box_store, 1, false},
        {step_loop, 2, true},       {step_branch, 2, true},
    };
    for (;;) {
        int chosen = below(g, (int)(sizeof steps / sizeof steps[0]));
        if (below(g, 10) >= steps[chosen].weight ||
            (steps[chosen].nests && g->depth == MOST_NESTING))
            continue;
        (has_spare_output(g) ? steps[chosen].write : step_arithmetic)(g);
        return;
    }
}

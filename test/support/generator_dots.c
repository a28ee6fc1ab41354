/* The matrix products of a generated kernel. Their operands are small whole numbers, as each input
 * begins with, so every sum is exact. */
#include "test/support/generator_state.h"

struct product {
    kiln_dtype dtype, sum_dtype;
    struct shape a, b, c;
    const char *options;
};

static struct product any_product(struct generator *g) {
    struct product p = {.dtype = ONE_OF(g, kiln_dtype, KILN_F16, KILN_F16, KILN_BF16, KILN_F32,
                                        KILN_I8, KILN_F8E4M3, KILN_F8E5M2, KILN_F64)};
    p.sum_dtype = p.dtype == KILN_I8 ? KILN_I32 : p.dtype == KILN_F64 ? KILN_F64 : KILN_F32;
    int m = ONE_OF(g, int, 4, 16, 16, 32, 64, 64, 128);
    int n = ONE_OF(g, int, 8, 16, 16, 32, m > 64 ? 32 : 64);
    int k = (kiln_dtype_size(p.dtype) == 1 ? 32 : 16) << below(g, 2);
    p.a = (struct shape){2, {m, k}};
    p.b = (struct shape){2, {k, n}};
    p.c = (struct shape){2, {m, n}};
    p.options = text(g, "out_dtype=%s%s", type_text(p.sum_dtype),
                     p.dtype == KILN_F32 && one_in(g, 2) ? ", input_precision='ieee'" : "");
    return p;
}

void step_dot(struct generator *g) {
    struct product p = any_product(g);
    if (element_count(p.c) <= 512 && one_in(g, 4)) {
        p.a = with_axis(p.a, 0, 2);
        p.b = with_axis(p.b, 0, 2);
        p.c = with_axis(p.c, 0, 2);
    }
    const char *a = small_whole(g, operand(g, KILN_I32, p.a), p.dtype);
    const char *b = small_whole(g, operand(g, KILN_I32, p.b), p.dtype);
    const char *c = one_in(g, 2) ? "None" : small_whole(g, operand(g, KILN_I32, p.c), p.sum_dtype);
    define(g, p.sum_dtype, p.c, text(g, "tl.dot(%s, %s, %s, %s)", a, b, c, p.options));
}

/* How a loop gets one operand. */
struct feed {
    const char *load;
    const char *advance; /* a statement for the end of each trip, or NULL */
};

/* Each way of feeding writes what it needs before the loop, and moves 16 along `k_axis` a trip. */
static struct feed feed_by_pointers(struct generator *g, kiln_dtype dtype, struct shape shape,
                                    int k_axis, const char *k) {
    int strides[2] = {1, 1};
    int pitch = ONE_OF(g, int, 128, 128, 128, 136, 131);
    strides[one_in(g, 3)] = pitch;
    const char *axes[2];
    for (int axis = 0; axis < 2; axis++)
        axes[axis] = axis_range(g, shape, axis);
    const char *pointers = text(g, "%s + %s * %d + %s * %d", input_name(dtype), axes[0], strides[0],
                                axes[1], strides[1]);
    axes[k_axis] = text(g, "%s + %s * 16", axes[k_axis], k);
    const char *mask = "";
    if (one_in(g, 2)) {
        const char *masked = axes[below(g, 2)];
        mask = text(g, ", mask=%s < length%s", masked, WORD(g, "", ", other=0.0", ", other=1.0"));
    }
    int step = 16 * strides[k_axis];
    if (one_in(g, 2))
        return (struct feed){text(g, "tl.load(%s + %s * %d%s)", pointers, k, step, mask), NULL};
    const char *name = new_name(g);
    line(g, "%s = %s", name, pointers);
    return (struct feed){text(g, "tl.load(%s%s)", name, mask), text(g, "%s += %d", name, step)};
}

static struct feed feed_by_box(struct generator *g, kiln_dtype dtype, struct shape shape,
                               int k_axis, const char *k) {
    const char *name = new_name(g);
    const char *array =
        text(g, "%s, [%s, 120], [128, 1]", input_name(dtype), WORD(g, "length", "200"));
    if (g->kernel.misaligned || (int)kiln_dtype_size(dtype) * shape.sizes[1] < 16 || one_in(g, 3)) {
        line(g, "%s = tl.make_block_ptr(%s, [0, 0], %s, (1, 0))", name, array,
             shape_text(g, shape));
        return (struct feed){
            text(g, "tl.load(%s, boundary_check=(0, 1))", name),
            text(g, "%s = tl.advance(%s, %s)", name, name, k_axis ? "[0, 16]" : "[16, 0]")};
    }
    line(g, "%s = tl.make_tensor_descriptor(%s, %s)", name, array, shape_text(g, shape));
    const char *along = text(g, "%s * 16", k);
    return (struct feed){
        text(g, "%s.load([%s, %s])", name, k_axis ? "pid" : along, k_axis ? along : "0"), NULL};
}

static struct feed any_feed(struct generator *g, kiln_dtype dtype, struct shape shape, int k_axis,
                            const char *k) {
    bool transposed = one_in(g, 4);
    if (transposed)
        shape = (struct shape){2, {shape.sizes[1], shape.sizes[0]}};
    struct feed feed =
        (one_in(g, 3) ? feed_by_box : feed_by_pointers)(g, dtype, shape, k_axis ^ transposed, k);
    if (transposed)
        feed.load = text(g, "tl.trans(%s)", feed.load);
    return feed;
}

void step_dot_loop(struct generator *g) {
    struct product p = any_product(g);
    int n = p.c.sizes[1];
    bool chained =
        dtype_is_float(p.dtype) && kiln_dtype_size(p.dtype) > 1 && n >= 16 && one_in(g, 3);
    const char *sum = declare(g, new_name(g), p.sum_dtype, p.c)->name;
    const char *k = new_name(g);
    struct feed feeds[3] = {0};
    feeds[0] = any_feed(g, p.dtype, p.a, 1, k);
    feeds[1] = any_feed(g, p.dtype, p.b, 0, k);
    if (chained)
        feeds[2] = any_feed(g, p.dtype, (struct shape){2, {n, n}}, 0, k);
    line(g, "%s = tl.zeros(%s, %s)", sum, shape_text(g, p.c), type_text(p.sum_dtype));
    line(g, "for %s in range(%s):", k, WORD(g, "trips", "trips", "pid", "3", "1, trips + 1"));
    g->depth++;
    const char *operands = text(g, "%s, %s", feeds[0].load, feeds[1].load);
    if (chained) {
        /* As in attention: one product, less its rows' largest, is an operand of the next. */
        const char *scores = new_name(g);
        line(g, "%s = tl.dot(%s, %s)", scores, operands, p.options);
        operands = text(g, "tl.maximum(%s - tl.max(%s, 1)[:, None], -60).to(%s), %s", scores,
                        scores, type_text(p.dtype), feeds[2].load);
    }
    if (one_in(g, 2))
        line(g, "%s = tl.dot(%s, %s, %s)", sum, operands, sum, p.options);
    else
        line(g, "%s += tl.dot(%s, %s)", sum, operands, p.options);
    for (int i = 0; i < 3; i++)
        if (feeds[i].advance)
            line(g, "%s", feeds[i].advance);
    g->depth--;
}

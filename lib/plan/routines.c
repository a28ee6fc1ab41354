/* Lowering the steps that are Kiln's own. Each becomes a plain copy, a memset or a call of cuBLAS
 * where its layouts allow, and otherwise a launch of a kernel from kernels/routines.py. */
#include "lib/plan/routines.h"

#include "lib/arg.h"

#include <inttypes.h>
#include <string.h>

enum {
    BLOCK = 512, /* elements for each program */
    FOLD_BLOCK = 64
};

struct argument routine_tuple(struct lowering *lowering, const int64_t *axes, int count) {
    kiln_arg *items = NEW_ARRAY(&lowering->schedule->arena, kiln_arg, MAX(count, 1));
    for (int i = 0; i < MAX(count, 1); i++)
        items[i] = kiln_int(count ? axes[i] : 1);
    return plain(kiln_tuple(items, MAX(count, 1)));
}

struct action *routine_launch(struct lowering *lowering, enum routine routine, int64_t programs,
                              const struct argument *arguments, int count) {
    struct action *action = lower_action(lowering, ACTION_LAUNCH, arguments, count);
    kiln_status status = plan_routine(lowering->plan, action->uses_host, routine, &action->kernel);
    if (status != KILN_OK)
        fail_with(status);
    action->options.grid[0] = programs;
    action->options.grid[1] = action->options.grid[2] = 1;
    return action;
}

void routine_expect(const char *what, const kiln_arg *tensor, int rank, const int64_t *shape) {
    if (tensor->kind != KILN_ARG_TENSOR)
        return;
    if (tensor->rank != rank)
        fail(KILN_ERROR_ARGUMENT, "%s has %d axes, and needs %d", what, tensor->rank, rank);
    for (int i = 0; i < rank; i++)
        if (tensor->shape[i] != shape[i])
            fail(KILN_ERROR_ARGUMENT, "axis %d of %s has %" PRId64 " elements, and needs %" PRId64,
                 i, what, tensor->shape[i], shape[i]);
}

void routine_expect_type(const char *what, const kiln_arg *tensor, kiln_dtype dtype) {
    if (tensor->kind == KILN_ARG_TENSOR && tensor->dtype != dtype)
        fail(KILN_ERROR_ARGUMENT, "%s has type %s, and needs %s", what,
             kiln_dtype_name(tensor->dtype), kiln_dtype_name(dtype));
}

/* ---- Copies and fills ---- */

struct argument routine_broadcast(struct lowering *lowering, struct argument from,
                                  const kiln_arg *to) {
    int64_t *strides = NEW_ARRAY(&lowering->schedule->arena, int64_t, to->rank);
    for (int i = 0; i < from.value.rank; i++) {
        int axis = i + to->rank - from.value.rank;
        int64_t size = from.value.shape[i];
        if (size != 1 && (axis < 0 || size != to->shape[axis]))
            fail(KILN_ERROR_ARGUMENT,
                 "axis %d of the source has %" PRId64 " elements, and the target has %" PRId64, i,
                 size, axis < 0 ? 1 : to->shape[axis]);
        if (size != 1)
            strides[axis] = from.value.strides[i];
    }
    from.value.rank = to->rank;
    from.value.shape = to->shape;
    from.value.strides = strides;
    return from;
}

static bool have_same_bytes(const kiln_arg *to, const kiln_arg *from) {
    bool same = to->dtype == from->dtype && arg_is_dense(to);
    for (int i = 0; i < to->rank; i++)
        same &= to->shape[i] == 1 || to->strides[i] == from->strides[i];
    return same;
}

static void lower_copy(struct lowering *lowering, struct argument to, struct argument from) {
    from = routine_broadcast(lowering, from, &to.value);
    int64_t count = arg_elements(&to.value);
    int rank = to.value.rank;
    if (!count)
        return;
    if (to.is_apart != from.is_apart || have_same_bytes(&to.value, &from.value))
        lower_action(lowering, ACTION_COPY, ARGUMENTS(to, from));
    else
        routine_launch(
            lowering, ROUTINE_COPY, blocks(count, BLOCK),
            ARGUMENTS(to, from, integer(count), routine_tuple(lowering, to.value.shape, rank),
                      routine_tuple(lowering, to.value.strides, rank),
                      routine_tuple(lowering, from.value.strides, rank), integer(BLOCK)));
}

/* The kernel stores the element's bits, so one binary serves every type of a width. */
static void lower_fill(struct lowering *lowering, struct argument to, const kiln_arg *number) {
    static const kiln_dtype by_width[] = {
        [1] = KILN_I8, [2] = KILN_I16, [4] = KILN_I32, [8] = KILN_I64};
    uint32_t width = kiln_dtype_size(to.value.dtype);
    int64_t count = arg_elements(&to.value);
    uint64_t bits;
    arg_encode(number, to.value.dtype, (unsigned char *)&bits);
    struct argument pattern = integer(sign_extend(bits, 8 * (int)width));
    to.value.dtype = (uint8_t)by_width[width];
    if (!count)
        return;
    if (arg_is_dense(&to.value) && (width < sizeof bits || bits >> 32 == (uint32_t)bits))
        lower_action(lowering, ACTION_FILL, ARGUMENTS(to, pattern));
    else
        routine_launch(lowering, ROUTINE_FILL, blocks(count, BLOCK),
                       ARGUMENTS(to, pattern, integer(count),
                                 routine_tuple(lowering, to.value.shape, to.value.rank),
                                 routine_tuple(lowering, to.value.strides, to.value.rank),
                                 integer(BLOCK)));
}

static void lower_draw(struct lowering *lowering, struct argument to, int64_t low, int64_t high) {
    int64_t count = arg_elements(&to.value);
    if (!arg_is_dense(&to.value))
        fail(KILN_ERROR_UNSUPPORTED, "randint needs a dense tensor");
    if (!count)
        return;
    struct action *action =
        routine_launch(lowering, ROUTINE_DRAW, blocks(count, BLOCK),
                       ARGUMENTS(to, plain(kiln_uint(0)), integer(low),
                                 plain(kiln_uint((uint64_t)high - (uint64_t)low)), integer(count),
                                 integer(BLOCK)));
    action->seed = &action->args[1];
    action->is_replayable = false;
}

static void lower_fold(struct lowering *lowering, struct argument to, struct argument from,
                       struct argument how) {
    const int64_t *shape = from.value.shape;
    const int64_t *strides = from.value.strides;
    if (!shape[0] && strcmp(how.value.as.string, "sum") != 0)
        fail(KILN_ERROR_ARGUMENT, "%s needs at least one row", how.value.as.string);
    if (!shape[0])
        lower_fill(lowering, to, &(kiln_arg){.kind = KILN_ARG_INT});
    else if (shape[1])
        routine_launch(lowering, ROUTINE_FOLD, blocks(shape[1], FOLD_BLOCK),
                       ARGUMENTS(to, from, integer(shape[0]), integer(shape[1]),
                                 integer(strides[0]), integer(strides[1]), how,
                                 integer(FOLD_BLOCK)));
}

/* ---- Products ---- */

enum axis {
    BATCH,
    ROWS,
    COLUMNS,
    AXES
};

struct matrices {
    struct argument argument;
    int64_t shape[AXES], strides[AXES];
};

struct product {
    struct matrices c, a, b, addend, scales[2];
    bool has_addend, has_scales;
    double alpha, beta;
};

static struct matrices matrices_of(struct argument argument) {
    struct matrices matrices = {argument, {1, 1, 1}, {0}};
    const kiln_arg *tensor = &argument.value;
    for (int i = 0; i < tensor->rank; i++) {
        matrices.shape[AXES - tensor->rank + i] = tensor->shape[i];
        matrices.strides[AXES - tensor->rank + i] = tensor->strides[i];
    }
    return matrices;
}

static struct matrices transposed(struct matrices m) {
    return (struct matrices){m.argument,
                             {m.shape[BATCH], m.shape[COLUMNS], m.shape[ROWS]},
                             {m.strides[BATCH], m.strides[COLUMNS], m.strides[ROWS]}};
}

/* The distance between columns, if each is contiguous and none overlap; or else 0. */
static int leading_of(struct matrices m) {
    int64_t leading = m.shape[COLUMNS] == 1 ? m.shape[ROWS] : m.strides[COLUMNS];
    bool fits = leading >= m.shape[ROWS] && leading <= INT32_MAX && m.shape[COLUMNS] <= INT32_MAX;
    return fits && (m.shape[ROWS] == 1 || m.strides[ROWS] == 1) ? (int)leading : 0;
}

static struct blas_matrix blas_matrix_of(struct matrices m) {
    bool is_transposed = !leading_of(m);
    return (struct blas_matrix){NULL, is_transposed, leading_of(is_transposed ? transposed(m) : m),
                                m.strides[BATCH]};
}

/* cuBLAS has its matrices by columns. For a result by rows, it computes the transpose. */
static struct product by_columns(struct product p) {
    if (!leading_of(transposed(p.c)))
        return p;
    return (struct product){transposed(p.c),
                            transposed(p.b),
                            transposed(p.a),
                            transposed(p.addend),
                            .has_addend = p.has_addend,
                            .alpha = p.alpha,
                            .beta = p.beta};
}

static bool is_bias(const struct product *p) {
    return p->has_addend && p->beta == 1 && p->c.shape[BATCH] == 1 && p->c.shape[ROWS] > 1 &&
           p->a.shape[COLUMNS] > 1 && p->addend.strides[ROWS] == 1 && !p->addend.strides[COLUMNS] &&
           p->addend.argument.value.dtype == p->c.argument.value.dtype;
}

static bool lower_to_blas(struct lowering *lowering, struct product p) {
    static const char *const names[] = {"c", "a", "b", "bias"};
    kiln_dtype dtype = p.a.argument.value.dtype;
    kiln_dtype result = p.c.argument.value.dtype;
    bool has_bias = is_bias(&p);
    struct blas_product product = {
        .dtype = dtype,
        .result_dtype = result,
        .m = (int)p.c.shape[ROWS],
        .n = (int)p.c.shape[COLUMNS],
        .k = (int)p.a.shape[COLUMNS],
        .batch = (int)p.c.shape[BATCH],
        .a = blas_matrix_of(p.a),
        .b = blas_matrix_of(p.b),
        .c = blas_matrix_of(p.c),
        .alpha = p.alpha,
        .beta = p.has_addend && !has_bias ? p.beta : 0,
    };
    if (!blas_has_dtype(dtype) || (result != dtype && (result != KILN_F32 || dtype == KILN_F64)) ||
        !product.a.leading || !product.b.leading || product.c.is_transposed || !product.k ||
        p.c.shape[BATCH] > INT32_MAX)
        return false;
    if (p.has_addend && !has_bias)
        lower_copy(lowering, p.c.argument, p.addend.argument);
    struct argument arguments[] = {p.c.argument, p.a.argument, p.b.argument, p.addend.argument};
    struct action *action = lower_action(lowering, ACTION_BLAS, arguments, 3 + has_bias);
    action->product = product;
    action->call.names = names;
    action->event.name = has_bias            ? "cublasLtMatmul"
                         : product.batch > 1 ? "cublasGemmStridedBatchedEx"
                                             : "cublasGemmEx";
    return true;
}

/* Large tiles read less, but only small ones spread a small product over the device. */
static void lower_to_kernel(struct lowering *lowering, const struct product *p) {
    enum {
        SMALL_TILE = 16,
        LARGE_TILE = 64,
        TILE_ELEMENTS = 2048
    };
    const int64_t *shape = p->c.shape;
    int64_t tiles =
        shape[BATCH] * blocks(shape[ROWS], LARGE_TILE) * blocks(shape[COLUMNS], LARGE_TILE);
    int tile = tiles < lowering->plan->runtime->device->processors ? SMALL_TILE : LARGE_TILE;
    kiln_dtype sum = sum_type(p->a.argument.value.dtype);
    struct argument none = plain(kiln_none());
    routine_launch(
        lowering, ROUTINE_PRODUCT,
        shape[BATCH] * blocks(shape[ROWS], tile) * blocks(shape[COLUMNS], tile),
        ARGUMENTS(p->c.argument, p->a.argument, p->b.argument,
                  p->has_addend ? p->addend.argument : none,
                  p->has_scales ? p->scales[0].argument : none,
                  p->has_scales ? p->scales[1].argument : none, plain(kiln_float(p->alpha)),
                  plain(kiln_float(p->beta)), integer(shape[ROWS]), integer(shape[COLUMNS]),
                  integer(p->a.shape[COLUMNS]), routine_tuple(lowering, p->c.strides, AXES),
                  routine_tuple(lowering, p->a.strides, AXES),
                  routine_tuple(lowering, p->b.strides, AXES),
                  routine_tuple(lowering, p->addend.strides, AXES),
                  routine_tuple(lowering, p->scales[0].strides, AXES),
                  routine_tuple(lowering, p->scales[1].strides, AXES), plain(kiln_type(sum)),
                  integer(tile), integer(MIN(TILE_ELEMENTS / tile, 64))));
}

static bool is_fp8(kiln_dtype dtype) {
    return dtype == KILN_F8E4M3 || dtype == KILN_F8E5M2;
}

static void check_product(const struct product *p) {
    const int64_t *a = p->a.shape;
    const int64_t *b = p->b.shape;
    const int64_t *c = p->c.shape;
    if (a[BATCH] != c[BATCH] || b[BATCH] != c[BATCH] || a[ROWS] != c[ROWS] ||
        b[COLUMNS] != c[COLUMNS] || a[COLUMNS] != b[ROWS]) {
#define SHAPE "(%" PRId64 ", %" PRId64 ", %" PRId64 ")"
        fail(KILN_ERROR_ARGUMENT, "batches of " SHAPE " and " SHAPE " have no product of " SHAPE,
             a[0], a[1], a[2], b[0], b[1], b[2], c[0], c[1], c[2]);
    }
    if (p->a.argument.value.dtype != p->b.argument.value.dtype &&
        !(is_fp8(p->a.argument.value.dtype) && is_fp8(p->b.argument.value.dtype)))
        fail(KILN_ERROR_ARGUMENT, "a matrix of %s cannot multiply one of %s",
             kiln_dtype_name(p->a.argument.value.dtype),
             kiln_dtype_name(p->b.argument.value.dtype));
}

/* A small product's time is all latency, and Kiln's kernel has less of that than cuBLAS's. */
static bool suits_blas(const struct lowering *lowering, const struct product *p) {
    enum {
        SMALL_WORK = 1 << 24, /* multiplications */
        SHORT_SUM = 512
    };
    const kiln_arg *c = &p->c.argument.value;
    int64_t depth = p->a.shape[COLUMNS];
    bool is_small =
        depth <= SHORT_SUM && arg_elements(c) <= SMALL_WORK / MAX(depth, 1) && c->dtype != KILN_F64;
    return lowering->may_use_blas && !p->c.argument.is_apart && !p->has_scales &&
           (!is_small || lowering->plan->flags & KILN_PLAN_ALL_BLAS);
}

/* As in PyTorch, a beta of zero ignores even a NaN in the addend. */
static void lower_product(struct lowering *lowering, const struct argument *operands) {
    struct product p = {.c = matrices_of(operands[0]),
                        .a = matrices_of(operands[1]),
                        .b = matrices_of(operands[2]),
                        .alpha = real_of(&operands[4].value),
                        .beta = real_of(&operands[5].value)};
    check_product(&p);
    p.has_addend = operands[3].value.kind == KILN_ARG_TENSOR && p.beta != 0;
    if (p.has_addend)
        p.addend = matrices_of(routine_broadcast(lowering, operands[3], &operands[0].value));
    p.has_scales = lowering->step->operands.count > 6;
    for (int i = 0; p.has_scales && i < COUNT_OF(p.scales); i++)
        p.scales[i] = matrices_of(routine_broadcast(lowering, operands[6 + i], &operands[0].value));
    if (!arg_elements(&operands[0].value))
        return;
    if (!suits_blas(lowering, &p) || !lower_to_blas(lowering, by_columns(p)))
        lower_to_kernel(lowering, &p);
}

void lower_routine(struct lowering *lowering, const struct argument *operands) {
    switch (lowering->step->kind) {
    case STEP_COPY:
        lower_copy(lowering, operands[0], operands[1]);
        break;
    case STEP_FILL:
        lower_fill(lowering, operands[0], &operands[1].value);
        break;
    case STEP_DRAW:
        lower_draw(lowering, operands[0], operands[1].value.as.i, operands[2].value.as.i);
        break;
    case STEP_FOLD:
        lower_fold(lowering, operands[0], operands[1], operands[2]);
        break;
    case STEP_CONVOLUTION:
        lower_convolution(lowering, operands);
        break;
    case STEP_ATTENTION:
        lower_attention(lowering, operands);
        break;
    case STEP_SORT:
        lower_sort(lowering, operands);
        break;
    default:
        lower_product(lowering, operands);
    }
}

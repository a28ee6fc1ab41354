/* Scaled dot-product attention, as each of PyTorch's fused operators has it, but for dropout.
 *
 * Tensors are (batch, heads, length, width), and several heads of queries may share one of keys and
 * values. One kernel serves them all, and keeps no scores in memory. A query that may see no key
 * gives zeros. */
#include "lib/arg.h"
#include "lib/plan/routines.h"
#include "lib/plan/tracer.h"

#include <inttypes.h>
#include <math.h>

enum axis {
    BATCH,
    HEADS,
    LENGTH,
    WIDTH,
    AXES
};

/* The step's operands. */
enum {
    OUTPUT,
    LOG_SUMS, /* for each query, the logarithm of its softmax's divisor */
    QUERIES,
    KEYS,
    VALUES,
    BIAS,
    SCALE,
    CAUSALITY
};

/* Which keys a query sees. The causal kinds differ when there are not as many keys as queries. */
enum causality {
    SEES_ALL,
    FIRST_SEES_FIRST,
    LAST_SEES_ALL
};

/* ---- Tracing ---- */

/* Where an operator has each argument, or 0 if it has none. Queries, keys and values are first. */
struct form {
    int bias, dropout, is_causal, wants_mask, scale;
    enum causality causality;
    kiln_dtype random_state; /* which it also returns, for dropout's backward pass */
};

static bool is_set(struct py *py, struct py_value **args, int index) {
    return index && !py_is_absent(args[index]) && py_truth(py, args[index]);
}

static struct py_value *call_attention(struct py *py, struct py_value **args) {
    const struct form *form = py_native_data(py);
    if (is_set(py, args, form->dropout) || is_set(py, args, form->wants_mask))
        return NULL;
    for (int i = 0; i <= VALUES - QUERIES; i++)
        if (tensor_view(py, args[i])->rank != AXES)
            return NULL;
    struct py_value *bias = form->bias ? args[form->bias] : NULL;
    struct py_value *scale = args[form->scale];
    if (!py_is_absent(bias) && view_dtype(tensor_view(py, bias)) == KILN_BOOL)
        return NULL;
    struct py_value *arguments[] = {
        args[0],
        args[1],
        args[2],
        bias,
        py_is_absent(scale) ? NULL : number_value(py, number_size(py, scale)),
        py_int(py, is_set(py, args, form->is_causal) ? form->causality : SEES_ALL),
    };
    kiln_dtype dtype = view_dtype(tensor_view(py, args[0]));
    struct results results = {
        2, {dtype, dtype == KILN_F64 ? KILN_F64 : KILN_F32}, form->random_state};
    return tensor_result(
        py, trace_operator(py, STEP_ATTENTION, results, arguments, COUNT_OF(arguments)), -1);
}

const struct py_native attention_operators[] = {
    {"aten._scaled_dot_product_flash_attention",
     "query, key, value, dropout_p?, is_causal?, return_debug_mask?, *, scale?", call_attention,
     &(const struct form){0, 3, 4, 5, 6, LAST_SEES_ALL, KILN_U64}},
    {"aten._scaled_dot_product_flash_attention_for_cpu",
     "query, key, value, dropout_p?, is_causal?, *, attn_mask?, scale?", call_attention,
     &(const struct form){5, 3, 4, 0, 6, FIRST_SEES_FIRST, 0}},
    {"aten._scaled_dot_product_efficient_attention",
     "query, key, value, attn_bias, compute_log_sumexp, dropout_p?, is_causal?, *, scale?",
     call_attention, &(const struct form){3, 5, 6, 0, 7, FIRST_SEES_FIRST, KILN_I64}},
    {"aten._scaled_dot_product_cudnn_attention",
     "query, key, value, attn_bias, compute_log_sumexp, dropout_p?, is_causal?, "
     "return_debug_mask?, *, scale?",
     call_attention, &(const struct form){3, 5, 6, 7, 8, FIRST_SEES_FIRST, KILN_I64}},
    {0},
};

/* ---- Lowering ---- */

/* An operator may pad the queries' axis, or add one of a single element. */
static void check_log_sums(const kiln_arg *sums, const int64_t *queries) {
    if (sums->kind != KILN_ARG_TENSOR)
        return;
    int64_t length = sums->rank > LENGTH ? MAX(sums->shape[LENGTH], queries[LENGTH]) : 0;
    routine_expect("the second result", sums, sums->rank == AXES ? AXES : AXES - 1,
                   (int64_t[]){queries[BATCH], queries[HEADS], length, 1});
}

static void check_attention(const struct argument *operands) {
    enum {
        MOST_WIDTH = 1024,
        MOST_LENGTH = 1 << 30
    };
    const int64_t *q = operands[QUERIES].value.shape;
    const int64_t *k = operands[KEYS].value.shape;
    int64_t width = operands[VALUES].value.shape[WIDTH];
    routine_expect("the keys", &operands[KEYS].value, AXES,
                   (int64_t[]){q[BATCH], k[HEADS], k[LENGTH], q[WIDTH]});
    routine_expect("the values", &operands[VALUES].value, AXES,
                   (int64_t[]){q[BATCH], k[HEADS], k[LENGTH], width});
    routine_expect("the attention's result", &operands[OUTPUT].value, AXES,
                   (int64_t[]){q[BATCH], q[HEADS], q[LENGTH], width});
    check_log_sums(&operands[LOG_SUMS].value, q);
    routine_expect_type("the keys", &operands[KEYS].value, operands[QUERIES].value.dtype);
    routine_expect_type("the values", &operands[VALUES].value, operands[QUERIES].value.dtype);
    if (k[HEADS] ? q[HEADS] % k[HEADS] : q[HEADS])
        fail(KILN_ERROR_ARGUMENT, "%" PRId64 " heads of queries cannot share %" PRId64 " of keys",
             q[HEADS], k[HEADS]);
    if (MAX(q[WIDTH], width) > MOST_WIDTH || MAX(q[LENGTH], k[LENGTH]) > MOST_LENGTH)
        fail(KILN_ERROR_LIMIT, "attention is past the limit of %d in width, or 2^30 in length",
             MOST_WIDTH);
}

static struct argument strides_of(struct lowering *lowering, const struct argument *tensor) {
    return routine_tuple(lowering, tensor->value.strides,
                         is_tensor(tensor) ? tensor->value.rank : 0);
}

/* The last key that the first query sees. */
static int64_t diagonal(enum causality causality, int64_t queries, int64_t keys) {
    return causality == SEES_ALL ? keys : causality == LAST_SEES_ALL ? keys - queries : 0;
}

void lower_attention(struct lowering *lowering, const struct argument *operands) {
    enum {
        SMALL = 16,
        LARGE = 64,
        TILE_BYTES = 16384 /* of keys or values: a few of each must fit in shared memory */
    };
    check_attention(operands);
    const kiln_arg *queries = &operands[QUERIES].value;
    const int64_t *q = queries->shape;
    const int64_t *k = operands[KEYS].value.shape;
    int64_t value_width = operands[VALUES].value.shape[WIDTH];
    int64_t all_heads = q[BATCH] * q[HEADS];
    if (!all_heads || !q[LENGTH])
        return;

    int64_t *scores = arena_copy(&lowering->schedule->arena, q, AXES, sizeof *q);
    scores[WIDTH] = k[LENGTH];
    struct argument bias = operands[BIAS];
    if (is_tensor(&bias))
        bias = routine_broadcast(lowering, bias, &(kiln_arg){.rank = AXES, .shape = scores});
    const kiln_arg *scale = &operands[SCALE].value;
    double factor = scale->kind == KILN_ARG_NONE ? 1 / sqrt((double)q[WIDTH]) : real_of(scale);

    int64_t size = kiln_dtype_size(queries->dtype);
    int64_t fit = TILE_BYTES / size / tile_for(MAX(q[WIDTH], value_width), SMALL, INT32_MAX);
    int64_t columns = tile_for(fit, SMALL, 2 * LARGE / size);
    bool fills_device = q[LENGTH] > SMALL && all_heads * blocks(q[LENGTH], LARGE) >=
                                                 lowering->plan->runtime->device->processors / 2;
    int64_t rows = fills_device ? tile_for(2 * fit, SMALL, 2 * LARGE / size) : SMALL;
    routine_launch(
        lowering, ROUTINE_ATTEND, all_heads * blocks(q[LENGTH], rows),
        ARGUMENTS(
            operands[OUTPUT], operands[LOG_SUMS], operands[QUERIES], operands[KEYS],
            operands[VALUES], bias, plain(kiln_float(factor)), integer(q[HEADS]),
            integer(q[HEADS] / k[HEADS]), integer(q[LENGTH]), integer(k[LENGTH]),
            integer(diagonal(operands[CAUSALITY].value.as.i, q[LENGTH], k[LENGTH])),
            strides_of(lowering, &operands[OUTPUT]), strides_of(lowering, &operands[LOG_SUMS]),
            strides_of(lowering, &operands[QUERIES]), strides_of(lowering, &operands[KEYS]),
            strides_of(lowering, &operands[VALUES]), strides_of(lowering, &bias), integer(q[WIDTH]),
            integer(value_width), plain(kiln_type(sum_type(queries->dtype))), integer(rows),
            integer(columns), integer(fit < SMALL ? 1 : 2)))
        ->written = 2;
}

/* Sorting along an axis, and topk, which keeps the start of the result. Both are stable, and NaN is
 * the largest value.
 *
 * This is a merge sort in which each element finds its own place, by a binary search of each other
 * run that its own is merged with. One launch does one round, from one spare pair of tensors to the
 * other. Short lines, such as a router's experts, need one round and no spares. */
#include "lib/arg.h"
#include "lib/plan/routines.h"
#include "lib/plan/tracer.h"

#include <inttypes.h>
#include <string.h>

enum {
    FIRST_WAYS = 64, /* runs merged in the first round, where each is one element */
    WAYS = 8,
    BLOCK = 128
};

/* The step's operands. Values are always followed by their indices. */
enum {
    VALUES,
    INDICES,
    SOURCE,
    AXIS,
    KEPT, /* elements of each line */
    DESCENDING,
    SPARES /* two pairs, unless the lines are sure to be short */
};

/* ---- Tracing ---- */

static struct py_value *trace_sort(struct py *py, struct py_value *tensor, struct py_value *dim,
                                   struct py_value *kept, bool is_descending) {
    const struct view *source = tensor_view(py, tensor);
    int64_t axis = py_is_absent(dim) ? -1 : py_as_int64(py, dim);
    if (!source->rank)
        return NULL;
    if (axis < -source->rank || axis >= source->rank)
        py_raise(py, "IndexError", "the tensor has no axis %" PRId64, axis);
    axis += axis < 0 ? source->rank : 0;
    const struct size *length = source->shape[axis];
    struct results results = {2, .dtypes = {view_dtype(source), KILN_I64}};
    struct py_value *arguments[SPARES + 4] = {
        [SOURCE] = tensor,
        [AXIS] = py_int(py, axis),
        [KEPT] = number_value(py, kept ? number_size(py, kept) : length),
        [DESCENDING] = py_bool(is_descending),
    };
    bool is_short = size_is_fixed(length) && size_integer_value(length, NULL) <= FIRST_WAYS;
    for (int i = SPARES; !is_short && i < COUNT_OF(arguments); i++)
        arguments[i] = tensor_allocate(py, tensor_shape(py, source), NULL,
                                       results.dtypes[(i - SPARES) % 2], source->storage->on_host);
    return tensor_result(
        py,
        trace_operator(py, STEP_SORT, results, arguments + SOURCE, COUNT_OF(arguments) - SOURCE),
        -1);
}

static struct py_value *call_sort(struct py *py, struct py_value **args) {
    return trace_sort(py, args[0], args[1], NULL, args[2] && py_truth(py, args[2]));
}

static struct py_value *call_topk(struct py *py, struct py_value **args) {
    return trace_sort(py, args[0], args[2], args[1], !args[3] || py_truth(py, args[3]));
}

const struct py_native sort_operators[] = {
    {"aten.sort", "self, dim?, descending?", call_sort, NULL},
    {"aten.sort.stable", "self, *, dim?, descending?, stable", call_sort, NULL},
    {"aten.topk", "self, k, dim?, largest?, sorted?", call_topk, NULL},
    {0},
};

/* ---- Lowering ---- */

/* A shape or strides, with the sorted axis last. */
static struct argument by_lines(struct lowering *lowering, const struct argument *operands,
                                const int64_t *axes) {
    int rank = operands[SOURCE].value.rank;
    int64_t axis = operands[AXIS].value.as.i;
    int64_t moved[KILN_PLAN_MAX_RANK] = {0};
    for (int i = 0; axes && i < rank; i++)
        moved[i == axis ? rank - 1 : i - (i > axis)] = axes[i];
    return routine_tuple(lowering, moved, rank);
}

static struct argument strides_by_lines(struct lowering *lowering, const struct argument *operands,
                                        const struct argument *tensor) {
    return by_lines(lowering, operands, is_tensor(tensor) ? tensor->value.strides : NULL);
}

static void check_sort(const struct argument *operands) {
    const kiln_arg *source = &operands[SOURCE].value;
    int64_t shape[KILN_PLAN_MAX_RANK];
    int64_t *length = &shape[operands[AXIS].value.as.i];
    int64_t kept = operands[KEPT].value.as.i;
    memcpy(shape, source->shape, source->rank * sizeof *shape);
    if (kept < 0 || kept > *length)
        fail(KILN_ERROR_ARGUMENT, "%" PRId64 " elements have no top %" PRId64, *length, kept);
    *length = kept;
    routine_expect("the sorted values", &operands[VALUES].value, source->rank, shape);
    routine_expect("the sorted indices", &operands[INDICES].value, source->rank, shape);
}

void lower_sort(struct lowering *lowering, const struct argument *operands) {
    check_sort(operands);
    const kiln_arg *source = &operands[SOURCE].value;
    int64_t length = source->shape[operands[AXIS].value.as.i];
    int64_t count = arg_elements(source);
    const struct argument first[] = {operands[SOURCE], plain(kiln_none())};
    const struct argument *from = first;
    for (int64_t round = 0, run = 1; count && from != operands; round++) {
        int64_t ways = round ? WAYS : FIRST_WAYS;
        const struct argument *to =
            run * ways < length ? &operands[SPARES + round % 2 * 2] : operands;
        routine_launch(lowering, ROUTINE_MERGE, blocks(count, BLOCK),
                       ARGUMENTS(to[0], to[1], from[0], from[1], integer(count), integer(run),
                                 integer(MIN(ways, blocks(length, run))),
                                 integer(floor_log2((uint64_t)run) + 1),
                                 to == operands ? operands[KEPT] : integer(length),
                                 by_lines(lowering, operands, source->shape),
                                 strides_by_lines(lowering, operands, &to[0]),
                                 strides_by_lines(lowering, operands, &to[1]),
                                 strides_by_lines(lowering, operands, &from[0]),
                                 operands[DESCENDING], integer(BLOCK)))
            ->written = 2;
        from = to;
        run *= ways;
    }
}

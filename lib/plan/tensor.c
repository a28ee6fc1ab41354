/* Views as Python's values, with as much of PyTorch's Tensor as wrappers use.
 *
 * A wrapper says little about an input or an external's result until it asserts the layout, and may
 * never say the type. So these start out unknown, and each is settled by the first word on it. */
#include "autotune/mirror.h"
#include "base/bits.h"
#include "codegen/triton/language.h"
#include "lib/plan/tracer.h"

#include <string.h>

struct tensor {
    struct view *view;
    struct step *call; /* that returns it, if it is an external's result */
    int index;         /* among that call's results; -1 for all that it returns */
};

static const struct py_foreign_class tensor_class;

static struct py_value *wrap(struct py *py, struct tensor tensor) {
    return py_foreign(py, &tensor_class, arena_copy(py_arena(py), &tensor, 1, sizeof tensor));
}

struct py_value *tensor_value(struct py *py, struct view *view) {
    return wrap(py, (struct tensor){.view = view});
}

struct view *tensor_find(const struct py_value *value) {
    const struct tensor *tensor = py_foreign_data(value, &tensor_class);
    return tensor ? tensor->view : NULL;
}

static struct view *as_view(struct py *py, struct py_value *value) {
    struct view *view = tensor_find(value);
    if (!view)
        py_raise(py, "TypeError", "a tensor is needed, not %s", py_type_name(py_unwrap(py, value)));
    return view;
}

/* The input or constant that the view is the whole of, or NULL. */
static struct port *port_of(struct py *py, const struct view *view) {
    const kiln_plan *plan = tracer_of(py)->plan;
    const struct storage *storage = view->storage;
    if (view != &storage->whole || storage->role == KILN_TEMPORARY)
        return NULL;
    return storage->role == KILN_INPUT ? plan->inputs.items[storage->port]
                                       : plan->constants.items[storage->port];
}

const struct size *tensor_as_number(struct py *py, struct py_value *value) {
    const struct view *view = tensor_find(value);
    struct port *port = view && view->storage->role == KILN_INPUT ? port_of(py, view) : NULL;
    if (port && port->info.kind == KILN_ARG_DEFAULT)
        trace_number_input(py, view->storage->port, KILN_ARG_INT);
    return port ? port->number : NULL;
}

static void settle_as_tensor(struct py *py, struct port *port) {
    if (port->number)
        py_raise(py, "TypeError", "'%s' is used both as a number and as a tensor", port->info.name);
    port->info.kind = KILN_ARG_TENSOR;
}

kiln_dtype tensor_dtype_named(struct py *py, struct py_value *dtype) {
    kiln_dtype found = mirror_as_dtype(py, dtype);
    if (!found)
        py_fail(py, KILN_ERROR_UNSUPPORTED, "%s is not a type that Kiln has",
                dtype->kind == PY_UNKNOWN ? dtype->unknown.name : py_repr(py, dtype));
    return found;
}

/* ---- Layouts ---- */

static const struct size **read_axes(struct py *py, struct py_value *axes, int *count) {
    struct py_value *items = py_items(py, axes);
    if (items->count > KILN_PLAN_MAX_RANK)
        py_fail(py, KILN_ERROR_LIMIT, "a tensor has %d axes, and the limit in a plan is %d",
                items->count, KILN_PLAN_MAX_RANK);
    const struct size **sizes = NEW_ARRAY(plan_arena(py), const struct size *, items->count);
    for (int i = 0; i < items->count; i++)
        sizes[i] = number_size(py, items->items[i]);
    *count = items->count;
    return sizes;
}

static struct py_value *axes_value(struct py *py, const struct size *const *sizes, int count) {
    struct py_value *tuple = py_tuple(py, NULL, count);
    for (int i = 0; i < count; i++)
        tuple->items[i] = number_value(py, sizes[i]);
    return tuple;
}

struct py_value *tensor_shape(struct py *py, const struct view *view) {
    return axes_value(py, view->shape, view->rank);
}

struct py_value *tensor_strides(struct py *py, const struct view *view) {
    return axes_value(py, view->strides, view->rank);
}

static const struct size **contiguous_strides(struct arena *arena, const struct size **shape,
                                              int rank) {
    const struct size **strides = NEW_ARRAY(arena, const struct size *, rank);
    for (int i = rank - 1; i >= 0; i--)
        strides[i] = i == rank - 1 ? size_integer(arena, 1)
                                   : size_binary(arena, PY_OP_MUL, strides[i + 1], shape[i + 1]);
    return strides;
}

void tensor_set_layout(struct py *py, struct view *view, struct py_value *shape,
                       struct py_value *strides) {
    int rank;
    const struct size **sizes = read_axes(py, shape, &rank);
    int stride_count = rank;
    view->strides = strides ? read_axes(py, strides, &stride_count)
                            : contiguous_strides(plan_arena(py), sizes, rank);
    if (stride_count != rank)
        py_raise(py, "ValueError", "a tensor has %d sizes and %d strides", rank, stride_count);
    view->shape = sizes;
    view->rank = rank;
}

static struct py_value *own_axis(struct py *py, const struct port *port, enum expr_op fact,
                                 int axis) {
    const char *text = arena_format(py_arena(py), "%s.%s(%d)", port->info.name,
                                    fact == EXPR_SIZE ? "size" : "stride", axis);
    int slot = plan_tensor_slot(port->view->storage->port);
    return number_value(py, trace_symbol(py, size_of_axis(plan_arena(py), fact, slot, axis, text)));
}

static struct py_value *example_axes(struct py *py, const struct port *port, enum expr_op fact,
                                     bool is_fixed) {
    const kiln_arg *example = port->info.example;
    struct py_value *axes = py_tuple(py, NULL, example->rank);
    for (int i = 0; i < example->rank; i++)
        axes->items[i] = !is_fixed           ? own_axis(py, port, fact, i)
                         : fact == EXPR_SIZE ? py_int(py, example->shape[i])
                                             : py_int(py, example->strides[i]);
    return axes;
}

/* With no assertion, the benchmark's layout is the only one in a file that has no dynamic sizes. */
struct view *tensor_view(struct py *py, struct py_value *value) {
    struct view *view = as_view(py, value);
    if (view->rank >= 0)
        return view;
    struct port *port = port_of(py, view);
    if (!port || !port->info.example)
        py_fail(py, KILN_ERROR_UNSUPPORTED, "the file never states the shape of %s",
                port ? port->info.name : "a tensor that a call returns");
    bool is_fixed = view->storage->role == KILN_CONSTANT || !tracer_of(py)->plan->symbols.count;
    tensor_set_layout(py, view, example_axes(py, port, EXPR_SIZE, is_fixed),
                      example_axes(py, port, EXPR_STRIDE, is_fixed));
    return view;
}

struct py_value *tensor_allocate(struct py *py, struct py_value *shape, struct py_value *strides,
                                 kiln_dtype dtype, bool on_host) {
    struct view *view = trace_temporary(py, dtype, on_host);
    tensor_set_layout(py, view, shape, strides);
    return tensor_value(py, view);
}

static struct view *copy_of(struct py *py, const struct view *view) {
    struct view *copy = arena_copy(plan_arena(py), view, 1, sizeof *view);
    copy->shape = arena_copy(plan_arena(py), view->shape, (size_t)view->rank, sizeof *view->shape);
    copy->strides =
        arena_copy(plan_arena(py), view->strides, (size_t)view->rank, sizeof *view->strides);
    return copy;
}

struct py_value *tensor_reinterpret(struct py *py, struct py_value *tensor, struct py_value *shape,
                                    struct py_value *strides, struct py_value *offset) {
    struct view *view = copy_of(py, tensor_view(py, tensor));
    tensor_set_layout(py, view, shape, strides);
    if (offset)
        view->offset =
            size_binary(plan_arena(py), PY_OP_ADD, view->offset, number_size(py, offset));
    return tensor_value(py, view);
}

static const struct size *rescale(struct py *py, const struct size *size, int from, int to) {
    struct arena *arena = plan_arena(py);
    if (from >= to)
        return size_binary(arena, PY_OP_MUL, size, size_integer(arena, from / to));
    const struct size *ratio = size_integer(arena, to / from);
    trace_condition(py, size_binary(arena, PY_OP_EQ, size_binary(arena, PY_OP_MOD, size, ratio),
                                    size_integer(arena, 0)));
    return size_binary(arena, PY_OP_FLOOR_DIV, size, ratio);
}

struct py_value *tensor_retype(struct py *py, struct py_value *tensor, kiln_dtype dtype) {
    struct view *view = copy_of(py, tensor_view(py, tensor));
    int from = (int)kiln_dtype_size(view_dtype(view));
    int to = (int)kiln_dtype_size(dtype);
    int last = view->rank - 1;
    if (!from)
        py_fail(py, KILN_ERROR_UNSUPPORTED, "the file never states this tensor's type");
    view->dtype = dtype;
    if (from == to)
        return tensor_value(py, view);
    if (last < 0 || !size_is(view->strides[last], 1))
        py_raise(py, "ValueError", "a view with elements of another size needs a last stride of 1");
    view->offset = rescale(py, view->offset, from, to);
    view->shape[last] = rescale(py, view->shape[last], from, to);
    for (int axis = 0; axis < last; axis++)
        view->strides[axis] = rescale(py, view->strides[axis], from, to);
    return tensor_value(py, view);
}

/* The stride of an axis with one element, or none, means nothing. */
static void require_layout(struct py *py, const struct view *view, const struct view *stated) {
    struct arena *arena = plan_arena(py);
    if (stated->rank != view->rank)
        py_raise(py, "AssertionError", "the tensor has %d axes, not %d", view->rank, stated->rank);
    for (int i = 0; i < view->rank; i++) {
        if (!size_same(view->shape[i], stated->shape[i]))
            trace_condition(py, size_binary(arena, PY_OP_EQ, view->shape[i], stated->shape[i]));
        if (size_same(view->strides[i], stated->strides[i]))
            continue;
        const struct size *is_trivial =
            size_binary(arena, PY_OP_LE, view->shape[i], size_integer(arena, 1));
        const struct size *is_equal =
            size_binary(arena, PY_OP_EQ, view->strides[i], stated->strides[i]);
        trace_condition(py, size_binary(arena, PY_OP_OR, is_trivial, is_equal));
    }
}

/* Only a result whose layout is known can be given to the step that makes it. */
static void give_result(struct py *py, struct step *call, int index, struct py_value *tensor) {
    struct operand operand = trace_operand(py, tensor);
    operand.name = arena_format(plan_arena(py), "return%d", index);
    if (!call->results)
        PUSH(plan_arena(py), call->operands, operand);
    else if (index >= call->results->count)
        trace_fill(py, tensor, py_int(py, 0));
    else if (call->operands.items[index].view)
        py_fail(py, KILN_ERROR_UNSUPPORTED, "result %d of the call is taken twice", index);
    else
        call->operands.items[index] = operand;
}

void tensor_assert_layout(struct py *py, struct py_value *tensor, struct py_value *shape,
                          struct py_value *strides) {
    struct view *view = as_view(py, tensor);
    struct view stated = *view;
    tensor_set_layout(py, &stated, shape, strides);
    if (view->rank >= 0) {
        require_layout(py, view, &stated);
        return;
    }
    *view = stated;
    const struct tensor *result = tensor->foreign.data;
    if (port_of(py, view))
        settle_as_tensor(py, port_of(py, view));
    if (result->call)
        give_result(py, result->call, MAX(result->index, 0), tensor);
}

/* ---- Results of externals and operators ---- */

/* As in `randperm(n, dtype=torch.int64)`. */
static kiln_dtype requested_result(const struct step *call) {
    for (int i = 0; i < call->operands.count; i++) {
        const struct operand *operand = &call->operands.items[i];
        if (strcmp(operand->name, "dtype") == 0 && operand->constant.kind == KILN_ARG_DTYPE)
            return operand->constant.dtype;
    }
    return 0;
}

static kiln_dtype declared_result(struct py *py, const struct step *call, int index) {
    const kiln_external *external = call->external;
    const char *word = external->results;
    if (!word)
        return index ? 0 : requested_result(call);
    for (int i = 0; i < index && *word; i++) {
        word += strcspn(word, ",");
        word += *word == ',';
    }
    word += strspn(word, " ");
    kiln_dtype dtype = tl_dtype_parse(arena_substring(py_arena(py), word, strcspn(word, ", ")));
    if (!dtype)
        py_fail(py, KILN_ERROR_ARGUMENT, "the results of %s, \"%s\", have no type for result %d",
                external->name, external->results, index);
    return dtype;
}

static kiln_dtype own_result(struct py *py, const struct results *results, int index) {
    if (index >= results->count && !results->idle)
        py_raise(py, "IndexError", "the call has no result %d", index);
    return index < results->count ? results->dtypes[index] : results->idle;
}

static void note_first(struct view *view, void *data) {
    struct view **first = data;
    *first = *first ? *first : view;
}

static bool returns_on_host(struct py *py, const struct step *call) {
    for (int i = 0; i < call->operands.count; i++) {
        const struct operand *operand = &call->operands.items[i];
        if (strcmp(operand->name, "device") == 0 && operand->constant.kind == KILN_ARG_STRING)
            return operator_device_is_host(py, py_str(py, operand->constant.as.string));
    }
    struct view *first = NULL;
    operands_visit(call->operands.items, call->operands.count, note_first, &first);
    return first && first->storage->on_host;
}

struct py_value *tensor_result(struct py *py, struct step *call, int index) {
    kiln_dtype dtype = call->results ? own_result(py, call->results, MAX(index, 0))
                                     : declared_result(py, call, MAX(index, 0));
    return wrap(
        py, (struct tensor){trace_temporary(py, dtype, returns_on_host(py, call)), call, index});
}

/* ---- Methods ---- */

/* What size() gives for an input whose rank is not known yet. */
struct axes {
    const struct port *port;
    enum expr_op fact;
};

static struct py_value *subscript_axes(struct py *py, struct py_value *self,
                                       struct py_value *index) {
    const struct axes *axes = self->foreign.data;
    int64_t axis = py_as_int64(py, index);
    if (axis < 0 || axis >= KILN_PLAN_MAX_RANK)
        py_raise(py, "IndexError", "the tensor has no such axis");
    return own_axis(py, axes->port, axes->fact, (int)axis);
}

static const struct py_foreign_class axes_class = {.name = "Size", .subscript = subscript_axes};

static struct py_value *all_axes(struct py *py, struct py_value *tensor, enum expr_op fact) {
    struct view *view = as_view(py, tensor);
    struct port *port = port_of(py, view);
    if (view->rank < 0 && port && view->storage->role == KILN_INPUT) {
        settle_as_tensor(py, port);
        struct axes axes = {port, fact};
        return py_foreign(py, &axes_class, arena_copy(py_arena(py), &axes, 1, sizeof axes));
    }
    view = tensor_view(py, tensor);
    return axes_value(py, fact == EXPR_SIZE ? view->shape : view->strides, view->rank);
}

static struct py_value *call_size(struct py *py, struct py_value **args) {
    bool is_size = strcmp(py_native_name(py), "size") == 0;
    struct py_value *axes = all_axes(py, args[0], is_size ? EXPR_SIZE : EXPR_STRIDE);
    return py_is_absent(args[1]) ? axes : py_getitem(py, axes, args[1]);
}

static struct py_value *call_copy(struct py *py, struct py_value **args) {
    trace_copy(py, args[0], args[1]);
    return args[0];
}

static struct py_value *call_fill(struct py *py, struct py_value **args) {
    trace_fill(py, args[0], args[1]);
    return args[0];
}

static struct py_value *call_zero(struct py *py, struct py_value **args) {
    trace_fill(py, args[0], py_int(py, 0));
    return args[0];
}

static struct py_value *call_as_strided(struct py *py, struct py_value **args) {
    struct py_value *result = tensor_reinterpret(py, args[0], args[1], args[2], NULL);
    if (!py_is_absent(args[3]))
        tensor_find(result)->offset = number_size(py, args[3]);
    return result;
}

static const struct size *elements_of(struct arena *arena, const struct view *view) {
    const struct size *count = size_integer(arena, 1);
    for (int i = 0; i < view->rank; i++)
        count = size_binary(arena, PY_OP_MUL, count, view->shape[i]);
    return count;
}

static struct py_value *call_view(struct py *py, struct py_value **args) {
    struct arena *arena = plan_arena(py);
    struct py_value *shape = args[1];
    if (shape->count == 1 && mirror_as_dtype(py, shape->items[0]))
        return tensor_retype(py, args[0], mirror_as_dtype(py, shape->items[0]));
    if (shape->count == 1 && py_is_sequence(shape->items[0]))
        shape = shape->items[0];
    struct view *view = tensor_view(py, args[0]);
    struct view contiguous = *view;
    contiguous.strides = contiguous_strides(arena, view->shape, view->rank);
    require_layout(py, view, &contiguous);
    struct py_value *result = tensor_reinterpret(py, args[0], shape, NULL, NULL);
    trace_condition(py, size_binary(arena, PY_OP_EQ, elements_of(arena, view),
                                    elements_of(arena, tensor_find(result))));
    return result;
}

static struct py_value *call_to(struct py *py, struct py_value **args) {
    struct view *view = tensor_view(py, args[0]);
    kiln_dtype dtype = tensor_dtype_named(py, args[1]);
    if (dtype == view_dtype(view))
        return args[0];
    struct py_value *result =
        tensor_allocate(py, tensor_shape(py, view), NULL, dtype, view->storage->on_host);
    trace_copy(py, result, args[0]);
    return result;
}

/* How Inductor finishes a reduction whose partial results a kernel leaves in a workspace. */
static struct py_value *call_fold(struct py *py, struct py_value **args) {
    const char *how = py_native_name(py);
    struct view *view = tensor_view(py, args[0]);
    if (view->rank != 2 || py_as_int64(py, args[1]) != 0)
        py_fail(py, KILN_ERROR_UNSUPPORTED, "a plan has %s only over the rows of a matrix", how);
    struct py_value *result = tensor_allocate(py, axes_value(py, view->shape + 1, 1), NULL,
                                              view_dtype(view), view->storage->on_host);
    trace_step(py, STEP_FOLD, (struct py_value *[]){result, args[0], py_str(py, how)}, 3);
    return result;
}

/* A run reads the element before its first step. */
static struct py_value *call_item(struct py *py, struct py_value **args) {
    struct view *view = tensor_view(py, args[0]);
    struct storage *storage = view->storage;
    struct port *port = storage->role == KILN_INPUT ? port_of(py, view) : NULL;
    if (!port || !storage->on_host || storage->first_step >= 0 ||
        !size_is(elements_of(plan_arena(py), view), 1))
        py_fail(py, KILN_ERROR_UNSUPPORTED,
                "a plan has item() only for an input in the host's memory that no step has used: "
                "its sizes cannot depend on what it computes");
    port->is_read = true;
    const char *text = arena_format(py_arena(py), "%s.item()", port->info.name);
    return number_value(
        py, trace_symbol(py, size_of_slot(plan_arena(py), plan_number_slot(storage->port), text)));
}

static const struct py_native methods[] = {
    {"amax", "self, dim", call_fold, NULL},
    {"amin", "self, dim", call_fold, NULL},
    {"as_strided", "self, size, stride, storage_offset?", call_as_strided, NULL},
    {"copy_", "self, src, non_blocking?", call_copy, NULL},
    {"fill_", "self, value", call_fill, NULL},
    {"item", "self", call_item, NULL},
    {"size", "self, dim?", call_size, NULL},
    {"stride", "self, dim?", call_size, NULL},
    {"sum", "self, dim", call_fold, NULL},
    {"to", "self, dtype", call_to, NULL},
    {"view", "self, *shape", call_view, NULL},
    {"zero_", "self", call_zero, NULL},
    {0},
};

static struct py_value *get_attribute(struct py *py, struct py_value *self, const char *name) {
    if (strcmp(name, "shape") == 0)
        return all_axes(py, self, EXPR_SIZE);
    for (const struct py_native *method = methods; method->name; method++)
        if (strcmp(method->name, name) == 0)
            return NULL;
    py_fail(py, KILN_ERROR_UNSUPPORTED, "a tensor in a plan has no '%s'", name);
}

static const struct size *slice_bound(struct py *py, struct py_value *bound,
                                      const struct size *otherwise, const struct size *length) {
    struct arena *arena = plan_arena(py);
    if (py_is_absent(bound))
        return otherwise;
    const struct size *size = number_size(py, bound);
    trace_condition(py, size_binary(arena, PY_OP_GE, size, size_integer(arena, 0)));
    return size_function(arena, EXPR_MIN, "min", size, length);
}

static struct py_value *subscript(struct py *py, struct py_value *self, struct py_value *index) {
    struct arena *arena = plan_arena(py);
    const struct tensor *tensor = self->foreign.data;
    if (tensor->call && tensor->index < 0 && tensor->view->rank < 0 && py_is_int(index) &&
        index->integer >= 0 && index->integer < PLAN_MAX_STEPS)
        return tensor_result(py, tensor->call, (int)index->integer);
    struct view *view = copy_of(py, tensor_view(py, self));
    if (index->kind != PY_SLICE || !py_is_absent(index->slice.step) || !view->rank)
        py_fail(py, KILN_ERROR_UNSUPPORTED, "a plan can only slice a tensor's first axis");
    const struct size *length = view->shape[0];
    const struct size *start = slice_bound(py, index->slice.start, size_integer(arena, 0), length);
    const struct size *stop = slice_bound(py, index->slice.stop, length, length);
    view->shape[0] = size_binary(arena, PY_OP_SUB, stop, start);
    view->offset = size_binary(arena, PY_OP_ADD, view->offset,
                               size_binary(arena, PY_OP_MUL, start, view->strides[0]));
    return tensor_value(py, view);
}

static bool truth(struct py *py, struct py_value *self) {
    (void)self;
    py_fail(py, KILN_ERROR_UNSUPPORTED, "a plan cannot branch on a tensor");
}

static const struct py_foreign_class tensor_class = {
    .name = "Tensor",
    .methods = methods,
    .getattr = get_attribute,
    .binary = number_binary,
    .compare = number_binary,
    .subscript = subscript,
    .truth = truth,
};

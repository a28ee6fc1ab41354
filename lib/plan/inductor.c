/* Tracing the `call` of a file that torch.compile wrote.
 *
 * `call` checks its inputs' layouts, but not their types or devices. Those come from the benchmark
 * at the end of the file, which makes an example of each input and constant; or, if it has been
 * removed, from the first kernel that takes each one. */
#include "base/bits.h"
#include "codegen/triton/describe.h"
#include "lib/arg.h"
#include "lib/plan/tracer.h"

#include <string.h>

/* ---- The benchmark's examples ---- */

static const int64_t *read_integers(struct py *py, const struct py_value *tuple) {
    int64_t *integers = NEW_ARRAY(plan_arena(py), int64_t, tuple->count);
    for (int i = 0; i < tuple->count; i++)
        integers[i] = py_as_int64(py, tuple->items[i]);
    return integers;
}

static kiln_arg read_tensor(struct py_frame *frame, const struct py_node *call) {
    struct py *py = frame->py;
    struct py_value *bound[PY_NATIVE_MAX_PARAMETERS];
    struct py_args args = py_eval_args(frame, call);
    py_bind_native(py, "rand_strided", "size, stride, dtype?, device?, extra_size?", &args, bound);
    struct py_value *shape = py_items(py, bound[0]);
    struct py_value *strides = py_items(py, bound[1]);
    if (shape->count != strides->count || shape->count > KILN_PLAN_MAX_RANK)
        py_fail(py, KILN_ERROR_LIMIT, "a tensor needs a stride for each axis, and the limit is %d",
                KILN_PLAN_MAX_RANK);
    kiln_arg tensor =
        kiln_tensor(NULL, bound[2] ? tensor_dtype_named(py, bound[2]) : KILN_F32, shape->count,
                    read_integers(py, shape), read_integers(py, strides));
    if (!bound[3] || operator_device_is_host(py, bound[3]))
        tensor.device = KILN_ON_HOST;
    return tensor;
}

static kiln_arg read_example(struct py_frame *frame, const struct py_node *node) {
    if (node->kind == NODE_CALL && strcmp(tl_called_name(node), "rand_strided") == 0)
        return read_tensor(frame, node);
    const struct py_node *literal = node->kind == NODE_UNARY ? node->value : node;
    if (literal->kind == NODE_NONE)
        return kiln_none();
    if (literal->kind == NODE_FLOAT)
        return kiln_float(py_as_double(frame->py, py_eval(frame, node)));
    if (literal->kind != NODE_INT && literal->kind != NODE_BOOL)
        return kiln_default();
    int64_t integer = py_as_int64(frame->py, py_eval(frame, node));
    return node->kind == NODE_BOOL ? kiln_bool(integer != 0) : kiln_int(integer);
}

static bool assigns_a_name(const struct py_node *node) {
    return node->kind == NODE_ASSIGN && node->count == 1 && node->items[0]->kind == NODE_NAME;
}

static void read_benchmark(struct py *py, const struct py_node *def) {
    struct tracer *tracer = tracer_of(py);
    struct py_frame *frame = py_module_frame(py, tracer->file);
    py_enter(frame);
    for (int i = 0; i < def->body->count; i++) {
        const struct py_node *statement = frame->node = def->body->items[i];
        if (!assigns_a_name(statement))
            continue;
        kiln_arg example = read_example(frame, statement->value);
        if (example.kind != KILN_ARG_DEFAULT)
            map_put_string(py_arena(py), &tracer->examples, statement->items[0]->text,
                           arena_copy(plan_arena(py), &example, 1, sizeof example));
    }
    py_leave(frame);
}

/* Reads the benchmark, and registers every kernel before the first is needed. */
static void survey(struct py *py) {
    struct py_module *file = tracer_of(py)->file;
    const struct py_node *tree = py_module_tree(py, file);
    struct py_value *kernels = py_list(py, NULL, 0);
    for (int i = 0; i < tree->count; i++) {
        const struct py_node *node = tree->items[i];
        if (node->kind == NODE_FUNCTION &&
            has_word("get_args benchmark_compiled_module", node->text))
            read_benchmark(py, node);
        if (!assigns_a_name(node) || !has_word("triton cpp_pybinding", tl_called_name(node->value)))
            continue;
        struct py_value *kernel = py_global(py, file, node->items[0]->text);
        if (kernel) {
            operator_name(kernel, node->items[0]->text);
            py_list_append(py, kernels, kernel);
        }
    }
    wrapper_register(py, kernels);
}

/* ---- Inputs and constants ---- */

static struct port *add_port(struct py *py, kiln_role role, const char *name) {
    const kiln_arg *example = map_get_string(&tracer_of(py)->examples, name);
    struct port *port = trace_port(py, role, name, example ? example->kind : KILN_ARG_DEFAULT);
    port->info.example = example;
    port->info.dtype = example ? example->dtype : 0;
    port->info.device = example ? example->device : KILN_ON_RUNTIME;
    if (!example || example->kind == KILN_ARG_TENSOR)
        trace_tensor_port(py, port, role);
    return port;
}

static struct py_value *add_input(struct py *py, const char *name) {
    struct port *port = add_port(py, KILN_INPUT, name);
    if (port->view)
        return tensor_value(py, port->view);
    if (port->info.kind == KILN_ARG_NONE)
        return py_none();
    trace_number_input(py, tracer_of(py)->plan->inputs.count - 1, port->info.kind);
    return number_value(py, port->number);
}

/* Only `a, b = args` says how many inputs there are, so the list is filled just before that. */
static void fill_arguments(struct py_frame *frame, const struct py_node *assignment) {
    struct tracer *tracer = tracer_of(frame->py);
    const struct py_node *targets = assignment->items[0];
    if (targets->kind != NODE_TUPLE || assignment->value->kind != NODE_NAME ||
        py_scope_get(&frame->locals, assignment->value->text) != tracer->arguments ||
        tracer->plan->inputs.count)
        return;
    for (int i = 0; i < targets->count; i++) {
        if (targets->items[i]->kind != NODE_NAME)
            py_fail(frame->py, KILN_ERROR_UNSUPPORTED, "each input of a plan needs a name");
        py_list_append(frame->py, tracer->arguments, add_input(frame->py, targets->items[i]->text));
    }
}

/* A global that is None is one that PyTorch's loader would fill. */
static struct py_value *find_constant(struct py_frame *frame, const char *name) {
    struct py *py = frame->py;
    struct tracer *tracer = tracer_of(py);
    struct py_value *value = map_get_string(&tracer->constants, name);
    if (value || py_scope_find(&frame->locals, name) >= 0 ||
        py_global(py, tracer->file, name) != py_none())
        return value;
    struct port *port = add_port(py, KILN_CONSTANT, name);
    if (!port->view)
        py_fail(py, KILN_ERROR_UNSUPPORTED, "the constant %s is not a tensor", name);
    port->info.kind = KILN_ARG_TENSOR;
    value = tensor_value(py, port->view);
    map_put_string(py_arena(py), &tracer->constants, name, value);
    return value;
}

/* ---- The dialect ---- */

static const struct py_dialect dialect;

static struct py_args with_self(struct py *py, struct py_value *self, struct py_args args) {
    int count = args.count + args.keyword_count;
    struct py_value **values = NEW_ARRAY(py_arena(py), struct py_value *, count + 1);
    values[0] = self;
    for (int i = 0; i < count; i++)
        values[i + 1] = args.values[i];
    args.values = values;
    args.count++;
    return args;
}

/* The file's own functions, such as its partitions, are in the dialect too. */
static struct py_value *call(struct py *py, struct py_value *callee, struct py_args args) {
    if (callee->kind == PY_METHOD)
        return call(py, callee->method.function, with_self(py, callee->method.self, args));
    if (callee->kind != PY_FUNCTION || callee->function->module != tracer_of(py)->file ||
        callee->function->node->kind != NODE_FUNCTION)
        return py_call(py, callee, &args);
    struct py_frame *frame = py_call_frame(py, callee, &args);
    frame->dialect = &dialect;
    py_enter(frame);
    py_exec_block(frame, callee->function->node->body);
    py_leave(frame);
    return frame->result ? frame->result : py_none();
}

static struct py_value *evaluate(struct py_frame *frame, const struct py_node *node) {
    struct py *py = frame->py;
    if (node->kind == NODE_YIELD || node->kind == NODE_YIELD_FROM)
        py_fail(py, KILN_ERROR_UNSUPPORTED, "a plan cannot yield");
    if (node->kind != NODE_CALL)
        return number_expression(frame, node);
    struct py_value *callee = py_eval(frame, node->callee);
    struct py_args args = py_eval_args(frame, node);
    struct py_value *result =
        callee->kind == PY_FOREIGN ? NULL : number_call(py, tl_called_name(node), &args);
    if (!result && callee->kind == PY_UNKNOWN)
        py_fail(py, KILN_ERROR_UNSUPPORTED, "a plan cannot call %s", callee->unknown.name);
    return result ? result : call(py, callee, args);
}

/* `assert test` and `if test: raise ...` are checked by each run, before its first step. */
static bool defer_check(struct py_frame *frame, const struct py_node *node) {
    struct py *py = frame->py;
    bool is_assert = node->kind == NODE_ASSERT;
    if (!is_assert &&
        (node->orelse || node->body->count != 1 || node->body->items[0]->kind != NODE_RAISE))
        return false;
    struct py_value *value = py_eval(frame, node->test);
    const struct size *test = number_find(py, value);
    if (test && !size_is_fixed(test))
        trace_condition(py, is_assert ? test : size_unary(plan_arena(py), PY_OP_NOT, test));
    else if (py_truth(py, value) != is_assert)
        py_raise(py, "AssertionError", "the file's own check fails");
    return true;
}

static bool execute(struct py_frame *frame, const struct py_node *node, enum py_flow *flow) {
    *flow = PY_FLOW_NEXT;
    tracer_of(frame->py)->line = node->line;
    if (node->kind == NODE_TRY || node->kind == NODE_TRY_STAR)
        py_fail(frame->py, KILN_ERROR_UNSUPPORTED, "a plan cannot catch exceptions");
    if (node->kind == NODE_ASSIGN)
        fill_arguments(frame, node);
    return (node->kind == NODE_ASSERT || node->kind == NODE_IF) && defer_check(frame, node);
}

static const struct py_dialect dialect = {execute, evaluate, find_constant};

/* ---- The whole ---- */

static void add_output(struct py *py, struct py_value *value) {
    const kiln_plan *plan = tracer_of(py)->plan;
    const char *name = arena_format(py_arena(py), "return%d", plan->outputs.count);
    const struct size *number = number_find(py, value);
    struct port *port = trace_port(py, KILN_OUTPUT, name, KILN_ARG_NONE);
    if (number) {
        port->number = number;
        port->info.kind = size_is_fixed(number) ? number->code.constant.kind : KILN_ARG_INT;
    } else if (value->kind != PY_NONE) {
        port->view = tensor_view(py, value);
        port->info.kind = KILN_ARG_TENSOR;
    }
}

static void trace_call(struct py *py, void *entry) {
    struct tracer *tracer = tracer_of(py);
    tracer->arguments = py_list(py, NULL, 0);
    struct py_value *results = call(py, entry, (struct py_args){&tracer->arguments, 1, NULL, 0});
    if (!py_is_sequence(results))
        fail(KILN_ERROR_UNSUPPORTED, "'call' returns %s, and not a tuple", py_type_name(results));
    for (int i = 0; i < results->count; i++)
        add_output(py, results->items[i]);
}

void inductor_trace(struct py *py, void *data) {
    const kiln_plan_options *options = data;
    struct tracer *tracer = tracer_of(py);
    kiln_plan *plan = tracer->plan;
    const char *path = plan->info.path =
        arena_string(&plan->arena, options->path ? options->path : "<source>");
    tracer->file = options->source
                       ? py_load_text(py, path, options->source, strlen(options->source))
                       : py_load_file(py, path);
    struct py_value *entry = py_global(py, tracer->file, "call");
    if (!entry)
        fail(KILN_ERROR_NOT_FOUND, "%s has no 'call', so it is not a file from torch.compile",
             path);
    survey(py);
    /* A failure from outside the evaluator, such as a size's, does not know its line. */
    kiln_status status = py_protect(py, trace_call, entry);
    if (status != KILN_OK && !starts_with(error_message(), path))
        fail(status, "%s:%d: %s", path, tracer->line, error_message());
    if (status != KILN_OK)
        fail_with(status);
    tracer_finish(py);
}

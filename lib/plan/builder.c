/* Building a plan through the API. The host's texts are evaluated as a wrapper's lines would be, in
 * one frame that holds every name declared so far. */
#include "base/api.h"
#include "base/bits.h"
#include "codegen/triton/describe.h"
#include "lib/arg.h"
#include "lib/plan/tracer.h"

#include <string.h>

static struct py_value *evaluate(struct py_frame *frame, const struct py_node *node) {
    if (node->kind != NODE_CALL)
        return number_expression(frame, node);
    struct py_value *callee = py_eval(frame, node->callee);
    struct py_args args = py_eval_args(frame, node);
    struct py_value *result = number_call(frame->py, tl_called_name(node), &args);
    return result ? result : py_call(frame->py, callee, &args);
}

static struct py_value *find_helper(struct py_frame *frame, const char *name) {
    if (strcmp(name, "view") == 0)
        return py_import_member(frame->py, "torch._C._dynamo.guards._reinterpret_tensor");
    if (has_word("cdiv next_power_of_2", name))
        return py_getattr(frame->py, py_import(frame->py, "triton"), name);
    return NULL;
}

static const struct py_dialect dialect = {.expression = evaluate, .name = find_helper};

/* Parses a list with commas into a call, whose items it is. */
static const struct py_node *parse(struct py *py, const char *what, const char *list) {
    const char *text = arena_format(py_arena(py), "%s(%s)", what, list);
    const struct py_node *call = py_parse_expression(
        py_arena(py), py_source_decode(py_arena(py), "<plan>", text, strlen(text)));
    if (call->kind != NODE_CALL || call->callee->kind != NODE_NAME)
        fail(KILN_ERROR_SYNTAX, "\"%s\" is not a list of expressions", list);
    return tracer_of(py)->scope->node = call;
}

static struct py_value *evaluate_list(struct py *py, const struct py_node *call) {
    struct py_args args = py_eval_args(tracer_of(py)->scope, call);
    if (args.keyword_count)
        py_fail(py, KILN_ERROR_ARGUMENT, "only a function's arguments can have keywords");
    return py_tuple(py, args.values, args.count);
}

static struct py_value *evaluate_one(struct py *py, const char *what, const char *text) {
    struct py_value *values = evaluate_list(py, parse(py, what, text));
    if (values->count != 1)
        py_fail(py, KILN_ERROR_ARGUMENT, "one expression is needed here");
    return values->items[0];
}

/* ---- One call of the API ---- */

struct addition {
    void (*add)(struct py *py, const struct addition *addition);
    kiln_role role;
    kiln_plan_value value;
    kiln_kernel *kernel;
    const kiln_launch_options *options;
    const char *texts[2];
};

static void attempt(struct py *py, void *data) {
    const struct addition *addition = data;
    struct py_frame *scope = tracer_of(py)->scope;
    scope->node = NULL;
    py_enter(scope);
    addition->add(py, addition);
    py_leave(scope);
}

/* Additions only append, so one that fails is undone by putting the counts back. */
static void add_or_undo(struct py *py, void *data) {
    struct tracer *tracer = tracer_of(py);
    kiln_plan *plan = tracer->plan;
    if (!tracer->scope) {
        tracer->scope = py_module_frame(py, NULL);
        tracer->scope->dialect = &dialect;
    }
    int *counts[] = {&plan->inputs.count,     &plan->outputs.count, &plan->constants.count,
                     &plan->storages.count,   &plan->steps.count,   &plan->symbols.count,
                     &plan->conditions.count, &plan->imports.count, &plan->externals.count};
    int before[COUNT_OF(counts)];
    for (int i = 0; i < COUNT_OF(counts); i++)
        before[i] = *counts[i];
    struct py_snapshot names = py_scope_save(py, &tracer->scope->locals);
    kiln_status status = py_protect(py, attempt, data);
    if (status == KILN_OK)
        return;
    for (int i = 0; i < COUNT_OF(counts); i++)
        *counts[i] = before[i];
    py_scope_restore(&tracer->scope->locals, names);
    fail_with(status);
}

static kiln_status add(kiln_plan *plan, struct addition addition) {
    if (!plan->tracer)
        return error_set(KILN_ERROR_ARGUMENT, "the plan is finished, and cannot change");
    return py_run(plan->tracer->py, NULL, add_or_undo, &addition);
}

/* ---- Values ---- */

static void bind(struct py *py, const char *name, struct py_value *value) {
    struct py_scope *names = &tracer_of(py)->scope->locals;
    if (py_scope_get(names, name))
        fail(KILN_ERROR_ARGUMENT, "the plan already has a '%s'", name);
    py_scope_set(py, names, arena_string(py_arena(py), name), value);
}

/* `input` is the input's number, or -1 if names cannot be new. */
static struct py_value *evaluate_axes(struct py *py, enum expr_op fact, const char *text,
                                      int input) {
    const struct py_node *call = parse(py, fact == EXPR_SIZE ? "shape" : "strides", text);
    for (int axis = 0; input >= 0 && axis < call->count; axis++) {
        const char *name = call->items[axis]->text;
        if (call->items[axis]->kind != NODE_NAME ||
            py_scope_get(&tracer_of(py)->scope->locals, name))
            continue;
        const struct size *size =
            size_of_axis(plan_arena(py), fact, plan_tensor_slot(input), axis, name);
        bind(py, name, number_value(py, trace_symbol(py, size)));
    }
    return evaluate_list(py, call);
}

static void check_tensor(const kiln_plan_value *value) {
    if (!kiln_dtype_size(value->dtype))
        fail(KILN_ERROR_ARGUMENT, "'%s': %u is no element type", value->name, value->dtype);
    if (value->device != KILN_ON_RUNTIME && value->device != KILN_ON_HOST)
        fail(KILN_ERROR_ARGUMENT, "'%s' must be KILN_ON_RUNTIME or KILN_ON_HOST", value->name);
    if (!value->shape)
        fail(KILN_ERROR_ARGUMENT, "'%s' has no shape; that of one element is \"\"", value->name);
}

static struct view *declare_tensor(struct py *py, kiln_role role, const kiln_plan_value *value) {
    check_tensor(value);
    int input = role == KILN_INPUT ? tracer_of(py)->plan->inputs.count : -1;
    struct port *port =
        role == KILN_TEMPORARY ? NULL : trace_port(py, role, value->name, KILN_ARG_TENSOR);
    bool is_given = role == KILN_INPUT || role == KILN_CONSTANT;
    if (is_given)
        trace_tensor_port(py, port, role);
    struct view *view = is_given ? port->view : trace_temporary(py, 0, false);
    if (port)
        port->view = view;
    view->dtype = value->dtype;
    view->storage->on_host = value->device == KILN_ON_HOST;
    view->storage->place = arena_string(plan_arena(py), value->name);
    struct py_value *shape = evaluate_axes(py, EXPR_SIZE, value->shape, input);
    tensor_set_layout(py, view, shape,
                      value->strides ? evaluate_axes(py, EXPR_STRIDE, value->strides, input)
                                     : NULL);
    for (int i = 0; role == KILN_CONSTANT && i < view->rank; i++)
        if (!size_is_fixed(view->shape[i]) || !size_is_fixed(view->strides[i]))
            fail(KILN_ERROR_ARGUMENT, "the constant '%s' cannot depend on the inputs", value->name);
    return view;
}

static void declare(struct py *py, const struct addition *addition) {
    const kiln_plan_value *value = &addition->value;
    const struct py_node *name = parse(py, "name", value->name);
    if (name->count != 1 || name->items[0]->kind != NODE_NAME ||
        strcmp(name->items[0]->text, value->name) != 0)
        fail(KILN_ERROR_ARGUMENT, "\"%s\" is not a name", value->name);
    if (value->kind == KILN_ARG_DEFAULT || value->kind == KILN_ARG_TENSOR) {
        bind(py, value->name, tensor_value(py, declare_tensor(py, addition->role, value)));
        return;
    }
    bool is_number = value->kind == KILN_ARG_INT || value->kind == KILN_ARG_FLOAT ||
                     value->kind == KILN_ARG_BOOL;
    if (!is_number || addition->role != KILN_INPUT)
        fail(KILN_ERROR_ARGUMENT, "'%s' must be a tensor, or an input that is a number",
             value->name);
    struct port *port = trace_port(py, KILN_INPUT, value->name, value->kind);
    trace_number_input(py, tracer_of(py)->plan->inputs.count - 1, value->kind);
    bind(py, value->name, number_value(py, port->number));
}

kiln_status kiln_plan_declare(kiln_plan *plan, kiln_role role, const kiln_plan_value *value) {
    REQUIRE(plan);
    REQUIRE(value);
    struct addition addition = {declare, .role = role};
    TRY(SIZED_READ(&addition.value, value, kiln_plan_value));
    REQUIRE(addition.value.name);
    TRY(sized_check_flags(addition.value.reserved, 0, "kiln_plan_value.reserved"));
    if ((unsigned)role > KILN_TEMPORARY)
        return error_set(KILN_ERROR_ARGUMENT, "%d is no kiln_role", role);
    return add(plan, addition);
}

/* ---- Steps ---- */

static const kiln_config *copy_config(struct py *py, const kiln_config *config) {
    struct arena *arena = plan_arena(py);
    kiln_config *copy = arena_copy(arena, config, 1, sizeof *config);
    kiln_named *values = NEW_ARRAY(arena, kiln_named, config->value_count);
    for (uint32_t i = 0; i < config->value_count; i++) {
        if (!config->values || !config->values[i].name)
            fail(KILN_ERROR_ARGUMENT, "a value of the config has no name");
        trace_check(py, arg_check(&config->values[i].value));
        values[i] = (kiln_named){arena_string(arena, config->values[i].name),
                                 arg_copy(arena, &config->values[i].value)};
    }
    copy->values = values;
    copy->text = config->text ? arena_string(arena, config->text) : NULL;
    return copy;
}

static const kiln_launch_options *copy_options(struct py *py, const kiln_launch_options *options) {
    kiln_launch_options *copy = NEW(plan_arena(py), kiln_launch_options);
    trace_check(py, SIZED_READ(copy, options, kiln_launch_options));
    if (copy->config)
        copy->config = copy_config(py, copy->config);
    if (copy->extras)
        copy->extras = arena_copy(plan_arena(py), copy->extras, copy->extra_count, sizeof(int64_t));
    return copy;
}

static void add_launch(struct py *py, const struct addition *addition) {
    const kiln_launch_options *options = copy_options(py, addition->options);
    struct py_value *args = evaluate_list(py, parse(py, "launch", addition->texts[0]));
    trace_launch(py, addition->kernel, args->items, args->count, options);
}

kiln_status kiln_plan_add_launch(kiln_plan *plan, kiln_kernel *kernel, const char *args,
                                 const kiln_launch_options *options) {
    REQUIRE(plan);
    REQUIRE(kernel);
    REQUIRE(args);
    const kiln_kernel_info *info = kiln_kernel_describe(kernel);
    if (info->runtime != plan->runtime && info->runtime->device->kind != KILN_DEVICE_CPU)
        return error_set(KILN_ERROR_ARGUMENT, "%s is neither of the plan's runtime nor of a CPU's",
                         info->name);
    return add(plan, (struct addition){add_launch, .kernel = kernel, options, {args}});
}

static void add_copy(struct py *py, const struct addition *addition) {
    struct py_value *to = evaluate_one(py, "to", addition->texts[0]);
    trace_copy(py, to, evaluate_one(py, "source", addition->texts[1]));
}

kiln_status kiln_plan_add_copy(kiln_plan *plan, const char *to, const char *from) {
    REQUIRE(plan);
    REQUIRE(to);
    REQUIRE(from);
    return add(plan, (struct addition){add_copy, .texts = {to, from}});
}

static void add_fill(struct py *py, const struct addition *addition) {
    struct py_value *to = evaluate_one(py, "to", addition->texts[0]);
    trace_fill(py, to, evaluate_one(py, "number", addition->texts[1]));
}

kiln_status kiln_plan_add_fill(kiln_plan *plan, const char *to, const char *number) {
    REQUIRE(plan);
    REQUIRE(to);
    REQUIRE(number);
    return add(plan, (struct addition){add_fill, .texts = {to, number}});
}

static void add_call(struct py *py, const struct addition *addition) {
    struct py_args args = py_eval_args(tracer_of(py)->scope, parse(py, "call", addition->texts[1]));
    py_call(py, operator_value(py, addition->texts[0]), &args);
    tracer_refuse_missing(py);
}

kiln_status kiln_plan_add_call(kiln_plan *plan, const char *name, const char *args) {
    REQUIRE(plan);
    REQUIRE(name);
    REQUIRE(args);
    return add(plan, (struct addition){add_call, .texts = {name, args}});
}

static void finish(struct py *py, const struct addition *addition) {
    (void)addition;
    tracer_finish(py);
}

kiln_status kiln_plan_finish(kiln_plan *plan) {
    REQUIRE(plan);
    TRY(add(plan, (struct addition){.add = finish}));
    tracer_destroy(plan);
    return KILN_OK;
}

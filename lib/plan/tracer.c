/* Adding ports, storages and steps to a plan, and finishing it. */
#include "lib/plan/tracer.h"

#include "autotune/mirror.h"
#include "base/bits.h"
#include "base/heap.h"
#include "codegen/triton/kernel.h"
#include "codegen/triton/language.h"
#include "lib/arg.h"
#include "lib/kernel.h"

#include <string.h>

static void install(struct py *py, void *data) {
    (void)data;
    tl_install_world(py, &(struct tl_device){0});
    wrapper_install(py);
}

kiln_status tracer_create(kiln_plan *plan) {
    struct tracer *tracer = plan->tracer = heap_alloc(1, sizeof *tracer);
    if (!tracer)
        return KILN_ERROR_MEMORY;
    tracer->plan = plan;
    tracer->py = py_create(tracer);
    return tracer->py ? py_run(tracer->py, NULL, install, NULL) : error_no_memory();
}

void tracer_destroy(kiln_plan *plan) {
    if (plan->tracer && plan->tracer->py)
        py_destroy(plan->tracer->py);
    heap_free(plan->tracer);
    plan->tracer = NULL;
}

void trace_check(struct py *py, kiln_status status) {
    if (status != KILN_OK)
        py_fail(py, status, "%s", arena_string(py_arena(py), error_message()));
}

int trace_line(struct py *py) {
    const struct py_frame *frame = py_current_frame(py);
    return tracer_of(py)->file && frame && frame->node ? frame->node->line : 0;
}

const char *trace_place(struct py *py) {
    kiln_plan *plan = tracer_of(py)->plan;
    if (plan->info.path)
        return arena_format(&plan->arena, "%s:%d", plan->info.path, trace_line(py));
    return arena_format(&plan->arena, "step %d", plan->steps.count);
}

/* ---- Ports and storages ---- */

struct port *trace_port(struct py *py, kiln_role role, const char *name, kiln_arg_kind kind) {
    kiln_plan *plan = tracer_of(py)->plan;
    struct port *port = NEW(&plan->arena, struct port);
    port->info = (kiln_plan_value){
        .size = sizeof port->info, .kind = kind, .name = arena_string(&plan->arena, name)};
    __typeof__(plan->inputs) *ports = role == KILN_INPUT    ? &plan->inputs
                                      : role == KILN_OUTPUT ? &plan->outputs
                                                            : &plan->constants;
    PUSH(&plan->arena, *ports, port);
    return port;
}

struct view *trace_temporary(struct py *py, kiln_dtype dtype, bool on_host) {
    kiln_plan *plan = tracer_of(py)->plan;
    struct storage *storage = NEW(&plan->arena, struct storage);
    *storage = (struct storage){
        .number = plan->storages.count,
        .role = KILN_TEMPORARY,
        .on_host = on_host,
        .whole = {storage, dtype, -1, .offset = size_integer(&plan->arena, 0)},
        .place = trace_place(py),
        .first_step = -1,
        .last_step = -1,
    };
    PUSH(&plan->arena, plan->storages, storage);
    return &storage->whole;
}

void trace_tensor_port(struct py *py, struct port *port, kiln_role role) {
    const kiln_plan *plan = tracer_of(py)->plan;
    port->view = trace_temporary(py, port->info.dtype, port->info.device == KILN_ON_HOST);
    port->view->storage->role = role;
    port->view->storage->port =
        (role == KILN_INPUT ? plan->inputs.count : plan->constants.count) - 1;
    port->view->storage->place = port->info.name;
}

void trace_number_input(struct py *py, int input, kiln_arg_kind kind) {
    struct port *port = tracer_of(py)->plan->inputs.items[input];
    port->info.kind = kind;
    port->number =
        trace_symbol(py, size_of_slot(plan_arena(py), plan_number_slot(input), port->info.name));
}

const struct size *trace_symbol(struct py *py, const struct size *size) {
    kiln_plan *plan = tracer_of(py)->plan;
    PUSH(&plan->arena, plan->symbols, size);
    return size;
}

void trace_condition(struct py *py, const struct size *test) {
    kiln_plan *plan = tracer_of(py)->plan;
    if (!size_is_fixed(test))
        PUSH(&plan->arena, plan->conditions, (struct condition){test, trace_place(py)});
    else if (!py_truth(py, number_value(py, test)))
        py_raise(py, "AssertionError", "the sizes do not agree");
}

/* ---- Steps ---- */

static kiln_arg constant_of(struct py *py, struct py_value *value) {
    struct arena *arena = plan_arena(py);
    if (value->kind == PY_NONE)
        return kiln_none();
    if (value->kind == PY_STR)
        return kiln_string(arena_string(arena, value->string));
    if (value->kind == PY_UNKNOWN) /* such as torch.contiguous_format */
        return kiln_string(arena_string(arena, value->unknown.name));
    if (py_tuple_fields(py, value))
        return kiln_string(operator_device_is_host(py, value) ? "cpu" : "cuda");
    if (!mirror_as_dtype(py, value))
        py_fail(py, KILN_ERROR_UNSUPPORTED, "a step in a plan cannot take %s", py_repr(py, value));
    return kiln_type(mirror_as_dtype(py, value));
}

static const struct py_foreign_class operand_class = {.name = "operand"};

struct py_value *trace_wrap_operand(struct py *py, const struct operand *operand) {
    return py_foreign(py, &operand_class, arena_copy(py_arena(py), operand, 1, sizeof *operand));
}

static struct operand operand_at(struct py *py, struct py_value *value, int depth) {
    const struct operand *wrapped = py_foreign_data(value, &operand_class);
    if (wrapped)
        return *wrapped;
    struct operand operand = {.kind = OPERAND_SIZE, .name = "", .size = number_find(py, value)};
    if (operand.size)
        return operand;
    if (tensor_find(value)) {
        operand.kind = OPERAND_TENSOR;
        operand.view = tensor_view(py, value);
    } else if (py_is_sequence(value) && !py_tuple_fields(py, value)) {
        if (depth == ARG_MAX_DEPTH)
            py_fail(py, KILN_ERROR_LIMIT, "the tuple is past the limit on an argument (%d deep)",
                    ARG_MAX_DEPTH);
        py_charge(py, value->count);
        struct operand *items = NEW_ARRAY(plan_arena(py), struct operand, value->count);
        for (int i = 0; i < value->count; i++)
            items[i] = operand_at(py, value->items[i], depth + 1);
        operand.kind = OPERAND_TUPLE;
        operand.items = items;
        operand.count = value->count;
    } else {
        operand.kind = OPERAND_CONSTANT;
        operand.constant = constant_of(py, value);
    }
    return operand;
}

struct operand trace_operand(struct py *py, struct py_value *value) {
    return operand_at(py, value, 0);
}

static void note_use(struct view *view, void *data) {
    int step = *(int *)data;
    struct storage *storage = view->storage;
    storage->first_step = storage->first_step < 0 ? step : MIN(storage->first_step, step);
    storage->last_step = MAX(storage->last_step, step);
}

struct step *trace_step(struct py *py, enum step_kind kind, struct py_value *const *operands,
                        int count) {
    kiln_plan *plan = tracer_of(py)->plan;
    if (plan->steps.count == PLAN_MAX_STEPS)
        py_fail(py, KILN_ERROR_LIMIT, "the plan is past the limit of %d steps", PLAN_MAX_STEPS);
    struct step *step = NEW(&plan->arena, struct step);
    step->kind = kind;
    step->place = trace_place(py);
    for (int i = 0; i < count; i++)
        PUSH(&plan->arena, step->operands, trace_operand(py, operands[i]));
    operands_visit(step->operands.items, count, note_use, &plan->steps.count);
    PUSH(&plan->arena, plan->steps, step);
    return step;
}

struct step *trace_operator(struct py *py, enum step_kind kind, struct results results,
                            struct py_value *const *arguments, int count) {
    kiln_plan *plan = tracer_of(py)->plan;
    struct py_value *operands = py_tuple(py, NULL, results.count + count);
    for (int i = 0; i < operands->count; i++) {
        struct py_value *argument = i < results.count ? NULL : arguments[i - results.count];
        operands->items[i] = argument ? argument : py_none();
    }
    struct step *step = trace_step(py, kind, operands->items, operands->count);
    step->results = arena_copy(&plan->arena, &results, 1, sizeof results);
    bool is_apart = plan_is_apart(plan, tensor_view(py, arguments[0])->storage);
    for (int i = 0; i < step->operands.count; i++) {
        const struct view *view = step->operands.items[i].view;
        if (view && plan_is_apart(plan, view->storage) != is_apart)
            py_fail(py, KILN_ERROR_ARGUMENT, "the tensors of %s are on different devices",
                    py_native_name(py));
    }
    return step;
}

struct placing {
    struct py *py;
    const kiln_kernel *kernel;
    const char *parameter;
};

static void check_place(struct view *view, void *data) {
    const struct placing *placing = data;
    const kiln_plan *plan = tracer_of(placing->py)->plan;
    bool runs_apart = plan->has_gpu && placing->kernel->runtime != plan->runtime;
    if (plan_is_apart(plan, view->storage) != runs_apart)
        py_fail(placing->py, KILN_ERROR_ARGUMENT, "%s runs on the %s, but '%s' is %s",
                placing->kernel->info.name, runs_apart ? "CPU" : "GPU", placing->parameter,
                runs_apart ? "on the GPU" : "in the host's memory");
}

void trace_launch(struct py *py, kiln_kernel *kernel, struct py_value *const *args, int count,
                  const kiln_launch_options *options) {
    if (count > kernel->positional_count)
        py_fail(py, KILN_ERROR_ARGUMENT, "%s takes %d arguments, and is given %d",
                kernel->info.name, kernel->positional_count, count);
    struct step *step = trace_step(py, STEP_LAUNCH, args, count);
    step->kernel = kernel;
    step->options = options;
    for (int i = 0; i < count; i++) {
        const struct parameter *parameter = &kernel->parameters.items[kernel->positions[i]];
        struct operand *operand = &step->operands.items[i];
        operands_visit(operand, 1, check_place,
                       &(struct placing){py, kernel, parameter->info.name});
        if (operand->view && !view_dtype(operand->view) && parameter->rule.kind == RULE_POINTER)
            operand->view->storage->whole.dtype = parameter->rule.dtype;
        /* Inductor passes a placeholder for an argument that it has made the constant None. */
        if (kernel->info.category && parameter->rule.kind == RULE_CONSTEXPR &&
            parameter->value.kind == KILN_ARG_NONE && operand->size && size_is(operand->size, -1))
            *operand = (struct operand){.name = "", .constant = kiln_none()};
    }
}

static bool are_alike(const struct view *a, const struct view *b) {
    bool alike = a->rank == b->rank && view_dtype(a) == view_dtype(b);
    for (int i = 0; alike && i < a->rank; i++)
        alike = size_same(a->shape[i], b->shape[i]) && size_same(a->strides[i], b->strides[i]);
    return alike;
}

/* A temporary laid out as `model` is, but on the other device. */
static struct py_value *stage_for(struct py *py, const struct view *model) {
    struct view *stage = trace_temporary(py, view_dtype(model), !model->storage->on_host);
    stage->rank = model->rank;
    stage->shape = model->shape;
    stage->strides = model->strides;
    return tensor_value(py, stage);
}

/* Whether bytes between the elements may be overwritten. */
static bool owns_its_gaps(const struct view *view) {
    return view == &view->storage->whole && view->storage->role == KILN_TEMPORARY;
}

/* Only a run of bytes can cross between devices, so any rearranging is done where they arrive. */
void trace_copy(struct py *py, struct py_value *to, struct py_value *from) {
    const kiln_plan *plan = tracer_of(py)->plan;
    struct view *target = tensor_view(py, to);
    struct view *source = tensor_view(py, from);
    if (!view_dtype(source))
        source->storage->whole.dtype = view_dtype(target);
    if (plan_is_apart(plan, target->storage) != plan_is_apart(plan, source->storage) &&
        !(are_alike(target, source) && owns_its_gaps(target))) {
        struct py_value *stage = stage_for(py, source);
        trace_step(py, STEP_COPY, (struct py_value *[]){stage, from}, 2);
        from = stage;
    }
    trace_step(py, STEP_COPY, (struct py_value *[]){to, from}, 2);
}

void trace_fill(struct py *py, struct py_value *to, struct py_value *number) {
    tensor_view(py, to);
    number_size(py, number);
    trace_step(py, STEP_FILL, (struct py_value *[]){to, number}, 2);
}

/* ---- Finishing ---- */

struct typing {
    struct py *py;
    const struct step *step;
    kiln_dtype first;
};

/* Only a tensor that a step makes can take its type from another. */
static void settle_type(struct view *view, void *data) {
    struct typing *typing = data;
    struct storage *storage = view->storage;
    if (!view_dtype(view) && storage->role == KILN_TEMPORARY)
        storage->whole.dtype = typing->first;
    if (!view_dtype(view))
        fail(KILN_ERROR_UNSUPPORTED, "%s: the file never states the type of %s",
             typing->step->place,
             storage->role == KILN_TEMPORARY ? "the result, so the external needs `results`"
                                             : storage->place);
    typing->first = typing->first ? typing->first : view_dtype(view);
}

static void find_lifetimes(struct py *py, kiln_plan *plan) {
    for (int i = 0; i < plan->storages.count; i++)
        plan->storages.items[i]->first_step = plan->storages.items[i]->last_step = -1;
    for (int i = 0; i < plan->steps.count; i++) {
        const struct step *step = plan->steps.items[i];
        operands_visit(step->operands.items, step->operands.count, note_use, &i);
        operands_visit(step->operands.items, step->operands.count, settle_type,
                       &(struct typing){py, step, 0});
    }
    for (int i = 0; i < plan->outputs.count; i++) {
        struct view *view = plan->outputs.items[i]->view;
        if (view && !view_dtype(view))
            fail(KILN_ERROR_UNSUPPORTED, "%s: the file never states the type of output %d",
                 plan->info.path, i);
        if (view)
            note_use(view, &plan->steps.count);
    }
}

static const char *describe_axes(struct arena *arena, const struct size *const *sizes, int rank,
                                 const int64_t **fixed) {
    struct text text = {.arena = arena};
    int64_t *values = NEW_ARRAY(arena, int64_t, rank);
    for (int i = 0; i < rank; i++) {
        text_format(&text, "%s%s", i ? ", " : "", sizes[i]->text);
        values[i] = size_is_fixed(sizes[i]) ? size_integer_value(sizes[i], NULL) : -1;
    }
    *fixed = values;
    return text_string(&text);
}

static const kiln_plan_value *const *describe_ports(struct arena *arena, struct port **ports,
                                                    int count) {
    const kiln_plan_value **values = NEW_ARRAY(arena, const kiln_plan_value *, count);
    for (int i = 0; i < count; i++) {
        kiln_plan_value *info = &ports[i]->info;
        const struct view *view = ports[i]->view = ports[i]->number ? NULL : ports[i]->view;
        values[i] = info;
        if (!view)
            continue;
        info->dtype = view_dtype(view);
        info->device = view->storage->on_host ? KILN_ON_HOST : KILN_ON_RUNTIME;
        if (view->rank < 0)
            continue;
        info->rank = (uint32_t)view->rank;
        info->shape = describe_axes(arena, view->shape, view->rank, &info->fixed_shape);
        info->strides = describe_axes(arena, view->strides, view->rank, &info->fixed_strides);
    }
    return values;
}

static void list_kernels(struct py *py, kiln_plan *plan) {
    VECTOR(kiln_kernel *) kernels = {0};
    struct map seen = {0};
    for (int i = 0; i < plan->steps.count; i++) {
        kiln_kernel *kernel = plan->steps.items[i]->kernel;
        void **slot = map_slot(py_arena(py), &seen, &kernel, sizeof(kiln_kernel *));
        if (kernel && !*slot)
            PUSH(&plan->arena, kernels, kernel);
        *slot = kernel;
    }
    plan->info.kernels = kernels.items;
    plan->info.kernel_count = (uint32_t)kernels.count;
}

void tracer_refuse_missing(struct py *py) {
    const kiln_plan *plan = tracer_of(py)->plan;
    struct text missing = {.arena = py_arena(py)};
    for (int i = 0; i < plan->externals.count; i++) {
        const kiln_external *external = plan->externals.items[i];
        for (int k = 0; !external->function && k < plan->imports.count; k++) {
            const kiln_plan_import *import = plan->imports.items[k];
            if (strcmp(import->name, external->name) != 0)
                continue;
            text_format(&missing, "%s%s", missing.length ? ", " : "", import->name);
            if (import->line)
                text_format(&missing, " (line %u)", import->line);
        }
    }
    if (missing.length && !(plan->flags & KILN_PLAN_DESCRIBE_ONLY))
        fail(KILN_ERROR_NOT_FOUND, "%s needs the host to give it externals: %s",
             plan->info.path ? plan->info.path : "the plan", missing.bytes);
}

void tracer_finish(struct py *py) {
    kiln_plan *plan = tracer_of(py)->plan;
    kiln_plan_info *info = &plan->info;
    tracer_refuse_missing(py);
    find_lifetimes(py, plan);
    list_kernels(py, plan);
    info->inputs = describe_ports(&plan->arena, plan->inputs.items, plan->inputs.count);
    info->outputs = describe_ports(&plan->arena, plan->outputs.items, plan->outputs.count);
    info->constants = describe_ports(&plan->arena, plan->constants.items, plan->constants.count);
    info->imports = plan->imports.items;
    info->size = sizeof *info;
    info->runtime = plan->runtime;
    info->step_count = (uint32_t)plan->steps.count;
    info->input_count = (uint32_t)plan->inputs.count;
    info->output_count = (uint32_t)plan->outputs.count;
    info->constant_count = (uint32_t)plan->constants.count;
    info->import_count = (uint32_t)plan->imports.count;
}

#include "codegen/triton/metrics.h"

#include "base/bits.h"
#include "base/map.h"
#include "codegen/triton/describe.h"

#include <string.h>

struct counter {
    struct py *py;
    const struct tl_kernel *kernel;
    struct tl_metrics *metrics;
    struct py_frame *frame;
    struct map addresses; /* the digests of those seen */
    struct py_value *load, *store, *atomic_add;
};

/* The leftmost name in `in_ptr0 + (x0 + 1)`. */
static int base_parameter(const struct tl_kernel *kernel, const struct py_node *address) {
    while (address->kind == NODE_BINARY)
        address = address->left;
    return address->kind == NODE_NAME ? tl_find_parameter(kernel, address->text) : -1;
}

static void note_address(struct counter *counter, const struct py_node *call) {
    int parameter = call->count ? base_parameter(counter->kernel, call->items[0]) : -1;
    if (parameter < 0)
        return;
    struct hasher hasher;
    hasher_start(&hasher);
    py_node_hash(&hasher, call->items[0]);
    struct digest digest = hasher_finish(&hasher);
    void **seen = map_slot(py_arena(counter->py), &counter->addresses, &digest, sizeof digest);
    counter->metrics->index_counts[parameter] += *seen == NULL;
    *seen = counter;
}

static bool is_global_path(const struct counter *counter, const struct py_node *node) {
    while (node->kind == NODE_ATTRIBUTE)
        node = node->value;
    return node->kind == NODE_NAME && tl_find_parameter(counter->kernel, node->text) < 0;
}

/* A call counts by what it calls, so `tl.load`, `L.load` and an imported `load` are all one. */
static void count_call(struct counter *counter, const struct py_node *call) {
    const char *name = tl_called_name(call);
    bool may_count = call->callee->kind == NODE_NAME || strcmp(name, "load") == 0 ||
                     strcmp(name, "store") == 0 || strcmp(name, "atomic_add") == 0;
    if (!may_count || !is_global_path(counter, call->callee))
        return;
    struct py_value *callee = tl_try_eval(counter->frame, call->callee);
    if (!callee || callee->kind != PY_NATIVE)
        return;
    if (callee->native == counter->load->native)
        counter->metrics->loads++;
    else if (callee->native == counter->store->native)
        counter->metrics->stores++;
    else if (callee->native == counter->atomic_add->native)
        counter->metrics->atomic_adds++;
    else
        return;
    note_address(counter, call);
}

static int numel_axis(const char *name) {
    static const char *const names[TL_AXIS_COUNT] = {"xnumel", "ynumel", "znumel", "r0_numel",
                                                     "r1_numel"};
    for (int axis = 0; axis < TL_AXIS_COUNT; axis++)
        if (strcmp(name, names[axis]) == 0)
            return axis;
    return strcmp(name, "rnumel") == 0 ? TL_AXIS_R0 : -1;
}

static void note_numel(struct tl_metrics *metrics, const struct py_node *assignment) {
    const struct py_node *target = assignment->items[0];
    const struct py_node *value = assignment->value;
    int axis = target->kind == NODE_NAME ? numel_axis(target->text) : -1;
    bool is_size = value->kind == NODE_INT && !value->is_big && value->integer <= INT64_MAX;
    if (axis >= 0 && is_size && metrics->numels[axis] < 0)
        metrics->numels[axis] = (int64_t)value->integer;
}

static void count_node(struct counter *counter, const struct py_node *node) {
    if (node->kind == NODE_CALL)
        count_call(counter, node);
    else if (node->kind == NODE_FOR)
        counter->metrics->loops++;
    else if (node->kind == NODE_ASSIGN)
        note_numel(counter->metrics, node);
    for (int i = 0; i < py_child_count(node); i++)
        if (py_child(node, i))
            count_node(counter, py_child(node, i));
}

static void read_metadata(struct py *py, struct tl_metrics *metrics,
                          const struct tl_inductor *inductor) {
    static const char *const categories[] = {"foreach",   "persistent_reduction", "pointwise",
                                             "reduction", "split_scan",           "template"};
    for (int i = 0; i < COUNT_OF(categories); i++)
        if (strcmp(inductor->category, categories[i]) == 0)
            metrics->category = categories[i];
    if (ends_with(metrics->category, "reduction"))
        metrics->reduction_hint = inductor->reduction_hint;
    metrics->has_axes = metrics->numel_parameters[TL_AXIS_X] >= 0 &&
                        strcmp(inductor->category, "user_autotune") != 0 &&
                        !tl_entry(py, inductor->inductor_meta, "combo_grid_meta");
    struct py_value *hints = tl_entry(py, inductor->arguments, "size_hints");
    metrics->size_hints = hints ? py_repr(py, hints) : NULL;
    struct py_value *gigabytes = tl_entry(py, inductor->inductor_meta, "kernel_num_gb");
    if (gigabytes)
        metrics->gigabytes = py_as_double(py, gigabytes);
}

/* The product of the sizes of the axes; negative if one is not known. */
static double launch_elements(const struct tl_metrics *metrics, const struct tl_amount *arguments) {
    double total = 1;
    for (int axis = 0; axis < TL_AXIS_COUNT && total >= 0; axis++) {
        int parameter = metrics->numel_parameters[axis];
        if (metrics->numels[axis] >= 0)
            total *= (double)metrics->numels[axis];
        else if (parameter >= 0)
            total *= arguments[parameter].count;
    }
    return total;
}

static int times_counted(const char *parameter) {
    if (starts_with(parameter, "ws_ptr") || starts_with(parameter, "semaphores_ptr"))
        return 0;
    return starts_with(parameter, "in_out_ptr") ? 2 : 1;
}

/* A buffer larger than the launch is taken to be sliced. */
double tl_inductor_bytes(const struct tl_kernel *kernel, const struct tl_amount *arguments) {
    const struct tl_metrics *metrics = kernel->metrics;
    double total = metrics->has_axes ? launch_elements(metrics, arguments) : -1;
    if (total < 0)
        return -1;
    double bytes = 0;
    for (int i = 0; i < kernel->parameter_count; i++) {
        double elements = arguments[i].count;
        if (elements > total)
            elements = total * MAX(metrics->index_counts[i], 1);
        bytes += elements * arguments[i].width * times_counted(kernel->parameters[i].name);
    }
    return bytes;
}

static struct tl_amount amount_of(struct py *py, struct py_value *value) {
    if (value->kind != PY_INSTANCE)
        return (struct tl_amount){.count = py_is_int(value) ? (double)value->integer : -1};
    return (struct tl_amount){py_as_double(py, py_getattr(py, value, "elements")),
                              (int)py_as_int64(py, py_getattr(py, value, "itemsize"))};
}

/* Inductor can end a file with a benchmark, whose get_args gives a real call's arguments. */
static void measure_benchmark(struct py *py, void *data) {
    const struct counter *counter = data;
    const struct tl_kernel *kernel = counter->kernel;
    struct py_value *get_args = py_global(py, kernel->module, "get_args");
    if (!get_args)
        return;
    const struct py_value *values = py_items(py, py_call_with(py, get_args, NULL, 0));
    struct tl_amount *amounts = NEW_ARRAY(py_arena(py), struct tl_amount, kernel->parameter_count);
    for (int i = 0; i < kernel->parameter_count; i++)
        amounts[i] = amount_of(py, i < values->count ? values->items[i] : py_none());
    double bytes = tl_inductor_bytes(kernel, amounts);
    if (bytes >= 0)
        counter->metrics->gigabytes = bytes / 1e9;
}

void tl_count_metrics(struct py *py, struct tl_kernel *kernel) {
    struct tl_metrics *metrics = NEW(py_arena(py), struct tl_metrics);
    kernel->metrics = metrics;
    metrics->category = "unknown";
    metrics->gigabytes = -1;
    metrics->lines = kernel->node->end_line - kernel->node->line + 1;
    metrics->index_counts = NEW_ARRAY(py_arena(py), int, kernel->parameter_count);
    for (int axis = 0; axis < TL_AXIS_COUNT; axis++)
        metrics->numels[axis] = metrics->numel_parameters[axis] = -1;
    for (int i = 0; i < kernel->parameter_count; i++)
        if (numel_axis(kernel->parameters[i].name) >= 0)
            metrics->numel_parameters[numel_axis(kernel->parameters[i].name)] = i;
    if (kernel->inductor)
        read_metadata(py, metrics, kernel->inductor);
    struct counter counter = {
        .py = py,
        .kernel = kernel,
        .metrics = metrics,
        .frame = py_module_frame(py, kernel->module),
        .load = py_import_member(py, "triton.language.load"),
        .store = py_import_member(py, "triton.language.store"),
        .atomic_add = py_import_member(py, "triton.language.atomic_add"),
    };
    count_node(&counter, kernel->node->body);
    if (metrics->has_axes && metrics->gigabytes < 0)
        tl_attempt(py, measure_benchmark, &counter);
}

/* Checking what the host gives a plan. Every run does this, so it allocates nothing. */
#include "base/dtype.h"
#include "lib/arg.h"
#include "lib/plan/layout.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* What is being checked. */
struct subject {
    const kiln_plan *plan;
    const char *role;
    const struct port *port;
    const kiln_arg *arg;
};

PRINTF_LIKE(2)
_Noreturn static void refuse(const struct subject *subject, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_list(KILN_ERROR_ARGUMENT, format, arguments);
    va_end(arguments);
    fail(KILN_ERROR_ARGUMENT, "%s '%s' %s", subject->role, subject->port->info.name,
         error_message());
}

struct binding binding_create(struct arena *arena, const kiln_plan *plan) {
    if (plan->tracer)
        fail(KILN_ERROR_ARGUMENT, "the plan is not finished");
    return (struct binding){
        .slots = NEW_ARRAY(arena, const kiln_arg *, plan_tensor_slot(plan->inputs.count)),
        .numbers = NEW_ARRAY(arena, kiln_arg, plan->inputs.count),
        .key = NEW_ARRAY(arena, int64_t, plan->symbols.count),
    };
}

/* ---- Kinds, types and devices ---- */

static void check_sound(const struct subject *subject) {
    if (arg_check(subject->arg) != KILN_OK)
        refuse(subject, "is malformed: %s", error_message());
}

_Noreturn static void refuse_kind(const struct subject *subject) {
    kiln_arg wanted = {.kind = (uint8_t)subject->port->info.kind};
    refuse(subject, "is %s, and the plan needs %s", arg_kind_name(subject->arg),
           arg_kind_name(&wanted));
}

static void check_device(const struct subject *subject) {
    const kiln_plan *plan = subject->plan;
    int own = plan->has_gpu ? KILN_ON_GPU(plan->runtime->device->ordinal) : KILN_ON_HOST;
    int places[] = {subject->arg->device == KILN_ON_RUNTIME ? own : subject->arg->device,
                    subject->port->info.device == KILN_ON_RUNTIME ? own : KILN_ON_HOST};
    if (places[0] == places[1])
        return;
    char names[2][32] = {"the host", "the host"};
    for (int i = 0; i < 2; i++)
        if (places[i] != KILN_ON_HOST)
            snprintf(names[i], sizeof names[i], "GPU %" PRId64, (int64_t)places[i] - 1);
    refuse(subject, "is on %s, and the plan needs it on %s", names[0], names[1]);
}

static void check_memory(const struct subject *subject, bool needs_address) {
    const kiln_arg *arg = subject->arg;
    kiln_dtype wanted = subject->port->info.dtype;
    if (arg->kind != KILN_ARG_TENSOR && arg->kind != KILN_ARG_BUFFER)
        refuse_kind(subject);
    if (wanted && arg->dtype != wanted)
        refuse(subject, "has type %s, and the plan needs %s", kiln_dtype_name(arg->dtype),
               kiln_dtype_name(wanted));
    check_device(subject);
    if (needs_address && !arg->as.data && arg_elements(arg))
        refuse(subject, "has elements, but its address is NULL");
    if (arg->as.u & (kiln_dtype_size(arg->dtype) - 1))
        refuse(subject, "is at %p, which is not aligned for %s", arg->as.data,
               kiln_dtype_name(arg->dtype));
}

static kiln_arg number_of(const struct subject *subject) {
    const kiln_arg *arg = subject->arg;
    kiln_arg_kind wanted = subject->port->info.kind;
    bool is_integer = arg->kind == KILN_ARG_INT || (arg->kind == KILN_ARG_UINT && arg->as.i >= 0);
    if (is_integer && wanted != KILN_ARG_BOOL)
        return wanted == KILN_ARG_INT ? kiln_int(arg->as.i) : kiln_float((double)arg->as.i);
    if (arg->kind != wanted)
        refuse_kind(subject);
    return wanted == KILN_ARG_BOOL ? kiln_bool(arg->as.i != 0) : kiln_float(arg->as.f);
}

/* With no address, as when only measuring, the element counts as zero. */
static kiln_arg element_of(const kiln_arg *tensor) {
    kiln_dtype dtype = tensor->dtype;
    int64_t bits = 0;
    if (tensor->as.data && arg_elements(tensor))
        memcpy(&bits, tensor->as.data, kiln_dtype_size(dtype));
    double real = element_decode(dtype, (const unsigned char *)&bits);
    if (dtype_is_float(dtype))
        return kiln_float(real);
    if (dtype == KILN_BOOL)
        return kiln_bool(bits != 0);
    return kiln_int(kiln_dtype_size(dtype) == sizeof bits ? bits : (int64_t)real);
}

/* ---- Layouts ---- */

struct axes_text {
    char bytes[KILN_PLAN_MAX_RANK * 22 + 8];
};

static struct axes_text describe_axes(const kiln_arg *memory,
                                      int64_t (*axis_of)(const kiln_arg *memory, int axis)) {
    struct axes_text text = {""};
    int length = 0;
    for (int i = 0; i < arg_rank(memory) && i < KILN_PLAN_MAX_RANK; i++)
        length += snprintf(text.bytes + length, sizeof text.bytes - (size_t)length, "%s%" PRId64,
                           i ? ", " : "", axis_of(memory, i));
    return text;
}

_Noreturn static void refuse_axes(const struct subject *subject, const kiln_arg *wanted,
                                  bool in_shape) {
    int64_t (*axis_of)(const kiln_arg *, int) = in_shape ? arg_size : arg_stride;
    const char *formula = in_shape ? subject->port->info.shape : subject->port->info.strides;
    struct axes_text given = describe_axes(subject->arg, axis_of);
    struct axes_text needed = describe_axes(wanted, axis_of);
    bool is_fixed = strcmp(formula, needed.bytes) == 0;
    refuse(subject, "has %s (%s), and the plan needs (%s%s%s)", in_shape ? "shape" : "strides",
           given.bytes, is_fixed ? "" : formula, is_fixed ? "" : ") = (", needed.bytes);
}

/* The stride of an axis with one element means nothing, nor any in a tensor with none. */
static void check_layout(const struct subject *subject, const kiln_arg *wanted) {
    const kiln_arg *arg = subject->arg;
    bool shape_differs = arg_rank(arg) != wanted->rank;
    bool strides_differ = false;
    for (int i = 0; i < wanted->rank && !shape_differs; i++) {
        shape_differs = arg_size(arg, i) != wanted->shape[i];
        strides_differ |= wanted->shape[i] > 1 && arg_stride(arg, i) != wanted->strides[i];
    }
    if (shape_differs || (strides_differ && arg_elements(arg)))
        refuse_axes(subject, wanted, shape_differs);
}

static void check_stated_layout(const struct subject *subject, const kiln_arg *const *slots) {
    const struct view *view = subject->port->view;
    int64_t shape[KILN_PLAN_MAX_RANK];
    int64_t strides[KILN_PLAN_MAX_RANK];
    for (int i = 0; i < view->rank; i++) {
        shape[i] = size_integer_value(view->shape[i], slots);
        strides[i] = size_integer_value(view->strides[i], slots);
    }
    kiln_arg wanted = kiln_tensor(NULL, view_dtype(view), view->rank, shape, strides);
    check_layout(subject, &wanted);
}

/* ---- The three roles ---- */

static bool has_layout(const struct port *port) {
    return port->view && port->view->rank >= 0;
}

static void bind_input(struct binding *binding, const struct subject *subject, int input,
                       bool is_run) {
    const struct port *port = subject->port;
    const kiln_arg *arg = subject->arg;
    check_sound(subject);
    binding->slots[plan_tensor_slot(input)] = arg;
    binding->slots[plan_number_slot(input)] = &binding->numbers[input];
    if (port->number)
        binding->numbers[input] = number_of(subject);
    else if (port->info.kind == KILN_ARG_TENSOR)
        check_memory(subject, is_run);
    if (has_layout(port) && arg_rank(arg) != port->view->rank)
        refuse(subject, "has shape (%s), and the plan needs (%s)",
               describe_axes(arg, arg_size).bytes, port->info.shape);
    if (port->is_read)
        binding->numbers[input] = element_of(arg);
}

/* One input's layout may depend on any other, so layouts wait until all are bound. */
void binding_fill(struct binding *binding, const kiln_plan *plan, const kiln_arg *inputs,
                  uint32_t count, bool is_run) {
    struct port *const *ports = plan->inputs.items;
    if (count != (uint32_t)plan->inputs.count || (count && !inputs))
        fail(KILN_ERROR_ARGUMENT, "the plan takes %d inputs, and was given %u", plan->inputs.count,
             inputs ? count : 0);
    for (int i = 0; i < plan->inputs.count; i++)
        bind_input(binding, &(struct subject){plan, "input", ports[i], &inputs[i]}, i, is_run);
    for (int i = 0; i < plan->inputs.count; i++)
        if (has_layout(ports[i]))
            check_stated_layout(&(struct subject){plan, "input", ports[i], &inputs[i]},
                                binding->slots);
    for (int i = 0; i < plan->symbols.count; i++)
        binding->key[i] = size_value(plan->symbols.items[i], binding->slots).i;
}

void binding_check_constant(const kiln_plan *plan, const struct port *port, const kiln_arg *arg) {
    struct subject subject = {plan, "constant", port, arg};
    check_sound(&subject);
    check_memory(&subject, true);
    if (has_layout(port))
        check_stated_layout(&subject, NULL);
}

void binding_check_output(const kiln_plan *plan, const struct port *port, const kiln_arg *wanted,
                          const kiln_arg *arg) {
    struct subject subject = {plan, "output", port, arg};
    check_sound(&subject);
    check_memory(&subject, true);
    if (arg->kind == KILN_ARG_TENSOR)
        check_layout(&subject, wanted);
    else if (arg->count < arg_extent(wanted))
        refuse(&subject, "has %" PRId64 " elements, and the plan needs %" PRId64, arg->count,
               arg_extent(wanted));
}

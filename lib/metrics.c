/* What a kernel's source says of it, and what one launch of it costs. */
#include "codegen/triton/metrics.h"

#include "base/api.h"
#include "base/bits.h"
#include "base/floats.h"
#include "base/heap.h"
#include "lib/arg.h"
#include "lib/tune/tuning.h"
#include "lib/variant.h"

kiln_status kiln_kernel_metrics(const kiln_kernel *kernel, kiln_metrics *metrics) {
    REQUIRE(kernel);
    REQUIRE(metrics);
    const struct tl_kernel *source = kernel_triton_source(kernel);
    if (!source)
        return error_set(KILN_ERROR_UNSUPPORTED, "%s: only a Triton kernel has these metrics",
                         kernel->info.name);
    const struct tl_metrics *counted = source->metrics;
    kiln_metrics result = {
        .line_of_code = (uint32_t)counted->lines,
        .kernel_category = counted->category,
        .size_hints = counted->size_hints ? counted->size_hints : "",
        .reduction_hint = counted->reduction_hint ? counted->reduction_hint : "",
        .num_load = (uint32_t)counted->loads,
        .num_store = (uint32_t)counted->stores,
        .num_for_loop = (uint32_t)counted->loops,
        .num_atomic_add = (uint32_t)counted->atomic_adds,
        .num_args = source->parameter_count,
        .xnumel = counted->numels[TL_AXIS_X],
        .ynumel = counted->numels[TL_AXIS_Y],
        .rnumel = counted->numels[TL_AXIS_R0],
        .kernel_args_num_gb = counted->gigabytes,
    };
    return SIZED_WRITE(metrics, &result, kiln_metrics);
}

/* A strided tensor holds fewer elements than it spans, and a broadcast one spans fewer. */
static int64_t elements_of(const kiln_arg *arg) {
    int64_t extent = arg_extent(arg);
    int64_t count = arg->kind == KILN_ARG_BUFFER ? extent : 1;
    for (int axis = 0; arg->kind != KILN_ARG_BUFFER && axis < arg->rank; axis++)
        if (__builtin_mul_overflow(count, arg->shape[axis], &count))
            return extent;
    return MIN(count, extent);
}

static struct tl_amount amount_of(const kiln_arg *arg) {
    if (arg_is_memory(arg))
        return (struct tl_amount){(double)elements_of(arg), (int)kiln_dtype_size(arg->dtype)};
    bool is_integer = arg->kind == KILN_ARG_INT || arg->kind == KILN_ARG_UINT;
    return (struct tl_amount){.count = is_integer ? (double)arg->as.i : -1};
}

/* Where Inductor has a figure of its own for the bytes, that is the one to give. */
static kiln_status follow_inductor(const struct call *call, int64_t *bytes) {
    const struct tl_kernel *source = kernel_triton_source(call->kernel);
    if (!source || !source->inductor)
        return KILN_OK;
    struct tl_amount *amounts = heap_alloc((size_t)source->parameter_count, sizeof *amounts);
    if (!amounts)
        return KILN_ERROR_MEMORY;
    for (int slot = 0; slot < source->parameter_count; slot++)
        amounts[slot] = amount_of(call->slots[slot]);
    double figure = tl_inductor_bytes(source, amounts);
    heap_free(amounts);
    if (figure >= 0 && figure < 0x1p63)
        *bytes = (int64_t)figure;
    return KILN_OK;
}

/* Each becomes one pointer parameter, in this order. */
static void list_buffers(const kiln_arg *arg, int64_t *sizes, int *count) {
    if (arg_is_memory(arg))
        sizes[(*count)++] = elements_of(arg) * kiln_dtype_size(arg->dtype);
    for (int64_t i = 0; arg->kind == KILN_ARG_TUPLE && i < arg->count; i++)
        list_buffers(&arg->as.items[i], sizes, count);
}

static kiln_status write_cost(const struct call *call, const struct variant *variant,
                              const int64_t grid[3], kiln_cost *result) {
    struct specialization specialization;
    SPECIALIZE(&specialization, call, variant->info.config, variant->which);
    int64_t *sizes = heap_alloc((size_t)specialization.param_count, sizeof *sizes);
    if (!sizes)
        return KILN_ERROR_MEMORY;
    struct ir_cost_inputs inputs = {.params = specialization.words,
                                    .param_count = specialization.param_count,
                                    .buffer_bytes = sizes,
                                    .grid = {grid[0], grid[1], grid[2]}};
    for (int slot = 0; slot < call->kernel->parameter_count; slot++)
        list_buffers(call->slots[slot], sizes, &inputs.buffer_count);
    struct ir_cost cost;
    struct float_mode mode; /* an unknown amount is a NaN, on which the host's mode may trap */
    floats_enter(&mode);
    kiln_status status = ir_cost_evaluate(variant->program->binary.cost, &inputs, &cost);
    if (status == KILN_OK)
        status = follow_inductor(call, &cost.bytes);
    floats_leave(&mode);
    heap_free(sizes);
    TRY(status);
    kiln_cost whole = {.bytes = cost.bytes, .flops = cost.flops};
    return SIZED_WRITE(result, &whole, kiln_cost);
}

struct question {
    const int64_t *grid;
    kiln_cost *cost;
};

static kiln_status compile_and_cost(const struct call *call, const kiln_config *config,
                                    void *data) {
    const struct question *question = data;
    const struct variant *variant = NULL;
    TRY(variant_get(call, config, 0, &variant));
    return write_cost(call, variant, question->grid, question->cost);
}

kiln_status kiln_kernel_cost(kiln_kernel *kernel, const kiln_arg *args, uint32_t count,
                             const kiln_launch_options *options, kiln_cost *cost) {
    REQUIRE(kernel);
    REQUIRE(cost);
    TRY(SIZED_WRITE(cost, &(kiln_cost){0}, kiln_cost));
    kiln_resolution resolution = {.size = sizeof resolution};
    TRY(kiln_kernel_resolve(kernel, args, count, options, &resolution));
    kiln_launch_options resolved;
    TRY(SIZED_READ(&resolved, options, kiln_launch_options));
    resolved.config = resolution.config;
    struct call call;
    void *room = alloca(call_room(kernel));
    TRY(call_bind(&call, room, kernel, NULL, args, count, &resolved));
    return tuning_apply(&call, compile_and_cost, &(struct question){resolution.grid, cost});
}

kiln_status kiln_event_cost(const kiln_event *event, kiln_cost *cost) {
    REQUIRE(event);
    REQUIRE(cost);
    TRY(SIZED_WRITE(cost, &(kiln_cost){0}, kiln_cost));
    if (!event->call || !event->binary)
        return error_set(KILN_ERROR_ARGUMENT, "only a launch's enter and exit events have a cost");
    struct call call = {.kernel = event->kernel,
                        .options = &call_no_options,
                        .slots = (const kiln_arg **)event->call->args};
    const char *info = (const char *)event->binary;
    const struct variant *variant = (const void *)(info - offsetof(struct variant, info));
    return write_cost(&call, variant, event->grid, cost);
}

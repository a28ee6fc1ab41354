/* A launch, from the host's arguments to the device:
 *
 *     bind (call.c) -> config and grid (tune/) -> specialise -> variant -> hooks -> device
 *
 * When all is warm, that reads the kernel and writes only to the stack. kiln_launch, in shortcut.c,
 * skips to the variant, or to the device's job, when it can. */
#include "lib/launch.h"

#include "base/api.h"
#include "base/fork.h"
#include "base/hint.h"
#include "lib/mailbox.h"
#include "lib/native/block.h"
#include "lib/overlap.h"
#include "lib/tensor_map.h"
#include "lib/tune/tuning.h"

#include <inttypes.h>
#include <string.h>

/* What launch_call was asked for. */
struct request {
    const struct call *call;
    const kiln_config *config;
    const int64_t *grid;
    unsigned which;
    uint32_t flags;
};

/* With an axis of zero, a grid is empty however large the others are. */
OUT_OF_LINE kiln_status launch_check_grid(const kiln_kernel *kernel, const int64_t grid[3]) {
    const uint32_t *limit = kernel->runtime->device->grid_limit;
    for (int axis = 0; axis < 3; axis++)
        if (grid[axis] < 0)
            return error_set(KILN_ERROR_ARGUMENT,
                             "%s: axis %d of the grid is negative (%" PRId64 ")", kernel->info.name,
                             axis, grid[axis]);
    for (int axis = 0; axis < 3 && grid[0] && grid[1] && grid[2]; axis++)
        if (grid[axis] > limit[axis])
            return error_set(KILN_ERROR_RESOURCES,
                             "%s: axis %d of the grid is %" PRId64 ", and the limit is %u",
                             kernel->info.name, axis, grid[axis], limit[axis]);
    return KILN_OK;
}

struct order {
    struct device *device;
    const struct device_launch *job;
};

static kiln_status place_order(void *data) {
    const struct order *order = data;
    return order->device->ops->launch(order->device, order->job);
}

kiln_status launch_watched(const struct call *call, const struct variant *variant,
                           const struct device_launch *job, uint32_t flags) {
    struct device *device = call->kernel->runtime->device;
    kiln_call view = call_view(call, variant->info.config);
    /* The legacy stream cannot be captured. */
    bool capturing = call->stream && device->ops->is_capturing(device, call->stream);
    kiln_event event = variant->event;
    event.flags = flags | (capturing ? KILN_CAPTURING : 0);
    event.tag = call->options->tag;
    event.call = &view;
    event.stream = call->stream;
    for (int axis = 0; axis < 3; axis++)
        event.grid[axis] = job->grid[axis];
    memcpy(event.block, job->block.threads, sizeof event.block);
    event.shared_bytes = job->block.shared_bytes;
    if (!call->witness)
        return completions_launch(&event, place_order, &(struct order){device, job});
    call->witness->note(call->witness->data, &event);
    return device->ops->launch(device, job);
}

static inline struct device_block block_of(const struct launch_record *record) {
    return (struct device_block){{record->threads, 1, 1}, record->shared_bytes};
}

static inline struct device_launch job_of(const struct call *call, const struct variant *variant,
                                          const int64_t grid[3], void **params,
                                          struct device_block block) {
    const kiln_launch_options *options = call->options;
    return (struct device_launch){
        .code = &variant->program->code,
        .record = &variant->program->binary.facts.record,
        .params = params,
        .stream = call->stream,
        .grid = {(uint32_t)grid[0], (uint32_t)grid[1], (uint32_t)grid[2]},
        .block = block,
        .cluster = {options->cluster[0], options->cluster[1], options->cluster[2]},
        .flags = (options->flags & (KILN_COOPERATIVE | KILN_DEPENDENT)) |
                 call->kernel->options.launch_flags,
    };
}

/* Whether a launch has nothing to check or to add, once its grid is known to be within bounds. */
static inline bool is_self_contained(const struct launch_record *record) {
    return record->threads && !record->has_asserts && !record->tensor_map_count &&
           !record->guard_length;
}

bool launch_prepare(const struct call *call, const struct variant *variant, const int64_t grid[3],
                    struct device_launch *job) {
    const struct launch_record *record = &variant->program->binary.facts.record;
    *job = job_of(call, variant, grid, NULL, block_of(record));
    return is_self_contained(record) && launch_grid_is_within(grid, record->grid_limit);
}

static IN_LINE kiln_status submit(const struct request *request, const struct variant *variant,
                                  void **params, struct device_block block) {
    struct device_launch job = job_of(request->call, variant, request->grid, params, block);
    return launch_job(request->call, variant, &job, request->flags);
}

static OUT_OF_LINE kiln_status submit_native(const struct request *request,
                                             const struct variant *variant,
                                             const struct specialization *specialization) {
    struct device_block block;
    TRY(block_evaluate(request->call, request->config, &variant->program->code, &block));
    block_pass_parameters(request->call, specialization);
    return submit(request, variant, specialization->params, block);
}

static kiln_status launch_other(const struct request *request, unsigned which) {
    return launch_call(request->call, request->config, request->grid, which, request->flags);
}

/* The variant counts on something that is not so of this launch. */
static OUT_OF_LINE kiln_status launch_general(const struct request *request) {
    if (request->which & VARIANT_GENERAL)
        return error_set(KILN_ERROR_INTERNAL, "%s: its general binary cannot serve this launch",
                         request->call->kernel->info.name);
    return launch_other(request, VARIANT_GENERAL);
}

/* For a binary that takes hidden parameters, or counts on what only a launch can show. */
static OUT_OF_LINE kiln_status submit_with_help(const struct request *request,
                                                const struct variant *variant,
                                                const struct specialization *specialization) {
    const struct binary *binary = &variant->program->binary;
    const struct launch_record *record = &binary->facts.record;
    struct device *device = variant->kernel->runtime->device;
    struct host_launch launch = {specialization->words, specialization->param_count, request->grid};
    if (record->guard_length &&
        host_code_run(record->guard, record->guard_length, &launch).least < 0)
        return launch_general(request);
    void **hidden = specialization->params + specialization->param_count;
    if (record->has_asserts) {
        *hidden++ = &device->mailbox_address;
        *hidden++ = (void *)&variant->first_site;
    }
    struct tensor_map maps[MAX_TENSOR_MAPS];
    for (uint32_t i = 0; i < record->tensor_map_count; i++) {
        if (!tensor_map_make(device, &binary->tensor_maps[i], &launch, &maps[i]))
            return launch_general(request);
        *hidden++ = &maps[i];
    }
    return submit(request, variant, specialization->params, block_of(record));
}

static IN_LINE kiln_status launch_variant(const struct request *request,
                                          const struct variant *variant,
                                          const struct specialization *specialization) {
    const struct launch_record *record = &variant->program->binary.facts.record;
    if (!launch_grid_is_within(request->grid, record->grid_limit))
        return launch_general(request);
    if (is_self_contained(record))
        return submit(request, variant, specialization->params, block_of(record));
    return record->threads ? submit_with_help(request, variant, specialization)
                           : submit_native(request, variant, specialization);
}

/* So that the next such call goes straight to the generic variant. It is only a short cut. */
static void note_unbundled(kiln_kernel *kernel, const struct specialization *specialization) {
    brief_lock(&kernel->lock);
    memo_put(&kernel->unbundled, specialization->key, specialization->key_length, kernel);
    brief_unlock(&kernel->lock);
}

static OUT_OF_LINE kiln_status launch_cold(const struct request *request,
                                           const struct specialization *specialization) {
    const struct call *call = request->call;
    const struct variant *variant = NULL;
    bool is_frozen = call->kernel->runtime->frozen;
    bool is_hopeless = is_frozen || memo_get(&call->kernel->unbundled, specialization->key,
                                             specialization->key_length);
    if (is_hopeless && request->which != VARIANT_GENERIC)
        TRY(variant_peek(call, request->config, VARIANT_GENERIC, &variant));
    if (variant)
        return launch_other(request, VARIANT_GENERIC);
    kiln_status status =
        variant_make(call, request->config, request->which, specialization, &variant);
    if (status == KILN_ERROR_FROZEN && !is_frozen && call->kernel->lacks_compiler)
        note_unbundled(call->kernel, specialization);
    if (status == KILN_ERROR_FROZEN && request->which != VARIANT_GENERIC)
        return launch_other(request, VARIANT_GENERIC);
    return status == KILN_OK ? launch_variant(request, variant, specialization) : status;
}

static OUT_OF_LINE kiln_status refuse_null(const struct call *call, int slot) {
    return call_blame(call, slot,
                      error_set(KILN_ERROR_ARGUMENT, "it has elements, but its address is NULL"));
}

kiln_status launch_call(const struct call *call, const kiln_config *config, const int64_t grid[3],
                        unsigned which, uint32_t flags) {
    const kiln_kernel *kernel = call->kernel;
    struct specialization specialization;
    which = overlap_variant(call, which);
    SPECIALIZE(&specialization, call, config, which);
    if (!launch_grid_is_within(grid, kernel->runtime->device->grid_limit))
        return launch_check_grid(kernel, grid);
    if (specialization.null_slot >= 0)
        return refuse_null(call, specialization.null_slot);

    struct request request = {call, config, grid, which, flags};
    const struct variant *variant =
        memo_get(&kernel->variants, specialization.key, specialization.key_length);
    if (!variant)
        return launch_cold(&request, &specialization);
    return launch_variant(&request, variant, &specialization);
}

kiln_status launch_known(const struct call *call, const struct variant *variant,
                         const struct specialization *specialization, const int64_t grid[3]) {
    struct request request = {call, variant->info.config, grid, 0, 0};
    return launch_variant(&request, variant, specialization);
}

kiln_status kiln_launch_with(kiln_kernel *kernel, kiln_stream stream, const kiln_arg *args,
                             uint32_t count, const kiln_launch_options *options) {
    REQUIRE(kernel);
    struct call call;
    void *room = alloca(call_room(kernel));
    TRY(call_bind(&call, room, kernel, stream, args, count, options));
    TRY(mailbox_check(kernel->runtime));
    return tuning_launch(&call);
}

kiln_status launch_privately(kiln_kernel *kernel, kiln_stream stream, const kiln_arg *args,
                             uint32_t count, const kiln_launch_options *options,
                             const struct witness *witness) {
    struct call call;
    void *room = alloca(call_room(kernel));
    TRY(call_bind(&call, room, kernel, stream, args, count, options));
    call.witness = witness;
    return tuning_launch(&call);
}

/* Doing one action. Launches reach subscribers as any launch does, and calls of cuBLAS and of
 * externals are reported in the same way. */
#include "base/bits.h"
#include "hooks/subscribers.h"
#include "lib/launch.h"
#include "lib/plan/instance.h"

struct job {
    kiln_instance *instance;
    struct action *action;
    kiln_stream stream;
};

static kiln_status copy(const struct job *job) {
    const kiln_arg *args = job->action->args;
    struct device *device = job->action->runtime->device;
    if (args[0].as.data == args[1].as.data)
        return KILN_OK;
    return device->ops->copy(device, job->stream, args[0].as.data, args[1].as.data,
                             (uint64_t)layout_span(&args[0]));
}

static kiln_status fill(const struct job *job) {
    const kiln_arg *args = job->action->args;
    struct device *device = job->action->runtime->device;
    int width = (int)MIN(kiln_dtype_size(args[0].dtype), sizeof(uint32_t));
    return device->ops->fill(device, job->stream, args[0].as.data, (uint32_t)args[1].as.u, width,
                             (uint64_t)(layout_span(&args[0]) / width));
}

static kiln_status multiply(const struct job *job) {
    const struct action *action = job->action;
    struct blas_product product = action->product;
    char *workspaces = job->instance->blas_workspace;
    struct blas_queue queue = {job->stream, workspaces + (size_t)action->lane * INSTANCE_BLAS_BYTES,
                               INSTANCE_BLAS_BYTES};
    product.c.data = action->args[0].as.data;
    product.a.data = action->args[1].as.data;
    product.b.data = action->args[2].as.data;
    product.bias = action->count > 3 ? action->args[3].as.data : NULL;
    return blas_multiply(job->instance->blas, queue, &product);
}

/* An external that fails in a call to Kiln has already said why. */
static kiln_status call(const struct job *job) {
    struct action *action = job->action;
    action->call.stream = job->stream;
    error_set(KILN_OK, "%s", "");
    kiln_status status = action->external->function(action->external->user, &action->call);
    if (status == KILN_OK)
        return KILN_OK;
    return error_set(status, "%s failed: %s", action->external->name,
                     *error_message() ? error_message() : kiln_status_name(status));
}

/* Any action but a launch. */
static kiln_status work(void *data) {
    const struct job *job = data;
    switch (job->action->kind) {
    case ACTION_COPY:
        return copy(job);
    case ACTION_FILL:
        return fill(job);
    case ACTION_BLAS:
        return multiply(job);
    default:
        return call(job);
    }
}

static kiln_event event_of(struct action *action, kiln_stream stream, uint32_t flags) {
    kiln_event event = action->event;
    event.flags |= flags;
    event.stream = action->call.stream = stream;
    event.call = &action->call;
    return event;
}

kiln_status action_perform(kiln_instance *instance, struct action *action, kiln_stream stream) {
    struct job job = {instance, action, action->uses_gpu ? stream : NULL};
    if (action->seed) {
        const uint64_t state[] = {instance->seed, instance->draws++};
        action->seed->as.u = hash_bytes(state, sizeof state);
    }
    if (action->kind == ACTION_LAUNCH)
        return kiln_launch_with(action->kernel, job.stream, action->args, (uint32_t)action->count,
                                &action->options);
    if (!action->event.name || !hooks_want(HOOKS_LAUNCH_EVENTS))
        return work(&job);
    /* A function on the CPU is timed by the CPU's clock. */
    TRY(plan_runtime(instance->plan, instance->plan->has_gpu && !action->uses_gpu,
                     &action->event.runtime));
    struct device *device = action->event.runtime->device;
    bool is_capturing = device->ops->is_capturing(device, job.stream);
    kiln_event event = event_of(action, job.stream, is_capturing ? KILN_CAPTURING : 0);
    return completions_launch(&event, work, &job);
}

static void note_launch(void *data, const kiln_event *event) {
    struct action *action = data;
    action->event = *event;
    action->event.flags = 0;
    action->call = *event->call;
    action->call.args = action->pointers;
    for (uint32_t i = 0; i < event->call->arg_count; i++)
        action->seen[i] = *event->call->args[i];
}

kiln_status action_record(kiln_instance *instance, struct action *action, kiln_stream stream) {
    if (action->kind != ACTION_LAUNCH)
        return work(&(struct job){instance, action, stream});
    return launch_privately(action->kernel, stream, action->args, (uint32_t)action->count,
                            &action->options, &(struct witness){note_launch, action});
}

kiln_status action_announce(struct action *action, kiln_stream stream,
                            kiln_status (*launch)(void *data), void *data) {
    if (!action->event.name)
        return launch(data);
    kiln_event event = event_of(action, stream, KILN_REPLAYED);
    return hooks_around_launch(&event, launch, data);
}

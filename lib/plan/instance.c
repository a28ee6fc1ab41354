/* Instances, and their runs:
 *
 *     check the inputs -> find the schedule for their sizes -> move it to their addresses -> go
 *
 * When all is warm, that takes no lock, allocates nothing, and launches one graph. */
#include "lib/plan/instance.h"

#include "base/api.h"
#include "base/bits.h"
#include "base/heap.h"
#include "hooks/subscribers.h"
#include "lib/mailbox.h"

#include <inttypes.h>
#include <string.h>

struct run {
    kiln_instance *instance;
    kiln_stream stream;
    const kiln_arg *inputs, *outputs;
    uint32_t input_count, output_count;
    bool is_capturing;
    struct schedule *schedule;
};

/* ---- Schedules ---- */

static void free_schedules(struct device *device, struct schedule *schedule) {
    while (schedule) {
        struct schedule *next = schedule->next;
        for (int i = 0; i < schedule->segments.count; i++)
            graph_release(&schedule->segments.items[i].graph);
        for (int i = 0; i < schedule->actions.count; i++)
            if (schedule->actions.items[i].mark)
                device->ops->mark_destroy(device, schedule->actions.items[i].mark);
        arena_release(&schedule->arena);
        heap_free(schedule);
        schedule = next;
    }
}

static void fill_schedule(void *data) {
    struct run *run = data;
    kiln_instance *instance = run->instance;
    schedule_fill(run->schedule, instance->plan, &instance->binding, !instance->lacks_blas);
}

static kiln_status make_schedule(struct run *run) {
    run->schedule = heap_alloc(1, sizeof *run->schedule);
    kiln_status status = run->schedule ? protect(fill_schedule, run) : KILN_ERROR_MEMORY;
    if (status != KILN_OK)
        free_schedules(run->instance->device, run->schedule);
    return status;
}

/* Brings it to the front. A new one pushes the last past the limit, which is freed. */
static kiln_status find_schedule(struct run *run) {
    kiln_instance *instance = run->instance;
    size_t key_bytes = (size_t)instance->plan->symbols.count * sizeof(int64_t);
    struct schedule **link = &instance->schedules;
    struct schedule **last = link;
    uint32_t count = 0;
    for (; *link && memcmp((*link)->key, instance->binding.key, key_bytes) != 0; count++) {
        last = link;
        link = &(*link)->next;
    }
    if (*link) {
        run->schedule = *link;
        *link = run->schedule->next;
    } else {
        TRY(make_schedule(run));
        if (count == instance->shape_limit) {
            free_schedules(instance->device, *last);
            *last = NULL;
        }
    }
    run->schedule->next = instance->schedules;
    instance->schedules = run->schedule;
    return KILN_OK;
}

/* ---- Memory ---- */

static kiln_status wait_for_gpu(struct run *run) {
    if (!run->instance->host_is_busy)
        return KILN_OK;
    TRY(kiln_synchronize(run->instance->plan->runtime, run->stream));
    run->instance->host_is_busy = false;
    return KILN_OK;
}

static void retire(void *data) {
    kiln_instance *instance = data;
    PUSH(&instance->arena, instance->outgrown, instance->workspaces[false].memory);
}

static kiln_status release_workspace(struct run *run, bool is_apart) {
    kiln_instance *instance = run->instance;
    struct workspace *workspace = &instance->workspaces[is_apart];
    if (is_apart && workspace->memory) {
        TRY(wait_for_gpu(run));
        instance->device->ops->release_pinned(instance->device, workspace->memory);
    } else if (workspace->is_recorded || (workspace->memory && run->is_capturing)) {
        TRY(protect(retire, instance));
    } else {
        runtime_scratch_release(instance->plan->runtime, run->stream, workspace->memory);
    }
    *workspace = (struct workspace){0};
    return KILN_OK;
}

/* It grows by half at least, so that rising sizes seldom move the graphs. */
static kiln_status grow_workspace(struct run *run, bool is_apart, uint64_t needed) {
    kiln_instance *instance = run->instance;
    struct workspace *workspace = &instance->workspaces[is_apart];
    uint64_t bytes = MAX(needed, workspace->bytes + workspace->bytes / 2);
    void *memory;
    TRY(release_workspace(run, is_apart));
    TRY(is_apart
            ? instance->device->ops->allocate_pinned(instance->device, bytes, &memory)
            : runtime_workspace_allocate(instance->plan->runtime, run->stream, bytes, &memory));
    *workspace = (struct workspace){memory, bytes, false};
    return KILN_OK;
}

static kiln_status find_workspace(struct run *run, bool is_apart) {
    kiln_instance *instance = run->instance;
    uint64_t needed = (uint64_t)run->schedule->layout.workspace_bytes[is_apart];
    bool is_given = !is_apart && instance->given.memory;
    struct workspace *workspace = is_given ? &instance->given : &instance->workspaces[is_apart];
    if (is_given && needed > workspace->bytes)
        return error_set(KILN_ERROR_ARGUMENT,
                         "the workspace has %" PRIu64 " bytes, and the plan needs %" PRIu64,
                         workspace->bytes, needed);
    if (needed > workspace->bytes)
        TRY(grow_workspace(run, is_apart, needed));
    workspace->is_recorded |= run->is_capturing && workspace->memory;
    instance->bases[layout_workspace_base(instance->plan, is_apart)] = workspace->memory;
    return KILN_OK;
}

/* ---- Running ---- */

static void take_inputs(void *data) {
    struct run *run = data;
    kiln_instance *instance = run->instance;
    const kiln_plan *plan = instance->plan;
    binding_fill(&instance->binding, plan, run->inputs, run->input_count, true);
    for (int i = 0; i < plan->inputs.count; i++)
        instance->bases[i] = plan->inputs.items[i]->view ? run->inputs[i].as.data : NULL;
}

static void take_outputs(void *data) {
    struct run *run = data;
    const kiln_plan *plan = run->instance->plan;
    uint32_t count = run->outputs ? run->output_count : 0;
    if (count != (uint32_t)plan->outputs.count)
        fail(KILN_ERROR_ARGUMENT, "the plan has %d outputs, and was given %u", plan->outputs.count,
             count);
    for (int i = 0; i < plan->outputs.count; i++) {
        const struct port *port = plan->outputs.items[i];
        if (!port->view)
            continue;
        binding_check_output(plan, port, &run->schedule->layout.outputs[i], &run->outputs[i]);
        run->instance->bases[layout_output_base(plan, i)] = run->outputs[i].as.data;
    }
}

/* Does all that can be refused, so that it comes before the first step. */
static kiln_status make_ready(struct run *run) {
    kiln_instance *instance = run->instance;
    TRY(find_schedule(run));
    struct schedule *schedule = run->schedule;
    TRY(protect(take_outputs, run));
    if (run->is_capturing && schedule->uses_host)
        return error_set(KILN_ERROR_UNSUPPORTED,
                         "a plan that uses the host's memory cannot run under capture");
    TRY(find_workspace(run, false));
    TRY(find_workspace(run, true));
    schedule_move(schedule, instance->plan, instance->bases);
    if (schedule->is_prepared)
        return KILN_OK;
    TRY(instance_prepare(instance, schedule, run->stream));
    schedule->is_prepared = !(schedule->uses_blas && instance->lacks_blas);
    if (schedule->is_prepared)
        return KILN_OK;
    instance->schedules = schedule->next;
    schedule->next = NULL;
    free_schedules(instance->device, schedule);
    return make_ready(run);
}

/* A copy takes its turn in the stream, but the CPU must wait for those before it. */
static kiln_status perform(struct run *run, struct action *action) {
    bool is_queued = action->uses_gpu && action->kind == ACTION_COPY;
    if (action->uses_host && !is_queued)
        TRY(wait_for_gpu(run));
    run->instance->host_is_busy |= action->uses_host && action->uses_gpu;
    kiln_status status = action_perform(run->instance, action, run->stream);
    if (status == KILN_OK && !action->uses_gpu) /* it has finished, and may have failed an assert */
        status = mailbox_check(action->runtime);
    return plan_blame(action->place, status);
}

static kiln_status run_segment(struct run *run, struct segment *segment, bool may_replay) {
    if (may_replay && segment->is_graph && replay_ready(run->instance, segment))
        return replay_launch(segment, run->stream);
    for (int i = 0; i < segment->count; i++)
        TRY(perform(run, &segment->actions[i]));
    return KILN_OK;
}

static kiln_status run_in_context(struct run *run) {
    kiln_instance *instance = run->instance;
    TRY(protect(take_inputs, run));
    run->is_capturing = instance->device->ops->is_capturing(instance->device, run->stream);
    TRY(make_ready(run));
    TRY(mailbox_check(instance->plan->runtime));

    /* Nothing in a graph can be timed by itself. */
    struct schedule *schedule = run->schedule;
    bool may_replay =
        schedule->is_warm && !run->is_capturing && !hooks_want(KILN_EVENT_BIT(KILN_EVENT_COMPLETE));
    for (int i = 0; i < schedule->segments.count; i++)
        TRY(run_segment(run, &schedule->segments.items[i], may_replay));
    schedule->is_warm |= !run->is_capturing;
    return schedule->ends_with_wait ? wait_for_gpu(run) : KILN_OK;
}

kiln_status kiln_instance_run(kiln_instance *instance, kiln_stream stream, const kiln_arg *inputs,
                              uint32_t input_count, const kiln_arg *outputs,
                              uint32_t output_count) {
    REQUIRE(instance);
    if (atomic_flag_test_and_set_explicit(&instance->is_running, memory_order_acquire))
        return error_set(KILN_ERROR_ARGUMENT,
                         "the instance is running: concurrent runs need one each");
    struct run run = {instance, stream, inputs, outputs, input_count, output_count, false, NULL};
    bool pushed = false;
    kiln_status status =
        instance->plan->has_gpu ? driver_push(instance->device->context, &pushed) : KILN_OK;
    if (status == KILN_OK) {
        status = run_in_context(&run);
        driver_pop(pushed);
    }
    atomic_flag_clear_explicit(&instance->is_running, memory_order_release);
    return status;
}

/* ---- Creating and destroying ---- */

struct creation {
    kiln_instance *instance;
    kiln_instance_options options;
};

static const kiln_arg *find_constant(const kiln_instance_options *options, const char *name) {
    for (uint32_t i = 0; options->constants && i < options->constant_count; i++)
        if (options->constants[i].name && strcmp(options->constants[i].name, name) == 0)
            return &options->constants[i].value;
    fail(KILN_ERROR_NOT_FOUND, "the plan needs the constant '%s'", name);
}

static void start(void *data) {
    const struct creation *creation = data;
    kiln_instance *instance = creation->instance;
    const kiln_plan *plan = instance->plan;
    instance->binding = binding_create(&instance->arena, plan);
    instance->bases = NEW_ARRAY(&instance->arena, void *, layout_base_count(plan));
    for (int i = 0; i < plan->constants.count; i++) {
        const struct port *port = plan->constants.items[i];
        const kiln_arg *constant = find_constant(&creation->options, port->info.name);
        binding_check_constant(plan, port, constant);
        instance->bases[layout_constant_base(plan, i)] = constant->as.data;
    }
}

kiln_status kiln_instance_create(kiln_plan *plan, const kiln_instance_options *options,
                                 kiln_instance **instance) {
    REQUIRE(instance);
    *instance = NULL;
    REQUIRE(plan);
    if (plan->flags & KILN_PLAN_DESCRIBE_ONLY || plan->runtime->device->kind == KILN_DEVICE_NONE)
        return error_set(KILN_ERROR_UNSUPPORTED, "the plan can only be described, and not run");
    struct creation creation;
    TRY(SIZED_READ(&creation.options, options, kiln_instance_options));
    TRY(sized_check_flags(creation.options.reserved, 0, "kiln_instance_options.reserved"));
    kiln_instance *made = creation.instance = heap_alloc(1, sizeof *made);
    if (!made)
        return KILN_ERROR_MEMORY;
    made->plan = plan;
    made->device = plan->runtime->device;
    made->seed = creation.options.seed;
    made->shape_limit =
        creation.options.shape_limit ? creation.options.shape_limit : INSTANCE_SHAPE_LIMIT;
    made->lacks_blas = !plan_may_use_blas(plan);
    atomic_flag_clear(&made->is_running);
    pthread_mutex_lock(&plan->lock);
    made->next = plan->instances;
    plan->instances = made;
    pthread_mutex_unlock(&plan->lock);

    kiln_status status = protect(start, &creation);
    if (status == KILN_OK)
        *instance = made;
    else
        kiln_instance_destroy(made);
    return status;
}

static void release_device(kiln_instance *instance) {
    kiln_runtime *runtime = instance->plan->runtime;
    struct device *device = instance->device;
    free_schedules(device, instance->schedules);
    blas_give_back(instance->blas);
    for (int lane = 0; lane < SCHEDULE_LANES; lane++)
        if (instance->recorders[lane])
            device->ops->stream_destroy(device, instance->recorders[lane]);
    if (instance->junction)
        device->ops->mark_destroy(device, instance->junction);
    if (instance->workspaces[true].memory)
        device->ops->release_pinned(device, instance->workspaces[true].memory);
    runtime_workspace_release(runtime, instance->workspaces[false].memory);
    runtime_workspace_release(runtime, instance->blas_workspace);
    for (int i = 0; i < instance->outgrown.count; i++)
        runtime_workspace_release(runtime, instance->outgrown.items[i]);
}

void kiln_instance_destroy(kiln_instance *instance) {
    if (!instance)
        return;
    kiln_plan *plan = instance->plan;
    pthread_mutex_lock(&plan->lock);
    kiln_instance **link = &plan->instances;
    while (*link != instance)
        link = &(*link)->next;
    *link = instance->next;
    pthread_mutex_unlock(&plan->lock);

    struct visit visit;
    bool entered = plan->has_gpu && driver_enter(instance->device->context, &visit) == KILN_OK;
    release_device(instance);
    if (entered)
        driver_leave(&visit, KILN_OK);
    arena_release(&instance->arena);
    heap_free(instance);
}

kiln_status kiln_instance_set_workspace(kiln_instance *instance, void *memory, uint64_t bytes) {
    REQUIRE(instance);
    if ((uintptr_t)memory % LAYOUT_ALIGNMENT)
        return error_set(KILN_ERROR_ARGUMENT, "the workspace at %p is not aligned to %d bytes",
                         memory, LAYOUT_ALIGNMENT);
    instance->given = (struct workspace){memory, bytes, false};
    return KILN_OK;
}

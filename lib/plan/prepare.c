/* Before a schedule's first run, all that is slow and needs no data is done at once: each launch is
 * checked and compiled, and so is each config that it may be tuned with, while another thread opens
 * cuBLAS. The run itself then only times the configs. */
#include "base/api.h"
#include "base/heap.h"
#include "base/map.h"
#include "base/thread.h"
#include "lib/plan/instance.h"

struct task {
    struct action *action;
    const kiln_config *config; /* a rival; or NULL for what the launch would use untimed */
    bool will_be_tuned;
    kiln_status status;
    char *problem;
};

struct preparation {
    kiln_plan *plan;
    kiln_instance *instance; /* NULL when only compiling */
    struct schedule *schedule;
    struct arena arena;
    VECTOR(struct task) tasks, rivals;
    struct task opening;
};

static void conclude(struct task *task, kiln_status status) {
    task->status = status;
    task->problem = status == KILN_OK ? NULL : heap_string(error_message());
}

static kiln_status outcome(const struct task *task) {
    if (task->status == KILN_OK)
        return KILN_OK;
    return task->problem ? error_set(task->status, "%s", task->problem) : error_no_memory();
}

static void release(struct preparation *preparation) {
    heap_free(preparation->opening.problem);
    for (int i = 0; i < preparation->tasks.count; i++)
        heap_free(preparation->tasks.items[i].problem);
    arena_release(&preparation->arena);
}

/* ---- Kernels ---- */

static kiln_status compile(const struct action *action, const kiln_config *config) {
    kiln_launch_options options = action->options;
    const kiln_binary *binary;
    options.config = config;
    return kiln_kernel_compile(action->kernel, action->args, (uint32_t)action->count, &options,
                               &binary);
}

static kiln_status resolve(const kiln_plan *plan, struct task *task) {
    struct action *action = task->action;
    kiln_resolution choice = {.size = sizeof choice};
    TRY(kiln_kernel_resolve(action->kernel, action->args, (uint32_t)action->count, &action->options,
                            &choice));
    if (!choice.grid[0] || !choice.grid[1] || !choice.grid[2])
        return KILN_OK;
    task->will_be_tuned =
        choice.origin == KILN_ORIGIN_UNTIMED || choice.origin == KILN_ORIGIN_NEAREST;
    if (task->will_be_tuned && plan->flags & KILN_PLAN_NO_TUNING) {
        action->options.config = choice.config;
        task->will_be_tuned = false;
    }
    return compile(action, choice.config);
}

/* A frozen runtime may yet have a generic binary, which only a launch looks for. */
static void prepare_launch(void *data, int index) {
    struct preparation *preparation = data;
    struct task *task = &preparation->tasks.items[index];
    kiln_status status = resolve(preparation->plan, task);
    conclude(task, status == KILN_ERROR_FROZEN ? KILN_OK : status);
}

/* A rival that does not build is the tuner's to rule out. */
static void prepare_rival(void *data, int index) {
    const struct task *task = &((struct preparation *)data)->rivals.items[index];
    compile(task->action, task->config);
}

static void list_rivals(struct preparation *preparation) {
    struct map listed = {0};
    for (int i = 0; i < preparation->tasks.count; i++) {
        struct action *action = preparation->tasks.items[i].action;
        void **slot =
            map_slot(&preparation->arena, &listed, &action->kernel, sizeof(kiln_kernel *));
        if (*slot || !preparation->tasks.items[i].will_be_tuned)
            continue;
        *slot = action;
        /* A kernel that the host wrote may have a long list, most of which it prunes. */
        for (uint32_t k = 0; kiln_kernel_describe(action->kernel)->category &&
                             kiln_kernel_config(action->kernel, k);
             k++)
            PUSH(&preparation->arena, preparation->rivals,
                 (struct task){action, .config = kiln_kernel_config(action->kernel, k)});
    }
}

static void prepare_kernels(void *data) {
    struct preparation *preparation = data;
    struct schedule *schedule = preparation->schedule;
    for (int i = 0; i < schedule->actions.count; i++)
        if (schedule->actions.items[i].kind == ACTION_LAUNCH)
            PUSH(&preparation->arena, preparation->tasks,
                 (struct task){.action = &schedule->actions.items[i]});
    parallel_for(preparation->tasks.count, processor_count(), prepare_launch, preparation);
    for (int i = 0; i < preparation->tasks.count; i++) {
        const struct task *task = &preparation->tasks.items[i];
        if (task->status != KILN_OK)
            fail_with(plan_blame(task->action->place, outcome(task)));
    }
    list_rivals(preparation);
    parallel_for(preparation->rivals.count, processor_count(), prepare_rival, preparation);
}

/* ---- cuBLAS ---- */

static kiln_status record_products(void *data) {
    const struct preparation *preparation = data;
    kiln_instance *instance = preparation->instance;
    struct action *actions = preparation->schedule->actions.items;
    for (int i = 0; i < preparation->schedule->actions.count; i++)
        if (actions[i].kind == ACTION_BLAS)
            TRY(action_record(instance, &actions[i], instance->recorders[0]));
    return KILN_OK;
}

/* cuBLAS loads each kernel on first use. A capture makes it do that now, and runs nothing. */
static kiln_status start_blas(struct preparation *preparation) {
    struct visit visit;
    TRY(driver_enter(preparation->instance->device->context, &visit));
    kiln_status status =
        blas_borrow(&preparation->plan->runtime->blas_pool, &preparation->instance->blas);
    CUgraph captured = NULL;
    if (status == KILN_OK)
        replay_capture(preparation->instance, record_products, preparation, &captured);
    graph_discard(captured);
    return driver_leave(&visit, status);
}

static void *open_blas(void *data) {
    struct preparation *preparation = data;
    conclude(&preparation->opening, start_blas(preparation));
    return NULL;
}

kiln_status instance_prepare(kiln_instance *instance, struct schedule *schedule,
                             kiln_stream stream) {
    struct preparation preparation = {instance->plan, instance, .schedule = schedule};
    bool opens_blas = schedule->uses_blas && !instance->blas;
    pthread_t opener;
    if (opens_blas && !instance->blas_workspace)
        TRY(runtime_workspace_allocate(instance->plan->runtime, stream,
                                       (uint64_t)SCHEDULE_LANES * INSTANCE_BLAS_BYTES,
                                       &instance->blas_workspace));
    if (opens_blas)
        TRY(thread_start(&opener, open_blas, &preparation));
    kiln_status status = protect(prepare_kernels, &preparation);
    if (opens_blas)
        pthread_join(opener, NULL);

    if (preparation.opening.status == KILN_ERROR_NOT_FOUND)
        instance->lacks_blas = true;
    else if (status == KILN_OK)
        status = outcome(&preparation.opening);
    release(&preparation);
    return status;
}

/* ---- Compiling ahead of any instance ---- */

struct rehearsal {
    struct preparation preparation;
    struct schedule schedule;
    const kiln_arg *inputs;
    uint32_t count;
};

/* Memory that is not there yet will be aligned, which is all that a compile asks of it. */
static void rehearse(void *data) {
    struct rehearsal *rehearsal = data;
    kiln_plan *plan = rehearsal->preparation.plan;
    struct schedule *schedule = rehearsal->preparation.schedule = &rehearsal->schedule;
    struct binding binding = binding_create(&schedule->arena, plan);
    binding_fill(&binding, plan, rehearsal->inputs, rehearsal->count, false);
    schedule_fill(schedule, plan, &binding, plan_may_use_blas(plan));
    void **bases = NEW_ARRAY(&schedule->arena, void *, layout_base_count(plan));
    for (int i = 0; i < layout_base_count(plan); i++) {
        uintptr_t given = i < plan->inputs.count ? rehearsal->inputs[i].as.u : 0;
        bases[i] = (void *)(given % LAYOUT_ALIGNMENT + LAYOUT_ALIGNMENT);
    }
    schedule_move(schedule, plan, bases);
    prepare_kernels(&rehearsal->preparation);
}

kiln_status kiln_plan_compile(kiln_plan *plan, const kiln_arg *inputs, uint32_t input_count) {
    REQUIRE(plan);
    struct rehearsal rehearsal = {.preparation.plan = plan, .inputs = inputs, .count = input_count};
    kiln_status status = protect(rehearse, &rehearsal);
    release(&rehearsal.preparation);
    arena_release(&rehearsal.schedule.arena);
    return status;
}

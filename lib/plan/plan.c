/* A plan's life, and the runtime and kernels that it makes for itself. */
#include "lib/plan/plan.h"

#include "base/api.h"
#include "base/embedded.h"
#include "base/fork.h"
#include "base/heap.h"
#include "lib/plan/tracer.h"

#include <string.h>

extern const struct embedded_file plan_files[]; /* the one in kernels/ */

void operands_visit(const struct operand *operands, int count,
                    void (*visit)(struct view *view, void *data), void *data) {
    for (int i = 0; i < count; i++) {
        if (operands[i].kind == OPERAND_TENSOR)
            visit(operands[i].view, data);
        operands_visit(operands[i].items, operands[i].count, visit, data);
    }
}

kiln_status plan_blame(const char *place, kiln_status status) {
    return error_within(status, "%s", place);
}

/* The CPU's runtime shares the GPU's caches. */
static kiln_status make_host_runtime(kiln_plan *plan) {
    const kiln_runtime *gpu = plan->runtime;
    kiln_runtime_options options = {
        .size = sizeof options,
        .flags = gpu->flags | (gpu->info.cache_folder ? 0 : KILN_NO_DISK_CACHE),
        .device = KILN_DEVICE_CPU,
        .cache_folder = gpu->info.cache_folder,
        .cache_limit = gpu->info.cache_limit,
    };
    remote_copy_settings(gpu->remote, &options);
    return kiln_runtime_create(&options, &plan->host_runtime);
}

kiln_status plan_runtime(kiln_plan *plan, bool is_apart, kiln_runtime **runtime) {
    pthread_mutex_lock(&plan->lock);
    kiln_status status = is_apart && !plan->host_runtime ? make_host_runtime(plan) : KILN_OK;
    *runtime = is_apart ? plan->host_runtime : plan->runtime;
    pthread_mutex_unlock(&plan->lock);
    return status;
}

static kiln_status register_routine(kiln_runtime *runtime, struct routines *routines,
                                    enum routine routine) {
    static const char *const names[ROUTINE_COUNT] = {
        [ROUTINE_COPY] = "plan_copy",
        [ROUTINE_FILL] = "plan_fill",
        [ROUTINE_DRAW] = "plan_draw",
        [ROUTINE_FOLD] = "plan_fold",
        [ROUTINE_PRODUCT] = "plan_product",
        [ROUTINE_CONVOLVE] = "plan_convolve",
        [ROUTINE_CONVOLVE_THIN] = "plan_convolve_thin",
        [ROUTINE_ATTEND] = "plan_attend",
        [ROUTINE_MERGE] = "plan_merge",
    };
    kiln_module_options source = {sizeof source, .path = "<routines>", .source = plan_files->text};
    if (!routines->module)
        TRY(kiln_module_create(runtime, &source, &routines->module));
    return kiln_kernel_register(routines->module, names[routine], NULL,
                                &routines->kernels[routine]);
}

kiln_status plan_routine(kiln_plan *plan, bool is_apart, enum routine routine,
                         kiln_kernel **kernel) {
    kiln_runtime *runtime;
    TRY(plan_runtime(plan, is_apart, &runtime));
    struct routines *routines = &plan->routines[is_apart];
    pthread_mutex_lock(&plan->lock);
    kiln_status status =
        routines->kernels[routine] ? KILN_OK : register_routine(runtime, routines, routine);
    *kernel = routines->kernels[routine];
    pthread_mutex_unlock(&plan->lock);
    return status;
}

/* ---- Creating and destroying ---- */

static void add_external(kiln_plan *plan, const kiln_external *external) {
    if (!external->name || !external->function)
        fail(KILN_ERROR_ARGUMENT, "an external needs a name and a function");
    if (external->flags & ~(uint64_t)KILN_REPLAYABLE)
        fail(KILN_ERROR_ARGUMENT, "the external %s has unknown flags", external->name);
    for (int i = 0; i < plan->externals.count; i++)
        if (strcmp(plan->externals.items[i]->name, external->name) == 0)
            fail(KILN_ERROR_ARGUMENT, "two externals are named %s", external->name);
    kiln_external *copy = arena_copy(&plan->arena, external, 1, sizeof *external);
    copy->name = arena_string(&plan->arena, external->name);
    copy->results = external->results ? arena_string(&plan->arena, external->results) : NULL;
    PUSH(&plan->arena, plan->externals, copy);
}

static void add_externals(struct py *py, void *data) {
    const kiln_plan_options *options = data;
    for (uint64_t i = 0; i < options->external_count; i++)
        add_external(tracer_of(py)->plan, &options->externals[i]);
}

static kiln_status start(kiln_plan *plan, kiln_plan_options *options) {
    const uint32_t known = KILN_PLAN_DESCRIBE_ONLY | KILN_PLAN_NO_GRAPHS | KILN_PLAN_NO_BLAS |
                           KILN_PLAN_NO_TUNING | KILN_PLAN_NO_BRANCHES | KILN_PLAN_ALL_BLAS;
    if (options->flags & ~known)
        return error_set(KILN_ERROR_ARGUMENT, "the plan has unknown flags: %#x", options->flags);
    if (options->external_count)
        REQUIRE(options->externals);
    TRY(tracer_create(plan));
    TRY(py_run(plan->tracer->py, NULL, add_externals, options));
    if (!options->path && !options->source)
        return KILN_OK;
    TRY(py_run(plan->tracer->py, NULL, inductor_trace, options));
    tracer_destroy(plan);
    return KILN_OK;
}

kiln_status kiln_plan_create(kiln_runtime *runtime, const kiln_plan_options *options,
                             kiln_plan **plan) {
    REQUIRE(plan);
    *plan = NULL;
    REQUIRE(runtime);
    kiln_plan_options whole;
    TRY(SIZED_READ(&whole, options, kiln_plan_options));
    kiln_plan *made = heap_alloc(1, sizeof *made);
    if (!made)
        return KILN_ERROR_MEMORY;
    made->runtime = runtime;
    made->flags = whole.flags;
    made->has_gpu = runtime->device->kind != KILN_DEVICE_CPU;
    made->arena = (struct arena){.limit = PLAN_MAX_MEMORY, .limit_name = "a plan's memory"};
    pthread_mutex_init(&made->lock, NULL);
    brief_lock(&runtime->lock);
    made->next = runtime->plans;
    runtime->plans = made;
    brief_unlock(&runtime->lock);

    kiln_status status = start(made, &whole);
    if (status == KILN_OK)
        *plan = made;
    else
        kiln_plan_destroy(made);
    return status;
}

kiln_status kiln_plan_load(kiln_runtime *runtime, const char *path, kiln_plan **plan) {
    REQUIRE(plan);
    *plan = NULL;
    REQUIRE(path);
    kiln_plan_options options = {.size = sizeof options, .path = path};
    return kiln_plan_create(runtime, &options, plan);
}

void kiln_plan_destroy(kiln_plan *plan) {
    if (!plan)
        return;
    kiln_runtime *runtime = plan->runtime;
    brief_lock(&runtime->lock);
    kiln_plan **link = &runtime->plans;
    while (*link != plan)
        link = &(*link)->next;
    *link = plan->next;
    brief_unlock(&runtime->lock);

    while (plan->instances)
        kiln_instance_destroy(plan->instances);
    tracer_destroy(plan);
    completions_settle(runtime, NULL); /* a queued completion may point to an external's name */
    arena_release(&plan->arena);
    kiln_module_destroy(plan->routines[false].module);
    kiln_runtime_destroy(plan->host_runtime);
    pthread_mutex_destroy(&plan->lock);
    heap_free(plan);
}

const kiln_plan_info *kiln_plan_describe(const kiln_plan *plan) {
    return plan && !plan->tracer ? &plan->info : NULL;
}

#include "cli/call.h"

#include "cli/output.h"
#include "cli/session.h"

#include <stdlib.h>
#include <string.h>

static void override(struct test_case *c, const char *name, int value) {
    if (value == 0)
        return;
    kiln_config *config = &c->config;
    kiln_named *values = case_allocate(c, config->value_count + 1, sizeof *values);
    uint32_t count = 0;
    for (uint32_t i = 0; i < config->value_count; i++)
        if (strcmp(config->values[i].name, name) != 0)
            values[count++] = config->values[i];
    values[count++] = (kiln_named){name, kiln_int(value)};
    config->values = values;
    config->value_count = count;
}

static bool register_pinned(struct call *call, struct test_case *c) {
    kiln_kernel_options options = {.size = sizeof options,
                                   .configs = &c->config,
                                   .config_count = 1,
                                   .block = c->block,
                                   .shared = c->shared};
    call->launch.flags |= KILN_EXPLICIT_GRID;
    memcpy(call->launch.grid, c->grid, sizeof c->grid);
    return succeeded(kiln_kernel_register(call->module, c->kernel, &options, &call->kernel));
}

static bool register_tuned(struct call *call, struct test_case *c) {
    kiln_kernel_options options = {.size = sizeof options,
                                   .configs = c->tunable_configs,
                                   .config_count = c->tunable_config_count,
                                   .grid = c->tunable_grid,
                                   .tuning = c->tuning,
                                   .block = c->block,
                                   .shared = c->shared};
    if (!succeeded(kiln_kernel_register(call->module, c->kernel, &options, &call->kernel)))
        return false;
    return c->tunable_grid || kiln_kernel_describe(call->kernel)->category ||
           register_pinned(call, c);
}

static const kiln_parameter *find_parameter(const kiln_kernel *kernel, const char *name) {
    const kiln_parameter *parameter;
    for (uint32_t i = 0; (parameter = kiln_kernel_parameter(kernel, i)); i++)
        if (strcmp(parameter->name, name) == 0)
            break;
    return parameter;
}

/* A parameter that a config or a heuristic supplies has no slot, and its argument is dropped. */
static bool place_args(struct call *call, struct test_case *c) {
    call->arg_count = kiln_kernel_describe(call->kernel)->slot_count;
    call->args = case_allocate(c, call->arg_count, sizeof *call->args);
    for (size_t i = 0; i < c->arg_count; i++) {
        if (c->args[i].is_item)
            continue;
        const kiln_parameter *parameter = find_parameter(call->kernel, c->args[i].name);
        if (!parameter)
            return failure("%s has no parameter \"%s\"", c->kernel, c->args[i].name);
        if (parameter->slot >= 0)
            call->args[parameter->slot] = call->buffers.values[i];
    }
    return true;
}

bool call_open(struct call *call, const struct options *options, kiln_runtime *runtime,
               struct test_case *c, enum call_mode mode) {
    *call = (struct call){.runtime = runtime,
                          .launch = {.size = sizeof call->launch, .flags = c->launch_flags}};
    if (c->is_graph)
        return failure("this is a graph case, and one kernel's is needed");
    for (int axis = 0; axis < 3; axis++)
        call->launch.cluster[axis] = c->cluster[axis] > UINT32_MAX ? UINT32_MAX : c->cluster[axis];
    override(c, "num_warps", options->warps);
    override(c, "num_stages", options->stages);
    return session_load(options, runtime, c->source, &call->module) &&
           (mode == CALL_TUNED ? register_tuned(call, c) : register_pinned(call, c)) &&
           buffers_create(&call->buffers, runtime, c, mode != CALL_COMPILE) && place_args(call, c);
}

void call_close(struct call *call) {
    buffers_release(&call->buffers);
    kiln_module_destroy(call->module);
}

bool call_check(struct call *call) {
    return succeeded(
               kiln_launch_with(call->kernel, NULL, call->args, call->arg_count, &call->launch)) &&
           succeeded(kiln_synchronize(call->runtime, NULL)) && buffers_verify(&call->buffers);
}

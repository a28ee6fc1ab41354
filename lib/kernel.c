/* Registration: the source describes the parameters, the host adds to them, and tuning says which
 * it supplies. What is left is a launch's arguments. */
#include "lib/kernel.h"

#include "base/api.h"
#include "base/fork.h"
#include "base/heap.h"
#include "lib/arg.h"
#include "lib/bundle/bundle.h"
#include "lib/native/block.h"
#include "lib/tune/tuning.h"
#include "lib/variant.h"

#include <string.h>

int kernel_find_slot(const kiln_kernel *kernel, const char *name) {
    for (int slot = 0; slot < kernel->parameters.count; slot++)
        if (strcmp(kernel->parameters.items[slot].info.name, name) == 0)
            return slot;
    return -1;
}

struct parameter *kernel_add_slot(kiln_kernel *kernel, const char *name, uint32_t flags) {
    if (kernel->parameters.count == KERNEL_MAX_PARAMETERS)
        fail(KILN_ERROR_LIMIT, "%s is past the limit on parameters (%d)", kernel->info.name,
             KERNEL_MAX_PARAMETERS);
    if (kernel_find_slot(kernel, name) >= 0)
        fail(KILN_ERROR_ARGUMENT, "%s already has a parameter '%s'", kernel->info.name, name);
    kiln_parameter info = {.size = sizeof info,
                           .flags = flags,
                           .slot = -1,
                           .name = arena_string(&kernel->arena, name)};
    PUSH(&kernel->arena, kernel->parameters, (struct parameter){.info = info});
    if (!(flags & KILN_EXTRA))
        kernel->parameter_count++;
    return &kernel->parameters.items[kernel->slot_count++];
}

/* ---- What the host adds ---- */

struct registration {
    kiln_kernel *kernel;
    const char *name;
    const kiln_kernel_options *options;
};

/* Takes the next name from a list such as "M, N"; NULL at its end. */
static const char *next_name(struct arena *arena, const char **list) {
    return next_word(arena, list, ", \t\n");
}

static int slot_named(const kiln_kernel *kernel, const char *name, const char *option) {
    int slot = name ? kernel_find_slot(kernel, name) : -1;
    if (slot < 0)
        fail(KILN_ERROR_ARGUMENT, "%s has no parameter '%s', which `%s` names", kernel->info.name,
             name ? name : "(NULL)", option);
    return slot;
}

static struct rule generic_rule(struct rule rule) {
    return (struct rule){.kind = rule.kind, .dtype = rule.dtype};
}

static void make_generic(kiln_kernel *kernel, const char *list) {
    for (const char *name; (name = next_name(&kernel->arena, &list));) {
        struct rule *rule = &kernel->parameters.items[slot_named(kernel, name, "generic")].rule;
        *rule = generic_rule(*rule);
    }
}

static void lay_out_slots(kiln_kernel *kernel) {
    struct arena *arena = &kernel->arena;
    kernel->names = NEW_ARRAY(arena, const char *, kernel->slot_count);
    kernel->defaults = NEW_ARRAY(arena, const kiln_arg *, kernel->slot_count);
    kernel->rules = NEW_ARRAY(arena, struct rule, kernel->slot_count);
    kernel->generic_rules = NEW_ARRAY(arena, struct rule, kernel->slot_count);
    for (int slot = 0; slot < kernel->slot_count; slot++) {
        const struct parameter *parameter = &kernel->parameters.items[slot];
        kernel->names[slot] = parameter->info.name;
        kernel->defaults[slot] = &parameter->value;
        kernel->rules[slot] = parameter->rule;
        kernel->generic_rules[slot] = generic_rule(parameter->rule);
    }
}

static void bind_value(kiln_kernel *kernel, const kiln_named *named) {
    int slot = slot_named(kernel, named->name, "bound");
    struct parameter *parameter = &kernel->parameters.items[slot];
    or_fail(call_check_argument(&(struct call){.kernel = kernel}, slot, &named->value));
    if (named->value.kind != KILN_ARG_DEFAULT)
        parameter->value = arg_copy(&kernel->arena, &named->value);
    if (!specialize_code(&parameter->value, parameter->rule))
        fail_with(call_blame(&(struct call){.kernel = kernel}, slot, KILN_ERROR_ARGUMENT));
    parameter->info.supplier = KILN_FROM_REGISTRATION;
}

static void apply_options(void *data) {
    const struct registration *registration = data;
    const kiln_kernel_options *options = registration->options;
    kiln_kernel *kernel = registration->kernel;
    const char *extras = options->extras;
    for (const char *name; (name = next_name(&kernel->arena, &extras));)
        kernel_add_slot(kernel, name, KILN_EXTRA);
    make_generic(kernel, options->generic);
    lay_out_slots(kernel);
    if (options->bound_count && !options->bound)
        fail_with(api_null_error("kiln_kernel_register", "options->bound"));
    for (uint64_t i = 0; i < options->bound_count; i++)
        bind_value(kernel, &options->bound[i]);
}

/* ---- What is left for a launch ---- */

static void assign_positions(void *data) {
    kiln_kernel *kernel = data;
    kernel->positions = NEW_ARRAY(&kernel->arena, uint16_t, kernel->slot_count);
    int skipped = kernel->slot_count;
    for (int slot = 0; slot < kernel->slot_count; slot++) {
        struct parameter *parameter = &kernel->parameters.items[slot];
        kiln_parameter *info = &parameter->info;
        if (tuning_supplies(kernel->tuning, slot))
            info->supplier = KILN_FROM_TUNING;
        else if (parameter->is_preset)
            info->supplier = KILN_FROM_REGISTRATION;
        if (info->supplier == KILN_FROM_CALLER)
            info->slot = kernel->positional_count++;
        kernel->positions[info->slot >= 0 ? info->slot : --skipped] = (uint16_t)slot;
    }
    kernel->info.parameter_count = (uint32_t)kernel->slot_count;
    kernel->info.slot_count = (uint32_t)kernel->positional_count;
    shortcuts_plan(kernel);
}

static void copy_name(void *data) {
    const struct registration *registration = data;
    kiln_kernel *kernel = registration->kernel;
    kernel->info.name = arena_string(&kernel->arena, registration->name);
}

static kiln_status set_up(kiln_kernel *kernel, const char *name,
                          const kiln_kernel_options *options) {
    struct registration registration = {kernel, name, options};
    TRY(protect(copy_name, &registration));
    TRY(kernel->module->language->describe(kernel, options));
    TRY(protect(apply_options, &registration));
    TRY(tuning_create(kernel, options));
    TRY(block_create(kernel, options));
    TRY(bundle_keep_options(kernel, options));
    return protect(assign_positions, kernel);
}

static void kernel_free(kiln_kernel *kernel) {
    shortcuts_release(&kernel->shortcuts);
    memo_release(&kernel->variants, variant_release);
    memo_release(&kernel->unbundled, NULL);
    arena_release(&kernel->arena);
    pthread_mutex_destroy(&kernel->lock);
    heap_free(kernel);
}

kiln_status kernel_register(kiln_module *module, const char *name,
                            const kiln_kernel_options *options, kiln_kernel **kernel) {
    kiln_kernel_options whole;
    TRY(SIZED_READ(&whole, options, kiln_kernel_options));
    kiln_kernel *made = heap_alloc(1, sizeof *made);
    if (!made)
        return KILN_ERROR_MEMORY;
    kiln_runtime *runtime = module->runtime;
    made->runtime = runtime;
    made->is_on_cpu = runtime->device->kind == KILN_DEVICE_CPU;
    made->module = module;
    made->lacks_compiler = module->packed && !module->language->can_compile(module);
    made->info = (kiln_kernel_info){.size = sizeof(kiln_kernel_info),
                                    .path = module->path,
                                    .runtime = runtime,
                                    .module = module};
    pthread_mutex_init(&made->lock, NULL);
    kiln_status status = set_up(made, name, &whole);
    if (status != KILN_OK) {
        tuning_destroy(made->tuning);
        kernel_free(made);
        return status;
    }
    brief_lock(&runtime->lock);
    made->next = module->kernels;
    module->kernels = made;
    brief_unlock(&runtime->lock);
    *kernel = made;
    return KILN_OK;
}

kiln_status kiln_kernel_register(kiln_module *module, const char *name,
                                 const kiln_kernel_options *options, kiln_kernel **kernel) {
    REQUIRE(kernel);
    *kernel = NULL;
    REQUIRE(module);
    REQUIRE(name);
    return module->language == &bundle_language ? bundle_register(module, name, options, kernel)
                                                : kernel_register(module, name, options, kernel);
}

void kiln_kernel_destroy(kiln_kernel *kernel) {
    if (!kernel)
        return;
    kiln_runtime *runtime = kernel->runtime;
    brief_lock(&runtime->lock);
    kiln_kernel **link = &kernel->module->kernels;
    while (*link != kernel)
        link = &(*link)->next;
    *link = kernel->next;
    brief_unlock(&runtime->lock);
    tuning_stop(kernel->tuning);
    completions_settle(runtime, kernel);
    tuning_destroy(kernel->tuning);
    kernel_free(kernel);
}

const kiln_kernel_info *kiln_kernel_describe(const kiln_kernel *kernel) {
    return kernel ? &kernel->info : NULL;
}

const kiln_parameter *kiln_kernel_parameter(const kiln_kernel *kernel, uint32_t index) {
    if (!kernel || index >= (uint32_t)kernel->slot_count)
        return NULL;
    return &kernel->parameters.items[index].info;
}

kiln_status kiln_kernel_slot(const kiln_kernel *kernel, const char *name, uint32_t *slot) {
    REQUIRE(slot);
    *slot = 0;
    REQUIRE(kernel);
    REQUIRE(name);
    int found = kernel_find_slot(kernel, name);
    if (found < 0)
        return error_set(KILN_ERROR_NOT_FOUND, "%s has no parameter '%s'", kernel->info.name, name);
    const kiln_parameter *parameter = &kernel->parameters.items[found].info;
    if (parameter->slot < 0)
        return error_set(
            KILN_ERROR_ARGUMENT, "%s: '%s' is no argument of a launch: %s", kernel->info.name, name,
            parameter->supplier == KILN_FROM_TUNING ? "a config or a heuristic supplies it"
                                                    : "it was fixed at registration");
    *slot = (uint32_t)parameter->slot;
    return KILN_OK;
}

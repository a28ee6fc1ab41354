/* The kernels of a recipe. */
#include "cli/files.h"
#include "cli/signature.h"
#include "cli/wrap/wrapper.h"

#include <stdlib.h>
#include <string.h>

static const struct wrapped_module *find_module(struct wrapper *wrapper, const char *path,
                                                bool on_cpu) {
    const struct embedded *file = embed_file(wrapper, path);
    EACH (module, wrapper->modules, wrapper->module_count)
        if (module->file == file && module->on_cpu == on_cpu)
            return module;

    struct wrapped_module *module = &wrapper->modules[wrapper->module_count++];
    module->file = file;
    module->on_cpu = on_cpu;
    module->member =
        claim_name(&wrapper->members, KEPT("%s%s", basename(path), on_cpu ? "_on_cpu" : ""));
    module->opener = claim_name(&wrapper->globals, KEPT("load_%s", module->member));

    kiln_runtime_options cpu = {.size = sizeof cpu, .device = KILN_DEVICE_CPU};
    if (on_cpu && !wrapper->cpu)
        insist("the CPU", kiln_runtime_create(&cpu, &wrapper->cpu));
    kiln_module_options options = wrapper->module_options;
    options.path = file->path;
    options.source = file->bytes;
    options.source_size = file->size;
    insist(file->origin,
           kiln_module_create(on_cpu ? wrapper->cpu : wrapper->runtime, &options, &module->module));
    return module;
}

static void read_options(struct wrapped_kernel *kernel, const json_t *entry) {
    const json_t *texts = optional_list(kernel->label, entry, "configs");
    kiln_config *configs = keep(allocate(json_array_size(texts), sizeof *configs));
    kernel->options = (kiln_kernel_options){.size = sizeof kernel->options,
                                            .config_count = (uint32_t)json_array_size(texts),
                                            .configs = configs};
    for (size_t i = 0; i < json_array_size(texts); i++) {
        configs[i].text = json_string_value(json_array_get(texts, i));
        if (!configs[i].text)
            quit(EXIT_FAILURE, "%s: each config must be a string", kernel->label);
    }
#define AS_READ(field) kernel->options.field = optional_text(kernel->label, entry, #field);
    WRAP_KERNEL_TEXTS(AS_READ)
}

/* The parameter that takes a launch's argument `slot`, or NULL. */
/* The first parameter with no default that `count` arguments leave out, or NULL. */
static const kiln_parameter *first_missing(const kiln_kernel *kernel, uint32_t count) {
    const kiln_parameter *parameter;
    while ((parameter = parameter_at(kernel, count++)))
        if (!(parameter->flags & KILN_HAS_DEFAULT))
            return parameter;
    return NULL;
}

static void discard(void *user, const void *bytes, uint64_t size) {
    (void)user, (void)bytes, (void)size;
}

/* Takes a Triton kernel as far as its IR, which finds a wrong type or an import that is not
 * embedded. The samples must not be blamed for a failure: so each integer is 16, a static_assert
 * may fail, and a kernel is not tried at all if the caller will choose one of its constants. */
static void try_signature(const struct wrapped_kernel *kernel, struct signature *signature) {
    for (uint32_t i = 0; i < signature->count; i++) {
        const kiln_parameter *parameter = parameter_at(kernel->kernel, i);
        kiln_arg *arg = &signature->args[i];
        if (parameter && parameter->flags & KILN_CONSTEXPR && is_sample(arg))
            return;
        if (is_sample(arg) && arg->kind == KILN_ARG_INT)
            arg->as.i = 16;
    }
    kiln_status status = kiln_kernel_emit(kernel->kernel, signature->args, signature->count, NULL,
                                          KILN_STAGE_IR, discard, NULL);
    if (status != KILN_ERROR_STATIC_ASSERT)
        insist(kernel->label, status);
}

static void read_parameters(struct wrapper *wrapper, struct wrapped_kernel *kernel,
                            const struct signature *signature) {
    uint32_t limit = kiln_kernel_describe(kernel->kernel)->slot_count;
    const kiln_parameter *missing = first_missing(kernel->kernel, signature->count);
    if (missing)
        quit(EXIT_FAILURE, "%s: the signature has no entry for '%s'", kernel->label, missing->name);
    if (signature->count > limit)
        quit(EXIT_FAILURE, "%s takes %u arguments, and the signature has %u", kernel->label, limit,
             signature->count);

    struct scope scope = function_scope(wrapper);
    struct parameter *items = keep(allocate(signature->count, sizeof *items));
    kernel->parameters = (struct parameters){items, signature->count};
    for (uint32_t i = 0; i < signature->count; i++) {
        struct parameter *parameter = &items[i];
        parameter->value = signature->args[i];
        parameter->supply = is_sample(&parameter->value) ? PASSED : FIXED;
        parameter->label = parameter_at(kernel->kernel, i)->name;
        parameter->name = claim_name(&scope, parameter->label);
        if (kernel->module->on_cpu && parameter->value.kind >= KILN_ARG_BUFFER)
            parameter->value.device = KILN_ON_HOST;
    }
}

static void make_function(struct wrapper *wrapper, struct wrapped_kernel *kernel,
                          const char *text) {
    struct signature signature;
    if (!signature_parse(&signature, kernel->kernel,
                         text ? text : keep(signature_declared(kernel->kernel))))
        quit(EXIT_FAILURE, "%s: %s", kernel->label, problem());
    keep(signature.args);
    keep(signature.text);
    keep(signature.blocks);
    if (!text && first_missing(kernel->kernel, signature.count))
        return;

    const kiln_grid_row *row = kiln_kernel_grid_row(kernel->kernel, 0);
    kernel->takes_grid = !row || !row->axes[0];
    kernel->function = claim_name(&wrapper->globals, KEPT("%s%s", wrapper->prefix, kernel->label));
    read_parameters(wrapper, kernel, &signature);
    if (has_suffix(kernel->module->file->path, ".py"))
        try_signature(kernel, &signature);
}

bool has_options(const struct wrapped_kernel *kernel) {
#define AS_TEST(field) || kernel->options.field
    return kernel->options.config_count WRAP_KERNEL_TEXTS(AS_TEST);
}

void read_kernel(struct wrapper *wrapper, json_t *entry) {
    const char *subject = KEPT("kernel %zu of the recipe", wrapper->kernel_count + 1);
#define AS_KEY(field) #field " "
    check_keys(subject, entry,
               " file kernel name signature device configs " WRAP_KERNEL_TEXTS(AS_KEY));
    const char *name = required_text(subject, entry, "kernel");
    const char *label =
        json_object_get(entry, "name") ? required_text(subject, entry, "name") : name;
    EACH (other, wrapper->kernels, wrapper->kernel_count)
        if (strcmp(other->label, label) == 0)
            quit(EXIT_FAILURE, "two kernels are called '%s': give one a \"name\"", label);

    struct wrapped_kernel *kernel = &wrapper->kernels[wrapper->kernel_count++];
    kernel->name = name;
    kernel->label = label;
    kernel->module =
        find_module(wrapper, required_text(label, entry, "file"), is_on_cpu(label, entry));
    read_options(kernel, entry);
    const kiln_kernel_options *options = has_options(kernel) ? &kernel->options : NULL;
    insist(label, kiln_kernel_register(kernel->module->module, name, options, &kernel->kernel));
    kernel->member = claim_name(&wrapper->members, label);
    kernel->opener = claim_name(&wrapper->globals, KEPT("register_%s", kernel->member));
    make_function(wrapper, kernel, optional_text(label, entry, "signature"));
}

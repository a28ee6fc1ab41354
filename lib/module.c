#include "lib/module.h"

#include "base/api.h"
#include "base/bits.h"
#include "base/fork.h"
#include "base/heap.h"
#include "lib/arg.h"

#include <string.h>

kiln_status module_run(kiln_module *module, struct arena *scratch,
                       void (*body)(struct py *py, void *data), void *data) {
    forks_hold();
    pthread_mutex_lock(&module->lock);
    kiln_status status = py_run(module->py, scratch, body, data);
    pthread_mutex_unlock(&module->lock);
    forks_allow();
    return status;
}

static const struct {
    const struct language *language;
    const char *suffixes;
} languages[] = {
    [KILN_LANGUAGE_TRITON] = {&triton_language, ".py"},
    [KILN_LANGUAGE_CUDA] = {&cuda_language, ".cu .cuh"},
    [KILN_LANGUAGE_PTX] = {&ptx_language, ".ptx"},
    [KILN_LANGUAGE_BUNDLE] = {&bundle_language, ".kiln"},
};

const struct language *module_language_named(const char *name) {
    for (int i = KILN_LANGUAGE_TRITON; i < COUNT_OF(languages); i++)
        if (strcmp(languages[i].language->name, name) == 0)
            return languages[i].language;
    return NULL;
}

static const struct language *language_of(const kiln_module_options *options) {
    if (options->language != KILN_LANGUAGE_BY_SUFFIX)
        return languages[options->language].language;
    const char *suffix = options->path ? strrchr(options->path, '.') : NULL;
    for (int i = KILN_LANGUAGE_TRITON; suffix && i < COUNT_OF(languages); i++)
        if (has_word(languages[i].suffixes, suffix))
            return languages[i].language;
    return &triton_language;
}

kiln_module *module_new(kiln_runtime *runtime) {
    kiln_module *module = heap_alloc(1, sizeof *module);
    if (!module)
        return NULL;
    module->runtime = runtime;
    pthread_mutex_init(&module->lock, NULL);
    const struct device *device = runtime->device;
    if (device->arch)
        module->device = (struct tl_device){
            .name = device->name,
            .capability = runtime->toolchain.arch,
            .processors = device->processors,
            .shared_bytes = (int64_t)device->shared_bytes,
            .memory_bytes = (int64_t)device->memory_bytes,
            .l2_bytes = (int64_t)device->l2_bytes,
        };
    return module;
}

static void own_options(void *data) {
    kiln_module *module = data;
    struct arena *arena = &module->arena;
    kiln_module_options *options = &module->options;
    options->values = named_copy(arena, options->values, options->value_count);
    options->path = arena_string_or_null(arena, options->path);
    options->search_path = arena_string_or_null(arena, options->search_path);
    options->compiler_options = arena_string_or_null(arena, options->compiler_options);
    if (options->source && !options->source_size)
        options->source_size = strlen(options->source);
    if (options->source)
        options->source = arena_substring(arena, options->source, options->source_size);
    module->path = options->path ? options->path : "<source>";
}

kiln_status module_load(kiln_module *module, const struct language *language,
                        const kiln_module_options *options) {
    for (uint32_t i = 0; i < options->value_count; i++) {
        const kiln_named *named = &options->values[i];
        if (!named->name)
            return error_set(KILN_ERROR_ARGUMENT, "a supplied value has no name");
        if (arg_check(&named->value) != KILN_OK)
            return error_within(KILN_ERROR_ARGUMENT, "the value of '%s'", named->name);
    }
    if (options->compiler_options && language != &cuda_language)
        return error_set(KILN_ERROR_ARGUMENT, "`compiler_options` are only for CUDA C++");
    module->options = *options;
    TRY(protect(own_options, module));
    module->language = language;
    return language->load(module, &module->options);
}

void module_free(kiln_module *module) {
    while (module->kernels)
        kiln_kernel_destroy(module->kernels);
    if (module->language)
        module->language->unload(module);
    shelf_release(&module->shelf);
    arena_release(&module->arena);
    pthread_mutex_destroy(&module->lock);
    heap_free(module);
}

kiln_status kiln_module_create(kiln_runtime *runtime, const kiln_module_options *options,
                               kiln_module **module) {
    REQUIRE(module);
    *module = NULL;
    REQUIRE(runtime);
    REQUIRE(options);
    kiln_module_options whole;
    TRY(SIZED_READ(&whole, options, kiln_module_options));
    if (!whole.path && !whole.source)
        return error_set(KILN_ERROR_ARGUMENT, "a module needs a path or a source");
    if (whole.value_count && !whole.values)
        return api_null_error(__func__, "options->values");
    TRY(sized_check_flags(whole.reserved, 0, "kiln_module_options.reserved"));
    if (whole.language >= COUNT_OF(languages))
        return error_set(KILN_ERROR_ARGUMENT, "%u is no kiln_language", whole.language);
    if (whole.source_size > MODULE_MAX_BYTES)
        return error_set(KILN_ERROR_LIMIT, "the source is past the limit on a module (%d bytes)",
                         MODULE_MAX_BYTES);

    kiln_module *made = module_new(runtime);
    if (!made)
        return KILN_ERROR_MEMORY;
    kiln_status status = module_load(made, language_of(&whole), &whole);
    if (status != KILN_OK) {
        module_free(made);
        return status;
    }
    brief_lock(&runtime->lock);
    made->next = runtime->modules;
    runtime->modules = made;
    brief_unlock(&runtime->lock);
    *module = made;
    return KILN_OK;
}

kiln_status kiln_module_load(kiln_runtime *runtime, const char *path, kiln_module **module) {
    REQUIRE(module);
    *module = NULL;
    REQUIRE(runtime);
    REQUIRE(path);
    kiln_module_options options = {.size = sizeof options, .path = path};
    return kiln_module_create(runtime, &options, module);
}

void kiln_module_destroy(kiln_module *module) {
    if (!module)
        return;
    kiln_runtime *runtime = module->runtime;
    brief_lock(&runtime->lock);
    kiln_module **link = &runtime->modules;
    while (*link != module)
        link = &(*link)->next;
    *link = module->next;
    brief_unlock(&runtime->lock);
    module_free(module);
}

const char *kiln_module_kernel_name(const kiln_module *module, uint32_t index) {
    if (!module || index >= (uint32_t)module->kernel_names.count)
        return NULL;
    return module->kernel_names.items[index];
}

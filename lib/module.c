#include "lib/module.h"

#include "base/fork.h"
#include "base/heap.h"
#include "lib/api.h"

kiln_status module_run(kiln_module *module, struct arena *scratch,
                       void (*body)(struct py *py, void *data), void *data) {
    forks_hold();
    pthread_mutex_lock(&module->lock);
    kiln_status status = py_run(module->py, scratch, body, data);
    pthread_mutex_unlock(&module->lock);
    forks_allow();
    return status;
}

static void module_free(kiln_module *module) {
    module->language->unload(module);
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
    if (whole.value_count)
        REQUIRE(options->values);

    kiln_module *made = heap_alloc(1, sizeof *made);
    if (!made)
        return KILN_ERROR_MEMORY;
    made->runtime = runtime;
    made->language = &triton_language;
    pthread_mutex_init(&made->lock, NULL);
    kiln_status status = made->language->load(made, &whole);
    if (status != KILN_OK) {
        module_free(made);
        return status;
    }
    pthread_mutex_lock(&runtime->lock);
    made->next = runtime->modules;
    runtime->modules = made;
    pthread_mutex_unlock(&runtime->lock);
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
    while (module->kernels)
        kiln_kernel_destroy(module->kernels);
    kiln_runtime *runtime = module->runtime;
    pthread_mutex_lock(&runtime->lock);
    kiln_module **link = &runtime->modules;
    while (*link != module)
        link = &(*link)->next;
    *link = module->next;
    pthread_mutex_unlock(&runtime->lock);
    module_free(module);
}

const char *kiln_module_kernel_name(const kiln_module *module, uint32_t index) {
    if (!module || index >= (uint32_t)module->kernel_names.count)
        return NULL;
    return module->kernel_names.items[index];
}

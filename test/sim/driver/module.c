/* Modules, which belong to a context, and libraries, which enter each context when first needed. */
#include "test/sim/driver/driver.h"

struct library {
    struct object object;
    struct program *program;
    ARRAY(struct library_entry *) entries;
};

static void module_finish(void *object) {
    struct module *module = object;
    program_free(module->program);
    free(module->entries.items);
}

static CUresult load_module(const char *image, struct context *context, struct library *library,
                            const struct jit_options *options, struct module **out) {
    struct program *program;
    TRY(compile_image(image, context->device, options, &program));
    struct module *module =
        object_create(OBJECT_MODULE, sizeof *module, context, library, module_finish);
    module->program = program;
    EACH (function, program->functions) {
        if (!function->is_kernel || !function->is_defined)
            continue;
        struct entry_point *entry =
            object_create(OBJECT_FUNCTION, sizeof *entry, context, module, NULL);
        entry->program = program;
        entry->kernel = function;
        entry->dynamic_shared_limit = -1;
        entry->origin = library ? library->entries.items[module->entries.count] : NULL;
        APPEND(module->entries, entry);
    }
    driver.counters.module_loads++;
    *out = module;
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, int *options,
                            void **values) {
    ENTER(NEEDS_CONTEXT | UNSAFE_IN_CAPTURE);
    REQUIRE(module && image);
    struct jit_options heeded;
    TRY(read_jit_options(count, options, values, &heeded));
    return load_module(image, current_context(), NULL, &heeded, module);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    ENTER(NEEDS_INIT);
    return cuModuleLoadDataEx(module, image, 0, NULL, NULL);
}

CUresult cuModuleUnload(CUmodule module) {
    ENTER(NEEDS_CONTEXT | UNSAFE_IN_CAPTURE);
    TRY(check_handle(module, OBJECT_MODULE));
    if (module->object.parent)
        return refuse(CUDA_ERROR_NOT_PERMITTED, "the module belongs to a library");
    if (module->object.context != current_context())
        return refuse(CUDA_ERROR_INVALID_CONTEXT, "the module's context is not current");
    object_destroy(module);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(function && name);
    TRY(check_handle(module, OBJECT_MODULE));
    EACH (entry, module->entries) {
        if (strcmp((*entry)->kernel->name, name) == 0) {
            *function = *entry;
            return CUDA_SUCCESS;
        }
    }
    return refuse(CUDA_ERROR_NOT_FOUND, "the module has no kernel '%s'", name);
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule module,
                              const char *name) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(name);
    TRY(check_handle(module, OBJECT_MODULE));
    EACH (variable, module->program->variables) {
        bool constant = variable->space == SPACE_CONST;
        if (strcmp(variable->name, name) != 0 || (variable->space != SPACE_GLOBAL && !constant))
            continue;
        if (address)
            *address = variable->address + (constant ? module->program->constant_bank : 0);
        if (size)
            *size = variable->size;
        return CUDA_SUCCESS;
    }
    return refuse(CUDA_ERROR_NOT_FOUND, "the module has no variable '%s'", name);
}

static void library_finish(void *object) {
    struct library *library = object;
    program_free(library->program);
    free(library->entries.items);
}

static void add_library_entry(struct library *library, const struct function *kernel) {
    struct library_entry *entry = object_create(OBJECT_KERNEL, sizeof *entry, NULL, library, NULL);
    entry->program = library->program;
    entry->kernel = kernel;
    for (int i = 0; i < MAX_DEVICES; i++)
        entry->dynamic_shared_limits[i] = -1;
    APPEND(library->entries, entry);
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, int *options, void **values,
                           unsigned count, int *library_options, void **library_values,
                           unsigned library_count) {
    ENTER(NEEDS_INIT);
    REQUIRE(library && image && (!library_count || (library_options && library_values)));
    struct jit_options heeded;
    struct program *program;
    TRY(read_jit_options(count, options, values, &heeded));
    const struct device *device = current_context() ? current_context()->device : driver.devices;
    TRY(compile_image(image, device, &heeded, &program));
    *library = object_create(OBJECT_LIBRARY, sizeof **library, NULL, NULL, library_finish);
    (*library)->program = program;
    EACH (function, program->functions)
        if (function->is_kernel && function->is_defined)
            add_library_entry(*library, function);
    return CUDA_SUCCESS;
}

CUresult cuLibraryUnload(CUlibrary library) {
    ENTER(NEEDS_INIT | UNSAFE_IN_CAPTURE);
    TRY(check_handle(library, OBJECT_LIBRARY));
    object_destroy(library);
    return CUDA_SUCCESS;
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
    ENTER(NEEDS_INIT);
    REQUIRE(kernel && name);
    TRY(check_handle(library, OBJECT_LIBRARY));
    EACH (entry, library->entries) {
        if (strcmp((*entry)->kernel->name, name) == 0) {
            *kernel = *entry;
            return CUDA_SUCCESS;
        }
    }
    return refuse(CUDA_ERROR_NOT_FOUND, "the library has no kernel '%s'", name);
}

static CUresult module_in(struct library *library, struct context *context, struct module **out) {
    TRY(check_context(context));
    EACH (object, driver.objects) {
        if ((*object)->parent == &library->object && (*object)->context == context) {
            *out = (struct module *)*object;
            return CUDA_SUCCESS;
        }
    }
    return load_module(library->program->source, context, library, &(struct jit_options){0}, out);
}

CUresult cuLibraryGetModule(CUmodule *module, CUlibrary library) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(module);
    TRY(check_handle(library, OBJECT_LIBRARY));
    return module_in(library, current_context(), module);
}

CUresult resolve_entry(void *handle, struct context *context, struct entry_point **out) {
    if (object_exists(handle, OBJECT_KERNEL)) {
        struct library_entry *kernel = handle;
        struct module *module;
        TRY(module_in((struct library *)kernel->object.parent, context, &module));
        EACH (entry, module->entries)
            if ((*entry)->origin == kernel)
                handle = *entry;
    }
    *out = handle;
    return check_handle(handle, OBJECT_FUNCTION);
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(function);
    TRY(check_handle(kernel, OBJECT_KERNEL));
    return resolve_entry(kernel, current_context(), function);
}

/* A bundle as a module. It opens a module for each source inside it, whose shelf is sealed, and
 * passes each registration on to one of those. */
#include "base/thread.h"
#include "lib/bundle/schema.h"

#include <string.h>

struct bundled_kernel {
    const char *function;
    kiln_module *module;
    kiln_kernel_options options;
    const char *needs; /* if not NULL, why there are no options */
    const json_t *grid_table;
    kiln_config pin;
    const char *winners;
};

/* A module's `source`. */
struct bundle {
    struct unpacker file;
    VECTOR(kiln_module *) modules;
    struct map kernels;
};

/* ---- Modules ---- */

/* A later GPU runs older PTX, unless it is for one such as sm_90a. */
static bool can_run_ptx(const kiln_runtime *runtime, const struct binary *binary) {
    int arch;
    if (toolchain_parse_target(binary->target, &arch) != KILN_OK || arch > runtime->toolchain.arch)
        return false;
    return !binary->facts.record.arch_specific || arch == runtime->device->arch;
}

static bool can_load(const struct device *device, const struct bundled *bundled) {
    return bundled->binary.facts.assembled && bundled->assembled_for <= device->arch &&
           bundled->assembled_for / 10 == device->arch / 10;
}

static struct packed *read_binaries(const struct bundle *bundle, const kiln_runtime *runtime,
                                    const json_t *list) {
    struct arena *arena = bundle->file.arena;
    struct packed *packed = NEW(arena, struct packed);
    for (size_t i = 0; i < json_array_size(list); i++)
        PUSH(arena, packed->binaries, unpack_binary(&bundle->file, json_array_get(list, i)));
    for (int i = 0; i < packed->binaries.count; i++) {
        struct bundled *bundled = &packed->binaries.items[i];
        const uint64_t place[] = {bundle->file.checksum.low, bundle->file.checksum.high,
                                  (uint64_t)bundle->modules.count, (uint64_t)i};
        bundled->binary.key = digest_of(place, sizeof place);
        bundled->is_loadable = can_load(runtime->device, bundled);
        if (can_run_ptx(runtime, &bundled->binary))
            map_put_string(arena, &packed->usable, bundled->signature, bundled);
    }
    return packed;
}

static void fill_shelf(const struct bundle *bundle, struct shelf *shelf, const json_t *files) {
    shelf->is_sealed = true;
    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);
        struct shelf_item item = {.path = unpack_needed_text(file, "path"),
                                  .real = unpack_needed_text(file, "real")};
        item.text = unpack_blob(&bundle->file, file, "text", &item.size);
        item.is_folder = !item.text;
        shelf_put(shelf, item);
    }
}

static void read_module(struct bundle *bundle, kiln_runtime *runtime, const json_t *object) {
    const struct language *language = module_language_named(unpack_needed_text(object, "language"));
    unpack_expect(language && language != &bundle_language, "language");
    kiln_module_options options = unpack_module_options(&bundle->file, object);
    struct packed *packed = read_binaries(bundle, runtime, unpack(object, "binaries", JSON_ARRAY));

    PUSH(bundle->file.arena, bundle->modules, NULL);
    kiln_module *module = bundle->modules.items[bundle->modules.count - 1] = module_new(runtime);
    or_fail(module ? KILN_OK : KILN_ERROR_MEMORY);
    module->packed = packed;
    /* What the source worked out from the GPU is in its binaries, and its grids must agree. */
    if (packed->usable.count) {
        module->device = unpack_device(unpack(object, "device", JSON_OBJECT));
        unpack_expect(module->device.name, "device");
    }
    fill_shelf(bundle, &module->shelf, unpack(object, "files", JSON_ARRAY));
    or_fail(module_load(module, language, &options));
}

/* ---- Kernels ---- */

/* Stands in for the host's row_grid, with the answers that it gave. */
static kiln_status recall_row(void *user, const kiln_config *config, int64_t grid[3]) {
    const json_t *table = ((const struct bundled_kernel *)user)->grid_table;
    for (size_t i = 0; i < json_array_size(table); i++) {
        const json_t *row = json_array_get(table, i);
        const char *text = json_string_value(json_object_get(row, "config"));
        if (!text || strcmp(text, config->text) != 0)
            continue;
        for (size_t axis = 0; axis < 3; axis++)
            grid[axis] = json_integer_value(json_array_get(json_object_get(row, "grid"), axis));
        return KILN_OK;
    }
    return KILN_ERROR_NOT_FOUND;
}

static struct bundled_kernel *read_kernel(const struct bundle *bundle, const json_t *object) {
    const struct unpacker *file = &bundle->file;
    struct bundled_kernel *kernel = NEW(file->arena, struct bundled_kernel);
    json_int_t index = json_integer_value(unpack(object, "module", JSON_INTEGER));
    unpack_expect(index >= 0 && index < bundle->modules.count, "module");
    kernel->module = bundle->modules.items[index];
    kernel->function = unpack_needed_text(object, "function");
    kernel->needs = unpack_text(object, "needs");
    kernel->grid_table = unpack(object, "grid_table", JSON_ARRAY);
    kernel->pin.values = unpack_values(file, object, "pin", &kernel->pin.value_count);
    const json_t *winners = unpack(object, "winners", JSON_OBJECT);
    kernel->winners = winners ? json_in_arena(file->arena, winners, JSON_COMPACT) : NULL;
    if (kernel->needs)
        return kernel;

    kernel->options = unpack_kernel_options(file, unpack(object, "options", JSON_OBJECT));
    if (unpack(object, "grid_by_row", JSON_TRUE)) {
        kiln_tune_options *tuning = (kiln_tune_options *)kernel->options.tuning;
        tuning->row_grid = recall_row;
        tuning->user = kernel;
    }
    return kernel;
}

static kiln_status restore_tuning(const struct bundled_kernel *stored, kiln_kernel *kernel,
                                  bool with_pin) {
    if (with_pin && stored->pin.value_count)
        TRY(kiln_kernel_pin(kernel, &stored->pin));
    if (!stored->winners || (!with_pin && kernel->given.tuning->flags & KILN_TUNE_AFRESH))
        return KILN_OK;
    return kiln_kernel_import_winners(kernel, stored->winners);
}

kiln_status bundle_register(kiln_module *module, const char *name,
                            const kiln_kernel_options *options, kiln_kernel **kernel) {
    const struct bundle *bundle = module->source;
    const struct bundled_kernel *stored = map_get_string(&bundle->kernels, name);
    if (!stored)
        return error_set(KILN_ERROR_NOT_FOUND, "%s has no kernel named '%s'", module->path, name);
    if (!options && stored->needs)
        return error_set(KILN_ERROR_ARGUMENT,
                         "%s was registered with %s, which a bundle cannot hold: give its options",
                         name, stored->needs);
    TRY(kernel_register(stored->module, stored->function, options ? options : &stored->options,
                        kernel));
    (*kernel)->info.module = module;
    kiln_status status = restore_tuning(stored, *kernel, !options);
    if (status != KILN_OK) {
        kiln_kernel_destroy(*kernel);
        *kernel = NULL;
    }
    return status;
}

/* ---- The whole ---- */

static void read_bundle(void *data) {
    kiln_module *module = data;
    struct arena *arena = &module->arena;
    struct bundle *bundle = module->source = NEW(arena, struct bundle);
    struct shelf_item item = {.text = module->options.source, .size = module->options.source_size};
    if (!item.text)
        item = *shelf_read(&module->shelf, module->path, MODULE_MAX_BYTES);
    bundle->file = unpack_start(arena, item.text, item.size);

    const json_t *modules = unpack(bundle->file.root, "modules", JSON_ARRAY);
    for (size_t i = 0; i < json_array_size(modules); i++)
        read_module(bundle, module->runtime, json_array_get(modules, i));
    const json_t *kernels = unpack(bundle->file.root, "kernels", JSON_ARRAY);
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        const json_t *object = json_array_get(kernels, i);
        const char *name = unpack_needed_text(object, "name");
        map_put_string(arena, &bundle->kernels, name, read_kernel(bundle, object));
        PUSH(arena, module->kernel_names, name);
    }
}

static kiln_status load(kiln_module *module, const kiln_module_options *options) {
    if (options->value_count)
        return error_set(KILN_ERROR_ARGUMENT, "a bundle's values were fixed when it was made");
    return error_within(protect_on_large_stack(read_bundle, module), "%s", module->path);
}

static void unload(kiln_module *module) {
    const struct bundle *bundle = module->source;
    for (int i = 0; bundle && i < bundle->modules.count; i++)
        if (bundle->modules.items[i])
            module_free(bundle->modules.items[i]);
}

const struct language bundle_language = {.name = "bundle", .load = load, .unload = unload};

const char *kiln_bundle_manifest(const kiln_module *module) {
    if (!module || module->language != &bundle_language)
        return NULL;
    return ((const struct bundle *)module->source)->file.manifest;
}

/* Writing a bundle: each kernel with its options and winners, and then their modules. */
#include "base/api.h"
#include "base/build_id.h"
#include "base/fork.h"
#include "base/thread.h"
#include "lib/bundle/schema.h"
#include "lib/tune/tune.h"

#include <string.h>

struct export {
    kiln_kernel *const *kernels;
    const char *const *names;
    uint32_t count;
    struct arena arena;
    struct packer packer;
    VECTOR(kiln_module *) modules;
    struct text file;
};

/* ---- Kernels ---- */

/* Why the options cannot be restored in another process, or NULL. */
static const char *obstacle_in(const kiln_kernel_options *options) {
    const kiln_tune_options *tuning = options->tuning;
    if (tuning->call_grid || tuning->pre_hook || tuning->post_hook || tuning->perf_model)
        return "a callback";
    for (uint32_t i = 0; i < options->config_count; i++) {
        if (options->configs[i].pre_hook)
            return "a config's pre_hook";
        if (!schema_can_hold(options->configs[i].values, options->configs[i].value_count))
            return "a config with an object or a buffer";
    }
    return schema_can_hold(options->bound, options->bound_count) ? NULL : "a bound buffer";
}

/* Each config with its row of the grid table. An axis is a number, or else an expression. */
static void add_grid_table(json_t *list, const kiln_kernel *kernel) {
    const struct roster *roster = kernel->tuning->unpinned;
    for (int i = 0; i < roster->configs.count; i++) {
        const struct config *config = roster->configs.items[i];
        const kiln_grid_row *row = &config->row->info;
        json_t *item = pack(list, NULL, json_object());
        pack_text(item, "config", config->info.text);
        json_t *axes = pack(item, "grid", json_array());
        for (int axis = 0; axis < 3; axis++) {
            if (row->fixed[axis] >= 0)
                pack(axes, NULL, json_integer(row->fixed[axis]));
            else
                pack_text(axes, NULL, row->axes[axis]);
        }
    }
}

static void read_winners(void *winners, const void *bytes, uint64_t size) {
    *(json_t **)winners = json_loadb(bytes, size, 0, NULL);
}

static int module_index(struct export *export, kiln_module *module) {
    for (int i = 0; i < export->modules.count; i++)
        if (export->modules.items[i] == module)
            return i;
    PUSH(&export->arena, export->modules, module);
    return export->modules.count - 1;
}

static void add_kernel(struct export *export, json_t *object, kiln_kernel *kernel) {
    const struct language *language = kernel->module->language;
    if (language->gather)
        or_fail(language->gather(kernel));
    pack_text(object, "function", kernel->info.name);
    pack(object, "module", json_integer(module_index(export, kernel->module)));

    const char *obstacle = obstacle_in(&kernel->given);
    pack_text(object, "needs", obstacle);
    if (!obstacle)
        pack_kernel_options(&export->packer, pack(object, "options", json_object()),
                            &kernel->given);
    if (kernel->given.tuning->row_grid)
        pack(object, "grid_by_row", json_true());
    add_grid_table(pack(object, "grid_table", json_array()), kernel);

    struct known pin = kernel->tuning->roster->pin;
    pack_values(&export->packer, object, "pin", pin.values, (uint64_t)pin.count);
    json_t *winners = NULL;
    or_fail(kiln_kernel_export_winners(kernel, read_winners, &winners));
    pack(object, "winners", winners);
}

static void add_kernels(struct export *export, json_t *list) {
    struct map taken = {0};
    for (uint32_t i = 0; i < export->count; i++) {
        kiln_kernel *kernel = export->kernels[i];
        if (!kernel || (export->names && !export->names[i]))
            fail(KILN_ERROR_ARGUMENT, "kernel %u of the bundle, or its name, is NULL", i);
        const char *name = export->names ? export->names[i] : kernel->info.name;
        if (map_get_string(&taken, name))
            fail(KILN_ERROR_ARGUMENT, "two kernels of the bundle are named '%s': give `names`",
                 name);
        map_put_string(&export->arena, &taken, name, kernel);
        json_t *object = pack(list, NULL, json_object());
        pack_text(object, "name", name);
        add_kernel(export, object, kernel);
    }
}

/* ---- Modules ---- */

struct listing {
    struct export *export;
    kiln_module *module;
    json_t *list;
    struct map seen;
};

static bool is_new(struct listing *listing, const char *name) {
    void **slot = map_slot(&listing->export->arena, &listing->seen, name, strlen(name));
    bool was_absent = !*slot;
    *slot = listing;
    return was_absent;
}

/* A file that was only looked for, such as an __init__.py, may yet be needed. */
static void add_files(void *data) {
    struct listing *listing = data;
    struct shelf *shelf = &listing->module->shelf;
    for (int i = 0; i < shelf->items.count; i++) {
        const struct shelf_item *item = shelf->items.items[i];
        json_t *object = pack(listing->list, NULL, json_object());
        pack_text(object, "path", item->path);
        pack_text(object, "real", item->real);
        if (item->is_folder)
            continue;
        item = shelf_read(shelf, item->path, MODULE_MAX_BYTES);
        pack_blob(&listing->export->packer, object, "text", item->text, item->size);
    }
}

static void add_binary(struct listing *listing, const struct bundled *bundled) {
    if (*bundled->signature && is_new(listing, bundled->signature))
        pack_binary(&listing->export->packer, pack(listing->list, NULL, json_object()), bundled);
}

/* The CPU's binaries are left out: they need LLVM to load, and so may as well be compiled. */
static void add_binaries(struct listing *listing, const kiln_kernel *kernel) {
    int arch = kernel->runtime->device->arch;
    for (const struct variant *variant = kernel->newest_variant; variant && arch;
         variant = variant->earlier)
        add_binary(listing, &(struct bundled){variant->program->binary, variant->signature,
                                              .assembled_for = arch});
    const struct packed *packed = kernel->module->packed;
    for (int i = 0; packed && i < packed->binaries.count; i++) {
        const struct bundled *bundled = &packed->binaries.items[i];
        if (map_get_string(&packed->usable, bundled->signature) &&
            strcmp(bundled->binary.name, kernel->info.name) == 0)
            add_binary(listing, bundled);
    }
}

static void add_module(struct export *export, json_t *object, kiln_module *module) {
    pack_text(object, "language", module->language->name);
    pack_module_options(&export->packer, object, &module->options);
    pack_device(&export->packer, pack(object, "device", json_object()), &module->device);

    struct listing listing = {export, module, .list = pack(object, "files", json_array())};
    forks_hold();
    pthread_mutex_lock(&module->lock);
    kiln_status status = protect(add_files, &listing);
    pthread_mutex_unlock(&module->lock);
    forks_allow();
    or_fail(status);

    listing.list = pack(object, "binaries", json_array());
    for (uint32_t i = 0; i < export->count; i++)
        if (export->kernels[i]->module == module)
            add_binaries(&listing, export->kernels[i]);
}

static void write_bundle(void *data) {
    struct export *export = data;
    export->packer = pack_start(&export->arena);
    json_t *root = export->packer.root;
    pack_text(root, "release", KILN_VERSION);
    pack_text(root, "build", build_id);
    add_kernels(export, pack(root, "kernels", json_array()));
    json_t *modules = pack(root, "modules", json_array());
    for (int i = 0; i < export->modules.count; i++)
        add_module(export, pack(modules, NULL, json_object()), export->modules.items[i]);
    export->file = pack_finish(&export->packer);
    if (export->file.length > MODULE_MAX_BYTES)
        fail(KILN_ERROR_LIMIT, "the bundle is past the limit on a module (%d bytes)",
             MODULE_MAX_BYTES);
}

kiln_status kiln_bundle_export(kiln_kernel *const *kernels, const char *const *names,
                               uint32_t count, kiln_writer write, void *user) {
    REQUIRE(kernels);
    REQUIRE(write);
    struct export export = {kernels, names, .count = count};
    kiln_status status = protect_on_large_stack(write_bundle, &export);
    if (status == KILN_OK)
        write(user, export.file.bytes, export.file.length);
    arena_release(&export.arena);
    return status;
}

#include "cli/sources.h"

#include "cli/output.h"
#include "cli/session.h"

#include <stdlib.h>
#include <string.h>

static bool describe_kernel(kiln_module *module, const char *name, kernel_describer *describe,
                            json_t *rows) {
    kiln_kernel *kernel;
    json_t *row =
        succeeded(kiln_kernel_register(module, name, NULL, &kernel)) ? describe(kernel) : NULL;
    kiln_kernel_destroy(kernel);
    if (row)
        json_array_append_new(rows, row);
    else
        complain("%s: %s", name, problem());
    return row;
}

static bool describe_file(const struct options *options, kiln_runtime *runtime, const char *path,
                          kernel_describer *describe, json_t *rows) {
    kiln_module *module;
    if (!session_load(options, runtime, path, &module)) {
        complain("%s", problem());
        return false;
    }
    bool whole = true;
    const char *name;
    for (uint32_t i = 0; (name = kiln_module_kernel_name(module, i)); i++)
        if (!options->kernel || strcmp(options->kernel, name) == 0)
            whole &= describe_kernel(module, name, describe, rows);
    kiln_module_destroy(module);
    return whole;
}

bool sources_describe(const struct options *options, kernel_describer *describe, json_t *rows) {
    kiln_runtime *runtime;
    if (!session_open(options, false, &runtime))
        quit(EXIT_FAILURE, "%s", problem());
    struct words paths;
    find_files(options, ".py", &paths);
    bool whole = true;
    for (size_t i = 0; i < paths.count; i++) {
        progress_show(i, paths.count, basename(paths.items[i]));
        whole &= describe_file(options, runtime, paths.items[i], describe, rows);
    }
    progress_clear();
    if (whole && options->kernel && json_array_size(rows) == 0) {
        complain("there is no kernel named %s", options->kernel);
        whole = false;
    }
    free_paths(&paths);
    kiln_runtime_destroy(runtime);
    return whole;
}

#include "cli/sources.h"

#include "cli/output.h"
#include "cli/session.h"

#include <stdlib.h>
#include <string.h>

struct survey {
    const struct options *options;
    const struct describer *describer;
    kiln_runtime *runtime;
    json_t *rows;
    bool whole;
};

static void add_row(struct survey *survey, const char *subject, json_t *row) {
    if (row)
        json_array_append_new(survey->rows, row);
    else
        complain("%s%s%s", subject, *subject ? ": " : "", problem());
    survey->whole &= row != NULL;
}

static bool is_inductors(kiln_module *module, const char *name) {
    kiln_kernel *kernel;
    bool is = kiln_kernel_register(module, name, NULL, &kernel) == KILN_OK &&
              kiln_kernel_describe(kernel)->category;
    kiln_kernel_destroy(kernel);
    return is;
}

static bool has_inductor_kernel(kiln_module *module) {
    for (uint32_t i = 0; kiln_module_kernel_name(module, i); i++)
        if (is_inductors(module, kiln_module_kernel_name(module, i)))
            return true;
    return false;
}

const char *sources_sole_kernel(kiln_module *module) {
    bool skips_helpers = has_inductor_kernel(module);
    const char *sole = NULL, *name;
    for (uint32_t i = 0; (name = kiln_module_kernel_name(module, i)); i++) {
        if (skips_helpers && !is_inductors(module, name))
            continue;
        if (sole)
            return NULL;
        sole = name;
    }
    return sole;
}

static void describe_source(struct survey *survey, const char *path) {
    const char *only = survey->options->kernel, *name;
    kiln_module *module;
    if (!session_load(survey->options, survey->runtime, path, &module)) {
        add_row(survey, "", NULL);
        return;
    }
    bool skips_helpers = !only && survey->describer->skips_helpers && has_inductor_kernel(module);
    for (uint32_t i = 0; (name = kiln_module_kernel_name(module, i)); i++) {
        if (only && strcmp(only, name) != 0)
            continue;
        kiln_kernel *kernel;
        if (!succeeded(kiln_kernel_register(module, name, NULL, &kernel)))
            add_row(survey, name, NULL);
        else if (!skips_helpers || kiln_kernel_describe(kernel)->category)
            add_row(survey, name, survey->describer->kernel(kernel));
    }
    kiln_module_destroy(module);
}

static void describe_case(struct survey *survey, const char *path) {
    struct test_case c;
    struct call call = {0};
    bool opened =
        case_read(&c, path) && call_open(&call, survey->options, survey->runtime, &c, CALL_COMPILE);
    add_row(survey, path, opened ? survey->describer->call(&call) : NULL);
    call_close(&call);
    case_close(&c);
}

bool sources_describe(const struct options *options, const struct describer *describer,
                      json_t *rows) {
    struct survey survey = {options, describer, .rows = rows, .whole = true};
    struct words paths;
    find_files(options, ".py", &paths);
    if (!session_open(options, false, &survey.runtime))
        quit(EXIT_FAILURE, "%s", problem());
    for (size_t i = 0; i < paths.count; i++) {
        progress_show(i, paths.count, basename(paths.items[i]));
        if (describer->call && has_suffix(paths.items[i], ".json"))
            describe_case(&survey, paths.items[i]);
        else
            describe_source(&survey, paths.items[i]);
    }
    progress_clear();
    if (survey.whole && options->kernel && json_array_size(rows) == 0) {
        failure("there is no kernel of this name");
        add_row(&survey, options->kernel, NULL);
    }
    free_paths(&paths);
    kiln_runtime_destroy(survey.runtime);
    return survey.whole;
}

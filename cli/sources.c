#include "cli/sources.h"

#include "cli/files.h"
#include "cli/output.h"
#include "cli/session.h"
#include "cli/signature.h"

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

static bool is_wanted(const struct survey *survey, const char *name) {
    return !survey->options->kernel || strcmp(survey->options->kernel, name) == 0;
}

/* A file from torch.compile holds its kernels in strings, so as a module it has none. With no
 * `call`, it is some other file. */
static void describe_graph(struct survey *survey, const char *path) {
    kiln_plan_options wanted = {sizeof wanted, KILN_PLAN_DESCRIBE_ONLY, .path = path};
    kiln_plan *plan;
    kiln_status status = kiln_plan_create(survey->runtime, &wanted, &plan);
    if (!succeeded(status)) {
        if (status != KILN_ERROR_NOT_FOUND)
            add_row(survey, "", NULL);
        return;
    }
    const kiln_plan_info *info = kiln_plan_describe(plan);
    for (uint32_t i = 0; i < info->kernel_count; i++) {
        const char *name = kiln_kernel_describe(info->kernels[i])->name;
        if (is_wanted(survey, name))
            add_row(survey, name, survey->describer->kernel(info->kernels[i]));
    }
    kiln_plan_destroy(plan);
}

static void describe_source(struct survey *survey, const char *path) {
    const char *only = survey->options->kernel, *name;
    kiln_module *module;
    if (!session_load(survey->options, survey->runtime, path, &module)) {
        add_row(survey, "", NULL);
        return;
    }
    if (!kiln_module_kernel_name(module, 0) && has_suffix(path, ".py"))
        describe_graph(survey, path);
    bool skips_helpers = !only && survey->describer->skips_helpers && has_inductor_kernel(module);
    for (uint32_t i = 0; (name = kiln_module_kernel_name(module, i)); i++) {
        if (!is_wanted(survey, name))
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
        case_read(&c, path) &&
        (survey->describer->call || failure("this is a case; its source is %s", c.source)) &&
        call_open(&call, survey->options, survey->runtime, &c, CALL_COMPILE);
    if (!opened || is_wanted(survey, kiln_kernel_describe(call.kernel)->name))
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
        if (has_suffix(paths.items[i], ".json"))
            describe_case(&survey, paths.items[i]);
        else
            describe_source(&survey, paths.items[i]);
    }
    progress_clear();
    if (survey.whole && options->kernel && json_array_size(rows) == 0) {
        failure("there is no kernel of this name");
        add_row(&survey, options->kernel, NULL);
    } else if (survey.whole && json_array_size(rows) == 0) {
        complain("found no kernel there");
    }
    free_paths(&paths);
    kiln_runtime_destroy(survey.runtime);
    return survey.whole;
}

/* ---- One kernel, as the flags describe it ---- */

static bool choose_kernel(const struct options *options, const char *path, kiln_module *module,
                          const char **name) {
    *name = options->kernel ? options->kernel : sources_sole_kernel(module);
    if (!*name && !kiln_module_kernel_name(module, 0))
        return failure("%s defines no kernel", path);
    return *name || failure("%s: name a kernel with --kernel; 'kiln list' shows them", path);
}

/* --warps and --stages change each of --config's configs. The source's own take them as a pin. */
static bool register_from_flags(const struct options *options, const char *name,
                                struct call *call) {
    kiln_config change = {.num_warps = (uint16_t)options->warps,
                          .num_stages = (uint16_t)options->stages};
    kiln_config *configs = allocate(options->config.count, sizeof *configs);
    for (size_t i = 0; i < options->config.count; i++) {
        configs[i] = change;
        configs[i].text = options->config.items[i];
    }
    kiln_kernel_options wanted = {.size = sizeof wanted,
                                  .config_count = (uint32_t)options->config.count,
                                  .configs = configs,
                                  .key = options->key,
                                  .grid = options->grid,
                                  .block = options->block,
                                  .shared = options->shared};
    bool registered = succeeded(kiln_kernel_register(call->module, name, &wanted, &call->kernel));
    free(configs);
    bool needs_pin = !options->config.count && (options->warps || options->stages);
    return registered && (!needs_pin || succeeded(kiln_kernel_pin(call->kernel, &change)));
}

/* A type stands for a sample, whose value would be compiled in. */
static bool constexprs_have_values(const kiln_kernel *kernel, const struct signature *signature) {
    for (uint32_t i = 0; i < signature->count; i++) {
        const kiln_parameter *parameter = parameter_at(kernel, i);
        if (parameter && parameter->flags & KILN_CONSTEXPR && is_sample(&signature->args[i]))
            return failure("'%s' is a constexpr, so the signature needs its value, such as 64 or "
                           "tl.float32, and not its type",
                           parameter->name);
    }
    return true;
}

bool sources_call(const struct options *options, kiln_runtime *runtime, const char *path,
                  bool (*use)(const struct options *options, const struct call *call)) {
    struct call call = {.runtime = runtime, .launch.size = sizeof call.launch};
    struct signature signature = {0};
    const char *name;
    bool done = session_load(options, runtime, path, &call.module) &&
                choose_kernel(options, path, call.module, &name) &&
                register_from_flags(options, name, &call);
    if (done) {
        char *declared = signature_declared(call.kernel);
        done = signature_parse(&signature, call.kernel,
                               options->signature ? options->signature : declared);
        free(declared);
        call.args = signature.args;
        call.arg_count = signature.count;
        done = done && constexprs_have_values(call.kernel, &signature) && use(options, &call);
        if (!done && !options->signature)
            failure("%s\n(--signature gives the arguments' types)", problem());
    }
    signature_free(&signature);
    call_close(&call);
    return done;
}

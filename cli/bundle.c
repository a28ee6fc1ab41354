#include "cli/call.h"
#include "cli/commands.h"
#include "cli/files.h"
#include "cli/output.h"
#include "cli/session.h"
#include "cli/sources.h"

#include <stdlib.h>
#include <string.h>

/* ---- Showing ---- */

static const char *text_of(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static size_t count_of(const json_t *object, const char *key) {
    return json_array_size(json_object_get(object, key));
}

static void show_binaries(const struct options *options, const json_t *module,
                          const char *function) {
    size_t count = 0;
    for (size_t i = 0; i < count_of(module, "binaries"); i++) {
        const json_t *binary = json_array_get(json_object_get(module, "binaries"), i);
        if (strcmp(text_of(binary, "function"), function) != 0)
            continue;
        if (options->verbose)
            print_line("  %-11s%s %s %s", count ? "" : "binaries", text_of(binary, "target"),
                       json_object_get(binary, "cubin") ? "cubin" : "ptx",
                       text_of(binary, "signature"));
        count++;
    }
    if (!options->verbose || !count)
        print_line("  %-11s%zu", "binaries", count);
}

static void show_kernel(const struct options *options, const json_t *manifest,
                        const json_t *kernel) {
    const json_t *module =
        json_array_get(json_object_get(manifest, "modules"),
                       (size_t)json_integer_value(json_object_get(kernel, "module")));
    print_line("%s: %s of %s", text_of(kernel, "name"), text_of(kernel, "function"),
               *text_of(module, "path") ? text_of(module, "path") : "a source in memory");
    const char *device = text_of(json_object_get(module, "device"), "name");
    print_line("  %-11s%s", "made for", *device ? device : "the CPU");
    print_line("  %-11s%zu", "configs", count_of(kernel, "grid_table"));
    print_line("  %-11s%zu", "winners", count_of(json_object_get(kernel, "winners"), "results"));
    show_binaries(options, module, text_of(kernel, "function"));
}

static bool show(const struct options *options, kiln_runtime *runtime, const char *path) {
    kiln_module_options wanted = {
        .size = sizeof wanted, .path = path, .language = KILN_LANGUAGE_BUNDLE};
    kiln_module *module;
    if (!succeeded(kiln_module_create(runtime, &wanted, &module)))
        return false;
    json_t *manifest = json_loads(kiln_bundle_manifest(module), 0, NULL);
    if (options->json)
        print_json(manifest);
    else
        print_line("%s: a bundle from Kiln %s", path, text_of(manifest, "release"));
    for (size_t i = 0; !options->json && i < count_of(manifest, "kernels"); i++)
        show_kernel(options, manifest, json_array_get(json_object_get(manifest, "kernels"), i));
    json_decref(manifest);
    return true;
}

static bool show_all(const struct options *options, kiln_runtime *runtime) {
    for (size_t i = 0; i < options->operands.count; i++)
        if (!show(options, runtime, options->operands.items[i]))
            return false;
    return true;
}

/* ---- Making ---- */

static bool prepare(const struct call *call) {
    return succeeded(kiln_kernel_prepare(call->kernel, call->args, call->arg_count, &call->launch));
}

static bool export(const struct options *options, kiln_kernel *const *kernels,
                   const char *const *names, size_t count) {
    return succeeded(
        kiln_bundle_export(kernels, names, (uint32_t)count, write_output, (void *)options->output));
}

/* The signature's own binary for each config that the flags allow, and the generic ones. */
static bool compile_and_export(const struct options *options, const struct call *call) {
    kiln_launch_options launch = call->launch;
    const kiln_binary *binary;
    for (uint32_t i = 0; (launch.config = kiln_kernel_config(call->kernel, i)); i++)
        if ((!options->warps || launch.config->num_warps == options->warps) &&
            (!options->stages || launch.config->num_stages == options->stages))
            kiln_kernel_compile(call->kernel, call->args, call->arg_count, &launch, &binary);
    return prepare(call) && export(options, &call->kernel, NULL, 1);
}

/* A kernel goes by its function's name, unless an earlier case has taken that. */
static json_t *name_for(const json_t *names, const char *function, const char *path) {
    for (size_t i = 0; i < json_array_size(names); i++)
        if (strcmp(json_string_value(json_array_get(names, i)), function) == 0)
            return json_stem(path);
    return json_text(function);
}

static bool bundle_cases(const struct options *options, kiln_runtime *runtime) {
    struct words paths;
    find_files(options, ".json", &paths);
    struct test_case *cases = allocate(paths.count, sizeof *cases);
    struct call *calls = allocate(paths.count, sizeof *calls);
    kiln_kernel **kernels = allocate(paths.count, sizeof(kiln_kernel *));
    const char **names = allocate(paths.count, sizeof *names);
    json_t *taken = json_array();

    bool made = true;
    size_t count = 0;
    for (; made && count < paths.count; count++) {
        const char *path = paths.items[count];
        struct call *call = &calls[count];
        progress_show(count, paths.count, path);
        made = (case_read(&cases[count], path) &&
                call_open(call, options, runtime, &cases[count], CALL_TUNED) && call_check(call) &&
                prepare(call)) ||
               failure("%s: %s", path, problem());
        json_array_append_new(taken, name_for(taken, made ? cases[count].kernel : "", path));
        names[count] = json_string_value(json_array_get(taken, count));
        kernels[count] = call->kernel;
    }
    progress_clear();
    made = made && export(options, kernels, names, count);

    for (size_t i = 0; i < count; i++) {
        call_close(&calls[i]);
        case_close(&cases[i]);
    }
    json_decref(taken);
    free(names);
    free(kernels);
    free(calls);
    free(cases);
    free_paths(&paths);
    return made;
}

static int run(const struct options *options) {
    const char *first = options->operands.items[0];
    bool is_source = is_source_file(first);
    if (!options->output && (is_source || has_suffix(first, ".json") || is_folder(first)))
        quit(EXIT_USAGE, "to make a bundle, give --output FILE.kiln");
    if (is_source && options->operands.count > 1)
        quit(EXIT_USAGE, "a source file must be the only file");

    kiln_runtime *runtime;
    bool done = session_open(options, options->output && !is_source, &runtime);
    if (done && !options->output)
        done = show_all(options, runtime);
    else if (done && is_source)
        done = sources_call(options, runtime, first, compile_and_export);
    else if (done)
        done = bundle_cases(options, runtime);
    if (!done)
        complain("%s", problem());
    else if (options->output && kiln_runtime_describe(runtime)->device == KILN_DEVICE_CPU)
        complain("%s was made on the CPU, so it has no binaries and needs the compiler",
                 options->output);
    kiln_runtime_destroy(runtime);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command bundle_command = {
    .name = "bundle",
    .operands = "PATH...",
    .summary = "Make a bundle that runs with no compiler, or show what one holds",
    .flags = "output device target kernel signature config warps stages grid key block shared path "
             "define exclude no-cache verbose json",
    .examples =
        "  kiln bundle --output model.kiln cases/    # tunes each case on the GPU\n"
        "  kiln bundle --output add.kiln --target sm_80 kernels.py --kernel add \\\n"
        "      --signature '*fp32, *fp32, i32' --config BLOCK=1024 --grid 'cdiv(n, BLOCK)'\n"
        "  kiln bundle --verbose model.kiln\n",
    .run = run,
};

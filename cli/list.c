#include "cli/commands.h"
#include "cli/output.h"
#include "cli/sources.h"

#include <stdlib.h>
#include <string.h>

enum {
    CONFIGS_SHOWN = 8
};

static json_t *describe_parameter(const kiln_parameter *parameter) {
    static const char *const suppliers[] = {[KILN_FROM_CALLER] = "caller",
                                            [KILN_FROM_TUNING] = "tuning",
                                            [KILN_FROM_REGISTRATION] = "constant"};
    return json_pack("{sososssbsb}", "name", json_text(parameter->name), "type",
                     json_text(parameter->type), "supplier", suppliers[parameter->supplier],
                     "has_default", parameter->flags & KILN_HAS_DEFAULT, "grid_only",
                     parameter->flags & KILN_EXTRA);
}

static json_t *describe_kernel(kiln_kernel *kernel) {
    const kiln_kernel_info *info = kiln_kernel_describe(kernel);
    json_t *parameters = json_array(), *configs = json_array();
    for (uint32_t i = 0; i < info->parameter_count; i++)
        json_array_append_new(parameters, describe_parameter(kiln_kernel_parameter(kernel, i)));
    for (uint32_t i = 0; kiln_kernel_config(kernel, i); i++)
        json_array_append_new(configs, json_text(kiln_kernel_config(kernel, i)->text));
    return json_pack("{sososisososo}", "kernel", json_text(info->name), "path",
                     json_text(info->path), "line", info->line, "category",
                     json_text(info->category), "parameters", parameters, "configs", configs);
}

static const char *text_of(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

/* Prints the parameters that one supplier gives, if it gives any. */
static void print_parameters(const json_t *parameters, const char *supplier, const char *label) {
    char *line = NULL;
    for (size_t i = 0; i < json_array_size(parameters); i++) {
        const json_t *parameter = json_array_get(parameters, i);
        const char *type = text_of(parameter, "type");
        if (strcmp(text_of(parameter, "supplier"), supplier) != 0)
            continue;
        char *longer =
            format_text("%s%s%s%s%s%s", line ? line : "", line ? ", " : "",
                        text_of(parameter, "name"), type ? ": " : "", type ? type : "",
                        json_is_true(json_object_get(parameter, "has_default")) ? " = ..." : "");
        free(line);
        line = longer;
    }
    if (line)
        print_line("  %-11s%s", label, line);
    free(line);
}

static void print_kernel(const struct options *options, const json_t *kernel) {
    const json_t *configs = json_object_get(kernel, "configs"),
                 *parameters = json_object_get(kernel, "parameters");
    const char *category = text_of(kernel, "category");
    print_line("%s:%d: %s%s%s%s", text_of(kernel, "path"),
               (int)json_integer_value(json_object_get(kernel, "line")), text_of(kernel, "kernel"),
               category ? " (" : "", category ? category : "", category ? ")" : "");
    print_parameters(parameters, "caller", "arguments");
    print_parameters(parameters, "constant", "constants");
    print_parameters(parameters, "tuning", "tuned");
    size_t count = json_array_size(configs);
    size_t shown = options->verbose || count <= CONFIGS_SHOWN ? count : CONFIGS_SHOWN;
    for (size_t i = 0; i < shown; i++)
        print_line("  %-11s%s", i ? "" : "configs", json_string_value(json_array_get(configs, i)));
    if (shown < count)
        print_line("  %-11sand %zu more (see --verbose)", "", count - shown);
}

static int run(const struct options *options) {
    json_t *kernels = json_array();
    bool whole = sources_describe(options, &(struct describer){.kernel = describe_kernel}, kernels);
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        if (options->json)
            print_json(json_array_get(kernels, i));
        else
            print_kernel(options, json_array_get(kernels, i));
    }
    json_decref(kernels);
    return whole ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command list_command = {
    .name = "list",
    .operands = "FILE...",
    .summary = "Show the kernels of source files, with their parameters and configs",
    .flags = "target kernel path define exclude verbose json",
    .examples = "  kiln list kernels.py\n"
                "  kiln list --json --path site-packages site-packages/my_kernels/\n"
                "  kiln list --define USE_FP8=True kernels.py\n",
    .run = run,
};

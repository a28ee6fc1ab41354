/* The command line of `kiln wrap` stands for a recipe, if it does not name one. See wrapper.h. */
#include "cli/commands.h"
#include "cli/files.h"
#include "cli/session.h"
#include "cli/sources.h"
#include "cli/wrap/wrapper.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool describes_kernel(const struct options *options) {
    return options->kernel || options->signature || options->config.count || options->grid ||
           options->key || options->block || options->shared;
}

static json_t *load_recipe(const struct options *options, struct wrapper *wrapper,
                           const char *path) {
    if (describes_kernel(options) || options->name || options->weights)
        quit(EXIT_USAGE, "with a recipe, describe the kernels and plans in it, and not by flags");
    json_t *recipe;
    if (!read_json(path, &recipe))
        quit(EXIT_FAILURE, "%s: %s", path, problem());
    wrapper->folder = KEPT("%.*s", (int)(basename(path) - path), path);
    return recipe;
}

/* Flags and paths may be any bytes. */
static void set_text(json_t *object, const char *key, const char *text) {
    if (text)
        json_object_set_new(object, key, json_string_nocheck(text));
}

static json_t *plan_recipe(const struct options *options, const char *path) {
    if (describes_kernel(options))
        quit(EXIT_FAILURE, "%s defines no kernel", path);
    json_t *plan = json_object();
    set_text(plan, "file", path);
    set_text(plan, "name", options->name ? options->name : "run");
    set_text(plan, "weights", options->weights);
    return json_pack("{s:i, s:[o]}", "version", 1, "plans", plan);
}

static json_t *kernel_recipe(const struct options *options, const char *path, const char *name) {
    if (options->weights)
        quit(EXIT_USAGE, "--weights is for a plan, and %s is a file of kernels", path);
    json_t *kernel = json_object(), *configs = json_array();
    set_text(kernel, "file", path);
    set_text(kernel, "kernel", name);
    set_text(kernel, "name", options->name);
    set_text(kernel, "signature", options->signature);
    set_text(kernel, "grid", options->grid);
    set_text(kernel, "key", options->key);
    set_text(kernel, "block", options->block);
    set_text(kernel, "shared", options->shared);
    for (size_t i = 0; i < options->config.count; i++)
        json_array_append_new(configs, json_string_nocheck(options->config.items[i]));
    json_object_set_new(kernel, "configs", configs);
    return json_pack("{s:i, s:[o]}", "version", 1, "kernels", kernel);
}

/* A file from torch.compile keeps its kernels in strings, so as a module it has none. */
static json_t *recipe_from_flags(const struct options *options, const struct wrapper *wrapper,
                                 const char *path) {
    kiln_module *module;
    if (!session_load(options, wrapper->runtime, path, &module))
        quit(EXIT_FAILURE, "%s", problem());
    if (!options->kernel && !kiln_module_kernel_name(module, 0) && has_suffix(path, ".py"))
        return plan_recipe(options, path);
    const char *name = options->kernel ? options->kernel : sources_sole_kernel(module);
    if (!name)
        quit(EXIT_USAGE, "%s: name a kernel with --kernel, or several in a recipe", path);
    return kernel_recipe(options, path, name);
}

/* The path of both files, less their suffix. */
static const char *output_base(const struct options *options) {
    const char *path = options->output;
    if (!path)
        quit(EXIT_USAGE, "wrap needs --output NAME, to write NAME.h and NAME.c");
    bool has_own = has_suffix(path, ".c") || has_suffix(path, ".h");
    const char *base = KEPT("%.*s", (int)strlen(path) - (has_own ? 2 : 0), path),
               *stem = basename(base);
    for (const char *c = stem; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("_-. ", *c))
            quit(EXIT_USAGE, "an #include cannot name '%s': use letters, digits, '_' and '-'",
                 stem);
    if (!isalpha((unsigned char)stem[0]) || strcasecmp(stem, "kiln") == 0)
        quit(EXIT_USAGE, "--output needs a name that starts with a letter, other than 'kiln'");
    return base;
}

static void check_replaceable(const char *path) {
    char start[sizeof WRAP_BANNER] = "";
    FILE *file = fopen(path, "rb");
    if (!file)
        return;
    size_t length = fread(start, 1, sizeof start - 1, file);
    fclose(file);
    if (length > 0 && strcmp(start, WRAP_BANNER) != 0)
        quit(EXIT_FAILURE, "%s was not generated, so it will not be replaced", path);
}

static void write_file(const char *path, const struct wrapper *wrapper,
                       void (*write)(FILE *out, const struct wrapper *wrapper)) {
    FILE *file = fopen(path, "w");
    if (file)
        write(file, wrapper);
    if (!file || ferror(file) || fclose(file) != 0)
        quit(EXIT_FAILURE, "cannot write %s: %s", path, strerror(errno));
}

static int run(const struct options *options) {
    if (options->operands.count > 1)
        quit(EXIT_USAGE, "wrap takes one file; a recipe can name more");
    const char *path = options->operands.items[0], *base = output_base(options);
    const char *header = KEPT("%s.h", base), *source = KEPT("%s.c", base);
    check_replaceable(header);
    check_replaceable(source);

    struct wrapper wrapper;
    wrapper_start(&wrapper, options, basename(base));
    const char *suffix = strrchr(path, '.');
    json_t *recipe = suffix && strcasecmp(suffix, ".json") == 0
                         ? load_recipe(options, &wrapper, path)
                         : recipe_from_flags(options, &wrapper, path);
    wrapper_read(&wrapper, recipe);
    write_file(header, &wrapper, write_header);
    write_file(source, &wrapper, write_source);
    wrapper_free(&wrapper);
    json_decref(recipe);
    return EXIT_SUCCESS;
}

const struct command wrap_command = {
    .name = "wrap",
    .operands = "FILE",
    .summary = "Generate typed C functions for kernels or plans, with their source embedded",
    .flags = "output kernel signature config grid key block shared name weights path define target",
    .examples =
        "  kiln wrap kernels.py --output ops --kernel add --signature '*fp32, *fp32, i32' \\\n"
        "      --config 'BLOCK=256; BLOCK=1024' --key n --grid 'cdiv(n, BLOCK)'\n"
        "  kiln wrap output_code.py --weights model.safetensors --output model\n"
        "  kiln wrap recipe.json --output ops\n",
    .run = run,
};

/* A recipe as a whole, and what its kernels and its plans share. */
#include "cli/files.h"
#include "cli/session.h"
#include "cli/wrap/wrapper.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    RECIPE_VERSION = 1,
    WRAP_MAX_FILE_BYTES = 256 << 20
};

void insist(const char *subject, kiln_status status) {
    if (status == KILN_OK)
        return;
    const char *message = kiln_last_error(), *prefix = KEPT("%s: ", subject);
    quit(EXIT_FAILURE, "%s%s", strncmp(message, prefix, strlen(prefix)) ? prefix : "", message);
}

void check_keys(const char *subject, json_t *object, const char *keys) {
    if (!json_is_object(object))
        quit(EXIT_FAILURE, "%s must be an object", subject);
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        if (strchr(key, ' ') || !strstr(keys, KEPT(" %s ", key)))
            quit(EXIT_FAILURE, "%s cannot have \"%s\", but only:%s", subject, key, keys);
    }
}

const char *optional_text(const char *subject, const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    if (value && !json_is_string(value))
        quit(EXIT_FAILURE, "%s: \"%s\" must be a string", subject, key);
    return json_string_value(value);
}

const char *required_text(const char *subject, const json_t *object, const char *key) {
    const char *text = optional_text(subject, object, key);
    if (!text || !*text)
        quit(EXIT_FAILURE, "%s needs a \"%s\"", subject, key);
    return text;
}

json_t *optional_list(const char *subject, const json_t *object, const char *key) {
    json_t *list = json_object_get(object, key);
    if (list && !json_is_array(list))
        quit(EXIT_FAILURE, "%s: \"%s\" must be a list", subject, key);
    return list;
}

bool is_on_cpu(const char *subject, const json_t *object) {
    const char *device = optional_text(subject, object, "device");
    if (device && strcmp(device, "cpu") != 0)
        quit(EXIT_FAILURE, "%s: \"device\" can only be \"cpu\", not \"%s\"", subject, device);
    return device != NULL;
}

const char *recipe_path(const struct wrapper *wrapper, const char *path) {
    return path[0] == '/' ? path : KEPT("%s%s", wrapper->folder, path);
}

static void read_bytes(struct embedded *file) {
    FILE *stream = fopen(file->origin, "rb");
    char *bytes = NULL;
    for (size_t room = BUFSIZ; stream && !feof(stream) && !ferror(stream); room *= 2) {
        bytes = reallocate(bytes, room + 1, 1);
        file->size += fread(bytes + file->size, 1, room - file->size, stream);
        bytes[file->size] = '\0';
        if (file->size >= WRAP_MAX_FILE_BYTES)
            quit(EXIT_FAILURE, "%s is past WRAP_MAX_FILE_BYTES (%d)", file->origin,
                 WRAP_MAX_FILE_BYTES);
    }
    file->bytes = keep(bytes);
    if (!stream || ferror(stream))
        quit(EXIT_FAILURE, "cannot read %s: %s", file->origin, strerror(errno));
    fclose(stream);
}

const struct embedded *embed_file(struct wrapper *wrapper, const char *path) {
    const char *origin = recipe_path(wrapper, path), *name = basename(path);
    EACH (file, wrapper->files, wrapper->file_count)
        if (strcmp(file->origin, origin) == 0)
            return file;

    /* The file's folder is then one that cannot exist, so no import depends on where a host runs.
     */
    struct embedded *file = &wrapper->files[wrapper->file_count++];
    *file = (struct embedded){.origin = origin,
                              .path = KEPT("%s.c/%s", wrapper->stem, name),
                              .array = claim_name(&wrapper->globals, KEPT("embedded_%s", name)),
                              .is_binary = has_suffix(name, ".kiln")};
    read_bytes(file);
    if (!file->is_binary && strlen(file->bytes) < file->size)
        quit(EXIT_FAILURE, "%s is not UTF-8 text: byte %zu is NUL", origin, strlen(file->bytes));
    return file;
}

static void reserve_names(struct scope *scope, const char *const *names) {
    while (*names)
        claim_name(scope, *names++);
}

struct scope function_scope(const struct wrapper *wrapper) {
    struct scope scope = {.outer = &wrapper->globals};
    reserve_names(&scope, (const char *[]){"self", "stream", "grid", "args", "options", "inputs",
                                           "outputs", "extents", "status", "index", NULL});
    return scope;
}

void wrapper_start(struct wrapper *wrapper, const struct options *options, const char *stem) {
    *wrapper = (struct wrapper){
        .stem = stem, .folder = "", .module_options = session_module_options(options, NULL)};
    struct scope *globals = &wrapper->globals;
    wrapper->type = claim_name(globals, KEPT("%s_wrapper", stem));
    wrapper->prefix = KEPT("%.*s", (int)(strlen(wrapper->type) - strlen("wrapper")), wrapper->type);
    wrapper->open = claim_name(globals, KEPT("%sopen", wrapper->prefix));
    wrapper->close = claim_name(globals, KEPT("%sclose", wrapper->prefix));
    reserve_names(&wrapper->members, (const char *[]){"runtime", "cpu", wrapper->type, NULL});
    if (!session_open(options, false, &wrapper->runtime))
        quit(EXIT_FAILURE, "%s", problem());
}

static void check_all_are_reachable(const struct wrapper *wrapper) {
    EACH (kernel, wrapper->kernels, wrapper->kernel_count) {
        bool launched = false;
        EACH (plan, wrapper->plans, wrapper->plan_count)
            EACH (step, plan->steps, plan->step_count)
                launched |= step->kernel == kernel;
        if (!kernel->function && !launched)
            quit(EXIT_FAILURE, "%s does not declare its types, so it needs a signature",
                 kernel->label);
    }
}

void wrapper_read(struct wrapper *wrapper, json_t *recipe) {
    const char *subject = "the recipe";
    if (json_number_value(json_object_get(recipe, "version")) != RECIPE_VERSION)
        quit(EXIT_FAILURE, "this release reads only a recipe with \"version\": %d", RECIPE_VERSION);
    check_keys(subject, recipe, " version kernels plans ");
    json_t *kernels = optional_list(subject, recipe, "kernels");
    json_t *plans = optional_list(subject, recipe, "plans");
    size_t kernel_count = json_array_size(kernels), plan_count = json_array_size(plans);
    if (kernel_count + plan_count == 0)
        quit(EXIT_FAILURE, "there is no kernel or plan to wrap");

    wrapper->files = keep(allocate(kernel_count + plan_count, sizeof *wrapper->files));
    wrapper->modules = keep(allocate(kernel_count, sizeof *wrapper->modules));
    wrapper->kernels = keep(allocate(kernel_count, sizeof *wrapper->kernels));
    wrapper->plans = keep(allocate(plan_count, sizeof *wrapper->plans));
    for (size_t i = 0; i < kernel_count; i++)
        read_kernel(wrapper, json_array_get(kernels, i));
    for (size_t i = 0; i < plan_count; i++)
        read_plan(wrapper, json_array_get(plans, i));
    check_all_are_reachable(wrapper);
}

void wrapper_free(struct wrapper *wrapper) {
    kiln_runtime_destroy(wrapper->runtime);
    kiln_runtime_destroy(wrapper->cpu);
    free_module_options(&wrapper->module_options);
    release_kept();
}

#include "cli/session.h"

#include "cli/elements.h"
#include "cli/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool spoiled;

bool succeeded(kiln_status status) {
    spoiled |= status == KILN_ERROR_DEVICE_LOST || status == KILN_ERROR_DRIVER ||
               status == KILN_ERROR_INTERNAL;
    return status == KILN_OK || failure("%s", kiln_last_error());
}

bool session_is_spoiled(void) {
    return spoiled;
}

static void parse_device(const char *text, kiln_runtime_options *runtime) {
    char *end = NULL;
    unsigned long ordinal = 0;
    if (strncmp(text, "cuda:", 5) == 0 && text[5])
        ordinal = strtoul(text + 5, &end, 10);
    bool is_numbered = end && !*end && ordinal <= UINT32_MAX;
    bool is_cpu = !is_numbered && choose("--device", text, (const char *[]){"cuda", "cpu", NULL});
    runtime->device = is_cpu ? KILN_DEVICE_CPU : KILN_DEVICE_CUDA;
    runtime->ordinal = (uint32_t)ordinal;
}

kiln_runtime_options session_options(const struct options *options, bool launches) {
    kiln_runtime_options runtime = {.size = sizeof runtime, .target = options->target};
    runtime.flags = options->no_cache ? KILN_NO_DISK_CACHE : 0;
    bool targets_cpu = options->target && strcmp(options->target, "cpu") == 0;
    if (targets_cpu && options->device && strcmp(options->device, "cpu") != 0)
        quit(EXIT_USAGE, "--target cpu cannot run on --device %s", options->device);
    if (targets_cpu) {
        runtime.device = KILN_DEVICE_CPU;
        runtime.target = NULL;
    } else if (options->device) {
        parse_device(options->device, &runtime);
    } else if (!launches) {
        runtime.device = KILN_DEVICE_NONE;
        runtime.target = options->target ? options->target : "sm_90";
    } else if (options->target) {
        runtime.device = KILN_DEVICE_CUDA;
    }
    return runtime;
}

bool session_open(const struct options *options, bool launches, kiln_runtime **runtime) {
    kiln_runtime_options wanted = session_options(options, launches);
    return succeeded(kiln_runtime_create(&wanted, runtime));
}

static kiln_arg parse_word(const char *text) {
    if (strcmp(text, "None") == 0)
        return kiln_none();
    if (strcmp(text, "True") == 0 || strcmp(text, "False") == 0)
        return kiln_bool(text[0] == 'T');
    char *end;
    errno = 0;
    long long integer = strtoll(text, &end, 10);
    if (*text && !*end && errno == 0)
        return kiln_int(integer);
    double real = strtod(text, &end);
    return *text && !*end ? kiln_float(real) : kiln_string(text);
}

bool parse_constant(char *text, kiln_arg *value) {
    static const char *const near_misses[] = {"true", "false", "none", "null"};
    if (*text && strchr(QUOTES, text[0])) {
        char *end = strchr(text + 1, text[0]);
        if (!end || end[1])
            return false;
        *end = '\0';
        *value = kiln_string(text + 1);
        return true;
    }
    if (strncmp(text, "tl.", strlen("tl.")) == 0) {
        const struct element_type *type = element_type_spelled(text + strlen("tl."));
        *value = kiln_type(type ? type->dtype : 0);
        return type;
    }
    *value = parse_word(text);
    for (size_t i = 0; i < COUNT_OF(near_misses) && value->kind == KILN_ARG_STRING; i++)
        if (strcasecmp(text, near_misses[i]) == 0)
            return false;
    return true;
}

/* The value's text lies in the same block as the name. */
static kiln_named parse_definition(const char *definition) {
    char *text = format_text("%s", definition);
    kiln_named named = {strsep(&text, "="), kiln_bool(true)};
    if (text && strncmp(named.name, "os.environ.", strlen("os.environ.")) == 0)
        named.value = kiln_string(text);
    else if (text && !parse_constant(text, &named.value))
        quit(EXIT_USAGE,
             "--define %s: write True, False, None, a number, a type such as "
             "tl.float16, or a string in quotes",
             definition);
    return named;
}

kiln_module_options session_module_options(const struct options *options, const char *path) {
    kiln_named *values = allocate(options->define.count, sizeof *values);
    for (size_t i = 0; i < options->define.count; i++)
        values[i] = parse_definition(options->define.items[i]);
    return (kiln_module_options){.size = sizeof(kiln_module_options),
                                 .value_count = (uint32_t)options->define.count,
                                 .values = values,
                                 .path = path,
                                 .search_path = options->path};
}

void free_module_options(const kiln_module_options *wanted) {
    for (uint32_t i = 0; i < wanted->value_count; i++)
        free((char *)wanted->values[i].name);
    free((kiln_named *)wanted->values);
}

bool session_load(const struct options *options, kiln_runtime *runtime, const char *path,
                  kiln_module **module) {
    kiln_module_options wanted = session_module_options(options, path);
    bool loaded = succeeded(kiln_module_create(runtime, &wanted, module));
    free_module_options(&wanted);
    return loaded;
}

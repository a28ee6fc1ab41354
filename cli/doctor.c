/* Reports each part of the installation, and then proves it by running a kernel. */
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/session.h"

#include <stdlib.h>

enum {
    PROBE_LENGTH = 64
};

static const char probe_source[] = "import triton\n"
                                   "import triton.language as tl\n"
                                   "@triton.jit\n"
                                   "def squares(out, N: tl.constexpr):\n"
                                   "    i = tl.arange(0, N)\n"
                                   "    tl.store(out + i, i * i)\n";

static void report(void *user, const kiln_component *part) {
    const struct options *options = user;
    if (options->json) {
        json_t *row =
            json_pack("{sosbsososo}", "name", json_text(part->name), "found", part->found,
                      "purpose", json_text(part->purpose), "detail", json_text(part->detail),
                      "cure", json_text(part->found ? NULL : part->cure));
        print_json(row);
        json_decref(row);
        return;
    }
    print_line("%-9s%-14s%s", part->found ? "ok" : "missing", part->name, part->detail);
    if (!part->found) {
        print_line("%23swhat it does: %s", "", part->purpose);
        print_line("%23scure: %s", "", part->cure);
    }
}

static bool run_probe(kiln_runtime *runtime) {
    kiln_module_options source = {
        .size = sizeof source, .path = "doctor.py", .source = probe_source};
    kiln_kernel_options grid = {.size = sizeof grid, .grid = "1"};
    kiln_module *module;
    kiln_kernel *kernel;
    int32_t squares[PROBE_LENGTH];
    void *out;
    if (!succeeded(kiln_allocate(runtime, sizeof squares, &out)))
        return false;
    kiln_arg args[] = {kiln_buffer(out, KILN_I32, PROBE_LENGTH), kiln_int(PROBE_LENGTH)};
    bool works = succeeded(kiln_module_create(runtime, &source, &module)) &&
                 succeeded(kiln_kernel_register(module, "squares", &grid, &kernel)) &&
                 succeeded(kiln_launch(kernel, NULL, args, COUNT_OF(args))) &&
                 succeeded(kiln_copy(runtime, NULL, squares, out, sizeof squares));
    for (int i = 0; works && i < PROBE_LENGTH; i++)
        works = squares[i] == i * i ||
                failure("a test kernel says that %d squared is %d", i, squares[i]);
    kiln_free(runtime, out);
    return works;
}

static void report_cache(const struct options *options) {
    kiln_runtime *runtime;
    if (!session_open(&(struct options){0}, false, &runtime)) {
        report((void *)options,
               &(kiln_component){.name = "setting",
                                 .purpose = "sets up each runtime, from the environment",
                                 .detail = problem(),
                                 .cure = "correct or unset that KILN_ variable"});
        return;
    }
    const kiln_runtime_info *info = kiln_runtime_describe(runtime);
    report(
        (void *)options,
        &(kiln_component){.found = info->cache_folder != NULL,
                          .name = "disk cache",
                          .purpose = "keeps binaries and tuning results between runs",
                          .detail = info->cache_folder ? info->cache_folder : info->cache_problem,
                          .cure = "set KILN_CACHE_DIR to a folder that only you can write to"});
    kiln_status remote = kiln_cache_ping(runtime);
    if (remote != KILN_ERROR_NOT_FOUND)
        report((void *)options,
               &(kiln_component){.found = remote == KILN_OK,
                                 .name = "remote cache",
                                 .purpose = "shares binaries and tuning results between machines",
                                 .detail = remote == KILN_OK ? "it answers" : kiln_last_error(),
                                 .cure = "check KILN_REMOTE_CACHE, the server, and hiredis"});
    kiln_runtime_destroy(runtime);
}

static bool report_device(const struct options *options) {
    struct options uncached = *options;
    uncached.no_cache = true;
    kiln_runtime *runtime;
    bool works = session_open(&uncached, true, &runtime) && run_probe(runtime);
    const kiln_runtime_info *info = kiln_runtime_describe(runtime);
    char *detail = works ? format_text("%s (%s, %u processors) compiled and ran a kernel",
                                       info->name, info->target, info->processors)
                         : format_text("%s", problem());
    report((void *)options,
           &(kiln_component){.found = works,
                             .name = "device",
                             .purpose = "runs kernels",
                             .detail = detail,
                             .cure = "supply what is missing above, or try --device cpu"});
    free(detail);
    kiln_runtime_destroy(runtime);
    return works;
}

static int run(const struct options *options) {
    session_options(options, true);
    report((void *)options, &(kiln_component){.found = true,
                                              .name = "libkiln",
                                              .purpose = "loads, tunes and launches kernels",
                                              .detail = kiln_version()});
    if (!succeeded(kiln_survey(report, (void *)options)))
        quit(EXIT_FAILURE, "%s", problem());
    report_cache(options);
    return report_device(options) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command doctor_command = {
    .name = "doctor",
    .operands = "",
    .summary = "Say what was found, what is missing, and the cure",
    .flags = "device json",
    .examples = "  kiln doctor\n"
                "  kiln doctor --device cuda    # fails unless a kernel runs on the GPU\n",
    .run = run,
};

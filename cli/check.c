#include "cli/call.h"
#include "cli/commands.h"
#include "cli/graph.h"
#include "cli/output.h"
#include "cli/suite.h"

static bool check_case(const struct options *options, kiln_runtime *runtime, struct test_case *c,
                       json_t *facts) {
    (void)facts;
    if (c->is_graph)
        return graph_check(options, runtime, c);
    struct call call;
    bool passed = call_open(&call, options, runtime, c, options->tune ? CALL_TUNED : CALL_PINNED) &&
                  call_check(&call);
    call_close(&call);
    return passed;
}

static void show_pass(const struct options *options, const char *path, const json_t *facts) {
    (void)facts;
    if (options->verbose)
        print_line("%s: ok", path);
}

static int run(const struct options *options) {
    if (options->tune && (options->warps || options->stages))
        quit(EXIT_USAGE, "--warps and --stages change a case's own config, which --tune ignores");
    return suite_run(&(struct suite){.launches = true, .step = check_case, .show = show_pass},
                     options);
}

const struct command check_command = {
    .name = "check",
    .operands = "PATH...",
    .summary = "Run case files, or folders of them, and compare the results",
    .flags = "device target tune warps stages path define exclude jobs timeout no-cache all-blas "
             "no-branches "
             "verbose json",
    .examples = "  kiln check cases/\n"
                "  kiln check --device cpu --exclude 'asm_*' cases/\n"
                "  kiln check --device cuda --target sm_80 --warps 8 cases/matmul.json\n",
    .run = run,
};

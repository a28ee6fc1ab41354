#include "cli/call.h"
#include "cli/commands.h"
#include "cli/files.h"
#include "cli/graph.h"
#include "cli/output.h"
#include "cli/session.h"
#include "cli/sources.h"
#include "cli/suite.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool compile_call(const struct options *options, const struct call *call, json_t *facts) {
    const kiln_binary *binary;
    if (!succeeded(
            kiln_kernel_compile(call->kernel, call->args, call->arg_count, &call->launch, &binary)))
        return false;
    if (options->assemble && !binary->assembled)
        return failure("no assembler is installed; see 'kiln doctor'");
    bool is_allocated = binary->registers > 0; /* only an assembler knows, and not for the CPU */
    json_object_update_new(
        facts,
        json_pack("{sssisisososb}", "hash", binary->hash, "threads", binary->threads,
                  "shared_bytes", binary->shared_bytes, "registers",
                  is_allocated ? json_integer(binary->registers) : json_null(), "spill_bytes",
                  is_allocated ? json_integer(binary->spill_bytes) : json_null(), "assembled",
                  binary->assembled));
    return true;
}

static int fact(const json_t *facts, const char *name) {
    return (int)json_integer_value(json_object_get(facts, name));
}

static void show_binary(const struct options *options, const char *path, const json_t *facts) {
    static bool warned;
    if (json_is_false(json_object_get(facts, "assembled")) && !warned) {
        complain("no assembler is installed, so compiling stops at PTX; see 'kiln doctor'");
        warned = true;
    }
    if (options->verbose && json_object_get(facts, "kernels"))
        print_line("%s: %d kernels", path, fact(facts, "kernels"));
    else if (options->verbose && !fact(facts, "registers"))
        print_line("%s: %d threads, %d bytes shared", path, fact(facts, "threads"),
                   fact(facts, "shared_bytes"));
    else if (options->verbose)
        print_line("%s: %d threads, %d registers, %d bytes spilled, %d bytes shared", path,
                   fact(facts, "threads"), fact(facts, "registers"), fact(facts, "spill_bytes"),
                   fact(facts, "shared_bytes"));
}

static bool compile_case(const struct options *options, kiln_runtime *runtime, struct test_case *c,
                         json_t *facts) {
    if (c->is_graph)
        return graph_compile(options, runtime, c, facts);
    struct call call;
    bool compiled =
        call_open(&call, options, runtime, c, CALL_COMPILE) && compile_call(options, &call, facts);
    call_close(&call);
    return compiled;
}

/* ---- One kernel, in this process ---- */

static kiln_stage stage_to_emit(const struct options *options) {
    kiln_stage stage =
        choose("--emit", options->emit, (const char *[]){"ir", "llvm", "ptx", "cubin", NULL});
    if (stage == KILN_STAGE_BINARY && !options->output && isatty(STDOUT_FILENO))
        quit(EXIT_USAGE, "a cubin is not for a terminal: give --output FILE");
    return stage;
}

static bool emit(const struct options *options, const struct call *call) {
    return succeeded(kiln_kernel_emit(call->kernel, call->args, call->arg_count, &call->launch,
                                      stage_to_emit(options), write_output,
                                      (void *)options->output));
}

static bool emit_case(const struct options *options, kiln_runtime *runtime, const char *path) {
    struct test_case c;
    struct call call = {0};
    bool emitted = (case_read(&c, path) || failure("%s: %s", path, problem())) &&
                   call_open(&call, options, runtime, &c, CALL_COMPILE) && emit(options, &call);
    call_close(&call);
    case_close(&c);
    return emitted;
}

static bool describe_binary(const struct options *options, const struct call *call) {
    json_t *facts = json_object();
    bool compiled = compile_call(options, call, facts);
    if (compiled && options->json)
        print_json(facts);
    else if (compiled)
        show_binary(&(struct options){.verbose = true}, kiln_kernel_describe(call->kernel)->name,
                    facts);
    json_decref(facts);
    return compiled;
}

static int run(const struct options *options) {
    const char *path = options->operands.items[0];
    bool is_source = is_source_file(path);
    if (!is_source && (options->kernel || options->signature || options->config.count))
        quit(EXIT_USAGE,
             "--kernel, --signature and --config are for a source file: .py, .cu, .cuh or .ptx");
    if (options->config.count > 1)
        quit(EXIT_USAGE, "compile takes one config, as in --config 'BLOCK=128, num_warps=8'");
    if (options->output && !options->emit)
        quit(EXIT_USAGE, "--output needs --emit");
    if (options->assemble && options->emit && stage_to_emit(options) != KILN_STAGE_BINARY)
        quit(EXIT_USAGE, "--emit %s stops before the assembler, so drop --assemble", options->emit);
    if (!is_source && !options->emit)
        return suite_run(&(struct suite){.step = compile_case, .show = show_binary}, options);
    if (options->operands.count > 1)
        quit(EXIT_USAGE, "a source file, or a case for --emit, must be the only file");
    if (options->emit)
        stage_to_emit(options);

    kiln_runtime *runtime;
    bool done =
        session_open(options, false, &runtime) &&
        (is_source ? sources_call(options, runtime, path, options->emit ? emit : describe_binary)
                   : emit_case(options, runtime, path));
    if (!done)
        complain("%s", problem());
    kiln_runtime_destroy(runtime);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command compile_command = {
    .name = "compile",
    .operands = "PATH...",
    .summary = "Compile cases, or one kernel of a source file, with no GPU",
    .flags =
        "target emit assemble output kernel signature config warps stages path define exclude jobs "
        "timeout no-cache verbose json",
    .examples = "  kiln compile --target sm_90 cases/\n"
                "  kiln compile --emit ptx cases/softmax.json\n"
                "  kiln compile kernels.py --kernel add --signature '*fp32, *fp32, i32:16' \\\n"
                "      --config 'BLOCK=1024, num_warps=8' --emit cubin --output add.cubin\n",
    .run = run,
};

#include "lib/build.h"

#include "base/thread.h"
#include "lib/bundle/bundle.h"

#include <string.h>

/* An option that only a config's named values can set. */
static bool config_flag(const kiln_config *config, const char *name, bool otherwise) {
    for (uint32_t i = 0; i < config->value_count; i++) {
        const kiln_arg *value = &config->values[i].value;
        if (strcmp(config->values[i].name, name) == 0 && value->kind != KILN_ARG_NONE)
            return value->as.i != 0;
    }
    return otherwise;
}

static void choose_options(struct build *build) {
    const kiln_kernel *kernel = build->call->kernel;
    const kiln_runtime *runtime = kernel->runtime;
    const kiln_config *config = build->config;
    build->debug = config_flag(config, "debug", kernel->options.debug);
    build->options = (struct backend_options){
        .arch = runtime->toolchain.arch,
        .shared_limit = (int)runtime->device->shared_bytes,
        .num_warps = config->num_warps,
        .num_stages = config->num_stages,
        .max_registers = (int)config->maxnreg,
        .fp_fusion = config_flag(config, "enable_fp_fusion", kernel->options.fp_fusion),
        .flush_to_zero = kernel->options.flush_to_zero,
        .line_info = runtime->flags & KILN_LINE_INFORMATION,
        .general = build->which & VARIANT_GENERAL,
    };
}

static void hash_options(const struct build *build, struct hasher *hasher) {
    const struct backend_options *options = &build->options;
    const int64_t numbers[] = {
        options->num_warps, options->num_stages,    options->max_registers,
        options->fp_fusion, options->flush_to_zero, options->line_info,
        options->general,   build->debug,           build->call->kernel->options.check_overflows,
    };
    hasher_add(hasher, numbers, sizeof numbers);
}

kiln_status build_start(struct build *build, const struct call *call, const kiln_config *config,
                        unsigned which) {
    const kiln_kernel *kernel = call->kernel;
    *build = (struct build){
        .call = call,
        .config = config,
        .which = which,
        .last_stage = KILN_STAGE_BINARY,
        .start = clock_nanoseconds(),
    };
    choose_options(build);

    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, &kernel->runtime->toolchain.identity, sizeof(struct digest));
    hasher_add(&hasher, &kernel->fingerprint, sizeof(struct digest));
    hasher_add_string(&hasher, kernel->info.name);
    hash_options(build, &hasher);
    TRY(kernel->module->language->hash(build, &hasher));
    TRY(bundle_look_up(build));
    /* It may be another compiler's work, so it must not pass for this one's. */
    if (build->bundled) {
        hasher_add(&hasher, &build->bundled->binary.key, sizeof(struct digest));
        build->is_private = false; /* that key covers every file of the bundle */
    }
    if (build->is_private)
        hasher_add_int(&hasher, (intptr_t)kernel->module);
    build->key = hasher_finish(&hasher);
    return KILN_OK;
}

/* Under protect. */
static kiln_status assemble(struct build *build) {
    struct binary *binary = &build->binary;
    struct assembly assembly = {
        .ptx = binary->code,
        .arch_specific = binary->facts.record.arch_specific,
        .line_information = build->options.line_info,
        .arena = &build->arena,
    };
    kiln_status status = toolchain_assemble(&build->call->kernel->runtime->toolchain, &assembly);
    TRY(error_within(status, "%s", binary->name));
    binary->ptx = binary->code;
    binary->code = assembly.cubin;
    binary->code_size = assembly.size;
    binary->facts.registers = assembly.registers;
    binary->facts.spill_bytes = assembly.spill_bytes;
    binary->facts.assembled = true;
    build->log = arena_format(&build->arena, "%s%s", build->log ? build->log : "", assembly.log);
    return KILN_OK;
}

static kiln_status run_stages(struct build *build) {
    const kiln_kernel *kernel = build->call->kernel;
    const struct toolchain *toolchain = &kernel->runtime->toolchain;
    build->binary = build->bundled ? bundled_ptx(build->bundled) : (struct binary){0};
    build->binary.key = build->key;
    build->binary.name = kernel->info.name;
    if (!build->bundled) {
        build->binary.target = toolchain->target;
        build->binary.facts.parameter_count = (uint32_t)kernel->parameter_count;
        TRY(kernel->module->language->translate(build));
    }
    if (!toolchain->arch) {
        build->binary.facts.assembled = true;
        return KILN_OK;
    }
    build->listings[KILN_STAGE_PTX] = build->binary.code;
    if (build->last_stage < KILN_STAGE_BINARY || !toolchain_can_assemble(toolchain))
        return KILN_OK;
    uint64_t start = clock_nanoseconds();
    TRY(assemble(build));
    build->stage_times[KILN_STAGE_BINARY] = clock_nanoseconds() - start;
    return KILN_OK;
}

static void run_stages_or_fail(void *build) {
    or_fail(run_stages(build));
}

/* NVIDIA's libraries do not say how much stack they need, so none runs on the host's. */
kiln_status build_compile(struct build *build) {
    uint64_t start = clock_nanoseconds();
    build->compiled = true;
    kiln_status status = protect_on_large_stack(run_stages_or_fail, build);
    build->compile_time = clock_nanoseconds() - start;
    return status;
}

void build_release(struct build *build) {
    arena_release(&build->arena);
}

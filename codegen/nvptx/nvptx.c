#include "codegen/nvptx/nvptx.h"

#include "base/file.h"
#include "base/thread.h"
#include "codegen/ir/box.h"
#include "codegen/ir/passes.h"
#include "codegen/nvptx/emit/lower.h"

#include <ctype.h>
#include <llvm/Config/llvm-config.h>
#include <string.h>

enum {
    MOST_WARPS = 32,
    LARGEST_LIBDEVICE = 64 << 20,
    MOST_REGISTER_BITS = 13
};

static const uint32_t device_grid_limit[3] = {INT32_MAX, 65535, 65535};

/* The chips that LLVM is asked for, and the PTX that each needs. A newer one takes the code of the
 * last row that is not above it. */
static const struct chip {
    int arch, ptx_version, first_llvm;
} chips[] = {
    {75, 70, 19}, {80, 74, 19},  {86, 74, 19},  {89, 84, 19},
    {90, 84, 19}, {100, 86, 20}, {120, 87, 20},
};

static void choose_machine(struct llvm *llvm, struct gpu *gpu) {
    const struct backend_options *options = &gpu->job->options;
    const struct chip *chip = NULL;
    for (int i = 0; i < COUNT_OF(chips); i++)
        if (chips[i].arch <= options->arch && chips[i].first_llvm <= LLVM_VERSION_MAJOR)
            chip = &chips[i];
    if (!chip)
        fail(KILN_ERROR_UNSUPPORTED, "sm_%d is too old: Kiln needs sm_%d or later", options->arch,
             chips[0].arch);
    gpu->job->record.arch_specific = options->arch == 90;
    /* The user's own assembly may want the newest PTX that both LLVM and the assembler know. */
    int newest = LLVM_VERSION_MAJOR >= 21 ? 88 : MAX(chip->ptx_version, 85);
    int version = MAX(MIN(options->ptx_version, newest), chip->arch == 90 ? 80 : chip->ptx_version);
    llvm_set_machine(
        llvm, "nvptx64-nvidia-cuda",
        arena_format(llvm->arena, "sm_%d%s", chip->arch, options->arch == 90 ? "a" : ""),
        arena_format(llvm->arena, "+ptx%d", version), LLVMCodeGenLevelLess);
}

static bool is_taken(const char *name) {
    static const char *const taken[] = {"vprintf", "WARP_SZ", "function_name", "inlined_at"};
    for (int i = 0; i < COUNT_OF(taken); i++)
        if (strcmp(name, taken[i]) == 0)
            return true;
    return strlen(name) < 2 || starts_with(name, "__nv");
}

/* PTX names are ASCII, and a few plain ones are taken. */
static const char *symbol_for(struct arena *arena, const char *name) {
    struct text symbol = {.arena = arena};
    if (is_taken(name))
        text_add(&symbol, "kernel_");
    for (const unsigned char *c = (const unsigned char *)name; *c; c++)
        text_format(&symbol, isascii(*c) && (isalnum(*c) || *c == '_') ? "%c" : "_%02x", *c);
    return text_string(&symbol);
}

static void check_registers(struct ir_op *op, void *data) {
    (void)data;
    for (int i = 0; i < op->result_count; i++)
        if (count_bits(slots_of(op->results[i])) > MOST_REGISTER_BITS)
            ir_fail(op, KILN_ERROR_RESOURCES,
                    "this config gives each thread %d elements of one tile, and the limit is %d; "
                    "smaller blocks or more warps give fewer",
                    1 << count_bits(slots_of(op->results[i])), 1 << MOST_REGISTER_BITS);
}

/* At least this many instructions would be made, so there is no need to make them to find out. */
static void count_instructions(struct ir_op *op, void *data) {
    int64_t *count = data;
    if (ir_has_trait(op, IR_ELEMENTWISE) && op->result_count)
        *count += MAX((1 << count_bits(slots_of(op->results[0]))) / 4, 1);
}

static void run_passes(struct gpu *gpu) {
    struct ir_function *function = gpu->function;
    struct launch_record *record = &gpu->job->record;
    memcpy(record->grid_limit, device_grid_limit, sizeof device_grid_limit);
    if (!gpu->job->options.general)
        ir_natural_grid_limit(function, device_grid_limit, record->grid_limit);
    gpu_guard_divisions(gpu);
    gpu_expand_boxes(gpu);
    ir_optimise(function, record->grid_limit);
    gpu_prepare_dots(gpu);
    gpu_pipeline(gpu);
    gpu_assign_layouts(gpu);
    gpu_hoist_loads(gpu);
    ir_walk(function->body, check_registers, NULL);
    int64_t instructions = 0;
    ir_walk(function->body, count_instructions, &instructions);
    llvm_check_length(function->name, instructions);
    gpu_place_waits(gpu);
    gpu_allocate_shared(gpu);
    gpu_analyse(gpu);
    gpu_place_barriers(gpu);
    ir_verify(function);
}

/* LLVM 19 simplifies these conversions toward zero into its own, which round to nearest. */
static void protect_conversions(struct llvm *llvm) {
    static const struct {
        const char *intrinsic, *ptx, *constraints;
    } conversions[] = {
        {"llvm.nvvm.i2f.rz", "cvt.rz.f32.s32 $0, $1;", "=f,r"},
        {"llvm.nvvm.ui2f.rz", "cvt.rz.f32.u32 $0, $1;", "=f,r"},
        {"llvm.nvvm.ll2f.rz", "cvt.rz.f32.s64 $0, $1;", "=f,l"},
        {"llvm.nvvm.ull2f.rz", "cvt.rz.f32.u64 $0, $1;", "=f,l"},
        {"llvm.nvvm.ll2d.rz", "cvt.rz.f64.s64 $0, $1;", "=d,l"},
        {"llvm.nvvm.ull2d.rz", "cvt.rz.f64.u64 $0, $1;", "=d,l"},
    };
    for (int i = 0; i < COUNT_OF(conversions); i++) {
        const char *ptx = conversions[i].ptx, *constraints = conversions[i].constraints;
        LLVMValueRef function = LLVMGetNamedFunction(llvm->module, conversions[i].intrinsic);
        if (function)
            LLVMReplaceAllUsesWith(function,
                                   LLVMGetInlineAsm(LLVMGlobalGetValueType(function), ptx,
                                                    strlen(ptx), constraints, strlen(constraints),
                                                    false, false, LLVMInlineAsmDialectATT, false));
    }
}

static void link_libdevice(struct llvm *llvm, const struct gpu *gpu) {
    const struct backend_options *options = &gpu->job->options;
    if (!options->libdevice_path)
        fail(KILN_ERROR_NOT_FOUND,
             "%s calls NVIDIA's math library, and libdevice.10.bc was not found: `kiln doctor` "
             "says where to put it",
             gpu->function->name);
    struct text *bitcode = text_on_heap(llvm->arena);
    or_fail(file_read(options->libdevice_path, LARGEST_LIBDEVICE, bitcode));
    const char *flag = "nvvm-reflect-ftz";
    LLVMAddModuleFlag(llvm->module, LLVMModuleFlagBehaviorOverride, flag, strlen(flag),
                      LLVMValueAsMetadata(llvm_i32(llvm, options->flush_to_zero)));
    llvm_link_library(llvm, bitcode->bytes, bitcode->length);
    if (LLVM_VERSION_MAJOR < 20)
        protect_conversions(llvm);
    llvm_run_passes(llvm, LLVM_VERSION_MAJOR >= 21 ? "nvvm-reflect" : "function(nvvm-reflect)");
    llvm_run_passes(llvm, "function(simplifycfg)");
    llvm_check_module_length(llvm, gpu->function->name);
    llvm_run_passes(llvm, "always-inline,globaldce");
}

void nvptx_compile(struct llvm *llvm, struct backend_job *job) {
    struct ir_function *function = job->function;
    int warps = job->options.num_warps;
    if (warps < 1 || warps > MOST_WARPS || !is_power_of_two((uint64_t)warps))
        fail(KILN_ERROR_RESOURCES, "num_warps is %d: it must be a power of two, at most %d", warps,
             MOST_WARPS);
    struct gpu gpu = {.function = function, .arena = function->arena, .job = job};
    gpu.arch = job->options.arch;
    gpu.thread_bits = LANE_BITS + floor_log2((uint64_t)warps);
    job->symbol = symbol_for(function->arena, function->name);
    job->record.threads = (uint32_t)warps * WARP_SIZE;
    job->record.has_asserts = function->sites.count > 0;

    uint64_t start = clock_nanoseconds();
    run_passes(&gpu);
    uint64_t passed = clock_nanoseconds();
    struct text ir = {.arena = function->arena};
    if (job->wants_listings)
        ir_print(&ir, function);

    struct lowering lowering = {.gpu = &gpu, .llvm = llvm};
    struct llvm_target target = gpu_target(&lowering);
    llvm->target = &target;
    choose_machine(llvm, &gpu);
    lower_function(&lowering);
    llvm_check_module_length(llvm, function->name);
    llvm_verify(llvm);
    uint64_t lowered = clock_nanoseconds();

    if (lowering.needs_libdevice)
        link_libdevice(llvm, &gpu);
    llvm_run_passes(llvm, "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,adce)");
    struct text listing = {.arena = function->arena};
    struct text ptx = {.arena = function->arena};
    if (job->wants_listings)
        llvm_print(llvm, &listing);
    llvm_emit(llvm, LLVMAssemblyFile, &ptx);
    job->code = text_string(&ptx);
    job->code_size = ptx.length;
    job->ir_listing = text_string(&ir);
    job->llvm_listing = text_string(&listing);
    job->passes_ns = passed - start;
    job->lowering_ns = lowered - passed;
    job->llvm_ns = clock_nanoseconds() - lowered;
}

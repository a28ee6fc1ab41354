/* From tile IR to an object file: the machine, the entry function, and the passes on both sides. */
#include "base/thread.h"
#include "codegen/cpu/cpu.h"
#include "codegen/cpu/emit.h"
#include "codegen/cpu/math.h"
#include "codegen/cpu_vectors.h"
#include "codegen/ir/box.h"
#include "codegen/ir/passes.h"

#include <stdlib.h>
#include <string.h>

static const char entry_name[] = "kiln_program";

/* The code is built in vectors already, so it only needs tidying. instcombine would add little, and
 * in LLVM 22 it breaks code that compares vectors of addresses. */
static const char passes[] = "function(sroa,early-cse,simplifycfg,adce,loop-mssa(licm))";

/* One of LLVM's strings, which the session will free. */
static const char *take_string(struct llvm *llvm, char *string) {
    llvm_defer(llvm, llvm_dispose_message, string);
    return string;
}

static struct cpu_machine choose_machine(struct llvm *llvm) {
    const char *dropped;
    or_fail(cpu_features_to_drop(&dropped));
    const char *host = take_string(llvm, LLVMGetHostCPUFeatures());
    const char *triple = take_string(llvm, LLVMGetDefaultTargetTriple());
    if (!starts_with(triple, "x86_64"))
        dropped = "";
    llvm_set_machine(llvm, triple, take_string(llvm, LLVMGetHostCPUName()),
                     arena_format(llvm->arena, "%s%s", host, dropped), LLVMCodeGenLevelDefault);
    bool has_avx512 = strstr(host, "+avx512bw") && !strstr(dropped, "-avx512f");
    return (struct cpu_machine){.lane_bits = has_avx512 ? 4 : 3,
                                .registers = has_avx512 ? 32 : 16,
                                .masks_memory = has_avx512,
                                .converts_half =
                                    strstr(host, "+f16c") && !strstr(dropped, "-f16c")};
}

/* No vector unit divides integers, but a double holds the quotient of two 32-bit ones closely
 * enough that truncating it is exact. Division by a constant is better left to LLVM. */
static LLVMValueRef divide_as_doubles(struct llvm *llvm, const struct ir_op *op, LLVMValueRef *x) {
    enum ir_elem elem = op->results[0]->type.elem;
    if ((op->opcode != IR_DIV && op->opcode != IR_REM) || !ir_is_integer(elem) ||
        ir_width(elem) != 32 || llvm_lanes(LLVMTypeOf(x[0])) < 4 || LLVMIsConstant(x[1]))
        return NULL;
    LLVMValueRef divisor =
        llvm_intrinsic(llvm, "llvm.umax", VALUES(x[1], llvm_integer(LLVMTypeOf(x[1]), 1)));
    LLVMValueRef dividend = llvm_cast(llvm, x[0], elem, IR_F64, false);
    LLVMValueRef ratio = BUILD(llvm, FDiv, dividend, llvm_cast(llvm, divisor, elem, IR_F64, false));
    LLVMOpcode truncate = ir_is_signed(elem) ? LLVMFPToSI : LLVMFPToUI;
    LLVMValueRef quotient =
        BUILD(llvm, Freeze, BUILD(llvm, Cast, truncate, ratio, LLVMTypeOf(x[0])));
    if (op->opcode == IR_DIV)
        return quotient;
    return BUILD(llvm, Sub, x[0], BUILD(llvm, Mul, quotient, divisor));
}

static LLVMValueRef convert_half(struct llvm *llvm, LLVMValueRef x, enum ir_elem from,
                                 enum ir_elem to, bool toward_zero) {
    if (from == IR_F16 && to == IR_F32)
        return BUILD(llvm, FPExt, llvm_from_bits(llvm, x, llvm->f16), llvm_type_like(llvm->f32, x));
    if (from == IR_F32 && to == IR_F16 && !toward_zero)
        return llvm_to_bits(llvm, BUILD(llvm, FPTrunc, x, llvm_type_like(llvm->f16, x)));
    return NULL;
}

static LLVMValueRef read_param(struct llvm *llvm, LLVMValueRef params, int index,
                               enum ir_elem elem) {
    LLVMValueRef entry =
        BUILD(llvm, InBoundsGEP2, llvm->pointer, params, VALUES(llvm_i64(llvm, index)));
    LLVMValueRef address = BUILD(llvm, Load2, llvm->pointer, entry);
    if (elem == IR_I1)
        return llvm_test(llvm, LLVMIntNE, BUILD(llvm, Load2, llvm->i8, address), 0);
    return BUILD(llvm, Load2, llvm_type_of(llvm, elem), address);
}

/* Starts a function of the type cpu_entry. */
static void begin_entry(struct cpu *cpu) {
    struct llvm *llvm = cpu->llvm;
    LLVMTypeRef pointer = llvm->pointer;
    LLVMValueRef entry = LLVMAddFunction(
        llvm->module, entry_name,
        LLVMFunctionType(llvm->void_type, TYPES(pointer, pointer, pointer, pointer), false));
    llvm_add_attribute(llvm, entry, LLVMAttributeFunctionIndex, "nounwind", 0);
    llvm_add_attribute(llvm, entry, 4, "noalias", 0);
    llvm_add_attribute(llvm, entry, 4, "align", 64);
    LLVMValueRef params = LLVMGetParam(entry, 0);
    cpu->program = LLVMGetParam(entry, 1);
    cpu->grid = LLVMGetParam(entry, 2);
    cpu->workspace = LLVMGetParam(entry, 3);

    cpu_enter(cpu, LLVMAppendBasicBlockInContext(llvm->context, entry, ""));
    const struct ir_block *body = cpu->function->body;
    int count = body->arguments.count;
    for (int i = 0; i < count; i++)
        cpu_slot(cpu, body->arguments.items[i])->value =
            read_param(llvm, params, i, body->arguments.items[i]->type.elem);
    if (cpu->has_asserts) {
        cpu->mailbox = read_param(llvm, params, count, IR_PTR);
        cpu->first_site = read_param(llvm, params, count + 1, IR_U32);
    }
    cpu_continue_in(cpu, llvm_new_block(llvm));
}

static void survey(struct ir_op *op, void *data) {
    struct cpu *cpu = data;
    if (op->opcode == IR_ASM)
        ir_fail(op, KILN_ERROR_UNSUPPORTED,
                "inline assembly is PTX, which only a GPU can run, and this device is the CPU");
    if (op->opcode == IR_ASSERT)
        cpu->has_asserts = true;
}

static void optimise(struct backend_job *job) {
    static const uint32_t device_limit[3] = {CPU_GRID_LIMIT_X, CPU_GRID_LIMIT_YZ,
                                             CPU_GRID_LIMIT_YZ};
    ir_expand_boxes(job->function);
    if (job->options.general)
        memcpy(job->record.grid_limit, device_limit, sizeof device_limit);
    else
        ir_natural_grid_limit(job->function, device_limit, job->record.grid_limit);
    ir_optimise(job->function, job->record.grid_limit);
}

static void lower(struct llvm *llvm, struct backend_job *job) {
    struct cpu cpu = {
        .llvm = llvm, .function = job->function, .buffers_are_apart = !job->options.general};
    ir_walk(job->function->body, survey, &cpu);
    cpu.machine = choose_machine(llvm);
    cpu.facts = facts_analyse(job->function, job->record.grid_limit);
    cpu.slots = NEW_ARRAY(llvm->arena, struct slot, job->function->value_count);
    struct llvm_target target = {.fp_fusion = job->options.fp_fusion,
                                 .halves_as_bits = true,
                                 .division_traps = true,
                                 .lower = divide_as_doubles,
                                 .convert = cpu.machine.converts_half ? convert_half : NULL,
                                 .math = cpu_math,
                                 .data = &cpu};
    llvm->target = &target;
    begin_entry(&cpu);
    cpu_emit_ops(&cpu, job->function->body);
    cpu_close_level(&cpu);
    LLVMBuildRetVoid(llvm->builder);
    llvm->target = NULL;
    job->record.threads = 1;
    job->record.has_asserts = cpu.has_asserts;
    job->record.may_wait = cpu.may_wait;
    job->record.workspace_bytes = cpu_place_buffers(&cpu);
}

static void list(struct llvm *llvm, struct backend_job *job) {
    struct text ir_listing = {.arena = job->function->arena};
    struct text llvm_listing = {.arena = job->function->arena};
    ir_print(&ir_listing, job->function);
    llvm_print(llvm, &llvm_listing);
    job->ir_listing = text_string(&ir_listing);
    job->llvm_listing = text_string(&llvm_listing);
}

void cpu_compile(struct llvm *llvm, struct backend_job *job) {
    uint64_t start = clock_nanoseconds();
    optimise(job);
    uint64_t optimised = clock_nanoseconds();
    lower(llvm, job);
    uint64_t lowered = clock_nanoseconds();

    llvm_check_module_length(llvm, job->function->name);
    llvm_verify(llvm);
    llvm_run_passes(llvm, passes);
    if (job->wants_listings)
        list(llvm, job);
    struct text object = {.arena = job->function->arena};
    llvm_emit(llvm, LLVMObjectFile, &object);
    job->code = object.bytes;
    job->code_size = object.length;
    job->symbol = entry_name;
    job->passes_ns = optimised - start;
    job->lowering_ns = lowered - optimised;
    job->llvm_ns = clock_nanoseconds() - lowered;
}

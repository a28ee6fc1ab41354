/* device_assert and device_print: the code that a kernel gets, and the functions that it calls. */
#include "codegen/cpu/report.h"

#include "codegen/cpu/emit.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

void cpu_report_assert(struct assert_mailbox *mailbox, uint32_t site, const uint32_t program[3]) {
    if (__atomic_load_n(&mailbox->site, __ATOMIC_ACQUIRE))
        return;
    for (int axis = 0; axis < 3; axis++)
        __atomic_store_n(&mailbox->program[axis], program[axis], __ATOMIC_RELAXED);
    __atomic_store_n(&mailbox->site, site, __ATOMIC_RELEASE);
}

void cpu_emit_assert(struct cpu *cpu, const struct ir_op *op) {
    struct llvm *llvm = cpu->llvm;
    struct chunks chunks = cpu_chunks_begin(cpu, cpu_bits(op->operands[0]));
    LLVMValueRef holds = cpu_all(cpu, cpu_evaluate(cpu, op->operands[0], &chunks.point));
    LLVMBasicBlockRef after = cpu_only_if(cpu, BUILD(llvm, Not, holds));
    LLVMValueRef site = llvm_with(llvm, LLVMAdd, cpu->first_site, (int64_t)op->attr.number);
    llvm_call(llvm, "cpu_report_assert", llvm->void_type, VALUES(cpu->mailbox, site, cpu->program));
    LLVMBuildRetVoid(llvm->builder);
    cpu_enter(cpu, after);
    cpu_loop_end(cpu, &chunks.loop);
}

static void add_index(struct text *line, struct ir_type type, int index) {
    for (int axis = 0; axis < type.rank; axis++) {
        int size = ir_size(type, axis);
        int digits = snprintf(NULL, 0, "%d", size - 1);
        text_format(line, "%s%*d", axis ? ", " : "", digits,
                    index >> ir_axis_shift(type, axis) & (size - 1));
    }
}

static void add_element(struct text *line, const struct print_layout *layout, const char *bytes) {
    enum ir_elem elem = layout->type.elem;
    uint64_t bits = 0;
    memcpy(&bits, bytes, (size_t)ir_bytes(elem));
    if (elem == IR_PTR)
        text_format(line, "0x%" PRIx64, bits);
    else if (layout->hexadecimal)
        text_format(line, "0x%0*" PRIx64, ir_width(elem) / 4, bits);
    else if (ir_is_float(elem))
        text_format(line, "%f", ir_float_value(elem, bits));
    else if (ir_is_signed(elem))
        text_format(line, "%" PRId64, sign_extend(bits, ir_width(elem)));
    else
        text_format(line, "%" PRIu64, bits);
}

void cpu_print_tile(const uint32_t program[3], const char *text, const struct print_layout *layout,
                    const void *elements) {
    struct text lines = {0};
    for (int i = 0; i < ir_element_count(layout->type); i++) {
        text_format(&lines, "pid (%u, %u, %u)", program[0], program[1], program[2]);
        if (elements) {
            text_add(&lines, " idx (");
            add_index(&lines, layout->type, i);
            text_add(&lines, ")");
        }
        text_add(&lines, text);
        if (elements)
            add_element(&lines, layout,
                        (const char *)elements + (size_t)i * (size_t)ir_bytes(layout->type.elem));
        text_add(&lines, "\n");
    }
    /* A kernel has no one to tell if this fails. */
    (void)fputs(text_string(&lines), stdout);
    (void)fflush(stdout);
    text_free(&lines);
}

static LLVMValueRef constant_bytes(struct llvm *llvm, const void *bytes, size_t size) {
    LLVMValueRef contents = LLVMConstStringInContext2(llvm->context, bytes, size, false);
    LLVMValueRef global = LLVMAddGlobal(llvm->module, LLVMTypeOf(contents), "");
    LLVMSetInitializer(global, contents);
    LLVMSetGlobalConstant(global, true);
    LLVMSetLinkage(global, LLVMPrivateLinkage);
    return global;
}

static void call_print(struct cpu *cpu, const char *text, struct print_layout layout,
                       LLVMValueRef elements) {
    struct llvm *llvm = cpu->llvm;
    LLVMValueRef words = constant_bytes(llvm, text, strlen(text));
    LLVMValueRef shape = constant_bytes(llvm, &layout, sizeof layout);
    llvm_call(llvm, "cpu_print_tile", llvm->void_type,
              VALUES(cpu->program, words, shape, elements));
}

void cpu_emit_print(struct cpu *cpu, const struct ir_op *op) {
    if (op->operand_count == 0)
        call_print(cpu, op->attr.text, (struct print_layout){0}, LLVMConstNull(cpu->llvm->pointer));
    for (int i = 0; i < op->operand_count; i++) {
        struct ir_type type = op->operands[i]->type;
        const char *text = op->attr.text;
        if (op->operand_count > 1)
            text = arena_format(cpu->llvm->arena, "%s(operand %d) ", text, i);
        struct storage storage = cpu_stored_as(cpu, op->operands[i], type.elem);
        call_print(cpu, text, (struct print_layout){type, (op->attr.flags & IR_HEX) != 0},
                   cpu_element_address(cpu, storage, llvm_i64(cpu->llvm, 0)));
    }
}

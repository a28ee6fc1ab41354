/* The user's own ways past the language: asserts, prints and inline assembly. */
#include "codegen/nvptx/emit/ptx.h"

#include <stddef.h>
#include <string.h>

static LLVMValueRef program_id(struct llvm *llvm, int axis) {
    const char *name = arena_format(llvm->arena, "llvm.nvvm.read.ptx.sreg.ctaid.%c", "xyz"[axis]);
    return llvm_call(llvm, name, llvm->i32, NULL, 0);
}

/* An assert only notes its failure. The vote waits until something could come of it, so a run of
 * asserts shares one. */
void lower_assert(struct lowering *l, const struct ir_op *op) {
    struct llvm *llvm = l->llvm;
    LLVMValueRef holds = NULL;
    EACH_SUBSET (index, kept_of(l, op->operands[0]) |
                            (slots_of(op->operands[0]) &
                             ~facts_constant_bits(facts_of(&l->gpu->facts, op->operands[0]))))
        holds = both(l, holds, get(l, op->operands[0], index));
    if (!holds)
        return;
    LLVMValueRef site =
        BUILD(llvm, Select, holds, llvm_i32(llvm, 0), llvm_i32(llvm, (int64_t)op->attr.number + 1));
    if (l->failed_site)
        site = BUILD(llvm, Select, llvm_test(llvm, LLVMIntEQ, l->failed_site, 0), site,
                     l->failed_site);
    l->failed_site = site;
}

static void post_word(struct lowering *l, size_t offset, LLVMValueRef word, LLVMValueRef guard) {
    struct llvm *llvm = l->llvm;
    struct ptx ptx = {
        .form = PTX_STORE, .qualifiers = ".volatile.global.b32", .guard = guard, .vectors = {1}};
    ptx_add(l, &ptx, VALUES(llvm_with(llvm, LLVMAdd, l->mailbox, (int64_t)offset), word));
    ptx_emit(l, &ptx);
}

void vote_on_asserts(struct lowering *l) {
    if (!l->failed_site)
        return;
    struct llvm *llvm = l->llvm;
    LLVMValueRef failed = llvm_test(llvm, LLVMIntNE, l->failed_site, 0);
    LLVMValueRef any = NULL;
    struct ptx vote = {
        .form = PTX_VOTE, .result_count = 1, .result_type = llvm->i1, .results = &any};
    ptx_add(l, &vote, &failed, 1);
    ptx_emit(l, &vote);
    LLVMBasicBlockRef report = llvm_new_block(llvm);
    LLVMBasicBlockRef onward = llvm_new_block(llvm);
    LLVMBuildCondBr(llvm->builder, any, report, onward);
    LLVMPositionBuilderAtEnd(llvm->builder, report);
    for (int axis = 0; axis < 3; axis++)
        post_word(l, offsetof(struct assert_mailbox, program) + sizeof(uint32_t) * (size_t)axis,
                  program_id(llvm, axis), failed);
    ptx_emit(l, &(struct ptx){.form = PTX_FENCE, .qualifiers = ".acq_rel.sys"});
    LLVMValueRef site =
        BUILD(llvm, Add, l->first_site, llvm_with(llvm, LLVMSub, l->failed_site, 1));
    post_word(l, offsetof(struct assert_mailbox, site), site, failed);
    LLVMBuildRetVoid(llvm->builder);
    LLVMPositionBuilderAtEnd(llvm->builder, onward);
    l->failed_site = NULL;
}

/* Calls the driver's printf, which takes its arguments as a struct in memory. */
static void print_line(struct lowering *l, const char *format, value_list arguments,
                       LLVMValueRef guard) {
    struct llvm *llvm = l->llvm;
    LLVMBasicBlockRef printing = llvm_new_block(llvm);
    LLVMBasicBlockRef after = llvm_new_block(llvm);
    LLVMBuildCondBr(llvm->builder, guard ? guard : LLVMConstAllOnes(llvm->i1), printing, after);
    LLVMPositionBuilderAtEnd(llvm->builder, printing);
    LLVMTypeRef *types = NEW_ARRAY(llvm->arena, LLVMTypeRef, arguments.count);
    for (int i = 0; i < arguments.count; i++)
        types[i] = LLVMTypeOf(arguments.items[i]);
    LLVMTypeRef record =
        LLVMStructTypeInContext(llvm->context, types, (unsigned)arguments.count, false);
    LLVMValueRef buffer = llvm_variable(llvm, record);
    for (int i = 0; i < arguments.count; i++)
        LLVMBuildStore(llvm->builder, arguments.items[i],
                       BUILD(llvm, StructGEP2, record, buffer, (unsigned)i));
    LLVMValueRef text = LLVMBuildGlobalString(llvm->builder, format, "format");
    llvm_call(llvm, "vprintf", llvm->i32, VALUES(text, buffer));
    LLVMBuildBr(llvm->builder, after);
    LLVMPositionBuilderAtEnd(llvm->builder, after);
}

static LLVMValueRef printable(struct llvm *llvm, struct text *format, const struct ir_op *op,
                              enum ir_elem elem, LLVMValueRef element) {
    bool as_bits = elem == IR_PTR || op->attr.flags & IR_HEX;
    if (ir_is_float(elem) && !as_bits) {
        text_add(format, "%f");
        return llvm_cast(llvm, element, elem, IR_F64, false);
    }
    if (as_bits)
        text_format(format, "0x%%0%dllx", elem == IR_PTR ? 1 : MAX(ir_width(elem) / 4, 1));
    else
        text_add(format, ir_is_signed(elem) ? "%lld" : "%llu");
    LLVMValueRef bits = llvm_bitcast(llvm, element, ir_integer(ir_width(elem), false));
    return llvm_resize(llvm, bits, llvm->i64, ir_is_signed(elem) && !as_bits);
}

static void print_index(struct lowering *l, struct text *format, value_list *arguments,
                        const struct ir_value *value, uint32_t index) {
    struct llvm *llvm = l->llvm;
    text_add(format, " idx (");
    for (int axis = 0; axis < value->type.rank; axis++) {
        const char *last = arena_format(llvm->arena, "%d", ir_size(value->type, axis) - 1);
        text_format(format, "%s%%%zuu", axis ? ", " : "", strlen(last));
        LLVMValueRef place = llvm_with(llvm, LLVMOr, thread_index(l, value), index);
        place = llvm_with(llvm, LLVMAnd, place, ir_axis_mask(value->type, axis));
        PUSH(llvm->arena, *arguments,
             llvm_with(llvm, LLVMLShr, place, ir_axis_shift(value->type, axis)));
    }
    text_add(format, ")");
}

static void print_element(struct lowering *l, const struct ir_op *op, int operand, uint32_t index) {
    struct llvm *llvm = l->llvm;
    const struct ir_value *value = op->operand_count ? op->operands[operand] : NULL;
    struct text format = {.arena = llvm->arena};
    value_list arguments = {0};
    text_add(&format, "pid (%u, %u, %u)");
    for (int axis = 0; axis < 3; axis++)
        PUSH(llvm->arena, arguments, program_id(llvm, axis));
    if (value)
        print_index(l, &format, &arguments, value, index);
    for (const char *c = op->attr.text; *c; c++)
        text_append(&format, *c == '%' ? "%%" : c, *c == '%' ? 2 : 1);
    if (op->operand_count > 1)
        text_format(&format, "(operand %d) ", operand);
    if (value)
        PUSH(llvm->arena, arguments,
             printable(llvm, &format, op, value->type.elem, get(l, value, index)));
    text_add(&format, "\n");
    print_line(l, text_string(&format), arguments,
               value ? is_owner(l, value) : thread_lacks(l, ~0U));
}

void lower_print(struct lowering *l, const struct ir_op *op) {
    for (int i = 0; i < MAX(op->operand_count, 1); i++) {
        EACH_SUBSET (index, op->operand_count ? slots_of(op->operands[i]) : 0)
            print_element(l, op, i, index);
    }
}

/* Assembly takes `pack` elements of each operand at once, as many to a register as fit in 32 bits.
 */
static int lanes_in_register(const struct ir_op *op, enum ir_elem elem) {
    return elem == IR_I1 ? 1 : MIN(MAX(32 / ir_width(elem), 1), op->attr.assembly.pack);
}

static LLVMTypeRef register_type(struct lowering *l, const struct ir_op *op, enum ir_elem elem) {
    int bits = ir_width(elem) * lanes_in_register(op, elem);
    if (elem == IR_I1 || ir_width(elem) >= 32)
        return llvm_type_of(l->llvm, elem);
    return bits > 16 ? l->llvm->i32 : l->llvm->i16;
}

/* Registers are counted in the order of the layout; past the last, the first ones come again. */
static uint32_t nth_register(const struct ir_value *value, int n) {
    const struct layout *layout = value->layout;
    return layout ? linear_apply(layout->slots, layout->slot_bits, (uint32_t)n) : 0;
}

static void pass_operand(struct lowering *l, const struct ir_op *op, const struct ir_value *operand,
                         int first, value_list *inputs) {
    enum ir_elem elem = operand->type.elem;
    int lanes = lanes_in_register(op, elem);
    for (int n = first; n < first + op->attr.assembly.pack; n += lanes) {
        LLVMValueRef elements[MOST_WORDS] = {0};
        for (int lane = 0; lane < MOST_WORDS; lane++)
            elements[lane] = get(l, operand, nth_register(op->results[0], n + lane % lanes));
        LLVMValueRef word = elements[0];
        if (elem != IR_I1 && ir_width(elem) < 32)
            word = llvm_resize(l->llvm,
                               pack(l, elem, elements, 1 << ceil_log2((uint64_t)lanes)).values[0],
                               register_type(l, op, elem), false);
        PUSH(l->llvm->arena, *inputs, word);
    }
}

/* Takes a result's registers from field `*field` on. */
static void take_result(struct lowering *l, const struct ir_op *op, const struct ir_value *result,
                        int first, LLVMValueRef call, unsigned *field) {
    struct llvm *llvm = l->llvm;
    enum ir_elem elem = result->type.elem;
    int lanes = lanes_in_register(op, elem);
    int end = MIN(first + op->attr.assembly.pack, 1 << count_bits(slots_of(result)));
    bool is_struct = LLVMGetTypeKind(LLVMTypeOf(call)) == LLVMStructTypeKind;
    for (int n = first; n < first + op->attr.assembly.pack; n += lanes) {
        LLVMValueRef elements[MOST_WORDS] = {is_struct ? BUILD(llvm, ExtractValue, call, (*field)++)
                                                       : call};
        if (elem != IR_I1 && ir_width(elem) < 32) {
            int count = 1 << ceil_log2((uint64_t)lanes);
            struct words words = words_for(l, elem, count);
            words.values[0] = llvm_resize(llvm, elements[0], words.type, false);
            unpack(l, &words, elem, elements, count);
        }
        for (int lane = 0; lane < lanes && n + lane < end; lane++)
            set(l, result, nth_register(result, n + lane), elements[lane]);
    }
}

static int count_constraints(const char *constraints, bool outputs) {
    int count = 0;
    for (const char *c = constraints; *c; c += strcspn(c, ","), c += *c == ',')
        count += *c != '~' && (*c == '=') == outputs;
    return count;
}

void lower_assembly(struct lowering *l, const struct ir_op *op) {
    struct llvm *llvm = l->llvm;
    const char *constraints = op->attr.assembly.constraints;
    VECTOR(LLVMTypeRef) types = {0};
    for (int i = 0; i < op->result_count; i++) {
        enum ir_elem elem = op->results[i]->type.elem;
        for (int n = 0; n < op->attr.assembly.pack; n += lanes_in_register(op, elem))
            PUSH(llvm->arena, types, register_type(l, op, elem));
    }
    LLVMTypeRef type = types.count == 1 ? types.items[0]
                                        : LLVMStructTypeInContext(llvm->context, types.items,
                                                                  (unsigned)types.count, false);
    for (int first = 0; first < 1 << count_bits(slots_of(op->results[0]));
         first += op->attr.assembly.pack) {
        value_list inputs = {0};
        for (int i = 0; i < op->operand_count; i++)
            pass_operand(l, op, op->operands[i], first, &inputs);
        if (count_constraints(constraints, true) != types.count ||
            count_constraints(constraints, false) != inputs.count)
            ir_fail(op, KILN_ERROR_COMPILE,
                    "the constraints \"%s\" must name %d output and %d input registers",
                    constraints, types.count, inputs.count);
        LLVMValueRef call = call_assembly(l, op->attr.assembly.text, constraints, type, inputs,
                                          op->attr.flags & IR_VOLATILE ? PTX_BOTH : PTX_PURE);
        unsigned field = 0;
        for (int i = 0; i < op->result_count; i++)
            take_result(l, op, op->results[i], first, call, &field);
    }
}

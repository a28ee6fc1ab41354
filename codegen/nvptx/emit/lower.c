/* The kernel's frame, its control flow, and the ops that need no other thread. */
#include "codegen/nvptx/emit/lower.h"

#include <llvm/Config/llvm-config.h>
#include <string.h>

enum {
    PTX_KERNEL_CONVENTION = 71,
    MOST_THREAD_REGISTERS = 255,
    BLOCK_REGISTERS = 65536,
    TENSOR_MAP_BYTES = 128,
    TENSOR_MAP_ALIGNMENT = 64
};

static void lower_block(struct lowering *l, const struct ir_block *block);

/* Whether the chip does `op` on two narrow floats at once. */
static bool works_on_pairs(const struct lowering *l, const struct ir_op *op) {
    enum ir_elem to = op->results[0]->type.elem;
    if (op->opcode == IR_CAST) {
        enum ir_elem from = op->operands[0]->type.elem;
        return ir_is_fp8(from) || (ir_is_float(from) && ir_is_float(to) && ir_width(to) <= 16);
    }
    bool is_packed = op->opcode == IR_ADD || op->opcode == IR_SUB || op->opcode == IR_MUL ||
                     op->opcode == IR_FMA;
    return is_packed && (to == IR_F16 || (to == IR_BF16 && l->gpu->arch >= 80));
}

/* The register bit that makes a pair, or 0. */
static uint32_t pair_bit(struct lowering *l, const struct ir_op *op) {
    const struct ir_value *result = op->results[0];
    for (int i = 0; result->layout && works_on_pairs(l, op) && i < result->layout->slot_bits; i++)
        if (result->layout->slots[i] & kept_of(l, result))
            return result->layout->slots[i];
    return 0;
}

static void lower_elementwise(struct lowering *l, const struct ir_op *op) {
    const struct ir_value *result = op->results[0];
    uint32_t pair = pair_bit(l, op);
    int lanes = pair ? 2 : 1;
    EACH_SUBSET (index, kept_of(l, result) & ~pair) {
        LLVMValueRef operands[MATH_MAX_OPERANDS] = {0};
        for (int i = 0; i < op->operand_count; i++) {
            LLVMValueRef elements[2] = {get(l, op->operands[i], index)};
            if (pair)
                elements[1] = get(l, op->operands[i], index | pair);
            operands[i] = llvm_pack(l->llvm, elements, lanes);
        }
        LLVMValueRef value = llvm_elementwise(l->llvm, op, operands, lanes);
        for (int lane = 0; lane < lanes; lane++)
            set(l, result, index | (lane ? pair : 0), llvm_lane(l->llvm, value, lane));
    }
}

/* One of a join's operands: by the register, or by the thread if that holds the new axis. */
static LLVMValueRef joined(struct lowering *l, const struct ir_op *op, uint32_t index) {
    const struct layout *layout = op->results[0]->layout;
    int thread = linear_find(layout->threads, layout->thread_bits, 1);
    if (thread < 0)
        return get(l, op->operands[index & 1], index >> 1);
    LLVMValueRef first = get(l, op->operands[0], index >> 1);
    LLVMValueRef second = get(l, op->operands[1], index >> 1);
    return BUILD(l->llvm, Select, thread_lacks(l, 1U << thread), first, second);
}

static void lower_rearrangement(struct lowering *l, const struct ir_op *op) {
    int8_t source[IR_MAX_INDEX_BITS];
    ir_source_bits(op, source);
    EACH_SUBSET (index, kept_of(l, op->results[0])) {
        uint32_t from = op->opcode == IR_PICK ? (uint32_t)op->attr.number : 0;
        EACH_BIT (bit, index)
            from |= source[bit] < 0 ? 0 : 1U << source[bit];
        set(l, op->results[0], index,
            op->opcode == IR_JOIN ? joined(l, op, index) : get(l, op->operands[0], from));
    }
}

static void lower_iota(struct lowering *l, const struct ir_op *op) {
    set(l, op->results[0], 0, thread_index(l, op->results[0]));
}

static void lower_program(struct lowering *l, const struct ir_op *op) {
    const char *name =
        arena_format(l->llvm->arena, "llvm.nvvm.read.ptx.sreg.%sctaid.%c",
                     op->opcode == IR_PROGRAM_COUNT ? "n" : "", "xyz"[op->attr.axis]);
    set(l, op->results[0], 0, llvm_call(l->llvm, name, l->llvm->i32, NULL, 0));
}

static void lower_allocate(struct lowering *l, const struct ir_op *op) {
    set(l, op->results[0], 0, scratch_of(l, op));
}

static void lower_stage(struct lowering *l, const struct ir_op *op) {
    LLVMValueRef offset = llvm_with(l->llvm, LLVMMul, scalar_of(l, op->operands[1]),
                                    ir_type_bytes(op->results[0]->type));
    set(l, op->results[0], 0, BUILD(l->llvm, Add, scalar_of(l, op->operands[0]), offset));
}

void lower_region(struct lowering *l, const struct ir_op *op, const LLVMValueRef *arguments,
                  LLVMValueRef *results) {
    const struct ir_block *region = op->regions[0];
    for (int i = 0; i < region->arguments.count; i++)
        set(l, region->arguments.items[i], 0, arguments[i]);
    lower_block(l, region);
    for (int i = 0; i < region->last->operand_count; i++)
        results[i] = scalar_of(l, region->last->operands[i]);
}

static void lower_map(struct lowering *l, const struct ir_op *op) {
    LLVMValueRef *values =
        NEW_ARRAY(l->llvm->arena, LLVMValueRef, MAX(op->operand_count, op->result_count));
    EACH_SUBSET (index, slots_of(op->results[0])) {
        for (int i = 0; i < op->operand_count; i++)
            values[i] = get(l, op->operands[i], index);
        lower_region(l, op, values, values);
        for (int i = 0; i < op->result_count; i++)
            set(l, op->results[i], index, values[i]);
    }
}

/* Gives each register of `values` a phi in `block`. */
static void make_phis(struct lowering *l, LLVMBasicBlockRef block, struct ir_value *const *values,
                      int count) {
    LLVMBasicBlockRef here = LLVMGetInsertBlock(l->llvm->builder);
    LLVMPositionBuilderAtEnd(l->llvm->builder, block);
    for (int i = 0; i < count; i++) {
        EACH_SUBSET (index, kept_of(l, values[i]))
            set(l, values[i], index,
                BUILD(l->llvm, Phi, llvm_type_of(l->llvm, values[i]->type.elem)));
    }
    LLVMPositionBuilderAtEnd(l->llvm->builder, here);
}

/* Hands `sources` to the phis of `values`, from the block that is being built. */
static void feed_phis(struct lowering *l, struct ir_value *const *values,
                      struct ir_value *const *sources, int count) {
    LLVMBasicBlockRef here = LLVMGetInsertBlock(l->llvm->builder);
    for (int i = 0; i < count; i++) {
        EACH_SUBSET (index, kept_of(l, values[i])) {
            LLVMValueRef incoming = get(l, sources[i], index);
            LLVMAddIncoming(get(l, values[i], index), &incoming, &here, 1);
        }
    }
}

static void enter(struct lowering *l, LLVMBasicBlockRef block) {
    LLVMMoveBasicBlockAfter(block, LLVMGetLastBasicBlock(l->function));
    LLVMPositionBuilderAtEnd(l->llvm->builder, block);
}

static void lower_if(struct lowering *l, const struct ir_op *op) {
    LLVMBasicBlockRef arms[] = {llvm_new_block(l->llvm), llvm_new_block(l->llvm)};
    LLVMBasicBlockRef after = llvm_new_block(l->llvm);
    make_phis(l, after, op->results, op->result_count);
    LLVMBuildCondBr(l->llvm->builder, scalar_of(l, op->operands[0]), arms[0], arms[1]);
    for (int i = 0; i < 2; i++) {
        enter(l, arms[i]);
        lower_block(l, op->regions[i]);
        feed_phis(l, op->results, op->regions[i]->last->operands, op->result_count);
        LLVMBuildBr(l->llvm->builder, after);
    }
    enter(l, after);
}

static LLVMValueRef is_below(struct lowering *l, const struct ir_op *loop, LLVMValueRef counter) {
    const struct ir_value *stop = ir_loop_bound(loop, IR_STOP);
    return BUILD(l->llvm, ICmp, ir_is_signed(stop->type.elem) ? LLVMIntSLT : LLVMIntULT, counter,
                 scalar_of(l, stop));
}

/* Where the next count might wrap, the distance that is left decides instead. */
static LLVMValueRef goes_on(struct lowering *l, const struct ir_op *loop, LLVMValueRef counter,
                            LLVMValueRef next) {
    const struct ir_value *step = ir_loop_bound(loop, IR_STEP);
    const struct facts_table *facts = &l->gpu->facts;
    wide_int most = facts_of(facts, ir_loop_counter(loop))->most + facts_of(facts, step)->most;
    if (most < (wide_int)1 << (ir_width(step->type.elem) - 1))
        return is_below(l, loop, next);
    LLVMValueRef left = BUILD(l->llvm, Sub, scalar_of(l, ir_loop_bound(loop, IR_STOP)), counter);
    return BUILD(l->llvm, ICmp, LLVMIntUGT, left, scalar_of(l, step));
}

static void lower_for(struct lowering *l, const struct ir_op *op) {
    struct llvm *llvm = l->llvm;
    const struct ir_block *block = op->regions[0];
    struct ir_value **carried = block->arguments.items;
    LLVMBasicBlockRef body = llvm_new_block(llvm);
    LLVMBasicBlockRef after = llvm_new_block(llvm);
    make_phis(l, body, carried, block->arguments.count);
    make_phis(l, after, op->results, op->result_count);
    feed_phis(l, carried, op->operands, block->arguments.count);
    feed_phis(l, op->results, op->operands, op->result_count);
    LLVMBuildCondBr(llvm->builder, is_below(l, op, scalar_of(l, ir_loop_bound(op, IR_START))), body,
                    after);
    enter(l, body);
    lower_block(l, block);
    LLVMValueRef counter = scalar_of(l, ir_loop_counter(op));
    LLVMValueRef next = BUILD(llvm, Add, counter, scalar_of(l, ir_loop_bound(op, IR_STEP)));
    LLVMBasicBlockRef latch = LLVMGetInsertBlock(llvm->builder);
    LLVMAddIncoming(counter, &next, &latch, 1);
    feed_phis(l, carried, block->last->operands, op->result_count);
    feed_phis(l, op->results, block->last->operands, op->result_count);
    LLVMBuildCondBr(llvm->builder, goes_on(l, op, counter, next), body, after);
    enter(l, after);
}

static void lower_op(struct lowering *l, const struct ir_op *op);

static void lower_while(struct lowering *l, const struct ir_op *op) {
    const struct ir_block *block = op->regions[0];
    struct ir_value **carried = block->arguments.items;
    LLVMBasicBlockRef head = llvm_new_block(l->llvm);
    LLVMBasicBlockRef after = llvm_new_block(l->llvm);
    make_phis(l, head, carried, op->result_count);
    make_phis(l, after, op->results, op->result_count);
    feed_phis(l, carried, op->operands, op->result_count);
    LLVMBuildBr(l->llvm->builder, head);
    enter(l, head);
    EACH_OP (inner, block) {
        lower_op(l, inner);
        if (inner->opcode == IR_TEST) {
            LLVMBasicBlockRef rest = llvm_new_block(l->llvm);
            feed_phis(l, op->results, carried, op->result_count);
            LLVMBuildCondBr(l->llvm->builder, scalar_of(l, inner->operands[0]), rest, after);
            enter(l, rest);
        }
    }
    feed_phis(l, carried, block->last->operands, op->result_count);
    LLVMBuildBr(l->llvm->builder, head);
    enter(l, after);
}

static void lower_nothing(struct lowering *l, const struct ir_op *op) {
    (void)l;
    (void)op;
}

static lower_fn *const lowerings[IR_OPCODE_COUNT] = {
    [IR_IOTA] = lower_iota,
    [IR_PROGRAM_ID] = lower_program,
    [IR_PROGRAM_COUNT] = lower_program,
    [IR_ASM] = lower_assembly,
    [IR_MAP] = lower_map,
    [IR_GATHER] = lower_gather,
    [IR_HISTOGRAM] = lower_histogram,
    [IR_REDUCE] = lower_reduce,
    [IR_SCAN] = lower_scan,
    [IR_DOT] = lower_dot,
    [IR_LOAD] = lower_load,
    [IR_STORE] = lower_store,
    [IR_ATOMIC] = lower_atomic,
    [IR_BARRIER] = lower_barrier,
    [IR_ASSERT] = lower_assert,
    [IR_ASSUME] = lower_nothing,
    [IR_PRINT] = lower_print,
    [IR_IF] = lower_if,
    [IR_FOR] = lower_for,
    [IR_WHILE] = lower_while,
    [IR_TEST] = lower_nothing,
    [IR_YIELD] = lower_nothing,
    [IR_CONVERT] = lower_convert,
    [IR_ALLOCATE] = lower_allocate,
    [IR_STAGE] = lower_stage,
    [IR_SHARE] = lower_share,
    [IR_FETCH] = lower_fetch,
    [IR_COPY] = lower_copy,
    [IR_COPY_COMMIT] = lower_copy_commit,
    [IR_COPY_WAIT] = lower_copy_wait,
    [IR_SIGNAL_INIT] = lower_signal_init,
    [IR_SIGNAL_EXPECT] = lower_signal_expect,
    [IR_SIGNAL_ARRIVE] = lower_signal_arrive,
    [IR_SIGNAL_WAIT] = lower_signal_wait,
    [IR_BOX_COPY] = lower_box_copy,
    [IR_WGMMA] = lower_wgmma,
    [IR_WGMMA_WAIT] = lower_wgmma_wait,
};

static void lower_op(struct lowering *l, const struct ir_op *op) {
    lines_note(l, op);
    bool is_inert = op->opcode == IR_ASSERT || op->opcode == IR_ASSUME;
    if (!is_inert && (op->region_count || ir_contains_trait(op, IR_READS | IR_EFFECT)))
        vote_on_asserts(l);
    if (lowerings[op->opcode])
        lowerings[op->opcode](l, op);
    else if (ir_has_trait(op, IR_ELEMENTWISE))
        lower_elementwise(l, op);
    else if (ir_has_trait(op, IR_REARRANGES))
        lower_rearrangement(l, op);
    else
        ir_fail(op, KILN_ERROR_INTERNAL, "internal error: %s was not lowered",
                ir_ops[op->opcode].name);
}

static void lower_block(struct lowering *l, const struct ir_block *block) {
    EACH_OP (op, block)
        lower_op(l, op);
}

static void add_annotation(struct lowering *l, const char *annotation, int value) {
    struct llvm *llvm = l->llvm;
    LLVMMetadataRef fields[] = {
        LLVMValueAsMetadata(l->function),
        LLVMMDStringInContext2(llvm->context, annotation, strlen(annotation)),
        LLVMValueAsMetadata(llvm_i32(llvm, value)),
    };
    LLVMMetadataRef node = LLVMMDNodeInContext2(llvm->context, fields, COUNT_OF(fields));
    LLVMAddNamedMetadataOperand(llvm->module, "nvvm.annotations",
                                LLVMMetadataAsValue(llvm->context, node));
}

/* LLVM 21 moved a kernel's launch bounds from metadata to attributes. */
static void annotate(struct lowering *l, const char *attribute, const char *annotation, int value) {
    struct llvm *llvm = l->llvm;
    if (LLVM_VERSION_MAJOR >= 21) {
        llvm_add_text_attribute(llvm, l->function, arena_format(llvm->arena, "nvvm.%s", attribute),
                                arena_format(llvm->arena, "%d", value));
    } else {
        add_annotation(l, annotation, value);
    }
}

/* The parameters are as struct launch_record says. */
static void declare_kernel(struct lowering *l) {
    struct llvm *llvm = l->llvm;
    const struct backend_job *job = l->gpu->job;
    const struct ir_block *body = l->gpu->function->body;
    VECTOR(LLVMTypeRef) types = {0};
    for (int i = 0; i < body->arguments.count; i++) {
        enum ir_elem elem = body->arguments.items[i]->type.elem;
        PUSH(llvm->arena, types, llvm_type_of(llvm, elem == IR_I1 ? IR_I8 : elem));
    }
    if (job->record.has_asserts) {
        PUSH(llvm->arena, types, llvm->i64);
        PUSH(llvm->arena, types, llvm->i32);
    }
    for (uint32_t i = 0; i < job->record.tensor_map_count; i++)
        PUSH(llvm->arena, types, llvm->pointer);
    LLVMTypeRef signature =
        LLVMFunctionType(llvm->void_type, types.items, (unsigned)types.count, false);
    l->function = LLVMAddFunction(llvm->module, job->symbol, signature);
    LLVMSetFunctionCallConv(l->function, PTX_KERNEL_CONVENTION);
    llvm_add_attribute(llvm, l->function, LLVMAttributeFunctionIndex, "convergent", 0);
    llvm_add_attribute(llvm, l->function, LLVMAttributeFunctionIndex, "nounwind", 0);
    /* Told the block's size, an assembler inside the process spends registers until few blocks fit,
     * which starves a kernel that waits for memory. So it is told only if registers could run out,
     * or if the kernel lives on them. */
    if (job->record.threads * MOST_THREAD_REGISTERS > BLOCK_REGISTERS || l->gpu->has_dot)
        annotate(l, "reqntid", "reqntidx", (int)job->record.threads);
    if (job->options.max_registers)
        annotate(l, "maxnreg", "maxnreg", job->options.max_registers);
}

/* A tensor map is passed by value, and the copy engine reads it where it lies. */
static LLVMValueRef take_tensor_map(struct lowering *l, unsigned param) {
    struct llvm *llvm = l->llvm;
    unsigned by_value = LLVMGetEnumAttributeKindForName("byval", strlen("byval"));
    LLVMTypeRef bytes = LLVMArrayType2(llvm->i8, TENSOR_MAP_BYTES);
    LLVMAddAttributeAtIndex(l->function, param + 1,
                            LLVMCreateTypeAttribute(llvm->context, by_value, bytes));
    llvm_add_attribute(llvm, l->function, (int)param + 1, "align", TENSOR_MAP_ALIGNMENT);
    const char *key = "nvvm.grid_constant";
    LLVMAddAttributeAtIndex(
        l->function, param + 1,
        LLVMCreateStringAttribute(llvm->context, key, (unsigned)strlen(key), "", 0));
    if (LLVM_VERSION_MAJOR < 22) /* which does not know that attribute */
        add_annotation(l, "grid_constant", (int)param + 1);
    return LLVMGetParam(l->function, param);
}

static void take_parameters(struct lowering *l) {
    const struct launch_record *record = &l->gpu->job->record;
    const struct ir_block *body = l->gpu->function->body;
    unsigned next = 0;
    for (int i = 0; i < body->arguments.count; i++) {
        LLVMValueRef param = LLVMGetParam(l->function, next++);
        if (body->arguments.items[i]->type.elem == IR_I1)
            param = llvm_test(l->llvm, LLVMIntNE, param, 0);
        set(l, body->arguments.items[i], 0, param);
    }
    if (record->has_asserts) {
        l->mailbox = LLVMGetParam(l->function, next++);
        l->first_site = LLVMGetParam(l->function, next++);
    }
    l->tensor_maps = NEW_ARRAY(l->llvm->arena, LLVMValueRef, record->tensor_map_count);
    for (uint32_t i = 0; i < record->tensor_map_count; i++)
        l->tensor_maps[i] = take_tensor_map(l, next++);
}

static LLVMValueRef declare_shared_memory(struct llvm *llvm) {
    LLVMValueRef memory = LLVMAddGlobalInAddressSpace(llvm->module, LLVMArrayType2(llvm->i8, 0),
                                                      "kiln$shared", SHARED_SPACE);
    LLVMSetAlignment(memory, SWIZZLE_ALIGNMENT);
    return LLVMConstPtrToInt(memory, llvm->i32);
}

void lower_function(struct lowering *l) {
    struct llvm *llvm = l->llvm;
    l->held = NEW_ARRAY(llvm->arena, struct held, l->gpu->function->value_count);
    declare_kernel(l);
    lines_start(l);
    LLVMPositionBuilderAtEnd(llvm->builder,
                             LLVMAppendBasicBlockInContext(llvm->context, l->function, ""));
    l->thread = llvm_with(llvm, LLVMAnd,
                          llvm_call(llvm, "llvm.nvvm.read.ptx.sreg.tid.x", llvm->i32, NULL, 0),
                          l->gpu->job->record.threads - 1);
    if (l->gpu->job->record.shared_bytes)
        l->shared = declare_shared_memory(llvm);
    if (l->gpu->has_wgmma || l->gpu->job->record.tensor_map_count)
        l->first_lane = shuffle(l, SHUFFLE_FROM, l->thread, IR_I32, llvm_i32(llvm, 0));
    take_parameters(l);
    lower_block(l, l->gpu->function->body);
    LLVMBuildRetVoid(llvm->builder);
    lines_finish(l);
}

/* Branches and loops. A scalar that passes through one lives in a variable. A carried tile has two
 * buffers that change places on each trip, so that the new value never overwrites the old. */
#include "codegen/cpu/emit.h"

/* Where a value is handed over. */
struct home {
    LLVMValueRef variable;
    struct storage storage;
};

struct carried {
    const struct ir_op *loop;
    struct home *homes; /* each tile's holds both copies */
    LLVMValueRef side;  /* a variable: which copy is current */
    int start_time;
};

static struct home *new_homes(struct cpu *cpu, const struct ir_op *op, int copies) {
    struct home *homes = NEW_ARRAY(cpu->llvm->arena, struct home, op->result_count);
    for (int i = 0; i < op->result_count; i++) {
        struct ir_type type = op->results[i]->type;
        if (ir_index_bits(type))
            homes[i].storage =
                cpu_new_storage(cpu, type.elem, (int64_t)copies * ir_element_count(type));
        else
            homes[i].variable = llvm_variable(cpu->llvm, llvm_type_of(cpu->llvm, type.elem));
    }
    return homes;
}

static void hand_over(struct cpu *cpu, struct ir_value *const *values, const struct home *homes,
                      int count) {
    for (int i = 0; i < count; i++)
        if (!homes[i].variable)
            cpu_schedule_copy(cpu, values[i], homes[i].storage);
    cpu_close_level(cpu);
    for (int i = 0; i < count; i++)
        if (homes[i].variable)
            LLVMBuildStore(cpu->llvm->builder, cpu_slot(cpu, values[i])->value, homes[i].variable);
}

static void take_over(struct cpu *cpu, struct ir_value *const *values, const struct home *homes,
                      int count) {
    for (int i = 0; i < count; i++) {
        struct slot *slot = cpu_slot(cpu, values[i]);
        slot->storage = homes[i].storage;
        if (homes[i].variable)
            slot->value = BUILD(cpu->llvm, Load2, llvm_type_of(cpu->llvm, values[i]->type.elem),
                                homes[i].variable);
    }
}

void cpu_emit_if(struct cpu *cpu, const struct ir_op *op) {
    struct llvm *llvm = cpu->llvm;
    struct home *homes = new_homes(cpu, op, 1);
    LLVMBasicBlockRef arms[2];
    arms[0] = llvm_new_block(llvm);
    arms[1] = llvm_new_block(llvm);
    LLVMBasicBlockRef after = llvm_new_block(llvm);
    LLVMBuildCondBr(llvm->builder, cpu_slot(cpu, op->operands[0])->value, arms[0], arms[1]);
    for (int arm = 0; arm < 2; arm++) {
        cpu_enter(cpu, arms[arm]);
        cpu_emit_ops(cpu, op->regions[arm]);
        hand_over(cpu, op->regions[arm]->last->operands, homes, op->result_count);
        LLVMBuildBr(llvm->builder, after);
    }
    cpu_enter(cpu, after);
    take_over(cpu, op->results, homes, op->result_count);
}

static struct home *homes_on_side(struct cpu *cpu, const struct carried *carried,
                                  LLVMValueRef side) {
    const struct ir_op *loop = carried->loop;
    struct home *homes = arena_copy(cpu->llvm->arena, carried->homes, (size_t)loop->result_count,
                                    sizeof(struct home));
    for (int i = 0; i < loop->result_count; i++) {
        if (homes[i].variable)
            continue;
        LLVMValueRef first = llvm_with(cpu->llvm, LLVMShl, side, cpu_bits(loop->results[i]));
        homes[i].storage.address = cpu_element_address(cpu, homes[i].storage, first);
    }
    return homes;
}

static LLVMValueRef current_side(struct cpu *cpu, const struct carried *carried) {
    return BUILD(cpu->llvm, Load2, cpu->llvm->i64, carried->side);
}

static struct carried start_carrying(struct cpu *cpu, const struct ir_op *loop) {
    struct llvm *llvm = cpu->llvm;
    struct carried carried = {.loop = loop, .homes = new_homes(cpu, loop, 2)};
    carried.side = llvm_variable(llvm, llvm->i64);
    LLVMBuildStore(llvm->builder, llvm_i64(llvm, 0), carried.side);
    hand_over(cpu, loop->operands, carried.homes, loop->result_count);
    carried.start_time = cpu->time;
    return carried;
}

static void emit_trip(struct cpu *cpu, const struct carried *carried) {
    const struct ir_block *body = carried->loop->regions[0];
    int count = carried->loop->result_count;
    LLVMValueRef side = current_side(cpu, carried);
    take_over(cpu, body->arguments.items, homes_on_side(cpu, carried, side), count);
    cpu_emit_ops(cpu, body);
    LLVMValueRef other_side = llvm_with(cpu->llvm, LLVMXor, side, 1);
    hand_over(cpu, body->last->operands, homes_on_side(cpu, carried, other_side), count);
    LLVMBuildStore(cpu->llvm->builder, other_side, carried->side);
    cpu_keep_buffers_through(cpu, carried->start_time);
}

static void finish_carrying(struct cpu *cpu, const struct carried *carried) {
    take_over(cpu, carried->loop->results, homes_on_side(cpu, carried, current_side(cpu, carried)),
              carried->loop->result_count);
}

void cpu_emit_for(struct cpu *cpu, const struct ir_op *op) {
    struct llvm *llvm = cpu->llvm;
    LLVMValueRef start = cpu_slot(cpu, ir_loop_bound(op, IR_START))->value;
    LLVMValueRef stop = cpu_slot(cpu, ir_loop_bound(op, IR_STOP))->value;
    LLVMValueRef step = cpu_slot(cpu, ir_loop_bound(op, IR_STEP))->value;
    bool is_signed = ir_is_signed(ir_loop_counter(op)->type.elem);
    struct carried carried = start_carrying(cpu, op);

    LLVMBasicBlockRef before = LLVMGetInsertBlock(llvm->builder);
    LLVMBasicBlockRef after =
        cpu_only_if(cpu, BUILD(llvm, ICmp, is_signed ? LLVMIntSLT : LLVMIntULT, start, stop));
    LLVMBasicBlockRef header = LLVMGetInsertBlock(llvm->builder);
    LLVMValueRef counter = BUILD(llvm, Phi, LLVMTypeOf(start));
    cpu_slot(cpu, ir_loop_counter(op))->value = counter;
    emit_trip(cpu, &carried);

    /* The distance left cannot wrap, though the next count may. */
    LLVMValueRef more = BUILD(llvm, ICmp, LLVMIntUGT, BUILD(llvm, Sub, stop, counter), step);
    LLVMValueRef counts[] = {start, BUILD(llvm, Add, counter, step)};
    LLVMBasicBlockRef sources[] = {before, LLVMGetInsertBlock(llvm->builder)};
    LLVMAddIncoming(counter, counts, sources, 2);
    LLVMBuildCondBr(llvm->builder, more, header, after);
    cpu_enter(cpu, after);
    finish_carrying(cpu, &carried);
}

static void note_waiting(struct ir_op *op, void *waits) {
    if (op->opcode == IR_ATOMIC || (op->opcode == IR_LOAD && op->attr.flags & IR_VOLATILE))
        *(bool *)waits = true;
}

void cpu_emit_while(struct cpu *cpu, const struct ir_op *op) {
    struct llvm *llvm = cpu->llvm;
    struct carried carried = start_carrying(cpu, op);
    LLVMBasicBlockRef header = llvm_new_block(llvm);
    LLVMBasicBlockRef outer_exit = cpu->while_exit;
    cpu->while_exit = llvm_new_block(llvm);
    cpu_continue_in(cpu, header);
    emit_trip(cpu, &carried);

    /* The program that this one waits for may need its processor. */
    bool waits = false;
    ir_walk(op->regions[0], note_waiting, &waits);
    if (waits) {
        llvm_call(llvm, "sched_yield", llvm->i32, NULL, 0);
        cpu->may_wait = true;
    }
    LLVMBuildBr(llvm->builder, header);
    cpu_enter(cpu, cpu->while_exit);
    cpu->while_exit = outer_exit;
    finish_carrying(cpu, &carried);
}

void cpu_emit_test(struct cpu *cpu, const struct ir_op *op) {
    LLVMBasicBlockRef rest = llvm_new_block(cpu->llvm);
    LLVMBuildCondBr(cpu->llvm->builder, cpu_slot(cpu, op->operands[0])->value, rest,
                    cpu->while_exit);
    cpu_enter(cpu, rest);
}

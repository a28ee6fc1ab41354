/* Which ops share a loop.
 *
 * Ops gather in a level. When that closes, it becomes one stage for each size of tile, the smallest
 * first, so the scalars and the columns that lie between a kernel's large ops do not split them. An
 * op can join the open level if what it needs from there is smaller, or is the very chunk that it
 * is working on. A value's `reach` says so in one number: twice the index bits of the largest value
 * that it needs from the open level, plus one if it is rearranged on the way. */
#include "codegen/cpu/emit.h"

enum {
    /* In instructions, roughly, counting a shared operand each time. */
    MOST_RECOMPUTED = 32,
    /* LLVM's time grows faster than the size of a block. */
    MOST_TASKS = 256
};

static bool keeps_order(const struct ir_op *op) {
    int bits = cpu_bits(op->results[0]);
    if (bits != cpu_bits(op->operands[0]))
        return false;
    int8_t source[IR_MAX_INDEX_BITS];
    ir_source_bits(op, source);
    for (int bit = 0; bit < bits; bit++)
        if (source[bit] != bit)
            return false;
    return true;
}

static int reach_of_value(const struct cpu *cpu, const struct ir_value *value) {
    const struct slot *slot = cpu_slot(cpu, value);
    return slot->level == cpu->level ? slot->reach : 0;
}

static int reach_of_op(const struct cpu *cpu, const struct ir_op *op) {
    int reach = 0;
    for (int i = 0; i < op->operand_count; i++)
        reach = MAX(reach, reach_of_value(cpu, op->operands[i]));
    return reach && ir_has_trait(op, IR_REARRANGES) && !keeps_order(op) ? reach | 1 : reach;
}

static void set_reach(struct cpu *cpu, const struct ir_value *value, int reach) {
    cpu_slot(cpu, value)->level = cpu->level;
    cpu_slot(cpu, value)->reach = reach;
}

/* What it costs to build an op's result afresh at each use, or 0 if it should be built once. That
 * goes for work on floats, and on a tile that has itself to be fetched. */
static int recomputing_cost(const struct cpu *cpu, const struct ir_op *op) {
    bool moves = ir_has_trait(op, IR_REARRANGES) || op->opcode == IR_OFFSET ||
                 op->opcode == IR_HINT || op->opcode == IR_BITCAST;
    int cost = 1;
    for (int i = 0; i < op->operand_count; i++) {
        const struct ir_value *operand = op->operands[i];
        int operand_cost = cpu_slot(cpu, operand)->cost;
        if (!moves && (!operand_cost || ir_is_float(operand->type.elem)))
            return 0;
        cost += operand_cost;
    }
    if (!moves && op->operand_count && ir_is_float(op->results[0]->type.elem))
        return 0;
    if (op->opcode == IR_DIV || op->opcode == IR_REM)
        cost += ir_defined_by(op->operands[1], IR_CONST) ? 2 : MOST_RECOMPUTED;
    if (op->opcode == IR_MATH || cpu_bits(op->results[0]) == 0 || cost > MOST_RECOMPUTED)
        return 0;
    return cost;
}

/* The parameter that a pointer is an offset from, or NULL if that is not plain. */
static const struct ir_value *root_of(const struct ir_value *pointer) {
    while (pointer->op) {
        const struct ir_op *op = pointer->op;
        if (op->opcode != IR_OFFSET && op->opcode != IR_HINT &&
            (!ir_has_trait(op, IR_REARRANGES) || op->opcode == IR_JOIN))
            return NULL;
        pointer = op->operands[0];
    }
    return pointer->block->parent ? NULL : pointer;
}

static bool is_one_run(const struct cpu *cpu, const struct ir_op *access) {
    int8_t bits[IR_MAX_INDEX_BITS];
    const struct facts *facts = facts_of(&cpu->facts, access->operands[0]);
    return facts_run(facts, ir_bytes(access->operands[2]->type.elem), bits) ==
           cpu_bits(access->operands[0]);
}

/* Whether two accesses of one size may take turns, chunk by chunk. */
static bool may_interleave(const struct cpu *cpu, const struct ir_op *a, const struct ir_op *b) {
    int bits = cpu_bits(a->operands[0]);
    if (bits <= cpu->machine.lane_bits)
        return true;
    if (a->operands[0] == b->operands[0])
        return is_one_run(cpu, a) && is_one_run(cpu, b);
    const struct ir_value *a_root = root_of(a->operands[0]);
    const struct ir_value *b_root = root_of(b->operands[0]);
    return cpu->buffers_are_apart && a_root && b_root && a_root != b_root;
}

static bool is_access(const struct ir_op *op) {
    return op && (op->opcode == IR_LOAD || op->opcode == IR_STORE);
}

static bool keeps_memory_order(const struct cpu *cpu, const struct task *task) {
    if (!is_access(task->op))
        return true;
    for (int i = 0; i < cpu->tasks.count; i++) {
        const struct task *earlier = &cpu->tasks.items[i];
        if (!is_access(earlier->op) || earlier->bits < task->bits ||
            (earlier->op->opcode == IR_LOAD && task->op->opcode == IR_LOAD))
            continue;
        if (earlier->bits > task->bits || !may_interleave(cpu, earlier->op, task->op))
            return false;
    }
    return true;
}

static void schedule(struct cpu *cpu, struct task task, int reach) {
    if (reach > 2 * task.bits || cpu->tasks.count == MOST_TASKS || !keeps_memory_order(cpu, &task))
        cpu_close_level(cpu);
    PUSH(cpu->llvm->arena, cpu->tasks, task);
}

void cpu_schedule_copy(struct cpu *cpu, const struct ir_value *value, struct storage storage) {
    struct task task = {.value = value, .storage = storage, .bits = cpu_bits(value)};
    schedule(cpu, task, reach_of_value(cpu, value));
}

static void schedule_op(struct cpu *cpu, const struct ir_op *op) {
    int bits = cpu_bits(op->result_count ? op->results[0] : op->operands[0]);
    schedule(cpu, (struct task){.op = op, .bits = bits}, reach_of_op(cpu, op));
    if (op->result_count)
        set_reach(cpu, op->results[0], 2 * bits);
}

static void emit_task(struct cpu *cpu, const struct task *task, struct stage *stage,
                      const struct point *point) {
    const struct ir_op *op = task->op;
    if (!op) {
        cpu_write(cpu, task->storage, stage->index, cpu_evaluate(cpu, task->value, point));
    } else if (op->opcode == IR_STORE) {
        cpu_move_chunk(cpu, op, point);
    } else {
        LLVMValueRef chunk =
            op->opcode == IR_LOAD ? cpu_move_chunk(cpu, op, point) : cpu_compute(cpu, op, point);
        cpu_slot(cpu, op->results[0])->value = chunk;
        cpu_slot(cpu, op->results[0])->stage = stage;
    }
}

static void emit_stage(struct cpu *cpu, int bits) {
    struct chunks chunks = cpu_chunks_begin(cpu, bits);
    struct stage *stage = NEW(cpu->llvm->arena, struct stage);
    stage->time = ++cpu->time;
    stage->index = chunks.loop.counter;
    for (int i = 0; i < cpu->tasks.count; i++)
        if (cpu->tasks.items[i].bits == bits)
            emit_task(cpu, &cpu->tasks.items[i], stage, &chunks.point);
    LLVMBasicBlockRef latch = llvm_new_block(cpu->llvm);
    stage->end = LLVMBuildBr(cpu->llvm->builder, latch);
    cpu_enter(cpu, latch);
    cpu_loop_end(cpu, &chunks.loop);
}

void cpu_close_level(struct cpu *cpu) {
    uint32_t sizes = 0;
    for (int i = 0; i < cpu->tasks.count; i++)
        sizes |= 1U << cpu->tasks.items[i].bits;
    for (; sizes; sizes &= sizes - 1)
        emit_stage(cpu, trailing_zeros(sizes));
    cpu->tasks.count = 0;
    cpu->level++;
    cpu->time++;
}

static void read_grid(struct cpu *cpu, const struct ir_op *op) {
    struct llvm *llvm = cpu->llvm;
    LLVMValueRef triple = op->opcode == IR_PROGRAM_ID ? cpu->program : cpu->grid;
    LLVMValueRef address =
        BUILD(llvm, InBoundsGEP2, llvm->i32, triple, VALUES(llvm_i64(llvm, op->attr.axis)));
    cpu_slot(cpu, op->results[0])->value = BUILD(llvm, Load2, llvm->i32, address);
}

static void emit_whole(struct cpu *cpu, const struct ir_op *op) {
    static void (*const emitters[IR_OPCODE_COUNT])(struct cpu *, const struct ir_op *) = {
        [IR_LOAD] = cpu_emit_volatile_load,
        [IR_ATOMIC] = cpu_emit_atomic,
        [IR_IF] = cpu_emit_if,
        [IR_FOR] = cpu_emit_for,
        [IR_WHILE] = cpu_emit_while,
        [IR_TEST] = cpu_emit_test,
        [IR_REDUCE] = cpu_emit_reduce,
        [IR_SCAN] = cpu_emit_scan,
        [IR_MAP] = cpu_emit_map,
        [IR_DOT] = cpu_emit_dot,
        [IR_GATHER] = cpu_emit_gather,
        [IR_HISTOGRAM] = cpu_emit_histogram,
        [IR_ASSERT] = cpu_emit_assert,
        [IR_PRINT] = cpu_emit_print,
    };
    INVARIANT(emitters[op->opcode]);
    cpu_close_level(cpu);
    emitters[op->opcode](cpu, op);
}

static void emit_op(struct cpu *cpu, const struct ir_op *op) {
    if (op->opcode == IR_IOTA || ir_has_trait(op, IR_ELEMENTWISE | IR_REARRANGES)) {
        int cost = recomputing_cost(cpu, op);
        cpu_slot(cpu, op->results[0])->cost = cost;
        if (cost)
            set_reach(cpu, op->results[0], reach_of_op(cpu, op));
        else
            schedule_op(cpu, op);
    } else if (op->opcode == IR_STORE ||
               (op->opcode == IR_LOAD && !(op->attr.flags & IR_VOLATILE))) {
        schedule_op(cpu, op);
    } else if (op->opcode == IR_PROGRAM_ID || op->opcode == IR_PROGRAM_COUNT) {
        read_grid(cpu, op);
    } else if (op->opcode == IR_BARRIER) {
        cpu_close_level(cpu);
    } else if (op->opcode != IR_ASSUME) {
        emit_whole(cpu, op);
    }
}

void cpu_emit_ops(struct cpu *cpu, const struct ir_block *block) {
    for (const struct ir_op *op = block->first; op != block->last; op = op->next)
        emit_op(cpu, op);
}

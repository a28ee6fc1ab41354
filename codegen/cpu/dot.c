/* Matrix products. Both operands are first laid out in the type that the sums are made in. Then a
 * patch of the result, a few rows by a few vectors, stays in registers while K goes by. */
#include "codegen/cpu/emit.h"

enum {
    PATCH_ROWS = 4,
    MOST_PATCH_VECTORS = 4,
    TF32_DROPPED_BITS = 13
};

struct product {
    struct cpu *cpu;
    const struct ir_op *op;
    enum ir_elem elem; /* of the sums */
    struct storage a, b, result;
    int m_bits, n_bits, k_bits, lane_bits;
    int rows, vectors;                                 /* in a patch */
    LLVMValueRef sums[PATCH_ROWS][MOST_PATCH_VECTORS]; /* variables */
};

static struct storage as_tf32(struct cpu *cpu, const struct ir_value *value) {
    struct llvm *llvm = cpu->llvm;
    struct storage storage = cpu_new_storage(cpu, IR_F32, ir_element_count(value->type));
    struct chunks chunks = cpu_chunks_begin(cpu, cpu_bits(value));
    LLVMValueRef chunk = llvm_to_bits(llvm, cpu_evaluate(cpu, value, &chunks.point));
    chunk = llvm_with(llvm, LLVMAnd, chunk, ~(int64_t)low_bits(TF32_DROPPED_BITS));
    cpu_write(cpu, storage, chunks.loop.counter, llvm_from_bits(llvm, chunk, llvm->f32));
    cpu_loop_end(cpu, &chunks.loop);
    return storage;
}

static struct storage lay_out(const struct product *p, const struct ir_value *operand) {
    if (operand->type.elem == IR_F32 && !(p->op->attr.flags & IR_EXACT))
        return as_tf32(p->cpu, operand);
    return cpu_stored_as(p->cpu, operand, p->elem);
}

/* base + (count << shift) */
static LLVMValueRef advance(struct llvm *llvm, LLVMValueRef base, LLVMValueRef count, int shift) {
    return BUILD(llvm, Add, base, llvm_with(llvm, LLVMShl, count, shift));
}

static LLVMValueRef in_patch(const struct product *p, LLVMValueRef corner, int row, int vector) {
    return llvm_with(p->cpu->llvm, LLVMAdd, corner, (row << p->n_bits) + (vector << p->lane_bits));
}

static LLVMValueRef get_sum(const struct product *p, int row, int vector) {
    LLVMValueRef variable = p->sums[row][vector];
    return BUILD(p->cpu->llvm, Load2, LLVMGetAllocatedType(variable), variable);
}

static void start_patch(struct product *p, LLVMValueRef corner) {
    struct llvm *llvm = p->cpu->llvm;
    const struct ir_value *c = p->op->operands[2];
    for (int row = 0; row < p->rows; row++) {
        for (int vector = 0; vector < p->vectors; vector++) {
            struct point point =
                cpu_chunk(in_patch(p, corner, row, vector), cpu_bits(c), p->lane_bits);
            LLVMValueRef sum =
                llvm_cast(llvm, cpu_evaluate(p->cpu, c, &point), c->type.elem, p->elem, false);
            p->sums[row][vector] = llvm_variable(llvm, LLVMTypeOf(sum));
            LLVMBuildStore(llvm->builder, sum, p->sums[row][vector]);
        }
    }
}

/* Adds the products of a column of a, from `a_index` down, and a row of b, from `b_index` on. */
static void add_products(const struct product *p, LLVMValueRef a_index, LLVMValueRef b_index) {
    struct llvm *llvm = p->cpu->llvm;
    int lanes = 1 << p->lane_bits;
    LLVMValueRef b[MOST_PATCH_VECTORS];
    for (int vector = 0; vector < p->vectors; vector++)
        b[vector] = cpu_read(p->cpu, p->b, in_patch(p, b_index, 0, vector), lanes);
    for (int row = 0; row < p->rows; row++) {
        LLVMValueRef index = llvm_with(llvm, LLVMAdd, a_index, row << p->k_bits);
        LLVMValueRef a = llvm_splat(llvm, cpu_read(p->cpu, p->a, index, 1), lanes);
        for (int vector = 0; vector < p->vectors; vector++) {
            LLVMValueRef sum = get_sum(p, row, vector);
            if (ir_is_float(p->elem))
                sum = llvm_intrinsic(llvm, "llvm.fmuladd", VALUES(a, b[vector], sum));
            else
                sum = BUILD(llvm, Add, BUILD(llvm, Mul, a, b[vector]), sum);
            LLVMBuildStore(llvm->builder, sum, p->sums[row][vector]);
        }
    }
}

static void finish_patch(const struct product *p, LLVMValueRef corner) {
    for (int row = 0; row < p->rows; row++) {
        for (int vector = 0; vector < p->vectors; vector++) {
            LLVMValueRef sum =
                llvm_cast(p->cpu->llvm, get_sum(p, row, vector), p->elem, p->result.elem, false);
            cpu_write(p->cpu, p->result, in_patch(p, corner, row, vector), sum);
        }
    }
}

/* `row` counts on through the batches. */
static void emit_patch(struct product *p, LLVMValueRef row, LLVMValueRef column) {
    struct llvm *llvm = p->cpu->llvm;
    LLVMValueRef corner = advance(llvm, column, row, p->n_bits);
    LLVMValueRef batch = llvm_with(llvm, LLVMLShr, row, p->m_bits);
    LLVMValueRef b_start = advance(llvm, column, batch, p->k_bits + p->n_bits);
    start_patch(p, corner);
    struct loop k = cpu_loop_begin(p->cpu, 0, 1 << p->k_bits, 1);
    LLVMValueRef a_index = advance(llvm, k.counter, row, p->k_bits);
    add_products(p, a_index, advance(llvm, b_start, k.counter, p->n_bits));
    cpu_loop_end(p->cpu, &k);
    finish_patch(p, corner);
}

void cpu_emit_dot(struct cpu *cpu, const struct ir_op *op) {
    struct ir_type type = op->results[0]->type;
    struct product p = {.cpu = cpu, .op = op, .elem = type.elem == IR_F16 ? IR_F32 : type.elem};
    p.m_bits = type.axis_bits[type.rank - 2];
    p.n_bits = type.axis_bits[type.rank - 1];
    p.k_bits = op->operands[0]->type.axis_bits[type.rank - 1];
    p.lane_bits = MIN(p.n_bits, cpu->machine.lane_bits - (p.elem == IR_F64));
    p.rows = MIN(PATCH_ROWS, 1 << p.m_bits);
    /* The sums take half of the registers. */
    p.vectors = MIN(cpu->machine.registers / 2 / PATCH_ROWS, 1 << (p.n_bits - p.lane_bits));
    p.a = lay_out(&p, op->operands[0]);
    p.b = lay_out(&p, op->operands[1]);
    p.result = cpu_result_storage(cpu, op->results[0]);

    struct loop columns = cpu_loop_begin(cpu, 0, 1 << p.n_bits, p.vectors << p.lane_bits);
    struct loop rows = cpu_loop_begin(cpu, 0, ir_element_count(type) >> p.n_bits, p.rows);
    emit_patch(&p, rows.counter, columns.counter);
    cpu_loop_end(cpu, &rows);
    cpu_loop_end(cpu, &columns);
    cpu_finish_results(cpu, op);
}

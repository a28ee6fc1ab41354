/* The elements of a value at a point, however the value is held. */
#include "codegen/cpu/emit.h"

#include <string.h>

/* A recomputed value, as already built at a point. */
struct memo {
    struct point point;
    LLVMValueRef value;
    struct memo *next;
};

struct point cpu_chunk(LLVMValueRef index, int bits, int lane_bits) {
    struct point point = {.counter = index,
                          .counter_bits = (uint32_t)(low_bits(bits) & ~low_bits(lane_bits)),
                          .lanes = 1 << lane_bits};
    for (int bit = 0; bit < bits; bit++)
        point.bits[bit] = (uint8_t)((bit < lane_bits ? BIT_OF_LANE : BIT_OF_COUNTER) + bit);
    return point;
}

static struct chunks begin_chunks(struct cpu *cpu, int bits, int lane_bits) {
    struct loop loop = cpu_loop_begin(cpu, 0, 1 << bits, 1 << lane_bits);
    return (struct chunks){loop, cpu_chunk(loop.counter, bits, lane_bits)};
}

struct chunks cpu_chunks_begin(struct cpu *cpu, int bits) {
    return begin_chunks(cpu, bits, cpu_lane_bits(cpu, bits));
}

struct chunks cpu_elements_begin(struct cpu *cpu, int bits) {
    return begin_chunks(cpu, bits, 0);
}

static bool is_of_lane(int source) {
    return source >= BIT_OF_LANE && source < BIT_OF_COUNTER;
}

struct point cpu_first_lane(struct point point) {
    point.lanes = 1;
    for (int bit = 0; bit < IR_MAX_INDEX_BITS; bit++)
        if (is_of_lane(point.bits[bit]))
            point.bits[bit] = BIT_CLEAR;
    return point;
}

static bool varies_by_lane(const struct point *point) {
    for (int bit = 0; bit < IR_MAX_INDEX_BITS; bit++)
        if (is_of_lane(point->bits[bit]))
            return true;
    return false;
}

static bool same_point(const struct point *a, const struct point *b) {
    return a->counter == b->counter && a->lanes == b->lanes &&
           memcmp(a->bits, b->bits, sizeof a->bits) == 0;
}

/* The counter's bits `taken`, moved up by `distance`, which may be negative. */
static LLVMValueRef move_bits(struct llvm *llvm, const struct point *point, uint32_t taken,
                              int distance) {
    LLVMValueRef bits = point->counter;
    if (taken != point->counter_bits)
        bits = llvm_with(llvm, LLVMAnd, bits, taken);
    return distance >= 0 ? llvm_with(llvm, LLVMShl, bits, distance)
                         : llvm_with(llvm, LLVMLShr, bits, -distance);
}

static int set_bits(const struct point *point) {
    int bits = 0;
    for (int bit = 0; bit < IR_MAX_INDEX_BITS; bit++)
        bits |= (point->bits[bit] == BIT_SET) << bit;
    return bits;
}

/* The index of the first lane's element, as an i64. */
static LLVMValueRef first_index(struct llvm *llvm, const struct point *point) {
    uint32_t by_distance[2 * IR_MAX_INDEX_BITS] = {0};
    for (int bit = 0; bit < IR_MAX_INDEX_BITS; bit++) {
        int source = point->bits[bit] - BIT_OF_COUNTER;
        if (source >= 0)
            by_distance[IR_MAX_INDEX_BITS + bit - source] |= 1U << source;
    }
    LLVMValueRef index = llvm_i64(llvm, set_bits(point));
    for (int i = 0; i < COUNT_OF(by_distance); i++)
        if (by_distance[i])
            index = BUILD(llvm, Add, move_bits(llvm, point, by_distance[i], i - IR_MAX_INDEX_BITS),
                          index);
    return index;
}

/* How far each lane's element is from the first lane's. The last is the farthest. */
static void lane_distances(const struct point *point, int distances[CPU_MAX_LANES]) {
    for (int lane = 0; lane < point->lanes; lane++) {
        distances[lane] = 0;
        for (int bit = 0; bit < IR_MAX_INDEX_BITS; bit++)
            if (is_of_lane(point->bits[bit]))
                distances[lane] |= (lane >> (point->bits[bit] - BIT_OF_LANE) & 1) << bit;
    }
}

LLVMValueRef cpu_indices(struct cpu *cpu, const struct point *point) {
    struct llvm *llvm = cpu->llvm;
    int distances[CPU_MAX_LANES];
    lane_distances(point, distances);
    LLVMValueRef first = llvm_resize(llvm, first_index(llvm, point), llvm->i32, false);
    return BUILD(llvm, Add, llvm_splat(llvm, first, point->lanes),
                 cpu_lane_constants(llvm->i32, distances, point->lanes));
}

static LLVMValueRef read_at(struct cpu *cpu, struct storage storage, const struct point *point) {
    int distances[CPU_MAX_LANES];
    lane_distances(point, distances);
    int span = 1 << ceil_log2((uint64_t)distances[point->lanes - 1] + 1);
    if (span > 2 * CPU_MAX_LANES)
        return cpu_read_each(cpu, storage, cpu_indices(cpu, point));
    LLVMValueRef near = cpu_read(cpu, storage, first_index(cpu->llvm, point), span);
    return cpu_shuffle(cpu, near, distances, point->lanes);
}

/* A staged value is wanted after its loop: go back, and have the loop store it. */
static void store_staged(struct cpu *cpu, const struct ir_value *value) {
    struct slot *slot = cpu_slot(cpu, value);
    slot->storage = cpu_new_storage(cpu, value->type.elem, ir_element_count(value->type));
    slot->storage.buffer->first = slot->stage->time;
    LLVMBasicBlockRef current = LLVMGetInsertBlock(cpu->llvm->builder);
    LLVMPositionBuilderBefore(cpu->llvm->builder, slot->stage->end);
    cpu_write(cpu, slot->storage, slot->stage->index, slot->value);
    LLVMPositionBuilderAtEnd(cpu->llvm->builder, current);
}

static struct point operand_point(const struct ir_op *op, const struct point *point) {
    int8_t source[IR_MAX_INDEX_BITS];
    ir_source_bits(op, source);
    struct point moved = *point;
    memset(moved.bits, BIT_CLEAR, sizeof moved.bits);
    for (int bit = 0; bit < cpu_bits(op->results[0]); bit++)
        if (source[bit] >= 0)
            moved.bits[source[bit]] = point->bits[bit];
    if (op->opcode == IR_PICK)
        moved.bits[0] = op->attr.number ? BIT_SET : BIT_CLEAR;
    return moved;
}

static LLVMValueRef join_at(struct cpu *cpu, const struct ir_op *op, const struct point *point) {
    struct llvm *llvm = cpu->llvm;
    struct point moved = operand_point(op, point);
    int side = point->bits[0];
    if (side == BIT_CLEAR || side == BIT_SET)
        return cpu_evaluate(cpu, op->operands[side == BIT_SET], &moved);
    LLVMValueRef left = cpu_evaluate(cpu, op->operands[0], &moved);
    LLVMValueRef right = cpu_evaluate(cpu, op->operands[1], &moved);
    if (is_of_lane(side))
        return BUILD(llvm, Select, cpu_lanes_with_bit(cpu, point->lanes, side - BIT_OF_LANE), right,
                     left);
    LLVMValueRef bit = llvm_with(llvm, LLVMAnd, point->counter, 1 << (side - BIT_OF_COUNTER));
    return BUILD(llvm, Select, llvm_test(llvm, LLVMIntNE, bit, 0), right, left);
}

LLVMValueRef cpu_compute(struct cpu *cpu, const struct ir_op *op, const struct point *point) {
    if (op->opcode == IR_IOTA)
        return cpu_indices(cpu, point);
    if (op->opcode == IR_JOIN)
        return join_at(cpu, op, point);
    if (ir_has_trait(op, IR_REARRANGES)) {
        struct point moved = operand_point(op, point);
        return cpu_evaluate(cpu, op->operands[0], &moved);
    }
    LLVMValueRef operands[MATH_MAX_OPERANDS] = {0};
    for (int i = 0; i < op->operand_count; i++)
        operands[i] = cpu_evaluate(cpu, op->operands[i], point);
    return llvm_elementwise(cpu->llvm, op, operands, point->lanes);
}

static LLVMValueRef recompute(struct cpu *cpu, const struct ir_value *value,
                              const struct point *point) {
    struct slot *slot = cpu_slot(cpu, value);
    if (slot->memo_epoch == cpu->memo_epoch)
        for (const struct memo *memo = slot->memos; memo; memo = memo->next)
            if (same_point(&memo->point, point))
                return memo->value;
    struct memo *memo = NEW(cpu->llvm->arena, struct memo);
    memo->point = *point;
    memo->value = cpu_compute(cpu, value->op, point);
    memo->next = slot->memo_epoch == cpu->memo_epoch ? slot->memos : NULL;
    slot->memos = memo;
    slot->memo_epoch = cpu->memo_epoch;
    return memo->value;
}

LLVMValueRef cpu_evaluate(struct cpu *cpu, const struct ir_value *value,
                          const struct point *point) {
    struct slot *slot = cpu_slot(cpu, value);
    if (cpu_bits(value) == 0)
        return llvm_splat(cpu->llvm, slot->value, point->lanes);
    if (point->lanes > 1 && !varies_by_lane(point)) {
        struct point single = cpu_first_lane(*point);
        return llvm_splat(cpu->llvm, cpu_evaluate(cpu, value, &single), point->lanes);
    }
    if (slot->cost)
        return recompute(cpu, value, point);
    /* The schedule sees to it that an open stage is asked only for its chunk, or one lane of it. */
    if (slot->stage && !slot->stage->end)
        return point->lanes == 1 ? llvm_lane(cpu->llvm, slot->value, set_bits(point)) : slot->value;
    if (!slot->storage.buffer)
        store_staged(cpu, value);
    return read_at(cpu, slot->storage, point);
}

struct storage cpu_stored_as(struct cpu *cpu, const struct ir_value *value, enum ir_elem elem) {
    struct slot *slot = cpu_slot(cpu, value);
    int bits = cpu_bits(value);
    if (bits && !slot->cost && value->type.elem == elem) {
        if (!slot->storage.buffer)
            store_staged(cpu, value);
        return slot->storage;
    }
    struct storage storage = cpu_new_storage(cpu, elem, 1 << bits);
    struct chunks chunks = cpu_chunks_begin(cpu, bits);
    LLVMValueRef chunk = cpu_evaluate(cpu, value, &chunks.point);
    cpu_write(cpu, storage, chunks.loop.counter,
              llvm_cast(cpu->llvm, chunk, value->type.elem, elem, false));
    cpu_loop_end(cpu, &chunks.loop);
    return storage;
}

struct storage cpu_result_storage(struct cpu *cpu, const struct ir_value *result) {
    struct slot *slot = cpu_slot(cpu, result);
    slot->storage = cpu_new_storage(cpu, result->type.elem, ir_element_count(result->type));
    return slot->storage;
}

void cpu_finish_results(struct cpu *cpu, const struct ir_op *op) {
    for (int i = 0; i < op->result_count; i++) {
        struct slot *slot = cpu_slot(cpu, op->results[i]);
        if (cpu_bits(op->results[i]) == 0)
            slot->value = cpu_read(cpu, slot->storage, llvm_i64(cpu->llvm, 0), 1);
    }
}

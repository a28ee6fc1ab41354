/* Loads, stores and atomics.
 *
 * A chunk whose addresses are consecutive moves as one vector. Often the facts prove that, and only
 * the first lane's address is ever computed; where they leave it open, the code looks. Any other
 * chunk moves lane by lane, and its masked-off lanes are sent to a spare address, with no branch.
 */
#include "codegen/cpu/emit.h"

enum spacing {
    CONSECUTIVE,
    IDENTICAL,
    SCATTERED,
    UNKNOWN
};

struct access {
    bool stores;
    LLVMValueRef mask;
    LLVMValueRef data;      /* what is stored; or what a load gives masked-off lanes */
    LLVMValueRef first;     /* the first lane's address */
    LLVMValueRef addresses; /* every lane's */
};

static enum spacing spacing_of(const struct cpu *cpu, const struct ir_op *op, int lanes) {
    const struct facts *facts = facts_of(&cpu->facts, op->operands[0]);
    uint32_t lane_mask = (uint32_t)lanes - 1;
    if ((facts_constant_bits(facts) & lane_mask) == lane_mask)
        return IDENTICAL;
    int64_t bytes = ir_bytes(op->operands[2]->type.elem);
    for (int bit = 0; 1 << bit < lanes; bit++)
        if (facts->known >> bit & 1 && facts->strides[bit] != bytes << bit)
            return SCATTERED;
    return (facts->known & lane_mask) == lane_mask ? CONSECUTIVE : UNKNOWN;
}

static bool is_unmasked(const struct access *access) {
    return access->mask == LLVMConstAllOnes(LLVMTypeOf(access->mask));
}

static LLVMValueRef or_spare(struct cpu *cpu, LLVMValueRef mask, LLVMValueRef addresses) {
    LLVMValueRef spare =
        llvm_splat(cpu->llvm, cpu_spare_address(cpu), llvm_lanes(LLVMTypeOf(addresses)));
    return BUILD(cpu->llvm, Select, mask, addresses, spare);
}

/* Each of the three ways returns what was loaded, or what was stored. */
static LLVMValueRef move_vector(struct cpu *cpu, const struct access *access) {
    bool masked = cpu->machine.masks_memory && !is_unmasked(access);
    if (!access->stores)
        return masked ? cpu_load_masked(cpu, access->first, access->mask, access->data)
                      : cpu_load_vector(cpu, LLVMTypeOf(access->data), access->first);
    if (masked)
        cpu_store_masked(cpu, access->data, access->first, access->mask);
    else
        cpu_store_vector(cpu, access->data, access->first);
    return access->data;
}

static LLVMValueRef move_lanes(struct cpu *cpu, const struct access *access) {
    LLVMValueRef addresses = or_spare(cpu, access->mask, access->addresses);
    if (access->stores) {
        cpu_scatter(cpu, access->data, addresses);
        return access->data;
    }
    LLVMValueRef loaded = cpu_gather(cpu, llvm_element_type(LLVMTypeOf(access->data)), addresses);
    return BUILD(cpu->llvm, Select, access->mask, loaded, access->data);
}

static LLVMValueRef load_one(struct cpu *cpu, const struct access *access) {
    LLVMTypeRef type = LLVMTypeOf(access->data);
    LLVMValueRef address = or_spare(cpu, cpu_any(cpu, access->mask), access->first);
    LLVMValueRef one = cpu_load_vector(cpu, llvm_element_type(type), address);
    return BUILD(cpu->llvm, Select, access->mask, llvm_splat(cpu->llvm, one, llvm_lanes(type)),
                 access->data);
}

static LLVMValueRef are_consecutive(struct cpu *cpu, const struct access *access) {
    struct llvm *llvm = cpu->llvm;
    LLVMTypeRef type = LLVMTypeOf(access->data);
    int numbers[CPU_MAX_LANES];
    for (int lane = 0; lane < CPU_MAX_LANES; lane++)
        numbers[lane] = lane;
    LLVMValueRef steps = cpu_lane_constants(llvm->i64, numbers, llvm_lanes(type));
    LLVMValueRef expected = BUILD(llvm, GEP2, llvm_element_type(type), access->first, &steps, 1);
    return cpu_all(cpu, BUILD(llvm, ICmp, LLVMIntEQ, access->addresses, expected));
}

static LLVMValueRef move_either_way(struct cpu *cpu, const struct access *access,
                                    LLVMValueRef as_vector) {
    struct llvm *llvm = cpu->llvm;
    LLVMBasicBlockRef ways[3]; /* as a vector; not at all; lane by lane */
    for (int i = 0; i < COUNT_OF(ways); i++)
        ways[i] = llvm_new_block(llvm);
    LLVMBasicBlockRef after = llvm_new_block(llvm);
    LLVMValueRef results[3];
    LLVMBuildCondBr(llvm->builder, as_vector, ways[0], ways[1]);
    LLVMPositionBuilderAtEnd(llvm->builder, ways[0]);
    results[0] = move_vector(cpu, access);
    LLVMBuildBr(llvm->builder, after);
    LLVMPositionBuilderAtEnd(llvm->builder, ways[1]);
    results[1] = access->data;
    LLVMBuildCondBr(llvm->builder, cpu_any(cpu, access->mask), ways[2], after);
    LLVMPositionBuilderAtEnd(llvm->builder, ways[2]);
    results[2] = move_lanes(cpu, access);
    LLVMBuildBr(llvm->builder, after);
    LLVMPositionBuilderAtEnd(llvm->builder, after);
    LLVMValueRef result = BUILD(llvm, Phi, LLVMTypeOf(access->data));
    LLVMAddIncoming(result, results, ways, COUNT_OF(ways));
    return result;
}

LLVMValueRef cpu_move_chunk(struct cpu *cpu, const struct ir_op *op, const struct point *point) {
    struct point first_lane = cpu_first_lane(*point);
    struct access access = {.stores = op->opcode == IR_STORE};
    access.first = cpu_evaluate(cpu, op->operands[0], &first_lane);
    access.mask = cpu_evaluate(cpu, op->operands[1], point);
    access.data = cpu_evaluate(cpu, op->operands[2], point);
    enum spacing spacing = spacing_of(cpu, op, point->lanes);
    bool mask_is_easy = cpu->machine.masks_memory || is_unmasked(&access);
    if (spacing == CONSECUTIVE && mask_is_easy)
        return move_vector(cpu, &access);
    if (spacing == IDENTICAL && !access.stores)
        return load_one(cpu, &access);

    access.addresses = cpu_evaluate(cpu, op->operands[0], point);
    if (spacing == IDENTICAL || spacing == SCATTERED)
        return move_lanes(cpu, &access);
    LLVMValueRef as_vector = llvm_integer(cpu->llvm->i1, true);
    if (spacing == UNKNOWN)
        as_vector = are_consecutive(cpu, &access);
    if (!mask_is_easy)
        as_vector = BUILD(cpu->llvm, And, as_vector, cpu_all(cpu, access.mask));
    return move_either_way(cpu, &access, as_vector);
}

/* Does `act` for one element at a time, in order, skipping those that are masked off. */
static void each_element(struct cpu *cpu, const struct ir_op *op,
                         LLVMValueRef (*act)(struct cpu *, const struct ir_op *, LLVMValueRef *)) {
    struct storage results = cpu_result_storage(cpu, op->results[0]);
    struct chunks each = cpu_elements_begin(cpu, cpu_bits(op->operands[0]));
    LLVMValueRef operands[4] = {0};
    for (int i = 0; i < op->operand_count; i++)
        operands[i] = cpu_evaluate(cpu, op->operands[i], &each.point);
    LLVMValueRef unread =
        op->opcode == IR_LOAD ? operands[2] : LLVMConstNull(LLVMTypeOf(operands[2]));
    cpu_write(cpu, results, each.loop.counter, unread);
    LLVMBasicBlockRef after = cpu_only_if(cpu, operands[1]);
    cpu_write(cpu, results, each.loop.counter, act(cpu, op, operands));
    cpu_continue_in(cpu, after);
    cpu_loop_end(cpu, &each.loop);
    cpu_finish_results(cpu, op);
}

static LLVMValueRef load_volatile(struct cpu *cpu, const struct ir_op *op, LLVMValueRef *operands) {
    LLVMValueRef load =
        cpu_load_vector(cpu, llvm_type_of(cpu->llvm, op->results[0]->type.elem), operands[0]);
    LLVMSetVolatile(load, true);
    return load;
}

void cpu_emit_volatile_load(struct cpu *cpu, const struct ir_op *op) {
    each_element(cpu, op, load_volatile);
}

/* Every atomic is sequentially consistent, which meets any ordering and scope. Gives the old bits.
 */
static LLVMValueRef compare_and_swap(struct llvm *llvm, LLVMValueRef address, LLVMValueRef expected,
                                     LLVMValueRef wanted) {
    LLVMValueRef pair = LLVMBuildAtomicCmpXchg(llvm->builder, address, expected, wanted,
                                               LLVMAtomicOrderingSequentiallyConsistent,
                                               LLVMAtomicOrderingSequentiallyConsistent, false);
    return BUILD(llvm, ExtractValue, pair, 0);
}

static LLVMValueRef add_float(struct cpu *cpu, enum ir_elem elem, LLVMValueRef address,
                              LLVMValueRef value) {
    struct llvm *llvm = cpu->llvm;
    enum ir_elem working = elem == IR_F64 ? IR_F64 : IR_F32;
    LLVMValueRef addend = llvm_cast(llvm, value, elem, working, false);
    LLVMBasicBlockRef retry = llvm_new_block(llvm);
    cpu_continue_in(cpu, retry);
    LLVMValueRef old_bits =
        BUILD(llvm, Load2, llvm_type_of(llvm, ir_integer(ir_width(elem), false)), address);
    LLVMSetOrdering(old_bits, LLVMAtomicOrderingMonotonic);
    LLVMValueRef old = llvm_bitcast(llvm, old_bits, elem);
    LLVMValueRef sum = BUILD(llvm, FAdd, llvm_cast(llvm, old, elem, working, false), addend);
    LLVMValueRef new_bits = llvm_to_bits(llvm, llvm_cast(llvm, sum, working, elem, false));
    LLVMValueRef found = compare_and_swap(llvm, address, old_bits, new_bits);
    LLVMBasicBlockRef done = llvm_new_block(llvm);
    LLVMBuildCondBr(llvm->builder, BUILD(llvm, ICmp, LLVMIntEQ, found, old_bits), done, retry);
    cpu_enter(cpu, done);
    return old;
}

static LLVMAtomicRMWBinOp integer_update(enum ir_atomic atomic, bool is_signed) {
    switch (atomic) {
    case IR_ATOMIC_ADD:
        return LLVMAtomicRMWBinOpAdd;
    case IR_ATOMIC_MIN:
        return is_signed ? LLVMAtomicRMWBinOpMin : LLVMAtomicRMWBinOpUMin;
    case IR_ATOMIC_MAX:
        return is_signed ? LLVMAtomicRMWBinOpMax : LLVMAtomicRMWBinOpUMax;
    case IR_ATOMIC_AND:
        return LLVMAtomicRMWBinOpAnd;
    case IR_ATOMIC_OR:
        return LLVMAtomicRMWBinOpOr;
    case IR_ATOMIC_XOR:
        return LLVMAtomicRMWBinOpXor;
    default:
        INVARIANT(atomic == IR_ATOMIC_EXCHANGE);
        return LLVMAtomicRMWBinOpXchg;
    }
}

static LLVMValueRef update(struct cpu *cpu, const struct ir_op *op, LLVMValueRef *operands) {
    struct llvm *llvm = cpu->llvm;
    enum ir_elem elem = op->results[0]->type.elem;
    enum ir_atomic atomic = op->attr.memory.atomic;
    if (atomic == IR_ATOMIC_ADD && ir_is_float(elem))
        return add_float(cpu, elem, operands[0], operands[2]);
    enum ir_elem as_bits = ir_integer(ir_width(elem), false);
    LLVMValueRef value = llvm_bitcast(llvm, operands[2], as_bits);
    LLVMValueRef old;
    if (atomic == IR_ATOMIC_COMPARE)
        old = compare_and_swap(llvm, operands[0], llvm_bitcast(llvm, operands[3], as_bits), value);
    else
        old =
            LLVMBuildAtomicRMW(llvm->builder, integer_update(atomic, ir_is_signed(elem)),
                               operands[0], value, LLVMAtomicOrderingSequentiallyConsistent, false);
    return llvm_bitcast(llvm, old, elem);
}

void cpu_emit_atomic(struct cpu *cpu, const struct ir_op *op) {
    each_element(cpu, op, update);
}

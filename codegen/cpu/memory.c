/* Loads, stores and atomics.
 *
 * Lanes whose addresses are consecutive move as one vector. Often the facts prove that, and only
 * the first lane's address is ever computed; where they leave it open, the code looks. Any other
 * chunk moves lane by lane, and its masked-off lanes are sent to a spare address, with no branch.
 */
#include "codegen/cpu/emit.h"

enum {
    SHORTEST_RUN = 4, /* lanes that are worth moving as a vector */
    LONG_ROW_BYTES = 512,
    PREFETCH_BYTES = 4096
};

enum spacing {
    CONSECUTIVE,
    IDENTICAL,
    SCATTERED,
    UNKNOWN
};

struct access {
    bool stores;
    bool streams; /* along rows so long that what follows them will be wanted next */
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

/* A processor's own prefetcher learns nothing from masked accesses, and has nothing to go on while
 * a program works on a row that it already holds. Without this, both run at a third of the speed.
 */
static void prefetch_ahead(struct llvm *llvm, LLVMValueRef address) {
    LLVMValueRef ahead =
        BUILD(llvm, GEP2, llvm->i8, address, VALUES(llvm_i64(llvm, PREFETCH_BYTES)));
    LLVMValueRef for_reading = llvm_i32(llvm, 0);
    LLVMValueRef nearest_cache = llvm_i32(llvm, 3);
    LLVMValueRef of_data = llvm_i32(llvm, 1);
    llvm_intrinsic(llvm, "llvm.prefetch", VALUES(ahead, for_reading, nearest_cache, of_data));
}

static bool has_long_rows(struct ir_type type) {
    return type.rank && ir_size(type, type.rank - 1) * ir_bytes(type.elem) >= LONG_ROW_BYTES;
}

/* Each of the three ways returns what was loaded, or what was stored. */
static LLVMValueRef move_vector(struct cpu *cpu, const struct access *access) {
    if (access->streams)
        prefetch_ahead(cpu->llvm, access->first);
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
    LLVMValueRef steps = cpu_lane_numbers(llvm->i64, 0, llvm_lanes(type));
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

/* How many neighbouring lanes are known to have consecutive addresses. */
static int run_length(const struct cpu *cpu, const struct ir_op *op, int lanes) {
    while (lanes > 1 && spacing_of(cpu, op, lanes) != CONSECUTIVE)
        lanes /= 2;
    return lanes;
}

/* Moves the chunk as two halves, and those likewise, down to vectors of `run` lanes. */
static LLVMValueRef move_runs(struct cpu *cpu, const struct ir_op *op, struct point point,
                              struct access access, int run) {
    int lanes = llvm_lanes(LLVMTypeOf(access.data));
    if (lanes == run) {
        point = cpu_first_lane(point);
        access.first = cpu_evaluate(cpu, op->operands[0], &point);
        return move_vector(cpu, &access);
    }
    LLVMValueRef halves[2];
    for (int side = 0; side < 2; side++) {
        struct access half = {.stores = access.stores, .streams = access.streams && side == 0};
        half.mask = cpu_half(cpu, access.mask, side);
        half.data = cpu_half(cpu, access.data, side);
        point.bits[floor_log2((uint64_t)lanes) - 1] = side ? BIT_SET : BIT_CLEAR;
        halves[side] = move_runs(cpu, op, point, half, run);
    }
    return cpu_concatenate(cpu, halves[0], halves[1]);
}

LLVMValueRef cpu_move_chunk(struct cpu *cpu, const struct ir_op *op, const struct point *point) {
    struct point first_lane = cpu_first_lane(*point);
    struct access access = {.stores = op->opcode == IR_STORE,
                            .streams = has_long_rows(op->operands[2]->type)};
    access.first = cpu_evaluate(cpu, op->operands[0], &first_lane);
    access.mask = cpu_evaluate(cpu, op->operands[1], point);
    access.data = cpu_evaluate(cpu, op->operands[2], point);
    enum spacing spacing = spacing_of(cpu, op, point->lanes);
    bool mask_is_easy = cpu->machine.masks_memory || is_unmasked(&access);
    int run = run_length(cpu, op, point->lanes);
    if (mask_is_easy && run >= MIN(SHORTEST_RUN, point->lanes) && run > 1)
        return move_runs(cpu, op, *point, access, run);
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

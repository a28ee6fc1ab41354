/* Loads, stores and atomics on global memory. */
#include "codegen/nvptx/coalesce.h"
#include "codegen/nvptx/emit/ptx.h"

enum {
    POINTERS,
    MASK,
    VALUES_OPERAND,
    EXPECTED
};

/* An eviction hint reaches L2 as a policy, which is one more operand. */
static bool has_policy(const struct lowering *l, const struct ir_op *op) {
    return op->attr.memory.eviction && l->gpu->arch >= 80 && !(op->attr.flags & IR_VOLATILE);
}

static void add_policy(struct lowering *l, struct ptx *access, const struct ir_op *op) {
    if (!has_policy(l, op))
        return;
    const char *kind = op->attr.memory.eviction == IR_EVICT_FIRST ? "evict_first" : "evict_last";
    LLVMValueRef policy = ptx_value(l, PTX_POLICY, kind, l->llvm->i64, NULL, 0);
    ptx_add(l, access, &policy, 1);
}

static const char *access_qualifiers(struct lowering *l, const struct ir_op *op,
                                     const struct words *words) {
    static const char *const caching[] = {
        [IR_CACHE_DEFAULT] = "", [IR_CACHE_CA] = ".ca", [IR_CACHE_CG] = ".cg",
        [IR_CACHE_CV] = ".cv",   [IR_CACHE_WB] = ".wb", [IR_CACHE_CS] = ".cs",
        [IR_CACHE_WT] = ".wt"};
    static const char *const eviction[] = {[IR_EVICT_NORMAL] = "",
                                           [IR_EVICT_FIRST] = ".L1::evict_first",
                                           [IR_EVICT_LAST] = ".L1::evict_last"};
    /* PTX allows only one of the three. */
    if (op->attr.flags & IR_VOLATILE)
        return arena_format(l->llvm->arena, ".volatile.global%s", ptx_words(l, words));
    const char *hint = op->attr.memory.caching ? caching[op->attr.memory.caching]
                                               : eviction[op->attr.memory.eviction];
    return arena_format(l->llvm->arena, ".global%s%s%s", hint,
                        has_policy(l, op) ? ".L2::cache_hint" : "", ptx_words(l, words));
}

/* The owner of each element tells its replicas what it found. */
static void share_results(struct lowering *l, const struct ir_op *op, LLVMValueRef owns) {
    struct llvm *llvm = l->llvm;
    const struct ir_value *result = op->results[0];
    enum ir_elem elem = result->type.elem;
    LLVMValueRef first = BUILD(llvm, Add, scratch_of(l, op),
                               llvm_with(llvm, LLVMMul, thread_index(l, result), ir_bytes(elem)));
    EACH_SUBSET (index, slots_of(result))
        store_element(l, llvm_with(llvm, LLVMAdd, first, (int64_t)index * ir_bytes(elem)), elem,
                      get(l, result, index), owns);
    barrier(l);
    EACH_SUBSET (index, slots_of(result))
        set(l, result, index,
            load_element(l, llvm_with(llvm, LLVMAdd, first, (int64_t)index * ir_bytes(elem)),
                         elem));
}

void lower_load(struct lowering *l, const struct ir_op *op) {
    const struct ir_value *result = op->results[0];
    struct bit_list vector = access_vector(l->gpu, op, kept_of(l, result));
    EACH_SUBSET (index, kept_of(l, result) & ~bit_list_mask(&vector)) {
        LLVMValueRef guard = both(l, get(l, op->operands[MASK], index), NULL);
        struct words words = guard ? pack_registers(l, op->operands[VALUES_OPERAND], index, &vector)
                                   : words_for(l, result->type.elem, 1 << vector.count);
        struct ptx ptx = {.form = PTX_LOAD,
                          .qualifiers = access_qualifiers(l, op, &words),
                          .guard = guard,
                          .result_count = words.count,
                          .result_type = words.type,
                          .results = words.values,
                          .updates = guard != NULL};
        ptx_add(l, &ptx, VALUES(get(l, op->operands[POINTERS], index)));
        add_policy(l, &ptx, op);
        ptx_emit(l, &ptx);
        unpack_registers(l, &words, result, index, &vector);
    }
    if (op->shared_size)
        share_results(l, op, is_owner(l, result));
}

void lower_store(struct lowering *l, const struct ir_op *op) {
    const struct ir_value *values = op->operands[VALUES_OPERAND];
    struct bit_list vector = access_vector(l->gpu, op, slots_of(values));
    LLVMValueRef owns = is_owner(l, values);
    EACH_SUBSET (index, slots_of(values) & ~bit_list_mask(&vector)) {
        struct words words = pack_registers(l, values, index, &vector);
        struct ptx ptx = {.form = PTX_STORE,
                          .qualifiers = access_qualifiers(l, op, &words),
                          .guard = both(l, owns, get(l, op->operands[MASK], index)),
                          .vectors = {words.count}};
        ptx_add(l, &ptx, VALUES(get(l, op->operands[POINTERS], index)));
        ptx_add(l, &ptx, words.values, words.count);
        add_policy(l, &ptx, op);
        ptx_emit(l, &ptx);
    }
}

static const char *scope_of(const struct ir_op *op) {
    static const char *const scopes[] = {
        [IR_SCOPE_GPU] = "gpu", [IR_SCOPE_CTA] = "cta", [IR_SCOPE_SYSTEM] = "sys"};
    return scopes[op->attr.memory.scope];
}

static const char *atomic_type(struct lowering *l, const struct ir_op *op, int elements) {
    enum ir_elem elem = op->results[0]->type.elem;
    enum ir_atomic kind = op->attr.memory.atomic;
    struct arena *arena = l->llvm->arena;
    if (kind > IR_ATOMIC_MAX)
        return arena_format(arena, ".b%d", ir_width(elem));
    if (!ir_is_float(elem))
        return arena_format(arena, ".%c%d", ir_is_signed(elem) && kind != IR_ATOMIC_ADD ? 's' : 'u',
                            ir_width(elem));
    int words = words_for(l, elem, elements).count;
    const char *vector = words == 4 ? ".v4" : words == 2 ? ".v2" : "";
    if (ir_width(elem) > 16)
        return arena_format(arena, "%s.f%d", vector, ir_width(elem));
    return arena_format(arena, ".noftz%s.%s%s", vector, elem == IR_F16 ? "f16" : "bf16",
                        elements > 1 ? "x2" : "");
}

static void run_atomic(struct lowering *l, const struct ir_op *op, uint32_t index,
                       const struct bit_list *vector, LLVMValueRef guard) {
    static const char *const kinds[] = {"add", "min", "max", "and", "or", "xor", "exch", "cas"};
    static const char *const orderings[] = {[IR_ACQ_REL] = "acq_rel",
                                            [IR_ACQUIRE] = "acquire",
                                            [IR_RELEASE] = "release",
                                            [IR_RELAXED] = "relaxed"};
    enum ir_atomic kind = op->attr.memory.atomic;
    enum ir_ordering ordering = op->attr.memory.ordering;
    struct words words = pack_registers(l, op->operands[VALUES_OPERAND], index, vector);
    struct ptx ptx = {.form = PTX_REDUCTION, .guard = guard, .vectors = {words.count}};
    ptx.qualifiers =
        arena_format(l->llvm->arena, ".%s.%s.global.%s%s", orderings[ordering], scope_of(op),
                     kinds[kind], atomic_type(l, op, 1 << vector->count));
    ptx_add(l, &ptx, VALUES(get(l, op->operands[POINTERS], index)));
    if (kind == IR_ATOMIC_COMPARE)
        ptx_add(l, &ptx, pack_registers(l, op->operands[EXPECTED], index, vector).values, 1);
    ptx_add(l, &ptx, words.values, words.count);
    for (int i = 0; i < words.count; i++)
        words.values[i] = LLVMConstNull(words.type);
    if (!(op->attr.flags & ATOMIC_UNUSED) || kind >= IR_ATOMIC_EXCHANGE || ordering < IR_RELEASE) {
        ptx.form = PTX_ATOMIC;
        ptx.result_count = words.count;
        ptx.result_type = words.type;
        ptx.results = words.values;
        ptx.updates = guard != NULL;
    }
    ptx_emit(l, &ptx);
    unpack_registers(l, &words, op->results[0], index, vector);
}

/* Before Hopper there is no atomic add of bf16. LLVM makes a loop of compare-and-swap, relaxed, and
 * fences give it its ordering. */
static void run_atomic_loop(struct lowering *l, const struct ir_op *op, uint32_t index,
                            LLVMValueRef guard) {
    struct llvm *llvm = l->llvm;
    struct ptx fence = {.form = PTX_FENCE};
    fence.qualifiers = arena_format(llvm->arena, ".acq_rel.%s", scope_of(op));
    bool is_ordered = op->attr.memory.ordering != IR_RELAXED;
    LLVMValueRef value = get(l, op->operands[VALUES_OPERAND], index);
    LLVMBasicBlockRef blocks[] = {LLVMGetInsertBlock(llvm->builder), llvm_new_block(llvm)};
    LLVMBasicBlockRef after = llvm_new_block(llvm);
    LLVMBuildCondBr(llvm->builder, guard ? guard : LLVMConstAllOnes(llvm->i1), blocks[1], after);
    LLVMPositionBuilderAtEnd(llvm->builder, blocks[1]);
    if (is_ordered)
        ptx_emit(l, &fence);
    LLVMValueRef old = LLVMBuildAtomicRMW(llvm->builder, LLVMAtomicRMWBinOpFAdd,
                                          get(l, op->operands[POINTERS], index), value,
                                          LLVMAtomicOrderingMonotonic, false);
    if (is_ordered)
        ptx_emit(l, &fence);
    LLVMBuildBr(llvm->builder, after);
    LLVMPositionBuilderAtEnd(llvm->builder, after);
    LLVMValueRef result = BUILD(llvm, Phi, LLVMTypeOf(value));
    LLVMAddIncoming(result, (LLVMValueRef[]){value, old}, blocks, 2);
    set(l, op->results[0], index, result);
}

void lower_atomic(struct lowering *l, const struct ir_op *op) {
    const struct ir_value *result = op->results[0];
    struct bit_list vector = access_vector(l->gpu, op, slots_of(result));
    LLVMValueRef owns = is_owner(l, result);
    bool needs_loop = result->type.elem == IR_BF16 && op->attr.memory.atomic == IR_ATOMIC_ADD &&
                      l->gpu->arch < 90;
    EACH_SUBSET (index, slots_of(result) & ~bit_list_mask(&vector)) {
        LLVMValueRef guard = both(l, owns, get(l, op->operands[MASK], index));
        if (needs_loop)
            run_atomic_loop(l, op, index, guard);
        else
            run_atomic(l, op, index, &vector, guard);
    }
    if (op->shared_size)
        share_results(l, op, owns);
}

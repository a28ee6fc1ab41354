/* How threads reach each other: shared memory, barriers and shuffles. */
#include "codegen/nvptx/banks.h"
#include "codegen/nvptx/emit/ptx.h"

LLVMValueRef scratch_of(struct lowering *l, const struct ir_op *op) {
    return llvm_with(l->llvm, LLVMAdd, l->shared, op->shared_offset);
}

/* What cannot meet `varying` is added last, where it becomes the instruction's own offset. */
LLVMValueRef shared_address(struct lowering *l, LLVMValueRef base, LLVMValueRef varying,
                            uint32_t span, uint32_t fixed) {
    struct llvm *llvm = l->llvm;
    if (fixed & span)
        varying = llvm_with(llvm, LLVMXor, varying, fixed & span);
    LLVMValueRef address = BUILD(llvm, Add, base, varying);
    return fixed & ~span ? llvm_with(llvm, LLVMAdd, address, fixed & ~span) : address;
}

static void shared_store(struct lowering *l, LLVMValueRef address, const struct words *words,
                         LLVMValueRef guard) {
    struct ptx ptx = {.form = PTX_STORE, .guard = guard, .vectors = {words->count}};
    ptx.qualifiers = arena_format(l->llvm->arena, ".shared%s", ptx_words(l, words));
    ptx_add(l, &ptx, &address, 1);
    ptx_add(l, &ptx, words->values, words->count);
    ptx_emit(l, &ptx);
}

void shared_load(struct lowering *l, LLVMValueRef address, struct words *words) {
    struct llvm *llvm = l->llvm;
    LLVMValueRef pointer =
        BUILD(llvm, IntToPtr, address, LLVMPointerTypeInContext(llvm->context, SHARED_SPACE));
    LLVMValueRef loaded = BUILD(llvm, Load2, llvm_vector_type(words->type, words->count), pointer);
    LLVMSetAlignment(loaded, (unsigned)(words->count * llvm_element_bits(words->type) / 8));
    for (int i = 0; i < words->count; i++)
        words->values[i] = llvm_lane(llvm, loaded, i);
}

void store_element(struct lowering *l, LLVMValueRef address, enum ir_elem elem, LLVMValueRef value,
                   LLVMValueRef guard) {
    struct words words = pack(l, elem, &value, 1);
    shared_store(l, address, &words, guard);
}

LLVMValueRef load_element(struct lowering *l, LLVMValueRef address, enum ir_elem elem) {
    LLVMValueRef value = NULL;
    struct words words = words_for(l, elem, 1);
    shared_load(l, address, &words);
    unpack(l, &words, elem, &value, 1);
    return value;
}

static void move_matrices(struct lowering *l, const struct transfer *t, LLVMValueRef address,
                          struct words *words, bool stores) {
    struct ptx ptx = {.form = stores ? PTX_STORE_MATRIX : PTX_LOAD_MATRIX};
    ptx.qualifiers = arena_format(l->llvm->arena, ".x%d%s", words->count,
                                  t->kind == TRANSFER_TRANSPOSED ? ".trans" : "");
    ptx_add(l, &ptx, &address, 1);
    if (stores) {
        ptx.vectors[0] = words->count;
        ptx_add(l, &ptx, words->values, words->count);
    } else {
        ptx.result_count = words->count;
        ptx.result_type = words->type;
        ptx.results = words->values;
    }
    ptx_emit(l, &ptx);
}

/* Replicas all store: they write the same bits, and that is cheaper than telling them apart. */
static void move_tile(struct lowering *l, const struct ir_value *tile, const struct layout *shared,
                      LLVMValueRef base, uint32_t round, bool stores) {
    enum ir_elem elem = tile->type.elem;
    int thread_bits = l->gpu->thread_bits;
    struct transfer t = transfer_plan(l->gpu, tile->layout, shared, ir_bytes(elem), stores);
    for (int i = 0; i < thread_bits; i++)
        t.threads[i] = linear_apply(t.offsets, IR_MAX_INDEX_BITS, t.threads[i]);
    LLVMValueRef varying = thread_apply(l, t.threads, thread_bits);
    EACH_SUBSET (index, t.others & (stores ? ~0U : kept_of(l, tile))) {
        LLVMValueRef address = shared_address(l, base, varying, linear_span(t.threads, thread_bits),
                                              linear_apply(t.offsets, IR_MAX_INDEX_BITS, index));
        struct words words = stores ? pack_registers(l, tile, index | round, &t.covered)
                                    : words_for(l, elem, 1 << t.covered.count);
        if (t.kind != TRANSFER_VECTOR)
            move_matrices(l, &t, address, &words, stores);
        else if (stores)
            shared_store(l, address, &words, NULL);
        else
            shared_load(l, address, &words);
        if (!stores)
            unpack_registers(l, &words, tile, index | round, &t.covered);
    }
}

void store_tile(struct lowering *l, const struct ir_value *tile, const struct layout *shared,
                LLVMValueRef base, uint32_t round) {
    move_tile(l, tile, shared, base, round, true);
}

void load_tile(struct lowering *l, const struct ir_value *tile, const struct layout *shared,
               LLVMValueRef base, uint32_t round) {
    move_tile(l, tile, shared, base, round, false);
}

void lower_share(struct lowering *l, const struct ir_op *op) {
    const struct ir_value *view = op->operands[0];
    store_tile(l, op->operands[1], view->layout, scalar_of(l, view), 0);
}

void lower_fetch(struct lowering *l, const struct ir_op *op) {
    const struct ir_value *view = op->operands[0];
    load_tile(l, op->results[0], view->layout, scalar_of(l, view), 0);
}

void barrier(struct lowering *l) {
    bool is_one_warp = l->gpu->thread_bits == LANE_BITS;
    ptx_emit(l, &(struct ptx){.form = is_one_warp ? PTX_WARP_BARRIER : PTX_BARRIER});
}

void lower_barrier(struct lowering *l, const struct ir_op *op) {
    const char *proxy = l->gpu->engine_reads_stores ? ".proxy.async" : ".proxy.async.shared::cta";
    if (op->attr.flags & BARRIER_FENCES_PROXY)
        ptx_emit(l, &(struct ptx){.form = PTX_FENCE, .qualifiers = proxy});
    barrier(l);
}

static LLVMValueRef shuffle_word(struct lowering *l, enum shuffle_kind kind, LLVMValueRef word,
                                 LLVMValueRef lane) {
    struct llvm *llvm = l->llvm;
    const char *name =
        kind == SHUFFLE_XOR ? "llvm.nvvm.shfl.sync.bfly.i32" : "llvm.nvvm.shfl.sync.idx.i32";
    LLVMValueRef narrow = llvm_resize(llvm, word, llvm->i32, false);
    LLVMValueRef moved =
        llvm_call(llvm, name, llvm->i32,
                  VALUES(llvm_i32(llvm, -1), narrow, lane, llvm_i32(llvm, WARP_SIZE - 1)));
    return llvm_resize(llvm, moved, LLVMTypeOf(word), false);
}

LLVMValueRef shuffle(struct lowering *l, enum shuffle_kind kind, LLVMValueRef value,
                     enum ir_elem elem, LLVMValueRef lane) {
    struct llvm *llvm = l->llvm;
    struct words words = pack(l, elem, &value, 1);
    LLVMValueRef word = words.values[0];
    words.values[0] = shuffle_word(l, kind, word, lane);
    if (words.type == llvm->i64) {
        LLVMValueRef high = shuffle_word(l, kind, llvm_with(llvm, LLVMLShr, word, 32), lane);
        words.values[0] = BUILD(llvm, Or, words.values[0], llvm_with(llvm, LLVMShl, high, 32));
    }
    unpack(l, &words, elem, &value, 1);
    return value;
}

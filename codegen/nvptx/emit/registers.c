/* A thread's share of each value: its registers, its place among the threads, and packed words. */
#include "codegen/nvptx/emit/lower.h"

uint32_t slots_of(const struct ir_value *value) {
    return value->layout && !layout_is_shared(value->layout) ? layout_slot_mask(value->layout) : 0;
}

static struct held *held_of(struct lowering *l, const struct ir_value *value) {
    struct held *held = &l->held[value->id];
    if (!held->registers) {
        held->kept = slots_of(value) & ~facts_of(&l->gpu->facts, value)->known;
        held->registers = NEW_ARRAY(l->llvm->arena, LLVMValueRef, 1 << count_bits(held->kept));
    }
    return held;
}

uint32_t kept_of(struct lowering *l, const struct ir_value *value) {
    return held_of(l, value)->kept;
}

LLVMValueRef get(struct lowering *l, const struct ir_value *value, uint32_t index) {
    struct llvm *llvm = l->llvm;
    const struct held *held = held_of(l, value);
    LLVMValueRef base = held->registers[gather_bits(index, held->kept)];
    INVARIANT(base);
    uint32_t derived = index & ~held->kept ? index & ~held->kept & slots_of(value) : 0;
    int64_t distance = facts_distance(facts_of(&l->gpu->facts, value), derived);
    if (!distance)
        return base;
    if (value->type.elem != IR_PTR)
        return llvm_with(llvm, LLVMAdd, base, distance);
    return BUILD(llvm, GEP2, llvm->i8, base, (LLVMValueRef[]){llvm_i64(llvm, distance)}, 1);
}

void set(struct lowering *l, const struct ir_value *value, uint32_t index, LLVMValueRef element) {
    struct held *held = held_of(l, value);
    if (!(index & ~held->kept))
        held->registers[gather_bits(index, held->kept)] = element;
}

LLVMValueRef scalar_of(struct lowering *l, const struct ir_value *value) {
    return get(l, value, 0);
}

/* The map is taken apart by diagonals: all the bits that move the same distance move at once. */
LLVMValueRef bits_apply(struct lowering *l, LLVMValueRef place, const uint32_t *bases, int count) {
    struct llvm *llvm = l->llvm;
    LLVMValueRef result = llvm_i32(llvm, 0);
    uint32_t used = 0;
    for (int shift = 1 - count; shift < 32; shift++) {
        uint32_t mask = 0;
        for (int bit = MAX(0, -shift); bit < count && bit + shift < 32; bit++)
            mask |= (bases[bit] >> (bit + shift) & 1) << bit;
        if (!mask)
            continue;
        LLVMValueRef part = llvm_with(llvm, LLVMAnd, place, mask);
        if (shift)
            part = llvm_with(llvm, shift > 0 ? LLVMShl : LLVMLShr, part, MAX(shift, -shift));
        uint32_t bits = shift > 0 ? mask << shift : mask >> -shift;
        result = used ? BUILD(llvm, BinOp, used & bits ? LLVMXor : LLVMOr, result, part) : part;
        used |= bits;
    }
    return result;
}

LLVMValueRef thread_apply(struct lowering *l, const uint32_t *bases, int count) {
    return bits_apply(l, l->thread, bases, count);
}

LLVMValueRef thread_index(struct lowering *l, const struct ir_value *value) {
    if (!value->layout)
        return llvm_i32(l->llvm, 0);
    return thread_apply(l, value->layout->threads, value->layout->thread_bits);
}

LLVMValueRef thread_lacks(struct lowering *l, uint32_t bits) {
    if (!bits)
        return NULL;
    return llvm_test(l->llvm, LLVMIntEQ, llvm_with(l->llvm, LLVMAnd, l->thread, bits), 0);
}

LLVMValueRef is_owner(struct lowering *l, const struct ir_value *value) {
    return thread_lacks(l, value->layout ? layout_threads_without(value->layout, ~0U)
                                         : (uint32_t)low_bits(l->gpu->thread_bits));
}

LLVMValueRef both(struct lowering *l, LLVMValueRef a, LLVMValueRef b) {
    LLVMValueRef always = LLVMConstAllOnes(l->llvm->i1);
    a = a == always ? NULL : a;
    b = b == always ? NULL : b;
    return a && b ? BUILD(l->llvm, And, a, b) : a ? a : b;
}

struct words words_for(struct lowering *l, enum ir_elem elem, int elements) {
    int total = ir_bytes(elem) * elements;
    int bytes = MAX(MIN(total, 4), ir_bytes(elem));
    return (struct words){.count = total / bytes,
                          .type = LLVMIntTypeInContext(l->llvm->context, 8 * (unsigned)bytes)};
}

struct words pack(struct lowering *l, enum ir_elem elem, const LLVMValueRef *elements, int count) {
    struct llvm *llvm = l->llvm;
    struct words words = words_for(l, elem, count);
    int lanes = count / words.count;
    for (int i = 0; i < words.count; i++) {
        LLVMValueRef word = llvm_pack(llvm, elements + (ptrdiff_t)i * lanes, lanes);
        if (elem == IR_I1)
            word = llvm_resize(llvm, word, llvm->i8, false);
        words.values[i] = elem == IR_PTR ? BUILD(llvm, PtrToInt, word, words.type)
                                         : BUILD(llvm, BitCast, word, words.type);
    }
    return words;
}

void unpack(struct lowering *l, const struct words *words, enum ir_elem elem,
            LLVMValueRef *elements, int count) {
    struct llvm *llvm = l->llvm;
    int lanes = count / words->count;
    LLVMTypeRef type = llvm_vector_type(llvm_type_of(llvm, elem == IR_I1 ? IR_I8 : elem), lanes);
    for (int i = 0; i < words->count; i++) {
        LLVMValueRef word = elem == IR_PTR ? BUILD(llvm, IntToPtr, words->values[i], type)
                                           : BUILD(llvm, BitCast, words->values[i], type);
        for (int lane = 0; lane < lanes; lane++) {
            LLVMValueRef element = llvm_lane(llvm, word, lane);
            elements[i * lanes + lane] =
                elem == IR_I1 ? llvm_test(llvm, LLVMIntNE, element, 0) : element;
        }
    }
}

struct words pack_registers(struct lowering *l, const struct ir_value *value, uint32_t index,
                            const struct bit_list *bits) {
    LLVMValueRef elements[MOST_ELEMENTS] = {0};
    for (uint32_t i = 0; i < 1U << bits->count; i++)
        elements[i] = get(l, value, index | linear_apply(bits->bits, bits->count, i));
    return pack(l, value->type.elem, elements, 1 << bits->count);
}

void unpack_registers(struct lowering *l, const struct words *words, const struct ir_value *value,
                      uint32_t index, const struct bit_list *bits) {
    LLVMValueRef elements[MOST_ELEMENTS] = {0};
    unpack(l, words, value->type.elem, elements, 1 << bits->count);
    for (uint32_t i = 0; i < 1U << bits->count; i++)
        set(l, value, index | linear_apply(bits->bits, bits->count, i), elements[i]);
}

/* Buffers, and their places in the workspace. Each access notes the time, so that by the end every
 * buffer has a lifetime, and those that never meet can share bytes. */
#include "codegen/cpu/emit.h"

#include <stdlib.h>

enum {
    CACHE_LINE = 64,
    /* A read of scattered lanes may take in twice a vector's worth, past a buffer's end. */
    OVERREAD = 2 * CPU_MAX_LANES * 8
};

static LLVMTypeRef stored_type(const struct cpu *cpu, enum ir_elem elem) {
    return elem == IR_I1 ? cpu->llvm->i8 : llvm_type_of(cpu->llvm, elem);
}

static LLVMValueRef from_stored(struct cpu *cpu, enum ir_elem elem, LLVMValueRef value) {
    return elem == IR_I1 ? llvm_test(cpu->llvm, LLVMIntNE, value, 0) : value;
}

LLVMValueRef cpu_spare_address(const struct cpu *cpu) {
    return cpu->workspace;
}

struct storage cpu_new_storage(struct cpu *cpu, enum ir_elem elem, int64_t count) {
    struct llvm *llvm = cpu->llvm;
    struct buffer *buffer = NEW(llvm->arena, struct buffer);
    /* The extra line keeps buffers from falling on the same cache sets. */
    buffer->size = round_up(count * ir_bytes(elem), CACHE_LINE) + CACHE_LINE;
    buffer->first = buffer->last = cpu->time;
    PUSH(llvm->arena, cpu->buffers, buffer);

    LLVMBasicBlockRef current = LLVMGetInsertBlock(llvm->builder);
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(LLVMGetBasicBlockParent(current));
    LLVMPositionBuilderBefore(llvm->builder, LLVMGetBasicBlockTerminator(entry));
    buffer->address =
        BUILD(llvm, InBoundsGEP2, llvm->i8, cpu->workspace, VALUES(llvm_i64(llvm, 1)));
    LLVMPositionBuilderAtEnd(llvm->builder, current);
    return (struct storage){buffer, buffer->address, elem};
}

LLVMValueRef cpu_element_address(struct cpu *cpu, struct storage storage, LLVMValueRef index) {
    storage.buffer->last = cpu->time;
    return BUILD(cpu->llvm, InBoundsGEP2, stored_type(cpu, storage.elem), storage.address, &index,
                 1);
}

LLVMValueRef cpu_read(struct cpu *cpu, struct storage storage, LLVMValueRef index, int lanes) {
    LLVMTypeRef type = llvm_vector_type(stored_type(cpu, storage.elem), lanes);
    return from_stored(cpu, storage.elem,
                       cpu_load_vector(cpu, type, cpu_element_address(cpu, storage, index)));
}

LLVMValueRef cpu_read_each(struct cpu *cpu, struct storage storage, LLVMValueRef indices) {
    LLVMValueRef addresses = cpu_element_address(cpu, storage, indices);
    return from_stored(cpu, storage.elem,
                       cpu_gather(cpu, stored_type(cpu, storage.elem), addresses));
}

void cpu_write(struct cpu *cpu, struct storage storage, LLVMValueRef index, LLVMValueRef value) {
    if (storage.elem == IR_I1)
        value = llvm_resize(cpu->llvm, value, cpu->llvm->i8, false);
    cpu_store_vector(cpu, value, cpu_element_address(cpu, storage, index));
}

void cpu_keep_buffers_through(struct cpu *cpu, int start) {
    for (int i = 0; i < cpu->buffers.count; i++) {
        struct buffer *buffer = cpu->buffers.items[i];
        if (buffer->first < start && buffer->last >= start)
            buffer->last = cpu->time;
    }
}

/* Until a buffer is placed, its offset is its number, so that no tie is left to qsort. */
static int compare_buffers(const void *left, const void *right) {
    const struct buffer *a = *(struct buffer *const *)left;
    const struct buffer *b = *(struct buffer *const *)right;
    if (a->first != b->first)
        return a->first - b->first;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* `live` is in order of offset. Drops those that have ended, and puts `buffer` in the first gap. */
static int place(struct buffer **live, int count, struct buffer *buffer) {
    int kept = 0;
    for (int i = 0; i < count; i++)
        if (live[i]->last >= buffer->first)
            live[kept++] = live[i];
    int at = 0;
    buffer->offset = CACHE_LINE; /* after the spare address */
    for (; at < kept && buffer->offset + buffer->size > live[at]->offset; at++)
        buffer->offset = live[at]->offset + live[at]->size;
    for (int i = kept; i > at; i--)
        live[i] = live[i - 1];
    live[at] = buffer;
    return kept + 1;
}

uint64_t cpu_place_buffers(struct cpu *cpu) {
    struct buffer **buffers = cpu->buffers.items;
    int count = cpu->buffers.count;
    for (int i = 0; i < count; i++)
        buffers[i]->offset = i;
    if (count)
        qsort(buffers, (size_t)count, sizeof(struct buffer *), compare_buffers);
    struct buffer **live = NEW_ARRAY(cpu->llvm->arena, struct buffer *, count);
    int live_count = 0;
    int64_t end = CACHE_LINE;
    for (int i = 0; i < count; i++) {
        live_count = place(live, live_count, buffers[i]);
        LLVMSetOperand(buffers[i]->address, 1, llvm_i64(cpu->llvm, buffers[i]->offset));
        end = MAX(end, buffers[i]->offset + buffers[i]->size);
    }
    return (uint64_t)end + OVERREAD;
}

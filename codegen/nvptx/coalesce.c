#include "codegen/nvptx/coalesce.h"

enum {
    SECTOR_BYTES = 32
};

static struct ir_type type_of(const struct ir_op *access) {
    return access->operands[2]->type;
}

static const struct facts *pointers_of(const struct gpu *gpu, const struct ir_op *access) {
    return facts_of(&gpu->promised, access->operands[0]);
}

/* A vector needs a promise. Which lane takes which element needs only a good guess. */
static const struct facts *likely_pointers(const struct gpu *gpu, const struct ir_op *access) {
    return facts_of(&gpu->likely, access->operands[0]);
}

static struct bit_list run_in(const struct facts *pointers, const struct ir_op *access) {
    int8_t run[IR_MAX_INDEX_BITS];
    struct bit_list list = {0};
    int length = facts_run(pointers, ir_bytes(type_of(access).elem), run);
    for (int i = 0; i < length; i++)
        bit_list_add(&list, 1U << run[i]);
    return list;
}

/* It begins with the run that is promised. */
static struct bit_list contiguous_run(const struct gpu *gpu, const struct ir_op *access) {
    struct bit_list run = run_in(pointers_of(gpu, access), access);
    struct bit_list likely = run_in(likely_pointers(gpu, access), access);
    for (int i = 0; i < likely.count; i++)
        bit_list_add(&run, likely.bits[i]);
    return run;
}

static int widest_vector(const struct gpu *gpu, const struct ir_op *access) {
    enum ir_elem elem = type_of(access).elem;
    if (access->opcode != IR_ATOMIC)
        return VECTOR_BYTES;
    if (access->attr.memory.atomic != IR_ATOMIC_ADD || !ir_is_float(elem) || elem == IR_F64)
        return 0;
    return gpu->arch >= 90 ? VECTOR_BYTES : elem == IR_F16 ? 4 : 0;
}

struct bit_list access_vector(const struct gpu *gpu, const struct ir_op *access, uint32_t slots) {
    struct bit_list run = run_in(pointers_of(gpu, access), access);
    struct bit_list vector = {0};
    int bytes = ir_bytes(type_of(access).elem);
    slots &= facts_constant_bits(facts_of(&gpu->promised, access->operands[1]));
    while (vector.count < run.count && (run.bits[vector.count] & slots)) {
        uint32_t bit = run.bits[vector.count];
        bytes *= 2;
        int alignment = facts_alignment(pointers_of(gpu, access), bit_list_mask(&vector) | bit);
        if (bytes > widest_vector(gpu, access) || alignment < floor_log2((uint64_t)bytes))
            break;
        bit_list_add(&vector, bit);
    }
    return vector;
}

/* The bits along which one load serves every element. */
static uint32_t repeated_bits(const struct gpu *gpu, const struct ir_op *access) {
    if (access->opcode != IR_LOAD)
        return 0;
    return facts_constant_bits(facts_of(&gpu->facts, access->results[0]));
}

/* Neighbours in memory first; then what may be, on the same axis; what repeats goes last. */
static struct bit_list memory_order(const struct gpu *gpu, const struct ir_op *access) {
    struct ir_type type = type_of(access);
    const struct facts *pointers = likely_pointers(gpu, access);
    uint32_t moving = ir_index_mask(type) & ~facts_constant_bits(pointers);
    struct bit_list order = contiguous_run(gpu, access);
    for (int64_t reach = 2; reach <= LINE_BYTES; reach *= 2) {
        EACH_BIT (bit, moving & pointers->known) {
            if (pointers->strides[bit] > -reach && pointers->strides[bit] < reach)
                bit_list_add(&order, 1U << bit);
        }
    }
    if (order.count)
        bit_list_add(&order, moving & ir_axis_mask(type, access_axis(gpu, access)));
    bit_list_add(&order, moving);
    bit_list_add(&order, ir_index_mask(type));
    return order;
}

const struct layout *access_layout(const struct gpu *gpu, const struct ir_op *access,
                                   int least_bytes) {
    struct ir_type type = type_of(access);
    int bytes = ir_bytes(type.elem);
    struct bit_list order = memory_order(gpu, access);
    int vector = access_vector(gpu, access, ~0U).count;
    while (vector > 0 && vector + gpu->thread_bits > order.count && bytes << vector > least_bytes)
        vector--;
    return layout_deal(gpu, type, &order, vector,
                       floor_log2(LINE_BYTES / (uint64_t)bytes) - vector);
}

int access_cost(const struct gpu *gpu, const struct ir_op *access, const struct layout *layout) {
    const struct facts *pointers = likely_pointers(gpu, access);
    uint32_t slots = layout_slot_mask(layout) & ~repeated_bits(gpu, access);
    int instructions = 1 << (count_bits(slots) - access_vector(gpu, access, slots).count);
    int lines = 1;
    int sectors = 1;
    EACH_BIT (bit, linear_span(layout->threads, LANE_BITS)) {
        int64_t stride = pointers->known >> bit & 1 ? pointers->strides[bit] : LINE_BYTES;
        lines <<= stride >= LINE_BYTES || stride <= -LINE_BYTES;
        sectors <<= stride >= SECTOR_BYTES || stride <= -SECTOR_BYTES;
    }
    /* Loads find the rest of a sector in L1, but each sector that is stored travels to L2. */
    return instructions * (1 + lines + sectors / (access->opcode == IR_LOAD ? 4 : 2));
}

/* At most how many different elements a tile touches: few, if it repeats a short table. */
static int distinct_elements(const struct gpu *gpu, const struct ir_op *access) {
    struct ir_type type = type_of(access);
    int count = 1 << (ir_index_bits(type) - count_bits(repeated_bits(gpu, access)));
    const struct ir_op *offset = ir_defined_by(access->operands[0], IR_OFFSET);
    if (!offset ||
        facts_constant_bits(facts_of(&gpu->facts, offset->operands[0])) != ir_index_mask(type))
        return count;
    const struct facts *index = facts_of(&gpu->facts, offset->operands[1]);
    return (int)MIN(count, index->most - index->least + 1);
}

int access_weight(const struct gpu *gpu, const struct ir_op *access) {
    if (!contiguous_run(gpu, access).count)
        return 1;
    return ir_bytes(type_of(access).elem) * distinct_elements(gpu, access);
}

int access_axis(const struct gpu *gpu, const struct ir_op *access) {
    struct bit_list run = contiguous_run(gpu, access);
    struct ir_type type = type_of(access);
    return run.count ? axis_of_bit(type, trailing_zeros(run.bits[0])) : type.rank - 1;
}

/* In every tensor-core fragment, a warp's lanes are 8 rows of 4, and each lane holds 32 bits'
 * worth of neighbours along the row (two, in an accumulator). All else is in registers, so only
 * the threads need stating. Bits that a small tile lacks become replicas. */
#include "codegen/nvptx/fragments.h"

enum {
    WARPGROUP_BITS = 2,
    WARPGROUP_ROW_BITS = 6,
    WARP_ROW_BITS = 4,
    FRAGMENT_COLUMN_BITS = 3
};

static int row_bits(struct ir_type type) {
    return type.axis_bits[type.rank - 2];
}

static int column_bits(struct ir_type type) {
    return type.axis_bits[type.rank - 1];
}

static uint32_t at(struct ir_type type, uint32_t row, uint32_t column) {
    return index_along(type, type.rank - 2, row) | index_along(type, type.rank - 1, column);
}

uint32_t dot_index(const struct ir_op *dot, enum dot_operand operand, uint32_t c_index,
                   uint32_t row, uint32_t column) {
    struct ir_type c = dot->operands[DOT_C]->type;
    struct ir_type type = dot->operands[operand]->type;
    uint32_t batch = c_index >> (row_bits(c) + column_bits(c));
    return batch << (row_bits(type) + column_bits(type)) | at(type, row, column);
}

uint32_t dot_source(const struct ir_op *dot, enum dot_operand operand, uint32_t c_index,
                    uint32_t k) {
    if (operand == DOT_B)
        return dot_index(dot, DOT_B, c_index, k, c_index);
    return dot_index(dot, DOT_A, c_index, c_index >> column_bits(dot->operands[DOT_C]->type), k);
}

struct mma_shape mma_shape_of(const struct gpu *gpu, enum ir_elem elem) {
    if (elem == IR_F64)
        return (struct mma_shape){3, 3, 2};
    int k = floor_log2((uint64_t)(32 / ir_bytes(elem)));
    return (struct mma_shape){4, 3, gpu->arch < 80 ? k - 1 : k};
}

static bool has_mma(const struct gpu *gpu, enum ir_elem elem) {
    if (ir_is_fp8(elem))
        return gpu->arch == 89 || gpu->arch >= 120;
    return gpu->arch >= 80 || elem == IR_F16;
}

enum dot_path dot_best_path(const struct gpu *gpu, const struct ir_op *dot, enum ir_elem elem) {
    struct ir_type c = dot->operands[DOT_C]->type;
    int depth = column_bits(dot->operands[DOT_A]->type);
    if ((elem == IR_F32 && (dot->attr.flags & IR_EXACT)) || depth < mma_shape_of(gpu, elem).k)
        return DOT_FMA;
    bool fits_warpgroup = c.rank == 2 && row_bits(c) >= WARPGROUP_ROW_BITS &&
                          column_bits(c) >= FRAGMENT_COLUMN_BITS &&
                          gpu->thread_bits >= LANE_BITS + WARPGROUP_BITS;
    /* wgmma sums fp8 products at reduced precision, which the dot must allow. */
    bool is_allowed =
        ir_is_fp8(elem) ? !dot->attr.number || dot->attr.number >> depth : elem != IR_F64;
    if (gpu->arch == 90 && fits_warpgroup && is_allowed)
        return DOT_WGMMA;
    return has_mma(gpu, elem) ? DOT_MMA : DOT_FMA;
}

/* Warps take batches, then the rows next above their fragments, and the highest columns. */
static void deal_warps(const struct gpu *gpu, const struct ir_op *dot, struct layout *layout) {
    struct ir_type c = dot->operands[DOT_C]->type;
    int batch = row_bits(c) + column_bits(c);
    int row = dot->operands[DOT_A]->type.elem == IR_F64 ? 3 : WARP_ROW_BITS;
    int columns = column_bits(c);
    int rows_taken = 0;
    bool rows_first = dot->opcode == IR_WGMMA || (dot->attr.flags & DOT_CHAINED);
    for (int warp = LANE_BITS; warp < gpu->thread_bits; warp++) {
        bool has_rows = row < row_bits(c);
        bool has_columns = columns > FRAGMENT_COLUMN_BITS;
        if (batch < ir_index_bits(c)) {
            layout->threads[warp] = 1U << batch++;
        } else if (has_rows &&
                   (rows_first || !has_columns || row_bits(c) - rows_taken >= columns)) {
            layout->threads[warp] = at(c, 1U << row++, 0);
            rows_taken++;
        } else if (has_columns) {
            layout->threads[warp] = at(c, 0, 1U << --columns);
        }
    }
}

/* With no tensor cores, a thread takes a patch of up to 4 by 4, and uses each value it reads. */
static const struct layout *patch_layout(const struct gpu *gpu, struct ir_type c) {
    struct bit_list order = {0};
    for (int bit = 0; bit < 2; bit++)
        bit_list_add(&order, at(c, 1U << bit, 1U << bit));
    int patch = MAX(MIN(order.count, ir_index_bits(c) - gpu->thread_bits), 0);
    bit_list_add(&order, ir_index_mask(c));
    return layout_deal(gpu, c, &order, patch, LANE_BITS);
}

const struct layout *fragment_layout(const struct gpu *gpu, const struct ir_op *dot,
                                     enum dot_operand operand) {
    struct ir_type type = dot->operands[operand]->type;
    if (dot->opcode == IR_DOT && gpu_buffer_of(dot->operands[DOT_B]))
        return patch_layout(gpu, type);
    uint32_t neighbours = operand == DOT_C ? 2 : (uint32_t)MAX(4 / ir_bytes(type.elem), 1);
    struct layout layout = {0};
    for (int lane = 0; lane < LANE_BITS; lane++) {
        uint32_t along = lane < 2 ? neighbours << lane : 0;
        uint32_t across = lane < 2 ? 0 : 1U << (lane - 2);
        layout.threads[lane] = operand == DOT_B ? at(type, along, across) : at(type, across, along);
    }
    deal_warps(gpu, dot, &layout);
    for (int warp = LANE_BITS; operand != DOT_C && warp < gpu->thread_bits; warp++)
        layout.threads[warp] = dot_source(dot, operand, layout.threads[warp], 0);
    /* An instruction's own registers first, so that one ldmatrix fills them. */
    for (uint32_t n = 1; n <= 4 * neighbours; n *= 2) {
        if (n == 4 * neighbours && operand != DOT_B)
            layout.slots[layout.slot_bits++] = at(type, 8, 0);
        layout.slots[layout.slot_bits++] = operand == DOT_B ? at(type, n, 0) : at(type, 0, n);
    }
    return layout_finish(gpu, type, layout);
}

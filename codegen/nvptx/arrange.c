#include "codegen/nvptx/arrange.h"

uint32_t bit_list_mask(const struct bit_list *list) {
    return linear_span(list->bits, list->count);
}

void bit_list_add(struct bit_list *list, uint32_t mask) {
    EACH_BIT (bit, mask & ~bit_list_mask(list))
        list->bits[list->count++] = 1U << bit;
}

int axis_of_bit(struct ir_type type, int bit) {
    int axis = 0;
    while (!(ir_axis_mask(type, axis) >> bit & 1))
        axis++;
    return axis;
}

uint32_t index_along(struct ir_type type, int axis, uint32_t n) {
    return n << ir_axis_shift(type, axis) & ir_axis_mask(type, axis);
}

const struct layout *layout_finish(const struct gpu *gpu, struct ir_type type,
                                   struct layout layout) {
    layout.thread_bits = gpu->thread_bits;
    uint32_t left = ir_index_mask(type) & ~layout_thread_mask(&layout);
    struct bit_list slots = {0};
    for (int i = 0; i < layout.slot_bits; i++)
        bit_list_add(&slots, layout.slots[i] & left);
    bit_list_add(&slots, left);
    layout.slot_bits = slots.count;
    for (int i = 0; i < IR_MAX_INDEX_BITS; i++)
        layout.slots[i] = slots.bits[i];
    return arena_copy(gpu->arena, &layout, 1, sizeof layout);
}

/* The index bits along which some tile of this shape is reduced or scanned. */
static uint32_t folded_bits(const struct gpu *gpu, struct ir_type type) {
    uint32_t bits = 0;
    for (int i = 0; i < gpu->folds.count; i++) {
        const struct ir_op *op = gpu->folds.items[i];
        if (ir_same_shape(op->operands[0]->type, type))
            bits |= ir_axis_mask(type, op->attr.axis);
    }
    return bits == ir_index_mask(type) ? 0 : bits;
}

/* Gives the idle threads from `first` to `last` the next bits of `order` among `allowed`. */
static void deal_threads(struct layout *layout, int first, int last, const struct bit_list *order,
                         uint32_t allowed) {
    allowed &= ~layout_thread_mask(layout) & ~layout_slot_mask(layout);
    int next = 0;
    for (int thread = first; thread < last; thread++) {
        while (next < order->count && !(order->bits[next] & allowed))
            next++;
        if (!layout->threads[thread] && next < order->count)
            layout->threads[thread] = order->bits[next++];
    }
}

const struct layout *layout_deal(const struct gpu *gpu, struct ir_type type,
                                 const struct bit_list *order, int vector, int line) {
    struct layout layout = {.thread_bits = gpu->thread_bits, .slot_bits = vector};
    for (int i = 0; i < vector; i++)
        layout.slots[i] = order->bits[i];
    uint32_t folded = folded_bits(gpu, type);
    deal_threads(&layout, 0, MIN(line, LANE_BITS), order, ~0U);
    if (folded && order->count >= vector + gpu->thread_bits) {
        deal_threads(&layout, LANE_BITS, gpu->thread_bits, order, ~folded);
        deal_threads(&layout, 0, LANE_BITS, order, ~folded);
    }
    deal_threads(&layout, 0, gpu->thread_bits, order, ~0U);
    return layout_finish(gpu, type, layout);
}

const struct layout *layout_default(const struct gpu *gpu, struct ir_type type) {
    struct bit_list order = {0};
    bit_list_add(&order, ir_index_mask(type));
    int vector = MAX(MIN(order.count - gpu->thread_bits, 2), 0);
    return layout_deal(gpu, type, &order, vector, 3);
}

/* Each basis through the linear map whose columns are `images`. */
static struct layout transformed(const struct layout *layout, const uint32_t *images) {
    struct layout result = *layout;
    for (int i = 0; i < layout->thread_bits; i++)
        result.threads[i] = linear_apply(images, IR_MAX_INDEX_BITS, layout->threads[i]);
    for (int i = 0; i < layout->slot_bits; i++)
        result.slots[i] = linear_apply(images, IR_MAX_INDEX_BITS, layout->slots[i]);
    return result;
}

const struct layout *layout_before(const struct gpu *gpu, const struct ir_op *op,
                                   const struct layout *result) {
    int8_t source[IR_MAX_INDEX_BITS];
    uint32_t images[IR_MAX_INDEX_BITS] = {0};
    ir_source_bits(op, source);
    for (int bit = 0; bit < IR_MAX_INDEX_BITS; bit++)
        images[bit] = source[bit] < 0 ? 0 : 1U << source[bit];
    return layout_finish(gpu, op->operands[0]->type, transformed(result, images));
}

const struct layout *layout_after(const struct gpu *gpu, const struct ir_op *op,
                                  const struct layout *operand) {
    struct ir_type type = op->results[0]->type;
    int8_t source[IR_MAX_INDEX_BITS];
    uint32_t images[IR_MAX_INDEX_BITS] = {0};
    struct bit_list added = {0};
    ir_source_bits(op, source);
    EACH_BIT (bit, ir_index_mask(type)) {
        if (source[bit] >= 0)
            images[source[bit]] = 1U << bit;
        else if (op->opcode == IR_BROADCAST)
            bit_list_add(&added, 1U << bit);
    }
    struct layout layout = transformed(operand, images);
    if (layout_is_shared(operand))
        return arena_copy(gpu->arena, &layout, 1, sizeof layout);
    deal_threads(&layout, 0, gpu->thread_bits, &added, ~0U);
    return layout_finish(gpu, type, layout);
}

const struct layout *layout_reduced(const struct gpu *gpu, struct ir_type type, int axis,
                                    const struct layout *operand) {
    uint32_t kept = ir_index_mask(type) & ~ir_axis_mask(type, axis);
    uint32_t images[IR_MAX_INDEX_BITS] = {0};
    EACH_BIT (bit, kept)
        images[bit] = gather_bits(1U << bit, kept);
    return layout_finish(gpu, ir_without_axis(type, axis), transformed(operand, images));
}

const struct layout *layout_swizzled(const struct gpu *gpu, struct ir_type type, int axis) {
    int element = floor_log2((uint64_t)ir_bytes(type.elem));
    int piece = floor_log2(VECTOR_BYTES) - element;
    int line = floor_log2(LINE_BYTES) - element;
    int row = MIN(type.axis_bits[axis], line);
    struct bit_list order = {0};
    bit_list_add(&order, index_along(type, axis, (uint32_t)low_bits(row)));
    if (type.rank >= 2 && axis >= type.rank - 2)
        bit_list_add(&order, ir_axis_mask(type, 2 * type.rank - 3 - axis));
    bit_list_add(&order, ir_index_mask(type));
    struct layout *layout = NEW(gpu->arena, struct layout);
    layout->slot_bits = order.count;
    for (int i = 0; i < order.count; i++) {
        bool swizzles = i >= line && piece + i - line < row;
        layout->slots[i] = order.bits[i] ^ (swizzles ? order.bits[piece + i - line] : 0);
    }
    return layout;
}

int layout_row_axis(struct ir_type type, const struct layout *layout) {
    return axis_of_bit(type, trailing_zeros(layout->slots[0]));
}

int layout_row_bits(struct ir_type type, const struct layout *layout) {
    int line = floor_log2((uint64_t)(LINE_BYTES / ir_bytes(type.elem)));
    return MIN(type.axis_bits[layout_row_axis(type, layout)], line);
}

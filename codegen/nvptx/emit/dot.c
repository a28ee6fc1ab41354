/* Dots: by wgmma, by mma.sync, or by plain multiply-adds. */
#include "base/map.h"
#include "codegen/nvptx/banks.h"
#include "codegen/nvptx/emit/ptx.h"
#include "codegen/nvptx/fragments.h"

enum {
    WIDEST_WGMMA_BITS = 8,
    WGMMA_DEPTH_BYTES = 32,
    CORE_ROWS = 8,
    FMA_TRIP_BITS = 8, /* a trip of the plain loop has up to 2^this multiply-adds */
    WARPGROUP_THREAD_BITS = 7
};

static const char *type_name(enum ir_elem elem) {
    static const char *const names[IR_ELEM_COUNT] = {
        [IR_I8] = "s8",       [IR_U8] = "u8",       [IR_I32] = "s32",
        [IR_F8E4M3] = "e4m3", [IR_F8E5M2] = "e5m2", [IR_F16] = "f16",
        [IR_BF16] = "bf16",   [IR_F32] = "f32",     [IR_F64] = "f64"};
    return names[elem];
}

/* As in ".f32.f16.f16". */
static const char *type_names(struct lowering *l, const struct ir_op *op) {
    enum ir_elem a = op->operands[DOT_A]->type.elem;
    enum ir_elem b = op->operands[DOT_B]->type.elem;
    return arena_format(l->llvm->arena, ".%s.%s.%s", type_name(op->results[0]->type.elem),
                        a == IR_F32 ? "tf32" : type_name(a), b == IR_F32 ? "tf32" : type_name(b));
}

static uint32_t depth_of(const struct ir_op *op) {
    struct ir_type a = op->operands[DOT_A]->type;
    return (uint32_t)ir_size(a, a.rank - 1);
}

/* Adds the words of one instruction's a or b, and returns how many. */
static int add_fragment(struct lowering *l, struct ptx *ptx, const struct ir_op *op,
                        enum dot_operand operand, uint32_t c_index, uint32_t k,
                        struct mma_shape shape) {
    const struct ir_value *tile = op->operands[operand];
    uint32_t neighbours = (uint32_t)MAX(4 / ir_bytes(tile->type.elem), 1);
    uint32_t lower_rows = operand == DOT_A && shape.m > 3 ? CORE_ROWS : 0;
    struct bit_list word = {0};
    bit_list_add(&word, dot_source(op, operand, 0, neighbours - 1));
    int before = ptx->inputs.count;
    for (uint32_t part = 0; part < 1U << shape.k; part += 4 * neighbours) {
        EACH_SUBSET (row, lower_rows) {
            uint32_t index =
                dot_source(op, operand, c_index | dot_index(op, DOT_C, 0, row, 0), k + part);
            ptx_add(l, ptx, pack_registers(l, tile, index, &word).values, 1);
        }
    }
    return ptx->inputs.count - before;
}

/* The index of register `n` of an instruction's accumulator. */
static uint32_t accumulator_index(const struct ir_op *op, uint32_t c_index, int n) {
    uint32_t place = (uint32_t)n;
    return c_index |
           dot_index(op, DOT_C, 0, place & 2 ? CORE_ROWS : 0, (place & 1) | place / 4 * 8);
}

static struct ptx accumulator(struct lowering *l, const struct ir_op *op, uint32_t c_index,
                              int count) {
    struct ptx ptx = {.result_count = count,
                      .result_type = llvm_type_of(l->llvm, op->results[0]->type.elem),
                      .results = NEW_ARRAY(l->llvm->arena, LLVMValueRef, count)};
    for (int n = 0; n < count; n++)
        ptx.results[n] = get(l, op->operands[DOT_C], accumulator_index(op, c_index, n));
    return ptx;
}

static void keep_accumulator(struct lowering *l, const struct ir_op *op, uint32_t c_index,
                             const struct ptx *ptx) {
    for (int n = 0; n < ptx->result_count; n++)
        set(l, op->results[0], accumulator_index(op, c_index, n), ptx->results[n]);
}

/* Depth is the outer loop, so that neighbouring instructions are independent. */
static void lower_mma(struct lowering *l, const struct ir_op *op) {
    struct mma_shape shape = mma_shape_of(l->gpu, op->operands[DOT_A]->type.elem);
    int count = 1 << (shape.m + shape.n - LANE_BITS);
    uint32_t repeats = slots_of(op->results[0]) & ~accumulator_index(op, 0, count - 1);
    struct ptx *sums = NEW_ARRAY(l->llvm->arena, struct ptx, 1 << count_bits(repeats));
    const char *qualifiers =
        arena_format(l->llvm->arena, ".m%dn%dk%d.row.col%s.%s", 1 << shape.m, 1 << shape.n,
                     1 << shape.k, type_names(l, op), type_name(op->results[0]->type.elem));
    for (uint32_t k = 0; k < depth_of(op); k += 1U << shape.k) {
        EACH_SUBSET (index, repeats) {
            struct ptx *sum = &sums[gather_bits(index, repeats)];
            if (!k)
                *sum = accumulator(l, op, index, count);
            struct ptx ptx = *sum;
            ptx.form = PTX_MMA;
            ptx.qualifiers = qualifiers;
            ptx.vectors[0] = add_fragment(l, &ptx, op, DOT_A, index, k, shape);
            ptx.vectors[1] = add_fragment(l, &ptx, op, DOT_B, index, k, shape);
            ptx.vectors[2] = count;
            ptx_add(l, &ptx, sum->results, count);
            ptx_emit(l, &ptx);
            keep_accumulator(l, op, index, &ptx);
        }
    }
}

/* An operand in shared memory, as this thread addresses it. */
struct matrix {
    const struct ir_op *op;
    enum dot_operand operand;
    uint32_t offsets[IR_MAX_INDEX_BITS];
    LLVMValueRef base, varying;
    uint32_t span; /* the bits that `varying` may have */
};

static uint32_t offset_in(const struct matrix *m, uint32_t c_index, uint32_t k) {
    return linear_apply(m->offsets, IR_MAX_INDEX_BITS, dot_source(m->op, m->operand, c_index, k));
}

/* Threads below bit `first` are left to the instruction. */
static struct matrix matrix_of(struct lowering *l, const struct ir_op *op, enum dot_operand operand,
                               int first) {
    const struct ir_value *view = op->operands[operand];
    struct matrix m = {.op = op, .operand = operand, .base = scalar_of(l, view)};
    shared_offsets(view->layout, ir_bytes(view->type.elem), m.offsets);
    uint32_t threads[LANE_BITS + MAX_WARP_BITS] = {0};
    for (int i = first; i < l->gpu->thread_bits; i++)
        threads[i] = offset_in(&m, op->results[0]->layout->threads[i], 0);
    m.varying = bits_apply(l, first ? l->first_lane : l->thread, threads, l->gpu->thread_bits);
    m.span = linear_span(threads, l->gpu->thread_bits);
    return m;
}

/* An operand, as one trip of the loop of multiply-adds reads it. */
struct factors {
    const struct matrix *matrix;
    uint32_t slots;       /* those of the result that tell its elements apart */
    LLVMValueRef varying; /* the thread's part of each address, and the trip's */
    uint32_t span;
    uint32_t vector_bytes;
    struct map vectors; /* a fixed offset -> the elements that were loaded from it */
};

/* Whether a trip that reads one element also reads the one `distance` bytes from it. */
static bool reads_neighbour(const struct factors *f, int trip_bits, uint32_t distance) {
    bool reads = false;
    for (int bit = 0; bit < trip_bits; bit++)
        reads |= offset_in(f->matrix, 0, 1U << bit) == distance;
    EACH_BIT (bit, f->slots)
        reads |= offset_in(f->matrix, 1U << bit, 0) == distance;
    return reads && !(f->span & distance);
}

static struct factors start_trip(struct lowering *l, const struct matrix *m, LLVMValueRef trip,
                                 int trip_bits) {
    const struct ir_value *result = m->op->results[0];
    uint32_t ignored = ir_axis_mask(result->type, result->type.rank - 1 - (int)m->operand);
    uint32_t depths[IR_MAX_INDEX_BITS] = {0};
    int depth_bits = floor_log2(depth_of(m->op)) - trip_bits;
    for (int bit = 0; bit < depth_bits; bit++)
        depths[bit] = offset_in(m, 0, 1U << (trip_bits + bit));
    struct factors f = {
        .matrix = m,
        .slots = slots_of(result) & ~ignored,
        .varying = BUILD(l->llvm, Xor, m->varying, bits_apply(l, trip, depths, depth_bits)),
        .span = m->span | linear_span(depths, depth_bits),
        .vector_bytes = (uint32_t)ir_bytes(m->op->operands[m->operand]->type.elem),
    };
    while (f.vector_bytes < VECTOR_BYTES && reads_neighbour(&f, trip_bits, f.vector_bytes))
        f.vector_bytes *= 2;
    return f;
}

/* What the result's element `index` is multiplied by, `k` steps into the trip. */
static LLVMValueRef factor_for(struct lowering *l, struct factors *f, uint32_t index, uint32_t k) {
    const struct matrix *m = f->matrix;
    enum ir_elem elem = m->op->operands[m->operand]->type.elem;
    int count = (int)f->vector_bytes / ir_bytes(elem);
    uint32_t offset = offset_in(m, index & f->slots, k);
    uint32_t start = offset & -f->vector_bytes;
    void **slot = map_slot(l->llvm->arena, &f->vectors, &start, sizeof start);
    LLVMValueRef *elements = *slot;
    if (!elements) {
        *slot = elements = NEW_ARRAY(l->llvm->arena, LLVMValueRef, count);
        struct words words = words_for(l, elem, count);
        shared_load(l, shared_address(l, m->base, f->varying, f->span, start), &words);
        unpack(l, &words, elem, elements, count);
        for (int i = 0; i < count; i++)
            elements[i] =
                llvm_cast(l->llvm, elements[i], elem, m->op->results[0]->type.elem, false);
    }
    return elements[(offset - start) / (uint32_t)ir_bytes(elem)];
}

static void multiply_add(struct lowering *l, const struct ir_value *result, struct factors *factors,
                         uint32_t k) {
    struct llvm *llvm = l->llvm;
    EACH_SUBSET (index, slots_of(result)) {
        LLVMValueRef a = factor_for(l, &factors[DOT_A], index, k);
        LLVMValueRef b = factor_for(l, &factors[DOT_B], index, k);
        LLVMValueRef sum = get(l, result, index);
        set(l, result, index,
            ir_is_float(result->type.elem) ? llvm_intrinsic(llvm, "llvm.fma", VALUES(a, b, sum))
                                           : BUILD(llvm, Add, BUILD(llvm, Mul, a, b), sum));
    }
}

/* A loop over the depth, since unrolled it would be thousands of instructions. Each trip takes a
 * few steps, so that it can read along the depth in vectors. */
static void lower_fma(struct lowering *l, const struct ir_op *op) {
    struct llvm *llvm = l->llvm;
    const struct ir_value *result = op->results[0];
    uint32_t slots = slots_of(result);
    int trip_bits = MIN(floor_log2(depth_of(op)), MAX(FMA_TRIP_BITS - count_bits(slots), 0));
    struct matrix sides[] = {matrix_of(l, op, DOT_A, 0), matrix_of(l, op, DOT_B, 0)};
    LLVMValueRef *firsts = NEW_ARRAY(llvm->arena, LLVMValueRef, 1 << count_bits(slots));
    LLVMValueRef *sums = NEW_ARRAY(llvm->arena, LLVMValueRef, 1 << count_bits(slots));
    EACH_SUBSET (index, slots)
        firsts[gather_bits(index, slots)] = get(l, op->operands[DOT_C], index);
    LLVMBasicBlockRef blocks[] = {LLVMGetInsertBlock(llvm->builder), llvm_new_block(llvm)};
    LLVMBasicBlockRef after = llvm_new_block(llvm);
    LLVMBuildBr(llvm->builder, blocks[1]);
    LLVMPositionBuilderAtEnd(llvm->builder, blocks[1]);
    LLVMValueRef trip = BUILD(llvm, Phi, llvm->i32);
    EACH_SUBSET (index, slots) {
        sums[gather_bits(index, slots)] = BUILD(llvm, Phi, llvm_type_of(llvm, result->type.elem));
        set(l, result, index, sums[gather_bits(index, slots)]);
    }
    struct factors factors[2];
    for (int side = DOT_A; side <= DOT_B; side++)
        factors[side] = start_trip(l, &sides[side], trip, trip_bits);
    for (uint32_t k = 0; k < 1U << trip_bits; k++)
        multiply_add(l, result, factors, k);
    EACH_SUBSET (index, slots) {
        uint32_t n = gather_bits(index, slots);
        LLVMAddIncoming(sums[n], (LLVMValueRef[]){firsts[n], get(l, result, index)}, blocks, 2);
    }
    LLVMValueRef next = llvm_with(llvm, LLVMAdd, trip, 1);
    LLVMAddIncoming(trip, (LLVMValueRef[]){llvm_i32(llvm, 0), next}, blocks, 2);
    LLVMBuildCondBr(llvm->builder, llvm_test(llvm, LLVMIntULT, next, depth_of(op) >> trip_bits),
                    blocks[1], after);
    LLVMPositionBuilderAtEnd(llvm->builder, after);
}

void lower_dot(struct lowering *l, const struct ir_op *op) {
    if (gpu_buffer_of(op->operands[DOT_B]))
        lower_fma(l, op);
    else
        lower_mma(l, op);
}

static bool is_transposed(const struct ir_op *op, enum dot_operand operand) {
    const struct ir_value *view = op->operands[operand];
    return layout_row_axis(view->type, view->layout) == (operand == DOT_A ? 0 : 1);
}

/* A matrix descriptor holds, in units of 16 bytes, the address, the distance to the next piece of a
 * row that was cut, and the distance to the next 8 rows; and then the width of the swizzle. */
static LLVMValueRef descriptor(struct lowering *l, const struct matrix *m) {
    struct llvm *llvm = l->llvm;
    const struct ir_value *view = m->op->operands[m->operand];
    int axis = layout_row_axis(view->type, view->layout);
    uint64_t row_bytes = (uint64_t)ir_bytes(view->type.elem)
                         << layout_row_bits(view->type, view->layout);
    uint64_t piece = is_transposed(m->op, m->operand)
                         ? row_bytes * (uint64_t)ir_size(view->type, !axis)
                         : VECTOR_BYTES;
    uint64_t swizzle = 1 + (uint64_t)floor_log2(LINE_BYTES / row_bytes);
    uint64_t fields =
        (piece >> 4 & 0x3fff) << 16 | (CORE_ROWS * row_bytes >> 4) << 32 | swizzle << 62;
    LLVMValueRef address = llvm_with(llvm, LLVMLShr, BUILD(llvm, Add, m->base, m->varying), 4);
    address = llvm_with(llvm, LLVMAnd, address, 0x3fff);
    return llvm_with(llvm, LLVMOr, llvm_resize(llvm, address, llvm->i64, false), (int64_t)fields);
}

static const char *wgmma_tail(struct lowering *l, const struct ir_op *op, bool accumulates) {
    enum ir_elem elem = op->operands[DOT_A]->type.elem;
    struct text tail = {.arena = l->llvm->arena};
    text_format(&tail, ir_is_float(elem) ? "%d, 1, 1" : "%d", accumulates);
    for (int side = DOT_A; ir_bytes(elem) == 2 && side <= DOT_B; side++)
        if (gpu_buffer_of(op->operands[side]))
            text_format(&tail, ", %d", is_transposed(op, side));
    return text_string(&tail);
}

/* The instructions for the accumulator at `index`, with all of their inputs ready. */
static void plan_wgmmas(struct lowering *l, const struct ir_op *op, uint32_t index, int columns,
                        struct ptx *steps) {
    struct mma_shape shape = mma_shape_of(l->gpu, op->operands[DOT_A]->type.elem);
    struct ptx sum = accumulator(l, op, index, columns / 2);
    sum.form = PTX_WGMMA;
    sum.qualifiers =
        arena_format(l->llvm->arena, ".m64n%dk%d%s", columns, 1 << shape.k, type_names(l, op));
    for (uint32_t step = 0; step < depth_of(op) >> shape.k; step++) {
        steps[step] = sum;
        steps[step].updates = step || !ir_is_constant(op->operands[DOT_C], 0);
        steps[step].tail = wgmma_tail(l, op, steps[step].updates);
        steps[step].vectors[0] = 1;
        if (!gpu_buffer_of(op->operands[DOT_A]))
            steps[step].vectors[0] =
                add_fragment(l, &steps[step], op, DOT_A, index, step << shape.k, shape);
    }
    for (int side = DOT_A; side <= DOT_B; side++) {
        if (!gpu_buffer_of(op->operands[side]))
            continue;
        struct matrix m = matrix_of(l, op, side, WARPGROUP_THREAD_BITS);
        LLVMValueRef first = descriptor(l, &m);
        for (uint32_t step = 0; step < depth_of(op) >> shape.k; step++)
            ptx_add(l, &steps[step],
                    VALUES(llvm_with(l->llvm, LLVMAdd, first,
                                     offset_in(&m, index, step << shape.k) >> 4)));
    }
}

/* Nothing may touch the registers between the fence and the commit, so all is planned first. */
void lower_wgmma(struct lowering *l, const struct ir_op *op) {
    const struct ir_value *result = op->results[0];
    uint32_t held = layout_thread_mask(result->layout) & ~(CORE_ROWS - 1U);
    int columns = 1 << MIN(MIN(result->type.axis_bits[1], trailing_zeros(held)), WIDEST_WGMMA_BITS);
    uint32_t repeats = slots_of(result) & ~accumulator_index(op, 0, columns / 2 - 1);
    size_t count =
        depth_of(op) * (size_t)ir_bytes(op->operands[DOT_A]->type.elem) / WGMMA_DEPTH_BYTES;
    struct ptx *steps = NEW_ARRAY(l->llvm->arena, struct ptx, count << count_bits(repeats));
    EACH_SUBSET (index, repeats)
        plan_wgmmas(l, op, index, columns, steps + count * gather_bits(index, repeats));
    ptx_emit(l, &(struct ptx){.form = PTX_WGMMA_FENCE});
    EACH_SUBSET (index, repeats) {
        const struct ptx *first = steps + count * gather_bits(index, repeats);
        for (size_t step = 0; step < count; step++)
            ptx_emit(l, first + step);
        keep_accumulator(l, op, index, first);
    }
    ptx_emit(l, &(struct ptx){.form = PTX_WGMMA_COMMIT});
}

/* The wait claims to change the accumulators, so that nothing that reads them moves above it. */
void lower_wgmma_wait(struct lowering *l, const struct ir_op *op) {
    struct ptx wait = {.form = PTX_WGMMA_WAIT, .updates = true};
    wait.tail = arena_format(l->llvm->arena, "%d", (int)op->attr.number);
    if (!op->result_count)
        ptx_emit(l, &wait);
    for (int i = 0; i < op->result_count; i++) {
        uint32_t slots = slots_of(op->results[i]);
        wait.result_count = 1 << count_bits(slots);
        wait.result_type = llvm_type_of(l->llvm, op->results[i]->type.elem);
        wait.results = NEW_ARRAY(l->llvm->arena, LLVMValueRef, wait.result_count);
        EACH_SUBSET (index, slots)
            wait.results[gather_bits(index, slots)] = get(l, op->operands[i], index);
        ptx_emit(l, &wait);
        EACH_SUBSET (index, slots)
            set(l, op->results[i], index, wait.results[gather_bits(index, slots)]);
    }
}

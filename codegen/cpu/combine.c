/* The ops that run a region on elements: reductions, scans and maps.
 *
 * The input is read in chunks, so the index bits of the axis fall in two parts: those that tell
 * lanes apart, which shuffles deal with, and those that tell chunks apart, which an inner loop
 * runs over. A region of plain arithmetic runs on whole vectors; any other has chunks of one. */
#include "codegen/cpu/emit.h"

enum {
    /* A short region combines this many chunks (log2) as a tree before it meets the running total,
     * so that the processor need not wait for each step, and sums lose fewer digits. */
    TREE_BITS = 2,
    SHORT_REGION = 6
};

struct walk {
    struct cpu *cpu;
    const struct ir_op *op;
    const struct ir_block *region;
    int count; /* of tiles */
    int bits, lane_bits;
    int axis_lanes;            /* the axis's bits of a lane's number, as a mask */
    int step_shift, step_bits; /* the axis's other index bits */
    int region_size;           /* or -1 if it is not plain arithmetic */
};

static int plain_size(const struct ir_block *region) {
    int size = 0;
    for (const struct ir_op *op = region->first; op != region->last; op = op->next, size++)
        if (!ir_has_trait(op, IR_ELEMENTWISE | IR_REARRANGES) || cpu_bits(op->results[0]) != 0 ||
            op->opcode == IR_PICK)
            return -1;
    return size;
}

static struct walk plan_walk(struct cpu *cpu, const struct ir_op *op) {
    struct walk walk = {.cpu = cpu, .op = op, .region = op->regions[0], .count = op->operand_count};
    struct ir_type type = op->operands[0]->type;
    walk.region_size = plain_size(walk.region);
    walk.bits = ir_index_bits(type);
    walk.lane_bits = walk.region_size < 0 ? 0 : cpu_lane_bits(cpu, walk.bits);
    uint32_t axis = op->opcode == IR_MAP ? 0 : ir_axis_mask(type, op->attr.axis);
    uint32_t steps = axis & ~(uint32_t)low_bits(walk.lane_bits);
    walk.axis_lanes = (int)(axis ^ steps);
    walk.step_shift = steps ? trailing_zeros(steps) : walk.lane_bits;
    walk.step_bits = __builtin_popcount(steps);
    return walk;
}

static LLVMValueRef *new_values(const struct walk *walk, int count) {
    return NEW_ARRAY(walk->cpu->llvm->arena, LLVMValueRef, count);
}

/* A value of the region, which has its lanes already, or a scalar from outside it. */
static LLVMValueRef in_lanes(const struct walk *walk, const struct ir_value *value, int lanes) {
    LLVMValueRef held = cpu_slot(walk->cpu, value)->value;
    return ir_home(value) == walk->region ? held : llvm_splat(walk->cpu->llvm, held, lanes);
}

static void run_plain(const struct walk *walk, int lanes) {
    for (const struct ir_op *op = walk->region->first; op != walk->region->last; op = op->next) {
        LLVMValueRef operands[MATH_MAX_OPERANDS] = {0};
        for (int i = 0; i < op->operand_count; i++)
            operands[i] = in_lanes(walk, op->operands[i], lanes);
        cpu_slot(walk->cpu, op->results[0])->value =
            ir_has_trait(op, IR_REARRANGES)
                ? operands[0]
                : llvm_elementwise(walk->cpu->llvm, op, operands, lanes);
    }
}

static void forget_results(struct ir_op *op, void *cpu) {
    for (int i = 0; i < op->result_count; i++)
        *cpu_slot(cpu, op->results[i]) = (struct slot){0};
}

/* Runs the region, and returns what it yields. A map has no `right`. */
static LLVMValueRef *apply(const struct walk *walk, LLVMValueRef *left, LLVMValueRef *right) {
    struct cpu *cpu = walk->cpu;
    int lanes = llvm_lanes(LLVMTypeOf(left[0]));
    for (int i = 0; i < walk->region->arguments.count; i++)
        cpu_slot(cpu, walk->region->arguments.items[i])->value =
            i < walk->count ? left[i] : right[i - walk->count];
    if (walk->region_size >= 0) {
        run_plain(walk, lanes);
    } else {
        ir_walk(walk->op->regions[0], forget_results, cpu);
        cpu_emit_ops(cpu, walk->region);
        cpu_close_level(cpu);
    }
    const struct ir_op *yield = walk->region->last;
    LLVMValueRef *results = new_values(walk, yield->operand_count);
    for (int i = 0; i < yield->operand_count; i++)
        results[i] = in_lanes(walk, yield->operands[i], lanes);
    return results;
}

static LLVMValueRef *read_chunks(const struct walk *walk, LLVMValueRef index) {
    struct point point = cpu_chunk(index, walk->bits, walk->lane_bits);
    LLVMValueRef *chunks = new_values(walk, walk->count);
    for (int i = 0; i < walk->count; i++)
        chunks[i] = cpu_evaluate(walk->cpu, walk->op->operands[i], &point);
    return chunks;
}

static void write_chunks(const struct walk *walk, LLVMValueRef index, LLVMValueRef *chunks) {
    for (int i = 0; i < walk->op->result_count; i++)
        cpu_write(walk->cpu, cpu_slot(walk->cpu, walk->op->results[i])->storage, index, chunks[i]);
}

static LLVMValueRef *shuffle_all(const struct walk *walk, LLVMValueRef *chunks, const int *sources,
                                 int lanes) {
    LLVMValueRef *shuffled = new_values(walk, walk->count);
    for (int i = 0; i < walk->count; i++)
        shuffled[i] = cpu_shuffle(walk->cpu, chunks[i], sources, lanes);
    return shuffled;
}

/* Runs `line` for each row of chunks along the axis. It gets the row's number, and the index of
 * its first chunk. */
static void each_line(struct cpu *cpu, const struct ir_op *op,
                      void (*line)(const struct walk *, LLVMValueRef number, LLVMValueRef start)) {
    struct llvm *llvm = cpu->llvm;
    struct walk walk = plan_walk(cpu, op);
    for (int i = 0; i < op->result_count; i++)
        cpu_result_storage(cpu, op->results[i]);
    int start_time = ++cpu->time;
    struct loop loop =
        cpu_loop_begin(cpu, 0, 1 << (walk.bits - walk.step_bits), 1 << walk.lane_bits);
    int64_t below = (int64_t)low_bits(walk.step_shift);
    LLVMValueRef low = llvm_with(llvm, LLVMAnd, loop.counter, below);
    LLVMValueRef high = llvm_with(llvm, LLVMAnd, loop.counter, ~below);
    line(&walk, loop.counter, BUILD(llvm, Or, llvm_with(llvm, LLVMShl, high, walk.step_bits), low));
    cpu_loop_end(cpu, &loop);
    cpu_keep_buffers_through(cpu, start_time);
    cpu_finish_results(cpu, op);
}

static LLVMValueRef index_of_step(const struct walk *walk, LLVMValueRef start, LLVMValueRef step) {
    struct llvm *llvm = walk->cpu->llvm;
    return BUILD(llvm, Add, start, llvm_with(llvm, LLVMShl, step, walk->step_shift));
}

/* A running total is a variable for each tile. */
static void set_total(const struct walk *walk, LLVMValueRef *total, LLVMValueRef *chunks) {
    for (int i = 0; i < walk->count; i++) {
        if (!total[i])
            total[i] = llvm_variable(walk->cpu->llvm, LLVMTypeOf(chunks[i]));
        LLVMBuildStore(walk->cpu->llvm->builder, chunks[i], total[i]);
    }
}

static LLVMValueRef *get_total(const struct walk *walk, LLVMValueRef *total) {
    LLVMValueRef *chunks = new_values(walk, walk->count);
    for (int i = 0; i < walk->count; i++)
        chunks[i] = BUILD(walk->cpu->llvm, Load2, LLVMGetAllocatedType(total[i]), total[i]);
    return chunks;
}

static LLVMValueRef *reduce_tree(const struct walk *walk, LLVMValueRef index, int depth) {
    if (depth == 0)
        return read_chunks(walk, index);
    LLVMValueRef middle = index_of_step(walk, index, llvm_i64(walk->cpu->llvm, 1 << (depth - 1)));
    LLVMValueRef *left = reduce_tree(walk, index, depth - 1);
    return apply(walk, left, reduce_tree(walk, middle, depth - 1));
}

/* Combines the lanes that differ in `bit`, which leaves half as many. */
static LLVMValueRef *fold_lanes(const struct walk *walk, LLVMValueRef *chunks, int bit) {
    int lanes = llvm_lanes(LLVMTypeOf(chunks[0])) / 2;
    int below = (1 << bit) - 1;
    int clear[CPU_MAX_LANES] = {0};
    int set[CPU_MAX_LANES] = {0};
    for (int lane = 0; lane < lanes; lane++) {
        clear[lane] = (lane & ~below) << 1 | (lane & below);
        set[lane] = clear[lane] | 1 << bit;
    }
    LLVMValueRef *left = shuffle_all(walk, chunks, clear, lanes);
    return apply(walk, left, shuffle_all(walk, chunks, set, lanes));
}

static void reduce_line(const struct walk *walk, LLVMValueRef number, LLVMValueRef start) {
    bool is_short = walk->region_size >= 0 && walk->region_size <= SHORT_REGION;
    int depth = is_short ? MIN(TREE_BITS, walk->step_bits) : 0;
    LLVMValueRef *chunks = reduce_tree(walk, start, depth);
    if (depth < walk->step_bits) {
        LLVMValueRef *total = new_values(walk, walk->count);
        set_total(walk, total, chunks);
        struct loop loop = cpu_loop_begin(walk->cpu, 1 << depth, 1 << walk->step_bits, 1 << depth);
        chunks = reduce_tree(walk, index_of_step(walk, start, loop.counter), depth);
        chunks = apply(walk, get_total(walk, total), chunks);
        set_total(walk, total, chunks);
        cpu_loop_end(walk->cpu, &loop);
    }
    for (int bit = walk->lane_bits - 1; bit >= 0; bit--)
        if (walk->axis_lanes >> bit & 1)
            chunks = fold_lanes(walk, chunks, bit);
    int folded = __builtin_popcount((unsigned)walk->axis_lanes);
    write_chunks(walk, llvm_with(walk->cpu->llvm, LLVMLShr, number, folded), chunks);
}

void cpu_emit_reduce(struct cpu *cpu, const struct ir_op *op) {
    each_line(cpu, op, reduce_line);
}

static bool is_reversed(const struct walk *walk) {
    return walk->op->attr.flags & IR_REVERSE;
}

/* Each lane gets the one that a scan reaches last, of those that differ from it only in `span`;
 * but across `other`. */
static LLVMValueRef *last_of_span(const struct walk *walk, LLVMValueRef *chunks, int span,
                                  int other) {
    int lanes = 1 << walk->lane_bits;
    int sources[CPU_MAX_LANES] = {0};
    for (int lane = 0; lane < lanes; lane++)
        sources[lane] = (is_reversed(walk) ? lane & ~span : lane | span) ^ other;
    return shuffle_all(walk, chunks, sources, lanes);
}

/* Doubles the scanned stretches at each bit: the later half takes in the end of the earlier. */
static LLVMValueRef *scan_lanes(const struct walk *walk, LLVMValueRef *chunks) {
    for (int bit = 0; bit < walk->lane_bits; bit++) {
        if (!(walk->axis_lanes >> bit & 1))
            continue;
        int span = walk->axis_lanes & ((1 << bit) - 1);
        LLVMValueRef *joined = apply(walk, last_of_span(walk, chunks, span, 1 << bit), chunks);
        LLVMValueRef later = cpu_lanes_with_bit(walk->cpu, 1 << walk->lane_bits, bit);
        if (is_reversed(walk))
            later = BUILD(walk->cpu->llvm, Not, later);
        for (int i = 0; i < walk->count; i++)
            chunks[i] = BUILD(walk->cpu->llvm, Select, later, joined[i], chunks[i]);
    }
    return chunks;
}

static void scan_step(const struct walk *walk, LLVMValueRef start, LLVMValueRef step,
                      LLVMValueRef *total) {
    if (is_reversed(walk))
        step = llvm_with(walk->cpu->llvm, LLVMXor, step, (int64_t)low_bits(walk->step_bits));
    LLVMValueRef index = index_of_step(walk, start, step);
    LLVMValueRef *chunks = scan_lanes(walk, read_chunks(walk, index));
    if (total[0])
        chunks = apply(walk, get_total(walk, total), chunks);
    write_chunks(walk, index, chunks);
    set_total(walk, total, last_of_span(walk, chunks, walk->axis_lanes, 0));
}

static void scan_line(const struct walk *walk, LLVMValueRef number, LLVMValueRef start) {
    (void)number;
    LLVMValueRef *total = new_values(walk, walk->count);
    scan_step(walk, start, llvm_i64(walk->cpu->llvm, 0), total);
    if (walk->step_bits) {
        struct loop loop = cpu_loop_begin(walk->cpu, 1, 1 << walk->step_bits, 1);
        scan_step(walk, start, loop.counter, total);
        cpu_loop_end(walk->cpu, &loop);
    }
}

void cpu_emit_scan(struct cpu *cpu, const struct ir_op *op) {
    each_line(cpu, op, scan_line);
}

static void map_line(const struct walk *walk, LLVMValueRef number, LLVMValueRef start) {
    write_chunks(walk, number, apply(walk, read_chunks(walk, start), NULL));
}

void cpu_emit_map(struct cpu *cpu, const struct ir_op *op) {
    each_line(cpu, op, map_line);
}

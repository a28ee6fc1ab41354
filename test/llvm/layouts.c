/* The GPU's lowering, over layouts that no heuristic would choose. Each trial loads a tile in a
 * random layout, converts, reduces or scans it, and stores every replica of the result. The
 * simulator watches for races. LAYOUTS_COUNT sets how many trials of each kind. */
#include "codegen/nvptx/banks.h"
#include "codegen/nvptx/emit/lower.h"
#include "test/sim/api.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum {
    DEFAULT_COUNT = 150,
    MOST_SLOT_BITS = 4,
    MOST_THREAD_BITS = LANE_BITS + 3,
    LARGEST_TILE = 8 << 10,
    MOST_BYTES = 2 * 8 << (MOST_SLOT_BITS + MOST_THREAD_BITS),
    SHARED_LIMIT = 48 << 10,
    BANKS = 32
};

struct trial {
    unsigned seed;
    enum ir_opcode opcode;
    bool is_pair, is_reversed; /* a pair folds by another rule, which for a scan does not commute */
    struct ir_type type;       /* of rank 3; a fold is along the middle axis */
    int replicas, result_count;
    int conflict;
    struct arena arena;
    struct backend_job job;
    struct gpu gpu;
    struct ir_builder b;
    struct text ptx;
};

static int below(struct trial *t, int limit) {
    return rand_r(&t->seed) % limit;
}

static void start(struct trial *t, unsigned seed, enum ir_opcode opcode) {
    static const enum ir_elem elems[] = {IR_U8, IR_U16, IR_U16, IR_U32, IR_U64};
    *t = (struct trial){.seed = seed * 2654435761U, .opcode = opcode};
    t->is_pair = opcode != IR_CONVERT && below(t, 2);
    t->is_reversed = opcode == IR_SCAN && below(t, 2);
    t->job.symbol = "trial";
    t->job.options.shared_limit = SHARED_LIMIT;
    t->gpu = (struct gpu){.arena = &t->arena, .job = &t->job, .arch = below(t, 2) ? 90 : 80};
    t->gpu.thread_bits = LANE_BITS + below(t, MOST_THREAD_BITS - LANE_BITS + 1);
    t->job.record =
        (struct launch_record){.threads = 1U << t->gpu.thread_bits, .grid_limit = {1, 1, 1}};
    t->type = (struct ir_type){.elem = (uint8_t)elems[below(t, COUNT_OF(elems))], .rank = 3};
    int bits = t->gpu.thread_bits + MOST_SLOT_BITS - below(t, 8);
    for (bits = MIN(bits, floor_log2(LARGEST_TILE / ir_bytes(t->type.elem))); bits > 0; bits--)
        t->type.axis_bits[below(t, 2) ? 1 : below(t, 3)]++;
}

/* Half of the time it is `model` with a few swaps, which is when data can stay within a warp. */
static const struct layout *random_layout(struct trial *t, const struct layout *model) {
    uint32_t bases[MOST_THREAD_BITS + MOST_SLOT_BITS] = {0};
    int threads = t->gpu.thread_bits;
    bool is_near = model && below(t, 2);
    for (int i = 0; i < threads + MOST_SLOT_BITS; i++) {
        if (is_near)
            bases[i] = i < threads ? model->threads[i] : model->slots[i - threads];
        else
            bases[i] = 1U << i & ir_index_mask(t->type);
    }
    for (int swaps = is_near ? 1 + below(t, 3) : 40; swaps; swaps--) {
        uint32_t *a = &bases[below(t, threads + MOST_SLOT_BITS)];
        uint32_t *b = &bases[below(t, threads + MOST_SLOT_BITS)];
        uint32_t kept = *a;
        *a = *b;
        *b = kept;
    }
    struct layout layout = {.slot_bits = MOST_SLOT_BITS};
    memcpy(layout.threads, bases, (size_t)threads * sizeof *bases);
    memcpy(layout.slots, bases + threads, MOST_SLOT_BITS * sizeof *bases);
    return layout_finish(&t->gpu, t->type, layout);
}

static struct ir_value *in(const struct layout *layout, struct ir_value *value) {
    value->layout = layout;
    return value;
}

/* A load, or a store of `values`, of the `nth` tile of a parameter. */
static struct ir_op *access_tile(struct trial *t, enum ir_opcode opcode, int nth,
                                 struct ir_value *values) {
    struct ir_builder *b = &t->b;
    const struct layout *layout = values->layout;
    struct ir_type type = values->type;
    struct ir_value *base = b->function->body->arguments.items[opcode == IR_STORE];
    base = ir_offset(b, base, ir_const(b, ir_scalar(IR_I32), (uint64_t)nth), ir_type_bytes(type));
    struct ir_value *indices = in(layout, ir_iota(b, ir_element_count(type)));
    indices = in(layout, ir_reshape(b, indices, type));
    struct ir_value *pointers =
        ir_offset(b, in(layout, ir_broadcast(b, base, type)), indices, ir_bytes(type.elem));
    struct ir_value *mask = in(layout, ir_const(b, ir_with_elem(type, IR_I1), 1));
    return ir_emit(b, opcode, IR_LIST(in(layout, pointers), mask, values));
}

/* Gives the tile a new first axis, along which its replicas lie. */
static void store_replicas(struct trial *t, int nth, struct ir_value *tile) {
    struct layout layout = *tile->layout;
    t->result_count = ir_element_count(tile->type);
    t->replicas = 1;
    EACH_BIT (thread, layout_threads_without(&layout, ~0U)) {
        layout.threads[thread] = (uint32_t)(t->result_count * t->replicas);
        t->replicas *= 2;
    }
    struct ir_type wide = ir_with_axis(tile->type, 0, t->replicas);
    tile = in(tile->layout, ir_reshape(&t->b, tile, ir_with_axis(tile->type, 0, 1)));
    access_tile(t, IR_STORE, nth,
                in(layout_finish(&t->gpu, wide, layout), ir_broadcast(&t->b, tile, wide)));
}

static void add_combiner(struct trial *t, struct ir_op *op) {
    struct ir_builder b = ir_inside(&t->b, ir_block_new(t->b.function));
    struct ir_value *x[4] = {0};
    for (int i = 0; i < 2 * op->operand_count; i++)
        x[i] = ir_add_argument(b.function, b.block, ir_scalar(t->type.elem));
    struct ir_value *sums[2] = {0};
    if (t->is_pair && op->opcode == IR_SCAN) {
        /* The pair (a, b) is the map from v to (a + 1) v + b, and a scan composes them. */
        struct ir_value *scale = ir_binary_int(&b, IR_ADD, x[0], 1);
        for (int i = 0; i < 2; i++)
            sums[i] = ir_binary(&b, IR_ADD, x[i], ir_binary(&b, IR_MUL, scale, x[2 + i]));
    } else {
        for (int i = 0; i < op->operand_count; i++)
            sums[i] = ir_binary(&b, i ? IR_XOR : IR_ADD, x[i], x[op->operand_count + i]);
    }
    ir_emit(&b, IR_YIELD, op->operand_count, sums);
    ir_add_region(op, b.block);
    op->attr.axis = 1;
    op->attr.flags = t->is_reversed ? IR_REVERSE : 0;
}

static void build(struct trial *t) {
    struct ir_function *function = t->gpu.function = ir_function_new(&t->arena, "trial");
    t->b = (struct ir_builder){.function = function, .block = function->body};
    ir_add_param(function, "source", IR_PTR, 16);
    ir_add_param(function, "target", IR_PTR, 16);
    const struct layout *layout = random_layout(t, NULL);
    struct ir_value *tiles[2];
    for (int i = 0; i <= t->is_pair; i++) {
        struct ir_op *load = access_tile(t, IR_LOAD, i, in(layout, ir_const(&t->b, t->type, 0)));
        tiles[i] = in(layout, ir_add_result(function, load, t->type));
    }
    struct ir_op *op = ir_emit(&t->b, t->opcode, 1 + t->is_pair, tiles);
    if (t->opcode == IR_CONVERT)
        layout = random_layout(t, layout);
    else
        add_combiner(t, op);
    if (t->opcode == IR_REDUCE)
        layout = layout_reduced(&t->gpu, t->type, 1, layout);
    struct ir_type type = t->opcode == IR_REDUCE ? ir_without_axis(t->type, 1) : t->type;
    for (int i = 0; i <= t->is_pair; i++)
        store_replicas(t, i, in(layout, ir_add_result(function, op, type)));
    ir_emit(&t->b, IR_YIELD, 0, NULL);
}

static void compile(struct llvm *llvm, void *data) {
    struct trial *t = data;
    build(t);
    ir_verify(t->gpu.function);
    gpu_allocate_shared(&t->gpu);
    gpu_analyse(&t->gpu);
    struct lowering lowering = {.gpu = &t->gpu, .llvm = llvm};
    struct llvm_target target = gpu_target(&lowering);
    llvm->target = &target;
    llvm_set_machine(llvm, "nvptx64-nvidia-cuda", t->gpu.arch == 90 ? "sm_90" : "sm_80", "+ptx80",
                     LLVMCodeGenLevelNone);
    lower_function(&lowering);
    llvm_verify(llvm);
    t->ptx.arena = &t->arena;
    llvm_emit(llvm, LLVMAssemblyFile, &t->ptx);
}

static uint8_t source[MOST_BYTES], target[MOST_BYTES];

static uint64_t element(const struct trial *t, const uint8_t *array, int i) {
    uint64_t bits = 0;
    memcpy(&bits, array + i * ir_bytes(t->type.elem), (size_t)ir_bytes(t->type.elem));
    return bits;
}

/* Element `i` of result `nth`. */
static uint64_t expected(const struct trial *t, int nth, int i) {
    int inner = ir_size(t->type, 2);
    int length = ir_size(t->type, 1);
    if (t->opcode == IR_CONVERT)
        return element(t, source, i);
    int outer = i / inner / (t->opcode == IR_SCAN ? length : 1);
    int last = t->opcode == IR_SCAN ? i / inner % length : length - 1;
    uint64_t sums[2] = {0};
    for (int k = t->is_reversed ? length - 1 : 0;; k += t->is_reversed ? -1 : 1) {
        int place = (outer * length + k) * inner + i % inner;
        uint64_t a = element(t, source, place);
        uint64_t b = element(t, source, ir_element_count(t->type) + place);
        uint64_t scale = t->is_pair && t->opcode == IR_SCAN ? sums[0] + 1 : 1;
        sums[1] = t->opcode == IR_SCAN ? sums[1] + scale * b : sums[1] ^ b;
        sums[0] += scale * a;
        if (k == last)
            return sums[nth] & low_bits(ir_width(t->type.elem));
    }
}

static void launch(struct trial *t) {
    size_t source_bytes = 2 * (size_t)ir_type_bytes(t->type);
    size_t target_bytes = 2 * (size_t)(t->result_count * t->replicas * ir_bytes(t->type.elem));
    /* Even values keep a scan's scales odd, so that their product never wraps to 0. */
    for (size_t i = 0; i < source_bytes; i++)
        source[i] = (uint8_t)(2 * below(t, 128));
    CUdeviceptr buffers[2];
    CUmodule module;
    CUfunction function;
    assert_int_equal(cuMemAlloc_v2(&buffers[0], source_bytes), 0);
    assert_int_equal(cuMemAlloc_v2(&buffers[1], target_bytes), 0);
    assert_int_equal(cuMemcpyHtoD_v2(buffers[0], source, source_bytes), 0);
    assert_int_equal(cuModuleLoadData(&module, text_string(&t->ptx)), 0);
    assert_int_equal(cuModuleGetFunction(&function, module, "trial"), 0);
    assert_int_equal(cuLaunchKernel(function, 1, 1, 1, t->job.record.threads, 1, 1,
                                    t->job.record.shared_bytes, NULL,
                                    (void *[]){&buffers[0], &buffers[1]}, NULL),
                     0);
    assert_int_equal(cuMemcpyDtoH_v2(target, buffers[1], target_bytes), 0);
    cuModuleUnload(module);
    cuMemFree_v2(buffers[0]);
    cuMemFree_v2(buffers[1]);
}

static bool is_right(const struct trial *t, int nth) {
    for (int i = 0; i < t->result_count; i++) {
        uint64_t want = expected(t, nth, i);
        for (int replica = 0; replica < t->replicas; replica++)
            if (element(t, target, (nth * t->replicas + replica) * t->result_count + i) != want)
                return false;
    }
    return true;
}

static void run_trials(enum ir_opcode opcode) {
    const char *wanted = getenv("LAYOUTS_COUNT");
    for (int seed = 0; seed < (wanted ? atoi(wanted) : DEFAULT_COUNT); seed++) {
        struct trial t;
        start(&t, (unsigned)seed, opcode);
        kiln_status status = llvm_run(compile, &t);
        if (status == KILN_OK)
            launch(&t);
        arena_release(&t.arena);
        if (status != KILN_OK)
            fail_msg("with seed %d: %s", seed, error_message());
        for (int nth = 0; nth <= t.is_pair; nth++)
            if (!is_right(&t, nth))
                fail_msg("with seed %d, result %d is wrong", seed, nth);
    }
}

static void any_layout_converts_to_any_other(void **state) {
    (void)state;
    run_trials(IR_CONVERT);
}

static void any_layout_reduces(void **state) {
    (void)state;
    run_trials(IR_REDUCE);
}

static void any_layout_scans(void **state) {
    (void)state;
    run_trials(IR_SCAN);
}

/* The most words that one bank must serve in a phase: the lanes that move 128 bytes together. */
static int worst_conflict(const struct transfer *transfer, int bytes) {
    int width = transfer->kind == TRANSFER_VECTOR ? bytes << transfer->covered.count : VECTOR_BYTES;
    uint32_t words[WARP_SIZE];
    int worst = 0;
    int loads[BANKS] = {0};
    for (int lane = 0; lane < MIN(LINE_BYTES / width, WARP_SIZE); lane++) {
        uint32_t index = linear_apply(transfer->threads, LANE_BITS, (uint32_t)lane);
        words[lane] = linear_apply(transfer->offsets, IR_MAX_INDEX_BITS, index) / 4;
        loads[words[lane] % BANKS] += linear_find(words, lane, words[lane]) < 0;
        worst = MAX(worst, loads[words[lane] % BANKS]);
    }
    return worst;
}

static void measure_conflict(void *data) {
    struct trial *t = data;
    const struct layout *from = random_layout(t, NULL);
    const struct layout *to = random_layout(t, from);
    int bytes = ir_bytes(t->type.elem);
    struct layout scratch = scratch_layout(&t->gpu, from, to, bytes, 0);
    INVARIANT(linear_rank(scratch.slots, scratch.slot_bits) == ir_index_bits(t->type));
    struct transfer store = transfer_plan(&t->gpu, from, &scratch, bytes, true);
    struct transfer load = transfer_plan(&t->gpu, to, &scratch, bytes, false);
    t->conflict = MAX(worst_conflict(&store, bytes), worst_conflict(&load, bytes));
}

/* The search takes a conflict of two where wider vectors more than pay for it. */
static void scratch_memory_seldom_has_a_bank_conflict(void **state) {
    (void)state;
    int conflicts = 0;
    for (unsigned seed = 0; seed < 5000; seed++) {
        struct trial t;
        start(&t, seed, IR_CONVERT);
        assert_int_equal(protect(measure_conflict, &t), KILN_OK);
        arena_release(&t.arena);
        assert_in_range(t.conflict, 1, 2);
        conflicts += t.conflict > 1;
    }
    assert_in_range(conflicts, 0, 15);
}

static int open_context(void **state) {
    return cuInit(0) || cuCtxCreate_v2((CUcontext *)state, 0, 0);
}

static int close_context(void **state) {
    return cuCtxDestroy_v2(*state);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_layout_converts_to_any_other),
        cmocka_unit_test(any_layout_reduces),
        cmocka_unit_test(any_layout_scans),
        cmocka_unit_test(scratch_memory_seldom_has_a_bank_conflict),
    };
    return cmocka_run_group_tests(tests, open_context, close_context);
}

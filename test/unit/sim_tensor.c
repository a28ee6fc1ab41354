/* The simulator's tensor cores and asynchronous copies, against layouts written out by hand. */
#include "test/unit/sim.h"

static uint16_t halves[DATA_BYTES / 2];

static void upload(void) {
    OK(cuMemcpyHtoD_v2(data, halves, sizeof halves));
}

static void upload_indices(void) {
    for (size_t i = 0; i < COUNT(halves); i++)
        halves[i] = (uint16_t)i;
    upload();
}

static int left(unsigned row, unsigned k) {
    return (int)((row * 7 + k * 3 + row * k) % 11) - 5;
}

static int right(unsigned k, unsigned column) {
    return (int)((k * 5 + column * 2 + k * column / 3) % 7) - 3;
}

static int product(unsigned row, unsigned column, unsigned depth) {
    int sum = 0;
    for (unsigned k = 0; k < depth; k++)
        sum += left(row, k) * right(k, column);
    return sum;
}

static uint16_t bf16(int value) {
    float wide = (float)value;
    uint32_t bits;
    memcpy(&bits, &wide, sizeof bits);
    return (uint16_t)(bits >> 16);
}

/* The kernels give an accumulator's four values as 16-bit integers. */
#define PACK_SUMS(convert)                                                              \
    convert " %h0, %r4;" convert " %h1, %r5;" convert " %h2, %r6;" convert " %h3, %r7;" \
            "mov.b64 %d0, {%h0, %h1, %h2, %h3};"
#define PACK_FLOATS PACK_SUMS("cvt.rni.s16.f32")

static void check_sums(unsigned threads, unsigned depth, unsigned first_column) {
    for (unsigned t = 0; t < threads; t++) {
        for (unsigned i = 0; i < 4; i++) {
            unsigned row = t / 32 * 16 + t % 32 / 4 + i / 2 * 8, column = t % 4 * 2 + i % 2;
            assert_int_equal((int16_t)(results[t] >> 16 * i),
                             product(row, first_column + column, depth));
        }
    }
}

/* Copies the buffer's first 16 KiB to shared memory. */
#define STAGE                                                               \
    "mov.u32 %r1, %t; mov.u32 %r3, %ntid.x;"                                \
    "stage: mad.wide.u32 %d1, %r1, 16, %data; mad.lo.u32 %r2, %r1, 16, %s;" \
    "cp.async.cg.shared.global [%r2], [%d1], 16;"                           \
    "add.u32 %r1, %r1, %r3; setp.lt.u32 %p0, %r1, 1024; @%p0 bra stage;"    \
    "cp.async.wait_all; fence.proxy.async; bar.sync 0;"                     \
    "mov.b32 %r4, 0; mov.b32 %r5, 0; mov.b32 %r6, 0; mov.b32 %r7, 0;"

/* A is at 0, in rows of 32 bytes. */
#define LOAD_A                                                                                   \
    "and.b32 %r1, %t, 15; and.b32 %r2, %t, 16; mad.lo.u32 %r1, %r1, 32, %r2; add.u32 %r1, %r1, " \
    "%s;"                                                                                        \
    "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r8, %r9, %r10, %r11}, [%r1];"                    \
    "mad.lo.u32 %r1, %t, 16, %s;"
#define MMA_OPERANDS \
    " {%r4, %r5, %r6, %r7}, {%r8, %r9, %r10, %r11}, {%r12, %r13}, {%r4, %r5, %r6, %r7};"

static void mma_of_halves(void **state) {
    (void)state;
    for (unsigned i = 0; i < 256; i++) {
        halves[i] = bf16(left(i / 16, i % 16));
        halves[256 + i] = bf16(right(i / 8, i % 8));
    }
    upload();
    run((struct kernel){
        .body = STAGE LOAD_A
        "ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%r12, %r13}, [%r1+512];"
        "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32" MMA_OPERANDS PACK_FLOATS});
    check_sums(32, 16, 0);
}

static void mma_of_bytes(void **state) {
    (void)state;
    int8_t *bytes = (int8_t *)halves;
    for (unsigned i = 0; i < 512; i++) {
        bytes[i] = (int8_t)left(i / 32, i % 32);
        bytes[512 + i] = (int8_t)right(i / 128 * 16 + i % 16, i / 16 % 8);
    }
    upload();
    run((struct kernel){
        .body = STAGE LOAD_A
        "ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r12, %r13}, [%r1+512];"
        "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32" MMA_OPERANDS PACK_SUMS("cvt.s16.s32")});
    check_sums(32, 32, 0);
}

static void mma_of_doubles(void **state) {
    (void)state;
    double fragments[32][6];
    for (unsigned t = 0; t < 32; t++) {
        for (unsigned i = 0; i < 4; i++)
            fragments[t][i] = left(t / 4 + i % 2 * 8, t % 4 + i / 2 * 4);
        for (unsigned i = 0; i < 2; i++)
            fragments[t][4 + i] = right(t % 4 + i * 4, t / 4);
    }
    OK(cuMemcpyHtoD_v2(data, fragments, sizeof fragments));
    run((struct kernel){
        .body = "mad.wide.u32 %d1, %t, 48, %data; ld.v2.f64 {%d2, %d3}, [%d1]; mov.b64 %d8, 0;"
                "ld.v2.f64 {%d4, %d5}, [%d1+16]; ld.v2.f64 {%d6, %d7}, [%d1+32];"
                "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%d9, %d10, %d11, %d12},"
                "{%d2, %d3, %d4, %d5}, {%d6, %d7}, {%d8, %d8, %d8, %d8};"
                "cvt.rn.f32.f64 %r4, %d9; cvt.rn.f32.f64 %r5, %d10; cvt.rn.f32.f64 %r6, %d11;"
                "cvt.rn.f32.f64 %r7, %d12;" PACK_FLOATS});
    check_sums(32, 8, 0);
}

static void stmatrix_transposes(void **state) {
    (void)state;
    run((struct kernel){.body =
                            "mad.lo.u32 %r2, %t, 0x20002, 0x10000; mad.lo.u32 %r1, %t, 16, %s;"
                            "stmatrix.sync.aligned.m8n8.x1.trans.shared.b16 [%r1], {%r2};"
                            "bar.sync 0; mad.lo.u32 %r1, %t, 4, %s; ld.shared.u32 %r0, [%r1];"});
    for (unsigned t = 0; t < 32; t++) {
        unsigned row = t / 4, column = t % 4 * 2;
        assert_int_equal(results[t], (column * 8 + row) | (column * 8 + 8 + row) << 16);
    }
}

static unsigned swizzle(unsigned offset, unsigned span) {
    return offset ^ (offset / 128 % (span / 16)) * 16;
}

/* An operand of 64 rows and 16 values of k, as groups of eight lines of `span` bytes. Groups that
 * follow each other along a line are 2048 bytes apart when not transposed, and the others adjoin.
 */
static void lay_out(unsigned base, unsigned span, bool transposed, bool is_left) {
    for (unsigned row = 0; row < 64; row++) {
        for (unsigned k = 0; k < 16; k++) {
            unsigned line = transposed ? k : row, byte = 2 * (transposed ? row : k);
            unsigned offset =
                line * span + byte % span + byte / span * (transposed ? 16 * span : 2048);
            halves[(base + swizzle(offset, span)) / 2] =
                bf16(is_left ? left(row, k) : right(k, row));
        }
    }
}

static uint64_t descriptor(unsigned span, bool transposed) {
    uint64_t mode = span == 128 ? 1 : span == 64 ? 2 : span == 32 ? 3 : 0;
    uint64_t along = transposed ? 16 * span : 2048, across = 8 * span;
    bool exchanged = transposed && span == 16;
    return mode << 62 | (exchanged ? along : across) / 16 << 32 |
           (exchanged ? across : along) / 16 << 16;
}

/* Looks at the last eight of 64 columns, which every stride has a part in. */
static void wgmma_layouts(void **state) {
    (void)state;
    for (unsigned form = 0; form < 16; form++) {
        unsigned span = 16 << form % 4, transpose_a = form / 4 % 2, transpose_b = form / 8;
        lay_out(0, span, transpose_a, true);
        lay_out(8192, span, transpose_b, false);
        upload();
        char body[2048];
        snprintf(
            body, sizeof body,
            "%s .reg .b32 a<28>; shr.u32 %%r1, %%s, 4; cvt.u64.u32 %%d1, %%r1;"
            "add.u64 %%d2, %%d1, 0x%llx; add.u64 %%d3, %%d1, 0x%llx; wgmma.fence.sync.aligned;"
            "wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 {a0, a1, a2, a3, a4, a5, a6, a7,"
            "a8, a9, a10, a11, a12, a13, a14, a15, a16, a17, a18, a19, a20, a21, a22, a23, a24,"
            "a25, a26, a27, %%r4, %%r5, %%r6, %%r7}, %%d2, %%d3, 0, 1, 1, %u, %u;"
            "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0; %s",
            STAGE, (unsigned long long)descriptor(span, transpose_a),
            (unsigned long long)descriptor(span, transpose_b) + 8192 / 16, transpose_a, transpose_b,
            PACK_FLOATS);
        run((struct kernel){.body = body, .threads = 128});
        check_sums(128, 16, 56);
    }
}

#define WAIT "{ spin: mbarrier.try_wait.parity.shared.b64 %p1, [%s+8192], 0; @!%p1 bra spin; }"

static void copy_pads_and_arrives(void **state) {
    (void)state;
    upload_indices();
    run((struct kernel){
        .body = "setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [%s+8192], 32; bar.sync 0;"
                "and.b32 %r2, %t, 31; mad.lo.u32 %r1, %r2, 8, %s; setp.lt.u32 %p0, %t, 32;"
                "mad.wide.u32 %d1, %r2, 8, %data;"
                "@!%p0 cp.async.ca.shared.global [%r1], [%d1], 8, 4;"
                "@!%p0 cp.async.mbarrier.arrive.noinc.shared.b64 [%s+8192];" WAIT
                "ld.shared.u64 %d0, [%r1];",
        .threads = 64,
    });
    for (unsigned t = 0; t < 32; t++)
        assert_int_equal(results[t], 4 * t | (4 * t + 1) << 16);
}

enum {
    ROWS = 20,
    COLUMNS = 72,
    PITCH = 80,
};

static CUresult encode(unsigned box_columns, int swizzle_mode, uint64_t stride) {
    return cuTensorMapEncodeTiled(tensor_map, 1, 2, (void *)data, (uint64_t[]){COLUMNS, ROWS},
                                  &stride, (uint32_t[]){box_columns, 8}, (uint32_t[]){1, 1}, 0,
                                  swizzle_mode, 0, 0);
}

/* The box hangs over the tensor's last rows and columns. */
static void tensor_load_swizzles_and_pads(void **state) {
    (void)state;
    upload_indices();
    for (int mode = 0; mode < 4; mode++) {
        unsigned span = 16u << mode, columns = span / 2;
        OK(encode(columns, mode, 2 * PITCH));
        run((struct kernel){
            .body =
                "setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [%s+8192], 1;"
                "fence.proxy.async; bar.sync 0; mov.u32 %r1, %ntid.x; shl.b32 %r1, %r1, 1;"
                "@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [%s+8192], %r1;"
                "@%p0 cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                " [%s], [%map, {56, 14}], [%s+8192];" WAIT
                "mad.lo.u32 %r1, %t, 2, %s; ld.shared.u16 %r0, [%r1];",
            .threads = 8 * columns,
        });
        for (unsigned i = 0; i < 8 * columns; i++) {
            unsigned row = 14 + i / columns, column = 56 + i % columns;
            assert_int_equal(results[swizzle(2 * i, span) / 2],
                             row < ROWS && column < COLUMNS ? row * PITCH + column : 0);
        }
    }
}

static void tensor_store_clips(void **state) {
    (void)state;
    OK(encode(16, 0, 2 * PITCH));
    run((struct kernel){
        .body = "mad.lo.u32 %r1, %t, 2, %s; add.u32 %r0, %t, 1; st.shared.u16 [%r1], %r0;"
                "fence.proxy.async; bar.sync 0; setp.eq.u32 %p0, %t, 0;"
                "@%p0 cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%map, {64, 18}], [%s];"
                "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;",
        .threads = 128,
    });
    OK(cuMemcpyDtoH_v2(halves, data, sizeof halves));
    for (unsigned i = 0; i < COUNT(halves); i++) {
        unsigned row = i / PITCH, column = i % PITCH;
        bool stored = row >= 18 && row < ROWS && column >= 64 && column < COLUMNS;
        assert_int_equal(halves[i], stored ? (row - 18) * 16 + column - 64 + 1 : 0);
    }
}

static void bad_tensor_maps(void **state) {
    (void)state;
    assert_int_equal(encode(4, 0, 2 * PITCH), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(encode(264, 0, 2 * PITCH), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(encode(32, 1, 2 * PITCH), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(encode(16, 0, 2 * PITCH + 8), CUDA_ERROR_INVALID_VALUE);
}

static void bad_tensor_copies(void **state) {
    (void)state;
#define STORE(rest) (struct kernel){.body = "cp.async.bulk.tensor." rest ";"}
    OK(encode(16, 0, 2 * PITCH));
    expect_fault(STORE("2d.global.shared::cta.bulk_group [%map, {4, 0}], [%s]"), 715,
                 "multiple of 16");
    expect_fault(STORE("2d.global.shared::cta.bulk_group [%map, {0, -1}], [%s]"), 715,
                 "below zero");
    expect_fault(STORE("2d.global.shared::cta.bulk_group [%map, {0, 0}], [%s+64]"), 716, "of 128");
    expect_fault(STORE("1d.global.shared::cta.bulk_group [%map, {0}], [%s]"), 715, "rank");
    expect_fault(STORE("1d.global.shared::cta.bulk_group [%data, {0}], [%s]"), 715,
                 "bad tensor map");
#undef STORE
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SIM_TEST(mma_of_halves),
        SIM_TEST(mma_of_bytes),
        SIM_TEST(mma_of_doubles),
        SIM_TEST(stmatrix_transposes),
        SIM_TEST(wgmma_layouts),
        SIM_TEST(copy_pads_and_arrives),
        SIM_TEST(tensor_load_swizzles_and_pads),
        SIM_TEST(tensor_store_clips),
        SIM_TEST(bad_tensor_maps),
        SIM_TEST(bad_tensor_copies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

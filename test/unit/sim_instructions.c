/* The simulator's ordinary instructions, at their edges. */
#include "test/unit/sim.h"

struct example {
    const char *body;
    uint64_t expected;
};

static void check_examples(const struct example *examples, size_t count, unsigned thread) {
    unsigned wrong = 0;
    for (const struct example *example = examples; example < examples + count; example++) {
        run((struct kernel){.body = example->body});
        if (results[thread] != example->expected) {
            print_error("%s gave 0x%llx\n", example->body, (unsigned long long)results[thread]);
            wrong++;
        }
    }
    assert_int_equal(wrong, 0);
}

static void integers(void **state) {
    (void)state;
    static const struct example examples[] = {
        {"add.sat.s32 %r0, 0x7fffffff, 5;", 0x7fffffff},
        {"mul.hi.s32 %r0, -3, 0x40000000;", 0xffffffff},
        {"mul.hi.u64 %d0, -1, -1;", UINT64_MAX - 1},
        {"mul.hi.s64 %d0, -1, -1;", 0},
        {"mul.wide.s16 %r0, -2, 3;", (uint32_t)-6},
        {"mad.wide.s32 %d0, -2, 3, 0x100000000;", 0xfffffffa},
        {"mul24.lo.s32 %r0, 0xffffff, 2;", (uint32_t)-2},
        {"div.s32 %r0, -7, 2;", (uint32_t)-3},
        {"rem.s32 %r0, -7, 2;", (uint32_t)-1},
        {"div.s64 %d0, 0x8000000000000000, -1;", UINT64_C(1) << 63},
        {"min.u32 %r0, -1, 3;", 3},
        {"min.s32 %r0, -1, 3;", 0xffffffff},
        {"sad.u32 %r0, 3, 10, 100;", 107},
        {"mov.b32 %r1, 0xffff0001; add.s16x2 %r0, %r1, %r1;", 0xfffe0002},
        {"add.cc.u32 %r1, -1, 1; addc.u32 %r0, 5, 0;", 6},
        {"sub.cc.u32 %r1, 0, 1; subc.u32 %r0, 5, 0;", 4},
        {"mad.lo.cc.u32 %r1, -1, -1, -1; madc.hi.u32 %r0, -1, -1, 0;", 0xffffffff},
        {"dp4a.s32.u32 %r0, 0xff020304, 0xff010101, 1000;", 754},
        {"shl.b32 %r0, 1, 32;", 0},
        {"shr.s32 %r0, -8, 200;", 0xffffffff},
        {"shr.u16 %h0, -1, 4; cvt.u32.u16 %r0, %h0;", 0xfff},
        {"shf.l.wrap.b32 %r0, 0x80000000, 1, 33;", 3},
        {"shf.r.clamp.b32 %r0, 7, 9, 40;", 9},
        {"lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x1e;", 0x1e},
        {"prmt.b32 %r0, 0x33221100, 0x776655c4, 0x7c41;", 0x77ffc411},
        {"prmt.b32.b4e %r0, 0x33221100, 0x77665544, 1;", 0x66770011},
        {"bfe.s32 %r0, 0xf00, 8, 4;", 0xffffffff},
        {"bfe.u32 %r0, 0xf0000000, 30, 8;", 3},
        {"bfi.b32 %r0, 5, 0xffff, 4, 4;", 0xff5f},
        {"bfind.s32 %r0, -2;", 0},
        {"bfind.shiftamt.u64 %r0, 1;", 63},
        {"fns.b32 %r0, 0xaaaaaaaa, 2, 2;", 5},
        {"brev.b32 %r0, 6;", 0x60000000},
        {"clz.b64 %r0, 0;", 64},
        {"popc.b32 %r0, -1;", 32},
        {"setp.lo.u32 %p0|%p1, 1, -1; selp.u32 %r0, 7, 8, %p1;", 8},
        {"setp.eq.u32 %p1, 1, 1; set.lt.and.u32.s32 %r0, -1, 0, !%p1;", 0},
        {"mov.b64 {%r1, %r2}, 0x100000002; mov.b64 %d0, {%r2, %r1};", 0x200000001},
    };
    check_examples(examples, COUNT(examples), 0);
}

static void floats(void **state) {
    (void)state;
    static const struct example examples[] = {
        {"add.rp.f32 %r0, 0f3F800000, 0f00000001;", 0x3f800001},
        {"add.rz.f32 %r0, 0f7F7FFFFF, 0f7F7FFFFF;", 0x7f7fffff},
        {"sub.rm.f32 %r0, 0f3F800000, 0f3F800000;", 0x80000000},
        {"mul.rn.ftz.f32 %r0, 0f00800000, 0fBF000000;", 0x80000000},
        {"mul.rn.f32 %r0, 0f00800000, 0f3F000000;", 0x00400000},
        {"add.sat.f32 %r0, 0f7FC00000, 1.0;", 0},
        {"div.rm.f64 %d0, 1.0, 10.0;", 0x3fb9999999999999},
        {"div.rn.f64 %d0, 1.0, 10.0;", 0x3fb999999999999a},
        {"sqrt.rp.f32 %r0, 2.0;", 0x3fb504f4},
        /* The product is a tie, which only the tiny addend breaks. */
        {"fma.rn.f32 %r0, 0f3F800800, 0f3F800800, 0f00000001;", 0x3f801001},
        {"ex2.approx.ftz.f32 %r0, 3.0;", 0x41000000},
        {"min.f32 %r0, 0f7FC00000, 2.0;", 0x40000000},
        {"min.NaN.f32 %r0, 0f7FC00000, 2.0;", 0x7fffffff},
        {"max.f32 %r0, 0f80000000, 0f00000000;", 0},
        {"min.xorsign.abs.f32 %r0, -3.0, 2.0;", 0xc0000000},
        {"copysign.f32 %r0, -1.0, 2.0;", 0xc0000000},
        {"setp.ne.f32 %p0, 0f7FC00000, 1.0; selp.u32 %r0, 1, 0, %p0;", 0},
        {"setp.neu.f32 %p0, 0f7FC00000, 1.0; selp.u32 %r0, 1, 0, %p0;", 1},
        {"testp.subnormal.f32 %p0, 0f00000001; selp.u32 %r0, 1, 0, %p0;", 1},
        {"mov.b32 %r1, 0x40003c00; fma.rn.f16x2 %r0, %r1, %r1, %r1;", 0x46004000},
        {"mov.b32 %r1, 0xc0003f80; mul.rn.bf16x2 %r0, %r1, %r1;", 0x40803f80},
        {"mov.b32 %r1, 0x7e003c00; set.eq.f16x2.f16x2 %r0, %r1, %r1;", 0x00003c00},
    };
    check_examples(examples, COUNT(examples), 0);
}

#define HALF(instruction) instruction " cvt.u32.u16 %r0, %h0;"

static void conversions(void **state) {
    (void)state;
    static const struct example examples[] = {
        {"cvt.s32.s8 %r0, 0x180;", (uint32_t)-128},
        {"cvt.sat.u8.s32 %r0, 300;", 255},
        {"cvt.sat.s16.s32 %r0, -40000;", (uint32_t)-32768},
        {"cvt.rni.s32.f32 %r0, 2.5;", 2},
        {"cvt.rmi.s32.f32 %r0, -2.5;", (uint32_t)-3},
        {"cvt.rzi.u32.f32 %r0, -2.5;", 0},
        {"cvt.rzi.s64.f32 %d0, 0f7F800000;", INT64_MAX},
        {"cvt.rzi.s32.f32 %r0, 0f7FC00000;", 0},
        {"cvt.rn.f32.u64 %r0, 0x8000008000000001;", 0x5f000001},
        {"cvt.rz.f64.u64 %d0, -1;", 0x43efffffffffffff},
        {"cvt.rp.f32.s32 %r0, 16777217;", 0x4b800001},
        {"cvt.rpi.f32.f32 %r0, -0.5;", 0x80000000},
        {"mov.b32 %r1, 0x3f801000; cvt.rna.tf32.f32 %r0, %r1;", 0x3f802000},
        {"cvt.rn.f16x2.f32 %r0, 1.0, 2.0;", 0x3c004000},
        {HALF("cvt.rn.f16.f32 %h0, 65520.0;"), 0x7c00},
        {HALF("cvt.rz.f16.f32 %h0, 100000.0;"), 0x7bff},
        {HALF("cvt.rn.f16.f32 %h0, 0f33000000;"), 0},
        {HALF("cvt.rn.f16.f32 %h0, 0f33000001;"), 1},
        {HALF("cvt.rn.bf16.f32 %h0, 0f3F818000;"), 0x3f82},
        {HALF("cvt.rn.satfinite.e4m3x2.f32 %h0, 1000.0, 0f7FC00000;"), 0x7e7f},
        {HALF("cvt.rn.satfinite.e5m2x2.f32 %h0, 0fFF800000, 1.0;"), 0xfb3c},
        {"mov.b16 %h0, 0x7e01; cvt.rn.f16x2.e4m3x2 %r0, %h0;", 0x5f001800},
    };
    check_examples(examples, COUNT(examples), 0);
}

/* Each thread counts those of its 256 values that change on the way to f32 and back. */
static void every_half(void **state) {
    (void)state;
    run((struct kernel){
        .body =
            "shl.b32 %r1, %t, 8; mov.u32 %r0, 0;"
            "next: cvt.u16.u32 %h0, %r1; cvt.f32.f16 %r2, %h0; cvt.rn.f16.f32 %h1, %r2;"
            "setp.ne.b16 %p0, %h0, %h1; setp.num.and.f32 %p0, %r2, %r2, %p0;"
            "@%p0 add.u32 %r0, %r0, 1;"
            "add.u32 %r1, %r1, 1; and.b32 %r2, %r1, 255; setp.ne.u32 %p0, %r2, 0; @%p0 bra next;",
        .threads = 256,
    });
    for (unsigned i = 0; i < 256; i++)
        assert_int_equal(results[i], 0);
}

static void collectives(void **state) {
    (void)state;
    static const struct example in_lane_5[] = {
        {"shfl.sync.bfly.b32 %r0, %t, 3, 31, -1;", 6},
        {"shfl.sync.idx.b32 %r0, %t, 2, 0x1c1f, -1;", 6},
        {"shfl.sync.down.b32 %r0, %t, 3, 0x181f, -1;", 5},
        {"shfl.sync.up.b32 %r1|%p0, %t, 6, 0, -1; selp.u32 %r0, 99, %r1, %p0;", 5},
        {"setp.lt.u32 %p0, %t, 3; vote.sync.ballot.b32 %r0, !%p0, -1;", ~7u},
        {"setp.lt.u32 %p0, %t, 3; vote.sync.all.pred %p1, %p0, -1; selp.u32 %r0, 1, 0, %p1;", 0},
        {"shr.u32 %r1, %t, 2; match.any.sync.b32 %r0, %r1, -1;", 0xf0},
        {"redux.sync.add.u32 %r0, %t, -1;", 496},
        {"sub.s32 %r1, %t, 9; redux.sync.min.s32 %r0, %r1, -1;", (uint32_t)-9},
        {"elect.sync _|%p0, -1; vote.sync.ballot.b32 %r1, %p0, -1; popc.b32 %r0, %r1;", 1},
        {"setp.lt.u32 %p0, %t, 7; bar.red.popc.u32 %r0, 0, %p0;", 7},
        {"mov.u32 %r0, %lanemask_le;", 0x3f},
    };
    check_examples(in_lane_5, COUNT(in_lane_5), 5);
}

static void memory(void **state) {
    (void)state;
    static const struct example examples[] = {
        {"st.global.u8 [%data], 0x80; ld.global.L1::evict_last.s8 %r0, [%data];", 0xffffff80},
        {"mov.b32 %r1, 1; mov.b32 %r2, 2; st.v2.u32 [%data+8], {%r1, %r2}; ld.u64 %d0, [%data+8];",
         0x200000001},
        {"cvt.u64.u32 %d1, %s; cvta.shared.u64 %d1, %d1; st.u32 [%d1+4], 9; bar.sync 0;"
         "ld.shared.u32 %r0, [pool+4];",
         9},
        {".local .align 4 .b8 own[8]; st.local.u32 [own+4], %t; ld.local.u32 %r0, [own+4];", 3},
        {"atom.global.inc.u32 %r1, [%data+16], 9; bar.sync 0; ld.global.u32 %r0, [%data+16];", 2},
        {"mov.b32 %r1, 0x40003c00; red.global.add.noftz.f16x2 [%data+20], %r1; bar.sync 0;"
         "ld.volatile.global.u32 %r0, [%data+20];",
         0x54005000},
        {"mov.f32 %r1, 1.0; red.global.add.v2.f32 [%data+24], {%r1, %r1}; bar.sync 0;"
         "ld.volatile.global.u64 %d0, [%data+24];",
         0x4200000042000000},
        {"atom.acq_rel.gpu.global.cas.b32 %r1, [%data+32], 0, 1; redux.sync.add.u32 %r0, %r1, -1;",
         31},
    };
    check_examples(examples, COUNT(examples), 3);
}

static void calls_and_tables(void **state) {
    (void)state;
    run((struct kernel){
        .globals =
            ".global .align 4 .u32 odd[3] = {10, 20, 30};"
            ".global .u64 where = generic(odd);"
            ".const .align 4 .b8 even[4] = {7, 1};"
            ".func (.param .b32 y) pick(.param .b32 x) {"
            "  .reg .pred %p; .reg .b32 %r; .reg .b64 %d;"
            "  ld.param.b32 %r, [x]; and.b32 %r, %r, 1; setp.eq.b32 %p, %r, 0; @%p bra other;"
            "  ld.global.u64 %d, [where]; ld.u32 %r, [%d+8]; st.param.b32 [y], %r; ret;"
            "  other: ld.const.u32 %r, [even]; st.param.b32 [y], %r; ret; }",
        .body = "setp.lt.u32 %p0, %t, 16; @%p0 bra low;"
                "{ .param .b32 a; .param .b32 r; st.param.b32 [a], %t; call (r), pick, (a);"
                "  ld.param.b32 %r0, [r]; } add.u32 %r0, %r0, 1000; bra done;"
                "low: { .param .b32 a; .param .b32 r; st.param.b32 [a], %t; call (r), pick, (a);"
                "  ld.param.b32 %r0, [r]; } done:",
    });
    for (unsigned i = 0; i < 32; i++)
        assert_int_equal(results[i], (i % 2 ? 30 : 263) + (i < 16 ? 0 : 1000));
}

/* The detour lies after the join, so the other lanes get there first and must wait. */
static void divergence_reconverges(void **state) {
    (void)state;
    run((struct kernel){
        .body = "rem.u32 %r1, %t, 3; mov.u32 %r2, 0;"
                "table: .branchtargets join, count, detour; brx.idx %r1, table;"
                "count: { .reg .pred more; again: add.u32 %r2, %r2, 1; setp.lt.u32 more, %r2, %t;"
                "  @more bra again; }"
                "join: shfl.sync.bfly.b32 %r0, %r2, 1, 31, -1; bra done;"
                "detour: mov.u32 %r2, 100; bra join; done:",
    });
    for (unsigned i = 0; i < 32; i++)
        assert_int_equal(results[i ^ 1], i % 3 == 0 ? 0 : i % 3 == 1 ? i : 100);
}

static void lanes_share_a_lock(void **state) {
    (void)state;
    run((struct kernel){
        .body = "spin: atom.acquire.gpu.global.cas.b32 %r0, [%data], 0, 1; setp.ne.u32 %p0, %r0, 0;"
                "@%p0 bra spin;"
                "ld.global.u32 %r1, [%data+4]; add.u32 %r1, %r1, 1; st.global.u32 [%data+4], %r1;"
                "st.release.gpu.global.u32 [%data], 0;",
        .threads = 64,
        .blocks = 5,
    });
    assert_int_equal(data_word(1), 320);
}

static void grid_barrier_progresses(void **state) {
    (void)state;
    run((struct kernel){
        .body = "red.global.add.u32 [%data], 1;"
                "spin: ld.acquire.gpu.global.u32 %r0, [%data]; setp.lt.u32 %p0, %r0, 3200;"
                "@%p0 bra spin;",
        .blocks = 100,
    });
    assert_int_equal(results[0], 3200);
}

/* Block 0 passes many barriers and touches no global memory, while block 1 can only poll. */
static void long_wait_is_no_deadlock(void **state) {
    (void)state;
    run((struct kernel){
        .body =
            "setp.ne.u32 %p0, %b, 0; @%p0 bra spin; mov.u32 %r1, 0;"
            "work: bar.sync 0; add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 150000; @%p0 bra work;"
            "st.release.gpu.global.u32 [%data], 1;"
            "spin: ld.acquire.gpu.global.u32 %r0, [%data]; setp.eq.u32 %p0, %r0, 0; @%p0 bra spin;",
        .threads = 64,
        .blocks = 2,
    });
    assert_int_equal(results[64], 1);
}

static void named_barriers_hand_over(void **state) {
    (void)state;
    run((struct kernel){
        .body =
            "setp.ge.u32 %p0, %t, 64; @%p0 exit; and.b32 %r1, %t, 31; mad.lo.u32 %r1, %r1, 4, %s;"
            "setp.lt.u32 %p0, %t, 32; @%p0 bra consume;"
            "st.shared.u32 [%r1], %t; bar.arrive 3, 64; mov.u32 %r0, 0; bra done;"
            "consume: bar.sync 3, 64; ld.shared.u32 %r0, [%r1]; done: bar.sync 0;",
        .threads = 96,
    });
    assert_int_equal(results[7], 39);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SIM_TEST(integers),
        SIM_TEST(floats),
        SIM_TEST(conversions),
        SIM_TEST(every_half),
        SIM_TEST(collectives),
        SIM_TEST(memory),
        SIM_TEST(calls_and_tables),
        SIM_TEST(divergence_reconverges),
        SIM_TEST(lanes_share_a_lock),
        SIM_TEST(grid_barrier_progresses),
        SIM_TEST(long_wait_is_no_deadlock),
        SIM_TEST(named_barriers_hand_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

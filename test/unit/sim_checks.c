/* Each of the simulator's checks fires, and stays quiet once the fault is mended. */
#include "test/unit/sim.h"

/* Runs the kernel with `cure` between its two parts, and then without. */
struct lapse {
    const char *before, *cure, *after;
    const char *words;
    unsigned threads;
};

static void check_lapses(const struct lapse *lapses, size_t count) {
    require_simulator();
    for (const struct lapse *lapse = lapses; lapse < lapses + count; lapse++) {
        char body[4096];
        struct kernel kernel = {.body = body, .threads = lapse->threads};
        snprintf(body, sizeof body, "%s %s %s", lapse->before, lapse->cure, lapse->after);
        run(kernel);
        snprintf(body, sizeof body, "%s %s", lapse->before, lapse->after);
        expect_fault(kernel, CUDA_ERROR_LAUNCH_FAILED, lapse->words);
    }
}

static void bad_addresses(void **state) {
    (void)state;
    static const struct {
        const char *body;
        CUresult status;
        const char *words;
    } cases[] = {
        {"ld.global.u32 %r0, [%data+65536];", 700, "at offset 65536 of the 65536 bytes"},
        {"st.global.u8 [%data+-1], 0;", 700, "at offset -1 of"},
        {"mov.u64 %d1, 0; ld.u32 %r0, [%d1];", 700, "no memory that the device can reach"},
        {"ld.global.u32 %r0, [%d5];", 700, "0x7fff7fff7fff7fff"},
        {"ld.shared.u32 %r0, [%s+16384];", 700, "at offset 16384 of the block's 16384 bytes"},
        {".local .b32 own; ld.local.u32 %r0, [own+4];", 700, "local address 0x4"},
        {"st.u32 [%map], 0;", 700, "a write to parameter memory"},
        {"ld.global.v2.u32 {%r0, %r1}, [%data+4];", 716, "not a multiple of 8"},
        {"ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%s+8];", 716, "not a multiple of 16"},
        {"cp.async.cg.shared.global [%s], [%data+8], 16;", 716, "not a multiple of 16"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        expect_fault((struct kernel){.body = cases[i].body}, cases[i].status, cases[i].words);
}

static void report_names_the_place(void **state) {
    (void)state;
    struct kernel kernel = {
        .body = "mad.lo.u32 %r1, %b, 64, %t; setp.eq.u32 %p0, %r1, 101;\n@%p0 trap;",
        .threads = 64,
        .blocks = 2,
    };
    expect_fault(kernel, CUDA_ERROR_LAUNCH_FAILED,
                 "kernel probe: trap\n"
                 "  block (1, 0, 0), thread 37 (warp 1, lane 5), PTX line 12: @%p0 trap");
}

static void uninitialised_is_poison(void **state) {
    (void)state;
    require_simulator();
    run((struct kernel){.body = "ld.shared.u32 %r1, [%s]; mov.b64 %d0, {%r1, %r9};"});
    assert_int_equal(results[0], 0x7fff7fff7fff7fff);
    run((struct kernel){.body = "setp.eq.u32 %p0, %t, 0; @%p0 mov.u32 %r0, 1;"});
    assert_int_equal(results[1], 0x7fff7fff);
}

#define MINE "mad.lo.u32 %r1, %t, 16, %s;"
#define OTHER(bit) "xor.b32 %r2, %t, " #bit "; mad.lo.u32 %r2, %r2, 16, %s;"
#define WRITE_MINE MINE "st.shared.u32 [%r1], %t;"
#define READ_OTHER(bit) OTHER(bit) "ld.shared.u32 %r0, [%r2];"

static void races(void **state) {
    (void)state;
    static const struct lapse lapses[] = {
        {WRITE_MINE, "bar.sync 0;", READ_OTHER(32), "race", 64},
        {WRITE_MINE "bar.warp.sync -1;", "bar.sync 0;", READ_OTHER(32), "race", 64},
        {WRITE_MINE, "bar.warp.sync -1;", READ_OTHER(1), "since thread 1 (warp 0, lane 1) wrote it",
         32},
        {READ_OTHER(1), "bar.warp.sync -1;", WRITE_MINE, "lane 1) read it", 32},
        {"ld.shared.u32 %r0, [%s]; bar.warp.sync -1;", "bar.sync 0;",
         "setp.eq.u32 %p0, %t, 40; @%p0 st.shared.u8 [%s+1], 0;", "address 0x401", 64},
        {"mov.u32 %r1, %t;", "mov.u32 %r1, 7;", "st.shared.u32 [%s], %r1;",
         "write of address 0x400", 32},
        {"mov.u32 %r1, %s;", "add.u32 %r1, %s, %t;", "st.shared.u8 [%r1], %t;", "wrote it", 32},
        {"red.shared.add.u32 [%s], 1;", "bar.sync 0;", "ld.shared.u32 %r0, [%s];", "race", 64},
    };
    check_lapses(lapses, COUNT(lapses));
}

#define COPY_MINE MINE "cp.async.cg.shared.global [%r1], [%data], 16; cp.async.commit_group;"
#define FIRST "setp.eq.u32 %p0, %t, 0;"
#define MBARRIER FIRST "@%p0 mbarrier.init.shared.b64 [%s+8192], 1; bar.sync 0;"
#define EXPECT(bytes) "@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [%s+8192], " #bytes ";"
#define BULK_LOAD                                                             \
    "@%p0 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes " \
    "[%s], [%data], 64, [%s+8192];"
#define WAIT "{ spin: mbarrier.try_wait.parity.shared.b64 %p1, [%s+8192], 0; @!%p1 bra spin; }"
#define BULK_STORE                                                               \
    FIRST "@%p0 cp.async.bulk.global.shared::cta.bulk_group [%data], [%s], 64; " \
          "cp.async.bulk.commit_group;"
#define BULK_WAIT "cp.async.bulk.wait_group.read 0;"

static void unfinished_copies(void **state) {
    (void)state;
    static const struct lapse lapses[] = {
        {COPY_MINE "bar.sync 0;", "cp.async.wait_group 0;", READ_OTHER(0), "before the wait", 32},
        {COPY_MINE, "cp.async.commit_group;", "cp.async.wait_group 1;" READ_OTHER(0),
         "before the wait", 32},
        {COPY_MINE "cp.async.wait_all;", "bar.sync 0;", READ_OTHER(32), "race", 64},
        {COPY_MINE, "cp.async.wait_all;", WRITE_MINE, "before the wait", 32},
        {READ_OTHER(32), "bar.sync 0;", COPY_MINE, "race", 64},
        {MBARRIER EXPECT(64) BULK_LOAD "bar.sync 0;", WAIT, "ld.shared.u32 %r0, [%s];",
         "before the wait", 32},
        {MBARRIER EXPECT(64) BULK_LOAD "setp.ge.u32 %p2, %t, 32; @%p2 bra late;" WAIT "late:",
         "bar.sync 0;", "ld.shared.u32 %r0, [%s];", "race", 64},
        {MBARRIER EXPECT(64) BULK_LOAD, WAIT, "", "the block ends", 32},
        {BULK_STORE, BULK_WAIT, "", "the block ends", 32},
        {BULK_STORE, BULK_WAIT "bar.sync 0;", WRITE_MINE, "the operation that reads it", 32},
        {WRITE_MINE, "fence.proxy.async;", "bar.sync 0;" BULK_STORE BULK_WAIT,
         "no fence.proxy.async", 32},
        {"", MBARRIER, FIRST EXPECT(0), "is not initialised", 32},
        {MBARRIER "st.shared.u32 [%s+8192], 0; bar.sync 0;", MBARRIER, EXPECT(0), "overwritten",
         32},
    };
    check_lapses(lapses, COUNT(lapses));
    expect_fault(
        (struct kernel){.body = MBARRIER EXPECT(32) BULK_LOAD WAIT "ld.shared.u32 %r0, [%s+32];"},
        CUDA_ERROR_LAUNCH_FAILED, "before the wait");
}

#define FENCE "wgmma.fence.sync.aligned;"
#define PRODUCT                                                               \
    "mov.b64 %d1, 0x800080040;"                                               \
    "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%r4, %r5, %r6, %r7}," \
    "{%r8, %r9, %r10, %r11}, %d1, 0, 1, 1, 0; wgmma.commit_group.sync.aligned;"
#define RETIRE "wgmma.wait_group.sync.aligned 0;"

static void unfinished_products(void **state) {
    (void)state;
    static const struct lapse lapses[] = {
        {"", FENCE, PRODUCT RETIRE, "no wgmma.fence", 128},
        {FENCE PRODUCT, RETIRE, "add.f32 %r0, %r4, %r4;",
         "read of a register that is the accumulator", 128},
        {FENCE PRODUCT "mov.b32 %r3, %r4;", RETIRE, "add.f32 %r0, %r3, %r3;", "the accumulator",
         128},
        {FENCE PRODUCT PRODUCT "wgmma.wait_group.sync.aligned 1;", RETIRE, "add.f32 %r0, %r4, %r4;",
         "the accumulator", 128},
        {FENCE PRODUCT, RETIRE, "add.u32 %r8, %t, 1;", "write of a register that is an operand",
         128},
        {FENCE PRODUCT, RETIRE, "bar.sync 0;" WRITE_MINE, "the operation that reads it", 128},
        {FENCE PRODUCT RETIRE, "bar.sync 0;", WRITE_MINE, "race", 128},
        {WRITE_MINE "bar.sync 0;", "fence.proxy.async;", FENCE PRODUCT RETIRE,
         "no fence.proxy.async", 128},
    };
    check_lapses(lapses, COUNT(lapses));
}

static void divergent_collectives(void **state) {
    (void)state;
    static const struct lapse lapses[] = {
        {FIRST, "setp.eq.u32 %p0, 0, 0;", "@%p0 bar.sync 0;", "the guard keeps lanes 0xfffffffe",
         32},
        {FIRST, "setp.eq.u32 %p0, 0, 0;",
         "@%p0 bra a; bar.sync 0; bra b; a: bar.sync 0; b:", "divergent warp", 32},
    };
    check_lapses(lapses, COUNT(lapses));
    expect_fault((struct kernel){.body = "shfl.sync.idx.b32 %r0, %t, 0, 31, 0xffff;"},
                 CUDA_ERROR_ILLEGAL_INSTRUCTION, "not in its own member mask");
}

static void deadlocks(void **state) {
    (void)state;
    struct kernel barriers = {.body = "shr.u32 %r1, %t, 5; bar.sync %r1;", .threads = 64};
    struct kernel bytes = {.body = MBARRIER EXPECT(80) BULK_LOAD WAIT, .threads = 64};
    struct kernel flag = {
        .body =
            "spin: ld.volatile.global.u32 %r0, [%data]; setp.eq.u32 %p0, %r0, 0; @%p0 bra spin;",
        .blocks = 10,
    };
    expect_fault(barriers, CUDA_ERROR_LAUNCH_TIMEOUT, "warp 1, PTX line 11: bar.sync %r1");
    expect_fault(bytes, CUDA_ERROR_LAUNCH_TIMEOUT, "lacks 0 of 1 arrivals and 16 bytes");
    expect_fault(flag, CUDA_ERROR_LAUNCH_TIMEOUT, "deadlock");
    expect_fault((struct kernel){.body = "again: bra again;"}, CUDA_ERROR_LAUNCH_TIMEOUT,
                 "still running after 5000000 instructions");
}

static void bad_ptx_is_refused(void **state) {
    (void)state;
    require_simulator();
    static const struct {
        const char *target, *body, *words;
    } cases[] = {
        {NULL, "frob.u32 %r0, 1;", "PTX line 11: the simulator does not know 'frob'"},
        {NULL, "add.odd.u32 %r0, 1, 2;", "does not know 'odd'"},
        {NULL, "add.u32 %r0, %r32, 2;", "'%r32' is not declared"},
        {NULL, "add.u32 %r0, 1;", "needs 3 operands"},
        {NULL, "mul.f32.f16 %r0, %h0, %r1;", "so many types"},
        {NULL, "add.f32.f16 %r0, %h0, %r1;", "needs sm_100"},
        {NULL, "add.u32 1, 1, 1;", "must be a register"},
        {NULL, "{ inner: } bra inner;", "no label 'inner'"},
        {NULL, ".shared .b8 more[40000]; mov.u32 %r0, more;", "48 KiB"},
        {"sm_90", FENCE, "needs the target sm_90a"},
        {"sm_75", COPY_MINE, "needs sm_80"},
        {"sm_80", "add.rn.bf16 %h0, %h1, %h1;", "needs sm_90"},
        {"sm_100", "", "cannot run on sm_90"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        CUmodule module;
        const char *source =
            kernel_source((struct kernel){cases[i].body, .target = cases[i].target});
        assert_int_equal(cuModuleLoadData(&module, source), CUDA_ERROR_INVALID_PTX);
        expect_message(cases[i].words);
    }
}

/* Once a kernel has begun, no part of it is a module. */
static void truncated_ptx_is_refused(void **state) {
    (void)state;
    require_simulator();
    char *source = strdup(kernel_source((struct kernel){.body = MBARRIER WAIT FENCE PRODUCT}));
    assert_non_null(source);
    const char *entry = strstr(source, ".entry");
    for (char *end = strrchr(source, '}'); end > entry; end--) {
        CUmodule module;
        *end = '\0';
        assert_int_equal(cuModuleLoadData(&module, source), CUDA_ERROR_INVALID_PTX);
    }
    free(source);
}

int main(void) {
    setenv("KILN_SIM_STEP_LIMIT", "5000000", 1);
    const struct CMUnitTest tests[] = {
        SIM_TEST(bad_addresses),           SIM_TEST(report_names_the_place),
        SIM_TEST(uninitialised_is_poison), SIM_TEST(races),
        SIM_TEST(unfinished_copies),       SIM_TEST(unfinished_products),
        SIM_TEST(divergent_collectives),   SIM_TEST(deadlocks),
        SIM_TEST(bad_ptx_is_refused),      SIM_TEST(truncated_ptx_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

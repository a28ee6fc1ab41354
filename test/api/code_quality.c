/* What makes GPU code fast and can be seen without a clock: wide accesses, few barriers, no spills,
 * and the best instructions that a target has. Most kernels are the benchmark's own. */
#include "test/support/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_ARGS = 9,
    HOPPER_SHARED_BYTES = 227 << 10
};

struct subject {
    const char *file, *kernel;
    /* A letter for each argument: a buffer of fp16 (h), fp32 (f) or i32 (i); a multiple of 16 (n);
     * an odd number (o); or a float (x). */
    const char *signature;
    const char *config;
    int most_barriers; /* in its PTX for sm_90 */
};

#define MEMORY "bench/cases/memory.py"
#define DOTS "bench/cases/dots.py"
#define OTHERS "test/kernels/quality.py"
#define TILES "BM=128, BN=256, BK=64, num_warps=8"
#define BLOCKS "QUERIES=128, KEYS=64, num_warps=8"

static const struct subject streamers[] = {
    {MEMORY, "gated_sum", "hhhhn", "BLOCK=1024", 0},
    {MEMORY, "rms_norm", "hhhn", "WIDTH=4096", 1},
    {MEMORY, "long_softmax", "hhn", "BLOCK=1024", 2},
    {MEMORY, "column_sums", "hfnn", "ROWS=128, COLUMNS=32", 1},
    {MEMORY, "transpose", "hhnn", "ROWS=64, COLUMNS=64", 1},
};
static const struct subject gather = {MEMORY, "gather_rows", "hihn", "WIDTH=512, BLOCK=1024", 0};
static const struct subject pointer_dots[] = {
    {DOTS, "wrapped_matmul", "hhhnnnnnn", TILES, 6},
    {DOTS, "attention", "hhhhnx", "DIM=64, CAUSAL=False, " BLOCKS, 4},
    {DOTS, "attention", "hhhhnx", "DIM=128, CAUSAL=True, " BLOCKS, 4},
};
static const struct subject descriptor_dot = {DOTS, "descriptor_matmul", "hhhnnn", TILES, 7};

/* The subject in hand. */
static struct {
    const char *name;
    kiln_runtime *runtime;
    kiln_kernel *kernel;
    kiln_arg args[MOST_ARGS];
    uint32_t count;
    char *ptx, *log;
} held;

static int put_down(void **state) {
    (void)state;
    kiln_runtime_destroy(held.runtime);
    free(held.ptx);
    free(held.log);
    memset(&held, 0, sizeof held);
    return 0;
}

static kiln_arg argument_for(char letter) {
    kiln_dtype dtype = letter == 'h' ? KILN_F16 : letter == 'f' ? KILN_F32 : KILN_I32;
    return letter == 'n'   ? kiln_int(4096)
           : letter == 'o' ? kiln_int(4099)
           : letter == 'x' ? kiln_float(0.125)
                           : kiln_buffer(NULL, dtype, 0);
}

static void take_up(const struct subject *subject, const char *target) {
    put_down(NULL);
    kiln_runtime_options options = {sizeof options, KILN_NO_DISK_CACHE, KILN_DEVICE_NONE,
                                    .target = target};
    assert_ok(kiln_runtime_create(&options, &held.runtime));
    kiln_module *module;
    assert_ok(kiln_module_load(held.runtime, subject->file, &module));
    held.name = subject->kernel;
    held.kernel = host_kernel(module, subject->kernel, "1", subject->config);
    for (const char *letter = subject->signature; *letter; letter++)
        held.args[held.count++] = argument_for(*letter);
}

static void keep_ptx(void *user, const void *bytes, uint64_t size) {
    (void)user;
    held.ptx = strndup(bytes, size);
}

static void translate(const struct subject *subject, const char *target) {
    take_up(subject, target);
    assert_ok(
        kiln_kernel_emit(held.kernel, held.args, held.count, NULL, KILN_STAGE_PTX, keep_ptx, NULL));
}

static int occurrences(const char *words) {
    int count = 0;
    for (const char *at = held.ptx; (at = strstr(at, words)); at++)
        count++;
    return count;
}

static void expect_at_most(int most, const char *words) {
    if (occurrences(words) > most)
        fail_msg("%s has %d of %s, and should have at most %d", held.name, occurrences(words),
                 words, most);
}

static void expect_some(const char *words) {
    if (!occurrences(words))
        fail_msg("%s has no %s", held.name, words);
}

static void expect_wide_stores(void) {
    expect_some("st.global.v4.b32");
    expect_at_most(occurrences("st.global.v4.b32"), "st.global");
}

static void expect_wide_loads(int narrow_loads) {
    expect_at_most(occurrences("ld.global.v4.b32") + narrow_loads, "ld.global");
}

static void streaming_kernels_move_16_bytes_at_a_time(void **state) {
    (void)state;
    for (uint32_t i = 0; i < LENGTH(streamers); i++) {
        translate(&streamers[i], "sm_90");
        expect_some("ld.global.v4.b32");
        expect_wide_loads(0);
        expect_wide_stores();
        expect_at_most(streamers[i].most_barriers, "bar.sync");
    }
}

static void a_gather_reads_its_index_once_and_never_divides(void **state) {
    (void)state;
    translate(&gather, "sm_90");
    expect_some("ld.global.v4.b32");
    expect_wide_loads(1);
    expect_wide_stores();
    expect_at_most(0, "div.");
    expect_at_most(0, "rem.");
    expect_at_most(gather.most_barriers, "bar.sync");
}

/* A tile of the table's wider elements has more bytes, but few different ones. */
static void a_short_table_does_not_choose_the_layout(void **state) {
    (void)state;
    translate(&(struct subject){OTHERS, "scale_channels", "hfh", NULL, 0}, "sm_90");
    expect_wide_loads(0);
    expect_wide_stores();
    expect_at_most(0, "bar.sync");
}

/* No stride can be proved here, for an index that might wrap or a remainder that does. */
static void lanes_follow_memory_where_that_is_only_likely(void **state) {
    (void)state;
    static const struct subject subjects[] = {{OTHERS, "column_major", "ffo", NULL, 0},
                                              {OTHERS, "odd_planes", "ff", NULL, 0}};
    for (uint32_t i = 0; i < LENGTH(subjects); i++) {
        take_up(&subjects[i], "sm_90");
        assert_ok(kiln_kernel_emit(held.kernel, held.args, held.count, NULL, KILN_STAGE_IR,
                                   keep_ptx, NULL));
        expect_some("lanes 32 64 128 256 512; warps 1 2> = load");
    }
}

static void loads_start_before_a_conversion_waits(void **state) {
    (void)state;
    translate(&(struct subject){OTHERS, "add_transposed", "hff", NULL, 1}, "sm_90");
    expect_some("bar.sync");
    assert_null(strstr(strstr(held.ptx, "bar.sync"), "ld.global"));
}

static void hopper_feeds_wgmma_by_asynchronous_copies(void **state) {
    (void)state;
    for (uint32_t i = 0; i < LENGTH(pointer_dots); i++) {
        translate(&pointer_dots[i], "sm_90");
        expect_some("wgmma.mma_async");
        expect_at_most(0, "mma.sync");
        expect_some("cp.async"); /* by threads, or by the copy engine where a load is a box */
        expect_wide_loads(0);
        expect_wide_stores();
        expect_at_most(pointer_dots[i].most_barriers, "bar.sync");
        expect_at_most(0, "mul.wide.s32"); /* it would stall beside wgmma */
        expect_at_most(0, "mad.wide.s32");
    }
}

static void hopper_loads_descriptors_by_tma(void **state) {
    (void)state;
    translate(&descriptor_dot, "sm_90");
    expect_some("wgmma.mma_async");
    expect_some("cp.async.bulk.tensor");
    expect_some("mbarrier.try_wait");
    expect_at_most(0, "cp.async.cg");
    expect_at_most(0, "ld.global");
    expect_at_most(descriptor_dot.most_barriers, "bar.sync");
}

static void ampere_takes_the_next_best_path(void **state) {
    (void)state;
    const struct subject *subjects[] = {&pointer_dots[0], &pointer_dots[1], &descriptor_dot};
    for (uint32_t i = 0; i < LENGTH(subjects); i++) {
        translate(subjects[i], "sm_80");
        expect_some("mma.sync");
        expect_some("ldmatrix");
        expect_some("cp.async.cg");
        expect_at_most(0, "wgmma");
        expect_at_most(0, "cp.async.bulk");
        expect_wide_loads(0);
    }
}

static void keep_log(void *user, const kiln_event *event, uint64_t *slot) {
    (void)user, (void)slot;
    held.log = strdup(event->message ? event->message : "");
}

static void expect_clean_assembly(const struct subject *subject) {
    take_up(subject, "sm_90");
    kiln_subscriber subscriber = {sizeof subscriber, KILN_EVENT_BIT(KILN_EVENT_COMPILE), keep_log,
                                  NULL};
    kiln_subscription *subscription;
    const kiln_binary *binary;
    assert_ok(kiln_subscribe(&subscriber, &subscription));
    kiln_status status = kiln_kernel_compile(held.kernel, held.args, held.count, NULL, &binary);
    assert_ok(kiln_unsubscribe(subscription));
    assert_ok(status);
    SKIP_UNLESS(binary->assembled, "there is no nvJitLink to make a cubin");
    /* A log with no count of registers would say nothing of the rest either. */
    if (!binary->registers || binary->spill_bytes || strstr(held.log, "serialized"))
        fail_msg("the assembler says of %s:\n%s", held.name, held.log);
}

static void nothing_spills_and_no_wgmma_is_serialised(void **state) {
    (void)state;
    for (uint32_t i = 0; i < LENGTH(streamers); i++)
        expect_clean_assembly(&streamers[i]);
    for (uint32_t i = 0; i < LENGTH(pointer_dots); i++)
        expect_clean_assembly(&pointer_dots[i]);
    expect_clean_assembly(&descriptor_dot);
}

static void too_much_shared_memory_is_refused_with_the_need_and_the_limit(void **state) {
    (void)state;
    struct subject greedy = pointer_dots[0];
    greedy.config = TILES ", num_stages=6";
    take_up(&greedy, "sm_90");
    char words[128];
    snprintf(words, sizeof words, "needs %d bytes of shared memory, and the limit is %d",
             6 * (128 + 256) * 64 * 2, HOPPER_SHARED_BYTES);
    const kiln_binary *binary;
    assert_refused(kiln_kernel_compile(held.kernel, held.args, held.count, NULL, &binary),
                   KILN_ERROR_RESOURCES, words);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(streaming_kernels_move_16_bytes_at_a_time),
        cmocka_unit_test(a_gather_reads_its_index_once_and_never_divides),
        cmocka_unit_test(a_short_table_does_not_choose_the_layout),
        cmocka_unit_test(lanes_follow_memory_where_that_is_only_likely),
        cmocka_unit_test(loads_start_before_a_conversion_waits),
        cmocka_unit_test(hopper_feeds_wgmma_by_asynchronous_copies),
        cmocka_unit_test(hopper_loads_descriptors_by_tma),
        cmocka_unit_test(ampere_takes_the_next_best_path),
        cmocka_unit_test(nothing_spills_and_no_wgmma_is_serialised),
        cmocka_unit_test(too_much_shared_memory_is_refused_with_the_need_and_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, put_down);
}

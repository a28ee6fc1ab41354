/* The search, on a rig with the host's memory and a clock that only these tests move. */
#include "autotune/search.h"

#include "base/bits.h"

#include <math.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum {
    MICROSECOND = 1000,
    MILLISECOND = 1000 * MICROSECOND,
    CHILL_TIME = 40 * MICROSECOND,
    WAIT_TIME = 10 * MICROSECOND,
    MOST = 40,
    CELLS = 64
};

struct fake_config {
    int64_t time;
    kiln_status build_status, run_status;
    int wrong_by;
    bool is_empty;
    int runs, reports;
};

struct fake {
    struct search search;
    struct rig rig;
    uint64_t clock, random;
    double noise;
    int64_t marks[RIG_TIMERS][2];
    bool is_cold;
    int waits, live;
    uint64_t free_bytes;

    struct fake_config configs[MOST];
    int count;
    /* The kernel adds 1 to each cell of `args[0]`, and leaves its number in `args[1]`. */
    int cells[2 * CELLS];
    kiln_arg args[2];
    struct buffer buffers[2];
    uint8_t access[2];
    unsigned untraced;
    bool saw_stale_input, caller_was_written;
};

static struct fake *fake_of(struct rig *rig) {
    return (struct fake *)((char *)rig - offsetof(struct fake, rig));
}

static double uniform(struct fake *fake) {
    fake->random = fake->random * 6364136223846793005U + 1442695040888963407U;
    return (double)(fake->random >> 11) / 0x1p53;
}

/* ---- The rig ---- */

static kiln_status allocate(struct rig *rig, uint64_t bytes, void **memory) {
    if (bytes > fake_of(rig)->free_bytes)
        return error_set(KILN_ERROR_MEMORY, "the device is full");
    fake_of(rig)->free_bytes -= bytes;
    fake_of(rig)->live++;
    *memory = aligned_alloc(256, (size_t)round_up((int64_t)bytes, 256));
    return KILN_OK;
}

static void release(struct rig *rig, void *memory) {
    fake_of(rig)->live--;
    free(memory);
}

static kiln_status copy(struct rig *rig, void *to, const void *from, uint64_t bytes) {
    memcpy(to, from, bytes);
    fake_of(rig)->clock += MILLISECOND / 100;
    fake_of(rig)->is_cold = false;
    return KILN_OK;
}

static kiln_status wait_for_device(struct rig *rig) {
    fake_of(rig)->waits++;
    fake_of(rig)->clock += WAIT_TIME;
    return KILN_OK;
}

static kiln_status chill(struct rig *rig) {
    fake_of(rig)->clock += CHILL_TIME;
    fake_of(rig)->is_cold = true;
    return KILN_OK;
}

static kiln_status mark(struct rig *rig, int timer, enum rig_edge edge) {
    fake_of(rig)->marks[timer][edge] = (int64_t)fake_of(rig)->clock;
    return KILN_OK;
}

static kiln_status read_timer(struct rig *rig, int timer, int64_t *nanoseconds) {
    *nanoseconds = fake_of(rig)->marks[timer][RIG_STOP] - fake_of(rig)->marks[timer][RIG_START];
    return KILN_OK;
}

static uint64_t now(struct rig *rig) {
    return fake_of(rig)->clock;
}

/* No other race shares its device. */
static void need_no_turn(struct rig *rig) {
    (void)rig;
}

static const struct rig_ops rig_ops = {allocate,    release, copy,       NULL, wait_for_device,
                                       chill,       mark,    read_timer, now,  need_no_turn,
                                       need_no_turn};

/* ---- The subject ---- */

static kiln_status plan(struct search *search, struct trial *trial) {
    (void)search;
    trial->is_empty = ((const struct fake_config *)trial->config)->is_empty;
    return KILN_OK;
}

static kiln_status build(struct search *search, struct trial *trial) {
    struct fake *fake = (struct fake *)search;
    const struct fake_config *config = trial->config;
    trial->access = fake->access;
    trial->untraced = fake->untraced;
    if (config->build_status)
        return error_set(config->build_status, "reason %d", (int)(config - fake->configs));
    return KILN_OK;
}

static kiln_status run(struct search *search, struct trial *trial) {
    struct fake *fake = (struct fake *)search;
    struct fake_config *config = (struct fake_config *)trial->config;
    if (config->run_status && config->runs)
        return error_set(config->run_status, "the launch failed");
    TRY(search_start_timer(search));
    assert_true(fake->is_cold);
    fake->is_cold = false;
    int *cells = fake->args[0].as.data;
    fake->saw_stale_input |= cells[0] != 0;
    for (int i = 0; i < CELLS; i++)
        cells[i] += 1 + config->wrong_by;
    ((int *)fake->args[1].as.data)[CELLS - 1] = 7;
    fake->caller_was_written |= fake->cells[0] != 0;

    /* A first run is slow, and now and then something else has the device. */
    double factor = 1 + fake->noise * (uniform(fake) + uniform(fake));
    factor *= fake->noise && uniform(fake) < 0.03 ? 3 : 1;
    fake->clock +=
        (uint64_t)((double)config->time * factor) + (config->runs++ ? 0 : 30 * MICROSECOND);
    return search_stop_timer(search);
}

static void report(struct search *search, const struct trial *trial) {
    (void)search;
    ((struct fake_config *)trial->config)->reports++;
}

static kiln_status neighbours(struct search *search, const struct trial *trial, struct trial *list,
                              int *count) {
    struct fake *fake = (struct fake *)search;
    const struct fake_config *centre = trial->config;
    fake->clock += 50 * MILLISECOND; /* as compiling them would */
    if (centre > fake->configs)
        list[(*count)++] = (struct trial){.config = centre - 1, .name = "before"};
    if (centre + 1 < fake->configs + MOST)
        list[(*count)++] = (struct trial){.config = centre + 1, .name = "after"};
    return KILN_OK;
}

static const struct subject_ops listed = {plan, build, run, report, NULL};
static const struct subject_ops descending = {plan, build, run, report, neighbours};

static void start(struct fake *fake, int count) {
    *fake = (struct fake){.rig = {&rig_ops},
                          .count = count,
                          .free_bytes = UINT64_MAX,
                          .access = {KILN_READS | KILN_WRITES, KILN_WRITES}};
    for (int i = 0; i < 2; i++) {
        fake->args[i] = kiln_buffer(&fake->cells[i * CELLS], KILN_I32, CELLS);
        fake->buffers[i] = (struct buffer){&fake->args[i], i, i ? "out" : "x", false, 0};
    }
    for (int i = 0; i < MOST; i++)
        fake->configs[i].time = (10 + i) * MICROSECOND;
    fake->search = (struct search){.ops = &listed,
                                   .rig = &fake->rig,
                                   .buffers = fake->buffers,
                                   .buffer_count = 2,
                                   .threads = 1,
                                   .measure_time = 40 * MILLISECOND,
                                   .copy_limit = 1 << 20};
}

/* The winner's number, or -1 with the status. Whatever happens, memory must end as it began. */
static int finish(struct fake *fake, kiln_status expected) {
    for (int i = 0; i < fake->count; i++)
        search_add(&fake->search, &fake->configs[i], "config");
    assert_int_equal(search_run(&fake->search), expected);
    int winner =
        expected ? -1
                 : (int)((const struct fake_config *)fake->search.winner->config - fake->configs);
    search_release(&fake->search);
    for (int i = 0; i < 2 * CELLS; i++)
        assert_int_equal(fake->cells[i], 0);
    assert_false(fake->saw_stale_input);
    assert_int_equal(fake->live, 0);
    return winner;
}

/* ---- Racing ---- */

static void the_winner_is_within_two_percent_of_the_best(void **state) {
    (void)state;
    enum {
        RACES = 300
    };
    double log_ratio = 0;
    for (int seed = 0; seed < RACES; seed++) {
        struct fake fake;
        start(&fake, 12);
        fake.random = (uint64_t)seed;
        fake.noise = 0.04;
        double scale = 4 * MICROSECOND * pow(500, uniform(&fake));
        int64_t best = INT64_MAX;
        for (int i = 0; i < fake.count; i++) {
            fake.configs[i].time = (int64_t)(scale * (1 + pow(uniform(&fake), 2)));
            best = MIN(best, fake.configs[i].time);
        }
        double ratio = (double)fake.configs[finish(&fake, KILN_OK)].time / (double)best;
        assert_true(ratio < 1.08);
        log_ratio += log(ratio);
    }
    assert_true(exp(log_ratio / RACES) < 1.005);
}

static void a_small_kernel_is_measured_in_few_rounds(void **state) {
    (void)state;
    struct fake fake;
    start(&fake, 12);
    for (int i = 0; i < fake.count; i++)
        fake.configs[i].time = 5 * MICROSECOND;
    assert_int_equal(finish(&fake, KILN_OK), 0); /* the earliest wins a tie */
    assert_in_range(fake.configs[11].runs, 16, 32);
    assert_true(fake.clock < 30 * MILLISECOND);
    assert_true(fake.waits < 12);
}

static void clear_losers_are_dropped_early(void **state) {
    (void)state;
    struct fake fake;
    start(&fake, 4);
    fake.configs[0].time = 100 * MICROSECOND;
    fake.configs[1].time = fake.configs[2].time = 20 * MICROSECOND;
    fake.configs[3].time = 24 * MICROSECOND;
    assert_int_equal(finish(&fake, KILN_OK), 1);
    assert_int_equal(fake.configs[0].runs, 2);
    assert_int_equal(fake.configs[3].runs, 4);
    assert_int_equal(fake.configs[2].runs, 32);
    for (int i = 0; i < fake.count; i++)
        assert_int_equal(fake.configs[i].reports, 1);
}

static void close_finalists_get_longer(void **state) {
    (void)state;
    struct fake fake;
    start(&fake, 8);
    for (int i = 0; i < fake.count; i++)
        fake.configs[i].time = (i < 3 ? 700 : 900) * MICROSECOND;
    assert_int_equal(finish(&fake, KILN_OK), 0);
    assert_int_equal(fake.configs[2].runs, 32);
    assert_in_range(fake.clock, 40 * MILLISECOND, 120 * MILLISECOND);
}

static void a_very_slow_kernel_runs_once_for_each_config(void **state) {
    (void)state;
    struct fake fake;
    start(&fake, 3);
    for (int i = 0; i < fake.count; i++)
        fake.configs[i].time = (int64_t)(1000 - i) * MILLISECOND;
    assert_int_equal(finish(&fake, KILN_OK), 2);
    assert_int_equal(fake.configs[2].runs, 1);
}

static void an_exhaustive_search_drops_none(void **state) {
    (void)state;
    struct fake fake;
    start(&fake, 3);
    fake.search.flags = KILN_TUNE_EXHAUSTIVE;
    fake.configs[0].time = 200 * MICROSECOND;
    assert_int_equal(finish(&fake, KILN_OK), 1);
    assert_int_equal(fake.configs[0].runs, TRIAL_MAX_SAMPLES + 1);
}

static void descent_follows_the_slope_within_its_budget(void **state) {
    (void)state;
    for (int is_hurried = 0; is_hurried < 2; is_hurried++) {
        struct fake fake;
        start(&fake, 2);
        for (int i = 0; i < MOST; i++)
            fake.configs[i].time = (100 + 10 * abs(i - 9)) * MICROSECOND;
        fake.search.ops = &descending;
        fake.search.descent_time = is_hurried ? 120 * MILLISECOND : 10000ULL * MILLISECOND;
        assert_int_equal(finish(&fake, KILN_OK), is_hurried ? 4 : 9);
        assert_int_equal(fake.configs[11].runs, 0);
    }
}

/* ---- Failures ---- */

static void a_config_that_fails_is_skipped(void **state) {
    (void)state;
    struct fake fake;
    start(&fake, 4);
    fake.configs[0].build_status = KILN_ERROR_STATIC_ASSERT;
    fake.configs[1].run_status = KILN_ERROR_RESOURCES;
    fake.configs[2].is_empty = true;
    assert_int_equal(finish(&fake, KILN_OK), 3);
    assert_int_equal(fake.configs[0].runs + fake.configs[2].runs, 0);
}

static void when_all_fail_each_reason_is_given(void **state) {
    (void)state;
    struct fake fake;
    start(&fake, 3);
    for (int i = 0; i < fake.count; i++)
        fake.configs[i].build_status = KILN_ERROR_RESOURCES;
    finish(&fake, KILN_ERROR_RESOURCES);
    assert_non_null(strstr(error_message(), "reason 0"));
    assert_non_null(strstr(error_message(), "reason 2"));
}

static void a_driver_failure_ends_the_search_and_restores_memory(void **state) {
    (void)state;
    struct fake fake;
    start(&fake, 3);
    fake.configs[1].run_status = KILN_ERROR_DRIVER;
    finish(&fake, KILN_ERROR_DRIVER);
    assert_string_equal(error_message(), "the launch failed");
}

static void the_config_that_disagrees_cannot_win(void **state) {
    (void)state;
    struct fake fake;
    start(&fake, 3);
    fake.search.flags = KILN_TUNE_COMPARE;
    fake.configs[0].wrong_by = 1;
    assert_int_equal(finish(&fake, KILN_OK), 1);
    assert_non_null(strstr(error_message(), "2 other configs: x[0] is 2, not 1"));
}

/* ---- Guarding ---- */

static void overlapping_buffers_share_one_copy(void **state) {
    (void)state;
    struct fake fake;
    start(&fake, 3);
    /* The first is only written, but the second reads the same cells. */
    fake.args[1].as.data = &fake.cells[CELLS / 2];
    fake.access[0] = KILN_WRITES;
    fake.access[1] = KILN_READS | KILN_WRITES;
    fake.search.copy_limit = sizeof(int) * CELLS * 3 / 2;
    finish(&fake, KILN_OK);
    assert_int_equal(fake.search.outcome, SEARCH_MEASURED);
    assert_true(fake.caller_was_written);
}

static void shared_memory_is_never_written(void **state) {
    (void)state;
    struct fake fake;
    start(&fake, 3);
    fake.args[1].as.data = &fake.cells[CELLS / 2];
    fake.args[1].flags = KILN_SHARED;
    finish(&fake, KILN_OK);
    assert_int_equal(fake.search.outcome, SEARCH_MEASURED);
    assert_false(fake.caller_was_written);
    assert_int_equal(fake.args[1].as.u - fake.args[0].as.u, sizeof(int) * CELLS / 2);
    assert_int_equal(fake.args[0].as.u % 256, (uintptr_t)fake.cells % 256);
}

static void what_cannot_be_undone_is_not_timed(void **state) {
    (void)state;
    for (int obstacle = 0; obstacle < 4; obstacle++) {
        struct fake fake;
        start(&fake, 3);
        fake.search.copy_limit = obstacle == 0 ? sizeof fake.cells - 1 : sizeof fake.cells;
        fake.free_bytes = obstacle == 1 ? sizeof fake.cells - 1 : UINT64_MAX;
        fake.untraced = obstacle >= 2 ? KILN_WRITES : 0;
        fake.search.flags = obstacle == 3 ? KILN_TUNE_CONTAINED : 0;
        fake.args[0].flags = obstacle == 3 ? KILN_SHARED : 0;
        assert_int_equal(finish(&fake, KILN_OK), 0);
        assert_int_equal(fake.search.outcome, SEARCH_UNTIMED);
        assert_int_equal(fake.configs[0].runs, 0);
    }
}

static void an_untraced_write_marks_every_buffer(void **state) {
    (void)state;
    struct fake fake;
    start(&fake, 3);
    fake.access[0] = fake.access[1] = KILN_READS;
    fake.untraced = KILN_WRITES;
    fake.search.flags = KILN_TUNE_CONTAINED;
    finish(&fake, KILN_OK);
    assert_int_equal(fake.search.outcome, SEARCH_MEASURED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_winner_is_within_two_percent_of_the_best),
        cmocka_unit_test(a_small_kernel_is_measured_in_few_rounds),
        cmocka_unit_test(clear_losers_are_dropped_early),
        cmocka_unit_test(close_finalists_get_longer),
        cmocka_unit_test(a_very_slow_kernel_runs_once_for_each_config),
        cmocka_unit_test(an_exhaustive_search_drops_none),
        cmocka_unit_test(descent_follows_the_slope_within_its_budget),
        cmocka_unit_test(a_config_that_fails_is_skipped),
        cmocka_unit_test(when_all_fail_each_reason_is_given),
        cmocka_unit_test(a_driver_failure_ends_the_search_and_restores_memory),
        cmocka_unit_test(the_config_that_disagrees_cannot_win),
        cmocka_unit_test(overlapping_buffers_share_one_copy),
        cmocka_unit_test(shared_memory_is_never_written),
        cmocka_unit_test(what_cannot_be_undone_is_not_timed),
        cmocka_unit_test(an_untraced_write_marks_every_buffer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

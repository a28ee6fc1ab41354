/* The CPU's threads, with a C function in place of a kernel. */
#include "lib/device/cpu_pool.h"

#include "base/bits.h"
#include "test/unit/failing_heap.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <unistd.h>

#include <cmocka.h>

enum {
    MOST_PROGRAMS = 200,
    LONG_MICROSECONDS = 2000
};

/* The visits are plain memory, so a launch that returns early is a race that a sanitizer sees. */
struct work {
    int visits[MOST_PROGRAMS];
    uint32_t first_long; /* the programs from this one on take their time */
};

static void visit(void *const *params, const uint32_t program[3], const uint32_t grid[3],
                  void *workspace) {
    struct work *work = params[0];
    (void)grid;
    *(uint32_t *)workspace = program[0];
    if (program[0] >= work->first_long)
        usleep(LONG_MICROSECONDS);
    work->visits[*(uint32_t *)workspace]++;
}

static bool runs_each_once(struct cpu_pool *pool, uint32_t programs, uint32_t first_long,
                           atomic_bool *was_brief) {
    static const struct device_code code = {.function = (void *)visit};
    static const struct launch_record record = {.workspace_bytes = sizeof(uint32_t)};
    struct work work = {.first_long = first_long};
    struct device_launch launch = {&code, &record, (void *[]){&work}, .grid = {programs, 1, 1}};
    bool right = cpu_pool_run(pool, &launch, was_brief) == KILN_OK;
    for (uint32_t i = 0; i < MOST_PROGRAMS; i++)
        right &= work.visits[i] == (i < programs);
    return right;
}

/* Gives NULL if all went well. The pauses let workers fall asleep, or be about to. */
static void *launch_often(void *data) {
    unsigned seed = (unsigned)(uintptr_t)&seed;
    for (int round = 0; round < 500; round++) {
        uint32_t programs = 1 + (uint32_t)rand_r(&seed) % MOST_PROGRAMS;
        atomic_bool was_brief = round % 4 == 0;
        if (!runs_each_once(data, programs, programs - (round % 50 == 0), &was_brief))
            return data;
        if (round % 3 == 0)
            usleep((unsigned)rand_r(&seed) % 100);
    }
    return NULL;
}

static void many_launchers_share_any_number_of_workers(void **state) {
    static const int sizes[] = {2, 5, 70};
    (void)state;
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        struct cpu_pool pool = {.threads = sizes[i]};
        pthread_t launchers[4];
        for (int j = 0; j < COUNT_OF(launchers); j++)
            assert_int_equal(pthread_create(&launchers[j], NULL, launch_often, &pool), 0);
        for (int j = 0; j < COUNT_OF(launchers); j++) {
            void *failed;
            pthread_join(launchers[j], &failed);
            assert_null(failed);
        }
        cpu_pool_stop(&pool);
        assert_int_equal(live_blocks, 0);
    }
}

/* The first allocation is the launcher's own workspace. The rest are the team, each worker's start
 * and each worker's workspace. */
static void a_launch_does_without_what_it_cannot_have(void **state) {
    (void)state;
    for (long failing = 1; failing <= 7; failing++) {
        struct cpu_pool pool = {.threads = 4};
        atomic_bool was_brief = false;
        allocations_before_failure = failing;
        assert_true(runs_each_once(&pool, 8, 0, &was_brief));
        cpu_pool_stop(&pool);
        assert_int_equal(live_blocks, 0);
    }
    allocations_before_failure = -1;
}

/* Or else a kernel whose first program has nothing to do would stay on one thread for good. */
static void a_long_launch_is_never_noted_as_brief(void **state) {
    struct cpu_pool pool = {.threads = 2};
    (void)state;
    for (int round = 0; round < 40; round++) {
        atomic_bool was_brief = round % 2;
        assert_true(runs_each_once(&pool, 2, 1, &was_brief));
        assert_false(was_brief);
    }
    cpu_pool_stop(&pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(many_launchers_share_any_number_of_workers),
        cmocka_unit_test(a_launch_does_without_what_it_cannot_have),
        cmocka_unit_test(a_long_launch_is_never_noted_as_brief),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

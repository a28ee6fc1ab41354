/* The lanes of a graph. The simulator runs a graph's nodes in order, so it would not notice a
 * missing edge: here, the edges of random segments are checked against brute force. */
#include "lib/plan/schedule.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum {
    ACTIONS = 150,
    REFERENCES = 3,
    GIVEN_BASES = 2,
    WORKSPACE = 2
};

static struct action actions[ACTIONS];
static struct reference references[ACTIONS][REFERENCES];

static void use(int index, struct site site, bool is_written) {
    struct action *action = &actions[index];
    action->references.items = references[index];
    references[index][action->references.count++] =
        (struct reference){.site = site, .is_written = is_written};
}

static void make_random(unsigned seed) {
    int slots = 4 << seed % 8;
    memset(actions, 0, sizeof actions);
    for (int i = 0; i < ACTIONS; i++) {
        actions[i].is_barrier = rand_r(&seed) % 200 == 0;
        for (int k = 0; k < REFERENCES; k++) {
            int base = rand_r(&seed) % 30 ? WORKSPACE : rand_r(&seed) % GIVEN_BASES;
            use(i, (struct site){base, rand_r(&seed) % slots, 1 + rand_r(&seed) % 2}, k == 0);
        }
    }
}

/* after[i][k]: the lanes and the waits make action i follow action k. */
static bool after[ACTIONS][ACTIONS];

static void follow(int index, int earlier) {
    assert_true(earlier < index);
    after[index][earlier] = true;
    for (int k = 0; k < earlier; k++)
        after[index][k] |= after[earlier][k];
}

static void find_order(int count) {
    memset(after, 0, sizeof after);
    for (int i = 0; i < count; i++) {
        for (int k = 0; k < i; k++)
            if (actions[k].lane == actions[i].lane)
                follow(i, k);
        for (int lane = 0; lane < SCHEDULE_LANES; lane++) {
            if (!actions[i].awaits[lane])
                continue;
            assert_true(actions[i].awaits[lane]->is_awaited);
            follow(i, (int)(actions[i].awaits[lane] - actions));
        }
    }
}

static void actions_that_conflict_keep_their_order(void **state) {
    (void)state;
    for (unsigned seed = 0; seed < 100; seed++) {
        make_random(seed);
        branch_out(actions, ACTIONS, GIVEN_BASES);
        find_order(ACTIONS);
        for (int i = 0; i < ACTIONS; i++)
            for (int k = 0; k < i; k++)
                if (branch_conflict(&actions[k], &actions[i], GIVEN_BASES) && !after[i][k])
                    fail_msg("with seed %u, action %d may overtake action %d", seed, i, k);
    }
}

static void only_a_write_makes_a_conflict(void **state) {
    (void)state;
    const struct site x = {0, 0, 8}, w = {1, 0, 8};
    const struct site q = {WORKSPACE, 0, 8}, k = {WORKSPACE, 8, 8}, both = {WORKSPACE, 4, 8};
    const struct site uses[][2] = {{q, x}, {k, x}, {{WORKSPACE, 16, 8}, both}, {w, w}};
    memset(actions, 0, sizeof actions);
    for (int i = 0; i < 4; i++) {
        use(i, uses[i][0], true);
        use(i, uses[i][1], false);
    }
    assert_true(branch_out(actions, 4, GIVEN_BASES));
    find_order(4);
    assert_false(after[1][0]);
    assert_true(after[2][0] && after[2][1]);
    assert_true(after[3][0] && after[3][1]); /* the host may have given x as w */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(actions_that_conflict_keep_their_order),
        cmocka_unit_test(only_a_write_makes_a_conflict),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

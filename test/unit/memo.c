/* The table that launches read with no lock. */
#include "base/memo.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>

#include <cmocka.h>

enum {
    KEYS = 20000,
    READERS = 3
};

static char values[KEYS];

static void keys_differ_by_any_word_and_by_length(void **state) {
    (void)state;
    struct memo memo = {0};
    const uint64_t zeros[3] = {0};
    assert_null(memo_get(&memo, zeros, 0));
    for (int length = 0; length <= 3; length++)
        assert_int_equal(memo_put(&memo, zeros, length, &values[length]), KILN_OK);
    for (int length = 0; length <= 3; length++)
        assert_ptr_equal(memo_get(&memo, zeros, length), &values[length]);
    assert_null(memo_get(&memo, (uint64_t[]){0, UINT64_C(1) << 63, 0}, 3));

    memo_forget(&memo);
    assert_null(memo_get(&memo, zeros, 2));
    assert_int_equal(memo_put(&memo, zeros, 2, &values[9]), KILN_OK);
    assert_ptr_equal(memo_get(&memo, zeros, 2), &values[9]);
    assert_int_equal(memo.count, 4);
    memo_release(&memo, NULL);
}

struct shared {
    struct memo memo;
    atomic_int written;
    atomic_bool wrong;
};

static void *read_along(void *data) {
    struct shared *shared = data;
    for (int written = 0, round = 0; written < KEYS; round++) {
        written = shared->written;
        uint64_t key = written ? (uint64_t)(round % written) : 0;
        if (written && memo_get(&shared->memo, &key, 1) != &values[key])
            shared->wrong = true;
    }
    return NULL;
}

static void readers_lose_nothing_while_it_grows(void **state) {
    (void)state;
    static struct shared shared;
    pthread_t readers[READERS];
    for (int i = 0; i < READERS; i++)
        assert_int_equal(pthread_create(&readers[i], NULL, read_along, &shared), 0);
    for (uint64_t key = 0; key < KEYS; key++) {
        assert_int_equal(memo_put(&shared.memo, &key, 1, &values[key]), KILN_OK);
        shared.written++;
    }
    for (int i = 0; i < READERS; i++)
        pthread_join(readers[i], NULL);
    assert_false(shared.wrong);
    memo_release(&shared.memo, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_differ_by_any_word_and_by_length),
        cmocka_unit_test(readers_lose_nothing_while_it_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

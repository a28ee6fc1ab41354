/* What a slow server can cost, on a clock that the tests move. */
#include "lib/cache/pace.h"
#include "base/thread.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>

#include <cmocka.h>

enum {
    TIMEOUT_MS = 1000,
    ALLOWANCE_MS = 10,
    MANY = 100000
};

struct client {
    struct pace pace;
    uint64_t now;
};

static struct client new_client(void) {
    return (struct client){.pace = {.timeout = (uint64_t)TIMEOUT_MS * MILLISECOND}};
}

/* Each thread sends a command at once. False if they time out. */
static bool ask(struct client *client, int threads, uint64_t reply_ms, size_t bytes) {
    uint64_t start = client->now;
    uint64_t end = start + reply_ms * MILLISECOND;
    uint64_t deadline = pace_deadline(&client->pace, start);
    client->now = end < deadline ? end : deadline;
    for (int i = 0; end <= deadline && i < threads; i++)
        pace_note(&client->pace, start, end, bytes);
    return end <= deadline;
}

static void a_slow_server_costs_one_timeout(void **state) {
    (void)state;
    static const uint64_t replies_ms[] = {11, 30, 90, 101, 600, 5000};
    for (size_t i = 0; i < sizeof replies_ms / sizeof *replies_ms; i++) {
        for (int threads = 1; threads <= 64; threads *= 64) {
            struct client client = new_client();
            uint64_t rounds = 1;
            while (rounds < MANY && ask(&client, threads, replies_ms[i], 0))
                rounds++;
            uint64_t spent_ms = client.now / MILLISECOND;
            assert_in_range(rounds, 1, MANY - 1);
            assert_in_range(spent_ms, TIMEOUT_MS,
                            TIMEOUT_MS + rounds * ALLOWANCE_MS + spent_ms / 100 + 1);
        }
    }
}

static void a_prompt_reply_now_and_then_excuses_little(void **state) {
    (void)state;
    struct client client = new_client();
    int rounds = 0;
    while (rounds < MANY && ask(&client, 1, 200, 0) && ask(&client, 1, 1, 0))
        rounds++;
    assert_in_range(rounds, 4, 6);
}

static void a_sound_server_never_times_out(void **state) {
    (void)state;
    struct client busy = new_client(), bulky = new_client(), idle = new_client();
    for (int i = 0; i < MANY; i++) {
        /* A loaded machine stalls all of its threads now and then. */
        assert_true(ask(&busy, 64, i % 100 ? 2 : 500, 0));
        assert_true(ask(&bulky, 1, 100, 10 << 20));
        /* Each command has to connect again. */
        assert_true(ask(&idle, 1, 150, 0));
        idle.now += UINT64_C(60000) * MILLISECOND;
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slow_server_costs_one_timeout),
        cmocka_unit_test(a_prompt_reply_now_and_then_excuses_little),
        cmocka_unit_test(a_sound_server_never_times_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

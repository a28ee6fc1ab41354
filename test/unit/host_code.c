/* The ranges that the host works out for a launch hold every value that a program could compute. */
#include "lib/host_code.h"

#include "base/bits.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

static const uint64_t words[] = {7, (uint64_t)-48, INT32_MAX, UINT64_C(1) << 40,
                                 (uint64_t)INT64_MIN};
static const int64_t grid[] = {5, 1, 65535};
static const struct host_launch launch = {words, COUNT_OF(words), grid};

struct trial {
    unsigned seed;
    struct host_step steps[MAX_GUARD_STEPS];
    int count;
    bool is_void; /* a division by zero, or a loop with no trip */
    bool varies;
};

static int below(struct trial *t, int limit) {
    return rand_r(&t->seed) % limit;
}

static int64_t leaf(struct trial *t) {
    struct host_step step = {below(t, HOST_GRID + 1), below(t, COUNT_OF(grid))};
    if (step.opcode != HOST_GRID)
        step.operand = step.opcode == HOST_PARAM ? below(t, COUNT_OF(words)) : below(t, 24) - 6;
    t->steps[t->count++] = step;
    if (step.opcode == HOST_CONSTANT)
        return step.operand;
    return step.opcode == HOST_PARAM ? (int64_t)words[step.operand] : grid[step.operand];
}

/* One of the values in [x, y), most often an end. */
static int64_t within(struct trial *t, int64_t x, int64_t y) {
    t->varies = true;
    t->is_void |= x >= y;
    if (t->is_void)
        return 0;
    uint64_t step = (uint64_t)below(t, 1000) % ((uint64_t)y - (uint64_t)x);
    return below(t, 2) ? x + (int64_t)step * below(t, 2) : y - 1;
}

/* Writes random code, and returns what the kernel's wrapping arithmetic makes of it. */
static int64_t expression(struct trial *t, int depth) {
    if (!depth || !below(t, 5))
        return leaf(t);
    int opcode = below(t, 4) ? HOST_WRAP32 + below(t, HOST_OPCODE_COUNT - HOST_WRAP32) : HOST_SPAN;
    int64_t x = expression(t, depth - 1);
    int64_t y = opcode == HOST_WRAP32 ? 0 : expression(t, depth - 1);
    t->steps[t->count++] = (struct host_step){opcode, 0};
    switch (opcode) {
    case HOST_WRAP32:
        return sign_extend((uint64_t)x, 32);
    case HOST_ADD:
        return (int64_t)((uint64_t)x + (uint64_t)y);
    case HOST_SUB:
        return (int64_t)((uint64_t)x - (uint64_t)y);
    case HOST_MUL:
        return (int64_t)((uint64_t)x * (uint64_t)y);
    case HOST_DIV:
    case HOST_REM:
        t->is_void |= y == 0 || (y == -1 && x == INT64_MIN);
        return t->is_void ? 0 : opcode == HOST_DIV ? x / y : x % y;
    case HOST_MIN:
        return MIN(x, y);
    case HOST_MAX:
        return MAX(x, y);
    default:
        return within(t, x, y);
    }
}

static void a_range_holds_every_value(void **state) {
    (void)state;
    int narrow = 0;
    for (unsigned seed = 0; seed < 200000; seed++) {
        struct trial t = {.seed = seed};
        int64_t value = expression(&t, 1 + (int)seed % 4);
        struct interval range = host_code_run(t.steps, t.count, &launch);
        if (!t.is_void && (value < range.least || value > range.most))
            fail_msg("with seed %u, the value is outside its range", seed);
        narrow += !t.is_void && t.varies && range.least > INT32_MIN && range.most < INT32_MAX;
    }
    assert_true(narrow > 10000);
}

static void malformed_code_could_be_anything(void **state) {
    static const struct host_step codes[][2] = {
        {{HOST_CONSTANT, 1}, {HOST_ADD, 0}},
        {{HOST_CONSTANT, 1}, {HOST_CONSTANT, 1}},
        {{HOST_PARAM, COUNT_OF(words)}, {HOST_WRAP32, 0}},
        {{HOST_GRID, -1}, {HOST_WRAP32, 0}},
        {{HOST_CONSTANT, 1}, {HOST_OPCODE_COUNT, 0}},
    };
    (void)state;
    for (int i = 0; i < COUNT_OF(codes); i++) {
        struct interval range = host_code_run(codes[i], 2, &launch);
        assert_true(range.least == INT64_MIN && range.most == INT64_MAX);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_range_holds_every_value),
        cmocka_unit_test(malformed_code_could_be_anything),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

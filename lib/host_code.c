#include "lib/host_code.h"

#include "base/bits.h"

static const struct interval anything = {INT64_MIN, INT64_MAX};

static struct interval exactly(int64_t value) {
    return (struct interval){value, value};
}

/* False if the result does not fit. */
static bool compute(int opcode, int64_t x, int64_t y, int64_t *result) {
    switch (opcode) {
    case HOST_ADD:
        return !__builtin_add_overflow(x, y, result);
    case HOST_SUB:
        return !__builtin_sub_overflow(x, y, result);
    case HOST_MUL:
        return !__builtin_mul_overflow(x, y, result);
    case HOST_DIV:
        *result = x / y;
        return true;
    default:
        *result = opcode == HOST_MIN ? MIN(x, y) : MAX(x, y);
        return true;
    }
}

static struct interval remainder_of(struct interval x, struct interval y) {
    if (x.least == x.most && y.least == y.most)
        return exactly(x.least % y.least);
    return (struct interval){MAX(MIN(x.least, 0), 1 - y.most), MIN(MAX(x.most, 0), y.most - 1)};
}

/* Each of the others moves one way with each operand, so its extremes are at the corners. */
static struct interval combine(int opcode, struct interval x, struct interval y) {
    if (opcode == HOST_SPAN)
        return (struct interval){x.least, y.most > x.least ? y.most - 1 : x.least};
    if ((opcode == HOST_DIV || opcode == HOST_REM) && y.least <= 0)
        return anything;
    if (opcode == HOST_REM)
        return remainder_of(x, y);
    struct interval result = {INT64_MAX, INT64_MIN};
    for (int i = 0; i <= (x.least != x.most); i++) {
        for (int k = 0; k <= (y.least != y.most); k++) {
            int64_t corner = 0;
            if (!compute(opcode, i ? x.most : x.least, k ? y.most : y.least, &corner))
                return anything;
            result = (struct interval){MIN(result.least, corner), MAX(result.most, corner)};
        }
    }
    return result;
}

static struct interval wrap32(struct interval x) {
    if (x.least >= INT32_MIN && x.most <= INT32_MAX)
        return x;
    return x.least == x.most ? exactly(sign_extend((uint64_t)x.least, 32))
                             : (struct interval){INT32_MIN, INT32_MAX};
}

struct interval host_code_run(const struct host_step *steps, int count,
                              const struct host_launch *launch) {
    struct interval stack[MAX_GUARD_STEPS];
    int depth = 0;
    for (int i = 0; i < MIN(count, MAX_GUARD_STEPS); i++) {
        int32_t opcode = steps[i].opcode;
        int32_t operand = steps[i].operand;
        if (opcode == HOST_CONSTANT) {
            stack[depth++] = exactly(operand);
        } else if (opcode == HOST_PARAM && operand >= 0 && operand < launch->word_count) {
            stack[depth++] = exactly((int64_t)launch->words[operand]);
        } else if (opcode == HOST_GRID && operand >= 0 && operand < 3) {
            stack[depth++] = exactly(launch->grid[operand]);
        } else if (opcode == HOST_WRAP32 && depth >= 1) {
            stack[depth - 1] = wrap32(stack[depth - 1]);
        } else if (opcode >= HOST_ADD && opcode < HOST_OPCODE_COUNT && depth >= 2) {
            depth--;
            stack[depth - 1] = combine(opcode, stack[depth - 1], stack[depth]);
        } else {
            return anything;
        }
    }
    return depth == 1 ? stack[0] : anything;
}

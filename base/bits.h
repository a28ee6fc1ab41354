/* Small integer helpers. */
#ifndef BASE_BITS_H
#define BASE_BITS_H

#include <stdbool.h>
#include <stdint.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* Runs a statement for each set bit of a 32-bit mask, lowest first. */
#define EACH_BIT(bit, mask)                                               \
    for (int bit##_left = (int)(mask), bit = 0;                           \
         bit##_left && (bit = __builtin_ctz((unsigned)bit##_left), true); \
         bit##_left = (int)((unsigned)bit##_left & ((unsigned)bit##_left - 1)))

/* Runs a statement for each mask whose bits are all in `mask`, in increasing order from 0. */
#define EACH_SUBSET(subset, mask)                                                     \
    for (uint32_t subset = 0, subset##_of = (mask), subset##_more = 1; subset##_more; \
         subset = (subset - subset##_of) & subset##_of, subset##_more = subset)

static inline bool is_power_of_two(uint64_t x) {
    return x && !(x & (x - 1));
}

/* `x` is not 0. */
static inline int floor_log2(uint64_t x) {
    return 63 - __builtin_clzll(x);
}

static inline int ceil_log2(uint64_t x) {
    return x <= 1 ? 0 : floor_log2(x - 1) + 1;
}

static inline int trailing_zeros(uint64_t x) {
    return x ? __builtin_ctzll(x) : 64;
}

static inline int count_bits(uint64_t x) {
    return __builtin_popcountll(x);
}

static inline uint64_t low_bits(int count) {
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

/* The bits of `x` that `mask` chooses, moved together at the low end. */
static inline uint32_t gather_bits(uint32_t x, uint32_t mask) {
    uint32_t gathered = 0;
    for (uint32_t place = 1; mask; mask &= mask - 1, place <<= 1)
        if (x & mask & -mask)
            gathered |= place;
    return gathered;
}

static inline int64_t sign_extend(uint64_t x, int width) {
    return (int64_t)(x << (64 - width)) >> (64 - width);
}

static inline int64_t round_up(int64_t x, int64_t multiple) {
    return (x + multiple - 1) / multiple * multiple;
}

#endif

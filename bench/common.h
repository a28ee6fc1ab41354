/* What the benchmarks share: a clock, a sort, and a way to give up. */
#ifndef BENCH_COMMON_H
#define BENCH_COMMON_H

#include "kiln.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static inline void check(kiln_status status) {
    if (status != KILN_OK) {
        fprintf(stderr, "%s\n", kiln_last_error());
        exit(1);
    }
}

static inline double nanoseconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return 1e9 * (double)time.tv_sec + (double)time.tv_nsec;
}

static inline double milliseconds(clockid_t clock) {
    return nanoseconds(clock) / 1e6;
}

/* Also orders structs that begin with a double. */
static inline int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

#endif

/* What the tests of plans share. */
#ifndef TEST_SUPPORT_PLANNED_H
#define TEST_SUPPORT_PLANNED_H

#include "test/support/host.h"

enum {
    PLANNED_MOST_ELEMENTS = 8192
};

#define AXES(...) ((const int64_t[]){__VA_ARGS__})

/* `count` floats on the device: first, first + 1... */
kiln_arg planned_ramp(struct host *host, int64_t count, float first);
/* A buffer as a tensor. The arrays must outlive it. */
kiln_arg planned_shaped(kiln_arg buffer, int rank, const int64_t *shape, const int64_t *strides);
/* Element i of a buffer of floats must be first + i * step. */
#define assert_ramp(host, buffer, first, step) \
    planned_expect_ramp(host, buffer, first, step, __FILE__, __LINE__)
void planned_expect_ramp(struct host *host, kiln_arg buffer, float first, float step,
                         const char *file, int line);

/* test/kernels/plans/prologue.py, and then `rest` from line 101 on. It lasts until the next call.
 */
const char *planned_file(const char *rest);

kiln_instance *planned_instance(kiln_plan *plan);
/* A stream that does not wait for the default one, or NULL on the CPU. */
kiln_stream planned_stream(struct host *host);
void planned_stream_destroy(struct host *host, kiln_stream stream);
/* Around the test's own calls to the driver. */
void planned_enter(struct host *host);
void planned_leave(void);

/* An external that squares its first argument into its second, on the CPU. If `user` is not NULL,
 * it points to a status to return instead, once. */
kiln_status planned_square(void *user, const kiln_call *call);

#endif

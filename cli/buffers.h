/* A case's buffers on the device: filling them, and judging what a call left in them.
 * Each function that fails sets problem(). */
#ifndef CLI_BUFFERS_H
#define CLI_BUFFERS_H

#include "cli/case.h"

struct buffers {
    kiln_runtime *runtime;
    struct test_case *c;
    void **allocations; /* for each argument, or NULL */
    kiln_arg *values;   /* the case's arguments, with addresses */
};

/* With `real` false, the addresses are only aligned as the real ones would be, which is all that
 * compiling needs. Release the buffers even on failure. */
bool buffers_create(struct buffers *buffers, kiln_runtime *runtime, struct test_case *c, bool real);
void buffers_release(struct buffers *buffers);

/* Whether each argument is as the case expects, or else unchanged. */
bool buffers_verify(const struct buffers *buffers);

/* Whether `count` elements of the device's memory are as expected. */
bool expectation_holds(kiln_runtime *runtime, const struct expectation *expectation,
                       const struct element_type *type, const void *elements, int64_t count);

#endif

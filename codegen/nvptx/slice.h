/* The part of a loop's body that computes some loads' addresses, and running it ahead of the rest.
 */
#ifndef CODEGEN_NVPTX_SLICE_H
#define CODEGEN_NVPTX_SLICE_H

#include "codegen/ir/effects.h"
#include "codegen/nvptx/gpu.h"

struct slice {
    struct gpu *gpu;
    struct ir_op *loop;
    struct ir_effects effects; /* of the loop */
    bool *holds;               /* by value id */
    int value_count;
    int carried_count; /* of the loop, before anything was added to it */
};

struct slice slice_start(struct gpu *gpu, struct ir_op *loop);
/* Whether the loop leaves alone the memory that `load` reads. */
bool slice_may_read_early(const struct slice *slice, const struct ir_op *load);
/* Adds what the values need, unless some of it cannot run early. */
bool slice_add(struct slice *slice, struct ir_value *const *values, int count);
bool slice_holds(const struct slice *slice, const struct ir_value *value);

/* Where the slice has got to: the trip that it runs next. */
struct trip {
    struct ir_value *exists; /* whether the loop has that trip */
    struct ir_value *counter;
    struct ir_value **carried; /* NULL for those outside the slice */
};

struct trip slice_first_trip(const struct slice *slice, struct ir_builder *b);
/* Runs the slice for `trip`, which `mapping` then has the values of, and returns the next trip. */
struct trip slice_run(const struct slice *slice, struct ir_builder *b, struct trip trip,
                      struct ir_mapping *mapping);
/* Makes the loop carry a trip, starting from `first`; and says what follows it. */
struct trip slice_carry(const struct slice *slice, struct trip first);
void slice_yield(const struct slice *slice, struct trip carried, struct trip next);

#endif

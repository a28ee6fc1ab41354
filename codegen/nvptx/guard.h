/* What the compiler cannot prove, the host can often check: it knows the arguments and the grid.
 * This writes IR values as code for the host, and adds conditions to the launch's guard. */
#ifndef CODEGEN_NVPTX_GUARD_H
#define CODEGEN_NVPTX_GUARD_H

#include "codegen/nvptx/gpu.h"

struct host_writer {
    struct host_step *steps;
    int count, room;
    bool varies; /* between programs, trips or elements */
};

/* Each is false if the host cannot know the value, or there is no room. */
bool host_express(struct host_writer *writer, const struct ir_value *value);
bool host_scale(struct host_writer *writer, int64_t factor);

/* Has each launch check, if it can, that the i32 arithmetic of `value` does not wrap. */
bool guard_no_wrap(struct gpu *gpu, const struct ir_value *value);

#endif

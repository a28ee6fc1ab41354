/* Which loads of a loop start early, and by what means. */
#ifndef CODEGEN_NVPTX_STREAMS_H
#define CODEGEN_NVPTX_STREAMS_H

#include "codegen/nvptx/slice.h"
#include "codegen/nvptx/tensor_map.h"

/* A load that goes to a ring of buffers: by the copy engine if it has a `box`, else by cp.async. */
struct stream {
    struct ir_op *load;
    int axis;                    /* the contiguous one */
    const struct layout *layout; /* of the pointers, if it has any */
    int vector;                  /* log2 of the elements in one cp.async */
    const struct mapped_tile *box;
    int map;
    struct ir_value *ring;
};

struct streams {
    int stages;
    struct slice slice;
    VECTOR(struct stream) rings;
    VECTOR(struct ir_op *) narrow; /* the loads that wait in registers instead */
};

/* False if `loop` is no loop, or has nothing to start early. */
bool streams_choose(struct gpu *gpu, struct ir_op *loop, struct streams *streams);

#endif

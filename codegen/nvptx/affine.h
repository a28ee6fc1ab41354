/* Finding that a tile of pointers is a box: evenly spaced rows, each of them contiguous. */
#ifndef CODEGEN_NVPTX_AFFINE_H
#define CODEGEN_NVPTX_AFFINE_H

#include "codegen/nvptx/gpu.h"

/* Both are scalars. */
struct rows {
    struct ir_value *first;  /* the pointer to element 0 */
    struct ir_value *stride; /* an i64, in bytes */
};

/* For a load of rank 2 whose rows lie along `axis`. Builds before the load, and may add to the
 * launch's guard, whether or not it succeeds. */
bool affine_rows(struct gpu *gpu, struct ir_op *load, int axis, struct rows *rows);

#endif

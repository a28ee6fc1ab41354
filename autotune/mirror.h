/* A call as Python sees it. Buffers and tensors appear as PyTorch's tensors, and descriptors as
 * Triton's TensorDescriptor, as far as can be known without reading the device's memory. */
#ifndef AUTOTUNE_MIRROR_H
#define AUTOTUNE_MIRROR_H

#include "autotune/action.h"
#include "autotune/scope.h"

/* One view of one call, for one run of the evaluator. */
struct looking_glass {
    struct scope *scope;
    const kiln_arg *const *slots;
    bool saw_address; /* so what Python said holds for this call alone */

    /* In a hook, methods such as zero_ are allowed, and are noted here. */
    bool records;
    enum script_part part;
    VECTOR(struct action) actions;
    int clones, blocks;
};

/* A dict of each slot that has a value, and of `known`. */
struct py_value *mirror_arguments(struct py *py, struct looking_glass *glass, struct known known);

/* The argument that a value mirrors, if it is one of the call's buffers; or else NULL. */
const kiln_arg *mirror_original(const struct py_value *value);

/* KILN_F16 for torch.float16; 0 for what is not one of PyTorch's dtypes. */
kiln_dtype mirror_as_dtype(struct py *py, struct py_value *value);

#endif

/* From a jit function and a signature to tile IR. */
#ifndef CODEGEN_TRITON_SIGNATURE_H
#define CODEGEN_TRITON_SIGNATURE_H

#include "codegen/ir/ir.h"

struct py;
struct py_value;

enum {
    TL_MAX_DESCRIPTOR_RANK = 5
};

enum tl_argument_kind {
    TL_CONSTANT,   /* no IR parameter */
    TL_SCALAR,     /* one; a bool is an i1, passed as a byte, and a 16-bit float as its own bits */
    TL_POINTER,    /* one */
    TL_TUPLE,      /* those of its items, in order */
    TL_DESCRIPTOR, /* the base, `rank` i32 sizes, then `rank - 1` i64 strides: the last is 1 */
};

/* What the compiler knows of one argument. IR parameters follow the order of the arguments. */
struct tl_argument {
    enum tl_argument_kind kind;
    kiln_dtype dtype;     /* of a scalar, or of what a pointer or descriptor points to */
    bool divisible_by_16; /* an integer's value, or a pointer's address */
    /* A constant. With a `dtype`, it is an integer argument that was specialised to 1. */
    struct py_value *value;
    int count; /* a tuple's items, or a descriptor's rank */
    const struct tl_argument *items;
    int block_shape[TL_MAX_DESCRIPTOR_RANK];
    bool pad_with_nan;
};

struct tl_signature {
    const struct tl_argument *arguments; /* one for each parameter of the def, defaults applied */
    int count;
    int arch; /* 90 for sm_90; 0 for the CPU, which accepts every type */
    int num_warps;
    bool debug;           /* device_assert is live */
    bool check_overflows; /* with debug, integer overflow asserts too */
};

/* Evaluates the body of `jit_function` into verified IR, which lives in `arena` and refers to
 * nothing of the interpreter. The caller holds the interpreter's lock, under protect. */
struct ir_function *tl_build(struct py *py, struct py_value *jit_function,
                             const struct tl_signature *signature, struct arena *arena);

#endif

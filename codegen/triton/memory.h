/* Boxes, and what they share with accesses through plain pointers. */
#ifndef CODEGEN_TRITON_MEMORY_H
#define CODEGEN_TRITON_MEMORY_H

#include "codegen/ir/box.h"
#include "codegen/triton/compiler.h"

/* A block pointer; or, under IR_DESCRIPTOR, a tensor descriptor, which has no offsets. */
struct tl_box {
    struct ir_box ir;
    bool is_const;
};

enum {
    TL_MAX_BOX_PARTS = 1 + 3 * IR_MAX_BOX_RANK
};

static inline bool tl_is_descriptor(const struct tl_box *box) {
    return (box->ir.flags & IR_DESCRIPTOR) != 0;
}

/* NULL if the value is no box. */
struct tl_box *tl_as_box(const struct py_value *value);
struct py_value *tl_wrap_box(struct py *py, const struct tl_box *box);
/* Where each of its IR values is kept. Returns their number. */
int tl_box_parts(struct tl_box *box, struct ir_value **parts[TL_MAX_BOX_PARTS]);
/* Checks that a box can be a descriptor, and makes it one. Its last stride becomes 1. */
void tl_make_descriptor(struct tl_compiler *c, struct tl_box *box);

/* tl.load and tl.store of a block pointer, short of their hints. */
struct ir_op *tl_load_block(struct tl_compiler *c, const struct tl_box *box,
                            struct py_value *boundary_check, struct py_value *padding_option);
struct ir_op *tl_store_block(struct tl_compiler *c, const struct tl_box *box,
                             struct py_value *value, struct py_value *boundary_check);

struct tl_atomic {
    enum ir_atomic kind;
    enum ir_ordering ordering;
    enum ir_scope scope;
    struct ir_value *pointers, *mask, *values, *expected; /* of one shape */
};

/* Gives the old values. */
struct ir_value *tl_emit_atomic(struct tl_compiler *c, const struct tl_atomic *atomic);

#endif

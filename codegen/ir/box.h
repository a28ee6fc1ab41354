/* Boxes: the part of a strided array that a block pointer or a tensor descriptor names.
 *
 * Element i of a box lies at base + the sum over axes of (offset + i) * stride elements, in 64
 * bits. On a checked axis, an element whose offset + i is outside [0, size) is padding to a load
 * and is dropped by a store. The op's operands are the base, the sizes, the strides, the offsets
 * and, for a store, the tile. It stays whole so that a back end can give it to a copy engine. */
#ifndef CODEGEN_IR_BOX_H
#define CODEGEN_IR_BOX_H

#include "codegen/ir/build.h"

enum {
    IR_MAX_BOX_RANK = 8
};

struct ir_box {
    struct ir_type type; /* of the tile */
    struct ir_value *base;
    struct ir_value *sizes[IR_MAX_BOX_RANK];   /* i64 scalars */
    struct ir_value *strides[IR_MAX_BOX_RANK]; /* i64 scalars */
    struct ir_value *offsets[IR_MAX_BOX_RANK]; /* i32 scalars */
    unsigned checked_axes;                     /* a bit for each */
    unsigned flags;                            /* IR_PAD_NAN, IR_DESCRIPTOR, IR_VOLATILE */
};

struct ir_value *ir_box_load(struct ir_builder *b, const struct ir_box *box);
struct ir_op *ir_box_store(struct ir_builder *b, const struct ir_box *box, struct ir_value *tile);
struct ir_box ir_box_of(const struct ir_op *op);

/* The box as a tile of pointers, and the mask of those within bounds. */
struct ir_value *ir_box_pointers(struct ir_builder *b, const struct ir_box *plain,
                                 struct ir_value **mask);

/* Turns one box op, or all of them, into a plain load or store. The first leaves a replacement. */
void ir_expand_box(struct ir_function *function, struct ir_op *op);
void ir_expand_boxes(struct ir_function *function);

#endif

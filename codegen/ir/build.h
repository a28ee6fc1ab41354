/* Making IR. A builder is a place in a block, and the source location that new ops get.
 *
 * Nothing is checked here: ir_verify does that. To give an op attributes, set them on the `op` of
 * the value that comes back, which is always new unless the comment says otherwise. */
#ifndef CODEGEN_IR_BUILD_H
#define CODEGEN_IR_BUILD_H

#include "codegen/ir/ir.h"

struct ir_builder {
    struct ir_function *function;
    struct ir_block *block;
    struct ir_op *before; /* NULL: at the block's end */
    struct ir_location location;
};

struct ir_builder ir_before(struct ir_function *function, struct ir_op *op);
struct ir_builder ir_after(struct ir_function *function, struct ir_op *op);
/* At the end of `block`, with the location of `b`. */
struct ir_builder ir_inside(const struct ir_builder *b, struct ir_block *block);

/* Any op, with no results or regions yet; and any op of one result. `operands` is copied. */
struct ir_op *ir_emit(struct ir_builder *b, enum ir_opcode opcode, int count,
                      struct ir_value *const *operands);
struct ir_value *ir_emit_value(struct ir_builder *b, enum ir_opcode opcode, struct ir_type type,
                               int count, struct ir_value *const *operands);

/* The last two arguments of those, from a list of values. */
#define IR_LIST(...)                                                               \
    (int)(sizeof((struct ir_value *[]){__VA_ARGS__}) / sizeof(struct ir_value *)), \
        (struct ir_value *[]) {                                                    \
        __VA_ARGS__                                                                \
    }

/* `bits` is cut to the element's width, so a negative integer may be passed as it is. */
struct ir_value *ir_const(struct ir_builder *b, struct ir_type type, uint64_t bits);
struct ir_value *ir_const_float(struct ir_builder *b, struct ir_type type, double value);
struct ir_value *ir_iota(struct ir_builder *b, int size);
/* Arithmetic and comparisons. */
struct ir_value *ir_binary(struct ir_builder *b, enum ir_opcode opcode, struct ir_value *x,
                           struct ir_value *y);
/* The same, with an integer constant on the right. */
struct ir_value *ir_binary_int(struct ir_builder *b, enum ir_opcode opcode, struct ir_value *x,
                               int64_t y);
struct ir_value *ir_select(struct ir_builder *b, struct ir_value *condition, struct ir_value *x,
                           struct ir_value *y);
struct ir_value *ir_offset(struct ir_builder *b, struct ir_value *pointer, struct ir_value *count,
                           int element_bytes);

/* These four return `x` itself if it has the wanted type. Only the shape of `shape` counts. */
struct ir_value *ir_cast(struct ir_builder *b, struct ir_value *x, enum ir_elem elem);
struct ir_value *ir_bitcast(struct ir_builder *b, struct ir_value *x, enum ir_elem elem);
struct ir_value *ir_broadcast(struct ir_builder *b, struct ir_value *x, struct ir_type shape);
struct ir_value *ir_reshape(struct ir_builder *b, struct ir_value *x, struct ir_type shape);

struct ir_value *ir_permute(struct ir_builder *b, struct ir_value *x, const int *order);

/* Loops start with nothing carried, and a block that holds only its yield: build the body with
 * ir_before(function, block->last). ir_carry may be called at any time, also after the body is
 * built. It returns the new argument, which the yield passes on until its operand is changed. */
struct ir_op *ir_for(struct ir_builder *b, struct ir_value *start, struct ir_value *stop,
                     struct ir_value *step);
struct ir_op *ir_while(struct ir_builder *b);
struct ir_value *ir_carry(struct ir_function *function, struct ir_op *loop, struct ir_value *first);

/* What stands for each value in a copy. A zeroed one is empty; an absent value stands for itself.
 */
struct ir_mapping {
    struct ir_value **values;
    int count;
};

void ir_map(struct ir_function *function, struct ir_mapping *mapping, const struct ir_value *from,
            struct ir_value *to);
struct ir_value *ir_mapped(const struct ir_mapping *mapping, struct ir_value *value);
/* Copies `op` and its regions, through `mapping`, and maps its results. */
struct ir_op *ir_clone(struct ir_builder *b, const struct ir_op *op, struct ir_mapping *mapping);

#endif

/* Local rewrites: what one op comes to, given how its operands were made. */
#ifndef CODEGEN_IR_FOLD_H
#define CODEGEN_IR_FOLD_H

#include "codegen/ir/build.h"

/* A simpler value equal to the one result of `op`, or NULL. New ops go where `b` says. */
struct ir_value *ir_fold(struct ir_builder *b, struct ir_op *op);

/* The scalar that every element of `value` is, if it is a constant or a broadcast one. */
struct ir_value *ir_splat_source(struct ir_builder *b, struct ir_value *value);

/* An integer's bits, extended to 64 by its own signedness. */
uint64_t ir_extend(enum ir_elem elem, uint64_t bits);
/* Adds, subtracts, multiplies, compares or combines the bits of two extended integers. */
uint64_t ir_compute(enum ir_opcode opcode, enum ir_elem elem, uint64_t x, uint64_t y);

#endif

/* Local rewrites: what one op comes to, given how its operands were made. */
#ifndef CODEGEN_IR_FOLD_H
#define CODEGEN_IR_FOLD_H

#include "codegen/ir/build.h"

/* A simpler value equal to the one result of `op`, or NULL. New ops go where `b` says. */
struct ir_value *ir_fold(struct ir_builder *b, struct ir_op *op);

/* The scalar that every element of `value` is, if it is a constant or a broadcast one. */
struct ir_value *ir_splat_source(struct ir_builder *b, struct ir_value *value);

#endif

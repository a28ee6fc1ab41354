/* The arithmetic of facts: what follows for an elementwise op's result from its operands. */
#ifndef CODEGEN_IR_RULES_H
#define CODEGEN_IR_RULES_H

#include "codegen/ir/facts.h"

/* Nothing but the type's range. */
struct facts facts_unknown(struct ir_type type);
struct facts facts_constant(struct ir_type type, uint64_t bits);

/* Forgets the strides of all bits but `keep`, which makes more elements bases. */
struct facts facts_keep(struct facts facts, uint32_t keep);
/* What holds for a value that is all of `a`, or else all of `b`. */
struct facts facts_either(const struct facts *a, const struct facts *b);
/* Cuts facts to the type, and lets the range and the low bits sharpen each other. */
struct facts facts_settle(struct facts facts, struct ir_type type);

struct facts facts_of_elementwise(const struct facts_table *table, const struct ir_op *op);

#endif

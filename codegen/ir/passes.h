/* Passes that serve every back end. Each leaves no replacement pending. */
#ifndef CODEGEN_IR_PASSES_H
#define CODEGEN_IR_PASSES_H

#include "codegen/ir/ir.h"

/* Back ends recurse along chains of ops, so a simplified function may have no more than this. */
enum {
    IR_MAX_OPS = 1 << 16
};

/* Folds constants and identities, merges equal ops, computes before a broadcast what need not be
 * computed after it, hoists pure ops out of loops, and then drops dead code. */
void ir_simplify(struct ir_function *function);

/* Drops ops, results and carried values that nothing needs. */
void ir_drop_dead_code(struct ir_function *function);

/* Where a loop carries a tile and only adds a scalar to it, carries the scalar instead. */
void ir_carry_scalars(struct ir_function *function);

/* Simplifies the function, and gives the grid that its own index arithmetic can cover without
 * wrapping, no larger than `device_limit`. Code that counts on it is wrong for a larger grid. */
void ir_natural_grid_limit(struct ir_function *function, const uint32_t device_limit[3],
                           uint32_t limit[3]);

/* Simplifies, carries scalars and uses ranges: that folds comparisons, masks and asserts that are
 * decided, and makes signed division of what cannot be negative unsigned. */
void ir_optimise(struct ir_function *function, const uint32_t grid_limit[3]);

#endif

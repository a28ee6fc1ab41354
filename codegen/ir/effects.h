/* Which of its pointer parameters a kernel reads and writes. */
#ifndef CODEGEN_IR_EFFECTS_H
#define CODEGEN_IR_EFFECTS_H

#include "codegen/ir/ir.h"

enum ir_access {
    IR_ACCESS_READ = 1,
    IR_ACCESS_WRITE = 2,
    IR_ACCESS_ATOMIC = 4
};

struct ir_effects {
    uint8_t *params; /* enum ir_access, for each parameter */
    /* Accesses through a pointer that came from memory or from an integer, or made by assembly
     * that is not pure. They may touch any argument, or memory outside all of them. */
    uint8_t untraced;
};

/* The effects of a block, at any depth: the function's body for the whole kernel. */
struct ir_effects ir_effects_of(struct ir_function *function, struct ir_block *block);

/* The parameter that all of `pointers` derive from, or -1 if that is not plain. */
int ir_pointer_origin(const struct ir_value *pointers);

/* Whether the effects may change what `pointers` point to, if no two parameters overlap. */
bool ir_may_write(const struct ir_function *function, const struct ir_effects *effects,
                  const struct ir_value *pointers);

#endif

/* What a launch costs: the bytes that it moves and the arithmetic that it does.
 *
 * A cost model is the skeleton of a kernel: its scalar integer arithmetic, its loops and branches,
 * and a count wherever memory is touched or floats are computed. It is plain data, which is kept
 * with the binary, and run on the host against a launch's arguments and grid. */
#ifndef CODEGEN_IR_COST_H
#define CODEGEN_IR_COST_H

#include "codegen/ir/ir.h"

/* Step i leaves its result in register i. */
struct ir_cost_step {
    uint16_t action;     /* an enum ir_opcode, or one of cost.c's own */
    uint8_t elem;        /* of the result */
    uint8_t source_elem; /* of the last operand */
    int32_t operands[3]; /* registers */
    uint64_t number;
};

struct ir_cost_model {
    const struct ir_cost_step *steps;
    uint32_t count;
};

/* In the function's arena. */
struct ir_cost_model ir_cost_model_of(struct ir_function *function);

struct ir_cost_inputs {
    const uint64_t *params;      /* the bits of each parameter */
    const int64_t *buffer_bytes; /* the size of what each pointer parameter points to, in order */
    int param_count, buffer_count;
    int64_t grid[3];
};

/* Each is -1 if it depends on the data. */
struct ir_cost {
    int64_t bytes, flops;
};

/* A buffer counts the bytes that are read from it and those that are written to it, each up to its
 * size. Masked lanes count like the others. It needs no protect, and little stack. */
kiln_status ir_cost_evaluate(struct ir_cost_model model, const struct ir_cost_inputs *inputs,
                             struct ir_cost *cost);

#endif

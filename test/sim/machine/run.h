/* Runs one kernel to its end. This is all that the driver sees of the machine. */
#ifndef SIM_MACHINE_RUN_H
#define SIM_MACHINE_RUN_H

#include "test/sim/ptx/program.h"

struct launch {
    const struct program *program;
    const struct function *kernel;
    uint32_t grid[3], block[3], cluster[3];
    uint32_t dynamic_shared_bytes;
    uint8_t *parameters;
    bool cooperative;
    int device;
    uint32_t multiprocessors;
    uint32_t resident_limit; /* the blocks that the card would hold at once */
    uint64_t step_limit;     /* instructions, of all warps together */
};

struct launch_cost {
    uint64_t instructions, nanoseconds;
};

/* On a fault, returns the error that a card would give and describes it in `report`. */
CUresult machine_run(const struct launch *launch, struct launch_cost *cost, struct message *report);

#endif

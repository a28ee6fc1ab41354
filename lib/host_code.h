/* Running the code that a binary leaves for the host: see enum host_opcode. */
#ifndef LIB_HOST_CODE_H
#define LIB_HOST_CODE_H

#include "codegen/backend.h"

struct host_launch {
    const uint64_t *words; /* the bits of each parameter */
    int word_count;
    const int64_t *grid;
};

struct interval {
    int64_t least, most;
};

/* The code may have come from a file: one that is malformed gives the widest range there is. */
struct interval host_code_run(const struct host_step *steps, int count,
                              const struct host_launch *launch);

#endif

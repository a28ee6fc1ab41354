/* Random, well-typed Triton kernels whose results are the same on every device, to the bit but for
 * the sign of a zero and the payload of a NaN.
 *
 * The kernel `generated` takes a buffer for each of generator_inputs, then the scalars `length`,
 * `shift`, `stride` and `trips`, then its outputs. It uses the grid's first two axes. */
#ifndef TEST_SUPPORT_GENERATOR_H
#define TEST_SUPPORT_GENERATOR_H

#include "kiln.h"

#include <stdbool.h>

enum {
    GENERATOR_INPUTS = 15,
    GENERATOR_INPUT_ELEMENTS = 1 << 16,
    /* An input must begin with this many whole numbers from -4 to 4. The rest may be anything. */
    GENERATOR_WHOLE_ELEMENTS = 28 << 10,
    GENERATOR_SCALARS = 4,
    GENERATOR_MAX_OUTPUTS = 32,
    GENERATOR_MAX_STEPS = 14
};

extern const kiln_dtype generator_inputs[GENERATOR_INPUTS];

struct generated {
    char *source; /* for the caller to free */
    int grid[2];
    int num_warps, num_stages;
    bool misaligned; /* each input starts one element into its buffer, which has one to spare */
    int scalars[GENERATOR_SCALARS];
    int output_count;
    struct {
        kiln_dtype dtype;
        int count;
    } outputs[GENERATOR_MAX_OUTPUTS];
};

/* With fewer `steps` than GENERATOR_MAX_STEPS, it is the same kernel cut short. */
struct generated generate_kernel(uint64_t seed, int steps);

/* SplitMix64. */
uint64_t next_random(uint64_t *state);

#endif

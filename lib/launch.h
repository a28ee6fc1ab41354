/* The one function that launches. */
#ifndef LIB_LAUNCH_H
#define LIB_LAUNCH_H

#include "lib/variant.h"

/* Checks the grid, finds or makes the call's variant (see variant.h), and launches it between the
 * hooks. A grid with an axis of zero compiles and launches nothing. A grid past the device's limits
 * is KILN_ERROR_RESOURCES, since another config might fit. A frozen runtime falls back on the
 * generic variant. `flags` is 0 or KILN_TRIAL. */
kiln_status launch_call(const struct call *call, const kiln_config *config, const int64_t grid[3],
                        unsigned which, uint32_t flags);

/* That check of the grid alone. */
kiln_status launch_check_grid(const kiln_kernel *kernel, const int64_t grid[3]);

#endif

/* Launching: every path ends in launch_job, so none can skip the hooks. */
#ifndef LIB_LAUNCH_H
#define LIB_LAUNCH_H

#include "hooks/subscribers.h"
#include "lib/variant.h"

/* Checks the grid, finds or makes the call's variant (see variant.h), and launches it between the
 * hooks. A grid with an axis of zero compiles and launches nothing. A grid past the device's limits
 * is KILN_ERROR_RESOURCES, since another config might fit. A frozen runtime falls back on the
 * generic variant. `flags` is 0 or KILN_TRIAL. */
kiln_status launch_call(const struct call *call, const kiln_config *config, const int64_t grid[3],
                        unsigned which, uint32_t flags);

/* kiln_launch_with for a graph of Kiln's own: subscribers hear of it only when it is replayed. */
kiln_status launch_privately(kiln_kernel *kernel, kiln_stream stream, const kiln_arg *args,
                             uint32_t count, const kiln_launch_options *options,
                             const struct witness *witness);

/* That check of the grid alone. */
kiln_status launch_check_grid(const kiln_kernel *kernel, const int64_t grid[3]);

/* The rest of that, for a caller that has the variant, its parameters and a legal grid. */
kiln_status launch_known(const struct call *call, const struct variant *variant,
                         const struct specialization *specialization, const int64_t grid[3]);

/* Fills in all of a job but its parameters. False if the job cannot be used again and again,
 * because each launch of the variant has something to check or to add. */
bool launch_prepare(const struct call *call, const struct variant *variant, const int64_t grid[3],
                    struct device_launch *job);

kiln_status launch_watched(const struct call *call, const struct variant *variant,
                           const struct device_launch *job, uint32_t flags);

/* The one function that launches. */
static inline kiln_status launch_job(const struct call *call, const struct variant *variant,
                                     const struct device_launch *job, uint32_t flags) {
    struct device *device = call->kernel->runtime->device;
    if (hooks_want(HOOKS_LAUNCH_EVENTS) || call->witness)
        return launch_watched(call, variant, job, flags);
    return device->ops->launch(device, job);
}

/* Whether each axis is from 1 to its limit. */
static inline bool launch_grid_is_within(const int64_t grid[3], const uint32_t limit[3]) {
    return ((uint64_t)grid[0] - 1 < limit[0]) & ((uint64_t)grid[1] - 1 < limit[1]) &
           ((uint64_t)grid[2] - 1 < limit[2]);
}

#endif

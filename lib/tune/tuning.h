/* The way from a bound call to a launch: heuristics, the key, the config and its grid. */
#ifndef LIB_TUNE_TUNING_H
#define LIB_TUNE_TUNING_H

#include "lib/call.h"

/* Reads the source's decorators and the options, and sets kernel->tuning, even if it fails. The
 * kernel has its slots and bound values, but no positions yet. No lock is held. */
kiln_status tuning_create(kiln_kernel *kernel, const kiln_kernel_options *options);
/* Ends the work in the background, which must be done before anything of the kernel's goes. */
void tuning_stop(struct tuning *tuning);
/* Accepts NULL. */
void tuning_destroy(struct tuning *tuning);

/* Whether a config or a heuristic gives the slot its value. */
bool tuning_supplies(const struct tuning *tuning, int slot);

/* Chooses the config, tuning if the key is new, and launches. It changes the call's slots. */
kiln_status tuning_launch(struct call *call);

/* Fills the slots for the call's explicit config, or else the kernel's first, and calls `then`.
 * Nothing is tuned, no hook runs, and the kernel need have no grid. */
kiln_status tuning_apply(struct call *call,
                         kiln_status (*then)(const struct call *call, const kiln_config *config,
                                             void *data),
                         void *data);

#endif

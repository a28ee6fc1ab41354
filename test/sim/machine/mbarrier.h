/* Barriers in shared memory, which count arrivals and the bytes of asynchronous copies. */
#ifndef SIM_MACHINE_MBARRIER_H
#define SIM_MACHINE_MBARRIER_H

#include "test/sim/machine/machine.h"

/* The mbarrier that an operand addresses. Faults unless it is initialised and intact. */
struct mbarrier *get_mbarrier(struct warp *w, unsigned operand, unsigned lane);

/* Changes what the current phase still lacks, and ends the phase if that is nothing. */
void mbarrier_update(struct warp *w, struct mbarrier *mbarrier, int64_t arrivals, int64_t bytes);

#endif

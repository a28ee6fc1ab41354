/* Asynchronous copies. Each is queued as transfers, which move no data until someone waits. */
#ifndef SIM_MACHINE_COPY_H
#define SIM_MACHINE_COPY_H

#include "test/sim/machine/machine.h"

/* Queues a piece of a bulk copy: a load on its mbarrier, or else a store in the lane's open group.
 */
void queue_bulk(struct warp *w, struct mbarrier *mbarrier, struct transfer transfer);

/* Completes the copies that the mbarrier's current phase waits for, on behalf of a waiting warp. */
void complete_copies(struct warp *w, struct mbarrier *mbarrier);

/* Faults if the block ends while a bulk copy still uses its shared memory. */
void check_copies_finished(struct block *block);

/* One lane's tensor copy; in tensor.c. */
void copy_tensor(struct warp *w, unsigned lane, struct mbarrier *mbarrier);

#endif

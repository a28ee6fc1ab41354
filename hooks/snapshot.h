/* A snapshot: one launch, written as a case file for `kiln check`. docs/cases.md has the format.
 *
 * The case is written before the launch, so that a crash leaves a reproducer, and again afterwards
 * with what the launch did as its expected results. Both wait for the stream. */
#ifndef HOOKS_SNAPSHOT_H
#define HOOKS_SNAPSHOT_H

#include "kiln.h"

struct snapshot;

/* From an enter hook. The snapshot is NULL on failure. */
kiln_status snapshot_start(const kiln_event *event, const char *folder, struct snapshot **result);
/* From that launch's exit hook. It frees the snapshot. */
kiln_status snapshot_finish(struct snapshot *snapshot, const kiln_event *event);

#endif

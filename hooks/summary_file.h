/* A profiler's totals as JSON lines, which are added to a file.
 *
 * Processes may share the file, and then each appends its lines when it finishes. With "%p" in the
 * path the file is one process's own, and its lines are kept up to date, in case it never does. */
#ifndef HOOKS_SUMMARY_FILE_H
#define HOOKS_SUMMARY_FILE_H

#include "kiln.h"

struct summary_file;

kiln_status summary_file_open(const char *pattern, kiln_profiler *profiler,
                              struct summary_file **result);

/* Stops the profiler too, and adds a line for any trouble that it reports. */
void summary_file_finish(struct summary_file *file);

#endif

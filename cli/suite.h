/* Takes each case named on the command line through one step, in worker processes, and reports. */
#ifndef CLI_SUITE_H
#define CLI_SUITE_H

#include "cli/case.h"
#include "cli/options.h"

struct suite {
    bool launches; /* if not, it needs no device */
    bool times;    /* so only one case runs at a time, and --json prints no totals */

    /* In a worker. It adds what it learns to `facts`, or returns false with problem() set. */
    bool (*step)(const struct options *options, kiln_runtime *runtime, struct test_case *c,
                 json_t *facts);
    /* If not NULL, prints the facts of a case that passed, for a person. */
    void (*show)(const struct options *options, const char *path, const json_t *facts);
};

/* Returns the command's exit status. */
int suite_run(const struct suite *suite, const struct options *options);

#endif

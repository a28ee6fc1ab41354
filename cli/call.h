/* A case made ready to launch: its kernel registered and its arguments in place. */
#ifndef CLI_CALL_H
#define CLI_CALL_H

#include "cli/buffers.h"
#include "cli/options.h"

enum call_mode {
    CALL_PINNED, /* with the case's config and grid */
    CALL_TUNED,  /* with the tuner's, if the kernel is Inductor's or the case is tunable */
    CALL_COMPILE /* pinned, with no memory behind the buffers */
};

struct call {
    kiln_runtime *runtime;
    kiln_module *module;
    kiln_kernel *kernel;
    struct buffers buffers;
    kiln_arg *args;
    uint32_t arg_count;
    kiln_launch_options launch;
};

/* False, with problem() set, on failure. Close the call either way, before its case. */
bool call_open(struct call *call, const struct options *options, kiln_runtime *runtime,
               struct test_case *c, enum call_mode mode);
void call_close(struct call *call);

/* Launches once, waits, and judges the buffers. */
bool call_check(struct call *call);

#endif

/* What the tests of tuning share. Their kernels are in test/kernels/tuned.py. */
#ifndef TEST_SUPPORT_TUNED_H
#define TEST_SUPPORT_TUNED_H

#include "test/support/host.h"

#define THREE_BLOCKS "BLOCK=[32, 64, 128]"
#define BY_BLOCKS "cdiv(n, BLOCK)"

/* Sets both sizes, and measures briefly. */
kiln_status tuned_register(kiln_module *module, const char *name, kiln_kernel_options options,
                           kiln_tune_options tuning, kiln_kernel **kernel);
/* A kernel of tuned.py. `key` may be NULL. */
kiln_kernel *tuned_kernel(struct host *host, const char *name, const char *grid, const char *key,
                          kiln_tune_options tuning);
/* Its `increment`, with the key n; by default, over THREE_BLOCKS. */
kiln_kernel *tuned_increment(struct host *host, kiln_tune_options tuning);

kiln_resolution tuned_resolve(kiln_kernel *kernel, const kiln_arg *args, uint32_t count);
int64_t tuned_value(const kiln_config *config, const char *name);
/* The trial whose config's text starts so. */
const kiln_trial *tuned_trial(kiln_resolution resolution, const char *start);

/* Each element of a buffer of KILN_F32 must be this. */
void assert_all(struct host *host, kiln_arg buffer, float value);

/* A stream of the host's own that is being captured; ending runs the graph once. */
kiln_stream tuned_begin_capture(struct host *host);
void tuned_end_capture(struct host *host, kiln_stream stream);

#endif

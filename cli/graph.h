/* Graph cases: a whole file from torch.compile, run as a plan. Failures set problem(). */
#ifndef CLI_GRAPH_H
#define CLI_GRAPH_H

#include "cli/case.h"
#include "cli/options.h"

bool graph_check(const struct options *options, kiln_runtime *runtime, struct test_case *c);
/* These add what they learn to `facts`. */
bool graph_bench(const struct options *options, kiln_runtime *runtime, struct test_case *c,
                 json_t *facts);
bool graph_compile(const struct options *options, kiln_runtime *runtime, struct test_case *c,
                   json_t *facts);

#endif

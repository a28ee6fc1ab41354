/* Takes each kernel of the .py files named on the command line through one step. */
#ifndef CLI_SOURCES_H
#define CLI_SOURCES_H

#include "cli/options.h"

#include <jansson.h>
#include <kiln.h>

/* Describes a kernel, or returns NULL with problem() set. */
typedef json_t *kernel_describer(kiln_kernel *kernel);

/* Appends each description to `rows`. A file or a kernel that cannot be read is reported on
 * standard error, and makes the result false. */
bool sources_describe(const struct options *options, kernel_describer *describe, json_t *rows);

#endif

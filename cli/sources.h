/* Describes the kernels of the files named on the command line. */
#ifndef CLI_SOURCES_H
#define CLI_SOURCES_H

#include "cli/call.h"

/* Each function makes one row, or returns NULL with problem() set. */
struct describer {
    json_t *(*kernel)(kiln_kernel *kernel);
    json_t *(*call)(const struct call *call); /* if not NULL, a .json file is read as a case */
    bool skips_helpers; /* in a file of Inductor's, the functions that its kernel calls */
};

/* Appends to `rows`. A file or a kernel that cannot be read is reported on standard error, and
 * makes the result false. */
bool sources_describe(const struct options *options, const struct describer *describer,
                      json_t *rows);

/* The name of the module's one kernel, the helpers in a file of Inductor's aside; or else NULL. */
const char *sources_sole_kernel(kiln_module *module);

/* Calls `use` with the call that the flags describe of a source file's kernel. It has no memory. */
bool sources_call(const struct options *options, kiln_runtime *runtime, const char *path,
                  bool (*use)(const struct options *options, const struct call *call));

#endif

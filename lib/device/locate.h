/* Finding the files that Kiln needs at run time. */
#ifndef LIB_DEVICE_LOCATE_H
#define LIB_DEVICE_LOCATE_H

#include "base/error.h"

/* Each gives a path on the heap, or KILN_ERROR_NOT_FOUND. */

/* A file of Kiln's own: beside the binary that holds this code, or in a lib folder above it. */
kiln_status locate_own(const char *name, char **path);

/* One of NVIDIA's files, such as "libnvJitLink.so.13". The environment's `variable`, if it is set,
 * names the file, and nowhere else is tried. Otherwise it is sought beside Kiln, on the library
 * path, in CUDA toolkits and in pip's wheels. `name` is a pattern for glob, and may have braces. */
kiln_status locate_nvidia(const char *name, const char *variable, char **path);

#endif

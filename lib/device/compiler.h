/* The LLVM library, which is opened on first use and never closed. */
#ifndef LIB_DEVICE_COMPILER_H
#define LIB_DEVICE_COMPILER_H

#include "codegen/backend.h"

/* KILN_ERROR_NOT_FOUND if it is not installed, or is from another build. */
kiln_status compiler_open(const struct backend **backend);
/* Only looks for the file. */
bool compiler_is_installed(void);

#endif

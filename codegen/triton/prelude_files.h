/* The Python files below codegen/triton/prelude/, which the build embeds in the library. */
#ifndef CODEGEN_TRITON_PRELUDE_FILES_H
#define CODEGEN_TRITON_PRELUDE_FILES_H

#include "base/embedded.h"

extern const struct embedded_file prelude_files[];

#endif

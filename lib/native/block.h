/* What a launch of a CUDA C++ or PTX kernel must work out, and a Triton kernel's binary knows. */
#ifndef LIB_NATIVE_BLOCK_H
#define LIB_NATIVE_BLOCK_H

#include "lib/specialize.h"

/* At registration, after tuning: compiles the options' `block` and `shared`. */
kiln_status block_create(kiln_kernel *kernel, const kiln_kernel_options *options);

/* One that the device or the code cannot run is KILN_ERROR_RESOURCES. `code` may be NULL. */
kiln_status block_evaluate(const struct call *call, const kiln_config *config,
                           const struct device_code *code, struct device_block *block);

/* Puts null pointers and structs, which have no word of their own, among the parameters. */
void block_pass_parameters(const struct call *call, const struct specialization *specialization);

#endif

/* The GPU back end: tile IR to PTX. */
#ifndef CODEGEN_NVPTX_NVPTX_H
#define CODEGEN_NVPTX_NVPTX_H

#include "codegen/backend.h"
#include "codegen/llvm/session.h"

/* Fills in the job's results. */
void nvptx_compile(struct llvm *llvm, struct backend_job *job);

#endif

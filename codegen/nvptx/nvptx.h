/* The GPU back end: tile IR to PTX. */
#ifndef CODEGEN_NVPTX_NVPTX_H
#define CODEGEN_NVPTX_NVPTX_H

#include "codegen/backend.h"

/* Fills in the job's results. Runs under protect, on a large stack. */
void nvptx_compile(struct backend_job *job);

#endif

/* The CPU back end: tile IR to an object file for this machine, and that file to running code. */
#ifndef CODEGEN_CPU_CPU_H
#define CODEGEN_CPU_CPU_H

#include "codegen/backend.h"
#include "codegen/llvm/session.h"

/* Fills in the job's results. */
void cpu_compile(struct llvm *llvm, struct backend_job *job);

kiln_status cpu_load(const void *object, size_t size, const char *symbol, struct cpu_code **code,
                     cpu_entry **entry);
void cpu_unload(struct cpu_code *code);

#endif

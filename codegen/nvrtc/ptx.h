/* Small things to do with the text of a PTX module. */
#ifndef CODEGEN_NVRTC_PTX_H
#define CODEGEN_NVRTC_PTX_H

#include "base/text.h"

struct cu_macro {
    const char *name, *text;
};

struct cu_macros {
    VECTOR(struct cu_macro) list;
};

/* Replaces each name that is a macro's, once. It stands in for the preprocessor that PTX lacks. */
const char *cu_expand(struct arena *arena, const char *ptx, struct cu_macros macros);

/* Gives the entry a .maxnreg, unless it has one. */
const char *cu_limit_registers(struct arena *arena, const char *ptx, const char *symbol, int limit);

/* Whether its .target is one such as sm_90a, which no later GPU runs. */
bool cu_ptx_is_arch_specific(const char *ptx);

#endif

/* KILN_CPU_VECTORS, which a runtime checks and the CPU back end obeys. It only takes features away,
 * so no value of it can give code that will not run. */
#ifndef CODEGEN_CPU_VECTORS_H
#define CODEGEN_CPU_VECTORS_H

#include "base/environment.h"
#include "base/error.h"

#include <string.h>

/* Gives what to add to the machine's list of features, in LLVM's words. */
static inline kiln_status cpu_features_to_drop(const char **features) {
    const char *vectors = environment_value("KILN_CPU_VECTORS");
    *features = "";
    if (!vectors)
        return KILN_OK;
    if (strcmp(vectors, "avx2") == 0)
        *features = ",-avx512f";
    else if (strcmp(vectors, "sse2") == 0)
        *features = ",-avx512f,-avx,-f16c,-sse3";
    else
        return error_set(KILN_ERROR_ARGUMENT,
                         "KILN_CPU_VECTORS is \"%s\"; it may be avx2, sse2 or empty", vectors);
    return KILN_OK;
}

#endif

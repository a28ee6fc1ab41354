/* Whether a call's buffers overlap, as they do when a host works in place. */
#ifndef LIB_OVERLAP_H
#define LIB_OVERLAP_H

#include "lib/specialize.h"

/* A pointer given as raw bytes has no length, so it may overlap any other. */
bool overlap_in(const struct call *call);

/* On the CPU, only a general variant keeps accesses through different parameters in order. */
static inline unsigned overlap_variant(const struct call *call, unsigned which) {
    return call->kernel->is_on_cpu && overlap_in(call) ? which | VARIANT_GENERAL : which;
}

#endif

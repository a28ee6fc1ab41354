/* A variant: a kernel compiled for one config and one specialisation, and loaded.
 *
 * Everywhere below, the call's slots already hold what the config and the heuristics supply. The
 * config has all its options filled in and lasts as long as the kernel: its address is its key. */
#ifndef LIB_VARIANT_H
#define LIB_VARIANT_H

#include "lib/call.h"

/* Which of a call's variants is meant. */
enum {
    VARIANT_GENERAL = 1, /* serves any grid, and needs no tensor map */
    VARIANT_GENERIC = 3  /* that, and for any values of the same types */
};

/* It lasts as long as its kernel. */
struct variant {
    const struct program *program; /* its binary.facts.untraced completes info.access */
    kiln_binary info;
    kiln_runtime *runtime;
};

/* Finds the variant or makes it. Any number of threads may do this at once. */
kiln_status variant_get(const struct call *call, const kiln_config *config, unsigned which,
                        const struct variant **variant);

/* Only looks: `variant` is NULL if it has not been made. */
kiln_status variant_peek(const struct call *call, const kiln_config *config, unsigned which,
                         const struct variant **variant);

struct specialization;

/* The slow half of variant_get, for a caller that has already specialised the call and missed. */
kiln_status variant_make(const struct call *call, const kiln_config *config, unsigned which,
                         const struct specialization *specialization,
                         const struct variant **variant);

void variant_release(void *variant);

#endif

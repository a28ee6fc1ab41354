/* A variant: a kernel compiled for one config and one specialisation, and loaded.
 *
 * Everywhere below, the call's slots already hold what the config and the heuristics supply. The
 * config has all its options filled in and lasts as long as the kernel: its address is its key. */
#ifndef LIB_VARIANT_H
#define LIB_VARIANT_H

#include "lib/specialize.h"

/* It lasts as long as its kernel. */
struct variant {
    struct program *program; /* its binary.facts.untraced completes info.access */
    uint32_t first_site;     /* the number of its first device_assert */
    unsigned which;
    kiln_binary info;
    kiln_event event; /* what all its events share: copying this is quicker than filling one in */
    kiln_kernel *kernel;
    char *signature;         /* its name in a bundle */
    struct variant *earlier; /* among its kernel's */
    struct variant *next_with_sites;
};

/* Finds the variant or makes it. Any number of threads may do this at once. */
kiln_status variant_get(const struct call *call, const kiln_config *config, unsigned which,
                        const struct variant **variant);

/* Only looks: `variant` is NULL if it has not been made. */
kiln_status variant_peek(const struct call *call, const kiln_config *config, unsigned which,
                         const struct variant **variant);

/* The slow half of variant_get, for a caller that has already specialised the call and missed. */
kiln_status variant_make(const struct call *call, const kiln_config *config, unsigned which,
                         const struct specialization *specialization,
                         const struct variant **result);

/* In the form that memo_release calls. */
void variant_release(void *object);

#endif

/* The columns of Inductor's kernel_metadata table, counted from a kernel's syntax tree. */
#ifndef CODEGEN_TRITON_METRICS_H
#define CODEGEN_TRITON_METRICS_H

#include "codegen/triton/kernel.h"

struct tl_metrics {
    const char *category;       /* "unknown" for a decorator that the table has no name for */
    const char *size_hints;     /* as Python writes them; or NULL */
    const char *reduction_hint; /* or NULL */
    int lines, loads, stores, loops, atomic_adds;
    double gigabytes; /* the metadata's kernel_num_gb, or -1 */

    bool has_axes; /* Inductor made it to cover one set of axes, as it does all but a few */
    /* An axis's size is a constant in the body, or else a parameter. Each is -1 if it is not. */
    int64_t numels[TL_AXIS_COUNT];
    int numel_parameters[TL_AXIS_COUNT];
    /* For each parameter, the different expressions through which it is loaded or stored. */
    int *index_counts;
};

/* Needs the kernel's parameters and Inductor's metadata. */
const struct tl_metrics *tl_count_metrics(struct py *py, const struct tl_kernel *kernel);

/* What Inductor's rule counts for one buffer, in elements, in a launch over `total` elements. */
double tl_elements_moved(const struct tl_kernel *kernel, int parameter, double elements,
                         double total);

#endif

/* The columns of Inductor's kernel_metadata table, counted from a kernel's syntax tree. */
#ifndef CODEGEN_TRITON_METRICS_H
#define CODEGEN_TRITON_METRICS_H

#include "codegen/triton/kernel.h"

struct tl_metrics {
    const char *category;       /* "unknown" for a decorator that the table has no name for */
    const char *size_hints;     /* as Python writes them; or NULL */
    const char *reduction_hint; /* or NULL */
    int lines, loads, stores, loops, atomic_adds;
    double gigabytes; /* as the file states or implies it, or -1 */

    bool has_axes; /* Inductor made it to cover one set of axes, as it does all but a few */
    /* An axis's size is a constant in the body, or else a parameter. Each is -1 if it is not. */
    int64_t numels[TL_AXIS_COUNT];
    int numel_parameters[TL_AXIS_COUNT];
    /* For each parameter, the different expressions through which it is loaded or stored. */
    int *index_counts;
};

/* Sets the kernel's `metrics`, from its parameters, its body and Inductor's metadata. */
void tl_count_metrics(struct py *py, struct tl_kernel *kernel);

/* An argument, as far as counting bytes goes: `count` elements of `width` bytes each. With no
 * width, `count` is an integer's value, or -1 for anything else. */
struct tl_amount {
    double count;
    int width;
};

/* Inductor's figure for a call with one amount for each parameter; -1 if it has none. */
double tl_inductor_bytes(const struct tl_kernel *kernel, const struct tl_amount *arguments);

#endif

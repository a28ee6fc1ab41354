/* A kernel's source, wherever it came from: a file, the host's memory, a bundle or a plan. */
#ifndef HOOKS_SOURCE_H
#define HOOKS_SOURCE_H

#include "base/text.h"

struct source {
    const char *suffix; /* which says its language */
    const char *text;
    bool is_native;               /* CUDA C++ or PTX */
    VECTOR(const char *) imports; /* the text of each other file that it needs */
    bool stands_alone;            /* it needs no such file, and no value or option of the host's */
    struct text bundle;           /* which holds all that it needs */
};

/* Under protect. */
struct source source_of(struct arena *arena, kiln_kernel *kernel);

#endif

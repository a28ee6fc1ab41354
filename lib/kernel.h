/* A registered kernel. All but its table of variants and its tuning is fixed at registration. */
#ifndef LIB_KERNEL_H
#define LIB_KERNEL_H

#include "base/memo.h"
#include "lib/module.h"
#include "lib/shortcut.h"

enum {
    KERNEL_MAX_PARAMETERS = 1024 /* the extras included */
};

/* How a parameter takes its argument. It is small, as every launch reads one for each. */
struct rule {
    enum rule_kind {
        RULE_ANY,       /* the argument chooses the type */
        RULE_CONSTEXPR, /* the argument is a constant */
        RULE_SCALAR,    /* declared as `dtype` */
        RULE_POINTER,   /* declared as a pointer to `dtype` */
        RULE_NATIVE     /* CUDA C++'s or PTX's, of a type that only its build will know */
    } kind : 8;
    uint8_t dtype;
    bool on_one;       /* an integer of 1 selects a binary of its own; never with a `dtype` */
    bool on_alignment; /* and so does being a multiple of 16 */
};

struct parameter {
    kiln_parameter info;
    struct rule rule;
    kiln_arg value; /* its bound value or else its default; KILN_ARG_DEFAULT with neither */
    bool is_preset; /* the source gives `value`, and a launch's arguments skip it */
};

/* What the source fixes for every config. */
struct source_options {
    bool debug, check_overflows, fp_fusion, flush_to_zero;
    bool is_native;        /* CUDA C++ or PTX */
    uint32_t launch_flags; /* KILN_COOPERATIVE, KILN_DEPENDENT */
};

struct kiln_kernel {
    kiln_runtime *runtime;
    bool is_on_cpu;
    struct shortcuts shortcuts;
    struct tuning *tuning;
    struct memo variants; /* specialisation and config -> struct variant */

    /* A call has one slot for each parameter, and then one for each extra. */
    int parameter_count, slot_count;
    const kiln_arg **defaults;  /* for each slot, its parameter's `value` */
    struct rule *rules;         /* for each parameter, side by side */
    struct rule *generic_rules; /* the same, but that no value selects a binary */
    int positional_count;       /* the extras included */
    uint16_t *positions;        /* each argument's slot, and then all the other slots */
    struct source_options options;

    const struct block_formulas *block; /* if it is native */
    bool lacks_compiler;   /* it is from a bundle, whose binaries are all it can have */
    struct memo unbundled; /* then, the keys of `variants` that the bundle lacks */

    kiln_module *module;
    kiln_kernel_options given; /* a copy of the host's, for a bundle */
    kiln_kernel_info info;
    VECTOR(struct parameter) parameters; /* one for each slot */
    const char **names;                  /* likewise */
    const void *source;                  /* the language's own: for Triton, a struct tl_kernel */
    struct digest fingerprint;           /* of the function and all that it reaches */
    struct arena arena;                  /* for registration only */

    pthread_mutex_t lock; /* held to add to `variants` or `unbundled` */
    struct variant *_Atomic newest_variant;
    kiln_kernel *next; /* under the runtime's lock */
};

/* As kiln_kernel_register, for a module that is no bundle. */
kiln_status kernel_register(kiln_module *module, const char *name,
                            const kiln_kernel_options *options, kiln_kernel **kernel);

static inline kiln_freezing kernel_freezing(const kiln_kernel *kernel) {
    kiln_freezing freezing = kernel->runtime->frozen;
    return !freezing && kernel->lacks_compiler ? KILN_FROZEN_NEAREST : freezing;
}

/* NULL for a kernel in another language. */
static inline const struct tl_kernel *kernel_triton_source(const kiln_kernel *kernel) {
    return kernel->module->language == &triton_language ? kernel->source : NULL;
}

/* For a language's `describe`, under protect: adds a slot. Parameters come before extras. */
struct parameter *kernel_add_slot(kiln_kernel *kernel, const char *name, uint32_t flags);

/* The slot of a parameter or an extra, or -1. */
int kernel_find_slot(const kiln_kernel *kernel, const char *name);

#endif

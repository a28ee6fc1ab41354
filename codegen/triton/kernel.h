/* A Triton file outside its kernels' bodies: which kernels it has, and what their parameters and
 * decorators say.
 *
 * The decorators are ordinary Python classes (prelude/host), so files can call, wrap and subclass
 * them. A description is read from the objects that they leave around the jit function.
 *
 * Whatever takes a `py` runs under py_run with no scratch arena, unless it says otherwise. What it
 * returns lasts as long as the interpreter and never changes: its plain fields need no lock. */
#ifndef CODEGEN_TRITON_KERNEL_H
#define CODEGEN_TRITON_KERNEL_H

#include "codegen/python/eval.h"

/* What torch.cuda and triton.runtime.driver answer. A zero takes an H100's value, so that files
 * see the CPU as a plausible GPU. */
struct tl_device {
    const char *name;
    int capability; /* 90 for sm_90 */
    int processors;
    int64_t shared_bytes, memory_bytes, l2_bytes;
};

/* Defines triton, triton.language, torch and Inductor's runtime. `device` is copied. */
void tl_install_world(struct py *py, const struct tl_device *device);

struct tl_parameter {
    const char *name;
    struct py_value *default_value; /* or NULL */
    bool is_constexpr;
    bool is_const; /* tl.const: a pointer that is only read */
    bool do_not_specialize, do_not_specialize_on_alignment;
    /* The annotated type, or 0; with is_pointer, what it points to. */
    kiln_dtype dtype;
    bool is_pointer;

    /* From Inductor's triton_meta, in any of its spellings. */
    const char *signature;     /* "*fp32", "i32", "constexpr"; or NULL */
    struct py_value *constant; /* or NULL */
    bool divisible_by_16;
};

struct tl_config {
    struct py_value *object; /* the triton.Config, for pruning functions */
    struct py_value *kwargs; /* a dict with str keys */
    int num_warps, num_stages, num_ctas;
    int maxnreg;               /* or 0 */
    struct py_value *pre_hook; /* or NULL */
};

struct tl_names {
    const char **items;
    int count;
};

struct tl_autotune {
    const struct tl_config *configs; /* at least one */
    int config_count;
    struct tl_names key, reset_to_zero;
    /* Each is NULL unless the source gave it. top_k is an int or a float. */
    struct py_value *pre_hook, *post_hook, *early_config_prune, *perf_model, *top_k;
};

struct tl_heuristic {
    const char *name;
    struct py_value *function;
};

/* One decorator above @triton.jit. */
struct tl_layer {
    enum tl_layer_kind {
        TL_LAYER_AUTOTUNE,
        TL_LAYER_HEURISTICS,
        TL_LAYER_INDUCTOR, /* see the kernel's `inductor` */
        TL_LAYER_OTHER     /* not known to be any of these; it always has a problem */
    } kind;
    /* Why the layer could not be evaluated, or NULL. The kernel is still usable by a host that
     * gives what the layer would have given. */
    const char *problem;
    kiln_status status;

    struct tl_autotune autotune;
    const struct tl_heuristic *heuristics; /* in order */
    int heuristic_count;
};

enum tl_axis {
    TL_AXIS_X,
    TL_AXIS_Y,
    TL_AXIS_Z,
    TL_AXIS_R0, /* once spelled r */
    TL_AXIS_R1,
    TL_AXIS_COUNT
};

/* What a decorator from triton_heuristics was given. */
struct tl_inductor {
    const char *category; /* its name: "pointwise", "fixed_config"... */
    /* Three dicts, never NULL. `arguments` has all of them by name: "num_warps", "configs"... */
    struct py_value *arguments, *triton_meta, *inductor_meta;
    int64_t size_hints[TL_AXIS_COUNT]; /* 0 for an axis that it lacks */
    const char *reduction_hint;        /* "INNER", "OUTER", "OUTER_TINY", "DEFAULT"; or NULL */
    const char *tile_hint;             /* "SQUARE", "DEFAULT"; or NULL */
    bool one_element_per_thread;       /* among the autotune_hints */
};

struct tl_kernel {
    const char *name;           /* the def's own, which may not be the one that it was found by */
    const struct py_node *node; /* the def: its source and its line */
    struct py_module *module;   /* where the def is */
    struct py_value *jit;       /* for tl_build */
    struct tl_parameter *parameters;
    int parameter_count;
    const struct tl_layer *layers; /* outermost first */
    int layer_count;
    const struct tl_inductor *inductor; /* NULL for a handwritten kernel */
    const struct tl_metrics *metrics;
    struct py_value *launch_metadata; /* or NULL */

    /* From @triton.jit and Inductor's metadata, or Triton's defaults. */
    bool debug, check_overflows, fp_fusion, flush_to_zero, cooperative, dependent;

    /* Of the function and all that it reaches. The first does not change when code moves or a
     * comment does; the second covers paths and positions too, for line information. */
    struct digest fingerprint, placed_fingerprint;
    bool is_covered;                  /* false if the code may read something that they leave out */
    const struct py_node **functions; /* those reached, in an order that the fingerprint fixes */
    int function_count;

    struct tl_naming *naming; /* for tl_name_object */
};

/* The names of the jit functions that a module defines, in order. A kernel whose decorators cannot
 * be evaluated is among them. */
struct tl_names tl_list_kernels(struct py *py, struct py_module *module);

/* Describes the kernel that `name`, which may be dotted, stands for in the module. Fails with
 * KILN_ERROR_NOT_FOUND if there is none. */
const struct tl_kernel *tl_find_kernel(struct py *py, struct py_module *module, const char *name);

/* A name, such as "MODES[1]", that stands for this lasting object and no other in every process
 * that runs the same source; or NULL if neither the kernel nor `globals` leads to it. Those are the
 * dotted names in the host's texts for the kernel, in order. In any run. */
const char *tl_name_object(struct py *py, const struct tl_kernel *kernel, struct tl_names globals,
                           struct py_value *value);

/* Enters a frame, so that errors point at a jit function's def. */
struct py_frame *tl_enter_def(struct py *py, const struct py_value *jit);

/* The index of a parameter, or -1. */
int tl_find_parameter(const struct tl_kernel *kernel, const char *name);

/* Reads a triton.Config, in any run. */
struct tl_config tl_read_config(struct py *py, struct py_value *object);

/* Entries of a dict with str keys, such as inductor_meta, in any run. The dict may be NULL. An
 * entry that is None counts as absent, and gives NULL or `otherwise`. A bool counts as an integer.
 */
struct py_value *tl_entry(struct py *py, struct py_value *dict, const char *key);
int64_t tl_entry_int(struct py *py, struct py_value *dict, const char *key, int64_t otherwise);
const char *tl_entry_string(struct py *py, struct py_value *dict, const char *key);
/* The strings of an iterable, or none for NULL. They last as long as the run's values. */
struct tl_names tl_read_names(struct py *py, struct py_value *iterable);

/* A place counts the syntax nodes of the functions that a kernel reaches. Unlike a line number, it
 * means the same in all kernels with one fingerprint, so it is what a cached binary should keep.
 * The first gives -1, and the second NULL, for what is outside those functions. */
int32_t tl_place_of(const struct tl_kernel *kernel, const char *path, int line, int column);
const struct py_node *tl_node_at(const struct tl_kernel *kernel, int32_t place);

#endif

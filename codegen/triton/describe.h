/* What the files that describe a kernel share. */
#ifndef CODEGEN_TRITON_DESCRIBE_H
#define CODEGEN_TRITON_DESCRIBE_H

#include "codegen/triton/kernel.h"

/* A kernel being read from its outermost decorator inwards. */
struct tl_description {
    struct tl_kernel *kernel;
    VECTOR(struct tl_layer) layers;
    struct py_value *inductor; /* the object that Inductor's decorator made, or NULL */
};

/* How a kernel was found, from which naming.c starts. */
struct tl_naming {
    struct py_module *module;
    const char *name;
    struct py_routes *routes; /* NULL until an object needs a name */
    struct map names;         /* by an object's address: what the source calls it, or "" */
};

/* py_protect, but running out of memory is passed on: it says nothing about the source. */
static inline kiln_status tl_attempt(struct py *py, void (*body)(struct py *py, void *data),
                                     void *data) {
    kiln_status status = py_protect(py, body, data);
    if (status == KILN_ERROR_MEMORY)
        fail_with(status);
    return status;
}

/* layers.c */
/* The jit function inside whatever decorators made of it, or NULL if there is none. */
struct py_value *tl_inner_jit(struct py *py, struct py_value *value);
/* Adds a layer for each object from `outer` down to, but not including, `inner`. */
void tl_read_layers(struct py *py, struct tl_description *description, struct py_value *outer,
                    const struct py_value *inner);

/* parameters.c: needs the kernel's jit function */
void tl_read_parameters(struct py *py, struct tl_kernel *kernel);
/* The parameter that a name or a position stands for, or NULL. */
struct tl_parameter *tl_parameter_for(struct py *py, struct tl_kernel *kernel,
                                      struct py_value *key);
/* What a jit function's `params` holds. */
struct py_value *tl_describe_parameters(struct py *py, struct py_value *jit);

/* inductor.c: needs the kernel's parameters */
void tl_read_inductor(struct py *py, struct tl_kernel *kernel, struct py_value *object);

/* fingerprint.c */
void tl_take_fingerprint(struct py *py, struct tl_kernel *kernel);

/* kernel_list.c */
typedef VECTOR(const struct py_node *) tl_nodes;
/* Adds the statements of a block, and of the if, try and with statements in it. */
void tl_collect_statements(struct py *py, const struct py_node *block, tl_nodes *statements);
/* The last word of what a decorator or a call names: "autotune" for triton.autotune(...). */
const char *tl_called_name(const struct py_node *expression);
/* An expression's value among a module's globals; NULL, with the message set, if it has none. */
struct py_value *tl_try_eval(struct py_frame *frame, const struct py_node *expression);

#endif

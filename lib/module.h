/* A module: one source file, and the interpreter that evaluates it. */
#ifndef LIB_MODULE_H
#define LIB_MODULE_H

#include "codegen/python/eval.h"
#include "lib/runtime.h"

struct build;

/* What differs between kinds of source. */
struct language {
    /* Reads the source, and lists its kernels. `unload` follows even if this fails. */
    kiln_status (*load)(kiln_module *module, const kiln_module_options *options);
    void (*unload)(kiln_module *module);
    /* Gives a new kernel its parameters, its place and its fingerprint. */
    kiln_status (*describe)(kiln_kernel *kernel);
    /* Adds all that the arguments contribute to the cache key. */
    kiln_status (*hash)(struct build *build, struct hasher *hasher);
    /* Fills in the build's binary, with PTX or the CPU's code. */
    kiln_status (*translate)(struct build *build);
    /* Finds a binary_site's place in the source, and otherwise leaves the results alone. */
    void (*locate)(const kiln_kernel *kernel, int32_t place, const char **path, int *line);
};

extern const struct language triton_language;

/* What a KILN_ARG_OBJECT stands for. Its `count` is the index of this in its module. */
struct module_object {
    struct py_value *value;
    const char *text;
};

struct kiln_module {
    kiln_runtime *runtime;
    const struct language *language;
    const char *path;
    VECTOR(const char *) kernel_names;

    pthread_mutex_t lock; /* guards the interpreter, `arena` and `objects` */
    struct arena arena;
    struct py *py;
    struct py_module *file;
    void *source; /* the language's own */
    VECTOR(struct module_object) objects;

    /* Under the runtime's lock. */
    kiln_kernel *kernels;
    kiln_module *next;
};

/* py_run, with the module's lock held. It does not nest. */
kiln_status module_run(kiln_module *module, struct arena *scratch,
                       void (*body)(struct py *py, void *data), void *data);

#endif

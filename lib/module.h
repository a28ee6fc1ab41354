/* A module: one source file, and the interpreter that evaluates it. */
#ifndef LIB_MODULE_H
#define LIB_MODULE_H

#include "codegen/python/eval.h"
#include "codegen/triton/kernel.h"
#include "lib/runtime.h"

struct build;

enum {
    MODULE_MAX_BYTES = 1 << 30 /* only a bundle may come near this */
};

/* What differs between kinds of source. */
struct language {
    const char *name; /* in a bundle */
    /* Reads the source, and lists its kernels. `unload` follows even if this fails. */
    kiln_status (*load)(kiln_module *module, const kiln_module_options *options);
    void (*unload)(kiln_module *module);
    /* Whether its compiler is installed. This does not open it. */
    bool (*can_compile)(const kiln_module *module);
    /* If not NULL, reads every file that the kernel could yet need onto the module's shelf. */
    kiln_status (*gather)(kiln_kernel *kernel);
    /* Gives a new kernel its parameters, its place and its fingerprint. */
    kiln_status (*describe)(kiln_kernel *kernel, const kiln_kernel_options *options);
    /* Adds all that the arguments contribute to the cache key. */
    kiln_status (*hash)(struct build *build, struct hasher *hasher);
    /* Fills in the build's binary, with PTX or the CPU's code. */
    kiln_status (*translate)(struct build *build);
    /* Finds a binary_site's place in the source, and otherwise leaves the results alone. */
    void (*locate)(const kiln_kernel *kernel, int32_t place, const char **path, int *line);
};

/* A bundle only loads and unloads: its kernels belong to the modules inside it. */
extern const struct language triton_language, cuda_language, ptx_language, bundle_language;

/* What a KILN_ARG_OBJECT stands for. Its `count` is the index of this in its module, which
 * depends on the order of calls: only its text may be stored. */
struct module_object {
    struct py_value *value;
    const struct tl_kernel *source; /* what named it, or NULL if the text is only for show */
    const char *name;               /* or NULL */
    const char *text;
};

struct kiln_module {
    kiln_runtime *runtime;
    const struct language *language;
    const char *path;
    VECTOR(const char *) kernel_names;
    kiln_module_options options; /* a copy, whose `source` has a size and a NUL after it */
    struct tl_device device;     /* what the source is told of the GPU */
    const struct packed *packed; /* NULL unless the module is inside a bundle */

    pthread_mutex_t lock; /* guards the interpreter, `arena`, `shelf` and `objects` */
    struct arena arena;
    struct shelf shelf;
    struct py *py;
    struct py_module *file;
    void *source; /* the language's own */
    VECTOR(struct module_object) objects;

    /* Under the runtime's lock. */
    kiln_kernel *kernels;
    kiln_module *next;
};

/* A module that is not on the runtime's list, and has read nothing yet. NULL if memory runs out. */
kiln_module *module_new(kiln_runtime *runtime);
/* `options` are whole. module_free follows even if this fails. */
kiln_status module_load(kiln_module *module, const struct language *language,
                        const kiln_module_options *options);
/* Destroys its kernels too. */
void module_free(kiln_module *module);

/* NULL if there is none of this name. */
const struct language *module_language_named(const char *name);

/* py_run, with the module's lock held. It does not nest. */
kiln_status module_run(kiln_module *module, struct arena *scratch,
                       void (*body)(struct py *py, void *data), void *data);

#endif

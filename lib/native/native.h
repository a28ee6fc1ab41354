/* CUDA C++ and PTX as kinds of source. Both are "native": a launch gives the size of the block.
 *
 *     module.c   reading a file; a kernel's slots
 *     compile.c  a build's key and its PTX; arguments against parameters
 *     block.c    the block, the shared memory and the parameters of a launch
 *
 * A kernel's slots are its parameters, then its template's, then the macros that configs set. */
#ifndef LIB_NATIVE_NATIVE_H
#define LIB_NATIVE_NATIVE_H

#include "codegen/nvrtc/entry.h"
#include "codegen/nvrtc/ptx.h"
#include "codegen/nvrtc/unit.h"
#include "lib/build.h"

/* A module's `source`. */
struct native_source {
    struct cu_unit unit; /* for PTX, only the one file */
    struct cu_entries entries;
    struct cu_macros macros;      /* the module's values */
    VECTOR(const char *) options; /* the host's, for NVRTC */
    const char *nvrtc_path;       /* NULL if there is none */
    struct shelf toolkit;         /* NVIDIA's headers, which are no part of a bundle */
    struct digest fingerprint;
};

/* A kernel's `source`. */
struct native_kernel {
    const struct cu_entry *entry;
    VECTOR(int) macro_slots; /* less those that only the grid or the block sees */
};

static inline bool native_is_ptx(const kiln_module *module) {
    return module->language == &ptx_language;
}

/* Under protect: a constant as the module's language writes it; NULL for None. */
const char *native_spell(struct arena *arena, const kiln_module *module, const char *name,
                         const kiln_arg *value);

/* As in struct language. */
kiln_status native_hash(struct build *build, struct hasher *hasher);
kiln_status native_translate(struct build *build);

#endif

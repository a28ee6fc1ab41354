/* Bundles: kernels with their sources, options, winners and binaries, in one file.
 *
 *     format.c     the file: a header, a manifest in JSON, and the texts and code that it points to
 *     schema.c     how each struct appears in the manifest
 *     signature.c  the name under which a binary is found
 *     export.c, load.c
 *
 * A bundle must open in every later release, so it holds nothing that only one build understands.
 * Kernels are registered again from their source, and a binary is found by a text that describes
 * the call, not by its key in the cache. */
#ifndef LIB_BUNDLE_BUNDLE_H
#define LIB_BUNDLE_BUNDLE_H

#include "lib/build.h"

struct bundled {
    struct binary binary; /* its key is a digest of the bundle and its place there */
    const char *signature;
    int assembled_for; /* 90 for sm_90 */
    bool is_loadable;  /* this GPU may take `code` as it is */
};

/* What a module inside a bundle has beyond its source. */
struct packed {
    VECTOR(struct bundled) binaries;
    struct map usable; /* by signature, those whose PTX this GPU can run */
};

/* Gives the build its `signature`, and its `bundled` if there is one. */
kiln_status bundle_look_up(struct build *build);

/* The binary as it was before it was assembled. */
struct binary bundled_ptx(const struct bundled *bundled);

/* Fills the kernel's `given` from options that registration has found sound. */
kiln_status bundle_keep_options(kiln_kernel *kernel, const kiln_kernel_options *options);

/* kiln_kernel_register, for a module that is a bundle. */
kiln_status bundle_register(kiln_module *module, const char *name,
                            const kiln_kernel_options *options, kiln_kernel **kernel);

#endif

/* A build: the making of one binary, from the call that needs it to its cubin.
 *
 * It first has only a cache key, which takes no kernel body and no LLVM to find. The stages run
 * only if no cache knows that key. */
#ifndef LIB_BUILD_H
#define LIB_BUILD_H

#include "lib/specialize.h"

struct build {
    const struct call *call;
    const kiln_config *config;
    unsigned which;
    struct backend_options options; /* the toolchain's part is filled in only to compile */
    bool debug;
    struct digest key;
    bool is_private;       /* the key may leave something out, so it holds only in this module */
    struct arena arena;    /* for all that follows */
    const char *signature; /* its name in a bundle, or "" if it can have none */
    const struct bundled *bundled; /* a bundle's binary that can serve, or NULL */

    kiln_stage last_stage;
    bool wants_listings;
    const char *listings[KILN_STAGE_BINARY];
    struct binary binary;
    const char *log; /* the assembler's */

    /* What happened, for subscribers. */
    bool hit, missed, compiled, loaded;
    uint64_t start, compile_time, load_start, load_time;
    uint64_t stage_times[KILN_STAGE_BINARY + 1];
};

/* Settles the options and finds the key. build_release follows even if this fails. */
kiln_status build_start(struct build *build, const struct call *call, const kiln_config *config,
                        unsigned which);
/* Runs the stages up to `last_stage`. */
kiln_status build_compile(struct build *build);
void build_release(struct build *build);

#endif

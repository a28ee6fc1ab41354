/* PTX to cubin, inside the process: by nvJitLink or by the driver. */
#ifndef LIB_ASSEMBLER_H
#define LIB_ASSEMBLER_H

#include "base/arena.h"

#include <stdbool.h>

struct assembly {
    const char *ptx;
    int arch;
    bool arch_specific; /* sm_90a, not sm_90 */
    bool line_information;
    struct arena *arena;

    /* The results, in the arena. */
    const char *cubin; /* a NUL follows it */
    size_t size;
    uint32_t registers, spill_bytes; /* 0 if the log does not say */
    const char *log;
};

/* nvJitLink's entry points. */
struct jitlink {
    int version; /* 13000 for CUDA 13.0 */
    int (*create)(void **link, uint32_t count, const char **options);
    int (*destroy)(void **link);
    int (*add_data)(void *link, int type, const void *data, size_t size, const char *name);
    int (*complete)(void *link);
    struct jitlink_result {
        int (*size)(void *link, size_t *size);
        int (*get)(void *link, void *bytes);
    } cubin, info_log, error_log;
};

/* The library is never closed, so opening it again is quick. */
kiln_status jitlink_open(const char *path, struct jitlink *jitlink);

kiln_status assemble_with_jitlink(const struct jitlink *jitlink, struct assembly *assembly);
kiln_status assemble_with_driver(void *context, struct assembly *assembly);

/* The newest PTX that a release of CUDA reads: 90, for PTX 9.0, from 13000. */
int assembler_ptx_version(int cuda_version);

#endif

/* NVRTC, NVIDIA's compiler from CUDA C++ to PTX. It is opened on first use and never closed. */
#ifndef CODEGEN_NVRTC_NVRTC_H
#define CODEGEN_NVRTC_NVRTC_H

#include "codegen/nvrtc/types.h"
#include "codegen/nvrtc/unit.h"

typedef struct _nvrtcProgram *nvrtc_program;

/* Each returns 0, or else an nvrtcResult. */
#define NVRTC_FUNCTIONS(X)                                                                        \
    X(nvrtcVersion, (int *, int *))                                                               \
    X(nvrtcCreateProgram, (nvrtc_program *, const char *, const char *, int, const char *const *, \
                           const char *const *))                                                  \
    X(nvrtcDestroyProgram, (nvrtc_program *))                                                     \
    X(nvrtcAddNameExpression, (nvrtc_program, const char *))                                      \
    X(nvrtcCompileProgram, (nvrtc_program, int, const char *const *))                             \
    X(nvrtcGetLoweredName, (nvrtc_program, const char *, const char **))                          \
    X(nvrtcGetProgramLogSize, (nvrtc_program, size_t *))                                          \
    X(nvrtcGetProgramLog, (nvrtc_program, char *))                                                \
    X(nvrtcGetPTXSize, (nvrtc_program, size_t *))                                                 \
    X(nvrtcGetPTX, (nvrtc_program, char *))

struct nvrtc {
    int version; /* 13000 for CUDA 13.0 */
#define AS_FIELD(name, parameters) unsigned(*name) parameters;
    NVRTC_FUNCTIONS(AS_FIELD)
#undef AS_FIELD
};

kiln_status nvrtc_open(const char *path, struct nvrtc *nvrtc);

struct nvrtc_job {
    struct arena *arena;
    const struct cu_unit *unit;
    const char *kernel; /* as C++ names it: "tiles::transpose<float, 32>" */
    VECTOR(const char *) options;

    /* The results, in the arena. */
    const char *ptx, *symbol, *log;
    struct cu_types types;
};

/* Any number of threads may compile at once, each on a large stack. A fork waits for them. */
kiln_status nvrtc_compile(const char *path, struct nvrtc_job *job);

#endif

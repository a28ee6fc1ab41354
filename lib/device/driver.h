/* The CUDA driver, opened on first use and never closed. */
#ifndef LIB_DEVICE_DRIVER_H
#define LIB_DEVICE_DRIVER_H

#include "base/error.h"
#include "lib/device/driver_list.h"

#include <stdbool.h>

typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef void *CUcontext, *CUmodule, *CUfunction, *CUstream, *CUevent, *CUlinkState, *CUgraph,
    *CUgraphNode, *CUgraphExec;
typedef uint64_t cuuint64_t;
typedef unsigned CUresult, CUdevice_attribute, CUfunction_attribute, CUstreamCaptureStatus,
    CUstreamCaptureMode, CUjit_option, CUjitInputType, CUtensorMapDataType, CUtensorMapInterleave,
    CUtensorMapSwizzle, CUtensorMapL2promotion, CUtensorMapFloatOOBfill, CUgraphNodeType;
typedef struct driver_kernel_node CUDA_KERNEL_NODE_PARAMS;
typedef struct driver_update_result CUgraphExecUpdateResultInfo;
typedef struct driver_edge_data CUgraphEdgeData;
typedef struct driver_launch_config CUlaunchConfig;
typedef struct tensor_map CUtensorMap;

#define AS_ENUMERATOR(name, value) name = (value),
enum {
    DRIVER_CONSTANTS(AS_ENUMERATOR)
};
#undef AS_ENUMERATOR

#define AS_POINTER(name, suffix, need, parameters) CUresult(*name) parameters;
struct driver {
    DRIVER_FUNCTIONS(AS_POINTER)
    int version; /* 13000 for CUDA 13.0 */
    const char *path;
};
#undef AS_POINTER

/* Valid once driver_open has succeeded. */
extern __attribute__((visibility("hidden"))) struct driver driver;

/* Opens and initialises it. KILN_ERROR_NOT_FOUND means that the machine has no driver or no GPU. */
kiln_status driver_open(void);

/* Sets a message that names the call and the result, and returns the status that they mean. */
kiln_status driver_error(const char *function, CUresult result);

static inline kiln_status driver_check(const char *function, CUresult result) {
    return result == CUDA_SUCCESS ? KILN_OK : driver_error(function, result);
}

/* Calls the driver, and gives a kiln_status. */
#define DRIVER(function, ...) driver_check(#function, driver.function(__VA_ARGS__))

/* Makes the context current, with one cheap call if it is already. */
static inline kiln_status driver_push(CUcontext context, bool *pushed) {
    CUcontext current = NULL;
    TRY(DRIVER(cuCtxGetCurrent, &current));
    *pushed = current != context;
    return *pushed ? DRIVER(cuCtxPushCurrent, context) : KILN_OK;
}

static inline void driver_pop(bool pushed) {
    CUcontext popped;
    if (pushed)
        driver.cuCtxPopCurrent(&popped);
}

/* What a thread had before it entered a context. */
struct visit {
    bool pushed;
    CUstreamCaptureMode capture_mode;
};

/* Does driver_push, and lets this thread allocate and load even while the host is
 * capturing a graph. If it succeeds, driver_leave must follow. */
kiln_status driver_enter(CUcontext context, struct visit *visit);
/* Returns `status`, so that it can wrap the call that the visit was for. */
kiln_status driver_leave(struct visit *visit, kiln_status status);

#endif

/* All that Kiln uses of the CUDA driver, so that it builds with no toolkit. The lists use NVIDIA's
 * type names without defining them: driver.h gives Kiln's own definitions, and a test gives
 * NVIDIA's and checks every row. */
#ifndef LIB_DEVICE_DRIVER_LIST_H
#define LIB_DEVICE_DRIVER_LIST_H

#include <stdint.h>

/* Name, the suffix of its symbol, whether it must be there, and parameters. All return a CUresult.
 * With OR_PLAIN, an older driver's symbol has no suffix and the same parameters. */
/* clang-format off */
#define DRIVER_FUNCTIONS(X) \
    X(cuInit, "", REQUIRED, (unsigned)) \
    X(cuDriverGetVersion, "", REQUIRED, (int *)) \
    X(cuGetErrorName, "", REQUIRED, (CUresult, const char **)) \
    X(cuDeviceGet, "", REQUIRED, (CUdevice *, int)) \
    X(cuDeviceGetCount, "", REQUIRED, (int *)) \
    X(cuDeviceGetName, "", REQUIRED, (char *, int, CUdevice)) \
    X(cuDeviceGetAttribute, "", REQUIRED, (int *, CUdevice_attribute, CUdevice)) \
    X(cuDeviceTotalMem, "_v2", REQUIRED, (size_t *, CUdevice)) \
    X(cuDevicePrimaryCtxRetain, "", REQUIRED, (CUcontext *, CUdevice)) \
    X(cuDevicePrimaryCtxRelease, "_v2", REQUIRED, (CUdevice)) \
    X(cuCtxGetCurrent, "", REQUIRED, (CUcontext *)) \
    X(cuCtxPushCurrent, "_v2", REQUIRED, (CUcontext)) \
    X(cuCtxPopCurrent, "_v2", REQUIRED, (CUcontext *)) \
    X(cuCtxGetDevice, "", REQUIRED, (CUdevice *)) \
    X(cuModuleLoadData, "", REQUIRED, (CUmodule *, const void *)) \
    X(cuModuleUnload, "", REQUIRED, (CUmodule)) \
    X(cuModuleGetFunction, "", REQUIRED, (CUfunction *, CUmodule, const char *)) \
    X(cuFuncGetAttribute, "", REQUIRED, (int *, CUfunction_attribute, CUfunction)) \
    X(cuFuncSetAttribute, "", REQUIRED, (CUfunction, CUfunction_attribute, int)) \
    X(cuLaunchKernel, "", REQUIRED, \
      (CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream, \
       void **, void **)) \
    X(cuLaunchKernelEx, "", OPTIONAL, (const CUlaunchConfig *, CUfunction, void **, void **)) \
    X(cuMemAlloc, "_v2", REQUIRED, (CUdeviceptr *, size_t)) \
    X(cuMemFree, "_v2", REQUIRED, (CUdeviceptr)) \
    X(cuMemHostAlloc, "", REQUIRED, (void **, size_t, unsigned)) \
    X(cuMemFreeHost, "", REQUIRED, (void *)) \
    X(cuMemHostGetDevicePointer, "_v2", REQUIRED, (CUdeviceptr *, void *, unsigned)) \
    X(cuMemcpyAsync, "", REQUIRED, (CUdeviceptr, CUdeviceptr, size_t, CUstream)) \
    X(cuMemsetD8Async, "", REQUIRED, (CUdeviceptr, unsigned char, size_t, CUstream)) \
    X(cuMemsetD16Async, "", REQUIRED, (CUdeviceptr, unsigned short, size_t, CUstream)) \
    X(cuMemsetD32Async, "", REQUIRED, (CUdeviceptr, unsigned, size_t, CUstream)) \
    X(cuStreamCreate, "", REQUIRED, (CUstream *, unsigned)) \
    X(cuStreamDestroy, "_v2", REQUIRED, (CUstream)) \
    X(cuStreamSynchronize, "", REQUIRED, (CUstream)) \
    X(cuStreamIsCapturing, "", REQUIRED, (CUstream, CUstreamCaptureStatus *)) \
    X(cuThreadExchangeStreamCaptureMode, "", REQUIRED, (CUstreamCaptureMode *)) \
    X(cuEventCreate, "", REQUIRED, (CUevent *, unsigned)) \
    X(cuEventDestroy, "_v2", REQUIRED, (CUevent)) \
    X(cuEventRecord, "", REQUIRED, (CUevent, CUstream)) \
    X(cuEventQuery, "", REQUIRED, (CUevent)) \
    X(cuEventSynchronize, "", REQUIRED, (CUevent)) \
    X(cuEventElapsedTime, "_v2", OR_PLAIN, (float *, CUevent, CUevent)) \
    X(cuStreamWaitEvent, "", REQUIRED, (CUstream, CUevent, unsigned)) \
    X(cuStreamBeginCapture, "_v2", REQUIRED, (CUstream, CUstreamCaptureMode)) \
    X(cuStreamEndCapture, "", REQUIRED, (CUstream, CUgraph *)) \
    X(cuStreamGetCaptureInfo, "_v3", OPTIONAL, \
      (CUstream, CUstreamCaptureStatus *, cuuint64_t *, CUgraph *, const CUgraphNode **, \
       const CUgraphEdgeData **, size_t *)) \
    X(cuGraphDestroy, "", REQUIRED, (CUgraph)) \
    X(cuGraphGetNodes, "", REQUIRED, (CUgraph, CUgraphNode *, size_t *)) \
    X(cuGraphNodeGetType, "", REQUIRED, (CUgraphNode, CUgraphNodeType *)) \
    X(cuGraphKernelNodeGetParams, "_v2", OPTIONAL, (CUgraphNode, CUDA_KERNEL_NODE_PARAMS *)) \
    X(cuGraphInstantiateWithFlags, "", OPTIONAL, (CUgraphExec *, CUgraph, unsigned long long)) \
    X(cuGraphExecKernelNodeSetParams, "_v2", OPTIONAL, \
      (CUgraphExec, CUgraphNode, const CUDA_KERNEL_NODE_PARAMS *)) \
    X(cuGraphExecUpdate, "_v2", OPTIONAL, (CUgraphExec, CUgraph, CUgraphExecUpdateResultInfo *)) \
    X(cuGraphLaunch, "", REQUIRED, (CUgraphExec, CUstream)) \
    X(cuGraphExecDestroy, "", REQUIRED, (CUgraphExec)) \
    X(cuLinkCreate, "_v2", REQUIRED, (unsigned, CUjit_option *, void **, CUlinkState *)) \
    X(cuLinkAddData, "_v2", REQUIRED, \
      (CUlinkState, CUjitInputType, void *, size_t, const char *, unsigned, CUjit_option *, \
       void **)) \
    X(cuLinkComplete, "", REQUIRED, (CUlinkState, void **, size_t *)) \
    X(cuLinkDestroy, "", REQUIRED, (CUlinkState)) \
    X(cuTensorMapEncodeTiled, "", OPTIONAL, \
      (CUtensorMap *, CUtensorMapDataType, uint32_t, void *, const uint64_t *, const uint64_t *, \
       const uint32_t *, const uint32_t *, CUtensorMapInterleave, CUtensorMapSwizzle, \
       CUtensorMapL2promotion, CUtensorMapFloatOOBfill))
/* clang-format on */

#define DRIVER_CONSTANTS(X)                                      \
    X(CUDA_SUCCESS, 0)                                           \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                               \
    X(CUDA_ERROR_NOT_INITIALIZED, 3)                             \
    X(CUDA_ERROR_STUB_LIBRARY, 34)                               \
    X(CUDA_ERROR_NO_DEVICE, 100)                                 \
    X(CUDA_ERROR_CONTAINED, 226)                                 \
    X(CUDA_ERROR_NOT_READY, 600)                                 \
    X(CUDA_ERROR_ILLEGAL_ADDRESS, 700)                           \
    X(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, 701)                   \
    X(CUDA_ERROR_LAUNCH_TIMEOUT, 702)                            \
    X(CUDA_ERROR_ASSERT, 710)                                    \
    X(CUDA_ERROR_HARDWARE_STACK_ERROR, 714)                      \
    X(CUDA_ERROR_ILLEGAL_INSTRUCTION, 715)                       \
    X(CUDA_ERROR_MISALIGNED_ADDRESS, 716)                        \
    X(CUDA_ERROR_INVALID_ADDRESS_SPACE, 717)                     \
    X(CUDA_ERROR_INVALID_PC, 718)                                \
    X(CUDA_ERROR_LAUNCH_FAILED, 719)                             \
    X(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, 720)              \
    X(CUDA_ERROR_TENSOR_MEMORY_LEAK, 721)                        \
    X(CUDA_ERROR_MPS_CLIENT_TERMINATED, 810)                     \
    X(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, 906)                   \
    X(CUDA_ERROR_EXTERNAL_DEVICE, 911)                           \
    X(CUDA_ERROR_INVALID_CLUSTER_SIZE, 912)                      \
    X(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 5)                     \
    X(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 6)                     \
    X(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 7)                     \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)              \
    X(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 36)                 \
    X(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 37)           \
    X(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38)                     \
    X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 39)    \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)          \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)          \
    X(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 82)  \
    X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97) \
    X(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)                \
    X(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                    \
    X(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, 3)                     \
    X(CU_FUNC_ATTRIBUTE_NUM_REGS, 4)                             \
    X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)        \
    X(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, 2)                        \
    X(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 4)                  \
    X(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6)  \
    X(CU_MEMHOSTALLOC_DEVICEMAP, 2)                              \
    X(CU_STREAM_NON_BLOCKING, 1)                                 \
    X(CU_STREAM_CAPTURE_STATUS_NONE, 0)                          \
    X(CU_STREAM_CAPTURE_MODE_RELAXED, 2)                         \
    X(CU_GRAPH_NODE_TYPE_KERNEL, 0)                              \
    X(CU_JIT_INFO_LOG_BUFFER, 3)                                 \
    X(CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, 4)                      \
    X(CU_JIT_ERROR_LOG_BUFFER, 5)                                \
    X(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)                     \
    X(CU_JIT_TARGET, 9)                                          \
    X(CU_JIT_LOG_VERBOSE, 12)                                    \
    X(CU_JIT_GENERATE_LINE_INFO, 13)                             \
    X(CU_JIT_INPUT_PTX, 1)                                       \
    X(CU_COMPUTE_ACCELERATED_TARGET_BASE, 0x10000)               \
    X(CU_TENSOR_MAP_INTERLEAVE_NONE, 0)                          \
    X(CU_TENSOR_MAP_L2_PROMOTION_L2_128B, 2)

/* CUlaunchAttribute, with the only values that Kiln sets. */
struct driver_launch_attribute {
    uint32_t id, padding;
    uint32_t value[16];
};

/* CUlaunchConfig. */
struct driver_launch_config {
    unsigned grid[3], block[3];
    unsigned shared_bytes;
    void *stream;
    struct driver_launch_attribute *attributes;
    unsigned attribute_count;
};

/* CUDA_KERNEL_NODE_PARAMS. */
struct driver_kernel_node {
    void *function;
    unsigned grid[3], block[3];
    unsigned shared_bytes;
    void **params, **extra;
    void *kernel, *context; /* used if there is no function */
};

/* CUgraphExecUpdateResultInfo. */
struct driver_update_result {
    unsigned result;
    void *node, *from_node;
};

#endif

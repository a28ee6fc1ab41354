/* The part of the CUDA driver API that the simulator has, declared with no help from cuda.h. */
#ifndef SIM_API_H
#define SIM_API_H

#include "test/sim/status.h"

#include <stddef.h>
#include <stdint.h>

typedef int CUdevice;
typedef uint64_t CUdeviceptr;
typedef struct context *CUcontext;
typedef struct stream *CUstream;
typedef struct event *CUevent;
typedef struct link *CUlinkState;
typedef struct module *CUmodule;
typedef struct library *CUlibrary;
typedef struct entry_point *CUfunction;
typedef struct library_entry *CUkernel;
typedef struct graph *CUgraph, *CUgraphExec;
typedef struct node *CUgraphNode;

#define CU_STREAM_LEGACY ((CUstream)1)
#define CU_STREAM_PER_THREAD ((CUstream)2)

enum {
    CU_STREAM_NON_BLOCKING = 1,
    CU_EVENT_DISABLE_TIMING = 2,
    CU_EVENT_RECORD_EXTERNAL = 1,
    CU_JIT_INPUT_CUBIN = 0,
    CU_JIT_INPUT_PTX = 1,
};

enum {
    CU_STREAM_CAPTURE_MODE_GLOBAL,
    CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
    CU_STREAM_CAPTURE_MODE_RELAXED,
};

enum {
    CU_STREAM_CAPTURE_STATUS_NONE,
    CU_STREAM_CAPTURE_STATUS_ACTIVE,
    CU_STREAM_CAPTURE_STATUS_INVALIDATED,
};

enum {
    CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
    CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
    CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES,
    CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES,
    CU_FUNC_ATTRIBUTE_NUM_REGS,
    CU_FUNC_ATTRIBUTE_PTX_VERSION,
    CU_FUNC_ATTRIBUTE_BINARY_VERSION,
    CU_FUNC_ATTRIBUTE_CACHE_MODE_CA,
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
    CU_FUNC_ATTRIBUTE_MAX = 16,
};

enum {
    CU_LAUNCH_ATTRIBUTE_COOPERATIVE = 2,
    CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION = 4,
    CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION = 6,
    CU_LAUNCH_ATTRIBUTE_MAX = 18,
};

typedef struct {
    int id;
    union {
        uint32_t words[16];
        void *pointer;
    } value;
} CUlaunchAttribute;

typedef struct {
    uint32_t grid[3], block[3], shared_bytes;
    CUstream stream;
    CUlaunchAttribute *attributes;
    unsigned attribute_count;
} CUlaunchConfig;

typedef struct {
    CUfunction function;
    uint32_t grid[3], block[3], shared_bytes;
    void **parameters, **extra;
    CUkernel kernel; /* used if `function` is NULL */
    CUcontext context;
} CUDA_KERNEL_NODE_PARAMS;

typedef struct {
    int result;
    CUgraphNode node, from_node;
} CUgraphExecUpdateResultInfo;

/* The symbol, the CUDA version from which cuGetProcAddress gives it, and its parameters. Where a
 * function has had several forms, the old ones are missing, so a host that asks for one finds out.
 */
/* clang-format off */
#define DRIVER_FUNCTIONS(X) \
    X(cuInit, 2000, (unsigned flags)) \
    X(cuDriverGetVersion, 2020, (int *version)) \
    X(cuGetErrorName, 6000, (CUresult status, const char **name)) \
    X(cuGetErrorString, 6000, (CUresult status, const char **text)) \
    X(cuGetProcAddress, 11030, (const char *name, void **address, int version, uint64_t flags)) \
    X(cuGetProcAddress_v2, 12000, \
      (const char *name, void **address, int version, uint64_t flags, int *outcome)) \
    X(cuDeviceGetCount, 2000, (int *count)) \
    X(cuDeviceGet, 2000, (CUdevice *device, int ordinal)) \
    X(cuDeviceGetName, 2000, (char *name, int size, CUdevice device)) \
    X(cuDeviceGetUuid_v2, 11040, (unsigned char *uuid, CUdevice device)) \
    X(cuDeviceGetAttribute, 2000, (int *value, int attribute, CUdevice device)) \
    X(cuDeviceTotalMem_v2, 3020, (size_t *bytes, CUdevice device)) \
    X(cuDevicePrimaryCtxRetain, 7000, (CUcontext *context, CUdevice device)) \
    X(cuDevicePrimaryCtxRelease_v2, 11000, (CUdevice device)) \
    X(cuDevicePrimaryCtxReset_v2, 11000, (CUdevice device)) \
    X(cuDevicePrimaryCtxGetState, 7000, (CUdevice device, unsigned *flags, int *active)) \
    X(cuCtxCreate_v2, 3020, (CUcontext *context, unsigned flags, CUdevice device)) \
    X(cuCtxCreate_v4, 12050, (CUcontext *context, void *options, unsigned flags, CUdevice device)) \
    X(cuCtxDestroy_v2, 4000, (CUcontext context)) \
    X(cuCtxGetCurrent, 4000, (CUcontext *context)) \
    X(cuCtxSetCurrent, 4000, (CUcontext context)) \
    X(cuCtxPushCurrent_v2, 4000, (CUcontext context)) \
    X(cuCtxPopCurrent_v2, 4000, (CUcontext *context)) \
    X(cuCtxGetDevice, 2000, (CUdevice *device)) \
    X(cuCtxGetDevice_v2, 13000, (CUdevice *device, CUcontext context)) \
    X(cuCtxGetId, 12000, (CUcontext context, unsigned long long *id)) \
    X(cuCtxSynchronize, 2000, (void)) \
    X(cuCtxSynchronize_v2, 13000, (CUcontext context)) \
    X(cuMemAlloc_v2, 3020, (CUdeviceptr *address, size_t size)) \
    X(cuMemAllocManaged, 6000, (CUdeviceptr *address, size_t size, unsigned flags)) \
    X(cuMemAllocAsync, 11020, (CUdeviceptr *address, size_t size, CUstream stream)) \
    X(cuMemFree_v2, 3020, (CUdeviceptr address)) \
    X(cuMemFreeAsync, 11020, (CUdeviceptr address, CUstream stream)) \
    X(cuMemHostAlloc, 2020, (void **host, size_t size, unsigned flags)) \
    X(cuMemAllocHost_v2, 3020, (void **host, size_t size)) \
    X(cuMemFreeHost, 2000, (void *host)) \
    X(cuMemHostRegister_v2, 6050, (void *host, size_t size, unsigned flags)) \
    X(cuMemHostUnregister, 4000, (void *host)) \
    X(cuMemHostGetDevicePointer_v2, 3020, (CUdeviceptr *address, void *host, unsigned flags)) \
    X(cuMemGetInfo_v2, 3020, (size_t *available, size_t *total)) \
    X(cuMemGetAddressRange_v2, 3020, (CUdeviceptr *base, size_t *size, CUdeviceptr address)) \
    X(cuPointerGetAttribute, 4000, (void *value, int attribute, CUdeviceptr address)) \
    X(cuPointerGetAttributes, 7000, \
      (unsigned count, const int *attributes, void **values, CUdeviceptr address)) \
    X(cuMemcpy, 4000, (CUdeviceptr to, CUdeviceptr from, size_t size)) \
    X(cuMemcpyHtoD_v2, 3020, (CUdeviceptr to, const void *from, size_t size)) \
    X(cuMemcpyDtoH_v2, 3020, (void *to, CUdeviceptr from, size_t size)) \
    X(cuMemcpyDtoD_v2, 3020, (CUdeviceptr to, CUdeviceptr from, size_t size)) \
    X(cuMemcpyAsync, 4000, (CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)) \
    X(cuMemcpyHtoDAsync_v2, 3020, (CUdeviceptr to, const void *from, size_t size, CUstream stream)) \
    X(cuMemcpyDtoHAsync_v2, 3020, (void *to, CUdeviceptr from, size_t size, CUstream stream)) \
    X(cuMemcpyDtoDAsync_v2, 3020, (CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)) \
    X(cuMemsetD8_v2, 3020, (CUdeviceptr to, uint8_t value, size_t count)) \
    X(cuMemsetD16_v2, 3020, (CUdeviceptr to, uint16_t value, size_t count)) \
    X(cuMemsetD32_v2, 3020, (CUdeviceptr to, uint32_t value, size_t count)) \
    X(cuMemsetD8Async, 3020, (CUdeviceptr to, uint8_t value, size_t count, CUstream stream)) \
    X(cuMemsetD16Async, 3020, (CUdeviceptr to, uint16_t value, size_t count, CUstream stream)) \
    X(cuMemsetD32Async, 3020, (CUdeviceptr to, uint32_t value, size_t count, CUstream stream)) \
    X(cuTensorMapEncodeTiled, 12000, \
      (void *out, int type, uint32_t rank, void *address, const uint64_t *extents, \
       const uint64_t *strides, const uint32_t *box, const uint32_t *steps, int interleave, \
       int swizzle, int promotion, int fill)) \
    X(cuStreamCreate, 2000, (CUstream *stream, unsigned flags)) \
    X(cuStreamCreateWithPriority, 5050, (CUstream *stream, unsigned flags, int priority)) \
    X(cuStreamDestroy_v2, 4000, (CUstream stream)) \
    X(cuStreamSynchronize, 2000, (CUstream stream)) \
    X(cuStreamQuery, 2000, (CUstream stream)) \
    X(cuStreamGetCtx, 9020, (CUstream stream, CUcontext *context)) \
    X(cuStreamGetCtx_v2, 12050, (CUstream stream, CUcontext *context, void **green)) \
    X(cuStreamGetDevice, 12080, (CUstream stream, CUdevice *device)) \
    X(cuStreamWaitEvent, 3020, (CUstream stream, CUevent event, unsigned flags)) \
    X(cuLaunchHostFunc, 10000, (CUstream stream, void (*function)(void *), void *data)) \
    X(cuEventCreate, 2000, (CUevent *event, unsigned flags)) \
    X(cuEventDestroy_v2, 4000, (CUevent event)) \
    X(cuEventRecord, 2000, (CUevent event, CUstream stream)) \
    X(cuEventRecordWithFlags, 11010, (CUevent event, CUstream stream, unsigned flags)) \
    X(cuEventQuery, 2000, (CUevent event)) \
    X(cuEventSynchronize, 2000, (CUevent event)) \
    X(cuEventElapsedTime, 2000, (float *milliseconds, CUevent start, CUevent end)) \
    X(cuEventElapsedTime_v2, 12080, (float *milliseconds, CUevent start, CUevent end)) \
    X(cuLinkCreate_v2, 6050, (unsigned count, int *options, void **values, CUlinkState *link)) \
    X(cuLinkAddData_v2, 6050, \
      (CUlinkState link, int type, void *data, size_t size, const char *name, unsigned count, \
       int *options, void **values)) \
    X(cuLinkComplete, 5050, (CUlinkState link, void **cubin, size_t *size)) \
    X(cuLinkDestroy, 5050, (CUlinkState link)) \
    X(cuModuleLoadData, 2000, (CUmodule *module, const void *image)) \
    X(cuModuleLoadDataEx, 2010, \
      (CUmodule *module, const void *image, unsigned count, int *options, void **values)) \
    X(cuModuleUnload, 2000, (CUmodule module)) \
    X(cuModuleGetFunction, 2000, (CUfunction *function, CUmodule module, const char *name)) \
    X(cuModuleGetGlobal_v2, 3020, \
      (CUdeviceptr *address, size_t *size, CUmodule module, const char *name)) \
    X(cuLibraryLoadData, 12000, \
      (CUlibrary *library, const void *image, int *options, void **values, unsigned count, \
       int *library_options, void **library_values, unsigned library_count)) \
    X(cuLibraryUnload, 12000, (CUlibrary library)) \
    X(cuLibraryGetKernel, 12000, (CUkernel *kernel, CUlibrary library, const char *name)) \
    X(cuLibraryGetModule, 12000, (CUmodule *module, CUlibrary library)) \
    X(cuKernelGetFunction, 12000, (CUfunction *function, CUkernel kernel)) \
    X(cuKernelGetAttribute, 12000, (int *value, int attribute, CUkernel kernel, CUdevice device)) \
    X(cuKernelSetAttribute, 12000, (int attribute, int value, CUkernel kernel, CUdevice device)) \
    X(cuKernelGetParamInfo, 12040, (CUkernel kernel, size_t index, size_t *offset, size_t *size)) \
    X(cuFuncLoad, 12040, (CUfunction function)) \
    X(cuFuncGetAttribute, 2020, (int *value, int attribute, CUfunction function)) \
    X(cuFuncSetAttribute, 9000, (CUfunction function, int attribute, int value)) \
    X(cuFuncSetCacheConfig, 3000, (CUfunction function, int config)) \
    X(cuFuncGetParamInfo, 12040, (CUfunction function, size_t index, size_t *offset, size_t *size)) \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050, \
      (int *blocks, CUfunction function, int threads, size_t shared_bytes)) \
    X(cuLaunchKernel, 4000, \
      (CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, \
       unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, \
       void **parameters, void **extra)) \
    X(cuLaunchKernelEx, 11060, \
      (const CUlaunchConfig *config, CUfunction function, void **parameters, void **extra)) \
    X(cuLaunchCooperativeKernel, 9000, \
      (CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, \
       unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, \
       void **parameters)) \
    X(cuStreamBeginCapture_v2, 10010, (CUstream stream, int mode)) \
    X(cuStreamEndCapture, 10000, (CUstream stream, CUgraph *graph)) \
    X(cuStreamIsCapturing, 10000, (CUstream stream, int *status)) \
    X(cuStreamGetCaptureInfo_v2, 11030, \
      (CUstream stream, int *status, uint64_t *id, CUgraph *graph, const CUgraphNode **last, \
       size_t *count)) \
    X(cuStreamGetCaptureInfo_v3, 12030, \
      (CUstream stream, int *status, uint64_t *id, CUgraph *graph, const CUgraphNode **last, \
       const void **edges, size_t *count)) \
    X(cuThreadExchangeStreamCaptureMode, 10010, (int *mode)) \
    X(cuGraphCreate, 10000, (CUgraph *graph, unsigned flags)) \
    X(cuGraphDestroy, 10000, (CUgraph graph)) \
    X(cuGraphGetNodes, 10000, (CUgraph graph, CUgraphNode *nodes, size_t *count)) \
    X(cuGraphNodeGetType, 10000, (CUgraphNode node, int *type)) \
    X(cuGraphAddKernelNode_v2, 12000, \
      (CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies, size_t count, \
       const CUDA_KERNEL_NODE_PARAMS *parameters)) \
    X(cuGraphKernelNodeGetParams_v2, 12000, (CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *parameters)) \
    X(cuGraphKernelNodeSetParams_v2, 12000, \
      (CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *parameters)) \
    X(cuGraphInstantiateWithFlags, 11040, \
      (CUgraphExec *executable, CUgraph graph, unsigned long long flags)) \
    X(cuGraphExecKernelNodeSetParams_v2, 12000, \
      (CUgraphExec executable, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *parameters)) \
    X(cuGraphExecUpdate_v2, 12000, \
      (CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo *outcome)) \
    X(cuGraphUpload, 11010, (CUgraphExec executable, CUstream stream)) \
    X(cuGraphLaunch, 10000, (CUgraphExec executable, CUstream stream)) \
    X(cuGraphExecDestroy, 10000, (CUgraphExec executable))
/* clang-format on */

#define SIM_EXPORT __attribute__((visibility("default")))
#define AS_PROTOTYPE(name, version, parameters) SIM_EXPORT CUresult name parameters;
DRIVER_FUNCTIONS(AS_PROTOTYPE)
#undef AS_PROTOTYPE

#endif

/* The driver's result codes. */
#ifndef SIM_STATUS_H
#define SIM_STATUS_H

#define STATUSES(X)                                                                         \
    X(INVALID_VALUE, 1, "invalid argument")                                                 \
    X(OUT_OF_MEMORY, 2, "out of memory")                                                    \
    X(NOT_INITIALIZED, 3, "initialization error")                                           \
    X(DEINITIALIZED, 4, "driver shutting down")                                             \
    X(NO_DEVICE, 100, "no CUDA-capable device is detected")                                 \
    X(INVALID_DEVICE, 101, "invalid device ordinal")                                        \
    X(INVALID_IMAGE, 200, "device kernel image is invalid")                                 \
    X(INVALID_CONTEXT, 201, "invalid device context")                                       \
    X(NO_BINARY_FOR_GPU, 209, "no kernel image is available for the device")                \
    X(INVALID_PTX, 218, "a PTX JIT compilation failed")                                     \
    X(JIT_COMPILER_NOT_FOUND, 221, "PTX JIT compiler library not found")                    \
    X(UNSUPPORTED_PTX_VERSION, 222, "the PTX is newer than the driver")                     \
    X(INVALID_HANDLE, 400, "invalid resource handle")                                       \
    X(ILLEGAL_STATE, 401, "the operation cannot be performed in the present state")         \
    X(NOT_FOUND, 500, "named symbol not found")                                             \
    X(NOT_READY, 600, "device not ready")                                                   \
    X(ILLEGAL_ADDRESS, 700, "an illegal memory access was encountered")                     \
    X(LAUNCH_OUT_OF_RESOURCES, 701, "too many resources requested for launch")              \
    X(LAUNCH_TIMEOUT, 702, "the launch timed out and was terminated")                       \
    X(CONTEXT_IS_DESTROYED, 709, "context is destroyed")                                    \
    X(ASSERT, 710, "device-side assert triggered")                                          \
    X(ILLEGAL_INSTRUCTION, 715, "an illegal instruction was encountered")                   \
    X(MISALIGNED_ADDRESS, 716, "misaligned address")                                        \
    X(LAUNCH_FAILED, 719, "unspecified launch failure")                                     \
    X(COOPERATIVE_LAUNCH_TOO_LARGE, 720, "too many blocks in cooperative launch")           \
    X(NOT_PERMITTED, 800, "operation not permitted")                                        \
    X(NOT_SUPPORTED, 801, "operation not supported")                                        \
    X(STREAM_CAPTURE_UNSUPPORTED, 900, "operation not permitted when stream is capturing")  \
    X(STREAM_CAPTURE_INVALIDATED, 901, "an earlier error ruined the capture")               \
    X(STREAM_CAPTURE_UNMATCHED, 903, "the capture was not begun in this stream")            \
    X(STREAM_CAPTURE_UNJOINED, 904, "capturing stream has unjoined work")                   \
    X(STREAM_CAPTURE_ISOLATION, 905, "dependency created on work outside the capture")      \
    X(STREAM_CAPTURE_IMPLICIT, 906, "the legacy stream would depend on a capturing stream") \
    X(CAPTURED_EVENT, 907, "the event was last recorded in a capturing stream")             \
    X(STREAM_CAPTURE_WRONG_THREAD, 908, "the capture was begun by another thread")          \
    X(GRAPH_EXEC_UPDATE_FAILURE, 910, "the graph has changed too much for an update")       \
    X(INVALID_CLUSTER_SIZE, 912, "invalid cluster size")                                    \
    X(UNKNOWN, 999, "unknown error")

typedef enum {
    CUDA_SUCCESS = 0,
#define AS_ENUM(name, code, text) CUDA_ERROR_##name = code,
    STATUSES(AS_ENUM)
#undef AS_ENUM
} CUresult;

#endif

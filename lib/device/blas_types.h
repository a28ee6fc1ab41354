/* Kiln's own definitions of the names that blas_list.h uses. */
#ifndef LIB_DEVICE_BLAS_TYPES_H
#define LIB_DEVICE_BLAS_TYPES_H

#include "lib/device/blas_list.h"

typedef void *cublasHandle_t, *cublasLtHandle_t, *cublasLtMatmulDesc_t, *cublasLtMatrixLayout_t,
    *cublasLtMatmulPreference_t, *cudaStream_t;
typedef int cublasStatus_t, cublasOperation_t, cudaDataType, cublasComputeType_t, cublasGemmAlgo_t,
    cublasLtMatmulDescAttributes_t, cublasLtMatmulPreferenceAttributes_t;
typedef struct blas_heuristic cublasLtMatmulHeuristicResult_t;
typedef struct blas_algorithm cublasLtMatmulAlgo_t;

#define AS_ENUMERATOR(name, value) name = (value),
enum {
    BLAS_CONSTANTS(AS_ENUMERATOR)
};
#undef AS_ENUMERATOR

#endif

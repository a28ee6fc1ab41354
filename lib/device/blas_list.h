/* All that Kiln uses of cuBLAS and cuBLASLt. As in driver_list.h, the lists use NVIDIA's type names
 * without defining them, and a test checks every row against NVIDIA's headers. */
#ifndef LIB_DEVICE_BLAS_LIST_H
#define LIB_DEVICE_BLAS_LIST_H

#include <stddef.h>
#include <stdint.h>

/* Symbol and parameters. All return a cublasStatus_t. */
/* clang-format off */
#define BLAS_FUNCTIONS(X) \
    X(cublasCreate_v2, (cublasHandle_t *)) \
    X(cublasDestroy_v2, (cublasHandle_t)) \
    X(cublasSetStream_v2, (cublasHandle_t, cudaStream_t)) \
    X(cublasSetWorkspace_v2, (cublasHandle_t, void *, size_t)) \
    X(cublasGemmEx, \
      (cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void *, \
       const void *, cudaDataType, int, const void *, cudaDataType, int, const void *, void *, \
       cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t)) \
    X(cublasGemmStridedBatchedEx, \
      (cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void *, \
       const void *, cudaDataType, int, long long, const void *, cudaDataType, int, long long, \
       const void *, void *, cudaDataType, int, long long, int, cublasComputeType_t, \
       cublasGemmAlgo_t)) \
    X(cublasLtMatmulDescCreate, (cublasLtMatmulDesc_t *, cublasComputeType_t, cudaDataType)) \
    X(cublasLtMatmulDescDestroy, (cublasLtMatmulDesc_t)) \
    X(cublasLtMatmulDescSetAttribute, \
      (cublasLtMatmulDesc_t, cublasLtMatmulDescAttributes_t, const void *, size_t)) \
    X(cublasLtMatrixLayoutCreate, \
      (cublasLtMatrixLayout_t *, cudaDataType, uint64_t, uint64_t, int64_t)) \
    X(cublasLtMatrixLayoutDestroy, (cublasLtMatrixLayout_t)) \
    X(cublasLtMatmulPreferenceCreate, (cublasLtMatmulPreference_t *)) \
    X(cublasLtMatmulPreferenceDestroy, (cublasLtMatmulPreference_t)) \
    X(cublasLtMatmulPreferenceSetAttribute, \
      (cublasLtMatmulPreference_t, cublasLtMatmulPreferenceAttributes_t, const void *, size_t)) \
    X(cublasLtMatmulAlgoGetHeuristic, \
      (cublasLtHandle_t, cublasLtMatmulDesc_t, cublasLtMatrixLayout_t, cublasLtMatrixLayout_t, \
       cublasLtMatrixLayout_t, cublasLtMatrixLayout_t, cublasLtMatmulPreference_t, int, \
       cublasLtMatmulHeuristicResult_t *, int *)) \
    X(cublasLtMatmul, \
      (cublasLtHandle_t, cublasLtMatmulDesc_t, const void *, const void *, cublasLtMatrixLayout_t, \
       const void *, cublasLtMatrixLayout_t, const void *, const void *, cublasLtMatrixLayout_t, \
       void *, cublasLtMatrixLayout_t, const cublasLtMatmulAlgo_t *, void *, size_t, cudaStream_t))
/* clang-format on */

#define BLAS_CONSTANTS(X)                            \
    X(CUBLAS_STATUS_SUCCESS, 0)                      \
    X(CUBLAS_STATUS_ALLOC_FAILED, 3)                 \
    X(CUBLAS_STATUS_INVALID_VALUE, 7)                \
    X(CUBLAS_STATUS_EXECUTION_FAILED, 13)            \
    X(CUBLAS_STATUS_NOT_SUPPORTED, 15)               \
    X(CUBLAS_OP_N, 0)                                \
    X(CUBLAS_OP_T, 1)                                \
    X(CUBLAS_GEMM_DEFAULT, -1)                       \
    X(CUBLAS_COMPUTE_32F, 68)                        \
    X(CUBLAS_COMPUTE_64F, 70)                        \
    X(CUDA_R_32F, 0)                                 \
    X(CUDA_R_64F, 1)                                 \
    X(CUDA_R_16F, 2)                                 \
    X(CUDA_R_16BF, 14)                               \
    X(CUBLASLT_MATMUL_DESC_TRANSA, 3)                \
    X(CUBLASLT_MATMUL_DESC_TRANSB, 4)                \
    X(CUBLASLT_MATMUL_DESC_EPILOGUE, 7)              \
    X(CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8)          \
    X(CUBLASLT_EPILOGUE_BIAS, 4)                     \
    X(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1)   \
    X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5) \
    X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 6) \
    X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 7) \
    X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8)

/* cublasLtMatmulHeuristicResult_t. */
struct blas_heuristic {
    struct blas_algorithm {
        uint64_t data[8];
    } algorithm;
    size_t workspace_bytes;
    int state;
    float waves;
    int reserved[4];
};

#endif

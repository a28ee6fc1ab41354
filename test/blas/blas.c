/* A stand-in for cuBLAS and cuBLASLt, on the simulator. It refuses what NVIDIA's documents forbid,
 * and queues a plain kernel through the driver, so that its calls can be captured. Like a real
 * product that splits a long sum, one with a large k clears the workspace first, and so makes two
 * nodes of a graph. */
#include "lib/device/blas_types.h"
#include "test/sim/api.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define AS_DECLARATION(name, parameters) SIM_EXPORT cublasStatus_t name parameters;
BLAS_FUNCTIONS(AS_DECLARATION)

#define CHECK(condition, status) \
    do {                         \
        if (!(condition))        \
            return status;       \
    } while (0)
#define REQUIRE(condition) CHECK(condition, CUBLAS_STATUS_INVALID_VALUE)

enum {
    LONG_SUM = 256,
    THREADS = 64,
    TYPES = 4
};

static const struct type {
    cudaDataType code;
    int width;
    const char *load, *store; /* between [%at] and %x, which is an f64 */
} types[TYPES] = {
    {CUDA_R_64F, 8, "ld.global.f64 %x, [%at];", "st.global.f64 [%at], %x;"},
    {CUDA_R_32F, 4, "ld.global.f32 %f, [%at]; cvt.f64.f32 %x, %f;",
     "cvt.rn.f32.f64 %f, %x; st.global.f32 [%at], %f;"},
    {CUDA_R_16F, 2, "ld.global.b16 %h, [%at]; cvt.f32.f16 %f, %h; cvt.f64.f32 %x, %f;",
     "cvt.rn.f32.f64 %f, %x; cvt.rn.f16.f32 %h, %f; st.global.b16 [%at], %h;"},
    {CUDA_R_16BF, 2, "ld.global.b16 %h, [%at]; cvt.f32.bf16 %f, %h; cvt.f64.f32 %x, %f;",
     "cvt.rn.f32.f64 %f, %x; cvt.rn.bf16.f32 %h, %f; st.global.b16 [%at], %h;"},
};

struct handle {
    CUcontext context;
    CUstream stream;
    void *workspace;
    CUmodule modules[TYPES][TYPES];
};

/* The kernel's parameter. Strides are in bytes: by row, by column and by matrix. */
struct job {
    struct operand {
        uint64_t address, strides[3];
    } a, b, c;
    uint64_t bias, m, k;
    double alpha, beta;
};

/* A thread for each element: the grid is rows by columns by matrices. */
#define KERNEL                                                                                 \
    ".version 8.0\n.target sm_80\n.address_size 64\n"                                          \
    ".visible .entry gemm(.param .align 8 .b8 job[136]) {\n"                                   \
    ".reg .pred %%p; .reg .b16 %%h; .reg .f32 %%f; .reg .f64 %%x, %%y, %%sum;\n"               \
    ".reg .b32 %%r<3>; .reg .b64 %%i, %%j, %%z, %%k, %%s, %%a, %%b, %%c, %%da, %%db, %%at;\n"  \
    "mov.u32 %%r0, %%ctaid.x; mov.u32 %%r1, %%ntid.x; mov.u32 %%r2, %%tid.x;\n"                \
    "mad.lo.u32 %%r0, %%r0, %%r1, %%r2; cvt.u64.u32 %%i, %%r0;\n"                              \
    "mov.u32 %%r0, %%ctaid.y; cvt.u64.u32 %%j, %%r0;\n"                                        \
    "mov.u32 %%r0, %%ctaid.z; cvt.u64.u32 %%z, %%r0;\n"                                        \
    "ld.param.u64 %%s, [job+104]; setp.ge.u64 %%p, %%i, %%s; @%%p bra done;\n"                 \
    "ld.param.u64 %%a, [job]; ld.param.u64 %%b, [job+32]; ld.param.u64 %%c, [job+64];\n"       \
    "ld.param.u64 %%s, [job+8]; mad.lo.u64 %%a, %%i, %%s, %%a;\n"                              \
    "ld.param.u64 %%s, [job+24]; mad.lo.u64 %%a, %%z, %%s, %%a;\n"                             \
    "ld.param.u64 %%s, [job+48]; mad.lo.u64 %%b, %%j, %%s, %%b;\n"                             \
    "ld.param.u64 %%s, [job+56]; mad.lo.u64 %%b, %%z, %%s, %%b;\n"                             \
    "ld.param.u64 %%s, [job+80]; mad.lo.u64 %%c, %%j, %%s, %%c;\n"                             \
    "ld.param.u64 %%s, [job+88]; mad.lo.u64 %%c, %%z, %%s, %%c;\n"                             \
    "ld.param.u64 %%s, [job+72]; mul.lo.u64 %%i, %%i, %%s; add.u64 %%c, %%c, %%i;\n"           \
    "ld.param.u64 %%da, [job+16]; ld.param.u64 %%db, [job+40]; ld.param.u64 %%k, [job+112];\n" \
    "mov.f64 %%sum, 0d0000000000000000;\n"                                                     \
    "next: mov.b64 %%at, %%a; %1$s mov.f64 %%y, %%x; mov.b64 %%at, %%b; %1$s\n"                \
    "fma.rn.f64 %%sum, %%x, %%y, %%sum; add.u64 %%a, %%a, %%da; add.u64 %%b, %%b, %%db;\n"     \
    "sub.u64 %%k, %%k, 1; setp.ne.u64 %%p, %%k, 0; @%%p bra next;\n"                           \
    "ld.param.f64 %%y, [job+120]; mul.rn.f64 %%sum, %%sum, %%y;\n"                             \
    "ld.param.f64 %%y, [job+128]; setp.eq.f64 %%p, %%y, 0d0000000000000000; @%%p bra bias;\n"  \
    "mov.b64 %%at, %%c; %2$s fma.rn.f64 %%sum, %%x, %%y, %%sum;\n"                             \
    "bias: ld.param.u64 %%at, [job+96]; setp.eq.u64 %%p, %%at, 0; @%%p bra store;\n"           \
    "add.u64 %%at, %%at, %%i; %2$s add.rn.f64 %%sum, %%sum, %%x;\n"                            \
    "store: mov.f64 %%x, %%sum; mov.b64 %%at, %%c; %3$s\n"                                     \
    "done: ret;\n}\n"

static const struct type *type_of(cudaDataType code) {
    for (int i = 0; i < TYPES; i++)
        if (types[i].code == code)
            return &types[i];
    return NULL;
}

static bool load_kernel(struct handle *handle, const struct type *from, const struct type *to,
                        CUfunction *function) {
    CUmodule *module = &handle->modules[from - types][to - types];
    if (!*module) {
        char text[4096];
        int mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        snprintf(text, sizeof text, KERNEL, from->load, to->load, to->store);
        cuThreadExchangeStreamCaptureMode(&mode);
        cuModuleLoadData(module, text);
        cuThreadExchangeStreamCaptureMode(&mode);
    }
    return *module && cuModuleGetFunction(function, *module, "gemm") == CUDA_SUCCESS;
}

/* `rows` and `columns` are as it is stored. */
struct matrix {
    cudaDataType type;
    int64_t rows, columns, leading, stride;
    const void *data;
    cublasOperation_t operation;
};

static bool read_matrix(struct matrix m, int64_t rows, int64_t columns, struct operand *operand) {
    bool turned = m.operation == CUBLAS_OP_T;
    uint64_t width = type_of(m.type) ? type_of(m.type)->width : 0;
    *operand = (struct operand){
        (uintptr_t)m.data,
        {(turned ? m.leading : 1) * width, (turned ? 1 : m.leading) * width, m.stride * width}};
    return width && m.data && (turned || m.operation == CUBLAS_OP_N) && m.leading >= m.rows &&
           m.rows == (turned ? columns : rows) && m.columns == (turned ? rows : columns);
}

struct product {
    struct matrix a, b, c;
    const void *alpha, *beta, *bias;
    int batch;
    cublasComputeType_t arithmetic;
    CUstream stream;
    void *workspace;
};

static double read_scale(const struct product *p, const void *scale) {
    return p->arithmetic == CUBLAS_COMPUTE_64F ? *(const double *)scale : *(const float *)scale;
}

static cublasStatus_t multiply(struct handle *handle, const struct product *p) {
    CUcontext current;
    int64_t m = p->c.rows, n = p->c.columns;
    int64_t k = p->a.operation == CUBLAS_OP_T ? p->a.rows : p->a.columns;
    REQUIRE(handle && cuCtxGetCurrent(&current) == CUDA_SUCCESS && current == handle->context);
    REQUIRE(m > 0 && n > 0 && k > 0 && p->batch > 0 && p->alpha && p->beta);
    REQUIRE(p->workspace && (uintptr_t)p->workspace % 256 == 0);
    struct job job = {
        .bias = (uintptr_t)p->bias, m, k, read_scale(p, p->alpha), read_scale(p, p->beta)};
    REQUIRE(read_matrix(p->a, m, k, &job.a) && read_matrix(p->b, k, n, &job.b) &&
            read_matrix(p->c, m, n, &job.c));
    bool is_double = p->a.type == CUDA_R_64F;
    CHECK(p->a.type == p->b.type &&
              (p->c.type == p->a.type || (p->c.type == CUDA_R_32F && !is_double)) &&
              p->arithmetic == (is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F),
          CUBLAS_STATUS_NOT_SUPPORTED);
    CUfunction function;
    CHECK(load_kernel(handle, type_of(p->a.type), type_of(p->c.type), &function) &&
              (k < LONG_SUM || !cuMemsetD8Async((uintptr_t)p->workspace, 0, 4, p->stream)) &&
              !cuLaunchKernel(function, (m + THREADS - 1) / THREADS, n, p->batch, THREADS, 1, 1, 0,
                              p->stream, (void *[]){&job}, NULL),
          CUBLAS_STATUS_EXECUTION_FAILED);
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t create(void **object, const void *contents, size_t size) {
    REQUIRE(object);
    *object = malloc(size);
    CHECK(*object, CUBLAS_STATUS_ALLOC_FAILED);
    memcpy(*object, contents, size);
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t destroy(void *object) {
    REQUIRE(object);
    free(object);
    return CUBLAS_STATUS_SUCCESS;
}

/* ---- cuBLAS ---- */

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle) {
    struct handle made = {0};
    REQUIRE(cuCtxGetCurrent(&made.context) == CUDA_SUCCESS && made.context);
    return create(handle, &made, sizeof made);
}

/* NVIDIA's documents say that this waits for the whole device. */
cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
    cuCtxSynchronize();
    for (int i = 0; handle && i < TYPES * TYPES; i++) {
        CUmodule module = ((struct handle *)handle)->modules[i / TYPES][i % TYPES];
        if (module)
            cuModuleUnload(module);
    }
    return destroy(handle);
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
    REQUIRE(handle);
    ((struct handle *)handle)->stream = stream;
    ((struct handle *)handle)->workspace = NULL;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void *workspace, size_t bytes) {
    REQUIRE(handle && bytes);
    ((struct handle *)handle)->workspace = workspace;
    return CUBLAS_STATUS_SUCCESS;
}

static struct matrix matrix_of(const void *data, cudaDataType type, cublasOperation_t operation,
                               int rows, int columns, int leading, long long stride) {
    bool turned = operation == CUBLAS_OP_T;
    return (struct matrix){
        type, turned ? columns : rows, turned ? rows : columns, leading, stride, data, operation};
}

cublasStatus_t cublasGemmStridedBatchedEx(
    cublasHandle_t handle, cublasOperation_t a_operation, cublasOperation_t b_operation, int m,
    int n, int k, const void *alpha, const void *a, cudaDataType a_type, int a_leading,
    long long a_stride, const void *b, cudaDataType b_type, int b_leading, long long b_stride,
    const void *beta, void *c, cudaDataType c_type, int c_leading, long long c_stride, int batch,
    cublasComputeType_t arithmetic, cublasGemmAlgo_t algorithm) {
    struct handle *own = handle;
    REQUIRE(own && algorithm == CUBLAS_GEMM_DEFAULT);
    return multiply(
        own, &(struct product){matrix_of(a, a_type, a_operation, m, k, a_leading, a_stride),
                               matrix_of(b, b_type, b_operation, k, n, b_leading, b_stride),
                               matrix_of(c, c_type, CUBLAS_OP_N, m, n, c_leading, c_stride), alpha,
                               beta, NULL, batch, arithmetic, own->stream, own->workspace});
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t a_operation,
                            cublasOperation_t b_operation, int m, int n, int k, const void *alpha,
                            const void *a, cudaDataType a_type, int a_leading, const void *b,
                            cudaDataType b_type, int b_leading, const void *beta, void *c,
                            cudaDataType c_type, int c_leading, cublasComputeType_t arithmetic,
                            cublasGemmAlgo_t algorithm) {
    return cublasGemmStridedBatchedEx(handle, a_operation, b_operation, m, n, k, alpha, a, a_type,
                                      a_leading, 0, b, b_type, b_leading, 0, beta, c, c_type,
                                      c_leading, 0, 1, arithmetic, algorithm);
}

/* ---- cuBLASLt ----
 *
 * An algorithm is the alignments that the heuristic was promised. */

struct operation {
    cublasComputeType_t arithmetic;
    int32_t settings[CUBLASLT_MATMUL_DESC_EPILOGUE + 1];
    const void *bias;
};

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *operation,
                                        cublasComputeType_t arithmetic, cudaDataType scale) {
    REQUIRE(scale == (arithmetic == CUBLAS_COMPUTE_64F ? CUDA_R_64F : CUDA_R_32F));
    return create(operation, &(struct operation){.arithmetic = arithmetic},
                  sizeof(struct operation));
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                                              cublasLtMatmulDescAttributes_t attribute,
                                              const void *value, size_t size) {
    struct operation *own = operation;
    bool is_bias = attribute == CUBLASLT_MATMUL_DESC_BIAS_POINTER;
    REQUIRE(own && (unsigned)attribute <= CUBLASLT_MATMUL_DESC_BIAS_POINTER);
    REQUIRE(size == (is_bias ? sizeof own->bias : sizeof(int32_t)));
    memcpy(is_bias ? (void *)&own->bias : &own->settings[attribute], value, size);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
    struct matrix matrix = {type, (int64_t)rows, (int64_t)columns, .leading = leading};
    return create(layout, &matrix, sizeof matrix);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *preference) {
    struct blas_algorithm alignments = {{256, 256, 256, 256}};
    return create(preference, &alignments, sizeof alignments);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void *value, size_t size) {
    if (attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES)
        return size == sizeof(uint64_t) ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
    unsigned operand = attribute - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
    REQUIRE(preference && operand < 4 && size == sizeof(uint32_t));
    ((struct blas_algorithm *)preference)->data[operand] = *(const uint32_t *)value;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t *results,
                                              int *found) {
    REQUIRE(handle && operation && a && b && c && d && preference && wanted > 0);
    results[0] = (struct blas_heuristic){.algorithm = *(struct blas_algorithm *)preference};
    *found = 1;
    return CUBLAS_STATUS_SUCCESS;
}

static struct matrix placed(cublasLtMatrixLayout_t layout, const void *data, int operation) {
    struct matrix matrix = *(struct matrix *)layout;
    matrix.data = data;
    matrix.operation = operation;
    return matrix;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void *alpha, const void *a, cublasLtMatrixLayout_t a_layout,
                              const void *b, cublasLtMatrixLayout_t b_layout, const void *beta,
                              const void *c, cublasLtMatrixLayout_t c_layout, void *d,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t *algorithm, void *workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
    const struct operation *own = operation;
    REQUIRE(own && algorithm && workspace_bytes && c == d && c_layout == d_layout);
    REQUIRE((own->settings[CUBLASLT_MATMUL_DESC_EPILOGUE] == CUBLASLT_EPILOGUE_BIAS) ==
            !!own->bias);
    const void *operands[] = {a, b, c, d};
    for (int i = 0; i < 4; i++)
        CHECK((uintptr_t)operands[i] % algorithm->data[i] == 0, CUBLAS_STATUS_NOT_SUPPORTED);
    return multiply(
        handle, &(struct product){placed(a_layout, a, own->settings[CUBLASLT_MATMUL_DESC_TRANSA]),
                                  placed(b_layout, b, own->settings[CUBLASLT_MATMUL_DESC_TRANSB]),
                                  placed(d_layout, d, CUBLAS_OP_N), alpha, beta, own->bias, 1,
                                  own->arithmetic, stream, workspace});
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
    return destroy(operation);
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
    return destroy(layout);
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
    return destroy(preference);
}

#include "lib/device/blas.h"

#include "base/api.h"
#include "base/bits.h"
#include "base/environment.h"
#include "base/heap.h"
#include "lib/device/blas_types.h"
#include "lib/device/driver.h"
#include "lib/device/locate.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#define AS_POINTER(name, parameters) cublasStatus_t(*name) parameters;
static struct blas {
    BLAS_FUNCTIONS(AS_POINTER)
    const char *path;
} blas;

#define AS_ROW(name, parameters) {#name, offsetof(struct blas, name)},
static const struct {
    const char *symbol;
    size_t offset;
} entry_points[] = {BLAS_FUNCTIONS(AS_ROW)};

static kiln_status check(const char *function, cublasStatus_t result) {
    if (result == CUBLAS_STATUS_SUCCESS)
        return KILN_OK;
    return error_set(result == CUBLAS_STATUS_ALLOC_FAILED ? KILN_ERROR_MEMORY : KILN_ERROR_DRIVER,
                     "%s failed with status %d", function, result);
}

#define BLAS(function, ...) check(#function, blas.function(__VA_ARGS__))

/* ---- Opening ---- */

/* The loader is asked first, since it knows a copy that the host already has. */
static kiln_status open_version(const char *name, void **library) {
    *library = environment_value("KILN_CUBLAS") ? NULL : dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    if (*library)
        return KILN_OK;
    char *path;
    TRY(locate_nvidia(name, "KILN_CUBLAS", &path));
    *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    heap_free(path);
    return *library ? KILN_OK : error_set(KILN_ERROR_NOT_FOUND, "%s", dlerror());
}

/* cuBLAS needs cuBLASLt, so one handle finds the symbols of both. Only a survey asks where there is
 * no driver, and then any version will do. */
static kiln_status load(void) {
    void *library = NULL;
    bool suits_13 = driver_open() != KILN_OK || driver.version >= 13000;
    kiln_status status =
        suits_13 ? open_version("libcublas.so.13", &library) : KILN_ERROR_NOT_FOUND;
    TRY(status == KILN_ERROR_NOT_FOUND ? open_version("libcublas.so.12", &library) : status);
    void *address = NULL;
    for (int i = 0; i < COUNT_OF(entry_points); i++) {
        address = dlsym(library, entry_points[i].symbol);
        if (!address)
            return error_set(KILN_ERROR_NOT_FOUND, "cuBLAS lacks %s", entry_points[i].symbol);
        memcpy((char *)&blas + entry_points[i].offset, &address, sizeof address);
    }
    Dl_info place;
    blas.path = dladdr(dlsym(library, entry_points[0].symbol), &place) ? place.dli_fname : "cuBLAS";
    return KILN_OK;
}

kiln_status blas_open(const char **place) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    kiln_status status = blas.path ? KILN_OK : load();
    pthread_mutex_unlock(&lock);
    *place = status == KILN_OK ? blas.path : NULL;
    return status;
}

/* ---- Handles ----
 *
 * A pool's list only grows, so it needs no lock. */

struct blas_handle {
    cublasHandle_t cublas;
    atomic_bool is_lent;
    struct blas_handle *next;
};

static kiln_status create(struct blas_pool *pool, struct blas_handle **handle) {
    const char *place;
    TRY(blas_open(&place));
    struct blas_handle *made = heap_alloc(1, sizeof *made);
    if (!made)
        return KILN_ERROR_MEMORY;
    kiln_status status = BLAS(cublasCreate_v2, &made->cublas);
    if (status != KILN_OK) {
        heap_free(made);
        return status == KILN_ERROR_DRIVER ? KILN_ERROR_NOT_FOUND : status;
    }
    made->is_lent = true;
    while (!atomic_compare_exchange_weak(&pool->handles, &made->next, made))
        continue;
    *handle = made;
    return KILN_OK;
}

kiln_status blas_borrow(struct blas_pool *pool, struct blas_handle **handle) {
    for (*handle = pool->handles; *handle; *handle = (*handle)->next)
        if (!atomic_exchange(&(*handle)->is_lent, true))
            return KILN_OK;
    return create(pool, handle);
}

/* It must not be left with a stream or a workspace that is about to go. */
void blas_give_back(struct blas_handle *handle) {
    if (!handle)
        return;
    blas.cublasSetStream_v2(handle->cublas, NULL);
    handle->is_lent = false;
}

void blas_pool_empty(struct blas_pool *pool, void *context) {
    struct visit visit;
    bool entered = pool->handles && driver_enter(context, &visit) == KILN_OK;
    for (struct blas_handle *handle; (handle = pool->handles);) {
        pool->handles = handle->next;
        blas.cublasDestroy_v2(handle->cublas);
        heap_free(handle);
    }
    if (entered)
        driver_leave(&visit, KILN_OK);
}

/* ---- Multiplying ---- */

static cudaDataType type_of(kiln_dtype dtype) {
    switch (dtype) {
    case KILN_F16:
        return CUDA_R_16F;
    case KILN_BF16:
        return CUDA_R_16BF;
    case KILN_F32:
        return CUDA_R_32F;
    case KILN_F64:
        return CUDA_R_64F;
    default:
        return -1;
    }
}

bool blas_has_dtype(kiln_dtype dtype) {
    return type_of(dtype) >= 0;
}

static cublasComputeType_t arithmetic_of(const struct blas_product *product) {
    return product->dtype == KILN_F64 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
}

static cublasOperation_t operation_of(struct blas_matrix matrix) {
    return matrix.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

union scale {
    float single;
    double real;
};

static union scale scale_of(const struct blas_product *product, double value) {
    return product->dtype == KILN_F64 ? (union scale){.real = value}
                                      : (union scale){.single = (float)value};
}

static kiln_status multiply_plainly(void *handle, struct blas_queue queue,
                                    const struct blas_product *p) {
    union scale alpha = scale_of(p, p->alpha);
    union scale beta = scale_of(p, p->beta);
    cudaDataType type = type_of(p->dtype);
    /* Setting the stream forgets the workspace. */
    TRY(BLAS(cublasSetStream_v2, handle, queue.stream));
    TRY(BLAS(cublasSetWorkspace_v2, handle, queue.workspace, queue.workspace_bytes));
    if (p->batch == 1)
        return BLAS(cublasGemmEx, handle, operation_of(p->a), operation_of(p->b), p->m, p->n, p->k,
                    &alpha, p->a.data, type, p->a.leading, p->b.data, type, p->b.leading, &beta,
                    p->c.data, type_of(p->result_dtype), p->c.leading, arithmetic_of(p),
                    CUBLAS_GEMM_DEFAULT);
    return BLAS(cublasGemmStridedBatchedEx, handle, operation_of(p->a), operation_of(p->b), p->m,
                p->n, p->k, &alpha, p->a.data, type, p->a.leading, p->a.batch_stride, p->b.data,
                type, p->b.leading, p->b.batch_stride, &beta, p->c.data, type_of(p->result_dtype),
                p->c.leading, p->c.batch_stride, p->batch, arithmetic_of(p), CUBLAS_GEMM_DEFAULT);
}

/* A product as cuBLASLt wants it, which alone can add the bias in the same kernel. */
struct description {
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t a, b, c;
    cublasLtMatmulPreference_t preference;
};

static kiln_status describe_matrix(cublasLtMatrixLayout_t *layout, kiln_dtype dtype,
                                   struct blas_matrix matrix, int rows, int columns) {
    return BLAS(cublasLtMatrixLayoutCreate, layout, type_of(dtype),
                matrix.is_transposed ? columns : rows, matrix.is_transposed ? rows : columns,
                matrix.leading);
}

static kiln_status describe_operation(struct description *d, const struct blas_product *p) {
    const int32_t settings[][2] = {{CUBLASLT_MATMUL_DESC_TRANSA, operation_of(p->a)},
                                   {CUBLASLT_MATMUL_DESC_TRANSB, operation_of(p->b)},
                                   {CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS}};
    TRY(BLAS(cublasLtMatmulDescCreate, &d->operation, arithmetic_of(p),
             p->dtype == KILN_F64 ? CUDA_R_64F : CUDA_R_32F));
    for (int i = 0; i < COUNT_OF(settings); i++)
        TRY(BLAS(cublasLtMatmulDescSetAttribute, d->operation, settings[i][0], &settings[i][1],
                 sizeof settings[i][1]));
    TRY(BLAS(cublasLtMatmulDescSetAttribute, d->operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER,
             &p->bias, sizeof p->bias));
    TRY(describe_matrix(&d->a, p->dtype, p->a, p->m, p->k));
    TRY(describe_matrix(&d->b, p->dtype, p->b, p->k, p->n));
    return describe_matrix(&d->c, p->result_dtype, p->c, p->m, p->n);
}

/* The heuristic sees no address, and would otherwise count on 256 bytes. */
static kiln_status describe_preference(struct description *d, const struct blas_product *p,
                                       uint64_t workspace_bytes) {
    uintptr_t written = (uintptr_t)p->c.data | (uintptr_t)p->bias;
    const struct {
        cublasLtMatmulPreferenceAttributes_t attribute;
        uintptr_t address;
    } operands[] = {{CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, (uintptr_t)p->a.data},
                    {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, (uintptr_t)p->b.data},
                    {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, written},
                    {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, written}};
    TRY(BLAS(cublasLtMatmulPreferenceCreate, &d->preference));
    for (int i = 0; i < COUNT_OF(operands); i++) {
        uint32_t alignment = 1U << trailing_zeros(operands[i].address | 256);
        TRY(BLAS(cublasLtMatmulPreferenceSetAttribute, d->preference, operands[i].attribute,
                 &alignment, sizeof alignment));
    }
    return BLAS(cublasLtMatmulPreferenceSetAttribute, d->preference,
                CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace_bytes, sizeof workspace_bytes);
}

/* A cuBLAS handle is also a cuBLASLt one. */
static kiln_status multiply_described(void *handle, struct blas_queue queue,
                                      const struct blas_product *p, struct description *d) {
    struct blas_heuristic best;
    int found = 0;
    TRY(describe_operation(d, p));
    TRY(describe_preference(d, p, queue.workspace_bytes));
    TRY(BLAS(cublasLtMatmulAlgoGetHeuristic, handle, d->operation, d->a, d->b, d->c, d->c,
             d->preference, 1, &best, &found));
    if (!found)
        return error_set(KILN_ERROR_DRIVER, "cuBLASLt has no algorithm for this product");
    union scale alpha = scale_of(p, p->alpha);
    union scale beta = scale_of(p, p->beta);
    return BLAS(cublasLtMatmul, handle, d->operation, &alpha, p->a.data, d->a, p->b.data, d->b,
                &beta, p->c.data, d->c, p->c.data, d->c, &best.algorithm, queue.workspace,
                queue.workspace_bytes, queue.stream);
}

static void forget(struct description *d) {
    const cublasLtMatrixLayout_t layouts[] = {d->a, d->b, d->c};
    for (int i = 0; i < COUNT_OF(layouts); i++)
        if (layouts[i])
            blas.cublasLtMatrixLayoutDestroy(layouts[i]);
    if (d->preference)
        blas.cublasLtMatmulPreferenceDestroy(d->preference);
    if (d->operation)
        blas.cublasLtMatmulDescDestroy(d->operation);
}

kiln_status blas_multiply(struct blas_handle *handle, struct blas_queue queue,
                          const struct blas_product *product) {
    if (!product->bias)
        return multiply_plainly(handle->cublas, queue, product);
    struct description description = {0};
    kiln_status status = multiply_described(handle->cublas, queue, product, &description);
    forget(&description);
    return status;
}

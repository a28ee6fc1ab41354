/* Matrix products through cuBLAS, which is opened on first use and never closed. The caller has
 * made the device's context current. */
#ifndef LIB_DEVICE_BLAS_H
#define LIB_DEVICE_BLAS_H

#include "base/error.h"

#include <stdbool.h>

/* Column by column, as cuBLAS has it. */
struct blas_matrix {
    void *data;
    bool is_transposed;
    int leading;
    int64_t batch_stride;
};

/* c = alpha * a * b + beta * c + bias, where c is m by n. Sums are made in fp32, or in fp64. */
struct blas_product {
    kiln_dtype dtype, result_dtype;
    int m, n, k, batch;
    struct blas_matrix a, b, c;
    double alpha, beta;
    const void *bias; /* one element for each row, or NULL; never with a batch */
};

/* No other stream may be using the workspace. */
struct blas_queue {
    kiln_stream stream;
    void *workspace;
    size_t workspace_bytes;
};

bool blas_has_dtype(kiln_dtype dtype);

/* KILN_ERROR_NOT_FOUND means that there is no cuBLAS that works here. `place` is its path. */
kiln_status blas_open(const char **place);
/* Opens it too. A handle serves one thread at a time. */
kiln_status blas_create(void **handle);
void blas_destroy(void *handle);

kiln_status blas_multiply(void *handle, struct blas_queue queue,
                          const struct blas_product *product);

#endif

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

/* The handles of one context. Destroying one waits for the whole context, which ruins any capture
 * there, so they are lent out again until the pool is emptied. A zeroed pool is empty. */
struct blas_pool {
    struct blas_handle *_Atomic handles;
};

/* Opens it too. A handle serves one thread at a time. */
kiln_status blas_borrow(struct blas_pool *pool, struct blas_handle **handle);
/* Accepts NULL. */
void blas_give_back(struct blas_handle *handle);
/* This one enters the context itself. */
void blas_pool_empty(struct blas_pool *pool, void *context);

kiln_status blas_multiply(struct blas_handle *handle, struct blas_queue queue,
                          const struct blas_product *product);

#endif

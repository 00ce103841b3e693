/* CUDA's copy, and cuBLAS's dense products. */
#include "../dense.h"

#include <cublas_v2.h>
#include <cuda_runtime.h>

void peer_copy(void *to, const void *from, size_t bytes)
{
    CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, NULL));
}

void peer_dense_product(bool transposed, nz_dense a, nz_dense b, nz_dense c)
{
    static cublasHandle_t blas;
    const double one = 1, zero = 0;
    cublasOperation_t op = transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    if (!blas)
        CHECK(cublasCreate(&blas));
    CHECK(c.cols == 1 ? cublasDgemv(blas, op, a.rows, a.cols, &one, a.data, a.rows, b.data, 1,
                                    &zero, c.data, 1)
                      : cublasDgemm(blas, op, CUBLAS_OP_N, c.rows, c.cols, b.rows, &one, a.data,
                                    a.rows, b.data, b.rows, &zero, c.data, c.rows));
}

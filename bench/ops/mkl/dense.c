/* MKL's copy and dense products. */
#include "../dense.h"

#include <mkl_cblas.h>

void peer_copy(void *to, const void *from, size_t bytes)
{
    cblas_scopy((int)(bytes / sizeof(float)), from, 1, to, 1);
}

void peer_dense_product(bool transposed, nz_dense a, nz_dense b, nz_dense c)
{
    CBLAS_TRANSPOSE op = transposed ? CblasTrans : CblasNoTrans;
    if (c.cols == 1)
        cblas_dgemv(CblasColMajor, op, a.rows, a.cols, 1, a.data, a.rows, b.data, 1, 0, c.data, 1);
    else
        cblas_dgemm(CblasColMajor, op, CblasNoTrans, c.rows, c.cols, b.rows, 1, a.data, a.rows,
                    b.data, b.rows, 0, c.data, c.rows);
}

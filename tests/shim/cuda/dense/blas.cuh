/* Stands in for cuBLAS: checks the layouts that it would take, and uses the library's own kernel.
 */
#pragma once

#include "cuda/dense/dense.cuh"

template <typename T>
static nz_status multiply_thin(nz_context *ctx, const nz_gemm_job &job);

static void close_blas(nz_blas *)
{
}

static nz_status multiply_by_blas(nz_context *ctx, const nz_gemm_job &job)
{
    auto by_columns = [](const nz_dense &x) { return x.row_stride == 1 && x.col_stride >= x.rows; };
    auto by_rows = [](const nz_dense &x) { return x.col_stride == 1 && x.row_stride >= x.cols; };
    if (!by_columns(job.c) || !(by_rows(job.a) || (by_columns(job.a) && !job.conjugate_a)) ||
        !(by_rows(job.b) || (by_columns(job.b) && !job.conjugate_b)))
        shim_abort("cuBLAS does not take this layout");
    return INSTANCE(multiply_thin, job.c.type)(ctx, job);
}

/* What the dense kernels share. */
#pragma once

#include "cuda/ptx.cuh"
#include "cuda/stored.cuh"

extern "C" {
#include "core/dense_ops.h"
}

nz_status nz_cuda_dense_add(nz_context *ctx, const nz_add_job *job);
nz_status nz_cuda_dense_multiply(nz_context *ctx, const nz_gemm_job *job);

/* Loops round a solver queue many short kernels, so all of these start early. */
static inline launch_shape early(int64_t blocks, int threads)
{
    return {blocks, threads, 0, true};
}

template <typename T>
DEVICE T *entry(const nz_dense &view, int64_t i, int64_t j, int64_t member)
{
    return (T *)view.data + i * view.row_stride + j * view.col_stride + member * view.batch_stride;
}

/* Every lane gets the sum. */
template <typename T>
DEVICE T sum_over_warp(T value)
{
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value += shuffle(value, (int)threadIdx.x % WARP ^ distance);
    return value;
}

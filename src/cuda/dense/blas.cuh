/* The one product that is taken from cuBLAS. That library costs start-up time and memory, so a
 * context opens it only on first use. The tests' host shim has its own file of this name. */
#pragma once

#include "cuda/dense/dense.cuh"

#include <cublas_api.h>
#include <dlfcn.h>

struct nz_blas {
    cublasHandle_t handle;
    decltype(&cublasDestroy_v2) destroy;
    decltype(&cublasSetStream_v2) set_stream;
    decltype(&cublasGemmStridedBatchedEx_64) multiply;
};

static nz_status check_blas(nz_context *ctx, cublasStatus_t status)
{
    if (status == CUBLAS_STATUS_SUCCESS)
        return NZ_OK;
    return nz_fail(ctx, status == CUBLAS_STATUS_ALLOC_FAILED ? NZ_ERR_MEMORY : NZ_ERR_DEVICE,
                   "cuBLAS failed with status %d", (int)status);
}

#define BLAS_SYMBOL(library, name) (decltype(&name))dlsym(library, #name)
#define BLAS_QUOTED(text) #text
#define BLAS_FILE(version) "libcublas.so." BLAS_QUOTED(version)

static nz_status open_blas(nz_context *ctx, nz_blas **out)
{
    void *library = dlopen(BLAS_FILE(CUBLAS_VER_MAJOR), RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return nz_fail(ctx, NZ_ERR_DEVICE, "a large dense product needs cuBLAS: %s", dlerror());
    nz_blas *blas = (nz_blas *)nz_alloc(ctx, 1, sizeof *blas);
    if (!blas)
        return nz_out_of_memory(ctx);
    *blas = {nullptr, BLAS_SYMBOL(library, cublasDestroy_v2),
             BLAS_SYMBOL(library, cublasSetStream_v2),
             BLAS_SYMBOL(library, cublasGemmStridedBatchedEx_64)};
    nz_status status = check_blas(ctx, (BLAS_SYMBOL(library, cublasCreate_v2))(&blas->handle));
    if (status == NZ_OK)
        *out = blas;
    else
        nz_free(blas);
    return status;
}

static void close_blas(nz_blas *blas)
{
    blas->destroy(blas->handle);
    nz_free(blas);
}

/* C has contiguous columns. A and B have those, or rows, which they need if they are conjugated. */
static nz_status multiply_by_blas(nz_context *ctx, const nz_gemm_job &job)
{
    on_card card(ctx);
    nz_blas *&blas = ((nz_cuda_session *)ctx->session)->blas;
    if (!blas)
        RETURN_IF_FAILED(open_blas(ctx, &blas));
    const nz_dense &a = job.a, &b = job.b, &c = job.c;
    const cudaDataType types[] = {CUDA_R_64F, CUDA_R_32F, CUDA_C_64F, CUDA_C_32F},
                       type = types[c.type];
    const cuDoubleComplex wide[] = {{job.alpha.re, job.alpha.im}, {job.beta.re, job.beta.im}};
    const cuComplex narrow[] = {cuComplexDoubleToFloat(wide[0]), cuComplexDoubleToFloat(wide[1])};
    bool single = nz_is_single(c.type);
    auto number = [&](int k) { return single ? (const void *)&narrow[k] : &wide[k]; };
    auto op = [](const nz_dense &view, bool conjugated) {
        return conjugated ? CUBLAS_OP_C : view.row_stride == 1 ? CUBLAS_OP_N : CUBLAS_OP_T;
    };
    auto lead = [](const nz_dense &view) { return view.row_stride * view.col_stride; };
    RETURN_IF_FAILED(check_blas(ctx, blas->set_stream(blas->handle, (cudaStream_t)ctx->stream)));
    return check_blas(
        ctx, blas->multiply(blas->handle, op(a, job.conjugate_a), op(b, job.conjugate_b), c.rows,
                            c.cols, a.cols, number(0), a.data, type, lead(a), a.batch_stride,
                            b.data, type, lead(b), b.batch_stride, number(1), c.data, type, lead(c),
                            c.batch_stride, c.batch,
                            single ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_64F, CUBLAS_GEMM_DEFAULT));
}

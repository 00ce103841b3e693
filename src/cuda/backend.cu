/* The CUDA back end's table: opening a card, its memory, and copies. */
#include "core/fingerprint.h"
#include "cuda/pool.cuh"

#include <string.h>

extern "C" const nz_dense_ops nz_cuda_dense_ops;
extern "C" const nz_format_ops nz_cuda_format_ops;
extern "C" const nz_product_ops nz_cuda_product_ops;
extern "C" const nz_engine nz_cuda_engine;
extern "C" const nz_factor_ops nz_cuda_factor_ops;
extern "C" const nz_algebra_ops nz_cuda_sparse_product, nz_cuda_sparse_sum;
extern "C" const nz_triangular_ops nz_cuda_triangular;
extern "C" const nz_matrix_ops nz_cuda_matrix_ops;

enum { OLDEST_ARCHITECTURE = 8 };

nz_status nz_cuda_check(nz_context *ctx, cudaError_t error, const char *doing)
{
    if (error == cudaSuccess)
        return NZ_OK;
    cudaGetLastError(); /* clears the error unless it is fatal */
    return nz_fail(ctx, error == cudaErrorMemoryAllocation ? NZ_ERR_MEMORY : NZ_ERR_DEVICE,
                   "CUDA failed while %s: %s", doing, cudaGetErrorString(error));
}

NZ_API int nz_cuda_count_cards(void)
{
    int cards = 0;
    return cudaGetDeviceCount(&cards) == cudaSuccess ? cards : 0;
}

static nz_status find_card(nz_context *ctx)
{
    int cards = 0, architecture = 0;
    cudaError_t error = cudaGetDeviceCount(&cards);
    if (error != cudaSuccess)
        return nz_fail(ctx, NZ_ERR_NO_DEVICE, "no CUDA device is available: %s",
                       cudaGetErrorString(error));
    if (ctx->gpu < 0 || ctx->gpu >= cards)
        return nz_fail(ctx, NZ_ERR_NO_DEVICE, "there is no CUDA device %d; this machine has %d",
                       ctx->gpu, cards);
    cudaDeviceGetAttribute(&architecture, cudaDevAttrComputeCapabilityMajor, ctx->gpu);
    if (architecture < OLDEST_ARCHITECTURE)
        return nz_fail(ctx, NZ_ERR_NO_DEVICE,
                       "CUDA device %d has compute capability %d, and %d is needed", ctx->gpu,
                       architecture, OLDEST_ARCHITECTURE);
    return NZ_OK;
}

static __global__ void probe()
{
}

/* What counts is the architecture that the kernels were compiled for, not the card's. */
static bool kernels_can_wait()
{
    cudaFuncAttributes compiled;
    return cudaFuncGetAttributes(&compiled, probe) == cudaSuccess && compiled.ptxVersion >= 90;
}

static bool capturing(const nz_context *ctx)
{
    cudaStreamCaptureStatus state = cudaStreamCaptureStatusNone;
    if (ctx->stream && cudaStreamIsCapturing((cudaStream_t)ctx->stream, &state) != cudaSuccess)
        cudaGetLastError();
    return state != cudaStreamCaptureStatusNone;
}

static void trim(nz_context *ctx)
{
    beside_captures card(ctx->gpu);
    nz_cuda_session *session = (nz_cuda_session *)ctx->session;
    nz_cuda_close_blas(session->blas);
    session->blas = NULL;
    nz_cuda_pool_trim(session->pool);
}

/* Follows `trim`. */
static void close_card(nz_context *ctx)
{
    beside_captures card(ctx->gpu);
    const nz_cuda_session *session = session_of(ctx);
    nz_cuda_pool_close(session->pool);
    cudaFreeHost(session->pinned);
    nz_free(ctx->session);
    ctx->session = NULL;
}

static nz_status open_card(nz_context *ctx)
{
    RETURN_IF_FAILED(find_card(ctx));
    nz_cuda_session *session = (nz_cuda_session *)nz_alloc_zero(ctx, 1, sizeof *session);
    if (!session)
        return nz_out_of_memory(ctx);
    ctx->session = session;
    beside_captures card(ctx->gpu);
    cudaDeviceGetAttribute(&session->processors, cudaDevAttrMultiProcessorCount, ctx->gpu);
    cudaDeviceGetAttribute(&session->shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin,
                           ctx->gpu);
    session->kernels_can_wait = kernels_can_wait();
    cudaError_t error = cudaMallocHost(&session->pinned, PINNED_BYTES);
    nz_status status = error ? nz_cuda_check(ctx, error, "opening the device")
                             : nz_cuda_pool_open(ctx, &session->pool);
    if (status != NZ_OK)
        close_card(ctx);
    return status;
}

/* During a capture, nothing would keep the block alive for the graph. */
static void *allocate(const nz_context *ctx, size_t bytes, void **owner)
{
    *owner = session_of(ctx)->pool;
    return capturing(ctx) ? NULL : nz_cuda_pool_allocate(session_of(ctx)->pool, bytes);
}

static void release(void *owner, void *data, size_t bytes)
{
    nz_cuda_pool_release((nz_cuda_pool *)owner, data, bytes);
}

static bool reaches(nz_context *ctx, const void *data)
{
    on_card card(ctx);
    cudaPointerAttributes found;
    if (cudaPointerGetAttributes(&found, data) != cudaSuccess) {
        cudaGetLastError();
        return false;
    }
    /* `devicePointer` is NULL until this thread has used the card, so it only tells of peers. */
    if (found.type == cudaMemoryTypeDevice)
        return found.device == ctx->gpu || found.devicePointer == data;
    return found.type != cudaMemoryTypeUnregistered;
}

static size_t free_bytes(nz_context *ctx)
{
    beside_captures card(ctx->gpu);
    size_t available = 0, total = 0, idle = nz_cuda_pool_idle_bytes(session_of(ctx)->pool);
    return cudaMemGetInfo(&available, &total) == cudaSuccess ? available + idle : 0;
}

static nz_status wait_for_stream(nz_context *ctx)
{
    beside_captures card(ctx->gpu);
    return nz_cuda_check(ctx, cudaStreamSynchronize((cudaStream_t)ctx->stream),
                         "running queued work");
}

static nz_status copy(nz_context *ctx, void *to, const void *from, size_t bytes)
{
    if (bytes == 0)
        return NZ_OK;
    beside_captures card(ctx->gpu);
    return nz_cuda_check(
        ctx, cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, (cudaStream_t)ctx->stream),
        "copying");
}

static nz_status copy_and_wait(nz_context *ctx, void *to, const void *from, size_t bytes)
{
    RETURN_IF_FAILED(copy(ctx, to, from, bytes));
    return wait_for_stream(ctx);
}

static nz_status download(nz_context *ctx, void *host, const void *from, size_t bytes)
{
    if (bytes == 0 || bytes > PINNED_BYTES)
        return copy_and_wait(ctx, host, from, bytes);
    void *pinned = session_of(ctx)->pinned;
    RETURN_IF_FAILED(copy_and_wait(ctx, pinned, from, bytes));
    memcpy(host, pinned, bytes);
    return NZ_OK;
}

nz_status nz_cuda_fill(nz_context *ctx, void *data, int byte, size_t bytes)
{
    if (bytes == 0)
        return NZ_OK;
    on_card card(ctx);
    return nz_cuda_check(ctx, cudaMemsetAsync(data, byte, bytes, (cudaStream_t)ctx->stream),
                         "filling memory");
}

static nz_status zero(nz_context *ctx, void *data, size_t bytes)
{
    return nz_cuda_fill(ctx, data, 0, bytes);
}

NZ_API const nz_backend nz_cuda_backend = {
    .version = nz_fingerprint,
    .open = open_card,
    .close = close_card,
    .allocate = allocate,
    .release = release,
    .reaches = reaches,
    .free_bytes = free_bytes,
    .upload = copy_and_wait,
    .download = download,
    .copy = copy,
    .zero = zero,
    .wait = wait_for_stream,
    .capturing = capturing,
    .trim = trim,
    .dense = &nz_cuda_dense_ops,
    .formats = &nz_cuda_format_ops,
    .matrix = &nz_cuda_matrix_ops,
    .products = &nz_cuda_product_ops,
    .engine = &nz_cuda_engine,
    .factors = &nz_cuda_factor_ops,
    .sparse_product = &nz_cuda_sparse_product,
    .sparse_sum = &nz_cuda_sparse_sum,
    .triangular = &nz_cuda_triangular,
};

/* What every .cu file starts with: the library's C interfaces, and how kernels are launched. */
#pragma once

#include <cuda_runtime.h>
#include <nonzero.h>
#include <pthread.h>

extern "C" {
#include "core/backend.h"
#include "core/memory.h"
#include "core/scalar.h"
#include "core/scratch.h"
}

#include "cuda/scalar.cuh"

enum { WARP = 32, PINNED_BYTES = 16384, LAYERS_ALONG_Y = 32768 };
static const unsigned ALL_LANES = 0xffffffff;

DEVICE int lane_index()
{
    return threadIdx.x % WARP;
}

DEVICE int warp_index()
{
    return threadIdx.x / WARP;
}

/* A context's `session`. */
struct nz_cuda_session {
    int processors;
    int shared_bytes;      /* the most that a block can have */
    bool kernels_can_wait; /* for those before them, by themselves */
    void *pinned; /* small downloads pass through here, which spares the driver's own staging */
    struct nz_cuda_pool *pool;
    struct nz_blas *blas; /* NULL until a large dense product needs it */
};

void nz_cuda_close_blas(nz_blas *blas);

static inline const nz_cuda_session *session_of(const nz_context *ctx)
{
    return (const nz_cuda_session *)ctx->session;
}

/* Turns CUDA's result into a status and a message. */
nz_status nz_cuda_check(nz_context *ctx, cudaError_t error, const char *doing);

/* Queues a memset. */
nz_status nz_cuda_fill(nz_context *ctx, void *data, int byte, size_t bytes);

/* Makes the context's card current until the end of the scope. */
struct on_card {
    int previous, wanted;
    explicit on_card(const nz_context *ctx) : on_card(ctx->gpu)
    {
    }
    explicit on_card(int gpu) : previous(gpu), wanted(gpu)
    {
        if (cudaGetDevice(&previous) == cudaSuccess && previous != wanted)
            cudaSetDevice(wanted);
    }
    ~on_card()
    {
        if (previous != wanted)
            cudaSetDevice(previous);
    }
};

/* Holds a lock, unless it is NULL, until the end of the scope. */
struct holding {
    pthread_mutex_t *lock;
    explicit holding(pthread_mutex_t *wanted) : lock(wanted)
    {
        if (lock)
            pthread_mutex_lock(lock);
    }
    ~holding()
    {
        if (lock)
            pthread_mutex_unlock(lock);
    }
};

/* A kernel's allowance of shared memory is one setting for all threads, so no other may lower it
 * before the launch. */
inline pthread_mutex_t allowance_lock = PTHREAD_MUTEX_INITIALIZER;

struct launch_shape {
    int64_t blocks; /* none is allowed */
    int threads;
    size_t shared_bytes = 0;
    bool starts_early = false; /* the kernel calls await_earlier_kernels, which hides its launch */
    int64_t layers = 1;        /* copies of the grid; see grid_layer */
};

static inline launch_shape in_layers(launch_shape shape, int64_t layers)
{
    shape.layers = layers;
    return shape;
}

/* Which copy of the grid this block is in. There may be more than were asked for. */
DEVICE int grid_layer()
{
    return (int)(blockIdx.z * LAYERS_ALONG_Y + blockIdx.y);
}

/* Queues a kernel on the context's stream. */
template <typename... Parameters, typename... Arguments>
static nz_status launch(nz_context *ctx, void (*kernel)(Parameters...), launch_shape shape,
                        Arguments... arguments)
{
    if (shape.blocks == 0 || shape.layers == 0)
        return NZ_OK;
    if (shape.blocks > INT32_MAX)
        return nz_fail(ctx, NZ_ERR_LIMIT, "the work needs more blocks than one launch can have");
    on_card card(ctx);
    bool needs_allowance = shape.shared_bytes > 32 * 1024;
    holding lock(needs_allowance ? &allowance_lock : NULL);
    if (needs_allowance)
        RETURN_IF_FAILED(
            nz_cuda_check(ctx,
                          cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                               (int)shape.shared_bytes),
                          "reserving shared memory"));
    cudaLaunchConfig_t config = {};
    config.gridDim =
        dim3((unsigned)shape.blocks, (unsigned)NZ_MIN(shape.layers, (int64_t)LAYERS_ALONG_Y),
             (unsigned)nz_ceil_div(shape.layers, LAYERS_ALONG_Y));
    config.blockDim = dim3((unsigned)shape.threads);
    config.dynamicSmemBytes = shape.shared_bytes;
    config.stream = (cudaStream_t)ctx->stream;
    cudaLaunchAttribute early = {};
    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = 1;
    config.attrs = &early;
    config.numAttrs = shape.starts_early && session_of(ctx)->kernels_can_wait;
    return nz_cuda_check(ctx, cudaLaunchKernelEx(&config, kernel, arguments...),
                         "launching a kernel");
}

/* The shape for a kernel that strides over `items`, one a thread, with FOR_EACH_ITEM. */
static inline launch_shape shape_for(const nz_context *ctx, int64_t items)
{
    enum { THREADS = 256, BLOCKS_PER_PROCESSOR = 16 };
    int64_t most = (int64_t)session_of(ctx)->processors * BLOCKS_PER_PROCESSOR;
    return {NZ_MIN(nz_ceil_div(items, THREADS), most), THREADS};
}

#define FOR_EACH_ITEM(i, items)                                                                    \
    for (int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x; i < (items);                  \
         i += (int64_t)gridDim.x * blockDim.x)

/* The instance of a function template for an nz_type. */
#define INSTANCE(function, type)                                                                   \
    ((type) == NZ_FLOAT64      ? function<double>                                                  \
     : (type) == NZ_FLOAT32    ? function<float>                                                   \
     : (type) == NZ_COMPLEX128 ? function<complex128>                                              \
                               : function<complex64>)

/* The same for a template that also takes a flag. */
#define INSTANCE_WITH(function, type, flag)                                                        \
    ((flag) ? INSTANCE_FOR(function, type, true) : INSTANCE_FOR(function, type, false))
#define INSTANCE_FOR(function, type, constant)                                                     \
    ((type) == NZ_FLOAT64      ? function<double, constant>                                        \
     : (type) == NZ_FLOAT32    ? function<float, constant>                                         \
     : (type) == NZ_COMPLEX128 ? function<complex128, constant>                                    \
                               : function<complex64, constant>)

/* Raises *target to `value`, which is not negative. NaN is above everything. */
static __device__ inline void atomic_raise(double *target, double value)
{
    unsigned long long bits = (unsigned long long)__double_as_longlong(fabs(value));
    if (bits > *(volatile unsigned long long *)target)
        atomicMax((unsigned long long *)target, bits);
}

/* The larger of two numbers that are not negative, or NaN if either is. */
template <typename R>
static __device__ inline R max_or_nan(R a, R b)
{
    return a > b || isnan(a) ? a : b;
}

template <typename R>
static __device__ inline R warp_max(R value)
{
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value = max_or_nan(value, __shfl_xor_sync(ALL_LANES, value, distance));
    return value;
}

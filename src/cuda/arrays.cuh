/* Typed arrays and reports on the card. Those that are taken are NULL if memory has run out. */
#pragma once

#include "cuda/device.cuh"

template <typename T>
static T *take(nz_context *ctx, nz_pool *pool, int64_t count)
{
    return (T *)nz_take_on(ctx, pool, NZ_CUDA, count, sizeof(T));
}

template <typename T>
static T *take_scratch(nz_context *ctx, int64_t count)
{
    return (T *)nz_scratch(ctx, count, sizeof(T));
}

/* From the pool, or without one from scratch. */
static inline void *take_bytes(nz_context *ctx, nz_pool *pool, int64_t count, size_t size)
{
    return pool ? nz_take_on(ctx, pool, NZ_CUDA, count, size) : nz_scratch(ctx, count, size);
}

/* A zeroed struct in scratch, for kernels to report in. */
template <typename T>
static nz_status take_report(nz_context *ctx, T **report)
{
    *report = take_scratch<T>(ctx, 1);
    return *report ? ctx->backend->zero(ctx, *report, sizeof(T)) : nz_out_of_memory(ctx);
}

template <typename T>
static nz_status fetch(nz_context *ctx, T *host, const T *on_gpu)
{
    return ctx->backend->download(ctx, host, on_gpu, sizeof(T));
}

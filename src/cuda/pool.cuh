/* The card's memory. cudaMalloc and cudaFree take as long as a whole sparse product, so each
 * context has a pool, which lives on until its last block is released. */
#pragma once

#include "cuda/device.cuh"

/* As on_card, and lets this thread allocate, free and wait while another stream is being captured.
 * By default those calls would fail, and spoil the capture. */
struct beside_captures : on_card {
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    explicit beside_captures(int gpu) : on_card(gpu)
    {
        cudaThreadExchangeStreamCaptureMode(&mode);
    }
    ~beside_captures()
    {
        cudaThreadExchangeStreamCaptureMode(&mode);
    }
};

/* After a failure *pool is NULL, or must be closed. */
nz_status nz_cuda_pool_open(nz_context *ctx, nz_cuda_pool **out);
void nz_cuda_pool_close(nz_cuda_pool *pool);

/* A block that any stream may use at once, or NULL. Safe from any thread, like the rest. */
void *nz_cuda_pool_allocate(nz_cuda_pool *pool, size_t bytes);

/* Work that is queued on any stream may still use the block. */
void nz_cuda_pool_release(nz_cuda_pool *pool, void *data, size_t bytes);

/* Gives the card all that is not in use. */
void nz_cuda_pool_trim(nz_cuda_pool *pool);

/* What the pool holds and could hand out again. */
size_t nz_cuda_pool_idle_bytes(nz_cuda_pool *pool);

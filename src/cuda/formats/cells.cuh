/* What the kernels that make patterns share: a walk over cells that knows their rows. */
#pragma once

#include "cuda/primitives.cuh"

extern "C" {
#include "core/scratch.h"
#include "matrix/steps.h"
}

nz_status nz_cuda_compress(nz_context *ctx, const nz_entries *in, nz_sorted *out);
nz_status nz_cuda_transpose(nz_context *ctx, const nz_csr *a, int64_t cells, nz_sorted *out);
nz_status nz_cuda_transpose_values(nz_context *ctx, nz_csr *a, nz_dense values, nz_pool *pool,
                                   int32_t *col, void *moved);

struct transposition {
    nz_csr a;
    int64_t cells;
    const void *values; /* NULL for the cells' sources */
    size_t size;        /* of one */

    int64_t *start;
    int32_t *col;
    void *moved;
};

/* Only queued. It takes its work space, as by take_bytes, before it writes anything. */
nz_status nz_cuda_sort_by_columns(nz_context *ctx, const transposition &t, nz_pool *work);

/* Calls visit(row, cell). Each warp has an equal run of cells, however long the rows are; it
 * searches for its first row, and gallops on from there.  */
template <typename Visit>
DEVICE void for_each_cell(const int64_t *start, int32_t rows, int64_t cells, Visit visit)
{
    int64_t threads = (int64_t)gridDim.x * blockDim.x, run = (cells + threads - 1) / threads * WARP;
    int64_t first = ((int64_t)blockIdx.x * blockDim.x + threadIdx.x) / WARP * run;
    int64_t past = NZ_MIN(cells, first + run);
    int32_t row = start && first < past ? nz_search_row(start, rows, 0, first) : 0;
    for (int64_t p = first + threadIdx.x % WARP; p < past; p += WARP) {
        if (start)
            row = nz_advance_row(start, rows, row, p);
        visit(row, p);
    }
}

/* Short runs keep the blocks close together, and the rows that they look into in the cache. */
static inline launch_shape shape_for_cells(const nz_context *ctx, int64_t cells)
{
    enum { LONGEST_RUN = 16 };
    launch_shape shape = shape_for(ctx, cells);
    shape.blocks = NZ_MAX(shape.blocks, nz_ceil_div(cells, LONGEST_RUN * shape.threads));
    return shape;
}

DEVICE int64_t atomic_add(int64_t *target, int64_t value)
{
    return (int64_t)atomicAdd((unsigned long long *)target, (unsigned long long)value);
}

template <typename T>
static T *take(nz_context *ctx, nz_pool *pool, int64_t count)
{
    return (T *)nz_take_on(ctx, pool, NZ_CUDA, count, sizeof(T));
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
    *report = (T *)nz_scratch(ctx, 1, sizeof(T));
    return *report ? ctx->backend->zero(ctx, *report, sizeof(T)) : nz_out_of_memory(ctx);
}

template <typename T>
static nz_status fetch(nz_context *ctx, T *host, const T *on_gpu)
{
    return ctx->backend->download(ctx, host, on_gpu, sizeof(T));
}

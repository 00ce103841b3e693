/* What the kernels that make patterns share: a walk over cells that knows their rows. */
#pragma once

#include "cuda/arrays.cuh"
#include "cuda/primitives.cuh"

extern "C" {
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

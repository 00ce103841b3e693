/* Most square patterns are symmetric, and then a search for each cell replaces the sort. */
#include "cuda/formats/cells.cuh"

static __global__ void find_mirror_images(nz_csr a, int64_t cells, int64_t *source, int *unpaired)
{
    if (__syncthreads_or(threadIdx.x == 0 && *(volatile int *)unpaired))
        return;
    bool given_up = false;
    for_each_cell(a.start, a.rows, cells, [&](int32_t i, int64_t p) {
        if (given_up)
            return;
        const int64_t q = nz_csr_entry(&a, a.col[p], i);
        source[p] = 2 * q;
        given_up = q < 0;
    });
    if (__syncthreads_or(given_up) && threadIdx.x == 0)
        *unpaired = 1;
}

static nz_status try_symmetric(nz_context *ctx, const nz_csr &a, int64_t cells, int64_t *source,
                               int *unpaired)
{
    int *report;
    RETURN_IF_FAILED(take_report(ctx, &report));
    RETURN_IF_FAILED(
        launch(ctx, find_mirror_images, shape_for_cells(ctx, cells), a, cells, source, report));
    return fetch(ctx, unpaired, report);
}

nz_status nz_cuda_transpose(nz_context *ctx, const nz_csr *a, int64_t cells, nz_sorted *out)
{
    int unpaired = 1;
    int64_t *source = take<int64_t>(ctx, out->map_pool, cells);
    if (!source)
        return nz_out_of_memory(ctx);
    out->csr = *a;
    out->map = {cells, nullptr, source};
    if (a->rows == a->cols)
        RETURN_IF_FAILED(try_symmetric(ctx, *a, cells, source, &unpaired));
    if (!unpaired)
        return NZ_OK;
    nz_status status;
    nz_pool work = {};
    int64_t *start = take<int64_t>(ctx, out->csr_pool, (int64_t)a->cols + 1);
    int32_t *col = take<int32_t>(ctx, out->csr_pool, cells);
    out->csr = {a->cols, a->rows, start, col};
    TRY(start && col ? NZ_OK : nz_out_of_memory(ctx));
    TRY(nz_cuda_sort_by_columns(ctx, {*a, cells, nullptr, sizeof *source, start, col, source},
                                &work));
    TRY(ctx->backend->wait(ctx));
done:
    nz_pool_free(&work);
    return status;
}

nz_status nz_cuda_transpose_values(nz_context *ctx, nz_csr *a, nz_dense values, nz_pool *pool,
                                   int32_t *col, void *moved)
{
    int64_t *start = (int64_t *)take_bytes(ctx, pool, (int64_t)a->cols + 1, sizeof *start);
    const transposition t = {*a,    values.rows, values.data, nz_type_size(values.type),
                             start, col,         moved};
    *a = {a->cols, a->rows, start, col};
    return start ? nz_cuda_sort_by_columns(ctx, t, nullptr) : nz_out_of_memory(ctx);
}

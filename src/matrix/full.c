/* Sparse matrices that store every entry, through which a solver takes a dense one. */
#include "matrix/pattern.h"
#include "matrix/steps.h"

static nz_status make_full_pattern(nz_context *ctx, int32_t rows, int32_t cols, nz_pattern **out)
{
    nz_status status;
    nz_pool pool = {0};
    int64_t cells = (int64_t)rows * cols;
    nz_fill_pattern_job job = {rows, cols,
                               nz_take_on(ctx, &pool, ctx->device, rows + 1, sizeof(int64_t)),
                               nz_take_on(ctx, &pool, ctx->device, cells, sizeof(int32_t))};
    TRY(pool.failed ? nz_out_of_memory(ctx) : NZ_OK);
    TRY(NZ_RUN(ctx, ctx->device, nz_fill_pattern, cells + rows + 1, &job));
    nz_rows full = {{rows, cols, job.start, job.col}, {.cells = cells}, {1, 1, false}, 1};
    TRY(nz_pattern_adopt(ctx, &full, &pool, out));
done:
    nz_pool_free(&pool);
    return status;
}

nz_status nz_sparse_create_full(nz_context *ctx, nz_dense dense, nz_sparse **out)
{
    NZ_ENTER(ctx, out);
    RETURN_IF_FAILED(nz_check_view(ctx, dense, NZ_BATCHED | NZ_HALF, "the dense matrix"));
    RETURN_IF_FAILED(nz_check_dimensions(ctx, dense.rows, dense.cols, 1));
    nz_status status;
    nz_pattern *pattern = NULL;
    nz_sparse *a = NULL;
    nz_mask mask = nz_lift_mask(ctx);
    TRY(make_full_pattern(ctx, (int32_t)dense.rows, (int32_t)dense.cols, &pattern));
    TRY(nz_sparse_allocate(ctx, pattern, dense.type, nz_members(dense), &a));
    TRY(nz_sparse_set_full(ctx, a, dense));
    TRY(ctx->backend->wait(ctx));
    *out = a;
    a = NULL;
done:
    ctx->mask = mask;
    nz_sparse_destroy(a);
    nz_pattern_destroy(pattern);
    return status;
}

nz_status nz_sparse_set_full(nz_context *ctx, nz_sparse *a, nz_dense dense)
{
    NZ_ENTER(ctx, a);
    const nz_pattern_info *info = &a->pattern->info;
    RETURN_IF_FAILED(nz_check_view(ctx, dense, NZ_BATCHED | NZ_HALF, "the dense matrix"));
    RETURN_IF_FAILED(nz_check_shape(ctx, dense, info->rows, info->cols, "the dense matrix"));
    RETURN_IF_FAILED(nz_check_like_values(ctx, a, dense, nz_sparse_batch(a)));
    if (info->nnz != info->rows * info->cols * info->batch)
        return nz_fail(ctx, NZ_ERR_PATTERN, "the matrix does not store every entry");
    RETURN_IF_FAILED(nz_check_whole(ctx, a));
    nz_status status;
    nz_sparse_view view;
    nz_call call = nz_call_begin(ctx);
    TRY(nz_call_result(&call, a, NZ_BY_SCALARS, false, &view));
    TRY(nz_call_input(&call, &dense));
    nz_dense by_rows = nz_row_major(ctx->device, view.type, dense.rows, dense.cols, view.values);
    int64_t stride = info->batch > 1 ? dense.rows * dense.cols : view.batch_stride;
    TRY(nz_queue_copy(ctx, dense, nz_batch(by_rows, dense.batch, stride)));
done:
    return nz_call_end(&call, status);
}

/* Writes a sparse matrix into the caller's arrays. */
#include "core/scalar.h"
#include "matrix/arrays.h"
#include "matrix/pattern.h"
#include "matrix/steps.h"
#include "matrix/values.h"

#include <inttypes.h>

nz_status nz_sparse_to_dense(nz_context *ctx, const nz_sparse *a, nz_dense dense)
{
    NZ_ENTER(ctx, a);
    const char *name = "the dense matrix";
    RETURN_IF_FAILED(nz_check_view(ctx, dense, NZ_WRITTEN | NZ_BATCHED | NZ_HALF, name));
    RETURN_IF_FAILED(
        nz_check_shape(ctx, dense, a->pattern->info.rows, a->pattern->info.cols, name));
    RETURN_IF_FAILED(nz_check_like_values(ctx, a, dense, nz_sparse_batch(a)));
    nz_status status;
    nz_sparse_view view;
    bool by_columns = a->pattern->by_columns;
    nz_call call = nz_call_begin(ctx);
    TRY(nz_call_output(&call, &dense, false));
    TRY(nz_call_sparse(&call, a, by_columns ? NZ_OP_TRANSPOSE : NZ_OP_NONE, NZ_BY_SCALARS, &view));
    nz_place_job job = {view.rows.csr, .from = nz_values_of(ctx, &view),
                        .to = by_columns ? nz_transposed(dense) : dense};
    TRY(nz_clear(ctx, dense));
    TRY(NZ_RUN(ctx, ctx->device, nz_place_in_dense, view.rows.map.cells, &job));
done:
    return nz_call_end(&call, status);
}

nz_status nz_sparse_diagonal(nz_context *ctx, const nz_sparse *a, nz_dense diagonal)
{
    NZ_ENTER(ctx, a);
    const nz_pattern_info *info = &a->pattern->info;
    const char *name = "the diagonal";
    RETURN_IF_FAILED(nz_check_view(ctx, diagonal, NZ_WRITTEN | NZ_BATCHED | NZ_HALF, name));
    RETURN_IF_FAILED(nz_check_shape(ctx, diagonal, NZ_MIN(info->rows, info->cols), 1, name));
    RETURN_IF_FAILED(nz_check_like_values(ctx, a, diagonal, nz_sparse_batch(a)));
    nz_status status;
    nz_sparse_view view;
    nz_op as_given = a->pattern->by_columns ? NZ_OP_TRANSPOSE : NZ_OP_NONE;
    nz_call call = nz_call_begin(ctx);
    TRY(nz_call_output(&call, &diagonal, false));
    TRY(nz_call_sparse(&call, a, as_given, NZ_BY_BLOCKS, &view));
    nz_read_diagonal_job job = {view.rows, nz_values_of(ctx, &view), diagonal};
    TRY(NZ_RUN(ctx, ctx->device, nz_read_diagonal, nz_scalars_in(diagonal), &job));
done:
    return nz_call_end(&call, status);
}

/* One of the caller's arrays of indices. */
typedef struct {
    int step;
    int64_t count;
    nz_device device;
    void *array;
    nz_write_job job;
} delivery;

static size_t bytes_of(const delivery *d)
{
    return (size_t)d->count * (d->job.wide ? sizeof(int64_t) : sizeof(int32_t));
}

/* Apart from writing, so that a lack of memory leaves the caller's arrays alone. */
static nz_status reserve(nz_context *ctx, delivery *d)
{
    if (!d->array)
        return NZ_OK;
    d->job.to = d->device == ctx->device ? d->array : nz_scratch(ctx, (int64_t)bytes_of(d), 1);
    return d->job.to ? NZ_OK : nz_out_of_memory(ctx);
}

/* Columns that are wanted as they are kept are copied as any four bytes would be. */
static nz_status write_indices(nz_context *ctx, const delivery *d)
{
    if (!d->array)
        return NZ_OK;
    const nz_write_job *job = &d->job;
    if (d->step == nz_write_col_number && !job->wide && !job->base && job->share == job->over.cols)
        return nz_transfer(ctx, &(nz_staging){0},
                           nz_vector(ctx->device, NZ_FLOAT32, d->count, job->over.col),
                           nz_vector(d->device, NZ_FLOAT32, d->count, d->array));
    RETURN_IF_FAILED(ctx->backend->formats->run(ctx, d->step, d->count, &d->job));
    return d->job.to == d->array ? NZ_OK
                                 : ctx->backend->download(ctx, d->array, d->job.to, bytes_of(d));
}

enum { MAJOR, MINOR, MEMBERS, DELIVERIES };

static void describe(const nz_index_arrays *to, const nz_rows *rows, delivery d[DELIVERIES])
{
    bool by_columns = nz_by_columns(to->format), coordinates = to->format == NZ_COO;
    nz_write_job job = {rows->csr, rows->csr.rows / rows->members, NULL, to->index_type == NZ_INT64,
                        to->base};
    d[MAJOR] = (delivery){coordinates ? nz_write_row_number : nz_write_offset_number,
                          coordinates ? rows->map.cells : (int64_t)rows->csr.rows + rows->members,
                          to->device, by_columns ? to->col : to->row, job};
    d[MINOR] = (delivery){nz_write_col_number, rows->map.cells, to->device,
                          by_columns ? to->row : to->col, job};
    d[MINOR].job.share = rows->csr.cols / rows->members;
    d[MEMBERS] = (delivery){nz_write_member_start_number, (int64_t)rows->members + 1, NZ_CPU,
                            to->batch_start, job};
    d[MEMBERS].job.wide = true;
}

static nz_status check_arrays(nz_context *ctx, const nz_pattern_info *info,
                              const nz_index_arrays *to)
{
    RETURN_IF_FAILED(nz_check_reserved(ctx, to->reserved, "nz_index_arrays"));
    RETURN_IF_FAILED(nz_check_blocks(ctx, to->format, (nz_blocks){0}, 0, 0));
    RETURN_IF_FAILED(nz_check_indexing(ctx, to->index_type, to->base, to->device));
    if (to->row && (info->nnz > 0 || to->format == NZ_CSR || to->format == NZ_BSR))
        RETURN_IF_FAILED(nz_check_index_array(ctx, to->row, to->index_type, to->device, "row"));
    if (to->col && (info->nnz > 0 || nz_by_columns(to->format)))
        RETURN_IF_FAILED(nz_check_index_array(ctx, to->col, to->index_type, to->device, "col"));
    int64_t entries = info->nnz / (nz_has_blocks(to->format) ? nz_block_size(info->blocks) : 1);
    if (to->index_type == NZ_INT32 && to->format != NZ_COO && entries > INT32_MAX - to->base)
        return nz_fail(ctx, NZ_ERR_LIMIT, "offsets for %" PRId64 " entries need 64 bits", entries);
    return NZ_OK;
}

/* Whether the transposition can write straight into the caller's values and minor indices. */
static bool exports_directly(const nz_context *ctx, const nz_sparse *a, const nz_index_arrays *to,
                             nz_dense values)
{
    bool by_columns = nz_by_columns(to->format);
    const nz_rows *home = &a->pattern->home;
    nz_dense minor = nz_vector(to->device, NZ_FLOAT32, values.rows, by_columns ? to->row : to->col);
    nz_dense old_minor = nz_vector(ctx->device, NZ_FLOAT32, values.rows, home->csr.col);
    return nz_moves_directly(ctx, a, by_columns) && home->members == 1 && minor.data &&
           to->device == ctx->device && values.device == ctx->device &&
           to->index_type == NZ_INT32 && to->base == 0 && values.row_stride == 1 &&
           !nz_may_overlap(values, a->values) && !nz_may_overlap(minor, old_minor);
}

static nz_status export_directly(nz_context *ctx, const nz_sparse *a, const nz_index_arrays *to,
                                 nz_dense values)
{
    nz_status status;
    nz_pool pool = {0}, *offsets = ctx->device == NZ_CPU ? &pool : NULL; /* a graph may keep them */
    nz_rows rows = a->pattern->home;
    delivery deliveries[DELIVERIES];
    nz_call call = nz_call_begin(ctx);
    describe(to, &rows, deliveries);
    TRY(reserve(ctx, &deliveries[MEMBERS]));
    void *member_starts = deliveries[MEMBERS].job.to;
    TRY(ctx->backend->formats->transpose_values(ctx, &rows.csr, a->values, offsets,
                                                nz_by_columns(to->format) ? to->row : to->col,
                                                values.data));
    describe(to, &rows, deliveries);
    deliveries[MAJOR].job.to = deliveries[MAJOR].array;
    deliveries[MEMBERS].job.to = member_starts;
    TRY(write_indices(ctx, &deliveries[MAJOR]));
    TRY(write_indices(ctx, &deliveries[MEMBERS]));
done:
    nz_pool_free(&pool);
    return nz_call_end(&call, status);
}

nz_status nz_sparse_export(nz_context *ctx, const nz_sparse *a, const nz_index_arrays *to,
                           nz_dense values)
{
    NZ_ENTER(ctx, a && to);
    const char *name = "the array of values";
    RETURN_IF_FAILED(nz_check_sparse(ctx, a));
    RETURN_IF_FAILED(check_arrays(ctx, &a->pattern->info, to));
    RETURN_IF_FAILED(nz_check_view(ctx, values, NZ_WRITTEN | NZ_BATCHED | NZ_HALF, name));
    RETURN_IF_FAILED(nz_check_shape(ctx, values, a->pattern->info.nnz, 1, name));
    RETURN_IF_FAILED(nz_check_like_values(ctx, a, values, a->values.batch));
    if (exports_directly(ctx, a, to, values))
        return export_directly(ctx, a, to, values);
    nz_status status;
    nz_form form;
    const nz_rows *rows = &form.rows;
    delivery deliveries[DELIVERIES];
    bool by_columns = nz_by_columns(to->format);
    nz_call call = nz_call_begin(ctx);
    TRY(nz_call_form(&call, a->pattern, by_columns,
                     nz_has_blocks(to->format) ? NZ_BY_BLOCKS : NZ_BY_SCALARS, &form));
    nz_blocks wanted = nz_plain_blocks(rows->blocks.rows, rows->blocks.cols,
                                       to->column_major_blocks != by_columns);
    describe(to, rows, deliveries);
    for (int k = 0; k < DELIVERIES; k++)
        TRY(reserve(ctx, &deliveries[k]));
    TRY(nz_call_output(&call, &values, false));
    TRY(nz_gather_values(&call, a, &form, wanted.column_major != rows->blocks.column_major, false,
                         values));
    for (int k = 0; k < DELIVERIES; k++)
        TRY(write_indices(ctx, &deliveries[k]));
done:
    return nz_call_end(&call, status);
}

nz_status nz_sparse_to_csr(nz_context *ctx, const nz_sparse *a, int64_t *row_start, int64_t *col,
                           nz_dense values)
{
    NZ_ENTER(ctx, a && row_start && (col || a->pattern->info.nnz == 0));
    if (a->pattern->info.batch > 1)
        return nz_fail(ctx, NZ_ERR_SHAPE, "members with a pattern each need nz_sparse_export");
    nz_index_arrays to = {.format = NZ_CSR, .row = row_start, .col = col, .index_type = NZ_INT64};
    return nz_sparse_export(ctx, a, &to, values);
}

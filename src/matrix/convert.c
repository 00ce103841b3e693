/* New matrices from old: transposed, in another format, or with other blocks. */
#include "core/scalar.h"
#include "matrix/arrays.h"
#include "matrix/pattern.h"
#include "matrix/steps.h"
#include "matrix/values.h"

/* A matrix whose entries are the cells of a form of a's pattern, with their values ordered as in
 * `blocks`. It shares the form's arrays if they last. */
static nz_status allocate_on_form(nz_context *ctx, const nz_sparse *a, const nz_form *form,
                                  nz_blocks blocks, bool by_columns, nz_sparse **out)
{
    nz_rows rows = form->rows;
    rows.blocks = blocks;
    nz_pattern *pattern = nz_pattern_allocate(ctx, ctx->device);
    if (!pattern)
        return nz_out_of_memory(ctx);
    nz_status status;
    nz_shipment copies = {ctx, ctx->device, ctx->device, &pattern->pool, NZ_OK};
    if (a->pattern->borrowed || nz_is_spelled_out(form))
        rows.csr = nz_ship_csr(&copies, rows.csr, rows.map.cells);
    else
        pattern->lender = nz_pattern_share(a->pattern);
    TRY(copies.status);
    nz_pattern_settle(pattern, &rows, by_columns);
    pattern->info.symmetry = a->pattern->info.symmetry;
    TRY(nz_sparse_allocate(ctx, pattern, a->values.type, a->values.batch, out));
done:
    nz_pattern_destroy(pattern);
    return status;
}

/* Ends a call that made a matrix, which any stream may use next. */
static nz_status hand_over(nz_call *call, nz_status status, nz_sparse *made, nz_sparse **out)
{
    status = nz_call_end(call, status == NZ_OK ? call->ctx->backend->wait(call->ctx) : status);
    if (status == NZ_OK)
        *out = made;
    else
        nz_sparse_destroy(made);
    return status;
}

static nz_status transpose_directly(nz_context *ctx, const nz_sparse *a, bool by_columns,
                                    nz_sparse **made)
{
    nz_status status;
    nz_rows rows = a->pattern->home;
    nz_pattern *pattern = nz_pattern_allocate(ctx, ctx->device);
    TRY(pattern ? NZ_OK : nz_out_of_memory(ctx));
    pattern->info.entries = rows.map.cells;
    TRY(nz_sparse_allocate(ctx, pattern, a->values.type, 1, made));
    int32_t *col = nz_take_on(ctx, &pattern->pool, ctx->device, rows.map.cells, sizeof *col);
    TRY(col ? NZ_OK : nz_out_of_memory(ctx));
    TRY(ctx->backend->formats->transpose_values(ctx, &rows.csr, a->values, &pattern->pool, col,
                                                (*made)->values.data));
    nz_pattern_settle(pattern, &rows, by_columns);
    pattern->info.symmetry = a->pattern->info.symmetry;
done:
    nz_pattern_destroy(pattern);
    return status;
}

nz_status nz_sparse_transpose(nz_context *ctx, const nz_sparse *a, nz_op op, nz_sparse **out)
{
    NZ_ENTER(ctx, a && out);
    RETURN_IF_FAILED(nz_check_op(ctx, op));
    RETURN_IF_FAILED(nz_check_sparse(ctx, a));
    nz_status status;
    nz_sparse *made = NULL;
    nz_form form;
    nz_call call = nz_call_begin(ctx);
    bool conjugate = op == NZ_OP_ADJOINT && nz_is_complex(a->values.type);
    if (!conjugate && nz_moves_directly(ctx, a, op != NZ_OP_NONE)) {
        TRY(transpose_directly(ctx, a, false, &made));
    } else {
        TRY(nz_call_form(&call, a->pattern, op != NZ_OP_NONE, NZ_BY_BLOCKS, &form));
        TRY(allocate_on_form(ctx, a, &form, form.rows.blocks, false, &made));
        TRY(nz_gather_values(&call, a, &form, false, conjugate, made->values));
    }
done:
    return hand_over(&call, status, made, out);
}

static nz_status cover_by_sorting(nz_context *ctx, const nz_rows *fine, nz_blocks blocks,
                                  nz_sorted *out)
{
    const int64_t cells = fine->map.cells;
    nz_grain_job job = {.over = fine->csr,
                        .blocks = blocks,
                        .row = nz_take_on(ctx, out->map_pool, ctx->device, cells, sizeof(int32_t)),
                        .col = nz_take_on(ctx, out->map_pool, ctx->device, cells, sizeof(int32_t))};
    nz_entries named = {fine->csr.rows / blocks.rows, fine->csr.cols / blocks.cols, cells,
                        .row = job.row, .col = job.col};
    if (out->map_pool->failed)
        return nz_out_of_memory(ctx);
    RETURN_IF_FAILED(NZ_RUN(ctx, ctx->device, nz_name_block, cells, &job));
    return nz_compress(ctx, ctx->device, &named, out);
}

/* The pattern of the blocks that hold a cell of `fine`. */
static nz_status cover_with_blocks(nz_context *ctx, const nz_rows *fine, nz_blocks blocks,
                                   bool by_columns, nz_pattern *pattern)
{
    nz_status status;
    nz_pool scratch = {0};
    nz_sorted sorted = {.csr_pool = &pattern->pool, .map_pool = &scratch};
    const nz_format_ops *formats = ctx->backend->formats;
    TRY(formats->cover ? formats->cover(ctx, &fine->csr, blocks, &sorted)
                       : cover_by_sorting(ctx, fine, blocks, &sorted));
    nz_pattern_settle(pattern,
                      &(nz_rows){sorted.csr, {.cells = sorted.map.cells}, blocks, fine->members},
                      by_columns);
done:
    nz_pool_free(&scratch);
    return status;
}

/* `blocks` are those of the transpose if `by_columns`. */
static nz_status make_blocks(nz_call *call, const nz_sparse *a, nz_blocks blocks, bool by_columns,
                             nz_sparse **made)
{
    nz_context *ctx = call->ctx;
    nz_status status;
    nz_sparse_view fine;
    nz_pattern *pattern = nz_pattern_allocate(ctx, ctx->device);
    TRY(pattern ? NZ_OK : nz_out_of_memory(ctx));
    TRY(nz_call_sparse(call, a, by_columns ? NZ_OP_TRANSPOSE : NZ_OP_NONE, NZ_BY_SCALARS, &fine));
    TRY(cover_with_blocks(ctx, &fine.rows, blocks, by_columns, pattern));
    pattern->info.symmetry = a->pattern->info.symmetry;
    TRY(nz_sparse_allocate(ctx, pattern, fine.type, fine.batch, made));
    nz_place_job job = {fine.rows.csr, pattern->home.csr, blocks, nz_values_of(ctx, &fine),
                        (*made)->values};
    TRY(nz_clear(ctx, job.to));
    TRY(NZ_RUN(ctx, ctx->device, nz_place_in_block, fine.rows.map.cells, &job));
done:
    nz_pattern_destroy(pattern);
    return status;
}

nz_status nz_sparse_convert(nz_context *ctx, const nz_sparse *a, nz_format format, nz_blocks blocks,
                            nz_sparse **out)
{
    NZ_ENTER(ctx, a && out);
    const nz_pattern_info *info = &a->pattern->info;
    RETURN_IF_FAILED(nz_check_blocks(ctx, format, blocks, info->rows, info->cols));
    RETURN_IF_FAILED(nz_check_sparse(ctx, a));
    blocks = nz_plain_blocks(blocks.rows, blocks.cols, blocks.column_major);
    bool by_columns = nz_by_columns(format);
    bool same_blocks = blocks.rows == info->blocks.rows && blocks.cols == info->blocks.cols;
    blocks = by_columns ? nz_transposed_blocks(blocks) : blocks;
    nz_status status;
    nz_sparse *made = NULL;
    nz_call call = nz_call_begin(ctx);
    if (same_blocks && nz_moves_directly(ctx, a, by_columns)) {
        TRY(transpose_directly(ctx, a, by_columns, &made));
    } else if (same_blocks || nz_block_size(blocks) == 1) {
        nz_form form;
        TRY(nz_call_form(&call, a->pattern, by_columns, same_blocks ? NZ_BY_BLOCKS : NZ_BY_SCALARS,
                         &form));
        TRY(allocate_on_form(ctx, a, &form, blocks, by_columns, &made));
        TRY(nz_gather_values(&call, a, &form, blocks.column_major != form.rows.blocks.column_major,
                             false, made->values));
    } else {
        TRY(make_blocks(&call, a, blocks, by_columns, &made));
    }
done:
    return hand_over(&call, status, made, out);
}

/* Counts, and then writes, piece by piece. */
static nz_status sift(nz_context *ctx, nz_dense dense, nz_pool *scratch, nz_pattern *pattern,
                      nz_sparse **made)
{
    nz_device device = ctx->device;
    nz_sift_piece_job job = {dense, dense.rows * dense.batch, nz_ceil_div(dense.cols, NZ_PIECE),
                             .downwards = !nz_runs_across(dense)};
    int64_t pieces = job.rows * job.pieces, cells;
    job.place = nz_take_on(ctx, scratch, device, pieces + 1, sizeof *job.place);
    int64_t *start = nz_take_on(ctx, &pattern->pool, device, job.rows + 1, sizeof *start);
    if (!job.place || !start)
        return nz_out_of_memory(ctx);
    RETURN_IF_FAILED(NZ_RUN(ctx, device, nz_sift_piece, pieces, &job));
    RETURN_IF_FAILED(ctx->backend->formats->prefix_sums(ctx, job.place, pieces));
    nz_write_job starts = {.over.start = job.place, .share = (int32_t)job.pieces, .to = start};
    RETURN_IF_FAILED(NZ_RUN(ctx, device, nz_write_member_start, job.rows + 1, &starts));
    RETURN_IF_FAILED(nz_peek(ctx, device, job.place, true, pieces, &cells));
    job.col = nz_take_on(ctx, &pattern->pool, device, cells, sizeof *job.col);
    if (!job.col)
        return nz_out_of_memory(ctx);
    nz_csr csr = {(int32_t)job.rows, (int32_t)(dense.cols * dense.batch), start, job.col};
    nz_pattern_settle(
        pattern, &(nz_rows){csr, {.cells = cells}, {1, 1, false}, (int32_t)dense.batch}, false);
    RETURN_IF_FAILED(nz_sparse_allocate(ctx, pattern, dense.type, 1, made));
    job.values = (*made)->values.data;
    return NZ_RUN(ctx, device, nz_sift_piece, pieces, &job);
}

nz_status nz_sparse_from_dense(nz_context *ctx, nz_dense dense, nz_sparse **out)
{
    NZ_ENTER(ctx, out);
    RETURN_IF_FAILED(nz_check_view(ctx, dense, NZ_BATCHED | NZ_HALF, "the dense matrix"));
    RETURN_IF_FAILED(nz_check_dimensions(ctx, dense.rows, dense.cols, nz_members(dense)));
    nz_status status;
    nz_pool scratch = {0};
    nz_sparse *made = NULL;
    nz_call call = nz_call_begin(ctx);
    nz_pattern *pattern = nz_pattern_allocate(ctx, ctx->device);
    TRY(pattern ? nz_call_input(&call, &dense) : nz_out_of_memory(ctx));
    TRY(sift(ctx, dense, &scratch, pattern, &made));
done:
    status = hand_over(&call, status, made, out);
    nz_pattern_destroy(pattern);
    nz_pool_free(&scratch);
    return status;
}

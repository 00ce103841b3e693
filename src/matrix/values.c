/* Moves a matrix's values between the caller's order and that of a form's cells. */
#include "matrix/values.h"

#include "core/scalar.h"
#include "matrix/pattern.h"
#include "matrix/steps.h"

nz_status nz_scratch_like(nz_context *ctx, nz_dense model, nz_dense *out)
{
    void *data = nz_scratch(ctx, nz_scalars_in(model), nz_type_size(model.type));
    *out = nz_packed_like(model, ctx->device, data);
    return data ? NZ_OK : nz_out_of_memory(ctx);
}

nz_status nz_transfer_once(nz_context *ctx, nz_dense from, nz_dense to)
{
    nz_staging staging = {0};
    nz_status status = nz_transfer(ctx, &staging, from, to);
    nz_staging_free(&staging);
    return status;
}

nz_dense nz_cells_for(const nz_context *ctx, const nz_sparse *a, const nz_rows *rows)
{
    nz_dense model = a->values;
    model.rows = rows->map.cells * nz_block_size(rows->blocks);
    return nz_packed_like(model, ctx->device, NULL);
}

bool nz_moves_directly(const nz_context *ctx, const nz_sparse *a, bool by_columns)
{
    const nz_pattern *pattern = a->pattern;
    const bool may_be_symmetric = pattern->info.rows == pattern->info.cols && !pattern->skewed;
    if (ctx->device != NZ_CPU && (may_be_symmetric || pattern->gpu != ctx->gpu))
        return false;
    return pattern->device == ctx->device && a->values.device == ctx->device &&
           by_columns != pattern->by_columns && !pattern->home.map.source &&
           nz_block_size(pattern->home.blocks) == 1 && a->values.batch == 1 &&
           a->values.row_stride == 1;
}

/* The sources from the cells of `whole` to those of `home`; NULL if they are the same. */
static nz_status find_sources(nz_context *ctx, const nz_form *form, const int64_t **source)
{
    if ((*source = form->source) || !form->turned)
        return NZ_OK;
    nz_turn_job job = {.output = NZ_TURN_SOURCES,
                       .to = nz_scratch(ctx, form->home.map.cells, sizeof **source)};
    *source = job.to;
    return job.to ? nz_turn(ctx, form, job) : nz_out_of_memory(ctx);
}

/* The usual case: one vector without gaps, whose scalars only change places. */
static nz_status permute(nz_context *ctx, const nz_form *form, nz_dense entries, nz_dense cells)
{
    const int64_t *onward = form->home.map.source;
    if (form->turned)
        return nz_turn(
            ctx, form,
            (nz_turn_job){.output = NZ_TURN_VALUES, onward, entries.data, cells.data, cells.type});
    nz_pick_value_job job = {onward, entries.data, cells.data, cells.type};
    return NZ_RUN(ctx, ctx->device, nz_pick_value, cells.rows, &job);
}

static nz_status gather_whole(nz_call *call, const nz_sparse *a, const nz_form *form, bool reorder,
                              bool conjugate, nz_dense cells)
{
    nz_context *ctx = call->ctx;
    conjugate = conjugate && nz_is_complex(cells.type);
    if (nz_is_in_order(form) && !reorder && !conjugate && !nz_may_overlap(a->values, cells))
        return nz_transfer_once(ctx, a->values, cells);
    nz_values_job job = {form->home.map, NULL, form->whole.blocks, reorder, conjugate,
                         a->values,      cells};
    RETURN_IF_FAILED(nz_call_input(call, &job.entries));
    bool conjugates = conjugate || (a->pattern->mirrored && nz_is_complex(cells.type));
    if (!nz_is_in_order(form) && !job.map.start && !conjugates && nz_block_size(job.blocks) == 1 &&
        cells.batch == 1 && job.entries.row_stride == 1 && cells.row_stride == 1)
        return permute(ctx, form, job.entries, cells);
    RETURN_IF_FAILED(find_sources(ctx, form, &job.via));
    return NZ_RUN(ctx, ctx->device, nz_gather_value, nz_scalars_in(cells), &job);
}

nz_status nz_gather_values(nz_call *call, const nz_sparse *a, const nz_form *form, bool reorder,
                           bool conjugate, nz_dense cells)
{
    nz_context *ctx = call->ctx;
    if (!nz_is_spelled_out(form))
        return gather_whole(call, a, form, reorder, conjugate, cells);
    nz_place_job job = {form->rows.csr, form->whole.csr, form->whole.blocks, a->values, cells};
    if (nz_is_in_order(form) && !conjugate) {
        RETURN_IF_FAILED(nz_call_input(call, &job.from));
    } else {
        RETURN_IF_FAILED(nz_scratch_like(ctx, nz_cells_for(ctx, a, &form->whole), &job.from));
        RETURN_IF_FAILED(gather_whole(call, a, form, false, conjugate, job.from));
    }
    return NZ_RUN(ctx, ctx->device, nz_take_from_block, form->rows.map.cells, &job);
}

/* An entry of a triangle takes the value of its own cell, and not that of its mirror image. */
static nz_status keep_triangle(nz_context *ctx, const nz_form *form, nz_triangle triangle,
                               const int64_t **source)
{
    const int64_t cells = form->home.map.cells;
    nz_keep_triangle_job job = {form->whole.csr, triangle == NZ_LOWER, *source,
                                nz_scratch(ctx, cells, sizeof **source)};
    *source = job.kept;
    return job.kept ? NZ_RUN(ctx, ctx->device, nz_keep_triangle, cells, &job)
                    : nz_out_of_memory(ctx);
}

static nz_status scatter_whole(nz_context *ctx, const nz_sparse *c, const nz_form *form,
                               nz_dense cells)
{
    nz_values_job job = {form->home.map, NULL, form->whole.blocks, .entries = c->values,
                         .cells = cells};
    const bool elsewhere = c->values.device != ctx->device;
    RETURN_IF_FAILED(find_sources(ctx, form, &job.via));
    if (c->pattern->mirrored)
        RETURN_IF_FAILED(keep_triangle(ctx, form, c->pattern->triangle, &job.via));
    if (elsewhere)
        RETURN_IF_FAILED(nz_scratch_like(ctx, c->values, &job.entries));
    if (elsewhere && c->pattern->mirrored) /* it may have entries that are ignored */
        RETURN_IF_FAILED(nz_transfer_once(ctx, c->values, job.entries));
    RETURN_IF_FAILED(NZ_RUN(ctx, ctx->device, nz_scatter_value, nz_scalars_in(cells), &job));
    return elsewhere ? nz_transfer_once(ctx, job.entries, c->values) : NZ_OK;
}

nz_status nz_scatter_values(nz_context *ctx, const nz_sparse *c, const nz_form *form,
                            nz_dense cells)
{
    if (nz_is_spelled_out(form)) {
        nz_place_job job = {form->rows.csr, form->whole.csr, form->whole.blocks, .from = cells};
        RETURN_IF_FAILED(nz_scratch_like(ctx, cells, &job.to));
        RETURN_IF_FAILED(NZ_RUN(ctx, ctx->device, nz_place_in_block, cells.rows, &job));
        cells = job.to;
    }
    return nz_is_in_order(form) ? nz_transfer_once(ctx, cells, c->values)
                                : scatter_whole(ctx, c, form, cells);
}

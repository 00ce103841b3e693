/* The life of a pattern. */
#include "matrix/pattern.h"

#include "core/backend.h"

nz_pattern *nz_pattern_allocate(const nz_context *ctx, nz_device device)
{
    nz_pool pool = {0};
    nz_pattern *pattern = nz_take(ctx, &pool, 1, sizeof *pattern);
    if (pattern)
        *pattern = (nz_pattern){
            .pool = pool, .references = 1, .device = device, .gpu = ctx->gpu, .plans = NZ_NO_PLANS};
    return pattern;
}

void nz_pattern_settle(nz_pattern *pattern, const nz_rows *rows, bool by_columns)
{
    int64_t down = (int64_t)rows->csr.rows / rows->members * rows->blocks.rows;
    int64_t across = (int64_t)rows->csr.cols / rows->members * rows->blocks.cols;
    int64_t nnz = rows->map.cells * nz_block_size(rows->blocks);
    pattern->home = *rows;
    pattern->by_columns = by_columns;
    pattern->info = (nz_pattern_info){
        .rows = by_columns ? across : down,
        .cols = by_columns ? down : across,
        .entries = nnz,
        .nnz = nnz,
        .blocks = by_columns ? nz_transposed_blocks(rows->blocks) : rows->blocks,
        .batch = rows->members,
    };
}

nz_status nz_pattern_adopt(nz_context *ctx, const nz_rows *rows, nz_pool *pool, nz_pattern **out)
{
    RETURN_IF_FAILED(ctx->backend->wait(ctx));
    nz_pattern *pattern = nz_pattern_allocate(ctx, ctx->device);
    if (!pattern)
        return nz_out_of_memory(ctx);
    nz_pattern_settle(pattern, rows, false);
    nz_pool_absorb(&pattern->pool, pool);
    *out = pattern;
    return NZ_OK;
}

nz_pattern *nz_pattern_share(nz_pattern *pattern)
{
    if (pattern)
        pattern->references++;
    return pattern;
}

void nz_pattern_destroy(nz_pattern *pattern)
{
    while (pattern && atomic_fetch_sub(&pattern->references, 1) == 1) {
        nz_pattern *lender = pattern->lender;
        nz_plans_free(&pattern->plans);
        nz_pool_free(&pattern->pool);
        pattern = lender;
    }
}

nz_pattern_info nz_pattern_describe(const nz_pattern *pattern)
{
    return pattern ? pattern->info : (nz_pattern_info){0};
}

nz_plans *nz_pattern_plans(nz_pattern *pattern)
{
    return &pattern->plans;
}

size_t nz_pattern_bytes(const nz_pattern *pattern, nz_device device)
{
    return nz_pool_bytes(&pattern->pool, device) + nz_plans_bytes(&pattern->plans, device);
}

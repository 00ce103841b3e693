/* Chooses how to run a product. */
#include "cuda/products/plan.cuh"

extern "C" {
#include "core/scratch.h"
}

/* One of the three is in use. */
struct product_plan {
    tiling tiles;
    bin_plan bins;
    code_plan codes;
};

static bool has_blocks(const nz_product_job *job)
{
    return nz_block_size(job->a.rows.blocks) > 1;
}

/* Complex sums leave no registers for groups, and blocks are groups already. */
static bool may_group(const nz_product_job *job)
{
    return !nz_is_complex(job->b.type) && !has_blocks(job);
}

static int plan_variant(const nz_product_job *job)
{
    int value_bytes = nz_is_vector_product(job) ? (int)nz_type_size(job->a.type) : 0;
    return may_group(job) + 2 * job->sampled + 4 * value_bytes;
}

/* Codes pay where rows are short and alike, and too many for the caches. */
static bool suits_codes(const nz_context *ctx, const nz_product_job *job, const bin_plan &bins)
{
    enum { CELLS_PER_PROCESSOR = 2048, LONGEST_MEAN = 128 };
    const bin &ordinary = bins.bins[bins.count - 1];
    const int64_t cells = job->a.rows.map.cells;
    return nz_is_vector_product(job) && !has_blocks(job) && bins.longest <= LONGEST_CODED_ROW &&
           bins.group_rows == 1 && ordinary.cells > cells / 10 * 9 &&
           ordinary.cells <= LONGEST_MEAN * ordinary.groups &&
           cells > (int64_t)CELLS_PER_PROCESSOR * session_of(ctx)->processors;
}

/* A bin gives a row one block at most, which must not take much longer than all others. */
static bool suits_bins(const nz_context *ctx, const nz_product_job *job, const bin_plan &bins)
{
    enum { QUICK_ROW = 4096 };
    return has_blocks(job) || bins.longest <= QUICK_ROW ||
           bins.longest <= 2 * job->a.rows.map.cells / session_of(ctx)->processors;
}

static nz_status make_plan(nz_context *ctx, const nz_product_job *job, nz_pool *pool,
                           const void **out)
{
    bin_survey survey;
    RETURN_IF_FAILED(nz_cuda_survey_bins(ctx, &job->a.rows, may_group(job), &survey));
    product_plan *plan = (product_plan *)nz_take_zero(ctx, pool, 1, sizeof *plan);
    if (!plan)
        return nz_out_of_memory(ctx);
    *out = plan;
    if (suits_codes(ctx, job, survey.plan))
        return nz_cuda_plan_codes(ctx, job, pool, &plan->codes);
    if (suits_bins(ctx, job, survey.plan))
        return nz_cuda_fill_bins(ctx, &job->a.rows, &survey, pool, &plan->bins);
    plan->tiles = nz_cuda_choose_tiles(ctx, job, survey.plan.longest);
    return nz_cuda_find_cuts(ctx, &plan->tiles,
                             nz_take_on(ctx, pool, NZ_CUDA, plan->tiles.count + 1, sizeof(cut)));
}

static nz_status by_bins(nz_context *ctx, const nz_product_job *job, const bin_plan *bins)
{
    return (job->sampled ? nz_cuda_sample_bins : nz_cuda_multiply_bins)(ctx, job, bins);
}

static nz_status by_tiles(nz_context *ctx, const nz_product_job *job, const tiling &tiles)
{
    return (job->sampled ? nz_cuda_sample_tiles : nz_cuda_multiply_tiles)(ctx, job, tiles);
}

static nz_status multiply_unplanned(nz_context *ctx, const nz_product_job *job)
{
    enum { TILES_AT_ONCE = 16 }; /* on a processor; more would each wait for their own search */
    const nz_rows &a = job->a.rows;
    if (has_blocks(job)) {
        const bin_plan one_bin = {NULL, 1, 1, 0, {{a.csr.rows, a.map.cells}}};
        return by_bins(ctx, job, &one_bin);
    }
    tiling tiles = nz_cuda_choose_tiles(ctx, job, a.csr.cols);
    if (tiles.count > TILES_AT_ONCE * session_of(ctx)->processors)
        RETURN_IF_FAILED(
            nz_cuda_find_cuts(ctx, &tiles, nz_scratch(ctx, tiles.count + 1, sizeof(cut))));
    return by_tiles(ctx, job, tiles);
}

static nz_status multiply(nz_context *ctx, const nz_product_job *job)
{
    const product_plan *plan = (const product_plan *)job->plan;
    if (!plan)
        return multiply_unplanned(ctx, job);
    if (plan->codes.cuts)
        return nz_cuda_multiply_codes(ctx, job, &plan->codes);
    return plan->tiles.cuts ? by_tiles(ctx, job, plan->tiles) : by_bins(ctx, job, &plan->bins);
}

extern "C" const nz_product_ops nz_cuda_product_ops = {
    .row_alignment = CHUNK_BYTES,
    .grain = NZ_BY_BLOCKS,
    .plan_variant = plan_variant,
    .plan = make_plan,
    .multiply = multiply,
};

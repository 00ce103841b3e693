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

/* All that the choice of a plan depends on. */
static int plan_variant(const nz_product_job *job)
{
    int bytes = (int)NZ_MIN(job->b.cols * nz_type_size(job->b.type), WARP * CHUNK_BYTES);
    int kind = job->sampled                ? 0
               : nz_is_vector_product(job) ? (int)nz_type_size(job->a.type)
                                           : 32 + log2_up(bytes);
    return 2 * kind + may_group(job);
}

enum { LONG_MEAN = 128, SMALL_SHARE = 8192 };

static int64_t cells_per_processor(const nz_context *ctx, const nz_product_job *job)
{
    return job->a.rows.map.cells / session_of(ctx)->processors;
}

/* Codes pay where rows are short and alike, and there are enough for bytes to count. */
static bool suits_codes(const nz_context *ctx, const nz_product_job *job, const bin_plan &bins)
{
    const bin &ordinary = bins.bins[bins.count - 1];
    int64_t listed = 0;
    for (int k = 0; k < bins.count; k++)
        listed += bins.bins[k].cells;
    return nz_is_vector_product(job) && !has_blocks(job) && bins.longest <= LONGEST_WHOLE_ROW &&
           ordinary.cells > listed / 4 * 3 && ordinary.cells <= LONG_MEAN * ordinary.groups &&
           cells_per_processor(ctx, job) > SMALL_SHARE / 2;
}

/* Tiles spend less on each row. Bins win with groups, with long rows, and where a second kernel for
 * split rows would take as long as the first. They give a row one block at most, though. */
static bool suits_bins(const nz_context *ctx, const nz_product_job *job, const bin_plan &bins)
{
    enum { QUICK_ROW = 4096, NARROW_BYTES = 64 };
    const int64_t share = cells_per_processor(ctx, job);
    const bool is_narrow = !job->sampled && job->b.cols * nz_type_size(job->b.type) <= NARROW_BYTES;
    const bool is_balanced = bins.longest <= NZ_MAX((int64_t)QUICK_ROW, 2 * share);
    const bool wins = bins.group_rows > 1 ||
                      job->a.rows.map.cells > LONG_MEAN * (int64_t)job->a.rows.csr.rows ||
                      (is_narrow && share < SMALL_SHARE && bins.longest > LONGEST_WHOLE_ROW);
    return has_blocks(job) || (is_balanced && wins);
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

/* Chooses how to run a product. */
#include "cuda/products/plan.cuh"

extern "C" {
#include "core/scratch.h"
}

/* One of them is in use. */
struct product_plan {
    tiling tiles;
    bin_plan bins;
    code_plan codes;
    strip_plan strips;
    hub_plan hubs;
    panel_plan panels;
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

/* The tensor cores take real numbers, in rows neither too narrow to fill them nor, for doubles, so
 * wide that a strip would be read many times. */
static bool may_use_strips(const nz_product_job *job)
{
    const int64_t width = job->b.cols;
    if (has_blocks(job) || nz_is_complex(job->b.type))
        return false;
    if (job->b.type == NZ_FLOAT64)
        return !job->sampled && width > 4 && width <= 16;
    return width >= 32;
}

static bool has_many_rows(const nz_context *ctx, const nz_product_job *job)
{
    return job->a.rows.csr.rows >= 256 * session_of(ctx)->processors;
}

/* All that the choice of a plan depends on. Only the strips of many rows can beat sheets. */
static int plan_variant(const nz_context *ctx, const nz_product_job *job)
{
    if (nz_cuda_suits_sheets(ctx, job) && !has_many_rows(ctx, job))
        return NZ_NO_PLAN;
    const int kind = job->sampled                ? fills_one_slice(job)
                     : nz_is_vector_product(job) ? 2 + (job->a.type != job->b.type)
                                                 : 4;
    return ((log2_up(job->b.cols) * 8 + kind) * 8 + job->b.type) * 2 + may_use_strips(job);
}

static bool has_even_rows(const bin_plan &bins)
{
    int64_t listed = 0;
    for (int k = 0; k < bins.count; k++)
        listed += bins.bins[k].cells;
    return bins.bins[bins.count - 1].cells > listed / 4 * 3;
}

/* One warp takes all of a strip, so no row may be long beside a processor's share. A small product
 * is over so soon that only 16-bit numbers gain. Groups sample floats faster, unless those fill one
 * slice. */
static bool suits_strips(const nz_context *ctx, const nz_product_job *job, const bin_plan &bins)
{
    enum { SHORT_ROW = 32, ROWS_IN_SHARE = 64, LONGEST_ROW = 8192 };
    if (!may_use_strips(job) || !has_even_rows(bins) || bins.longest > LONGEST_ROW)
        return false;
    if (job->sampled && job->b.type == NZ_FLOAT32 && bins.group_rows > 1 && !fills_one_slice(job))
        return false;
    if (!has_many_rows(ctx, job))
        return nz_is_half(job->b.type) && !job->sampled && bins.longest <= SHORT_ROW;
    return bins.longest <=
           NZ_MAX(cells_per_processor(ctx, job) / ROWS_IN_SHARE, (int64_t)SHORT_ROW);
}

/* x must be too long for the first cache, and the entries many enough to repay three kernels. */
static bool suits_hubs(const nz_context *ctx, const nz_product_job *job, const bin_plan &bins)
{
    enum { SHORTEST_X = 1 << 16, LEAST_SHARE = 1 << 15 };
    return nz_is_vector_product(job) && !has_blocks(job) && bins.group_rows == 1 &&
           job->a.rows.csr.cols >= SHORTEST_X && cells_per_processor(ctx, job) >= LEAST_SHARE &&
           bins.longest <= job->a.rows.map.cells / 8;
}

/* Codes pay where rows are short and alike, and there are enough for bytes to count. */
static bool suits_codes(const nz_context *ctx, const nz_product_job *job, const bin_plan &bins)
{
    const bin &ordinary = bins.bins[bins.count - 1];
    return nz_is_vector_product(job) && !has_blocks(job) && bins.longest <= LONGEST_WHOLE_ROW &&
           has_even_rows(bins) && ordinary.cells <= LONG_MEAN * ordinary.groups &&
           cells_per_processor(ctx, job) > SMALL_SHARE / 2;
}

/* Whether one block finishes such a row about as soon as the others do the rest. */
static bool fits_a_block(const nz_context *ctx, const nz_product_job *job, int64_t length)
{
    enum { QUICK_ROW = 4096 };
    return length <= NZ_MAX((int64_t)QUICK_ROW, 2 * cells_per_processor(ctx, job));
}

/* Tiles give a row one warp at most, which in a small product is too few for rows of middling
 * length too. */
static bool wants_large_teams(const nz_context *ctx, const nz_product_job *job)
{
    enum { MIDDLING_MEAN = 32 };
    return has_long_rows(job) || (cells_per_processor(ctx, job) <= SMALL_SHARE / 2 &&
                                  job->a.rows.map.cells / MIDDLING_MEAN > job->a.rows.csr.rows);
}

/* Tiles spend less on each row. Bins win with groups, with long rows, and with skewed ones if the
 * dense rows are narrow or the product is soon over. They give a row one block at most, though. */
static bool suits_bins(const nz_context *ctx, const nz_product_job *job, const bin_plan &bins)
{
    enum { NARROW_BYTES = 64 };
    const bool is_narrow = job->b.cols * nz_type_size(job->b.type) <= NARROW_BYTES;
    const int64_t share = cells_per_processor(ctx, job);
    const bool takes_skew = nz_is_vector_product(job)
                                ? share < SMALL_SHARE
                                : is_narrow || (nz_is_half(job->b.type) && share < 4 * SMALL_SHARE);
    const bool wins = bins.group_rows > 1 || wants_large_teams(ctx, job) ||
                      (!job->sampled && takes_skew && bins.longest > LONGEST_WHOLE_ROW);
    return has_blocks(job) || (fits_a_block(ctx, job, bins.longest) && wins);
}

static bool suits_block_tiles(const nz_context *ctx, const nz_product_job *job)
{
    return has_blocks(job) && nz_is_vector_product(job) &&
           cells_per_processor(ctx, job) * nz_block_size(job->a.rows.blocks) > SMALL_SHARE;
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
    if (suits_strips(ctx, job, survey.plan))
        RETURN_IF_FAILED(nz_cuda_plan_strips(ctx, job, pool, &plan->strips));
    if (suits_hubs(ctx, job, survey.plan))
        RETURN_IF_FAILED(nz_cuda_plan_hubs(ctx, job, pool, &plan->hubs));
    if (job->sampled && !has_blocks(job) && survey.plan.group_rows == 1 && !plan->strips.strips)
        RETURN_IF_FAILED(nz_cuda_plan_panels(ctx, job, pool, &plan->panels));
    if (plan->strips.strips || plan->hubs.hubs || plan->panels.bounds)
        return NZ_OK;
    const int64_t longest = NZ_MAX(survey.plan.longest, (int64_t)1);
    if (suits_block_tiles(ctx, job))
        plan->tiles = nz_cuda_choose_block_tiles(job, longest);
    else if (!suits_bins(ctx, job, survey.plan))
        plan->tiles = nz_cuda_choose_tiles(ctx, job, longest);
    if (plan->tiles.count == 0)
        return nz_cuda_fill_bins(ctx, &job->a.rows, &survey, pool, &plan->bins);
    return nz_cuda_find_cuts(ctx, &plan->tiles,
                             nz_take_on(ctx, pool, NZ_CUDA, plan->tiles.count + 1, sizeof(cut)));
}

static nz_status by_bins(nz_context *ctx, const nz_product_job *job, const bin_plan *bins)
{
    return (job->sampled ? nz_cuda_sample_bins : nz_cuda_multiply_bins)(ctx, job, bins);
}

static nz_status by_tiles(nz_context *ctx, const nz_product_job *job, const tiling &tiles)
{
    if (has_blocks(job))
        return nz_cuda_multiply_blocks(ctx, job, tiles);
    return (job->sampled ? nz_cuda_sample_tiles : nz_cuda_multiply_tiles)(ctx, job, tiles);
}

static nz_status multiply_unplanned(nz_context *ctx, const nz_product_job *job)
{
    /* For a processor. If it has many tiles, only the first search for their own cuts. */
    enum { TILES_AT_ONCE = 16, SEARCHERS = 10 };
    const nz_rows &a = job->a.rows;
    const bool is_nearly_dense = a.map.cells >= (int64_t)a.csr.rows * a.csr.cols / 16;
    if (has_blocks(job) ||
        (is_nearly_dense && wants_large_teams(ctx, job) && fits_a_block(ctx, job, a.csr.cols))) {
        const bin_plan one_bin = {
            NULL, 1, 1, has_blocks(job) ? 0 : LONGEST_WHOLE_ROW, {{a.csr.rows, a.map.cells}}};
        return by_bins(ctx, job, &one_bin);
    }
    tiling tiles = nz_cuda_choose_tiles(ctx, job, 0);
    const int processors = session_of(ctx)->processors;
    tiles.searchers =
        tiles.count > TILES_AT_ONCE * processors ? SEARCHERS * processors : tiles.count;
    if (tiles.searchers < tiles.count)
        RETURN_IF_FAILED(
            nz_cuda_find_cuts(ctx, &tiles, nz_scratch(ctx, tiles.count + 1, sizeof(cut))));
    return by_tiles(ctx, job, tiles);
}

static nz_status multiply(nz_context *ctx, const nz_product_job *job)
{
    const product_plan *plan = (const product_plan *)job->plan;
    if (plan && plan->strips.strips)
        return (job->sampled ? nz_cuda_sample_strips : nz_cuda_multiply_strips)(ctx, job,
                                                                                &plan->strips);
    if (nz_cuda_suits_sheets(ctx, job))
        return nz_cuda_multiply_sheets(ctx, job);
    if (!plan)
        return multiply_unplanned(ctx, job);
    if (plan->panels.bounds)
        return nz_cuda_sample_panels(ctx, job, &plan->panels);
    if (plan->hubs.hubs)
        return nz_cuda_multiply_hubs(ctx, job, &plan->hubs);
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
    .multiply_entries = NULL,
};

/* The ways to run a product, and their plans.
 *
 *   tiles   equal shares of the rows and entries, for any scalar pattern, with or without a plan
 *   bins    rows sorted by length, so that each gets as many lanes as suit it
 *   codes   for vectors only: tiles whose columns take few bytes
 *   hubs    for vectors only: the most used entries of x stay in shared memory
 *   blocks  for vectors only: tiles of a pattern of blocks
 *   strips  rows that share columns, as small dense matrices on the tensor cores
 *   sheets  a nearly dense matrix of 16-bit numbers, made dense piece by piece; needs no plan
 *   panels  for sampled products only: a nearly dense pattern, by ranges of its columns */
#pragma once

#include "cuda/products/product.cuh"
#include "cuda/team.cuh"

/* Consecutive rows with the same columns, which are multiplied together. With blocks, a block row.
 */
struct alignas(16) row_group {
    int64_t begin_and_rows; /* 8 times the first cell, plus the number of rows */
    int32_t row, length;
};

enum { MOST_GROUP_ROWS = 4, LENGTH_CLASSES = 32 };

struct bin {
    int64_t groups, cells;
};

struct bin_plan {
    const row_group *groups; /* longest first; NULL for each row by itself, in order */
    int group_rows;          /* the most in a group */
    int count;               /* of the bins; the last holds all ordinary rows */
    int64_t longest;         /* no row has more cells */
    bin bins[LENGTH_CLASSES];
};

/* Where a tile begins. */
struct alignas(16) cut {
    int64_t entry;
    int32_t row;
    bool splits;    /* `entry` lies within the row */
    bool is_banded; /* the row has its diagonal entry; only plans find out */
    int16_t codes;  /* in a coded tile, their number; 0 if it uses the pattern's own columns */
};

struct tiling {
    nz_csr csr;
    int64_t cells;
    int items; /* entries and row ends between two cuts, before they move */
    int slack; /* the longest row that is never split */
    int count;
    bool may_split;
    bool is_scattered; /* the matrix is large and skewed, as a graph is, and the dense rows wide */
    bool is_planned;   /* else the kernel before may still be writing the cuts */
    int searchers;     /* the first blocks, which find their own cuts */
    const cut *cuts;   /* count + 1; NULL if all blocks search */
};

struct code_plan {
    const cut *cuts; /* NULL if there is no such plan */
    const uint16_t *codes;
    const struct record *records;
    const int32_t *pages;
    int tiles, most_entries, most_codes;
};

struct strip_plan {
    int strips;     /* 0 if there is no such plan */
    bool is_banded; /* most rows have their diagonal entry */
    int64_t patch_count;
    int32_t *order;       /* of the rows; NULL for their own */
    int64_t *first_patch; /* strips + 1 */
    struct patch *patches;
};

struct hub_plan {
    int hubs; /* 0 if there is no such plan */
    int64_t spans;
    int32_t *hub_cols;
    uint32_t *codes;
    uint32_t *span_pieces, *row_pieces; /* the first of each */
};

/* A block has one panel of the columns, in one range of the rows. */
struct panel_plan {
    int panels, panel_cols, ranges, range_rows;
    const int64_t *bounds; /* of each row, for one panel after another; NULL if no such plan */
};

/* Then the dense row of the same number is worth asking for before the columns are known. */
DEVICE bool has_diagonal(const nz_csr &a, int32_t i)
{
    const int64_t end = a.start[i + 1], at = first_at_least(a.col, a.start[i], end, i);
    return at < end && a.col[at] == i;
}

enum { LONG_MEAN = 128, SMALL_SHARE = 8192 };

static inline int64_t cells_per_processor(const nz_context *ctx, const nz_product_job *job)
{
    return job->a.rows.map.cells / session_of(ctx)->processors;
}

static inline bool has_long_rows(const nz_product_job *job)
{
    return job->a.rows.map.cells > LONG_MEAN * (int64_t)job->a.rows.csr.rows;
}

/* Of a dense row, rounded up, since widths of one power of two share a plan. */
static inline int64_t row_bytes(const nz_product_job *job)
{
    return (int64_t)nz_type_size(job->b.type) << log2_up(job->b.cols);
}

/* The chunks of its left rows that a sampled product by strips keeps in registers. */
enum { SLICE = 16 };

static inline bool fills_one_slice(const nz_product_job *job)
{
    return job->b.cols * nz_type_size(job->b.type) == SLICE * CHUNK_BYTES;
}

/* If no row is longer, tiles split none. */
enum { LONGEST_WHOLE_ROW = 512 };

/* Tiles that suit the job, without cuts. `longest` is a plan's bound on the rows, or 0 if there is
 * no plan. For blocks there are no tiles if that is too long. */
tiling nz_cuda_choose_tiles(const nz_context *ctx, const nz_product_job *job, int64_t longest);
tiling nz_cuda_choose_block_tiles(const nz_product_job *job, int64_t longest);

/* Queues the search for all cuts, into `cuts`, which is NULL if memory ran out. */
nz_status nz_cuda_find_cuts(nz_context *ctx, tiling *tiles, void *cuts);
nz_status nz_cuda_multiply_tiles(nz_context *ctx, const nz_product_job *job, const tiling &tiles);
nz_status nz_cuda_multiply_blocks(nz_context *ctx, const nz_product_job *job, const tiling &tiles);
nz_status nz_cuda_sample_tiles(nz_context *ctx, const nz_product_job *job, const tiling &tiles);

/* A plan without its list of groups, and what making that takes, in scratch. */
struct bin_survey {
    bin_plan plan;
    const bool *repeats; /* the row has the columns of the one before */
    int ordinary_class;
};

nz_status nz_cuda_survey_bins(nz_context *ctx, const nz_rows *rows, bool may_group,
                              bin_survey *out);
nz_status nz_cuda_fill_bins(nz_context *ctx, const nz_rows *rows, const bin_survey *survey,
                            nz_pool *pool, bin_plan *plan);
nz_status nz_cuda_multiply_bins(nz_context *ctx, const nz_product_job *job, const bin_plan *plan);
nz_status nz_cuda_sample_bins(nz_context *ctx, const nz_product_job *job, const bin_plan *bins);

/* These three leave the plan zero if it would not pay. */
nz_status nz_cuda_plan_strips(nz_context *ctx, const nz_product_job *job, nz_pool *pool,
                              strip_plan *plan);
nz_status nz_cuda_plan_hubs(nz_context *ctx, const nz_product_job *job, nz_pool *pool,
                            hub_plan *plan);
nz_status nz_cuda_plan_panels(nz_context *ctx, const nz_product_job *job, nz_pool *pool,
                              panel_plan *plan);

/* An order of the rows in scratch, or NULL if they form no lattice. */
nz_status nz_cuda_order_by_bricks(nz_context *ctx, const nz_csr &a, int32_t **order);
nz_status nz_cuda_multiply_strips(nz_context *ctx, const nz_product_job *job,
                                  const strip_plan *plan);
nz_status nz_cuda_sample_strips(nz_context *ctx, const nz_product_job *job, const strip_plan *plan);
nz_status nz_cuda_multiply_hubs(nz_context *ctx, const nz_product_job *job, const hub_plan *plan);
nz_status nz_cuda_sample_panels(nz_context *ctx, const nz_product_job *job, const panel_plan *plan);

bool nz_cuda_suits_sheets(const nz_context *ctx, const nz_product_job *job);
nz_status nz_cuda_multiply_sheets(nz_context *ctx, const nz_product_job *job);

nz_status nz_cuda_plan_codes(nz_context *ctx, const nz_product_job *job, nz_pool *pool,
                             code_plan *plan);
nz_status nz_cuda_multiply_codes(nz_context *ctx, const nz_product_job *job, const code_plan *plan);

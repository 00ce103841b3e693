/* Steps that derive one pattern from another, and move values between their cells. */
#pragma once

#include "matrix/steps/access.h"

typedef struct {
    nz_entry_map old;
    int64_t size;    /* scalars in a cell of `old` */
    int64_t *chosen; /* for each new cell, twice the place of its scalar among the old cells' */
    int64_t *start, *source; /* `start` is NULL if old.start is; `source` while counting */
} nz_compose_job;

/* Makes a map to cells into a map to the entries behind them. */
NZ_STEP void nz_compose(const nz_compose_job *job, int64_t p)
{
    int64_t cell = job->chosen[p] >> 1, within = 2 * nz_peel(&cell, job->size);
    if (!job->old.start) {
        job->chosen[p] = job->old.source[cell] * job->size + within;
        return;
    }
    int64_t first = job->old.start[cell], count = job->old.start[cell + 1] - first;
    if (!job->source)
        job->start[p] = count;
    for (int64_t k = 0; job->source && k < count; k++)
        job->source[job->start[p] + k] = job->old.source[first + k] * job->size + within;
}

/* One pattern by scalars, `over`, and by blocks. */
typedef struct {
    nz_csr over, coarse;
    nz_blocks blocks;
    int64_t *start, *source;
    int32_t *row, *col;
} nz_grain_job;

NZ_STEP void nz_expand_row(const nz_grain_job *job, int64_t i)
{
    int64_t block_row = i, within = nz_peel(&block_row, job->blocks.rows);
    const int64_t *start = job->coarse.start + block_row;
    int64_t above = start[0] * job->blocks.rows + (within ? within * (start[1] - start[0]) : 0);
    job->start[i] = above * job->blocks.cols;
}

/* A cell of the scalar rows: its place among the blocks' values, and its column. */
typedef struct {
    int64_t place;
    int32_t col;
} nz_block_scalar;

NZ_STEP nz_block_scalar nz_find_scalar(const nz_csr *scalars, const nz_csr *coarse,
                                       nz_blocks blocks, int32_t i, int64_t p)
{
    const uint32_t k = (uint32_t)(p - scalars->start[i]), across = k % blocks.cols;
    const int64_t block = coarse->start[i / blocks.rows] + k / blocks.cols;
    nz_block_scalar found = {block * nz_block_size(blocks) +
                                 nz_in_block(blocks, i % blocks.rows, across),
                             coarse->col[block] * blocks.cols + (int32_t)across};
    return found;
}

NZ_STEP void nz_expand_cell(const nz_grain_job *job, int32_t i, int64_t p)
{
    const nz_block_scalar found = nz_find_scalar(&job->over, &job->coarse, job->blocks, i, p);
    job->col[p] = found.col;
    if (job->source)
        job->source[p] = 2 * found.place;
}

/* The coordinates of a cell's block, unless the cell before it has named that. */
NZ_STEP void nz_name_block(const nz_grain_job *job, int32_t i, int64_t p)
{
    int32_t j = job->over.col[p] / job->blocks.cols;
    bool named = p > job->over.start[i] && job->over.col[p - 1] >= j * job->blocks.cols;
    job->row[p] = named ? -1 : i / job->blocks.rows;
    job->col[p] = j;
}

typedef struct {
    nz_csr over, coarse;
    nz_blocks blocks;
    nz_dense from, to;
} nz_place_job;

NZ_STEP void nz_place_in_block(const nz_place_job *job, int32_t i, int64_t p)
{
    nz_blocks blocks = job->blocks;
    int32_t j = job->over.col[p];
    int64_t k =
        nz_csr_find(&job->coarse, i / blocks.rows, j / blocks.cols) * nz_block_size(blocks) +
        nz_in_block(blocks, i % blocks.rows, j % blocks.cols);
    for (int64_t set = 0; set < nz_members(job->to); set++)
        nz_move(job->to.data, nz_place(&job->to, k, 0, set), job->from.data,
                nz_place(&job->from, p, 0, set), job->to.type);
}

/* `over` has every scalar of the blocks. */
NZ_STEP void nz_take_from_block(const nz_place_job *job, int32_t i, int64_t p)
{
    const int64_t k = nz_find_scalar(&job->over, &job->coarse, job->blocks, i, p).place;
    for (int64_t set = 0; set < nz_members(job->to); set++)
        nz_move(job->to.data, nz_place(&job->to, p, 0, set), job->from.data,
                nz_place(&job->from, k, 0, set), job->to.type);
}

/* Either the pattern has members or the values have sets. */
NZ_STEP void nz_place_in_dense(const nz_place_job *job, int32_t row, int64_t p)
{
    int64_t member = row, i = nz_peel(&member, job->to.rows);
    int64_t j = job->over.col[p] - member * job->to.cols;
    for (int64_t set = 0; set < nz_members(job->from); set++)
        nz_move(job->to.data, nz_place(&job->to, i, j, member + set), job->from.data,
                nz_place(&job->from, p, 0, set), job->to.type);
}

/* Values in the caller's order and in that of the cells: two batches of vectors of one type. */
typedef struct {
    nz_entry_map map;
    const int64_t *via; /* the sources from `cells` to the map's cells, or NULL */
    nz_blocks blocks;   /* as in `entries` */
    bool reorder;       /* the cells have their blocks in the other order */
    bool conjugate;
    nz_dense entries, cells;
} nz_values_job;

NZ_STEP nz_scalar nz_load_source(const nz_values_job *job, int64_t source, int64_t first)
{
    int64_t k = first + (source >> 1) * nz_block_size(job->blocks) * job->entries.row_stride;
    nz_scalar x = nz_load(job->entries.data, job->entries.type, k);
    x.im = (bool)(source & 1) != job->conjugate ? -x.im : x.im;
    return x;
}

/* An item is a scalar of `cells`. Duplicates are summed in the order of their entries. */
NZ_STEP void nz_gather_value(const nz_values_job *job, int64_t item)
{
    const nz_entry_map *map = &job->map;
    int64_t set = item, k = nz_peel(&set, job->cells.rows);
    int64_t cell = k, within = nz_peel(&cell, nz_block_size(job->blocks));
    cell = job->via ? job->via[cell] >> 1 : cell;
    if (job->reorder) {
        int64_t length = job->blocks.column_major ? job->blocks.cols : job->blocks.rows;
        within = within % length * (nz_block_size(job->blocks) / length) + within / length;
    }
    int64_t first = nz_place(&job->entries, within, 0, set);
    int64_t p = map->start ? map->start[cell] : cell;
    nz_scalar sum = nz_load_source(job, map->source ? map->source[p] : 2 * p, first);
    while (map->start && ++p < map->start[cell + 1]) {
        nz_scalar x = nz_load_source(job, map->source[p], first);
        sum.re += x.re;
        sum.im += x.im;
    }
    nz_store(job->cells.data, job->cells.type, nz_place(&job->cells, k, 0, set), sum);
}

typedef struct {
    const int64_t *source;
    const void *entries;
    void *cells;
    nz_type type;
} nz_pick_value_job;

/* The usual case of nz_gather_value: one vector without gaps, only reordered. */
NZ_STEP void nz_pick_value(const nz_pick_value_job *job, int64_t p)
{
    nz_move(job->cells, p, job->entries, job->source[p] >> 1, job->type);
}

/* The reverse of nz_gather_value, for cells that are no mirror images. */
NZ_STEP void nz_scatter_value(const nz_values_job *job, int64_t item)
{
    const nz_entry_map *map = &job->map;
    int64_t set = item, k = nz_peel(&set, job->cells.rows), size = nz_block_size(job->blocks);
    int64_t cell = k, within = nz_peel(&cell, size);
    if (job->via && job->via[cell] == NZ_NO_SOURCE)
        return;
    cell = job->via ? job->via[cell] >> 1 : cell;
    nz_scalar x = nz_load(job->cells.data, job->cells.type, nz_place(&job->cells, k, 0, set));
    int64_t past = map->start ? map->start[cell + 1] : cell + 1;
    for (int64_t p = map->start ? map->start[cell] : cell; p < past; p++) {
        int64_t entry = (map->source ? map->source[p] >> 1 : p) * size + within;
        nz_store(job->entries.data, job->entries.type, nz_place(&job->entries, entry, 0, set), x);
        x.re = x.im = 0;
    }
}

typedef struct {
    nz_rows rows;
    nz_dense from, to;
} nz_read_diagonal_job;

NZ_STEP void nz_read_diagonal(const nz_read_diagonal_job *job, int64_t item)
{
    const nz_csr *a = &job->rows.csr;
    const nz_blocks blocks = job->rows.blocks;
    int64_t set = item, k = nz_peel(&set, job->to.rows), member = job->rows.members > 1 ? set : 0;
    int64_t i = k, down = nz_peel(&i, blocks.rows), j = k, across = nz_peel(&j, blocks.cols);
    int64_t p = nz_csr_entry(a, (int32_t)(a->rows / job->rows.members * member + i),
                             (int32_t)(a->cols / job->rows.members * member + j));
    int64_t place = p * nz_block_size(blocks) + nz_in_block(blocks, down, across);
    nz_scalar x = {0, 0};
    if (p >= 0)
        x = nz_load(job->from.data, job->from.type, nz_place(&job->from, place, 0, set));
    nz_store(job->to.data, job->to.type, nz_place(&job->to, k, 0, set), x);
}

typedef struct {
    int32_t rows, cols;
    int64_t *start;
    int32_t *col;
} nz_fill_pattern_job;

/* The items are the offsets of a full pattern, and then its cells. */
NZ_STEP void nz_fill_pattern(const nz_fill_pattern_job *job, int64_t item)
{
    int64_t p = item - job->rows - 1;
    if (p < 0)
        job->start[item] = item * job->cols;
    else
        job->col[p] = (int32_t)(p % job->cols);
}

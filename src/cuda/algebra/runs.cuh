/* What the numeric phases of a product share: a team's cells, and the entries that reach them. */
#pragma once

#include "cuda/algebra/product.cuh"
#include "cuda/stored.cuh"

struct product_job {
    nz_terms terms;
    nz_sparse_view c;
    product_plan plan;
    bool by_pieces; /* or the short rows */
};

/* Some consecutive entries of B, and what they are multiplied by. */
template <typename T>
struct scaled_run {
    int64_t begin;
    int32_t count;
    T factor;
};

/* The cells of C that a team works on. */
struct cell_range {
    int32_t row, count;
    int64_t begin;
    bool whole;
};

template <int TEAM>
DEVICE cell_range cells_of(const product_job &job, int64_t item)
{
    const nz_csr &c = job.c.rows.csr;
    cell_range cells = {};
    if (item < (job.by_pieces ? job.plan.piece_count : c.rows)) {
        row_piece piece = job.by_pieces ? job.plan.pieces[item] : row_piece{(int32_t)item, 0};
        int64_t start = c.start[piece.row];
        int32_t length = (int32_t)(c.start[piece.row + 1] - start);
        int32_t count = min(length - piece.first, CELLS_PER_LANE * TEAM);
        if (job.by_pieces || length <= job.plan.short_cells)
            cells = {piece.row, count, start + piece.first, count == length};
    }
    return cells;
}

/* The entries of row k that fall among the cells, whose columns are `col`. */
template <typename T>
DEVICE scaled_run<T> run_of(const nz_csr &b, int32_t k, const cell_range &cells, const int32_t *col,
                            T factor)
{
    int64_t start = b.start[k];
    int32_t begin = 0, end = (int32_t)(b.start[k + 1] - start);
    if (!cells.whole && end > 0) { /* two searches side by side */
        const int32_t *row = b.col + start, low = col[0], high = col[cells.count - 1];
        int32_t span = end;
        for (end = 0; span > 1; span -= span / 2) {
            begin += row[begin + span / 2 - 1] < low ? span / 2 : 0;
            end += row[end + span / 2 - 1] <= high ? span / 2 : 0;
        }
        begin += row[begin] < low;
        end += row[end] <= high;
    }
    return {start + begin, end - begin, factor};
}

/* These queue `items` pieces or rows: of a product of blocks, and of one that has a script. */
nz_status nz_cuda_block_product(nz_context *ctx, const product_job *job, int64_t items, int team);
nz_status nz_cuda_follow_script(nz_context *ctx, const product_job *job, int64_t items, int team);

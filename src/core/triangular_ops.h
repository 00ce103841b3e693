/* What a back end offers for triangular solves. */
#pragma once

#include "core/backend.h"
#include "core/memory.h"
#include "core/rows.h"

/* Solves T X = alpha B with a triangle of A. B is X, or does not overlap it. */
typedef struct nz_triangular_job {
    nz_sparse_view a;
    bool upper, unit;
    nz_scalar alpha;
    nz_dense b, x;
    /* Receives for each value set of A the first row whose pivot is zero or missing, or -1. Members
     * of X with such a row are left alone. May be NULL if `unit`. */
    int64_t *singular_row;
    int64_t room; /* the bytes that an analysis may keep */
} nz_triangular_job;

/* The scalars of a row that lie strictly within a triangle. They are numbered from the edge of the
 * matrix inwards, starting in the cell `edge`. */
typedef struct nz_half_row {
    int64_t edge;
    int32_t count;
    bool has_pivot; /* as entry `count` */
} nz_half_row;

NZ_ANYWHERE nz_half_row nz_find_half_row(const nz_rows *a, int32_t i, bool upper)
{
    const int32_t width = a->blocks.cols;
    int32_t row = i, col = i;
    if (nz_block_size(a->blocks) > 1)
        row /= a->blocks.rows, col /= width;
    int64_t begin = a->csr.start[row], end = a->csr.start[row + 1];
    int64_t middle = nz_csr_find(&a->csr, row, col);
    nz_half_row half;
    half.has_pivot = middle < end && a->csr.col[middle] == col;
    half.edge = upper ? end - 1 : begin;
    half.count = (int32_t)(upper ? end - middle - half.has_pivot : middle - begin) * width;
    if (half.has_pivot)
        half.count += upper ? (col + 1) * width - 1 - i : i - col * width;
    return half;
}

/* Entry e of a half row: its cell, and its column within that. */
typedef struct nz_half_entry {
    int64_t cell;
    int32_t across;
} nz_half_entry;

/* Given `cells`, which is e / blocks.cols. */
NZ_ANYWHERE nz_half_entry nz_half_entry_after(nz_blocks blocks, int64_t edge, uint32_t e,
                                              int32_t cells, bool upper)
{
    int32_t rest = (int32_t)e - cells * blocks.cols;
    nz_half_entry entry = {edge + (upper ? -cells : cells), upper ? blocks.cols - 1 - rest : rest};
    return entry;
}

NZ_ANYWHERE nz_half_entry nz_half_entry_at(nz_blocks blocks, int64_t edge, uint32_t e, bool upper)
{
    return nz_half_entry_after(blocks, edge, e, (int32_t)(blocks.cols > 1 ? e / blocks.cols : e),
                               upper);
}

NZ_ANYWHERE int32_t nz_half_entry_col(const nz_rows *a, nz_half_entry entry)
{
    return a->csr.col[entry.cell] * a->blocks.cols + entry.across;
}

/* The place of its value, if it is in row i. */
NZ_ANYWHERE int64_t nz_half_entry_place(nz_blocks blocks, int32_t i, nz_half_entry entry)
{
    int32_t down = blocks.rows > 1 ? i % blocks.rows : 0;
    return entry.cell * nz_block_size(blocks) + nz_in_block(blocks, down, entry.across);
}

struct nz_triangular_ops {
    /* Looks only at the pattern of A and at `upper`. */
    nz_status (*analyze)(nz_context *ctx, const nz_triangular_job *job, nz_pool *pool,
                         const void **analysis);

    nz_status (*solve)(nz_context *ctx, const nz_triangular_job *job, const void *analysis);
};

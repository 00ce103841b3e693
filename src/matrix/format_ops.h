/* What each back end offers for making and converting patterns. The passes whose speed decides are
 * the back end's own; the rest are steps written once (matrix/steps.h), which it runs in parallel.
 */
#pragma once

#include "core/memory.h"
#include "core/rows.h"

#include <string.h>

/* Entries in any order, by rows or as coordinates. */
typedef struct nz_entries {
    int32_t rows, cols;
    int64_t count;
    const int64_t *start;  /* rows + 1, from 0; NULL for coordinates */
    const void *row, *col; /* `row` is for coordinates */
    bool wide;             /* 64 bits, not 32 */
    int base;
} nz_entries;

/* Element k less the base. It wraps rather than overflows, since it may not have been checked. */
NZ_ANYWHERE int64_t nz_read_index(const void *array, bool wide, int64_t k, int base)
{
    int64_t stored = wide ? ((const int64_t *)array)[k] : ((const int32_t *)array)[k];
    return (int64_t)((uint64_t)stored - (uint64_t)base);
}

NZ_ANYWHERE int64_t nz_entry_row(const nz_entries *in, int64_t k)
{
    return nz_read_index(in->row, in->wide, k, in->base);
}

NZ_ANYWHERE int64_t nz_entry_col(const nz_entries *in, int64_t k)
{
    return nz_read_index(in->col, in->wide, k, in->base);
}

/* What checks found, starting from zero. A fault is the number of items from the first bad one on.
 */
typedef struct nz_entry_findings {
    int64_t offset_fault, entry_fault;
    int64_t descents; /* 0 if the entries are sorted, without duplicates */
    int64_t skew;     /* the sum of column less row, wrapped; only a GPU finds it */
    int64_t bound;    /* above every index of a list */
} nz_entry_findings;

/* Entries are sorted as keys: the column, above this many bits for the entry's index. */
static inline int nz_index_bits(int32_t cols)
{
    return __builtin_clzll((uint64_t)cols | 1);
}

/* Where a sorted pattern goes. The pools may be one. */
typedef struct nz_sorted {
    nz_pool *csr_pool, *map_pool;
    nz_csr csr;
    nz_entry_map map;
} nz_sorted;

struct nz_format_ops {
    /* Runs step number `step` on the items [0, count), in any order. */
    nz_status (*run)(nz_context *ctx, int step, int64_t count, const void *job);

    /* As nz_prefix_sums. */
    nz_status (*prefix_sums)(nz_context *ctx, int64_t *counts, int64_t n);

    /* Adds to `found` which entries are out of range or of order, and writes their columns from 0
     * to `col`, unless it is NULL. The offsets lie in [0, count], but need not ascend if
     * found->offset_fault is set. */
    nz_status (*inspect)(nz_context *ctx, const nz_entries *in, int32_t *col,
                         nz_entry_findings *found);

    /* Sorts and merges valid entries, of which those in row -1 are left out. Their number fits in
     * nz_index_bits. The map has sources. Complete on return, like the next. */
    nz_status (*compress)(nz_context *ctx, const nz_entries *in, nz_sorted *out);

    /* The map leads to the cells of `a`. A symmetric pattern shares its arrays with the result. */
    nz_status (*transpose)(nz_context *ctx, const nz_csr *a, int64_t cells, nz_sorted *out);

    /* Replaces *a by its transpose, with columns in `col` and offsets from `pool`, which on a GPU
     * may be NULL for scratch. It makes no map, but puts one vector of values without gaps in the
     * new order. Only queued; a failure writes nothing. */
    nz_status (*transpose_values)(nz_context *ctx, nz_csr *a, nz_dense values, nz_pool *pool,
                                  int32_t *col, void *moved);

    /* The blocks that hold a cell of `a`, with no map; that pool is for scratch. NULL where sorting
     * the blocks' coordinates is as fast. */
    nz_status (*cover)(nz_context *ctx, const nz_csr *a, nz_blocks blocks, nz_sorted *out);
};

/* For patterns in host memory. */
static inline bool nz_csr_equal(const nz_csr *a, const nz_csr *b)
{
    return a->rows == b->rows && a->cols == b->cols &&
           !memcmp(a->start, b->start, ((size_t)a->rows + 1) * sizeof *a->start) &&
           !memcmp(a->col, b->col, (size_t)a->start[a->rows] * sizeof *a->col);
}

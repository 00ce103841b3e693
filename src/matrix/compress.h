/* Sorts entries in any order into the canonical form. */
#pragma once

#include "core/matrix_ops.h"
#include "core/memory.h"

#include <nonzero/sparse.h>

/* Index arrays in host memory, seen as lines of entries: a line is a row of CSR, a column of CSC,
 * or one entry of COO. */
typedef struct nz_lines {
    nz_indices indices;
    bool wide_offsets; /* they are 64-bit whatever indices.index_type says */
} nz_lines;

static inline int64_t nz_line_count(const nz_indices *in)
{
    return in->format == NZ_CSR ? in->rows : in->format == NZ_CSC ? in->cols : in->entries;
}

/* Element k less the base. It wraps rather than overflows, since it may not have been checked. */
static inline int64_t nz_read_index(const void *array, bool wide, int64_t k, int base)
{
    int64_t stored = wide ? ((const int64_t *)array)[k] : ((const int32_t *)array)[k];
    return (int64_t)((uint64_t)stored - (uint64_t)base);
}

static inline int64_t nz_line_start(const nz_lines *lines, int64_t line)
{
    const nz_indices *in = &lines->indices;
    if (in->format == NZ_COO)
        return line;
    return nz_read_index(in->format == NZ_CSR ? in->row : in->col,
                         lines->wide_offsets || in->index_type == NZ_INT64, line, in->base);
}

static inline int64_t nz_entry_row(const nz_indices *in, int64_t line, int64_t k)
{
    return in->format == NZ_CSR ? line
                                : nz_read_index(in->row, in->index_type == NZ_INT64, k, in->base);
}

static inline int64_t nz_entry_col(const nz_indices *in, int64_t line, int64_t k)
{
    return in->format == NZ_CSC ? line
                                : nz_read_index(in->col, in->index_type == NZ_INT64, k, in->base);
}

static inline bool nz_in_other_triangle(const nz_indices *in, int64_t row, int64_t col)
{
    return in->triangle == NZ_LOWER ? row < col : in->triangle == NZ_UPPER && row > col;
}

/* The indices are valid. The results' arrays are taken from the two pools, which may be one. */
nz_status nz_compress(nz_context *ctx, const nz_lines *lines, nz_pool *csr_pool, nz_pool *map_pool,
                      nz_csr *csr, nz_entry_map *map);

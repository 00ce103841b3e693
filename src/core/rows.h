/* A sparse matrix as the kernels of operations get it. All arrays lie on one device. */
#pragma once

#include "core/matrix_ops.h"

#include <nonzero/sparse.h>

/* What the cells of an nz_rows are. A pattern without blocks gives the same for both. */
typedef enum nz_grain { NZ_BY_SCALARS, NZ_BY_BLOCKS } nz_grain;

/* The sorted, compressed rows of a pattern or of its transpose, both triangles included. A cell is
 * a scalar or a block; `csr` and `map` count cells. */
typedef struct nz_rows {
    nz_csr csr;
    nz_entry_map map; /* map.cells is the length of csr.col */
    nz_blocks blocks; /* at least 1 by 1; `column_major` only if both sizes are above 1 */
    /* With a pattern for each of several members, `csr` is their block-diagonal matrix: member m
     * has the m-th equal share of its rows and of its columns. Otherwise 1. */
    int32_t members;
} nz_rows;

/* op(A). Cell p of value set m starts at values[m * batch_stride + p * block size]. */
typedef struct nz_sparse_view {
    nz_rows rows;
    nz_type type;
    void *values;
    bool conjugate;       /* the kernel must conjugate each value; never set for a real type */
    int64_t batch;        /* value sets; 1 if rows.members > 1 */
    int64_t batch_stride; /* 0 if there is one set */
} nz_sparse_view;

NZ_ANYWHERE int64_t nz_block_size(nz_blocks blocks)
{
    return (int64_t)blocks.rows * blocks.cols;
}

/* The place of entry (i, j) among a block's values. */
NZ_ANYWHERE int64_t nz_in_block(nz_blocks blocks, int64_t i, int64_t j)
{
    return blocks.column_major ? j * blocks.rows + i : i * blocks.cols + j;
}

NZ_ANYWHERE int64_t nz_members(nz_dense view)
{
    return view.batch > 1 ? view.batch : 1;
}

/* nz_transposed, for the back ends too. */
static inline nz_dense nz_turned(nz_dense view)
{
    nz_dense turned = view;
    turned.rows = view.cols;
    turned.cols = view.rows;
    turned.row_stride = view.col_stride;
    turned.col_stride = view.row_stride;
    turned.owner = NULL;
    return turned;
}

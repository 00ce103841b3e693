/* What a back end offers for products and for sums of sparse matrices. */
#pragma once

#include "core/backend.h"
#include "core/memory.h"
#include "core/rows.h"

/* alpha A B + beta D, or the sum alpha A + beta D. Shapes, types and batches agree, and so do the
 * shapes of the cells, which may be blocks. */
typedef struct nz_terms {
    nz_scalar alpha, beta;
    nz_sparse_view a, b, d; /* an absent one is all zero */
} nz_terms;

NZ_ANYWHERE bool nz_has_addend(const nz_terms *terms)
{
    return terms->d.rows.csr.start != NULL;
}

NZ_ANYWHERE bool nz_reads_addend(const nz_terms *terms)
{
    return nz_has_addend(terms) && (terms->beta.re != 0 || terms->beta.im != 0);
}

NZ_ANYWHERE bool nz_terms_have_blocks(const nz_terms *terms)
{
    return nz_block_size(terms->a.rows.blocks) > 1 || nz_block_size(terms->b.rows.blocks) > 1;
}

/* The outcome of a symbolic phase, in cells. */
typedef struct nz_symbolic_result {
    nz_csr csr;
    int64_t cells;
    const void *plan; /* the back end's own, for `compute` */
} nz_symbolic_result;

struct nz_algebra_ops {
    /* Reads no values. Lasting memory comes from `pool`; without one, which only a product allows,
     * just the cells are counted. */
    nz_status (*find_structure)(nz_context *ctx, const nz_terms *terms, nz_pool *pool,
                                nz_symbolic_result *out);

    /* Writes all values of C, which has that structure and overlaps no operand. The terms of a cell
     * are added in the order of A's columns. */
    nz_status (*compute)(nz_context *ctx, const nz_terms *terms, const void *plan,
                         const nz_sparse_view *c);

    /* Optional. Replaces *plan by one that computes the same bits faster, if that takes no more
     * than `room` bytes. Reads no values. */
    nz_status (*rehearse)(nz_context *ctx, const nz_terms *terms, const nz_rows *c, int64_t room,
                          nz_pool *pool, const void **plan);
};

/* What a symbolic phase may spend on work space that only makes it faster. */
static inline size_t nz_spare_bytes(const nz_context *ctx)
{
    return nz_memory_left(ctx) / 16;
}

/* What a back end does for products of sparse and dense matrices. */
#pragma once

#include "core/backend.h"
#include "core/memory.h"
#include "core/rows.h"

/* C = alpha A B + beta C, or if `sampled` A = alpha (C B^T on A's pattern) + beta A. The output is
 * not empty, and overlaps no input. A counts as one pattern, even if it has members.
 *
 * Dense inputs are contiguous: a lone vector down its column, and all else along its rows. Those
 * rows are aligned to the back end's `row_alignment`, can be read up to the next multiple of it,
 * and lie less than 2^32 bytes apart. */
typedef struct nz_product_job {
    nz_sparse_view a;
    nz_dense b, c;
    nz_scalar alpha, beta;
    bool sampled;
    bool conjugate_left; /* each sum's left factors are conjugated first... */
    bool conjugate_sum;  /* ...and the sum itself afterwards */
    int64_t batch;
    int64_t room;     /* the bytes that a plan may keep; for vectors, one variant has one room */
    const void *plan; /* may be NULL */
} nz_product_job;

NZ_ANYWHERE bool nz_is_vector_product(const nz_product_job *job)
{
    return !job->sampled && job->b.cols == 1;
}

/* C = alpha A B + beta C, where A is the caller's CSR, CSC or COO arrays from 0, as in nz_indices,
 * and they have not been checked. Nothing is empty or a batch. The values and the rows of B have no
 * gaps, and C may overlap either. */
typedef struct nz_entries_job {
    nz_format format;
    int64_t rows, cols;
    const void *row, *col;
    bool wide;      /* the indices have 64 bits */
    bool conjugate; /* the values */
    nz_dense values, b, c;
    nz_scalar alpha, beta;
} nz_entries_job;

enum { NZ_NO_PLAN = -1 };

struct nz_product_ops {
    int row_alignment; /* in bytes */
    nz_grain grain;    /* in which it wants A */

    /* Jobs on one pattern share a plan if they have the same variant. */
    int (*plan_variant)(const nz_context *ctx, const nz_product_job *job);

    /* Looks at the pattern alone. Leaves *plan NULL if none would help. */
    nz_status (*plan)(nz_context *ctx, const nz_product_job *job, nz_pool *pool, const void **plan);

    nz_status (*multiply)(nz_context *ctx, const nz_product_job *job);

    /* May be NULL. If an index is faulty, it says so and leaves C alone. */
    nz_status (*multiply_entries)(nz_context *ctx, const nz_entries_job *job, bool *faulty);
};

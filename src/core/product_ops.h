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
    const void *plan; /* may be NULL */
} nz_product_job;

NZ_ANYWHERE bool nz_is_vector_product(const nz_product_job *job)
{
    return !job->sampled && job->b.cols == 1;
}

enum { NZ_NO_PLAN = -1 };

struct nz_product_ops {
    int row_alignment; /* in bytes */
    nz_grain grain;    /* in which it wants A */

    /* Jobs on one pattern share a plan if they have the same variant. */
    int (*plan_variant)(const nz_product_job *job);

    /* Looks at the pattern alone. Leaves *plan NULL if none would help. */
    nz_status (*plan)(nz_context *ctx, const nz_product_job *job, nz_pool *pool, const void **plan);

    nz_status (*multiply)(nz_context *ctx, const nz_product_job *job);
};

/* What a back end offers for triangular solves. */
#pragma once

#include "core/backend.h"
#include "core/memory.h"
#include "core/rows.h"

/* Solves T X = alpha B with a triangle of A, by scalars. B is X, or does not overlap it. */
typedef struct nz_triangular_job {
    nz_sparse_view a;
    bool upper, unit;
    nz_scalar alpha;
    nz_dense b, x;
    /* Receives for each value set of A the first row whose pivot is zero or missing, or -1. Members
     * of X with such a row are left alone. May be NULL if `unit`. */
    int64_t *singular_row;
} nz_triangular_job;

/* The entries of a row that lie strictly within a triangle. Counted from the edge of the matrix,
 * entry e is at edge + e in the lower one, and edge - e in the upper one. */
typedef struct nz_half_row {
    int64_t edge;
    int32_t count;
    bool has_pivot; /* as entry `count` */
} nz_half_row;

NZ_ANYWHERE nz_half_row nz_find_half_row(const nz_csr *a, int32_t i, bool upper)
{
    int64_t begin = a->start[i], end = a->start[i + 1], middle = nz_csr_find(a, i, i);
    nz_half_row half;
    half.has_pivot = middle < end && a->col[middle] == i;
    half.edge = upper ? end - 1 : begin;
    half.count = (int32_t)(upper ? end - middle - half.has_pivot : middle - begin);
    return half;
}

struct nz_triangular_ops {
    /* Looks only at the pattern of A and at `upper`. */
    nz_status (*analyze)(nz_context *ctx, const nz_triangular_job *job, nz_pool *pool,
                         const void **analysis);

    nz_status (*solve)(nz_context *ctx, const nz_triangular_job *job, const void *analysis);
};

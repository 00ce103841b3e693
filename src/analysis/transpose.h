/* Access to a square pattern by columns. */
#pragma once

#include "analysis/sorted.h"
#include "core/csr.h"
#include "core/memory.h"

/* The place of entry (i, j) among the entries of `a`, or -1. */
static inline int64_t nz_find_entry(const nz_csr *a, int32_t i, int32_t j)
{
    int64_t k = nz_lower_bound(a->col, a->start[i], a->start[i + 1], j);
    return k < a->start[i + 1] && a->col[k] == j ? k : -1;
}

/* Gives `a` itself if it is symmetric; otherwise the arrays come from `pool`. */
nz_status nz_transpose_square(nz_context *ctx, nz_pool *pool, const nz_csr *a, nz_csr *out);

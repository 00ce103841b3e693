/* Finds stable pivots for a matrix whose planned ones failed: a multifrontal factorization on the
 * host, with threshold pivoting and delayed pivots, of which only the order is kept. */
#pragma once

#include "analysis/symbolic.h"

/* The caller provides the arrays, n each; they are the next nz_analysis_request's. */
typedef struct nz_found_pivots {
    int32_t *order;
    int32_t *match;     /* LU: matched_row. Otherwise: partner. */
    int64_t delayed;    /* pivots that left their front */
    int64_t negative;   /* LDLH: negative eigenvalues */
    int64_t zero;       /* pivots whose whole column was at most `tiny` */
    int32_t first_zero; /* the column of A of the first of those, or -1 */
} nz_found_pivots;

/* `values` is as for nz_engine.factor, but in host memory. No multiplier of the order that is found
 * exceeds 1 / pivoting->threshold, which is at most 0.5. At 0.5, LU bounds the rows of U in the
 * same way (rook pivoting). */
nz_status nz_search_pivots(nz_context *ctx, const nz_symbolic *symbolic, nz_kind kind, nz_type type,
                           const void *values, const nz_pivoting *pivoting, nz_found_pivots *out);

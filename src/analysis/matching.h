/* Weighted matchings, which put large entries on the diagonal or into 2x2 pivots, with the scaling
 * that their dual variables give (Duff and Koster, 2001; Duff and Pralet, 2005). */
#pragma once

#include "core/context.h"
#include "core/csr.h"

/* The caller provides the arrays, n each, in host memory. No scaled entry exceeds 2.6. The matched
 * ones are about 1, or about 1/2 to 1 where near ties made the best matching slow to find, unless
 * the rank is short or that would take larger scales. */
typedef struct nz_matching {
    int32_t *match;
    double *row_scale, *col_scale; /* powers of two within 2^1000 of 1 */
    int32_t rank;                  /* structural, without entries that are zero */
} nz_matching;

/* match[j] is the row for column j's diagonal: a permutation, even if the rank is short.
 * `magnitude` has a finite |a| for each entry of the square matrix `a`. */
nz_status nz_match_rows(nz_context *ctx, const nz_csr *a, const nz_transpose *transpose,
                        const double *magnitude, nz_matching *out);

/* match[i] is i's partner in a 2x2 pivot, or -1. Only row_scale is set. The pattern and the
 * magnitudes must be exactly symmetric, or the search may not end. */
nz_status nz_match_pairs(nz_context *ctx, const nz_csr *a, const double *magnitude,
                         nz_matching *out);

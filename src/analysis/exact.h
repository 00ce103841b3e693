/* The structure of B = L D U entry by entry, for engines that need no dense fronts. B is as in
 * analysis/symbolic.h, and its pivots stay where the analysis put them. */
#pragma once

#include "analysis/symbolic.h"

/* Finding it takes n^2 / 64 steps besides those of a factorization, and counts have 32 bits. */
enum { NZ_MOST_EXACT_ROWS = 1 << 15, NZ_MOST_EXACT_ENTRIES = 1 << 21 };

/* Columns by position, ascending in each row. */
typedef struct nz_exact_rows {
    int32_t *start, *col;
} nz_exact_rows;

typedef struct nz_exact {
    nz_pool pool;
    nz_kind kind;
    int32_t n, entries_of_a;
    int32_t stages, *stage_start; /* positions */

    nz_exact_rows entries; /* of B, in any order; for the symmetric kinds only the upper half */
    int32_t *source;       /* their places in A's values */
    nz_exact_rows lower;   /* also has the entries below the stages' blocks, which stay as in B */
    nz_exact_rows upper;
    int32_t *mirror; /* symmetric kinds: the place in `upper` of each entry of `lower` */

    /* By position, the way to the other half of its 2x2 pivot: 1, -1 or 0. NULL without any. The
     * two halves have the same rows and columns, and none for each other. */
    int8_t *mate;
} nz_exact;

/* p itself for a 1x1 pivot. */
static inline int32_t nz_mate_of(const nz_exact *exact, int32_t p)
{
    return exact->mate ? p + exact->mate[p] : p;
}

static inline bool nz_can_find_exact(const nz_symbolic *symbolic)
{
    return symbolic->n <= NZ_MOST_EXACT_ROWS &&
           symbolic->factor_entries + symbolic->entries <= NZ_MOST_EXACT_ENTRIES;
}

nz_status nz_find_exact(nz_context *ctx, const nz_csr *a, const nz_symbolic *symbolic, nz_kind kind,
                        nz_exact *out);

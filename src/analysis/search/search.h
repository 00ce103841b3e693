/* The state of a pivot search. Rows and columns are named by their positions in the analysis. */
#pragma once

#include "analysis/pivot_search.h"

#include <stdatomic.h>

/* Pivots whose update is put off, to be applied as one matrix product; a pair may add one. */
enum { NZ_SEARCH_PANEL = NZ_PRODUCT_DEPTH - 1 };

/* A dense front: first the rows that its children delayed, then its own pivots, then its border.
 * Once `done` pivots are out, the square after them is what its parent assembles. */
typedef struct nz_search_front {
    int32_t size, candidates, done;
    int32_t *row, *col; /* of the candidates; one array unless the kind is LU */
    void *values;       /* column-major; only the lower triangle unless the kind is LU */

    /* The Schur complement is values - left right^T, over the first `pending` columns of each. */
    void *left, *right;
    int32_t pending;

    int32_t negative;
} nz_search_front;

/* What became of one column. */
typedef struct nz_search_outcome {
    int32_t front, rank; /* it was the rank-th pivot of that front */
    int32_t match;       /* LU: its row. Otherwise its partner, or -1. */
    bool zero;
} nz_search_outcome;

typedef struct nz_search {
    nz_context *ctx;
    const nz_symbolic *symbolic;
    nz_kind kind;
    nz_type type;
    const void *values;
    nz_pivoting pivoting;
    nz_product *product;
    nz_search_front **fronts;   /* those that wait for their parent */
    nz_search_outcome *outcome; /* of each column */
    int32_t *eliminated;        /* by each front */
    atomic_int_least64_t negative, finished;
    _Atomic nz_status status;
} nz_search;

/* Assembles front `index` in `front`, which has its sizes and names, and takes its stable pivots.
 */
void nz_search_factor_front(const nz_search *search, int32_t index, nz_search_front *front);

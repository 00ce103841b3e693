/* A bundle is a run of fronts so sparse that dense kernels would mostly multiply zeros, as in
 * circuits and networks. It keeps their exact structure, unsymmetric for LU, and a program that
 * names the target of every operation, so that factoring it needs no search and no work vector.
 * To its parent and its children it is one more front. Its pivots are the planned ones. */
#pragma once

#include "cpu/engine/cost.h"
#include "cpu/engine/plan.h"

enum { NZ_BUNDLE_ROWS = 64 }; /* the most in one of its fronts */

/* Rows of the bundle as a front; `row` is not above `column`, and so U is transposed. */
typedef struct nz_cell {
    uint16_t row, column;
} nz_cell;

struct nz_bundle {
    nz_span fronts; /* of the analysis */
    nz_cost cost;

    /* The values are the diagonal; for each side, the pivots' columns in the order of elimination
     * and the entries of the update. */
    int32_t values;
    nz_span factor[2], update[2];
    const nz_cell *cells; /* of each value past the diagonal */

    /* Words, of which all but counts and pivots are the indices of values:
     *   - the target of each of the matrix's entries, in the order of `upper` and then `lower`;
     *   - for each child, side, row, and column up to the diagonal (which side 1 lacks), the
     *     target of that entry of its update;
     *   - for each step, the pivot, the entries of its column on each side, and the targets of
     *     their products: all rows of L for each of U^T, or for one side, the lower triangle.
     * A pair is two steps in a row, and its columns have the same rows below it. */
    const uint16_t *program;
};

/* The entries of a dense front with so many rows. */
static inline int64_t nz_square(const nz_factors *plan, int64_t rows)
{
    return plan->sides == 2 ? rows * rows : rows * (rows + 1) / 2;
}

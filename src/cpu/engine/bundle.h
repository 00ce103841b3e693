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

    /* A side of the panel is the pivots' columns in the order of elimination, each filled up with
     * zeros to whole groups of 2 or 4 entries, so that a solve is one loop without branches. A
     * group is listed as its column and its rows; a filler repeats the row before it. */
    int32_t group_size, group_count[2];
    const uint16_t *groups[2];

    /* While it is factored, its values are the diagonal, the sides, and their updates. */
    int32_t values, update_count[2];

    /* Words, of which all but counts and pivots are the indices of values:
     *   - the target of each of the matrix's entries, in the order of `upper` and then `lower`;
     *   - for each child, side, row, and column up to the diagonal (which side 1 lacks), the
     *     target of that entry of its update;
     *   - for each step, the pivot, the entries of its column on each side, and the targets of
     *     their products: all rows of L for each of U^T, or for one side, the lower triangle;
     *   - for each value of the updates, its row times NZ_BUNDLE_ROWS plus its column.
     * A pair is two steps in a row, and its columns have the same rows below it. */
    const uint16_t *program;
};

/* Fillers included. */
static inline int32_t nz_bundle_entries(const nz_bundle *bundle, int side)
{
    return bundle->group_count[side] * bundle->group_size;
}

static inline nz_cell nz_bundle_cell(const nz_bundle *bundle, int side, int32_t entry)
{
    int32_t size = bundle->group_size;
    const uint16_t *group = bundle->groups[side] + entry / size * (size + 1);
    return (nz_cell){group[1 + entry % size], group[0]};
}

/* The values that a column of so many entries takes. */
static inline int32_t nz_filled_up(int32_t entries, int32_t group_size)
{
    return (entries + group_size - 1) & -group_size;
}

/* The entries of a dense front with so many rows. */
static inline int64_t nz_square(const nz_factors *plan, int64_t rows)
{
    return plan->sides == 2 ? rows * rows : rows * (rows + 1) / 2;
}

/* The words of a step whose columns have so many entries. */
static inline int32_t nz_step_words(const nz_factors *plan, int32_t in_u, int32_t in_l)
{
    return plan->sides == 2 ? 3 + in_u * in_l : 2 + in_u * (in_u + 1) / 2;
}

static inline nz_cost nz_front_cost(const nz_factors *plan, const nz_front *front)
{
    return front->bundle ? front->bundle->cost
                         : nz_dense_cost(plan->kind, front->pivots, front->border);
}

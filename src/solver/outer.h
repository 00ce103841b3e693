/* What a solver needs to carry outer unknowns through its factorizations: with its own matrix as
 * A11, the engine then leaves -A21 A11^-1 A12 as the update of the last front. All else in the
 * solver, from the matching to the checks of a solve, concerns A11 alone. */
#pragma once

#include "solver/solver.h"

#include <nonzero/index_set.h>

/* The solver borrows this, and all that it points to. */
struct nz_outer_blocks {
    nz_outer pattern;
    const nz_survey *whole; /* whose asymmetry counts as that of A11, in host memory */

    /* The rest lies on the device. The operands' scales are not set. */
    nz_operand right, right_by_columns, below; /* A12, its transpose, and A21 */
    double *row_scale, *col_scale; /* of the outer unknowns, in the last factorization */
    void *joined; /* room for the values of A11, A12 and A21; free between factorizations */
    nz_survey *unused_survey;
};

/* Without any, the engine is not told of the outer unknowns. */
static inline bool nz_has_outer_entries(const nz_solver *solver)
{
    return solver->outer && solver->outer->right.nnz + solver->outer->below.nnz > 0;
}

/* Replaces the values that the engine is about to get by `joined`, in which A12 and A21 follow them
 * under the same scaling. Only queues work. */
nz_status nz_join_outer_values(nz_context *ctx, const nz_solver *solver, const void **values);

/* Queues the update into a square matrix of the outer unknowns, column-major and without gaps. */
nz_status nz_read_outer_update(nz_context *ctx, const nz_solver *solver, nz_dense update);

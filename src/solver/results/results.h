/* The functions of nonzero/factors.h.
 *
 *   hold.c         replaces the factor until trust.c is content, and locks it
 *   determinant.c
 *   inverse.c      with picks.c, which puts the result in the caller's order, and rows.c
 *   factors.c      with export.c and sweep.c */
#pragma once

#include "solver/results/triangles.h"
#include "solver/solver.h"

/* Bits of nz_plan.derived. */
enum {
    NZ_TESTED = 1,      /* the factor is true to the matrix, and its conditioning is known */
    NZ_ARRANGED = 2,    /* it has one stage, and `triangles` is ready for sweeps */
    NZ_LISTABLE = 4,    /* and for export */
    NZ_ORIENTED = 8,    /* `order_sign` is known */
    NZ_TWINNED = 16,    /* `twin` has factored the same values */
    NZ_INVERTIBLE = 32, /* its pivots are stable for selected inversion too */
    NZ_EXCLUSIVE = 64   /* never set: who needs it holds the lock alone */
};

/* What one way of storing the entries needs for the inverse. */
typedef struct nz_selection {
    nz_pattern *pattern; /* a reference to the system's, so that a change is noticed */
    nz_pool pool;
    void *picks[3]; /* by nz_op */

    /* For NZ_OP_NONE on an unsymmetric pattern: the same cells, with those of the transpose. */
    nz_sparse *completed;
    nz_solver *twin;
    void *twin_cells;
    bool by_rows; /* those would make too much fill, so the twin goes without them and solves */
} nz_selection;

/* What is kept for as long as the engine's plan. */
struct nz_results {
    int order_sign; /* of the two orders together; 0 until it is known */
    nz_triangles triangles;

    nz_pool inverse_pool;
    void *inverse_plan, *inverse_cells;
    nz_selection selection;
};

/* On success the solver is locked, has a factorization of which all that `needs` names holds, and
 * has `results`. nz_let_go unlocks it, and adds the verdict on its conditioning to a success. */
nz_status nz_hold_factor(nz_context *ctx, nz_solver *solver, unsigned needs);
nz_status nz_let_go(nz_context *ctx, nz_solver *solver, nz_status status);

/* With the lock held alone, brings about more of what nz_hold_factor may be asked for. */
nz_status nz_provide(nz_context *ctx, nz_solver *solver, unsigned needs);

/* What nz_provide calls, and the plan's end. The first takes NZ_TESTED and NZ_INVERTIBLE. */
nz_status nz_test_factor(nz_context *ctx, nz_solver *solver, unsigned tests);
nz_status nz_orient(nz_context *ctx, nz_solver *solver);
nz_status nz_arrange(nz_context *ctx, nz_solver *solver, bool for_lists);
void nz_selection_free(nz_selection *selection);

/* rows.c. Writes the inverse's entry at each of the solver's cells. */
nz_status nz_invert_by_rows(nz_context *ctx, nz_solver *solver, nz_dense cells);

/* The scales of the rows (0) and the columns (1) of what was factored; NULL for ones. */
static inline const double *nz_factored_scale(const nz_solver *solver, int side)
{
    nz_operand a = nz_system_operand(&solver->system, NZ_OP_NONE);
    return nz_factors_unscaled(solver) ? NULL : side ? a.col_scale : a.row_scale;
}

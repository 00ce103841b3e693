/* Batches: many value sets on one pattern.
 *
 * nz_analyze, nz_factor, nz_factor_shifted, nz_solve, nz_solve_op and nz_solve_once take a batch of
 * matrices, and analyze it once. x has as many members; b and a shift have as many or one. Every
 * member is checked, refined and given the pivots it needs, as a single system is.
 *
 * A member that fails leaves the others factored or solved, and its own x untouched. The call then
 * returns the status of the first member that failed, or else NZ_NEAR_SINGULAR if any member is so,
 * and the message names that member. */
#pragma once

#include "solver.h"

/* Until the mask is set again, calls with this context skip each member m for which skip[m] is not
 * 0: it stays as it was in the output, and keeps its factor and status in a solver. NULL removes
 * the mask. The bytes lie on `device`, are borrowed, and are read afresh by every call.
 *
 * The mask holds for factorizations and solves, and for the copies, sums, products and new values
 * that are written into an existing batch. One of another size is refused. Outputs that are one
 * matrix, one scalar or a new object ignore the mask. */
NZ_API nz_status nz_context_set_mask(nz_context *ctx, nz_device device, int64_t members,
                                     const uint8_t *skip);

/* The fields mean what they do in nz_solver_stats. */
typedef struct nz_member_stats {
    /* Of the last factorization or solve that did not skip the member; NZ_ERR_STATE before one. */
    nz_status status;
    nz_method method;
    bool alone; /* it fits no plan that members share, and so costs as much as a single system */
    nz_inertia inertia;
    int64_t failed_column;
    double condition;
    double backward_error; /* this and the next are 0 if the last solve left the member out */
    int64_t refinements;
    int64_t reserved[4];
} nz_member_stats;

/* The number of matrices that the solver was last given to factor; 1 before any. */
NZ_API int64_t nz_solver_members(const nz_solver *solver);

/* Writes the statistics of `count` members from `first` on to `stats`, in host memory. */
NZ_API nz_status nz_solver_member_statistics(nz_context *ctx, nz_solver *solver, int64_t first,
                                             int64_t count, nz_member_stats *stats);

/* Makes a solver that has factored one member's values anew, for whatever needs a single factor.
 * It is the caller's, and does not follow the batch. */
NZ_API nz_status nz_solver_copy_member(nz_context *ctx, nz_solver *solver, int64_t member,
                                       nz_solver **out);

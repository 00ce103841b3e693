/* The remedies for a factor that will not do, cheapest first. Each is tried once on a set of
 * values, and what it finds serves the factorizations that follow. */
#include "solver/solver.h"

enum { MOST_SEARCHES = 2 };

typedef enum { NO_REMEDY, FULL_PRECISION, INDEFINITE, MATCHING, PIVOT_SEARCH, UNSYMMETRIC } remedy;

static remedy next_remedy(const nz_solver *solver)
{
    const nz_factor_findings *found = &solver->system.found;
    nz_kind kind = solver->plan.kind;
    if (solver->narrow)
        return FULL_PRECISION;
    if (found->report.breakdown && solver->options.method == NZ_METHOD_AUTO)
        return INDEFINITE;
    if (nz_may_renew_scaling(solver) && !solver->augmented)
        return MATCHING;
    if (!nz_never_pivots(solver, kind) && solver->effort.searches < MOST_SEARCHES)
        return PIVOT_SEARCH;
    double asymmetry = kind == NZ_KIND_LDLT ? found->rows.asymmetry : found->rows.non_hermitian;
    if (kind != NZ_KIND_LU && nz_may_use_lu(solver) &&
        asymmetry > 2 * nz_epsilon(solver->system.type))
        return UNSYMMETRIC;
    return NO_REMEDY;
}

bool nz_can_escalate(const nz_solver *solver)
{
    return next_remedy(solver) != NO_REMEDY;
}

static nz_status use_full_precision(nz_context *ctx, nz_solver *solver)
{
    solver->narrow = false;
    nz_status status = nz_plan_engine(ctx, solver, solver->plan.kind);
    solver->narrow = status != NZ_OK;
    return status;
}

/* A matching that changes nothing is not worth a factorization. */
static nz_status match_or_search(nz_context *ctx, nz_solver *solver)
{
    bool changed;
    RETURN_IF_FAILED(nz_renew_matching(ctx, solver, solver->plan.kind, &changed));
    return changed || solver->effort.deficiency > 0 ? NZ_OK : nz_renew_pivots(ctx, solver);
}

nz_status nz_escalate(nz_context *ctx, nz_solver *solver)
{
    switch (next_remedy(solver)) {
    case FULL_PRECISION:
        return use_full_precision(ctx, solver);
    case INDEFINITE:
        return nz_switch_kind(ctx, solver, false);
    case MATCHING:
        return match_or_search(ctx, solver);
    case PIVOT_SEARCH:
        if (solver->effort.searches > 0 && solver->effort.overscaled)
            RETURN_IF_FAILED(nz_equilibrate_afresh(ctx, solver));
        return nz_renew_pivots(ctx, solver);
    case UNSYMMETRIC:
        return nz_switch_kind(ctx, solver, true);
    default:
        return NZ_ERR_INACCURATE;
    }
}

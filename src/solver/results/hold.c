/* Gives its callers a factor that has passed their tests, and holds it for them. */
#include "solver/results/results.h"

/* The factor may have failed only for its scales. If a matching confirms them it is tested again,
 * where a solve would go on to search for pivots. */
static nz_status renew_scaling(nz_context *ctx, nz_solver *solver)
{
    bool changed = true;
    nz_status status = nz_renew_matching(ctx, solver, solver->plan.kind, &changed);
    if (status != NZ_OK || changed || solver->effort.deficiency > 0)
        solver->stage = NZ_STAGE_INTERRUPTED;
    return status;
}

static nz_status make_sound(nz_context *ctx, nz_solver *solver, unsigned needs)
{
    for (;;) {
        if (solver->stage != NZ_STAGE_FACTORED) {
            RETURN_IF_FAILED(nz_renew_factor(ctx, solver, solver->generation));
        } else if (nz_is_empty(solver)) {
            return NZ_OK;
        } else if (needs & NZ_ARRANGED && solver->plan.symbolic->stages > 1) {
            RETURN_IF_FAILED(nz_plan_in_one_stage(ctx, solver));
            solver->effort.searches = 0;
            solver->stage = NZ_STAGE_INTERRUPTED;
        } else {
            unsigned tests = needs & ~solver->plan.derived & (NZ_TESTED | NZ_INVERTIBLE);
            nz_status status = tests ? nz_test_factor(ctx, solver, tests) : NZ_OK;
            if (status != NZ_ERR_INACCURATE || !nz_can_escalate(solver))
                return status;
            RETURN_IF_FAILED(nz_may_renew_scaling(solver) && !solver->narrow
                                 ? renew_scaling(ctx, solver)
                                 : nz_renew_factor(ctx, solver, solver->generation));
        }
    }
}

nz_status nz_provide(nz_context *ctx, nz_solver *solver, unsigned needs)
{
    nz_plan *plan = &solver->plan;
    RETURN_IF_FAILED(make_sound(ctx, solver, needs));
    if (!plan->results && !(plan->results = nz_alloc_zero(ctx, 1, sizeof *plan->results)))
        return nz_out_of_memory(ctx);
    unsigned missing = needs & ~plan->derived & ~NZ_EXCLUSIVE;
    if (missing & NZ_ORIENTED)
        RETURN_IF_FAILED(nz_orient(ctx, solver));
    if (missing & (NZ_ARRANGED | NZ_LISTABLE))
        RETURN_IF_FAILED(nz_arrange(ctx, solver, needs & NZ_LISTABLE));
    plan->derived |= missing;
    return NZ_OK;
}

static nz_status check_state(nz_context *ctx, const nz_solver *solver)
{
    if (solver->stage <= NZ_STAGE_ANALYZED)
        return nz_fail(ctx, NZ_ERR_STATE,
                       "there is no single factorization: none was made, the last one failed, or "
                       "it is of a batch");
    if (solver->lstsq)
        return nz_fail(ctx, NZ_ERR_STATE,
                       "a least-squares solver has no factors of A: that needs a square matrix "
                       "and another method");
    return NZ_OK;
}

nz_status nz_hold_factor(nz_context *ctx, nz_solver *solver, unsigned needs)
{
    RETURN_IF_FAILED(nz_check_device(ctx, solver));
    pthread_rwlock_rdlock(&solver->factor_lock);
    if (solver->stage == NZ_STAGE_FACTORED && solver->plan.results &&
        !(needs & ~solver->plan.derived))
        return NZ_OK;
    pthread_rwlock_unlock(&solver->factor_lock);
    pthread_rwlock_wrlock(&solver->factor_lock);
    nz_status status = check_state(ctx, solver);
    if (status == NZ_OK)
        status = nz_provide(ctx, solver, needs);
    if (status != NZ_OK)
        pthread_rwlock_unlock(&solver->factor_lock);
    return status;
}

nz_status nz_let_go(nz_context *ctx, nz_solver *solver, nz_status status)
{
    if (status == NZ_OK && !nz_is_empty(solver) && solver->conditioning == NZ_NEARLY_SINGULAR)
        status = nz_fail(
            ctx, NZ_NEAR_SINGULAR,
            "the matrix is singular to working precision: the result may have no correct digit");
    pthread_rwlock_unlock(&solver->factor_lock);
    return status;
}

void nz_results_free(nz_plan *plan)
{
    struct nz_results *results = plan->results;
    plan->results = NULL;
    plan->derived = 0;
    if (!results)
        return;
    nz_selection_free(&results->selection);
    nz_pool_free(&results->inverse_pool);
    nz_pool_free(&results->triangles.arrangement.pool);
    nz_free(results);
}

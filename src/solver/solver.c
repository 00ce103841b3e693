/* Makes, describes and destroys solvers, and solves with a temporary one. */
#include "solver/solver.h"

#include <inttypes.h>

static nz_status check_options(nz_context *ctx, const nz_solver_options *options)
{
    if ((unsigned)options->method > NZ_METHOD_LSTSQ)
        return nz_fail(ctx, NZ_ERR_INVALID, "%d is not a method", (int)options->method);
    if ((unsigned)options->ordering > NZ_ORDERING_GIVEN)
        return nz_fail(ctx, NZ_ERR_INVALID, "%d is not an ordering", (int)options->ordering);
    if (options->permutation_size < 0 || options->permutation_size >= INT32_MAX ||
        (options->permutation_size > 0 && !options->permutation))
        return nz_fail(ctx, NZ_ERR_INVALID, "the permutation is NULL, or its size is out of range");
    if (options->permutation && options->ordering != NZ_ORDERING_GIVEN &&
        options->ordering != NZ_ORDERING_AUTO)
        return nz_fail(ctx, NZ_ERR_INVALID,
                       "a permutation is given, but another ordering is named");
    return nz_check_reserved(ctx, options->reserved, "nz_solver_options");
}

static nz_status copy_permutation(nz_context *ctx, const nz_solver_options *options, int32_t **out)
{
    int64_t n = options->permutation ? options->permutation_size : 0;
    int32_t *order = *out = nz_alloc_zero(ctx, n, sizeof *order);
    if (!order)
        return nz_out_of_memory(ctx);
    for (int64_t k = 0; k < n; k++) {
        int64_t unknown = options->permutation[k];
        if (unknown < 0 || unknown >= n || order[unknown]++)
            return nz_fail(ctx, NZ_ERR_INVALID,
                           "permutation[%" PRId64 "] is %" PRId64 ": out of range, or a repeat", k,
                           unknown);
    }
    for (int64_t k = 0; k < n; k++)
        order[k] = (int32_t)options->permutation[k];
    return NZ_OK;
}

nz_status nz_solver_create(nz_context *ctx, const nz_solver_options *options, nz_solver **out)
{
    NZ_ENTER(ctx, out);
    nz_solver_options chosen = options ? *options : (nz_solver_options){0};
    RETURN_IF_FAILED(check_options(ctx, &chosen));
    nz_solver *solver = nz_alloc(ctx, 1, sizeof *solver);
    if (!solver)
        return nz_out_of_memory(ctx);
    /* Writers go first, or a stream of solves could keep an escalation waiting for ever. */
    *solver = (nz_solver){.device = ctx->device,
                          .gpu = ctx->gpu,
                          .options = chosen,
                          .factor_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                          .lock = PTHREAD_MUTEX_INITIALIZER};
    solver->options.permutation = NULL;
    nz_forget_analysis(solver);
    nz_status status = NZ_OK;
    if (chosen.permutation || chosen.ordering == NZ_ORDERING_GIVEN) {
        solver->options.ordering = NZ_ORDERING_GIVEN;
        TRY(copy_permutation(ctx, &chosen, &solver->given_order));
    }
    *out = solver;
    solver = NULL;
done:
    nz_solver_destroy(solver);
    return status;
}

nz_status nz_solver_create_like(nz_context *ctx, const nz_solver *model, nz_solver **out)
{
    int64_t n = model->options.permutation_size;
    int32_t *order = model->given_order ? nz_alloc(ctx, n, sizeof *order) : NULL;
    nz_status status =
        order || !model->given_order ? nz_solver_create(ctx, NULL, out) : nz_out_of_memory(ctx);
    if (status != NZ_OK) {
        nz_free(order);
        return status;
    }
    (*out)->options = model->options;
    (*out)->given_order =
        order ? memcpy(order, model->given_order, (size_t)n * sizeof *order) : NULL;
    return NZ_OK;
}

void nz_forget_analysis(nz_solver *solver)
{
    nz_forget_batch(solver);
    solver->last_status = NZ_ERR_STATE;
    nz_lstsq_destroy(solver->lstsq);
    solver->lstsq = NULL;
    nz_workspaces_free(solver);
    nz_plan_free(solver);
    nz_system_free(&solver->system);

    solver->stage = NZ_STAGE_NEW;
    solver->one_stage = false;
    solver->extreme = solver->drifting = solver->factored_async = solver->solved_async = false;
    solver->effort = (nz_effort){0};
    solver->stats = (nz_solver_stats){.method = solver->options.method,
                                      .ordering = solver->options.ordering,
                                      .inertia = {-1, -1, -1},
                                      .failed_column = -1,
                                      .analyses = solver->stats.analyses,
                                      .matchings = solver->stats.matchings,
                                      .pivot_searches = solver->stats.pivot_searches};
}

void nz_solver_destroy(nz_solver *solver)
{
    if (!solver)
        return;
    nz_forget_analysis(solver);
    pthread_rwlock_destroy(&solver->factor_lock);
    pthread_mutex_destroy(&solver->lock);
    nz_free(solver->given_order);
    nz_free(solver);
}

nz_solver_stats nz_solver_statistics(const nz_solver *solver)
{
    if (!solver)
        return (nz_solver_stats){0};
    nz_solver *locks = (nz_solver *)solver;
    /* This fails only in a progress callback, whose own thread then holds the lock. */
    bool locked = pthread_rwlock_rdlock(&locks->factor_lock) == 0;
    pthread_mutex_lock(&locks->lock);
    nz_solver_stats stats = solver->stats;
    pthread_mutex_unlock(&locks->lock);
    if (locked)
        pthread_rwlock_unlock(&locks->factor_lock);
    return stats;
}

nz_status nz_check_device(nz_context *ctx, const nz_solver *solver)
{
    if (solver->device != ctx->device || (ctx->device != NZ_CPU && solver->gpu != ctx->gpu))
        return nz_fail(ctx, NZ_ERR_INVALID, "the solver was made for another device");
    return NZ_OK;
}

nz_status nz_solve_once(nz_context *ctx, const nz_solver_options *options, const nz_sparse *a,
                        nz_dense b, nz_dense x, nz_solver_stats *stats)
{
    NZ_ENTER(ctx, a);
    nz_csr shape = nz_pattern_shape(a->pattern);
    RETURN_IF_FAILED(
        nz_check_batch_operands(ctx, &shape, a->values.type, a->values.batch, NZ_OP_NONE, b, x));
    nz_solver *solver = NULL;
    RETURN_IF_FAILED(nz_solver_create(ctx, options, &solver));
    nz_status status = nz_factor(ctx, solver, a);
    if (status == NZ_OK) {
        status = nz_solve(ctx, solver, b, x);
    } else if (solver->batch && status < NZ_ERR_INVALID) { /* the other members are still solved */
        nz_context before = *ctx;
        nz_status solved = nz_solve(ctx, solver, b, x);
        status = solved < NZ_ERR_INVALID ? nz_fail(ctx, status, "%s", before.message) : solved;
    }
    if (stats)
        *stats = solver->stats;
    nz_solver_destroy(solver);
    return status;
}

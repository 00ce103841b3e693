/* Factors a matrix, renewing the scaling, the kind and the pivots until the factor will do. */
#include "solver/outer.h"

/* For threshold pivoting inside a diagonal block, where an exchange costs no fill. Pivots from a
 * search are kept longer. */
#define ENGINE_THRESHOLD 0.1
#define SEARCHED_THRESHOLD 0.01

/* A GPU factors before the host has seen the survey if a wasted factorization costs no more than
 * this, since the wait would otherwise count. */
#define SPECULATION_SECONDS 1e-3

/* A smaller factor is not worth asking the system for its memory. */
enum { LEAST_CHECKED_BYTES = 64 << 20 };

/* A perturbation of sqrt(epsilon) is one that refinement can undo (Li and Demmel, 1998). After a
 * search a pivot is tiny only if the matrix is singular, and must then stay within rounding. */
static nz_pivoting pivoting_for(const nz_solver *solver)
{
    double epsilon = nz_epsilon(solver->plan.type);
    if (nz_never_pivots(solver, solver->plan.kind))
        return (nz_pivoting){0, 0, 1};
    if (solver->effort.searches > 0)
        return (nz_pivoting){SEARCHED_THRESHOLD, epsilon * epsilon, epsilon / 4};
    return (nz_pivoting){solver->plan.searched ? SEARCHED_THRESHOLD : ENGINE_THRESHOLD, epsilon,
                         sqrt(epsilon)};
}

nz_status nz_queue_factorization(nz_context *ctx, nz_solver *solver)
{
    nz_system *system = &solver->system;
    nz_pivoting pivoting = pivoting_for(solver);
    solver->generation++;
    const void *values = nz_factors_unscaled(solver) ? system->values : system->scaled.data;
    if (nz_has_outer_entries(solver))
        RETURN_IF_FAILED(nz_join_outer_values(ctx, solver, &values));
    return ctx->backend->engine->factor(ctx, solver->plan.factors, values, &pivoting,
                                        ctx->slice.skip, system->reports);
}

static nz_status refuse_for_size(nz_context *ctx, const nz_solver *solver)
{
    return nz_fail(
        ctx, NZ_ERR_MEMORY, "factoring and solving need %zu bytes of %s memory, more than %s",
        solver->stats.peak_bytes, ctx->device == NZ_CPU ? "host" : "GPU",
        nz_factors_describe(solver->plan.factors)->bytes > nz_memory_left(ctx) ? "the limit allows"
                                                                               : "could be had");
}

/* The first factorization of a plan gets all the memory that later ones and their checks need. The
 * host may promise memory that it lacks, so there the size is checked beforehand. */
static nz_status run_engine(nz_context *ctx, nz_solver *solver)
{
    nz_plan *plan = &solver->plan;
    if (plan->has_memory)
        return nz_queue_factorization(ctx, solver);
    size_t bytes = nz_factors_describe(plan->factors)->bytes;
    if (ctx->device == NZ_CPU && bytes >= LEAST_CHECKED_BYTES &&
        bytes > ctx->backend->free_bytes(ctx))
        return NZ_ERR_MEMORY;
    nz_workspace *space;
    RETURN_IF_FAILED(nz_workspace_acquire(ctx, solver, (nz_workspace_request){.cols = 1}, &space));
    nz_workspace_release(solver, space);
    RETURN_IF_FAILED(nz_queue_factorization(ctx, solver));
    plan->has_memory = true;
    return NZ_OK;
}

static nz_status factor_and_fetch(nz_context *ctx, nz_solver *solver)
{
    nz_status status = run_engine(ctx, solver);
    return status == NZ_ERR_MEMORY ? refuse_for_size(ctx, solver)
           : status == NZ_OK       ? nz_system_fetch(ctx, &solver->system)
                                   : status;
}

static nz_status queue_survey(nz_context *ctx, nz_solver *solver)
{
    nz_system *system = &solver->system;
    size_t bytes = (size_t)nz_system_nnz(system) * nz_type_size(solver->plan.type);
    if (!nz_factors_unscaled(solver) &&
        nz_buffer_reserve(ctx, &system->scaled, ctx->device, bytes) != NZ_OK)
        return refuse_for_size(ctx, solver);
    return nz_system_survey(ctx, system, nz_purpose_for(solver));
}

static nz_status survey(nz_context *ctx, nz_solver *solver)
{
    RETURN_IF_FAILED(queue_survey(ctx, solver));
    RETURN_IF_FAILED(nz_system_fetch(ctx, &solver->system));
    return nz_system_check_finite(ctx, &solver->system);
}

nz_scaling nz_scaling_for(nz_kind kind)
{
    return kind == NZ_KIND_CHOLESKY ? NZ_SCALING_DIAGONAL
           : kind == NZ_KIND_LU     ? NZ_SCALING_ROWS_FIRST
                                    : NZ_SCALING_RUIZ;
}

/* Works on the device. It starts from the old scaling, which carries what the last matching found,
 * unless the values have changed beyond its use. */
nz_status nz_equilibrate(nz_context *ctx, nz_solver *solver)
{
    nz_scaling scaling = nz_scaling_for(solver->plan.kind);
    int rounds = scaling == NZ_SCALING_RUIZ ? 4 : 1;
    double imbalance = nz_system_imbalance(&solver->system);
    solver->makeshift |= !(imbalance < GREAT_CHANGE);
    if (!(imbalance < HOPELESS_CHANGE))
        RETURN_IF_FAILED(nz_system_scale(ctx, &solver->system, NZ_SCALING_NONE));
    do {
        RETURN_IF_FAILED(nz_system_scale(ctx, &solver->system, scaling));
        RETURN_IF_FAILED(survey(ctx, solver));
    } while (--rounds > 0 && nz_scaling_is_stale(solver));
    solver->effort.rescaled = true;
    return NZ_OK;
}

nz_status nz_equilibrate_afresh(nz_context *ctx, nz_solver *solver)
{
    solver->effort.overscaled = false;
    RETURN_IF_FAILED(nz_system_scale(ctx, &solver->system, NZ_SCALING_NONE));
    return nz_equilibrate(ctx, solver);
}

/* Leaves a scaled copy of the values, and a plan whose kind suits them. */
static nz_status prepare_values(nz_context *ctx, nz_solver *solver)
{
    for (int switches = 0;; switches++) {
        RETURN_IF_FAILED(survey(ctx, solver));
        solver->drifting = nz_scaling_is_stale(solver);
        if (solver->drifting && !solver->effort.rescaled)
            RETURN_IF_FAILED(nz_equilibrate(ctx, solver));
        if (nz_needs_scaled_copy(solver)) {
            solver->extreme = true;
            RETURN_IF_FAILED(survey(ctx, solver));
        }
        nz_status status = nz_judge_values(ctx, solver);
        if (status != NZ_ERR_INACCURATE || switches == 2)
            return status;
        RETURN_IF_FAILED(nz_switch_kind(ctx, solver, switches > 0 && nz_may_use_lu(solver)));
    }
}

/* Factors without waiting for the survey. The factor `stands` if the values then turn out to suit
 * the scaling and the plan, and the GPU has been waited for once instead of twice. */
static nz_status factor_speculatively(nz_context *ctx, nz_solver *solver, bool *stands)
{
    const nz_plan *plan = &solver->plan;
    *stands = false;
    if (ctx->device == NZ_CPU || !plan->has_memory || solver->drifting ||
        plan->symbolic->seconds > SPECULATION_SECONDS)
        return NZ_OK;
    RETURN_IF_FAILED(queue_survey(ctx, solver));
    RETURN_IF_FAILED(factor_and_fetch(ctx, solver));
    *stands = !nz_scaling_is_stale(solver) && !nz_needs_scaled_copy(solver) &&
              nz_judge_values(ctx, solver) == NZ_OK;
    return NZ_OK;
}

static nz_status factor_once(nz_context *ctx, nz_solver *solver)
{
    bool stands = false;
    if (solver->effort.deficiency == 0)
        RETURN_IF_FAILED(factor_speculatively(ctx, solver, &stands));
    if (!stands) {
        RETURN_IF_FAILED(prepare_values(ctx, solver));
        if (solver->effort.deficiency > 0) /* a search still has the inertia to find */
            return solver->narrow ? NZ_ERR_INACCURATE : nz_renew_pivots(ctx, solver);
        RETURN_IF_FAILED(factor_and_fetch(ctx, solver));
    }
    return nz_judge_factor(ctx, solver);
}

nz_status nz_factor_loaded(nz_context *ctx, nz_solver *solver, bool escalate_first)
{
    solver->stats.inertia = (nz_inertia){-1, -1, -1};
    solver->stats.failed_column = -1;
    nz_status status = NZ_OK;
    if (escalate_first)
        TRY(nz_escalate(ctx, solver));
    else if (solver->provisional)
        TRY(nz_choose_kind(ctx, solver));
    while ((status = factor_once(ctx, solver)) == NZ_ERR_INACCURATE && nz_can_escalate(solver))
        TRY(nz_escalate(ctx, solver));
done:
    solver->stage = status == NZ_OK ? NZ_STAGE_FACTORED : NZ_STAGE_ANALYZED;
    return status;
}

nz_status nz_check_matrix(nz_context *ctx, const nz_system *system, const nz_sparse *a)
{
    if (a->values.type != system->type)
        return nz_fail(ctx, NZ_ERR_TYPE, "the matrix is %s, but the analysis was for %s",
                       nz_type_name(a->values.type), nz_type_name(system->type));
    bool equal = a->pattern == system->twin;
    if (!equal)
        RETURN_IF_FAILED(nz_pattern_equal(ctx, a->pattern, system->given, &equal));
    if (!equal)
        return nz_fail(ctx, NZ_ERR_PATTERN,
                       "the matrix has another pattern than the one that was analyzed");
    return NZ_OK;
}

/* Follows the caller to another way of storing the same cells, or to a first shift. Either needs a
 * new plan if it adds cells; failing that, the solver starts afresh at the next call. */
static nz_status follow_pattern(nz_context *ctx, nz_solver *solver, nz_pattern *pattern,
                                bool shifted)
{
    nz_system *system = &solver->system;
    if (nz_system_adopts(ctx, system, pattern) && (!shifted || system->has_diagonal))
        return NZ_OK;
    int64_t cells = nz_system_nnz(system);
    RETURN_IF_FAILED(nz_system_bind(ctx, system, pattern, system->type,
                                    system->symmetrized || pattern->info.symmetry != NZ_GENERAL,
                                    system->has_diagonal || shifted));
    if (cells == nz_system_nnz(system))
        return NZ_OK;
    nz_forget_batch(solver);
    nz_status status =
        solver->lstsq ? nz_lstsq_analyze(ctx, solver) : nz_plan_for_new_cells(ctx, solver);
    if (status != NZ_OK)
        nz_forget_analysis(solver);
    return status;
}

nz_status nz_expect_values(nz_context *ctx, nz_solver *solver, const nz_sparse *a,
                           const nz_dense *shift)
{
    bool first = solver->stage == NZ_STAGE_NEW, shifted = shift != NULL;
    if (first)
        RETURN_IF_FAILED(nz_analyze_as(ctx, solver, a->pattern, a->values.type, a, shift, shifted));
    RETURN_IF_FAILED(nz_check_matrix(ctx, &solver->system, a));
    solver->stage = NZ_STAGE_ANALYZED;
    if (!first)
        solver->effort = (nz_effort){0};
    return follow_pattern(ctx, solver, a->pattern, shifted);
}

nz_status nz_factor_new_values(nz_context *ctx, nz_solver *solver)
{
    if (nz_is_empty(solver))
        solver->stats.inertia = (nz_inertia){0, 0, 0};
    nz_status status = nz_is_empty(solver) ? NZ_OK
                       : solver->lstsq     ? nz_lstsq_factor(ctx, solver)
                                           : nz_factor_loaded(ctx, solver, false);
    solver->system.current = solver->system.values;
    solver->stage = status == NZ_OK ? NZ_STAGE_FACTORED : NZ_STAGE_ANALYZED;
    solver->factored_async &= status == NZ_OK;
    return status;
}

static nz_status factor_locked(nz_context *ctx, nz_solver *solver, const nz_sparse *a,
                               const nz_dense *shift)
{
    bool first = solver->stage == NZ_STAGE_NEW;
    if (first && !shift)
        RETURN_IF_FAILED(nz_judge_count(ctx, solver, a->pattern));
    RETURN_IF_FAILED(nz_expect_values(ctx, solver, a, shift));
    nz_forget_batch(solver);
    double start = nz_now_ms();
    /* An analysis that has just chosen by these values has loaded them. If it found them singular,
     * it has to choose again for later ones, but not for these. */
    bool singular = first && solver->effort.deficiency > 0;
    if (!first || (solver->provisional && !singular) || !solver->plan.symbolic)
        RETURN_IF_FAILED(nz_system_load(ctx, &solver->system, a, shift));
    solver->provisional &= !singular;
    nz_status status = nz_factor_new_values(ctx, solver);
    solver->provisional |= singular;
    solver->last_status = status;
    solver->stats.factor_ms = nz_now_ms() - start;
    return status;
}

static nz_status factor(nz_context *ctx, nz_solver *solver, const nz_sparse *a,
                        const nz_dense *shift)
{
    RETURN_IF_FAILED(nz_check_device(ctx, solver));
    RETURN_IF_FAILED(nz_check_view(ctx, a->values, NZ_BATCHED, "the matrix"));
    pthread_rwlock_wrlock(&solver->factor_lock);
    nz_status status = a->values.batch > 1 ? nz_factor_batch(ctx, solver, a, shift)
                                           : factor_locked(ctx, solver, a, shift);
    pthread_rwlock_unlock(&solver->factor_lock);
    return status;
}

nz_status nz_factor(nz_context *ctx, nz_solver *solver, const nz_sparse *a)
{
    NZ_ENTER(ctx, solver && a);
    return factor(ctx, solver, a, NULL);
}

nz_status nz_factor_shifted(nz_context *ctx, nz_solver *solver, const nz_sparse *a, nz_dense shift)
{
    NZ_ENTER(ctx, solver && a);
    nz_csr shape = nz_pattern_shape(a->pattern);
    if (shape.rows != shape.cols)
        return nz_fail(ctx, NZ_ERR_SHAPE, "the matrix is %d by %d, but a shift needs a square one",
                       shape.rows, shape.cols);
    RETURN_IF_FAILED(nz_check_view(ctx, shift, NZ_BATCHED, "the shift"));
    RETURN_IF_FAILED(nz_check_shape(ctx, shift, shape.rows, 1, "the shift"));
    RETURN_IF_FAILED(nz_check_batch(ctx, shift.batch, a->values.batch, "the shift"));
    if (nz_is_complex(shift.type))
        return nz_fail(ctx, NZ_ERR_TYPE, "the shift must be real");
    return factor(ctx, solver, a, &shift);
}

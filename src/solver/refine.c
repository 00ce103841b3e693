/* Iterative refinement in the working precision (Skeel, 1980; Arioli, Demmel and Duff, 1989). */
#include "solver/refine.h"

/* Each step must at least halve the error, so more than this would be no bargain. */
enum { MOST_REFINEMENTS = 40 };

/* A factor that needs more steps than this would slow every later solve too, so it is replaced
 * where that costs little. */
enum { MOST_USUAL_STEPS = 4 };

enum { COMPONENTWISE_ERROR = 100 }; /* the goal for 64 rows, in epsilons */

/* Beyond this spread of scales, equilibrations differ so much that a norm may miss what matters. */
#define WIDE_SPREAD 0x1p20

/* The probe's solution may understate the condition by the square root of n, and by bad luck. */
#define LEAST_MARGIN 1e4

nz_goal nz_goal_for(const nz_solver *solver, double error, bool probe)
{
    double epsilon = nz_epsilon(solver->system.type);
    nz_goal goal = {.normwise = error * epsilon,
                    .componentwise = INFINITY,
                    .epsilon = nz_epsilon(solver->plan.type),
                    .smallest = nz_is_single(solver->system.type) ? FLT_MIN : DBL_MIN};
    if (probe)
        goal.margin = fmax(LEAST_MARGIN, 20 * sqrt(nz_system_rows(&solver->system)));
    return goal;
}

const nz_survey *nz_survey_for(const nz_factor_findings *findings, const nz_task *task)
{
    bool columns = task->op != NZ_OP_NONE && task->solver->system.two_sided;
    return columns ? &findings->columns : &findings->rows;
}

/* With B = P R A C Q factored, A^-1 = C Q B^-1 P R. A symmetric B is its own transpose, and the
 * transpose of a Hermitian one is its conjugate. */
static nz_status apply_factor(nz_context *ctx, const nz_columns *block, nz_permute_job job)
{
    const nz_task *task = block->task;
    const nz_plan *plan = &task->solver->plan;
    const nz_matrix_ops *ops = ctx->backend->matrix;
    nz_operand a = nz_system_operand(&task->solver->system, task->op);
    bool hermitian = nz_is_hermitian(plan->kind);
    bool transposed = task->op != NZ_OP_NONE && plan->kind == NZ_KIND_LU;
    job.conjugate = task->op == (hermitian ? NZ_OP_TRANSPOSE : NZ_OP_ADJOINT);
    job.work = task->space->part[NZ_WORK];
    job.narrow = task->solver->narrow;
    job.check = task->check;
    job.order = transposed ? plan->col_order : plan->row_order;
    job.position = transposed ? plan->col_position : plan->row_position;
    /* A factor of the unscaled matrix takes b as it is. Residuals and the probe come scaled. */
    bool unscaled = nz_factors_unscaled(task->solver);
    bool as_given = unscaled && !job.correction && !job.probe;
    job.undo = unscaled && !as_given ? a.row_scale : NULL;
    job.scale = job.correction || as_given ? NULL : a.row_scale;
    RETURN_IF_FAILED(ops->gather(ctx, &job));
    RETURN_IF_FAILED(ctx->backend->engine->solve(ctx, plan->factors, transposed, job.work,
                                                 (int)job.vectors.cols + job.probe, ctx->slice.skip,
                                                 task->space->part[NZ_ENGINE]));
    job.vectors = nz_column_range(block->solution, 0, job.vectors.cols);
    job.order = transposed ? plan->row_order : plan->col_order;
    job.position = transposed ? plan->row_position : plan->col_position;
    job.scale = as_given ? NULL : a.col_scale;
    return ops->scatter(ctx, &job);
}

nz_status nz_queue_residual(nz_context *ctx, const nz_columns *block, double met)
{
    const nz_task *task = block->task;
    nz_operand a = nz_system_operand(&task->solver->system, task->op);
    return ctx->backend->matrix->residual(ctx, &a, block->b, block->solution.data, met,
                                          task->space->part[NZ_RESIDUAL], task->check);
}

static nz_status correct(nz_context *ctx, const nz_columns *block, uint32_t active, bool probe,
                         double met)
{
    nz_dense residual = block->solution;
    residual.data = block->task->space->part[NZ_RESIDUAL];
    RETURN_IF_FAILED(apply_factor(
        ctx, block,
        (nz_permute_job){
            .vectors = residual, .probe = probe, .correction = true, .active = active}));
    return nz_queue_residual(ctx, block, met);
}

nz_status nz_queue_correction(nz_context *ctx, const nz_columns *block, uint32_t active, double met)
{
    return correct(ctx, block, active, false, met);
}

nz_status nz_queue_probed_correction(nz_context *ctx, const nz_columns *block)
{
    return correct(ctx, block, 1, true, 0);
}

/* The probe rides along with a single column, whose bits the engines keep the same. */
nz_status nz_queue_first_solve(nz_context *ctx, const nz_columns *block, bool probe)
{
    const nz_backend *backend = ctx->backend;
    nz_dense x = block->solution;
    bool rides = probe && x.cols == 1;
    if (probe && !rides)
        RETURN_IF_FAILED(apply_factor(
            ctx, block,
            (nz_permute_job){.vectors = nz_column_range(block->b, 0, 0), .probe = true}));
    if (!block->task->solver->narrow) {
        RETURN_IF_FAILED(
            apply_factor(ctx, block, (nz_permute_job){.vectors = block->b, .probe = rides}));
        return nz_queue_residual(ctx, block, 0);
    }
    /* b may be out of single precision's range. As a correction to zero it is normalized. */
    RETURN_IF_FAILED(backend->zero(ctx, x.data, (size_t)(x.rows * x.cols) * nz_type_size(x.type)));
    RETURN_IF_FAILED(
        backend->zero(ctx, block->task->check->column, (size_t)x.cols * sizeof(nz_column_norms)));
    RETURN_IF_FAILED(nz_queue_residual(ctx, block, 0));
    return correct(ctx, block, UINT32_MAX, rides, 0);
}

enum { PLAIN, SCALED, COMPONENTWISE };

static nz_status judge_and_fetch(nz_context *ctx, const nz_columns *block, nz_dense to,
                                 nz_refinement *state)
{
    const nz_task *task = block->task;
    int width = (int)block->b.cols;
    RETURN_IF_FAILED(ctx->backend->matrix->deliver(
        ctx, &state->goal, nz_survey_for(task->solver->system.findings, task), width, task->check,
        nz_block_result(block), to));
    RETURN_IF_FAILED(ctx->backend->download(ctx, state->check, task->check,
                                            offsetof(nz_check, column) +
                                                (size_t)width * sizeof(nz_column_norms)));
    if (state->check->verdict.not_finite)
        return nz_fail(ctx, NZ_ERR_NOT_FINITE, "the right-hand side holds NaN or infinity");
    return NZ_OK;
}

/* The componentwise error stays near 1 until the smallest equations are reached, which takes a step
 * for each factor of epsilon, and sometimes a second try. They are followed down as far as another
 * scaling could bring them to light, or as far as b itself goes. */
static bool is_reaching_small_equations(const nz_system *system, const nz_column_norms *norms,
                                        nz_column_history *history)
{
    history->setbacks = norms->unmet < history->unmet / 16 ? 0 : history->setbacks + 1;
    history->unmet = fmin(history->unmet, norms->unmet);
    double smallest = fmin(norms->scaled_x / nz_system_spread(system), 1 / norms->inverse_least_b);
    return history->setbacks <= 2 && norms->unmet > smallest * nz_epsilon(system->type);
}

/* A column goes on while the last step halved an error that still misses the goal. */
static void review_columns(const nz_columns *block, nz_refinement *state)
{
    const nz_system *system = &block->task->solver->system;
    const nz_survey *survey = nz_survey_for(&system->found, block->task);
    const double goals[NZ_MEASURES] = {state->goal.normwise, state->goal.normwise,
                                       state->goal.componentwise};
    double allowed = NZ_ALLOWED_ERROR * nz_epsilon(system->type);
    state->accurate = 0;
    state->sluggish = false;
    for (int j = 0; j < block->b.cols; j++) {
        const nz_column_norms *norms = &state->check->column[j];
        nz_column_history *history = &state->history[j];
        double errors[NZ_MEASURES] = {nz_plain_error(norms, survey, &state->goal),
                                      nz_scaled_error(norms, survey, &state->goal),
                                      norms->componentwise};
        bool gaining = errors[SCALED] <= allowed && errors[COMPONENTWISE] > goals[COMPONENTWISE] &&
                       is_reaching_small_equations(system, norms, history);
        for (int k = 0; k < NZ_MEASURES; k++) {
            gaining |= errors[k] > goals[k] && errors[k] < history->least[k] / 2;
            history->least[k] = fmin(history->least[k], errors[k]);
        }
        state->sluggish |= errors[SCALED] > allowed;
        double normwise = nz_worse(errors[PLAIN], errors[SCALED]);
        if (!gaining || !isfinite(normwise))
            state->active &= ~((uint32_t)1 << j);
        if (normwise <= allowed)
            state->accurate |= (uint32_t)1 << j;
    }
    state->once_accurate |= state->accurate;
}

static bool prefers_new_pivots(const nz_solver *solver)
{
    return !solver->narrow && !solver->augmented && solver->stats.flops < CHEAP_SEARCH_FLOPS &&
           nz_can_escalate(solver);
}

static uint32_t all_columns(const nz_columns *block)
{
    return UINT32_MAX >> (NZ_MAX_WIDTH - block->b.cols);
}

bool nz_wants_correction(const nz_columns *block, nz_refinement *state, int steps)
{
    if (steps == 0) {
        state->active = state->accurate = all_columns(block);
        state->once_accurate = 0;
    }
    if (!state->check->verdict.failing)
        return false;
    for (int j = 0; steps == 0 && j < block->b.cols; j++)
        state->history[j] = (nz_column_history){{INFINITY, INFINITY, INFINITY}, INFINITY, 0};
    review_columns(block, state);
    return state->active && steps < MOST_REFINEMENTS &&
           !(steps >= MOST_USUAL_STEPS && state->sluggish &&
             prefers_new_pivots(block->task->solver));
}

static bool is_accurate(const nz_columns *block, const nz_refinement *state)
{
    return !state->check->verdict.failing || state->accurate == all_columns(block);
}

static nz_status iterate(nz_context *ctx, const nz_columns *block, nz_dense to,
                         nz_refinement *state, nz_outcome *outcome)
{
    RETURN_IF_FAILED(nz_queue_first_solve(ctx, block, state->goal.margin > 0));
    RETURN_IF_FAILED(judge_and_fetch(ctx, block, to, state));
    *outcome = (nz_outcome){.verdict = state->check->verdict};
    if (outcome->verdict.doubtful)
        to.cols = 0;
    state->goal.margin = 0;
    while (nz_wants_correction(block, state, outcome->refinements)) {
        RETURN_IF_FAILED(nz_queue_correction(ctx, block, state->active,
                                             NZ_MET_ERROR * nz_epsilon(block->b.type)));
        RETURN_IF_FAILED(judge_and_fetch(ctx, block, to, state));
        outcome->refinements++;
    }
    outcome->verdict.backward_error = state->check->verdict.backward_error;
    outcome->delivered = to.cols > 0 && !state->check->verdict.failing;
    if (is_accurate(block, state))
        return NZ_OK;
    if (!isfinite(state->check->verdict.worst_error))
        return nz_fail(ctx, NZ_ERR_INACCURATE, "the solution overflows");
    return nz_fail(ctx, NZ_ERR_INACCURATE, "refinement stalled at a backward error of %.1e",
                   state->check->verdict.worst_error);
}

/* A small componentwise error bounds the forward error under every scaling. Cholesky's own scaling
 * is nearly the best, and needs no such help. Otherwise the goal eases as the rows grow in number,
 * since some will have a small |A| |x| by chance. */
static double componentwise_goal(const nz_solver *solver)
{
    const nz_system *system = &solver->system;
    double epsilon = nz_epsilon(system->type), ease = fmax(0.25, nz_system_rows(system) / 64.0);
    if (solver->plan.kind == NZ_KIND_CHOLESKY && !solver->narrow)
        return INFINITY;
    if (solver->augmented)
        return NZ_ALLOWED_ERROR * epsilon;
    if (nz_system_spread(system) > WIDE_SPREAD)
        ease = fmin(ease, 1);
    return COMPONENTWISE_ERROR * epsilon * ease;
}

/* That goal is out of reach where x has zeros that come from cancellation. So missing it calls for
 * a better factor only if the precision or the scaling could be to blame. Least squares
 * asks for better pivots as soon as its normwise goal is missed. */
static bool is_blamed_on_factor(const nz_columns *block, const nz_refinement *state)
{
    const nz_solver *solver = block->task->solver;
    if (solver->augmented)
        return state->check->verdict.worst_error > 2 * state->goal.normwise &&
               nz_can_escalate(solver);
    bool missed = false;
    for (int j = 0; state->check->verdict.failing && j < block->b.cols; j++)
        missed |= state->check->column[j].componentwise > 2 * state->goal.componentwise;
    return missed && nz_can_escalate(solver) &&
           (solver->narrow ? nz_system_spread(&solver->system) > WIDE_SPREAD : solver->makeshift);
}

bool nz_is_refined(const nz_columns *block, const nz_refinement *state)
{
    return is_accurate(block, state) && !is_blamed_on_factor(block, state);
}

/* For least squares the usual error would be as large as the smallest singular values that count.
 */
nz_goal nz_aimed_goal(const nz_solver *solver, bool probe)
{
    enum { AUGMENTED_ERROR = 2 };
    nz_goal goal = nz_goal_for(solver, solver->augmented ? AUGMENTED_ERROR : NZ_AIMED_ERROR, probe);
    goal.componentwise = componentwise_goal(solver);
    return goal;
}

nz_status nz_refine(nz_context *ctx, const nz_columns *block, bool probe, nz_dense to,
                    nz_outcome *outcome)
{
    const nz_solver *solver = block->task->solver;
    nz_check check;
    check.verdict = (nz_verdict){0};
    nz_column_history history[NZ_MAX_WIDTH];
    nz_refinement state = {nz_aimed_goal(solver, probe), &check, .history = history};
    nz_status status = iterate(ctx, block, to, &state, outcome);
    if (status != NZ_OK && status != NZ_ERR_INACCURATE)
        return status;
    if (is_blamed_on_factor(block, &state))
        return nz_fail(ctx, NZ_ERR_INACCURATE, "some equations are not met to working precision");
    if (status == NZ_OK || state.once_accurate != all_columns(block))
        return status;
    /* Aiming higher has spoilt answers that were good enough. */
    state.goal = nz_goal_for(solver, NZ_ALLOWED_ERROR, probe);
    return iterate(ctx, block, to, &state, outcome);
}

/* Decides whether the matrix is singular to working precision, when the probe has left doubt.
 *
 * Inverse iteration with the factor F gives the vector y that the equilibrated A shrinks most.
 * Refining y as a solution of A y = 0 multiplies it by I - F^-1 A, and ends in one of three ways:
 *
 *   A y is as small as rounding   y is a null vector, whatever the quality of F
 *   y dies away                   F is true to A: it has its inertia, and its condition
 *   neither                       F is too poor to say */
#include "solver/refine.h"

/* |A y| / (|A| |y|) in epsilons, for a null vector, and for one that a solve has blurred. */
#define NULL_RESIDUAL 4
#define NEARLY_NULL_RESIDUAL 500

/* y has died away when it is this share of what it was, and has halved at each later step. */
#define DIED_AWAY 1e-3
enum { LEAST_STEPS = 2, MOST_STEPS = 10 };

void nz_record_conditioning(nz_solver *solver, nz_conditioning conditioning, double condition)
{
    pthread_mutex_lock(&solver->lock);
    solver->conditioning = conditioning;
    solver->stats.condition = condition;
    pthread_mutex_unlock(&solver->lock);
}

nz_status nz_report_conditioning(nz_context *ctx, nz_solver *solver)
{
    if (solver->conditioning != NZ_NEARLY_SINGULAR)
        return NZ_OK;
    return nz_fail(
        ctx, NZ_NEAR_SINGULAR,
        "the matrix is singular to working precision: the solution may have no correct digit");
}

/* Brings a vector to a norm near 1, and gives the norm that it had. */
static nz_status normalize(nz_context *ctx, const nz_task *task, nz_dense y, bool conjugate,
                           double *norm)
{
    RETURN_IF_FAILED(nz_fetch_norm(ctx, y, &task->check->probe, norm));
    return ctx->backend->matrix->combine(ctx, nz_normalizer(*norm), y, conjugate, false, y);
}

/* Replaces the scaled vector y by F^-1 y or F^-T y. */
static nz_status apply_inverse(nz_context *ctx, const nz_task *task, nz_dense y, bool from_probe,
                               bool transposed)
{
    const nz_solver *solver = task->solver;
    const nz_plan *plan = &solver->plan;
    nz_permute_job job = {.vectors = nz_column_range(y, 0, !from_probe),
                          .order = transposed ? plan->col_order : plan->row_order,
                          .undo = nz_factors_unscaled(solver) ? solver->system.row_scale : NULL,
                          .work = task->space->part[NZ_WORK],
                          .narrow = solver->narrow,
                          .probe = from_probe,
                          .check = task->check};
    RETURN_IF_FAILED(ctx->backend->matrix->gather(ctx, &job));
    RETURN_IF_FAILED(ctx->backend->engine->solve(ctx, plan->factors, transposed, job.work, 1,
                                                 ctx->slice.skip, task->space->part[NZ_ENGINE]));
    job.vectors = y;
    job.order = transposed ? plan->row_order : plan->col_order;
    job.probe = false;
    return ctx->backend->matrix->scatter(ctx, &job);
}

/* Leaves F^-1 F^-H F^-1 times the probe, normalized and then unscaled, as the block's solution.
 * The growth in the last step is a lower bound on |F^-1|. */
static nz_status iterate_inverse(nz_context *ctx, const nz_columns *block, double *growth)
{
    const nz_task *task = block->task;
    const nz_plan *plan = &task->solver->plan;
    bool hermitian = nz_is_hermitian(plan->kind);
    double norm = 1;
    for (int step = 0; step < 3; step++) {
        double before = norm * nz_normalizer(norm);
        RETURN_IF_FAILED(apply_inverse(ctx, task, block->solution, step == 0,
                                       step == 1 && plan->kind == NZ_KIND_LU));
        RETURN_IF_FAILED(normalize(ctx, task, block->solution, step < 2 && !hermitian, &norm));
        *growth = norm / before;
    }
    nz_permute_job job = {.vectors = block->solution,
                          .order = plan->col_order,
                          .work = task->space->part[NZ_RESIDUAL],
                          .check = task->check};
    RETURN_IF_FAILED(ctx->backend->matrix->gather(ctx, &job));
    job.scale = nz_system_operand(&task->solver->system, NZ_OP_NONE).col_scale;
    return ctx->backend->matrix->scatter(ctx, &job);
}

static bool is_singular(const nz_system *system, double condition)
{
    return condition * nz_epsilon(system->type) * NULL_RESIDUAL >= 1;
}

/* For a y that has died. Its own rounding errors may have kept |A y| above that of a null vector,
 * so the growth under F^-1 counts too. But an unstable F makes growth of its own, which A y does
 * not bear out. */
static nz_conditioning weigh_growth(const nz_system *system, double growth, double *condition)
{
    double by_growth = system->found.rows.scaled_norm * growth;
    if (!is_singular(system, by_growth))
        return NZ_REGULAR;
    if (*condition * nz_epsilon(system->type) * NEARLY_NULL_RESIDUAL < 1)
        return NZ_UNEXAMINED;
    *condition = by_growth;
    return NZ_NEARLY_SINGULAR;
}

bool nz_examination_goes_on(const nz_system *system, nz_examination *state,
                            const nz_column_norms *y, int steps)
{
    if (steps == 0)
        *state = (nz_examination){state->growth, y->scaled_x, .condition = 1};
    if (!isfinite(y->scaled_x + y->scaled_residual) || state->first == 0)
        return false;
    /* Rounding alone is left of y, and that may have underflowed. */
    bool vanished = y->scaled_x <= 16 * nz_epsilon(system->type) * state->first;
    if (!vanished)
        state->condition = fmax(state->condition,
                                system->found.rows.scaled_norm * y->scaled_x / y->scaled_residual);
    if (is_singular(system, state->condition)) {
        state->conditioning = NZ_NEARLY_SINGULAR;
        return false;
    }
    bool halved = y->scaled_x <= state->previous / 2;
    if (vanished || (steps >= LEAST_STEPS && halved && y->scaled_x <= DIED_AWAY * state->first)) {
        state->conditioning = weigh_growth(system, state->growth, &state->condition);
        return false;
    }
    state->previous = y->scaled_x;
    return steps < MOST_STEPS && (steps <= LEAST_STEPS || halved);
}

static nz_status refine_to_zero(nz_context *ctx, const nz_columns *block, nz_examination *state)
{
    RETURN_IF_FAILED(nz_queue_residual(ctx, block, 0));
    for (int steps = 0;; steps++) {
        nz_column_norms y;
        RETURN_IF_FAILED(ctx->backend->download(ctx, &y, block->task->check->column, sizeof y));
        if (!nz_examination_goes_on(&block->task->solver->system, state, &y, steps))
            return NZ_OK;
        RETURN_IF_FAILED(nz_queue_correction(ctx, block, 1, 0));
    }
}

/* A null vector may be one only under a poor scaling, for want of a matching or by one; and where
 * inertia is reported, the pivots must be sound for its sake. */
static bool may_yet_prove_regular(const nz_solver *solver)
{
    const nz_factor_report *report = &solver->system.found.report;
    if (nz_never_pivots(solver, solver->plan.kind))
        return solver->narrow;
    return solver->narrow || !solver->effort.matched || nz_may_blame_scaling(solver) ||
           (solver->effort.searches == 0 &&
            (report->tiny > 0 ||
             (solver->plan.kind == NZ_KIND_LDLH && report->max_multiplier > 1e3)));
}

nz_status nz_examine(nz_context *ctx, nz_solver *solver, nz_workspace *space)
{
    nz_type type = solver->system.type;
    int32_t n = nz_system_rows(&solver->system);
    nz_dense zero = nz_constant_vector(ctx->device, type, n, space->part[NZ_ZERO]);
    nz_task task = {.solver = solver, .space = space, .check = space->part[NZ_CHECK]};
    nz_columns block = {&task, zero, nz_vector(ctx->device, type, n, space->part[NZ_PROBE])};
    nz_examination state = {0};
    RETURN_IF_FAILED(ctx->backend->zero(ctx, zero.data, nz_type_size(type)));
    RETURN_IF_FAILED(iterate_inverse(ctx, &block, &state.growth));
    RETURN_IF_FAILED(refine_to_zero(ctx, &block, &state));
    nz_conditioning conditioning = state.conditioning;
    if (conditioning == NZ_UNEXAMINED
            ? nz_can_escalate(solver)
            : conditioning == NZ_NEARLY_SINGULAR && may_yet_prove_regular(solver))
        return nz_fail(ctx, NZ_ERR_INACCURATE,
                       "this factor cannot tell the matrix from a singular one");
    nz_record_conditioning(solver, conditioning == NZ_REGULAR ? NZ_REGULAR : NZ_NEARLY_SINGULAR,
                           state.condition);
    return NZ_OK;
}

static nz_status probe(nz_context *ctx, nz_solver *solver, nz_workspace *space)
{
    nz_task task = {.solver = solver, .space = space, .check = space->part[NZ_CHECK]};
    nz_dense y = nz_vector(ctx->device, solver->system.type, nz_system_rows(&solver->system),
                           space->part[NZ_PROBE]);
    nz_goal goal = nz_goal_for(solver, NZ_AIMED_ERROR, true);
    nz_verdict verdict = {.worst_error = goal.epsilon * solver->system.found.report.max_multiplier};
    double norm;
    RETURN_IF_FAILED(apply_inverse(ctx, &task, y, true, false));
    RETURN_IF_FAILED(nz_fetch_norm(ctx, y, &task.check->probe, &norm));
    nz_judge_probe(&verdict, &goal, &solver->system.found.rows, norm);
    return verdict.doubtful ? nz_examine(ctx, solver, space) : NZ_OK;
}

static nz_status in_own_workspace(nz_context *ctx, nz_solver *solver,
                                  nz_status (*work)(nz_context *, nz_solver *, nz_workspace *))
{
    nz_workspace *space;
    RETURN_IF_FAILED(nz_workspace_acquire(ctx, solver, (nz_workspace_request){.cols = 1}, &space));
    nz_status status = work(ctx, solver, space);
    nz_workspace_release(solver, space);
    return status;
}

nz_status nz_examine_alone(nz_context *ctx, nz_solver *solver)
{
    return in_own_workspace(ctx, solver, nz_examine);
}

nz_status nz_probe_alone(nz_context *ctx, nz_solver *solver)
{
    return in_own_workspace(ctx, solver, probe);
}

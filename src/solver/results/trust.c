/* Tests whether a factor can be used as it is, without refinement. */
#include "matrix/steps.h"
#include "solver/refine.h"
#include "solver/results/determinant.h"
#include "solver/results/results.h"

/* In epsilons: the backward error of a good factor, what is not worth a costly search, and the most
 * that is ever put up with. */
#define AIMED_FACTOR_ERROR 50
#define FAIR_FACTOR_ERROR 500
#define ALLOWED_FACTOR_ERROR(type) (nz_is_single(type) ? 3e3 : 1e5)

/* One vector measures a forward error only roughly, so it must grow by this much to count. */
#define SUSPECT_GROWTH 100

/* With larger multipliers a single rounding can make all of the error, and one vector in a thousand
 * then misses it by a factor of a thousand. So several are tried. */
#define SUSPECT_MULTIPLIER 300
enum { SUSPECTS_TRIALS = 3 };

/* One correction of a random v, as a solution of A v = 0, leaves the residual (F - A) F^-1 A v. So
 * it measures all of the factor's error, where a random right-hand side would see only that along
 * the small singular vectors. What is left of v is the forward error. The condition probe rides
 * along. */
static nz_status measure_error(nz_context *ctx, nz_solver *solver, nz_workspace *space, int trial,
                               nz_check *check)
{
    const nz_system *system = &solver->system;
    int32_t n = nz_system_rows(system);
    nz_dense zero = nz_constant_vector(ctx->device, system->type, n, space->part[NZ_ZERO]);
    nz_task task = {.solver = solver, .space = space, .check = space->part[NZ_CHECK]};
    nz_columns block = {&task, zero,
                        nz_vector(ctx->device, system->type, n, space->part[NZ_PROBE])};
    nz_scale_entry_job random = {block.solution, nz_system_operand(system, NZ_OP_NONE).col_scale,
                                 .probe = true};
    RETURN_IF_FAILED(ctx->backend->zero(ctx, zero.data, nz_type_size(system->type)));
    RETURN_IF_FAILED(ctx->backend->zero(ctx, task.check->column, sizeof(nz_column_norms)));
    RETURN_IF_FAILED(NZ_RUN(ctx, ctx->device, nz_scale_entry, n, &random));
    nz_randomize_job another = {block.solution.data, system->type, trial};
    if (trial > 0)
        RETURN_IF_FAILED(NZ_RUN(ctx, ctx->device, nz_randomize, n, &another));
    RETURN_IF_FAILED(nz_queue_residual(ctx, &block, 0));
    RETURN_IF_FAILED(nz_queue_probed_correction(ctx, &block));
    return ctx->backend->download(ctx, check, task.check,
                                  offsetof(nz_check, column) + sizeof check->column[0]);
}

/* By how much more the scales may shrink an entry than the matrix's size calls for. */
static double excess_of_scaling(const nz_system *system)
{
    const nz_survey *rows = &system->found.rows;
    const nz_survey *columns = system->two_sided ? &system->found.columns : rows;
    return rows->inverse_scale * (columns->inverse_scale / rows->norm);
}

/* The forward error beyond which wide scales are doubted. A single solver knows what the error was
 * under its last matching, and so pays for a new one only when it has grown greatly. A member of a
 * batch would have to leave its plan, and is doubted later. */
static double unsuspicious_error(const nz_solver *solver)
{
    const nz_system *system = &solver->system;
    double epsilon = nz_epsilon(system->type);
    bool excessive = excess_of_scaling(system) > GREAT_CHANGE;
    double most = excessive || solver->makeshift || (system->room > 0 && solver->drifting)
                      ? ALLOWED_FACTOR_ERROR(system->type) * epsilon
                      : sqrt(epsilon);
    if (system->room > 0)
        return most;
    return fmin(most, fmax(FAIR_FACTOR_ERROR * epsilon, SUSPECT_GROWTH * solver->least_error));
}

/* Many scalings equilibrate a matrix. One that was found for other values may do so, and yet make a
 * well-conditioned matrix ill-conditioned, or hide errors that appear when it is undone. In a
 * matrix that is badly scaled itself, only the error gives such a scaling away. */
static bool is_blamed_on_scaling(const nz_solver *solver, double forward)
{
    const nz_system *system = &solver->system;
    return nz_may_renew_scaling(solver) &&
           fmax(excess_of_scaling(system), nz_system_spread(system)) > GREAT_CHANGE &&
           forward > unsuspicious_error(solver);
}

/* A good factor will do, unless its scales may be what magnifies its error. A middling one
 * will do if no pivoting can better it, or if that is costly or turned off and the matrix hardly
 * magnifies its error. */
static bool will_do(const nz_solver *solver, double backward, double forward)
{
    double epsilon = nz_epsilon(solver->system.type);
    double allowed = ALLOWED_FACTOR_ERROR(solver->system.type) * epsilon;
    bool has_remedy = nz_can_escalate(solver), fair = backward <= FAIR_FACTOR_ERROR * epsilon;
    bool harmless = fair || forward <= allowed;
    if (is_blamed_on_scaling(solver, forward))
        return false;
    if (backward <= AIMED_FACTOR_ERROR * epsilon)
        return forward <= sqrt(epsilon) || !has_remedy || !nz_may_blame_scaling(solver);
    if (solver->system.room > 0) /* any remedy would take the member out of its batch */
        return fair;
    if (has_remedy)
        return backward <= allowed && harmless && solver->stats.flops >= CHEAP_SEARCH_FLOPS;
    return backward <= allowed && (harmless || !solver->options.no_pivoting);
}

bool nz_passes_factor_test(const nz_solver *solver, const nz_check *check, nz_verdict *verdict)
{
    const nz_survey *a = &solver->system.found.rows;
    nz_goal goal = nz_goal_for(solver, NZ_AIMED_ERROR, true);
    double forward = check->column[0].scaled_x;
    *verdict =
        (nz_verdict){.worst_error = nz_backward_error(check->column[0].scaled_residual,
                                                      a->scaled_norm, nz_worse(forward, 1), 0)};
    nz_judge_probe(verdict, &goal, a, check->probe);
    return will_do(solver, verdict->worst_error, forward);
}

static nz_status judge_error(nz_context *ctx, nz_solver *solver, nz_workspace *space)
{
    nz_verdict verdict;
    nz_check check;
    int trial =
        solver->system.found.report.max_multiplier > SUSPECT_MULTIPLIER ? SUSPECTS_TRIALS : 1;
    do {
        RETURN_IF_FAILED(measure_error(ctx, solver, space, --trial, &check));
        if (!nz_passes_factor_test(solver, &check, &verdict))
            return nz_fail(
                ctx, NZ_ERR_INACCURATE,
                "the factors have a backward error of %.1e, which only a solve can refine",
                verdict.worst_error);
    } while (trial > 0);
    double forward = check.column[0].scaled_x;
    solver->least_error = solver->effort.matched ? forward : fmin(solver->least_error, forward);
    if (solver->conditioning != NZ_UNEXAMINED)
        return NZ_OK;
    if (verdict.doubtful)
        return nz_examine(ctx, solver, space);
    nz_record_conditioning(solver, NZ_REGULAR, verdict.condition);
    return NZ_OK;
}

/* Selected inversion multiplies the inverse by a column of L from both sides, so its rounding
 * errors grow with the square of a multiplier. Where the pivots are indefinite, the result need not
 * grow with them. That is judged as the backward error that would cause as much, but a small error
 * is not worth new pivots. */
static nz_status judge_inversion(nz_context *ctx, const nz_solver *solver)
{
    nz_type type = solver->system.type;
    double multiplier = solver->system.found.report.max_multiplier, epsilon = nz_epsilon(type);
    double forward = multiplier * multiplier * epsilon,
           backward = forward / fmax(solver->stats.condition, 1);
    bool fair = backward <= FAIR_FACTOR_ERROR * epsilon && forward <= sqrt(epsilon);
    if (fair || forward <= ALLOWED_FACTOR_ERROR(type) * epsilon ||
        will_do(solver, backward, forward))
        return NZ_OK;
    return nz_fail(ctx, NZ_ERR_INACCURATE,
                   "these pivots would give the inverse a relative error of about %.0e", forward);
}

/* After a search, a replaced pivot is within rounding of the true one. Under a makeshift scaling an
 * entry of a result can be tiny beside the others, and lose its digits unseen by any test vector.
 */
nz_status nz_test_factor(nz_context *ctx, nz_solver *solver, unsigned tests)
{
    if (solver->narrow || (solver->system.found.report.tiny > 0 && solver->effort.searches == 0))
        return nz_fail(ctx, NZ_ERR_INACCURATE, "the factors are only approximate");
    if (solver->makeshift && nz_may_renew_scaling(solver))
        return nz_fail(ctx, NZ_ERR_INACCURATE, "the scaling is that of other values");
    if (tests & NZ_TESTED) {
        nz_workspace *space;
        RETURN_IF_FAILED(
            nz_workspace_acquire(ctx, solver, (nz_workspace_request){.cols = 1}, &space));
        nz_status status = judge_error(ctx, solver, space);
        nz_workspace_release(solver, space);
        RETURN_IF_FAILED(status);
    }
    return tests & NZ_INVERTIBLE && solver->plan.kind != NZ_KIND_LU ? judge_inversion(ctx, solver)
                                                                    : NZ_OK;
}

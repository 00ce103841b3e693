/* The test of ../results/trust.c, for some members of a slice at once. */
#include "solver/batch/batch.h"
#include "solver/results/determinant.h"

/* One vector can miss by chance the error that a large multiplier makes, so several are tried. */
#define SUSPECT_MULTIPLIER 30
enum { SUSPECTS_TRIALS = 3 };

/* Makes y the probe vector, or the last residual brought near 1; either unscaled, as a solution is.
 * Then takes the residual of A y = 0. */
static nz_status next_vector(nz_context *ctx, const nz_columns *block, bool probe)
{
    const nz_task *task = block->task;
    nz_permute_job job = {.vectors = nz_column_range(block->solution, 0, !probe),
                          .order = task->solver->plan.col_order,
                          .work = task->space->part[NZ_WORK],
                          .probe = probe,
                          .correction = !probe,
                          .check = task->check};
    job.vectors.data = task->space->part[NZ_RESIDUAL];
    RETURN_IF_FAILED(ctx->backend->matrix->gather(ctx, &job));
    job.vectors = block->solution;
    job.scale = nz_system_operand(&task->solver->system, NZ_OP_NONE).col_scale;
    job.probe = job.correction = false;
    RETURN_IF_FAILED(ctx->backend->matrix->scatter(ctx, &job));
    return nz_queue_residual(ctx, block, 0);
}

/* Returns whether member k needs another trial. No number of them would clear a huge multiplier. */
static bool judge_trial(nz_crew *crew, int32_t k, int trial)
{
    nz_member_flags *flags = &crew->flags[k];
    const nz_system *system = &crew->window.system;
    nz_verdict verdict;
    nz_look_at(crew, k);
    double multiplier = system->found.report.max_multiplier;
    if (system->found.report.tiny > 0 || !(multiplier * sqrt(nz_epsilon(system->type)) <= 1) ||
        !nz_passes_factor_test(&crew->window, nz_crew_check(crew, k), &verdict)) {
        nz_move_on(crew->batch, flags);
        return false;
    }
    if (trial == 0 && !(*flags & NZ_CLEARED))
        nz_change(flags, NZ_DOUBTFUL, verdict.doubtful ? NZ_DOUBTFUL : NZ_CLEARED);
    return multiplier > SUSPECT_MULTIPLIER && trial + 1 < SUSPECTS_TRIALS;
}

/* Trial t starts from A^t times the probe vector. */
nz_status nz_test_slice(nz_crew *crew)
{
    for (int trial = 0;; trial++) {
        RETURN_IF_FAILED(nz_confine(crew));
        if (crew->live == 0)
            return nz_examine_slice(crew);
        nz_task task;
        nz_columns block;
        RETURN_IF_FAILED(nz_crew_null_problem(crew, 0, &task, &block));
        for (int power = 0; power <= trial; power++)
            RETURN_IF_FAILED(next_vector(&crew->ctx, &block, power == 0));
        RETURN_IF_FAILED(nz_queue_probed_correction(&crew->ctx, &block));
        RETURN_IF_FAILED(nz_read_checks(crew));
        FOR_SELECTED (k, crew)
            crew->skip[k] = !judge_trial(crew, k, trial);
    }
}

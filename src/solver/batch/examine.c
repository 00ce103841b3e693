/* The examination of ../condition.c, for all doubtful members of a slice at once. It can only clear
 * a member: whatever else it finds is left to a solver of the member's own to confirm. */
#include "solver/batch/batch.h"

/* Replaces y by F^-1 y or F^-H y, where y is kept unscaled, as a solution is. */
static nz_status apply_inverse(nz_context *ctx, const nz_columns *block, bool from_probe,
                               bool adjoint)
{
    const nz_task *task = block->task;
    const nz_plan *plan = &task->solver->plan;
    const double *scale = nz_system_operand(&task->solver->system, NZ_OP_NONE).col_scale;
    bool transposed = adjoint && plan->kind == NZ_KIND_LU;
    nz_permute_job job = {.vectors = nz_column_range(block->solution, 0, !from_probe),
                          .order = transposed ? plan->col_order : plan->row_order,
                          .undo = from_probe ? NULL : scale,
                          .conjugate = transposed || (adjoint && plan->kind == NZ_KIND_LDLT),
                          .work = task->space->part[NZ_WORK],
                          .probe = from_probe,
                          .check = task->check};
    RETURN_IF_FAILED(ctx->backend->matrix->gather(ctx, &job));
    RETURN_IF_FAILED(ctx->backend->engine->solve(ctx, plan->factors, transposed, job.work, 1,
                                                 ctx->slice.skip, task->space->part[NZ_ENGINE]));
    job.vectors = block->solution;
    job.order = transposed ? plan->row_order : plan->col_order;
    job.scale = scale;
    job.undo = NULL;
    job.probe = false;
    return ctx->backend->matrix->scatter(ctx, &job);
}

static nz_status measure(nz_crew *crew, const nz_columns *block)
{
    RETURN_IF_FAILED(nz_queue_residual(&crew->ctx, block, 0));
    return nz_read_checks(crew);
}

/* y is never normalized. It grows by the cube of the condition at most, which is within range for
 * any member that could be cleared. */
static nz_status iterate_inverse(nz_crew *crew, const nz_columns *block, nz_examination *states)
{
    RETURN_IF_FAILED(apply_inverse(&crew->ctx, block, true, false));
    RETURN_IF_FAILED(apply_inverse(&crew->ctx, block, false, true));
    RETURN_IF_FAILED(measure(crew, block));
    FOR_SELECTED (k, crew)
        states[k].previous = nz_crew_check(crew, k)->column[0].scaled_x;
    RETURN_IF_FAILED(apply_inverse(&crew->ctx, block, false, false));
    RETURN_IF_FAILED(measure(crew, block));
    FOR_SELECTED (k, crew)
        states[k].growth = nz_crew_check(crew, k)->column[0].scaled_x / states[k].previous;
    return NZ_OK;
}

static bool goes_on(nz_crew *crew, int32_t k, nz_examination *state, int steps)
{
    nz_member_flags *flags = &crew->flags[k];
    nz_look_at(crew, k);
    if (nz_examination_goes_on(&crew->window.system, state, nz_crew_check(crew, k)->column, steps))
        return true;
    if (state->conditioning != NZ_REGULAR) {
        *flags &= ~NZ_CLEARED;
        nz_move_on(crew->batch, flags);
        return false;
    }
    nz_change(flags, NZ_DOUBTFUL, NZ_CLEARED | NZ_HAS_CONDITION);
    crew->records[k].condition = (float)state->condition;
    crew->condition = fmax(crew->condition, state->condition);
    return false;
}

nz_status nz_examine_slice(nz_crew *crew)
{
    nz_context *ctx = &crew->ctx;
    RETURN_IF_FAILED(nz_confine_to(crew, nz_waiting(crew, NZ_HOLDS_FACTOR | NZ_DOUBTFUL)));
    if (crew->live == 0)
        return NZ_OK;
    nz_task task;
    nz_columns block;
    RETURN_IF_FAILED(nz_crew_null_problem(crew, sizeof(nz_examination), &task, &block));
    nz_examination *states = crew->notes.data;
    RETURN_IF_FAILED(iterate_inverse(crew, &block, states));
    for (int steps = 0;; steps++) {
        FOR_SELECTED (k, crew)
            crew->skip[k] = !goes_on(crew, k, &states[k], steps);
        RETURN_IF_FAILED(nz_confine(crew));
        if (crew->live == 0)
            return NZ_OK;
        RETURN_IF_FAILED(nz_queue_correction(ctx, &block, 1, 0));
        RETURN_IF_FAILED(nz_read_checks(crew));
    }
}

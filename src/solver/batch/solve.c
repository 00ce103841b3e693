/* Solves and refines for the members of a slice under a shared plan. */
#include "solver/batch/batch.h"

static nz_columns block_at(const nz_crew *crew, const nz_task *task, int64_t first)
{
    nz_dense b = nz_column_range(task->b, first, NZ_MIN(task->b.cols - first, NZ_MAX_WIDTH));
    size_t before = (size_t)(first * b.rows * crew->batch->room) * nz_type_size(b.type);
    char *solution = (char *)task->space->part[NZ_SOLUTION] + before;
    return (nz_columns){task, b, nz_crew_view(crew, b.type, b.rows, b.cols, solution)};
}

/* The device has one goal for all members, so it takes the strictest: that of wild scales. */
static nz_goal strictest_goal(nz_solver *window, bool probe)
{
    window->system.found.rows.scale = window->system.found.rows.inverse_scale = INFINITY;
    return nz_aimed_goal(window, probe);
}

/* Judges the first `width` columns, and copies the solutions that pass to `to`. */
static nz_status deliver(nz_crew *crew, const nz_columns *block, const nz_goal *goal, int width,
                         nz_dense to)
{
    const nz_task *task = block->task;
    return crew->ctx.backend->matrix->deliver(&crew->ctx, goal,
                                              nz_survey_for(task->solver->system.findings, task),
                                              width, task->check, block->solution, to);
}

static nz_status fetch_worst_verdict(nz_crew *crew, const nz_check *first, nz_verdict *verdict)
{
    nz_context *ctx = &crew->ctx;
    if (!ctx->slice.members)
        return ctx->backend->download(ctx, verdict, first, sizeof *verdict);
    RETURN_IF_FAILED(ctx->backend->zero(ctx, crew->worst, sizeof *verdict));
    RETURN_IF_FAILED(ctx->backend->matrix->worst(ctx, first, nz_check_bytes(ctx->slice.check_width),
                                                 sizeof *verdict, crew->worst));
    return ctx->backend->download(ctx, verdict, crew->worst, sizeof *verdict);
}

static void note_error(nz_crew *crew, int32_t k, double error, int steps)
{
    nz_note_error(crew->batch, crew->first + k, error, steps);
    crew->backward_error = fmax(crew->backward_error, error);
    crew->refinements = NZ_MAX(crew->refinements, steps);
}

/* Takes in the first verdicts, and leaves selected the members that are not done with the block. */
static void sort_out(nz_crew *crew, const nz_goal *goal, bool delivering)
{
    FOR_SELECTED (k, crew) {
        nz_member_flags *flags = &crew->flags[k];
        nz_verdict verdict = nz_crew_check(crew, k)->verdict;
        if (verdict.not_finite) {
            nz_blame(&crew->ctx, crew->batch, crew->first + k,
                     nz_fail(&crew->ctx, NZ_ERR_NOT_FINITE,
                             "the right-hand side holds NaN or infinity"));
            crew->skip[k] = true;
            continue;
        }
        if (goal->margin > 0 && !(*flags & NZ_CLEARED)) {
            nz_change(flags, NZ_DOUBTFUL, verdict.doubtful ? NZ_DOUBTFUL : NZ_CLEARED);
            crew->condition = fmax(crew->condition, verdict.doubtful ? 0 : verdict.condition);
        }
        if (!verdict.failing) {
            note_error(crew, k, verdict.backward_error, 0);
            nz_change(flags, delivering && nz_passes(goal, verdict) ? NZ_BUSY : 0, 0);
            crew->skip[k] = true;
        }
    }
}

/* Judges member k again by its own goal, and returns whether it wants another step. */
static bool review(nz_crew *crew, const nz_columns *block, int32_t k, int steps, uint32_t *active)
{
    int width = (int)block->b.cols;
    nz_refinement *states = crew->notes.data, *state = &states[k];
    nz_column_history *histories = (nz_column_history *)(states + crew->count);
    nz_check *check = nz_crew_check(crew, k);
    nz_look_at(crew, k);
    if (steps == 0)
        *state = (nz_refinement){nz_aimed_goal(&crew->window, false), check,
                                 .history = histories + (int64_t)k * width};
    check->verdict = (nz_verdict){0};
    for (int j = 0; j < width; j++)
        nz_judge_column(&check->verdict, &state->goal,
                        nz_survey_for(&crew->window.system.found, block->task), &check->column[j],
                        j);
    if (nz_wants_correction(block, state, steps)) {
        *active = crew->ctx.slice.members ? 0 : state->active;
        return true;
    }
    if (nz_is_refined(block, state))
        note_error(crew, k, check->verdict.backward_error, steps);
    else
        nz_move_on(crew->batch, &crew->flags[k]);
    return false;
}

static nz_status refine(nz_crew *crew, const nz_columns *block)
{
    nz_goal goal = strictest_goal(&crew->window, false);
    RETURN_IF_FAILED(nz_read_findings(crew));
    for (int steps = 0;; steps++) {
        uint32_t active = 0;
        FOR_SELECTED (k, crew)
            crew->skip[k] = !review(crew, block, k, steps, &active);
        RETURN_IF_FAILED(nz_confine(crew));
        if (crew->live == 0)
            return NZ_OK;
        RETURN_IF_FAILED(nz_queue_correction(&crew->ctx, block, active,
                                             NZ_MET_ERROR * nz_epsilon(block->b.type)));
        RETURN_IF_FAILED(deliver(crew, block, &goal, (int)block->b.cols,
                                 nz_column_range(block->solution, 0, 0)));
        RETURN_IF_FAILED(nz_read_checks(crew));
    }
}

static void accept_selected(nz_crew *crew, nz_verdict worst)
{
    nz_change_selected(crew, NZ_BUSY, NZ_CLEARED | NZ_IN_CHECK);
    crew->backward_error = fmax(crew->backward_error, worst.backward_error);
    crew->condition = fmax(crew->condition, worst.condition);
    crew->live = 0;
}

/* Spares the host the checks of the members that a GPU has delivered, and selects the others. */
static nz_status accept_delivered(nz_crew *crew, const nz_check *first)
{
    nz_verdict limits, worst;
    memset(&limits, 0xff, sizeof limits);
    limits.failing = limits.not_finite = limits.doubtful = 0;
    RETURN_IF_FAILED(
        nz_narrow_down(crew, &(nz_sieve){first, nz_check_bytes(crew->batch->check_width),
                                         sizeof limits, &limits, .keeps_beyond = false}));
    RETURN_IF_FAILED(fetch_worst_verdict(crew, first, &worst));
    accept_selected(crew, worst);
    return nz_confine_to(crew, nz_waiting(crew, NZ_HOLDS_FACTOR));
}

/* If this is the only block, a member that passes at once is delivered by the device. */
static nz_status solve_block(nz_crew *crew, const nz_columns *block, bool probe, bool only)
{
    nz_goal goal = strictest_goal(&crew->window, probe);
    nz_dense x = block->task->x;
    nz_verdict worst;
    RETURN_IF_FAILED(nz_queue_first_solve(&crew->ctx, block, probe));
    RETURN_IF_FAILED(
        deliver(crew, block, &goal, (int)block->b.cols, only ? x : nz_column_range(x, 0, 0)));
    RETURN_IF_FAILED(fetch_worst_verdict(crew, block->task->check, &worst));
    if (only && !worst.failing && !worst.doubtful) {
        accept_selected(crew, worst);
        return NZ_OK;
    }
    if (only && crew->ctx.device != NZ_CPU)
        RETURN_IF_FAILED(accept_delivered(crew, block->task->check));
    RETURN_IF_FAILED(nz_read_checks(crew));
    sort_out(crew, &goal, only);
    RETURN_IF_FAILED(refine(crew, block));
    return nz_confine_to(crew, nz_waiting(crew, NZ_HOLDS_FACTOR));
}

/* Nothing reaches a member's x before all of its b has been read and all columns have passed. */
static nz_status deliver_the_rest(nz_crew *crew, const nz_task *task)
{
    RETURN_IF_FAILED(nz_examine_slice(crew));
    RETURN_IF_FAILED(nz_confine_to(crew, nz_waiting(crew, NZ_HOLDS_FACTOR)));
    for (int64_t first = 0; first < task->b.cols && crew->live > 0; first += NZ_MAX_WIDTH) {
        nz_columns block = block_at(crew, task, first);
        RETURN_IF_FAILED(
            deliver(crew, &block, &(nz_goal){0}, 0, nz_column_range(task->x, first, block.b.cols)));
    }
    nz_change_selected(crew, NZ_BUSY, 0);
    return crew->ctx.backend->wait(&crew->ctx);
}

nz_status nz_solve_slice(nz_crew *crew)
{
    const nz_batch_job *job = crew->job;
    int64_t cols = job->b.cols;
    size_t notes =
        sizeof(nz_refinement) + (size_t)NZ_MIN(cols, NZ_MAX_WIDTH) * sizeof(nz_column_history);
    nz_task task;
    RETURN_IF_FAILED(nz_crew_task(crew, cols, notes, &task));
    task.op = job->op;
    task.b = nz_crew_part(crew, job->b);
    task.x = nz_crew_part(crew, job->x);
    RETURN_IF_FAILED(nz_confine_to(crew, nz_waiting(crew, NZ_HOLDS_FACTOR)));
    bool probe = nz_flags_among(
        crew, (nz_having){nz_waiting(crew, NZ_HOLDS_FACTOR).all, .none = NZ_CLEARED});
    for (int64_t first = 0; first < cols && crew->live > 0; first += NZ_MAX_WIDTH) {
        nz_columns block = block_at(crew, &task, first);
        RETURN_IF_FAILED(solve_block(crew, &block, probe && first == 0, cols <= NZ_MAX_WIDTH));
    }
    return crew->live > 0 ? deliver_the_rest(crew, &task) : NZ_OK;
}

/* The public solves. They share the solver's lock, and take it alone only to renew a factor that
 * will not do. */
#include "solver/refine.h"

#include <inttypes.h>

nz_status nz_check_operands(nz_context *ctx, const nz_csr *a, nz_type type, nz_op op, nz_dense b,
                            nz_dense x)
{
    RETURN_IF_FAILED(nz_check_op(ctx, op));
    RETURN_IF_FAILED(nz_check_input(ctx, b, "b"));
    RETURN_IF_FAILED(nz_check_output(ctx, x, "x"));
    int32_t rows = op == NZ_OP_NONE ? a->rows : a->cols,
            cols = op == NZ_OP_NONE ? a->cols : a->rows;
    if (b.rows != rows || x.rows != cols || b.cols != x.cols)
        return nz_fail(ctx, NZ_ERR_SHAPE,
                       "the matrix is %d by %d, but b is %" PRId64 " by %" PRId64 " and x %" PRId64
                       " by %" PRId64,
                       rows, cols, b.rows, b.cols, x.rows, x.cols);
    if (b.type != x.type || nz_is_single(b.type) != nz_is_single(type) ||
        nz_is_complex(b.type) < nz_is_complex(type))
        return nz_fail(ctx, NZ_ERR_TYPE, "the matrix is %s, but b is %s and x %s",
                       nz_type_name(type), nz_type_name(b.type), nz_type_name(x.type));
    return NZ_OK;
}

nz_status nz_check_solve(nz_context *ctx, const nz_solver *solver, nz_op op, nz_dense b, nz_dense x)
{
    RETURN_IF_FAILED(nz_check_device(ctx, solver));
    if (solver->stage <= NZ_STAGE_ANALYZED)
        return nz_fail(ctx, NZ_ERR_STATE,
                       "there is no factorization: none was made, or the last one failed");
    return nz_check_operands(ctx, &solver->system.structure.csr, solver->system.type, op, b, x);
}

static nz_status deliver_all(nz_context *ctx, const nz_task *task)
{
    for (int64_t first = 0; first < task->b.cols; first += NZ_MAX_WIDTH) {
        nz_columns block = nz_task_block(task, first);
        RETURN_IF_FAILED(nz_transfer(ctx, &task->space->staging, nz_block_result(&block),
                                     nz_block_destination(task, first)));
    }
    return ctx->backend->wait(ctx);
}

/* Nothing reaches x before all of b has been read and all of the solution has passed. */
static nz_status solve_task(nz_context *ctx, const nz_task *task, nz_outcome *total)
{
    nz_solver *solver = task->solver;
    bool direct = task->b.cols <= NZ_MAX_WIDTH && task->x.device == ctx->device;
    for (int64_t first = 0; first < task->b.cols; first += NZ_MAX_WIDTH) {
        nz_columns block = nz_task_block(task, first);
        bool probe = solver->conditioning == NZ_UNEXAMINED;
        nz_outcome outcome = {0};
        nz_status status = nz_refine(ctx, &block, probe,
                                     direct ? task->x : nz_column_range(task->x, 0, 0), &outcome);
        total->verdict.backward_error =
            nz_worse(total->verdict.backward_error, outcome.verdict.backward_error);
        total->refinements = NZ_MAX(total->refinements, outcome.refinements);
        total->delivered = outcome.delivered;
        RETURN_IF_FAILED(status);
        if (outcome.verdict.doubtful)
            RETURN_IF_FAILED(nz_examine(ctx, solver, task->space));
        else if (probe)
            nz_record_conditioning(solver, NZ_REGULAR, outcome.verdict.condition);
        if (first > 0)
            RETURN_IF_FAILED(nz_progress(ctx, "solve", (double)first / (double)task->b.cols));
    }
    if (!total->delivered)
        RETURN_IF_FAILED(deliver_all(ctx, task));
    return nz_report_conditioning(ctx, solver);
}

static nz_status solve_square(nz_context *ctx, nz_solver *solver, nz_op op, nz_dense b, nz_dense x,
                              double start)
{
    nz_task task;
    nz_outcome total = {0};
    RETURN_IF_FAILED(nz_task_begin(ctx, solver, op, b, x, false, &task));
    nz_status status = solve_task(ctx, &task, &total);
    pthread_mutex_lock(&solver->lock);
    task.space->busy = false;
    solver->stats.backward_error = total.verdict.backward_error;
    solver->stats.refinements = total.refinements;
    solver->stats.solve_ms = nz_now_ms() - start;
    if (status == NZ_OK)
        solver->usual_refinements = NZ_MAX(solver->usual_refinements, total.refinements);
    pthread_mutex_unlock(&solver->lock);
    return status;
}

/* The values outlive a lack of memory or a cancellation, so the next solve can try again. */
nz_status nz_renew_factor(nz_context *ctx, nz_solver *solver, int64_t generation)
{
    nz_status status = NZ_OK;
    if (solver->stage == NZ_STAGE_QUEUED && nz_settle_factorization(ctx, solver) == NZ_OK) {
        solver->stage = NZ_STAGE_FACTORED;
    } else if (solver->stage > NZ_STAGE_ANALYZED &&
               (solver->stage != NZ_STAGE_FACTORED || solver->generation == generation)) {
        solver->generation++;
        status = nz_factor_loaded(ctx, solver, solver->stage == NZ_STAGE_FACTORED);
        if (status == NZ_ERR_MEMORY || status == NZ_ERR_CANCELLED)
            solver->stage = NZ_STAGE_INTERRUPTED;
    }
    return status;
}

nz_status nz_solve_op(nz_context *ctx, nz_solver *solver, nz_op op, nz_dense b, nz_dense x)
{
    NZ_ENTER(ctx, solver);
    double start = nz_now_ms();
    for (;;) {
        pthread_rwlock_rdlock(&solver->factor_lock);
        if (solver->batch || x.batch > 1) {
            bool each_has_a_factor = solver->batch != NULL;
            pthread_rwlock_unlock(&solver->factor_lock);
            return (each_has_a_factor ? nz_solve_batch : nz_solve_side_by_side)(ctx, solver, op, b,
                                                                                x);
        }
        int64_t generation = solver->generation;
        nz_status status = nz_check_solve(ctx, solver, op, b, x);
        bool renew = status == NZ_OK && solver->stage != NZ_STAGE_FACTORED;
        if (status == NZ_OK && !renew && b.cols > 0 && !nz_is_empty(solver)) {
            status = solver->lstsq ? nz_lstsq_solve(ctx, solver, op, b, x)
                                   : solve_square(ctx, solver, op, b, x, start);
            renew = status == NZ_ERR_INACCURATE && !solver->lstsq && nz_can_escalate(solver);
        }
        if (status < NZ_ERR_INVALID)
            atomic_store_explicit(&solver->last_status, status, memory_order_relaxed);
        pthread_rwlock_unlock(&solver->factor_lock);
        if (!renew)
            return status;
        pthread_rwlock_wrlock(&solver->factor_lock);
        status = nz_renew_factor(ctx, solver, generation);
        pthread_rwlock_unlock(&solver->factor_lock);
        RETURN_IF_FAILED(status);
    }
}

nz_status nz_solve(nz_context *ctx, nz_solver *solver, nz_dense b, nz_dense x)
{
    return nz_solve_op(ctx, solver, NZ_OP_NONE, b, x);
}

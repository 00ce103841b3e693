/* Lays one call's right-hand sides out in blocks of the matrix's type. */
#include "solver/refine.h"

/* Real columns for each of the caller's. */
static int64_t parts_of(const nz_task *task)
{
    return task->x.type == task->solver->system.type ? 1 : 2;
}

nz_status nz_task_begin(nz_context *ctx, nz_solver *solver, nz_op op, nz_dense b, nz_dense x,
                        bool async, nz_task *task)
{
    nz_type type = solver->system.type;
    *task = (nz_task){.solver = solver, .op = op, .b = b, .x = x};
    nz_workspace_request request = {b.cols * parts_of(task),
                                    b.type != type || b.device != ctx->device, async};
    RETURN_IF_FAILED(nz_workspace_acquire(ctx, solver, request, &task->space));
    task->check = task->space->part[NZ_CHECK];
    if (!request.staged)
        return NZ_OK;
    void *staged = task->space->part[NZ_STAGED_B];
    bool split = b.type != type;
    task->b =
        (split ? nz_row_major : nz_column_major)(ctx->device, type, b.rows, request.cols, staged);
    nz_status status = nz_transfer(
        ctx, &task->space->staging, b,
        (split ? nz_row_major : nz_column_major)(ctx->device, b.type, b.rows, b.cols, staged));
    if (status != NZ_OK)
        nz_workspace_release(solver, task->space);
    return status;
}

nz_columns nz_task_block(const nz_task *task, int64_t first)
{
    nz_dense b = nz_column_range(task->b, first, NZ_MIN(task->b.cols - first, NZ_MAX_WIDTH));
    char *solution =
        (char *)task->space->part[NZ_SOLUTION] + (size_t)(first * b.rows) * nz_type_size(b.type);
    return (nz_columns){task, b, nz_row_major(b.device, b.type, b.rows, b.cols, solution)};
}

nz_dense nz_block_result(const nz_columns *block)
{
    nz_dense real = block->solution;
    return nz_row_major(real.device, block->task->x.type, real.rows,
                        real.cols / parts_of(block->task), real.data);
}

nz_dense nz_block_destination(const nz_task *task, int64_t first)
{
    int64_t parts = parts_of(task);
    return nz_column_range(task->x, first / parts,
                           NZ_MIN(task->b.cols - first, NZ_MAX_WIDTH) / parts);
}

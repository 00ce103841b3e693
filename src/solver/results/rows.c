/* The inverse on A's pattern from n solves, for where no factor of a bearable size holds it. Row i
 * of A^-1 solves A^T x = e_i. */
#include "matrix/steps.h"
#include "solver/results/results.h"

#include <nonzero/dense_ops.h>

/* Where each cell lies in the solutions for its block of rows, which are row-major. */
static nz_status place_cells(nz_context *ctx, const nz_csr *a, nz_pool *pool, int64_t **out)
{
    int64_t cells = a->start[a->rows], *place = nz_take(ctx, pool, cells, sizeof *place);
    *out = nz_take_on(ctx, pool, ctx->device, cells, sizeof *place);
    if (pool->failed)
        return nz_out_of_memory(ctx);
    for (int32_t i = 0; i < a->rows; i++)
        for (int64_t p = a->start[i]; p < a->start[i + 1]; p++)
            place[p] = (int64_t)a->col[p] * NZ_MAX_WIDTH + i % NZ_MAX_WIDTH;
    return ctx->backend->upload(ctx, *out, place, (size_t)cells * sizeof *place);
}

static nz_status solve_for_rows(nz_context *ctx, nz_solver *solver, int64_t first, int64_t count,
                                nz_dense x)
{
    RETURN_IF_FAILED(nz_clear(ctx, x));
    RETURN_IF_FAILED(nz_dense_fill(ctx, nz_real(1), nz_diagonal_of(nz_row_range(x, first, count))));
    x = nz_column_range(x, 0, count);
    return nz_solve_op(ctx, solver, NZ_OP_TRANSPOSE, x, x);
}

nz_status nz_invert_by_rows(nz_context *ctx, nz_solver *solver, nz_dense cells)
{
    const nz_csr *a = &solver->system.host;
    int64_t n = a->rows, *place;
    nz_status status, outcome = NZ_OK;
    nz_pool pool = {0};
    void *x = nz_take_on(ctx, &pool, ctx->device, n * NZ_MAX_WIDTH, nz_type_size(cells.type));
    TRY(place_cells(ctx, a, &pool, &place));
    for (int64_t first = 0; first < n; first += NZ_MAX_WIDTH) {
        int64_t count = NZ_MIN(n - first, NZ_MAX_WIDTH), begin = a->start[first];
        nz_copy_row_job job = {nz_vector(ctx->device, cells.type, n * NZ_MAX_WIDTH, x),
                               nz_row_range(cells, begin, a->start[first + count] - begin),
                               place + begin, .count = a->start[first + count] - begin};
        outcome = solve_for_rows(ctx, solver, first, count,
                                 nz_row_major(ctx->device, cells.type, n, NZ_MAX_WIDTH, x));
        TRY(outcome == NZ_NEAR_SINGULAR ? NZ_OK : outcome);
        TRY(NZ_RUN(ctx, ctx->device, nz_copy_row_entry, job.count, &job));
        TRY(nz_progress(ctx, "solve", (double)first / (double)n));
    }
    TRY(ctx->backend->wait(ctx));
done:
    nz_pool_free(&pool);
    return status == NZ_OK ? outcome : status;
}

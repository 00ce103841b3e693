/* Triangular solves: the checks, keeping the analysis, and reporting pivots. */
#include "core/scalar.h"
#include "core/triangular_ops.h"
#include "matrix/arrays.h"
#include "matrix/operands.h"

#include <inttypes.h>
#include <nonzero/triangular.h>
#include <string.h>

static nz_status check_options(nz_context *ctx, const nz_triangular_options *options)
{
    if (options->triangle != NZ_LOWER && options->triangle != NZ_UPPER)
        return nz_fail(ctx, NZ_ERR_INVALID, "the triangle must be NZ_LOWER or NZ_UPPER");
    if (options->asynchronous && !options->singular_row && !options->unit_diagonal)
        return nz_fail(ctx, NZ_ERR_INVALID, "an asynchronous solve needs singular_row");
    if (options->asynchronous && options->singular_row &&
        !ctx->backend->reaches(ctx, options->singular_row))
        return nz_fail(ctx, NZ_ERR_INVALID, "singular_row does not lie on the context's device");
    return nz_check_reserved(ctx, options->reserved, "nz_triangular_options");
}

static nz_status check_operands(nz_context *ctx, const nz_sparse *a, nz_dense b, nz_dense x)
{
    nz_pattern_info info = nz_pattern_describe(nz_sparse_pattern(a));
    nz_type type = nz_sparse_values(a).type;
    RETURN_IF_FAILED(nz_check_view(ctx, b, NZ_BATCHED, "B"));
    RETURN_IF_FAILED(nz_check_view(ctx, x, NZ_BATCHED | NZ_WRITTEN, "X"));
    if (b.type != type || x.type != type)
        return nz_fail(ctx, NZ_ERR_TYPE, "A is %s, but B is %s and X is %s", nz_type_name(type),
                       nz_type_name(b.type), nz_type_name(x.type));
    if (info.rows != info.cols || b.rows != info.rows || x.rows != b.rows || x.cols != b.cols)
        return nz_fail(ctx, NZ_ERR_SHAPE,
                       "A (%" PRId64 " by %" PRId64 ") must be square and fit B (%" PRId64
                       " by %" PRId64 ") and X (%" PRId64 " by %" PRId64 ")",
                       info.rows, info.cols, b.rows, b.cols, x.rows, x.cols);
    if (info.batch > 1)
        return nz_fail(ctx, NZ_ERR_SHAPE, "a batch of triangular systems must share its pattern");
    RETURN_IF_FAILED(nz_check_batch(ctx, nz_sparse_batch(a), nz_members(x), "A"));
    return nz_check_batch(ctx, nz_members(b), nz_members(x), "B");
}

static nz_status analyze(nz_context *ctx, const void *job, nz_pool *pool, void *plan)
{
    return ctx->backend->triangular->analyze(ctx, job, pool, plan);
}

static nz_status run(nz_context *ctx, nz_pattern *pattern, nz_op op, const nz_triangular_job *job)
{
    static const nz_plan_kind kind = {.size = sizeof(void *), .build = analyze};
    const nz_triangular_ops *ops = ctx->backend->triangular;
    int variant = 2 * (op != NZ_OP_NONE) + job->upper;
    void *plan = NULL;
    RETURN_IF_FAILED(nz_plan_get(ctx, nz_pattern_plans(pattern),
                                 (nz_plan_key){&kind, variant, ctx->device}, job, &plan));
    return ops->solve(ctx, job, *(const void **)plan);
}

/* A member that the mask skips needs no pivots. */
static nz_status refuse_member(nz_context *ctx, int64_t members, int64_t member, int64_t row)
{
    if (members == 1)
        return nz_fail(ctx, NZ_ERR_SINGULAR, "the pivot in row %" PRId64 " is zero or missing",
                       row);
    uint8_t skipped = 0;
    if (ctx->mask.skip)
        RETURN_IF_FAILED(
            nz_copy_bytes(ctx, NZ_CPU, &skipped, ctx->mask.device, ctx->mask.skip + member, 1));
    if (skipped)
        return NZ_OK;
    return nz_fail(ctx, NZ_ERR_SINGULAR,
                   "the pivot in row %" PRId64 " of member %" PRId64 " is zero or missing", row,
                   member);
}

/* Fetches the back end's findings, and turns the first into a status. */
static nz_status report_pivots(nz_context *ctx, const nz_triangular_job *job, int64_t *singular_row)
{
    enum { STEP = 2048 };
    nz_status status = NZ_OK;
    for (int64_t first = 0; first < job->a.batch; first += STEP) {
        int64_t own[STEP], count = NZ_MIN(STEP, job->a.batch - first);
        int64_t *rows = singular_row ? singular_row + first : own;
        RETURN_IF_FAILED(
            ctx->backend->download(ctx, rows, job->singular_row + first, count * sizeof *rows));
        for (int64_t k = 0; k < count && status == NZ_OK; k++)
            if (rows[k] >= 0)
                status = refuse_member(ctx, job->a.batch, first + k, rows[k]);
    }
    return status;
}

static nz_status solve(nz_context *ctx, const nz_triangular_options *options, const nz_sparse *a,
                       nz_triangular_job *job)
{
    nz_status status, pivots = NZ_OK;
    bool in_place = nz_same_view(job->b, job->x);
    nz_call call = nz_call_begin(ctx);
    TRY(nz_call_output(&call, &job->x, in_place || !job->unit));
    if (in_place)
        job->b = job->x;
    else
        TRY(nz_call_input(&call, &job->b));
    TRY(nz_call_sparse(&call, a, options->op, NZ_BY_BLOCKS, &job->a));

    job->room = call.room + 2 * job->x.rows * (int64_t)nz_type_size(job->x.type);
    bool waits = !job->unit && !options->asynchronous;
    if (options->asynchronous)
        job->singular_row = options->singular_row;
    else if (waits && !(job->singular_row = nz_scratch(ctx, job->a.batch, sizeof(int64_t))))
        TRY(nz_out_of_memory(ctx));
    TRY(run(ctx, nz_sparse_pattern(a), options->op, job));
    if (waits)
        pivots = report_pivots(ctx, job, options->singular_row);
    else if (options->singular_row && !options->asynchronous)
        memset(options->singular_row, 0xff, job->a.batch * sizeof(int64_t));
done:
    status = nz_call_end(&call, status); /* delivers the members that were solved */
    return status == NZ_OK ? pivots : status;
}

nz_status nz_triangular_solve(nz_context *ctx, const nz_triangular_options *options,
                              nz_scalar alpha, const nz_sparse *a, nz_dense b, nz_dense x)
{
    NZ_ENTER(ctx, options && a);
    RETURN_IF_FAILED(check_options(ctx, options));
    RETURN_IF_FAILED(nz_check_op(ctx, options->op));
    RETURN_IF_FAILED(check_operands(ctx, a, b, x));
    RETURN_IF_FAILED(nz_check_scalar(ctx, alpha, x.type, "alpha"));
    nz_triangular_job job = {
        .upper = (options->triangle == NZ_UPPER) == (options->op == NZ_OP_NONE),
        .unit = options->unit_diagonal,
        .alpha = alpha,
        .b = b,
        .x = x,
    };
    return solve(ctx, options, a, &job);
}

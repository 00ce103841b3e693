/* Checks the dense operations, and hands them to the back end. */
#include "core/dense_ops.h"
#include "core/scalar.h"
#include "matrix/operands.h"

#include <nonzero/dense_ops.h>

/* An input with the type of `model`, and a batch that suits it. */
static nz_status check_operand(nz_context *ctx, nz_dense view, int64_t rows, int64_t cols,
                               nz_dense model, const char *name)
{
    RETURN_IF_FAILED(nz_check_view(ctx, view, NZ_BATCHED, name));
    RETURN_IF_FAILED(nz_check_shape(ctx, view, rows, cols, name));
    RETURN_IF_FAILED(nz_check_type(ctx, view, model.type, name));
    return nz_check_batch(ctx, view.batch, nz_members(model), name);
}

static nz_status check_result(nz_context *ctx, nz_scalar alpha, nz_scalar beta, nz_dense result)
{
    RETURN_IF_FAILED(nz_check_view(ctx, result, NZ_WRITTEN | NZ_BATCHED, "the result"));
    RETURN_IF_FAILED(nz_check_scalar(ctx, alpha, result.type, "alpha"));
    return nz_check_scalar(ctx, beta, result.type, "beta");
}

static nz_status take_term(nz_call *call, nz_dense *term)
{
    if (!term->data)
        return NZ_OK;
    if (!nz_same_view(*term, call->output))
        return nz_call_input(call, term);
    *term = call->staged;
    return NZ_OK;
}

/* Readies the operands of Z = f(X, Y). An input may be absent, or be Z itself. */
static nz_status take_entrywise(nz_call *call, nz_dense *z, nz_dense *x, nz_dense *y)
{
    RETURN_IF_FAILED(nz_call_output(call, z, nz_same_view(*x, *z) || nz_same_view(*y, *z)));
    RETURN_IF_FAILED(take_term(call, x));
    RETURN_IF_FAILED(take_term(call, y));
    nz_line_up((nz_dense *[]){z, x, y}, 3);
    return NZ_OK;
}

static nz_status add(nz_context *ctx, nz_add_job job)
{
    if (nz_scalars_in(job.z) == 0)
        return NZ_OK;
    if (nz_scalar_is_zero(job.alpha)) /* Y moves up, so that only the first term is ever alone */
        job = (nz_add_job){job.z, job.y, .alpha = job.beta};
    if (nz_scalar_is_zero(job.alpha))
        job.x.data = NULL;
    if (nz_scalar_is_zero(job.beta))
        job.y.data = NULL;
    nz_status status;
    nz_call call = nz_call_begin(ctx);
    TRY(take_entrywise(&call, &job.z, &job.x, &job.y));
    TRY(ctx->backend->dense->add(ctx, &job));
done:
    return nz_call_end(&call, status);
}

nz_status nz_dense_add(nz_context *ctx, nz_scalar alpha, nz_dense x, nz_scalar beta, nz_dense y,
                       nz_dense z)
{
    NZ_ENTER(ctx, true);
    RETURN_IF_FAILED(check_result(ctx, alpha, beta, z));
    RETURN_IF_FAILED(check_operand(ctx, x, z.rows, z.cols, z, "X"));
    RETURN_IF_FAILED(check_operand(ctx, y, z.rows, z.cols, z, "Y"));
    return add(ctx, (nz_add_job){z, x, y, alpha, beta});
}

nz_status nz_dense_scale(nz_context *ctx, nz_scalar alpha, nz_dense x)
{
    NZ_ENTER(ctx, true);
    RETURN_IF_FAILED(check_result(ctx, alpha, alpha, x));
    return add(ctx, (nz_add_job){x, x, .alpha = alpha});
}

nz_status nz_dense_fill(nz_context *ctx, nz_scalar value, nz_dense x)
{
    NZ_ENTER(ctx, true);
    RETURN_IF_FAILED(check_result(ctx, nz_real(0), nz_real(0), x));
    RETURN_IF_FAILED(nz_check_scalar(ctx, value, x.type, "the value"));
    return add(ctx, (nz_add_job){x, .alpha = value});
}

static nz_status check_real(nz_context *ctx, nz_type type, const char *operation)
{
    if (nz_is_complex(type))
        return nz_fail(ctx, NZ_ERR_TYPE, "%s needs a real type, not %s", operation,
                       nz_type_name(type));
    return NZ_OK;
}

static nz_status map(nz_context *ctx, nz_map_job job)
{
    RETURN_IF_FAILED(nz_check_view(ctx, job.z, NZ_WRITTEN | NZ_BATCHED, "the result"));
    RETURN_IF_FAILED(check_operand(ctx, job.x, job.z.rows, job.z.cols, job.z, "X"));
    if (job.f < NZ_FUNCTION_ABS)
        RETURN_IF_FAILED(check_operand(ctx, job.y, job.z.rows, job.z.cols, job.z, "Y"));
    if (job.f == NZ_FUNCTION_MINIMUM || job.f == NZ_FUNCTION_MAXIMUM || job.f == NZ_FUNCTION_SQRT)
        RETURN_IF_FAILED(check_real(ctx, job.z.type, "this function"));
    if (nz_scalars_in(job.z) == 0)
        return NZ_OK;
    nz_status status;
    nz_call call = nz_call_begin(ctx);
    TRY(take_entrywise(&call, &job.z, &job.x, &job.y));
    TRY(ctx->backend->dense->map(ctx, &job));
done:
    return nz_call_end(&call, status);
}

nz_status nz_dense_combine(nz_context *ctx, nz_binary f, nz_dense x, nz_dense y, nz_dense z)
{
    NZ_ENTER(ctx, true);
    if ((unsigned)f > NZ_MAXIMUM)
        return nz_fail(ctx, NZ_ERR_INVALID, "%d is not an nz_binary", (int)f);
    return map(ctx, (nz_map_job){z, x, y, NZ_FUNCTION_PRODUCT + f});
}

nz_status nz_dense_map(nz_context *ctx, nz_unary f, nz_dense x, nz_dense z)
{
    NZ_ENTER(ctx, true);
    if ((unsigned)f > NZ_SQRT)
        return nz_fail(ctx, NZ_ERR_INVALID, "%d is not an nz_unary", (int)f);
    return map(ctx, (nz_map_job){z, x, .f = NZ_FUNCTION_ABS + f});
}

nz_status nz_dense_get(nz_context *ctx, nz_dense x, int64_t row, int64_t col, nz_scalar *value)
{
    NZ_ENTER(ctx, value);
    return nz_dense_copy(ctx, nz_submatrix(x, row, col, 1, 1),
                         nz_vector(NZ_CPU, NZ_COMPLEX128, 1, value));
}

nz_status nz_dense_set(nz_context *ctx, nz_dense x, int64_t row, int64_t col, nz_scalar value)
{
    return nz_dense_fill(ctx, value, nz_submatrix(x, row, col, 1, 1));
}

nz_status nz_dense_multiply(nz_context *ctx, nz_scalar alpha, nz_op op_a, nz_dense a, nz_op op_b,
                            nz_dense b, nz_scalar beta, nz_dense c)
{
    NZ_ENTER(ctx, true);
    RETURN_IF_FAILED(nz_check_op(ctx, op_a));
    RETURN_IF_FAILED(nz_check_op(ctx, op_b));
    a = op_a == NZ_OP_NONE ? a : nz_transposed(a);
    b = op_b == NZ_OP_NONE ? b : nz_transposed(b);
    RETURN_IF_FAILED(check_result(ctx, alpha, beta, c));
    RETURN_IF_FAILED(check_operand(ctx, a, c.rows, a.cols, c, "op(A)"));
    RETURN_IF_FAILED(check_operand(ctx, b, a.cols, c.cols, c, "op(B)"));
    if (nz_scalar_is_zero(alpha) || a.cols == 0 || nz_scalars_in(c) == 0)
        return add(ctx, (nz_add_job){c, c, .alpha = beta});
    bool conjugate_a = op_a == NZ_OP_ADJOINT && nz_is_complex(c.type);
    bool conjugate_b = op_b == NZ_OP_ADJOINT && nz_is_complex(c.type);
    nz_status status;
    nz_call call = nz_call_begin(ctx);
    TRY(nz_call_output(&call, &c, !nz_scalar_is_zero(beta)));
    TRY(nz_call_input(&call, &a));
    TRY(nz_call_input(&call, &b));
    nz_gemm_job job = {a, b, c, conjugate_a, conjugate_b, alpha, beta};
    if (c.cols > c.rows)
        job = nz_transposed_gemm(job);
    TRY(ctx->backend->dense->multiply(ctx, &job));
done:
    return nz_call_end(&call, status);
}

static nz_status reduce(nz_context *ctx, nz_reduce_job job, nz_scalar *result)
{
    nz_status status = NZ_OK;
    nz_scalar partial[NZ_MOST_PARTIALS], total = nz_reduce_nothing(job.kind);
    int count = 0;
    nz_call call = nz_call_begin(ctx);
    if (nz_scalars_in(job.x) > 0) {
        TRY(nz_call_input(&call, &job.x));
        if (job.y.data)
            TRY(nz_call_input(&call, &job.y));
        nz_line_up((nz_dense *[]){&job.x, &job.y}, 2);
        TRY(ctx->backend->dense->reduce(ctx, &job, partial, &count));
    }
    for (int k = 0; k < count; k++)
        total = nz_reduce_pair(job.kind, total, partial[k]);
    *result = total;
done:
    return nz_call_end(&call, status);
}

nz_status nz_dense_dot(nz_context *ctx, nz_dense x, nz_dense y, nz_scalar *dot)
{
    NZ_ENTER(ctx, dot);
    RETURN_IF_FAILED(nz_check_view(ctx, x, NZ_BATCHED, "X"));
    if (x.batch <= 1 && y.batch > 1)
        x = nz_batch(x, y.batch, 0);
    RETURN_IF_FAILED(check_operand(ctx, y, x.rows, x.cols, x, "Y"));
    return reduce(ctx, (nz_reduce_job){x, y, NZ_REDUCE_DOT, 1}, dot);
}

/* Where the plain sum of squares is out of range, the largest entry is scaled to about 1. */
static nz_status two_norm(nz_context *ctx, nz_dense x, double *norm)
{
    nz_scalar sum = {0, 0}, largest = {0, 0};
    nz_reduce_job job = {x, .kind = NZ_REDUCE_SQUARES, .scale = 1};
    RETURN_IF_FAILED(reduce(ctx, job, &sum));
    if (!nz_is_single(x.type) && (sum.re < 0x1p-900 || isinf(sum.re))) {
        RETURN_IF_FAILED(reduce(ctx, (nz_reduce_job){x, .kind = NZ_REDUCE_MAXIMUM}, &largest));
        job.scale = nz_normalizer(largest.re);
        if (largest.re > 0)
            RETURN_IF_FAILED(reduce(ctx, job, &sum));
    }
    *norm = sqrt(sum.re) / job.scale;
    return NZ_OK;
}

nz_status nz_dense_norm(nz_context *ctx, nz_dense x, nz_norm kind, double *norm)
{
    NZ_ENTER(ctx, norm);
    if ((unsigned)kind > NZ_NORM_MAX)
        return nz_fail(ctx, NZ_ERR_INVALID, "%d is not an nz_norm", (int)kind);
    RETURN_IF_FAILED(nz_check_view(ctx, x, NZ_BATCHED, "X"));
    if (kind == NZ_NORM_TWO)
        return two_norm(ctx, x, norm);
    nz_scalar result = {0, 0};
    nz_reduce_job job = {x, .kind = kind == NZ_NORM_ONE ? NZ_REDUCE_MODULI : NZ_REDUCE_MAXIMUM};
    RETURN_IF_FAILED(reduce(ctx, job, &result));
    *norm = result.re;
    return NZ_OK;
}

nz_status nz_dense_extreme(nz_context *ctx, nz_dense x, nz_extreme kind, double *value,
                           int64_t *row)
{
    NZ_ENTER(ctx, true);
    if ((unsigned)kind > NZ_LARGEST_MODULUS)
        return nz_fail(ctx, NZ_ERR_INVALID, "%d is not an nz_extreme", (int)kind);
    RETURN_IF_FAILED(nz_check_vector(ctx, x, x.rows, "X"));
    if (x.rows == 0)
        return nz_fail(ctx, NZ_ERR_SHAPE, "X is empty, and so has no extreme");
    if (kind != NZ_LARGEST_MODULUS)
        RETURN_IF_FAILED(check_real(ctx, x.type, "a comparison"));
    nz_scalar found = {0, 0};
    nz_reduce_job job = {
        x, .kind = kind == NZ_LARGEST_MODULUS ? NZ_REDUCE_FIND_MODULUS : NZ_REDUCE_FIND,
        .scale = kind == NZ_SMALLEST ? -1 : 1};
    RETURN_IF_FAILED(reduce(ctx, job, &found));
    if (value)
        *value = job.scale * found.re;
    if (row)
        *row = (int64_t)found.im;
    return NZ_OK;
}

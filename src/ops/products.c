/* Checks the products of sparse and dense matrices, and brings them all to one form. */
#include "core/product_ops.h"
#include "core/scalar.h"
#include "matrix/operands.h"

#include <inttypes.h>
#include <nonzero/products.h>

enum { ANY_DENSE = NZ_BATCHED | NZ_HALF };

static nz_dense transposed_if(bool condition, nz_dense view)
{
    return condition ? nz_transposed(view) : view;
}

typedef struct {
    int64_t rows, cols;
} shape;

static shape shape_of(nz_op op, int64_t rows, int64_t cols)
{
    return op == NZ_OP_NONE ? (shape){rows, cols} : (shape){cols, rows};
}

static nz_status check_shapes(nz_context *ctx, bool swap, shape a, shape b, shape c)
{
    shape left = swap ? b : a, right = swap ? a : b;
    if (left.cols == right.rows && left.rows == c.rows && right.cols == c.cols)
        return NZ_OK;
    return nz_fail(ctx, NZ_ERR_SHAPE,
                   "the factors are %" PRId64 " by %" PRId64 " and %" PRId64 " by %" PRId64
                   ", and C is %" PRId64 " by %" PRId64,
                   left.rows, left.cols, right.rows, right.cols, c.rows, c.cols);
}

static nz_status check_types(nz_context *ctx, nz_type a, nz_type b, nz_type c, bool a_may_be_real)
{
    bool promoted = a_may_be_real && nz_is_complex(c) && a == nz_make_type(false, nz_is_single(c));
    if (b == c && (a == c || promoted))
        return NZ_OK;
    return nz_fail(ctx, NZ_ERR_TYPE, "A is %s, B is %s and C is %s", nz_type_name(a),
                   nz_type_name(b), nz_type_name(c));
}

static nz_status check_settings(nz_context *ctx, const nz_product_options *options, nz_scalar alpha,
                                nz_scalar beta, nz_type type)
{
    RETURN_IF_FAILED(nz_check_reserved(ctx, options->reserved, "nz_product_options"));
    RETURN_IF_FAILED(nz_check_op(ctx, options->op_a));
    RETURN_IF_FAILED(nz_check_op(ctx, options->op_b));
    RETURN_IF_FAILED(nz_check_scalar(ctx, alpha, type, "alpha"));
    return nz_check_scalar(ctx, beta, type, "beta");
}

/* Replaces a view by scratch for `batch` members with contiguous rows `pitch` apart. */
static nz_status take_rows(nz_context *ctx, nz_dense *view, int64_t batch, int64_t pitch)
{
    int64_t count = 0;
    if (__builtin_mul_overflow(batch, view->rows * pitch, &count))
        count = INT64_MAX;
    void *data = nz_scratch(ctx, count, nz_type_size(view->type));
    *view = nz_row_major(ctx->device, view->type, view->rows, view->cols, data);
    view->row_stride = pitch;
    *view = nz_batch(*view, batch, batch > 1 ? view->rows * pitch : 0);
    return data ? NZ_OK : nz_out_of_memory(ctx);
}

/* With a pattern for each member the sparse matrix is block diagonal, so the members of a dense one
 * must be one tall matrix. */
static bool is_stackable(nz_dense view, int64_t members)
{
    return members == 1 || view.batch_stride == view.rows * view.row_stride;
}

static nz_dense stacked(nz_dense view, int64_t members)
{
    view.rows *= members;
    return members == 1 ? view : nz_member(view, 0);
}

static bool has_ready_rows(nz_dense view, int64_t alignment, bool is_vector)
{
    int64_t size = (int64_t)nz_type_size(view.type), pitch = view.row_stride * size;
    if (is_vector)
        return view.row_stride == 1;
    int64_t places = (intptr_t)view.data | pitch | view.batch_stride * size | view.cols * size;
    return (view.col_stride == 1 || view.cols == 1) && (places & (alignment - 1)) == 0 &&
           pitch >= 0 && pitch <= UINT32_MAX;
}

/* Gives an input the layout that nz_product_job promises, by a copy if it has another. */
static nz_status arrange_input(nz_context *ctx, const nz_product_job *job, nz_dense *view)
{
    int64_t members = job->a.rows.members, alignment = ctx->backend->products->row_alignment;
    bool is_vector = nz_is_vector_product(job);
    if (!has_ready_rows(*view, alignment, is_vector) || !is_stackable(*view, members)) {
        int64_t size = (int64_t)nz_type_size(view->type);
        int64_t pitch = is_vector ? 1 : nz_round_up(view->cols * size, alignment) / size;
        if (pitch * size > UINT32_MAX)
            return nz_fail(ctx, NZ_ERR_LIMIT, "a dense factor has 4 GiB for one sparse index");
        nz_dense given = *view;
        given.batch = NZ_MAX(given.batch, members);
        RETURN_IF_FAILED(take_rows(ctx, view, given.batch, pitch));
        if (pitch > view->cols) /* kernels read the padding, and a sampled product sums it */
            RETURN_IF_FAILED(
                ctx->backend->zero(ctx, view->data, given.batch * given.rows * pitch * size));
        RETURN_IF_FAILED(nz_queue_copy(ctx, given, *view));
    }
    *view = stacked(*view, members);
    return NZ_OK;
}

typedef struct {
    const void *plan;
    int64_t bytes;
    bool dropped; /* for want of room */
} sized_plan;

static nz_status build_plan(nz_context *ctx, const void *argument, nz_pool *pool, void *plan)
{
    const nz_product_job *job = argument;
    sized_plan *sized = plan;
    nz_status status;
    nz_pool made = {0};
    TRY(ctx->backend->products->plan(ctx, job, &made, &sized->plan));
    sized->bytes = (int64_t)nz_pool_bytes(&made, ctx->device);
    sized->dropped = sized->bytes > job->room;
    if (!sized->dropped)
        nz_pool_absorb(pool, &made);
done:
    if (made.last) /* kernels may still be writing there */
        (void)ctx->backend->wait(ctx);
    nz_pool_free(&made);
    return status;
}

/* What the operands and the result leave for a plan, with one member of the dense ones. */
static int64_t room_for_plan(const nz_call *call, const nz_product_job *job)
{
    const int64_t rows = job->b.rows + (int64_t)job->a.rows.csr.rows * job->a.rows.blocks.rows;
    return call->room + rows * job->b.cols * (int64_t)nz_type_size(job->b.type);
}

/* A call uses the plan only if it has room for it, whatever calls came before. If the first had
 * none, the first that has makes the plan again. */
static nz_status find_plan(const nz_call *call, const nz_sparse *a, bool transposed,
                           nz_product_job *job)
{
    static const nz_plan_kind kind = {.size = sizeof(sized_plan), .build = build_plan};
    nz_context *ctx = call->ctx;
    const int variant = ctx->backend->products->plan_variant(ctx, job);
    job->room = room_for_plan(call, job);
    for (int attempt = 0; attempt < 2 && variant != NZ_NO_PLAN; attempt++) {
        nz_plan_key key = {&kind, (int64_t)variant << 2 | attempt << 1 | transposed, ctx->device};
        void *kept = NULL;
        RETURN_IF_FAILED(nz_plan_get(ctx, nz_pattern_plans(nz_sparse_pattern(a)), key, job, &kept));
        const sized_plan *sized = kept;
        if (sized->bytes > job->room)
            break;
        if (!sized->dropped) {
            job->plan = sized->plan;
            break;
        }
    }
    return NZ_OK;
}

/* A batch of vectors is a matrix, for which A is read only once. */
static nz_dense side_by_side(nz_dense vectors)
{
    vectors.cols = vectors.batch;
    vectors.col_stride = vectors.batch_stride;
    return nz_member(vectors, 0);
}

static nz_status multiply_into_dense(nz_context *ctx, nz_product_job *job)
{
    int64_t members = job->a.rows.members;
    nz_dense c = job->c;
    if (!is_stackable(c, members)) {
        RETURN_IF_FAILED(take_rows(ctx, &job->c, members, c.cols));
        if (!nz_scalar_is_zero(job->beta))
            RETURN_IF_FAILED(nz_queue_copy(ctx, c, job->c));
    }
    nz_dense written = job->c;
    job->c = stacked(job->c, members);
    job->batch = nz_members(job->c);
    RETURN_IF_FAILED(ctx->backend->products->multiply(ctx, job));
    return written.data == c.data ? NZ_OK : nz_queue_copy(ctx, written, c);
}

static nz_status check_product(nz_context *ctx, const nz_product_options *options,
                               const nz_sparse *a, const nz_product_job *job)
{
    nz_pattern_info info = nz_pattern_describe(nz_sparse_pattern(a));
    nz_dense b = job->b, c = job->c;
    RETURN_IF_FAILED(nz_check_view(ctx, b, ANY_DENSE, "B"));
    RETURN_IF_FAILED(nz_check_view(ctx, c, ANY_DENSE | NZ_WRITTEN, "C"));
    RETURN_IF_FAILED(check_types(ctx, nz_sparse_values(a).type, b.type, c.type, true));
    RETURN_IF_FAILED(check_settings(ctx, options, job->alpha, job->beta, c.type));
    RETURN_IF_FAILED(nz_check_batch(ctx, nz_sparse_batch(a), nz_members(c), "A"));
    RETURN_IF_FAILED(nz_check_batch(ctx, nz_members(b), nz_members(c), "B"));
    return check_shapes(ctx, options->swap, shape_of(options->op_a, info.rows, info.cols),
                        shape_of(options->op_b, b.rows, b.cols), (shape){c.rows, c.cols});
}

/* A conjugated right factor costs nothing: x conj(y) = conj(conj(x) y). */
static void set_conjugation(nz_product_job *job, nz_op left, nz_op right)
{
    job->conjugate_sum = right == NZ_OP_ADJOINT;
    job->conjugate_left = (left == NZ_OP_ADJOINT) != job->conjugate_sum;
}

static const nz_product_options defaults;

nz_status nz_multiply(nz_context *ctx, const nz_product_options *options, nz_scalar alpha,
                      const nz_sparse *a, nz_dense b, nz_scalar beta, nz_dense c)
{
    NZ_ENTER(ctx, a);
    options = options ? options : &defaults;
    nz_product_job job = {.b = b, .c = c, .alpha = alpha, .beta = beta};
    RETURN_IF_FAILED(check_product(ctx, options, a, &job));
    if (c.rows == 0 || c.cols == 0)
        return NZ_OK;

    /* C = B A is C^T = A^T B^T. */
    bool transposed = (options->op_a != NZ_OP_NONE) != options->swap;
    job.b = transposed_if((options->op_b != NZ_OP_NONE) != options->swap, b);
    job.c = transposed_if(options->swap, c);
    set_conjugation(&job, options->op_a, options->op_b);

    nz_status status;
    nz_call call = nz_call_begin(ctx);
    TRY(nz_call_output(&call, &job.c, !nz_scalar_is_zero(beta)));
    TRY(nz_call_input(&call, &job.b));
    TRY(nz_call_sparse(&call, a, transposed ? NZ_OP_TRANSPOSE : NZ_OP_NONE,
                       ctx->backend->products->grain, &job.a));
    if (job.b.cols == 1 && job.b.batch > 2 && nz_sparse_batch(a) == 1)
        job.b = side_by_side(job.b), job.c = side_by_side(job.c);
    TRY(arrange_input(ctx, &job, &job.b));
    if (options->plan)
        TRY(find_plan(&call, a, transposed, &job));
    TRY(multiply_into_dense(ctx, &job));
done:
    return nz_call_end(&call, status);
}

static nz_status check_sampled(nz_context *ctx, const nz_product_options *options, nz_dense a,
                               nz_dense b, const nz_sparse *c)
{
    nz_pattern_info info = nz_pattern_describe(nz_sparse_pattern(c));
    RETURN_IF_FAILED(nz_check_view(ctx, a, ANY_DENSE, "A"));
    RETURN_IF_FAILED(nz_check_view(ctx, b, ANY_DENSE, "B"));
    RETURN_IF_FAILED(check_types(ctx, a.type, b.type, nz_sparse_values(c).type, false));
    RETURN_IF_FAILED(nz_check_batch(ctx, nz_members(a), nz_sparse_batch(c), "A"));
    RETURN_IF_FAILED(nz_check_batch(ctx, nz_members(b), nz_sparse_batch(c), "B"));
    return check_shapes(ctx, options->swap, shape_of(options->op_a, a.rows, a.cols),
                        shape_of(options->op_b, b.rows, b.cols), (shape){info.rows, info.cols});
}

nz_status nz_multiply_sampled(nz_context *ctx, const nz_product_options *options, nz_scalar alpha,
                              nz_dense a, nz_dense b, nz_scalar beta, nz_sparse *c)
{
    NZ_ENTER(ctx, c);
    options = options ? options : &defaults;
    RETURN_IF_FAILED(check_settings(ctx, options, alpha, beta, nz_sparse_values(c).type));
    RETURN_IF_FAILED(check_sampled(ctx, options, a, b, c));

    bool swap = options->swap;
    nz_op left = swap ? options->op_b : options->op_a, right = swap ? options->op_a : options->op_b;
    nz_product_job job = {.alpha = alpha, .beta = beta, .sampled = true};
    job.c = transposed_if(left != NZ_OP_NONE, swap ? b : a);
    job.b = transposed_if(right == NZ_OP_NONE, swap ? a : b);
    set_conjugation(&job, left, right);

    nz_status status;
    nz_call call = nz_call_begin(ctx);
    TRY(nz_call_result(&call, c, ctx->backend->products->grain, !nz_scalar_is_zero(beta), &job.a));
    if (job.a.rows.map.cells == 0)
        goto done;
    job.batch = job.a.batch;
    TRY(nz_call_input(&call, &job.b));
    TRY(nz_call_input(&call, &job.c));
    TRY(arrange_input(ctx, &job, &job.b));
    TRY(arrange_input(ctx, &job, &job.c));
    if (options->plan)
        TRY(find_plan(&call, c, false, &job));
    TRY(ctx->backend->products->multiply(ctx, &job));
done:
    return nz_call_end(&call, status);
}

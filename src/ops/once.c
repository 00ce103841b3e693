/* A product with a matrix that is used once. Anything that the back end cannot do on the caller's
 * own arrays goes through a pattern, and so does every fault, which gets its message there. */
#include "core/product_ops.h"
#include "core/scalar.h"
#include "core/scratch.h"
#include "matrix/indices.h"
#include "matrix/pattern.h"

#include <nonzero/products.h>

/* Sorting costs some six products with a vector, which a wide product repays, unless it is tiny. */
enum { MOST_COLUMNS = 24, FEW_ENTRIES = 1000 };

static bool is_plain_view(nz_context *ctx, nz_dense view, unsigned use)
{
    return view.batch <= 1 && !nz_is_half(view.type) && nz_check_view(ctx, view, use, "") == NZ_OK;
}

static bool is_plain_matrix(nz_context *ctx, const nz_indices *a, nz_dense values)
{
    return !nz_has_blocks(a->format) && a->triangle == NZ_BOTH && a->batch <= 1 && a->base == 0 &&
           a->device == NZ_CPU && a->entries > 0 && values.rows == a->entries && values.cols == 1 &&
           values.row_stride == 1 && is_plain_view(ctx, values, 0);
}

static bool are_plain_factors(nz_context *ctx, const nz_entries_job *job)
{
    const nz_dense b = job->b, c = job->c;
    const nz_type real = nz_make_type(false, nz_is_single(c.type));
    return is_plain_view(ctx, b, 0) && is_plain_view(ctx, c, NZ_WRITTEN) && b.type == c.type &&
           (job->values.type == c.type || job->values.type == real) &&
           (nz_is_complex(c.type) || (job->alpha.im == 0 && job->beta.im == 0)) &&
           b.rows == job->cols && c.rows == job->rows && b.cols == c.cols && b.cols > 0 &&
           (b.cols <= MOST_COLUMNS || job->values.rows <= FEW_ENTRIES);
}

static bool are_plain_options(nz_context *ctx, const nz_product_options *options)
{
    return !options->plan && (unsigned)options->op_a <= NZ_OP_ADJOINT &&
           (unsigned)options->op_b < NZ_OP_ADJOINT &&
           nz_check_reserved(ctx, options->reserved, "") == NZ_OK;
}

/* C = B A is C^T = A^T B^T. */
static void orient(nz_entries_job *job, const nz_product_options *options, const nz_indices *a)
{
    const bool turned = (options->op_a != NZ_OP_NONE) != options->swap;
    job->rows = turned ? a->cols : a->rows;
    job->cols = turned ? a->rows : a->cols;
    job->row = turned ? a->col : a->row;
    job->col = turned ? a->row : a->col;
    job->format = a->format == NZ_COO ? NZ_COO : (a->format == NZ_CSC) == turned ? NZ_CSR : NZ_CSC;
    job->wide = a->index_type == NZ_INT64;
    job->conjugate = options->op_a == NZ_OP_ADJOINT;
    job->b = (options->op_b != NZ_OP_NONE) != options->swap ? nz_turned(job->b) : job->b;
    job->c = options->swap ? nz_turned(job->c) : job->c;
}

/* Gives B rows without gaps, by a copy if need be. */
static nz_status pack_rows(nz_context *ctx, nz_dense *b)
{
    const nz_dense given = *b;
    if ((given.col_stride == 1 || given.cols == 1) && given.row_stride == given.cols)
        return NZ_OK;
    void *data = nz_scratch(ctx, given.rows * given.cols, nz_type_size(given.type));
    *b = nz_row_major(NZ_CPU, given.type, given.rows, given.cols, data);
    return data ? nz_queue_copy(ctx, nz_plain_view(given), nz_plain_view(*b))
                : nz_out_of_memory(ctx);
}

static nz_status multiply_as_given(nz_context *ctx, nz_entries_job *job, bool *faulty)
{
    nz_scratch_enter(ctx);
    nz_status status = pack_rows(ctx, &job->b);
    if (status == NZ_OK)
        status = ctx->backend->products->multiply_entries(ctx, job, faulty);
    nz_scratch_leave(ctx);
    return status;
}

static nz_status multiply_on_pattern(nz_context *ctx, const nz_product_options *options,
                                     nz_indices indices, const nz_entries_job *given)
{
    nz_status status;
    nz_sparse *a = NULL;
    indices.ownership = NZ_BORROW;
    TRY(nz_sparse_create(ctx, &indices, given->values, &a));
    TRY(nz_multiply(ctx, options, given->alpha, a, given->b, given->beta, given->c));
    TRY(ctx->backend->wait(ctx));
done:
    nz_sparse_destroy(a);
    return status;
}

nz_status nz_multiply_once(nz_context *ctx, const nz_product_options *options, nz_scalar alpha,
                           const nz_indices *a, nz_dense values, nz_dense b, nz_scalar beta,
                           nz_dense c)
{
    static const nz_product_options defaults;
    NZ_ENTER(ctx, a);
    RETURN_IF_FAILED(nz_check_indices(ctx, a));
    options = options ? options : &defaults;
    const nz_entries_job given = {.values = values, .b = b, .c = c, .alpha = alpha, .beta = beta};
    nz_entries_job job = given;
    orient(&job, options, a);
    if (ctx->backend->products->multiply_entries && !ctx->mask.skip &&
        are_plain_options(ctx, options) && is_plain_matrix(ctx, a, values) &&
        are_plain_factors(ctx, &job)) {
        bool faulty = false;
        RETURN_IF_FAILED(multiply_as_given(ctx, &job, &faulty));
        if (!faulty)
            return NZ_OK;
    }
    return multiply_on_pattern(ctx, options, *a, &given);
}

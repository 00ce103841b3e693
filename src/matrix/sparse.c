/* Sparse matrices: a pattern, and values that are owned or borrowed. */
#include "core/scalar.h"
#include "matrix/pattern.h"

#include <inttypes.h>

static nz_status check_values(nz_context *ctx, const nz_pattern *pattern, nz_dense values)
{
    const char *name = "the array of values";
    RETURN_IF_FAILED(nz_check_view(ctx, values, NZ_BATCHED | NZ_HALF, name));
    RETURN_IF_FAILED(nz_check_shape(ctx, values, pattern->info.entries, 1, name));
    if (values.batch > 1 && pattern->info.batch > 1)
        return nz_fail(ctx, NZ_ERR_SHAPE,
                       "members with a pattern each have their values in one vector, not a batch");
    return NZ_OK;
}

nz_status nz_check_sparse(nz_context *ctx, const nz_sparse *a)
{
    if (a->values.device != NZ_CPU && (ctx->device == NZ_CPU || ctx->gpu != a->gpu))
        return nz_fail(ctx, NZ_ERR_INVALID,
                       "the matrix lies neither in host memory nor on the context's device");
    return NZ_OK;
}

nz_status nz_check_whole(nz_context *ctx, const nz_sparse *c)
{
    if (c->pattern->mirrored)
        return nz_fail(ctx, NZ_ERR_INVALID, "a matrix that stores one triangle cannot be a result");
    return NZ_OK;
}

/* Owned values are allocated on `values.device`, with the shape of `values`. */
static nz_status allocate(nz_context *ctx, nz_pattern *pattern, nz_dense values,
                          nz_ownership ownership, nz_sparse **out)
{
    nz_pool pool = {0};
    nz_sparse *a = nz_take(ctx, &pool, 1, sizeof *a);
    if (ownership == NZ_COPY) {
        values = nz_packed_like(values, values.device, NULL);
        values.data =
            nz_take_on(ctx, &pool, values.device, nz_scalars_in(values), nz_type_size(values.type));
    }
    if (pool.failed) {
        nz_pool_free(&pool);
        return nz_out_of_memory(ctx);
    }
    *a = (nz_sparse){pool,      nz_pattern_share(pattern), nz_plain_view(values), ctx->gpu,
                     ownership, .plans = NZ_NO_PLANS};
    *out = a;
    return NZ_OK;
}

nz_status nz_sparse_allocate(nz_context *ctx, nz_pattern *pattern, nz_type type, int64_t batch,
                             nz_sparse **out)
{
    nz_dense values = nz_vector(ctx->device, type, pattern->info.entries, NULL);
    values.batch = batch;
    return allocate(ctx, pattern, values, NZ_COPY, out);
}

static nz_status copy_onto(nz_context *ctx, nz_pattern *pattern, nz_dense values, nz_device device,
                           nz_sparse **out)
{
    nz_status status;
    nz_sparse *a = NULL;
    nz_dense model = values;
    model.device = device;
    TRY(allocate(ctx, pattern, model, NZ_COPY, &a));
    TRY(nz_transfer(ctx, &a->staging, values, a->values));
    TRY(nz_backend_on(ctx, device)->wait(ctx));
    *out = a;
    a = NULL;
done:
    nz_sparse_destroy(a);
    return status;
}

nz_status nz_sparse_on_pattern(nz_context *ctx, nz_pattern *pattern, nz_dense values,
                               nz_ownership ownership, nz_sparse **out)
{
    NZ_ENTER(ctx, pattern && out);
    if (ownership != NZ_COPY && ownership != NZ_BORROW)
        return nz_fail(ctx, NZ_ERR_INVALID, "%d is not an nz_ownership", (int)ownership);
    RETURN_IF_FAILED(check_values(ctx, pattern, values));
    return ownership == NZ_COPY ? copy_onto(ctx, pattern, values, ctx->device, out)
                                : allocate(ctx, pattern, values, NZ_BORROW, out);
}

nz_status nz_sparse_create(nz_context *ctx, const nz_indices *indices, nz_dense values,
                           nz_sparse **out)
{
    NZ_ENTER(ctx, indices && out);
    nz_pattern *pattern = NULL;
    RETURN_IF_FAILED(nz_pattern_create(ctx, indices, &pattern));
    nz_status status = nz_sparse_on_pattern(ctx, pattern, values, indices->ownership, out);
    nz_pattern_destroy(pattern);
    return status;
}

nz_status nz_sparse_copy(nz_context *ctx, const nz_sparse *a, nz_device device, nz_sparse **out)
{
    NZ_ENTER(ctx, a && out);
    if (device != NZ_CPU && device != ctx->device)
        return nz_fail(ctx, NZ_ERR_INVALID,
                       "a copy goes to host memory or to the context's own device");
    RETURN_IF_FAILED(nz_check_sparse(ctx, a));
    nz_rows rows; /* a CPU context could not fetch them later */
    if (device == NZ_CPU)
        RETURN_IF_FAILED(
            nz_pattern_rows(ctx, a->pattern, device, a->pattern->by_columns, NZ_BY_BLOCKS, &rows));
    return copy_onto(ctx, a->pattern, a->values, device, out);
}

void nz_sparse_destroy(nz_sparse *a)
{
    if (!a)
        return;
    nz_plans_free(&a->plans);
    nz_pattern_destroy(a->pattern);
    nz_staging_free(&a->staging);
    nz_pool_free(&a->pool);
}

nz_status nz_check_like_values(nz_context *ctx, const nz_sparse *a, nz_dense view, int64_t batch)
{
    RETURN_IF_FAILED(nz_check_type(ctx, view, a->values.type, "the array of values"));
    if (nz_members(view) != batch)
        return nz_fail(ctx, NZ_ERR_SHAPE, "the values are a batch of %" PRId64 ", not of %" PRId64,
                       nz_members(view), batch);
    return NZ_OK;
}

nz_status nz_sparse_set_values(nz_context *ctx, nz_sparse *a, nz_dense values)
{
    NZ_ENTER(ctx, a);
    RETURN_IF_FAILED(check_values(ctx, a->pattern, values));
    RETURN_IF_FAILED(nz_check_like_values(ctx, a, values, a->values.batch));
    if (a->ownership == NZ_BORROW) {
        if (ctx->mask.skip && values.batch > 1 && !nz_same_view(values, a->values))
            return nz_fail(ctx, NZ_ERR_INVALID,
                           "a matrix borrows all members' values or none, so no mask can apply");
        a->values = nz_plain_view(values);
        a->gpu = ctx->gpu;
        return NZ_OK;
    }
    RETURN_IF_FAILED(nz_check_sparse(ctx, a));
    RETURN_IF_FAILED(nz_may_overlap(values, a->values)
                         ? nz_dense_copy(ctx, values, a->values)
                         : nz_transfer_masked(ctx, &a->staging, values, a->values));
    return nz_sparse_values_changed(ctx, a);
}

nz_status nz_sparse_values_changed(nz_context *ctx, nz_sparse *a)
{
    return nz_plans_refresh(ctx, &a->plans, a);
}

nz_pattern *nz_sparse_pattern(const nz_sparse *a)
{
    return a ? a->pattern : NULL;
}

nz_dense nz_sparse_values(const nz_sparse *a)
{
    nz_dense values = a ? a->values : (nz_dense){0};
    values.read_only |= a && a->ownership == NZ_COPY;
    return values;
}

int64_t nz_sparse_batch(const nz_sparse *a)
{
    return a->values.batch * a->pattern->info.batch;
}

nz_plans *nz_sparse_plans(const nz_sparse *a)
{
    return a->ownership == NZ_COPY ? (nz_plans *)&a->plans : NULL;
}

/* Sparse matrices: a pattern, and values that are owned or borrowed. */
#include "core/scalar.h"
#include "matrix/pattern.h"

static nz_status check_values(nz_context *ctx, const nz_pattern *pattern, nz_dense values)
{
    return nz_check_vector(ctx, values, pattern->entries, "the array of values");
}

static nz_status copy_values(nz_context *ctx, nz_sparse *a, nz_dense values)
{
    RETURN_IF_FAILED(nz_transfer(ctx, &a->staging, values, a->values));
    return a->values.device == NZ_CPU ? NZ_OK : ctx->backend->wait(ctx);
}

/* Copied values go to `device`. */
static nz_status create(nz_context *ctx, nz_pattern *pattern, nz_dense values,
                        nz_ownership ownership, nz_device device, nz_sparse **out)
{
    RETURN_IF_FAILED(check_values(ctx, pattern, values));
    nz_pool pool = {0};
    nz_sparse *a = nz_take(ctx, &pool, 1, sizeof *a);
    if (!a)
        return nz_out_of_memory(ctx);
    values.owner = NULL;
    *a = (nz_sparse){pool, nz_pattern_retain(pattern), values, .ownership = ownership};
    nz_status status = NZ_OK;
    if (ownership == NZ_COPY) {
        void *data = nz_take_on(ctx, &a->pool, device, values.rows, nz_type_size(values.type));
        a->values = nz_vector(device, values.type, values.rows, data);
        TRY(data ? copy_values(ctx, a, values) : nz_out_of_memory(ctx));
    }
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
    return create(ctx, pattern, values, ownership, ctx->device, out);
}

nz_status nz_sparse_create(nz_context *ctx, const nz_indices *indices, nz_dense values,
                           nz_sparse **out)
{
    NZ_ENTER(ctx, indices && out);
    nz_pattern *pattern = NULL;
    RETURN_IF_FAILED(nz_pattern_create(ctx, indices, &pattern));
    nz_status status = create(ctx, pattern, values, NZ_COPY, ctx->device, out);
    nz_pattern_destroy(pattern);
    return status;
}

nz_status nz_sparse_copy(nz_context *ctx, const nz_sparse *a, nz_device device, nz_sparse **out)
{
    NZ_ENTER(ctx, a && out);
    if (device != NZ_CPU && device != ctx->device)
        return nz_fail(ctx, NZ_ERR_INVALID,
                       "a copy goes to host memory or to the context's own device");
    return create(ctx, a->pattern, a->values, NZ_COPY, device, out);
}

void nz_sparse_destroy(nz_sparse *a)
{
    if (!a)
        return;
    nz_pattern_destroy(a->pattern);
    nz_staging_free(&a->staging);
    nz_pool_free(&a->pool);
}

static nz_status check_type(nz_context *ctx, const nz_sparse *a, nz_dense values)
{
    if (values.type != a->values.type)
        return nz_fail(ctx, NZ_ERR_TYPE, "the values are %s, but the matrix is %s",
                       nz_type_name(values.type), nz_type_name(a->values.type));
    return NZ_OK;
}

nz_status nz_sparse_set_values(nz_context *ctx, nz_sparse *a, nz_dense values)
{
    NZ_ENTER(ctx, a);
    RETURN_IF_FAILED(check_values(ctx, a->pattern, values));
    RETURN_IF_FAILED(check_type(ctx, a, values));
    if (a->ownership == NZ_BORROW) {
        a->values = values;
        a->values.owner = NULL;
        return NZ_OK;
    }
    if (nz_may_overlap(values, a->values))
        return nz_dense_copy(ctx, values, a->values);
    RETURN_IF_FAILED(nz_check_input(ctx, a->values, "the matrix"));
    return copy_values(ctx, a, values);
}

nz_pattern *nz_sparse_pattern(const nz_sparse *a)
{
    return a ? a->pattern : NULL;
}

nz_dense nz_sparse_values(const nz_sparse *a)
{
    return a ? a->values : (nz_dense){0};
}

/* Assembles on the device that holds the values. */
static nz_status assemble_into(nz_context *ctx, const nz_sparse *a, nz_dense values)
{
    nz_device device = a->values.device;
    const nz_backend *backend = device == NZ_CPU ? ctx->host : ctx->backend;
    nz_status status;
    nz_pool pool = {0};
    nz_structure structure;
    void *sums = nz_take_on(ctx, &pool, device, values.rows, nz_type_size(values.type));
    TRY(sums ? nz_pattern_structure(ctx, a->pattern, device, false, &structure)
             : nz_out_of_memory(ctx));
    TRY(backend->matrix->assemble(ctx, &structure.map, a->values, sums));
    TRY(nz_dense_copy(ctx, nz_vector(device, values.type, values.rows, sums), values));
done:
    nz_pool_free(&pool);
    return status;
}

nz_status nz_sparse_to_csr(nz_context *ctx, const nz_sparse *a, int64_t *row_start, int64_t *col,
                           nz_dense values)
{
    NZ_ENTER(ctx, a && row_start && (col || a->pattern->host.map.cells == 0));
    const nz_csr *csr = &a->pattern->host.csr;
    int64_t nnz = a->pattern->host.map.cells;
    RETURN_IF_FAILED(nz_check_input(ctx, a->values, "the matrix"));
    RETURN_IF_FAILED(nz_check_vector(ctx, values, nnz, "the array of values"));
    RETURN_IF_FAILED(check_type(ctx, a, values));
    RETURN_IF_FAILED(assemble_into(ctx, a, values));
    memcpy(row_start, csr->start, ((size_t)csr->rows + 1) * sizeof *row_start);
    for (int64_t p = 0; p < nnz; p++)
        col[p] = csr->col[p];
    return NZ_OK;
}

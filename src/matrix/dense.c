/* Dense matrices that the library owns. */
#include "matrix/dense.h"

#include "core/backend.h"

nz_status nz_dense_create(nz_context *ctx, nz_device device, nz_type type, int64_t rows,
                          int64_t cols, nz_dense *out)
{
    NZ_ENTER(ctx, out);
    nz_dense made = nz_column_major(device, type, rows, cols, NULL);
    RETURN_IF_FAILED(nz_check_description(ctx, made, NZ_HALF, "the new matrix"));
    const nz_backend *backend = nz_backend_on(ctx, device);
    nz_status status;
    nz_pool pool = {0};
    made.owner = nz_take(ctx, &pool, 1, sizeof pool);
    made.data = nz_take_on(ctx, &pool, device, rows * cols, nz_type_size(type));
    TRY(pool.failed ? nz_out_of_memory(ctx) : NZ_OK);
    TRY(backend->zero(ctx, made.data, (size_t)(rows * cols) * nz_type_size(type)));
    TRY(backend->wait(ctx));
    *(nz_pool *)made.owner = pool;
    *out = made;
    return NZ_OK;
done:
    nz_pool_free(&pool);
    return status;
}

nz_status nz_dense_resize(nz_context *ctx, nz_dense *dense, int64_t cols)
{
    NZ_ENTER(ctx, dense);
    if (!dense->owner)
        return nz_fail(ctx, NZ_ERR_INVALID, "only what nz_dense_create made can be resized");
    nz_status status;
    nz_dense made = {0};
    int64_t kept = cols < dense->cols ? cols : dense->cols;
    TRY(nz_dense_create(ctx, dense->device, dense->type, dense->rows, cols, &made));
    TRY(nz_dense_copy(ctx, nz_column_range(*dense, 0, kept), nz_column_range(made, 0, kept)));
    TRY(nz_backend_on(ctx, made.device)->wait(ctx));
    nz_dense old = *dense;
    *dense = made;
    made = old;
done:
    nz_dense_destroy(&made);
    return status;
}

void nz_dense_destroy(nz_dense *dense)
{
    if (!dense)
        return;
    if (dense->owner)
        nz_pool_free(dense->owner);
    *dense = (nz_dense){0};
}

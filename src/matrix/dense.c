/* Dense views: making and checking them. */
#include "matrix/dense.h"

#include "core/backend.h"
#include "core/scalar.h"

#include <inttypes.h>
#include <stdlib.h>

nz_dense nz_column_major(nz_device device, nz_type type, int64_t rows, int64_t cols,
                         const void *data)
{
    return (nz_dense){(void *)data, type, device, rows, cols, 1, rows, NULL, 1, 0};
}

nz_dense nz_row_major(nz_device device, nz_type type, int64_t rows, int64_t cols, const void *data)
{
    return (nz_dense){(void *)data, type, device, rows, cols, cols, 1, NULL, 1, 0};
}

nz_dense nz_vector(nz_device device, nz_type type, int64_t rows, const void *data)
{
    return nz_column_major(device, type, rows, 1, data);
}

bool nz_is_packed(nz_dense view)
{
    return (view.rows <= 1 || view.row_stride == 1) &&
           (view.cols <= 1 || view.col_stride == view.rows);
}

static nz_dense advanced(nz_dense view, int64_t scalars)
{
    if (view.rows > 0 && view.cols > 0)
        view.data = (char *)view.data + scalars * (int64_t)nz_type_size(view.type);
    view.owner = NULL;
    return view;
}

nz_dense nz_row_range(nz_dense view, int64_t first, int64_t count)
{
    view.rows = count;
    return advanced(view, first * view.row_stride);
}

nz_dense nz_column_range(nz_dense view, int64_t first, int64_t count)
{
    view.cols = count;
    return advanced(view, first * view.col_stride);
}

/* Whether `count` steps of `stride` scalars stay far inside the address space. */
static bool addressable(int64_t count, int64_t stride)
{
    const int64_t limit = (int64_t)1 << 56;
    int64_t span;
    return count < limit && !__builtin_mul_overflow(count - 1, stride, &span) && span < limit &&
           span > -limit;
}

static nz_status check_description(nz_context *ctx, nz_dense view, const char *name)
{
    if (!nz_type_size(view.type))
        return nz_fail(ctx, NZ_ERR_TYPE, "%s: %d is not a scalar type", name, (int)view.type);
    if (view.device != NZ_CPU && view.device != ctx->device)
        return nz_fail(ctx, NZ_ERR_INVALID,
                       "%s lies neither in host memory nor on the context's device", name);
    if (view.rows < 0 || view.cols < 0)
        return nz_fail(ctx, NZ_ERR_SHAPE, "%s is %" PRId64 " by %" PRId64, name, view.rows,
                       view.cols);
    if (view.rows > 0 && view.cols > 0 &&
        !(addressable(view.rows, view.row_stride) && addressable(view.cols, view.col_stride) &&
          addressable(view.rows + 1, view.cols)))
        return nz_fail(ctx, NZ_ERR_LIMIT, "%s: its shape and strides pass the address space", name);
    return NZ_OK;
}

nz_status nz_check_input(nz_context *ctx, nz_dense view, const char *name)
{
    RETURN_IF_FAILED(check_description(ctx, view, name));
    if (view.rows == 0 || view.cols == 0)
        return NZ_OK;
    if (!view.data)
        return nz_fail(ctx, NZ_ERR_INVALID, "%s: `data` is NULL", name);
    /* The host aligns a complex number as its parts; a GPU loads it whole. */
    nz_type unit = view.device == NZ_CPU ? nz_make_type(false, nz_is_single(view.type)) : view.type;
    if ((uintptr_t)view.data & (nz_type_size(unit) - 1))
        return nz_fail(ctx, NZ_ERR_INVALID, "%s is not aligned for %s", name,
                       nz_type_name(view.type));
    if (view.device != NZ_CPU && !ctx->backend->reaches(ctx, view.data))
        return nz_fail(ctx, NZ_ERR_INVALID, "%s is said to lie on the GPU, which cannot reach it",
                       name);
    return NZ_OK;
}

/* Two entries coincide if i row steps equal j column steps, for some i < rows and j < cols. */
static bool overlaps_itself(nz_dense view)
{
    if (view.rows == 0 || view.cols == 0)
        return false;
    if ((view.rows > 1 && view.row_stride == 0) || (view.cols > 1 && view.col_stride == 0))
        return true;
    if (view.rows == 1 || view.cols == 1)
        return false;
    int64_t down = llabs(view.row_stride), across = llabs(view.col_stride), divisor = down;
    for (int64_t other = across; other;) {
        int64_t remainder = divisor % other;
        divisor = other;
        other = remainder;
    }
    return across / divisor < view.rows && down / divisor < view.cols;
}

nz_status nz_check_output(nz_context *ctx, nz_dense view, const char *name)
{
    RETURN_IF_FAILED(nz_check_input(ctx, view, name));
    if (overlaps_itself(view))
        return nz_fail(ctx, NZ_ERR_INVALID, "%s: its strides make two entries share an address",
                       name);
    return NZ_OK;
}

nz_status nz_check_vector(nz_context *ctx, nz_dense view, int64_t rows, const char *name)
{
    RETURN_IF_FAILED(nz_check_input(ctx, view, name));
    if (view.rows != rows || view.cols != 1)
        return nz_fail(ctx, NZ_ERR_SHAPE,
                       "%s is %" PRId64 " by %" PRId64 ", not a vector of %" PRId64, name,
                       view.rows, view.cols, rows);
    return NZ_OK;
}

nz_status nz_dense_create(nz_context *ctx, nz_device device, nz_type type, int64_t rows,
                          int64_t cols, nz_dense *out)
{
    NZ_ENTER(ctx, out);
    nz_dense made = nz_column_major(device, type, rows, cols, NULL);
    RETURN_IF_FAILED(check_description(ctx, made, "the new matrix"));
    const nz_backend *backend = device == NZ_CPU ? ctx->host : ctx->backend;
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

void nz_dense_destroy(nz_dense *dense)
{
    if (!dense)
        return;
    if (dense->owner)
        nz_pool_free(dense->owner);
    *dense = (nz_dense){0};
}

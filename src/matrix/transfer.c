/* Copies of dense matrices, on one device and between the two. */
#include "core/matrix_ops.h"
#include "core/scalar.h"
#include "matrix/dense.h"

#include <inttypes.h>

nz_status nz_buffer_reserve(nz_context *ctx, nz_buffer *buffer, nz_device device, size_t bytes)
{
    if (buffer->data && bytes <= buffer->bytes)
        return NZ_OK;
    nz_buffer_free(buffer);
    buffer->data = nz_take_on(ctx, &buffer->pool, device, (int64_t)bytes, 1);
    if (!buffer->data) {
        nz_buffer_free(buffer);
        return nz_out_of_memory(ctx);
    }
    buffer->bytes = bytes;
    return NZ_OK;
}

void nz_buffer_free(nz_buffer *buffer)
{
    nz_pool_free(&buffer->pool);
    *buffer = (nz_buffer){0};
}

void nz_staging_free(nz_staging *staging)
{
    nz_buffer_free(&staging->on[NZ_CPU]);
    nz_buffer_free(&staging->on[NZ_CUDA]);
}

static size_t packed_bytes(nz_dense view)
{
    return (size_t)(view.rows * view.cols) * nz_type_size(view.type);
}

static nz_status copy_on_one_device(nz_context *ctx, nz_dense from, nz_dense to)
{
    const nz_backend *backend = to.device == NZ_CPU ? ctx->host : ctx->backend;
    return backend->matrix->combine(ctx, 1, from, false, false, to);
}

/* A packed matrix of the shape and type of `model`, in `staging`. */
static nz_status stage(nz_context *ctx, nz_staging *staging, nz_device device, nz_dense model,
                       nz_dense *out)
{
    RETURN_IF_FAILED(nz_buffer_reserve(ctx, &staging->on[device], device, packed_bytes(model)));
    *out = nz_column_major(device, model.type, model.rows, model.cols, staging->on[device].data);
    return NZ_OK;
}

nz_status nz_transfer(nz_context *ctx, nz_staging *staging, nz_dense from, nz_dense to)
{
    if (to.rows == 0 || to.cols == 0)
        return NZ_OK;
    if (from.device == to.device)
        return copy_on_one_device(ctx, from, to);
    nz_dense sent = from, received = to;
    if (!nz_is_packed(from)) {
        RETURN_IF_FAILED(stage(ctx, staging, from.device, from, &sent));
        RETURN_IF_FAILED(copy_on_one_device(ctx, from, sent));
    }
    if (!nz_is_packed(to) || to.type != from.type)
        RETURN_IF_FAILED(stage(ctx, staging, to.device, from, &received));
    RETURN_IF_FAILED((to.device == NZ_CPU ? ctx->backend->download : ctx->backend->upload)(
        ctx, received.data, sent.data, packed_bytes(sent)));
    return received.data == to.data ? NZ_OK : copy_on_one_device(ctx, received, to);
}

nz_status nz_bring_to_device(nz_context *ctx, nz_staging *staging, nz_dense view, nz_dense *out)
{
    *out = view;
    if (view.device == ctx->device)
        return NZ_OK;
    RETURN_IF_FAILED(stage(ctx, staging, ctx->device, view, out));
    return nz_transfer(ctx, staging, view, *out);
}

typedef struct {
    intptr_t first, past;
} extent;

static extent extent_of(nz_dense view)
{
    int64_t size = (int64_t)nz_type_size(view.type);
    int64_t down = (view.rows - 1) * view.row_stride, across = (view.cols - 1) * view.col_stride;
    return (extent){(intptr_t)view.data + (NZ_MIN(down, 0) + NZ_MIN(across, 0)) * size,
                    (intptr_t)view.data + (NZ_MAX(down, 0) + NZ_MAX(across, 0) + 1) * size};
}

bool nz_may_overlap(nz_dense a, nz_dense b)
{
    extent of_a = extent_of(a), of_b = extent_of(b);
    return a.device == b.device && of_a.first < of_b.past && of_b.first < of_a.past;
}

nz_status nz_dense_copy(nz_context *ctx, nz_dense from, nz_dense to)
{
    NZ_ENTER(ctx, true);
    RETURN_IF_FAILED(nz_check_input(ctx, from, "the source"));
    RETURN_IF_FAILED(nz_check_output(ctx, to, "the destination"));
    if (from.rows != to.rows || from.cols != to.cols)
        return nz_fail(ctx, NZ_ERR_SHAPE,
                       "cannot copy %" PRId64 " by %" PRId64 " to %" PRId64 " by %" PRId64,
                       from.rows, from.cols, to.rows, to.cols);
    if (nz_is_complex(from.type) && !nz_is_complex(to.type))
        return nz_fail(ctx, NZ_ERR_TYPE, "cannot copy complex values to real ones");
    if (to.rows == 0 || to.cols == 0)
        return NZ_OK;
    nz_status status;
    nz_staging staging = {0};
    nz_dense source = from;
    if (nz_may_overlap(from, to)) {
        TRY(stage(ctx, &staging, from.device, from, &source));
        TRY(copy_on_one_device(ctx, from, source));
    }
    TRY(nz_transfer(ctx, &staging, source, to));
    if (to.device != NZ_CPU)
        TRY(ctx->backend->wait(ctx));
done:
    nz_staging_free(&staging);
    return status;
}

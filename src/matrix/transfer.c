/* Copies of dense matrices, on one device and between the two. */
#include "core/dense_ops.h"
#include "core/scalar.h"
#include "core/scratch.h"
#include "matrix/arrays.h"
#include "matrix/dense.h"
#include "matrix/mask.h"
#include "matrix/steps.h"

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
    return (size_t)nz_scalars_in(view) * nz_type_size(view.type);
}

nz_status nz_queue_copy(nz_context *ctx, nz_dense from, nz_dense to)
{
    if (nz_scalars_in(to) == 0)
        return NZ_OK;
    nz_add_job job = {nz_plain_view(to), nz_plain_view(from), .alpha = {1, 0}};
    nz_line_up((nz_dense *[]){&job.z, &job.x}, 2);
    const nz_dense_ops *dense = nz_backend_on(ctx, to.device)->dense;
    if (from.type == to.type)
        return dense->add(ctx, &job);
    if (dense->convert && !nz_is_half(from.type) && !nz_is_half(to.type) &&
        nz_is_complex(from.type) == nz_is_complex(to.type))
        return dense->convert(ctx, &job);
    return NZ_RUN(ctx, to.device, nz_copy_entry, nz_scalars_in(to),
                  (&(nz_copy_entry_job){job.x, job.z}));
}

nz_status nz_clear(nz_context *ctx, nz_dense view)
{
    nz_copy_entry_job job = {.to = nz_runs_across(view) ? nz_transposed(view) : view};
    if (nz_is_packed(job.to))
        return nz_backend_on(ctx, view.device)->zero(ctx, view.data, packed_bytes(view));
    return NZ_RUN(ctx, view.device, nz_copy_entry, nz_scalars_in(view), &job);
}

/* A packed matrix of the shape and type of `model`, in `staging`. */
static nz_status stage(nz_context *ctx, nz_staging *staging, nz_device device, nz_dense model,
                       nz_dense *out)
{
    RETURN_IF_FAILED(nz_buffer_reserve(ctx, &staging->on[device], device, packed_bytes(model)));
    *out = nz_batch(
        nz_column_major(device, model.type, model.rows, model.cols, staging->on[device].data),
        nz_members(model), model.rows * model.cols);
    return NZ_OK;
}

nz_status nz_transfer(nz_context *ctx, nz_staging *staging, nz_dense from, nz_dense to)
{
    if (to.rows == 0 || to.cols == 0)
        return NZ_OK;
    if (nz_runs_across(to) && nz_runs_across(from)) {
        from = nz_transposed(from);
        to = nz_transposed(to);
    }
    if (from.device == to.device)
        return nz_queue_copy(ctx, from, to);
    nz_dense sent = from, received = to;
    if (!nz_is_packed(from)) {
        RETURN_IF_FAILED(stage(ctx, staging, from.device, from, &sent));
        RETURN_IF_FAILED(nz_queue_copy(ctx, from, sent));
    }
    if (!nz_is_packed(to) || to.type != from.type)
        RETURN_IF_FAILED(stage(ctx, staging, to.device, from, &received));
    RETURN_IF_FAILED(
        nz_copy_bytes(ctx, to.device, received.data, from.device, sent.data, packed_bytes(sent)));
    return received.data == to.data ? NZ_OK : nz_queue_copy(ctx, received, to);
}

nz_status nz_transfer_masked(nz_context *ctx, nz_staging *staging, nz_dense from, nz_dense to)
{
    if (!ctx->mask.skip)
        return nz_transfer(ctx, staging, from, to);
    nz_spared spared;
    nz_scratch_enter(ctx);
    nz_status status = nz_set_aside(ctx, to, &spared);
    if (status == NZ_OK)
        status = nz_transfer(ctx, staging, from, to);
    status = nz_put_back(ctx, &spared, status);
    nz_scratch_leave(ctx);
    return status;
}

nz_status nz_bring_to_device(nz_context *ctx, nz_staging *staging, nz_dense view, nz_dense *out)
{
    *out = view;
    if (view.device == ctx->device)
        return NZ_OK;
    RETURN_IF_FAILED(stage(ctx, staging, ctx->device, view, out));
    return nz_transfer(ctx, staging, view, *out);
}

nz_status nz_dense_copy(nz_context *ctx, nz_dense from, nz_dense to)
{
    NZ_ENTER(ctx, true);
    RETURN_IF_FAILED(nz_check_view(ctx, from, NZ_BATCHED | NZ_HALF, "the source"));
    RETURN_IF_FAILED(nz_check_view(ctx, to, NZ_WRITTEN | NZ_BATCHED | NZ_HALF, "the destination"));
    RETURN_IF_FAILED(nz_check_shape(ctx, from, to.rows, to.cols, "the source"));
    RETURN_IF_FAILED(nz_check_batch(ctx, from.batch, nz_members(to), "the source"));
    if (nz_is_complex(from.type) && !nz_is_complex(to.type))
        return nz_fail(ctx, NZ_ERR_TYPE, "cannot copy complex values to real ones");
    if (nz_same_view(from, to))
        return NZ_OK;
    from = nz_plain_view(from);
    from.batch = to.batch;
    nz_status status;
    nz_staging staging = {0};
    nz_dense source = from;
    if (nz_may_overlap(from, to)) {
        TRY(stage(ctx, &staging, from.device, from, &source));
        TRY(nz_queue_copy(ctx, from, source));
    }
    TRY(nz_transfer_masked(ctx, &staging, source, to));
    if (staging.on[NZ_CUDA].data)
        TRY(ctx->backend->wait(ctx));
done:
    nz_staging_free(&staging);
    return status;
}

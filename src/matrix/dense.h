/* Checks of dense views, and copies between devices. */
#pragma once

#include "core/memory.h"
#include "core/rows.h"

#include <nonzero/dense.h>

/* What an operation does with a view besides reading it, and what it accepts. */
enum { NZ_WRITTEN = 1, NZ_BATCHED = 2, NZ_HALF = 4 };

/* Whether the context may so use the view, which messages call `name`. */
nz_status nz_check_view(nz_context *ctx, nz_dense view, unsigned use, const char *name);
nz_status nz_check_shape(nz_context *ctx, nz_dense view, int64_t rows, int64_t cols,
                         const char *name);
nz_status nz_check_type(nz_context *ctx, nz_dense view, nz_type type, const char *name);

/* All of nz_check_view that does not concern `data`. */
nz_status nz_check_description(nz_context *ctx, nz_dense view, unsigned use, const char *name);

/* Refuses a coefficient that is not real, unless `type` is complex. */
nz_status nz_check_scalar(nz_context *ctx, nz_scalar scalar, nz_type type, const char *name);
nz_status nz_check_op(nz_context *ctx, nz_op op);

/* Whether an input of `members` matrices suits an output of `wanted`: as many, or one. */
nz_status nz_check_batch(nz_context *ctx, int64_t members, int64_t wanted, const char *name);

/* The same as nz_check_view, for one matrix of the four solver types. */
nz_status nz_check_input(nz_context *ctx, nz_dense view, const char *name);
nz_status nz_check_output(nz_context *ctx, nz_dense view, const char *name);

/* An input that is one column of `rows` entries. */
nz_status nz_check_vector(nz_context *ctx, nz_dense view, int64_t rows, const char *name);

static inline int64_t nz_scalars_in(nz_dense view)
{
    return view.rows * view.cols * nz_members(view);
}

/* Without an owner, with `batch` at least 1, and with `batch_stride` 0 if it is 1. */
static inline nz_dense nz_plain_view(nz_dense view)
{
    view.owner = NULL;
    view.batch = nz_members(view);
    view.batch_stride = view.batch > 1 ? view.batch_stride : 0;
    return view;
}

/* Whether the view is laid out as nz_column_major would, with one member after the other. */
bool nz_is_packed(nz_dense view);

/* Whether a row's entries lie closer together than a column's. */
bool nz_runs_across(nz_dense view);

/* A plain view without gaps, of the type, shape and batch of `model`, that runs the same way. */
nz_dense nz_packed_like(nz_dense model, nz_device device, void *data);

/* Restates plain views of one shape, for work entry by entry, so that the first runs down columns
 * that are as long as can be. Those without data are skipped. */
void nz_line_up(nz_dense *const *views, int count);

/* Whether the address ranges that two checked views span meet. */
bool nz_may_overlap(nz_dense a, nz_dense b);

/* Whether each entry of one checked view has the type and address of the same entry of the other.
 */
bool nz_same_view(nz_dense a, nz_dense b);

/* Queues a copy between checked views of one shape and batch, on one device, that do not overlap.
 */
nz_status nz_queue_copy(nz_context *ctx, nz_dense from, nz_dense to);

/* Queues zeros for a checked view, on the device where it lies. */
nz_status nz_clear(nz_context *ctx, nz_dense view);

/* Memory that is kept from call to call, and only grows. Start from {0}. */
typedef struct nz_buffer {
    nz_pool pool;
    void *data;
    size_t bytes;
} nz_buffer;

/* The contents are lost if it grows. A buffer always serves the same device. */
nz_status nz_buffer_reserve(nz_context *ctx, nz_buffer *buffer, nz_device device, size_t bytes);
void nz_buffer_free(nz_buffer *buffer);

/* Where a strided copy between devices is packed, by nz_device. */
typedef struct nz_staging {
    nz_buffer on[2];
} nz_staging;

void nz_staging_free(nz_staging *staging);

/* Copies between checked views that do not overlap. Host memory has been read or written on return;
 * work on the GPU is only queued. */
nz_status nz_transfer(nz_context *ctx, nz_staging *staging, nz_dense from, nz_dense to);

/* Gives `view` itself if it lies on the context's device, and else a copy there, in `staging`. */
nz_status nz_bring_to_device(nz_context *ctx, nz_staging *staging, nz_dense view, nz_dense *out);

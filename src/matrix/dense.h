/* Checks of dense views, and copies between devices. */
#pragma once

#include "core/memory.h"

#include <nonzero/dense.h>

/* Whether the context may read the view that messages call `name`, or also write it. */
nz_status nz_check_input(nz_context *ctx, nz_dense view, const char *name);
nz_status nz_check_output(nz_context *ctx, nz_dense view, const char *name);

/* An input that is one column of `rows` entries. */
nz_status nz_check_vector(nz_context *ctx, nz_dense view, int64_t rows, const char *name);

/* Whether the view is laid out as nz_column_major would. */
bool nz_is_packed(nz_dense view);

/* Whether the address ranges that two checked views span meet. */
bool nz_may_overlap(nz_dense a, nz_dense b);

nz_dense nz_row_range(nz_dense view, int64_t first, int64_t count);
nz_dense nz_column_range(nz_dense view, int64_t first, int64_t count);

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

/* Memory on the context's device that lasts for one call. The context keeps it for the next, so a
 * repeated call allocates nothing and can be captured in a CUDA graph. Work may still be queued on
 * it when it is given back, since the next user queues behind. */
#pragma once

#include "core/memory.h"

/* Aligned to 64 bytes at least; NULL if there is none. Only between nz_scratch_enter and
 * nz_scratch_leave, which may nest, and which nz_call_begin and nz_call_end include. */
void *nz_scratch(nz_context *ctx, int64_t count, size_t size);

void nz_scratch_enter(nz_context *ctx);
void nz_scratch_leave(nz_context *ctx);

/* Gives it all back to the heap. */
void nz_scratch_free(nz_context *ctx);

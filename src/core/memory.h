/* All memory comes from a context's heap, which counts it and enforces the limit. Each block keeps
 * its heap alive, so freeing needs no context. Allocation is safe from any thread. */
#pragma once

#include "core/context.h"

/* Makes a heap and, as its first block, a zeroed context that points to it. */
nz_context *nz_heap_create(const nz_context_options *options);

/* Host memory, aligned to 64 bytes; NULL if there is none. A count of 0 gives a valid block. */
void *nz_alloc(const nz_context *ctx, int64_t count, size_t size);
void *nz_alloc_zero(const nz_context *ctx, int64_t count, size_t size);
void nz_free(void *data);

/* Gives NZ_ERR_MEMORY, with a message about the request that was last refused. */
#define nz_out_of_memory(ctx) (nz_explain_refusal(ctx), NZ_ERR_MEMORY)
void nz_explain_refusal(nz_context *ctx);

/* Blocks that are freed together. Start from {0}, take what is needed, then look at `failed` once.
 * One thread at a time may use a pool. */
typedef struct nz_pool {
    struct nz_block *last;
    bool failed;
} nz_pool;

void *nz_take(const nz_context *ctx, nz_pool *pool, int64_t count, size_t size);
void *nz_take_zero(const nz_context *ctx, nz_pool *pool, int64_t count, size_t size);

/* Memory on `device`, which is NZ_CPU or the context's own. */
void *nz_take_on(const nz_context *ctx, nz_pool *pool, nz_device device, int64_t count,
                 size_t size);

/* Frees every block, and leaves the pool as new. The pool may lie in one of its own blocks. */
void nz_pool_free(nz_pool *pool);

/* Hands every block of `from` to `pool`, and leaves `from` as new. */
void nz_pool_absorb(nz_pool *pool, nz_pool *from);

/* The bytes that a pool holds on `device`. */
size_t nz_pool_bytes(const nz_pool *pool, nz_device device);

/* What the memory limit still allows on the context's device; SIZE_MAX without a limit. */
size_t nz_memory_left(const nz_context *ctx);

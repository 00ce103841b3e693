#include "core/scratch.h"

#include "core/backend.h"
#include "core/pages.h"
#include "core/scalar.h"

enum { ALIGNMENT = 256, SMALLEST_CHUNK = 4096 };

typedef struct nz_chunk {
    nz_pool pool; /* owns the struct and `data` */
    struct nz_chunk *next;
    char *data;
    size_t bytes, used;
    bool captured; /* a graph refers to it */
} nz_chunk;

/* Frees the chunks that nothing refers to, or all. Returns their bytes. */
static size_t free_chunks(nz_context *ctx, bool all)
{
    size_t bytes = 0;
    if (ctx->scratch)
        (void)ctx->backend->wait(ctx);
    for (nz_chunk **link = &ctx->scratch, *chunk; (chunk = *link);) {
        if (!all && (chunk->used || chunk->captured)) {
            link = &chunk->next;
            continue;
        }
        *link = chunk->next;
        bytes += chunk->bytes;
        nz_pool_free(&chunk->pool);
    }
    return bytes;
}

/* The new chunk replaces the idle ones, so that whatever fitted before still does. */
static nz_chunk *grow(nz_context *ctx, size_t bytes, bool capturing)
{
    size_t replaced = capturing ? 0 : free_chunks(ctx, false);
    bytes = NZ_MAX(NZ_MAX(bytes, replaced), SMALLEST_CHUNK);
    nz_pool pool = {0};
    nz_chunk *chunk = nz_take(ctx, &pool, 1, sizeof *chunk);
    char *data = nz_take_on(ctx, &pool, ctx->device, (int64_t)bytes, 1);
    if (!chunk || !data) {
        nz_pool_free(&pool);
        return NULL;
    }
    *chunk = (nz_chunk){.pool = pool, .data = data, .bytes = bytes};
    nz_chunk **link = &ctx->scratch;
    while (*link)
        link = &(*link)->next;
    return *link = chunk;
}

void *nz_scratch(nz_context *ctx, int64_t count, size_t size)
{
    const size_t too_many = (size_t)1 << 62;
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > too_many)
        bytes = too_many;
    bytes = (size_t)nz_round_up((int64_t)NZ_MAX(bytes, 1), ALIGNMENT);
    bool capturing = ctx->backend->capturing && ctx->backend->capturing(ctx);
    nz_chunk *chunk = ctx->scratch;
    while (chunk && chunk->bytes - chunk->used < bytes)
        chunk = chunk->next;
    if (!chunk && !(chunk = grow(ctx, bytes, capturing)))
        return NULL;
    chunk->captured |= capturing;
    chunk->used += bytes;
    return chunk->data + chunk->used - bytes;
}

void nz_scratch_enter(nz_context *ctx)
{
    ctx->scratch_users++;
}

void nz_scratch_leave(nz_context *ctx)
{
    if (--ctx->scratch_users == 0)
        for (nz_chunk *chunk = ctx->scratch; chunk; chunk = chunk->next)
            chunk->used = 0;
}

void nz_scratch_free(nz_context *ctx)
{
    free_chunks(ctx, true);
}

void nz_context_trim(nz_context *ctx)
{
    if (!ctx || !ctx->backend)
        return;
    nz_scratch_free(ctx);
    if (ctx->backend->trim)
        ctx->backend->trim(ctx);
    nz_heap_trim(ctx->heap);
}

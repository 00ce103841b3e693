#include "core/memory.h"

#include "core/backend.h"
#include "core/pages.h"
#include "core/processor.h"

#include <stdatomic.h>
#include <string.h>

#define NO_LIMIT ((size_t)PTRDIFF_MAX - 1)

/* The accounts of one device's memory. */
typedef struct {
    nz_allocator hooks;
    size_t limit;
    atomic_size_t bytes, peak_bytes;
    atomic_int_least64_t allocations;
} ledger;

/* It lives until the host's ledger is empty, which holds the context too. */
struct nz_heap {
    ledger on[2];   /* by nz_device */
    nz_pages pages; /* for the host, unless the caller has hooks */
    atomic_size_t refused_bytes;
    atomic_int refused_device;
};

/* Stands just before the data of a host block. A block on the GPU is an empty host block whose
 * header points to the GPU's memory. */
typedef struct nz_block {
    nz_heap *heap;
    void *base;
    size_t bytes;
    struct nz_block *previous; /* in its pool */
    void *gpu_data;
    size_t gpu_bytes;
    void *gpu_owner;
    void (*gpu_release)(void *owner, void *data, size_t bytes);
} nz_block;

static void destroy_heap(nz_heap *heap)
{
    const nz_allocator *hooks = &heap->on[NZ_CPU].hooks;
    nz_pages_trim(&heap->pages);
    hooks->release(hooks->user, heap, sizeof *heap);
}

/* Enters `bytes` in the ledger and gets them, from the hook or else from the back end. */
static void *acquire(const nz_context *ctx, nz_device device, size_t bytes, void **owner)
{
    ledger *book = &ctx->heap->on[device];
    void *data = NULL;
    if (bytes <= book->limit) {
        size_t total = atomic_fetch_add(&book->bytes, bytes) + bytes;
        if (total <= book->limit && book->hooks.allocate)
            data = book->hooks.allocate(book->hooks.user, bytes,
                                        device == NZ_CPU ? NULL : ctx->stream);
        else if (total <= book->limit && ctx->backend)
            data = ctx->backend->allocate(ctx, bytes, owner);
        if (data) {
            size_t peak = book->peak_bytes;
            while (peak < total && !atomic_compare_exchange_weak(&book->peak_bytes, &peak, total))
                continue;
            book->allocations++;
            return data;
        }
        book->bytes -= bytes;
    }
    ctx->heap->refused_bytes = bytes;
    ctx->heap->refused_device = device;
    return NULL;
}

/* count * size, or more than any ledger allows. */
static size_t bytes_of(int64_t count, size_t size)
{
    size_t bytes;
    bool overflow = __builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX;
    return overflow ? PTRDIFF_MAX : bytes;
}

static nz_block *header_of(void *data)
{
    return (nz_block *)data - 1;
}

void *nz_alloc(const nz_context *ctx, int64_t count, size_t size)
{
    size_t bytes = bytes_of(count, size) + sizeof(nz_block) + NZ_CACHE_LINE;
    char *base = acquire(ctx, NZ_CPU, bytes, NULL);
    if (!base)
        return NULL;
    char *data = base + sizeof(nz_block);
    data += -(uintptr_t)data % NZ_CACHE_LINE;
    *header_of(data) = (nz_block){.heap = ctx->heap, .base = base, .bytes = bytes};
    return data;
}

void *nz_alloc_zero(const nz_context *ctx, int64_t count, size_t size)
{
    void *data = nz_alloc(ctx, count, size);
    return data ? memset(data, 0, (size_t)count * size) : NULL;
}

void nz_free(void *data)
{
    if (!data)
        return;
    nz_block block = *header_of(data);
    ledger *host = &block.heap->on[NZ_CPU], *gpu = &block.heap->on[NZ_CUDA];
    if (block.gpu_data) {
        if (gpu->hooks.release)
            gpu->hooks.release(gpu->hooks.user, block.gpu_data, block.gpu_bytes);
        else
            block.gpu_release(block.gpu_owner, block.gpu_data, block.gpu_bytes);
        gpu->bytes -= block.gpu_bytes;
    }
    host->hooks.release(host->hooks.user, block.base, block.bytes);
    if (atomic_fetch_sub(&host->bytes, block.bytes) == block.bytes)
        destroy_heap(block.heap);
}

static void *adopt(nz_pool *pool, void *data)
{
    if (data) {
        header_of(data)->previous = pool->last;
        pool->last = header_of(data);
    } else {
        pool->failed = true;
    }
    return data;
}

void *nz_take(const nz_context *ctx, nz_pool *pool, int64_t count, size_t size)
{
    return adopt(pool, nz_alloc(ctx, count, size));
}

void *nz_take_zero(const nz_context *ctx, nz_pool *pool, int64_t count, size_t size)
{
    return adopt(pool, nz_alloc_zero(ctx, count, size));
}

void *nz_take_on(const nz_context *ctx, nz_pool *pool, nz_device device, int64_t count, size_t size)
{
    if (device == NZ_CPU)
        return nz_take(ctx, pool, count, size);
    if (!nz_take(ctx, pool, 0, 1))
        return NULL;
    nz_block *block = pool->last;
    size_t bytes = count > 0 && size > 0 ? bytes_of(count, size) : 1; /* CUDA gives NULL for none */
    block->gpu_data = acquire(ctx, device, bytes, &block->gpu_owner);
    block->gpu_bytes = block->gpu_data ? bytes : 0;
    block->gpu_release = ctx->backend->release;
    pool->failed |= !block->gpu_data;
    return block->gpu_data;
}

void nz_pool_free(nz_pool *pool)
{
    nz_block *block = pool->last;
    *pool = (nz_pool){0};
    while (block) {
        nz_block *previous = block->previous;
        nz_free(block + 1);
        block = previous;
    }
}

void nz_pool_absorb(nz_pool *pool, nz_pool *from)
{
    while (from->last) {
        nz_block *block = from->last;
        from->last = block->previous;
        adopt(pool, block + 1);
    }
    from->failed = false;
}

size_t nz_pool_bytes(const nz_pool *pool, nz_device device)
{
    size_t bytes = 0;
    for (const nz_block *block = pool->last; block; block = block->previous)
        bytes += device == NZ_CPU ? block->bytes : block->gpu_bytes;
    return bytes;
}

size_t nz_memory_left(const nz_context *ctx)
{
    const ledger *book = &ctx->heap->on[ctx->device];
    size_t used = book->bytes;
    if (book->limit == NO_LIMIT)
        return SIZE_MAX;
    return used < book->limit ? book->limit - used : 0;
}

void nz_explain_refusal(nz_context *ctx)
{
    size_t bytes = ctx->heap->refused_bytes;
    nz_device device = (nz_device)ctx->heap->refused_device;
    const char *place = device == NZ_CPU ? "host" : "GPU";
    const ledger *book = &ctx->heap->on[device];
    if (device != NZ_CPU && ctx->backend->capturing(ctx))
        nz_set_message(ctx, "no memory can be allocated during a capture: make the same call once "
                            "before it");
    else if (device == ctx->device && bytes > nz_memory_left(ctx))
        nz_set_message(ctx, "%zu more bytes of %s memory would pass the limit of %zu", bytes, place,
                       book->limit);
    else
        nz_set_message(ctx, "out of %s memory: %zu more bytes were refused", place, bytes);
}

nz_context *nz_heap_create(const nz_context_options *options)
{
    nz_allocator host = options->host_allocator;
    if (!host.allocate || !host.release)
        host = (nz_allocator){nz_pages_allocate, nz_pages_release, NULL};
    nz_heap *heap = host.allocate(host.user, sizeof *heap, NULL);
    if (!heap)
        return NULL;
    *heap = (nz_heap){
        .on = {{.hooks = host, .limit = NO_LIMIT},
               {.hooks = options->gpu_allocator, .limit = NO_LIMIT}},
        .pages = NZ_NO_PAGES,
    };
    if (host.allocate == nz_pages_allocate)
        heap->on[NZ_CPU].hooks.user = &heap->pages;
    nz_context *ctx = nz_alloc_zero(&(nz_context){.heap = heap}, 1, sizeof *ctx);
    if (!ctx) {
        destroy_heap(heap);
        return NULL;
    }
    ctx->heap = heap;
    if (options->memory_limit && options->memory_limit < PTRDIFF_MAX)
        heap->on[options->device == NZ_CUDA].limit = options->memory_limit;
    return ctx;
}

void nz_heap_trim(nz_heap *heap)
{
    nz_pages_trim(&heap->pages);
}

nz_memory_usage nz_context_memory(const nz_context *ctx, nz_device where)
{
    if (!ctx)
        return (nz_memory_usage){0};
    const ledger *book = &ctx->heap->on[where == NZ_CUDA];
    return (nz_memory_usage){book->bytes, book->peak_bytes, book->allocations};
}

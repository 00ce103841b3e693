#include "core/shipment.h"

#include "core/backend.h"
#include "core/parallel.h"

nz_status nz_copy_bytes(nz_context *ctx, nz_device to_device, void *to, nz_device from_device,
                        const void *from, size_t bytes)
{
    if (to_device == from_device)
        return nz_backend_on(ctx, to_device)->copy(ctx, to, from, bytes);
    return (to_device == NZ_CPU ? ctx->backend->download : ctx->backend->upload)(ctx, to, from,
                                                                                 bytes);
}

enum { PAGE = 4096 };

static void touch_pages(void *data, int64_t begin, int64_t end)
{
    for (int64_t page = begin; page < end; page++)
        ((volatile char *)data)[page * PAGE] = 0;
}

/* A download would take the faults of fresh pages one by one, and they cost more than the copy. */
void *nz_ship(nz_shipment *shipment, const void *array, int64_t count, size_t size)
{
    nz_context *ctx = shipment->ctx;
    if (!array || shipment->status != NZ_OK)
        return NULL;
    void *copy = nz_take_on(ctx, shipment->pool, shipment->to, count, size);
    int64_t pages = count * (int64_t)size / PAGE;
    if (copy && shipment->to == NZ_CPU && shipment->from != NZ_CPU)
        nz_parallel_for(ctx, pages, 64 * pages, touch_pages, copy);
    shipment->status =
        copy ? nz_copy_bytes(ctx, shipment->to, copy, shipment->from, array, (size_t)count * size)
             : nz_out_of_memory(ctx);
    return copy;
}

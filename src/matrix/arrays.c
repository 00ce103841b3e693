#include "matrix/arrays.h"

#include "core/parallel.h"
#include "core/scratch.h"

#include <inttypes.h>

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

nz_csr nz_ship_csr(nz_shipment *shipment, nz_csr csr, int64_t cells)
{
    csr.start = nz_ship(shipment, csr.start, (int64_t)csr.rows + 1, sizeof *csr.start);
    csr.col = nz_ship(shipment, csr.col, cells, sizeof *csr.col);
    return csr;
}

nz_status nz_peek(nz_context *ctx, nz_device device, const void *array, bool wide, int64_t k,
                  int64_t *value)
{
    int32_t narrow = 0;
    size_t size = wide ? sizeof *value : sizeof narrow;
    RETURN_IF_FAILED(nz_copy_bytes(ctx, NZ_CPU, wide ? (void *)value : &narrow, device,
                                   (const char *)array + (size_t)k * size, size));
    if (!wide)
        *value = narrow;
    return NZ_OK;
}

nz_status nz_count_sources(nz_context *ctx, nz_device device, const nz_entry_map *map,
                           int64_t *sources)
{
    *sources = map->cells;
    return map->start ? nz_peek(ctx, device, map->start, true, map->cells, sources) : NZ_OK;
}

nz_status nz_clear_findings(nz_context *ctx, nz_device device, nz_entry_findings *host,
                            nz_entry_findings **found)
{
    *host = (nz_entry_findings){0};
    *found = device == NZ_CPU ? host : nz_scratch(ctx, 1, sizeof *host);
    if (!*found)
        return nz_out_of_memory(ctx);
    return *found == host ? NZ_OK : ctx->backend->zero(ctx, *found, sizeof *host);
}

nz_status nz_fetch_findings(nz_context *ctx, nz_entry_findings *host,
                            const nz_entry_findings *found)
{
    return found == host ? NZ_OK : ctx->backend->download(ctx, host, found, sizeof *host);
}

nz_status nz_compress(nz_context *ctx, nz_device device, const nz_entries *in, nz_sorted *out)
{
    if (in->count >> nz_index_bits(in->cols))
        return nz_fail(ctx, NZ_ERR_LIMIT,
                       "%" PRId64 " entries in %" PRId32 " columns are too many to sort", in->count,
                       in->cols);
    return nz_backend_on(ctx, device)->formats->compress(ctx, in, out);
}

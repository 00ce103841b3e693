#include "matrix/arrays.h"

#include "core/scratch.h"

#include <inttypes.h>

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

/* Index arrays on either device, and the words that passes report in. */
#pragma once

#include "core/shipment.h"
#include "matrix/format_ops.h"

nz_csr nz_ship_csr(nz_shipment *shipment, nz_csr csr, int64_t cells);

/* Reads element k of an array of indices, and waits for the stream if it lies on the GPU. */
nz_status nz_peek(nz_context *ctx, nz_device device, const void *array, bool wide, int64_t k,
                  int64_t *value);

/* The length of map->source. */
nz_status nz_count_sources(nz_context *ctx, nz_device device, const nz_entry_map *map,
                           int64_t *sources);

/* Zeroed findings for passes on `device`: `host` itself, or scratch. nz_fetch_findings fills
 * `host`. */
nz_status nz_clear_findings(nz_context *ctx, nz_device device, nz_entry_findings *host,
                            nz_entry_findings **found);
nz_status nz_fetch_findings(nz_context *ctx, nz_entry_findings *host,
                            const nz_entry_findings *found);

/* The back end's `compress`, after a check of its limit. */
nz_status nz_compress(nz_context *ctx, nz_device device, const nz_entries *in, nz_sorted *out);

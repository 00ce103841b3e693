/* Copies of arrays from one device to another. */
#pragma once

#include "core/memory.h"

/* Copies from one device's memory to another's, or its own. Host memory is done with on return. */
nz_status nz_copy_bytes(nz_context *ctx, nz_device to_device, void *to, nz_device from_device,
                        const void *from, size_t bytes);

/* Copies that succeed or fail together. Look at `status` once, after the last. */
typedef struct nz_shipment {
    nz_context *ctx;
    nz_device from, to;
    nz_pool *pool;
    nz_status status;
} nz_shipment;

/* A NULL array stays NULL. */
void *nz_ship(nz_shipment *shipment, const void *array, int64_t count, size_t size);

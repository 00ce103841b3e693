/* How the threads of a dissection learn that it has failed or was cancelled. */
#pragma once

#include "core/context.h"

#include <omp.h>
#include <stdatomic.h>

typedef struct nz_watch {
    nz_context *ctx;
    int32_t total;
    atomic_int ordered; /* vertices, of the total */
    _Atomic nz_status status;
} nz_watch;

/* The first failure stands. */
static inline void nz_halt(nz_watch *watch, nz_status failure)
{
    nz_status none = NZ_OK;
    atomic_compare_exchange_strong(&watch->status, &none, failure);
}

/* Whether the work goes on. On the calling thread it also reports progress. */
static inline bool nz_proceed(nz_watch *watch)
{
    if (watch->status == NZ_OK && omp_get_thread_num() == 0 &&
        nz_progress(watch->ctx, "ordering", (double)watch->ordered / watch->total) != NZ_OK)
        nz_halt(watch, NZ_ERR_CANCELLED);
    return watch->status == NZ_OK;
}

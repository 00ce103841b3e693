/* Counting sorts in which each part of the input has its own cursors: stable, and without atomics.
 */
#pragma once

#include "core/scalar.h"
#include "matrix/format_ops.h"

typedef struct nz_distribution {
    nz_entries in;
    bool by_column; /* the input has offsets, and its columns are the buckets */
    int64_t parts, buckets;
    int64_t *cursor; /* parts by buckets + 1; the first of a part's is for row -1 */
    int64_t *start;  /* buckets + 1 */
} nz_distribution;

/* Scattered writes wait for memory one by one unless their lines are asked for ahead. */
enum { NZ_AHEAD = 16 };

static inline int64_t nz_entries_before(const nz_distribution *d, int64_t part)
{
    return NZ_MIN(d->in.count, part * nz_ceil_div(d->in.count, d->parts));
}

static inline int64_t *nz_cursors_of(const nz_distribution *d, int64_t part)
{
    return d->cursor + part * (d->buckets + 1) + 1;
}

/* Cuts the input into parts, counts, and sets `start` and the cursors. */
nz_status nz_prepare_buckets(nz_context *ctx, nz_distribution *d, nz_pool *cursors,
                             nz_pool *starts);

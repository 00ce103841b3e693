/* The two phases of a sparse product, by rows (Gustavson, 1978). A row is gathered in arrays that
 * span a window of its columns; one that is wider than that is split. */
#pragma once

#include "core/algebra_ops.h"

nz_status nz_cpu_product_structure(nz_context *ctx, const nz_terms *terms, nz_pool *pool,
                                   nz_symbolic_result *out);

/* About how many multiplications there are. */
int64_t nz_product_work(const nz_terms *terms);

enum { NZ_WIDEST_WINDOW = 1 << 21 }; /* of scalars */

/* Threads that each have a window of columns to work in. */
typedef struct nz_windows {
    int threads;
    int32_t width;
    int64_t ranges; /* into which the rows are best cut */
} nz_windows;

/* The widest windows, up to `widest`, and the most threads that the memory limit allows. */
nz_windows nz_fit_windows(const nz_context *ctx, int64_t work, int64_t widest,
                          double bytes_per_column);

/* Hands out ranges of [0, count) to numbered threads. With a `phase`, it reports progress and may
 * be cancelled. */
typedef void nz_numbered_body(void *job, int thread, int64_t begin, int64_t end);
nz_status nz_share_rows(nz_context *ctx, nz_windows team, int64_t count, const char *phase,
                        nz_numbered_body *body, void *job);

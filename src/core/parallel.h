/* Loops over ranges, threaded only where that pays. */
#pragma once

#include "core/context.h"

typedef void nz_range_body(void *job, int64_t begin, int64_t end);

/* How many threads a pass deserves that touches about `work` array elements. */
int nz_threads_for(const nz_context *ctx, int64_t work);

/* Calls `body` on ranges that cover [0, count), in any order and possibly at once. */
void nz_parallel_for(const nz_context *ctx, int64_t count, int64_t work, nz_range_body *body,
                     void *job);

/* Where part `part` of `parts` nearly equal ranges of `count` items starts. */
static inline int32_t nz_part_start(int32_t count, int part, int parts)
{
    return (int32_t)((int64_t)count * part / parts);
}

typedef struct nz_part {
    int index;
    int32_t begin, end;
} nz_part;

typedef void nz_part_body(void *job, nz_part part);

/* Calls `body` on each of those ranges, with a thread for each. Unlike nz_parallel_for, it cuts the
 * same way every time, so passes may hand each other results by part. */
void nz_for_parts(int parts, int32_t count, nz_part_body *body, void *job);

/* Gives each thread the same part of the range in every call, which it then finds in its own cache.
 * One that has finished helps with the ends of the others' parts. */
void nz_for_own_parts(int threads, int32_t count, nz_range_body *body, void *job);

/* Replaces counts[0..n) by their exclusive prefix sums, and sets counts[n] to the total. */
void nz_prefix_sums(int64_t *counts, int64_t n);

/* Lowers *shared to `value`, from any thread. */
void nz_atomic_min(int64_t *shared, int64_t value);

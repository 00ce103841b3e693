#include "core/parallel.h"

#include "core/processor.h"
#include "core/scalar.h"

#include <stdatomic.h>

/* Some ten microseconds of work, which is a few times what it costs to start a team. */
enum { LEAST_SHARED_WORK = 16000 };
/* Several ranges for each thread even out skewed rows. But what fits the threads' caches is better
 * given to the same thread every time. */
enum { RANGES_PER_THREAD = 8, CACHED_WORK = 400000 };

/* All or one: libgomp ends and restarts threads whenever two teams in a row differ in size. */
int nz_threads_for(const nz_context *ctx, int64_t work)
{
    return work < LEAST_SHARED_WORK ? 1 : ctx->threads;
}

void nz_parallel_for(const nz_context *ctx, int64_t count, int64_t work, nz_range_body *body,
                     void *job)
{
    int threads = nz_threads_for(ctx, work);
    if (threads == 1 || count < 2) {
        body(job, 0, count);
        return;
    }
    if (work < CACHED_WORK) {
        int64_t share = nz_ceil_div(count, threads);
#pragma omp parallel for num_threads(threads) schedule(static)
        for (int64_t begin = 0; begin < count; begin += share)
            body(job, begin, NZ_MIN(count, begin + share));
        return;
    }
    int64_t step = nz_ceil_div(count, (int64_t)threads * RANGES_PER_THREAD);
#pragma omp parallel for num_threads(threads) schedule(dynamic)
    for (int64_t begin = 0; begin < count; begin += step)
        body(job, begin, NZ_MIN(count, begin + step));
}

void nz_for_parts(int parts, int32_t count, nz_part_body *body, void *job)
{
    if (parts == 1) { /* even a team of one costs an allocation and a system call */
        body(job, (nz_part){0, 0, count});
        return;
    }
#pragma omp parallel for num_threads(parts)
    for (int k = 0; k < parts; k++)
        body(job, (nz_part){k, nz_part_start(count, k, parts), nz_part_start(count, k + 1, parts)});
}

enum { MOST_OWNERS = 64, STEPS = 6, SIXTEENTHS = 16 };

typedef struct {
    _Alignas(2 * NZ_CACHE_LINE) atomic_int steps;
} claim;

/* The steps shrink, so that there are few and yet all threads end together. */
static void take_step(int parts, int32_t count, int part, int step, nz_range_body *body, void *job)
{
    static const int before[STEPS + 1] = {0, 8, 11, 13, 14, 15, SIXTEENTHS};
    body(job, nz_part_start(count, part * SIXTEENTHS + before[step], parts * SIXTEENTHS),
         nz_part_start(count, part * SIXTEENTHS + before[step + 1], parts * SIXTEENTHS));
}

void nz_for_own_parts(int threads, int32_t count, nz_range_body *body, void *job)
{
    if (threads == 1) {
        body(job, 0, count);
        return;
    }
    const int parts = NZ_MIN(threads, MOST_OWNERS);
    claim claimed[MOST_OWNERS];
    for (int k = 0; k < parts; k++)
        atomic_init(&claimed[k].steps, 1);
#pragma omp parallel for num_threads(threads)
    for (int own = 0; own < threads; own++) {
        if (own < parts)
            take_step(parts, count, own, 0, body, job);
        for (int turn = 0; turn < parts; turn++) {
            const int part = (own + turn) % parts;
            atomic_int *steps = &claimed[part].steps;
            for (int step; atomic_load_explicit(steps, memory_order_relaxed) < STEPS &&
                           (step = atomic_fetch_add(steps, 1)) < STEPS;)
                take_step(parts, count, part, step, body, job);
        }
    }
}

void nz_prefix_sums(int64_t *counts, int64_t n)
{
    int64_t total = 0;
    for (int64_t i = 0; i < n; i++) {
        int64_t count = counts[i];
        counts[i] = total;
        total += count;
    }
    counts[n] = total;
}

void nz_atomic_min(int64_t *shared, int64_t value)
{
    int64_t seen = __atomic_load_n(shared, __ATOMIC_RELAXED);
    while (value < seen && !__atomic_compare_exchange_n(shared, &seen, value, true,
                                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

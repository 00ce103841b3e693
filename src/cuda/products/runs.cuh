/* Where rows differ much in length, the lanes across the slab take an equal run of a tile's items,
 * whichever rows those are in. */
#pragma once

#include "cuda/products/tiles.cuh"

/* A place among a tile's items. */
struct milestone {
    int row, entry;
};

DEVICE milestone milestone_at(const tile &t, const uint16_t *start, int item)
{
    item = min(item, t.entries + t.rows);
    const int row = first_at_least(0, t.rows, item, [=](int i) { return start[i + 1] + i; });
    return {row, item - row};
}

/* Sums the terms between two milestones, with as many loads in flight however short the rows are.
 * Calls `close` for each row that ends there, and returns the sum of what follows the last. */
template <typename X, typename A, typename Close>
DEVICE sums<X> sum_run(const term<A, 1> *terms, const uint16_t *start, milestone from, milestone to,
                       const char *b, unsigned pitch, Close close)
{
    enum { AT_ONCE = 4 };
    sums<X> sum = {};
    int row = from.row, end = row < to.row ? start[row + 1] : INT32_MAX;
    auto close_rows = [&](int k) {
#pragma unroll 1
        for (; k == end; end = ++row < to.row ? start[row + 1] : INT32_MAX)
            close(row, sum), sum = {};
    };
#pragma unroll 1
    for (int k = from.entry; k < to.entry; k += AT_ONCE) {
        raw_chunk got[AT_ONCE];
        computed_in<A> value[AT_ONCE];
#pragma unroll
        for (int u = 0; u < AT_ONCE; u++) {
            const term<A, 1> own = terms[min(k + u, to.entry - 1)];
            got[u] = *(const raw_chunk *)(b + (uint64_t)own.col * pitch);
            value[u] = own.value[0];
        }
#pragma unroll
        for (int u = 0; u < AT_ONCE; u++)
            if (k + u < to.entry) {
                close_rows(k + u);
                const sums<X> x = unpacked<X>(got[u]);
#pragma unroll
                for (int n = 0; n < per_chunk<X>; n++)
                    sum.at[n] += value[u] * x.at[n];
            }
    }
    close_rows(to.entry);
    return sum;
}

/* For a whole block. A run's first row may have begun in earlier runs, and is delivered when they
 * all are done. */
template <int THREADS, typename X, typename A, typename Deliver>
DEVICE void sum_runs(const tile &t, const term<A, 1> *terms, const uint16_t *start, int lanes_log,
                     const char *b, unsigned pitch, Deliver deliver)
{
    __shared__ sums<X> heads[THREADS], tails[THREADS];
    const int run = threadIdx.x >> lanes_log;
    const int length = (((t.entries + t.rows) << lanes_log) + THREADS - 1) / THREADS | 1;
    const milestone from = milestone_at(t, start, run * length);
    const milestone to = milestone_at(t, start, (run + 1) * length);
    tails[threadIdx.x] =
        sum_run<X>(terms, start, from, to, b, pitch, [&](int i, const sums<X> &sum) {
            if (i == from.row)
                heads[threadIdx.x] = sum;
            else
                deliver(i, sum);
        });
    __syncthreads();
    if (from.row == to.row)
        return;
    sums<X> sum = heads[threadIdx.x];
    for (int back = run - (start[from.row] + from.row) / length; back > 0; back--)
        sum += tails[threadIdx.x - (back << lanes_log)];
    deliver(from.row, sum);
}

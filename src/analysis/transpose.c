#include "analysis/transpose.h"

#include "analysis/parallel.h"

/* Every entry above the diagonal has its mirror image, and there are no more than those below. */
static bool is_symmetric(const nz_csr *a, int threads)
{
    int64_t surplus = 0;
    bool mirrored = true;
#pragma omp parallel for num_threads(threads) reduction(+ : surplus) reduction(&& : mirrored)
    for (int32_t i = 0; i < a->rows; i++) {
        for (int64_t k = a->start[i]; mirrored && k < a->start[i + 1]; k++) {
            int32_t j = a->col[k];
            surplus += (j > i) - (j < i);
            mirrored = j <= i || nz_find_entry(a, j, i) >= 0;
        }
    }
    return mirrored && surplus == 0;
}

/* Advances next[j] for each entry in columns begin..end - 1, and records its row if `row` is set.
 */
static void sweep_columns(const nz_csr *a, int32_t begin, int32_t end, int64_t *next, int32_t *row)
{
    for (int32_t i = 0; i < a->rows; i++) {
        int64_t k = a->start[i], stop = a->start[i + 1];
        if (k == stop || a->col[stop - 1] < begin)
            continue;
        if (a->col[k] < begin)
            k = nz_lower_bound(a->col, k, stop, begin);
        for (; k < stop && a->col[k] < end; k++) {
            int64_t place = next[a->col[k]]++;
            if (row)
                row[place] = i;
        }
    }
}

/* Each thread owns a range of columns, so the rows arrive in order and without atomics. */
static void sweep(const nz_csr *a, int threads, int64_t *next, int32_t *row)
{
#pragma omp parallel for num_threads(threads)
    for (int part = 0; part < threads; part++)
        sweep_columns(a, nz_part_start(a->cols, part, threads),
                      nz_part_start(a->cols, part + 1, threads), next, row);
}

nz_status nz_transpose_square(nz_context *ctx, nz_pool *pool, const nz_csr *a, nz_csr *out)
{
    int32_t n = a->rows;
    int threads = nz_team(ctx, a->start[n]);
    if (is_symmetric(a, threads)) {
        *out = *a;
        return NZ_OK;
    }
    int64_t *start = nz_take_zero(ctx, pool, (int64_t)n + 2, sizeof *start);
    int32_t *row = nz_take(ctx, pool, a->start[n], sizeof *row);
    if (pool->failed)
        return nz_out_of_memory(ctx);
    /* Filling moves each column's offset to its end, which is the next column's start. */
    sweep(a, threads, start + 1, NULL);
    nz_prefix_sums(start + 1, n);
    sweep(a, threads, start + 1, row);
    *out = (nz_csr){n, n, start, row};
    return NZ_OK;
}

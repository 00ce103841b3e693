/* Prefix sums of an array that is short enough for one block. */
#pragma once

#include "cuda/team.cuh"

enum { SCAN_RUN = 4 };

/* As nz_cuda_prefix_sums, by a whole block. */
template <int THREADS>
DEVICE void block_prefix_sums(int64_t *counts, int64_t n)
{
    int64_t earlier = 0;
    for (int64_t base = 0; base <= n; base += THREADS * SCAN_RUN) {
        int64_t first = base + threadIdx.x * SCAN_RUN;
        int64_t own[SCAN_RUN], sum = 0;
        for (int k = 0; k < SCAN_RUN; k++)
            sum += own[k] = first + k < n ? counts[first + k] : 0;
        running_sum_of<int64_t> round = team_scan<THREADS, int64_t>(sum);
        sum = earlier + round.before;
        for (int k = 0; k < SCAN_RUN; sum += own[k++])
            if (first + k <= n)
                counts[first + k] = sum;
        earlier += round.total;
    }
}

/* The only file that includes CUB, which is slow to compile. */
#include "cuda/arrays.cuh"
#include "cuda/primitives.cuh"
#include "cuda/team.cuh"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

/* CUB's functions are called twice: for the size of their work space, and to do the work. */
template <typename Call>
static nz_status with_workspace(nz_context *ctx, const char *doing, Call call)
{
    on_card card(ctx);
    size_t bytes = 0;
    RETURN_IF_FAILED(nz_cuda_check(ctx, call(nullptr, bytes), doing));
    nz_scratch_enter(ctx);
    void *workspace = nz_scratch(ctx, (int64_t)bytes, 1);
    nz_scratch_leave(ctx);
    return workspace ? nz_cuda_check(ctx, call(workspace, bytes), doing) : nz_out_of_memory(ctx);
}

enum { SCAN_THREADS = 1024, SCAN_RUN = 4, SHORT_SCAN = 3 * SCAN_THREADS * SCAN_RUN };

/* For a short array, one launch costs less than the three of the general way. */
static __global__ void __launch_bounds__(SCAN_THREADS) scan_in_one_block(int64_t *counts, int n)
{
    int64_t earlier = 0;
    for (int base = 0; base <= n; base += SCAN_THREADS * SCAN_RUN) {
        int first = base + threadIdx.x * SCAN_RUN;
        int64_t own[SCAN_RUN], sum = 0;
        for (int k = 0; k < SCAN_RUN; k++)
            sum += own[k] = first + k < n ? counts[first + k] : 0;
        running_sum_of<int64_t> round = team_scan<SCAN_THREADS, int64_t>(sum);
        sum = earlier + round.before;
        for (int k = 0; k < SCAN_RUN; sum += own[k++])
            if (first + k <= n)
                counts[first + k] = sum;
        earlier += round.total;
    }
}

nz_status nz_cuda_prefix_sums(nz_context *ctx, int64_t *counts, int64_t n)
{
    if (n < SHORT_SCAN)
        return launch(ctx, scan_in_one_block, {1, SCAN_THREADS}, counts, (int)n);
    RETURN_IF_FAILED(ctx->backend->zero(ctx, counts + n, sizeof *counts));
    return with_workspace(ctx, "summing counts", [&](void *workspace, size_t &bytes) {
        return cub::DeviceScan::ExclusiveSum(workspace, bytes, counts, n + 1,
                                             (cudaStream_t)ctx->stream);
    });
}

nz_status nz_cuda_sort(nz_context *ctx, uint64_t *keys, int64_t n, int first_bit, int past_bit)
{
    if (n < 2 || past_bit <= first_bit)
        return NZ_OK;
    nz_status status;
    nz_scratch_enter(ctx);
    uint64_t *spare = take_scratch<uint64_t>(ctx, n);
    cub::DoubleBuffer<uint64_t> both(keys, spare);
    TRY(spare ? NZ_OK : nz_out_of_memory(ctx));
    TRY(with_workspace(ctx, "sorting", [&](void *workspace, size_t &bytes) {
        return cub::DeviceRadixSort::SortKeys(workspace, bytes, both, n, first_bit, past_bit,
                                              (cudaStream_t)ctx->stream);
    }));
    if (both.Current() != keys)
        TRY(ctx->backend->copy(ctx, keys, spare, (size_t)n * sizeof *keys));
done:
    nz_scratch_leave(ctx);
    return status;
}

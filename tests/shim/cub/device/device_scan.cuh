/* Stands in for the one scan that the library takes from CUB. */
#pragma once

#include <cuda_runtime.h>
#include <numeric>

namespace cub
{
struct DeviceScan {
    static cudaError_t ExclusiveSum(void *workspace, size_t &bytes, int64_t *data, int64_t count,
                                    cudaStream_t)
    {
        bytes = 1;
        return workspace
                   ? shim_on_device([&] { std::exclusive_scan(data, data + count, data, 0L); })
                   : cudaSuccess;
    }
};
} // namespace cub

/* Stands in for the one sort that the library takes from CUB. */
#pragma once

#include <algorithm>
#include <cuda_runtime.h>

namespace cub
{
template <typename Key>
struct DoubleBuffer {
    Key *current, *spare;
    DoubleBuffer(Key *first, Key *second) : current(first), spare(second)
    {
    }
    Key *Current()
    {
        return current;
    }
};

struct DeviceRadixSort {
    static cudaError_t SortKeys(void *workspace, size_t &bytes, DoubleBuffer<uint64_t> &keys,
                                int64_t count, int first_bit, int past_bit, cudaStream_t)
    {
        auto digits = [=](uint64_t key) { return key >> first_bit << (64 - past_bit + first_bit); };
        bytes = 1;
        return !workspace ? cudaSuccess : shim_on_device([&] {
            std::copy_n(keys.current, count, keys.spare);
            std::swap(keys.current, keys.spare);
            std::stable_sort(keys.current, keys.current + count,
                             [=](uint64_t a, uint64_t b) { return digits(a) < digits(b); });
        });
    }
};
} // namespace cub

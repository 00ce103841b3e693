/* A stable sort of entries by one of their coordinates, which carries the rest along. */
#pragma once

#include "cuda/formats/cells.cuh"

/* A load is a value of any type. Where `load` is NULL, each entry's is its own source. */
struct records {
    int32_t *key, *other;
    void *load;
};

struct radix_job {
    records from, to;
    records spare;
    int64_t count;
    int32_t bound; /* above every key */
    size_t load_size;
    int64_t *counts;   /* work space */
    const int *needed; /* unless it is NULL, the kernels do nothing if it is 0 by then */
};

/* Passes alternate between `spare` and `to`. The first reads `from`, whose arrays may be those of
 * the set that it does not write: this one. */
const records &nz_cuda_records_written_second(const radix_job &job);

/* Only queued. */
nz_status nz_cuda_sort_records(nz_context *ctx, const radix_job &job);

/* The length of a job's `counts`. */
int64_t nz_cuda_radix_counts(int64_t records);

struct alignas(16) double_word {
    uint64_t low, high;
};

/* The instance of a function template for loads of a size. */
#define LOAD_INSTANCE(function, size)                                                              \
    ((size) == 2   ? function<uint16_t>                                                            \
     : (size) == 4 ? function<uint32_t>                                                            \
     : (size) == 8 ? function<uint64_t>                                                            \
                   : function<double_word>)

template <typename Load>
DEVICE Load load_at(const void *loads, int64_t p)
{
    if constexpr (sizeof(Load) == sizeof(int64_t))
        if (!loads)
            return 2 * p;
    return ((const Load *)loads)[p];
}

DEVICE bool is_skipped(const int *needed)
{
    return needed && !*needed;
}

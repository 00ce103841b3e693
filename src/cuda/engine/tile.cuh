/* A square of a front in shared memory, and the block of threads that works on it. */
#pragma once

#include "cuda/engine/fragments.cuh"
#include "cuda/engine/tasks.cuh"

template <typename T, int SIZE>
struct tile {
    enum {
        THREADS = SIZE * SIZE / 32, /* four warps, or one */
        WARPS = THREADS / WARP,
        LD = SIZE + 32 / sizeof(T), /* spreads a fragment over the banks */
    };
    alignas(16) T values[SIZE * LD];

    __device__ T &operator()(int row, int col)
    {
        return values[col * LD + row];
    }
};

/* The block visits `rows` by `cols` places: lanes go down a column, and warps across. */
#define FOR_EACH_PLACE(row, rows, col, cols)                                                       \
    for (int col = warp_index(); col < (cols); col += (int)blockDim.x / WARP)                      \
        for (int row = lane_index(); row < (rows); row += WARP)

/* Where column `col` of a packed lower triangle would have its row 0. */
DEVICE int64_t packed_column(int size, int col)
{
    return (int64_t)col * (2 * size - col - 1) / 2;
}

template <typename T>
DEVICE T *update_of(const gpu_plan &plan, int64_t offset, int border, int side)
{
    return of_member<T>(plan, plan.factor) + offset + side * ((int64_t)border * (border + 1) / 2);
}

/* Some columns of a strip. */
template <typename T>
struct strip_view {
    const T *values;
    int ld;
};

/* Four warps start to copy COUNT columns from `first` on into the layout of a tile, with zeros from
 * column `end` on and below the strip. */
template <typename T, int COUNT>
DEVICE void copy_columns(T *to, strip_view<T> strip, int first, int end)
{
    enum { WIDTH = 16 / sizeof(T), DOWN = TILE / WIDTH, ACROSS = tile<T, TILE>::THREADS / DOWN };
    int row = threadIdx.x % DOWN * WIDTH, col = threadIdx.x / DOWN;
    int left = row < strip.ld ? end - first - col : 0;
    const T *from = strip.values + (first + col) * strip.ld + row;
#pragma unroll
    for (int pass = 0; pass < COUNT; pass += ACROSS)
        copy_async<16>(to + (col + pass) * tile<T, TILE>::LD + row, from + pass * strip.ld,
                       pass < left);
}

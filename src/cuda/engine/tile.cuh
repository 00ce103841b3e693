/* A square of a front in shared memory, and the block of threads that works on it. */
#pragma once

#include "cuda/engine/tasks.cuh"

/* A thread holds a patch of 4 by 8 scalars, so a tile of 64 takes four warps and one of 32 one. */
enum { PATCH_ROWS = 4, PATCH_COLS = 8 };

template <typename T, int SIZE>
struct tile {
    enum {
        THREADS = SIZE * SIZE / (PATCH_ROWS * PATCH_COLS),
        WARPS = THREADS / WARP,
        /* Spreads fragments, or for one warp rows, over the banks. */
        LD = SIZE + (SIZE == TILE ? 32 / sizeof(T) : 1),
    };
    T values[SIZE * LD];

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
    return (T *)plan.updates + offset + side * ((int64_t)border * (border + 1) / 2);
}

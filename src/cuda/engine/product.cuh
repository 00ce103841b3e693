/* Products of strips on the tensor cores. Four warps hold a tile in registers, a quarter each. */
#pragma once

#include "cuda/engine/tile.cuh"

enum { QUARTER = TILE / 2, FRAGMENTS_DOWN = QUARTER / 16, FRAGMENTS_ACROSS = QUARTER / 8 };

template <typename T>
struct accumulator {
    T at[FRAGMENTS_DOWN][FRAGMENTS_ACROSS][4];
};

/* The first row and column of one of this warp's fragments. */
DEVICE int fragment_row(int m)
{
    return warp_index() % 2 * QUARTER + m * 16;
}

DEVICE int fragment_col(int n)
{
    return warp_index() / 2 * QUARTER + n * 8;
}

/* Visits this thread's share of an accumulator, as at[m][n][i] and as (row, col) of the tile. */
#define FOR_EACH_HELD(m, n, i, row, col)                                                           \
    _Pragma("unroll") for (int n = 0; n < FRAGMENTS_ACROSS;                                        \
                           n++) _Pragma("unroll") for (int m = 0; m < FRAGMENTS_DOWN; m++)         \
        _Pragma("unroll") for (int i = 0; i < 4; i++) if (int row = fragment_row(m) + c_row(i),    \
                                                          col = fragment_col(n) + c_col(i);        \
                                                          true)

/* Slices of two strips on their way through shared memory. */
template <typename T>
struct pipeline {
    enum { DEPTH = sizeof(T) > 8 ? 8 : 16, STAGES = sizeof(T) > 8 ? 4 : 3, LD = tile<T, TILE>::LD };
    struct {
        T left[DEPTH * LD], right[DEPTH * LD], pivots[DEPTH];
    } stages[STAGES];
};

/* Adds one step of depth 8, whose left operand starts at `left` in shared memory. */
template <typename T>
DEVICE void multiply_step(accumulator<T> &sum, const T *left, const T (*right)[2])
{
#pragma unroll
    for (int m = 0; m < FRAGMENTS_DOWN; m++) {
        T a[4];
#pragma unroll
        for (int i = 0; i < 4; i++)
            a[i] = left[a_col(i) * tile<T, TILE>::LD + fragment_row(m) + a_row(i)];
#pragma unroll
        for (int n = 0; n < FRAGMENTS_ACROSS; n++)
            mma(sum.at[m][n], a, right[n]);
    }
}

/* sum -= left * diag(pivots) * right^T, or right^H, over columns [first, end). A warp that is not
 * `needed` only helps to copy. Shared memory must be free, and is in use until the next barrier. */
template <typename T>
DEVICE void subtract_product(accumulator<T> &sum, pipeline<T> &pipe, strip_view<T> left,
                             strip_view<T> right, const T *pivots, bool hermitian, int first,
                             int end, bool needed)
{
    constexpr int DEPTH = pipeline<T>::DEPTH, STAGES = pipeline<T>::STAGES;
    int filling = 0;
    for (int k = first - (STAGES - 1) * DEPTH; k < end; k += DEPTH) {
        if (k >= first) {
            wait_for_copies<STAGES - 2>();
            __syncthreads();
        }
        if (int ahead = k + (STAGES - 1) * DEPTH, i = threadIdx.x; ahead < end) {
            copy_columns<T, DEPTH>(pipe.stages[filling].left, left, ahead, end);
            copy_columns<T, DEPTH>(pipe.stages[filling].right, right, ahead, end);
            if (i < DEPTH)
                copy_async<sizeof(T)>(&pipe.stages[filling].pivots[i],
                                      pivots + min(ahead + i, end - 1), ahead + i < end);
        }
        close_copy_group();
        filling = filling + 1 == STAGES ? 0 : filling + 1;
        if (k < first || !needed)
            continue;

        const auto &stage = pipe.stages[filling]; /* the next to be filled is the oldest */
#pragma unroll
        for (int step = 0; step < DEPTH; step += 8) {
            T b[FRAGMENTS_ACROSS][2];
#pragma unroll
            for (int i = 0; i < 2; i++) {
                T scale = -stage.pivots[step + b_row(i)];
#pragma unroll
                for (int n = 0; n < FRAGMENTS_ACROSS; n++)
                    b[n][i] =
                        scale *
                        conjugate_if(
                            hermitian,
                            stage.right[(step + b_row(i)) * pipe.LD + fragment_col(n) + b_col()]);
            }
            multiply_step(sum, stage.left + step * pipe.LD, b);
        }
    }
}

/* sum += x * g^T, or g^H, for the 16 rows of g from `first` on and its first `depth` columns. */
template <typename T>
DEVICE void multiply_by_rows(T sum[2][4], const fragments<T, TILE> &x, tile<T, TILE> &g, int first,
                             int depth, bool hermitian)
{
#pragma unroll
    for (int step = 0; step < TILE / 8; step++) {
        if (step % 2 == 0 && 8 * step >= depth)
            break;
#pragma unroll
        for (int n = 0; n < 2; n++) {
            T b[2];
#pragma unroll
            for (int i = 0; i < 2; i++)
                b[i] = conjugate_if(hermitian, g(first + 8 * n + b_col(), 8 * step + b_row(i)));
            mma(sum[n], x.at[step], b);
        }
    }
}

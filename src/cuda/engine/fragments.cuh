/* The pieces of matrices that a warp hands to the tensor cores. */
#pragma once

#include "cuda/device.cuh"
#include "cuda/ptx.cuh"

/* Where element i of an `mma` fragment lies in its matrix. */
/* clang-format off */
DEVICE int a_row(int i) { return lane_index() / 4 + i % 2 * 8; }
DEVICE int a_col(int i) { return lane_index() % 4 + i / 2 * 4; }
DEVICE int b_row(int i) { return lane_index() % 4 + i * 4; }
DEVICE int b_col() { return lane_index() / 4; }
DEVICE int c_row(int i) { return lane_index() / 4 + i / 2 * 8; }
DEVICE int c_col(int i) { return lane_index() % 4 * 2 + i % 2; }
/* clang-format on */

template <typename R>
DEVICE void mma(complex_of<R> c[4], const complex_of<R> a[4], const complex_of<R> b[2])
{
    R c_re[4] = {c[0].re, c[1].re, c[2].re, c[3].re},
      c_im[4] = {c[0].im, c[1].im, c[2].im, c[3].im};
    R a_re[4] = {a[0].re, a[1].re, a[2].re, a[3].re},
      a_im[4] = {a[0].im, a[1].im, a[2].im, a[3].im};
    R b_re[2] = {b[0].re, b[1].re}, b_im[2] = {b[0].im, b[1].im},
      minus_b_im[2] = {-b[0].im, -b[1].im};
    mma(c_re, a_re, b_re);
    mma(c_im, a_re, b_im);
    mma(c_re, a_im, minus_b_im);
    mma(c_im, a_im, b_re);
#pragma unroll
    for (int i = 0; i < 4; i++)
        c[i] = {c_re[i], c_im[i]};
}

/* A matrix with any strides, as the left operand of a product. */
template <typename T>
struct operand {
    const T *values;
    int row_stride, col_stride, rows, depth;
};

/* 16 rows and DEPTH columns of an operand, in a warp's registers. */
template <typename T, int DEPTH>
struct fragments {
    T at[DEPTH / 8][4];
};

template <typename T, int DEPTH>
DEVICE fragments<T, DEPTH> load_fragments(operand<T> a, int first_row, int first_col)
{
    fragments<T, DEPTH> loaded;
#pragma unroll
    for (int step = 0; step < DEPTH / 8; step++) {
#pragma unroll
        for (int i = 0; i < 4; i++) {
            int row = first_row + a_row(i), col = first_col + 8 * step + a_col(i);
            loaded.at[step][i] = row < a.rows && col < a.depth
                                     ? a.values[row * a.row_stride + col * a.col_stride]
                                     : T{};
        }
    }
    return loaded;
}

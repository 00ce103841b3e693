/* Eight steps of the elimination of a tile. They assume that their pivots are good, and say
 * afterwards which were not: a lone warp's time goes by instructions, and branches cost most. */
#pragma once

#include "cuda/engine/pivot.cuh"

enum { PANEL = 8 };

/* Steps [first, end) of the elimination. */
struct panel {
    int first, end;
};

/* The worst that some steps have met. */
template <typename T>
struct findings {
    real_of<T> largest; /* multiplier */
    unsigned failed;    /* a bit for each step */
};

/* A panel's diagonal block in one warp: with g = lane / 4 and t = lane % 4, a lane has row g of
 * columns 2t and 2t + 1. That is how `mma` leaves a product, and also how it takes an operand if
 * the inner index runs in the order 0, 2, 4, 6, 1, 3, 5, 7. */
template <typename T>
struct diagonal_block {
    T at[2];
    T inverse_pivots[2]; /* of those columns */
};

/* Gauss-Jordan steps, which leave the pivots on the diagonal, the inverse of L below it, and for LU
 * the inverse of U above. A step fails the rook's test if a multiplier of either is above `bound`.
 */
template <typename T, bool LU>
DEVICE void invert_block(diagonal_block<T> &b, bool hermitian, real_of<T> bound, findings<T> *found)
{
    int g = lane_index() / 4, t = lane_index() % 4;
#pragma unroll
    for (int s = 0; s < PANEL; s++) {
        T in_column = b.at[s % 2], pivot = shuffle(in_column, 4 * s + s / 2), row[2];
        T inverse = quick_reciprocal(hermitian ? make<T>(re(pivot)) : pivot);
        T l = shuffle(in_column, 4 * g + s / 2) * inverse;
#pragma unroll
        for (int e = 0; e < 2; e++) {
            bool mirrored = !LU && 2 * t + e > s;
            row[e] = shuffle(LU || g == s ? b.at[e] : conjugate_if(hermitian, in_column),
                             mirrored ? 4 * (2 * t + e) + s / 2 : 4 * s + t);
        }
        bool too_large = g > s && abs1(l) > bound;
        found->largest = g > s && abs1(l) > found->largest ? abs1(l) : found->largest;
#pragma unroll
        for (int e = 0; e < 2; e++) {
            int col = 2 * t + e;
            T updated = e == s % 2 && col == s ? -l : b.at[e] - l * row[e];
            if (LU) {
                T u = row[e] * inverse;
                too_large |= col > s && abs1(u) > bound;
                updated = g == s ? -u : updated;
            }
            b.at[e] = g > s || (LU && col > s) ? updated : b.at[e];
        }
        b.inverse_pivots[s % 2] = t == s / 2 ? inverse : b.inverse_pivots[s % 2];
        found->failed |= (unsigned)too_large << s;
    }
}

/* The unit lower triangle of the block, or of its transpose. */
template <typename T>
DEVICE void unit_triangle(T triangle[2], const diagonal_block<T> &b, bool transposed)
{
    int g = lane_index() / 4;
#pragma unroll
    for (int e = 0; e < 2; e++) {
        int col = c_col(e);
        T value = b.at[e];
        if (transposed) {
            T even = shuffle(b.at[0], 4 * col + g / 2), odd = shuffle(b.at[1], 4 * col + g / 2);
            value = g % 2 ? odd : even;
        }
        triangle[e] = col < g ? value : make<T>(col == g);
    }
}

/* Takes 16 of the panel's rows (side 0) or columns (side 1), from `first` on, through its steps;
 * they are not divided by D. The diagonal block counts as the identity, which builds the inverses.
 */
template <typename T, int SIZE, bool LU>
DEVICE void solve_lines(T lines[4], tile<T, SIZE> &x, const T triangle[2], bool hermitian, panel p,
                        int side, int first)
{
    T a[4];
#pragma unroll
    for (int k = 0; k < 4; k++) {
        int i = first + a_row(k), j = p.first + c_col(k / 2);
        bool across = LU ? side == 0 : i >= p.end,
             stored = j < p.end && (i < p.first || i >= p.end);
        a[k] = stored ? conjugate_if(hermitian && across,
                                     x.values[across ? j * x.LD + i : i * x.LD + j])
                      : make<T>(i == j && j < p.end);
        lines[k] = T{};
    }
    mma(lines, a, triangle);
}

/* x += a * b on 16 rows and the columns [begin, end); a counts only in the rows [top, bottom). */
template <typename T, int SIZE>
DEVICE void update_rectangle(tile<T, SIZE> &x, const T a[4], const T (*b)[PANEL], int first_row,
                             int top, int bottom, int begin, int end)
{
    enum { BATCH = 2 };
    if (max(first_row, top) >= min(first_row + 16, bottom))
        return;
    T left[4];
#pragma unroll
    for (int k = 0; k < 4; k++)
        left[k] = first_row + a_row(k) >= top && first_row + a_row(k) < bottom ? a[k] : T{};
#pragma unroll 1
    for (int first = begin & -(8 * BATCH); first < end; first += 8 * BATCH) {
        T *corner = &x(first_row + c_row(0), first + c_col(0)), c[BATCH][4], right[BATCH][2];
#pragma unroll
        for (int n = 0; n < BATCH; n++) {
            int col = first + 8 * n + b_col();
#pragma unroll
            for (int k = 0; k < 4; k++)
                c[n][k] = corner[(8 * n + k % 2) * x.LD + k / 2 * 8];
#pragma unroll
            for (int e = 0; e < 2; e++)
                right[n][e] = col >= begin && col < end ? b[col][c_col(e)] : T{};
        }
#pragma unroll
        for (int n = 0; n < BATCH; n++)
            mma(c[n], left, right[n]);
#pragma unroll
        for (int k = 0; k < 4 * BATCH; k++)
            corner[(k / 4 * 8 + k % 2) * x.LD + k % 4 / 2 * 8] = c[k / 4][k % 4];
    }
}

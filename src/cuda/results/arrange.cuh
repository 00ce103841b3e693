/* Recovers a diagonal tile's triangle, places and D from its G. Thread i has row i. */
#pragma once

#include "cuda/engine/tile.cuh"

/* A square matrix in global memory. */
template <typename T>
struct square {
    T *values;
    int order;

    __device__ T &operator()(int row, int col) const
    {
        return values[col * order + row];
    }
};

template <typename T>
struct arranging {
    tile<T, TILE> s;
    T multipliers[2][TILE];
    T d[TILE], d_below[TILE];
    real_of<T> peak[TILE];
    uint8_t peak_col[TILE], origin[TILE], pivot_order[TILE];
};

/* Gauss-Jordan elimination by columns of the G in `m.s`, into `inverse`. Returns whether G was a
 * permuted unit triangle; the inverse is then one too, exactly, and `origin` has its order. */
template <typename T>
DEVICE bool invert_by_columns(arranging<T> &m, square<T> inverse)
{
    int i = threadIdx.x, k = inverse.order;
    bool triangular = true;
    for (int c = 0; c < k && i < k; c++)
        inverse(i, c) = make<T>(i == c);
    m.origin[i] = (uint8_t)i;
    for (int r = 0; r < k; r++) {
        __syncthreads();
        int best = r, entries = 0;
        for (int c = r; c < k; c++) {
            entries += abs1(m.s(r, c)) > 0;
            best = abs1(m.s(r, c)) > abs1(m.s(r, best)) ? c : best;
        }
        triangular &= entries == 1 && abs1(m.s(r, best) - make<T>(1)) == 0;
        __syncthreads();
        if (i < k)
            trade(m.s(i, r), m.s(i, best)), trade(inverse(i, r), inverse(i, best));
        if (i == 0)
            trade(m.origin[r], m.origin[best]);
        __syncthreads();
        if (i >= k)
            continue;
        T scale = reciprocal(m.s(r, r)), below = m.s(i, r) * scale, x = inverse(i, r) * scale;
        for (int c = 0; c < k; c++) {
            T across = m.s(r, c);
            inverse(i, c) = c == r ? x : inverse(i, c) - x * across;
            if (i > r)
                m.s(i, c) = c == r ? below : m.s(i, c) - below * across;
        }
    }
    __syncthreads();
    return triangular;
}

/* The tile's block of L is triangle * turn, and `unturn` is the inverse of `turn`. */
template <typename T>
struct turning {
    square<T> triangle, turn, unturn;
    const T *pivots;
    bool hermitian;
};

template <typename T>
DEVICE void exchange_places(arranging<T> &m, const turning<T> &t, int a, int b)
{
    int i = threadIdx.x, k = t.turn.order;
    if (i < k) {
        trade(m.s(a, i), m.s(b, i));
        trade(t.turn(a, i), t.turn(b, i));
        trade(t.unturn(i, a), t.unturn(i, b));
        trade(t.triangle(i, a), t.triangle(i, b));
    }
    if (i == 0)
        trade(m.origin[a], m.origin[b]);
    __syncthreads();
    if (i < k)
        trade(m.s(i, a), m.s(i, b));
    __syncthreads();
}

/* Brings the pivot of Bunch and Parlett (1971) to place j, and notes its order. */
template <typename T>
DEVICE void choose_pivot(arranging<T> &m, const turning<T> &t, int j)
{
    const real_of<T> alpha = (real_of<T>)0.64; /* (1 + sqrt 17) / 8 */
    int i = threadIdx.x, k = t.turn.order;
    m.peak[i] = 0;
    m.peak_col[i] = (uint8_t)j;
    for (int c = j; c <= i && i < k; c++)
        if (real_of<T> size = modulus(m.s(i, c)) * (c == i ? 1 : alpha); size >= m.peak[i])
            m.peak[i] = size, m.peak_col[i] = (uint8_t)c;
    __syncthreads();
    int row = j;
    for (int r = j + 1; r < k; r++)
        row = m.peak[r] > m.peak[row] ? r : row;
    int col = m.peak_col[row];
    if (i == 0)
        m.pivot_order[j] = row == col ? 1 : 2;
    exchange_places(m, t, j, col);
    if (row != col)
        exchange_places(m, t, j + 1, row);
}

template <typename T>
DEVICE T reciprocal_or_zero(T a)
{
    return isfinite(1 / abs1(a)) ? reciprocal(a) : T{};
}

/* Records the pivot at j, and row i's multipliers for it. */
template <typename T>
DEVICE void find_multipliers(arranging<T> &m, bool hermitian, int j, int order)
{
    int i = threadIdx.x, last = j + order - 1;
    T a = m.s(j, j), b = order == 2 ? m.s(last, j) : T{}, c = m.s(last, last);
    if (hermitian)
        a = make<T>(re(a)), c = make<T>(re(c));
    if (i == j || i == last)
        m.d[i] = i == j ? a : c, m.d_below[i] = i == j ? b : T{};
    if (order == 1) {
        m.multipliers[0][i] = m.s(i, j) * reciprocal_or_zero(a);
        return;
    }
    real_of<T> scale = reciprocal_or_zero(abs1(a) + abs1(b) + abs1(c));
    a = a * scale, b = b * scale, c = c * scale;
    T above = conjugate_if(hermitian, b), factor = reciprocal_or_zero(a * c - b * above) * scale;
    m.multipliers[0][i] = (m.s(i, j) * c - m.s(i, last) * b) * factor;
    m.multipliers[1][i] = (m.s(i, last) * a - m.s(i, j) * above) * factor;
}

/* Takes a pivot's rows out of those below it in `s` and `turn`, and into the other two. */
template <typename T>
DEVICE void apply_pivot(arranging<T> &m, const turning<T> &t, int j, int order)
{
    int i = threadIdx.x, k = t.turn.order;
    for (int half = 0; half < order && i < k; half++) {
        const T *l = m.multipliers[half];
        T unturned = {}, triangle = {};
        for (int c = j + order; c < k; c++) {
            unturned += t.unturn(i, c) * l[c];
            triangle += t.triangle(i, c) * l[c];
        }
        t.unturn(i, j + half) += unturned;
        t.triangle(i, j + half) += triangle;
        for (int c = 0; c < k && i >= j + order; c++) {
            m.s(i, c) -= l[i] * m.s(j + half, c);
            t.turn(i, c) -= l[i] * t.turn(j + half, c);
        }
    }
}

/* Makes S = T D T^H block diagonal by row operations on T, which starts as the tile's block of L.
 *
 * Forming S blurs its small pivots by the rounding of its large ones, and the multipliers below the
 * tile would magnify that. So, as with Gram-Schmidt, it is done twice: the second S is formed from
 * rows that are nearly orthogonal, and keeps the first one's pivots. */
template <typename T>
DEVICE void turn_tile(arranging<T> &m, const turning<T> &t)
{
    int i = threadIdx.x, k = t.turn.order;
    m.origin[i] = (uint8_t)i;
    for (int pass = 0; pass < 2; pass++) {
        for (int c = 0; c < k && i < k; c++) {
            T sum = {};
            for (int p = 0; p < k; p++)
                sum += t.turn(i, p) * t.pivots[p] * conjugate_if(t.hermitian, t.turn(c, p));
            m.s(i, c) = sum;
        }
        __syncthreads();
        for (int j = 0; j < k; j += m.pivot_order[j]) {
            if (pass == 0)
                choose_pivot(m, t, j);
            if (i < k)
                find_multipliers(m, t.hermitian, j, m.pivot_order[j]);
            __syncthreads();
            apply_pivot(m, t, j, m.pivot_order[j]);
            __syncthreads();
        }
    }
}

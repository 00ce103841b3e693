/* Eliminates the leading pivots of a tile in registers, with one barrier a pivot.
 *
 * As in Gauss-Jordan inversion, the places that elimination frees collect the inverses of the unit
 * triangles. With k pivots the tile ends as
 *
 *     [ inverse of L11 \ inverse of U11   -U12   ]
 *     [ -L21                              update ]
 *
 * and of a symmetric matrix only the lower triangle means anything. */
#pragma once

#include "cuda/engine/pivot.cuh"

template <typename T, int SIZE>
struct elimination {
    T lines[2][2][SIZE]; /* the pivot's column and row, for even and odd steps */
    T pivots[SIZE];      /* as found, before any replacement */
    pivot_log<T, SIZE> log;
};

/* Thread (r, c) holds rows r + a * DOWN and columns c + b * ACROSS. */
template <typename T, int SIZE>
struct patch {
    enum { DOWN = SIZE / PATCH_ROWS, ACROSS = SIZE / PATCH_COLS };
    T at[PATCH_ROWS][PATCH_COLS];

    DEVICE int row(int a)
    {
        return threadIdx.x % DOWN + a * DOWN;
    }
    DEVICE int col(int b)
    {
        return threadIdx.x / DOWN + b * ACROSS;
    }
    /* A bit for each of this thread's columns before `end`. */
    DEVICE unsigned cols_before(int end)
    {
        return (1u << ((unsigned)(end - col(0) + ACROSS - 1) / ACROSS)) - 1;
    }
};

#define FOR_EACH_IN_PATCH(a, b)                                                                    \
    _Pragma("unroll") for (int a = 0; a < PATCH_ROWS; a++)                                         \
        _Pragma("unroll") for (int b = 0; b < PATCH_COLS; b++)

template <typename T>
struct pivot_rule {
    real_of<T> threshold, tiny, replacement;
};

template <typename T>
DEVICE bool is_unusable(T pivot, nz_kind kind, pivot_rule<T> rule)
{
    return kind == NZ_KIND_CHOLESKY ? !(re(pivot) > 0 && re(pivot) < INFINITY)
                                    : abs1(pivot) <= rule.tiny;
}

template <typename T>
DEVICE T usable_pivot(T pivot, nz_kind kind, pivot_rule<T> rule)
{
    if (!is_unusable(pivot, kind, rule))
        return pivot;
    return make<T>(kind == NZ_KIND_CHOLESKY ? 1
                   : re(pivot) < 0          ? -rule.replacement
                                            : rule.replacement);
}

/* Shows column j and row j to the block. j lies in the patches' column B, and so in row B / 2. */
template <typename T, int SIZE>
DEVICE void share_lines(const patch<T, SIZE> &x, T *column, T *row, nz_kind kind, int B, int j)
{
    bool symmetric = kind != NZ_KIND_LU;
    if (x.col(B) == j) {
#pragma unroll
        for (int a = 0; a < PATCH_ROWS; a++) {
            column[x.row(a)] = x.at[a][B];
            if (a >= B / 2 && symmetric && x.row(a) > j)
                row[x.row(a)] = conjugate_if(is_hermitian(kind), x.at[a][B]);
        }
    }
    if (x.row(B / 2) == j) {
#pragma unroll
        for (int b = 0; b < PATCH_COLS; b++)
            if (!symmetric || (b <= B && x.col(b) <= j))
                row[x.col(b)] = b == B && x.col(b) == j ? make<T>(1) : x.at[B / 2][b];
    }
    __syncthreads();
}

/* The rook's test: the inverses stay well conditioned only if both L11 and U11 are bounded. Every
 * warp sees every row, so all reach the same verdict. */
template <typename T, int SIZE>
DEVICE bool is_too_small(T pivot, const T *column, const T *row, tile_shape shape,
                         real_of<T> threshold, int j)
{
    bool too_small = false;
#pragma unroll
    for (int pass = 0; pass < SIZE / WARP; pass++) {
        int i = lane_index() + pass * WARP;
        too_small |= i > j && i < shape.pivots &&
                     max(abs1(column[i]), abs1(row[i])) * threshold > abs1(pivot);
    }
    return __any_sync(ALL_LANES, too_small);
}

/* The rank-one update of step j; `largest` follows the multipliers. */
template <typename T, int SIZE>
DEVICE void subtract_lines(patch<T, SIZE> &x, const T *column, const T *row, T inverse, int pivots,
                           int B, int j, real_of<T> *largest)
{
    unsigned from_j = ~x.cols_before(j), after_j = ~x.cols_before(j + 1),
             inner = x.cols_before(pivots);
    T u[PATCH_COLS];
#pragma unroll
    for (int b = 0; b < PATCH_COLS; b++) {
        u[b] = row[x.col(b)];
        if (b >= B && x.row(B / 2) == j && x.col(b) > j)
            x.at[B / 2][b] = T{};
    }
#pragma unroll
    for (int a = 0; a < PATCH_ROWS; a++) {
        int i = x.row(a);
        bool above = a < B / 2 || (a == B / 2 && i < j), below = a > B / 2 || (a == B / 2 && i > j);
        T l = above || below ? column[i] * inverse : inverse;
        unsigned live = above ? after_j & inner : !below ? after_j : i < pivots ? ~0u : from_j;
        if (below)
            *largest = max(*largest, abs1(l));
        if (below && x.col(B) == j)
            x.at[a][B] = T{};
#pragma unroll
        for (int b = 0; b < PATCH_COLS; b++)
            if ((a > B / 2 && b > B) || ((a >= B / 2 || b >= B) && live >> b & 1))
                x.at[a][b] -= l * u[b];
    }
}

/* Eliminates from step j on, and returns the step whose pivot failed, or the number of pivots. The
 * pivot of step `trusted` is not tested. */
template <typename T, int SIZE>
DEVICE int run_steps(patch<T, SIZE> &x, elimination<T, SIZE> &e, tile_shape shape,
                     pivot_rule<T> rule, int j, int trusted, real_of<T> *largest)
{
#pragma unroll
    for (int B = 0; B < PATCH_COLS; B++) {
#pragma unroll 1
        for (; j < min(shape.pivots, (B + 1) * x.ACROSS); j++) {
            T *column = e.lines[j % 2][0], *row = e.lines[j % 2][1];
            share_lines(x, column, row, shape.kind, B, j);
            T pivot = is_hermitian(shape.kind) ? make<T>(re(column[j])) : column[j];
            T inverse = reciprocal(usable_pivot(pivot, shape.kind, rule));
            if (rule.threshold > 0 && j != trusted &&
                is_too_small<T, SIZE>(pivot, column, row, shape, rule.threshold, j))
                return j;
            if (threadIdx.x == 0)
                e.pivots[j] = pivot;
            subtract_lines(x, column, row, inverse, shape.pivots, B, j, largest);
        }
    }
    return j;
}

/* Returns whether `fold_shears` was applied. `paired` may be NULL. Ends with a barrier. */
template <typename T, int SIZE>
DEVICE bool eliminate(tile<T, SIZE> &x, elimination<T, SIZE> &e, tile_shape shape,
                      pivot_rule<T> rule, const bool *paired, real_of<T> *largest)
{
    start_log(e.log);
    bool sheared =
        paired && __syncthreads_or((int)threadIdx.x < shape.pivots && paired[threadIdx.x]);
    if (sheared)
        shear_pairs(x, e.log, shape, paired);
    for (int j = 0, trusted = -1;; trusted = j) {
        patch<T, SIZE> held;
        FOR_EACH_IN_PATCH (a, b)
            held.at[a][b] = x(held.row(a), held.col(b));
        j = run_steps(held, e, shape, rule, j, trusted, largest);
        FOR_EACH_IN_PATCH (a, b)
            x(held.row(a), held.col(b)) = held.at[a][b];
        __syncthreads();
        if (j == shape.pivots)
            break;
        renew_pivot(x, e.log, shape, j);
        sheared = shape.kind != NZ_KIND_LU;
    }
    if (sheared)
        fold_shears(x, e.log, shape.pivots);
    return sheared;
}

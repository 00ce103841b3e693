/* Pivoting inside a diagonal tile, on the matrix in shared memory.
 *
 * A symmetric matrix never takes a 2x2 pivot as such. Adding a multiple of one row and column to
 * the other, a shear, brings the large entry onto the diagonal; two 1x1 pivots then do the same
 * work, and D stays diagonal. A shear is a congruence, so it keeps the inertia. */
#pragma once

#include "cuda/engine/tile.cuh"

/* Row `to` gained `factor` times row `from`; they are named by the places they first had. */
template <typename T>
struct shear {
    T factor;
    uint8_t to, from;
};

/* What was done to a tile, in shared memory. */
template <typename T, int SIZE>
struct pivot_log {
    enum { SHEARS = SIZE / 2 + SIZE }; /* of the planned pairs, then one for each step */
    shear<T> shears[SHEARS];
    uint8_t origin[2][SIZE], place[2][SIZE]; /* inverse permutations, of the rows and the columns */
    real_of<T> best[tile<T, SIZE>::WARPS];
    int best_place[tile<T, SIZE>::WARPS];
};

/* A tile's first `pivots` rows and columns are eliminated, out of `size`. */
struct tile_shape {
    nz_kind kind;
    int pivots, size;
};

template <typename T, int SIZE>
DEVICE void start_log(pivot_log<T, SIZE> &log)
{
    for (int i = threadIdx.x; i < log.SHEARS; i += blockDim.x)
        log.shears[i].factor = T{};
    for (int i = threadIdx.x; i < SIZE; i += blockDim.x)
        log.origin[0][i] = log.origin[1][i] = log.place[0][i] = log.place[1][i] = (uint8_t)i;
}

/* Copies the lower triangle from `first` on into the upper one. */
template <typename T, int SIZE>
DEVICE void mirror(tile<T, SIZE> &x, tile_shape shape, int first)
{
    FOR_EACH_PLACE (row, shape.size, col, shape.size)
        if (col >= first && row > col)
            x(col, row) = conjugate_if(nz_is_hermitian(shape.kind), x(row, col));
    __syncthreads();
}

/* The factor that makes the first pivot of [a b; b c] as large as its inverse needs, or 0. */
template <typename T>
DEVICE T shear_factor(T a, T b, T c, bool hermitian)
{
    real_of<T> off = modulus(b);
    if (!(off > modulus(a)))
        return T{};
    real_of<T> size = off / max(off, modulus(c));
    T t = hermitian ? make<T>(re(b) / off, -im(b) / off) * size : make<T>(size);
    T even = a + c * (size * size), odd = t * b;
    return re(even) * re(odd) + im(even) * im(odd) < 0 ? -t : t;
}

/* Shears all planned pairs at once, by their values before any elimination. */
template <typename T, int SIZE>
DEVICE void shear_pairs(tile<T, SIZE> &x, pivot_log<T, SIZE> &log, tile_shape shape,
                        const bool *paired)
{
    bool hermitian = nz_is_hermitian(shape.kind);
    int p = threadIdx.x;
    if (p < shape.pivots && paired[p])
        log.shears[p / 2] = {shear_factor(x(p, p), x(p + 1, p), x(p + 1, p + 1), hermitian),
                             (uint8_t)p, (uint8_t)(p + 1)};
    mirror(x, shape, 0);
    FOR_EACH_PLACE (col, shape.size, i, shape.pivots / 2)
        if (shear<T> s = log.shears[i]; abs1(s.factor) > 0)
            x(s.to, col) += s.factor * x(s.from, col);
    __syncthreads();
    FOR_EACH_PLACE (row, shape.size, i, shape.pivots / 2)
        if (shear<T> s = log.shears[i]; abs1(s.factor) > 0)
            x(row, s.to) += conjugate_if(hermitian, s.factor) * x(row, s.from);
    __syncthreads();
}

/* The place, col * SIZE + row, of the largest entry that could be pivot j. A symmetric matrix's
 * diagonal counts double, as in Bunch and Parlett's rule. */
template <typename T, int SIZE>
DEVICE int find_largest(tile<T, SIZE> &x, pivot_log<T, SIZE> &log, tile_shape shape, int j)
{
    real_of<T> best = 0;
    int place = j * SIZE + j;
    FOR_EACH_PLACE (r, shape.pivots - j, c, shape.pivots - j) {
        real_of<T> size = abs1(x(j + r, j + c)) * (shape.kind == NZ_KIND_LU ? 1
                                                   : r == c                 ? 2
                                                                            : r > c);
        if (size > best)
            best = size, place = (j + c) * SIZE + j + r;
    }
    real_of<T> largest = warp_max(best);
    if (lane_index() == __ffs((int)__ballot_sync(ALL_LANES, best == largest)) - 1)
        log.best[warp_index()] = best, log.best_place[warp_index()] = place;
    __syncthreads();
    int winner = 0;
    for (int w = 1; w < x.WARPS; w++)
        winner = log.best[w] > log.best[winner] ? w : winner;
    return log.best_place[winner];
}

/* Exchanges two rows (side 0) or two columns (side 1). */
template <typename T, int SIZE>
DEVICE void exchange(tile<T, SIZE> &x, pivot_log<T, SIZE> &log, int side, int a, int b)
{
    if (int i = threadIdx.x; i < SIZE)
        trade(side ? x(i, a) : x(a, i), side ? x(i, b) : x(b, i));
    if (threadIdx.x == 0) {
        uint8_t *origin = log.origin[side], kept = origin[a];
        origin[a] = origin[b], origin[b] = kept;
        log.place[side][origin[a]] = (uint8_t)a, log.place[side][kept] = (uint8_t)b;
    }
    __syncthreads();
}

/* Makes pivot j the largest that the tile has left: complete pivoting. */
template <typename T, int SIZE>
static __device__ __noinline__ void renew_pivot(tile<T, SIZE> &x, pivot_log<T, SIZE> &log,
                                                tile_shape shape, int j)
{
    bool symmetric = shape.kind != NZ_KIND_LU, hermitian = nz_is_hermitian(shape.kind);
    if (symmetric)
        mirror(x, shape, j);
    int place = find_largest(x, log, shape, j), row = place % SIZE, col = place / SIZE;
    exchange(x, log, 0, j, symmetric ? col : row);
    exchange(x, log, 1, j, col);
    if (!symmetric || row == col)
        return;

    T factor = shear_factor(x(j, j), x(row, j), x(row, row), hermitian);
    int i = threadIdx.x;
    __syncthreads();
    if (i == 0)
        log.shears[SIZE / 2 + j] = {factor, log.origin[0][j], log.origin[0][row]};
    if (i < shape.size)
        x(j, i) += factor * x(row, i);
    __syncthreads();
    if (i < shape.size)
        x(i, j) += conjugate_if(hermitian, factor) * x(i, row);
    __syncthreads();
}

/* Turns the inverse of L, below the diagonal, into a full square that includes the shears. */
template <typename T, int SIZE>
DEVICE void fold_shears(tile<T, SIZE> &x, const pivot_log<T, SIZE> &log, int pivots)
{
    if (int row = threadIdx.x; row < pivots) {
        for (int col = row; col < pivots; col++)
            x(row, col) = make<T>(col == row);
        for (int i = SIZE / 2 + pivots - 1; i >= 0; i--)
            if (shear<T> s = log.shears[i]; abs1(s.factor) > 0)
                x(row, log.place[0][s.from]) += s.factor * x(row, log.place[0][s.to]);
    }
    __syncthreads();
}

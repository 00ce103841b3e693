/* Eliminates the leading pivots of a tile in shared memory, eight at a time.
 *
 * As in Gauss-Jordan inversion, the places that elimination frees collect the inverses of the unit
 * triangles. The tile ends as
 *
 *     [ inverse of L11 \ inverse of U11   U12    ]
 *     [ L21                               update ]
 *
 * and of a symmetric matrix only the lower triangle means anything. */
#pragma once

#include "cuda/engine/pivot.cuh"

enum { PANEL = 8 };

template <typename T, int SIZE>
struct elimination {
    /* A panel's columns (side 0) and rows (side 1) after its own steps, not yet divided by D. On
     * its diagonal block they start as the identity, which is what builds the inverses. */
    T lines[2][PANEL][tile<T, SIZE>::LD];
    T inverses[PANEL];
    T pivots[SIZE]; /* as found, before any replacement */
    int first_failure[SIZE / WARP];
    pivot_log<T, SIZE> log;
};

template <typename T>
struct pivot_rule {
    real_of<T> threshold, tiny, replacement;
};

/* Steps [first, end) of the elimination. */
struct panel {
    int first, end;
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

/* Thread i takes row and column i through the panel's steps, into `lines`. Each eight lanes hold a
 * copy of the diagonal block, a row each, so the steps need no barrier. Returns a bit for each step
 * that fails the rook's test: the inverses stay well conditioned only if L11 and U11 are bounded.
 */
template <typename T, int SIZE, bool LU>
DEVICE unsigned factor_panel(tile<T, SIZE> &x, elimination<T, SIZE> &e, tile_shape shape,
                             pivot_rule<T> rule, panel p, real_of<T> *largest)
{
    bool hermitian = is_hermitian(shape.kind), tested = shape.kind != NZ_KIND_CHOLESKY;
    int i = threadIdx.x, own = i % PANEL, steps = p.end - p.first;
    bool inside = i >= p.first && i < p.end;
    T block[PANEL], across[PANEL], down[PANEL]; /* block(own, :), x(i, panel) and x(panel, i) */
#pragma unroll
    for (int s = 0; s < PANEL; s++) {
        int j = min(p.first + s, p.end - 1);
        T unit = make<T>(i == p.first + s);
        block[s] = own < steps && s < steps ? x(p.first + own, j) : T{};
        across[s] = inside || s >= steps ? unit : x(i, j);
        down[s] = inside || s >= steps ? unit
                  : LU || i < j        ? x(j, i)
                                       : conjugate_if(hermitian, across[s]);
    }

    unsigned failures = 0;
#pragma unroll
    for (int s = 0; s < PANEL; s++) {
        T inverse = {};
        if (s < steps) {
            T pivot = shuffle(block[s], s);
            pivot = hermitian ? make<T>(re(pivot)) : pivot;
            inverse = reciprocal(usable_pivot(pivot, shape.kind, rule));
            T in_block = block[s] * inverse, l = across[s] * inverse, u = down[s] * inverse;
            real_of<T> rival = own > s ? abs1(block[s]) : 0;
#pragma unroll
            for (int c = s + 1; c < PANEL; c++) {
                T below = shuffle(block[s], c);
                T right = LU ? shuffle(block[c], s) : conjugate_if(hermitian, below);
                block[c] -= in_block * right;
                down[c] -= below * u;
                if (LU) {
                    across[c] -= l * right;
                    rival = max(rival, abs1(right));
                }
            }
            if (tested) {
                if (i >= p.end && i < shape.pivots)
                    rival = max(rival, LU ? max(abs1(across[s]), abs1(down[s])) : abs1(down[s]));
                failures |= (unsigned)(rival * rule.threshold > abs1(pivot)) << s;
                *largest = max(
                    *largest, max(own > s ? abs1(in_block) : 0, i >= p.end ? abs1(LU ? l : u) : 0));
            }
            if (i == 0)
                e.pivots[p.first + s] = pivot;
        }
        e.lines[0][s][i] = LU ? across[s] : conjugate_if(hermitian, down[s]);
        e.lines[1][s][i] = down[s];
        if (i == 0)
            e.inverses[s] = inverse;
    }
    return failures;
}

/* Copies the finished parts of the panel's rows and columns into the tile. */
template <typename T, int SIZE>
DEVICE void keep_panel(tile<T, SIZE> &x, const elimination<T, SIZE> &e, tile_shape shape, panel p)
{
    int i = threadIdx.x % SIZE;
    bool two_sided = shape.kind == NZ_KIND_LU, in_border = i >= shape.pivots;
    for (int side = threadIdx.x / SIZE; side < 2; side += x.THREADS / SIZE) {
        if (!two_sided && in_border == (side == 1))
            continue;
#pragma unroll
        for (int s = 0; s < PANEL; s++) {
            int j = p.first + s;
            T value = in_border ? e.lines[side][s][i] * e.inverses[s] : e.lines[side][s][i];
            if (j < p.end && (in_border || i < j))
                (side ? x(j, i) : x(i, j)) = value;
        }
    }
}

/* The panel's update of 16 rows, which belong to one warp, and of the columns [begin, end). */
template <typename T, int SIZE>
DEVICE void update_rows(tile<T, SIZE> &x, const elimination<T, SIZE> &e, tile_shape shape, panel p,
                        int first_row, int begin, int end)
{
    enum { BATCH = 2 };
    T a[4];
    int live_from[2], live_to[2];
    bool fresh_row[2];
#pragma unroll
    for (int i = 0; i < 4; i++)
        a[i] = -(e.lines[0][a_col(i)][first_row + a_row(i)] * e.inverses[a_col(i)]);
#pragma unroll
    for (int half = 0; half < 2; half++) {
        int row = first_row + c_row(2 * half);
        live_from[half] = row >= p.end && row < shape.pivots ? 0 : p.end;
        live_to[half] = row >= p.end ? SIZE : shape.kind == NZ_KIND_LU ? shape.pivots : 0;
        fresh_row[half] = row >= p.first && row < p.end;
    }
    for (int first = begin / (8 * BATCH) * (8 * BATCH); first < end; first += 8 * BATCH) {
        T c[BATCH][4], b[BATCH][2];
        bool live[BATCH][4];
#pragma unroll
        for (int k = 0; k < 4 * BATCH; k++) {
            int n = k / 4, i = k % 4, col = first + 8 * n + c_col(i);
            bool fresh = fresh_row[i / 2] || (col >= p.first && col < p.end);
            live[n][i] = col >= live_from[i / 2] && col < live_to[i / 2];
            c[n][i] = live[n][i] && !fresh ? x(first_row + c_row(i), col) : T{};
            b[n][i % 2] = e.lines[1][b_row(i % 2)][first + 8 * n + b_col()];
        }
#pragma unroll
        for (int n = 0; n < BATCH; n++)
            mma(c[n], a, b[n]);
#pragma unroll
        for (int k = 0; k < 4 * BATCH; k++)
            if (live[k / 4][k % 4])
                x(first_row + c_row(k % 4), first + k / 4 * 8 + c_col(k % 4)) = c[k / 4][k % 4];
    }
}

template <typename T, int SIZE>
DEVICE void apply_panel(tile<T, SIZE> &x, const elimination<T, SIZE> &e, tile_shape shape, panel p)
{
    bool two_sided = shape.kind == NZ_KIND_LU;
    keep_panel(x, e, shape, p);
    for (int row = 16 * warp_index(); row < shape.size; row += 16 * x.WARPS) {
        bool has_inner_rows = max(row, p.end) < min(row + 16, shape.pivots);
        int end = row + 16 <= p.end ? (two_sided ? shape.pivots : 0)
                  : two_sided       ? shape.size
                                    : min(row + 16, shape.size);
        update_rows(x, e, shape, p, row, has_inner_rows ? 0 : p.end, end);
    }
    __syncthreads();
}

/* Factors a panel into `e`, and returns how many of its steps are good. The first one is if it is
 * `trusted`. Ends with a barrier. */
template <typename T, int SIZE>
DEVICE int try_panel(tile<T, SIZE> &x, elimination<T, SIZE> &e, tile_shape shape,
                     pivot_rule<T> rule, panel p, bool trusted, real_of<T> *largest)
{
    if (threadIdx.x < SIZE) {
        unsigned failures = shape.kind == NZ_KIND_LU
                                ? factor_panel<T, SIZE, true>(x, e, shape, rule, p, largest)
                                : factor_panel<T, SIZE, false>(x, e, shape, rule, p, largest);
        failures = __reduce_or_sync(ALL_LANES, failures & ~(unsigned)trusted);
        if (lane_index() == 0)
            e.first_failure[warp_index()] = __ffs((int)(failures | 1u << (p.end - p.first))) - 1;
    }
    __syncthreads();
    return min(e.first_failure[0], e.first_failure[SIZE / WARP - 1]);
}

/* Returns whether `fold_shears` was applied. `paired` may be NULL, and `largest` follows the
 * multipliers. Ends with a barrier. */
template <typename T, int SIZE>
DEVICE bool eliminate(tile<T, SIZE> &x, elimination<T, SIZE> &e, tile_shape shape,
                      pivot_rule<T> rule, const bool *paired, real_of<T> *largest)
{
    start_log(e.log);
    bool sheared =
        paired && __syncthreads_or((int)threadIdx.x < shape.pivots && paired[threadIdx.x]);
    if (sheared)
        shear_pairs(x, e.log, shape, paired);
    for (int j = 0, trusted = -1, failed = -1; j < shape.pivots;) {
        if (j == failed) {
            renew_pivot(x, e.log, shape, j);
            sheared = shape.kind != NZ_KIND_LU;
            trusted = j;
        }
        panel p = {j, min(j < failed ? failed : j + PANEL, shape.pivots)};
        real_of<T> with_panel = *largest;
        int good = try_panel(x, e, shape, rule, p, j == trusted, &with_panel);
        if (j + good < p.end) {
            failed = j + good; /* the steps before it are repeated as a shorter panel */
            __syncthreads();
            continue;
        }
        apply_panel(x, e, shape, p);
        *largest = with_panel;
        j = p.end;
    }
    if (sheared)
        fold_shears(x, e.log, shape.pivots);
    return sheared;
}

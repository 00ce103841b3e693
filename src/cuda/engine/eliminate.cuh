/* Eliminates the leading pivots of a tile in shared memory, a panel at a time.
 *
 * As in Gauss-Jordan inversion, the places that elimination frees collect the inverses of the unit
 * triangles. The tile ends as
 *
 *     [ inverse of L11 \ inverse of U11   U12    ]
 *     [ L21                               update ]
 *
 * and of a symmetric matrix only the lower triangle means anything. */
#pragma once

#include "cuda/engine/panel.cuh"

template <typename T, int SIZE>
struct elimination {
    alignas(16) T columns[SIZE][PANEL]; /* the panel's, for the update */
    T pivots[SIZE];
    unsigned failed[2][4]; /* by warp, for even and odd attempts */
    pivot_log<T, SIZE> log;
};

/* nz_pivoting as kernels use it, and where they report. */
template <typename T>
struct pivot_rule {
    real_of<T> bound; /* on multipliers inside the tile; infinite without pivoting */
    real_of<T> tiny, replacement;
    nz_factor_report *reports; /* by member */
};

template <typename T>
DEVICE bool is_unusable(T pivot, nz_kind kind, const pivot_rule<T> &rule)
{
    return kind == NZ_KIND_CHOLESKY ? !(re(pivot) > rule.tiny && re(pivot) < INFINITY)
                                    : abs1(pivot) <= rule.tiny;
}

/* A warp's rows of the panel and, on side 1, its columns, in the layout of a product. */
template <typename T, int SIZE>
struct panel_lines {
    enum { PARTS = SIZE / 16 / tile<T, SIZE>::WARPS };
    T at[PARTS][2][4];
    T inverse_pivots[2];

    DEVICE int first(int part)
    {
        return 16 * (warp_index() * PARTS + part);
    }
};

/* Computes a panel without changing the tile. Every warp inverts the diagonal block for itself. */
template <typename T, int SIZE, bool LU>
DEVICE void try_panel(panel_lines<T, SIZE> &lines, tile<T, SIZE> &x, T *pivots, tile_shape shape,
                      const pivot_rule<T> &rule, panel p, findings<T> *found)
{
    bool hermitian = !LU && nz_is_hermitian(shape.kind);
    int g = lane_index() / 4;
    diagonal_block<T> block = {};
#pragma unroll
    for (int e = 0; e < 2; e++)
        block.at[e] = p.first + max(g, c_col(e)) < p.end ? x(p.first + g, p.first + c_col(e))
                                                         : make<T>(g == c_col(e));
    invert_block<T, LU>(block, hermitian, rule.bound, found);
    if (T pivot = g % 2 ? block.at[1] : block.at[0];
        g / 2 == lane_index() % 4 && p.first + g < p.end) {
        pivot = hermitian ? make<T>(re(pivot)) : pivot;
        found->failed |= (unsigned)is_unusable(pivot, shape.kind, rule) << g;
        if (warp_index() == 0)
            pivots[p.first + g] = pivot;
    }

    T triangles[2][2];
#pragma unroll
    for (int side = !LU; side < 2; side++) {
        unit_triangle(triangles[side], block, side == 0);
        lines.inverse_pivots[0] = block.inverse_pivots[0],
        lines.inverse_pivots[1] = block.inverse_pivots[1];
#pragma unroll
        for (int part = 0; part < lines.PARTS; part++) {
            solve_lines<T, SIZE, LU>(lines.at[part][side], x, triangles[side], hermitian, p, side,
                                     lines.first(part));
#pragma unroll
            for (int k = 0; k < 4; k++) {
                int i = lines.first(part) + c_row(k);
                real_of<T> size =
                    i >= p.end ? abs1(lines.at[part][side][k] * block.inverse_pivots[k % 2]) : 0;
                found->failed |= (unsigned)(i < shape.pivots && size > rule.bound) << c_col(k);
                if (side == !LU)
                    found->largest = size > found->largest ? size : found->largest;
                if (!LU)
                    lines.at[part][0][k] = conjugate_if(hermitian, lines.at[part][1][k]);
            }
        }
    }
}

/* Writes a panel into the tile, with zeros where its inverse is about to grow, and updates the
 * rest. */
template <typename T, int SIZE, bool LU>
DEVICE void apply_panel(const panel_lines<T, SIZE> &lines, tile<T, SIZE> &x, T (*columns)[PANEL],
                        tile_shape shape, panel p)
{
    T multipliers[lines.PARTS][4];
#pragma unroll
    for (int part = 0; part < lines.PARTS; part++) {
#pragma unroll
        for (int k = 0; k < 4; k++) {
            int i = lines.first(part) + c_row(k), j = p.first + c_col(k);
            T across = lines.at[part][0][k], down = lines.at[part][1][k],
              l = across * lines.inverse_pivots[k % 2];
            bool before = i < j, in_border = i >= shape.pivots;
            multipliers[part][k / 2 + k % 2 * 2] = -l;
            columns[i][c_col(k)] = down;
            if (j < p.end && (i >= p.end || (LU && before)))
                x(i, j) = before ? across : in_border ? l : T{};
            if (j < p.end && (before || (LU && i >= p.end)))
                x(j, i) = before ? down : in_border ? down * lines.inverse_pivots[k % 2] : T{};
        }
    }
    __syncthreads();
#pragma unroll
    for (int part = 0; part < lines.PARTS; part++) {
        int row = lines.first(part);
        update_rectangle(x, multipliers[part], columns, row, p.end, shape.size, p.end,
                         LU ? shape.size : min(row + 16, shape.size));
        update_rectangle(x, multipliers[part], columns, row, p.end, shape.pivots, 0, p.end);
        if (LU)
            update_rectangle(x, multipliers[part], columns, row, 0, p.end, p.end, shape.pivots);
    }
    __syncthreads();
}

/* Goes on from step j, whose pivot is trusted if `trusted` is 1, and returns the step that failed
 * or the number of pivots. Ends with a barrier. */
template <typename T, int SIZE, bool LU>
DEVICE int run_panels(tile<T, SIZE> &x, elimination<T, SIZE> &e, tile_shape shape,
                      const pivot_rule<T> &rule, int j, unsigned trusted, real_of<T> *largest)
{
    for (int end = shape.pivots, attempt = 0; j < end; attempt ^= 1) {
        panel p = {j, min(j + PANEL, end)};
        panel_lines<T, SIZE> lines;
        findings<T> found = {*largest, 0};
        try_panel<T, SIZE, LU>(lines, x, e.pivots, shape, rule, p, &found);
        unsigned failed = __reduce_or_sync(ALL_LANES, found.failed & ~trusted);
        if (lane_index() == 0)
            e.failed[attempt][warp_index()] = failed;
        __syncthreads();
#pragma unroll
        for (int w = 0; w < x.WARPS; w++)
            failed |= e.failed[attempt][w];
        if (failed % (1u << (p.end - p.first))) {
            end = j + __ffs((int)failed) - 1; /* the good steps are repeated as a shorter panel */
            continue;
        }
        apply_panel<T, SIZE, LU>(lines, x, e.columns, shape, p);
        *largest = found.largest;
        j = p.end;
        trusted = 0;
    }
    return j;
}

/* Reports and replaces a pivot that cannot be used; `from_end` is n less its position. */
template <typename T>
DEVICE void replace_if_unusable(T *pivot, nz_kind kind, const pivot_rule<T> &rule, int from_end)
{
    if (threadIdx.x == 0 &&
        is_unusable(nz_is_hermitian(kind) ? make<T>(re(*pivot)) : *pivot, kind, rule)) {
        *pivot = make<T>(rule.replacement);
        if (kind == NZ_KIND_CHOLESKY)
            atomicMax((unsigned long long *)&rule.reports[grid_layer()].breakdown,
                      (unsigned long long)from_end);
        else
            atomicAdd((unsigned long long *)&rule.reports[grid_layer()].tiny, 1ull);
    }
    __syncthreads();
}

/* Reads first, since the stores of all tiles to one word would queue up. */
template <typename T, int SIZE>
DEVICE void report_shears(const pivot_log<T, SIZE> &log, const pivot_rule<T> &rule)
{
    for (int i = threadIdx.x; i < log.SHEARS; i += blockDim.x)
        if (abs1(log.shears[i].factor) > 0 && !rule.reports[grid_layer()].sheared)
            rule.reports[grid_layer()].sheared = 1;
}

/* Eliminates the tile whose first pivot is at `position`, and returns whether `fold_shears` was
 * applied. `largest` follows the multipliers. Ends with a barrier. */
template <typename T, int SIZE>
DEVICE bool eliminate(tile<T, SIZE> &x, elimination<T, SIZE> &e, const gpu_plan &plan, int position,
                      tile_shape shape, const pivot_rule<T> &rule, real_of<T> *largest)
{
    start_log(e.log);
    bool sheared = plan.paired && __syncthreads_or((int)threadIdx.x < shape.pivots &&
                                                   plan.paired[position + threadIdx.x]);
    if (sheared)
        shear_pairs(x, e.log, shape, plan.paired + position);
    for (int j = 0, trusted = 0;; trusted = 1) {
        j = shape.kind == NZ_KIND_LU
                ? run_panels<T, SIZE, true>(x, e, shape, rule, j, trusted, largest)
                : run_panels<T, SIZE, false>(x, e, shape, rule, j, trusted, largest);
        if (j == shape.pivots)
            break;
        if (rule.bound < INFINITY) {
            renew_pivot(x, e.log, shape, j);
            sheared = shape.kind != NZ_KIND_LU;
        }
        replace_if_unusable(&x(j, j), shape.kind, rule, plan.n - position - j);
    }
    if (sheared) {
        report_shears(e.log, rule);
        fold_shears(x, e.log, shape.pivots);
    }
    return sheared;
}

/* The inverse on a front that fits one tile, by a warp or by a block. The tile holds Z itself, so
 * side 1 is its transpose. */
#pragma once

#include "cuda/results/squares.cuh"

template <typename T, int SIZE>
DEVICE T &on_side(tile<T, SIZE> &z, int side, int row, int col)
{
    return z.values[side ? row * z.LD + col : col * z.LD + row];
}

/* Sixteen rows of a side, from `first` and before `end`, in `depth` columns from `col` on. */
template <typename T, int SIZE>
DEVICE fragments<T, SIZE> load_rows(tile<T, SIZE> &z, int side, int first, int end, int col,
                                    int depth)
{
    return load_fragments<T, SIZE>(
        {&on_side(z, side, 0, col), side ? z.LD : 1, side ? 1 : z.LD, end, depth}, first, 0);
}

/* Makes the pivots' columns of a side in sixteen rows, which are all of the border or all pivots.
 */
template <typename T, int SIZE>
DEVICE void invert_rows(const gpu_plan &plan, tile<T, SIZE> &z, const gpu_front &front,
                        const gpu_strip strips[2], int side, int first)
{
    int k = front.pivots, end = first < k ? k : k + front.border;
    bool mirrored = first < k && plan.kind != NZ_KIND_LU;
    fragments<T, SIZE> a = load_rows(z, mirrored ? 1 : side, first, end, k, front.border);
#pragma unroll
    for (int i = 0; i < SIZE / 2; i++)
        a.at[i / 4][i % 4] =
            conjugate_if(mirrored && nz_is_hermitian(plan.kind), a.at[i / 4][i % 4]);
    times_panel(a, {strip_column<T>(plan, side, strips[1], 0), strips[1].ld}, front.border, k,
                [&](int r, int c, T sum) {
                    if (first + r < end)
                        on_side(z, side, first + r, c) =
                            first < k ? on_side(z, side, first + r, c) - sum : -sum;
                });
    __syncwarp();
    a = load_rows(z, side, first, end, 0, k);
    __syncwarp();
    times_panel(a, {strip_column<T>(plan, side, strips[0], 0), strips[0].ld}, k, k,
                [&](int r, int c, T sum) {
                    if (first + r < end)
                        on_side(z, side, first + r, c) = sum;
                });
}

template <typename T, int SIZE>
DEVICE void store_square(const inverse_job<T> &job, tile<T, SIZE> &z, const gpu_front &front,
                         const nz_node &node)
{
    enum { THREADS = tile<T, SIZE>::THREADS };
    int row = team_member<SIZE>(), rows = front.pivots + front.border;
    square_row<T> to = row_of_square(job, front, min(row, rows - 1));
    wait_for_room<THREADS>(job, node);
    for (int side = 0; side <= stored_side(job.plan, 1) && row < rows; side++)
#pragma unroll 4
        for (int col = team_member<THREADS>() / SIZE; col <= row; col += THREADS / SIZE)
            to(side, col) = on_side(z, side, row, col);
    team_raise<THREADS>(counter_of(job, node, NZ_TASKS_DONE));
}

template <typename T, int SIZE>
DEVICE void invert_whole(const inverse_job<T> &job, tile<T, SIZE> &z, const gpu_front &front,
                         const nz_node &node)
{
    enum { THREADS = tile<T, SIZE>::THREADS, LINE = 128 / sizeof(T) };
    const gpu_plan &plan = job.plan;
    const gpu_strip *column = plan.strips + front.first_strip, strips[2] = {column[0], column[1]};
    int k = front.pivots, member = team_member<THREADS>(), sides = 1 + stored_side(plan, 1);
    for (int side = 0; side < sides; side++)
        for (int i = member * LINE; i < k * (k + front.border); i += THREADS * LINE)
            prefetch_line(strip_column<T>(plan, side, strips[0], 0) + i);
#pragma unroll 4
    for (int i = member; i < k * k; i += THREADS)
        z(i / k, i % k) = diagonal_term<T>(plan, front, strips[0], i / k, i % k);
    if (front.parent >= 0)
        gather_border<T, SIZE>(
            job, front, {0, front.border}, {0, front.border}, [&](int side, int r, int c, T value) {
                on_side(z, side, k + r, k + c) = value;
                if (sides == 1)
                    z(k + c, k + r) = conjugate_if(nz_is_hermitian(plan.kind), value);
            });
    int groups = (front.border + 15) / 16;
    for (int pivots = 0; pivots < 2; pivots++) {
        team_sync<THREADS>();
#pragma unroll 1
        for (int i = member / WARP; i < (pivots ? (k + 15) / 16 : groups * sides); i += z.WARPS) {
            int side = !pivots && i >= groups;
            invert_rows(plan, z, front, strips, side,
                        pivots ? 16 * i : k + 16 * (i - side * groups));
        }
    }
    team_sync<THREADS>();
    for (int r = team_member<SIZE>(), c = member / SIZE; sides == 1 && r < k && c <= r;
         c += THREADS / SIZE)
        z(r, c) = mean_of_halves(plan, z, r, c);
    team_sync<THREADS>();
    if (front.children > 0)
        store_square(job, z, front, node);
    deliver_entries<THREADS>(job, column,
                             [&](int side, int slot, int c) { return on_side(z, side, slot, c); });
}

/* sum += Z(row, J) L(J, col) over some tiles J, on the tensor cores. Unlike the factorization's
 * product, its inner index runs down the strips of L, and of Z where Z(row, J) is a mirror image.
 */
#pragma once

#include "cuda/engine/product.cuh"
#include "cuda/results/squares.cuh"

/* Slices of both operands on their way through shared memory. One whose inner index runs down a
 * strip is held as lines of DEPTH, shuffled in fours so that a fragment covers all banks. */
template <typename T>
struct slices {
    enum { DEPTH = pipeline<T>::DEPTH, STAGES = pipeline<T>::STAGES, LD = pipeline<T>::LD };
    struct stage {
        alignas(16) T left[DEPTH * LD], right[DEPTH * TILE];
    } stages[STAGES];

    DEVICE int place(int line, int inner)
    {
        return line * DEPTH + (inner ^ (line % 8 * DEPTH * (int)sizeof(T) / 128 * 4 % DEPTH));
    }
};

/* The block starts to copy the rows from `first` on of `lines` columns of a strip, and zeros. */
template <typename T>
DEVICE void copy_lines(T *to, strip_view<T> strip, int first, int lines)
{
    enum { WIDTH = 16 / sizeof(T), CHUNKS = slices<T>::DEPTH / WIDTH, ACROSS = 4 * WARP / CHUNKS };
    int inner = threadIdx.x % CHUNKS * WIDTH, line = threadIdx.x / CHUNKS;
    int left = first + inner < strip.ld ? lines - line : 0;
    const T *from = strip.values + line * strip.ld + first + inner;
    to += slices<T>::place(line, inner);
#pragma unroll
    for (int pass = 0; pass < TILE; pass += ACROSS)
        copy_async<16>(to + pass * slices<T>::DEPTH, from + pass * strip.ld, pass < left);
}

template <typename T, bool MIRRORED>
DEVICE void multiply_slice(accumulator<T> &sum, const typename slices<T>::stage &stage,
                           bool hermitian)
{
#pragma unroll
    for (int step = 0; step < slices<T>::DEPTH; step += 8) {
        T b[FRAGMENTS_ACROSS][2];
#pragma unroll
        for (int i = 0; i < 2 * FRAGMENTS_ACROSS; i++)
            b[i / 2][i % 2] = stage.right[fragment_col(i / 2) * slices<T>::DEPTH +
                                          slices<T>::place(b_col(), step + b_row(i % 2))];
#pragma unroll
        for (int m = 0; m < FRAGMENTS_DOWN; m++) {
            T a[4];
#pragma unroll
            for (int i = 0; i < 4; i++) {
                int inner = step + a_col(i);
                a[i] = MIRRORED
                           ? conjugate_if(hermitian, stage.left[fragment_row(m) * slices<T>::DEPTH +
                                                                slices<T>::place(a_row(i), inner)])
                           : stage.left[inner * slices<T>::LD + fragment_row(m) + a_row(i)];
            }
#pragma unroll
            for (int n = 0; n < FRAGMENTS_ACROSS; n++)
                mma(sum.at[m][n], a, b[n]);
        }
    }
}

/* The tile that a task makes; `own` is the index of `row` over all fronts. */
struct tile_target {
    gpu_strip row, col;
    int own, side;
};

/* Takes the strips from `last` down to just after `stop`, counted over all fronts. Shared memory
 * must be free, and is in use until the next barrier. */
template <typename T, bool MIRRORED>
DEVICE void add_products(accumulator<T> &sum, slices<T> &pipe, const inverse_job<T> &job,
                         const tile_target &t, int last, int stop)
{
    constexpr int DEPTH = slices<T>::DEPTH, STAGES = slices<T>::STAGES;
    const gpu_plan &plan = job.plan;
    bool needed = fragment_row(0) < t.row.rows && fragment_col(0) < t.col.rows;
    strip_view<T> left = {square_strip(job, t.side, t.own), t.row.ld}, right = {};
    int first = 0, rows = 0, first_slot = 0, filling = 0;
    for (int step = 1 - STAGES, filled = 0; step < filled; step++) {
        if (first >= rows && last > stop) {
            const gpu_strip &strip = plan.strips[last];
            first = 0, rows = strip.rows, first_slot = strip.first_slot;
            right = {strip_column<T>(plan, t.side, strip, t.col.first_slot), strip.ld};
            if (MIRRORED)
                left = {square_strip(job, !t.side, last) + t.row.first_slot * right.ld, right.ld};
            last--;
        }
        if (step >= 0) {
            wait_for_copies<STAGES - 2>();
            __syncthreads();
        }
        if (first < rows) {
            copy_lines(pipe.stages[filling].right, right, first, t.col.rows);
            if (MIRRORED)
                copy_lines(pipe.stages[filling].left, left, first, t.row.rows);
            else
                copy_columns<T, DEPTH>(pipe.stages[filling].left, left, first_slot + first,
                                       first_slot + rows);
            first += DEPTH, filled++;
        }
        close_copy_group();
        filling = filling + 1 == STAGES ? 0 : filling + 1;
        if (step >= 0 && needed)
            multiply_slice<T, MIRRORED>(sum, pipe.stages[filling], nz_is_hermitian(plan.kind));
    }
}

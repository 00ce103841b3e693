/* What the tasks of a selected inversion share: the fronts' squares, and products with a panel. */
#pragma once

#include "cuda/engine/tile.cuh"

extern "C" {
#include "cuda/results/plans.h"
}

template <typename T>
struct inverse_job {
    gpu_plan plan;
    gpu_inverse inverse;
    T *values;
};

template <typename T>
DEVICE int *counter_of(const inverse_job<T> &job, const nz_node &node, int counter)
{
    return job.inverse.counters + node.counters + counter;
}

/* Column 0 of a strip of a square; `strip` counts over all fronts. */
template <typename T>
DEVICE T *square_strip(const inverse_job<T> &job, int side, int strip)
{
    return (T *)job.inverse.arena + stored_side(job.plan, side) * job.inverse.side_size +
           job.inverse.strip_offset[strip];
}

/* A row of a square, up to its diagonal. */
template <typename T>
struct square_row {
    T *values;
    int ld;
    int64_t side_size;

    __device__ T &operator()(int side, int col) const
    {
        return values[side * side_size + col * ld];
    }
};

/* A strip of pivots is short by one where it would split a pair. */
template <typename T>
DEVICE square_row<T> row_of_square(const inverse_job<T> &job, const gpu_front &front, int slot)
{
    int s = front.first_strip +
            (slot < front.pivots ? slot / TILE : front.blocks + (slot - front.pivots) / TILE);
    gpu_strip strip = job.plan.strips[s];
    while (slot >= strip.first_slot + strip.rows)
        strip = job.plan.strips[++s];
    return {square_strip(job, 0, s) + (slot - strip.first_slot), strip.ld, job.inverse.side_size};
}

/* Waits until the node's square may be written. */
template <int THREADS, typename T>
DEVICE void wait_for_room(const inverse_job<T> &job, const nz_node &node)
{
    if (int above = node.parent < 0 ? -1 : job.inverse.nodes[node.parent].parent; above >= 0) {
        const nz_node &grandparent = job.inverse.nodes[above];
        team_wait_for<THREADS>(counter_of(job, grandparent, NZ_READERS_DONE), grandparent.readers);
    }
}

/* Waits for the parent, and calls store(side, r, c, value) for those entries of a rectangle of the
 * border that are not above the diagonal. It has at most SIZE rows and columns. */
template <typename T, int SIZE, typename Store>
DEVICE void gather_border(const inverse_job<T> &job, const gpu_front &front, row_range rows,
                          row_range cols, Store store)
{
    enum { THREADS = tile<T, SIZE>::THREADS, STEP = THREADS / SIZE, BATCH = sizeof(T) > 8 ? 4 : 8 };
    const nz_node &parent = job.inverse.nodes[front.parent];
    const int32_t *slot = job.plan.border_slot + front.first_border;
    int r = team_member<SIZE>(), first_col = team_member<THREADS>() / SIZE;
    int own_col = slot[cols.begin + min(first_col + lane_index() * STEP, cols.count - 1)];
    square_row<T> from = row_of_square(job, job.plan.fronts[front.parent],
                                       slot[rows.begin + min(r, rows.count - 1)]);
    int end = r < rows.count ? min(cols.count, rows.begin + r - cols.begin + 1) : 0;
    team_wait_for<THREADS>(counter_of(job, parent, NZ_TASKS_DONE), parent.tasks);
    for (int side = 0; side <= stored_side(job.plan, 1); side++) {
        for (int first = 0; first_col + first * STEP < cols.count; first += BATCH) {
            T value[BATCH];
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                int col = shuffle(own_col, first + i);
                value[i] = first_col + (first + i) * STEP < end ? from(side, col) : T{};
            }
#pragma unroll
            for (int i = 0; i < BATCH; i++)
                if (int c = first_col + (first + i) * STEP; c < end)
                    store(side, r, c, value[i]);
        }
    }
    team_raise<THREADS>(counter_of(job, parent, NZ_READERS_DONE));
}

/* A warp multiplies its 16 rows `a` by the column-major b, and calls store(r, c, value) for the
 * columns that b has. */
template <typename T, int SIZE, typename Store>
DEVICE void times_panel(const fragments<T, SIZE> &a, strip_view<T> b, int depth, int cols,
                        Store store)
{
    enum { ACROSS = 2, CHUNK = 4 }; /* fragments whose loads are in flight together */
#pragma unroll 1
    for (int first = 0; first < cols; first += 8 * ACROSS) {
        T sum[ACROSS][4] = {};
#pragma unroll
        for (int chunk = 0; chunk < SIZE / 8; chunk += CHUNK) {
            if (8 * chunk >= depth)
                break;
            T right[CHUNK][ACROSS][2];
#pragma unroll
            for (int i = 0; i < CHUNK * ACROSS * 2; i++) {
                int row = 8 * (chunk + i / 2 / ACROSS) + b_row(i % 2),
                    col = first + 8 * (i / 2 % ACROSS) + b_col();
                right[i / 2 / ACROSS][i / 2 % ACROSS][i % 2] =
                    row < depth && col < cols ? b.values[col * b.ld + row] : T{};
            }
#pragma unroll
            for (int i = 0; i < CHUNK * ACROSS; i++)
                if (8 * (chunk + i / ACROSS) < depth && first + 8 * (i % ACROSS) < cols)
                    mma(sum[i % ACROSS], a.at[chunk + i / ACROSS], right[i / ACROSS][i % ACROSS]);
        }
#pragma unroll
        for (int i = 0; i < 4 * ACROSS; i++)
            if (int c = first + i / 4 * 8 + c_col(i % 4); c < cols)
                store(c_row(i % 4), c, sum[i / 4][i % 4]);
    }
}

/* Entry (r, c) of a diagonal tile's U^-1 D^-1, which is G1^T D^-1. */
template <typename T>
DEVICE T diagonal_term(const gpu_plan &plan, const gpu_front &front, const gpu_strip &strip, int r,
                       int c)
{
    T g = strip_column<T>(plan, 1, strip, strip.first_slot + r)[c];
    return conjugate_if(nz_is_hermitian(plan.kind), g) *
           quick_reciprocal(pivots_of<T>(plan)[front.first_pivot + strip.first_slot + c]);
}

/* Writes the results for the entries of a block column. entry(side, slot, c) gives that of a side's
 * square, which for LU is the other side of the entry's. */
template <int THREADS, typename T, typename Entry>
DEVICE void deliver_entries(const inverse_job<T> &job, const gpu_strip *column, Entry entry)
{
    const gpu_plan &plan = job.plan;
    for (int side = 0; side <= stored_side(plan, 1); side++) {
        const uint64_t *entries = side ? plan.entries[1] : plan.entries[0];
#pragma unroll 4
        for (int64_t e = column->first_entry[side] + team_member<THREADS>(),
                     end = column[1].first_entry[side];
             e < end; e += THREADS) {
            listed_entry own = unpack_entry(__ldg(entries + e));
            T value = entry(stored_side(plan, !side), own.slot, own.col);
            job.values[own.source] = value;
        }
    }
}

/* Entry (r, c) of a diagonal tile that is made symmetric; see core/descent.h. */
template <typename T, int SIZE>
DEVICE T mean_of_halves(const gpu_plan &plan, tile<T, SIZE> &x, int r, int c)
{
    return (x(r, c) + conjugate_if(nz_is_hermitian(plan.kind), x(c, r))) * (real_of<T>)0.5;
}

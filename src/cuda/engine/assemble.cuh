/* Sums A's entries and the children's updates into a tile, in a fixed order. */
#pragma once

#include "cuda/engine/tile.cuh"

/* The part of a front that a tile holds. */
struct window {
    int row_strip, col_strip, extra_strips; /* a whole front spans a second strip each way */
    int first_row, first_col, rows;         /* slots */
    int side;
    bool both_sides; /* on the diagonal of an LU front: side 1 goes above the diagonal */
};

template <typename T, int SIZE>
DEVICE void clear(tile<T, SIZE> &x)
{
    for (int i = threadIdx.x; i < SIZE * x.LD; i += x.THREADS)
        x.values[i] = T{};
}

template <typename T, int SIZE>
DEVICE void place_entries(tile<T, SIZE> &x, const gpu_plan &plan, const T *values,
                          const gpu_strip *column, const window &w, int side)
{
    enum { BATCH = 4 }; /* loads in flight */
    bool transposed = side != w.side;
    const uint64_t *entries = side ? plan.entries[1] : plan.entries[0];
    int64_t end = column[1].first_entry[side];
    for (int64_t e = column->first_entry[side] + threadIdx.x; e < end; e += BATCH * x.THREADS) {
        T value[BATCH];
        int place[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            uint64_t entry = entries[min(e + i * x.THREADS, end - 1)];
            int col = (int)(entry % (1 << ENTRY_COLUMN_BITS));
            int row = (int)((entry >> ENTRY_COLUMN_BITS) % (1 << ENTRY_SLOT_BITS)) - w.first_row;
            bool wanted = e + i * x.THREADS < end && row >= 0 && row < w.rows;
            place[i] = !wanted ? -1 : transposed ? row * x.LD + col : col * x.LD + row;
            value[i] = wanted ? values[entry >> (ENTRY_COLUMN_BITS + ENTRY_SLOT_BITS)] : T{};
        }
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            if (place[i] >= 0) /* the lists have rows of a symmetric matrix, and L is columns */
                x.values[place[i]] = conjugate_if(is_hermitian(plan.kind), value[i]);
    }
}

/* Adds the rectangle `rows` by `cols` of one side of a child's update. */
template <typename T, int SIZE>
DEVICE void add_update(tile<T, SIZE> &x, const T *update, const int32_t *slot, int border,
                       row_range rows, row_range cols, const window &w, bool transposed)
{
    enum { PASSES = SIZE / WARP, BATCH = sizeof(T) > 8 ? 4 : 8 };
    int row_place[PASSES];
#pragma unroll
    for (int p = 0; p < PASSES; p++) {
        int row = rows.begin + min(lane_index() + p * WARP, rows.count - 1);
        row_place[p] = (slot[row] - w.first_row) * (transposed ? x.LD : 1);
    }
    for (int first = warp_index(); first < cols.count; first += BATCH * x.WARPS) {
        T value[BATCH][PASSES];
        int col_slot[BATCH];
        unsigned wanted = 0;
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            int c = first + i * x.WARPS, col = cols.begin + min(c, cols.count - 1);
            const T *column = update + packed_column(border, col) + rows.begin;
            col_slot[i] = slot[col];
#pragma unroll
            for (int p = 0; p < PASSES; p++) {
                int r = lane_index() + p * WARP;
                bool inside =
                    c < cols.count && r < rows.count && rows.begin + r >= col + transposed;
                value[i][p] = inside ? column[r] : T{};
                wanted |= (unsigned)inside << (i * PASSES + p);
            }
        }
#pragma unroll
        for (int i = 0; i < BATCH; i++)
#pragma unroll
            for (int p = 0; p < PASSES; p++)
                if (wanted >> (i * PASSES + p) & 1)
                    x.values[row_place[p] +
                             (col_slot[i] - w.first_col) * (transposed ? 1 : x.LD)] += value[i][p];
    }
}

/* `arrived` counts the children's finished tasks. Ends with a barrier. */
template <typename T, int SIZE>
DEVICE void assemble(tile<T, SIZE> &x, const gpu_plan &plan, const T *values,
                     const gpu_front &front, const window &w, const int *arrived)
{
    int last_side = w.both_sides ? 1 : w.side;
    clear(x);
    __syncthreads();
    if (w.col_strip < front.blocks)
        for (int side = w.side; side <= last_side; side++)
            place_entries(x, plan, values, plan.strips + front.first_strip + w.col_strip, w, side);

    /* Each lane looks at one child, and the block then takes in turn those that reach the tile. */
    for (int first = 0; first < front.children; first += WARP) {
        gpu_child child =
            plan.children[front.first_child + min(first + lane_index(), front.children - 1)];
        row_range rows = rows_in_strips(plan, child, w.row_strip, w.row_strip + w.extra_strips);
        row_range cols = rows_in_strips(plan, child, w.col_strip, w.col_strip + w.extra_strips);
        bool reaches = first + lane_index() < front.children && rows.count > 0 && cols.count > 0;
        if (first == 0)
            block_wait_for(arrived, front.child_updates);
        for (unsigned left = __ballot_sync(ALL_LANES, reaches); left; left &= left - 1) {
            int lane = __ffs((int)left) - 1, border = shuffle(child.border, lane);
            const int32_t *slot = plan.border_slot + shuffle(child.first_border, lane);
            for (int side = w.side; side <= last_side; side++)
                add_update(x, update_of<T>(plan, shuffle(child.update, lane), border, side), slot,
                           border, shuffle(rows, lane), shuffle(cols, lane), w, side != w.side);
            __syncthreads();
        }
    }
    if (front.children == 0)
        __syncthreads();
}

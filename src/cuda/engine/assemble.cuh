/* Sums A's entries and the children's updates into a tile, in a fixed order. */
#pragma once

#include "cuda/engine/tile.cuh"

/* The part of a front that a tile holds. */
struct window {
    int row_strip, col_strip;
    int first_row, first_col, rows; /* slots; a whole front has all of its rows and columns here */
    int side;
    bool both_sides; /* on the diagonal of an LU front: side 1 goes above the diagonal */
};

template <typename T, int SIZE>
DEVICE void clear(tile<T, SIZE> &x)
{
    struct alignas(16) chunk {
        int words[4];
    } *chunks = (chunk *)x.values;
    for (int i = threadIdx.x; i < (int)(sizeof x / sizeof(chunk)); i += x.THREADS)
        chunks[i] = {};
}

template <typename T, int SIZE>
DEVICE void place_entries(tile<T, SIZE> &x, const gpu_plan &plan, const T *values,
                          const gpu_strip *column, const window &w, int side)
{
    enum { BATCH = SIZE == TILE ? 6 : 3 }; /* loads in flight */
    bool transposed = side != w.side;
    const uint64_t *entries = side ? plan.entries[1] : plan.entries[0];
    int64_t end = column[1].first_entry[side];
    for (int64_t e = column->first_entry[side] + threadIdx.x; e < end; e += BATCH * x.THREADS) {
        T value[BATCH];
        int place[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            listed_entry entry = unpack_entry(entries[min(e + i * x.THREADS, end - 1)]);
            int col = entry.col, row = entry.slot - w.first_row;
            bool wanted = e + i * x.THREADS < end && row >= 0 && row < w.rows;
            place[i] = !wanted ? -1 : transposed ? row * x.LD + col : col * x.LD + row;
            value[i] = wanted ? values[entry.source] : T{};
        }
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            if (place[i] >= 0) /* the lists have rows of a symmetric matrix, and L is columns */
                x.values[place[i]] = conjugate_if(nz_is_hermitian(plan.kind), value[i]);
    }
}

/* Adds the rectangle `rows` by `cols` of one side of a child's update. */
template <typename T, int SIZE>
DEVICE void add_update(tile<T, SIZE> &x, const T *update, const int32_t *slot, int border,
                       row_range rows, row_range cols, const window &w, bool transposed)
{
    enum { PASSES = SIZE / WARP, BATCH = sizeof(T) > 8 ? 4 : 8, WARPS = tile<T, SIZE>::WARPS };
    const T *corner = update + packed_column(border, cols.begin) + rows.begin + lane_index();
    int height = 2 * (border - cols.begin) - 1;
    int own_col = slot[cols.begin + min(warp_index() + lane_index() * WARPS, cols.count - 1)];
    int row_place[PASSES], end[PASSES]; /* a row has the columns before its `end` */
#pragma unroll
    for (int p = 0; p < PASSES; p++) {
        int r = lane_index() + p * WARP;
        row_place[p] = slot[rows.begin + min(r, rows.count - 1)];
        end[p] = r < rows.count ? min(cols.count, rows.begin + r - cols.begin + !transposed) : 0;
    }
    for (int first = 0; warp_index() + first * WARPS < cols.count; first += BATCH) {
        T value[BATCH][PASSES];
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            int c = warp_index() + (first + i) * WARPS;
#pragma unroll
            for (int p = 0; p < PASSES; p++)
                value[i][p] = c < end[p] ? corner[c * (height - c) / 2 + p * WARP] : T{};
        }
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            int col = shuffle(own_col, first + i) - w.first_col;
#pragma unroll
            for (int p = 0; p < PASSES; p++)
                if (int row = row_place[p] - w.first_row;
                    warp_index() + (first + i) * WARPS < end[p])
                    (transposed ? x(col, row) : x(row, col)) += value[i][p];
        }
    }
}

/* The rectangle of a child's update that falls into a window. */
struct child_part {
    int64_t update, first_border;
    int border;
    row_range rows, cols;
};

DEVICE child_part part_of_child(const gpu_plan &plan, const gpu_front &front, const window &w,
                                int index)
{
    if (index >= front.children)
        return {};
    gpu_child child = plan.children[front.first_child + index];
    if (w.rows == front.pivots + front.border)
        return {
            child.update, child.first_border, child.border, {0, child.border}, {0, child.border}};
    return {child.update, child.first_border, child.border, rows_in_strip(plan, child, w.row_strip),
            rows_in_strip(plan, child, w.col_strip)};
}

DEVICE child_part shuffle(const child_part &p, int lane)
{
    return {shuffle(p.update, lane), shuffle(p.first_border, lane), shuffle(p.border, lane),
            shuffle(p.rows, lane), shuffle(p.cols, lane)};
}

/* `arrived` counts the children's finished tasks. Ends with a barrier. */
template <typename T, int SIZE>
DEVICE void assemble(tile<T, SIZE> &x, const gpu_plan &plan, const T *values,
                     const gpu_front &front, const window &w, const int *arrived)
{
    int last_side = w.both_sides ? 1 : w.side;
    child_part part = part_of_child(plan, front, w, lane_index());
    clear(x);
    __syncthreads();
    if (w.col_strip < front.blocks)
        for (int side = w.side; side <= last_side; side++)
            place_entries(x, plan, values, plan.strips + front.first_strip + w.col_strip, w, side);
    team_wait_for(arrived, front.child_updates);

    /* Each lane looks at one child, and the block then takes in turn those that reach the tile. */
    for (int first = 0; first < front.children; first += WARP) {
        if (first > 0)
            part = part_of_child(plan, front, w, first + lane_index());
        unsigned reaching = __ballot_sync(ALL_LANES, part.rows.count > 0 && part.cols.count > 0);
        for (unsigned left = reaching; left; left &= left - 1) {
            child_part p = shuffle(part, __ffs((int)left) - 1);
            for (int side = w.side; side <= last_side; side++)
                add_update(x, update_of<T>(plan, p.update, p.border, side),
                           plan.border_slot + p.first_border, p.border, p.rows, p.cols, w,
                           side != w.side);
            __syncthreads();
        }
    }
}

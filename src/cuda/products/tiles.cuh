/* Tiles are equal shares of the sequence in which each row's entries are followed by its end
 * (Merrill and Garland, 2016). A cut moves back to the start of a short row, so only long rows are
 * split. */
#pragma once

#include "cuda/products/plan.cuh"

static inline tiling tiling_of(const nz_rows &rows, int items, int slack)
{
    int count = (int)nz_ceil_div(rows.map.cells + rows.csr.rows, items);
    return {rows.csr, rows.map.cells, items, slack, count, false, NULL};
}

DEVICE int64_t item_at(const tiling &tiles, int64_t index)
{
    return min(index * tiles.items, tiles.cells + tiles.csr.rows);
}

/* The cut for an item that lies in `row`. */
DEVICE cut cut_at(const tiling &tiles, int64_t item, int64_t row)
{
    const int64_t *start = tiles.csr.start, begin = start[row];
    bool splits = item - row > begin && start[row + 1] - begin > tiles.slack;
    return {splits ? item - row : begin, (int32_t)row, splits, 0};
}

/* A whole warp searches, which takes few steps. */
DEVICE cut find_cut(const tiling &tiles, int64_t index)
{
    const int64_t *start = tiles.csr.start, rows = tiles.csr.rows;
    int64_t item = item_at(tiles, index);
    int64_t low = max(item - tiles.cells, (int64_t)0), high = min(item, rows);
    while (low < high) {
        int64_t step = (high - low + WARP - 1) / WARP, row = low + (threadIdx.x % WARP + 1) * step;
        low += step * __popc(__ballot_sync(ALL_LANES, row <= high && start[row] + row <= item));
        high = min(high, low + step - 1);
    }
    return cut_at(tiles, item, low);
}

struct tile {
    int64_t entry;
    int row, rows, entries;
    bool head, tail; /* the first row began earlier; the last one goes on */
};

DEVICE tile tile_between(cut from, cut to)
{
    return {from.entry,  from.row, to.row - from.row + to.splits, (int)(to.entry - from.entry),
            from.splits, to.splits};
}

/* For a whole block of at least two warps. */
DEVICE tile open_tile(const tiling &tiles, unsigned index)
{
    __shared__ cut found[2];
    if (tiles.cuts)
        return tile_between(tiles.cuts[index], tiles.cuts[index + 1]);
    if (threadIdx.x < 2 * WARP) {
        cut own = find_cut(tiles, index + threadIdx.x / WARP);
        if (threadIdx.x % WARP == 0)
            found[threadIdx.x / WARP] = own;
    }
    __syncthreads();
    return tile_between(found[0], found[1]);
}

/* Where each of the tile's rows begins within it, and then where the last ends. A thread asks for
 * its first early, so that the answer comes while it does other work. */
DEVICE int64_t first_start(const tiling &tiles, const tile &t)
{
    return (int)threadIdx.x <= t.rows ? tiles.csr.start[t.row + threadIdx.x] : 0;
}

template <int THREADS>
DEVICE void stage_starts(const tiling &tiles, const tile &t, int64_t first, uint16_t *start)
{
#pragma unroll 1
    for (int i = threadIdx.x; i <= t.rows; i += THREADS) {
        int64_t place = (i < THREADS ? first : tiles.csr.start[t.row + i]) - t.entry;
        start[i] = (uint16_t)min(max(place, (int64_t)0), (int64_t)t.entries);
    }
}

/* Log2 of the lanes that a row gets, so that all rows take one pass if they can. */
template <int THREADS>
DEVICE int team_log_for(int rows, int least)
{
    return min(max(log2_up(THREADS) - log2_up(rows), least), 5);
}

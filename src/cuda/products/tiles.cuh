/* Tiles are equal shares of the sequence in which each row's entries are followed by its end
 * (Merrill and Garland, 2016). A cut moves back to the start of a short row, so only long rows are
 * split. */
#pragma once

#include "cuda/products/plan.cuh"

static inline tiling tiling_of(const nz_rows &rows, int items, int slack)
{
    tiling tiles = {};
    tiles.csr = rows.csr, tiles.cells = rows.map.cells;
    tiles.items = items, tiles.slack = slack;
    tiles.count = (int)nz_ceil_div(rows.map.cells + rows.csr.rows, items);
    tiles.is_planned = true;
    return tiles;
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
    return {splits ? item - row : begin, (int32_t)row, splits, false, 0};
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
    bool is_banded;
};

DEVICE tile tile_between(cut from, cut to)
{
    return {from.entry,
            from.row,
            to.row - from.row + to.splits,
            (int)(to.entry - from.entry),
            from.splits,
            to.splits,
            from.is_banded};
}

/* For a whole block of at least two warps. */
DEVICE tile open_tile(const tiling &tiles, unsigned index)
{
    __shared__ cut found[2];
    const bool searches = index < (unsigned)tiles.searchers;
    /* A search for all cuts began after earlier work, so a block that needs none does not wait. */
    if (!tiles.is_planned && !(searches && tiles.cuts))
        await_earlier_kernels();
    if (!searches)
        return tile_between(tiles.cuts[index], tiles.cuts[index + 1]);
    if (threadIdx.x < 2 * WARP) {
        cut own = find_cut(tiles, index + threadIdx.x / WARP);
        if (threadIdx.x % WARP == 0)
            found[threadIdx.x / WARP] = own;
    }
    __syncthreads();
    return tile_between(found[0], found[1]);
}

/* A plan is read while the kernel before still runs. Without one, `open_tile` has waited. */
DEVICE void await_operands(const tiling &tiles)
{
    if (tiles.is_planned)
        await_earlier_kernels();
    admit_next_kernel();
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

/* Asks for `bytes` of each of the dense rows that have the numbers of the tile's own. */
DEVICE void prefetch_rows(const tile &t, int rows, const void *dense, int64_t pitch, int bytes)
{
    const int lines_log = log2_up((bytes + LINE_BYTES - 1) / LINE_BYTES);
    const int count = t.is_banded ? min(t.rows, rows - t.row) << lines_log : 0;
#pragma unroll 1
    for (int k = threadIdx.x; k < count; k += blockDim.x)
        prefetch_line((const char *)dense + (t.row + (k >> lines_log)) * pitch +
                      min((k & ((1 << lines_log) - 1)) * LINE_BYTES, bytes - 1));
}

/* Log2 of the lanes that a row gets, so that all rows take one pass if they can. */
template <int THREADS>
DEVICE int team_log_for(int rows, int least)
{
    return min(max(log2_up(THREADS) - log2_up(rows), least), 5);
}

template <typename T>
DEVICE void stage_one(T *to, const T *from)
{
    if constexpr (sizeof(T) >= 4)
        copy_async<sizeof(T)>(to, from, true);
    else
        *to = *from;
}

/* Starts to copy values to shared memory, where they keep their alignment within a line. */
template <int THREADS, typename A>
DEVICE const A *stage_values(const A *from, int count, char *space)
{
    const int skew = (uintptr_t)from % LINE_BYTES / sizeof(A);
    const int lead = min(-skew & (per_chunk<A> - 1), count);
    const int rest = count - (count - lead) % per_chunk<A>;
    A *to = (A *)(space + -(uintptr_t)space % LINE_BYTES) + skew;
    for (int k = threadIdx.x * per_chunk<A> - skew; k < rest; k += THREADS * per_chunk<A>)
        if (k >= 0)
            copy_async<CHUNK_BYTES>(to + k, from + k, true);
    int odd = (int)threadIdx.x < lead ? threadIdx.x : rest + threadIdx.x - lead;
    if (odd < count)
        stage_one(to + odd, from + odd);
    close_copy_group();
    return to;
}

template <typename A>
static int staged_bytes(int64_t count)
{
    return (int)nz_round_up(count * sizeof(A), CHUNK_BYTES) + 2 * LINE_BYTES;
}

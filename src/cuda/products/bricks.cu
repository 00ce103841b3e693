/* Consecutive rows of a stencil lie on a line, and share few columns. Those of a brick share many.
 * The lattice is guessed from one row, so the order is only a candidate. */
#include "cuda/primitives.cuh"
#include "cuda/products/plan.cuh"

#include <algorithm>

extern "C" {
#include "core/scratch.h"
}

enum { MOST_OFFSETS = 512, SHORTEST_LINE = 16 };

/* How far a row's columns are from the diagonal. */
struct offsets {
    int count;
    int32_t distance[MOST_OFFSETS];
};

/* The longest of some scattered rows is likely to lie inside the lattice. */
static __global__ void read_inner_row(nz_csr a, offsets *out)
{
    int32_t i = (int32_t)((uint64_t)((threadIdx.x + 1) * 0x9e3779b9U) * a.rows >> 32);
    int length = (int)(a.start[i + 1] - a.start[i]), longest = __reduce_max_sync(ALL_LANES, length);
    i = shuffle(i, __ffs(__ballot_sync(ALL_LANES, length == longest)) - 1);
    const int count = longest <= MOST_OFFSETS ? longest : 0;
    for (int k = threadIdx.x; k < MOST_OFFSETS; k += WARP)
        out->distance[k] = k < count ? abs(a.col[a.start[i] + k] - i) : 0;
    if (threadIdx.x == 0)
        out->count = count;
}

/* The rows in a line and in a plane; 0 if there is no such thing. */
struct lattice {
    int32_t line, plane;
};

/* The distances cluster around 0, a line and a plane. */
static lattice guess_lattice(offsets *row)
{
    int32_t *distance = row->distance, middles[2] = {};
    std::sort(distance, distance + row->count);
    for (int first = 0, last = 0, found = 0; first < row->count; first = ++last) {
        while (last + 1 < row->count && distance[last + 1] / 3 <= NZ_MAX(distance[last], 3))
            last++;
        if (distance[first] < SHORTEST_LINE)
            continue;
        if (found == 2)
            return {};
        middles[found++] = distance[first] + (distance[last] - distance[first]) / 2;
    }
    return middles[0] && middles[1] % middles[0] == 0 ? lattice{middles[0], middles[1]} : lattice{};
}

/* Bricks are 4 by 4 by 4, or 8 by 8, and each quarter of one is a strip. In three dimensions a band
 * of lines is followed through all planes, so that what two layers of bricks share is still in the
 * cache. */
static __global__ void key_by_bricks(int32_t rows, lattice grid, uint64_t *keys)
{
    enum { BAND = 32 };
    const uint64_t side = grid.plane ? 4 : 8,
                   planes = grid.plane ? rows / grid.plane / side + 1 : 1;
    FOR_EACH_ITEM (i, rows) {
        const uint32_t z = grid.plane ? (uint32_t)i / grid.plane : 0, within = i - z * grid.plane;
        const uint32_t y = within / grid.line, x = within % grid.line;
        const uint64_t line = ((y / BAND) * planes + z / side) * (BAND / side) + y % BAND / side;
        const uint64_t brick = line * (grid.line / side + 1) + x / side;
        const uint32_t quarter = grid.plane ? (z & 2) | (y & 2) / 2 : (y & 4) / 2 | (x & 4) / 4;
        keys[i] = (4 * brick + quarter) << 31 | (uint64_t)i;
    }
}

static __global__ void strip_keys(int32_t rows, const uint64_t *keys, int32_t *order)
{
    FOR_EACH_ITEM (i, rows)
        order[i] = (int32_t)(keys[i] & INT32_MAX);
}

nz_status nz_cuda_order_by_bricks(nz_context *ctx, const nz_csr &a, int32_t **order)
{
    offsets row, *found = (offsets *)nz_scratch(ctx, 1, sizeof row);
    if (!found)
        return nz_out_of_memory(ctx);
    RETURN_IF_FAILED(launch(ctx, read_inner_row, {1, WARP}, a, found));
    RETURN_IF_FAILED(ctx->backend->download(ctx, &row, found, sizeof row));
    const lattice grid = guess_lattice(&row);
    *order = NULL;
    if (grid.line == 0)
        return NZ_OK;
    uint64_t *keys = (uint64_t *)nz_scratch(ctx, a.rows, sizeof *keys);
    *order = (int32_t *)nz_scratch(ctx, a.rows, sizeof **order);
    if (!keys || !*order)
        return nz_out_of_memory(ctx);
    RETURN_IF_FAILED(launch(ctx, key_by_bricks, shape_for(ctx, a.rows), a.rows, grid, keys));
    RETURN_IF_FAILED(nz_cuda_sort(ctx, keys, a.rows, 31, 63));
    return launch(ctx, strip_keys, shape_for(ctx, a.rows), a.rows, keys, *order);
}

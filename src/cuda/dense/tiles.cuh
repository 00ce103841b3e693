/* How the entrywise kernels cut views into tiles, and move a tile to registers and back. */
#pragma once

#include "cuda/dense/dense.cuh"

enum { THREADS = 256, THREAD_BYTES = 32, MOST_LOADS = 8 };

/* A block takes a tile of so many entries for each thread. */
template <typename T>
constexpr int loads_of = NZ_MIN(THREAD_BYTES / (int)sizeof(T), (int)MOST_LOADS);

struct tiling {
    int height_bits, width_bits;
    bool turns; /* some input runs the other way, and passes through shared memory */
    int64_t down, across, count;
};

NZ_ANYWHERE bool is_crossed(const nz_dense &view)
{
    return view.data && (view.col_stride == 1 || view.col_stride == -1) && view.row_stride != 0;
}

/* Tiles are as tall as can be without lying much over the edge, unless they turn: then they are
 * about square. */
template <typename T>
static tiling tiles_of(const nz_dense &first, const nz_dense &x, const nz_dense &y)
{
    const int area = THREADS * loads_of<T>, side = sizeof(T) < 8 ? 2 * WARP : WARP;
    bool turns = first.cols > 1 && (is_crossed(x) || is_crossed(y));
    int bits = 0;
    while (1 << bits < NZ_MIN(first.rows, (int64_t)area) &&
           (!turns || 1 << bits < side || area >> bits >= 2 * first.cols))
        bits++;
    while (!turns && 1 << bits > WARP && area >> bits < first.cols &&
           8 * nz_round_up(first.rows, 1 << bits) > 9 * first.rows)
        bits--;
    int64_t down = nz_ceil_div(first.rows, 1 << bits),
            across = nz_ceil_div(first.cols, area >> bits);
    return {bits, __builtin_ctz(area) - bits, turns, down, across, down * across * first.batch};
}

/* A tile that turns has one more row in shared memory, which spreads it over the banks. */
template <typename T>
static launch_shape shape_of(const tiling &tiles, int64_t blocks)
{
    launch_shape shape = early(blocks, THREADS);
    shape.shared_bytes =
        tiles.turns ? (THREADS * loads_of<T> + (1 << tiles.width_bits)) * sizeof(T) : 0;
    return shape;
}

/* Calls visit(n, address, inside) for each of a thread's entries in a tile. The
 * block goes along the tile's first direction, which has 2^bits places. The thread and n give
 * different bits of an entry's number, so that its offset is a sum of theirs, as that of n is of
 * its bits'. */
template <typename T, typename Visit>
DEVICE void walk_tile(T *corner, int bits, int length, int lines, int64_t step, int64_t line_step,
                      Visit visit)
{
    int mask = (1 << bits) - 1, own_i = (int)threadIdx.x & mask, own_j = (int)threadIdx.x >> bits;
    T *own = corner + own_i * step + own_j * line_step;
    int64_t offset[loads_of<T>];
#pragma unroll
    for (int n = 0; n < loads_of<T>; n++) {
        int i = n * THREADS & mask, j = n * THREADS >> bits, lowest = n & -n;
        offset[n] = n == 0       ? 0
                    : n > lowest ? offset[lowest] + offset[n - lowest]
                    : j          ? j * line_step
                                 : i * step;
        visit(n, own + offset[n], own_i < length - i && own_j < lines - j);
    }
}

/* Tile k. A thread's entry n is number n * THREADS + threadIdx.x of it, by columns. */
template <typename T, bool TURNS>
struct tile_at {
    enum { LOADS = loads_of<T> };
    int64_t row, col, member;
    int rows, cols, height_bits, width_bits;

    __device__ tile_at(const tiling &t, const nz_dense &view, unsigned k)
        : height_bits(t.height_bits), width_bits(t.width_bits)
    {
        unsigned strip = k < t.down ? 0 : k / (unsigned)t.down;
        member = strip < t.across ? 0 : strip / (unsigned)t.across;
        row = (k - strip * t.down) << height_bits;
        col = (strip - member * t.across) << width_bits;
        rows = (int)NZ_MIN(view.rows - row, (int64_t)1 << height_bits);
        cols = (int)NZ_MIN(view.cols - col, (int64_t)1 << width_bits);
    }

    /* A whole tile of one contiguous column needs no arithmetic. */
    template <typename Visit>
    __device__ void by_columns(const nz_dense &view, Visit visit) const
    {
        T *corner = entry<T>(view, row, col, member);
        if (!TURNS && rows == THREADS * LOADS && view.row_stride == 1) {
#pragma unroll
            for (int n = 0; n < LOADS; n++)
                visit(n, corner + threadIdx.x + n * THREADS, true);
        } else {
            walk_tile(corner, height_bits, rows, cols, view.row_stride, view.col_stride, visit);
        }
    }

    /* Gives zeros past the edges, and for a view without data. */
    __device__ void load(const nz_dense &view, T (&values)[LOADS]) const
    {
        auto read = [&](int n, const T *address, bool inside) {
            values[n] = inside ? *address : T{};
        };
        if (!view.data) {
#pragma unroll
            for (int n = 0; n < LOADS; n++)
                values[n] = T{};
        } else if (TURNS && is_crossed(view)) {
            walk_tile(entry<T>(view, row, col, member), width_bits, cols, rows, view.col_stride,
                      view.row_stride, read);
            turn(values);
        } else {
            by_columns(view, read);
        }
    }

    __device__ void store(const nz_dense &view, const T (&values)[LOADS]) const
    {
        by_columns(view, [&](int n, T *address, bool inside) {
            if (inside)
                *address = values[n];
        });
    }

    /* Deals entries that were numbered by rows out by columns. */
    __device__ void turn(T (&values)[LOADS]) const
    {
        T *shared = (T *)dynamic_shared_memory();
        int height = 1 << height_bits, width = 1 << width_bits;
        __syncthreads();
        walk_tile(shared, width_bits, width, height, height + 1, 1,
                  [&](int n, T *address, bool) { *address = values[n]; });
        __syncthreads();
        walk_tile(shared, height_bits, height, width, 1, height + 1,
                  [&](int n, T *address, bool) { values[n] = *address; });
    }
};

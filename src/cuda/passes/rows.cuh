/* How the passes walk over rows and gather maxima. */
#pragma once

#include "cuda/passes/squad.cuh"
#include "cuda/ptx.cuh"

enum {
    ROW_THREADS = 256 /* at most */,
    ROW_WARPS = ROW_THREADS / WARP,
    LONG_ROW = 24 /* entries a lane */
};

/* The passes wait on memory, so many warps matter more than registers. */
enum { RESIDENT_BLOCKS = 4 };

DEVICE int warps_in_block()
{
    return blockDim.x / WARP;
}

/* A row belongs to `lanes` threads for each of `columns` vectors. Both are powers of two, whose
 * product divides a warp. */
struct row_team {
    int columns, lanes;

    __device__ int column() const
    {
        return threadIdx.x & (columns - 1);
    }
};

/* The members of a batch fill the card by their number, so their rows are shared out less. */
static inline row_team team_for(const nz_context *ctx, const nz_operand &a, int64_t width)
{
    int64_t least_share = ctx->slice.members ? 12 : 5;
    row_team team = {1 << shift_to_hold(width), 1};
    while (team.columns * team.lanes < WARP &&
           least_share * team.lanes * a.csr.rows <= a.nnz + a.csr.rows)
        team.lanes *= 2;
    return team;
}

static inline pass_shape shape_for_rows(const nz_context *ctx, int32_t rows, row_team team)
{
    int64_t threads = (int64_t)rows * team.columns * team.lanes;
    if (ctx->slice.members)
        return shape_for_pass(ctx, threads, team.columns * team.lanes);
    int64_t blocks = nz_ceil_div(threads, ROW_THREADS);
    return in_one_layer(
        {NZ_MIN(blocks, (int64_t)session_of(ctx)->processors * RESIDENT_BLOCKS), ROW_THREADS});
}

/* What a pass collects over a row: some sums, and then some maxima. */
template <int SUMS, int MAXIMA>
struct tally {
    enum { FIELDS = SUMS + MAXIMA };
    double at[FIELDS];

    __device__ void take(int k, double value)
    {
        at[k] = k < SUMS ? at[k] + value : fmax(at[k], value);
    }
    /* Over the lanes whose numbers differ in the bits from `low` up to, but without, `high`. */
    __device__ void reduce(int low, int high)
    {
        for (int distance = low; distance < high; distance *= 2)
#pragma unroll
            for (int k = 0; k < FIELDS; k++)
                take(k, __shfl_xor_sync(ALL_LANES, at[k], distance));
    }
};

/* The whole block works on one row. */
template <typename Pass>
DEVICE void walk_long_row(const nz_csr &a, int32_t i, int columns, Pass &pass)
{
    typedef typename Pass::part part;
    __shared__ double shared[ROW_THREADS];
    part mine =
        pass.sum(i, a.start[i] + threadIdx.x / columns, a.start[i + 1], blockDim.x / columns);
    mine.reduce(columns, WARP);
#pragma unroll
    for (int k = 0; k < part::FIELDS; k++) {
        shared[threadIdx.x] = mine.at[k];
        __syncthreads();
        for (int warp = 1; warp < warps_in_block() && (int)threadIdx.x < columns; warp++)
            mine.take(k, shared[warp * WARP + threadIdx.x]);
        __syncthreads();
    }
    if ((int)threadIdx.x < columns)
        pass.finish(i, mine);
}

/* A team's turn at row i, which it only seems to take unless it is `wanted`. */
template <typename Pass>
DEVICE void walk_short_row(const nz_csr &a, int32_t i, bool wanted, row_team team, Pass &pass)
{
    int size = team.columns * team.lanes, lane = threadIdx.x % size / team.columns;
    typename Pass::part total =
        pass.sum(i, a.start[i] + lane, wanted ? a.start[i + 1] : 0, team.lanes);
    total.reduce(team.columns, size);
    if (wanted && lane == 0)
        pass.finish(i, total);
}

template <typename Pass>
DEVICE void walk_rows_of_layer(const nz_csr &a, row_team team, Pass &pass)
{
    int size = team.columns * team.lanes, rows = blockDim.x / size, place = threadIdx.x / size;
    int64_t longest = (int64_t)LONG_ROW * team.lanes, stride = (int64_t)gridDim.x * rows;
    /* Long rows tend to be neighbours. Where delay matters more than bytes, they go to different
     * blocks. */
    int apart = stride >= a.rows ? gridDim.x : 1, own = blockIdx.x * (stride >= a.rows ? 1 : rows);
    bool met_long = false;
    for (int64_t top = own; top < a.rows; top += stride) {
        int32_t i = (int32_t)min(top + place * apart, (int64_t)a.rows - 1);
        bool is_long = a.start[i + 1] - a.start[i] > longest;
        walk_short_row(a, i, top + place * apart < a.rows && !is_long, team, pass);
        met_long |= is_long;
    }
    if (!__syncthreads_or(met_long))
        return;
    __shared__ unsigned long_rows[ROW_WARPS];
    for (int64_t top = own; top < a.rows; top += stride) {
        int64_t i = top + threadIdx.x * apart;
        unsigned found = __ballot_sync(ALL_LANES, (int)threadIdx.x < rows && i < a.rows &&
                                                      a.start[i + 1] - a.start[i] > longest);
        if (threadIdx.x % WARP == 0)
            long_rows[threadIdx.x / WARP] = found;
        __syncthreads();
        for (int warp = 0; warp < warps_in_block(); warp++)
            for (unsigned left = long_rows[warp]; left; left &= left - 1)
                walk_long_row(a, (int32_t)(top + (warp * WARP + __ffs((int)left) - 1) * apart),
                              team.columns, pass);
        __syncthreads();
    }
}

/* Calls pass.sum(i, first, past, step) on shares of each row, and then, in one thread for each
 * column, pass.finish(i, total). The order of summation depends on the pattern alone. */
template <typename Pass>
DEVICE void walk_rows(const squad &us, const nz_csr &a, row_team team, Pass &pass)
{
    if (!us.packed) {
        walk_rows_of_layer(a, team, pass);
        return;
    }
    int size = team.columns * team.lanes, rows = (int)us.size / size, place = (int)us.rank / size;
    for (int32_t top = 0; top < a.rows; top += rows)
        walk_short_row(a, min(top + place, a.rows - 1), us.live && top + place < a.rows, team,
                       pass);
}

/* Doubles that are not negative order as their bits do, and a warp compares integers in one step.
 */
DEVICE double largest_in_warp(double x)
{
    int32_t half[2];
    memcpy(half, &x, sizeof x);
    int32_t high = __reduce_max_sync(ALL_LANES, half[1]);
    half[0] =
        __reduce_max_sync(ALL_LANES, half[1] == high ? half[0] ^ INT32_MIN : INT32_MIN) ^ INT32_MIN;
    half[1] = high;
    memcpy(&x, half, sizeof x);
    return x;
}

template <typename Maxima>
/* NOLINTNEXTLINE(bugprone-sizeof-expression): the struct may be a lone double */
using maxima_of = tally<0, sizeof(Maxima) / sizeof(double)>;

/* Raises result[j], a struct of doubles, to the maxima over the block's threads of column j. A
 * block that is `alone` sets it instead. Several columns need dynamic shared memory, for a struct
 * from each warp and column. */
template <typename Maxima>
DEVICE void raise_block_maxima(Maxima *result, const Maxima &mine, int columns, int width,
                               bool alone = false)
{
    enum { FIELDS = maxima_of<Maxima>::FIELDS };
    __shared__ double for_one_column[ROW_WARPS * FIELDS];
    double *shared = width == 1 ? for_one_column : (double *)dynamic_shared_memory();

    maxima_of<Maxima> found;
    memcpy(&found, &mine, sizeof found);
    if (columns > 1)
        found.reduce(columns, WARP);
    else
#pragma unroll
        for (int k = 0; k < FIELDS; k++)
            found.at[k] = largest_in_warp(found.at[k]);
    if ((int)threadIdx.x % WARP < width)
#pragma unroll
        for (int k = 0; k < FIELDS; k++)
            shared[(threadIdx.x / WARP * width + threadIdx.x % WARP) * FIELDS + k] = found.at[k];
    __syncthreads();
    for (int k = threadIdx.x; k < width * FIELDS; k += blockDim.x) {
        double largest = 0;
        for (int warp = 0; warp < warps_in_block(); warp++)
            largest = fmax(largest, shared[warp * width * FIELDS + k]);
        if (alone)
            ((double *)result)[k] = largest;
        else
            atomic_raise((double *)result + k, largest);
    }
}

/* The same for a squad. A packed one is always alone. */
template <typename Maxima>
DEVICE void raise_maxima(const squad &us, Maxima *result, const Maxima &mine, int columns,
                         int width, bool alone = false)
{
    if (!us.packed) {
        raise_block_maxima(result, mine, columns, width, alone);
        return;
    }
    maxima_of<Maxima> found;
    memcpy(&found, &mine, sizeof found);
    found.reduce(columns, (int)us.size);
    if (us.live && us.rank < width)
#pragma unroll
        for (int k = 0; k < found.FIELDS; k++)
            ((double *)(result + us.rank))[k] = found.at[k];
}

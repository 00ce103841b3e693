/* Sums, functions, copies and reductions of dense views on the GPU, one launch each. */
#include "cuda/dense/tiles.cuh"
#include "cuda/team.cuh"

extern "C" {
#include "core/functions.h"
}

#include <type_traits>

template <typename T>
DEVICE T evaluate(const nz_add_job &job, T x, T y)
{
    if constexpr (std::is_integral_v<T>) {
        return x;
    } else {
        T alpha = coefficient<T>(job.alpha), beta = coefficient<T>(job.beta);
        return nz_is_copy(&job) ? x
               : job.y.data     ? alpha * x + beta * y
               : job.x.data     ? alpha * x
                                : alpha;
    }
}

template <typename T>
DEVICE T evaluate(const nz_map_job &job, T x, T y)
{
    return coefficient<T>(
        nz_evaluate(job.f, scalar<T>::is_complex, {re(x), im(x)}, {re(y), im(y)}));
}

template <typename T, bool TURNS, typename Job>
static __global__ void __launch_bounds__(THREADS)
    map_tiles(const __grid_constant__ Job job, tiling tiles)
{
    tile_at<T, TURNS> mine(tiles, job.z, blockIdx.x);
    T x[loads_of<T>], y[loads_of<T>];
    await_earlier_kernels();
    mine.load(job.x, x);
    mine.load(job.y, y);
#pragma unroll
    for (int n = 0; n < loads_of<T>; n++)
        x[n] = evaluate(job, x[n], y[n]);
    mine.store(job.z, x);
}

template <typename T, typename Job>
static nz_status map_as(nz_context *ctx, const Job *job)
{
    tiling tiles = tiles_of<T>(job->z, job->x, job->y);
    return launch(ctx, tiles.turns ? map_tiles<T, true, Job> : map_tiles<T, false, Job>,
                  shape_of<T>(tiles, tiles.count), *job, tiles);
}

template <typename T>
static nz_status add(nz_context *ctx, const nz_add_job *job)
{
    return map_as<T>(ctx, job);
}

nz_status nz_cuda_dense_add(nz_context *ctx, const nz_add_job *job)
{
    return (nz_is_half(job->z.type) ? add<uint16_t> : INSTANCE(add, job->z.type))(ctx, job);
}

template <typename T>
static nz_status apply(nz_context *ctx, const nz_map_job *job)
{
    return map_as<T>(ctx, job);
}

static nz_status map(nz_context *ctx, const nz_map_job *job)
{
    return INSTANCE(apply, job->z.type)(ctx, job);
}

template <typename W>
DEVICE nz_scalar term(nz_reduction kind, double scale, W x, W y)
{
    if (kind == NZ_REDUCE_FIND)
        return {re(x) * scale, 0};
    if (kind == NZ_REDUCE_SQUARES)
        x = x * scale;
    W product = conjugate(x) * (kind == NZ_REDUCE_DOT ? y : x);
    if (kind == NZ_REDUCE_DOT || kind == NZ_REDUCE_SQUARES)
        return {re(product), im(product)};
    double square = re(product);
    bool in_range = !(square <= 0x1p-1000 || square >= 0x1p1000); /* or NaN */
    return {scalar<W>::is_complex && in_range ? sqrt(square) : modulus(x), 0};
}

/* Of a thread's entries in a tile. A search takes them as rows from `top` on, of which `rows`
 * exist. */
template <typename T>
DEVICE nz_scalar reduce_loads(nz_reduction kind, double scale, const T (&x)[loads_of<T>],
                              const T (&y)[loads_of<T>], int64_t top, int rows)
{
    nz_scalar total = {};
    int best = 0;
#pragma unroll
    for (int n = 0; n < loads_of<T>; n++) {
        nz_scalar next = term(kind, scale, convert<wide_of<T>>(x[n]), convert<wide_of<T>>(y[n]));
        if (n == 0)
            total = next;
        else if (kind < NZ_REDUCE_FIND)
            total = nz_reduce_pair(kind, total, next);
        else if (!(next.re <= total.re) & !isnan(total.re) &
                 (n * THREADS + (int)threadIdx.x < rows))
            total.re = next.re, best = n;
    }
    if (kind < NZ_REDUCE_FIND)
        return total;
    int row = best * THREADS + (int)threadIdx.x;
    return row < rows ? nz_scalar{total.re, (double)(top + row)} : nz_reduce_nothing(kind);
}

template <typename T, bool TURNS>
static __global__ void __launch_bounds__(THREADS, 3)
    reduce_tiles(const __grid_constant__ nz_reduce_job job, tiling tiles, nz_scalar *partial)
{
    nz_scalar total = nz_reduce_nothing(job.kind);
    await_earlier_kernels();
    for (int64_t k = blockIdx.x; k < tiles.count; k += gridDim.x) {
        tile_at<T, TURNS> mine(tiles, job.x, (unsigned)k);
        T x[loads_of<T>], y[loads_of<T>];
        mine.load(job.x, x);
        mine.load(job.y, y);
        auto add_terms = [&](nz_reduction kind) {
            total = nz_reduce_pair(kind, total,
                                   reduce_loads(kind, job.scale, x, y, mine.row, mine.rows));
        };
        if constexpr (TURNS) {
            add_terms(job.kind);
        } else {
#pragma unroll /* so that each kind has code of its own */
            for (int kind = 0; kind <= NZ_REDUCE_FIND_MODULUS; kind++)
                if (job.kind == kind)
                    add_terms((nz_reduction)kind);
        }
    }
    total = block_reduce<THREADS>(
        total, [&](nz_scalar a, nz_scalar b) { return nz_reduce_pair(job.kind, a, b); });
    if (threadIdx.x == 0)
        partial[blockIdx.x] = total;
}

/* The partial results are written straight to the host. */
template <typename T>
static nz_status reduce_as(nz_context *ctx, const nz_reduce_job *job, nz_scalar *partial,
                           int *count)
{
    enum { REDUCING_BLOCKS = 396 }; /* one wave on a large card */
    static_assert(REDUCING_BLOCKS <= (int)NZ_MOST_PARTIALS &&
                  REDUCING_BLOCKS * sizeof(nz_scalar) <= PINNED_BYTES);
    nz_scalar *pinned = (nz_scalar *)session_of(ctx)->pinned;
    tiling tiles = tiles_of<T>(job->x, job->x, job->y);
    if (tiles.count > UINT32_MAX)
        return nz_fail(ctx, NZ_ERR_LIMIT, "the view has too many entries for a GPU");
    launch_shape shape = shape_of<T>(tiles, NZ_MIN(tiles.count, (int64_t)REDUCING_BLOCKS));
    *count = (int)shape.blocks;
    RETURN_IF_FAILED(launch(ctx, tiles.turns ? reduce_tiles<T, true> : reduce_tiles<T, false>,
                            shape, *job, tiles, pinned));
    RETURN_IF_FAILED(ctx->backend->wait(ctx));
    memcpy(partial, pinned, *count * sizeof *partial);
    return NZ_OK;
}

static nz_status reduce(nz_context *ctx, const nz_reduce_job *job, nz_scalar *partial, int *count)
{
    return INSTANCE(reduce_as, job->x.type)(ctx, job, partial, count);
}

extern "C" const nz_dense_ops nz_cuda_dense_ops = {
    .add = nz_cuda_dense_add,
    .convert = NULL,
    .map = map,
    .reduce = reduce,
    .multiply = nz_cuda_dense_multiply,
};

/* The sampled product. Eight lanes share the inner products for eight columns, a chunk each at a
 * time, and each lane ends up with one column's. */
#include "cuda/products/bins.cuh"
#include "cuda/products/tiles.cuh"

enum { CREW = 8, CREW_BYTES = CREW * CHUNK_BYTES, THREADS = 128 };

/* Adds CHUNKS chunks a lane. `left_row(e, r)` is asked for column 0, and where `changes(e)`. */
template <int CHUNKS, bool EAGER, typename X, int R, typename Left, typename Changes>
DEVICE void add_chunks(const product<X, X> &p, unsigned at, Left left_row, Changes changes,
                       const X *b, const unsigned (&col)[CREW], computed_in<X> (&dot)[R][CREW])
{
    const char *right = (const char *)b + at;
    auto read_left = [&](int e, int r, int k) {
        return *(const raw_chunk *)((const char *)left_row(e, r) + at + k * CREW_BYTES);
    };
    raw_chunk u[R][CHUNKS], got[CREW][CHUNKS];
#pragma unroll
    for (int n = 0; n < R * CHUNKS; n++)
        u[n / CHUNKS][n % CHUNKS] = read_left(0, n / CHUNKS, n % CHUNKS);
#pragma unroll
    for (int n = 0; n < CREW * CHUNKS; n++)
        got[n / CHUNKS][n % CHUNKS] =
            *(const raw_chunk *)(right + (uint64_t)col[n / CHUNKS] * p.b_pitch +
                                 n % CHUNKS * CREW_BYTES);
    if (EAGER)
        start_loads();
#pragma unroll
    for (int e = 0; e < CREW; e++)
#pragma unroll
        for (int k = 0; k < CHUNKS; k++) {
            sums<X> v = unpacked<X>(got[e][k]);
#pragma unroll
            for (int r = 0; r < R; r++) {
                if (e > 0 && changes(e))
                    u[r][k] = read_left(e, r, k);
                sums<X> wide = unpacked<X>(u[r][k]);
#pragma unroll
                for (int n = 0; n < per_chunk<X>; n++)
                    dot[r][e] += conjugate_if(p.conjugate_left, wide.at[n]) * v.at[n];
            }
        }
}

/* Each exchange halves the sums that a lane is left with. */
template <typename T>
DEVICE T own_total(T (&dot)[CREW])
{
#pragma unroll
    for (int half = CREW / 2; half > 0; half /= 2)
#pragma unroll
        for (int e = 0; e < half; e++) {
            bool upper = threadIdx.x & half;
            T kept = upper ? dot[e + half] : dot[e], given = upper ? dot[e] : dot[e + half];
            dot[e] = kept + shuffle_xor(given, half);
        }
    return dot[0];
}

template <bool EAGER, int R, typename X, typename Left, typename Changes>
DEVICE void inner_products(const product<X, X> &p, bool wanted, Left left_row, Changes changes,
                           const X *b, const unsigned (&col)[CREW], computed_in<X> (&total)[R])
{
    enum { CHUNKS = R == 1 ? 2 : 1 };
    computed_in<X> dot[R][CREW] = {};
    const unsigned end = wanted ? (unsigned)p.width * sizeof(X) : 0;
    unsigned at = threadIdx.x % CREW * CHUNK_BYTES;
#pragma unroll 1
    for (; at + (CHUNKS - 1) * CREW_BYTES < end; at += CHUNKS * CREW_BYTES)
        add_chunks<CHUNKS, EAGER>(p, at, left_row, changes, b, col, dot);
    if (CHUNKS > 1 && at < end)
        add_chunks<1, EAGER>(p, at, left_row, changes, b, col, dot);
#pragma unroll
    for (int r = 0; r < R; r++)
        total[r] = own_total(dot[r]);
}

/* A crew takes consecutive entries, whichever rows they are in. */
template <typename X, bool EAGER>
static __global__ void __launch_bounds__(THREADS, 4) sample_tile(product<X, X> p, tiling tiles)
{
    unsigned *col = (unsigned *)dynamic_shared_memory();
    uint16_t *row = (uint16_t *)(col + tiles.items), *start = row + tiles.items;
    const share<X, X> s = share_of(p);
    const tile t = open_tile(tiles, s.block);
    prefetch_rows(t, p.csr.cols, s.b, p.b_pitch, (int)p.width * sizeof(X));
    prefetch_rows(t, p.csr.rows, s.c, p.c_row * sizeof(X), (int)p.width * sizeof(X));
    const int padded = (t.entries + WARP - 1) & -WARP;
    for (int k = threadIdx.x; k < padded; k += THREADS)
        copy_async<sizeof *col>(col + k, p.csr.col + t.entry + min(k, t.entries - 1), true);
    close_copy_group();
    stage_starts<THREADS>(tiles, t, first_start(tiles, t), start);
    __syncthreads();
    for (int k = threadIdx.x; k < padded; k += THREADS)
        row[k] = (uint16_t)(first_at_least(start, 1, t.rows, (uint16_t)(k + 1)) - 1);
    wait_for_copies<0>();
    __syncwarp();
    await_operands(tiles);
    const X *left = s.c + t.row * p.c_row;
    const unsigned pitch = (unsigned)p.c_row;
    for (int k = threadIdx.x; k < padded; k += THREADS) {
        const auto cols = *(const pack<unsigned, CREW> *)(col + (k & -CREW));
        const auto rows = *(const pack<uint16_t, CREW> *)(row + (k & -CREW));
        computed_in<X> total[1];
        inner_products<EAGER>(
            p, true, [&](int e, int) { return left + (uint64_t)rows.at[e] * pitch; },
            [&](int e) { return rows.at[e] != rows.at[e - 1]; }, s.b, cols.at, total);
        if (k < t.entries)
            finish(p, s.values + t.entry + k, total[0]);
    }
}

template <typename X, int R>
static __global__ void __launch_bounds__(2 * THREADS, 2) /* 128 registers */
    sample_groups(product<X, X> p, const __grid_constant__ schedule plan)
{
    const share<X, X> s = share_of(p);
    const assignment own = assignment_of(plan, s.block);
    const unsigned team = 1 << own.team_log;
    await_earlier_kernels();
    admit_next_kernel();
#pragma unroll 1
    for (int pass = 0; pass < own.passes; pass++) {
        const group_view g = open_group<R>(p.csr, plan, own.first + pass * own.step, own.past);
        const unsigned length = g.length;
        auto column = [&](unsigned k) {
            return length ? column_of(plan, g, min(k, length - 1)) : column_place{};
        };
        unsigned k = threadIdx.x & (team - 1);
        column_place next = column(k);
#pragma unroll 1
        for (; __any_sync(ALL_LANES, k < length); k += team) {
            const column_place at = next;
            next = column(k + team);
            unsigned cols[CREW];
#pragma unroll
            for (int e = 0; e < CREW; e++)
                cols[e] = shuffle(at.col, (threadIdx.x & ~(CREW - 1U)) + e);
            computed_in<X> total[R];
            inner_products<false>(
                p, k - k % CREW < length,
                [&](int, int r) { return s.c + (g.row + (r < g.rows ? r : 0)) * p.c_row; },
                [](int) { return false; }, s.b, cols, total);
#pragma unroll
            for (int r = 0; r < R; r++)
                if (k < length && r < g.rows)
                    finish(p, s.values + at.value + r * g.row_step, total[r]);
        }
    }
}

nz_status nz_cuda_sample_tiles(nz_context *ctx, const nz_product_job *job, const tiling &tiles)
{
    size_t bytes = (tiles.items + 2) * (sizeof(unsigned) + 2 * sizeof(uint16_t));
    return with_types(job, [=](auto, auto x) {
        typedef decltype(x) X;
        return launch_product(
            ctx, tiles.is_scattered ? sample_tile<X, true> : sample_tile<X, false>,
            {tiles.count, THREADS, bytes}, job->batch, describe<X, X>(job), tiles);
    });
}

nz_status nz_cuda_sample_bins(nz_context *ctx, const nz_product_job *job, const bin_plan *bins)
{
    const appetite wish = {THREADS, log2_up(CREW), bins->longest > 2 * THREADS ? 16.0 : 4.0, 1};
    schedule plan;
    launch_shape shape = {make_schedule(ctx, job, bins, wish, 1, &plan), wish.threads};
    return with_types(job, [&](auto, auto x) {
        typedef decltype(x) X;
        return with_group_rows<X>(group_rows_of(job, bins), [&](auto rows) {
            return launch_product(ctx, sample_groups<X, decltype(rows)::value>, shape, job->batch,
                                  describe<X, X>(job), plan);
        });
    });
}

/* Products by tiles. Each piece of a split row leaves its sum in scratch, and a second kernel adds
 * those in order. */
#include "cuda/products/runs.cuh"

extern "C" {
#include "core/scratch.h"
}

enum { VECTOR_THREADS = 128, MATRIX_THREADS = 256, NO_ROW = -1 };

/* A slab for runs is so narrow that the second cache holds more of a graph's frequent rows. */
enum { RUN_BYTES = 256 };

/* Every step of a search waits for memory, so it starts with guesses from the mean length. */
DEVICE int64_t row_with_item(const tiling &tiles, int64_t item)
{
    enum { GUESSES = 4, GROWTH = 8 };
    auto first_item = [&](int64_t row) { return tiles.csr.start[row] + row; };
    const int64_t rows = tiles.csr.rows;
    const double rows_per_item = (double)rows / (double)(tiles.cells + rows);
    int64_t near = 0;
    for (int k = 0; k < GUESSES; k++) {
        near += (int64_t)((double)(item - (k ? first_item(near) : 0)) * rows_per_item);
        near = min(max(near, (int64_t)0), rows);
    }
    for (int64_t reach = GROWTH;; reach *= GROWTH) {
        const int64_t low = max(near - reach, (int64_t)0), high = min(near + reach, rows);
        const int64_t least = first_item(low), most = first_item(high);
        if (least <= item && item <= most)
            return first_at_least(low + 1, high + 1, item + 1, first_item) - 1;
    }
}

static __global__ void find_cuts(tiling tiles, cut *cuts)
{
    admit_next_kernel();
    FOR_EACH_ITEM (index, tiles.count + 1) {
        const int64_t item = item_at(tiles, index);
        cut own = cut_at(tiles, item, row_with_item(tiles, item));
        own.is_banded =
            tiles.is_planned && own.row < tiles.csr.rows && has_diagonal(tiles.csr, own.row);
        cuts[index] = own;
    }
}

nz_status nz_cuda_find_cuts(nz_context *ctx, tiling *tiles, void *cuts)
{
    tiles->cuts = (cut *)cuts;
    return cuts ? launch(ctx, find_cuts, {tiles->count / 64 + 1, 64}, *tiles, (cut *)cuts)
                : nz_out_of_memory(ctx);
}

/* For a vector, what the threads load in one turn. Small tiles of wide rows share more of the first
 * cache, but split more rows. */
static int best_items(const nz_product_job *job, bool is_even)
{
    const int64_t bytes = row_bytes(job);
    if (nz_is_vector_product(job))
        return bytes == 4 ? 1728 : 960;
    if (job->sampled)
        return is_even ? 384 : 1024;
    return bytes < RUN_BYTES ? 1536 : (bytes == RUN_BYTES ? 1024 : 512) / (is_even ? 2 : 1);
}

tiling nz_cuda_choose_tiles(const nz_context *ctx, const nz_product_job *job, int64_t longest)
{
    enum { LEAST_RUN_TILES = 16 }; /* for a processor */
    const int run_items = job->b.type == NZ_COMPLEX128 ? 1280 : 2560;
    const int processors = session_of(ctx)->processors;
    const bool is_wide = !job->sampled && row_bytes(job) >= RUN_BYTES;
    const bool is_scattered =
        (is_wide || job->sampled) && longest > LONGEST_WHOLE_ROW &&
        tiling_of(job->a.rows, run_items, 0).count >= LEAST_RUN_TILES * processors;
    const int64_t bound = longest ? longest : job->a.rows.csr.cols;
    const int busy = (job->sampled ? 12 : 4) * processors;
    const int fewest = job->sampled ? 192 : is_wide ? 256 : 512; /* that may still be halved */
    int items = is_scattered ? run_items : best_items(job, bound <= LONGEST_WHOLE_ROW);
    while (items >= fewest && tiling_of(job->a.rows, items, 0).count < busy)
        items /= 2;
    int slack = bound <= LONGEST_WHOLE_ROW ? (int)bound : items / 4;
    tiling tiles = tiling_of(job->a.rows, items, job->sampled ? 0 : slack);
    tiles.may_split = tiles.count > 1 && bound > tiles.slack;
    tiles.is_scattered = is_scattered, tiles.is_planned = longest > 0;
    return tiles;
}

/* By block of the launch. Without room for them, no row is long enough to be split. */
template <typename Sum>
struct pieces {
    Sum *sums;      /* of the tile's head, then of its tail; each has a sum for each lane */
    int32_t *opens; /* the split row that begins in the tile */
};

/* Hands a row's sum to `finish`, or keeps it if it is only a piece. */
template <typename Sum, typename Finish>
DEVICE auto delivery(const tile &t, const pieces<Sum> &kept, int lanes_log, Finish finish)
{
    if (threadIdx.x == 0 && kept.opens)
        kept.opens[blockIdx.x] = t.tail && (t.rows > 1 || !t.head) ? t.row + t.rows - 1 : NO_ROW;
    return [=](int i, const Sum &sum) {
        bool is_tail = t.tail && i == t.rows - 1;
        if (is_tail || (t.head && i == 0))
            kept.sums[((2 * (int64_t)blockIdx.x + is_tail) << lanes_log) +
                      (threadIdx.x & ((1 << lanes_log) - 1))] = sum;
        else
            finish(t.row + i, sum);
    };
}

/* Rows of at most `longest` entries are summed by a team of lanes each, and those that would keep
 * the other teams waiting by a whole warp. `add(first, end, step)` sums some entries. */
template <int THREADS, typename Add, typename Deliver>
DEVICE void sum_rows(const tile &t, const uint16_t *start, int lanes_log, int longest, Add add,
                     Deliver deliver)
{
    enum { PATIENCE = 24 };
    const int team_log = team_log_for<THREADS>(t.rows, lanes_log), team = 1 << team_log;
    const int lanes = 1 << lanes_log, lane = threadIdx.x % WARP, member = lane & (team - 1);
    const int usual = max(PATIENCE << (team_log - lanes_log), 3 * t.entries >> log2_up(t.rows));
    const int limit = team == WARP ? longest : min(longest, usual);
#pragma unroll 1
    for (int base = 0; base < t.rows; base += THREADS >> team_log) {
        int i = base + (threadIdx.x >> team_log);
        int begin = start[min(i, t.rows)], end = start[min(i + 1, t.rows)];
        bool now = end - begin <= limit;
        auto sum = add(begin + (member >> lanes_log), now ? end : 0, team >> lanes_log);
        add_across(sum, lanes, team);
        if (now && member < lanes && i < t.rows)
            deliver(i, sum);
        unsigned waiting = __ballot_sync(ALL_LANES, member == 0 && !now && end - begin <= longest);
        for (; waiting; waiting &= waiting - 1) {
            int k = shuffle(i, __ffs(waiting) - 1);
            sum = add(start[k] + (lane >> lanes_log), start[k + 1], WARP >> lanes_log);
            add_across(sum, lanes, WARP);
            if (lane < lanes)
                deliver(k, sum);
        }
    }
}

/* The whole block sums each of the rows that are left. */
template <int THREADS, typename Add, typename Deliver>
DEVICE void sum_long_rows(const tile &t, const uint16_t *start, int lanes_log, int longer_than,
                          Add add, Deliver deliver)
{
    __shared__ decltype(add(0, 0, 0)) parts[THREADS];
    for (int base = 0; base < t.rows; base += WARP) {
        int i = base + threadIdx.x % WARP;
        bool is_long = i < t.rows && start[i + 1] - start[i] > longer_than;
        for (unsigned waiting = __ballot_sync(ALL_LANES, is_long); waiting;
             waiting &= waiting - 1) {
            int k = base + __ffs(waiting) - 1;
            auto sum =
                add(start[k] + (threadIdx.x >> lanes_log), start[k + 1], THREADS >> lanes_log);
            if (add_across_warps(sum, parts, lanes_log, THREADS))
                deliver(k, sum);
        }
    }
}

/* All threads multiply entries, however the rows lie, and only then sum rows. */
template <typename A, typename X>
static __global__ void __launch_bounds__(VECTOR_THREADS, 10)
    multiply_vector(product<A, X> p, tiling tiles, pieces<sums<X, 1>> kept)
{
    enum { AT_ONCE = sizeof(X) > 8 ? 4 : sizeof(X) == 4 ? 14 : 8 };
    computed_in<X> *products = (computed_in<X> *)dynamic_shared_memory();
    uint16_t *start = (uint16_t *)(products + tiles.items + tiles.slack);
    const share<A, X> s = share_of(p);
    const tile t = open_tile(tiles, s.block);
    const int64_t first = first_start(tiles, t);
    auto has = [&](int k) { return (unsigned)k < (unsigned)t.entries; };
    await_operands(tiles);
#pragma unroll 1
    for (int k = threadIdx.x - (int)(t.entry & (WARP - 1)) /* whole lines */; k < t.entries;
         k += AT_ONCE * VECTOR_THREADS) {
        int32_t col[AT_ONCE] = {};
        A value[AT_ONCE] = {};
#pragma unroll
        for (int u = 0; u < AT_ONCE; u++)
            if (has(k + u * VECTOR_THREADS)) {
                col[u] = load_once(p.csr.col + t.entry + k + u * VECTOR_THREADS);
                value[u] = load_once(s.values + t.entry + k + u * VECTOR_THREADS);
            }
        X x[AT_ONCE];
#pragma unroll
        for (int u = 0; u < AT_ONCE; u++)
            x[u] = s.b[(unsigned)col[u]];
#pragma unroll
        for (int u = 0; u < AT_ONCE; u++)
            if (has(k + u * VECTOR_THREADS))
                products[k + u * VECTOR_THREADS] = left_factor(p, value[u]) * loaded(x[u]);
    }
    stage_starts<VECTOR_THREADS>(tiles, t, first, start);
    __syncthreads();
    auto add = [=](int k, int end, int step) {
        sums<X, 1> sum = {};
#pragma unroll 2
        for (; k < end; k += step)
            sum.at[0] += products[k];
        return sum;
    };
    sum_rows<VECTOR_THREADS>(t, start, 0, t.entries, add,
                             delivery(t, kept, 0, [&](int row, sums<X, 1> sum) {
                                 finish(p, s.c + row * p.c_row, sum.at[0]);
                             }));
}

template <typename A, typename X, bool BY_RUNS>
static __global__ void __launch_bounds__(MATRIX_THREADS, BY_RUNS || scalar<X>::is_complex ? 4 : 5)
    multiply_matrix(product<A, X> p, tiling tiles, pieces<sums<X>> kept)
{
    term<A, 1> *terms = (term<A, 1> *)dynamic_shared_memory();
    uint16_t *start = (uint16_t *)(terms + tiles.items + tiles.slack);
    const share<A, X> s = share_of(p);
    const tile t = open_tile(tiles, s.block);
    const int64_t first = first_start(tiles, t), column = own_column(p, s);
    const int64_t skipped = (int64_t)(s.slab << p.lanes_log) * per_chunk<X>;
    prefetch_rows(
        t, p.csr.cols, s.b + skipped, p.b_pitch,
        (int)min((p.width - skipped) * (int64_t)sizeof(X), (int64_t)CHUNK_BYTES << p.lanes_log));
    await_operands(tiles);
#pragma unroll 4
    for (int k = threadIdx.x; k < t.entries; k += MATRIX_THREADS)
        terms[k] = {{left_factor(p, load_once(s.values + t.entry + k))},
                    (unsigned)load_once(p.csr.col + t.entry + k)};
    stage_starts<MATRIX_THREADS>(tiles, t, first, start);
    __syncthreads();
    const char *b = (const char *)(s.b + (column < p.width ? column : 0));
    auto deliver = delivery(t, kept, p.lanes_log, [&](int row, const sums<X> &sum) {
        finish_chunk(p, s.c, row, column, sum);
    });
    if constexpr (BY_RUNS) {
        sum_runs<MATRIX_THREADS, X>(t, terms, start, p.lanes_log, b, p.b_pitch, deliver);
    } else {
        auto add = [&](int k, int end, int step) {
            sums<X> sum[1] = {};
            add_terms<false, X>(terms + k, end - k, step, b, p.b_pitch, sum);
            return sum[0];
        };
        int longest = max(t.entries / (MATRIX_THREADS / WARP), 16 * WARP >> p.lanes_log);
        sum_rows<MATRIX_THREADS>(t, start, p.lanes_log, longest, add, deliver);
        sum_long_rows<MATRIX_THREADS>(t, start, p.lanes_log, longest, add, deliver);
    }
}

/* A warp looks after the split row that begins in one of the first kernel's blocks. */
template <typename A, typename X, int N>
static __global__ void join_pieces(product<A, X> p, tiling tiles, pieces<sums<X, N>> kept,
                                   int64_t blocks)
{
    admit_next_kernel();
    await_earlier_kernels();
    const int64_t block = ((int64_t)blockIdx.x * blockDim.x + threadIdx.x) / WARP;
    const int row = block < blocks ? kept.opens[block] : NO_ROW;
    if (row == NO_ROW)
        return;
    const share<A, X> s = share_of(p, (unsigned)block);
    const int lanes = 1 << p.lanes_log, lane = threadIdx.x % WARP;
    const int64_t last = (p.csr.start[row + 1] + row) / tiles.items - s.block;
    sums<X, N> sum = {};
#pragma unroll 8
    for (int64_t k = lane >> p.lanes_log; k <= last; k += WARP >> p.lanes_log)
        sum += kept.sums[(2 * (block + k) + (k < last)) * lanes + (lane & (lanes - 1))];
    add_across(sum, lanes, WARP);
    if (lane >= lanes)
        return;
    if constexpr (N == per_chunk<X>)
        finish_chunk(p, s.c, row, own_column(p, s), sum);
    else
        finish(p, s.c + row * p.c_row, sum.at[0]);
}

template <typename A, typename X, int N>
static nz_status run(nz_context *ctx, const nz_product_job *job,
                     void (*kernel)(product<A, X>, tiling, pieces<sums<X, N>>), const tiling &tiles,
                     int threads, size_t entry_bytes)
{
    product<A, X> p = describe<A, X>(job, tiles.is_scattered ? RUN_BYTES / CHUNK_BYTES : WARP);
    p.blocks = tiles.count;
    const int64_t blocks = job->batch * p.slabs * tiles.count;
    pieces<sums<X, N>> kept = {};
    if (tiles.may_split) {
        kept.sums = (sums<X, N> *)nz_scratch(ctx, 2 * blocks << p.lanes_log, sizeof *kept.sums);
        kept.opens = (int32_t *)nz_scratch(ctx, blocks, sizeof *kept.opens);
        if (!kept.sums || !kept.opens)
            return nz_out_of_memory(ctx);
    }
    size_t bytes = (tiles.items + tiles.slack) * entry_bytes + (tiles.items + 2) * sizeof(uint16_t);
    RETURN_IF_FAILED(
        launch_product(ctx, kernel, {tiles.count, threads, bytes}, job->batch, p, tiles, kept));
    launch_shape joining = {tiles.may_split ? nz_ceil_div(blocks, 8) : 0, 8 * WARP, 0, true};
    return launch(ctx, join_pieces<A, X, N>, joining, p, tiles, kept, blocks);
}

nz_status nz_cuda_multiply_tiles(nz_context *ctx, const nz_product_job *job, const tiling &tiles)
{
    return with_types(job, [=](auto a, auto x) {
        typedef decltype(a) A;
        typedef decltype(x) X;
        if (nz_is_vector_product(job))
            return run(ctx, job, multiply_vector<A, X>, tiles, VECTOR_THREADS,
                       sizeof(computed_in<X>));
        return run(ctx, job,
                   tiles.is_scattered ? multiply_matrix<A, X, true> : multiply_matrix<A, X, false>,
                   tiles, MATRIX_THREADS, sizeof(term<A, 1>));
    });
}

/* A large product with a vector takes as long as its bytes, so this plan shrinks the columns.
 *
 * A row that repeats the one before it, shifted, as in stencils and blocks, shares that row's list
 * of columns. A column in a list is a 16-bit code: one of the tile's 16 pages, and a place in it.
 * A tile's codes lie where its first entries do in the pattern. The values stay as they are. */
#include "cuda/products/tiles.cuh"

extern "C" {
#include "core/scratch.h"
}

enum { THREADS = 128, PAGES = 16, PAGE = 4096, MOST_ENTRIES = 4095, NO_PAGE = -1, NO_SHIFT = 255 };

/* Where a row's values and its list begin in the tile, and what to add to the list's columns. Bit
 * fields would be loaded byte by byte. */
struct record {
    uint32_t bits;
    __device__ int begin() const
    {
        return bits & 0xfff;
    }
    __device__ int list() const
    {
        return bits >> 12 & 0xfff;
    }
    __device__ unsigned shift() const
    {
        return bits >> 24;
    }
};

DEVICE record make_record(unsigned begin, unsigned list, unsigned shift)
{
    return {begin | list << 12 | shift << 24};
}

/* The page's slot in a hash table that all threads fill; PAGES if it is full. */
DEVICE int slot_for(int *pages, int page)
{
    for (int probe = 0; probe < PAGES; probe++) {
        int slot = (page + probe) % PAGES, held = ((volatile int *)pages)[slot];
        if (held == NO_PAGE)
            held = atomicCAS(pages + slot, (int)NO_PAGE, page);
        if (held == NO_PAGE || held == page)
            return slot;
    }
    return PAGES;
}

DEVICE int shift_from_previous(const int32_t *col, const uint16_t *start, int i)
{
    int begin = start[i], length = start[i + 1] - begin;
    if (i == 0 || length == 0 || begin - start[i - 1] != length)
        return NO_SHIFT;
    unsigned shift = col[begin] - col[begin - length];
    for (int k = begin + 1; k < begin + length && shift < NO_SHIFT; k++)
        if ((unsigned)(col[k] - col[k - length]) != shift)
            return NO_SHIFT;
    return (int)min(shift, (unsigned)NO_SHIFT);
}

/* Turns shifts from the previous row into shifts from the list, and returns the lists' length. */
DEVICE int place_lists(record *records, const uint16_t *start, int rows)
{
    unsigned used = 0, list = 0, shift = 0;
    for (int i = 0; i < rows; i++) {
        record own = records[i];
        shift += own.shift();
        if (shift >= NO_SHIFT)
            shift = 0, list = used, used += start[i + 1] - start[i];
        records[i] = make_record(own.begin(), list, shift);
    }
    return (int)used;
}

static __global__ void __launch_bounds__(THREADS)
    encode(tiling tiles, cut *cuts, uint16_t *codes, record *all_records, int32_t *all_pages,
           int *most)
{
    __shared__ int pages[PAGES], listed;
    record *records = (record *)dynamic_shared_memory();
    uint16_t *start = (uint16_t *)(records + tiles.items);
    const tile t = open_tile(tiles, blockIdx.x);
    const int32_t *col = tiles.csr.col + t.entry;
    stage_starts<THREADS>(tiles, t, first_start(tiles, t), start);
    if (threadIdx.x < PAGES)
        pages[threadIdx.x] = NO_PAGE;
    __syncthreads();
    bool scattered = false;
    for (int k = threadIdx.x; k < t.entries && !scattered; k += THREADS)
        scattered = slot_for(pages, col[k] / PAGE) == PAGES;
    scattered = __syncthreads_or(scattered);
    for (int i = threadIdx.x; i < t.rows; i += THREADS)
        records[i] =
            make_record(start[i], start[i], scattered ? 0 : shift_from_previous(col, start, i));
    __syncthreads();
    if (threadIdx.x == 0) {
        listed = scattered ? 0 : place_lists(records, start, t.rows);
        cuts[blockIdx.x].codes = (int16_t)listed;
        atomicMax(most, t.entries);
        atomicMax(most + 1, listed);
    }
    __syncthreads();
    for (int i = threadIdx.x; i < t.rows; i += THREADS)
        all_records[t.row + i] = records[i];
    const int team_log = team_log_for<THREADS>(t.rows, 0), team = 1 << team_log;
    for (int i = threadIdx.x >> team_log; i < t.rows && listed; i += THREADS >> team_log)
        if (i == 0 || records[i].list() != records[i - 1].list() || start[i] == start[i - 1])
            for (int k = threadIdx.x & (team - 1); k < start[i + 1] - start[i]; k += team) {
                int column = col[start[i] + k];
                codes[t.entry + records[i].list() + k] =
                    (uint16_t)(slot_for(pages, column / PAGE) * PAGE + column % PAGE);
            }
    if (threadIdx.x < PAGES) /* what turns a code on this page into a column */
        all_pages[(int64_t)blockIdx.x * PAGES + threadIdx.x] =
            (pages[threadIdx.x] - (int)threadIdx.x) * PAGE;
}

/* Tiles hold a little less than a power of two of rows, so that those occupy all threads. */
static int tile_items(const nz_product_job *job)
{
    enum { VALUE_BYTES = 15360 };
    const double most =
        NZ_MIN(MOST_ENTRIES - LONGEST_WHOLE_ROW, VALUE_BYTES / (double)nz_type_size(job->a.type));
    double items = 0.94 * 2 * THREADS * (1 + (double)job->a.rows.map.cells / job->a.rows.csr.rows);
    while (items > most)
        items /= 2;
    return (int)items;
}

nz_status nz_cuda_plan_codes(nz_context *ctx, const nz_product_job *job, nz_pool *pool,
                             code_plan *plan)
{
    tiling tiles = tiling_of(job->a.rows, tile_items(job), LONGEST_WHOLE_ROW);
    int most[2], *found = (int *)nz_scratch(ctx, 1, sizeof most);
    cut *cuts = (cut *)nz_take_on(ctx, pool, NZ_CUDA, tiles.count + 1, sizeof *cuts);
    int32_t *pages = (int32_t *)nz_take_on(ctx, pool, NZ_CUDA, tiles.count, PAGES * sizeof *pages);
    record *records = (record *)nz_take_on(ctx, pool, NZ_CUDA, tiles.csr.rows, sizeof *records);
    uint16_t *codes =
        (uint16_t *)nz_take_on(ctx, pool, NZ_CUDA, tiles.cells + CHUNK_BYTES, sizeof *codes);
    if (!found || pool->failed)
        return nz_out_of_memory(ctx);
    size_t bytes = (tiles.items + 1) * (sizeof(record) + sizeof(uint16_t));
    RETURN_IF_FAILED(nz_cuda_fill(ctx, found, 0, sizeof most));
    RETURN_IF_FAILED(nz_cuda_fill(ctx, codes, 0, (tiles.cells + CHUNK_BYTES) * sizeof *codes));
    RETURN_IF_FAILED(nz_cuda_find_cuts(ctx, &tiles, cuts));
    RETURN_IF_FAILED(launch(ctx, encode, {tiles.count, THREADS, bytes}, tiles, cuts, codes, records,
                            pages, found));
    RETURN_IF_FAILED(ctx->backend->download(ctx, most, found, sizeof most));
    *plan = {cuts, codes, records, pages, tiles.count, most[0], most[1]};
    return NZ_OK;
}

/* Whole chunks are decoded, so some columns before and after the tile's are nonsense. */
DEVICE const int32_t *decode(const code_plan &plan, cut from, int page, int32_t *space)
{
    enum { N = per_chunk<uint16_t> };
    const int skew = from.entry & (N - 1), end = from.codes + skew;
    for (int k = threadIdx.x * N; (k & -WARP * N) < end; k += THREADS * N) {
        raw_chunk raw = {};
        if (k < end)
            raw = *(const raw_chunk *)(plan.codes + from.entry - skew + k);
        pack<int32_t, N> columns;
#pragma unroll
        for (int n = 0; n < N; n++) {
            unsigned code = raw.at[n / 2] >> n % 2 * 16 & 0xffff;
            columns.at[n] = (int32_t)(code + shuffle(page, code / PAGE));
        }
        if (k < end)
            *(pack<int32_t, N> *)(space + k) = columns;
    }
    return space + skew;
}

template <typename A, typename X>
DEVICE sums<X, 1> add_entries(const product<A, X> &p, const A *value, const int32_t *col,
                              const X *x, int left)
{
    enum { AT_ONCE = sizeof(X) == 8 ? 14 : 7 };
    sums<X, 1> sum = {};
#pragma unroll 1
    for (; left > 0; left -= AT_ONCE, col += AT_ONCE, value += AT_ONCE) {
        X got[AT_ONCE] = {};
#pragma unroll
        for (int u = 0; u < AT_ONCE; u++)
            if (u < left)
                got[u] = x[(unsigned)col[u]];
#pragma unroll
        for (int u = 0; u < AT_ONCE; u++)
            if (u < left)
                sum.at[0] += left_factor(p, value[u]) * loaded(got[u]);
    }
    return sum;
}

template <typename A, typename X>
static __global__ void __launch_bounds__(THREADS, sizeof(X) < 8 ? 12 : 10)
    multiply_coded(product<A, X> p, code_plan plan, int value_bytes)
{
    char *space = (char *)dynamic_shared_memory();
    const share<A, X> s = share_of(p);
    const int page = plan.pages[(int64_t)s.block * PAGES + threadIdx.x % PAGES];
    const cut from = plan.cuts[s.block];
    const tile t = tile_between(from, plan.cuts[s.block + 1]);
    await_earlier_kernels();
    const A *values = stage_values<THREADS>(s.values + t.entry, t.entries, space);

    const int team_log = team_log_for<THREADS>(t.rows, 0), team = 1 << team_log;
    const int member = threadIdx.x & (team - 1), step = THREADS >> team_log;
    auto record_of = [&](int i) {
        return i < t.rows ? plan.records[t.row + i] : make_record(t.entries, 0, 0);
    };
    int i = threadIdx.x >> team_log;
    record own = record_of(i), next = record_of(i + 1);
    const int32_t *lists = decode(plan, from, page, (int32_t *)(space + value_bytes));
    wait_for_copies<0>();
    __syncthreads();
#pragma unroll 1
    for (int base = 0; base < t.rows; base += step, i += step) {
        const int length = next.begin() - own.begin(), part = (length + team - 1) >> team_log;
        const int skipped = member * part, count = min(part, length - skipped);
        const int list = own.list() + skipped;
        const A *value = values + own.begin() + skipped;
        const X *x = s.b + own.shift();
        own = record_of(i + step), next = record_of(i + step + 1);
        sums<X, 1> sum = from.codes ? add_entries(p, value, lists + list, x, count)
                                    : add_entries(p, value, p.csr.col + t.entry + list, x, count);
        add_across(sum, 1, team);
        if (member == 0 && i < t.rows)
            finish(p, s.c + (t.row + i) * p.c_row, sum.at[0]);
    }
}

nz_status nz_cuda_multiply_codes(nz_context *ctx, const nz_product_job *job, const code_plan *plan)
{
    return with_types(job, [=](auto a, auto x) {
        typedef decltype(a) A;
        typedef decltype(x) X;
        int value_bytes = staged_bytes<A>(plan->most_entries);
        size_t bytes = value_bytes + (plan->most_codes + 2 * per_chunk<uint16_t>)*sizeof(int32_t);
        return launch_product(ctx, multiply_coded<A, X>, {plan->tiles, THREADS, bytes}, job->batch,
                              describe<A, X>(job), *plan, value_bytes);
    });
}

/* A radix sort, lowest digit first. A pass counts each tile's digits, sums the counts over the
 * tiles, and then sorts each tile in shared memory, so that it is written out in runs. */
#include "cuda/formats/radix.cuh"

#include "cuda/ptx.cuh"
#include "cuda/scan.cuh"

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };
enum { THREADS = 256, WARPS = THREADS / WARP, ITEMS = 8, TILE = THREADS * ITEMS };
static_assert((int)THREADS >= (int)DIGITS, "each digit has a thread");

struct radix_pass {
    records from, to;
    int64_t count, tiles;
    int shift, bits;
    int64_t *counts; /* a row for each digit: its records in earlier tiles, and lastly in all */
    const int *needed;
};

DEVICE int digit_of(const radix_pass &pass, int32_t key)
{
    return key >> pass.shift & ((1 << pass.bits) - 1);
}

DEVICE int64_t *counts_of(const radix_pass &pass, int digit)
{
    return pass.counts + digit * (pass.tiles + 1);
}

/* A warp has consecutive records. */
DEVICE int place_in_tile(int item)
{
    return (threadIdx.x / WARP * ITEMS + item) * WARP + threadIdx.x % WARP;
}

/* Records past the end have the highest key, so they stay last. */
DEVICE void read_keys(const radix_pass &pass, int64_t tile, int32_t *key)
{
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        const int64_t p = tile * TILE + place_in_tile(item);
        key[item] = p < pass.count ? pass.from.key[p] : -1;
    }
}

static __global__ void __launch_bounds__(THREADS) count_digits(const radix_pass pass)
{
    __shared__ int count[THREADS];
    if (is_skipped(pass.needed))
        return;
    for (int64_t tile = blockIdx.x; tile < pass.tiles; tile += gridDim.x) {
        int32_t key[ITEMS];
        read_keys(pass, tile, key);
        count[threadIdx.x] = 0;
        __syncthreads();
#pragma unroll
        for (int item = 0; item < ITEMS; item++)
            if (key[item] >= 0)
                atomicAdd(&count[digit_of(pass, key[item])], 1);
        __syncthreads();
        if (threadIdx.x < 1U << pass.bits)
            counts_of(pass, threadIdx.x)[tile] = count[threadIdx.x];
    }
}

/* A block for each digit. */
template <int SIZE>
static __global__ void __launch_bounds__(SIZE) sum_counts(const radix_pass pass)
{
    if (!is_skipped(pass.needed))
        block_prefix_sums<SIZE>(counts_of(pass, blockIdx.x), pass.tiles);
}

template <typename Load>
struct sorted_tile {
    Load load[TILE];
    int32_t key[TILE], other[TILE];
    int64_t shift[DIGITS];         /* from a place in the tile to one in the result */
    uint16_t count[WARPS][DIGITS]; /* and later, the place of the warp's first such record */
};

/* The lanes that have the same digit. */
DEVICE unsigned peers_of(int digit, int bits)
{
    unsigned peers = ALL_LANES;
#pragma unroll
    for (int bit = 0; bit < DIGIT_BITS; bit++)
        if (bit < bits) {
            const unsigned ones = __ballot_sync(ALL_LANES, digit >> bit & 1);
            peers &= digit >> bit & 1 ? ones : ~ones;
        }
    return peers;
}

/* Counts the warp's digits, and ranks each record among the warp's with its digit. */
DEVICE void rank_in_warp(const radix_pass &pass, const int32_t *key, uint16_t *count, int *rank)
{
    const int lane = team_member<WARP>();
    for (int digit = lane; digit < DIGITS; digit += WARP)
        count[digit] = 0;
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        const int digit = digit_of(pass, key[item]);
        const unsigned peers = peers_of(digit, pass.bits);
        __syncwarp();
        rank[item] = count[digit] + votes_before(peers, lane);
        __syncwarp();
        if (peers >> lane == 1)
            count[digit] = (uint16_t)(rank[item] + 1);
    }
}

/* Turns the counts of the thread's digit into places, and gives the first. */
DEVICE int place_digit(uint16_t (*count)[DIGITS])
{
    const bool has_digit = threadIdx.x < DIGITS;
    int total = 0;
    for (int warp = 0; has_digit && warp < WARPS; warp++)
        total += count[warp][threadIdx.x];
    const int first = team_scan<THREADS>(total).before;
    for (int warp = 0, place = first; has_digit && warp < WARPS; warp++) {
        const int own = count[warp][threadIdx.x];
        count[warp][threadIdx.x] = (uint16_t)place;
        place += own;
    }
    return first;
}

template <typename Load>
static __global__ void __launch_bounds__(THREADS) deal_records(const radix_pass pass)
{
    sorted_tile<Load> *sorted = (sorted_tile<Load> *)dynamic_shared_memory();
    if (is_skipped(pass.needed))
        return;
    const bool has_digit = threadIdx.x < 1U << pass.bits;
    const int64_t *counts = counts_of(pass, has_digit ? threadIdx.x : 0);
    const int64_t lower = team_scan<THREADS, int64_t>(has_digit ? counts[pass.tiles] : 0).before;
    uint16_t *own_count = sorted->count[threadIdx.x / WARP];
    for (int64_t tile = blockIdx.x; tile < pass.tiles; tile += gridDim.x) {
        const int count = (int)NZ_MIN(pass.count - tile * TILE, (int64_t)TILE);
        const int64_t destination = lower + counts[tile];
        int32_t key[ITEMS], other[ITEMS];
        Load load[ITEMS];
        int rank[ITEMS];
        read_keys(pass, tile, key);
#pragma unroll
        for (int item = 0; item < ITEMS; item++) {
            const int64_t p = tile * TILE + min(place_in_tile(item), count - 1);
            other[item] = pass.from.other[p], load[item] = load_at<Load>(pass.from.load, p);
        }
        rank_in_warp(pass, key, own_count, rank);
        __syncthreads();
        const int first = place_digit(sorted->count);
        if (has_digit)
            sorted->shift[threadIdx.x] = destination - first;
        __syncthreads();
#pragma unroll
        for (int item = 0; item < ITEMS; item++) {
            const int k = own_count[digit_of(pass, key[item])] + rank[item];
            sorted->key[k] = key[item], sorted->other[k] = other[item];
            sorted->load[k] = load[item];
        }
        __syncthreads();
#pragma unroll 4
        for (int k = threadIdx.x; k < count; k += THREADS) {
            const int64_t p = sorted->shift[digit_of(pass, sorted->key[k])] + k;
            pass.to.key[p] = sorted->key[k], pass.to.other[p] = sorted->other[k];
            ((Load *)pass.to.load)[p] = sorted->load[k];
        }
    }
}

template <typename Load>
static nz_status run_pass(nz_context *ctx, const radix_pass &pass)
{
    const int64_t blocks = shape_for(ctx, pass.tiles * 256).blocks;
    RETURN_IF_FAILED(launch(ctx, count_digits, {blocks, THREADS}, pass));
    RETURN_IF_FAILED(pass.tiles < WARP * SCAN_RUN
                         ? launch(ctx, sum_counts<WARP>, {1 << pass.bits, WARP}, pass)
                         : launch(ctx, sum_counts<1024>, {1 << pass.bits, 1024}, pass));
    return launch(ctx, deal_records<Load>, {blocks, THREADS, sizeof(sorted_tile<Load>)}, pass);
}

static int bits_of(const radix_job &job)
{
    return 32 - __builtin_clz(NZ_MAX(job.bound - 1, 1));
}

static int passes_of(const radix_job &job)
{
    return (int)nz_ceil_div(bits_of(job), DIGIT_BITS);
}

const records &nz_cuda_records_written_second(const radix_job &job)
{
    return passes_of(job) % 2 ? job.spare : job.to;
}

int64_t nz_cuda_radix_counts(int64_t records)
{
    return DIGITS * (nz_ceil_div(records, TILE) + 1);
}

nz_status nz_cuda_sort_records(nz_context *ctx, const radix_job &job)
{
    radix_pass pass = {{}, job.from, job.count,  nz_ceil_div(job.count, TILE),
                       0,  0,        job.counts, job.needed};
    for (int left = passes_of(job); left > 0 && job.count > 0; left--) {
        pass.from = pass.to;
        pass.to = left % 2 ? job.to : job.spare;
        pass.shift += pass.bits;
        pass.bits = (int)nz_ceil_div(bits_of(job) - pass.shift, left);
        RETURN_IF_FAILED(LOAD_INSTANCE(run_pass, job.load_size)(ctx, pass));
    }
    return NZ_OK;
}

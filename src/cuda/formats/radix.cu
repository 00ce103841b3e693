/* Transposes by a stable radix sort of the cells by their columns, lowest digit first. A pass is
 * one kernel: a block sorts a tile in shared memory, learns from the tiles before it where each
 * digit's run goes, and writes the runs out (Adinets and Merrill, "Onesweep", 2022). */
#include "cuda/formats/cells.cuh"
#include "cuda/ptx.cuh"
#include "cuda/team.cuh"

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, MOST_PASSES = 4 };
enum { THREADS = 512, ITEMS = 8, WARPS = THREADS / WARP, TILE = THREADS * ITEMS };
static_assert((int)THREADS >= (int)DIGITS, "each digit has a thread");

/* Between passes a cell moves in one piece, since scattered writes cost by their number. */
struct alignas(16) record {
    int32_t col, row;
    uint64_t load; /* the value's bits if they fit, and else the cell's source */
};

/* Starts as zeros, like the tiles' notes behind it. */
struct tallies {
    int64_t cells[MOST_PASSES][DIGITS]; /* with each digit; once a pass is done, with lower ones */
    int tickets[MOST_PASSES];
};

struct radix_job {
    transposition t;
    int passes, bits; /* of a digit */
    tallies *tally;
    uint64_t *notes; /* for each tile and digit */
    record *buffers[2];

    int pass; /* reads buffers[pass % 2], where the first finds only the cells' rows */
};

DEVICE int digit_of(const radix_job &job, int pass, int32_t col)
{
    return (uint32_t)col >> pass * job.bits & ((1 << job.bits) - 1);
}

static __global__ void survey_cells(const radix_job job)
{
    __shared__ int count[MOST_PASSES * DIGITS];
    for (int k = threadIdx.x; k < job.passes * DIGITS; k += blockDim.x)
        count[k] = 0;
    __syncthreads();
    for_each_cell(job.t.a.start, job.t.a.rows, job.t.cells, [&](int32_t i, int64_t p) {
        const int32_t col = job.t.a.col[p];
        ((int32_t *)job.buffers[0])[p] = i;
        for (int pass = 0; pass < job.passes; pass++)
            atomicAdd(&count[pass * DIGITS + digit_of(job, pass, col)], 1);
    });
    FOR_EACH_ITEM (j, job.t.a.cols)
        job.t.start[j] = 0;
    __syncthreads();
    for (int k = threadIdx.x; k < job.passes * DIGITS; k += blockDim.x)
        if (count[k])
            atomic_add(&job.tally->cells[k / DIGITS][k % DIGITS], count[k]);
}

DEVICE record first_record(const radix_job &job, int64_t p)
{
    const transposition &t = job.t;
    const uint64_t load = !t.values     ? 2 * p
                          : t.size == 8 ? ((const uint64_t *)t.values)[p]
                          : t.size == 4 ? ((const uint32_t *)t.values)[p]
                          : t.size == 2 ? ((const uint16_t *)t.values)[p]
                                        : 2 * p;
    return {t.a.col[p], ((const int32_t *)job.buffers[0])[p], load};
}

DEVICE void deliver(const transposition &t, int64_t p, record cell)
{
    t.col[p] = cell.row;
    if (t.size == 8)
        ((uint64_t *)t.moved)[p] = cell.load;
    else if (t.size == 4)
        ((uint32_t *)t.moved)[p] = (uint32_t)cell.load;
    else if (t.size == 2)
        ((uint16_t *)t.moved)[p] = (uint16_t)cell.load;
    else
        ((complex128 *)t.moved)[p] = ((const complex128 *)t.values)[cell.load / 2];
}

struct sorted_tile {
    record cells[TILE];
    int64_t shift[DIGITS];         /* from a place in the tile to one in the result */
    uint16_t count[WARPS][DIGITS]; /* and later, the place of the warp's first such cell */
};

/* A warp has consecutive cells. Those past the end get the highest digit, so they stay last. */
DEVICE void read_tile(const radix_job &job, int64_t first, int count, record *own)
{
    const int warps_first = threadIdx.x / WARP * ITEMS * WARP + threadIdx.x % WARP;
    auto read = [&](auto record_at) {
#pragma unroll
        for (int item = 0, k = warps_first; item < ITEMS; item++, k += WARP)
            own[item] = k < count ? record_at(first + k) : record{-1, 0, 0};
    };
    if (job.pass == 0)
        read([&](int64_t p) { return first_record(job, p); });
    else
        read([&](int64_t p) { return job.buffers[job.pass % 2][p]; });
}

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

/* Counts the warp's digits, and ranks each cell among the warp's with its digit. */
DEVICE void rank_in_warp(const radix_job &job, const record *own, uint16_t *count, int *rank)
{
    const int lane = lane_index();
    for (int digit = lane; digit < DIGITS; digit += WARP)
        count[digit] = 0;
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        const int digit = digit_of(job, job.pass, own[item].col);
        const unsigned peers = peers_of(digit, job.bits);
        __syncwarp();
        rank[item] = count[digit] + votes_before(peers, lane);
        __syncwarp();
        if (peers >> lane == 1)
            count[digit] = (uint16_t)(rank[item] + 1);
    }
}

/* A note has a tag above a number of cells with one digit: the tile's own, or all that go before
 * the next tile's. Tags rise from pass to pass, so old notes need not be cleared. */
enum note_kind { OWN_CELLS = 1, ALL_CELLS = 2 };
enum { TAG_SHIFT = 60 };

DEVICE uint64_t tag_of(const radix_job &job, note_kind kind)
{
    return (uint64_t)(2 * job.pass + kind) << TAG_SHIFT;
}

/* That of the thread's digit. */
DEVICE volatile uint64_t *note_of(const radix_job &job, int64_t tile)
{
    return job.notes + (tile << job.bits) + threadIdx.x;
}

/* Where the tile's cells with the thread's digit begin. Earlier tiles have started, since tiles go
 * by ticket. Several notes are read at once, to overlap their latencies. */
DEVICE int64_t look_back(const radix_job &job, int tile)
{
    enum { AT_ONCE = 4 };
    for (int64_t before = 0;; keep_waiting()) {
        uint64_t notes[AT_ONCE];
#pragma unroll
        for (int k = 0; k < AT_ONCE; k++)
            notes[k] = *note_of(job, max(tile - 1 - k, 0));
#pragma unroll
        for (int k = 0; k < AT_ONCE && notes[k] >= tag_of(job, OWN_CELLS); k++, tile--) {
            before += notes[k] % (1ULL << TAG_SHIFT);
            if (notes[k] >= tag_of(job, ALL_CELLS))
                return before;
        }
    }
}

/* The first tile starts from the cells with lower digits, and leaves their numbers behind. */
DEVICE int64_t cells_below_digit(const radix_job &job, bool has_digit)
{
    int64_t *cells = job.tally->cells[job.pass];
    const int64_t lower = team_scan<THREADS, int64_t>(has_digit ? cells[threadIdx.x] : 0).before;
    if (has_digit)
        cells[threadIdx.x] = lower;
    return lower;
}

DEVICE void sort_tile(const radix_job &job, int tile, const record *own, sorted_tile *sorted)
{
    const bool has_digit = threadIdx.x < 1U << job.bits;
    int rank[ITEMS], cells = 0;
    uint16_t *warps_count = sorted->count[threadIdx.x / WARP];
    rank_in_warp(job, own, warps_count, rank);
    __syncthreads();
    for (int warp = 0; has_digit && warp < WARPS; warp++)
        cells += sorted->count[warp][threadIdx.x];
    if (has_digit && tile > 0)
        *note_of(job, tile) = tag_of(job, OWN_CELLS) | cells;
    const int first = team_scan<THREADS>(cells).before;
    for (int warp = 0, place = first; has_digit && warp < WARPS; warp++) {
        const int of_warp = sorted->count[warp][threadIdx.x];
        sorted->count[warp][threadIdx.x] = (uint16_t)place;
        place += of_warp;
    }
    __syncthreads();
#pragma unroll
    for (int item = 0; item < ITEMS; item++)
        sorted->cells[warps_count[digit_of(job, job.pass, own[item].col)] + rank[item]] = own[item];
    const int64_t before = tile == 0   ? cells_below_digit(job, has_digit)
                           : has_digit ? look_back(job, tile)
                                       : 0;
    if (has_digit) {
        *note_of(job, tile) = tag_of(job, ALL_CELLS) | (before + cells);
        sorted->shift[threadIdx.x] = before - first;
    }
    __syncthreads();
}

/* In the last pass a tile's columns are in order, and the ends of their runs count them. */
DEVICE void count_column(const record *cells, int count, int k, int64_t *lengths)
{
    const int32_t col = cells[k].col;
    const int change = (k == count - 1 || cells[k + 1].col != col ? k + 1 : 0) -
                       (k == 0 || cells[k - 1].col != col ? k : 0);
    if (change)
        atomic_add(&lengths[col], change);
}

static __global__ void __launch_bounds__(THREADS, 2)
    deal_cells(const __grid_constant__ radix_job job)
{
    sorted_tile *sorted = (sorted_tile *)dynamic_shared_memory();
    const int tile = take_ticket(&job.tally->tickets[job.pass]);
    const int count = (int)NZ_MIN(job.t.cells - (int64_t)tile * TILE, (int64_t)TILE);
    record own[ITEMS];
    read_tile(job, (int64_t)tile * TILE, count, own);
    sort_tile(job, tile, own, sorted);
#pragma unroll 4
    for (int k = threadIdx.x; k < count; k += THREADS) {
        const record cell = sorted->cells[k];
        const int64_t p = sorted->shift[digit_of(job, job.pass, cell.col)] + k;
        if (job.pass + 1 < job.passes) {
            job.buffers[(job.pass + 1) % 2][p] = cell;
        } else {
            deliver(job.t, p, cell);
            count_column(sorted->cells, count, k, job.t.start);
        }
    }
}

/* A block sums the lengths of the columns with one highest digit. */
template <int SIZE>
static __global__ void __launch_bounds__(SIZE) start_columns(const radix_job job)
{
    const int64_t share = (int64_t)1 << (job.passes - 1) * job.bits;
    const int64_t past = NZ_MIN((blockIdx.x + 1) * share, (int64_t)job.t.a.cols);
    int64_t earlier = job.tally->cells[job.passes - 1][blockIdx.x], *start = job.t.start;
    for (int64_t first = blockIdx.x * share; first < past; first += SIZE) {
        const int64_t j = first + threadIdx.x;
        const running_sum_of<int64_t> sum = team_scan<SIZE, int64_t>(j < past ? start[j] : 0);
        if (j < past)
            start[j] = earlier + sum.before;
        earlier += sum.total;
    }
    if (blockIdx.x == 0 && threadIdx.x == 0)
        start[job.t.a.cols] = job.t.cells;
}

static nz_status queue_passes(nz_context *ctx, radix_job job, int64_t tiles)
{
    const launch_shape survey = shape_for(ctx, NZ_MAX(job.t.cells / 4 + 1, (int64_t)job.t.a.cols));
    RETURN_IF_FAILED(launch(ctx, survey_cells, survey, job));
    for (; job.pass < job.passes; job.pass++)
        RETURN_IF_FAILED(launch(ctx, deal_cells, {tiles, THREADS, sizeof(sorted_tile)}, job));
    const int shift = (job.passes - 1) * job.bits;
    const int64_t blocks = (NZ_MAX(job.t.a.cols - 1, 0) >> shift) + 1;
    return shift <= 6 ? launch(ctx, start_columns<WARP>, {blocks, WARP}, job)
                      : launch(ctx, start_columns<1024>, {blocks, 1024}, job);
}

nz_status nz_cuda_sort_by_columns(nz_context *ctx, const transposition &t, nz_pool *work)
{
    radix_job job = {};
    const int bits = 32 - __builtin_clz(NZ_MAX(t.a.cols - 1, 1));
    job.t = t;
    job.passes = (int)nz_ceil_div(bits, DIGIT_BITS);
    job.bits = (int)nz_ceil_div(bits, job.passes);
    const int64_t tiles = nz_ceil_div(t.cells, TILE);
    const size_t zeros = sizeof(tallies) + (tiles << job.bits) * sizeof *job.notes;
    job.tally = (tallies *)take_bytes(ctx, work, 1, zeros);
    job.buffers[0] = (record *)take_bytes(ctx, work, t.cells, job.passes > 2 ? sizeof(record) : 4);
    job.buffers[1] = (record *)take_bytes(ctx, work, job.passes > 1 ? t.cells : 0, sizeof(record));
    if (!job.tally || !job.buffers[0] || !job.buffers[1])
        return nz_out_of_memory(ctx);
    job.notes = (uint64_t *)(job.tally + 1);
    RETURN_IF_FAILED(ctx->backend->zero(ctx, job.tally, zeros));
    return queue_passes(ctx, job, tiles);
}

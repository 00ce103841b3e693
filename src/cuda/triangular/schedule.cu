/* The analysis of a triangle: the level of each row, and then each chunk's order and tasks. */
#include "cuda/triangular/schedule.cuh"

enum { LEVEL_THREADS = 256, LONG_REST = 48, HELP_DEPTH = 8, LONGEST_NAP = 1000 /* nanoseconds */ };

/* Starts as zeros. */
struct survey {
    unsigned long long entries;
    int longest;
    int rows_from_missing_pivot; /* from the first such row to the end */
    int tickets;
};

/* A triangle, with the number of its scalar rows. */
struct triangle {
    nz_rows a;
    int32_t rows;
    bool upper;
    divider by_block_cols;
};

/* The place of the unknown that entry e of a row refers to. */
template <bool BLOCKS>
DEVICE int32_t needed_place(const triangle &t, int64_t edge, unsigned e)
{
    const nz_half_entry at = entry_at<BLOCKS>(t.a.blocks, t.by_block_cols, edge, e, t.upper);
    return mirrored(BLOCKS ? nz_half_entry_col(&t.a, at) : t.a.csr.col[at.cell], t.rows, t.upper);
}

/* What a thread has yet to look at of its row. */
struct cursor {
    int64_t edge;
    int next, left;
    int level;
};

/* The whole warp takes the known levels off the front of one lane's long row. */
template <bool BLOCKS>
DEVICE void help_lane(const triangle &t, int owner, cursor *own, const int *levels)
{
    int lane = team_member<WARP>(), left = shuffle(own->left, owner), used = 0, highest = 0;
    const int next = shuffle(own->next, owner);
    const int64_t edge = shuffle(own->edge, owner);
    for (int known = HELP_DEPTH * WARP; known == HELP_DEPTH * WARP; used += known) {
        int level[HELP_DEPTH];
#pragma unroll
        for (int k = 0; k < HELP_DEPTH; k++) {
            unsigned e = (unsigned)used + k * WARP + lane;
            level[k] = e < (unsigned)left ? needed_place<BLOCKS>(t, edge, next + e) : -1;
        }
#pragma unroll
        for (int k = 0; k < HELP_DEPTH; k++)
            level[k] = level[k] < 0 ? 0 : load_relaxed(levels + level[k]);
#pragma unroll
        for (int k = 0; k < HELP_DEPTH; k++) {
            highest = max(highest, level[k]);
            known = level[k] ? known : min(known, k * WARP + lane);
        }
        known = __reduce_min_sync(ALL_LANES, known);
    }
    highest = __reduce_max_sync(ALL_LANES, highest);
    if (lane == owner)
        *own = {edge, next + used, left - used, max(own->level, highest)};
}

DEVICE void report_row(survey *found, nz_half_row half, int rows_from_here)
{
    int missing = __reduce_max_sync(ALL_LANES, half.has_pivot ? 0 : rows_from_here);
    int longest = __reduce_max_sync(ALL_LANES, half.count);
    int entries = __reduce_add_sync(ALL_LANES, min(half.count, 1 << 20));
    if (team_member<WARP>() == 0) {
        atomicAdd(&found->entries, (unsigned long long)entries);
        atomicMax(&found->longest, longest);
        atomicMax(&found->rows_from_missing_pivot, missing);
    }
}

/* A solve over (max, +) with a thread for each row, in which 0 means not yet known. Lanes depend on
 * each other, so none may block: the warp goes round until all are done. */
template <bool BLOCKS>
static __global__ void __launch_bounds__(LEVEL_THREADS)
    find_levels(const __grid_constant__ triangle t, int *levels, int32_t *counts, survey *found)
{
    __shared__ int near[LEVEL_THREADS];
    near[threadIdx.x] = 0;
    int32_t base = take_ticket(&found->tickets) * LEVEL_THREADS, place = base + threadIdx.x;
    bool done = place >= t.rows, stalled = true;
    int32_t row = mirrored(place, t.rows, t.upper);
    nz_half_row half = done ? nz_half_row{0, 0, true} : nz_find_half_row(&t.a, row, t.upper);
    if (!done)
        counts[place] = half.count;
    cursor own = {half.edge, 0, half.count, 0};
    int32_t awaited[ENTRIES_PER_LANE] = {-1, -1, -1, -1};
    for (int nap = 0; __any_sync(ALL_LANES, !done);) {
        int level[ENTRIES_PER_LANE];
#pragma unroll
        for (int k = 0; k < ENTRIES_PER_LANE; k++)
            level[k] = awaited[k] >= base           ? load_shared_relaxed(near + awaited[k] - base)
                       : stalled && awaited[k] >= 0 ? load_relaxed(levels + awaited[k])
                                                    : 0;
        bool idle = !done;
#pragma unroll
        for (int k = 0; k < ENTRIES_PER_LANE; k++) {
            own.level = max(own.level, level[k]);
            awaited[k] = level[k] ? -1 : awaited[k];
            idle &= awaited[k] < 0;
        }
        bool finished = idle && own.left == 0;
        if (finished) {
            store_shared_relaxed(near + threadIdx.x, ++own.level);
            store_relaxed(levels + place, own.level);
            done = true;
        }
        stalled = !__any_sync(ALL_LANES, finished);
        if (!__any_sync(ALL_LANES, idle)) {
            nap = min(nap + 16, (int)LONGEST_NAP);
            yield_warp(nap);
            continue;
        }
        nap = 0;
        unsigned long_rows = __ballot_sync(ALL_LANES, idle && own.left > LONG_REST);
        for (; long_rows; long_rows &= long_rows - 1)
            help_lane<BLOCKS>(t, __ffs(long_rows) - 1, &own, levels);
        if (idle && own.left > 0) { /* the nearest entries come last, and together */
            int taken = (own.left - 1) % ENTRIES_PER_LANE + 1;
#pragma unroll
            for (int k = 0; k < ENTRIES_PER_LANE; k++)
                awaited[k] = k < taken ? needed_place<BLOCKS>(t, own.edge, own.next + k) : -1;
            own.next += taken;
            own.left -= taken;
        }
    }
    report_row(found, half, t.rows - row);
}

/* Bitonic sort of the first `count` keys, a power of two, with a thread for each. */
DEVICE uint64_t sort_in_block(uint64_t key, uint64_t *keys, int count)
{
    int self = threadIdx.x;
    for (int run = 2; run <= count; run *= 2)
        for (int distance = run / 2; distance > 0; distance /= 2) {
            uint64_t other;
            if (distance < WARP) {
                other = __shfl_xor_sync(ALL_LANES, key, distance);
            } else {
                keys[self] = key;
                __syncthreads();
                other = keys[self ^ distance];
                __syncthreads();
            }
            bool keeps_less = !(self & run) == !(self & distance);
            key = (key < other) == keeps_less ? key : other;
        }
    keys[self] = key;
    return key;
}

/* A block sorts a chunk by level, and within a level by falling width. Widths are powers of two, so
 * rows then fill warps without straddling them. */
static __global__ void __launch_bounds__(MOST_CHUNK_ROWS)
    arrange_chunks(const int *levels, schedule plan)
{
    __shared__ uint64_t keys[MOST_CHUNK_ROWS];
    __shared__ int lanes_before[MOST_CHUNK_ROWS];
    int32_t base = blockIdx.x * plan.chunk_rows, self = threadIdx.x;
    int count = min(plan.chunk_rows, plan.rows - base);
    uint64_t key = UINT64_MAX;
    if (self < count)
        key = (uint64_t)levels[base + self] << 32 |
              (5 - lane_bits(plan.counts[base + self])) << 16 | self;
    key = sort_in_block(key, keys, plan.chunk_rows);
    int lanes = self < count ? WARP >> (key >> 16 & 7) : 0;
    lanes_before[self] = team_scan<MOST_CHUNK_ROWS>(lanes).before;
    __syncthreads();

    int level_start = first_at_least(keys, 0, self, key >> 32 << 32);
    int lane = (lanes_before[self] - lanes_before[level_start]) % WARP;
    bool opens = self < count && lane == 0;
    running_sum tasks = team_scan<MOST_CHUNK_ROWS>(opens);
    if (self < count)
        plan.order[base + self] = (uint16_t)((key & 0xffff) + lane * MOST_CHUNK_ROWS);
    if (opens)
        plan.tasks[base + tasks.before] = (uint16_t)(self ? self : tasks.total);
}

/* A chunk should hold few more entries than its warps can have in flight, and long rows want many
 * warps. Otherwise warps that wait only slow down the one that works. */
static void choose_chunks(const survey *found, schedule *plan)
{
    enum { CHUNK_ENTRIES = 16384, LONG_ROW = 256 };
    bool long_rows = found->longest > LONG_ROW;
    int64_t per_row = 1 + (int64_t)found->entries / plan->rows;
    plan->threads = long_rows ? MOST_THREADS : 192;
    plan->chunk_rows = long_rows ? MOST_CHUNK_ROWS / 4 : MOST_CHUNK_ROWS;
    while (plan->chunk_rows > WARP && plan->chunk_rows * per_row > CHUNK_ENTRIES)
        plan->chunk_rows /= 2;
    plan->chunks = (int32_t)nz_ceil_div(plan->rows, plan->chunk_rows);
}

nz_status nz_cuda_schedule_triangle(nz_context *ctx, const nz_triangular_job *job, nz_pool *pool,
                                    const void **analysis)
{
    const nz_blocks blocks = job->a.rows.blocks;
    const triangle t = {job->a.rows, (int32_t)job->x.rows, job->upper, divider_for(blocks.cols)};
    size_t work_bytes = sizeof(survey) + (size_t)t.rows * sizeof(int);
    schedule *plan = (schedule *)nz_take_zero(ctx, pool, 1, sizeof *plan);
    survey *on_device = (survey *)nz_scratch(ctx, 1, work_bytes), found;
    if (!plan || !on_device)
        return nz_out_of_memory(ctx);
    *analysis = plan;
    if (t.rows == 0)
        return NZ_OK;

    const size_t row_bytes = sizeof *plan->counts + sizeof *plan->order + sizeof *plan->tasks;
    if (!(plan->counts = (int32_t *)nz_take_on(ctx, pool, NZ_CUDA, t.rows, row_bytes)))
        return nz_out_of_memory(ctx);
    plan->order = (uint16_t *)(plan->counts + t.rows);
    plan->tasks = plan->order + t.rows;

    int *levels = (int *)(on_device + 1);
    RETURN_IF_FAILED(ctx->backend->zero(ctx, on_device, work_bytes));
    RETURN_IF_FAILED(launch(ctx, nz_block_size(blocks) > 1 ? find_levels<true> : find_levels<false>,
                            {nz_ceil_div(t.rows, LEVEL_THREADS), LEVEL_THREADS}, t, levels,
                            plan->counts, on_device));
    RETURN_IF_FAILED(ctx->backend->download(ctx, &found, on_device, sizeof found));
    plan->by_block_rows = divider_for(blocks.rows);
    plan->by_block_cols = t.by_block_cols;
    plan->rows = t.rows;
    plan->first_without_pivot = t.rows - found.rows_from_missing_pivot;
    choose_chunks(&found, plan);
    return launch(ctx, arrange_chunks, {plan->chunks, MOST_CHUNK_ROWS}, levels, *plan);
}

/* The sampled product on a nearly dense pattern. A block keeps the right factor's rows for a panel
 * of the columns in shared memory, where each is used by many rows of the pattern. A lane keeps a
 * left row, or a piece of a wide one, in registers, and forms whole inner products with it. */
#include "cuda/products/plan.cuh"

extern "C" {
#include "core/scratch.h"
}

enum { THREADS = 512, CACHE_BYTES = 32 * 1024 };

/* So many lanes share a row of the pattern. Together they read from all banks at once. */
enum { TEAM = LINE_BYTES / CHUNK_BYTES, TEAMS = THREADS / TEAM };

/* A piece takes 64 registers. */
template <typename X>
constexpr int piece_chunks = 64 * sizeof(float) / sizeof(sums<X>);

static int64_t pieces_in_row(const nz_product_job *job)
{
    return row_bytes(job) / CHUNK_BYTES /
           (nz_is_half(job->b.type) ? piece_chunks<float16> : piece_chunks<float>);
}

struct block_area {
    int panel, first_col, past_col, first_row, past_row;
};

DEVICE block_area area_of(const nz_csr &a, const panel_plan &plan, unsigned block)
{
    const int64_t panel = block % plan.panels, range = block / plan.panels;
    return {(int)panel, (int)min(panel * plan.panel_cols, (int64_t)a.cols),
            (int)min((panel + 1) * plan.panel_cols, (int64_t)a.cols),
            (int)min(range * plan.range_rows, (int64_t)a.rows),
            (int)min((range + 1) * plan.range_rows, (int64_t)a.rows)};
}

/* Also raises `most` to the number of the block's entries. */
static __global__ void __launch_bounds__(THREADS)
    find_bounds(nz_csr a, panel_plan plan, int64_t *bounds, unsigned long long *most)
{
    const block_area area = area_of(a, plan, blockIdx.x);
    int64_t entries = 0;
    for (int64_t k = 2 * (int64_t)area.first_row + threadIdx.x; k / 2 < area.past_row;
         k += THREADS) {
        const int64_t i = k / 2, ends = k % 2;
        const int64_t at = first_at_least(a.col, a.start[i], a.start[i + 1],
                                          ends ? area.past_col : area.first_col);
        if (ends || area.panel == 0)
            bounds[(area.panel + ends) * a.rows + i] = at;
        entries += ends ? at : -at;
    }
    entries = team_scan<THREADS, int64_t>(entries).total;
    if (threadIdx.x == 0)
        atomicMax(most, (unsigned long long)entries);
}

/* Each range copies the right factor and each panel reads the left one, which costs more. The
 * blocks fill the card a whole number of times. */
static panel_plan choose_panels(const nz_context *ctx, const nz_csr &a, int64_t most_cols)
{
    const double left_cost = 4;
    const int64_t processors = session_of(ctx)->processors;
    const int64_t cheapest = lround(sqrt((double)processors * a.cols / a.rows / left_cost));
    const int64_t least = NZ_MAX(nz_ceil_div(a.cols, most_cols), NZ_MIN(cheapest, processors));
    panel_plan plan = {};
    plan.ranges = (int)NZ_MAX(processors / least, (int64_t)1);
    plan.panels = (int)nz_round_up(least, processors / plan.ranges);
    plan.panel_cols = (int)nz_ceil_div(a.cols, plan.panels);
    plan.range_rows = (int)nz_ceil_div(a.rows, plan.ranges);
    plan.ranges = (int)nz_ceil_div(a.rows, plan.range_rows);
    return plan;
}

/* Panels pay if a team has several turns in each row, a right row is used several times, and all
 * blocks have about as much to do. */
nz_status nz_cuda_plan_panels(nz_context *ctx, const nz_product_job *job, nz_pool *pool,
                              panel_plan *plan)
{
    enum { LEAST_TURNS = 2, LEAST_USES = 4 };
    const nz_csr &a = job->a.rows.csr;
    const int64_t cells = job->a.rows.map.cells, processors = session_of(ctx)->processors;
    const int64_t pieces = pieces_in_row(job);
    if (pieces < 1 || pieces > TEAM || !has_long_rows(job))
        return NZ_OK;
    panel_plan chosen =
        choose_panels(ctx, a, (session_of(ctx)->shared_bytes - CACHE_BYTES) / row_bytes(job));
    if (cells / a.rows * pieces < LEAST_TURNS * TEAM * (int64_t)chosen.panels ||
        cells / a.cols < LEAST_USES * chosen.ranges)
        return NZ_OK;

    const int64_t blocks = (int64_t)chosen.panels * chosen.ranges;
    const int64_t count = (chosen.panels + 1) * (int64_t)a.rows;
    int64_t most = 0, *found = (int64_t *)nz_scratch(ctx, 1 + count, sizeof *found);
    if (!found)
        return nz_out_of_memory(ctx);
    RETURN_IF_FAILED(nz_cuda_fill(ctx, found, 0, sizeof most));
    RETURN_IF_FAILED(launch(ctx, find_bounds, {blocks, THREADS}, a, chosen, found + 1,
                            (unsigned long long *)found));
    RETURN_IF_FAILED(ctx->backend->download(ctx, &most, found, sizeof most));
    if (most * nz_round_up(blocks, processors) > cells + cells / 3)
        return NZ_OK;
    void *bounds = nz_take_on(ctx, pool, NZ_CUDA, count, sizeof *found);
    if (!bounds)
        return nz_out_of_memory(ctx);
    chosen.bounds = (const int64_t *)bounds;
    *plan = chosen;
    return ctx->backend->copy(ctx, bounds, found + 1, count * sizeof *found);
}

/* Starts to copy the panel's right rows, each filled up with zeros to a power of two of chunks. */
template <typename X>
DEVICE void request_panel(const product<X, X> &p, const X *b, const block_area &area, int pitch_log,
                          raw_chunk *to)
{
    const int k = threadIdx.x & ((1 << pitch_log) - 1), step = THREADS >> pitch_log;
    const bool exists = k * per_chunk<X> < p.width;
    const char *from = (const char *)b + (exists ? k * CHUNK_BYTES : 0);
    to += threadIdx.x;
    for (int64_t j = area.first_col + (threadIdx.x >> pitch_log); j < area.past_col;
         j += step, to += THREADS)
        copy_async<CHUNK_BYTES>(to, from + j * p.b_pitch, exists);
    close_copy_group();
}

/* The lanes of a team take a piece's chunks in different orders, so that they meet in no bank. */
template <typename X>
struct left_piece {
    sums<X> chunks[piece_chunks<X>];

    /* `own` is the place in a row of the lane's first chunk, in bytes. */
    MEMBER void read(const product<X, X> &p, const X *row, unsigned own)
    {
#pragma unroll
        for (int k = 0; k < piece_chunks<X>; k++) {
            const unsigned at = (own ^ k % TEAM * CHUNK_BYTES) + k / TEAM * LINE_BYTES;
            raw_chunk raw = {};
            if (at < (unsigned)p.width * sizeof(X))
                raw = *(const raw_chunk *)((const char *)row + at);
            chunks[k] = unpacked<X>(raw);
#pragma unroll
            for (int n = 0; n < per_chunk<X>; n++)
                chunks[k].at[n] = conjugate_if(p.conjugate_left, chunks[k].at[n]);
        }
    }

    MEMBER computed_in<X> times(const char *panel, unsigned own) const
    {
        sums<X> sum = {};
#pragma unroll
        for (int k = 0; k < piece_chunks<X>; k++) {
            const unsigned at = (own ^ k % TEAM * CHUNK_BYTES) + k / TEAM * LINE_BYTES;
            const sums<X> right = unpacked<X>(*(const raw_chunk *)(panel + at));
#pragma unroll
            for (int n = 0; n < per_chunk<X>; n++)
                sum.at[n] += chunks[k].at[n] * right.at[n];
        }
        return total_of(sum);
    }
};

/* A row's entries within the panel. */
struct stretch {
    int64_t begin;
    int length;
};

/* The teams of a warp change rows together. Each knows its next turn's columns and its next row's
 * bounds. */
template <typename X>
static __global__ void __launch_bounds__(THREADS, 1)
    sample_panel(product<X, X> p, panel_plan plan, int pieces_log)
{
    char *panel = (char *)dynamic_shared_memory();
    const share<X, X> s = share_of(p);
    const block_area area = area_of(p.csr, plan, s.block);
    const int64_t *begins = plan.bounds + (int64_t)area.panel * p.csr.rows;
    auto stretch_of = [&](unsigned i) {
        return i < (unsigned)area.past_row
                   ? stretch{begins[i], (int)(begins[(int64_t)p.csr.rows + i] - begins[i])}
                   : stretch{};
    };
    const int member = team_member<TEAM>(), piece = member & ((1 << pieces_log) - 1);
    const int step = TEAM >> pieces_log, pitch_log = log2_up(piece_chunks<X> << pieces_log);
    const unsigned own = (piece * piece_chunks<X> + member) * CHUNK_BYTES;
    unsigned i = area.first_row + threadIdx.x / TEAM;
    stretch next = stretch_of(i);
    await_earlier_kernels();
    admit_next_kernel();
    request_panel(p, s.b, area, pitch_log, (raw_chunk *)panel);
#pragma unroll 1
    for (int64_t first = area.first_row; first < area.past_row; first += TEAMS, i += TEAMS) {
        const int32_t *col = p.csr.col + next.begin + (member >> pieces_log);
        X *value = s.values + next.begin + (member >> pieces_log);
        int left_over = next.length - (member >> pieces_log), next_col = left_over > 0 ? *col : 0;
        left_piece<X> left;
        left.read(p, s.c + min(i, (unsigned)area.past_row - 1) * p.c_row, own);
        next = stretch_of(i + TEAMS);
        if (first == area.first_row) {
            wait_for_copies<0>();
            __syncthreads();
        }
#pragma unroll 1
        for (; __any_sync(ALL_LANES, left_over > 0); left_over -= step, value += step) {
            const unsigned row = (unsigned)(next_col - area.first_col) * CHUNK_BYTES << pitch_log;
            if (left_over > step)
                next_col = *(col += step);
            sums<X, 1> total = {};
            if (left_over > 0)
                total.at[0] = left.times(panel, row + own);
            add_across(total, 1, 1 << pieces_log);
            if (left_over > 0 && piece == 0)
                finish(p, value, total.at[0]);
        }
    }
}

nz_status nz_cuda_sample_panels(nz_context *ctx, const nz_product_job *job, const panel_plan *plan)
{
    const launch_shape shape = {(int64_t)plan->panels * plan->ranges, THREADS,
                                (size_t)(plan->panel_cols * row_bytes(job))};
    return with_types(job, [=](auto, auto x) {
        typedef decltype(x) X;
        return launch_product(ctx, sample_panel<X>, shape, job->batch, describe<X, X>(job), *plan,
                              log2_up(pieces_in_row(job)));
    });
}

/* Finds the hubs, and gives each entry its code. */
#include "cuda/primitives.cuh"
#include "cuda/products/hubs.cuh"

/* Of a processor's memory, this much is left to its cache, which holds the reads in flight. */
enum { CACHE_BYTES = 35 * 1024 };

/* A key's upper half counts down, so that frequent columns sort first. */
static __global__ void count_columns(const int32_t *col, int64_t samples, int step, uint64_t *keys)
{
    FOR_EACH_ITEM (k, samples)
        atomicAdd((unsigned *)&keys[col[k * step]] + 1, ~0U);
}

static __global__ void start_keys(int32_t cols, uint64_t *keys)
{
    FOR_EACH_ITEM (j, cols)
        keys[j] = (uint64_t)UINT32_MAX << 32 | (uint64_t)j;
}

static __global__ void count_hits(const int32_t *col, int64_t samples, int step,
                                  const uint32_t *code_of, unsigned hubs, int *hits)
{
    int own = 0;
    FOR_EACH_ITEM (k, samples)
        own += code_of[col[k * step]] < hubs;
    own = __reduce_add_sync(ALL_LANES, own);
    if (team_member<WARP>() == 0)
        atomicAdd(hits, own);
}

static __global__ void name_columns(int32_t cols, const uint64_t *keys, int hubs, uint32_t *code_of)
{
    FOR_EACH_ITEM (k, cols)
        code_of[(uint32_t)keys[k]] = k < hubs ? (uint32_t)k : (uint32_t)keys[k] + hubs;
}

/* The last span is filled up with hub 0, whose products are left out. */
static __global__ void write_codes(nz_csr a, int64_t cells, const uint64_t *keys,
                                   const uint32_t *code_of, hub_plan plan)
{
    FOR_EACH_ITEM (k, plan.spans * SPAN)
        plan.codes[k] = k >= cells ? 0 : code_of[a.col[k]] | (k % SPAN == SPAN - 1) * ENDS_PIECE;
    FOR_EACH_ITEM (k, plan.hubs)
        plan.hub_cols[k] = (int32_t)keys[k];
}

static __global__ void count_pieces(nz_csr a, uint32_t *codes, int64_t *pieces)
{
    FOR_EACH_ITEM (i, a.rows) {
        const int64_t begin = a.start[i], last = a.start[i + 1] - 1;
        pieces[i] = last < begin ? 0 : last / SPAN - begin / SPAN + 1;
        if (last >= begin)
            codes[last] |= ENDS_PIECE;
    }
}

static __global__ void place_pieces(nz_csr a, const int64_t *first, hub_plan plan)
{
    FOR_EACH_ITEM (i, a.rows + 1)
        plan.row_pieces[i] = (uint32_t)first[i];
    FOR_EACH_ITEM (span, plan.spans) {
        const int32_t i = first_at_least(a.start, 1, a.rows, span * SPAN + 1) - 1;
        plan.span_pieces[span] = (uint32_t)(first[i] + span - a.start[i] / SPAN);
    }
}

/* Hubs are chosen from one sample of the entries, and judged on another. */
static nz_status find_hubs(nz_context *ctx, const nz_rows &rows, int hubs, uint64_t *keys,
                           uint32_t *code_of, bool *pay)
{
    enum { STEP = 5, TRIALS = 1 << 14, COUNT_BITS = 32 };
    const nz_csr &a = rows.csr;
    const int64_t samples = rows.map.cells / STEP, trials = NZ_MIN(samples, (int64_t)TRIALS);
    int hits = 0, *found = (int *)nz_scratch(ctx, 1, sizeof hits);
    if (!found)
        return nz_out_of_memory(ctx);
    RETURN_IF_FAILED(nz_cuda_fill(ctx, found, 0, sizeof hits));
    RETURN_IF_FAILED(launch(ctx, start_keys, shape_for(ctx, a.cols), a.cols, keys));
    RETURN_IF_FAILED(
        launch(ctx, count_columns, shape_for(ctx, samples), a.col, samples, STEP, keys));
    RETURN_IF_FAILED(nz_cuda_sort(ctx, keys, a.cols, 32, 32 + COUNT_BITS));
    RETURN_IF_FAILED(
        launch(ctx, name_columns, shape_for(ctx, a.cols), a.cols, keys, hubs, code_of));
    RETURN_IF_FAILED(launch(ctx, count_hits, shape_for(ctx, trials), a.col + 1, trials,
                            (int)(samples / trials * STEP), code_of, hubs, found));
    RETURN_IF_FAILED(ctx->backend->download(ctx, &hits, found, sizeof hits));
    *pay = hits > trials / 4;
    return NZ_OK;
}

nz_status nz_cuda_plan_hubs(nz_context *ctx, const nz_product_job *job, nz_pool *pool,
                            hub_plan *plan)
{
    const nz_csr &a = job->a.rows.csr;
    const int64_t cells = job->a.rows.map.cells, spans = nz_ceil_div(cells, SPAN);
    const int bytes = session_of(ctx)->shared_bytes - CACHE_BYTES;
    const int hubs = NZ_MIN(bytes / (int)nz_type_size(job->b.type), a.cols);
    const int64_t words = hubs + spans * (SPAN + 1) + a.rows + 1;
    if (a.cols > INT32_MAX - hubs || spans + a.rows > INT32_MAX || 4 * words > job->room)
        return NZ_OK;
    uint64_t *keys = (uint64_t *)nz_scratch(ctx, a.cols, sizeof *keys);
    uint32_t *code_of = (uint32_t *)nz_scratch(ctx, a.cols, sizeof *code_of);
    int64_t *pieces = (int64_t *)nz_scratch(ctx, a.rows + 1, sizeof *pieces);
    if (!keys || !code_of || !pieces)
        return nz_out_of_memory(ctx);
    bool pay = false;
    RETURN_IF_FAILED(find_hubs(ctx, job->a.rows, hubs, keys, code_of, &pay));
    if (!pay)
        return NZ_OK;

    auto take = [=](int64_t count) { return (uint32_t *)nz_take_on(ctx, pool, NZ_CUDA, count, 4); };
    *plan = {hubs, spans, (int32_t *)take(hubs), take(spans * SPAN), take(spans), take(a.rows + 1)};
    if (pool->failed)
        return nz_out_of_memory(ctx);
    const launch_shape by_rows = shape_for(ctx, NZ_MAX((int64_t)a.rows, spans));
    RETURN_IF_FAILED(
        launch(ctx, write_codes, shape_for(ctx, cells), a, cells, keys, code_of, *plan));
    RETURN_IF_FAILED(launch(ctx, count_pieces, by_rows, a, plan->codes, pieces));
    RETURN_IF_FAILED(nz_cuda_prefix_sums(ctx, pieces, a.rows));
    return launch(ctx, place_pieces, by_rows, a, pieces, *plan);
}

/* Finds out whether rows make good strips, and lists their patches. */
#include "cuda/primitives.cuh"
#include "cuda/products/strips.cuh"

extern "C" {
#include "core/scratch.h"
}

enum { THREADS = 128, SAMPLED_STRIPS = 1024 };

/* Half a warp merges a strip's rows, one a lane. */
struct merge {
    const int32_t *col;
    int taken, length;
    int32_t head, second; /* loaded ahead; INT32_MAX at the end */
};

DEVICE int32_t column_at(const merge &m, int k)
{
    return k < m.length ? m.col[k] : INT32_MAX;
}

DEVICE merge open_merge(const nz_csr &a, const int32_t *order, int64_t strip)
{
    merge m = {};
    const int32_t i = row_in_slot(a, order, strip * STRIP_ROWS + team_member<STRIP_ROWS>());
    if (i != NO_INDEX) {
        m.col = a.col + a.start[i];
        m.length = (int)(a.start[i + 1] - a.start[i]);
    }
    m.head = column_at(m, 0);
    m.second = column_at(m, 1);
    return m;
}

DEVICE int32_t least_head(const merge &m)
{
    const bool is_upper = team_member<WARP>() >= STRIP_ROWS;
    const int32_t lower = __reduce_min_sync(ALL_LANES, is_upper ? INT32_MAX : m.head);
    const int32_t upper = __reduce_min_sync(ALL_LANES, is_upper ? m.head : INT32_MAX);
    return is_upper ? upper : lower;
}

/* A lane's row and column of a patch. */
struct merged_patch {
    patch_row row;
    int32_t col; /* NO_INDEX past the strip's last patch */
};

DEVICE merged_patch merge_patch(merge *m)
{
    merged_patch own = {{(uint32_t)m->taken << PATCH_COLS}, NO_INDEX};
#pragma unroll
    for (int k = 0; k < PATCH_COLS; k++) {
        const int32_t least = least_head(*m);
        if (least != INT32_MAX && k <= team_member<PATCH_COLS>())
            own.col = least;
        if (least != INT32_MAX && m->head == least) {
            own.row.bits |= 1 << k;
            m->head = m->second;
            m->second = column_at(*m, ++m->taken + 1);
        }
    }
    return own;
}

/* Calls `body(k, patch)` for the strip's patches, and returns their number. */
template <typename Body>
DEVICE int for_each_patch(merge m, Body body)
{
    int count = 0;
    while (__any_sync(ALL_LANES, m.head != INT32_MAX)) {
        const merged_patch own = merge_patch(&m);
        if (own.col != NO_INDEX)
            body(count++, own);
    }
    return count;
}

DEVICE int64_t own_strip()
{
    return ((int64_t)blockIdx.x * blockDim.x + threadIdx.x) / STRIP_ROWS;
}

struct census {
    int rows, diagonals, entries, patches;
};

/* Counts the first patches of every `step`-th strip. */
static __global__ void __launch_bounds__(THREADS)
    sample_patches(nz_csr a, const int32_t *order, int step, census *total)
{
    enum { MOST_PATCHES = 16 };
    const int64_t strip = own_strip() * step;
    const int32_t i = row_in_slot(a, order, strip * STRIP_ROWS + team_member<STRIP_ROWS>());
    merge m = open_merge(a, order, strip);
    int patches = 0;
    for (int k = 0; k < MOST_PATCHES && __any_sync(ALL_LANES, m.head != INT32_MAX); k++)
        patches += merge_patch(&m).col != NO_INDEX && team_member<STRIP_ROWS>() == 0;
    auto add = [](int *sum, int own) {
        own = __reduce_add_sync(ALL_LANES, own);
        if (team_member<WARP>() == 0)
            atomicAdd(sum, own);
    };
    add(&total->rows, i != NO_INDEX);
    add(&total->diagonals, i != NO_INDEX && has_diagonal(a, i));
    add(&total->entries, m.taken);
    add(&total->patches, patches);
}

static __global__ void __launch_bounds__(THREADS)
    count_patches(nz_csr a, const int32_t *order, int strips, int64_t *counts)
{
    const int count = for_each_patch(open_merge(a, order, own_strip()), [](int, merged_patch) {});
    if (own_strip() < strips && team_member<STRIP_ROWS>() == 0)
        counts[own_strip()] = count;
}

static __global__ void __launch_bounds__(THREADS) list_patches(nz_csr a, strip_plan plan)
{
    const int lane = team_member<STRIP_ROWS>();
    patch *listed = plan.patches + plan.first_patch[min(own_strip(), (int64_t)plan.strips)];
    for_each_patch(open_merge(a, plan.order, own_strip()), [=](int k, merged_patch own) {
        listed[k].cols[lane] = own.col;
        listed[k].rows[lane % QUADS].at[lane / QUADS] = own.row;
    });
}

static launch_shape over_strips(int64_t strips)
{
    return {nz_ceil_div(strips, THREADS / STRIP_ROWS), THREADS};
}

static nz_status take_census(nz_context *ctx, const nz_csr &a, const int32_t *order, census *out)
{
    const int strips = (int)nz_ceil_div(a.rows, STRIP_ROWS), step = strips / SAMPLED_STRIPS | 1;
    census *total = (census *)nz_scratch(ctx, 1, sizeof *total);
    if (!total)
        return nz_out_of_memory(ctx);
    RETURN_IF_FAILED(nz_cuda_fill(ctx, total, 0, sizeof *total));
    RETURN_IF_FAILED(
        launch(ctx, sample_patches, over_strips(nz_ceil_div(strips, step)), a, order, step, total));
    return ctx->backend->download(ctx, out, total, sizeof *out);
}

static double entries_per_patch(const census &count)
{
    return (double)count.entries / NZ_MAX(count.patches, 1);
}

/* The rows keep their own order, unless they are many and that of a lattice is much better. */
static nz_status choose_order(nz_context *ctx, const nz_csr &a, int32_t **order, census *count)
{
    census by_bricks;
    *order = NULL;
    RETURN_IF_FAILED(take_census(ctx, a, NULL, count));
    if (a.rows > 2 * SAMPLED_STRIPS * STRIP_ROWS)
        RETURN_IF_FAILED(nz_cuda_order_by_bricks(ctx, a, order));
    if (!*order)
        return NZ_OK;
    RETURN_IF_FAILED(take_census(ctx, a, *order, &by_bricks));
    if (entries_per_patch(by_bricks) > 1.25 * entries_per_patch(*count))
        *count = by_bricks;
    else
        *order = NULL;
    return NZ_OK;
}

/* Patches must be full enough to repay their zeros. Floats take three products on the tensor
 * cores. */
static int least_per_patch(const nz_product_job *job)
{
    return job->b.type != NZ_FLOAT32 || (job->sampled && fills_one_slice(job)) ? 30 : 56;
}

static nz_status fill_plan(nz_context *ctx, const nz_csr &a, const int32_t *order, nz_pool *pool,
                           strip_plan *plan)
{
    auto take = [=](int64_t count, size_t size) {
        return nz_take_on(ctx, pool, NZ_CUDA, count, size);
    };
    const launch_shape shape = over_strips(plan->strips);
    plan->order = order ? (int32_t *)take(a.rows, sizeof *order) : NULL;
    int64_t *first = plan->first_patch = (int64_t *)take(plan->strips + 1, sizeof *first);
    if (pool->failed)
        return nz_out_of_memory(ctx);
    if (order)
        RETURN_IF_FAILED(ctx->backend->copy(ctx, plan->order, order, a.rows * sizeof *order));
    RETURN_IF_FAILED(launch(ctx, count_patches, shape, a, order, plan->strips, first));
    RETURN_IF_FAILED(nz_cuda_prefix_sums(ctx, first, plan->strips));
    RETURN_IF_FAILED(
        ctx->backend->download(ctx, &plan->patch_count, first + plan->strips, sizeof *first));
    plan->patches = (patch *)take(plan->patch_count, sizeof(patch));
    return plan->patches ? launch(ctx, list_patches, shape, a, *plan) : nz_out_of_memory(ctx);
}

nz_status nz_cuda_plan_strips(nz_context *ctx, const nz_product_job *job, nz_pool *pool,
                              strip_plan *plan)
{
    const nz_csr &a = job->a.rows.csr;
    int32_t *order;
    census count;
    RETURN_IF_FAILED(choose_order(ctx, a, &order, &count));
    if (entries_per_patch(count) < least_per_patch(job))
        return NZ_OK;
    plan->strips = (int)nz_ceil_div(a.rows, STRIP_ROWS);
    plan->is_banded = count.diagonals > count.rows / 2;
    return fill_plan(ctx, a, order, pool, plan);
}

/* The product of the pivots. Shears have determinant 1, and a symmetric exchange counts twice, so
 * only LU's exchanges change its sign. */
#include "cuda/arrays.cuh"
#include "cuda/engine/tile.cuh"

extern "C" {
#include "cuda/results/plans.h"
}

enum { THREADS = 128, PIVOTS_PER_BLOCK = 1024, MOST_BLOCKS = 512 };

/* G is a unit lower triangle with its columns permuted, so a column's first entry gives its place.
 * If none starts below the diagonal, none has moved. Returns the lane's share of the inversions. */
template <typename T>
DEVICE int count_inversions(const T *g, const gpu_strip &strip)
{
    enum { PASSES = TILE / WARP };
    bool moved = false;
    for (int col = lane_index(); col < strip.rows; col += WARP)
        moved |= abs1(g[col * strip.ld + col]) == 0;
    if (!__ballot_sync(ALL_LANES, moved))
        return 0;
    int place[PASSES], inversions = 0;
    for (int pass = 0; pass < PASSES; pass++) {
        int col = lane_index() + pass * WARP;
        for (place[pass] = col < strip.rows ? 0 : TILE;
             place[pass] < strip.rows && abs1(g[col * strip.ld + place[pass]]) == 0;)
            place[pass]++;
    }
    for (int col = 0; col < strip.rows; col++) {
        int other = shuffle(col < WARP ? place[0] : place[1], col % WARP);
        for (int pass = 0; pass < PASSES; pass++)
            inversions += col < lane_index() + pass * WARP && other > place[pass];
    }
    return inversions;
}

/* A warp takes a front at a time. */
template <typename T>
DEVICE int count_exchanges(const gpu_plan &plan)
{
    int inversions = 0;
    for (int f = blockIdx.x * (THREADS / WARP) + warp_index(); f < plan.front_count;
         f += gridDim.x * (THREADS / WARP)) {
        gpu_front front = plan.fronts[f];
        for (int s = 0; s < front.blocks; s++) {
            gpu_strip strip = plan.strips[front.first_strip + s];
            for (int side = 0; side < 2; side++)
                inversions ^=
                    count_inversions(strip_column<T>(plan, side, strip, strip.first_slot), strip);
        }
    }
    return inversions;
}

template <typename T>
static __global__ void multiply_pivots(const __grid_constant__ gpu_plan plan,
                                       nz_determinant_job job, const uint8_t *skip,
                                       nz_long_product *shares)
{
    if (member_is_skipped(plan, skip))
        return;
    bool odd = plan.kind == NZ_KIND_LU && count_exchanges<T>(plan) % 2;
    nz_long_product product = {{odd ? -1.0 : 1.0, 0}, 0};
    FOR_EACH_ITEM (p, plan.n) {
        T pivot = pivots_of<T>(plan)[p];
        int exponent = nz_scales_exponent(&job, (int64_t)grid_layer() * 2 * plan.n + p);
        product = nz_long_times(product, nz_lengthen({re(pivot), im(pivot)}, -exponent));
    }
    product = block_reduce<THREADS>(product, [](auto a, auto b) { return nz_long_times(a, b); });
    if (threadIdx.x == 0)
        shares[(int64_t)grid_layer() * gridDim.x + blockIdx.x] = product;
}

nz_status nz_cuda_multiply_pivots(nz_context *ctx, const nz_determinant_job *job,
                                  nz_long_product *products)
{
    const gpu_plan &plan = job->factors->plan;
    int64_t blocks = NZ_MIN(nz_ceil_div(plan.n, PIVOTS_PER_BLOCK), (int64_t)MOST_BLOCKS);
    int64_t count = blocks * plan.members;
    nz_status status;
    nz_scratch_enter(ctx);
    nz_long_product *on_card = take_scratch<nz_long_product>(ctx, count),
                    *shares = (nz_long_product *)nz_alloc(ctx, count, sizeof *shares);
    TRY(on_card && shares ? NZ_OK : nz_out_of_memory(ctx));
    if (ctx->slice.skip) /* all are fetched */
        TRY(nz_cuda_fill(ctx, on_card, 0, count * sizeof *on_card));
    TRY(launch(ctx, INSTANCE(multiply_pivots, job->factors->type),
               in_layers({blocks, THREADS}, plan.members), plan, *job, ctx->slice.skip, on_card));
    TRY(ctx->backend->download(ctx, shares, on_card, count * sizeof *shares));
    for (int64_t k = 0; k < count; k++)
        products[k / blocks] =
            k % blocks ? nz_long_times(products[k / blocks], shares[k]) : shares[k];
done:
    nz_free(shares);
    nz_scratch_leave(ctx);
    return status;
}

/* Plans on the host what is read from a factorization, and holds the back end's table for it. */
#include "cuda/results/plans.h"

#include "core/backend.h"
#include "core/scalar.h"
#include "core/shipment.h"

/* The engine keeps its plan only on the card. */
static nz_status fetch_fronts(nz_context *ctx, const nz_factors *factors, nz_pool *scratch,
                              gpu_plan *host)
{
    const gpu_plan *card = &factors->plan;
    gpu_front *fronts = nz_take(ctx, scratch, card->front_count, sizeof *fronts);
    gpu_strip *strips = nz_take(ctx, scratch, card->strip_count, sizeof *strips);
    if (scratch->failed)
        return nz_out_of_memory(ctx);
    *host = *card;
    host->fronts = fronts;
    host->strips = strips;
    RETURN_IF_FAILED(
        ctx->backend->download(ctx, fronts, card->fronts, card->front_count * sizeof *fronts));
    return ctx->backend->download(ctx, strips, card->strips, card->strip_count * sizeof *strips);
}

/* Also places the front's strips within its square. A small leaf stores none. */
static nz_node describe_front(const gpu_plan *host, const gpu_front *front, int64_t *strip_offset)
{
    enum { ALIGNMENT = 4 }; /* in scalars, and enough for an asynchronous copy of any type */
    bool whole = gpu_is_whole(front->pivots, front->border);
    int64_t size = 0;
    for (int32_t s = front->first_strip; s < front->first_strip + front->strips; s++) {
        const gpu_strip *strip = &host->strips[s];
        strip_offset[s] = size;
        size += (int64_t)strip->ld * (strip->first_slot + strip->rows);
    }
    return (nz_node){.parent = front->parent,
                     .blocks = whole ? 0 : front->blocks,
                     .tiles = whole ? 0 : front->strips,
                     .light = front->pivots + front->border <= WARP_TILE,
                     .size = whole && !front->children ? 0 : nz_round_up(size, ALIGNMENT)};
}

/* Returns the number of tickets; `dealt` may be NULL. */
static int32_t deal_tickets(const nz_descent *descent, nz_descent_task *dealt)
{
    int32_t tickets = 0;
    for (int32_t next = 0; next < descent->task_count; tickets++) {
        bool light = descent->nodes[descent->tasks[next].node].light;
        for (int warp = 0; warp < TICKET_WARPS; warp++) {
            bool has_one = !light || (next < descent->task_count &&
                                      descent->nodes[descent->tasks[next].node].light);
            if (dealt)
                *dealt++ = has_one ? descent->tasks[next] : (nz_descent_task){.node = -1};
            next += light ? has_one : warp == TICKET_WARPS - 1;
        }
    }
    return tickets;
}

nz_status nz_cuda_plan_inverse(nz_context *ctx, const nz_factors *factors, nz_pool *pool,
                               void **plan)
{
    nz_status status;
    nz_pool scratch = {0};
    gpu_plan host;
    TRY(fetch_fronts(ctx, factors, &scratch, &host));
    nz_descent descent = {host.front_count, nz_sides(host.kind), .abreast = 4,
                          .nodes = nz_take(ctx, &scratch, host.front_count, sizeof(nz_node))};
    int64_t *strip_offset = nz_take(ctx, &scratch, host.strip_count, sizeof *strip_offset);
    gpu_inverse *made = *plan = nz_take(ctx, pool, 1, sizeof *made);
    TRY(scratch.failed || !made ? nz_out_of_memory(ctx) : NZ_OK);
    for (int32_t f = 0; f < host.front_count; f++)
        descent.nodes[f] = describe_front(&host, &host.fronts[f], strip_offset);
    TRY(nz_plan_descent(ctx, &scratch, &descent));
    for (int32_t f = 0; f < host.front_count; f++)
        for (int32_t s = 0; s < host.fronts[f].strips; s++)
            strip_offset[host.fronts[f].first_strip + s] += descent.nodes[f].offset;

    *made = (gpu_inverse){.tickets = deal_tickets(&descent, NULL),
                          .counter_count = descent.counter_count + 1,
                          .side_size = descent.size};
    int64_t slots = (int64_t)made->tickets * TICKET_WARPS;
    nz_descent_task *tasks = nz_take(ctx, &scratch, slots, sizeof *tasks);
    made->counters = nz_take_on(ctx, pool, NZ_CUDA, made->counter_count, sizeof *made->counters);
    made->arena =
        nz_take_on(ctx, pool, NZ_CUDA, descent.sides * descent.size, nz_type_size(factors->type));
    TRY(scratch.failed || pool->failed ? nz_out_of_memory(ctx) : NZ_OK);
    deal_tickets(&descent, tasks);
    nz_shipment to_card = {ctx, NZ_CPU, NZ_CUDA, pool, NZ_OK};
    made->tasks = nz_ship(&to_card, tasks, slots, sizeof *tasks);
    made->nodes = nz_ship(&to_card, descent.nodes, host.front_count, sizeof(nz_node));
    made->strip_offset = nz_ship(&to_card, strip_offset, host.strip_count, sizeof *strip_offset);
    status = to_card.status;
done:
    nz_pool_free(&scratch);
    return status;
}

/* Returns the scalars in one matrix for each tile. */
static int64_t list_tiles(const gpu_plan *host, gpu_pivot_tile *tiles, int32_t *count)
{
    int64_t size = 0;
    for (int32_t f = 0; f < host->front_count; f++) {
        for (int32_t s = 0; s < host->fronts[f].blocks && host->fronts[f].pivots > 0; s++) {
            int64_t rows = host->strips[host->fronts[f].first_strip + s].rows;
            tiles[(*count)++] = (gpu_pivot_tile){f, s, size};
            size += rows * rows;
        }
    }
    return size;
}

nz_status nz_cuda_plan_arrangement(nz_context *ctx, const nz_factors *factors, nz_arrangement *a)
{
    nz_status status;
    nz_pool scratch = {0}, kept = {0};
    gpu_plan host;
    TRY(fetch_fronts(ctx, factors, &scratch, &host));
    gpu_pivot_tile *tiles = nz_take(ctx, &scratch, host.strip_count, sizeof *tiles);
    gpu_arrangement *made = nz_take_zero(ctx, &kept, 1, sizeof *made);
    TRY(tiles && made ? NZ_OK : nz_out_of_memory(ctx));
    int64_t size = list_tiles(&host, tiles, &made->tile_count);
    size_t scalar = nz_type_size(factors->type);
    for (int side = 0; side < nz_sides(host.kind); side++)
        made->triangle[side] = nz_take_on(ctx, &kept, NZ_CUDA, size, scalar);
    if (nz_takes_pairs(host.kind)) {
        made->turn = nz_take_on(ctx, &kept, NZ_CUDA, size, scalar);
        made->unturn = nz_take_on(ctx, &kept, NZ_CUDA, size, scalar);
        made->turned = nz_take_on(ctx, &kept, NZ_CUDA, made->tile_count, sizeof *made->turned);
    }
    TRY(kept.failed ? nz_out_of_memory(ctx) : NZ_OK);
    nz_shipment to_card = {ctx, NZ_CPU, NZ_CUDA, &kept, NZ_OK};
    made->tiles = nz_ship(&to_card, tiles, made->tile_count, sizeof *tiles);
    TRY(to_card.status);
    nz_pool_absorb(&a->pool, &kept);
    a->own = made;
done:
    nz_pool_free(&scratch);
    nz_pool_free(&kept);
    return status;
}

/* A list has an entry for every place in the factor's storage. */
static int64_t most_entries(const nz_factors *factors)
{
    return factors->plan.side_size;
}

const nz_factor_ops nz_cuda_factor_ops = {
    .multiply_pivots = nz_cuda_multiply_pivots,
    .plan_inverse = nz_cuda_plan_inverse,
    .invert = nz_cuda_invert,
    .arrange = nz_cuda_arrange,
    .most_entries = most_entries,
    .list = nz_cuda_list,
    .sweep = nz_cuda_sweep_triangle,
};

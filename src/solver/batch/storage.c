/* The life of a batch and of its shared plans. */
#include "analysis/exact.h"
#include "solver/batch/batch.h"
#include "solver/results/determinant.h"

static void free_plan(nz_batch_state *batch, nz_shared_plan *plan)
{
    const nz_engine *engine =
        plan->lanes ? plan->lanes->engine : batch->solver->system.backend->engine;
    for (int32_t s = 0; plan->factors && s < batch->slices; s++)
        engine->destroy(plan->factors[s]);
    engine->destroy(plan->model);
    nz_free(plan->factors);
    if (plan->leader != batch->solver)
        nz_solver_destroy(plan->leader);
    *plan = (nz_shared_plan){0};
}

void nz_forget_batch(nz_solver *solver)
{
    nz_batch_state *batch = solver->batch;
    if (!batch)
        return;
    for (int32_t m = 0; batch->records && m < batch->members; m++)
        nz_solver_destroy(batch->records[m].own);
    for (int p = 0; p < NZ_MOST_PLANS; p++)
        free_plan(batch, &batch->plan[p]);
    nz_crews_free(batch);
    nz_buffer_free(&batch->checks);
    nz_buffer_free(&batch->checked);
    nz_pool_free(&batch->pool);
    nz_free(batch);
    solver->batch = NULL;
}

static const nz_lanes *lanes_for(const nz_batch_state *batch, const nz_plan *plan)
{
    const nz_lanes *lanes = batch->solver->system.backend->engine->find_lanes();
    return plan->symbolic && lanes->suit(plan->symbolic, plan->kind, plan->type, batch->members)
               ? lanes
               : NULL;
}

/* Tiny members would cost less than the steps around them, so a slice takes several vectors of
 * those. An odd number spreads each one's scalars over the sets of the cache. */
static int32_t room_in_lanes(const nz_batch_state *batch)
{
    enum { ENTRIES_IN_LANE = 1000, MOST_VECTORS = 15, FEWEST_SLICES = 32 };
    int64_t entries = batch->cells + batch->solver->plan.symbolic->factor_entries + 1;
    int64_t vectors =
        NZ_MIN(ENTRIES_IN_LANE / entries, batch->members / (FEWEST_SLICES * batch->lanes->count));
    return (int32_t)(NZ_MIN(vectors, MOST_VECTORS) | 1) * batch->lanes->count;
}

static void cut_into_slices(const nz_context *ctx, nz_batch_state *batch)
{
    enum { ENOUGH_SLICES = 16 };
    const nz_plan *plan = &batch->solver->plan;
    const nz_lanes *lanes = batch->lanes = ctx->device == NZ_CPU ? lanes_for(batch, plan) : NULL;
    if (lanes && lanes->narrower && plan->symbolic->factor_entries > NZ_LANES_CACHED_ENTRIES &&
        batch->members < ENOUGH_SLICES * lanes->count)
        batch->lanes = lanes->narrower;
    batch->room = ctx->device != NZ_CPU ? batch->members : batch->lanes ? room_in_lanes(batch) : 1;
    batch->slices = (int32_t)nz_ceil_div(batch->members, batch->room);
}

/* Lanes are computed on whether or not they hold a member, so they start as zeros. */
static void *take_for_members(nz_context *ctx, nz_batch_state *batch, size_t bytes_each)
{
    int64_t count = (int64_t)batch->slices * batch->room;
    return batch->lanes ? nz_take_zero(ctx, &batch->pool, count, bytes_each)
                        : nz_take_on(ctx, &batch->pool, ctx->device, count, bytes_each);
}

static nz_status allocate_arrays(nz_context *ctx, nz_batch_state *batch)
{
    const nz_system *system = &batch->solver->system;
    nz_pool *pool = &batch->pool;
    bool on_host = ctx->device == NZ_CPU;
    batch->flags = nz_take(ctx, pool, batch->members, sizeof *batch->flags);
    batch->records = nz_take_zero(ctx, pool, batch->members, sizeof *batch->records);
    batch->mask = nz_take(ctx, pool, batch->members, 1);
    batch->values = take_for_members(ctx, batch, (size_t)batch->cells * nz_type_size(system->type));
    batch->scales =
        take_for_members(ctx, batch, 2 * (size_t)nz_system_rows(system) * sizeof(double));
    batch->findings = take_for_members(ctx, batch, sizeof *batch->findings);
    if (batch->room > 1)
        batch->reports = take_for_members(ctx, batch, sizeof *batch->reports);
    batch->found =
        on_host ? batch->findings : nz_take(ctx, pool, batch->members, sizeof *batch->found);
    batch->reported =
        on_host ? batch->reports : nz_take(ctx, pool, batch->members, sizeof *batch->reported);
    if (pool->failed)
        return nz_out_of_memory(ctx);
    if (!on_host) { /* they are fetched whole, written or not */
        size_t members = (size_t)batch->members;
        RETURN_IF_FAILED(
            ctx->backend->zero(ctx, batch->findings, members * sizeof *batch->findings));
        RETURN_IF_FAILED(ctx->backend->zero(ctx, batch->reports, members * sizeof *batch->reports));
    }
    for (int32_t m = 0; m < batch->members; m++) {
        batch->flags[m] = NZ_ALONE | NZ_HAS_STATUS;
        batch->records[m].status = NZ_ERR_STATE;
    }
    return nz_batch_reserve_checks(ctx, batch, batch->room > 1 ? 1 : NZ_MAX_WIDTH);
}

nz_status nz_batch_create(nz_context *ctx, nz_solver *solver, int32_t members, bool led)
{
    nz_batch_state *batch = solver->batch = nz_alloc(ctx, 1, sizeof *batch);
    if (!batch)
        return nz_out_of_memory(ctx);
    *batch = (nz_batch_state){solver, members, .cells = nz_system_nnz(&solver->system)};
    cut_into_slices(ctx, batch);
    nz_status status = allocate_arrays(ctx, batch);
    if (status == NZ_OK && led)
        status = nz_share_plan(ctx, batch, 0, solver);
    if (status != NZ_OK)
        nz_forget_batch(solver);
    return status;
}

/* The old checks hold the probes' results, so those members will be probed again. */
nz_status nz_batch_reserve_checks(nz_context *ctx, nz_batch_state *batch, int width)
{
    if (width <= batch->check_width)
        return NZ_OK;
    size_t bytes = (size_t)batch->members * nz_check_bytes(width);
    nz_buffer checks = {0};
    if (ctx->device != NZ_CPU) {
        nz_buffer checked = {0};
        RETURN_IF_FAILED(nz_buffer_reserve(ctx, &checked, NZ_CPU, bytes));
        nz_buffer_free(&batch->checked);
        batch->checked = checked;
    }
    RETURN_IF_FAILED(nz_buffer_reserve(ctx, &checks, ctx->device, bytes));
    nz_buffer_free(&batch->checks);
    batch->checks = checks;
    batch->check_width = width;
    for (int32_t m = 0; m < batch->members; m++)
        batch->flags[m] &= ~(NZ_IN_CHECK | (batch->flags[m] & NZ_HAS_CONDITION ? 0 : NZ_CLEARED));
    return ctx->backend->zero(ctx, checks.data, bytes); /* they are fetched whole */
}

nz_dense nz_values_of_member(const nz_batch_state *batch, int32_t m)
{
    nz_type type = batch->solver->system.type;
    int64_t apart = batch->lanes ? batch->room : 1, lane = m % apart;
    size_t place = (size_t)((m - lane) * batch->cells + lane) * nz_type_size(type);
    nz_dense values =
        nz_vector(batch->solver->device, type, batch->cells, (char *)batch->values + place);
    values.row_stride = apart;
    return values;
}

int nz_find_place(const nz_batch_state *batch, int32_t most)
{
    int32_t held[NZ_MOST_PLANS + 1] = {0};
    for (int32_t m = 0; m < batch->members; m++)
        held[nz_home_of(batch->flags[m])] += (batch->flags[m] & NZ_HOLDS_EITHER) != 0;
    int place = 0;
    for (int p = 1; p < NZ_MOST_PLANS; p++)
        place = held[p] < held[place] ? p : place;
    return held[place] <= most ? place : -1;
}

bool nz_may_lead(const nz_batch_state *batch, const nz_solver *leader)
{
    const nz_plan *plan = &leader->plan;
    return plan->symbolic && (!batch->lanes || lanes_for(batch, plan));
}

/* The host may promise memory that it lacks, so the size is checked beforehand. */
static nz_status check_size(nz_context *ctx, const nz_batch_state *batch, const nz_factors *model)
{
    double bytes = (double)nz_factors_describe(model)->bytes * batch->slices;
    if (bytes > 0x1p26 && bytes > (double)ctx->backend->free_bytes(ctx))
        return nz_fail(ctx, NZ_ERR_MEMORY,
                       "the factors of %d members need %.0f bytes of host memory", batch->members,
                       bytes);
    return NZ_OK;
}

static nz_status plan_lanes(nz_context *ctx, const nz_batch_state *batch, const nz_solver *leader,
                            const nz_lanes *lanes, nz_factors **out)
{
    nz_exact exact;
    RETURN_IF_FAILED(
        nz_find_exact(ctx, &leader->system.host, leader->plan.symbolic, leader->plan.kind, &exact));
    nz_status status = lanes->plan(ctx, &exact, leader->plan.type, batch->room, out);
    nz_pool_free(&exact.pool);
    return status;
}

static double dense_bytes(const nz_batch_state *batch)
{
    const nz_system *system = &batch->solver->system;
    return pow(nz_system_rows(system), 2) * (double)nz_type_size(system->type) * batch->members;
}

/* NULL unless a GPU can hold all members as dense matrices with ease. */
static const nz_lanes *dense_for(const nz_context *ctx, const nz_batch_state *batch,
                                 const nz_symbolic *symbolic, nz_kind kind)
{
    const double most_bytes = 0x1p32;
    const nz_lanes *dense = ctx->backend->engine->find_lanes()->dense;
    bool serves = dense && symbolic && !nz_never_pivots(batch->solver, kind) &&
                  dense_bytes(batch) <= fmin(most_bytes, (double)nz_memory_left(ctx) / 2);
    return serves && dense->suit(symbolic, kind, batch->solver->system.type, batch->members) ? dense
                                                                                             : NULL;
}

nz_member_flags nz_dense_plans(const nz_batch_state *batch)
{
    const nz_lanes *dense = batch->solver->system.backend->engine->find_lanes()->dense;
    nz_member_flags plans = 0;
    for (int p = 0; dense && p < NZ_MOST_PLANS; p++)
        plans |= batch->plan[p].lanes == dense ? nz_tried_plan(p) : 0;
    return plans;
}

/* A new plan has room for all members, so it needs some share of them. But a GPU is so slow with
 * members alone that a few justify the first dense one. */
int32_t nz_fewest_to_share(const nz_context *ctx, const nz_batch_state *batch)
{
    enum { FEWEST = 4, SHARE_OF_BATCH = 64, FEWEST_FOR_DENSE = 2, BYTES_FOR_EACH = 128 << 20 };
    int32_t usual = NZ_MAX(FEWEST, batch->members / SHARE_OF_BATCH);
    if (nz_dense_plans(batch) || !dense_for(ctx, batch, batch->solver->plan.symbolic, NZ_KIND_LU))
        return usual;
    return (int32_t)fmin(usual, FEWEST_FOR_DENSE + dense_bytes(batch) / BYTES_FOR_EACH);
}

/* On a GPU the lanes serve only the first plan. The later ones are for members whose pivots differ,
 * so they get an engine that can move some. */
static nz_status plan_engine(nz_context *ctx, nz_batch_state *batch, const nz_solver *leader,
                             nz_shared_plan *plan)
{
    const nz_plan *single = &leader->plan;
    bool on_gpu = ctx->device != NZ_CPU;
    bool is_first = true;
    for (int p = 0; p < NZ_MOST_PLANS; p++)
        is_first &= !batch->plan[p].leader;
    plan->lanes = !on_gpu    ? batch->lanes
                  : is_first ? lanes_for(batch, single)
                             : dense_for(ctx, batch, single->symbolic, single->kind);
    plan->factors = nz_alloc_zero(ctx, batch->slices, sizeof(nz_factors *));
    if (!plan->factors)
        return nz_out_of_memory(ctx);
    RETURN_IF_FAILED(nz_find_order_sign(ctx, single->symbolic, &plan->order_sign));
    if (plan->lanes)
        RETURN_IF_FAILED(
            plan_lanes(ctx, batch, leader, plan->lanes, on_gpu ? plan->factors : &plan->model));
    else if (on_gpu)
        RETURN_IF_FAILED(ctx->backend->engine->plan(ctx, single->symbolic, single->kind,
                                                    single->type, batch->members, plan->factors));
    return on_gpu ? NZ_OK : check_size(ctx, batch, plan->model ? plan->model : single->factors);
}

nz_status nz_share_plan(nz_context *ctx, nz_batch_state *batch, int place, nz_solver *leader)
{
    nz_shared_plan *plan = &batch->plan[place];
    free_plan(batch, plan);
    for (int32_t m = 0; m < batch->members; m++) {
        nz_member_flags *flags = &batch->flags[m];
        *flags &= ~nz_tried_plan(place);
        if (*flags & nz_at_plan(place))
            nz_change(flags, NZ_HOMES | NZ_BUSY | NZ_UNSOLVED | NZ_HOLDS_FACTOR,
                      NZ_ALONE | (*flags & NZ_HOLDS_EITHER ? NZ_BUSY | NZ_HOLDS_VALUES : 0));
    }
    nz_status status = plan_engine(ctx, batch, leader, plan);
    if (status == NZ_OK)
        plan->leader = leader;
    else
        free_plan(batch, plan);
    return status;
}
